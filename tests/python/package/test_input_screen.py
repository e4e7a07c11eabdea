"""Input that is almost surely a mistake is named by every fit, and ordinary input gets no remark."""

import warnings

import numpy as np
import pandas as pd
import pytest

import lingauss
from stream_cases import labelled_rows

ROWS = 400
RANDOM = np.random.default_rng(0)


def said_by_fit(X, kind="PPCA", y=None, blocks=False):
    model = lingauss.PPCA(0, standardize=True) if kind == "PPCA" else getattr(lingauss, kind)()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model.fit_blocks([X[i : i + 7] for i in range(0, len(X), 7)]) if blocks else model.fit(X, y)
        except ValueError as error:
            return f"Stopped: {error}"
    return " ".join(str(warning.message) for warning in caught)


def frame():
    return pd.DataFrame(labelled_rows(rows=ROWS)[0]).add_prefix("c")


COUNTERS = {
    "from one": np.arange(1, ROWS + 1),
    "down": np.arange(ROWS)[::-1],
    "daily time stamps": 1.7e9 + 86400 * np.arange(ROWS),
    "filtered": np.sort(RANDOM.choice(3 * ROWS, ROWS, replace=False)),
    "shuffled": 1000 + RANDOM.permutation(ROWS),
    "of joined files": np.arange(ROWS) % 50,
}


@pytest.mark.parametrize("name", COUNTERS)
@pytest.mark.parametrize("blocks", [False, True])
def test_a_row_counter_is_named(name, blocks):
    said = said_by_fit(frame().assign(number=COUNTERS[name]), blocks=blocks)
    assert "column 'number' count the rows" in said and "'c" not in said
    assert said.startswith("Stopped") == (name != "of joined files")


def test_years_and_trusted_input_do_not_stop_a_fit():
    assert "Stopped" not in said_by_fit(frame()[:70].assign(year=np.arange(1950, 2020)))
    trusting = lingauss.PPCA(0, standardize=True, trust_input=True)
    assert trusting.fit(frame().assign(number=range(ROWS))).mean_[-1] == pytest.approx((ROWS - 1) / 2)


@pytest.mark.parametrize("code", [-200, -999.25, 0, 9999])
@pytest.mark.parametrize("blocks", [False, True])
def test_a_far_value_that_repeats_is_named_with_its_column(code, blocks):
    X = frame()
    X.loc[[5, 170, 333], "c3"] = code
    wanted = (
        f"Stopped: the value {code} stands apart from the others in"
        if code
        else "A value, 0, repeats far from the other values of"
    )
    assert f"{wanted} column 'c3'" in said_by_fit(X, blocks=blocks)


def test_codes_are_found_across_columns_at_both_ends_and_on_a_rating_scale():
    X = frame()
    X.loc[3, "c1"] = X.loc[9, "c2"] = -999
    assert "-999 stands apart from the others in column 'c1', column 'c2'" in said_by_fit(X)
    X.loc[20:25, "c1"] = 999
    assert "value -999 " in said_by_fit(X) and "value 999 " in said_by_fit(X.replace(-999, np.nan))
    ratings = RANDOM.integers(1, 6, (ROWS, 4)).astype(float)
    ratings[:5, 2], ratings[5:9, 2] = 98, 99
    assert "value 99 " in said_by_fit(ratings)
    assert "value, 98," in said_by_fit(np.where(ratings == 99, np.nan, ratings))
    incomes = RANDOM.lognormal(9, 1, (ROWS, 2))
    incomes[:4, 1] = -99
    assert "value -99 " in said_by_fit(incomes)


def test_a_code_is_found_late_in_a_large_table():
    X = RANDOM.normal(size=(60_000, 64)).astype(np.float32)
    X[50_000:50_100, 7] = -999
    assert "column 7" in said_by_fit(X)


@pytest.mark.parametrize("kind", ["PPCA", "FactorAnalysis", "BayesianPCA", "JointBayesian", "Verifier"])
def test_every_fit_names_rows_of_zeros_and_is_quiet_without_them(kind):
    X, y = labelled_rows()
    assert not said_by_fit(X, kind, y)
    X[[17, 300]] = 0
    assert "Every cell is zero in 2 rows, such as row 17" in said_by_fit(X, kind, y)


ORDINARY = {
    "sorted measurements": np.sort(RANDOM.normal(size=(ROWS, 3)), axis=0),
    "sorted populations": np.sort(RANDOM.lognormal(14, 2, (ROWS, 3)).round(), axis=0),
    "ratings": RANDOM.integers(1, 6, (ROWS, 10)),
    "genotypes": RANDOM.binomial(2, RANDOM.uniform(0.02, 0.5, 500), (ROWS, 500)),
    "sparse counts": RANDOM.poisson(0.3, (ROWS, 6)),
    "many skewed counts": RANDOM.negative_binomial(0.5, 0.3, (ROWS, 2000)),
    "heavy tails": RANDOM.standard_cauchy((ROWS, 50)),
    "saturating pixels": np.where(
        RANDOM.random((ROWS, 300)) < np.linspace(0.03, 0.6, 300),
        np.minimum(RANDOM.lognormal(2.5, 2.5, (ROWS, 300)).round(), 255),
        0,
    ),
    "rectified": np.maximum(RANDOM.normal(size=(ROWS, 50)), 0),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_tables_get_no_warning(name):
    assert not said_by_fit(ORDINARY[name])
