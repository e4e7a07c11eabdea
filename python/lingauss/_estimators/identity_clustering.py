"""Who is who, with neither labels nor a model."""

import warnings
from typing import Any, Self

from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Bunch

from .._bridge.arrays import as_rows
from .._bridge.parameters import execution_of, flag, seed_of, whole_number
from .._bridge.score_warnings import GatheredWarnings
from .._bridge.tables import in_memory
from .._bridge.unlabelled import cluster_identities
from .base import Estimator, estimator_of
from .verification import Verifier


class IdentityClustering(ClusterMixin, BaseEstimator):
    """Groups unlabelled rows into identities, and fits a verifier for further rows.

    Parameters
    ----------
    n_clusters : int or None
        The number of identities, where it is known.
    trust_input, random_state, n_threads
        As for `Verifier`.

    Attributes
    ----------
    labels_ : array of int
        Each row's identity, numbered from 0 as they first appear.
    verifier_ : Verifier
        Fitted to the clusters. Its errors against those are no validation, so it has no held-out figures or bounds.
    separation_ : Bunch
        The clusters' mean `silhouette`, and their `overlap`, which is 0 where they stand apart and about 1 for rows
        without identities. Over 0.05, the fit warns and scales the verifier's ratios down.

    Examples
    --------
    >>> import numpy as np
    >>> from lingauss import IdentityClustering
    >>> random = np.random.default_rng(0)
    >>> y = np.repeat(np.arange(40), 5)
    >>> X = 3 * random.normal(size=(40, 16))[y] + random.normal(size=(200, 16))
    >>> IdentityClustering().fit_predict(X)[:7].tolist()
    [0, 0, 0, 0, 0, 1, 1]
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        trust_input: bool = False,
        random_state: Any = 0,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.trust_input = trust_input
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of `X`, in which NaN is a missing value. `y` is ignored."""
        X = in_memory(X)
        with GatheredWarnings() as gathered:
            found, saved, separation = cluster_identities(
                as_rows(X),
                Estimator._names_in(X),
                execution_of(self.n_threads),
                gathered,
                n_clusters=None
                if self.n_clusters is None
                else whole_number("n_clusters", self.n_clusters, 1),
                seed=seed_of(self.random_state),
                trust_input=flag("trust_input", self.trust_input),
            )
        self.labels_ = found.labels
        self.verifier_: Verifier = estimator_of(saved).set_params(n_threads=self.n_threads)
        self.separation_ = Bunch(silhouette=separation.silhouette, overlap=separation.overlap)
        self.n_features_in_ = self.verifier_.n_features_in_
        self.__dict__.pop("feature_names_in_", None)
        if saved.columns:
            self.feature_names_in_ = self.verifier_.feature_names_in_
        for message in saved.summary.warnings:
            warnings.warn(message, stacklevel=2)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
