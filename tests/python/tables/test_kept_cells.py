"""A filled table in memory is its input plus the fills."""

import datetime
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import lingauss
from lingauss import Imputer

ROWS = 40
LONG = 2**60 + 1

#: Each kind's type, and its cell for a number from 0 to 1,000.
NUMBERS = {
    "double": (pa.float64(), lambda k: k / 7),
    "single": (pa.float32(), lambda k: k / 8),
    "byte": (pa.uint8(), lambda k: k // 4),
    "long": (pa.int64(), lambda k: LONG + 1002 * k),
    "decimal": (pa.decimal128(30, 3), lambda k: Decimal(f"{LONG + 1000 * k}.120")),
}
CATEGORIES = {
    "words": (pa.string(), lambda k: "NA" if k > 500 else "nan"),
    "codes": (pa.string(), lambda k: "007" if k > 500 else "07"),
    "flags": (pa.bool_(), lambda k: k > 500),
    "dictionary": (pa.dictionary(pa.int32(), pa.string()), lambda k: "None" if k > 500 else "1.0"),
}
OTHERS = {
    "bytes": (pa.binary(), lambda k: b"\xff\x00" * (k % 2)),
    "lists": (pa.list_(pa.int64()), lambda k: [LONG, k]),
    "structs": (pa.struct({"x": pa.string()}), lambda k: {"x": str(k)}),
    "dates": (pa.date32(), lambda k: datetime.date(2024, 1, 1) + datetime.timedelta(k)),
    "durations": (pa.duration("us"), datetime.timedelta),
}
KINDS = NUMBERS | CATEGORIES | OTHERS
NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint8(): pd.UInt8Dtype(), pa.bool_(): pd.BooleanDtype()}

#: From Arrow, and back.
CONTAINERS = {
    "arrow": (lambda table: table, lambda table: table),
    "batch": (lambda table: table.to_batches()[0], lambda batch: batch),
    "polars": (pl.from_arrow, pl.DataFrame.to_arrow),
    "pandas": (lambda table: table.to_pandas(types_mapper=NULLABLE.get), pa.Table.from_pandas),
    "pandas on arrow": (lambda table: table.to_pandas(types_mapper=pd.ArrowDtype), pa.Table.from_pandas),
}


def table_of(kinds, seed):
    random = np.random.default_rng(seed)
    level = random.uniform(100, 900, ROWS)
    columns = {"anchor": level}
    for name in kinds:
        kind, cell = KINDS[name]
        cells = [cell(int(k)) for k in level + random.normal(0, 10, ROWS)]
        columns[name] = pa.array(cells, kind, mask=random.permutation(ROWS) < 5)
    return pa.table(columns)


def types_of(table):
    return list(table.dtypes) if hasattr(table, "dtypes") else table.schema


@pytest.mark.parametrize("container", CONTAINERS)
@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(kinds=st.permutations(list(KINDS)), count=st.integers(1, len(KINDS)), seed=st.integers(0, 999))
def test_only_the_gaps_change(container, kinds, count, seed):
    into, back = CONTAINERS[container]
    before = table_of(kinds[:count], seed)
    filled = Imputer(1, None, n_threads=1).fit_transform(table := into(before))
    assert type(filled) is type(table) and types_of(filled) == types_of(table)
    assert back(table).to_pydict() == before.to_pydict()
    for name, cells in before.to_pydict().items():
        found = back(filled).to_pydict()[name]
        assert all(new == old for new, old in zip(found, cells, strict=True) if old is not None), name
        assert found.count(None) == (5 if name in OTHERS else 0), name
        if name in CATEGORIES:
            assert set(found) == set(cells) - {None}
        elif name in NUMBERS:
            assert np.corrcoef([float(cell - found[0]) for cell in found], before["anchor"])[0, 1] > 0.9


@pytest.mark.parametrize("container", ["pandas", "polars"])
@pytest.mark.parametrize("make", [lingauss.FactorAnalysis, lingauss.MixturePPCA])
def test_the_other_estimators_keep_a_frames_types_too(container, make):
    into, back = CONTAINERS[container]
    before = table_of(NUMBERS, 0)
    model = make(1, 1, "diagonal") if make is lingauss.MixturePPCA else make(0)
    filled = model.set_output(transform=container).fit(into(before)).impute(into(before))
    assert types_of(filled) == types_of(into(before))
    for name, cells in before.to_pydict().items():
        pairs = zip(back(filled)[name].to_pylist(), cells, strict=True)
        assert all(new is not None and old in (new, None) for new, old in pairs), name


def test_arrays_keep_their_types_and_digits():
    numbers = np.array(table_of(["long"], 0).drop_null().to_pandas(types_mapper=NULLABLE.get).astype("int64"))
    hidden = np.zeros(numbers.shape, bool)
    hidden[:3, 1] = True
    for X in (np.ma.array(numbers, mask=hidden), np.where(hidden, None, numbers.astype(object))):
        filled = Imputer(1, None).fit_transform(X)
        assert filled.dtype == X.dtype and filled[~hidden].tolist() == numbers[~hidden].tolist()
        assert all(isinstance(cell, int) for cell in filled[hidden].tolist())
        assert abs(filled - numbers).max() < 50_000


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_blank_text_is_a_gap(make):
    level = np.sin(np.arange(ROWS))
    sides = np.where(level > 0, "up", "down").tolist()
    filled = Imputer(1, None).fit_transform(make({"level": level, "side": [sides[0], "", " ", *sides[3:]]}))
    assert np.asarray(filled["side"]).tolist() == sides


def test_a_dictionary_of_numbers_holds_categories():
    level = np.sin(np.arange(ROWS))
    codes = np.where(level > 0, 9, 1)
    table = pa.table({"level": level, "code": pa.array(codes, mask=np.arange(ROWS) == 1).dictionary_encode()})
    filled = Imputer(1, None).fit_transform(table)
    assert filled.schema == table.schema and filled["code"].to_pylist() == codes.tolist()


@pytest.mark.parametrize("make", [Imputer, lingauss.PPCA, lingauss.MixturePPCA, lingauss.JointBayesian])
def test_lazy_frames_and_the_widest_integers_are_taken(make):
    random = np.random.default_rng(0)
    labels = np.arange(120) // 4
    frame = (
        pd.DataFrame(random.normal(0, 90, (30, 3))[labels] + random.normal(0, 50, (120, 3)))
        .round()
        .add_prefix("x")
    )
    method = "transform" if make is lingauss.JointBayesian else "impute"
    frame.iloc[0, 0] = np.nan
    wanted = getattr(make().fit(frame, labels), method)(frame)
    wide = pl.from_pandas(frame).with_columns(pl.col("x1").cast(pl.Int128))
    for X in (wide, wide.lazy(), dd.from_pandas(frame, npartitions=3), pa.Table.from_pandas(frame)):
        model = make().fit(X, labels)
        assert_array_equal(model.feature_names_in_, frame.columns)
        found = getattr(model, method)(X)
        assert_allclose(found.cast(pl.Float64) if isinstance(found, pl.DataFrame) else found, wanted)


def test_a_128_bit_integer_keeps_its_digits():
    level = np.sin(np.arange(ROWS))
    cells = [None, *(2**100 + int(value * 2**90) + 1 for value in level[1:])]
    filled = Imputer(1, None).fit_transform(
        pl.DataFrame({"level": level, "long": pl.Series(cells, dtype=pl.Int128)})
    )
    assert filled["long"].dtype == pl.Int128 and filled["long"][1:].to_list() == cells[1:]
    assert abs(filled["long"][0] - 2**100) < 2**87
