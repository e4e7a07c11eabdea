"""A table of text cells cut out of its file: no title, no padding, and a name for each column."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from glob import escape
from itertools import chain, islice

from ..layout import check_width
from ..limits import TEXT_CELLS_AT_ONCE
from ..options import ReadOptions, row_list
from ..origin import Origin
from .delimited import Record
from .formulas import as_typed
from .header import extent, find_header
from .numbers import gap_words, is_measurement
from .vectors import spread_out, vector_length

_HEAD_ROWS = 100
#: So many rows show whether a column holds vectors of one length.
_ROWS_FOR_A_VECTOR = 10


@dataclass
class Grid:
    names: list[str]
    has_header: bool
    #: Whether the first column holds the rows' names.
    has_row_names: bool
    #: As wide as `names`. Blank lines are not here, and rows of empty cells are.
    records: Iterator[Record]
    origin: Origin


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


def are_names(cells: list[str]) -> bool:
    """Whether a column without a heading could name its rows: words, or whole numbers that do not repeat."""
    cells = [cell.strip() for cell in cells]
    if all(cell.isdigit() for cell in cells):
        return len(set(cells)) == len(cells)
    return 2 * sum(not is_measurement(cell) and cell not in ("", "NA") for cell in cells) > len(cells)


def is_summary(name: str) -> bool:
    return name.strip(" :").lower() in ("total", "totals", "grand total", "sum", "mean", "average")


def _wrong_width(path: str, record: Record, width: int, first_number: int, is_first: bool) -> ValueError:
    number, row = record
    count = max(extent(row), min(len(row), width))
    advice = f"If it is not a sample, add --skip-rows {number}"
    if is_first and count > width:
        advice = (
            "If its cells are split at the wrong mark, --delimiter names the right one. "
            f"If row {first_number} is a title, add --skip-rows {first_number}"
        )
    return ValueError(
        f"{path}, row {number} has {count} cell{'s' * (count != 1)} where the table has {width}. {advice}"
    )


def _squared(
    records: Iterable[Record], path: str, width: int, unused: list[int], top: int
) -> Iterator[Record]:
    """Drops padding, and refuses a row that is cut short or has a cell outside the table."""
    is_first = True
    for number, row in records:
        if not (row and row[-1].strip()) and not extent(row):
            if len(row) > 1 or len(row) == width:
                yield number, [""] * (width - len(unused))
            continue
        if len(row) != width:
            if len(row) < width or extent(row) > width:
                raise _wrong_width(path, (number, row), width, top, is_first)
            del row[width:]
        for position in reversed(unused):
            if row.pop(position).strip():
                raise ValueError(f"{path}, row {number}: column {position + 1} has a cell but no name")
        is_first = False
        yield number, row


def without_empty_end(records: Iterable[Record], path: str) -> Iterator[Record]:
    """In a table without keys, an empty row is a sample with nothing observed, but at the end it is padding."""
    empty: list[Record] = []
    for record in records:
        if not extent(record[1]):
            empty.append(record)
            continue
        if empty:
            yield from empty
            empty = []
        yield record
    if empty:
        message = (
            f"{path}: the empty rows at its end ({row_list(number for number, _ in empty)}) are left out. "
            "To keep a sample with nothing observed, write NA in it"
        )
        warnings.warn(message, stacklevel=1)


def numbers_from_one(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def cut_out(records: Iterator[Record], path: str, options: ReadOptions) -> Grid:
    if options.skip_rows:
        records = (record for record in records if not options.skips_row(record[0]))
    head = _take_head(records)
    for _, row in head:
        check_width(path, len(row))
    start, has_header = find_header(head, path, options)
    body = head[start + has_header :]
    rows = [row for _, row in body if extent(row)]
    lacks_corner = False
    if has_header:
        header = head[start][1]
        names = [as_typed(cell) for cell in header[: extent(header)]]
        # R's write.table leaves out the corner above the row names.
        is_one_short = 1 < len(names) == len(header) and {len(row) for row in rows} == {len(names) + 1}
        if is_one_short and any(row[-1].strip() for row in rows) and are_names([row[0] for row in rows]):
            names, lacks_corner = ["", *names], True
        unused = [
            position
            for position, name in enumerate(names)
            if not name and not any("".join(row[position : position + 1]).strip() for row in rows)
        ]
    else:
        names = numbers_from_one(max(max(map(extent, rows[:1])), min(len(rows[0]), max(map(extent, rows)))))
        unused = []
    squared = _squared(chain(body, records), path, len(names), unused, head[start][0])
    places = [position for position in range(len(names)) if position not in unused]
    names = [names[position] for position in places]
    origin = Origin(places, top=head[start][0], lacks_corner=lacks_corner)
    return Grid(names, has_header, has_header and names[0] == "", squared, origin)


def with_vectors_spread(grid: Grid, path: str, options: ReadOptions) -> tuple[Grid, ReadOptions]:
    """A column of vectors becomes a column for each element, if it is to be measured."""
    head, gaps = list(islice(grid.records, _ROWS_FOR_A_VECTOR)), gap_words(options)
    grid.records = chain(head, grid.records)
    set_aside = {options.key_column, options.label_column, *options.ignore_columns}
    lengths = {}
    for position in {
        at for _, row in head if "[" in "".join(row) for at, cell in enumerate(row) if "[" in cell
    }:
        name, cells = (
            grid.names[position],
            [row[position] for _, row in head if row[position].strip() not in gaps],
        )
        if options.columns is not None and grid.has_header:
            is_wanted = (
                any(wanted.rpartition("_")[0] == name for wanted in options.columns)
                and name not in options.columns
            )
            needs_fractions = False
        else:
            patterns = options.selected or ["*"]
            is_wanted = name not in set_aside and any(
                fnmatchcase(own, pattern) for own in (name, f"{name}_0") for pattern in patterns
            )
            needs_fractions = options.coding is not None  # To an imputer, [0, 10] may be a category.
        if is_wanted and (length := vector_length(cells, needs_fractions=needs_fractions)):
            lengths[position] = length
    if not lengths:
        return grid, options
    names: list[str] = []
    places, elements = [], dict[int, tuple[int, int]]()
    for position, (name, place) in enumerate(zip(grid.names, grid.origin.places, strict=True)):
        length = lengths.get(position, 0)
        elements |= {len(names) + element: (element, length) for element in range(length)}
        names += [f"{name}_{element}" for element in range(length)] or [name]
        places += [place] * max(length, 1)
    check_width(path, len(names))
    spread = {grid.names[position] for position in lengths}
    selected = [f"{escape(name)}_[0-9]*" if name in spread else name for name in options.selected]
    records, origin = (
        spread_out(grid.records, lengths, gaps, path),
        replace(grid.origin, places=places, elements=elements),
    )
    return replace(grid, names=names, records=records, origin=origin), replace(options, selected=selected)


def batches(records: Iterator[Record], width: int) -> Iterator[list[Record]]:
    while batch := list(islice(records, max(1, TEXT_CELLS_AT_ONCE // (width + 2)))):
        yield batch
