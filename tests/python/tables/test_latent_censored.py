"""Censored cells, against numerical integration and sampling."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import lingauss
from latent_tables import ESTIMATORS, hide, low_rank_rows
from lingauss import PPCA, BayesianPCA, FactorAnalysis

pytestmark = pytest.mark.filterwarnings("ignore:Imputed values are negative")

NAN, INF = np.nan, np.inf
MODELS = Path(__file__).parents[2] / "models"


@pytest.fixture(scope="module")
def model():
    return FactorAnalysis(2).fit(low_rank_rows(500, 6, 2, noise=0.7, seed=1))


def censored_table(n=600, d=10, share=0.3):
    truth = low_rank_rows(n, d, 2)
    limit = np.where(np.arange(d) % 2 == 0, np.quantile(truth, share, axis=0), NAN)
    return truth, np.where(truth < limit, NAN, truth), limit


def conditional(model, row):
    """The log density of the row's observed cells, and the mean and covariance of its gaps."""
    C, mean, seen = model.get_covariance(), model.mean_, ~np.isnan(row)
    gain = np.linalg.solve(C[np.ix_(seen, seen)], C[np.ix_(seen, ~seen)]).T
    density = stats.multivariate_normal(mean[seen], C[np.ix_(seen, seen)]).logpdf(row[seen])
    return (
        density,
        mean[~seen] + gain @ (row - mean)[seen],
        C[np.ix_(~seen, ~seen)] - gain @ C[np.ix_(seen, ~seen)],
    )


def integrated(model, row, low, high):
    """The row's log density, and its gaps' means and deviations, by Gauss-Legendre over a box."""
    density, mean, covariance = conditional(model, row)
    reach, gaps = 9 * np.sqrt(np.diag(covariance)), np.isnan(row)
    ends = (
        np.fmax(low[gaps], np.fmin(mean, high[gaps]) - reach),
        np.fmin(high[gaps], np.fmax(mean, low[gaps]) + reach),
    )
    nodes, weights = np.polynomial.legendre.leggauss(70)
    points = np.stack(np.meshgrid(*((a + b + (b - a) * nodes) / 2 for a, b in zip(*ends, strict=True))), -1)
    sizes = np.prod(np.meshgrid(*((b - a) * weights / 2 for a, b in zip(*ends, strict=True))), 0).ravel()
    points = points.reshape(-1, len(mean))
    masses = sizes * stats.multivariate_normal(mean, covariance).pdf(points)
    centre = np.average(points, 0, masses)
    return density + np.log(masses.sum()), centre, np.sqrt(np.average((points - centre) ** 2, 0, masses))


def row_with_limits(model, seed, limits):
    """`limits` gives each gap's low and high limit, in its deviations from its conditional mean."""
    row = model.sample(1, seed)[0]
    row[: len(limits)] = NAN
    _, mean, covariance = conditional(model, row)
    low, high = np.full((2, len(row)), NAN)
    low[: len(limits)], high[: len(limits)] = mean + np.array(limits).T * np.sqrt(np.diag(covariance))
    return row, low, high


@pytest.mark.parametrize(
    ("limits", "tolerance"),
    [
        ([(NAN, -1), (NAN, NAN)], 1e-8),
        ([(0.5, NAN), (NAN, NAN)], 1e-8),
        ([(-0.3, 1), (NAN, NAN)], 1e-8),
        ([(NAN, -7)], 1e-8),
        ([(NAN, -1), (NAN, 0.3)], 0.01),
        ([(NAN, 0), (1, NAN)], 0.01),
        ([(-1, -0.5), (NAN, 0)], 0.01),
    ],
)
def test_one_censored_cell_is_exact_and_two_are_close(model, limits, tolerance):
    row, low, high = row_with_limits(model, 0, limits)
    density, mean, deviation = integrated(model, row, low, high)
    filled, std = model.impute([row], return_std=True, below=high, above=low)
    assert model.score_samples([row], below=high, above=low)[0] == pytest.approx(density, abs=tolerance)
    np.testing.assert_allclose((filled[0, : len(mean)] - mean) / deviation, 0, atol=tolerance)
    np.testing.assert_allclose(std[0, : len(mean)], deviation, rtol=3 * tolerance)
    # E[z] is linear in the row, so it is that of the exact fills.
    exact = np.concatenate([mean, row[len(mean) :]])
    np.testing.assert_allclose(
        model.transform([row], below=high, above=low), model.transform([exact]), atol=tolerance
    )


