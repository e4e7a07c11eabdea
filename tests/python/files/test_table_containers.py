"""Parquet, workbooks, gzip and NumPy's files as other programs write them, through the commands."""

import gzip
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lingauss
from lingauss._data import ReadOptions, Source
from lingauss.cli import run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    values = random.normal(size=(48, 1)) * [1, 2, 3, 4] + 0.3 * random.normal(size=(48, 4))
    return pd.DataFrame((20 + values).round(2), columns=["Co", "CO", "a.b", "a"])


def call(line):
    return run(line.split())


def assert_fits(data, expected):
    assert call(f"fit ppca {data} --components 1 -o m") == 0
    assert_allclose(lingauss.load("m").mean_, np.mean(np.asarray(expected), axis=0), rtol=1e-9)


INDEXES = {
    "counting": pd.RangeIndex(48),
    "slice": pd.RangeIndex(10, 106, 2),
    "named range": pd.RangeIndex(48, name="run"),
    "numbers": pd.Index(np.arange(48) ** 2),
    "named numbers": pd.Index(np.arange(48) ** 2, name="run"),
    "Dask's": pd.Index(np.arange(48) % 7, name="__null_dask_index__"),
    "words": pd.Index([f"s{i}" for i in range(48)]),
    "dates": pd.DatetimeIndex(pd.date_range("2024-03-01", periods=48, tz="UTC", name="day"), freq=None),
    "levels": pd.MultiIndex.from_product([range(8), list("abcdef")], names=[None, "piece"]),
}


@pytest.mark.parametrize("kind", INDEXES)
def test_a_frames_index_is_not_fitted_and_comes_back(table, kind):
    table.index = INDEXES[kind]
    table.to_parquet("t.parquet")
    assert_fits("t.parquet", table)
    assert list(lingauss.load("m").feature_names_in_) == list(table.columns)
    assert call("impute m t.parquet -o filled.parquet") == call("density m t.parquet -o p.parquet") == 0
    pd.testing.assert_frame_equal(pd.read_parquet("filled.parquet"), table)
    pd.testing.assert_index_equal(pd.read_parquet("p.parquet").index, table.index, exact="equiv")
    assert (
        call("impute m t.parquet -o filled.csv --draws 2")
        == call("impute m t.parquet -o d.parquet --draws 2")
        == 0
    )
    repeated = pd.RangeIndex(96) if kind == "counting" else table.index.repeat(2)
    pd.testing.assert_index_equal(pd.read_parquet("d.parquet").index, repeated, exact="equiv")
    assert pd.read_csv("filled.csv").shape == (96, 5 + table.index.nlevels * (kind != "counting"))


def test_other_types_pass_through_parquet(table):
    others = {
        "site": pd.Categorical(["north", "south"] * 24, ordered=True),
        "n": pd.array([1, None] * 24, dtype="Int16"),
        "took": pd.to_timedelta(np.arange(48), unit="s"),
        "ok": np.arange(48) % 2 == 0,
    }
    table.assign(**others).to_parquet("t.parquet")
    assert_fits("t.parquet --columns Co,CO,a*", table)
    assert call("impute m t.parquet -o filled.parquet") == 0
    pd.testing.assert_frame_equal(pd.read_parquet("filled.parquet"), pd.read_parquet("t.parquet"))


def test_a_transposed_frame_keeps_its_index_and_annotations(table):
    turned = table.rename(index="s{}".format).T.rename_axis("gas")
    turned.insert(1, "mass", [59, 28, 1, 2])
    turned.to_parquet("t.parquet")
    turned.to_csv("t.csv")
    for suffix in ("parquet", "csv"):
        assert_fits(f"t.{suffix} --transpose --ignore-columns mass", table)
        assert call(f"impute m t.{suffix} --transpose --columns s[0-9]* -o filled.{suffix}") == 0
    pd.testing.assert_frame_equal(pd.read_parquet("filled.parquet"), turned)
    assert Path("filled.csv").read_text() == Path("t.csv").read_text()


def test_a_folders_parts_are_read_in_their_order(table):
    Path("t.parquet").mkdir()
    for part in range(13):
        table[4 * part : 4 * part + 4].to_parquet(f"t.parquet/part.{part}.parquet")
    for name in ("_SUCCESS", "_metadata", ".part.0.parquet"):
        Path("t.parquet", name).write_text("not a part")
    assert_fits("t.parquet", table)
    assert call("impute m t.parquet -o filled.csv") == 0
    pd.testing.assert_frame_equal(pd.read_csv("filled.csv"), table)


