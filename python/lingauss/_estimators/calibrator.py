"""The estimator that turns scores into likelihood ratios."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .. import _core
from .._bridge import calibrating
from .._bridge.arrays import Rows, as_rows
from .._bridge.parameters import flag
from .._bridge.score_warnings import GatheredWarnings
from .._bridge.trials import as_targets
from .base import ModelHolder


def _names_in(values: Any) -> list[str]:
    """A frame's, if all are texts."""
    names = list(getattr(values, "columns", []))
    return names if all(isinstance(name, str) for name in names) else []


def _as_columns(values: Any, wanted: Sequence[str] = ()) -> Rows:
    """A row for each trial. Where a frame's columns have names, those `wanted` are found among them."""
    if values is None:
        return np.empty((0, 0))
    if wanted and (names := _names_in(values)):
        for name in (name for name in wanted if names.count(name) != 1):
            raise ValueError(
                f"the calibrator was fitted with the column {name!r}, and is given {names}. "
                "Rename the columns, or give an array in the order of the fit"
            )
        values = values[list(wanted)]
    return as_rows(np.ma.asarray(values)[:, None] if np.ndim(values) == 1 else values)


class Calibrator(ModelHolder):
    """Turns any system's scores into natural-log likelihood ratios, and fuses several systems.

    It is class-balanced logistic regression, with a loss that a few wild trials cannot pull far. `scores` has a
    value for each trial, or a column for each system. `quality` is side information such as durations, with a
    row for each trial. Where it was fitted to frames, it finds the columns of frames by name.

    Parameters
    ----------
    calibration : 'line' or 'curve'
        'curve' lets each system's far scores be drawn in first, where that clearly helps.
    trust_input : bool
        Take a gap code, such as -999, for a score. Otherwise the fit stops at one.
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
        self,
        calibration: str = "line",
        *,
        trust_input: bool = False,
        n_threads: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.calibration = calibration
        self.trust_input = trust_input
        self.n_threads = n_threads
        self.random_state = random_state

    def fit(self, scores: Any, is_target: Any, quality: Any = None) -> Self:
        """Fit on trials whose sources are not those on which the result will be judged."""
        if np.ndim(is_target) != 1:
            raise ValueError("is_target must have one value for each trial; flatten a matrix, and its scores")
        if np.ma.is_masked(is_target):
            raise ValueError("is_target is masked; every trial needs a label, so leave those trials out")
        table, side = _as_columns(scores), _as_columns(quality)
        names = [*(_names_in(scores) or [""] * table.shape[1]), *(_names_in(quality) or [""] * side.shape[1])]
        saved = calibrating.fit(
            table, as_targets(np.asarray(is_target)), side, names, self.get_params(), self._execution()
        )
        for message in saved.summary.warnings:
            warnings.warn(message, stacklevel=2)
        return self._adopt(saved)

    def transform(self, scores: Any, quality: Any = None, *, bounded: bool = False) -> Rows:
        """Return a natural-log likelihood ratio for each trial. `bounded` clips them to `bounds_`."""
        table, side = map(_as_columns, (scores, quality), calibrating.names_of(self._saved))
        with GatheredWarnings() as gathered:
            return self._model.transform(table, side, flag("bounded", bounded), self._execution(), gathered)

    @property
    def weights_(self) -> Rows:
        """Of each system's score, after its curve if it has one, and then of each column of `quality`."""
        return self._model.weights

    @property
    def offset_(self) -> float:
        """What is added to the weighted sum."""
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
