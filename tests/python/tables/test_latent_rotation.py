"""Rotations, against their own criteria and against R."""

import shutil
import subprocess

import numpy as np
import pytest
from scipy import optimize

import lingauss
from latent_tables import hide, low_rank_rows
from lingauss import FactorAnalysis

ROTATIONS = [
    (name, kaiser) for name in ("varimax", "quartimax", "oblimin", "promax") for kaiser in (False, True)
]

R_ROTATIONS = """
suppressMessages(library(GPArotation))
A <- as.matrix(read.table(file("stdin")))
for (name in c("Varimax", "quartimax", "oblimin", "promax")) for (kaiser in c(FALSE, TRUE)) {
  if (name == "promax") {
    # R's promax normalises for its varimax, so one without that is made from its parts.
    V <- unclass(varimax(A, normalize = kaiser, eps = 1e-15)$loadings)
    U <- lm.fit(V, V * abs(V)^3)$coefficients
    L <- V %*% U %*% diag(sqrt(diag(solve(crossprod(U)))))
  } else {
    L <- get(name)(A, normalize = kaiser, eps = 1e-6)$loadings
  }
  cat(sprintf("%.12g", t(L)), fill = TRUE)
}
cat(sprintf("%.12g", t(promax(A)$loadings)), fill = TRUE)
"""


@pytest.fixture(scope="module")
def table():
    """Three correlated factors, each driving four columns of uneven strength and unit."""
    random = np.random.default_rng(0)
    pattern = np.kron(np.eye(3), [0.9, 0.7, 0.5, 0.4]) + 0.12 * random.normal(size=(3, 12))
    factors = random.multivariate_normal(np.zeros(3), 0.6 * np.eye(3) + 0.4, 1500)
    return (factors @ pattern + 0.6 * random.normal(size=(1500, 12))) * np.logspace(-1, 2, 12)


def standardised(table, **options):
    return FactorAnalysis(3, **options).fit(table).loadings_ / table.std(0)[:, None]


def in_our_order(theirs, ours):
    cosines = ours.T @ (theirs / np.linalg.norm(theirs, axis=0))
    order = np.abs(cosines).argmax(1)
    return theirs[:, order] * np.sign(cosines[range(3), order])


def test_rotations_agree_with_r(table):
    probe = shutil.which("Rscript") and subprocess.run(
        ["Rscript", "-e", "library(GPArotation)"], capture_output=True, check=False
    )
    if not probe or probe.returncode:
        pytest.skip("R's GPArotation is not installed")
    lines = "\n".join(" ".join(map(repr, row)) for row in standardised(table).tolist()) + "\n"
    done = subprocess.run(
        ["Rscript", "-e", R_ROTATIONS],
        input=lines,
        capture_output=True,
        text=True,
        check=True,
    )
    *results, own_promax = np.array(done.stdout.split(), float).reshape(-1, 12, 3)
    for (rotation, kaiser), theirs in zip(ROTATIONS, results, strict=True):
        ours = standardised(table, rotation=rotation, kaiser=kaiser)
        np.testing.assert_allclose(
            ours, in_our_order(theirs, ours), atol=1e-5, err_msg=f"{rotation} {kaiser}"
        )
    np.testing.assert_allclose(ours, in_our_order(own_promax, ours), atol=3e-3)  # R stops its varimax early.


@pytest.mark.parametrize("kaiser", [False, True])
def test_oblimin_has_the_least_quartimin(table, kaiser):
    start, ours = standardised(table), standardised(table, rotation="oblimin", kaiser=kaiser)
    weights = np.linalg.norm(start, axis=1, keepdims=True) if kaiser else 1

    def quartimin(pattern):
        squares = (pattern / weights) ** 2
        return np.sum(squares.sum(1) ** 2) - np.sum(squares**2)

    def of_axes(flat):
        axes = flat.reshape(3, 3)
        return quartimin(start @ np.linalg.inv(axes / np.linalg.norm(axes, axis=0)).T)

    assert quartimin(ours) == pytest.approx(optimize.minimize(of_axes, np.eye(3).ravel()).fun, rel=1e-6)


@pytest.mark.parametrize("rotation", ["oblimin", "promax"])
def test_an_oblique_model_is_the_same_gaussian_with_correlated_scores(table, rotation, tmp_path):
    X = hide(table, 0.1)
    plain = FactorAnalysis(3).fit(X)
    FactorAnalysis(3, rotation=rotation).fit(X).save(tmp_path / "model")
    model = lingauss.load(tmp_path / "model")
    W, correlations = model.loadings_, model.factor_correlations_
    np.testing.assert_array_equal(plain.factor_correlations_, np.eye(3))
    assert (correlations > 0.1).all()
    np.testing.assert_allclose(
        W @ correlations @ W.T + np.diag(model.noise_variance_), plain.get_covariance()
    )
    np.testing.assert_allclose(model.get_covariance(), plain.get_covariance())
    np.testing.assert_allclose(model.score_samples(X), plain.score_samples(X))
    np.testing.assert_allclose(model.impute(X, return_std=True), plain.impute(X, return_std=True))
    np.testing.assert_allclose(
        model.inverse_transform(model.transform(X)), plain.inverse_transform(plain.transform(X))
    )
    assert model.explained_variance_ratio_.sum() == pytest.approx(plain.explained_variance_ratio_.sum())
    means, covariances = model.posterior(X)
    np.testing.assert_allclose(means.T @ means / len(X) + covariances.mean(0), correlations, atol=1e-3)
    np.testing.assert_allclose(
        np.corrcoef(model.sample(20_000, 0).T), np.corrcoef(plain.sample(20_000, 1).T), atol=0.04
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("rotation", ["oblimin", "promax"])
@pytest.mark.parametrize("rank", [0, 1, 5])
def test_too_few_or_too_many_factors_still_give_the_same_gaussian(rotation, rank):
    X = low_rank_rows(100, 6, 1)
    model = FactorAnalysis(rank, rotation=rotation, kaiser=True).fit(X)
    np.testing.assert_allclose(
        model.get_covariance(), FactorAnalysis(rank).fit(X).get_covariance(), atol=1e-9
    )