def test_a_partitions_column_is_a_label_and_no_measurement(table):
    table.assign(batch=np.arange(48) // 4).to_parquet("parts", partition_cols=["batch"], index=False)
    assert_fits("parts", table)
    blocks = Source(["parts"], ReadOptions(label_column="batch")).blocks()
    assert [label for block in blocks for label in block.labels.tolist()] == [str(i // 4) for i in range(48)]


@pytest.mark.parametrize("name", ["t.data", "t.DAT", "t.csv.gz", "t.tsv.GZ", "t.gz"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_text_under_other_names(table, name, encoding):
    text = table.add_prefix("µ").to_csv(index=False).encode(encoding)
    Path(name).write_bytes(gzip.compress(text) if name.lower().endswith("gz") else text)
    assert_fits(name, table)
    assert call(f"impute m {name} -o filled.csv.gz") == 0
    pd.testing.assert_frame_equal(pd.read_csv("filled.csv.gz", encoding=encoding), table.add_prefix("µ"))


def test_a_gzip_file_that_is_cut_short_is_refused(table, capsys):
    Path("t.csv.gz").write_bytes(gzip.compress(table.to_csv().encode())[:-20])
    assert call("fit ppca t.csv.gz -o m") == 1
    assert "t.csv.gz is not a whole gzip file" in capsys.readouterr().err


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_inside_an_npz(table, save, capsys):
    X = table.to_numpy()
    save("t.npz", C=np.ascontiguousarray(X), F=np.asfortranarray(X))
    save("one.npz", X)
    for data in ("t.npz:C", "t.npz:F", "one.npz"):
        assert_fits(data, X)
    assert_fits("t.npz:C --transpose", X.T)
    assert call("fit ppca t.npz -o m") == 1
    assert "t.npz holds 'C', 'F'; name one as t.npz:NAME" in capsys.readouterr().err


@pytest.mark.parametrize("kind", [int, float, "U", "S", "column"])
def test_labels_in_an_array(table, kind, monkeypatch, capsys):
    monkeypatch.setattr("lingauss._data.formats.arrays.BLOCK_BYTES", 200)
    y = np.arange(48) % 12
    X = table.to_numpy() + 3 * np.random.default_rng(1).normal(size=(12, 4))[y]
    labels = np.char.add("Dr ", y.astype(str)).astype(kind) if kind in ("U", "S") else y
    labels = y[:, None] if kind == "column" else labels.astype(kind)
    np.savez("t.npz", X=X, y=labels, short=labels[1:])
    np.save("y.npy", labels)
    for source in ("t.npz:y", "y.npy"):
        assert call(f"fit joint-bayesian t.npz:X --labels {source} -o m") == 0
        expected = lingauss.JointBayesian().fit(X, y).log_likelihood_
        assert lingauss.load("m").log_likelihood_ == pytest.approx(expected, rel=1e-7)
    assert call("fit joint-bayesian t.npz:X --labels t.npz:short -o m") == 1
    assert "t.npz:short has 47 labels, but t.npz:X has 48 rows" in capsys.readouterr().err


RESPELLINGS = {
    "other order": lambda xml: re.sub(r'<c r="(\w+)"([^>]*?) t="e"', r'<c t="e"\2 r="\1"', xml),
    "single quotes": lambda xml: xml.replace('"', "'"),
    "line breaks": lambda xml: xml.replace("><", ">\n<").replace("<c ", "<c\n"),
    "prefix": lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
    "no places": lambda xml: re.sub(r' r="\w+"', "", xml),
}


@pytest.mark.parametrize("form", RESPELLINGS)
def test_an_error_cell_is_found_however_its_xml_is_spelled(table, form, capsys):
    table.astype(object).mask(np.eye(48, 4, -3) * [0, 0, 1, 0] > 0, "#DIV/0!").to_excel(
        "plain.xlsx", index=False
    )
    with zipfile.ZipFile("plain.xlsx") as source, zipfile.ZipFile("t.xlsx", "w") as target:
        for name in source.namelist():
            xml = source.read(name).decode()
            target.writestr(name, RESPELLINGS[form](xml) if "worksheets/" in name else xml)
    assert call("fit ppca t.xlsx -o m") == 1
    assert "row 7, column 'a.b': '#DIV/0!' is not a number" in capsys.readouterr().err


@pytest.mark.parametrize("code", [-200, -np.inf, "n.d."])
def test_a_model_remembers_its_codes_for_a_gap(table, code, capsys):
    gaps = table.mask(np.random.default_rng(1).random(table.shape) < 0.1)
    gaps.to_csv("t.csv", index=False, na_rep=str(code))
    assert call(f"fit ppca t.csv --components 1 --missing={code} -o m") == 0
    model = lingauss.load("m")
    expected = lingauss.PPCA(1).fit(gaps).impute(gaps)
    assert call("impute m t.csv -o filled.csv") == call("info m --json") == 0
    assert json.loads(capsys.readouterr().out)["reading"] == {"missing": [str(code)]}
    assert_allclose(pd.read_csv("filled.csv"), np.round(expected, 3), rtol=1e-9)
    if code != "n.d.":
        gaps.fillna(code).to_parquet("t.parquet")
        assert call("impute m t.parquet -o filled.npy") == 0
        assert_allclose(np.load("filled.npy"), expected, rtol=1e-9)
        assert_allclose(model.impute(gaps.fillna(code)), expected, rtol=1e-9)
    assert model.fit(table).impute(table.assign(a=-200.0))[0, 3] == -200


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.npy", "t.txt"])
def test_empty_columns_are_skipped_counted_and_written_back(table, name, capsys):
    wide = table.assign(never=np.nan, zero=0.0)[["never", "Co", "CO", "zero", "a.b", "a"]]
    wide.to_csv("t.csv", index=False)
    wide.to_parquet("t.parquet")
    np.save("t.npy", wide)
    np.savetxt("t.txt", wide)
    assert call(f"fit ppca {name} -o m") == 1
    assert "--skip-empty-columns" in capsys.readouterr().err
    assert_fits(f"{name} --skip-empty-columns --missing 0", table)
    assert "left out 2 columns with nothing observed" in capsys.readouterr().err
    assert call(f"impute m {name} -o {name}") == 0
    (block,) = Source([name]).blocks()
    assert_array_equal(block.values[:, [0, 1, 2, 4, 5]], wide.drop(columns="zero"))


def test_a_row_of_zeros_is_named_by_its_key(table, capsys):
    y = np.arange(48) // 4
    table += 3 * np.random.default_rng(1).normal(size=(12, 4))[y]
    lingauss.JointBayesian().fit(table, y).save("m")
    table.loc[5] = 0
    table.rename(index="s{}".format).to_csv("t.csv")
    assert call("score m --enroll t.csv --test t.csv -o scores") == 0
    assert re.search("warning: .*t.csv: the key 's5'.* zero", capsys.readouterr().err)
