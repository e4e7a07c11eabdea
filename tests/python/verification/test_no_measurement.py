"""Far values, rows of zeros and rows of another length, in every kind of model and every way to score."""

import functools
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import lingauss
from identity_support import Dense, Population, assert_close, both_estimators, new_rows, refuse, succeed
from lingauss import Calibrator, JointBayesian, Verifier

COLUMNS = 32
pytestmark = pytest.mark.filterwarnings("ignore:.*(far outside|all zeros|nothing observed)")


def draw(identities, seed=1):
    return new_rows(identities, 4, COLUMNS, seed)


@functools.cache
def trained(kind):
    if kind.startswith("adapted"):
        return trained(kind.split()[1]).adapt(draw(100, 5)[0] + 1)
    return getattr(lingauss, kind)().fit(*draw(150, 4))


@pytest.fixture(
    params=["JointBayesian", "Verifier", "adapted JointBayesian", "adapted Verifier", "kaldi", "pyannote"]
)
def model(request, tmp_path):
    if request.param not in ("kaldi", "pyannote"):
        return trained(request.param)
    Verifier(compatible_with=request.param, length_norm=True).fit(*draw(150, 4)).export(
        request.param, tmp_path
    )
    files = f"{tmp_path}/plda --mean {tmp_path}/mean.vec --transform {tmp_path}/transform.mat"
    succeed(
        f"import {request.param} {files if request.param == 'kaldi' else tmp_path} -o {tmp_path}/imported"
    )
    return lingauss.load(tmp_path / "imported")


def with_codes(X, rows, code=-999):
    coded = X.copy()
    coded[rows, 3] = code
    return coded


def test_a_shared_code_makes_no_match_and_loses_none(model):
    X, y = draw(10)
    coded = with_codes(X, slice(None))
    with pytest.warns(UserWarning, match="row 0, column 3, is -999.*the lower of its scores"):
        scores = model.score_matrix(coded, coded)
    assert np.mean((scores > 0) != (y[:, None] == y)) < 0.01
    assert_array_equal(model.cluster(coded), y)
    assert model.score_pairs(X[:1], coded[1:2])[0] < 0


def test_a_far_row_joins_no_cluster_that_it_scores_against():
    X, y = draw(10)
    labels = trained("JointBayesian").cluster(with_codes(X, [36, 39]))
    assert_array_equal(labels, [*y[:36], 9, 10, 10, 9])


def test_a_score_is_the_lower_of_those_with_and_without_the_far_value():
    model, X = trained("JointBayesian"), draw(3)[0]
    sets, far = np.arange(12) // 2, [0, 1, 2, 7]
    with_it, without = (
        Dense.of(model).matrix(rows.reshape(6, 2, -1), rows)
        for rows in (with_codes(X, far), with_codes(X, far, np.nan))
    )
    assert (with_it > without + 1).any() and (with_it < without - 1).any()
    coded, expected = with_codes(X, far), np.minimum(with_it, without)
    assert_close(model.score_matrix(coded, coded, sets), expected, 1e-7)
    trials = np.argwhere(np.ones((6, 12)))
    assert_close(model.score_trials(coded, coded, trials, sets), expected.ravel(), 1e-7)
    assert_close(model.search(coded, coded, 2, sets)[0], -np.sort(-expected.T)[:, :2], 1e-7)


def test_sessions_keep_their_far_values_apart():
    model, X = trained("Verifier"), draw(4)[0]
    sets, sessions = np.arange(16) // 4, np.arange(16) % 2
    coded, gappy = (
        model.score_matrix(rows, rows, sets, sets, enroll_sessions=sessions, test_sessions=sessions)
        for rows in (with_codes(X, np.arange(4, 12), code) for code in (-999, np.nan))
    )
    assert (coded <= gappy + 1e-9).all() and coded[1, 1] > 0
    assert_close(coded[1, 2], gappy[1, 2])


def test_a_gallery_keeps_far_values_through_changes_and_files(model, tmp_path):
    X, y = draw(6)
    coded = with_codes(X, [0, 5, 6, 13, 22])
    gallery = model.gallery(coded[::2], y[::2])
    gallery.add_many(y[1::2], coded[1::2])
    gallery.remove(0)
    gallery.save(tmp_path / "gallery")
    scores, labels = lingauss.load(tmp_path / "gallery").search(coded, 3)
    expected = model.score_matrix(coded[4:], coded, y[4:]).T
    assert_close(scores, -np.sort(-expected)[:, :3], 1e-6)
    assert_array_equal(labels[:, 0], 1 + expected.argmax(axis=1))


@pytest.mark.parametrize("value", [0, -999])
def test_failed_extractions_match_nobody(model, value):
    X, y = draw(5)
    X[[0, 4]] = value
    assert model.score_pairs(X[:1], X[4:5])[0] <= 0
    assert_array_equal(model.search(X, X[:1], 3)[1], -1)
    labels = model.cluster(X)
    assert labels[0] != labels[4]


def test_a_row_of_zeros_adds_nothing_to_a_set(model):
    X, y = draw(5)
    padded = np.vstack([X, np.zeros((2, COLUMNS))])
    assert_close(model.score_matrix(padded, X, [*y, 0, 3]), model.score_matrix(X, X, y))
    assert_array_equal(model.embed(padded, "test")[-2:], 0)


