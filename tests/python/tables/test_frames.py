"""Data frames and masked arrays that hold something other than measurements."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import lingauss

X = np.random.default_rng(0).normal(size=(20, 3))
DAYS = pd.date_range("2024-03-01", periods=20)
NOT_NUMBERS = {
    "dates": DAYS,
    "zoned dates": DAYS.tz_localize("UTC"),
    "calendar dates": DAYS.date,
    "durations": DAYS - DAYS[0],
    "times": [datetime.time(9, 30)] * 20,
    "words": ["1.5"] * 19 + ["n.d."],
    "categories": pd.Categorical(["a", "b"] * 10),
    "lists": [[1.0]] * 20,
}


@pytest.fixture(params=["pandas", "polars"])
def frame_with(request):
    def frame_with(column):
        frame = pd.DataFrame(X, columns=list("abc")).assign(odd=column)
        return frame if request.param == "pandas" else pytest.importorskip("polars").from_pandas(frame)

    return frame_with


@pytest.mark.parametrize("kind", NOT_NUMBERS)
def test_a_column_that_holds_no_numbers_is_named(frame_with, kind):
    fitted = lingauss.PPCA(1).fit(frame_with(X[:, 0] ** 2))
    for method in (lingauss.PPCA(1).fit, fitted.impute):
        with pytest.raises(ValueError, match="column 'odd' holds .* which is not a number"):
            method(frame_with(NOT_NUMBERS[kind]))


@pytest.mark.parametrize("column", [pd.array([1, None] * 10), [True, False] * 10, ["1.5", None] * 10])
def test_numbers_of_other_types_are_taken(frame_with, column):
    model = lingauss.PPCA(1).fit(frame_with(X[:, 0] ** 2))
    assert model.impute(frame_with(column))[0, 3] == float(column[0])


def test_an_array_of_dates_is_refused():
    with pytest.raises(ValueError, match="X holds datetime64"):
        lingauss.PPCA(1).fit(DAYS.to_numpy().reshape(10, 2))


@pytest.mark.filterwarnings("ignore:The identities differ no more than by chance")
def test_what_lies_under_a_mask_is_never_used():
    y = np.arange(20) // 4
    with pytest.raises(ValueError, match="labels is masked in row 8"):
        lingauss.JointBayesian().fit(X, np.ma.masked_equal(y, 2))
    with pytest.raises(ValueError, match="trials is masked in row 1"):
        lingauss.JointBayesian().fit(X, y).score_trials(X, X, np.ma.masked_equal([[0, 1], [2, 3]], 3))
    model = lingauss.PPCA(1).fit(X)
    assert_array_equal(
        model.impute(list(np.ma.masked_less(X, -1))), model.impute(np.where(X < -1, np.nan, X))
    )
