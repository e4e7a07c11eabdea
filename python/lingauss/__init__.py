"""Joint Bayesian verification and probabilistic PCA, exact and with missing values."""
