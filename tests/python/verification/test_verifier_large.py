"""The verifier's paths for more rows than it tunes on, and for more columns than it models."""

import numpy as np
import pytest

from identity_support import Population, assert_close, evaluated, hide
from lingauss import JointBayesian, Verifier

PLAIN = {"n_components": None, "standardize": False, "length_norm": False, "rescale": False}
PLAIN |= {
    "within_shrinkage": 0,
    "between_shrinkage": 0,
    "calibrate": False,
    "warp": None,
    "kernel_features": 0,
}


@pytest.fixture(scope="module")
def many():
    population = Population(5, spread=1)
    return population.draw(9000, [2, 4, 6]), population.draw(200)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rows_outside_the_sample_train_the_model_too(many, dtype):
    (X, y), (test, _) = many
    X = X.astype(dtype)
    ours, plain = Verifier(**PLAIN, tol=1e-12).fit(X, y), JointBayesian(tol=1e-12).fit(X, y)
    assert_close(ours.score_matrix(test, test), plain.score_matrix(test, test), 1e-4)


def test_many_rows_are_tuned_as_well_in_blocks(many):
    (X, y), test = many
    model = Verifier().fit(X, y)
    result = evaluated(model, *test)
    assert model.selection_.n_held_out_identities < 9000
    assert result.cllr < 1.02 * evaluated(JointBayesian().fit(X, y), *test).cllr
    blocks = [(X[i : i + 7001], y[i : i + 7001]) for i in range(0, len(X), 7001)]
    assert evaluated(Verifier().fit_blocks(blocks), *test).cllr == pytest.approx(result.cllr, rel=1e-6)


@pytest.mark.parametrize(
    ("identities", "fixed"), [(60, {}), (60, {"n_components": 167}), (400, {"n_components": 20})]
)
def test_wide_rows_do_as_well_as_the_few_columns_behind_them(identities, fixed):
    """With 60 identities the axes are the rows' span, and with 400 they are searched for.

    The repeats of all 60 can determine 167 axes, and those of a fold cannot.
    """
    population = Population(8, spread=1)
    (X, y), (test, labels) = population.draw(identities), population.draw(100)
    mixing = population.random.normal(size=(8, 1030))
    wide, wide_test = (rows @ mixing + population.random.normal(size=(len(rows), 1030)) for rows in (X, test))
    model = Verifier(standardize=False, length_norm=False, **fixed).fit(wide, y)
    best = evaluated(Verifier().fit(X, y), test, labels).cllr
    assert evaluated(model, wide_test, labels).cllr < 1.1 * best
    assert evaluated(model, hide(wide_test, 0.01), labels).cllr < 1.1 * best
