"""What PCA does with no options: units, intervals, p-values, bounds, and tables that are not of samples."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine

import lingauss
from latent_tables import ESTIMATORS, hide, low_rank_rows
from lingauss import PPCA, BayesianPCA, FactorAnalysis, MixturePPCA
from lingauss.cli import run

SCALING = [PPCA, BayesianPCA, lambda **options: MixturePPCA(2, 2, **options)]
STANDARDISED = "The columns were standardised, since the standard deviation of column"


def spectra(rows, seed=0):
    """Peaks of very different heights over a flat baseline, with noise that grows with the signal."""
    random, places = np.random.default_rng(seed), np.arange(150)
    peaks = np.exp(-(((places - np.array([[20], [45], [80], [120]])) / 6) ** 2)) * [[100], [3], [20], [1]]
    clean = random.lognormal(0, 0.3, (rows, 4)) @ peaks
    return clean + (0.02 + 0.02 * clean) * random.standard_t(5, (rows, 1)) * random.normal(size=clean.shape)


@pytest.mark.parametrize("make", SCALING)
def test_mixed_units_are_standardised_and_the_fit_says_so(make, tmp_path):
    X = hide(load_wine().data, 0.1)
    with pytest.warns(UserWarning, match=f"{STANDARDISED} 12 is"):
        model = make().fit(X)
    model.save(tmp_path / "model")
    assert model.standardized_ and lingauss.load(tmp_path / "model").standardized_
    assert_allclose(model.impute(X), make(standardize=True).fit(X).impute(X), rtol=1e-9)


@pytest.mark.parametrize("table", [low_rank_rows(200, 40, 3), spectra(200)[:, 10:30] / 30])
def test_one_column_in_a_large_unit_is_enough(table):
    with pytest.warns(UserWarning, match=STANDARDISED):
        PPCA(3).fit(np.c_[table, np.random.default_rng(5).normal(0, 200, 200)])


def test_units_that_grow_along_the_table_are_no_curve():
    with pytest.warns(UserWarning, match=STANDARDISED):
        PPCA(3).fit(low_rank_rows(200, 40, 3) * np.logspace(-2, 2, 40))


ONE_UNIT = {
    "peaks": lambda: spectra(200),
    "their derivative": lambda: np.diff(spectra(200)),
    "pixels": lambda: load_digits().data[:400],
    "loadings near 0": lambda: low_rank_rows(200, 30, 1, noise=0.01),
}


@pytest.mark.parametrize("name", ONE_UNIT)
def test_data_in_one_unit_keeps_the_axes_of_pca(name):
    X = ONE_UNIT[name]()
    assert X.std(0).max() > 10 * X.std(0)[X.std(0) > 0].min()
    model, axis = PPCA(1).fit(X), np.linalg.svd(X - X.mean(0), full_matrices=False)[2][0]
    assert not model.standardized_ and abs(model.components_[0] @ axis) > 1 - 1e-9
    assert not PPCA(1).fit(hide(X, 0.1)).standardized_


def test_the_command_has_both_switches_and_decides_without_them(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", load_diabetes(scaled=False).data)
    for flag, wanted in (([], True), (["--standardize"], True), (["--no-standardize"], False)):
        assert run(["fit", "ppca", "x.npy", "--components", "2", "-o", "m", *flag]) == 0
        assert lingauss.load("m").standardized_ == wanted
        assert ("--standardize or --no-standardize" in capsys.readouterr().err) == (not flag)


def share_held(model, X, truth):
    low, high = model.interval(X)
    return ((low <= truth) & (truth <= high))[np.isnan(X)].mean()


@pytest.mark.filterwarnings("ignore:.*(observed in too few rows|Heywood|Imputed values|before it converged)")
def test_few_rows_with_gaps_get_intervals_that_hold():
    truth = load_breast_cancer().data[200:290]
    X = hide(truth := (truth - truth.mean(0)) / truth.std(0), 0.2)
    model, unchecked = PPCA().fit(X), PPCA(diagnostics=False).fit(X)
    assert share_held(unchecked, X, truth) < 0.85 and 0.9 < share_held(model, X, truth) < 0.99


@pytest.mark.filterwarnings("ignore:.*(observed in too few rows|Imputed values|before it converged)")
def test_components_that_only_a_few_wild_rows_earn_are_dropped():
    ranks, errors = np.zeros((2, 2))
    for seed in range(4):
        random = np.random.default_rng(seed)
        truth = low_rank_rows(50, 20, 2, noise=0, seed=seed) + random.standard_t(3, (50, 1)) * random.normal(
            size=(50, 20)
        )
        X = hide(truth, 0.2)
        models = [PPCA(standardize=False, diagnostics=checks).fit(X) for checks in (True, False)]
        ranks += [model.n_components_ for model in models]
        errors += [np.abs(model.impute(X) - truth).mean() for model in models]
    assert ranks[0] < ranks[1] and errors[0] < errors[1]


@pytest.mark.filterwarnings("ignore:A Heywood case")
@pytest.mark.parametrize("make", [PPCA, FactorAnalysis])
def test_intervals_and_draws_allow_for_loadings_from_few_complete_rows(make, tmp_path):
    truth = low_rank_rows(1040, 30, 8)
    model, exact, new = (
        make(8).fit(truth[:40]),
        make(8, diagnostics=False).fit(truth[:40]),
        hide(truth[40:], 0.1),
    )
    assert share_held(exact, new, truth[40:]) < 0.9 and 0.92 < share_held(model, new, truth[40:]) < 0.98
    assert_array_equal(model.score_samples(new), exact.score_samples(new))
    assert_array_equal(model.posterior(new)[1], exact.posterior(new)[1])
    filled, std = model.impute(new[:5], return_std=True)
    assert_array_equal(filled, exact.impute(new[:5]))
    assert_allclose(model.sample_missing(new[:5], 4000, 0).std(0), std, rtol=0.06, atol=1e-9)
    model.save(tmp_path / "model")
    assert_array_equal(lingauss.load(tmp_path / "model").impute(new[:5], return_std=True)[1], std)


def test_a_row_with_nothing_observed_is_no_less_certain_than_its_columns():
    X = low_rank_rows(30, 20, 10)
    model = PPCA(10).fit(X)
    std = model.impute(np.full((1, 20), np.nan), return_std=True)[1][0]
    assert model.deviation_scale_ > 1.3
    assert_allclose(std, np.sqrt(np.diag(model.get_covariance()) * 31 / 27))


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("make", [PPCA, BayesianPCA])
def test_p_values_hold_for_long_tails_and_a_fault_is_still_found(make, gaps, tmp_path):
    X = hide(spectra(1500), gaps)
    model, new = make(4).fit(X[:500]), X[500:]
    assert np.mean(make(4, diagnostics=False).fit(X[:500]).diagnose(new).p_value < 0.01) > 0.1
    assert 0.002 < np.mean(model.diagnose(new).p_value < 0.01) < 0.025
    faulty = new[:50] + 25 * np.exp(-(((np.arange(150) - 100) / 6) ** 2))
    assert (model.diagnose(faulty).p_value < 0.01).all()
    model.save(tmp_path / "model")
    assert_array_equal(lingauss.load(tmp_path / "model").diagnose(new).p_value, model.diagnose(new).p_value)


@pytest.mark.parametrize(("n", "d", "rank"), [(60, 1000, 15), (60, 30, 25)])
def test_p_values_hold_at_a_rank_far_above_the_datas(n, d, rank):
    tables = (low_rank_rows(n + 300, d, 3, seed=seed) for seed in range(6))
    p_values = np.concatenate([PPCA(rank).fit(X[:n]).diagnose(X[n:]).p_value for X in tables])
    assert 0.005 < np.mean(p_values < 0.05) < 0.1 and 0.25 < np.mean(p_values < 0.5) < 0.65


@pytest.mark.parametrize("make", [*ESTIMATORS, MixturePPCA])
@pytest.mark.filterwarnings("ignore:(Imputed values are negative|A Heywood case)")
def test_fills_keep_to_amounts_and_scales_and_are_otherwise_the_exact_means(make, tmp_path):
    X = low_rank_rows(300, 8, 1)
    X[:, 0], X[:, 1] = (
        np.maximum(X[:, 2] - X[:, 2].mean(), 0),
        np.clip(np.round(3 + 3 * (X[:, 3] - X[:, 3].mean())), 1, 5),
    )
    X = hide(X, 0.2)
    model, plain = make(1).fit(X), make(1, keep_support=False).fit(X)
    wanted = plain.impute(X)
    assert wanted[:, 0].min() < 0 and wanted[:, 1].max() > 5
    wanted[:, 0], wanted[:, 1] = np.maximum(wanted[:, 0], 0), np.clip(wanted[:, 1], 1, 5)
    model.save(tmp_path / "model")
    assert_array_equal(lingauss.load(tmp_path / "model").impute(X)[:, :3], wanted[:, :3])
    assert_array_equal(model.score_samples(X), plain.score_samples(X))
    for values in (
        *model.sample_missing(X, 3, 0),
        *(model.interval(X) if hasattr(model, "interval") else ()),
    ):
        assert values[:, 0].min() == 0 and values[:, 1].min() == 1 and values[:, 1].max() == 5


def amounts(rows=40):
    return pd.DataFrame(hide(20 + low_rank_rows(rows, 4, 1), 0.1).round(2))


def with_row(table, place, row):
    return np.insert(table.to_numpy(), place, row, axis=0)


SUMMARIES = {
    "a total": (lambda t: with_row(t, 40, t.sum()), "row 40 holds the totals.*that row"),
    "rounded": (lambda t: with_row(t, 40, t.sum().round()), "row 40 holds the totals"),
    "on top": (lambda t: with_row(t, 0, t.sum()), "row 0 holds the totals"),
    "with a mean among them": (
        lambda t: with_row(t, 40, [*t.sum()[:3], t[3].mean()]),
        "row 40 holds the totals",
    ),
    "means": (lambda t: with_row(t, 40, t.mean().round(2)), "row 40 holds the means"),
    "described": (
        lambda t: pd.concat([t, t.describe()]).to_numpy(),
        "row 41 holds the means.*the last 8 rows",
    ),
    "subtotals": (lambda t: with_row(t, [15, 40], [t[:15].sum(), t[15:].sum()]), "row 15 holds the totals"),
    "anywhere": (lambda t: with_row(t[::-1], 20, t.sum()), "highest values are the totals"),
}


@pytest.mark.parametrize("name", SUMMARIES)
def test_rows_that_sum_up_others_stop_a_fit(name):
    build, message = SUMMARIES[name]
    X = build(amounts())
    for fit in (PPCA(1).fit, MixturePPCA(1, 1).fit, lambda X: BayesianPCA().fit_blocks(np.array_split(X, 9))):
        with pytest.raises(ValueError, match=message):
            fit(X)
    assert PPCA(0, trust_input=True, standardize=True).fit(X).mean_[0] == pytest.approx(np.nanmean(X[:, 0]))


def test_ordinary_small_tables_and_designs_are_not_taken_for_summaries():
    random = np.random.default_rng(0)
    for _ in range(300):
        shape, digits = (random.integers(6, 300), random.integers(2, 7)), random.integers(0, 3)
        X = (random.choice([0, 3, 50]) + random.choice([1, 10]) * random.standard_t(4, shape)).round(digits)
        assert PPCA(0, standardize=False, diagnostics=False).fit(X[X.any(axis=1)]).n_components_ == 0
    corners = np.array(np.meshgrid(*[[-1, 1]] * 5)).reshape(5, -1).T
    PPCA(0).fit(175.25 + 25 * np.r_[corners, np.zeros((1, 5))])


def test_the_command_says_how_to_skip_a_total(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = amounts().add_prefix("c")
    pd.concat([table, table.sum().to_frame().T]).to_csv("t.csv", index=False)
    assert run(["fit", "ppca", "t.csv", "-o", "m"]) == 1
    said = capsys.readouterr().err
    assert "row 42 holds the totals" in said and "--skip-rows" in said
    assert run(["fit", "ppca", "t.csv", "-o", "m", "--skip-rows", "42"]) == 0
