"""The estimators that describe a table, gaps and all, by a few latent components."""

import warnings
from typing import Any

import numpy as np

from .. import _core
from .._bridge.arrays import Indices, Rows, as_rows
from .._bridge.parameters import seed_of, whole_number
from .._options import BayesianPCAOptions, FactorAnalysisOptions, PPCAOptions
from .base import Projecting


class LatentEstimator(Projecting):
    """A row is `mean_ + loadings_ @ z + noise`, with z ~ N(0, I). Every method takes rows with any gaps."""

    _model: _core.LowRankGaussian

    @property
    def mean_(self) -> Rows:
        return self._model.mean

    @property
    def loadings_(self) -> Rows:
        """d x q, in the data's own units."""
        return self._model.loadings

    @property
    def noise_variance_(self) -> float | Rows:
        """One number, or one for each column in factor analysis and with `standardize=True`."""
        noise = self._model.noise_variance
        by_column = self._kind == "FactorAnalysis" or (noise != noise[0]).any()
        return noise if by_column or getattr(self, "standardize", False) else float(noise[0])

    @property
    def n_components_(self) -> int:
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
    def _n_features_out(self) -> int:
        return self._model.rank

    def transform(self, X: Any) -> Rows:
        """Return the posterior mean of z for each row."""
        return self._model.transform(self._rows(X), self._execution())

    def inverse_transform(self, Z: Any) -> Rows:
        """Return the rows that these values of z give without noise."""
        no_components = np.shape(Z)[1:] == (0,)
        latent = np.empty(np.shape(Z)) if no_components else as_rows(Z)
        return self._model.reconstruct(latent, self._execution())

    def posterior(self, X: Any) -> tuple[Rows, Rows]:
        """Return the posterior of z for each row: n x q means and n x q x q covariances."""
        means, covariances = self._model.posterior(self._rows(X), self._execution())
        return means, covariances.reshape(*means.shape, self.n_components_)

    def impute(self, X: Any, return_std: bool = False) -> Any:
        """Return a copy of `X` with each gap's mean given its row's observed cells.

        It is an array, unless `set_output` asks for a data frame.
        With `return_std`, also return each cell's standard deviation, which is 0 where it was observed.
        """
        rows, check = self._rows(X), _core.FillCheck(self._model)
        filled, deviations = self._model.impute(rows, bool(return_std), self._execution())
        check.add(rows, filled)
        for message in check.warnings(self._saved.columns):
            warnings.warn(message, stacklevel=2)
        return self._as_output(X, filled, deviations if return_std else None)

    def score_samples(self, X: Any) -> Rows:
        """Return the log density of each row's observed cells."""
        return self._model.log_density(self._rows(X), self._execution())

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def get_covariance(self) -> Rows:
        """Return the model's d x d covariance."""
        return self._model.covariance(self._execution())

    def sample(self, n_samples: int, random_state: Any = None) -> Rows:
        """Draw new rows."""
        count = whole_number("n_samples", n_samples, 1, 2**63 - 1)
        return self._model.sample(count, seed_of(random_state), 0, self._execution())

    def sample_missing(self, X: Any, n_draws: int, random_state: Any = None) -> Rows:
        """Multiple imputation: return draws x n x d copies of `X`, with the gaps drawn at random."""
        rows, draws = self._rows(X), whole_number("n_draws", n_draws, 1)
        tables = self._model.sample_missing(rows, draws, seed_of(random_state), 0, self._execution())
        return tables.reshape(draws, *rows.shape)


class _ComparesRanks(LatentEstimator):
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
