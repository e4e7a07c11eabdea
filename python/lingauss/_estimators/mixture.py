"""The estimator that describes a table by clusters, each with its own few components."""

from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin

from .. import _core
from .._bridge.arrays import Indices, Rows
from .._bridge.parameters import one_of, seed_of, whole_number
from .._bridge.tables import in_memory
from .._options import MixturePPCAOptions
from .base import Estimator


class MixturePPCA(MixturePPCAOptions, DensityMixin, Estimator):
    """A mixture of PPCA or of factor analysers, by maximum likelihood of the observed cells.

    NaN is a missing value, and every method takes rows with any gaps. The clusters come in descending order
    of weight.

    Examples
    --------
    >>> import numpy as np
    >>> from lingauss import MixturePPCA
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(300, 4)) + np.repeat([0, 0, 10], 100)[:, None]
    >>> model = MixturePPCA(2, 1).fit(X)
    >>> model.predict([[0, np.nan, 1, 0], [np.nan, np.nan, 9, 11]]).tolist()
    [0, 1]
    """

    _model: _core.Mixture

    @property
    def n_clusters_(self) -> int:
        """The number of clusters k."""
        return len(self._model.weights)

    @property
    def n_components_(self) -> int:
        """Each cluster's rank q."""
        return self._model.rank

    @property
    def weights_(self) -> Rows:
        """Each cluster's share of the rows."""
        return self._model.weights

    @property
    def means_(self) -> Rows:
        """k x d."""
        return np.array([cluster.mean for cluster in self._model.clusters])

    @property
    def loadings_(self) -> Rows:
        """k x d x q, in the data's own units."""
        return np.array([cluster.loadings for cluster in self._model.clusters])

    @property
    def noise_variance_(self) -> Rows:
        """One number for each cluster, or k x d where the columns were standardised."""
        noise = np.array([cluster.noise_variance for cluster in self._model.clusters])
        return noise if self.standardized_ else noise[:, 0]

    @property
    def standardized_(self) -> bool:
        """Whether the fit scaled each column to variance 1, as it does for a diagonal noise."""
        return self._model.clusters[0].is_standardized or self.standardize not in (False, "auto")

    def predict(self, X: Any) -> Indices:
        """Return each row's likeliest cluster."""
        return self.predict_proba(X).argmax(axis=1)

    def fit_predict(self, X: Any, y: Any = None) -> Indices:
        """`fit`, and then `predict` of the same rows."""
        return self.fit(X).predict(X)

    def predict_proba(self, X: Any) -> Rows:
        """Return n x k: the probability of each cluster, given the row's observed cells."""
        return self._model.probabilities(self._rows(X), self._execution())

    def score_samples(self, X: Any) -> Rows:
        """Return the log density of each row's observed cells."""
        return self._model.log_density(self._rows(X), self._execution())

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def impute(self, X: Any, return_std: bool = False) -> Any:
        """Return a copy of `X` with each gap's mean given its row's observed cells, as `set_output` asks.

        With `return_std`, also return each cell's standard deviation, which is 0 where it was observed.
        """
        rows = self._rows(X := in_memory(X))
        filled, deviations = self._model.impute(rows, bool(return_std), self._execution())
        return self._as_output(X, filled, deviations if return_std else None, rows)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `impute` return "pandas" or "polars" frames, or arrays by "default"."""
        if transform is not None:
            containers = {name: name for name in ("default", "pandas", "polars")}
            self._sklearn_output_config = {"transform": one_of("transform", transform, containers)}
        return self

    def sample(self, n_samples: int, random_state: Any = None) -> Rows:
        """Draw new rows."""
        count = whole_number("n_samples", n_samples, 1, 2**63 - 1)
        return self._model.sample(count, seed_of(random_state), 0, self._execution())

    def sample_missing(self, X: Any, n_draws: int, random_state: Any = None) -> Rows:
        """Multiple imputation: return draws x n x d copies of `X`, with the gaps drawn at random."""
        rows, draws = self._rows(X), whole_number("n_draws", n_draws, 1)
        tables = self._model.sample_missing(rows, draws, seed_of(random_state), 0, self._execution())
        return tables.reshape(draws, *rows.shape)
