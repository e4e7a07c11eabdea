"""The verification estimators inside other programs."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import lingauss
from identity_support import assert_close, both_estimators, fitted, hide, new_rows

pytestmark = both_estimators


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learns_checks(kind):
    results = check_estimator(getattr(lingauss, kind)(), on_fail=None)
    assert {
        result["check_name"]: result["exception"] for result in results if result["status"] == "failed"
    } == {}


def test_in_a_pipeline_of_data_frames(kind):
    X, y = new_rows(40)
    frame = pd.DataFrame(X, columns=list("abcdef"), index=np.arange(len(X)) + 100)
    pipeline = make_pipeline(StandardScaler(), clone(fitted(kind))).set_output(transform="pandas")
    result = pipeline.fit_transform(frame, y)
    assert_array_equal(result.index, frame.index)
    assert_array_equal(result.columns, pipeline.get_feature_names_out())
    scaled = StandardScaler().fit_transform(X)
    assert_close(result, clone(fitted(kind)).fit(scaled, y).transform(scaled))


def test_one_model_and_one_gallery_serve_many_threads(kind):
    model, gallery = fitted(kind), fitted(kind).gallery()
    batches = [hide(new_rows(40, seed=seed)[0], 0.05 * (seed % 2)) for seed in range(16)]

    def serve(number):
        X = batches[number]
        gallery.add(number, X[:3])
        return np.append(model.score_matrix(X, X), gallery.verify(number, X[3]))

    with ThreadPoolExecutor(8) as pool:
        for X, scores in zip(batches, pool.map(serve, range(16)), strict=True):
            assert_array_equal(scores[:-1], model.score_matrix(X, X).ravel())
            assert_close(scores[-1], model.score_matrix(X[:3], X[3:4], [0] * 3)[0, 0])


def fit_and_score(model):
    X, y = new_rows(400, 3)
    refitted = clone(model).set_params(n_threads=2).fit(X[:120], y[:120])
    return refitted.score_matrix(X, X)[::50] + model.score_pairs(X, X)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_fork_and_under_joblib(kind):
    expected = fit_and_score(fitted(kind))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_close(pool.apply_async(fit_and_score, [fitted(kind)]).get(timeout=300), expected)
    for result in joblib.Parallel(2)([joblib.delayed(fit_and_score)(fitted(kind))] * 2):
        assert_close(result, expected)


def test_a_pickled_gallery_is_the_same_gallery(kind):
    X, y = new_rows(5)
    gallery = fitted(kind).gallery(hide(X, 0.1), y)
    assert_array_equal(pickle.loads(pickle.dumps(gallery)).search(X), gallery.search(X))


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


@pytest.mark.parametrize(
    "form",
    [
        pytest.param(lambda X: np.frombuffer(X.tobytes()).reshape(X.shape), id="read-only"),
        pytest.param(lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2], id="strided"),
        pytest.param(lambda X: X.astype(np.int16), id="integer"),
        pytest.param(lambda X: X.astype(">f8"), id="big-endian"),
        np.asfortranarray,
        np.copy,
        np.ndarray.tolist,
        unaligned,
    ],
)
def test_any_form_of_array_gives_the_same_scores_and_stays_unchanged(kind, form):
    X, y = new_rows(30)
    X = np.round(10 * X)
    odd = form(X)
    model = clone(fitted(kind)).fit(odd, y)
    expected = clone(fitted(kind)).fit(X, y).score_matrix(X, X)
    assert_array_equal(model.score_matrix(odd, odd), expected)
    assert_close(model.score_pairs(odd, odd), np.diag(expected))
    assert_close(model.gallery(odd).search(odd, 1)[0][:, 0], expected.max(axis=0))
    assert_array_equal(odd, X)
