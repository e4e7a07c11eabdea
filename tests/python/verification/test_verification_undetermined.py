"""Labelled data that does not determine the model: a sound fit all the same, and a warning that says why."""

import warnings

import numpy as np
import pandas as pd
import pytest

import lingauss
from identity_support import Population, all_pairs, assert_close, both_estimators, evaluated, hide, new_rows
from lingauss import JointBayesian, Verifier

COLUMNS = 12


def fit_and_warnings(kind, X, y, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = getattr(lingauss, kind)(**options).fit(X, y)
    return model, [str(warning.message) for warning in caught]


def train_and_test(spread=1.0):
    population = Population(COLUMNS, spread)
    return population.draw(250), population.draw(150)


@both_estimators
@pytest.mark.parametrize("rows", [12, 20, 40, 80])
def test_a_rare_column_does_no_harm_and_is_named(kind, rows):
    (X, y), (new, labels) = train_and_test()
    without = evaluated(getattr(lingauss, kind)().fit(X[:, 1:], y), new[:, 1:], labels)
    X[rows:, 0] = np.nan
    model, said = fit_and_warnings(kind, X, y)
    assert len(said) == 1
    assert "Too few values are observed in column 0 " in said[0]
    assert model.converged_
    assert evaluated(model, new, labels).cllr < 1.15 * without.cllr


def test_a_rare_column_still_counts_and_leaves_the_others_their_estimate():
    (X, y), (new, labels) = train_and_test()
    X[:, 0] += 30 * np.random.default_rng(0).normal(size=250)[y]
    new[:, 0] += 30 * np.random.default_rng(1).normal(size=150)[labels]
    others = JointBayesian().fit(X[:, 1:], y)
    X[60:, 0] = np.nan
    model, _ = fit_and_warnings("JointBayesian", X, y)
    assert evaluated(model, new, labels).cllr < 0.6 * evaluated(others, new[:, 1:], labels).cllr
    assert_close(model.within_covariance_[1:, 1:], others.within_covariance_, 2e-3)
    assert_close(model.between_covariance_[1:, 1:], others.between_covariance_, 2e-3)


@both_estimators
@pytest.mark.parametrize(
    "observed",
    [
        pytest.param(lambda rows: rows < 0, id="never"),
        pytest.param(lambda rows: rows == 7, id="once"),
        pytest.param(lambda rows: rows < 8, id="in two identities"),
        pytest.param(lambda rows: rows % 4 == 0, id="once in each identity"),
    ],
)
def test_a_column_without_repeats_is_left_out_by_name(kind, observed):
    (X, y), (new, _) = train_and_test()
    names = [f"c{j}" for j in range(COLUMNS)]
    X[~observed(np.arange(len(X))), 3] = np.nan
    model, said = fit_and_warnings(kind, pd.DataFrame(X, columns=names), y)
    assert len(said) == 1
    assert said[0].startswith("The fit leaves out column 'c3'.")
    rows = pd.DataFrame(new[:20], columns=names)
    moved = rows.assign(c3=rows.c3[::-1].to_numpy())
    assert_close(model.score_matrix(moved, moved), model.score_matrix(rows, rows), 1e-6)


@both_estimators
def test_every_column_rare(kind):
    population = Population(COLUMNS, 1.5)
    X, y = population.draw(40)
    model, said = fit_and_warnings(kind, hide(X, 0.7), y)
    assert any("Too few values" in message for message in said)
    assert evaluated(model, *population.draw(150)).cllr < 1


@both_estimators
def test_columns_never_observed_together_are_named(kind):
    (X, y), _ = train_and_test()
    X[:500, 2] = X[500:, 5] = np.nan
    assert fit_and_warnings(kind, X, y)[1][0].startswith("No row has both column 2 and column 5,")


@both_estimators
@pytest.mark.parametrize("share", [0, 0.1, 0.4])
def test_determined_data_gets_no_warning(kind, share):
    X, y = Population(COLUMNS).draw(250, [1, 2, 4, 30])
    assert fit_and_warnings(kind, hide(X, share), y)[1] == []


def with_standards(count, deviation, size=2000):
    """Reference standards that were measured far more often, and more precisely, than the other identities."""
    population = Population(8, spread=8)
    (X, y), test = population.draw(40), population.draw(100)
    labels = np.repeat(np.arange(count), size)
    variations = deviation * population.random.normal(size=(len(labels), 8)) @ population.within_root
    rows = population.draw(count, 1)[0][labels] + variations
    return (np.vstack([X, rows]), np.r_[y, 100 + labels]), (X, y), test


@pytest.mark.parametrize(
    ("count", "deviation", "size"), [(1, 1, 2000), (1, 0.01, 2000), (3, 0.1, 700), (1, 0.01, 40_000)]
)
def test_the_verifier_does_not_let_a_few_identities_decide(count, deviation, size):
    train, others, test = with_standards(count, deviation, size)
    model, said = fit_and_warnings("Verifier", *train)
    assert len(said) == 1
    assert f"{count * size} of the {count * size + 160} rows" in said[0]
    assert model.selection_.n_outliers == 0
    assert evaluated(model, *test).cllr < evaluated(Verifier().fit(*others), *test).cllr + 0.02


def test_the_plain_model_says_that_one_identity_decides():
    said = fit_and_warnings("JointBayesian", *with_standards(1, 0.01)[0])[1]
    assert said[0].startswith("One identity holds 2000 of the 2160 rows")


def test_lone_samples_beside_one_large_identity_are_no_outliers():
    population = Population(8, spread=20)
    X, y = population.draw(31, [2000] + [1] * 30)
    model, _ = fit_and_warnings("Verifier", X, y)
    assert model.selection_.n_outliers == 0
    assert evaluated(model, *population.draw(50)).eer == 0


@both_estimators
@pytest.mark.parametrize("share", [0, 0.1])
@pytest.mark.parametrize("spread", [1e5, 1e9, 1e12])
@pytest.mark.filterwarnings("ignore:.*rounding can move a score")
def test_identities_very_far_apart(kind, share, spread):
    population = Population(8, spread)
    X, y = population.draw(50)
    model, said = fit_and_warnings(kind, hide(X, share), y)
    assert all("deviations apart" in message for message in said)
    assert bool(said) == (model.between_variances_[0] > 1e14)
    assert model.converged_
    scores, is_target = all_pairs(model, *population.draw(30))
    assert scores[is_target].min() > scores[~is_target].max()
    if kind == "Verifier":
        assert model.selection_.eer == 0


def test_a_column_that_all_but_names_the_identity():
    X, y = new_rows(60)
    X[:, 4] += 1e9 * np.random.default_rng(0).normal(size=60)[y]
    assert "deviations apart, most of all in column 4," in fit_and_warnings("JointBayesian", X, y)[1][0]


@both_estimators
def test_a_row_counter_is_named(kind):
    X, y = new_rows(60)
    X[:, 2] = np.arange(len(X))
    with pytest.raises(ValueError, match="column 2 count the rows"):
        fit_and_warnings(kind, X, y)


def test_a_fold_that_cannot_be_fitted_is_not_blamed_on_too_few_identities():
    X, y = new_rows(30)
    X[4:] = X[4 * y[4:]]  # Only the first identity varies.
    said = " ".join(fit_and_warnings("Verifier", X, y)[1])
    assert "no column varies within an identity" in said
    assert "too few identities" not in said
