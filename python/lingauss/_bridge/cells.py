"""The tables that the C++ module takes beside plain arrays: with limits or keys, sparse, and two-bit genotypes.

Each goes wherever an array of rows does, has its `len` and `shape`, gives a run of rows as `table[a:b]`, and
pickles. include/lingauss/cells.h describes the parts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .arrays import Indices, Rows


@dataclass(frozen=True)
class CensoredRows:
    values: Rows
    #: C-ordered like the values, and of their shape or one row. NaN is no limit.
    below: Rows | None = None
    above: Rows | None = None
    #: A row for each: the numbers that may relate it to others.
    keys: Rows | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> "CensoredRows":
        below, above = (
            side if side is None or len(side) == 1 else side[rows] for side in (self.below, self.above)
        )
        return CensoredRows(self.values[rows], below, above, None if self.keys is None else self.keys[rows])


@dataclass(frozen=True)
class SparseRows:
    width: int
    starts: Indices
    columns: NDArray[np.int32]
    values: NDArray[np.float64]

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), self.width

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: slice) -> "SparseRows":
        first, end, _ = rows.indices(len(self))
        starts = self.starts[first : end + 1]
        cells = slice(starts[0], starts[-1])
        return SparseRows(self.width, starts - starts[0], self.columns[cells], self.values[cells])


@dataclass(frozen=True)
class Genotypes:
    #: Variants by bytes: a .bed file after its first three bytes. It may be a memory map.
    codes: NDArray[np.uint8]
    #: The number of samples.
    height: int
    first: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return self.height, len(self.codes)

    def __len__(self) -> int:
        return self.height

    def __getitem__(self, rows: slice) -> "Genotypes":
        first, end = (self.first + place for place in rows.indices(self.height)[:2])
        return Genotypes(self.codes[:, first // 4 : (end + 3) // 4], end - first, first % 4)

    def __reduce__(self) -> tuple[Any, ...]:
        return Genotypes, (np.ascontiguousarray(self.codes), self.height, self.first)


Cells: TypeAlias = Rows | CensoredRows | SparseRows | Genotypes


def _as_limits(name: str, limits: Any, X: Any, shape: tuple[int, ...]) -> Rows | None:
    if limits is None:
        return None
    labels = getattr(limits, "columns", limits.index if hasattr(limits, "iloc") else None)
    if labels is not None and hasattr(X, "columns") and list(labels) != list(X.columns):
        raise ValueError(
            f"{name} has other columns than X, or another order; give NaN for those without limits"
        )
    try:
        array = np.ma.filled(np.ma.asarray(limits, np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, with NaN for no limit: {error}") from None
    try:
        whole = np.broadcast_to(array, shape)
    except ValueError:
        raise ValueError(
            f"{name} has the shape {array.shape}, and X {shape}; give one number, one for each column, "
            "or one for each cell"
        ) from None
    return np.require(whole[:1] if whole.strides[0] == 0 else whole, requirements=["C", "A"])


def with_limits(rows: Cells, X: Any, below: Any, above: Any) -> Cells:
    """`rows`, which were made from `X`, with a user's limits broadcast to them."""
    if below is None and above is None:
        return rows
    if not isinstance(rows, np.ndarray):
        raise ValueError("below and above need a dense table; for a sparse one, use detection_limit")
    return CensoredRows(
        rows, _as_limits("below", below, X, rows.shape), _as_limits("above", above, X, rows.shape)
    )


def as_sparse_rows(X: Any, gap_codes: Sequence[float] = ()) -> SparseRows:
    """From any of SciPy's sparse matrices and arrays. Stored zeros stay, and a repeated cell is refused."""
    if X.ndim != 2 or X.dtype.kind not in "fiub":
        raise ValueError(f"X must be a table of real numbers, not {X.ndim}-dimensional and {X.dtype}")
    table = X.tocsr()
    if X.format == "coo" and table.nnz < X.nnz:  # The conversion has added up the repeats.
        order = np.lexsort((X.col, X.row))
        place = np.flatnonzero((np.diff(X.row[order]) == 0) & (np.diff(X.col[order]) == 0))[0]
        one, other = order[place : place + 2]
        raise ValueError(
            f"entries {one} and {other} of X both give row {X.row[one]}, column {X.col[one]}; "
            "a cell can have only one value"
        )
    if not table.has_sorted_indices:
        table = table.sorted_indices()
    values = np.where(np.isin(table.data, gap_codes), np.nan, table.data) if gap_codes else table.data
    return SparseRows(
        table.shape[1],
        np.ascontiguousarray(table.indptr, np.int64),
        np.ascontiguousarray(table.indices, np.int32),
        np.ascontiguousarray(values, np.float64),
    )
