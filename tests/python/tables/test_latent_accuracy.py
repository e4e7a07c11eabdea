"""The three latent estimators against dense algebra, scikit-learn and known truth."""

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning

from latent_tables import ESTIMATORS, dense_log_likelihood, hide, low_rank_rows
from lingauss import PPCA, BayesianPCA, FactorAnalysis


@pytest.mark.parametrize("make", ESTIMATORS)
def test_density_posterior_and_imputation_match_dense_conditioning(make):
    X = hide(low_rank_rows(120, 9, 3), 0.3)
    model = make(3, diagnostics=False).fit(X)
    W, mean = model.loadings_, model.mean_
    C = W @ W.T + np.diag(np.broadcast_to(model.noise_variance_, 9))
    np.testing.assert_allclose(model.get_covariance(), C, rtol=1e-12)
    assert model.log_likelihood_ == pytest.approx(dense_log_likelihood(X, mean, C), rel=1e-9)
    assert model.score(X) * len(X) == pytest.approx(model.log_likelihood_, rel=1e-9)

    means, covariances = model.posterior(X)
    filled, std = model.impute(X, return_std=True)
    np.testing.assert_allclose(model.transform(X), means, atol=1e-12)
    np.testing.assert_allclose(model.inverse_transform(means), mean + means @ W.T, atol=1e-12)
    for i, row in enumerate(X):
        seen = ~np.isnan(row)
        inverse = np.linalg.inv(C[np.ix_(seen, seen)])
        np.testing.assert_allclose(means[i], W[seen].T @ inverse @ (row - mean)[seen], atol=1e-9)
        np.testing.assert_allclose(covariances[i], np.eye(3) - W[seen].T @ inverse @ W[seen], atol=1e-9)
        np.testing.assert_allclose(filled[i], mean + C[:, seen] @ inverse @ (row - mean)[seen], atol=1e-9)
        assert (filled[i, seen] == row[seen]).all() and (std[i, seen] == 0).all()
        variances = np.diag(C - C[:, seen] @ inverse @ C[seen])[~seen]
        if isinstance(model, BayesianPCA):
            # The doubt about the mean alone adds this much.
            assert (std[i, ~seen] ** 2 - variances > model.noise_variance_ / len(X)).all()
        else:
            np.testing.assert_allclose(std[i, ~seen] ** 2, variances, atol=1e-9)


def test_samples_have_the_models_moments_and_repeat_with_a_seed():
    X = hide(low_rank_rows(200, 6, 2), 0.2)
    model = FactorAnalysis(2).fit(X)
    rows = model.sample(100_000, random_state=1)
    scale = np.sqrt(np.diag(model.get_covariance()))
    assert np.abs((np.cov(rows.T) - model.get_covariance()) / np.outer(scale, scale)).max() < 0.02
    np.testing.assert_array_equal(model.sample(5, random_state=1), model.sample(5, random_state=1))
    assert not np.array_equal(model.sample(5), model.sample(5))

    draws = model.sample_missing(X[:10], 20_000, random_state=2)
    filled, std = model.impute(X[:10], return_std=True)
    assert draws.shape == (20_000, 10, 6)
    assert (np.abs(draws.mean(axis=0) - filled) <= 0.03 * std + 1e-9).all()
    np.testing.assert_allclose(draws.std(axis=0), std, rtol=0.03, atol=1e-9)


@pytest.mark.parametrize("shape", [(400, 15), (30, 200), (700, 650)])
@pytest.mark.parametrize("method", ["auto", "closed_form", "em"])
def test_complete_ppca_is_scikit_learns_pca(shape, method):
    n, d = shape
    X = low_rank_rows(n, d, 3)
    model = PPCA(3, method=method).fit(X)
    peer = decomposition.PCA(3, svd_solver="full").fit(X)
    np.testing.assert_allclose(model.components_, peer.components_, atol=1e-7)
    np.testing.assert_allclose(model.explained_variance_, peer.explained_variance_ * (n - 1) / n, rtol=1e-9)
    np.testing.assert_allclose(model.explained_variance_ratio_, peer.explained_variance_ratio_, rtol=1e-9)
    # The mean of all d - q other eigenvalues, with the zeros of a wide table.
    assert model.noise_variance_ == pytest.approx(
        (X.var(axis=0).sum() - model.explained_variance_.sum()) / (d - 3)
    )
    assert np.diff(model.log_likelihood_history_).min(initial=0) > -1e-11 * abs(model.log_likelihood_)


