"""Consecutive rows of one file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._bridge.coding import Categories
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
    #: With `cells`, a Parquet file's own columns by position, as Arrow or NumPy arrays.
    typed: Mapping[int, Any] | None = None
    #: Columns of a bare array that a model does not use: their positions in the file, and their values.
    skipped: tuple[Sequence[int], Values] | None = None
    #: The columns of `values` that hold categories' numbers.
    categories: Mapping[int, Categories] = field(default_factory=dict)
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
            typed=self.typed and {position: column.take(rows) for position, column in self.typed.items()},
            skipped=self.skipped and (self.skipped[0], self.skipped[1][rows]),
        )

    def with_features(self, columns: Sequence[int]) -> "Block":
        """Only those columns of the values, in that order. The rest are still written back."""
        values = self.values.take(columns, axis=1)
        if self.layout:
            categories = {
                new: self.categories[old] for new, old in enumerate(columns) if old in self.categories
            }
            return replace(
                self, values=values, layout=self.layout.with_features(columns), categories=categories
            )
        rest = np.setdiff1d(np.arange(self.values.shape[1]), columns).tolist()
        return replace(self, values=values, skipped=(rest, self.values[:, rest]))

    def outline(self) -> "Block":
        """The block without its rows."""
        nothing: dict[str, Any] = dict.fromkeys(("given_keys", "labels", "cells", "typed", "skipped"))
        return replace(self, values=self.values[:0].copy(), **nothing)
