"""What the imputer and the mixture find in made-up tables."""

import warnings

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from latent_tables import hide, low_rank_rows
from lingauss import BayesianPCA, Imputer, MixturePPCA

pytestmark = pytest.mark.filterwarnings("error")


def clustered_rows(sizes, d, rank, noise=0.3, apart=3, seed=0):
    parts = [low_rank_rows(n, d, rank, noise, seed=[seed, k]) for k, n in enumerate(sizes)]
    centres = apart * np.random.default_rng(seed).normal(size=(len(sizes), d))
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return np.vstack(parts) + centres[labels], labels


def error(filled, truth, X):
    return np.sqrt(np.mean(((filled - truth) / truth.std(0))[np.isnan(X)] ** 2))


def coverage(model, truth, X, **limits):
    low, high = model.interval(X, **limits)
    return np.mean(((low <= truth) & (truth <= high))[np.isnan(X)])


@pytest.mark.parametrize(
    ("noise", "sizes", "rank"),
    [("shared", [250, 150, 100], 2), ("diagonal", [300, 200], 1), ("shared", [400], 3)],
)
def test_a_mixture_finds_its_clusters_and_its_rank(noise, sizes, rank):
    truth, labels = clustered_rows(sizes, 10, rank)
    X = hide(truth, 0.2)
    model = MixturePPCA(noise=noise).fit(X)
    assert (model.n_clusters_, model.n_components_) == (len(sizes), rank)
    assert adjusted_rand_score(labels, model.predict(X)) > 0.97


def test_no_cluster_collapses_onto_a_few_rows():
    X = np.vstack([low_rank_rows(200, 5, 1), np.full((3, 5), 15.0)])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for model in MixturePPCA(trust_input=True).fit(X), MixturePPCA(4, 1, trust_input=True).fit(X):
            assert model.weights_.min() * len(X) > 3.5
            assert model.noise_variance_.min() > 0.01


def test_a_mixture_with_too_few_rows_for_its_clusters_says_so():
    with pytest.warns(UserWarning, match="of the 8 clusters that were asked for"):
        assert MixturePPCA(8, 2).fit(low_rank_rows(24, 5, 2)).n_clusters_ < 8


def test_clusters_help_the_imputer_where_there_are_some():
    truth, _ = clustered_rows([200] * 4, 8, 2, noise=0.1, apart=1)
    X = hide(truth, 0.2)
    model = Imputer().fit(X)
    assert error(model.transform(X), truth, X) < 0.7 * error(BayesianPCA().fit(X).impute(X), truth, X)
    assert 0.92 < coverage(model, truth, X) < 0.98
    # Held-out cells are filled from rows with more gaps, so their error is the larger.
    assert error(model.transform(X), truth, X) < model.selection_.error < 0.5 * model.selection_.mean_error


def test_skewed_columns_get_positive_fills_and_skewed_intervals():
    truth = np.exp(0.5 * low_rank_rows(500, 8, 2))
    X = hide(truth, 0.2)
    model, gaps = Imputer().fit(X), np.isnan(X)
    filled, (low, high) = model.transform(X), model.interval(X)
    assert min(filled.min(), low.min(), model.sample_missing(X, 3, 0).min()) > 0
    assert np.median((high - filled)[gaps] / (filled - low)[gaps]) > 1.2
    assert 0.92 < coverage(model, truth, X) < 0.98
    # The lognormal means, from the moments of the logarithms with nothing hidden.
    centred, precision = np.log(truth) - np.log(truth).mean(0), np.linalg.inv(np.cov(np.log(truth).T))
    best = truth.copy()
    for i, hidden in enumerate(gaps):
        covariance = np.linalg.inv(precision[np.ix_(hidden, hidden)])
        best[i, hidden] *= np.exp(np.diag(covariance) / 2 - covariance @ precision[hidden] @ centred[i])
    assert error(filled, truth, X) < 1.05 * error(best, truth, X)
    assert error(Imputer(1, warp=None).fit_transform(X), truth, X) > 1.05 * error(best, truth, X)


