"""A frame's columns of text that hold numbers and cells such as <0.5, read as those of a file are."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._bridge.cells import CensoredRows, with_limits
from .._bridge.tables import Table, is_number
from .._core import ColumnType
from .text.censored import may_hold_limits, split_limit

#: A cell's value, and the limits that it lies below and above.
_Reading = tuple[float, float, float]


def _read(cell: Any) -> _Reading:
    """Raises ValueError at a word."""
    found = [np.nan] * 3
    if is_number(cell):
        found[0] = float(cell)
    elif text := "" if cell is None else str(cell).strip():
        side, number = split_limit(text) or (-1, text)
        found[1 + side] = float(number)
    return found[0], found[1], found[2]


class LimitCells(Table):
    """A table to take numbers from, in which each such cell is a gap."""

    def __init__(self, table: Table, columns: Iterable[int]) -> None:
        """Of the `columns`, those that have such a cell and no word are read."""
        super().__init__(table.X)
        self._table, self._read = table, dict[int, Any]()
        odd = table.odd_columns()
        for column in columns if odd else ():
            cells = table.cells(column) if odd.get(column) == ColumnType.cells else []
            if any(map(may_hold_limits, {cell for cell in cells if isinstance(cell, str)})):
                try:
                    self._read[column] = np.array(list(map(_read, cells)))
                except ValueError:
                    continue

    def limits(self, below: Any, above: Any) -> tuple[Any, Any]:
        """The user's, with each such cell's own."""
        if not self._read:
            return below, above
        sides = np.full((2, *self.X.shape), np.nan)
        given = with_limits(sides[0], self.X, below, above)
        for side, own in enumerate((given.below, given.above) if isinstance(given, CensoredRows) else ()):
            sides[side] = np.nan if own is None else own
        for column, read in self._read.items():
            has_own = ~np.isnan(read[:, 1:]).all(axis=1)
            sides[:, has_own, column] = read[has_own, 1:].T
        return sides[0], sides[1]

    def cells(self, column: int) -> list[Any]:
        if column not in self._read:
            return self._table.cells(column)
        return [None if value != value else value for value in self._read[column][:, 0].tolist()]

    def odd_columns(self) -> dict[int, ColumnType]:
        return self._table.odd_columns()

    def describe(self, column: int) -> tuple[Any, Any]:
        return self._table.describe(column)

    def array(self, column: int) -> Any:
        return self._table.array(column)

    def levels(self, column: int) -> list[Any]:
        return self._table.levels(column)

    def numeric(self, columns: list[int]) -> Any:
        return self._table.numeric(columns)
