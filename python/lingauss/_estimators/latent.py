"""The estimators that describe a table, gaps and all, by a few latent components."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import issparse

from .. import _core
from .._bridge.arrays import Indices, Rows, as_integers, as_rows
from .._bridge.cells import Cells, as_sparse_rows, with_limits
from .._bridge.coding import TableCoding
from .._bridge.fit_statistics import FitStatistics, fit_statistics_of
from .._bridge.parameters import real_number, seed_of, whole_number
from .._bridge.tables import in_memory
from .._options import BayesianPCAOptions, FactorAnalysisOptions, PPCAOptions
from .base import Projecting


class Diagnosis(NamedTuple):
    """What `diagnose` returns."""

    #: For each row, Hotelling's T²: how far it lies along the components.
    t2: Rows
    #: For each row, the squared prediction error: how far it lies from them, in noise variances.
    spe: Rows
    #: For each row, the probability that an ordinary new row lies further out, by the two together.
    p_value: Rows
    #: n x d: how many standard deviations each cell lies from what its row's other cells predict.
    cell_scores: Rows


def _given_limits(below: Any, above: Any) -> dict[str, Any]:
    """As keywords, for a method that a user's subclass may have replaced by one without them."""
    return {name: side for name, side in (("below", below), ("above", above)) if side is not None}


