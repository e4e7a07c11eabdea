"""What an imputer chose, and what it did to a table that went through it in blocks, in bounded memory."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._bridge.arrays import Rows
from .._bridge.coding import TableCoding
from .._bridge.frames import indicator_names
from .block import Block
from .layout import first_few

_OUTLIERS_KEPT = 30
#: Enough rows for a plot, and fewer of a wide table.
_SAMPLE_ROWS = 2000
_SAMPLE_CELLS = 1 << 21


def _finite(value: float) -> float | None:
    return value if np.isfinite(value) else None


def _related_facts(model: _core.Imputer, coding: TableCoding) -> dict[str, Any]:
    related, names = model.related, dict(enumerate(key.name or "index" for key in coding.keys))
    group, times = related.keys.group, [names.get(key, f"key {key}") for key in related.keys.time]
    return {
        "groups": names.get(group, f"key {group}") if group >= 0 else None,
        "group_gain": related.group_gain if group >= 0 else None,
        "constant_columns": [coding.modelled[column] for column in related.constant_columns],
        "time": " + ".join(times) or None,
        "time_gain": related.time_gain if times else None,
    }


def _curve_facts(curve: _core.ImputerCurve) -> dict[str, Any] | None:
    if not curve.columns:
        return None
    unit = math.log(2) if curve.takes_logarithms else 1
    return {
        "centre": curve.shape.centre / unit,
        "width": curve.shape.width / unit,
        "chance": curve.shape.chance,
        "rank_correlation": curve.shape.rank_correlation,
        "n_columns": len(curve.columns),
        "in_log2": curve.takes_logarithms,
    }


def findings(chosen: Mapping[str, Any]) -> list[str]:
    """What an imputer's selection says of groups, time and a detection curve."""
    lines = []
    if chosen["groups"] is not None:
        gain = chosen["group_gain"]
        lines.append(
            f"rows with the same {chosen['groups']!r} are related"
            + (f", which lowers the held-out error by {gain:.0%}" if gain >= 0.005 else "")
        )
    if constant := chosen["constant_columns"]:
        lines.append(f"copied within each group, where they never vary: {first_few(constant)}")
    if chosen["time"] is not None:
        lines.append(
            f"rows near each other in {chosen['time']!r} are related, "
            f"which lowers the held-out error by {chosen['time_gain']:.0%}"
        )
    if curve := chosen["detection_curve"]:
        half = 2 ** curve["centre"] if curve["in_log2"] else curve["centre"]
        lines.append(
            f"low values go missing more often (rank correlation {curve['rank_correlation']:.2f}), half of them at "
            f"{half:.3g}, so gaps are filled low{', and all is modelled in logarithms' * curve['in_log2']}"
        )
    return lines


def imputer_selection(model: _core.Imputer, coding: TableCoding) -> dict[str, Any]:
    weights: defaultdict[tuple[str | None, int, float | None], list[float]] = defaultdict(list)
    for weight, warp, clusters, shrinkage in model.members:
        weights[None if warp == _core.Warp.none else warp.name, clusters, _finite(shrinkage)].append(weight)
    members = [
        {"weight": sum(own), "n_fits": len(own), "warp": warp, "n_clusters": clusters, "shrinkage": shrinkage}
        for (warp, clusters, shrinkage), own in sorted(weights.items(), key=lambda item: -sum(item[1]))
    ]
    held_out = model.validation
    pairs = (tuple(map(_finite, pair)) for pair in held_out.column_errors.T.tolist())
    return {
        **{name: members[0][name] if members else None for name in ("warp", "n_clusters", "shrinkage")},
        "members": members,
        "tree_weight": model.tree_weight,
        "n_held_out_cells": held_out.cells,
        "error": _finite(held_out.number_error),
        "mean_error": _finite(held_out.mean_error),
        "category_error": _finite(held_out.category_error),
        "mode_error": _finite(held_out.mode_error),
        "column_errors": dict(zip(coding.modelled, pairs, strict=False)),
        **_related_facts(model, coding),
        "detection_curve": _curve_facts(model.curve),
    }


class Outlier(NamedTuple):
    row: str
    column: int
    value: float


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def sums_of_runs(counts: Any, length: int) -> Any:
    """Of each `length` rows in turn, and of those that are left."""
    return np.add.reduceat(counts, np.arange(0, len(counts), length), dtype=np.int64)


