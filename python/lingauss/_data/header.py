"""Where a table starts among the first rows of its file, and whether it starts with names."""

from functools import cached_property
from itertools import pairwise

from .delimited import Record
from .numbers import as_number, gap_words
from .options import ReadOptions

#: So many cells of a row tell names from numbers.
_CELLS_JUDGED = 200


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
    def _values(self) -> list[float | None]:
        half = _CELLS_JUDGED // 2
        judged = self.cells[:half] + self.cells[half:][-half:]
        return [as_number(cell) for cell in map(str.strip, judged) if cell not in self._gaps]

    @property
    def numbers(self) -> list[float]:
        return [value for value in self._values if value is not None]

    @property
    def words(self) -> int:
        return self._values.count(None)

    def is_ordered(self) -> bool:
        """As wavelengths, years and column numbers are, and measurements hardly ever."""
        steps = [after - before for before, after in pairwise(self.numbers)]
        is_monotonic = all(step > 0 for step in steps) or all(step < 0 for step in steps)
        return is_monotonic and (len(steps) >= 7 or (len(steps) >= 2 and len(set(steps)) == 1))


def _first_table_row(rows: list[_Row]) -> int:
    # The second widest, so that one overlong row does not turn the header into a title.
    extents = sorted(row.extent for row in rows)
    width = extents[-2] if len(extents) > 2 else extents[-1]
    for position, (row, below) in enumerate(pairwise(rows)):
        stands_apart = below.index > row.index + 1 and not below.numbers and below.extent >= width
        is_lone = row.extent == 1 and not below.numbers and below.words
        is_comment = row.cells[0].startswith("#") and row.extent != below.extent
        if not (row.words and (row.extent < width or stands_apart or is_lone or is_comment)):
            return position
    return len(rows) - 1


def _holds_names(row: _Row, below: list[_Row], options: ReadOptions) -> bool | None:
    """None if the row can be read both ways."""
    cells = [cell.strip() for cell in row.cells[: row.extent]]
    named = {options.key_column, options.label_column, *options.ignore_columns}
    if row.words and (row.words >= len(row.numbers) or not named.isdisjoint(cells)):
        return True
    if options.columns is not None and set(options.columns) - set(options.unmeasured) <= set(cells):
        return True
    # pandas numbers the columns from 0, after an empty corner if it writes the index.
    numbered = cells[1:] if cells[0] == "" else cells
    if (len(cells) >= 4 or cells[0] == "") and numbered == [str(number) for number in range(len(numbered))]:
        return True
    if row.words or (row.is_ordered() and not all(other.is_ordered() for other in below[:3])):
        return None
    return False


def find_header(head: list[Record], path: str, options: ReadOptions) -> tuple[int, bool]:
    """Returns the index in `head` of the table's first row, and whether that row is a header."""
    gaps = gap_words(options)
    rows = [row for index, record in enumerate(head) if (row := _Row(index, record, gaps)).extent]
    if not rows:
        raise ValueError(f"{path} is empty; a table needs at least one row of numbers")
    position = _first_table_row(rows)
    row = rows[position]
    if options.header is False:
        return row.index, False

    holds_names = _holds_names(row, rows[position + 1 :], options)
    above = rows[position - 1] if position else None
    if above and row.numbers and not above.cells[0].startswith("#"):
        # A header that is shorter than its rows is R's style or a mistake, but is not dropped as a title.
        is_adjacent = above.index + 1 == row.index and not above.numbers
        if (is_adjacent and above.words >= row.extent - 1 > 1) or not (holds_names or options.header):
            return above.index, True
    if options.header is None and holds_names is None:
        raise ValueError(f"{path}, row {row.number} could be names or data; add --header or --no-header")
    return row.index, bool(options.header or holds_names)