class LatentEstimator(Projecting):
    """A row is `mean_ + loadings_ @ z + noise`, with z ~ N(0, I). Every method takes rows with any gaps.

    `below` and `above` say that gaps are censored: each lies below or above its limit. They broadcast to `X`,
    and NaN leaves a gap an ordinary one.
    """

    _model: _core.LowRankGaussian
    # An estimator that was pickled before it had these options finds them here.
    detection_limit: Any = None
    sparse: str | None = None

    def fit(self, X: Any, y: Any = None, *, below: Any = None, above: Any = None) -> Self:
        """Fit the rows of `X`, in which NaN is a missing value.

        `below` and `above` are the limits that censored gaps lie beyond: a number, one for each column or one
        for each cell, with NaN for an ordinary gap. `y` is not used.
        """
        X = in_memory(X)
        cells = with_limits(self._training_rows(X, None), X, below, above)
        return self._fit(_core.Dataset(cells), self._names_in(X))

    def fit_transform(
        self, X: Any, y: Any = None, *, below: Any = None, above: Any = None, **fit_params: Any
    ) -> Rows:
        """`fit`, and then `transform` of the same rows and limits."""
        limits = _given_limits(below, above)
        return self.fit(X, y, **limits, **fit_params).transform(X, **limits)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.sparse == "gaps"
        return tags

    def _sparse_rows(self, X: Any, gap_codes: Sequence[float] = ()) -> Cells:
        if self.sparse != "gaps":
            raise TypeError(
                "X is a sparse matrix, whose absent cells can mean zero or unknown. If they are unknown, as "
                'unrated items are, use sparse="gaps". If they are zeros, pass X.toarray()'
            )
        return as_sparse_rows(X, gap_codes)

    def _training_rows(self, X: Any, coding: TableCoding | None) -> Cells:
        return self._sparse_rows(X) if issparse(X) else as_rows(X)

    def _cells(self, X: Any, below: Any = None, above: Any = None) -> Cells:
        X = in_memory(X)
        return with_limits(
            self._sparse_rows(X, self._gap_codes) if issparse(X) else self._rows(X), X, below, above
        )

    @property
    def mean_(self) -> Rows:
        """Each column's mean."""
        return self._model.mean

    @property
    def loadings_(self) -> Rows:
        """d x q, in the data's own units."""
        return self._model.loadings

    @property
    def noise_variance_(self) -> float | Rows:
        """One number, or one for each column in factor analysis and where they were standardised."""
        noise = self._model.noise_variance
        return noise if self.standardized_ else float(noise[0])

    @property
    def standardized_(self) -> bool:
        """Whether the fit scaled each column to variance 1."""
        return self._model.is_standardized or getattr(self, "standardize", False) not in (False, "auto")

    @property
    def standardized_loadings_(self) -> Rows:
        """d x q: the correlations of columns and components, or the pattern of correlated factors."""
        return self._model.standardized()[0]

    @property
    def communalities_(self) -> Rows:
        """The share of each column's variance that the components explain."""
        return self._model.standardized()[1]

    @property
    def variance_shares_(self) -> Rows:
        """Each component's share of the variance of the columns as they were fitted, standardised or not."""
        return self._model.standardized()[2]

    @property
    def eigenvalues_(self) -> Rows:
        """Of the table's covariance, or its correlations if it was standardised. They may be a sample's."""
        return self._model.eigenvalues

    @property
    def projection_shrinkage_(self) -> Rows:
        """New rows' scores over those of training rows of their kind. In a wide table, divide new scores by it."""
        return self._model.projection_shrinkage()

    @property
    def deviation_scale_(self) -> float:
        """How much the gaps' deviations are widened, for their intervals to hold on held-out cells."""
        return self._model.deviation_scale

    @property
    def n_components_(self) -> int:
        """The rank q, which can be 0."""
        return self._model.rank

    @property
    def components_(self) -> Rows:
        """q x d: orthonormal axes for the two kinds of PCA, and `loadings_.T` for factor analysis."""
        return self._model.components()[0]

    @property
    def explained_variance_(self) -> Rows:
        """The model's variance along each axis, or the variance that each factor adds."""
        return self._model.components()[1]

    @property
    def explained_variance_ratio_(self) -> Rows:
        """`explained_variance_` as shares of the model's total variance."""
        return self._model.components()[2]

    @property
    def detection_limit_(self) -> Rows | None:
        """Each column's detection limit, with NaN for one that has none. None if no column has one."""
        return self._model.detection_limits

    @property
    def detection_curve_(self) -> tuple[float, float] | None:
        """The value at which half the cells are lost, and the curve's width. None if the fit took no curve."""
        return self._model.detection_curve

    @property
    def _n_features_out(self) -> int:
        return self._model.rank

    def transform(self, X: Any, *, below: Any = None, above: Any = None) -> Rows:
        """Return the posterior mean of z for each row."""
        return self._model.transform(self._cells(X, below, above), self._execution())

    def inverse_transform(self, Z: Any) -> Rows:
        """Return the rows that these values of z give without noise."""
        no_components = np.shape(Z)[1:] == (0,)
        latent = np.empty(np.shape(Z)) if no_components else as_rows(Z)
        return self._model.reconstruct(latent, self._execution())

    def posterior(self, X: Any, *, below: Any = None, above: Any = None) -> tuple[Rows, Rows]:
        """Return the posterior of z for each row: n x q means and n x q x q covariances."""
        means, covariances = self._model.posterior(self._cells(X, below, above), self._execution())
        return means, covariances.reshape(*means.shape, self.n_components_)

    def impute(self, X: Any, return_std: bool = False, *, below: Any = None, above: Any = None) -> Any:
        """Return a copy of `X` with each gap's mean given its row's observed cells and limits.

        A fill stops at its column's bound, such as 0 for an amount.
        It is an array, unless `set_output` asks for a data frame.
        With `return_std`, also return each cell's standard deviation, which is 0 where it was observed.
        """
        X = in_memory(X)
        rows, check = self._cells(X, below, above), _core.FillCheck(self._model)
        filled, deviations = self._model.impute(rows, bool(return_std), self._execution())
        check.add(rows, filled)
        for message in check.warnings(self._saved.columns):
            warnings.warn(message, stacklevel=2)
        return self._as_output(X, filled, deviations if return_std else None, rows)

    def impute_cells(self, X: Any, rows: Any, columns: Any, return_std: bool = False) -> Any:
        """Return `impute(X)[rows, columns]` without forming the table, so a sparse `X` stays sparse."""
        places = np.broadcast_arrays(as_integers("rows", rows), as_integers("columns", columns))
        shape = np.broadcast_shapes(np.shape(rows), np.shape(columns))
        values, deviations = self._model.impute_cells(
            self._cells(X), places[0].flatten(), places[1].flatten(), bool(return_std), self._execution()
        )
        return (
            values.reshape(shape)
            if deviations is None
            else (values.reshape(shape), deviations.reshape(shape))
        )

    def interval(self, X: Any, level: float = 0.95, *, below: Any = None, above: Any = None) -> Any:
        """Return the low and high ends of each gap's central interval. Both are an observed cell's value."""
        X = in_memory(X)
        cells, share = self._cells(X, below, above), real_number("level", level, 0, 1)
        return self._as_output(X, *self._model.interval(cells, share, self._execution()))

    def diagnose(self, X: Any) -> Diagnosis:
        """Return how far each row and cell lies from what the model expects. Gaps take no part."""
        return Diagnosis(*self._model.diagnose(self._cells(X), self._execution()))

    def score_samples(self, X: Any, *, below: Any = None, above: Any = None) -> Rows:
        """Return the log density of each row's observed cells, plus the log probability of its limits."""
        return self._model.log_density(self._cells(X, below, above), self._execution())

    def score(self, X: Any, y: Any = None, *, below: Any = None, above: Any = None) -> float:
        """Return the mean of `score_samples`."""
        return float(self.score_samples(X, **_given_limits(below, above)).mean())

    def get_covariance(self) -> Rows:
        """Return the model's d x d covariance."""
        return self._model.covariance(self._execution())

    def sample(self, n_samples: int, random_state: Any = None) -> Rows:
        """Draw new rows."""
        count = whole_number("n_samples", n_samples, 1, 2**63 - 1)
        return self._model.sample(count, seed_of(random_state), 0, self._execution())

    def sample_missing(
        self, X: Any, n_draws: int, random_state: Any = None, *, below: Any = None, above: Any = None
    ) -> Rows:
        """Multiple imputation: return draws x n x d copies of `X`, with the gaps drawn at random."""
        rows, draws = self._cells(X, below, above), whole_number("n_draws", n_draws, 1)
        tables = self._model.sample_missing(rows, draws, seed_of(random_state), 0, self._execution())
        return tables.reshape(draws, *rows.shape)


