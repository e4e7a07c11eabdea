import json
import os
import threading
from contextlib import nullcontext

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from lingauss._data import ReadOptions, Source, utf8_path

nan = np.nan
CLEAN = "id,Größe,µg\n007,1.5,-2\n7,,3.25\nNA,4,5\n"
VALUES = [[1.5, -2], [nan, 3.25], [4, 5]]


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return save


def read(*paths, **options):
    source = Source(paths, ReadOptions(**options))
    blocks = list(source.blocks())
    keys = [key for block in blocks for key in block.keys.tolist()]
    return source.columns, keys, np.concatenate([block.values for block in blocks])


def assert_reads_as_clean(path, **options):
    columns, keys, values = read(path, key_column="id", **options)
    assert (columns, keys) == (["Größe", "µg"], ["007", "7", "NA"])
    assert_array_equal(values, VALUES)


EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_FORMS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("3.25", '"3,25"'),
    "separator line": "sep=;\n" + EUROPEAN,
    "title": "Batch 12\n" + CLEAN,
    "title with commas": "Batch 12, March, lab B\n\n" + CLEAN,
    "padded title": "Batch 12;;\n;;\n" + EUROPEAN,
    "metadata": "Date,2024-03-01\nRun,4\n\n" + CLEAN,
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n  \n\n"),
    "rows of separators": ",,\n" + CLEAN.replace("\n7", "\n,,\n7") + ",,\n,,\n",
    "padded rows": CLEAN.replace("\n", ",,\n"),
    "empty first column": "".join("," + line for line in CLEAN.splitlines(True)),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n "),
    "quotes after spaces": CLEAN.replace(",Größe", ', "Größe"'),
    "NA": CLEAN.replace(",,", ",NA,"),
    "NaN": CLEAN.replace(",,", ",NaN,"),
    "typographic minus": CLEAN.replace("-", "−"),
    "full-width digits": CLEAN.replace("1.5", "１．５"),
    "aligned with spaces": "id   Größe  µg\n007  1.5    -2\n7    NA     3.25 \nNA   4      5\n",
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_table_reads_the_same_however_it_was_saved(save, form):
    has_title = "title" in form or form == "metadata"
    with pytest.warns(UserWarning, match="taken for a title") if has_title else nullcontext():
        assert_reads_as_clean(save(SAVED_FORMS[form]))


def test_a_path_is_not_a_pattern_and_its_extension_may_be_in_capitals(save, tmp_path):
    assert_reads_as_clean(save(CLEAN, "it's [1] *.CSV"))
    for name, value in [("it's 1.PARQUET", 1.0), ("it's [1].PARQUET", 2.0)]:
        pd.DataFrame({'a"b': [value]}).to_parquet(tmp_path / name)
    columns, _, values = read(str(tmp_path / "it's [1].PARQUET"))
    assert (columns, values.tolist()) == (['a"b'], [[2.0]])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("key", ["é", "°C‰€", "k±²³", "Müller"])
@pytest.mark.parametrize("rows_before", [0, 20_000])
def test_one_accent_settles_the_encoding(save, encoding, key, rows_before):
    text = "id,a\n" + "k,1\n" * rows_before + f"{key},2\n"
    path = save(text.encode(encoding))
    assert read(path, key_column="id")[1][-1] == key
    with utf8_path(path) as converted, open(converted, encoding="utf-8") as file:  # noqa: PTH123
        assert file.read() == text
        assert (converted == path) == (encoding == "utf-8")