def test_many_censored_cells_agree_with_rejection_sampling():
    model = PPCA(2).fit(low_rank_rows(500, 12, 2))
    row = np.concatenate([np.full(10, NAN), model.mean_[10:]])
    density, mean, covariance = conditional(model, row)
    draws = np.random.default_rng(0).multivariate_normal(mean, covariance, 400_000)
    limit = np.concatenate([mean + 0.7 * np.sqrt(np.diag(covariance)), [NAN, NAN]])
    kept = draws[(draws < limit[:10]).all(axis=1)]
    filled, std = model.impute([row], return_std=True, below=limit)
    assert model.score_samples([row], below=limit)[0] == pytest.approx(
        density + np.log(len(kept) / len(draws)), abs=0.03
    )
    np.testing.assert_allclose((filled[0, :10] - kept.mean(0)) / kept.std(0), 0, atol=0.03)
    np.testing.assert_allclose(std[0, :10], kept.std(0), rtol=0.05)

    ours = model.sample_missing([row], 20_000, 0, below=limit)[:, 0, :10]
    assert (ours <= limit[:10]).all()
    np.testing.assert_allclose((ours.mean(0) - kept.mean(0)) / kept.std(0), 0, atol=0.05)
    np.testing.assert_allclose(np.corrcoef(ours.T), np.corrcoef(kept.T), atol=0.05)


def test_intervals_and_draws_follow_the_truncated_distribution(model):
    row, low, high = row_with_limits(model, 1, [(NAN, -0.5), (NAN, NAN)])
    _, mean, covariance = conditional(model, row)
    exact = stats.truncnorm(-INF, -0.5, mean[0], np.sqrt(covariance[0, 0]))
    ends = np.array(model.interval([row], 0.9, below=high))[:, 0]
    np.testing.assert_allclose(ends[:, 0], exact.ppf([0.05, 0.95]))
    np.testing.assert_array_equal(ends[:, 2:], [row[2:]] * 2)
    draws = model.sample_missing([row], 5000, 0, below=high)[:, 0]
    assert stats.kstest(draws[:, 0], exact.cdf).pvalue > 0.01
    _, centre, deviation = integrated(model, row, low, high)
    np.testing.assert_allclose([draws[:, 1].mean(), draws[:, 1].std()], [centre[1], deviation[1]], atol=0.03)


def test_the_intervals_of_ordinary_gaps_are_normal(model):
    X = hide(model.sample(30, 0), 0.3)
    filled, std = model.impute(X, return_std=True)
    np.testing.assert_allclose(model.interval(X), [filled + z * std for z in stats.norm.ppf([0.025, 0.975])])
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.interval(X, 1)


def test_the_fit_maximises_the_exact_likelihood_of_one_censored_column():
    truth = low_rank_rows(200, 3, 1)
    limit = np.quantile(truth[:, 0], 0.4)
    is_low, X = truth[:, 0] < limit, truth.copy()
    X[is_low, 0] = NAN

    def loss(point):
        mean, C = point[:3], np.outer(point[3:6], point[3:6]) + np.exp(point[6]) * np.eye(3)
        gain, rest = np.linalg.solve(C[1:, 1:], C[0, 1:]), X[is_low, 1:]
        return -(
            stats.multivariate_normal(mean, C).logpdf(X[~is_low]).sum()
            + stats.multivariate_normal(mean[1:], C[1:, 1:]).logpdf(rest).sum()
            + stats.norm.logcdf(
                limit, mean[0] + (rest - mean[1:]) @ gain, np.sqrt(C[0, 0] - C[0, 1:] @ gain)
            ).sum()
        )

    fitted = PPCA(1, tol=1e-13).fit(X, below=limit)
    ours = np.concatenate([fitted.mean_, fitted.loadings_[:, 0], [np.log(fitted.noise_variance_)]])
    assert fitted.log_likelihood_ == pytest.approx(-loss(ours), abs=1e-8)
    np.testing.assert_allclose(optimize.minimize(loss, ours + 0.1).x, ours, atol=1e-4)


@pytest.mark.parametrize("make", ESTIMATORS)
def test_limits_remove_the_bias_and_fills_respect_them(make):
    truth, X, limit = censored_table()
    gaps, fitted = np.isnan(X), make().fit(X, below=limit)
    assert fitted.converged_
    assert fitted.n_components_ == 2
    assert (np.diff(fitted.log_likelihood_history_) >= 0).all()
    assert fitted.log_likelihood_ == pytest.approx(fitted.score_samples(X, below=limit).sum(), abs=1e-3)
    np.testing.assert_allclose(fitted.mean_, truth.mean(0), atol=0.05)
    filled, (low, high) = fitted.impute(X, below=limit), fitted.interval(X, below=limit)
    assert not (filled > limit)[gaps].any()
    assert not (fitted.impute(X.astype(np.float32), below=limit) > limit)[gaps].any()
    assert not (fitted.sample_missing(X, 3, below=limit) > limit)[:, gaps].any()
    assert 0.92 < np.mean(((low <= truth) & (truth <= high))[gaps]) < 0.98
    blind = make(2).fit(X).impute(X)
    assert np.mean((filled - truth) ** 2) < 0.5 * np.mean((blind - truth) ** 2)