def test_the_evidence_is_minkas():
    X = np.random.default_rng(0).normal(size=(2000, 8)) * [9, 7, 5, 3, 2, 1.5, 1.2, 1]
    spectrum = np.linalg.eigvalsh(np.cov(X.T))[::-1]
    expected = np.array([decomposition._pca._assess_dimension(spectrum, rank, 2000) for rank in range(1, 8)])
    evidence = PPCA().fit(X).rank_evidence_
    np.testing.assert_allclose([evidence[rank] for rank in range(1, 8)], expected - expected.max(), atol=1e-6)


@pytest.mark.parametrize("make", [PPCA, FactorAnalysis])
@pytest.mark.parametrize(("n", "d", "rank"), [(400, 20, 0), (400, 20, 4), (25, 300, 3), (60, 60, 2)])
@pytest.mark.parametrize("share", [0, 0.2])
def test_the_rank_is_found(make, n, d, rank, share):
    assert make().fit(hide(low_rank_rows(n, d, rank, noise=1), share)).n_components_ == rank


def test_whitened_data_has_no_components():
    X = np.linalg.qr(np.c_[np.ones(100), low_rank_rows(100, 6, 2)])[0][:, 1:]
    model = PPCA().fit(X)
    assert model.transform(X).shape == (100, 0)
    np.testing.assert_allclose(model.impute(np.full((1, 6), np.nan))[0], model.mean_)


@pytest.mark.parametrize("make", ESTIMATORS)
def test_the_mean_is_recovered_when_gaps_depend_on_an_observed_column(make):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(4000, 1)) + 0.5 * rng.normal(size=(4000, 6))
    X = truth.copy()
    X[truth[:, 0] > 0, 3:] = np.nan
    assert np.abs(np.nanmean(X, axis=0) - truth.mean(axis=0))[3:].min() > 0.6
    np.testing.assert_allclose(make(1).fit(X).mean_, truth.mean(axis=0), atol=0.05)


def test_a_general_optimiser_cannot_better_a_heywood_case_with_gaps():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(80, 1)) + rng.normal(size=(80, 4)) * [0.01, 1, 1, 1]
    X[:10, 0] = X[10:25, 2] = np.nan
    with pytest.warns(UserWarning, match="Heywood.*column 0"):
        model = FactorAnalysis(1).fit(X)
    assert list(model.heywood_columns_) == [0]
    floor = 0.005 * np.nanvar(X, axis=0)
    assert model.noise_variance_[0] == pytest.approx(floor[0])

    def loss(point):
        mean, loadings, noise = point.reshape(3, 4)
        return -dense_log_likelihood(X, mean, np.outer(loadings, loadings) + np.diag(noise))

    bounds = [(None, None)] * 8 + [(least, None) for least in floor]
    best = optimize.minimize(loss, np.r_[np.zeros(4), np.ones(8)], bounds=bounds)
    assert model.log_likelihood_ == pytest.approx(-best.fun, abs=1e-3)


