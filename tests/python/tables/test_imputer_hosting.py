"""The imputer and the mixture where users have them: in pipelines, on data frames, streams and Dask."""

import pickle
import warnings

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import lingauss
from filling_tables import MEASURED, assert_well_filled, people, with_gaps
from latent_tables import hide, low_rank_rows
from lingauss import Imputer, MixturePPCA, distributed

TRUTH = people()
TABLE = with_gaps(TRUTH)


@pytest.fixture(scope="module")
def model():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return Imputer().fit(TABLE)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([Imputer(), MixturePPCA()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("error")
def test_a_frame_comes_back_with_its_index_names_and_types(model):
    before = TABLE.copy()
    filled = model.transform(TABLE)
    assert_frame_equal(TABLE, before)
    assert filled.dtypes.equals(TABLE.dtypes) and filled.index.equals(TABLE.index)
    assert_frame_equal(filled[["name", "seen"]], TABLE[["name", "seen"]])
    assert_well_filled(filled, TABLE, TRUTH)
    assert list(model.get_feature_names_out()) == list(TABLE.columns)
    chosen = model.selection_
    assert chosen.error < chosen.mean_error / 2 and chosen.category_error < chosen.mode_error
    assert list(chosen.column_errors) == MEASURED


def test_polars_gives_what_pandas_does():
    unordered = TABLE.assign(size=TABLE["size"].cat.as_unordered())
    table = pl.from_pandas(unordered)
    filled = Imputer().fit_transform(table)
    assert filled.schema == table.schema
    assert filled.equals(pl.from_pandas(Imputer().fit_transform(unordered)))


def test_an_array_of_objects_gives_what_a_frame_does():
    table = TABLE[["height", "weight", "group"]].astype({"weight": "Float64", "group": "string"})
    assert_array_equal(Imputer().fit_transform(table.to_numpy()), Imputer().fit_transform(table).to_numpy())


@pytest.mark.parametrize("container", [lambda table: table, pl.from_pandas])
def test_a_fill_stays_within_its_columns_type(container):
    level = np.append(np.random.default_rng(0).permutation(np.linspace(0, 255, 60).round()), np.nan)
    cause = np.append(level[:-1] + np.sin(level[:-1]), 300)
    table = container(pd.DataFrame({"level": pd.array(level, "UInt8"), "cause": cause}))
    filled = Imputer(1, None).fit_transform(table)
    assert filled["level"].dtype == table["level"].dtype and filled["level"][60] == 255


def test_one_row_whose_gaps_have_lost_their_types_is_filled(model):
    row = TRUTH.iloc[:1].assign(height=None, group=np.nan)
    typed = TRUTH.iloc[:1].mask(row.isna())
    assert model.transform(row).iloc[0].tolist() == model.transform(typed).iloc[0].tolist()


def test_deviations_intervals_and_draws_have_the_frames_shape(model):
    (filled, std), (low, high) = model.impute(TABLE, return_std=True), model.interval(TABLE, 0.9)
    gaps = TABLE.height.isna()
    for numbers in (std, low, high):
        assert numbers.index.equals(TABLE.index) and numbers.columns.equals(TABLE.columns)
        assert numbers[["name", "group", "size", "smoker", "seen"]].isna().all(axis=None)
    assert_array_equal(std.height > 0, gaps)
    assert_array_equal((low.height < filled.height) & (filled.height < high.height), gaps)
    first, second = model.sample_missing(TABLE, 2, random_state=0)
    assert_array_equal(first.height != second.height, gaps)
    assert first.dtypes.equals(TABLE.dtypes) and first[MEASURED].notna().all(axis=None)


def test_a_new_category_is_kept_and_says_nothing(model):
    rows = TRUTH.iloc[:5].assign(height=np.nan)
    with pytest.warns(UserWarning, match="column 'group' holds 'huge'"):
        filled = model.transform(rows.assign(group="huge"))
    assert (filled.group == "huge").all()
    assert_allclose(filled.height, model.transform(rows.assign(group=None)).height)


def test_a_wild_cell_is_named_and_kept(model):
    rows = TRUTH.iloc[:5].assign(weight=np.nan)
    rows.iloc[3, 1] = 17000
    with pytest.warns(UserWarning, match="row 3, column 'height' holds 17000"):
        filled = model.transform(rows)
    assert filled.height.iloc[3] == 17000 and abs(filled.weight.iloc[3] - TRUTH.weight.iloc[3]) < 15


def test_limits_speak_of_a_frames_own_columns():
    is_short, limits = TRUTH.height < 165, pd.Series({"height": 165.0}).reindex(TABLE.columns)
    table = TABLE.assign(height=TRUTH.height.mask(is_short))
    given, kept = Imputer(), Imputer(detection_limit=limits.tolist()).fit(table)
    for filled in (
        given.fit_transform(table, below=limits),
        given.interval(table, below=limits)[1],
        *given.sample_missing(table, 2, below=limits),
        kept.transform(table),
    ):
        assert filled.height[is_short].max() <= 165 and filled.weight.notna().all()
    assert given.interval(table)[1].height[is_short].max() > 165


def test_numbers_can_be_categories():
    table = TABLE[["height", "weight"]].assign(code=TABLE["size"].map({"S": 7, "M": 1, "L": 4}).astype(float))
    by_name = Imputer(categorical=["code"]).fit_transform(table)
    assert set(by_name.code) == {1, 4, 7}
    assert_allclose(Imputer(categorical=[2]).fit_transform(table.to_numpy()), by_name, rtol=1e-6)
    with pytest.raises(ValueError, match="`categorical` names 'cod'"):
        Imputer(categorical=["cod"]).fit(table)


def test_numbers_that_came_as_text_are_pointed_out():
    table = TRUTH[["height", "weight", "age"]].astype({"height": str})
    with pytest.warns(UserWarning, match="'height' is text that reads as numbers"):
        Imputer(1, None).fit(table)
    table.iloc[4, 0] = "n.d."
    with pytest.raises(ValueError, match="'height' holds 'n.d.' among numbers"):
        Imputer().fit(table)


def test_identifiers_of_which_most_are_digits_pass_through():
    tickets = [f"{'PC ' * (row % 9 == 0)}{7000 + row}" for row in range(len(TRUTH))]
    with pytest.warns(
        UserWarning, match="'ticket' is text that reads as numbers, but for cells such as 'PC 7000'"
    ):
        filled = Imputer(1, None).fit_transform(TABLE[["height", "weight"]].assign(ticket=tickets))
    assert filled.ticket.tolist() == tickets and filled.notna().all(axis=None)


@pytest.mark.filterwarnings("error")
def test_categories_that_come_in_turn_are_no_row_counter():
    Imputer(1, None).fit(TRUTH[["height", "weight"]].assign(plate=[f"p{row % 24}" for row in range(240)]))


def test_two_spellings_of_a_category_are_pointed_out():
    table = TRUTH[["height", "group"]].replace({"=tall": "tall"})
    table.iloc[-1, 1] = "Tall "
    with pytest.warns(UserWarning, match="column 'group' holds both 'tall' and 'Tall '"):
        Imputer().fit(table)


def test_it_feeds_a_pipeline_the_columns_that_it_was_given():
    rows = low_rank_rows(200, 6, 2)
    target, X = rows @ np.arange(6), hide(rows, 0.1).astype(np.float32)
    pipeline = make_pipeline(Imputer(), LinearRegression()).fit(X, target)
    assert pipeline.score(X, target) > 0.9
    assert pipeline[0].transform(X).dtype == np.float32
    assert list(pipeline.set_output(transform="pandas")[0].transform(X)) == [f"x{j}" for j in range(6)]


@pytest.mark.parametrize("make", [lingauss.PPCA, lingauss.BayesianPCA, MixturePPCA])
def test_the_other_estimators_impute_as_set_output_asks(make):
    table = TABLE[["height", "weight", "age"]]
    model = make(1).fit(table)
    plain = model.impute(table, return_std=True)
    assert type(plain[0]) is np.ndarray
    filled, std = model.set_output(transform="pandas").impute(table, True)
    wanted = pd.DataFrame(plain[0], table.index, table.columns)
    assert_frame_equal(filled, wanted.round({"age": 0}).astype(table.dtypes))
    assert_frame_equal(std, pd.DataFrame(plain[1], table.index, table.columns))


def test_it_comes_back_whole_from_a_file_and_a_pickle(model, tmp_path):
    model.save(tmp_path / "model")
    for copy in (lingauss.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.get_params() == model.get_params() and copy.selection_ == model.selection_
        assert_frame_equal(copy.transform(TABLE), model.transform(TABLE), check_exact=True)
        assert_frame_equal(copy.interval(TABLE)[1], model.interval(TABLE)[1], check_exact=True)


@pytest.mark.parametrize("noise", ["shared", "diagonal"])
def test_a_mixture_comes_back_whole_from_a_file_and_a_pickle(noise, tmp_path):
    X = hide(low_rank_rows(200, 5, 1) + 20 * (np.arange(200) % 3 == 0)[:, None], 0.1)
    model = MixturePPCA(2, 1, noise).fit(X)
    assert_allclose(model.weights_, [2 / 3, 1 / 3], atol=0.01)
    assert (model.means_.shape, model.loadings_.shape) == ((2, 5), (2, 5, 1))
    assert model.noise_variance_.shape == ((2,) if noise == "shared" else (2, 5))
    model.save(tmp_path / "model")
    for copy in (lingauss.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.score_samples(X), model.score_samples(X))
        assert_array_equal(copy.impute(X, return_std=True), model.impute(X, return_std=True))


def test_blocks_give_the_fit_of_the_whole_table():
    table = TABLE.sort_values("size")  # The first block lacks two of the categories.
    blocks = (table.iloc[start : start + 50] for start in range(0, len(table), 50))
    assert_frame_equal(Imputer().fit_blocks(blocks).transform(table), Imputer().fit_transform(table))


def test_dask_gives_the_fit_and_the_fills_of_the_whole_table():
    table = TABLE.sort_values("size").reset_index(drop=True)
    parts = dd.from_pandas(table, npartitions=4)
    wanted = Imputer().fit(parts.compute()).impute(parts.compute(), return_std=True)
    found = distributed.impute(distributed.fit(Imputer(), parts), parts, return_std=True)
    for ours, whole in zip(found, wanted, strict=True):
        assert_frame_equal(ours.compute(), whole)


def test_a_mixture_fits_from_blocks_and_on_dask():
    X = hide(low_rank_rows(300, 5, 1) + 20 * (np.arange(300) % 3 == 0)[:, None], 0.1)
    whole = MixturePPCA().fit(X)
    for model in (
        MixturePPCA().fit_blocks(np.split(X, 3)),
        distributed.fit(MixturePPCA(), da.from_array(X, 70)),
    ):
        assert_allclose(model.score_samples(X), whole.score_samples(X), rtol=1e-6)
    assert_allclose(distributed.impute(whole, da.from_array(X, 70)).compute(), whole.impute(X))