@pytest.mark.parametrize(
    ("text", "options", "columns", "values"),
    [
        ('a\n1\n\n""\n2\n', {}, ["a"], [[1], [nan], [2]]),
        ("1.5,\n3,4\n", {}, None, [[1.5, nan], [3, 4]]),
        ("1,5;2,5\n3,1;4,2\n", {}, None, [[1.5, 2.5], [3.1, 4.2]]),
        (",0,1\n0,5,6\n", {}, ["0", "1"], [[5, 6]]),
        ("0,1,2,3\n7,5,6,1\n", {}, ["0", "1", "2", "3"], [[7, 5, 6, 1]]),
        ("400,402,404\n.3,.1,.2\n", {"header": True}, ["400", "402", "404"], [[0.3, 0.1, 0.2]]),
        ("id,400,402\nk,1,2\n", {"key_column": "id"}, ["400", "402"], [[1, 2]]),
        ("k,5,2\nl,3,4\n", {"header": False, "key_column": "1"}, None, [[5, 2], [3, 4]]),
        ('"a" "b"\n"r 1" 1 2\n"r 2" 3 4\n', {}, ["a", "b"], [[1, 2], [3, 4]]),
        ("a;b\n1,234;2\n", {"decimal": ","}, ["a", "b"], [[1.234, 2]]),
        ("a;b\n1,234;2\n", {"decimal": "."}, ["a", "b"], [[1234, 2]]),
        ("a;b\n1,234;2,5\n", {}, ["a", "b"], [[1.234, 2.5]]),
        ("a;b\n1.234,5;1 000\n", {}, ["a", "b"], [[1234.5, 1000]]),
        ("a,b\n1.234,2\n", {}, ["a", "b"], [[1.234, 2]]),
        ("a\n1,5\n2,5\n", {"delimiter": ";"}, ["a"], [[1.5], [2.5]]),
        ("a,b,c\n<LOD,-999.0,1\n", {"missing": ["<LOD", "-999"]}, ["a", "b", "c"], [[nan, nan, 1]]),
        ("a;b\nn.d.;1,5\n", {"missing": ["n.d."]}, ["a", "b"], [[nan, 1.5]]),
        ("a,note,b\n1,x,2\n", {"ignore_columns": ["note"]}, ["a", "b"], [[1, 2]]),
        ("b,note,a\n1,x,2\n", {"columns": ["a", "b"]}, ["a", "b"], [[2, 1]]),
        ("b,c\n1,x\n", {"columns": ["a", "b", "c"], "unmeasured": ["a", "c"]}, list("abc"), [[nan, 1, nan]]),
        ("gene,s1,s2\ng1,1,2\ng2,3,\n", {"transpose": True}, ["g1", "g2"], [[1, 3], [2, nan]]),
        ("s1,s2\n1,2\n3,4\n", {"transpose": True}, None, [[1, 3], [2, 4]]),
    ],
)
def test_tables_of_other_shapes(save, text, options, columns, values):
    found_columns, _, found_values = read(save(text), **options)
    assert found_columns == columns
    assert_array_equal(found_values, values)


@pytest.mark.parametrize(
    ("text", "warning", "columns", "values"),
    [
        ("a,b\n1,2\n,\n3,4\n,\n", "empty rows at its end", ["a", "b"], [[1, 2], [nan, nan], [3, 4]]),
        ("# from savetxt\n1e0 5e0\n3e0 4e0\n", "row 1 is taken for a title", None, [[1, 5], [3, 4]]),
    ],
)
def test_rows_that_are_left_out_are_named(save, text, warning, columns, values):
    with pytest.warns(UserWarning, match=warning):
        test_tables_of_other_shapes(save, text, {}, columns, values)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        ("a,b\n", {}, "no rows of data"),
        ("T\n\na,b\n1,2\n3,n.d.\n", {}, r"row 5, column 'b': 'n.d.' is not a number.*--missing n.d.$"),
        ("a,b\n1,2020_01\n", {}, "'2020_01' is not a number"),
        ("a,b\n1,-Inf\n", {}, "row 2, column 'b': '-Inf' is infinite"),
        ("a,b\n1,1e999\n", {}, "is infinite"),
        ("a;b\n1,234;2\n", {}, "'1,234' can be read two ways.*--decimal"),
        ("a;b\n1.234;2\n", {}, "'1.234' can be read two ways"),
        ('a,b\n2.5,"1,234"\n', {}, "can be read two ways"),
        ("a;b\n1,5;2.5\n", {}, "'2.5' does not have the table's decimal mark"),
        ("a\n1,5\n2,5\n", {}, "row 2 has 2 cells where the table has 1.*--delimiter"),
        ("a,b\n1,2\n3\n4,5\n", {}, "row 3 has 1 cell where"),
        ("a,b\n1,2\n3,4,5\n6,7\n", {}, "row 3 has 3 cells"),
        ("a,b\n1.5,2,3\n4.5,5,6\n", {}, "row 2 has 3 cells"),
        ('a,id\n1,"k\n2,l\n', {"key_column": "id"}, "row 2: a quote is opened"),
        ("400,402,404\n.3,.1,.2\n", {}, "--header or --no-header"),
        ("1,n.d.,3\n4,5,6\n", {}, "--header or --no-header"),
        ('v\n"[1.5 2 ... 3]"\n', {}, "row 2 has a vector that was cut short"),
        ("v\tb\n" + "[1.5, 2]\t1\n" * 10 + "[1.5]\t1\n", {}, "row 12, column 1 is no vector of 2 numbers"),
        ('k,"[1.5, 2]"\nl,"[2.5, 3]"\n', {}, "--header or --no-header"),
        ("a,a\n1,2\n", {}, "2 columns named 'a'"),
        ("a,,b\n1,2,3\n", {}, "column 2 has cells but no name"),
        ("a,b\n1,2\n", {"key_column": "id"}, "no column 'id'.*Its columns are 'a', 'b'"),
        ("a,b\n1,2\n", {"ignore_columns": ["c"]}, "no column 'c'"),
        ("a,b\n1,2\n", {"columns": ["a", "c"]}, "no column 'c'.*--unmeasured"),
        ("a,b\n1,2\n", {"columns": ["a", "b"], "unmeasured": ["x"]}, "--unmeasured names 'x'"),
        ("1,2\n", {"columns": ["a", "b", "c"]}, "2 columns without names, and the model 3"),
        ("who,a\n,1\n", {"label_column": "who"}, "row 2, column 'who' is empty"),
        ("id,a\n" + "k" * 5000 + ",1\n", {"key_column": "id"}, "may have 4096 bytes"),
        ("g,s1,s2\ng1,1,x\n", {"transpose": True}, "row 'g1', column 3: 'x'"),
        (CLEAN.encode("utf-16-le"), {}, "--encoding"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "is not utf-8 text"),
        ("1," * 1_000_001, {}, "the limit for its format is 1,000,000"),
    ],
    ids=lambda value: str(value)[:30],
)
@pytest.mark.filterwarnings("ignore:.*row 1 is taken for a title")
def test_bad_tables_are_refused_with_their_place(save, text, options, message):
    with pytest.raises(ValueError, match=f"table.csv.*{message}"):
        read(save(text), **options)


