"""A filled table is its input plus the fills, in each format and from one to another."""

import csv
import gzip
import io
import re
import sys
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from openpyxl.chart import LineChart, Reference

import lingauss
from lingauss._data import Block, ReadOptions, Source
from lingauss._data.editions import write_edition
from lingauss._data.writing.digits import FillDigits
from lingauss.cli import run

nan = np.nan
NAMES = ["a", "b", "c"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """With small pieces, so that every table is several."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lingauss._data.text.grid.TEXT_CELLS_AT_ONCE", 120)
    monkeypatch.setattr("lingauss._data.editions.text._CHARACTERS_AT_ONCE", 50)
    for module, size in (("editions.parquet", 900), ("formats.parquet", 2500), ("formats.arrays", 170)):
        monkeypatch.setattr(f"lingauss._data.{module}.BLOCK_BYTES", size)


def call(line):
    return run(line.split())


def measurements(seed, height=30):
    """Of two decimals, with gaps after the first row. The model is saved, and its fills are returned too."""
    random = np.random.default_rng(seed)
    rows = (20 * random.normal(size=(height, 1)) + 3 * random.normal(size=(height, 3))).round(2)
    rows[1:][random.random((height - 1, 3)) < 0.2] = nan
    rows[np.isnan(rows).all(axis=1), 0] = 1.25
    table = pd.DataFrame(rows, columns=NAMES)
    model = lingauss.PPCA(1).fit(table)
    model.save("model")
    return table, np.asarray(model.impute(table))


def edition(source, target, **options):
    """With 0.25 in every gap."""
    options = ReadOptions(**options)
    filled = ((block, np.nan_to_num(block.values, nan=0.25)) for block in Source([source], options).blocks())
    with lingauss._core.OutputFile(target) as output:
        write_edition(output, target, filled, options)


@pytest.mark.filterwarnings("ignore:.*taken for a title")
@pytest.mark.parametrize(
    ("text", "options"),
    [
        (',a,b\n007,1.50,<>\n"x,y",<NA>,1e3', {}),
        ("=== Run 7 ===\r\n\r\na;note;b\r1,5; n ;<>\n\n;;\n", {"key_column": "note"}),
        ('sep=;\na;b\n1;"<>"\n2; <NA> \n', {}),
        ("a,b\nmg,-x\n1.5,<>\nTotal,,\n", {"skip_rows": [range(2, 3), range(4, 5)]}),
        ('id,a,b\n"two\r\nlines, ""quoted""",<>,1.5\n5" disk,2,<>\n', {"key_column": "id"}),
        ('"a" "b"\n"r 1"   1.5  <NA>  \n  "r 2" <NA> 4\n', {}),
        (",a,,b,,\n,1.5,,<>,,\n,<>,,2\n", {}),
        ("T\n\ngene,note,s1,s2\ng1,x,1.5,<>\n\ng2,y,<>,4\n", {"transpose": True, "ignore_columns": ["note"]}),
        ("s1,s2\n1.5,<>\n3,4\n", {"transpose": True}),
        ('v,b\n"[1.0, <nan>]",1\n"[<nan> 2.5e+00\n]",<>\n', {}),
        ("a,b\n1.5,<-999.0>\n", {"missing": ["-999"]}),
        ("id,a\n+,-1\n-,+2\n+/-,-1e-3\n-5%,<>\n'=1,-1 000.5\n", {"key_column": "id"}),
    ],
)
def test_only_the_gaps_of_a_text_change(text, options):
    Path("t.csv").write_bytes(re.sub("<(.*?)>", r"\1", text).encode())
    edition("t.csv", "t.csv", **options)
    assert Path("t.csv").read_bytes().decode() == re.sub("<.*?>", "0,25" if ";" in text else "0.25", text)