def test_a_far_value_cannot_be_embedded():
    with pytest.raises(ValueError, match="set 2 has a value far outside"):
        trained("Verifier").embed(with_codes(draw(1)[0], 2), "test")


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


@both_estimators
def test_rows_are_scaled_to_the_one_length_of_training(kind):
    (X, y), new = draw(100, 4), draw(5)[0]
    model = getattr(lingauss, kind)().fit(unit(X), y)
    with pytest.warns(UserWarning, match="row 0 differs in length.*scaled to it"):
        scores = model.score_matrix(new, unit(new))
    assert_close(scores, model.score_matrix(unit(new), unit(new)))
    coded = with_codes(unit(new), slice(None))
    assert model.score_pairs(coded[:1], coded[4:5])[0] < 0 < model.score_pairs(coded[:1], coded[1:2])[0]
    # An average is shorter than its samples, and stays so.
    averages = unit(new).reshape(5, 4, -1).mean(axis=1)
    with warnings.catch_warnings(action="error"):
        model.score_matrix(averages, unit(new), enroll_counts=[4] * 5)


def test_unit_vectors_are_refused_where_training_had_none(model):
    X = draw(100)[0]
    X[300] = unit(X)[300]
    with pytest.raises(ValueError, match="row 300 .*has a length of 1,"):
        model.score_pairs(X, X)


MISTAKES = {
    "-999": lambda X, y: X.assign(c2=X.c2.mask(X.index == 7, -999)),
    "9999": lambda X, y: X.assign(c2=X.c2.mask(X.index % 50 == 7, 9999)),
    "-200": lambda X, y: X.assign(c2=X.c2.mask(X.index % 50 == 7, -200)),
    "'row' count the rows": lambda X, y: X.assign(row=X.index + 1),
    "'source' differ between identities": lambda X, y: X.assign(source=y * 37 % 101),
}


@both_estimators
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_fit_stops_at_a_sure_mistake_unless_it_is_to_trust(kind, mistake):
    X, y = new_rows(60)
    frame = MISTAKES[mistake](pd.DataFrame(X).add_prefix("c"), y)
    order = np.random.default_rng(0).permutation(len(y))
    blocks = [(frame.iloc[part], y[part]) for part in np.split(order, 8)]
    with pytest.raises(ValueError, match=f"{mistake}.*trust_input=True"):
        getattr(lingauss, kind)().fit(frame, y)
    with pytest.raises(ValueError, match=mistake):
        getattr(lingauss, kind)().fit_blocks(blocks)
    with warnings.catch_warnings(action="ignore"):
        assert getattr(lingauss, kind)(trust_input=True).fit(frame, y).n_features_in_ == frame.shape[1]


@pytest.mark.filterwarnings("ignore:The values of|The fit leaves out")
def test_attributes_cycles_and_sorted_measurements_stop_no_fit():
    X, y = new_rows(100)
    weights = np.sort(np.random.default_rng(0).integers(0, 1500, len(y)))
    for column in (20 + y % 40, np.arange(len(y)) % 24, weights):
        assert JointBayesian().fit(np.c_[X, column], y).converged_


@both_estimators
def test_a_fit_leaves_out_rows_of_zeros(kind):
    X, y = new_rows(60)
    padded, labels = np.vstack([X, np.zeros((30, 6))]), np.r_[y, np.arange(30)]
    estimator = getattr(lingauss, kind)
    with pytest.warns(UserWarning, match="zero in 30 rows.*leaves such rows out"):
        model = estimator().fit(padded, labels)
    assert_close(model.score_matrix(X, X), estimator().fit(X, y).score_matrix(X, X), 1e-6)
    assert estimator(trust_input=True).fit(padded, labels).score_pairs(padded[-1:], padded[-1:])[0] > 0


def test_rows_of_zeros_among_counts_are_fitted_and_scored_exactly():
    random, y = np.random.default_rng(0), np.repeat(np.arange(200), 4)
    X = random.poisson(random.gamma(0.3, size=(200, 10))[y]).astype(float)
    model, zeros = JointBayesian().fit(X, y), X[~X.any(axis=1)][:1]
    assert_close(model.within_covariance_, JointBayesian().fit(X + 1, y).within_covariance_, 1e-6)
    assert_close(model.score_matrix(zeros, zeros), Dense.of(model).matrix(zeros, zeros))


def test_the_plain_model_stops_where_it_has_no_maximum():
    X, y = Population(20).draw(19, 2)
    with pytest.raises(ValueError, match="20 columns but only 19 repeats.*Verifier"):
        JointBayesian().fit(X, y)
    assert len(JointBayesian(trust_input=True).fit(X, y).between_variances_) == 19
    X[:, 0] = 1
    assert len(JointBayesian().fit(X, y).between_variances_) == 19


@pytest.mark.parametrize("spread", [1, 150])
def test_a_calibrator_stops_at_a_gap_code(spread, tmp_path):
    is_target = np.arange(400) % 2 == 0
    scores = spread * np.random.default_rng(0).normal(2.0 * is_target)
    scores[:5] = -999
    with pytest.raises(ValueError, match="-999.* of the scores"):
        Calibrator().fit(scores, is_target)
    pd.DataFrame({"score": scores, "same": is_target}).to_csv(tmp_path / "s.csv", index=False)
    line = f"fit calibrator {tmp_path}/s.csv --target-column same -o {tmp_path}/m"
    refuse(line, "-999", "--trust-input")
    succeed(f"{line} --trust-input")
