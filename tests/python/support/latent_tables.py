"""Made-up tables for the tests of the latent estimators."""

import numpy as np
from scipy import stats

from lingauss import PPCA, BayesianPCA, FactorAnalysis

# Each takes the rank, or a limit on it, as its first argument.
ESTIMATORS = [PPCA, FactorAnalysis, BayesianPCA]


def low_rank_rows(n, d, rank, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d))
    return rng.normal(size=d) + signal + noise * rng.normal(size=(n, d))


def hide(X, share, seed=1):
    return np.where(np.random.default_rng([seed, 1]).random(X.shape) < share, np.nan, X)


def dense_log_likelihood(X, mean, covariance):
    total = 0.0
    for seen in np.unique(~np.isnan(X), axis=0):
        rows = X[(~np.isnan(X) == seen).all(axis=1)][:, seen]
        if seen.any():
            total += np.sum(
                stats.multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)]).logpdf(rows)
            )
    return total