def test_censored_cells_follow_their_own_columns_noise():
    noise = np.where(np.arange(30) % 2, 1.5, 0.2) * np.random.default_rng(2).normal(size=(120, 30))
    # Far from 0, since a column that is observed only above 0 gets positive fills.
    truth = 50 + low_rank_rows(120, 30, 3, noise=0) + noise
    limit = np.where(np.arange(30) < 14, np.quantile(truth, 0.3, axis=0), np.nan)
    X = np.where(truth < limit, np.nan, truth)
    model, shared = (
        Imputer(1, warp=None).fit(X, below=limit),
        BayesianPCA(standardize=True).fit(X, below=limit),
    )
    assert error(model.impute(X, below=limit), truth, X) < error(shared.impute(X, below=limit), truth, X)
    assert coverage(model, truth, X, below=limit) > 0.95


def test_a_column_of_many_rare_categories_is_named():
    X = hide(np.c_[low_rank_rows(300, 3, 1), np.minimum(np.arange(300), 250)], 0.1)
    with pytest.warns(UserWarning, match="Most values of column 3 are rare"):
        Imputer(1, warp=None, categorical=[3]).fit(X)


def test_a_mixture_whose_clusters_leave_a_column_no_noise_names_it():
    X, labels = clustered_rows([100, 100], 4, 1)
    with pytest.warns(UserWarning, match="no noise is left in column 4"):
        MixturePPCA(2, 1, "diagonal").fit(np.c_[X, labels])


def test_fills_follow_each_columns_unit():
    X, units = hide(low_rank_rows(150, 5, 2), 0.2), 10.0 ** np.array([-30, -3, 0, 6, 40])
    np.testing.assert_allclose(
        Imputer().fit_transform(X * units) / units, Imputer().fit_transform(X), atol=1e-5
    )


def test_smooth_spectra_are_filled_down_to_their_noise():
    rng, place = np.random.default_rng(0), np.linspace(0, 1, 80)
    peaks = np.exp(-(((place - rng.random((6, 1))) / 0.2) ** 2))
    truth = 1 + rng.random((150, 6)) @ peaks + 1e-5 * rng.normal(size=(150, 80))
    X = hide(truth, 0.2)
    assert np.std((Imputer().fit_transform(X) - truth)[np.isnan(X)]) < 1.3e-5


def test_a_wide_table_of_few_rows_is_filled_within_its_range():
    rng = np.random.default_rng(0)
    truth = np.exp(20 + 2 * rng.normal(size=600) + 0.3 * low_rank_rows(14, 600, 2))
    X = np.where(rng.random(truth.shape) < 0.9 * rng.random(600), np.nan, truth)
    X[0] = truth[0]
    with pytest.warns(UserWarning, match="Too few cells are observed in column"):
        model = Imputer().fit(X)
    gaps, logs = np.isnan(X), np.log(truth)
    assert np.std((np.log(model.transform(X)) - logs)[gaps]) < 0.8 * np.std(
        (np.log(np.nanmean(X, 0)) - logs)[gaps]
    )
    assert coverage(model, truth, X) > 0.85


def test_a_wild_cell_is_kept_and_spoils_no_fill():
    truth = 20 + low_rank_rows(300, 6, 2, noise=0.2)
    X = hide(truth, 0.15)
    X[7] = [100 * truth[7, 0], np.nan, *truth[7, 2:]]
    with pytest.warns(UserWarning, match="1 cell is an outlier: .* in row 7, column 0"):
        filled = Imputer().fit_transform(X)
    assert filled[7, 0] == X[7, 0]
    assert abs(filled[7, 1] - truth[7, 1]) < 1
    assert error(filled, truth, X) < 0.4


def test_rubins_rules_cover_a_slope_when_gaps_depend_on_another_column():
    """Without doubt about the model, they cover about 80% here."""
    rng, draws, covered = np.random.default_rng(0), 20, []
    for seed in range(150):
        x = rng.normal(size=150)
        y = np.where(rng.random(150) < 1 / (1 + np.exp(-2 * x)), np.nan, 0.6 * x + rng.normal(size=150))
        X = np.column_stack([x, y])
        copies = Imputer(1, warp=None, n_threads=1, random_state=seed).fit(X).sample_missing(X, draws, seed)
        fits = [stats.linregress(*copy.T) for copy in copies]
        within = np.mean([fit.stderr**2 for fit in fits])
        between = (1 + 1 / draws) * np.var([fit.slope for fit in fits], ddof=1)
        reach = stats.t.ppf(0.975, (draws - 1) * (1 + within / between) ** 2) * np.sqrt(within + between)
        covered.append(abs(np.mean([fit.slope for fit in fits]) - 0.6) < reach)
    assert 0.9 <= np.mean(covered) <= 0.99
