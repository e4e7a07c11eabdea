"""What an imputer chose, and what it did to a table that went through it in blocks, in bounded memory."""

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .arrays import Rows
from .coding import TableCoding

_OUTLIERS_KEPT = 30
#: Enough rows for a plot, and fewer of a wide table.
_SAMPLE_ROWS = 2000
_SAMPLE_CELLS = 1 << 21


def outliers_message(count: int, place: str, value: float) -> str:
    others = f", as do {count - 1:,} more" if count > 1 else ""
    return (
        f"{place} holds {value:.10g}, which lies far outside the training values{others}. Such a cell is kept, "
        "and not used to fill others. Check it for a slip of units or a code for a missing value."
    )


def _finite(value: float) -> float | None:
    return value if np.isfinite(value) else None


def imputer_selection(model: _core.Imputer, coding: TableCoding) -> dict[str, Any]:
    members = [
        {
            "weight": weight,
            "warp": None if warp == _core.Warp.none else warp.name,
            "n_clusters": clusters,
            "shrinkage": _finite(shrinkage),
        }
        for weight, warp, clusters, shrinkage in sorted(model.members, key=lambda member: -member[0])
    ]
    held_out = model.validation
    pairs = (tuple(map(_finite, pair)) for pair in held_out.column_errors.T.tolist())
    return {
        **{name: members[0][name] if members else None for name in ("warp", "n_clusters", "shrinkage")},
        "members": members,
        "n_held_out_cells": held_out.cells,
        "error": _finite(held_out.number_error),
        "mean_error": _finite(held_out.mean_error),
        "category_error": _finite(held_out.category_error),
        "mode_error": _finite(held_out.mode_error),
        "column_errors": dict(zip(coding.modelled, pairs, strict=False)),
    }


class Outlier(NamedTuple):
    path: str
    key: str
    column: int
    value: float


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


class FillRecord:
    def __init__(self, saved: _core.SavedModel) -> None:
        model, coding = saved.model, TableCoding.of(saved)
        assert isinstance(model, _core.Imputer) and coding
        self._model, self.coding = model, coding
        self.selection = imputer_selection(model, coding)
        self.names = saved.columns or [f"column {name}" for name in coding.modelled]
        self.rows = self.filled_cells = self.outlier_count = 0
        self.gaps = np.zeros(model.columns, np.int64)
        self.outliers: list[Outlier] = []
        #: Every `stride`th row, as it came and as it was filled.
        self.stride = 1
        self.sample: Rows = np.empty((2, 0, model.columns))

    def add(self, rows: Rows, filled: Rows, path: str, keys: _core.Keys) -> None:
        is_gap = np.isnan(rows)
        self.gaps += is_gap.sum(axis=0)
        self.filled_cells += int((is_gap & ~np.isnan(filled)).sum())
        found = self._model.outliers(rows)
        self.outlier_count += len(found)
        for row, column in found[: _OUTLIERS_KEPT - len(self.outliers)]:
            self.outliers.append(Outlier(path, keys[row], column, float(rows[row, column])))
        chosen = slice(-self.rows % self.stride, None, self.stride)
        self.sample = np.concatenate([self.sample, np.stack([rows[chosen], filled[chosen]])], axis=1)
        while self.sample.shape[1] > max(20, min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(self.names))):
            self.sample, self.stride = self.sample[:, ::2], 2 * self.stride
        self.rows += len(rows)

    def warnings(self) -> list[str]:
        return [
            outliers_message(self.outlier_count, f"{path}, row {key!r}, column {self.names[column]!r}", value)
            for path, key, column, value in self.outliers[:1]
        ]

    def summary(self) -> list[str]:
        chosen, share = self.selection, self.filled_cells / (self.rows * len(self.names))
        lines = [
            f"filled {_count(self.filled_cells, 'cell')} ({share:.1%}) in {_count(self.rows, 'row')} "
            f"by {_count(len(self.names), 'column')}"
        ]
        if chosen["error"] is not None:
            lines.append(
                f"on held-out numbers the error is {chosen['error']:.3f} standard deviations, "
                f"and that of the column means {chosen['mean_error']:.3f}"
            )
        if chosen["category_error"] is not None:
            lines.append(
                f"of held-out categories {chosen['category_error']:.1%} are wrong, "
                f"and with the commonest {chosen['mode_error']:.1%}"
            )
        if len(lines) == 1:
            lines.append("too few cells could be held out to say how good the fills are")
        if passed := self.coding.passed:
            listed = ", ".join(map(repr, passed[:8])) + ", ..." * (len(passed) > 8)
            lines.append(f"passed through as dates, identifiers or free text: {listed}")
        return lines
