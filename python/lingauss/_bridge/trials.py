"""Users' scores and their labels in the forms that the C++ module takes."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core

TrialScores = tuple[NDArray[np.float64], NDArray[np.bool_]]


def as_trial_scores(scores: Any, is_target: Any) -> TrialScores:
    """Both as flat arrays, less the trials that either of them masks."""
    values, labels = np.asarray(scores, dtype=np.float64), np.asarray(is_target)
    if values.shape != labels.shape:
        raise ValueError(f"scores has the shape {values.shape}, but is_target has {labels.shape}")
    if np.ma.isMaskedArray(scores) or np.ma.isMaskedArray(is_target):
        kept = ~(np.ma.getmask(scores) | np.ma.getmask(is_target) | np.zeros(values.shape, bool))
        for position in np.flatnonzero(np.isnan(values) & kept)[:1]:  # It is about to lose its number.
            raise ValueError(f"score {position} is NaN")
        values, labels = values[kept], labels[kept]
    if labels.dtype != bool and (labels.dtype.kind in "SU" or not np.isin(labels, (0, 1)).all()):
        raise ValueError("is_target must hold True and False, or 1 and 0")
    return np.ascontiguousarray(values).ravel(), np.ascontiguousarray(labels, dtype=bool).ravel()


def as_calibration_trials(scores: Any, is_target: Any) -> TrialScores:
    """The same, with a warning if they run the wrong way."""
    trials = as_trial_scores(scores, is_target)
    for message in _core.calibration_warnings(*trials):
        warnings.warn(message, stacklevel=3)
    return trials
