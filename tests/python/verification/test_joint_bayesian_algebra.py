"""Each fast formula against dense Gaussian algebra, at every SIMD level that the machine has."""

import numpy as np
import pytest

from identity_support import Dense, Population, assert_close, fitted, hide, new_rows, sets_of
from lingauss import JointBayesian, _core

# 19 columns fill whole registers at every level, and leave a remainder.
COLUMNS = 19
with_gaps = pytest.mark.parametrize("share", [0, 0.1, 0.7])


@pytest.fixture(autouse=True, params=["portable", "avx2", "avx512"])
def simd_level(request):
    best, wanted = _core.simd_level(), _core.SimdLevel[request.param]
    try:
        if _core.limit_simd_level(wanted) != wanted:
            pytest.skip(f"this processor lacks {request.param}")
        yield
    finally:
        _core.limit_simd_level(best)


@pytest.fixture
def model():
    return fitted("JointBayesian", COLUMNS)


def rows(share, identities, sizes, seed=1):
    X, y = new_rows(identities, sizes, COLUMNS, seed)
    order = np.random.default_rng(seed).permutation(len(X))
    return hide(X, share, seed)[order], y[order]


@with_gaps
def test_pairs(model, share):
    first, second = np.split(rows(share, 6, 6)[0], 2)
    assert_close(model.score_pairs(first, second), list(map(Dense.of(model).ratio, first, second)))


@with_gaps
def test_sets_of_mixed_sizes_on_both_sides(model, share):
    enroll, enroll_labels = rows(share, 6, [1, 3, 2, 5])
    test, test_labels = rows(share, 5, [2, 1, 4], seed=2)
    expected = Dense.of(model).matrix(sets_of(enroll, enroll_labels), sets_of(test, test_labels))
    assert_close(model.score_matrix(enroll, test, enroll_labels, test_labels), expected)
    trials = np.random.default_rng(0).integers([6, 5], size=(40, 2))
    assert_close(model.score_trials(enroll, test, trials, enroll_labels, test_labels), expected[*trials.T])


def test_complete_rows_beside_rows_with_gaps(model):
    X, _ = rows(0, 4, 3)
    X[::3] = hide(X[::3], 0.3)
    assert_close(model.score_matrix(X, X[:5]), Dense.of(model).matrix(X, X[:5]))


def test_an_average_with_its_count_scores_as_the_set(model):
    sets, test = sets_of(*rows(0, 5, [1, 4, 2])), rows(0, 2, 2, seed=2)[0]
    averages, counts = [one.mean(axis=0) for one in sets], [len(one) for one in sets]
    assert_close(model.score_matrix(averages, test, enroll_counts=counts), Dense.of(model).matrix(sets, test))


def test_the_papers_matrices(model):
    between, total = model.between_covariance_, model.between_covariance_ + model.within_covariance_
    joint = np.block([[total, between], [between, total]])
    f_plus_g, g = np.hsplit(np.linalg.inv(joint)[:COLUMNS], 2)
    assert_close(model.A_, np.linalg.inv(total) - f_plus_g)
    assert_close(model.G_, g)
    X, _ = rows(0, 1, 2)
    a, b = X - model.mean_
    constant = np.linalg.slogdet(total)[1] - np.linalg.slogdet(joint)[1] / 2
    form = (a @ model.A_ @ a + b @ model.A_ @ b) / 2 - a @ model.G_ @ b
    assert_close(model.score_pairs(X[:1], X[1:]), [form + constant])


@with_gaps
@pytest.mark.parametrize("size", [1, 4])
def test_posterior(model, share, size):
    X, _ = rows(share, 1, size)
    for actual, expected in zip(model.posterior(X), Dense.of(model).posterior(X), strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize(("method", "share"), [("em", 0), ("paper", 0), ("scatter", 0), ("em", 0.15)])
def test_likelihood(method, share):
    population = Population(9)
    X, y = population.draw(60, [1, 4, 2, 3])
    X = hide(X, share)
    model = JointBayesian(method).fit(X, y)
    assert_close(model.log_likelihood_, Dense.of(model).log_likelihood(X, y))
    X, y = population.draw(8, [3, 1])
    X = hide(X, share)
    assert_close(model.score(X, y), Dense.of(model).log_likelihood(X, y) / len(X))


def test_transform_makes_both_covariances_diagonal(model):
    projection = model.transform(model.mean_ + np.eye(COLUMNS))
    assert_close(projection.T @ model.within_covariance_ @ projection, np.eye(COLUMNS))
    assert_close(projection.T @ model.between_covariance_ @ projection, np.diag(model.between_variances_))
    assert (np.diff(model.between_variances_) <= 0).all()


@with_gaps
def test_float32_is_centred_first_and_scored_in_float32(share):
    X, y = Population(COLUMNS).draw(100)
    model = JointBayesian().fit((X + 1e5).astype(np.float32), y)
    single = (rows(share, 20, 3)[0] + 1e5).astype(np.float32)
    expected = model.score_matrix(single.astype(np.float64), single.astype(np.float64))
    pairs = np.column_stack([np.arange(60), np.arange(60)[::-1]])
    for scores, wanted in [
        (model.score_matrix(single, single), expected),
        (model.score_pairs(single, single[::-1]), expected[*pairs.T]),
        (model.score_trials(single, single, pairs), expected[*pairs.T]),
    ]:
        assert scores.dtype == np.float32
        assert_close(scores, wanted, 1e-4)


def test_a_matrix_of_many_tiles(model):
    enroll, labels = rows(0, 1100, [1, 1, 2, 3])
    test, _ = rows(0, 2100, 1, seed=2)
    scores, sets, dense = model.score_matrix(enroll, test, labels), sets_of(enroll, labels), Dense.of(model)
    for i, j in [(0, 0), (1099, 2099), *np.random.default_rng(0).integers([1100, 2100], size=(30, 2))]:
        assert_close(scores[i, j], dense.ratio(sets[i], test[j]))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-3)])
def test_every_score_of_large_tiles_is_that_of_its_trial(model, dtype, tolerance):
    enroll, enroll_labels = rows(0, 411, [1, 3])
    test, test_labels = rows(0, 523, [2, 1], seed=2)
    sides = enroll.astype(dtype), test.astype(dtype)
    labels = {"enroll_labels": enroll_labels, "test_labels": test_labels}
    trials = np.indices((411, 523)).reshape(2, -1).T
    scores = model.score_matrix(*sides, **labels).ravel()
    assert scores == pytest.approx(model.score_trials(*sides, trials, **labels), rel=tolerance, abs=tolerance)
