"""An imputer's fills and draws are values that their columns could hold."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import lingauss
from latent_tables import hide, low_rank_rows
from lingauss import Imputer


def survey(rows=600, seed=0):
    random = np.random.default_rng(seed)
    trait = random.normal(size=rows)
    noisy = trait + 0.6 * random.normal(size=(6, rows))
    return pd.DataFrame(
        {
            "trait": trait,
            "sex": 1.0 + (noisy[0] > 0.8),
            "rating": np.clip(np.round(3 + 1.5 * noisy[1]), 1, 5),
            "dose": np.array([0, 0.25, 0.5, 1.5, 3])[np.digitize(noisy[2], [-1, 0, 0.5, 1.5])],
            "saturation": np.minimum(97.3 + 3 * noisy[3], 100),
            "spent": np.maximum(np.expm1(noisy[4]), 0),
            "visits": np.round(200 + 40 * noisy[5]),
        }
    )


@pytest.fixture(scope="module")
def fitted():
    truth = survey()
    lacks = np.random.default_rng(1).random(truth.shape) < expit(truth[["trait"]].to_numpy() - 1)
    X = truth.mask(lacks & (truth.columns != "trait"))
    return truth, X, Imputer().fit(X)


def test_fills_intervals_and_draws_are_possible_values(fitted, tmp_path):
    truth, X, model = fitted
    model.save(tmp_path / "model")
    filled, (low, high) = lingauss.load(tmp_path / "model").transform(X), model.interval(X)
    assert filled.equals(model.transform(X)) and ((low <= filled) & (filled <= high)).all().all()
    for table in (filled, low, high, *model.sample_missing(X, 3, 0)):
        for name in ("sex", "rating", "dose"):
            assert table[name].isin(truth[name]).all(), name
        assert table.saturation.max() == 100 and table.spent.min() == 0 and (table.visits % 1 == 0).all()


def test_without_support_fills_are_plain_means(fitted):
    _, X, _ = fitted
    filled = Imputer(1, keep_support=False).fit_transform(X)
    assert (filled.sex[X.sex.isna()] % 1 != 0).all()


def test_draws_keep_masses_and_relations(fitted):
    truth, X, model = fitted
    drawn = pd.concat(model.sample_missing(X, 20, 0))
    for name, value in (("sex", 2), ("dose", 3), ("saturation", 100), ("spent", 0)):
        gaps = X[name].isna()
        ours, real = drawn[np.tile(gaps, 20)], truth[gaps]
        assert abs((ours[name] == value).mean() - (real[name] == value).mean()) < 0.08, name
        assert (
            abs(ours[name].corr(ours.trait, "spearman") - real[name].corr(real.trait, "spearman")) < 0.13
        ), name


def test_draws_of_a_wide_table_keep_a_rare_value_rare():
    truth = 1.0 * (low_rank_rows(60, 560, 2) > low_rank_rows(60, 560, 2).mean(0) + 1.5)
    X = hide(truth, 0.2)
    drawn = Imputer(trust_input=True, keep_empty_features=True).fit(X).sample_missing(X, 2, 0)[:, np.isnan(X)]
    assert np.isin(drawn, [0, 1]).all() and abs(drawn.mean() - truth[np.isnan(X)].mean()) < 0.02


@pytest.mark.parametrize("limit", [8, 7.5])
def test_a_rounded_fill_stays_below_its_limit(limit):
    truth = np.round(12 + 2 * low_rank_rows(200, 4, 1)) - np.round(low_rank_rows(200, 4, 1).mean(0) * 2)
    X = np.where(truth < limit, np.nan, truth)
    model, gaps = Imputer(1, detection_limit=limit).fit(X), np.isnan(X)
    for values in (model.transform(X), *model.interval(X), *model.sample_missing(X, 2, 0)):
        assert values[gaps].max() <= 7 and (values % 1 == 0).all()


def test_censored_logarithms_go_negative_and_amounts_do_not():
    rows = low_rank_rows(400, 6, 1)
    logs = 0.9 + (rows - rows.mean(0)) / rows.std(0)
    for truth, least in ((logs, -np.inf), (np.exp(logs), 0)):
        limit = np.quantile(truth, 0.3, axis=0)
        X = np.where(truth < limit, np.nan, truth)
        drawn = Imputer(1).fit(X, below=limit).sample_missing(X, 2, 0, below=limit)
        assert drawn.min() > least and abs((drawn < 0).mean() - (truth < 0).mean()) < 0.04


def test_only_a_column_that_is_well_predicted_goes_past_its_range():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 300)
    X = np.column_stack([x, 2 * x + random.normal(0, 0.1, 300), x + random.normal(0, 5, 300)])
    filled = Imputer(1, None, robust=False).fit(X).transform([[40, np.nan, np.nan]])[0]
    assert abs(filled[1] - 80) < 3 and filled[2] < X[:, 2].max() + 1


def test_a_band_of_a_number_follows_it():
    random = np.random.default_rng(0)
    table = pd.DataFrame(low_rank_rows(800, 3, 1, noise=1), columns=list("abc"))
    table["band"] = truth = pd.qcut(table.a, [0, 0.4, 0.5, 0.6, 1], list("wxyz")).astype(str)
    table.loc[gaps := random.random(800) < 0.2, "band"] = None
    model = Imputer().fit(table)
    assert (model.transform(table).band == truth)[gaps].mean() > 0.93 and model.selection_.tree_weight > 0
    assert (model.sample_missing(table, 1, 0)[0].band == truth)[gaps].mean() > 0.75


def test_trees_find_a_step_and_are_saved(tmp_path):
    random = np.random.default_rng(0)
    truth = random.uniform(-1, 1, (1000, 8))
    truth[:, 0] = np.sign(truth[:, 1] * 3 % 2 - 1) + 0.1 * random.normal(size=1000)
    X = np.where((np.arange(8) == 0) & (np.arange(1000)[:, None] < 200), np.nan, truth)
    Imputer(warp=None).fit(X).save(tmp_path / "model")
    assert np.std(lingauss.load(tmp_path / "model").transform(X)[:200, 0] - truth[:200, 0]) < 0.5


def test_hundreds_of_categories_are_filled_and_drawn_with_an_honest_error(tmp_path):
    random = np.random.default_rng(0)
    code = random.integers(0, 150, 1500)
    table = pd.DataFrame(
        random.normal(size=(150, 5))[code] + 0.25 * random.normal(size=(1500, 5))
    ).add_prefix("v")
    truth, gaps = pd.Series([f"place {k}" for k in code]), random.random(1500) < 0.15
    table["place"] = truth.mask(gaps)
    Imputer(1, None).fit(table).save(tmp_path / "model")
    model = lingauss.load(tmp_path / "model")
    wrong = (model.transform(table).place != truth)[gaps].mean()
    assert wrong < 0.25 and abs(model.selection_.category_error - wrong) < 0.1
    drawn = model.sample_missing(table, 1, 0)[0].place[gaps]
    assert drawn.nunique() > 90 and (drawn == truth[gaps]).mean() > 0.6


@pytest.mark.parametrize("library", ["pandas", "arrow"])
def test_ordered_categories_use_their_order(library):
    random = np.random.default_rng(0)
    x = random.normal(size=120)
    levels = random.permutation([f"grade {k}" for k in range(20)])
    rank = pd.qcut(x + 0.1 * random.normal(size=120), 20, labels=False)
    gaps = np.arange(120) < 40
    table = pd.DataFrame({"x": x, "grade": pd.Categorical.from_codes(np.where(gaps, -1, rank), levels, True)})
    given = table if library == "pandas" else pytest.importorskip("pyarrow").Table.from_pandas(table)
    model = Imputer().fit(given)
    for filled in (model.transform(given), model.sample_missing(given, 1, 0)[0]):
        grade = (filled if library == "pandas" else filled.to_pandas()).grade
        assert grade.dtype == table.grade.dtype and np.abs(grade.cat.codes - rank)[gaps].mean() < 2.5
    assert 0 < model.selection_.category_error < model.selection_.mode_error
