"""How a method does on new sources, from one labelled table."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .. import _core
from .._bridge.arrays import Indices, LabelNumbers, as_labels, as_rows
from .._bridge.parameters import seed_of, whole_number
from .._bridge.score_warnings import GatheredWarnings
from .._bridge.tables import in_memory
from .._bridge.validating import fit_folds
from ..metrics import Evaluation, _Resampling
from .scoring import Scoring


class Validation(Evaluation):
    """What `validate` returns: an `Evaluation` whose intervals resample the sources, with its trials."""

    def __init__(self, trials: _Resampling, labels: NDArray[Any]) -> None:
        super().__init__(_core.evaluate(trials.scores, trials.is_target, *trials.costs))
        self._resampling = self._trials = trials
        self._labels = labels

    @property
    def scores(self) -> NDArray[np.float64]:
        """Each trial's natural-log likelihood ratio."""
        return self._trials.scores

    @property
    def is_target(self) -> NDArray[np.bool_]:
        """Whether each trial's two sets have one source."""
        return self._trials.is_target

    @property
    def sources(self) -> NDArray[Any]:
        """For each trial, the labels of its known and its questioned set."""
        return self._labels[self._trials.sources]


def validate(
    estimator: Scoring,
    X: Any,
    y: Any,
    sessions: Any = None,
    *,
    enroll_size: int | None = None,
    test_size: int | None = None,
    n_folds: int = 5,
    random_state: Any = 0,
) -> Validation:
    """Measure how a `Verifier` or a `JointBayesian` does on sources that it has not seen.

    The sources are dealt into folds. A clone is fitted without each fold, its tuning and calibration included, and
    compares known with questioned sets of that fold's sources. A source's rows are split between the two sides, by
    session where it has several. `enroll_size` and `test_size` cut the sides into sets of the case's size.

    Examples
    --------
    >>> import numpy as np
    >>> from lingauss import JointBayesian, validate
    >>> random = np.random.default_rng(0)
    >>> y = np.repeat(np.arange(100), 4)
    >>> X = 2 * random.normal(size=(100, 4))[y] + random.normal(size=(400, 4))
    >>> validate(JointBayesian(), X, y, enroll_size=3, test_size=1).n_targets
    100
    """
    if not isinstance(estimator, Scoring):
        raise TypeError(f"validate takes a Verifier or a JointBayesian, not {estimator!r}")
    X, labels = in_memory(X), as_labels(y)
    rows, numbers = as_rows(X), LabelNumbers()(labels)
    of_rows = None if sessions is None else LabelNumbers()(sessions)
    known, questioned = (
        None if size is None else whole_number(name, size, 1)
        for name, size in (("enroll_size", enroll_size), ("test_size", test_size))
    )
    seed = seed_of(random_state)
    design = _core.ValidationDesign(
        rows, numbers, of_rows, known, questioned, whole_number("n_folds", n_folds, 2), seed
    )

    def fit(training: Indices) -> tuple[_core.Verifier, list[Warning | str]]:
        takes_sessions = has_fit_parameter(estimator, "sessions")
        more = {"sessions": of_rows[training]} if of_rows is not None and takes_sessions else {}
        # A frame stays one, so that messages name its columns.
        part = X.iloc[training] if hasattr(X, "iloc") else rows[training]
        with warnings.catch_warnings(record=True, action="always") as caught:
            fitted = clone(estimator).fit(part, labels[training], **more)
        return fitted._saved.verifier(), [warning.message for warning in caught or ()]

    verifiers, messages = fit_folds(design, fit)
    for message in messages:
        warnings.warn(message, stacklevel=2)
    with GatheredWarnings() as gathered:
        scores, sources = design.score(verifiers, rows, estimator._execution(), gathered)
    is_target = sources[:, 0] == sources[:, 1]
    trials = _Resampling(scores, is_target, sources, (0.01, 1, 1), seed, estimator.n_threads)
    return Validation(trials, labels[np.unique(numbers, return_index=True)[1]])
