"""Where a table starts among the first rows of its file, and whether it starts with names.

A row is judged by the rows below it. Where they do not settle what it is, reading stops and names the flag.
"""

import warnings
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise, takewhile

from ..options import ReadOptions, row_list
from .delimited import Record
from .numbers import as_number, gap_words, is_measurement
from .vectors import is_vector

#: So many cells at each end of a row are enough to tell names from numbers.
_CELLS_JUDGED = 100
#: So many rows show which columns hold numbers.
_ROWS_JUDGED = 20
#: Fewer rows than this do not show how far a column's values spread.
_ROWS_FOR_A_RANGE = 5
_YEARS = range(1800, 2101)


def extent(row: list[str]) -> int:
    """The row's length without the empty cells at its end."""
    length = len(row)
    while length and not row[length - 1].strip():
        length -= 1
    return length


class _Row:
    def __init__(self, index: int, record: Record, gaps: frozenset[str]) -> None:
        self.index = index
        self.number, self.cells = record
        self.extent = extent(self.cells)
        self._gaps = gaps

    @cached_property
    def _values(self) -> dict[int, float | None]:
        positions = range(len(self.cells))
        judged = (*positions[:_CELLS_JUDGED], *positions[_CELLS_JUDGED:][-_CELLS_JUDGED:])
        values = {at: as_number(cell) for at in judged if (cell := self.cells[at].strip()) not in self._gaps}
        values |= {at: 0.5 for at in values if is_vector(self.cells[at])}  # Any fraction stands for it.
        # Beside numbers <5 is a gap with a limit, and without any it may be a name.
        if all(value is None for value in values.values()):
            return values
        return {
            at: value
            for at, value in values.items()
            if value is not None or not is_measurement(self.cells[at].strip())
        }

    @cached_property
    def numbers(self) -> dict[int, float]:
        return {position: value for position, value in self._values.items() if value is not None}

    @cached_property
    def words(self) -> set[int]:
        return self._values.keys() - self.numbers.keys()

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#")

    @property
    def steps(self) -> list[float]:
        return [after - before for before, after in pairwise(self.numbers.values())]


def _is_whole(row: _Row) -> bool:
    return all(value.is_integer() for value in row.numbers.values())


def _is_ordered(row: _Row) -> bool:
    return len(steps := row.steps) >= 2 and (min(steps) > 0 or max(steps) < 0)


def _is_rising(row: _Row) -> bool:
    """Too common among whole numbers to stop for, and too like a header to pass without a word."""
    return _is_whole(row) and _is_ordered(row) and row.steps[0] > 0


#: What numbers that name columns have, as years, wavelengths and sample numbers do, and measurements seldom.
_TRAITS_OF_NAMES: tuple[Callable[[_Row], bool], ...] = (
    _is_whole,
    _is_ordered,
    lambda row: _is_ordered(row) and len(set(row.steps)) == 1,
    lambda row: _is_whole(row) and all(int(value) in _YEARS for value in row.numbers.values()),
    lambda row: not row.cells[0].strip() and (_is_whole(row) or _is_ordered(row)),
    lambda row: not row.words,
)


def _numeric_columns(rows: list[_Row]) -> set[int]:
    rows = rows[-_ROWS_JUDGED:]
    return {
        position
        for position in {position for row in rows for position in row.numbers}
        if sum((position in row.numbers) - (position in row.words) for row in rows) >= 0
    }


def _lies_far_out(row: _Row, below: list[_Row]) -> bool:
    """Whether most cells are further from their column's values than those are from one another."""
    far = 0
    for position, value in row.numbers.items():
        column = [other.numbers[position] for other in below if position in other.numbers]
        if len(column) >= _ROWS_FOR_A_RANGE:
            low, high = min(column), max(column)
            far += max(low - value, value - high) > high - low
    return 2 * far > len(row.numbers)


