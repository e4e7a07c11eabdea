"""Error rates and costs of scored trials."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._bridge.arrays import Rows
from ._bridge.parameters import execution_of, flag, one_of, seed_of, whole_number
from ._bridge.trials import as_sources, as_targets, as_trial_scores

__all__ = ["Evaluation", "Identification", "evaluate", "identification"]


@dataclass
class _Resampling:
    """The trials and their sources, until an interval is asked for."""

    scores: NDArray[np.float64]
    is_target: NDArray[np.bool_]
    sources: NDArray[np.int32]
    costs: tuple[float, float, float]
    seed: int
    n_threads: int | None

    @cached_property
    def bootstrap(self) -> _core.SourceBootstrap:
        trials, execution = (self.scores, self.is_target, self.sources), execution_of(self.n_threads)
        result = _core.resample_sources(*trials, [self.costs], self.seed, execution)
        for message in result.warnings():
            warnings.warn(message, stacklevel=4)
        return result

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "bootstrap"}


class Evaluation:
    """What `evaluate` returns. A trial is accepted when its score is at least the threshold,
    or its distance at most that.

    Attributes
    ----------
    eer : float
        The equal error rate on the ROC's convex hull, as a fraction.
    min_dcf, act_dcf : float
        The normalised detection cost at the best threshold, and at the one that Bayes' rule gives.
    cllr, min_cllr : float
        The cost of the ratios in bits, as they are and after the best monotone map. 1 is useless.
    p_target : float
    n_targets, n_nontargets : int
    """

    _resampling: _Resampling | None = None
    #: -1 for distances, which `_core` holds negated.
    _direction = 1

    def __init__(self, core: _core.Evaluation, *, higher_is_same: bool = True) -> None:
        self._core = core
        self._direction = 1 if higher_is_same else -1
        self.eer: float = core.eer
        self.min_dcf: float = core.min_dcf
        self.act_dcf: float = core.act_dcf
        self.cllr: float = core.cllr
        self.min_cllr: float = core.min_cllr
        self.p_target: float = core.p_target
        self.n_targets: int = core.n_targets
        self.n_nontargets: int = core.n_nontargets

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and highest natural-log ratio that these trials support (ELUB)."""
        return _core.empirical_bounds(self._core)

    @property
    def misleading(self) -> tuple[float, float]:
        """The rates of misleading evidence: the shares of targets below 0, and of non-targets above it."""
        return _core.misleading_rates(self._core)

    def interval(self, name: str, level: float = 0.95) -> tuple[float, float]:
        """A confidence interval from resampling the sources in `groups`.

        `name` is "eer", "min_dcf", "act_dcf", "cllr", "min_cllr", "misleading_targets" or "misleading_nontargets".
        """
        figure = one_of("name", name, _core.Figure.__members__)
        if self._resampling is None:
            raise ValueError("an interval resamples sources, so give evaluate the groups of the trials")
        return self._resampling.bootstrap.interval(figure, level, 0)

    def tar_at_far(self, far: float) -> float:
        """The true-accept rate at a false-accept rate. Refuses one that the trials are too few to measure."""
        return self._core.tar_at_far(far)

    def threshold_at_far(self, far: float) -> float:
        """The most lenient threshold whose false-accept rate is at most `far`. It refuses as `tar_at_far` does."""
        return self._direction * self._core.threshold_at_far(far)

    def roc(self) -> tuple[Rows, Rows, Rows]:
        """Each distinct threshold, with its miss rate and its false-alarm rate."""
        thresholds, miss, false_alarm = self._core.roc()
        return self._direction * thresholds, miss, false_alarm

    def ece(self, prior_log_odds: Any) -> tuple[Rows, Rows, Rows]:
        """Cross-entropy in bits at each prior: of the scores, after the best monotone map, and of scoring 0."""
        return self._core.ece(prior_log_odds)

    def _figures(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __repr__(self) -> str:
        return f"Evaluation({', '.join(f'{name}={value:.6g}' for name, value in self._figures().items())})"


def evaluate(
    scores: Any,
    is_target: Any,
    p_target: float = 0.01,
    *,
    c_miss: float = 1,
    c_fa: float = 1,
    higher_is_same: bool = True,
    groups: Any = None,
    n_threads: int | None = None,
    random_state: Any = 0,
) -> Evaluation:
    """Evaluate natural-log likelihood ratios. `p_target` and the two costs concern only the detection costs.

    Scores may be infinite. A trial that a masked array hides, in `scores` or in `is_target`, is left out.

    Scores that clearly run the wrong way are refused. `higher_is_same=False` takes distances: thresholds are then
    distances too, and the figures that need likelihood ratios take the negated distances for those.

    `groups` has a row for each trial, with the source on each side. It and the last two options serve `interval`.

    Examples
    --------
    >>> round(evaluate([1, 3, 4, 6, -1, 0, 2, 2.5, 5], [1, 1, 1, 1, 0, 0, 0, 0, 0]).eer, 5)
    0.23077
    """
    values, labels = as_trial_scores(scores, is_target)
    higher_is_same = flag("higher_is_same", higher_is_same)
    values = values if higher_is_same else -values
    core = _core.evaluate(values, labels, p_target, c_miss, c_fa)
    _core.require_direction(core, higher_is_same)
    for message in core.warnings():
        warnings.warn(message, stacklevel=2)
    result = Evaluation(core, higher_is_same=higher_is_same)
    if groups is not None:
        sources, costs = as_sources(groups, scores, is_target), (p_target, c_miss, c_fa)
        result._resampling = _Resampling(
            values.copy(), labels.copy(), sources, costs, seed_of(random_state), n_threads
        )
    return result


class Identification:
    """What `identification` returns.

    Attributes
    ----------
    n_enrolled, n_unenrolled : int
        The probes whose source is in the gallery, and the others.
    max_rank : int
        How many matches each probe has.
    """

    def __init__(
        self, scores: NDArray[np.float64], is_match: NDArray[np.bool_], enrolled: NDArray[np.bool_]
    ) -> None:
        self._input = scores, is_match, enrolled
        self._core = _core.Identification(*self._input)
        self.n_enrolled: int = self._core.enrolled_probes
        self.n_unenrolled: int = self._core.unenrolled_probes
        self.max_rank: int = self._core.depth

    def rank(self, k: int) -> float:
        """The share of the enrolled probes whose source is among their first `k` matches."""
        return self._core.rank(whole_number("k", k, 1))

    def tpir_at_fpir(self, rate: float) -> float:
        """The share of the enrolled probes whose first match is true and reaches `threshold_at_fpir(rate)`."""
        return self._core.tpir_at_fpir(rate)

    def threshold_at_fpir(self, rate: float) -> float:
        """The lowest threshold at which at most this share of the unenrolled probes get a match.

        Refuses a rate that they are too few to measure.
        """
        return self._core.threshold_at_fpir(rate)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._input

    def __repr__(self) -> str:
        return f"Identification(rank(1)={self.rank(1):.6g}, n_enrolled={self.n_enrolled}, n_unenrolled={self.n_unenrolled})"


def identification(scores: Any, is_match: Any, *, enrolled: Any = None) -> Identification:
    """Evaluate a search. Both arrays have a row for each probe, with its best match first.

    `enrolled` says for each probe whether its source is in the gallery. Without it, those are the probes with a
    true match in their row, which is right only if the rows are long enough to hold every true match.

    Examples
    --------
    >>> result = identification([[5, 1], [3, 2], [4, 0], [1, 0]], [[1, 0], [0, 1], [0, 0], [0, 0]])
    >>> result.rank(1), result.rank(2), result.tpir_at_fpir(0.5)
    (0.5, 1.0, 0.5)
    """
    values = np.array(np.ma.filled(np.ma.asarray(scores, np.float64), -np.inf), order="C")
    if values.ndim != 2 or values.shape != np.shape(is_match):
        raise ValueError(
            f"scores has the shape {values.shape} and is_match {np.shape(is_match)}; both must be probes x matches"
        )
    known = as_targets(np.array([] if enrolled is None else enrolled).ravel(), "enrolled")
    return Identification(values, as_targets(np.array(is_match), "is_match"), known)
