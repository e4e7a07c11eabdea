"""Users' scores and their labels in the forms that the C++ module takes."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .arrays import LabelNumbers

TrialScores = tuple[NDArray[np.float64], NDArray[np.bool_]]


def as_targets(labels: NDArray[Any], name: str = "is_target") -> NDArray[np.bool_]:
    if labels.dtype != bool and (labels.dtype.kind in "SU" or not np.isin(labels, (0, 1)).all()):
        raise ValueError(f"{name} must hold True and False, or 1 and 0")
    return np.ascontiguousarray(labels, dtype=bool)


def _unmasked(scores: Any, is_target: Any) -> NDArray[np.bool_] | None:
    if not (np.ma.isMaskedArray(scores) or np.ma.isMaskedArray(is_target)):
        return None
    return ~(np.ma.getmask(scores) | np.ma.getmask(is_target) | np.zeros(np.shape(scores), bool))


def as_trial_scores(scores: Any, is_target: Any) -> TrialScores:
    """Both as flat arrays, less the trials that either of them masks."""
    values, labels = np.asarray(scores, dtype=np.float64), np.asarray(is_target)
    if values.shape != labels.shape:
        raise ValueError(f"scores has the shape {values.shape}, but is_target has {labels.shape}")
    if (kept := _unmasked(scores, is_target)) is not None:
        for position in np.flatnonzero(np.isnan(values) & kept)[:1]:  # It is about to lose its number.
            raise ValueError(f"score {position} is NaN")
        values, labels = values[kept], labels[kept]
    return np.ascontiguousarray(values).ravel(), as_targets(labels).ravel()


def as_sources(groups: Any, scores: Any, is_target: Any) -> NDArray[np.int32]:
    """The numbers of the two sources of each trial that `as_trial_scores` keeps."""
    sides = np.asarray(groups, dtype=object if isinstance(groups, list | tuple) else None)
    if sides.shape not in ((np.size(scores), 2), (*np.shape(scores), 2)):
        raise ValueError(
            f"groups has the shape {sides.shape}; it needs the two sources of each of {np.size(scores)} trials"
        )
    sides, kept = sides.reshape(-1, 2), _unmasked(scores, is_target)
    labels = (sides if kept is None else sides[kept.ravel()]).ravel()
    # Small whole numbers serve as they are, which spares a sort of them all.
    if labels.dtype.kind not in "iu" or labels.min(initial=0) < 0 or labels.max(initial=0) > labels.size:
        labels = LabelNumbers()(labels)
    return labels.astype(np.int32).reshape(-1, 2)


def as_calibration_trials(scores: Any, is_target: Any) -> TrialScores:
    """The same, with a warning if they run the wrong way."""
    trials = as_trial_scores(scores, is_target)
    for message in _core.calibration_warnings(*trials):
        warnings.warn(message, stacklevel=3)
    return trials
