"""Input that can be scored but should not be trusted: rows of zeros, blank rows and identities far apart."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lingauss
from identity_support import Population, assert_close, both_estimators, fitted, hide, new_rows, real_data

pytestmark = pytest.mark.filterwarnings("error")

CALLS = {
    "pairs": lambda model, X, odd: model.score_pairs(X, odd),
    "matrix": lambda model, X, odd: model.score_matrix(odd, X, np.arange(len(odd)) // 2),
    "trials": lambda model, X, odd: model.score_trials(X, odd, [[0, 1]]),
    "cohort": lambda model, X, odd: model.score_matrix(X, X, cohort=odd),
    "search": lambda model, X, odd: model.search(odd, X),
    "enrol": lambda model, X, odd: model.gallery(odd),
    "add": lambda model, X, odd: model.gallery(X).add(0, odd),
    "probes": lambda model, X, odd: model.gallery(X).search(odd),
    "verify": lambda model, X, odd: model.gallery(X).verify(0, odd),
}


def fit_quietly(estimator, X, y):
    with warnings.catch_warnings(action="ignore"):
        return estimator.fit(X, y)


@both_estimators
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(("value", "problem"), [(0, "is all zeros"), (np.nan, "has nothing observed")])
def test_each_call_warns_once_and_names_the_row(kind, call, value, problem):
    X = new_rows(100)[0]
    odd = X.copy()
    odd[[300, 301, 399]] = value
    CALLS[call](fitted(kind), X, X)
    with pytest.warns(UserWarning, match=f"row 300 .*{problem}, like 2 more rows") as caught:
        CALLS[call](fitted(kind), X, odd)
    assert [warning.filename for warning in caught] == [__file__]


@both_estimators
def test_a_search_by_blocks_is_that_of_a_gallery_and_names_its_rows(kind):
    model, rows = fitted(kind), new_rows(9000)[0].astype(np.float32)
    probes = rows[:20].copy()
    rows[30_000] = 0
    with pytest.warns(UserWarning, match="row 30000 is all zeros"):
        expected, labels = model.gallery(rows).search(probes)
    with pytest.warns(UserWarning, match="^gallery: row 30000 is all zeros"):
        scores, indices = model.search(rows, probes)
    assert_array_equal(indices, labels)
    assert_array_equal(scores, expected)
    rows[20_000, 1] = np.inf
    with pytest.raises(ValueError, match=r"^gallery: row 20000 holds infinity"):
        model.search(rows, probes)


def test_a_warning_names_the_side_and_the_callers_line():
    X, zeros = new_rows(1, 1, 12)[0], np.zeros((1, 12), np.float32)
    with pytest.warns(UserWarning, match="^test: row 0 is all zeros. ") as caught:
        fitted(columns=12).score_matrix(X, zeros)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="^the second side: row 0 is all zeros"):
        fitted(columns=12).score_pairs(X, zeros)


@both_estimators
@pytest.mark.parametrize("columns", [1, 3, 6])
def test_rows_of_zeros_are_ordinary_among_small_counts(kind, columns):
    random, y = np.random.default_rng(0), np.repeat(np.arange(200), 4)
    X = random.poisson(random.gamma(1, size=(200, columns))[y]).astype(float)
    zeros = X[~X.any(axis=1)]
    model = fit_quietly(getattr(lingauss, kind)(), X, y)
    assert np.isfinite(model.score_matrix(X, zeros[:1])).all()
    assert model.score_pairs(zeros, zeros).shape == (len(zeros),)


def test_zeros_at_the_very_centre_of_embeddings_are_not_ordinary():
    X, y = Population(32).draw(100)
    model = lingauss.JointBayesian().fit(X - X.mean(axis=0), y)
    with pytest.warns(UserWarning, match="all zeros"):
        model.embed(np.zeros((1, 32)), "test")


@pytest.mark.parametrize("name", ["glass", "keystrokes", "facenet", "omniglot", "xtc", "handwriting"])
def test_real_rows_get_no_warning(name):
    data = np.load(real_data(f"identities/{name}.npz"))
    model = fit_quietly(lingauss.JointBayesian("scatter"), data["X"], data["y"])
    assert len(model.gallery(data["X"])) == len(data["X"])


@both_estimators
@pytest.mark.parametrize("threshold", [None, 0, -np.inf])
def test_nothing_observed_matches_nobody_on_either_side(kind, threshold, tmp_path):
    warnings.filterwarnings("ignore", ".*has nothing observed")
    model, known, probes = fitted(kind), new_rows(4, 1)[0], new_rows(3, 1, seed=2)[0]
    known[1] = probes[2] = np.nan
    model.gallery(known).save(tmp_path / "gallery")
    scores, labels = lingauss.load(tmp_path / "gallery").search(probes, 4, threshold)
    assert 1 not in labels
    assert_array_equal(labels[2], None)
    assert_array_equal(labels[:, 3], None)
    assert_close(scores[:2, :3], model.search(known[[0, 2, 3]], probes[:2])[0])
    assert_array_equal(scores[:, 3], [-np.inf, -np.inf, 0])
    found = model.search(known, probes)[1]
    assert_array_equal(np.sort(found), [[-1, 0, 2, 3], [-1, 0, 2, 3], [-1] * 4])


def test_a_blank_member_of_a_cohort_counts_for_nothing():
    X, cohort = new_rows(3)[0], new_rows(20, 1, seed=2)[0]
    padded = np.vstack([cohort, np.full((5, 6), np.nan)])
    with pytest.warns(UserWarning, match="cohort: row 20"):
        scores = fitted().score_matrix(X, X, cohort=padded)
    assert_close(scores, fitted().score_matrix(X, X, cohort=cohort))


def test_a_row_that_has_only_a_constant_column_is_blank():
    X, y = Population(4).draw(50)
    X[:, 0] = 7
    model = fit_quietly(lingauss.JointBayesian(), X, y)
    with pytest.warns(UserWarning, match="probes: row 0 has nothing observed"):
        assert_array_equal(model.search(X, [[7, np.nan, np.nan, np.nan]])[1], -1)


@pytest.mark.parametrize("share", [0, 0.2])
def test_float32_rows_of_identities_far_apart_are_scored_in_float64(share, tmp_path):
    X, y = Population(8, spread=1e4).draw(60)
    model = fit_quietly(lingauss.JointBayesian(), X, y)
    single = hide(X, share).astype(np.float32)
    first, second = single[::4], single[1::4]
    expected = model.score_pairs(first.astype(float), second.astype(float))
    assert expected.min() > 0
    model.gallery(first).save(tmp_path / "gallery")
    assert_close(model.score_pairs(first, second), expected, 1e-5)
    assert_close(np.diag(model.score_matrix(first, second)), expected, 1e-5)
    assert_close(lingauss.load(tmp_path / "gallery").search(second, 1)[0][:, 0], expected, 1e-5)


@pytest.mark.parametrize("spread", [1e6, 1e8, 1e10])
def test_gaps_meet_no_singular_matrix_however_far_apart_identities_are(spread):
    X, y = Population(8, spread).draw(60)
    partial = hide(X, 0.1)
    verifier = fit_quietly(lingauss.Verifier(rescale=True), X, y)
    scores = verifier.score_matrix(partial[::4], partial[1::4])
    assert np.mean(scores.argmax(axis=1) == np.arange(60)) > 0.9
    model = fit_quietly(lingauss.JointBayesian(), X, y)
    assert np.isfinite(model.transform(partial)).all()
    assert np.isfinite(model.posterior(partial[:4])[0]).all()


def test_scores_that_float64_rounds_away_come_with_a_warning():
    X, y = Population(8, spread=1e9).draw(60)
    with pytest.warns(UserWarning, match="rounding can move a score"):
        fit_quietly(lingauss.JointBayesian(), X, y).score_pairs(X, X)


@pytest.mark.parametrize("call", [*CALLS, "transform"])
@pytest.mark.parametrize("stages", [False, True])
def test_an_overflow_names_its_row_in_the_whole_input(call, stages):
    X, y = new_rows(200)
    X /= 1e3
    model = lingauss.Verifier(standardize=stages, length_norm=stages).fit(X, y)
    odd = X.copy()
    odd[700] = 1e308
    with pytest.raises(ValueError, match=r"\brow 700 .*overflows"):
        CALLS.get(call, lambda model, X, odd: model.transform(odd))(model, X, odd)