class FillRecord:
    def __init__(self, saved: _core.SavedModel, *, keeps_draws: bool = False) -> None:
        model, coding = saved.model, TableCoding.of(saved)
        assert isinstance(model, _core.Imputer) and coding
        self._model, self.coding = model, coding
        self.selection = imputer_selection(model, coding)
        self.names = saved.columns or coding.modelled
        self._options = json.loads(saved.options)
        self.indicated = model.indicated_columns
        self.rows = self.filled_cells = self.outlier_count = 0
        self.gaps = np.zeros(model.columns, np.int64)
        self.outliers: list[Outlier] = []
        self._warnings = _core.Warnings()
        self._category_counts = {
            at: len(own.values) for at, own in coding.categories_in(coding.modelled).items()
        }
        #: Every `stride`th row, as it came, as it was filled, and with `keeps_draws` in one random copy.
        self.stride, self.keeps_draws = 1, keeps_draws
        self.sample: Rows = np.empty((2 + keeps_draws, 0, model.columns))
        #: Each column's gaps in the run of `stride` rows that each sampled row starts.
        self.gaps_in_runs = np.zeros((0, model.columns), np.int64)

    def add(self, block: Block, filled: Rows, drawn: Rows | None = None) -> None:
        rows = block.values
        self._look_for_new_categories(block)
        is_gap = np.isnan(rows)
        self.gaps += is_gap.sum(axis=0)
        self.filled_cells += int((is_gap & ~np.isnan(filled)).sum())
        found = self._model.outliers(rows, self._warnings)
        self._warnings.name_rows(block.place_of)
        self.outlier_count += len(found)
        for row, column in found[: _OUTLIERS_KEPT - len(self.outliers)]:
            self.outliers.append(Outlier(block.name_of(row), column, float(rows[row, column])))
        first = -self.rows % self.stride
        chosen = slice(first, None, self.stride)
        self.gaps_in_runs[-1:] += is_gap[:first].sum(axis=0)
        self.gaps_in_runs = np.concatenate([self.gaps_in_runs, sums_of_runs(is_gap[first:], self.stride)])
        layers = [rows, filled] if drawn is None else [rows, filled, drawn]
        self.sample = np.concatenate([self.sample, np.stack([layer[chosen] for layer in layers])], axis=1)
        while self.sample.shape[1] > max(20, min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(self.names))):
            self.sample, self.stride = self.sample[:, ::2], 2 * self.stride
            self.gaps_in_runs = sums_of_runs(self.gaps_in_runs, 2)
        self.rows += len(rows)

    def indicators(self, block: Block) -> dict[str, list[int]]:
        """By their names, for the columns whose gaps the model marks."""
        names = indicator_names([self.names[column] for column in self.indicated])
        return dict(zip(names, np.isnan(block.values[:, self.indicated]).T.astype(int).tolist(), strict=True))

    def _look_for_new_categories(self, block: Block) -> None:
        """A reader gives each the next number, after those of the fit."""
        for column, known in list(self._category_counts.items()):
            if (block.values[:, column] >= known).any():
                new = block.categories[column].values[known:]
                self.coding.categories[self.coding.modelled[column]].encode(new, learn=False)  # It warns.
                del self._category_counts[column]

    def warnings(self) -> list[str]:
        return list(self._warnings.messages(self.names))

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
        lines += findings(chosen)
        for key in ("groups", "time"):
            if (named := self._options.get(key)) not in (None, "auto") and chosen[key] is None:
                lines.append(f"the fit found no use for {named!r} as the rows' {key}")
        for row, column, _ in self.outliers[:1]:
            place = f"{row}, column {self.names[column]!r}"
            lines.append(f"kept {_count(self.outlier_count, 'outlier')}, the first in {place}")
        used = {key.name for key in self.coding.keys if key.kind != _core.KeyKind.unused}
        if passed := [name for name in self.coding.passed if name not in used]:
            listed = ", ".join(map(repr, passed[:8])) + ", ..." * (len(passed) > 8)
            lines.append(f"passed through as dates, identifiers, marks or free text: {listed}")
        return lines