@pytest.mark.parametrize(
    ("name", "text", "options", "expected"),
    [
        ("t.csv", 'id,@a\n=1+1,1\n"-2+3",\n', {"key_column": "id"}, "id,'@a\n'=1+1,1\n\"'-2+3\",0.25\n"),
        ("t.csv", 'a,b\n"1,5",\n', {}, 'a,b\n"1,5","0,25"\n'),
        ("t.csv", "a,b,c\n1.5,2,3\n,\n4,5,6\n", {}, "a,b,c\n1.5,2,3\n0.25,0.25,0.25\n4,5,6\n"),
        (
            "t.csv",
            "# x\nb,n\n1,-3\n",
            {"columns": ["a", "b"], "unmeasured": ["a"], "skip_rows": [range(1, 2)]},
            "# x\nb,n,a\n1,-3,0.25\n",
        ),
        ("t.csv", 'id,v\nk,"[1.5, 2]"\nl,\n', {"key_column": "id"}, 'id,v\nk,"[1.5, 2]"\nl,"[0.25, 0.25]"\n'),
        ("t.tsv", "id\ta\nx, y\t1.5\nz\t\n", {"key_column": "id"}, 'id,a\n"x, y",1.5\nz,0.25\n'),
        ("t.txt", "a\tb\n1,5\t\n", {}, "a;b\n1,5;0,25\n"),
    ],
)
def test_what_else_a_text_needs_to_hold_its_fills(name, text, options, expected):
    Path(name).write_text(text)
    edition(name, "out.csv", **options)
    assert Path("out.csv").read_text() == expected


WORDS = [
    "007",
    "NA",
    "+",
    "x;y",
    'say "hi"',
    "a, b",
    "two\nlines",
    "9007199254740993",
    "1.10",
    "Größe",
    "1E5",
]