def test_above_mirrors_below_in_any_units_beside_ordinary_gaps():
    _, X, limit = censored_table(200)
    below = np.where(np.isnan(X), limit, NAN)
    X = hide(X, 0.1)
    one, other = PPCA(2).fit(X, below=below), PPCA(2).fit(5 - 1e-6 * X, above=5 - 1e-6 * below)
    np.testing.assert_allclose(
        (5 - other.impute(5 - 1e-6 * X, above=5 - 1e-6 * below)) / 1e-6, one.impute(X, below=below), atol=1e-5
    )
    np.testing.assert_array_equal(PPCA(2).fit_transform(X, below=below), one.transform(X, below=below))
    np.testing.assert_array_equal(PPCA(2).fit(X, below=NAN).loadings_, PPCA(2).fit(X).loadings_)


def test_a_row_does_not_depend_on_the_others():
    _, X, limit = censored_table(150)
    fitted = BayesianPCA(detection_limit=limit).fit(X)
    filled = fitted.impute(X, return_std=True)
    alone = np.concatenate([fitted.impute(row[None], return_std=True) for row in X], axis=1)
    np.testing.assert_allclose(alone, filled, atol=1e-9)
    rows, columns = np.indices(X.shape)
    np.testing.assert_allclose(fitted.impute_cells(X, rows, columns, return_std=True), filled, atol=1e-12)


def test_a_detection_limit_stays_with_the_model(tmp_path):
    _, X, limit = censored_table(200)
    expected = PPCA(2).fit(X, below=limit).impute(X, below=limit)
    fitted = PPCA(2, detection_limit=limit).fit_blocks(np.array_split(X, 3))
    fitted.save(tmp_path / "model")
    for copy in (fitted, lingauss.load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_allclose(copy.impute(X), expected, atol=1e-9)
        np.testing.assert_array_equal(copy.detection_limit_, limit)
    np.testing.assert_allclose(lingauss.load(tmp_path / "model").fit(X).impute(X), expected, atol=1e-9)
    # A gap's own limit comes first, and an infinite one makes it ordinary.
    assert (fitted.impute(X, below=INF) > limit)[np.isnan(X)].any()
    np.testing.assert_array_equal(
        PPCA(2, detection_limit="min").fit(X).detection_limit_, np.nanmin(X, axis=0)
    )


def test_detection_limits_go_by_name():
    _, X, limit = censored_table(100, 4)
    frame = pd.DataFrame(X, columns=list("abcd"))
    fitted = PPCA(1, detection_limit={"c": limit[2], "a": limit[0]}).fit(frame)
    np.testing.assert_array_equal(fitted.detection_limit_, limit)
    with pytest.raises(ValueError, match="the column 'e', which the table lacks"):
        PPCA(1, detection_limit={"e": 1}).fit(frame)
    with pytest.raises(ValueError, match="other columns than X, or another order"):
        fitted.impute(frame, below=pd.Series(limit, list("dcba")))


def test_a_saved_model_with_limits_and_correlated_factors_computes_the_same():
    saved = lingauss.load(MODELS / "censored_oblique_factors.safetensors")
    row = np.array([NAN, 0.5, -1, 2, 0, 1])
    W = saved.loadings_
    np.testing.assert_allclose(
        saved.get_covariance(), W @ saved.factor_correlations_ @ W.T + np.diag(saved.noise_variance_)
    )
    assert abs(saved.factor_correlations_[0, 1]) > 0.1
    _, mean, _ = integrated(saved, row, np.full(6, NAN), saved.detection_limit_)
    assert saved.impute([row])[0, 0] == pytest.approx(mean[0])


def test_columns_that_are_nearly_all_censored():
    truth = low_rank_rows(300, 10, 2)
    limit = np.r_[np.sort(truth[:, 0])[-4], np.sort(truth[:, 1])[-1], np.full(8, NAN)]
    X = np.where(truth < limit, NAN, truth)
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        fitted = FactorAnalysis(2, detection_limit=limit).fit(X)
    assert any("too few rows" in str(warning.message) for warning in caught)
    filled = fitted.impute(X)
    assert not (filled > limit)[np.isnan(X)].any()
    assert np.corrcoef(filled[:, 0], truth[:, 0])[0, 1] > 0.5


def test_bad_limits_are_refused_or_doubted(model):
    X = hide(model.sample(50, 0), 0.2)
    with pytest.raises(
        ValueError, match=r"row \d+ has a gap in column \d that is said to lie both below 0 and above 1"
    ):
        model.impute(X, below=0, above=1)
    with pytest.raises(ValueError, match=r"below has the shape \(50,\)"):
        model.impute(X, below=np.zeros(50))
    with pytest.raises(ValueError, match="more than 1e100 standard deviations"):
        model.impute(X, above=1e200)
    with pytest.raises(ValueError, match="3 detection limits for 6 columns"):
        PPCA(1, detection_limit=[1, 2, 3]).fit(X)
    with pytest.raises(ValueError, match="detection_limit is 'lowest'"):
        PPCA(1, detection_limit="lowest").fit(X)
    with pytest.warns(UserWarning, match="Values lie below the detection limit in column 0"):
        PPCA(1, detection_limit=[5] + [NAN] * 5).fit(X)
