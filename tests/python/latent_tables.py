"""Made-up tables for the tests of the latent estimators."""

import numpy as np

from lingauss import PPCA, BayesianPCA, FactorAnalysis

# Each takes the rank, or a limit on it, as its first argument.
ESTIMATORS = [PPCA, FactorAnalysis, BayesianPCA]


def low_rank_rows(n, d, rank, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d))
    return rng.normal(size=d) + signal + noise * rng.normal(size=(n, d))


def hide(X, share, seed=1):
    return np.where(np.random.default_rng([seed, 1]).random(X.shape) < share, np.nan, X)
