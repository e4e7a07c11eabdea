"""The estimators that ask whether samples come from one source."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Bunch

from .. import _core
from .._bridge import fitting
from .._bridge.arrays import Indices, LabelNumbers, Rows, as_rows
from .._bridge.explanation import Explanation as Explanation
from .._bridge.explanation import explanation_of
from .._bridge.parameters import seed_of, whole_number
from .._bridge.score_warnings import GatheredWarnings
from .._bridge.trials import as_calibration_trials
from .._options import JointBayesianOptions, VerifierOptions
from .scoring import Scoring


class JointBayesian(JointBayesianOptions, Scoring):
    """Joint Bayesian, or two-covariance PLDA, with no preprocessing.

    A sample is the mean, plus an identity drawn from N(0, B), plus a variation drawn from N(0, W). Missing
    cells are integrated out. On real data, `Verifier` is usually more accurate and far better calibrated.

    Examples
    --------
    >>> import numpy as np
    >>> from lingauss import JointBayesian
    >>> random = np.random.default_rng(0)
    >>> y = np.repeat(np.arange(100), 4)
    >>> X = 5 * random.normal(size=(100, 8))[y] + random.normal(size=(400, 8))
    >>> model = JointBayesian().fit(X, y)
    >>> (model.score_pairs(X[[0, 0]], X[[1, 8]]) > 0).tolist()
    [True, False]
    """

    _model: _core.JointBayesian

    @property
    def mean_(self) -> Rows:
        """Each column's mean."""
        return self._model.mean

    @property
    def between_covariance_(self) -> Rows:
        """B, d x d: how identities differ."""
        return self._model.between_covariance()

    @property
    def within_covariance_(self) -> Rows:
        """W, d x d: how one identity's samples differ."""
        return self._model.within_covariance()

    @property
    def A_(self) -> Rows:
        """Centred samples score (x1'A x1 + x2'A x2) / 2 - x1'G x2 plus a constant."""
        return self._model.pair_form()[0]

    @property
    def G_(self) -> Rows:
        """See `A_`."""
        return self._model.pair_form()[1]

    def posterior(self, X: Any) -> tuple[Rows, Rows]:
        """Split one source's samples into its expected identity and each row's variation, both centred."""
        return self._model.posterior(self._rows(X))

    def sample(
        self, n_identities: int, n_per_identity: int, random_state: Any = None
    ) -> tuple[Rows, Indices]:
        """Draw new identities and samples of each, and return `(X, y)`."""
        return self._model.sample(
            whole_number("n_identities", n_identities, 1),
            whole_number("n_per_identity", n_per_identity, 1),
            seed_of(random_state),
        )

    def score(self, X: Any, y: Any) -> float:
        """Return the log-likelihood of labelled rows, divided by their number."""
        rows = self._rows(X)
        data = _core.Dataset(rows, self._labels(y, LabelNumbers()))
        return self._model.log_likelihood(data, self._execution()) / len(rows)


class Verifier(VerifierOptions, Scoring):
    """Joint Bayesian with its preprocessing, shrinkage and calibration, each tuned on held-out identities.

    Examples
    --------
    >>> import numpy as np
    >>> from lingauss import Verifier
    >>> random = np.random.default_rng(0)
    >>> y = np.repeat(np.arange(100), 4)
    >>> X = 3 * random.normal(size=(100, 8))[y] + random.normal(size=(400, 8))
    >>> verifier = Verifier().fit(X, y)
    >>> verifier.selection_.eer < 0.05
    True
    >>> verifier.score_matrix(X[:8], X[8:11], enroll_labels=y[:8]).shape
    (2, 3)
    """

    _model: _core.Verifier

    def fit(self, X: Any, y: Any = None, sessions: Any = None) -> Self:
        """Fit the rows of `X`, in which NaN is a missing value, with each row's identity `y`.

        `sessions` gives each row's recording session. The fit then learns how much the samples of one session share,
        and tunes and calibrates on pairs from different sessions.
        """
        rows, numbers = as_rows(X), None if sessions is None else LabelNumbers()(sessions)
        if numbers is not None and len(numbers) != len(rows):
            raise ValueError(f"there are {len(rows)} rows but {len(numbers)} sessions")
        data = _core.Dataset(rows, self._labels(y, LabelNumbers()))
        return self._fit(data, self._names_in(X), sessions=numbers)

    def _adopt(self, saved: _core.SavedModel) -> Self:
        selection = saved.selection
        rows = [suspect.row for suspect in selection.suspects] if selection else []
        # Kept apart from the model, whose own bytes lack them, so that a pickle has them.
        self._suspect_rows = rows if selection and len(rows) == selection.suspect_count else None
        return super()._adopt(saved)

    @property
    def suspect_rows_(self) -> Indices | None:
        """The positions of the training rows whose labels the fit disbelieved, and left out.

        A model's file keeps only their number, `selection_.n_suspects`. This is None where the list is lost.
        """
        rows = getattr(self, "_suspect_rows", None) if self._saved.selection else None
        return None if rows is None else np.array(rows, np.int64)

    @property
    def session_correlation_(self) -> float:
        """The share of an identity's variation that the samples of one session have in common."""
        return self._model.session_correlation

    @property
    def selection_(self) -> Bunch | None:
        """What was chosen, under the parameters' names, and how it did on held-out identities.

        `eer`, `cllr`, `min_cllr` and `cosine_eer` are None where too few identities could be held out, and
        after `adapt`. `cllr` is None after `recalibrate` too. An imported model has no selection.
        """
        selection = fitting.selection_of(self._saved)
        return None if selection is None else Bunch(**selection)

    @property
    def calibration_(self) -> tuple[float, float]:
        """For complete rows, a score is the first number times the raw score, plus the second.

        That holds within `bounds_`, past which the default calibration has soft tails. With `calibration="curve"`,
        the raw score passes the curve first.
        """
        return self._model.calibration.line

    @property
    def bounds_(self) -> tuple[float, float] | None:
        """The lowest and highest scores that the calibration's trials can support (ELUB).

        An imported model has None until it is recalibrated.
        """
        return self._model.calibration.bounds

    @property
    def linkage_(self) -> Bunch | None:
        """How `cluster` merges, as chosen on held-out identities, or None where a default serves.

        `method` is "average" or "likelihood". `correlation` discounts large sets in a likelihood ratio, and
        `threshold` is added to that of the call.
        """
        if (linkage := self._model.linkage) is None:
            return None
        method = "average" if linkage.is_average else "likelihood"
        return Bunch(method=method, correlation=linkage.correlation, threshold=linkage.threshold)

    def typicality(self, X: Any) -> Rows:
        """Return a p-value for each row: the share of the training population's rows that lie further out."""
        with GatheredWarnings(self._saved) as gathered:
            return _core.typicality(self._model, self._rows(X), self._execution(), gathered)

    def explain(
        self, enroll: Any, test: Any, *, enroll_sessions: Any = None, test_sessions: Any = None
    ) -> Explanation:
        """Score two sets of rows against each other, and say why the score is what it is."""
        first, second = (
            None if given is None else LabelNumbers()(given) for given in (enroll_sessions, test_sessions)
        )
        with GatheredWarnings(self._saved) as gathered:
            rows = self._one_set(enroll), self._one_set(test)
            found = _core.explain(self._model, *rows, first, second, self._execution(), gathered)
        return explanation_of(self._saved, found)

    def recalibrate(self, scores: Any, is_target: Any) -> Self:
        """Return a new estimator, whose calibration and bounds are fitted to scores that this one gave."""
        return self._derived(self._model.recalibrate(*as_calibration_trials(scores, is_target)))
