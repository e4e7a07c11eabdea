"""Consecutive rows of one file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._bridge import cells as forms
from .._bridge.coding import Categories
from .._bridge.keys import with_keys
from .._core import Keys
from .layout import Layout

Values = NDArray[np.floating[Any]]
Cells = NDArray[np.object_]


def _has_no_calls(genotypes: forms.Genotypes) -> NDArray[np.bool_]:
    """For each variant. A gap is 01, and the last byte's spare bits may be anything."""
    whole, spare = divmod(len(genotypes), 4)
    start, last = genotypes.codes[:, :whole], genotypes.codes[:, -1]
    starts_empty = (start.min(axis=1, initial=0x55) == 0x55) & (start.max(axis=1, initial=0x55) == 0x55)
    return np.asarray(starts_empty & ((last ^ 0x55) & (4**spare - 1) == 0))


def _with_columns(
    packed: forms.SparseRows | forms.Genotypes, columns: Sequence[int]
) -> forms.SparseRows | forms.Genotypes:
    if isinstance(packed, forms.Genotypes):
        return replace(packed, codes=packed.codes.take(columns, axis=0))
    from scipy.sparse import csr_array

    return forms.as_sparse_rows(
        csr_array((packed.values, packed.columns, packed.starts), packed.shape)[:, columns]
    )


def _rows_of(cells: Cells | list[Any] | None, rows: NDArray[np.intp]) -> Cells | list[Any] | None:
    if isinstance(cells, list):
        return [None if column is None else column.take(rows) for column in cells]
    return None if cells is None else cells[:, rows]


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
    #: The file's own columns by their positions in `layout.names`, if they were asked for: a matrix of text, or
    #: Arrow's and NumPy's arrays. None stands for what was not read.
    cells: Cells | list[Any] | None = None
    #: Columns of a bare array that a model does not use: their positions in the file, and their values.
    skipped: tuple[Sequence[int], Values] | None = None
    #: The columns of `values` that hold categories' numbers.
    categories: Mapping[int, Categories] = field(default_factory=dict)
    #: Whether these rows are the file's columns.
    transposed: bool = False
    #: 2 x rows x features: the limits that gaps lie below, and those that they lie above. NaN is no limit.
    limits: Values | None = None
    #: Rows by an imputer's keys: the numbers that may relate them.
    row_keys: Values | None = None
    #: Rows that are held in less memory. `values` then has no columns.
    packed: forms.SparseRows | forms.Genotypes | None = None
    #: Columns of text that name the rows, where there are no `cells`.
    beside: Mapping[str, list[str]] = field(default_factory=dict)
    #: The rows' numbers in the file, from 1. Those of a transposed table count its columns.
    line_numbers: Sequence[int] = ()

    @property
    def width(self) -> int:
        return (self.values if self.packed is None else self.packed).shape[1]

    @property
    def measurements(self) -> Any:
        """As the library takes them: a plain array, unless the reader was asked for limits or packed rows."""
        if self.packed is not None:
            return self.packed
        return with_keys(
            self.values if self.limits is None else forms.CensoredRows(self.values, *self.limits),
            self.row_keys,
        )

    def unobserved_among(self, columns: NDArray[np.intp]) -> NDArray[np.intp]:
        if isinstance(self.packed, forms.SparseRows):
            return columns[np.bincount(self.packed.columns, minlength=self.width)[columns] == 0]
        if self.packed is not None:
            return columns[_has_no_calls(self.packed)[columns]]
        return columns[np.isnan(self.values[:, columns]).all(axis=0)]

    @property
    def keys(self) -> Keys:
        if self.given_keys is None:
            return Keys.numbered(self.first_row, len(self.values))
        return self.given_keys

    def name_of(self, row: int) -> str:
        """By its key, or else as a spreadsheet numbers it. An array's rows count from 0, as their keys do."""
        if self.given_keys:
            return f"the key {self.given_keys[row]!r}"
        if len(self.line_numbers) == 0:
            return f"row {self.first_row + row}"
        return f"{'column' if self.transposed else 'row'} {self.line_numbers[row]}"

    def place_of(self, row: int) -> str:
        return f"{self.path}: {self.name_of(row)}"

    def take(self, rows: NDArray[np.intp]) -> "Block":
        """Those rows, in that order, with their keys. Labels and `row_keys` are left behind."""
        keys = self.keys
        return replace(
            self,
            values=self.values[rows],
            given_keys=Keys([keys[row] for row in rows.tolist()]),
            labels=None,
            line_numbers=(),
            row_keys=None,
            limits=None if self.limits is None else self.limits.take(rows, axis=1),
            beside={name: [cells[row] for row in rows.tolist()] for name, cells in self.beside.items()},
            cells=_rows_of(self.cells, rows),
            skipped=self.skipped and (self.skipped[0], self.skipped[1][rows]),
        )

    def with_features(self, columns: Sequence[int]) -> "Block":
        """Only those columns of the values, in that order. The rest are still written back."""
        if self.layout and self.packed is not None:
            return replace(
                self, packed=_with_columns(self.packed, columns), layout=self.layout.with_features(columns)
            )
        values = self.values.take(columns, axis=1)
        limits = None if self.limits is None else self.limits.take(columns, axis=2)
        if self.layout:
            categories = {
                new: self.categories[old] for new, old in enumerate(columns) if old in self.categories
            }
            return replace(
                self,
                values=values,
                limits=limits,
                layout=self.layout.with_features(columns),
                categories=categories,
            )
        rest = np.setdiff1d(np.arange(self.values.shape[1]), columns).tolist()
        return replace(self, values=values, limits=limits, skipped=(rest, self.values[:, rest]))

    def outline(self) -> "Block":
        """The block without its rows."""
        nothing: dict[str, Any] = dict.fromkeys(
            ("given_keys", "labels", "cells", "skipped", "limits", "row_keys", "packed")
        )
        return replace(
            self, values=np.empty((0, self.width), self.values.dtype), beside={}, line_numbers=(), **nothing
        )
