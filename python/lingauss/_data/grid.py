"""A table of text cells cut out of its file: no title, no padding, and a name for each column."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from .delimited import Record
from .formulas import as_typed
from .header import extent, find_header
from .layout import check_width
from .limits import TEXT_CELLS_AT_ONCE
from .numbers import as_number
from .options import ReadOptions

_HEAD_ROWS = 100


@dataclass
class Grid:
    names: list[str]
    has_header: bool
    #: Whether the first column holds the rows' names.
    has_row_names: bool
    #: As wide as `names`. Rows of empty cells are here only if they lie between others.
    records: Iterator[Record]


def _take_head(records: Iterator[Record]) -> list[Record]:
    head: list[Record] = []
    filled = cells = 0
    for record in records:
        if extent(record[1]) or head:
            head.append(record)
        filled += bool(extent(record[1]))
        cells += len(record[1]) if head else 0
        if filled >= _HEAD_ROWS or (cells > TEXT_CELLS_AT_ONCE and filled > 2):
            break
    return head


def _are_names(cells: list[str]) -> bool:
    """Whether a column without a heading could name its rows: words, or whole numbers that do not repeat."""
    cells = [cell.strip() for cell in cells]
    if all(cell.isdigit() for cell in cells):
        return len(set(cells)) == len(cells)
    return 2 * sum(as_number(cell) is None and cell not in ("", "NA") for cell in cells) > len(cells)


def _squared(records: Iterable[Record], path: str, width: int, unused: list[int]) -> Iterator[Record]:
    """Drops padding, and refuses a row that is cut short or has a cell outside the table."""
    empty_rows: list[int] = []
    for number, row in records:
        if not (row and row[-1].strip()) and not extent(row):
            if len(row) > 1 or len(row) == width:
                empty_rows.append(number)
            continue
        if len(row) != width:
            if len(row) < width or extent(row) > width:
                count = max(extent(row), min(len(row), width))
                raise ValueError(
                    f"{path}, row {number} has {count} cell{'s' * (count != 1)} where the table has {width}. "
                    "If the file is as meant, --delimiter names its separator, "
                    "and --no-header says that its columns have no names"
                )
            del row[width:]
        for position in reversed(unused):
            if row.pop(position).strip():
                raise ValueError(f"{path}, row {number}: column {position + 1} has a cell but no name")
        if empty_rows:
            yield from ((empty, [""] * len(row)) for empty in empty_rows)
            empty_rows = []
        yield number, row


def _numbers_from_one(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def cut_out(records: Iterator[Record], path: str, options: ReadOptions) -> Grid:
    head = _take_head(records)
    for _, row in head:
        check_width(path, len(row))
    start, has_header = find_header(head, path, options)
    body = head[start + has_header :]
    rows = [row for _, row in body if extent(row)]
    if has_header:
        header = head[start][1]
        names = [as_typed(cell) for cell in header[: extent(header)]]
        # R's write.table leaves out the corner above the row names.
        is_one_short = 1 < len(names) == len(header) and {len(row) for row in rows} == {len(names) + 1}
        if is_one_short and any(row[-1].strip() for row in rows) and _are_names([row[0] for row in rows]):
            names = ["", *names]
        unused = [
            position
            for position, name in enumerate(names)
            if not name and not any("".join(row[position : position + 1]).strip() for row in rows)
        ]
    else:
        names = _numbers_from_one(max(max(map(extent, rows[:1])), min(len(rows[0]), max(map(extent, rows)))))
        unused = []
    squared = _squared(chain(body, records), path, len(names), unused)
    names = [name for position, name in enumerate(names) if position not in unused]
    return Grid(names, has_header, has_header and names[0] == "", squared)


class Transposer:
    """Takes rows and gives columns, in about as much memory as their text."""

    def __init__(self) -> None:
        self._columns: list[list[str]] = []

    def add(self, rows: list[list[str]]) -> None:
        pieces = ["\0".join(column) for column in zip(*rows, strict=True)]
        self._columns = self._columns or [[] for _ in pieces]
        for column, piece in zip(self._columns, pieces, strict=True):
            column.append(piece)

    def drain(self) -> Iterator[list[str]]:
        self._columns.reverse()
        while self._columns:
            yield "\0".join(self._columns.pop()).split("\0")


def batches(records: Iterator[Record], width: int) -> Iterator[list[Record]]:
    while batch := list(islice(records, max(1, TEXT_CELLS_AT_ONCE // (width + 2)))):
        yield batch


def transposed(grid: Grid, path: str, options: ReadOptions) -> Grid:
    """The header becomes the rows' names, and a first column of names the header."""
    transposer = Transposer()
    if grid.has_header:
        transposer.add([grid.names])
    for batch in batches((record for record in grid.records if extent(record[1])), len(grid.names)):
        transposer.add([row for _, row in batch])
    records: Iterator[Record] = enumerate(transposer.drain(), 1)
    first = next(records)
    cells = first[1]
    if len(cells) == grid.has_header:
        raise ValueError(f"{path} has a header but no rows")
    # Whole numbers under a heading may as well be a sample's counts.
    is_words = _are_names(cells[grid.has_header :]) and not all(map(str.isdigit, cells[grid.has_header :]))
    if grid.has_row_names or is_words or (grid.has_header and cells[0] == options.key_column):
        return Grid([as_typed(cell) for cell in cells], True, grid.has_header, records)
    names = [""] * grid.has_header + _numbers_from_one(len(cells) - grid.has_header)
    return Grid(names, False, grid.has_header, chain([first], records))
