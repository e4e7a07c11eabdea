"""A table whose columns are the samples, turned so that its rows are."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

from ..layout import Annotations, select_columns
from ..options import ReadOptions
from .formulas import as_typed
from .grid import Grid, are_names, batches, is_summary, numbers_from_one
from .header import extent


class Transposer:
    """Takes rows and gives columns, in about as much memory as their text."""

    def __init__(self) -> None:
        self._columns: list[list[str]] = []

    def add(self, rows: list[list[str]]) -> None:
        pieces = ["\0".join(column) for column in zip(*rows, strict=True)]
        self._columns = self._columns or [[] for _ in pieces]
        for column, piece in zip(self._columns, pieces, strict=True):
            column.append(piece)

    def column(self, position: int) -> list[str]:
        return "\0".join(self._columns[position]).split("\0")

    def drain(self) -> Iterator[list[str]]:
        self._columns.reverse()
        while self._columns:
            yield "\0".join(self._columns.pop()).split("\0")


def _column_of_names(grid: Grid, columns: Transposer, options: ReadOptions) -> int | None:
    if grid.has_header and options.key_column in grid.names:
        return grid.names.index(options.key_column)
    if grid.has_row_names:
        return 0
    ignored = options.ignore_columns if grid.has_header else ()
    first = next((position for position, name in enumerate(grid.names) if name not in ignored), 0)
    cells = columns.column(first)[grid.has_header :]
    # Whole numbers under a heading may as well be a sample's counts.
    return first if are_names(cells) and not all(map(str.isdigit, cells)) else None


def _check_features(path: str, names: list[str], numbers: list[int], options: ReadOptions) -> None:
    if unnamed := [number for number, name in zip(numbers, names, strict=True) if not name]:
        raise ValueError(
            f"{path}, row {unnamed[0]} has no name. If the names are in another column, add --key-column NAME. "
            f"If the row is no measurement, add --skip-rows {unnamed[0]}"
        )
    if is_summary(names[-1]) and names[-1] not in options.ignore_columns:
        message = (
            f"{path}, row {numbers[-1]} is named {names[-1]!r} but is read as a measurement; "
            f"if it is not one, add --skip-rows {numbers[-1]}"
        )
        warnings.warn(message, stacklevel=1)


def turned(grid: Grid, path: str, options: ReadOptions) -> tuple[Grid, Annotations, ReadOptions]:
    """The header becomes the rows' names, and a column of names the header.

    Flags that name the file's columns are used up here. The options that come back hold the rest, which name
    its rows.
    """
    columns = Transposer()
    if grid.has_header:
        columns.add([grid.names])
    numbers: list[int] = []
    for batch in batches((record for record in grid.records if extent(record[1])), len(grid.names)):
        columns.add([row for _, row in batch])
        numbers += (number for number, _ in batch)
    if not numbers:
        raise ValueError(f"{path} has a header but no rows")

    names_at = _column_of_names(grid, columns, options)
    if names_at is None:
        names = [""] * grid.has_header + numbers_from_one(len(numbers))
    else:
        names = [as_typed(cell) for cell in columns.column(names_at)]
    features = names[grid.has_header :]
    if options.columns is None:
        _check_features(path, features, numbers, options)
    ignored = set(options.ignore_columns).intersection(grid.names if grid.has_header else ())
    ignored -= set(features)
    selected = select_columns(path, grid.names, options.selected, has_header=grid.has_header)
    not_samples = {at for at, name in enumerate(grid.names) if name in ignored or at not in selected}
    not_samples |= {0} if grid.has_row_names else set()
    not_samples -= {names_at}
    kept = {at: list(map(as_typed, columns.column(at))) for at in not_samples if options.keep_other_columns}

    records = (
        (at + 1, cells)
        for at, cells in enumerate(columns.drain())
        if at != names_at and at not in not_samples
    )
    origin = replace(grid.origin, row_numbers=[grid.origin.top] * grid.has_header + numbers)
    rest = [name for name in options.ignore_columns if name not in ignored]
    return (
        Grid(names, names_at is not None, grid.has_header, records, origin),
        Annotations(names_at, kept),
        replace(options, ignore_columns=rest, selected=()),
    )