@pytest.mark.filterwarnings("ignore:.*taken for a title")
@pytest.mark.parametrize("seed", range(30))
def test_any_dialect_comes_back_byte_for_byte(seed):
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    table, wanted = measurements(seed)
    delimiter, mark = pick((",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), ("|", "."))
    encoding = pick("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "utf-16-be", "shift_jis")
    words = [*WORDS[:-2], {"cp1251": "Москва", "shift_jis": "東京"}.get(encoding, "Größe")]
    gap, end, suffix = pick("", "NA", "NaN", "#N/A"), pick("\n", "\r\n", "\r"), pick(".csv", ".txt.gz")
    quoting, title, has_last_end = (
        pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
        pick("", f"Run 7{end}{end}"),
        pick(0, 1),
    )
    notes, is_transposed = [pick(*words) for _ in wanted], seed % 4 == 0

    def saved(gap_of):
        rows = [["id", *NAMES, "note"]]
        for at, (row, note) in enumerate(zip(table.to_numpy(), notes, strict=True)):
            rows.append(
                [f"s{at}", *(gap_of if np.isnan(x) else f"{x:.2f}".replace(".", mark) for x in row), note]
            )
        file = io.StringIO("\ufeff" * (encoding == "utf-16-be") + title, newline="")
        file.seek(0, io.SEEK_END)
        for row in zip(*rows, strict=True) if is_transposed else rows:
            line = io.StringIO(newline="")
            csv.writer(line, delimiter=delimiter, quoting=quoting).writerow(row)
            file.write(line.getvalue()[:-2] + end)
        return file.getvalue()[: None if has_last_end else -len(end)]

    pack, unpack = (gzip.compress, gzip.decompress) if suffix.endswith("gz") else (bytes, bytes)
    Path(f"t{suffix}").write_bytes(pack(saved(gap).encode(encoding)))
    assert call(f"impute model t{suffix} -o t{suffix}" + " --transpose" * is_transposed) == 0

    pattern = re.escape(saved("GAP")).replace("GAP", rf"(-?\d+(?:[{mark}]\d{{1,3}})?)")
    found = re.fullmatch(pattern, unpack(Path(f"t{suffix}").read_bytes()).decode(encoding))
    fills = wanted.T[table.isna().T] if is_transposed else wanted[table.isna()]
    assert_allclose([float(fill.replace(",", ".")) for fill in found.groups()], fills, atol=5.1e-4)


def test_a_pipe_comes_back_as_a_file_does(monkeypatch, capfd):
    measurements(0)[0].to_csv("t.csv", sep=";", decimal=",", lineterminator="\r\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("t.csv").read_bytes())))
    assert call("impute model - -o -") == call("impute model t.csv -o f.csv") == 0
    assert capfd.readouterr().out.encode() == Path("f.csv").read_bytes()


def test_draws_and_several_files_are_spelled_as_the_first_input():
    table, wanted = measurements(0)
    table.assign(Größe="é").to_csv("t.csv", sep=";", decimal=",", encoding="cp1252", lineterminator="\r\n")
    assert (
        call("impute model t.csv t.csv -o two.csv") == call("impute model t.csv --draws 2 -o draws.csv") == 0
    )
    for name in ("two.csv", "draws.csv"):
        assert Path(name).read_bytes().startswith(Path("t.csv").read_bytes().split(b"\r\n")[0])
        assert Path(name).read_bytes().count(b"\r\n") == 61 and b"." not in Path(name).read_bytes()
    found = pd.read_csv("two.csv", sep=";", decimal=",", encoding="cp1252")
    assert_allclose(found[NAMES], np.tile(wanted, (2, 1)), atol=5.1e-4)


@pytest.mark.parametrize(
    ("observed", "fill", "limit", "expected"),
    [
        ([41, 36, 12, 18, 115], 23.456, nan, 23.5),
        ([0.1 + 0.2, 1.25, 3, 4, 5], 2.34567, nan, 2.346),
        ([1.23e-9, 4.56e3, 7.89, 1e-3, 2.5], 1234.5678, nan, 1234.6),
        ([1.23e-9, 4.56e-9, 7.89e-9, 1e-9, 2e-9], 3.14159e-9, nan, 3.142e-9),
        ([1, 2, 3, 4, 5], 0.0004321, nan, 0.0004),
        ([0.9, 1.2, 3, 4, 5], 0.79962, 0.8, 0.7996),
        ([1 / 3, 2, 3, 4, 5], 2 / 3, nan, 2 / 3),
        ([1, 2, nan, nan, nan], 2 / 3, nan, 2 / 3),
    ],
)
def test_a_fill_has_one_digit_more_than_its_column(observed, fill, limit, expected):
    Path("t.csv").write_text("a\n1\n")
    values, limits = np.array([*observed, nan])[:, None], np.full((2, 6, 1), nan)
    limits[0, -1] = limit
    block, digits = (
        Block(values, limits=limits, layout=next(Source(["t.csv"]).blocks()).layout),
        FillDigits(1),
    )
    digits.learn(block)
    assert digits.rounded(block, np.nan_to_num(values, nan=fill))[-1, 0] == expected


MEASURED_TYPES = [pa.float64(), pa.float32(), pa.int16(), pa.int64(), pa.decimal128(30, 2), pa.string()]
OTHER_COLUMNS = {
    "id": pa.array([2**63 - 1 - row for row in range(30)]),
    "exact": pa.array([Decimal(f"{2**60 + row}.123") for row in range(30)]),
    "blob": pa.array([b"\xff\x00", None, b""] * 10),
    "tags": pa.array([["a"], [], None] * 10),
    "point": pa.array([{"x": 1, "y": "NA"}] * 30),
    "code": pa.array(["007", "NA", ""] * 10).dictionary_encode(),
    "when": pa.array(range(10**18, 10**18 + 30), pa.timestamp("ns", "Asia/Tokyo")),
}


def typed(column, kind):
    cells = [None if np.isnan(x) else f"{x:.0f}" if pa.types.is_integer(kind) else f"{x:.2f}" for x in column]
    return pa.array(cells).cast(kind)


@pytest.mark.parametrize("seed", range(8))
def test_parquet_keeps_every_type_and_observed_value(seed):
    table, _ = measurements(seed)
    kinds = [MEASURED_TYPES[(seed + 2 * column) % 6] for column in range(3)]
    columns = {name: typed(table[name], kind) for name, kind in zip(NAMES, kinds, strict=True)}
    given = pa.table(columns | OTHER_COLUMNS, metadata={"station": "7"})
    pq.write_table(given, "t.parquet", row_group_size=7, compression="zstd")
    given = pq.read_table("t.parquet")
    wanted = np.asarray(lingauss.load("model").impute(given.select(NAMES).to_pandas().astype(float)))
    for inputs in ("t.parquet", "t.parquet t.parquet"):
        assert call(f"impute model {inputs} -o f.parquet") == 0
        found = pq.read_table("f.parquet")[:30]
        assert found.schema.equals(given.schema, check_metadata=True)
        assert all(
            found[name].cast(pa.int64() if name == "when" else given[name].type).to_pylist()
            == given[name].cast(pa.int64() if name == "when" else given[name].type).to_pylist()
            for name in OTHER_COLUMNS
        )
        for name, kind, fills in zip(NAMES, kinds, wanted.T, strict=True):
            assert found[name].filter(given[name].is_valid()).equals(given[name].drop_null())
            step = 1 if pa.types.is_integer(kind) else 0.01 if pa.types.is_decimal(kind) else 1e-4
            assert_allclose(found[name].cast(pa.float64()), fills, atol=0.51 * step)


def test_parquet_keeps_its_vectors_and_takes_fills_in_a_column_of_nulls():
    vectors = pa.array([[1, None], None, [nan, 0.1]], pa.list_(pa.float32()))
    pq.write_table(pa.table({"v": vectors, "b": pa.nulls(3)}), "t.parquet")
    edition("t.parquet", "t.parquet")
    wanted = {"v": pa.array([[1, 0.25], [0.25, 0.25], [0.25, 0.1]], vectors.type), "b": [0.25] * 3}
    assert pq.read_table("t.parquet").equals(pa.table(wanted))


def test_draws_keep_parquets_vectors():
    table, _ = measurements(0)
    vectors = pa.array(table.to_numpy().tolist(), pa.list_(pa.float32()))
    pq.write_table(pa.table({"v": vectors}), "t.parquet")
    assert (
        call("fit ppca t.parquet --components 1 -o m")
        == call("impute m t.parquet --draws 1 -o f.parquet")
        == 0
    )
    found = pq.read_table("f.parquet")["v"]
    assert found.type == vectors.type
    assert_array_equal(np.where(table.isna(), nan, found.to_pylist()), vectors.to_pylist())


@pytest.mark.parametrize("dtype", ["<f2", "<f4", ">f8", "<i2", ">i8"])
@pytest.mark.parametrize(("order", "transpose"), [("C", False), ("F", False), ("C", True), ("F", True)])
def test_an_array_keeps_its_type_its_order_and_its_neighbours(dtype, order, transpose):
    array = np.arange(1, 78).reshape(11, 7).astype(dtype, order=order)
    array[0, 0] = 2**62 + 1 if dtype == ">i8" else 1
    array[1::2, 2::3] = -99
    np.save("t.npy", array)
    np.savez_compressed("t.npz", X=array, y=["other"])
    edition("t.npy", "t.npy", missing=["-99"], transpose=transpose)
    edition("t.npz:X", "t.npz", missing=["-99"], transpose=transpose)
    array[1::2, 2::3] = 0.25
    np.save("wanted.npy", array)
    assert (
        Path("t.npy").read_bytes()
        == zipfile.Path("t.npz", "X.npy").read_bytes()
        == Path("wanted.npy").read_bytes()
    )
    assert np.load("t.npz")["y"] == ["other"]


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_workbook_changes_in_its_gaps_alone():
    book = openpyxl.Workbook()
    sheet = book.create_sheet("data")
    for row in [["Batch 12"], [], ["a", "b", "c"], [None, 2, 3], [4, "NA", None], [], [None, None, 9]]:
        sheet.append([None, *row])
    sheet["B4"].number_format = sheet.column_dimensions["D"].number_format = "0.000"
    chart = LineChart()
    chart.add_data(Reference(sheet, 2, 4, 4, 7))
    sheet.add_chart(chart, "F2")
    book["Sheet"]["A1"] = "=SUM(data!B4:B7)"
    book.save("t.xlsx")
    edition("t.xlsx", "f.xlsx", sheet="data", skip_rows=[range(1, 2)])
    before, after = parts("t.xlsx"), parts("f.xlsx")
    assert list(before) == list(after)
    assert {name for name in before if before[name] != after[name]} <= {
        "xl/worksheets/sheet2.xml",
        "xl/workbook.xml",
    }
    sheet = openpyxl.load_workbook("f.xlsx")["data"]
    assert [row[1:] for row in sheet.values] == [
        ("Batch 12", None, None),
        (None,) * 3,
        ("a", "b", "c"),
        (0.25, 2, 3),
        (4, 0.25, 0.25),
        (0.25,) * 3,
        (0.25, 0.25, 9),
    ]
    assert sheet["B4"].number_format == sheet["D5"].number_format == "0.000"
    assert len(sheet._charts) == 1


@pytest.mark.parametrize(
    "respell",
    [
        lambda xml: xml.replace('"', "'").replace("><c", ">\n<c"),
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
        lambda xml: re.sub(r' r="\w+"', "", xml),
    ],
)
def test_a_sheet_is_edited_however_its_xml_is_spelled_and_keeps_its_formulas(respell):
    pd.DataFrame({"a": [1, "NA", 3], "b": [4, 5, 77]}).to_excel("plain.xlsx", index=False)
    with zipfile.ZipFile("t.xlsx", "w") as archive:
        for name, part in parts("plain.xlsx").items():
            xml = part.decode().replace('t="n"><v>77</v>', 't="e"><f>NA()</f><v>#N/A</v>')
            archive.writestr(name, respell(xml) if "worksheets/" in name else xml)
    with pytest.warns(UserWarning, match="the gaps in 'B4' are formulas' results"):
        edition("t.xlsx", "t.xlsx")
    assert list(openpyxl.load_workbook("t.xlsx").active.values) == [
        ("a", "b"),
        (1, 4),
        (0.25, 5),
        (3, "=NA()"),
    ]


def test_a_merged_cell_has_its_value_in_each_of_its_rows():
    book = openpyxl.Workbook()
    for row in [["Doses"], ["id", "a", "b"], ["k", 0, 1], [None, None, 2], ["l", 7], ["m", None, 3]]:
        book.active.append(row)
    for cells in ("A1:C1", "A3:A4", "B3:B4", "B5:C5"):
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    with pytest.warns(UserWarning, match="row 1 is taken for a title"):
        (block,) = Source(["t.xlsx"], ReadOptions(label_column="id")).blocks()
    assert block.labels.tolist() == ["k", "k", "l", "m"]
    assert_array_equal(block.values, [[0, 1], [0, 2], [7, 7], [nan, 3]])


def cells_of(path):
    """As text, by another program's reader."""
    if path.endswith(".csv"):
        return pd.read_csv(path, dtype=str, keep_default_na=False).to_dict("list")
    if path.endswith(".parquet"):
        return {name: list(map(str, cells)) for name, cells in pq.read_table(path).to_pydict().items()}
    return {
        name: list(map(str, cells))
        for name, *cells in zip(*openpyxl.load_workbook(path).active.values, strict=True)
    }


@pytest.mark.parametrize("source", [".csv", ".parquet", ".xlsx"])
@pytest.mark.parametrize("target", [".csv", ".parquet", ".xlsx"])
@pytest.mark.parametrize("seed", range(2))
def test_no_observed_value_changes_between_formats(source, target, seed):
    table, _ = measurements(seed)
    table["long"] = 2**53 + 1 + 2 * np.random.default_rng(seed).integers(10**12, size=30)
    model = lingauss.PPCA(1, standardize=True).fit(table)
    model.save("model")
    wanted = np.asarray(model.impute(table))[:, :3]
    table["note"] = np.random.default_rng(seed).choice(WORDS, 30)
    table["code"] = ["007", "012", "7"] * 10
    if source == ".xlsx":
        table.astype({"long": str}).to_excel("t.xlsx", index=False)
    else:
        getattr(table, f"to_{source[1:]}")(f"t{source}", index=False)
    assert call(f"impute model t{source} -o f{target}") == 0
    found = cells_of(f"f{target}")
    assert all(found[name] == list(map(str, table[name])) for name in ("long", "note", "code"))
    numbers = np.array([found[name] for name in NAMES], float).T
    assert_array_equal(np.where(table[NAMES].isna(), nan, numbers), table[NAMES])
    assert_allclose(numbers, wanted, atol=5.1e-4)


def test_long_integers_leave_an_array_whole_and_do_not_enter_one_as_doubles(capsys):
    array = np.array([[2**60 + 1 + 10**15 * row**2, row, row % 3] for row in range(9)])
    np.save("t.npy", array)
    assert call("fit ppca t.npy --components 1 --standardize -o m") == call("impute m t.npy -o f.csv") == 0
    assert_array_equal(pd.read_csv("f.csv"), array)
    assert call("fit ppca f.csv --components 1 --standardize -o m") == 0
    assert call("impute m f.csv -o f.npy") == 1
    assert f"the table has '{2**60 + 1}'" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")  # From pandas' call of calamine.
def test_results_go_to_a_workbook_whose_text_is_never_a_formula():
    table, _ = measurements(0)
    notes = ["=1+1", "a\x01b", "_x0041_", "<&>", " "] * 6
    table.assign(note=notes, n=range(30)).to_parquet("t.parquet")
    assert call("density model t.parquet -o f.xlsx") == 0
    found = pd.read_excel("f.xlsx", engine="calamine")
    assert found.note[:4].tolist() == notes[:4] and found.n.tolist() == list(range(30))
    assert_allclose(found.log_density, lingauss.load("model").score_samples(table), rtol=1e-12)
    assert openpyxl.load_workbook("f.xlsx").active["A2"].data_type == "s"


def test_a_transposed_table_changes_format_with_its_annotations():
    Path("t.csv").write_text("gene,code,s1,s2\na,007,1.5,\nb,012,2,3\nc,7,4,5\n")
    measurements(0)
    for target in ("f.xlsx", "f.parquet"):
        assert call(f"impute model t.csv --transpose --ignore-columns code -o {target}") == 0
        found = cells_of(target)
        assert list(found) == ["gene", "code", "s1", "s2"] and found["code"] == ["007", "012", "7"]
        assert list(map(float, found["s1"])) == [1.5, 2, 4] and np.isfinite(float(found["s2"][0]))


@pytest.mark.parametrize(
    "command",
    ["score m --enroll t.csv --test t.csv", "search m --gallery t.csv --probes t.csv", "cluster m t.csv"],
)
def test_scores_matches_and_clusters_go_to_a_workbook(command):
    random, y = np.random.default_rng(0), np.arange(24) // 3
    X = 3 * random.normal(size=(8, 3))[y] + random.normal(size=(24, 3))
    lingauss.JointBayesian().fit(X, y).save("m")
    pd.DataFrame(X, ["=1+1", *(f"{row:03}" for row in range(23))], NAMES).to_csv("t.csv")
    assert call(f"{command} -o f.csv") == call(f"{command} -o f.xlsx") == call(f"{command} -o f.xlsx") == 0
    wanted = pd.read_csv("f.csv").replace("'=1+1", "=1+1")
    pd.testing.assert_frame_equal(
        pd.read_excel("f.xlsx", engine="openpyxl", dtype=object).infer_objects(), wanted, check_dtype=False
    )


def test_parquets_numbers_in_text_are_written_as_numbers():
    measurements(0)
    pq.write_table(pa.table({"a": ["1,5", "2,25"], "b": [1, 2], "c": [Decimal("0.10"), None]}), "t.parquet")
    assert call("impute model t.parquet -o f.csv") == 0
    assert Path("f.csv").read_text().startswith("a,b,c\n1.5,1,0.1\n2.25,2,")