def test_files_are_matched_by_name_and_their_rows_counted_on(save):
    first = save("a,b\n1,2\n", "1.csv")
    _, keys, values = read(first, save("b;a\n4;3\n", "2.csv"))
    assert (keys, values.tolist()) == (["0", "1"], [[1, 2], [3, 4]])
    with pytest.raises(ValueError, match="3.csv and .*1.csv differ in the columns 'b', 'c'"):
        read(first, save("a,c\n1,2\n", "3.csv"))
    with pytest.raises(ValueError, match="4.csv has 3 columns where .*1.csv has 2"):
        read(first, save("1,7,3\n", "4.csv"))


def test_a_workbook_reads_as_its_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the batch"])
    data = book.create_sheet("Data")
    for row in [["Batch 12"], [], ["id", "Größe", "µg"], ["007", 1.5, -2], [7, None, "3.25"], ["NA", 4, 5]]:
        data.append([None, *row])
    other = book.create_sheet("Other")
    for row in [[], [], ["a", "b"], [1, 2], [3, "n.d."]]:
        other.append(row)
    path = str(tmp_path / "book.xlsx")
    book.save(path)

    with pytest.warns(UserWarning, match="row 1 is taken for a title"):
        assert_reads_as_clean(path, sheet="Data")
    with pytest.warns(UserWarning, match="title"), pytest.warns(UserWarning, match="reading 'Data'"):
        assert_reads_as_clean(path)
    with pytest.raises(ValueError, match="row 5, column 'b': 'n.d.'"):
        read(path, sheet="Other")
    with pytest.raises(ValueError, match="no sheet 'data'"):
        read(path, sheet="data")


@pytest.mark.parametrize(
    ("place", "cell", "message"),
    [
        ("C3", "#DIV/0!", "row 3, column 'b': '#DIV/0!' is not a number"),
        ("C3", "=B3/2", "row 3, column 'b': '#UNCALCULATED' is not a number"),
        ("XFD1048576", 1, "the limit is 20,000,000 cells"),
    ],
)
def test_a_workbooks_faulty_cells_are_not_taken_for_gaps(tmp_path, place, cell, message):
    book = openpyxl.Workbook()
    for row in [["a", "b"], [1, 2], [3, 4]]:
        book.active.append([None, *row])
    book.active[place] = cell
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(ValueError, match=message):
        read(str(tmp_path / "book.xlsx"))


def test_doubtful_readings_come_with_a_warning(save):
    with pytest.warns(UserWarning, match="row 4 is named 'Total'"):
        read(save("id,a\nk,1\nl,2\nTotal,3\n"), key_column="id")
    with pytest.warns(UserWarning, match="taking 'MG' for 'Mg'"):
        columns, _, values = read(save("MG,Co,CO\n1,2,3\n"), columns=["CO", "Mg"])
    assert (columns, values.tolist()) == (["CO", "Mg"], [[3, 1]])