class _ComparesRanks(LatentEstimator):
    def fit_covariance(self, matrix: Any, n_observations: int) -> Self:
        """Fit the covariance or correlation matrix of so many rows. One of its triangles may be NaN.

        The model's mean is 0, so it takes centred rows, or standardised ones after correlations.
        """
        matrix = in_memory(matrix)
        given = {"n_observations": whole_number("n_observations", n_observations, 2)}
        return self._fit(_core.Dataset(as_rows(matrix)), self._names_in(matrix), given=given)

    @property
    def rank_evidence_(self) -> dict[int, float]:
        """Each rank that was compared, with its log evidence less that of the best. Empty if it was given."""
        return dict(zip(self._model.ranks, self._model.rank_evidence, strict=True))


class PPCA(PPCAOptions, _ComparesRanks):
    """Probabilistic PCA, by maximum likelihood of the observed cells. NaN is a missing value.

    Examples
    --------
    >>> import numpy as np
    >>> from lingauss import PPCA
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(200, 1)) * [1, 2, 3, 4] + 0.1 * random.normal(size=(200, 4))
    >>> X[::5, 2] = np.nan
    >>> model = PPCA().fit(X)
    >>> model.n_components_
    1
    >>> model.impute([[1, 2, np.nan, np.nan]]).round(1).tolist()
    [[1.0, 2.0, 3.0, 4.0]]
    """


class FactorAnalysis(FactorAnalysisOptions, _ComparesRanks):
    """Factor analysis, by maximum likelihood of the observed cells. NaN is a missing value.

    Each column has its own noise variance, which is at least 0.005 of the column's variance.

    Examples
    --------
    >>> import numpy as np
    >>> from lingauss import FactorAnalysis
    >>> random = np.random.default_rng(0)
    >>> X = 3 * random.normal(size=(2000, 1)) + random.normal(size=(2000, 4)) * [1, 1, 2, 3]
    >>> X[random.random(X.shape) < 0.1] = np.nan
    >>> model = FactorAnalysis(1).fit(X)
    >>> np.sqrt(model.noise_variance_).round().tolist()
    [1.0, 1.0, 2.0, 3.0]
    """

    kaiser: bool = False

    @property
    def factor_correlations_(self) -> Rows:
        """q x q: the identity, unless the rotation is oblique. `loadings_` is then the pattern matrix."""
        return self._model.factor_correlations

    @property
    def fit_statistics_(self) -> FitStatistics | None:
        """χ², RMSEA, TLI and KMO, as R's psych gives them.

        None where the table cannot be compared with any covariance: with censored cells, with no more rows
        than columns or a column that follows from others, or with over 64 columns and over 5% of gaps.
        """
        return fit_statistics_of(self._model)

    @property
    def heywood_columns_(self) -> Indices:
        """The numbers of the columns whose noise variance is at its floor."""
        return np.array(self._model.heywood_columns, dtype=np.int64)


class BayesianPCA(BayesianPCAOptions, LatentEstimator):
    """PCA with a prior on the loadings, which drops the components that the data do not support.

    NaN is a missing value. The deviations from `impute` and the draws of `sample_missing` include the
    uncertainty of the loadings and the mean. `log_likelihood_history_` holds the variational bound.

    Examples
    --------
    >>> import numpy as np
    >>> from lingauss import BayesianPCA
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(300, 10)) * ([1] * 3 + [0.5] * 7)
    >>> X[random.random(X.shape) < 0.2] = np.nan
    >>> model = BayesianPCA().fit(X)
    >>> model.n_components_
    3
    >>> filled, std = model.impute(X, return_std=True)
    """