def _numbers_could_be_names(row: _Row, below: list[_Row]) -> bool:
    """A sample has a trait that none of n others has once in n + 1 times at most."""
    if not below or not row.numbers or len(set(row.numbers.values())) < len(row.numbers):
        return False
    if any(
        0 < position < len(row.cells) and not row.cells[position].strip() for position in below[0].numbers
    ):
        return False  # A header has no gaps.
    has_own_trait = any(trait(row) and not any(map(trait, below)) for trait in _TRAITS_OF_NAMES)
    return has_own_trait or _lies_far_out(row, below)


def _holds_names(row: _Row, below: list[_Row], options: ReadOptions) -> bool | None:
    """None if the row can be read both ways."""
    cells = [cell.strip() for cell in row.cells[: row.extent]]
    flagged = {options.key_column, options.label_column, *options.ignore_columns, *options.selected}
    if any(name and as_number(name) is None for name in flagged.intersection(cells)):
        return True
    if options.columns is not None and set(options.columns) - set(options.unmeasured) <= set(cells):
        return True
    if row.words:
        numeric = _numeric_columns(below)
        heads_numbers = len(row.words & numeric) > len(row.numbers) and _is_whole(row)
        return True if heads_numbers or not (numeric or row.numbers) else None
    # pandas numbers the columns from 0. It and R leave the corner above the rows' names empty.
    numbered = cells[1:] if cells[0] == "" else cells
    if (len(cells) >= 4 or cells[0] == "") and numbered == [str(number) for number in range(len(numbered))]:
        return True
    if cells[0] == "" and all(cells[1:]) and below and all(0 in other.words for other in below):
        return True
    return None if _numbers_could_be_names(row, below) else False


def _title_of(rows: list[_Row], options: ReadOptions) -> list[_Row]:
    """The rows above the table. A row that may be a sample, or the table's own header, is never one."""
    width = max(row.extent for row in rows[len(rows) // 2 :])

    def is_unlike_the_table(pair: tuple[_Row, _Row]) -> bool:
        row, below = pair
        stands_apart = below.index > row.index + 1 and not below.numbers and below.extent >= width
        is_comment = row.is_comment and row.extent != below.extent
        return bool(row.words) and (row.extent < max(width, 2) or stands_apart or is_comment)

    title = [row for row, _ in takewhile(is_unlike_the_table, pairwise(rows))]
    # In a table of one column, the header is as narrow as a title.
    del title[len(title) - (width == 1 and not rows[len(title)].words) :]
    if not title:
        return []
    first, *below = rows[len(title) :]
    if options.header is not False and _holds_names(first, below, options):
        return title

    def is_plainly_a_title(row: _Row) -> bool:
        if options.header is False and len(row.cells) >= width and not row.words & _numeric_columns(rows):
            return False
        is_set_off = first.index > title[-1].index + 1
        return row.is_comment or (row.extent < width - 1 and (row.extent == 1 or is_set_off))

    return list(takewhile(is_plainly_a_title, title))


def find_header(head: list[Record], path: str, options: ReadOptions) -> tuple[int, bool]:
    """Returns the index in `head` of the table's first row, and whether that row is a header."""
    gaps = gap_words(options)
    rows = [row for index, record in enumerate(head) if (row := _Row(index, record, gaps)).extent]
    if not rows:
        raise ValueError(f"{path} is empty; a table needs at least one row of numbers")
    title = _title_of(rows, options)
    first, *below = rows[len(title) :]
    has_header = _holds_names(first, below, options) if options.header is None else options.header
    if has_header is None:
        raise ValueError(f"{path}, row {first.number} could be names or data; add --header or --no-header")
    if title:
        listed = row_list(range(title[0].number, title[-1].number + 1))
        what = f"row {listed} is" if len(title) == 1 else f"rows {listed} are"
        message = f"{path}: {what} taken for a title and left out; --skip-rows {listed} does so quietly"
        warnings.warn(message, stacklevel=1)
    if options.header is None and not has_header and _is_rising(first) and not all(map(_is_rising, below)):
        message = (
            f"{path}, row {first.number} is read as a sample; add --header if it holds names, or --no-header"
        )
        warnings.warn(message, stacklevel=1)
    return first.index, has_header