def test_parquet_keeps_nulls_keys_and_precision(tmp_path):
    path = str(tmp_path / "table.parquet")
    frame = pd.DataFrame(VALUES, columns=["Größe", "µg"], index=["007", "7", "NA"])
    frame.rename_axis("id").to_parquet(path)
    assert_reads_as_clean(path)

    frame.astype("float32").to_parquet(path)
    _, keys, values = read(path)
    assert (keys, values.dtype) == (["007", "7", "NA"], np.float32)

    pd.DataFrame({"n": pd.array([1, None]), "v": [[1.0, 2.0], [3.0, 4.0]]}).to_parquet(path)
    columns, _, values = read(path)
    assert columns == ["n", "v_0", "v_1"]
    assert_array_equal(values, [[1, 1, 2], [nan, 3, 4]])

    for cell, message in [("<LOD", ": '<LOD' is not a number"), (np.inf, " is infinite")]:
        pd.DataFrame({"a": [None, cell]}).to_parquet(path)
        with pytest.raises(ValueError, match=f"row 2, column 'a'{message}"):
            read(path)


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "<i2"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("transpose", [False, True])
def test_arrays_of_any_layout_come_in_blocks(tmp_path, monkeypatch, dtype, order, transpose):
    monkeypatch.setattr("lingauss._data.formats.arrays.BLOCK_BYTES", 100)
    array = np.arange(77).reshape(11, 7).astype(dtype, order=order)
    np.save(tmp_path / "x.npy", array)
    values = read(str(tmp_path / "x.npy"), transpose=transpose)[2]
    assert values.dtype == (np.float32 if dtype == "<f4" else np.float64)
    assert_array_equal(values, array.T if transpose else array)


def test_damaged_binary_files_are_refused(save, tmp_path):
    path = tmp_path / "x.npy"
    for array, message in [
        ([1.0], "two dimensions"),
        ([[None]], "real numbers"),
        ([[1, np.inf]], "column 1"),
    ]:
        np.save(path, np.array(array))
        with pytest.raises(ValueError, match=message):
            read(str(path))
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (2**40, 9)}
        )
    with pytest.raises(ValueError, match="cut short"):
        read(str(path))
    for name in ["y.npy", "y.parquet", "y.xlsx", "y.xls"]:
        with pytest.raises(ValueError, match=name):
            read(save(CLEAN, name))


@pytest.mark.parametrize("kept_bytes", [0, 100, 1 << 20])
def test_a_pipe_can_be_read_again_after_a_look_at_its_start(tmp_path, monkeypatch, kept_bytes):
    monkeypatch.setattr("lingauss._data.store.KEPT_BYTES", kept_bytes)
    monkeypatch.setattr("lingauss._data.text.grid.TEXT_CELLS_AT_ONCE", 10)
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    text = "who,a\n" + "".join(f"p{row % 7},{row}\n" for row in range(50))
    threading.Thread(target=pipe.write_text, args=[text], daemon=True).start()

    source = Source([str(pipe)], ReadOptions(label_column="who"))
    assert len(next(source.blocks()).values) < 50
    for _ in range(2):
        blocks = list(source.blocks())
        assert_array_equal(np.concatenate([block.values[:, 0] for block in blocks]), range(50))
        assert [label for block in blocks for label in block.labels.tolist()] == [
            f"p{r % 7}" for r in range(50)
        ]


def test_a_failed_pass_is_not_mistaken_for_the_end(save):
    source = Source([save("a\n1\n", "1.csv"), save("a\n1\nx\n", "2.csv")])
    for _ in range(2):
        with pytest.raises(ValueError, match="'x' is not a number"):
            list(source.blocks())


PRINTED_VECTORS = {
    "list": lambda row: str(row.tolist()),
    "JSON": lambda row: json.dumps(row.tolist(), separators=",:"),
    "NumPy's str": str,
    "NumPy's repr": lambda row: repr(row.astype(np.float32)),
    "NumPy's scalars": lambda row: str(list(row)),
    "one row of a matrix": lambda row: str(row[None]),
}


@pytest.mark.parametrize("form", PRINTED_VECTORS)
@pytest.mark.parametrize("delimiter", ",\t")
def test_a_column_of_vectors_is_that_many_columns(save, form, delimiter):
    rows = np.random.default_rng(0).normal(size=(12, 600)).round(3)
    rows[3, 5], rows[4] = nan, nan
    cells = [None if np.isnan(row).all() else PRINTED_VECTORS[form](row) for row in rows]
    path = save(pd.DataFrame({"id": range(12), "v": cells, "n": 1}).to_csv(index=False, sep=delimiter))
    columns, _, values = read(path, selected=["v"])
    assert columns == [f"v_{element}" for element in range(600)]
    assert_array_equal(values, rows)
    assert read(path, ignore_columns=["v"])[0] == ["id", "n"]
