"""Tables that do not determine a latent model: the result is sound, or a warning says why it is not."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import lingauss
from latent_tables import ESTIMATORS, dense_log_likelihood, hide, low_rank_rows
from lingauss import PPCA, BayesianPCA, FactorAnalysis

KINDS_OF_PCA = [PPCA, BayesianPCA]


def said_by(work):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return work(), " ".join(str(warning.message) for warning in caught)


def proteome(seed=0):
    """Six conditions in triplicate. The scarcer a protein, the fewer samples show it, down to one."""
    random = np.random.default_rng(seed)
    conditions = random.normal(size=(6, 5)) * [1.5, 1, 0.7, 0.5, 0.4]
    samples = np.repeat(conditions, 3, axis=0) + 0.05 * random.normal(size=(18, 5))
    truth = random.normal(25, 2, 1500) + samples @ random.normal(size=(5, 1500))
    truth += random.lognormal(-1.2, 0.6, 1500) * random.standard_t(4, truth.shape)
    counts = np.minimum(18, random.integers(1, 28, 1500))
    order = np.argsort(np.argsort(-truth + random.normal(size=truth.shape), axis=0), axis=0)
    return np.where(order < counts, truth, np.nan)


@pytest.mark.parametrize(
    "model", [PPCA(), PPCA(1), PPCA(4), BayesianPCA(), BayesianPCA(17), FactorAnalysis(2)], ids=repr
)
def test_columns_seen_once_or_twice_are_regularised_and_counted(model):
    truth = proteome()
    seen = ~np.isnan(truth)
    hidden = seen & (seen.sum(axis=0) >= 10) & (np.random.default_rng(1).random(truth.shape) < 0.05)
    X = np.where(hidden, np.nan, truth)
    (filled, std), said = said_by(lambda: model.fit(X).impute(X, return_std=True))
    assert "columns are observed in too few rows" in said and "has rank" not in said
    assert model.converged_ and np.mean(model.noise_variance_) > 0.01
    assert filled.min() > 0 and filled.max() < 55
    errors = [np.sqrt(np.mean((values - truth)[hidden] ** 2)) for values in (filled, np.nanmean(X, axis=0))]
    assert errors[0] < 0.8 * errors[1]
    assert np.mean((np.abs(filled - truth) < 1.96 * std)[hidden]) > 0.75
    assert model.score_samples(X).sum() == pytest.approx(model.log_likelihood_, rel=1e-9)


@pytest.mark.parametrize("make", [PPCA, FactorAnalysis])
@pytest.mark.filterwarnings("ignore:A Heywood case")
def test_one_rare_column_is_named_gets_wide_intervals_and_leaves_the_others_exact(make):
    frame = pd.DataFrame(hide(low_rank_rows(300, 10, 3, noise=0.1), 0.1)).add_prefix("c")
    truth = frame["c4"].copy()
    frame.loc[3:, "c4"] = np.nan
    with pytest.warns(UserWarning, match="1 of 10 columns is observed in too few rows.*column 'c4'"):
        model = make(3).fit(frame)
    others = np.arange(10) != 4
    alone = make(3).fit(frame.loc[:, others]).get_covariance()
    np.testing.assert_allclose(model.get_covariance()[np.ix_(others, others)], alone, atol=1e-3)
    if make is FactorAnalysis:
        return  # It knows the column's scale only from those three cells.
    filled, std = said_by(lambda: model.impute(frame, return_std=True))[0]
    assert np.nanmean((np.abs(filled[:, 4] - truth) < 3 * std[:, 4])[truth.notna() & (frame.index > 2)]) > 0.9


def test_a_short_table_whose_columns_are_determined_gets_the_exact_maximum():
    X = hide(low_rank_rows(16, 6, 2), 0.2)
    model, said = said_by(lambda: PPCA(2).fit(X))
    assert not said

    def loss(point):
        loadings = point[6:-1].reshape(6, 2)
        return -dense_log_likelihood(X, point[:6], loadings @ loadings.T + np.exp(point[-1]) * np.eye(6))

    start = np.r_[model.mean_, model.loadings_.ravel(), np.log(model.noise_variance_)]
    assert model.log_likelihood_ == pytest.approx(-optimize.minimize(loss, start).fun, abs=1e-4)


def test_a_given_rank_beyond_nearly_every_column_is_lowered_with_a_word():
    X = hide(low_rank_rows(20, 400, 2), 0.8)
    X = X[:, ~np.isnan(X).all(axis=0)]
    model, said = said_by(lambda: PPCA(8).fit(X))
    assert "of the 8 components, so the others are 0" in said
    assert model.n_components_ == 8 and model.noise_variance_ > 0.05
    assert np.abs(said_by(lambda: model.impute(X))[0]).max() < 3 * np.nanmax(np.abs(X))


@pytest.mark.parametrize("make", KINDS_OF_PCA)
@pytest.mark.parametrize("share", [0, 0.1])
def test_a_wide_table_without_a_flat_tail_keeps_some_noise(make, share):
    random = np.random.default_rng(0)
    X = hide(random.normal(size=(14, 14)) * 0.75 ** np.arange(14) @ random.normal(size=(14, 900)), share)
    model, said = said_by(lambda: make().fit(X))
    assert model.noise_variance_ > 1e-3 * np.nanvar(X, axis=0).mean() and "has rank" not in said


def test_bayesian_pca_goes_past_half_the_rows_to_a_clear_rank():
    assert BayesianPCA().fit(low_rank_rows(24, 800, 15, noise=0.1)).n_components_ in (15, 16)


@pytest.mark.parametrize("make", KINDS_OF_PCA)
@pytest.mark.parametrize("share", [0, 0.15])
@pytest.mark.parametrize("unit", [1e-3, 500, 1e9])
def test_a_column_in_another_unit_is_named_with_the_way_out(make, share, unit):
    frame = pd.DataFrame(hide(low_rank_rows(200, 8, 2), share)).add_prefix("c")
    frame["c5"] *= unit
    said = said_by(lambda: make().fit(frame))[1]
    assert "column 'c5'" in said and "standardize=True" in said and "has rank" not in said
    assert not said_by(lambda: make(standardize=True).fit(frame))[1]


def test_mixed_units_do_not_draw_the_rank_up_until_the_intervals_fail():
    random = np.random.default_rng(0)
    truth = np.exp(0.3 * low_rank_rows(150, 60, 4, noise=1)) * 10 ** random.uniform(-2, 2, 60)
    X = hide(truth, 0.2)
    filled, std = said_by(lambda: PPCA().fit(X).impute(X, return_std=True))[0]
    assert np.mean((np.abs(filled - truth) < 1.96 * std)[np.isnan(X)]) > 0.8


@pytest.mark.parametrize("make", KINDS_OF_PCA)
def test_the_rank_limit_is_mentioned_only_where_gaps_set_it_far_below_the_columns(make):
    uneven = low_rank_rows(1500, 16, 14, noise=0.1)
    model, said = said_by(lambda: make().fit(hide(uneven, 0.2)))
    assert model.n_components_ == 10 and not said
    model, said = said_by(lambda: make().fit(hide(low_rank_rows(2500, 40, 12, noise=0.1), 0.55)))
    assert model.n_components_ == 10 and "stopped at 10" in said


def test_negative_fills_of_a_positive_column_are_named_also_after_saving(tmp_path):
    frame = pd.DataFrame(hide(low_rank_rows(300, 6, 1, noise=0.2), 0.2)).add_prefix("c")
    frame["c2"] = np.exp(2 * (frame["c2"] - frame["c2"].mean()) / frame["c2"].std())
    model, said = said_by(lambda: FactorAnalysis(1, keep_support=False).fit(frame))
    model.save(tmp_path / "model")
    assert "negative" not in said
    for imputer in (model, lingauss.load(tmp_path / "model")):
        with pytest.warns(
            UserWarning, match="negative in column 'c2', whose training values are all positive"
        ):
            imputer.impute(frame)


def test_fills_far_outside_the_training_values_are_named():
    X = hide(low_rank_rows(200, 5, 1, noise=0.1), 0.1)
    model = PPCA().fit(X)
    assert not said_by(lambda: model.impute(X))[1]
    with pytest.warns(UserWarning, match="far outside the training values of column 3"):
        model.impute([[-999, -999, -999, np.nan, -999]])


def awkward_table(seed):
    random = np.random.default_rng(seed)
    n, d = [(8, 60), (15, 300), (30, 30), (12, 8), (200, 6), (120, 25), (25, 120), (60, 12)][seed % 8]
    strengths = random.uniform(0.4, 1) ** np.arange(random.choice([random.integers(1, 6), min(n, d)]))
    X = random.normal(size=(n, len(strengths))) * strengths @ random.normal(size=(len(strengths), d))
    X += 10 ** random.uniform(-2, 0) * random.standard_t(random.choice([3, 30]), X.shape)
    X *= 10 ** (random.uniform(-1, 1, d) * random.choice([0, 1, 3]))
    by_cell, by_column, by_row = random.uniform(0.05, 0.7), random.random(d), random.uniform(0, 0.9, (n, 1))
    below_limits = np.argsort(np.argsort(X, axis=0), axis=0) < random.uniform(0, 0.9 * n, d)
    patterns = [*(random.random(X.shape) < share for share in (by_cell, by_column, by_row)), below_limits]
    gaps = patterns[random.integers(len(patterns))]
    gaps[random.integers(n, size=d), np.arange(d)] = False
    return np.where(gaps, np.nan, X) * 10 ** random.uniform(-6, 6)


@pytest.mark.parametrize("make", ESTIMATORS)
def test_a_default_fit_fills_near_the_observed_range_or_warns(make):
    far = 0
    for seed in range(48):
        X = awkward_table(seed)
        model = make()
        filled, said = said_by(lambda model=model, X=X: model.fit(X).impute(X))
        low, high = np.nanmin(X), np.nanmax(X)
        is_near = 2 * low - high <= filled.min() and filled.max() <= 2 * high - low
        assert is_near or "far outside" in said, seed
        assert "has rank" not in said, seed
        far += not is_near
    assert far <= 2, "a warning must not be how the fit usually passes"
