"""The latent estimators on awkward tables, and inside other programs."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from latent_tables import ESTIMATORS, hide, low_rank_rows
from lingauss import PPCA, BayesianPCA, FactorAnalysis

UNIT_FREE = [partial(PPCA, standardize=True), FactorAnalysis, partial(BayesianPCA, standardize=True)]
each_estimator = pytest.mark.parametrize("make", ESTIMATORS)
with_and_without_gaps = pytest.mark.parametrize("share", [0, 0.2])


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([PPCA(), FactorAnalysis(), BayesianPCA()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@each_estimator
@with_and_without_gaps
@pytest.mark.parametrize(("unit", "offset"), [(1e-8, 0), (1e8, 0), (1, 1e9)])
def test_results_follow_the_unit_and_the_offset(make, share, unit, offset):
    X = hide(low_rank_rows(300, 8, 2), share)
    new = hide(X[:20], 0.3, seed=2)
    model, moved = make().fit(X), make().fit(X * unit + offset)
    assert moved.n_components_ == model.n_components_
    np.testing.assert_allclose(moved.loadings_ / unit, model.loadings_, atol=1e-6)
    np.testing.assert_allclose(
        (moved.impute(new * unit + offset) - offset) / unit, model.impute(new), atol=1e-5
    )
    shift = np.isfinite(X).sum() * np.log(unit)
    assert moved.log_likelihood_ + shift == pytest.approx(model.log_likelihood_, rel=1e-8)


@pytest.mark.parametrize("make", UNIT_FREE)
@with_and_without_gaps
def test_one_huge_column_changes_only_its_own_unit(make, share):
    X = hide(low_rank_rows(200, 7, 2), share)
    units = np.array([1, 1, 1e6, 1, 1, 1, 1])
    new = hide(X, 0.3, seed=2)
    model, scaled = make(2).fit(X), make(2).fit(X * units)
    np.testing.assert_allclose(scaled.mean_ / units, model.mean_, atol=1e-7)
    np.testing.assert_allclose(
        scaled.get_covariance() / np.outer(units, units), model.get_covariance(), atol=1e-7
    )
    np.testing.assert_allclose(scaled.impute(new * units) / units, model.impute(new), atol=1e-7)
    np.testing.assert_allclose(scaled.transform(new * units), model.transform(new), atol=1e-7)


@each_estimator
def test_no_row_need_be_complete(make):
    truth = low_rank_rows(300, 8, 2)
    X = truth.copy()
    X[np.arange(300), np.arange(300) % 8] = np.nan
    X[5] = np.nan
    model = make(2).fit(X)
    np.testing.assert_allclose(model.get_covariance(), make(2).fit(truth).get_covariance(), atol=0.2)
    assert model.score_samples(X)[5] == 0 and (model.transform(X)[5] == 0).all()


@pytest.mark.parametrize("make", ESTIMATORS + UNIT_FREE[::2])
@with_and_without_gaps
def test_a_constant_column_is_imputed_and_does_not_change_the_rank(make, share, recwarn):
    X = hide(np.c_[low_rank_rows(200, 8, 2), np.full(200, 0.1)], share)
    model = make().fit(X)
    assert model.n_components_ == make().fit(X[:, :8]).n_components_
    X[:, 8] = np.nan
    filled, std = model.impute(X, return_std=True)
    np.testing.assert_allclose(filled[:, 8], 0.1, rtol=1e-12)
    left_out = make is FactorAnalysis or model.standardize is True
    assert (std[:, 8] == 0).all() == left_out
    assert any("constant: column 8" in str(warning.message) for warning in recwarn) == left_out


@with_and_without_gaps
@pytest.mark.parametrize(("shape", "rank", "asked"), [((100, 12), 3, 5), ((10, 50), 20, 9)])
def test_a_rank_that_reaches_the_datas_own_warns(share, shape, rank, asked):
    X = hide(low_rank_rows(*shape, rank, noise=0), share)
    with pytest.warns(UserWarning, match="has rank 3" if rank == 3 else "has rank [89]"):
        model = PPCA(asked).fit(X)
    assert np.isfinite(model.score_samples(np.r_[X, X + 1])).all()
    np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(asked), atol=1e-9)


@each_estimator
def test_the_smallest_tables(make):
    column = np.array([[1.0], [np.nan], [3.0]])
    model = make().fit(column)
    assert model.n_components_ == 0 and model.impute(column)[1, 0] == pytest.approx(2)
    assert model.inverse_transform(model.transform(column)).shape == (3, 1)
    with pytest.raises(ValueError, match="at least 2 rows"):
        make().fit([[1.0, 2.0]])
    with pytest.raises(ValueError):
        make().fit(np.empty((0, 3)))


@each_estimator
def test_errors_name_the_place(make):
    frame = pd.DataFrame(low_rank_rows(20, 3, 1), columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="nothing is observed in column 'b'"):
        make().fit(frame.assign(b=np.nan))
    model = make(1).fit(frame)
    with pytest.raises(ValueError, match="same order"):
        model.impute(frame[["b", "a", "c"]])
    frame.loc[4, "c"] = np.inf
    for call in (make().fit, model.impute, model.transform, model.score_samples):
        with pytest.raises(ValueError, match="row 4 holds infinity"):
            call(frame)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (PPCA(3), "at most 2"),
        (PPCA(-1), "n_components"),
        (PPCA(0.95), "n_components"),
        (PPCA(method="svd"), "method"),
        (FactorAnalysis(rotation="equamax"), "rotation"),
        (BayesianPCA(max_components="auto"), "max_components"),
        (BayesianPCA(tol=-1), "tol"),
        (PPCA(max_iter=0), "max_iter"),
    ],
)
def test_a_bad_option_is_named(model, words):
    with pytest.raises(ValueError, match=words):
        model.fit(low_rank_rows(20, 3, 1))


@each_estimator
@with_and_without_gaps
def test_the_order_of_the_rows_changes_nothing(make, share):
    X = hide(low_rank_rows(200, 10, 3), share)
    model = make(3).fit(X)
    np.testing.assert_array_equal(make(3).fit(X).loadings_, model.loadings_)
    np.testing.assert_allclose(make(3).fit(X[::-1]).components_, model.components_, atol=1e-6)


@each_estimator
def test_any_kind_of_table_gives_the_arrays_result_and_is_left_as_it_was(make):
    X = hide(np.round(5 * low_rank_rows(60, 6, 2)), 0.1)
    expected = make(2).fit(X).impute(X)
    frozen = X.copy()
    frozen.flags.writeable = False
    objects = pd.DataFrame(X).astype(object)
    for table in (
        frozen,
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X.astype(np.float32),
        pd.DataFrame(X).astype("Int64"),
        objects.where(objects.notna(), None),
        objects.where(objects.notna(), pd.NA),
    ):
        before = pd.DataFrame(table).copy()
        np.testing.assert_allclose(make(2).fit(table).impute(table), expected, rtol=1e-6)
        pd.testing.assert_frame_equal(pd.DataFrame(table), before, check_exact=True)
    whole = np.nan_to_num(X)
    np.testing.assert_array_equal(make(2).fit(whole.astype(int)).loadings_, make(2).fit(whole).loadings_)


def test_data_frames_keep_their_names_through_a_pipeline():
    frame = pd.DataFrame(hide(low_rank_rows(50, 4, 1), 0.1), columns=list("abcd"), index=range(100, 150))
    model = PPCA(2).set_output(transform="pandas").fit(frame)
    assert list(model.transform(frame).columns) == ["ppca0", "ppca1"]
    filled = pd.DataFrame(model.impute(frame), frame.index, frame.columns)
    pd.testing.assert_frame_equal(filled.where(frame.notna()), frame)
    assert make_pipeline(PPCA(2), Ridge()).fit(frame, filled["a"]).score(frame, filled["a"]) > 0.3


def test_one_model_serves_many_threads():
    X = hide(low_rank_rows(2000, 30, 5), 0.2)
    model = BayesianPCA().fit(X)
    expected = model.impute(X, return_std=True)
    with ThreadPoolExecutor(6) as pool:
        for result in pool.map(lambda _: model.impute(X, return_std=True), range(12)):
            np.testing.assert_array_equal(result, expected)


def test_a_dense_covariance_too_large_for_memory_is_refused():
    model = PPCA(1).fit(low_rank_rows(4, 900_000, 1))
    with pytest.raises(ValueError, match="900000 columns needs .* GB.*loadings"):
        model.get_covariance()


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(ESTIMATORS), st.sampled_from([0, 0.05, 0.4]), st.integers(1, 90), st.integers(0, 1000))
def test_a_stream_agrees_with_memory_for_any_blocks_and_order(make, share, block, seed):
    X = hide(low_rank_rows(90, 8, 2, noise=1, seed=seed), share, seed) + 1000
    shuffled = np.random.default_rng(seed).permutation(X)
    streamed = make().fit_blocks([shuffled[first : first + block] for first in range(0, 90, block)])
    assert streamed.log_likelihood_ == pytest.approx(make().fit(X).log_likelihood_, rel=1e-7)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    st.sampled_from(ESTIMATORS + UNIT_FREE[::2]),
    st.sampled_from([None, 1, 2]),
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=7),
        elements=st.floats(allow_infinity=False) | st.floats(-3, 3) | st.sampled_from([0.0, 1.0, np.nan]),
    ),
)
def test_no_finite_input_gives_nan(make, rank, X):
    try:
        model = (make(rank) if rank else make()).set_params(trust_input=True).fit(X)
    except ValueError as error:
        reasons = ("nothing is observed", "too large: their", "too small: their", "is constant", "too high")
        assert any(reason in str(error) for reason in reasons), error
        return
    results = [
        model.log_likelihood_,
        model.components_,
        model.explained_variance_ratio_,
        model.score_samples(X),
    ]
    results += [*model.posterior(X), *model.impute(X, return_std=True), model.sample_missing(X, 2)]
    assert all(np.isfinite(result).all() for result in results)


def test_a_wide_table_of_noise_gets_no_components_and_its_own_variance():
    X = np.random.default_rng(0).normal(size=(12, 40))
    model = PPCA().fit(X)
    assert model.n_components_ == 0
    assert model.get_covariance() == pytest.approx(X.var(axis=0).mean() * np.eye(40))
