"""From the files that `lingauss eval` is given to the figures of each system."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._assessment import Condition, Figures, Request, Search, System
from ..._messages import Message
from ...metrics import Evaluation, Identification
from .._console import note, warn_all
from ..flags.score_files import ScoreReading, require_both_classes, unlabelled
from .lists import list_file, source_file


@dataclass(frozen=True)
class ScoredTrials:
    scores: NDArray[np.float64]
    is_target: NDArray[np.bool_]
    #: Of each side, where intervals are wanted.
    sources: NDArray[np.int32] | None

    def __getitem__(self, rows: NDArray[np.intp]) -> "ScoredTrials":
        return ScoredTrials(
            self.scores[rows], self.is_target[rows], None if self.sources is None else self.sources[rows]
        )

    def measure(self, request: Request, execution: _core.Execution) -> tuple[Figures, list[str]]:
        """With the warnings."""
        core = _core.evaluate(self.scores, self.is_target, request.p_targets[-1])
        bootstrap, cautions = None, core.warnings()
        if self.sources is not None:
            costs = [(prior, 1.0, 1.0) for prior in request.p_targets]
            try:
                bootstrap = _core.resample_sources(
                    self.scores, self.is_target, self.sources, costs, request.seed, execution
                )
                cautions += bootstrap.warnings()
            except ValueError as error:  # One small condition must not cost the others their intervals.
                cautions.append(f"There are no intervals: {error}.")
        return Figures(Evaluation(core, higher_is_same=request.higher_is_same), request, bootstrap), cautions


def _by_condition(
    trials: ScoredTrials,
    names: Sequence[str],
    numbers: NDArray[np.int32],
    request: Request,
    execution: _core.Execution,
) -> tuple[list[Condition], list[str]]:
    conditions = []
    cautioned: dict[str, list[str]] = {}
    parts = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])
    for name, rows in zip(names, parts, strict=True):
        part = trials[rows]
        targets = int(part.is_target.sum())
        figures, cautions = part.measure(request, execution) if 0 < targets < len(rows) else (None, [])
        conditions.append(Condition(name, targets, len(rows) - targets, figures))
        for caution in cautions:
            cautioned.setdefault(caution, []).append(repr(name))
    return conditions, [f"In {', '.join(where)}: {caution}" for caution, where in cautioned.items()]


def assess_systems(
    paths: Sequence[str],
    reading: ScoreReading,
    request: Request,
    execution: _core.Execution,
    *,
    sources: str | None,
    by_key: bool,
    by: str | None,
) -> list[System]:
    """`sources` and `by` are lists. `by_key` asks for intervals without the first."""
    systems: list[System] = []
    for path in paths:
        with reading.open(path, keeps_keys=by_key or sources is not None or by is not None) as file:
            labelled = reading.read(file, execution)
        if labelled is None or (len(labelled.is_target) == 0 and sources is None):
            raise unlabelled(path)
        sides, is_target = labelled.sides if by_key else None, labelled.is_target
        if sources is not None:
            with source_file(sources, reading.source_options) as listed:
                sides = _core.read_sources(labelled, listed)
            is_target = is_target if len(is_target) else sides[:, 0] == sides[:, 1]
        require_both_classes(is_target, reading.trials or path)

        trials = ScoredTrials(
            labelled.scores if request.higher_is_same else -labelled.scores, is_target, sides
        )
        figures, cautions = trials.measure(request, execution)
        try:
            _core.require_direction(figures.evaluation._core, request.higher_is_same)
        except ValueError as error:
            raise ValueError(Message(path, ": ", error)) from None
        conditions: list[Condition] = []
        if by is not None:
            with list_file(by, reading.options) as listed:
                conditions, more = _by_condition(
                    trials, *_core.read_conditions(labelled, listed), request, execution
                )
            cautions += more
        evaluation = figures.evaluation
        points = {
            rate: (evaluation.tar_at_far(rate), evaluation.threshold_at_far(rate))
            for rate in request.false_accept_rates
        }
        if systems and (len(is_target), is_target.sum()) != (
            len(systems[0].is_target),
            systems[0].is_target.sum(),
        ):
            cautions.append(
                "Its trials are not those of the first system, so the figures may not be comparable."
            )
        warn_all(f"{path}: {caution}" if len(paths) > 1 else caution for caution in cautions)
        is_llr = request.higher_is_same and not labelled.normalized
        if not is_llr:
            kind = "normalised scores" if request.higher_is_same else "distances"
            note(f"{kind} are not likelihood ratios, so their Cllr and actual DCF mean little")
        systems.append(System(path, trials.scores, is_target, is_llr, figures, points, conditions, cautions))
    return systems


def assess_search(
    path: str,
    reading: ScoreReading,
    sources: str,
    gallery_labels: str | None,
    rates: Sequence[float],
    execution: _core.Execution,
) -> Search:
    with ExitStack() as stack:
        file, listed = (
            stack.enter_context(reading.open(path)),
            stack.enter_context(source_file(sources, reading.source_options)),
        )
        gallery = (
            None
            if gallery_labels is None
            else stack.enter_context(source_file(gallery_labels, reading.source_options))
        )
        matches = _core.read_matches(file, listed, gallery, execution)
    result = Identification(matches.scores, matches.is_match, matches.enrolled)
    points = {rate: (result.tpir_at_fpir(rate), result.threshold_at_fpir(rate)) for rate in rates}
    if gallery is None and result.n_unenrolled:
        note(
            f"{result.n_unenrolled:,} probes count as not enrolled, since their sources are nobody's match. --gallery-labels would tell"
        )
    return Search(path, result, points)
