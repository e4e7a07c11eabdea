"""Awkward data for both verification estimators: the right answer, or an error that says what is wrong."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import lingauss
from identity_support import Population, all_pairs, assert_close, both_estimators, fitted, hide, new_rows

pytestmark = both_estimators
odd_rows = pytest.mark.filterwarnings("ignore:.*(far outside|all zeros|nothing observed)")
quick = settings(max_examples=30, derandomize=True, deadline=None, database=None)


def fit(kind, X, y):
    return getattr(lingauss, kind)().fit(X, y)


@pytest.mark.parametrize(
    ("columns", "change"),
    [
        pytest.param(200, lambda X, y: (X, y), id="more columns than rows"),
        pytest.param(200, lambda X, y: (hide(X, 0.02), y), id="the same with gaps"),
        pytest.param(5, lambda X, y: (X[:, [0, 1, 2, 3, 4, 1]], y), id="a repeated column"),
        pytest.param(5, lambda X, y: (np.vstack([X, X]), np.tile(y, 2)), id="every row twice"),
        pytest.param(5, lambda X, y: (X * [1, 1, 0, 1, 1], y), id="a dead column"),
        pytest.param(5, lambda X, y: (X * [1, 1, np.nan, 1, 1], y), id="a column never measured"),
        pytest.param(1, lambda X, y: (X, y), id="one column"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_targets_score_higher_on_new_identities(kind, columns, change):
    population = Population(columns, spread=3)
    # The plain model stops where it has no maximum, unless it is told to go on.
    options = {"trust_input": kind == "JointBayesian" and columns == 200}
    model = getattr(lingauss, kind)(**options).fit(*change(*population.draw(20, 3)))
    scores, is_target = all_pairs(model, *change(*population.draw(20, 3)))
    assert np.isfinite(scores).all()
    assert scores[is_target].mean() > scores[~is_target].mean()


def test_identities_of_one_sample_count(kind):
    X, y = Population(4).draw(400, [3] + [1] * 9)
    # Only the lone samples show that identities differ in the last column.
    X[:, 3] = np.random.default_rng(0).normal(size=len(X)) * np.where(y % 10 == 0, 1, 20)
    model = getattr(lingauss, kind)()
    if kind == "Verifier":
        model.set_params(n_components=None, standardize=False, length_norm=False, between_shrinkage=0)
    assert model.fit(X, y).between_variances_[0] > 100


def test_identities_that_differ_by_chance(kind):
    population = Population(10, spread=0)
    with pytest.warns(UserWarning, match="chance"):
        model = fit(kind, *population.draw(200, 5))
    scores, _ = all_pairs(model, *population.draw(20, 5))
    assert np.abs(scores).max() <= 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X, np.arange(len(X))), "within-identity variation cannot be learned"),
        (lambda X, y: (X[4 * y], y), "within-identity variation cannot be learned"),
        (lambda X, y: (X, 0 * y), "at least two identities"),
        (lambda X, y: (X[:1], y[:1]), "at least two identities"),
        (lambda X, y: (X[:0], y[:0]), "0 sample"),
        (lambda X, y: (X * np.nan, y), "observed"),
        (lambda X, y: (X, y[1:]), "80 rows but 79 labels"),
        (lambda X, y: (X, np.where(y == 3, np.nan, y)), "label"),
        (lambda X, y: (np.where((y == 3)[:, None], np.inf, X), y), "row 12.*infinit"),
    ],
)
def test_training_data_that_cannot_serve(kind, change, message):
    with pytest.raises(ValueError, match=message):
        fit(kind, *change(*new_rows(20)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X: model.score_matrix(X, X[:, :5]), "5 features"),
        (lambda model, X: model.score_matrix(X, X * np.inf), "test: row 0.*infinit"),
        (lambda model, X: model.score_pairs(X, X[:3]), "8 and 3"),
        (lambda model, X: model.score_matrix(X, X, [1, 2]), "8 rows but 2 labels"),
        (lambda model, X: model.score_matrix(X, X, enroll_counts=0), "count"),
        (lambda model, X: model.score_matrix(X, X, enroll_counts=1.5), "whole numbers"),
        (lambda model, X: model.score_trials(X, X, [[0, 8]]), r"\(0, 8\)"),
        (lambda model, X: model.score_trials(X, X, [[-1, 0]]), r"\(-1, 0\)"),
        (lambda model, X: model.score_trials(X, X, [0, 1]), "n x 2"),
        (lambda model, X: model.score_matrix(X, X, cohort=X[[0, 0, 0]]), "cohort"),
        (lambda model, X: model.search(X, X, k=0), "k is 0"),
        (lambda model, X: model.adapt(X[:1]), "two rows"),
    ],
)
def test_a_bad_call_says_what_is_wrong(kind, call, message):
    with pytest.raises(ValueError, match=message):
        call(fitted(kind), new_rows(2)[0])


def test_labels_stay_as_typed(kind):
    X, y = new_rows(4)
    model, labels = fitted(kind), [["007", "7", 7, "NA"][label] for label in y]
    assert_array_equal(model.score_matrix(X, X, labels), model.score_matrix(X, X, y))


@pytest.mark.filterwarnings("ignore:.*nothing observed")
def test_a_side_with_nothing_observed_scores_zero(kind):
    X, _ = new_rows(2)
    assert_array_equal(fitted(kind).score_matrix(X[:1] * np.nan, X), 0)
    with_blank = np.vstack([X[:2], X[:1] * np.nan])
    assert_close(
        fitted(kind).score_matrix(with_blank, X, [0] * 3), fitted(kind).score_matrix(X[:2], X, [0] * 2)
    )


def test_the_training_mean_scores_finitely(kind):
    half, y = new_rows(50)
    X = np.round(8 * np.vstack([half, -half]))  # The mean is exactly 0.
    model = getattr(lingauss, kind)(**fitted(kind).get_params() | {"trust_input": True})
    model.fit(X, np.concatenate([y, y + 50]))
    assert np.isfinite(model.score_matrix(np.zeros((1, 6)), np.vstack([X[:5], np.zeros(6)]))).all()


@pytest.mark.parametrize("gap", [np.nan, None, pd.NA])
def test_a_data_frames_gaps(kind, gap):
    X, y = new_rows(40)
    X = hide(X, 0.1)
    frame = pd.DataFrame(np.where(np.isnan(X), gap, X), columns=list("abcdef"))
    model = fit(kind, frame, pd.Series(y))
    assert_array_equal(model.score_matrix(frame, frame), fit(kind, X, y).score_matrix(X, X))
    for call in (model.transform, model.gallery, model.adapt, lambda rows: model.score_pairs(frame, rows)):
        with pytest.raises(ValueError, match="same order"):
            call(frame[list("bacdef")])


@odd_rows
@quick
@given(arrays(float, (5, 6), elements=st.floats(-50, 50) | st.just(np.nan)))
def test_a_pair_has_one_score_however_it_is_asked(kind, X):
    model = fitted(kind)
    matrix = model.score_matrix(X, X)
    assert_close(matrix, matrix.T)
    assert_close(model.score_matrix(X[1:2], X[3:4]), matrix[1:2, 3:4])
    assert_close(model.score_pairs(X, X[::-1]), np.diag(matrix[::-1]))
    assert_close(model.score_trials(X, X, [[4, 0]]), matrix[:1, 4])
    assert_close(model.gallery(X).verify(2, X[0]), matrix[2, 0])


@odd_rows
@quick
@given(data=st.data(), dtype=st.sampled_from([np.float32, np.float64]))
def test_no_finite_row_scores_nan(kind, data, dtype):
    X = data.draw(arrays(dtype, (3, 6), elements={"allow_infinity": False, "allow_nan": True}))
    try:
        scores = fitted(kind).score_matrix(X, X, [0, 0, 1])
    except ValueError as error:
        assert "large" in str(error) or "far" in str(error)
        assert np.nanmax(np.abs(X)) > 1e12
    else:
        assert np.isfinite(scores).all()


@quick
@given(
    arrays(float, (12, 3), elements=st.floats(allow_infinity=False)),
    arrays(int, 12, elements=st.integers(0, 3), fill=st.nothing()),
)
def test_no_training_set_gives_nan(kind, X, y):
    try:
        with warnings.catch_warnings(action="ignore"):
            scores = fit(kind, X, y).score_matrix(X, X)
    except ValueError as error:
        assert any(
            cause in str(error) for cause in ("identit", "large", "far", "observed", "code for", "repeats")
        )
    else:
        assert np.isfinite(scores).all()
