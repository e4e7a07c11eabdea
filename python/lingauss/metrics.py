"""Error rates and costs of scored trials."""

import warnings
from typing import Any

from . import _core
from ._bridge.arrays import Rows
from ._bridge.trials import as_trial_scores

__all__ = ["Evaluation", "evaluate"]


class Evaluation:
    """What `evaluate` returns. A trial is accepted when its score is at least the threshold.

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

    def __init__(self, core: _core.Evaluation) -> None:
        self._core = core
        self.eer: float = core.eer
        self.min_dcf: float = core.min_dcf
        self.act_dcf: float = core.act_dcf
        self.cllr: float = core.cllr
        self.min_cllr: float = core.min_cllr
        self.p_target: float = core.p_target
        self.n_targets: int = core.n_targets
        self.n_nontargets: int = core.n_nontargets

    def tar_at_far(self, far: float) -> float:
        """The true-accept rate at a false-accept rate. Refuses one that the trials are too few to measure."""
        return self._core.tar_at_far(far)

    def threshold_at_far(self, far: float) -> float:
        """The lowest threshold whose false-accept rate is at most `far`. It refuses as `tar_at_far` does."""
        return self._core.threshold_at_far(far)

    def roc(self) -> tuple[Rows, Rows, Rows]:
        """Each distinct threshold, with its miss rate and its false-alarm rate."""
        return self._core.roc()

    def ece(self, prior_log_odds: Any) -> tuple[Rows, Rows, Rows]:
        """Cross-entropy in bits at each prior: of the scores, after the best monotone map, and of scoring 0."""
        return self._core.ece(prior_log_odds)

    def _figures(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __repr__(self) -> str:
        return f"Evaluation({', '.join(f'{name}={value:.6g}' for name, value in self._figures().items())})"


def evaluate(
    scores: Any, is_target: Any, p_target: float = 0.01, *, c_miss: float = 1, c_fa: float = 1
) -> Evaluation:
    """Evaluate natural-log likelihood ratios. `p_target` and the two costs concern only the detection costs.

    Scores may be infinite. A trial that a masked array hides, in `scores` or in `is_target`, is left out.

    Examples
    --------
    >>> round(evaluate([1, 3, 4, 6, -1, 0, 2, 2.5, 5], [1, 1, 1, 1, 0, 0, 0, 0, 0]).eer, 5)
    0.23077
    """
    core = _core.evaluate(*as_trial_scores(scores, is_target), p_target, c_miss, c_fa)
    for message in core.warnings():
        warnings.warn(message, stacklevel=2)
    return Evaluation(core)
