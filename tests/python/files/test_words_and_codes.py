"""What an imputer takes for a gap, a word or a code in a file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lingauss._bridge.coding import TableCoding
from lingauss._data import ReadOptions, Source
from lingauss.cli import run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def last_column(text, **options):
    Path("t.csv").write_text(text)
    (block,) = Source(["t.csv"], ReadOptions(coding=TableCoding(), **options)).blocks()
    categories, values = block.categories.get(block.width - 1), block.values[:, -1]
    return categories.decode(values) if categories else values.tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,w\n1.5,NA\n,EU\n2,\n", ["NA", "EU", None]),
        ("x,w\n1.5,NA\nNA,EU\n2,N/A\n", [None, "EU", "N/A"]),
        ("x,w\n1.5,NaN\n,EU\n2,#N/A\n", [None, "EU", None]),
        ('"x","w"\n1.5,"NA"\n2,NA\n3,"EU"\n', ["NA", None, "EU"]),
        ('"x","w"\n"1.5","NA"\n"NA","EU"\n', [None, "EU"]),
        ("v,w\nyes,NA\nNA,no\nno,yes\n", [None, "no", "yes"]),
        ("x,w\n1.5,007\nNA,12\n2,NA\n", ["007", "12", None]),
        ("x,w\n1.5,9007199254740993\n2,9007199254740992\n", ["9007199254740993", "9007199254740992"]),
        ("x,w\n1.5,0\n2,10\n", [0, 10]),
        ("x,w\n1.5,07\n2,07.5\n", [7, 7.5]),
    ],
)
def test_a_cell_is_what_its_file_and_its_column_make_it(text, expected):
    assert last_column(text) == expected


def test_a_file_with_no_gap_to_go_by_keeps_its_na_and_says_so():
    text = "x,w\n1.5,NA\n2,EU\n"
    with pytest.warns(UserWarning, match="'NA' in 'w' is taken for a category.*--missing NA"):
        assert last_column(text) == ["NA", "EU"]
    assert last_column(text, missing=["NA"]) == [None, "EU"]


def test_parquets_categories_are_filled_in_their_own_types():
    group = np.arange(60) % 3
    x = 10 * group[:, None] + np.random.default_rng(0).normal(size=(60, 2))
    columns = {
        "area": pa.array(["NA", "EU", "nan"]),
        "code": pa.array(["007", "012", "7"], pa.large_string()),
        "grade": pa.DictionaryArray.from_arrays(
            pa.array([2, 0, 3], pa.int8()), ["9", "unused", "1", "4"], ordered=True
        ),
        "blob": pa.array([b"\xff", b"\x00a", b"b"]),
        "flag": pa.array([True, False, False]),
    }
    gaps = {name: np.arange(60) // 3 == at for at, name in enumerate(columns)}
    whole = {"a": x[:, 0], "b": x[:, 1], "tags": [[1], None] * 30}
    pq.write_table(
        pa.table(whole | {name: cells.take(group) for name, cells in columns.items()}), "whole.parquet"
    )
    pq.write_table(
        pa.table(
            whole | {name: cells.take(pa.array(group, mask=gaps[name])) for name, cells in columns.items()}
        ),
        "t.parquet",
    )
    assert run(["fill", "t.parquet", "-o", "f.parquet"]) == 0
    assert pq.read_table("f.parquet").equals(pq.read_table("whole.parquet"))


def test_pandas_categories_of_numbers_are_no_measurements():
    pd.DataFrame({"x": [1.5, 2, 3], "dose": pd.Categorical([5, 50, 5])}).to_parquet("t.parquet")
    (block,) = Source(["t.parquet"], ReadOptions(coding=TableCoding())).blocks()
    assert list(block.categories) == [1]
