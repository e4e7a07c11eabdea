"""All that `lingauss eval` finds of a system, as JSON and as the tables that it prints and reports."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._bridge.validating import ValidationRecord
from .metrics import Evaluation, Identification

LEVEL = 0.95
#: The ranks that a table shows, with the deepest.
_RANKS = (1, 5, 10, 20, 50, 100)


@dataclass(frozen=True)
class Request:
    #: The last is the one whose costs stand among the main figures.
    p_targets: Sequence[float]
    false_accept_rates: Sequence[float]
    seed: int
    higher_is_same: bool


@dataclass(frozen=True)
class Table:
    heading: str
    #: Empty where a row's remark says enough.
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    #: What each row means, for a report.
    meanings: Sequence[str] = ()

    def as_text(self) -> str:
        lines = [self.header, *self.rows] if self.header else self.rows
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _as_lists(points: dict[float, tuple[float, float]], names: Sequence[str]) -> dict[str, Any]:
    return (
        dict(zip(names, (list(points), *zip(*points.values(), strict=True)), strict=True)) if points else {}
    )


@dataclass(frozen=True)
class Figures:
    """Of trials of both classes."""

    evaluation: Evaluation
    request: Request
    bootstrap: _core.SourceBootstrap | None

    def interval(self, name: str, application: int = -1) -> tuple[float, float] | None:
        if self.bootstrap is None:
            return None
        return self.bootstrap.interval(_core.Figure[name], LEVEL, application % len(self.request.p_targets))

    def value(self, name: str, application: int = -1) -> float:
        if name.endswith("_dcf"):
            costs = _core.detection_costs(self.evaluation._core, self.request.p_targets[application])
            return costs[name == "act_dcf"]
        if name.startswith("misleading"):
            return self.evaluation.misleading[name == "misleading_nontargets"]
        return getattr(self.evaluation, name)

    def cell(self, name: str, form: str, application: int = -1) -> str:
        interval = self.interval(name, application)
        spread = "" if interval is None else f" [{interval[0]:{form}}, {interval[1]:{form}}]"
        return f"{self.value(name, application):{form}}{spread}"

    def as_json(self) -> dict[str, Any]:
        def intervals(names: Sequence[str], application: int) -> dict[str, Any]:
            found = {name: self.interval(name, application) for name in names}
            return {"intervals": found} if self.bootstrap else {}

        costs = ("min_dcf", "act_dcf")
        return self.evaluation._figures() | {
            "misleading": self.evaluation.misleading,
            "bounds": self.evaluation.bounds,
            "costs": [
                {"p_target": prior, **{name: self.value(name, i) for name in costs}, **intervals(costs, i)}
                for i, prior in enumerate(self.request.p_targets)
            ],
            **intervals(list(_core.Figure.__members__), -1),
        }


@dataclass(frozen=True)
class Condition:
    name: str
    n_targets: int
    n_nontargets: int
    #: None where a class has no trials.
    figures: Figures | None

    def as_json(self) -> dict[str, Any]:
        counts = {"name": self.name, "n_targets": self.n_targets, "n_nontargets": self.n_nontargets}
        return counts | (self.figures.as_json() if self.figures else {})


@dataclass(frozen=True)
class System:
    name: str
    #: Distances are negated.
    scores: NDArray[np.float64]
    is_target: NDArray[np.bool_]
    #: False for distances, and for scores that were normalised against a cohort.
    is_llr: bool
    figures: Figures
    #: For a false-accept rate, the true-accept rate and the threshold.
    points: dict[float, tuple[float, float]]
    conditions: Sequence[Condition]
    #: The warnings that a reader of the report must see too.
    cautions: Sequence[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        points = _as_lists(self.points, ("far", "tar_at_far", "threshold_at_far"))
        conditions = {"conditions": [each.as_json() for each in self.conditions]} if self.conditions else {}
        return self.figures.as_json() | points | conditions


@dataclass(frozen=True)
class Study:
    """All that `lingauss validate` finds."""

    system: System
    #: The number of each trial's two sources.
    sources: NDArray[np.int32]
    record: ValidationRecord
    counts: _core.ValidationCounts
    #: Of the known and the questioned sets, as they were asked for.
    sizes: tuple[int | None, int | None]
    n_rows: int
    columns: Sequence[str]
    has_sessions: bool
    #: Those that are not the defaults.
    options: dict[str, Any]
    warnings_of_fits: Sequence[str]
    #: Each file's name and SHA-256.
    file_checksums: Sequence[tuple[str, str]]
    #: The file of the model that was fitted to all the rows, if one was.
    model: str | None
    model_checksum: str | None


@dataclass(frozen=True)
class Search:
    name: str
    identification: Identification
    #: For a false-positive identification rate, the true-positive rate and the threshold.
    points: dict[float, tuple[float, float]]
    cautions: Sequence[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        result = self.identification
        return {
            "n_enrolled": result.n_enrolled,
            "n_unenrolled": result.n_unenrolled,
            "rank": [result.rank(k + 1) for k in range(result.max_rank)],
            **_as_lists(self.points, ("fpir", "tpir_at_fpir", "threshold_at_fpir")),
        }


class _SideBySide:
    """A row for each figure, and a column for each system."""

    def __init__(self, systems: Sequence[Any]) -> None:
        self._systems = systems
        self._rows: list[list[str]] = []
        self._meanings: list[str] = []

    def add(self, name: str, cell: Callable[[Any], str], meaning: str, remark: str = "") -> None:
        cells = list(map(cell, self._systems))
        if remark and len(cells) == 1:
            cells[0] += f"  ({remark})"
        self._rows.append([f"{name} ({remark})" if remark and len(cells) > 1 else name, *cells])
        self._meanings.append(meaning)

    def add_points(self, name: str, rate_name: str, meaning: str) -> None:
        for rate in self._systems[0].points:

            def cell(system: Any, rate: float = rate) -> str:
                accepted, threshold = system.points[rate]
                return f"{accepted:.3%}  ({rate_name} {rate:g}, threshold {threshold:.6g})"

            self.add(name, cell, meaning)

    def table(self) -> Table:
        header = ["", *(system.name for system in self._systems)] if len(self._systems) > 1 else []
        return Table("Figures", header, self._rows, self._meanings)


def _figures_table(systems: Sequence[System], *, for_report: bool) -> Table:
    rows, bits = _SideBySide(systems), ".4f" if for_report else ".3f"

    def add(label: str, name: str, form: str, meaning: str, application: int = -1, remark: str = "") -> None:
        def cell(system: System) -> str:
            needs_ratios = name in ("act_dcf", "cllr") or name.startswith("misleading")
            is_valid = system.is_llr or not (for_report and needs_ratios)
            return system.figures.cell(name, form, application) if is_valid else "-"

        rows.add(label, cell, meaning, remark)

    def counts(system: System) -> str:
        evaluation = system.figures.evaluation
        return f"{evaluation.n_targets:,} targets, {evaluation.n_nontargets:,} non-targets"

    def bounds(system: System) -> str:
        low, high = (bound / math.log(10) for bound in system.figures.evaluation.bounds)
        return f"{low:.2f} to {high:.2f}" if system.is_llr else "-"

    rows.add("trials", counts, "A target has the same source on both sides.")
    add("EER", "eer", ".3%", "The error rate where misses equal false alarms.")
    priors = systems[0].figures.request.p_targets
    for i, prior in enumerate(priors):
        remark = f"p_target {prior:g}"
        add("minDCF", "min_dcf", ".4f", "The cost at the best threshold. 0 is perfect, 1 useless.", i, remark)
        meaning = "That cost at the threshold that the prior implies."
        add("actual DCF", "act_dcf", ".4f", meaning, i, remark if len(priors) > 1 else "")
    add("Cllr", "cllr", bits, "The cost of the ratios as they stand. 0 is perfect, 1 useless.")
    add("minCllr", "min_cllr", bits, "Cllr if the scores were perfectly calibrated.")
    rows.add_points("TAR", "FAR", "Targets accepted at that false-accept rate.")
    for name, remark in (("targets", "targets below 0"), ("nontargets", "non-targets above 0")):
        add("misleading", f"misleading_{name}", ".3%", "Ratios that point the wrong way.", remark=remark)
    rows.add("bounds", bounds, "These trials support no ratio beyond them (ELUB).", "log10")
    return rows.table()


def _conditions_table(systems: Sequence[System]) -> Table:
    priors = systems[0].figures.request.p_targets
    header = [
        "condition",
        "targets",
        "non-targets",
        "EER",
        *(f"minDCF {p:g}" for p in priors),
        "Cllr",
        "minCllr",
    ]
    rows = []
    for system in systems:
        for condition in system.conditions:
            cells = ["-"] * (len(header) - 3)
            if figures := condition.figures:
                costs = [figures.cell("min_dcf", ".3f", i) for i in range(len(priors))]
                cllr = figures.cell("cllr", ".3f") if system.is_llr else "-"
                cells = [figures.cell("eer", ".2%"), *costs, cllr, figures.cell("min_cllr", ".3f")]
            counts = [f"{condition.n_targets:,}", f"{condition.n_nontargets:,}"]
            rows.append([condition.name, *[system.name] * (len(systems) > 1), *counts, *cells])
    header[1:1] = ["system"] * (len(systems) > 1)
    return Table("By condition", header, sorted(rows, key=lambda row: row[0]))


def _search_table(searches: Sequence[Search]) -> Table:
    rows = _SideBySide(searches)
    rows.add(
        "probes",
        lambda search: (
            f"{search.identification.n_enrolled:,} enrolled, {search.identification.n_unenrolled:,} not"
        ),
        "An enrolled probe's source is in the gallery.",
    )
    deepest = min(search.identification.max_rank for search in searches)
    for k in (*(k for k in _RANKS if k < deepest), deepest):
        meaning = f"Enrolled probes whose source is {'the first match' if k == 1 else f'in the first {k}'}."
        rows.add(f"rank {k}", partial(_rank_cell, k), meaning)
    meaning = "Enrolled probes rightly identified, at a threshold that this share of the others pass."
    rows.add_points("TPIR", "FPIR", meaning)
    return rows.table()


def _rank_cell(k: int, search: Search) -> str:
    return f"{search.identification.rank(k):.3%}"


def tables_of(results: Sequence[System | Search], *, for_report: bool = False) -> list[Table]:
    """A report leaves out the figures that need likelihood ratios, where the scores are none."""
    if searches := [result for result in results if isinstance(result, Search)]:
        return [_search_table(searches)]
    systems = [result for result in results if isinstance(result, System)]
    by_condition = [_conditions_table(systems)] if systems[0].conditions else []
    return [_figures_table(systems, for_report=for_report), *by_condition]
