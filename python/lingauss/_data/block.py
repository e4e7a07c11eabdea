"""Consecutive rows of one file."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import Keys
from .layout import Layout

Values = NDArray[np.floating[Any]]
Cells = NDArray[np.object_]


@dataclass(frozen=True)
class Block:
    #: Rows by features, C-contiguous, with NaN for a gap. Read only: a later pass may see it again.
    values: Values
    path: str = ""
    #: Counted from 0, on through the files.
    first_row: int = 0
    #: None where the file gives its rows no keys.
    given_keys: Keys | None = None
    labels: Keys | None = None
    #: None for arrays and archives.
    layout: Layout | None = None
    #: Rows by `layout.names`, as text, if they were asked for. None stands for a cell that has no text.
    cells: Cells | None = None
    #: Whether these rows are the file's columns.
    transposed: bool = False

    @property
    def keys(self) -> Keys:
        if self.given_keys is None:
            return Keys.numbered(self.first_row, len(self.values))
        return self.given_keys

    def take(self, rows: NDArray[np.intp]) -> "Block":
        """Those rows, in that order, with their keys. Labels are left behind."""
        keys = self.keys
        return replace(
            self,
            values=self.values[rows],
            given_keys=Keys([keys[row] for row in rows.tolist()]),
            labels=None,
            cells=None if self.cells is None else self.cells[rows],
        )
