"""The estimator that turns scores into likelihood ratios."""

import warnings
from typing import Any, Self

import numpy as np

from .. import _core
from .._bridge import calibrating
from .._bridge.arrays import Rows, as_rows
from .._bridge.parameters import flag
from .._bridge.score_warnings import Doubts
from .._bridge.trials import as_targets
from .base import ModelHolder


def _as_columns(values: Any) -> Rows:
    """A row for each trial."""
    return as_rows(np.ma.asarray(values)[:, None] if np.ndim(values) == 1 else values)


def _as_quality(quality: Any) -> Rows:
    return np.empty((0, 0)) if quality is None else _as_columns(quality)


class Calibrator(ModelHolder):
    """Turns any system's scores into natural-log likelihood ratios, and fuses several systems.

    It is class-balanced logistic regression, with a loss that a few wild trials cannot pull far. `scores` has a
    value for each trial, or a column for each system. `quality` is side information such as durations, with a
    row for each trial.

    Parameters
    ----------
    calibration : 'line' or 'curve'
        'curve' lets each system's far scores be drawn in first, where that clearly helps.
    n_threads : int or None
        None uses every core.
    random_state : int, generator or None
        Changes nothing: the fit makes no random choice.

    Examples
    --------
    >>> import numpy as np
    >>> from lingauss import Calibrator
    >>> is_target = np.arange(20_000) % 2 == 0
    >>> cosines = np.random.default_rng(0).normal(np.where(is_target, 0.5, 0.3), 0.1)
    >>> Calibrator().fit(cosines, is_target).transform([0.3, 0.6]).round().tolist()
    [-2.0, 4.0]
    """

    def __init__(
        self, calibration: str = "line", *, n_threads: int | None = None, random_state: Any = 0
    ) -> None:
        self.calibration = calibration
        self.n_threads = n_threads
        self.random_state = random_state

    def fit(self, scores: Any, is_target: Any, quality: Any = None) -> Self:
        """Fit on trials whose sources are not those on which the result will be judged."""
        if np.ndim(is_target) != 1:
            raise ValueError("is_target must have one value for each trial; flatten a matrix, and its scores")
        if np.ma.is_masked(is_target):
            raise ValueError("is_target is masked; every trial needs a label, so leave those trials out")
        trials = _as_columns(scores), as_targets(np.asarray(is_target)), _as_quality(quality)
        saved = calibrating.fit(*trials, self.get_params(), self._execution())
        for message in saved.summary.warnings:
            warnings.warn(message, stacklevel=2)
        return self._adopt(saved)

    def transform(self, scores: Any, quality: Any = None, *, bounded: bool = False) -> Rows:
        """Return a natural-log likelihood ratio for each trial. `bounded` clips them to `bounds_`."""
        trials, execution = (_as_columns(scores), _as_quality(quality)), self._execution()
        with Doubts() as doubts:
            return self._model.transform(*trials, flag("bounded", bounded), execution, doubts)

    @property
    def weights_(self) -> Rows:
        """Of each system's score, after its curve if it has one, and then of each column of `quality`."""
        return self._model.weights

    @property
    def offset_(self) -> float:
        return self._model.calibration.line[1]

    @property
    def curves_(self) -> list[tuple[float, float] | None]:
        """Each system's `(centre, width)`, where s becomes centre + width * asinh((s - centre) / width)."""
        return self._model.curves

    @property
    def bounds_(self) -> tuple[float, float]:
        """The lowest and highest natural-log ratio that the training trials support (ELUB)."""
        bounds = self._model.calibration.bounds
        assert bounds is not None
        return bounds

    @property
    def _model(self) -> _core.Calibrator:
        model = self._saved.model
        assert isinstance(model, _core.Calibrator)
        return model

    def _adopt(self, saved: _core.SavedModel) -> Self:
        self._saved_model = saved
        return self
