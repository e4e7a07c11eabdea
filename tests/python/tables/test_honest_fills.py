"""What an imputer says of its errors, and the columns that are no measurements."""

import numpy as np
import pandas as pd
import pytest

from latent_tables import hide, low_rank_rows
from lingauss import FactorAnalysis, Imputer


def error(filled, truth, X):
    return np.sqrt(np.mean(((filled - truth) / truth.std(0))[np.isnan(X)] ** 2))


def test_columns_of_unequal_noise_are_filled_as_well_as_by_factor_analysis():
    random = np.random.default_rng(0)
    truth = low_rank_rows(120, 450, 4, noise=0) + random.normal(size=(120, 450)) * random.uniform(0.4, 3, 450)
    X = hide(truth, 0.2)
    assert error(Imputer().fit_transform(X), truth, X) < 1.01 * error(
        FactorAnalysis(4).fit(X).impute(X), truth, X
    )


def test_the_base_model_grows_to_a_high_rank():
    truth = low_rank_rows(200, 420, 20, noise=0.1)
    X = hide(truth, 0.1)
    assert np.std((Imputer(warp=None).fit_transform(X) - truth)[np.isnan(X)]) < 0.13


def test_gaps_that_go_together_are_held_out_together():
    """Each of the last three columns is all but given by the other two, which its real gaps never have."""
    random = np.random.default_rng(0)
    truth = np.hstack([random.normal(size=(600, 2)), low_rank_rows(600, 3, 1, noise=0.02)])
    X = truth.copy()
    X[:200, 2:] = np.nan
    model = Imputer().fit(X)
    assert 0.85 < model.selection_.error / error(model.transform(X), truth, X) < 1.15


@pytest.mark.parametrize("seed", range(3))
def test_columns_that_were_never_seen_together_claim_no_relation(seed):
    random = np.random.default_rng(seed)
    shared, left, right = random.normal(size=(3, 600, 1))
    truth = np.hstack([shared, 0.5 * shared + left * [1, 1, 1], 0.5 * shared + right * [1, 1, 1]])
    X = truth + 0.1 * random.normal(size=truth.shape)
    X[:300, 1:4] = X[300:, 4:] = np.nan
    model = Imputer(warp=None).fit(X)
    rows = np.array([[0, side, side, side, np.nan, np.nan, np.nan] for side in (-2, 2)])
    assert np.ptp(model.transform(rows)[:, 4:], axis=0).max() < 0.15
    drawn = model.sample_missing(X, 10, 0).reshape(-1, 7)
    assert abs(np.corrcoef(*(drawn[:, [1, 4]] - 0.5 * drawn[:, :1]).T)[0, 1]) < 0.1


def test_a_rare_column_is_not_lost_in_the_sample():
    random = np.random.default_rng(0)
    truth = random.normal(size=(400_000, 3))
    truth[:, 2] = truth[:, 0] - truth[:, 1] + 0.1 * truth[:, 2]
    X = truth.copy()
    X[60:, 2] = np.nan
    filled = Imputer(1, None).fit(X).transform(X[60:600])
    assert np.median(np.abs(filled - truth[60:600])[:, 2]) < 0.1


def test_repeated_columns_fill_each_other():
    truth = low_rank_rows(200, 3, 1, noise=1)[:, [0, 1, 2, 0, 1, 0]]
    X = hide(truth, 0.15)
    model, has_twin = Imputer().fit(X), ~np.isnan(X[:, 3])
    for filled, most in ((model.transform(X), 0.05), (model.sample_missing(X, 1, 0)[0], 0.25)):
        assert np.abs(filled - truth)[has_twin, 0].max() < most * truth[:, 0].std()


@pytest.mark.parametrize(
    "marks", [["<", None], ["x", None], ["<", "=", None], ["<LOD", ">", None], [True, None]]
)
def test_a_column_of_marks_keeps_its_blanks(marks):
    table = (
        pd.DataFrame(hide(low_rank_rows(60, 3, 1), 0.1))
        .add_prefix("v")
        .assign(remark=marks * (60 // len(marks)))
    )
    filled = Imputer(1).fit_transform(table)
    assert filled.remark.equals(table.remark) and filled.v0.notna().all()


def test_a_tick_box_of_ones_keeps_its_blanks():
    X = np.column_stack([low_rank_rows(60, 3, 1), [1, np.nan, np.nan] * 20])
    with pytest.warns(UserWarning, match="Only the value 1 occurs in column 3"):
        np.testing.assert_array_equal(Imputer(1).fit_transform(X), X)


def test_gap_codes_and_undetected_zeros_stop_the_fit():
    rows = low_rank_rows(100, 6, 1)
    lacks = np.isnan(hide(rows, 0.1))
    for X, words in (
        (np.where(lacks, -999, rows), "-999"),
        (np.where(lacks, 0, np.exp(16 + rows / 3)), "not detected"),
    ):
        with pytest.raises(ValueError, match=f"{words}.*trust_input"):
            Imputer(1).fit(X)
        np.testing.assert_array_equal(Imputer(1, robust=False, trust_input=True).fit_transform(X), X)
    Imputer(1, robust=False).fit(np.where(lacks, 0, np.exp(rows / 3)))


def test_months_and_postcodes_get_no_warning():
    table = pd.DataFrame(hide(low_rank_rows(96, 2, 1), 0.1), columns=["a", "b"])
    codes = np.random.default_rng(0).choice([10001, 10002, 10003, 94110], 96)
    assert Imputer(1).fit_transform(table.assign(month=np.arange(96) % 12 + 1, zip=codes)).notna().all().all()


def test_a_frames_cells_carry_their_limits():
    truth = 20 + low_rank_rows(80, 3, 1)
    table = pd.DataFrame(truth, columns=list("abc")).astype({"a": str})
    table.loc[:2, "a"] = ["<3.5", "> 90", None]
    filled = Imputer(1, None).fit_transform(table)
    assert float(filled.a[0]) <= 3.5 and float(filled.a[1]) >= 90 and 3.5 < float(filled.a[2]) < 90
    assert filled.a[3:].equals(table.a[3:])


@pytest.mark.parametrize("library", ["numpy", "pandas", "polars", "pyarrow"])
def test_indicators_mark_the_columns_that_had_gaps_in_the_fit(library):
    def table_of(X):
        if library == "numpy":
            return X
        module = pytest.importorskip(library)
        return (module.table if library == "pyarrow" else module.DataFrame)(
            dict(zip("abc", X.T, strict=True))
        )

    X = low_rank_rows(50, 3, 1)
    X[::5, 1] = np.nan
    model = Imputer(1, add_indicator=True).fit(table_of(X))
    X[7] = np.nan
    filled = model.transform(table_of(X))
    assert model.get_feature_names_out()[3] == f"missingindicator_{'x1' if library == 'numpy' else 'b'}"
    assert np.asarray(filled)[:, 3].tolist() == np.isnan(X[:, 1]).tolist() and filled.shape == (50, 4)


def test_an_empty_column_can_be_filled_with_zeros():
    X = np.column_stack([low_rank_rows(30, 2, 1), np.full(30, np.nan)])
    assert (Imputer(1, keep_empty_features=True).fit_transform(X)[:, 2] == 0).all()