@pytest.mark.parametrize("rotation", ["varimax", "quartimax"])
def test_rotations_keep_the_density_and_reach_scikit_learns_criterion(rotation):
    X = stats.zscore(low_rank_rows(500, 12, 3, noise=1))
    model = FactorAnalysis(3, rotation=rotation).fit(X)
    plain = FactorAnalysis(3).fit(X)
    np.testing.assert_allclose(model.get_covariance(), plain.get_covariance(), atol=1e-10)
    assert (np.diff(model.explained_variance_) < 0).all()

    def criterion(components):
        squares = components**2
        return squares.var(axis=1).sum() if rotation == "varimax" else (squares**2).sum()

    peer = decomposition._factor_analysis._ortho_rotation(plain.loadings_, rotation, tol=1e-14, max_iter=5000)
    assert criterion(model.components_) == pytest.approx(criterion(peer), rel=1e-8)
    assert criterion(model.components_) > 1.01 * criterion(plain.components_)


def test_bayesian_pca_finds_three_directions_in_bishops_example():
    rng = np.random.default_rng(0)
    tables = (hide(rng.normal(size=(300, 10)) * ([1] * 3 + [0.5] * 7), 0.2, seed) for seed in range(100))
    assert np.mean([BayesianPCA().fit(X).n_components_ == 3 for X in tables]) >= 0.85


def test_bayesian_pca_grows_past_its_first_guess():
    X = hide(low_rank_rows(600, 120, 45), 0.05)
    assert BayesianPCA().fit(X).n_components_ in (45, 46)
    assert BayesianPCA(max_components=7).fit(X).n_components_ == 7


@pytest.mark.parametrize("shape", [(40, 1500), (12, 6000), (30_000, 10)])
def test_bayesian_pca_lets_noise_fade_in_very_wide_and_tall_tables(shape):
    model = BayesianPCA().fit(low_rank_rows(*shape, 3, noise=1))
    assert model.n_components_ in (3, 4)
    assert model.n_iter_ < 100


def test_the_uncertainty_of_the_loadings_mends_the_intervals_of_a_short_table():
    truth = low_rank_rows(25, 150, 4)
    X = hide(truth, 0.3)

    def coverage(model):
        filled, std = model.fit(X).impute(X, return_std=True)
        return np.mean((np.abs(filled - truth) < 1.96 * std)[np.isnan(X)])

    assert coverage(PPCA(4, diagnostics=False)) < 0.88
    assert 0.92 < coverage(PPCA(4)) < 0.98
    assert 0.92 < coverage(BayesianPCA()) < 0.98


@pytest.mark.parametrize("make", [PPCA, FactorAnalysis])
@pytest.mark.parametrize(
    ("d", "rank", "share"), [(10, 3, 0.5), (14, 8, 0.1)], ids=["latent form", "scatter form"]
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_each_step_raises_the_dense_likelihood_and_the_history_holds_it(make, d, rank, share):
    X = hide(low_rank_rows(400, d, rank + 1, noise=1), share)
    reached = []
    for steps in (1, 2, 3):
        model = make(rank, max_iter=steps).fit(X)
        reached.append(dense_log_likelihood(X, model.mean_, model.get_covariance()))
        assert model.log_likelihood_history_[-1] == pytest.approx(reached[-1], rel=1e-10)
    assert reached[0] < reached[1] < reached[2]


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.filterwarnings("ignore:A Heywood case")
def test_an_early_stop_warns(make):
    X = hide(low_rank_rows(150, 10, 4, noise=1), 0.5)
    model = make(3).fit(X)
    assert model.converged_ and model.n_iter_ == len(model.log_likelihood_history_) > 3
    with pytest.warns(ConvergenceWarning):
        early = make(3).set_params(max_iter=2).fit(X)
    assert not early.converged_ and early.n_iter_ == 2


def test_a_wide_table_gets_the_exact_axes_of_its_noise_above_its_own_rank():
    X = low_rank_rows(450, 1100, 2, noise=1)
    model = PPCA(6).fit(X)
    _, singular, axes = np.linalg.svd(X - X.mean(0), full_matrices=False)
    np.testing.assert_allclose(model.explained_variance_, singular[:6] ** 2 / len(X), rtol=1e-10)
    np.testing.assert_allclose(np.abs(model.components_ @ axes[:6].T), np.eye(6), atol=1e-8)
