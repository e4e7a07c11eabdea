import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from lingauss._core import Keys
from lingauss._data import Block, ReadOptions, Source, TableWriter


def fill_gaps(source, target, new_columns=None, **options):
    with TableWriter(str(target), new_columns) as writer:
        for block in Source([str(source)], ReadOptions(keep_other_columns=True, **options)).blocks():
            values = np.nan_to_num(block.values, nan=0.25)
            writer.write(block, values[:, :1] if new_columns else values, keep_observed=not new_columns)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (',a,b\n007,1.50,\n"x,y",NA,1e3\n', {}, ',a,b\n007,1.50,0.25\n"x,y",0.25,1e3\n'),
        ("T\n\na;note;b\n1,5; n ;\n", {"ignore_columns": ["note"]}, "a;note;b\n1,5;n;0,25\n"),
        ("b,note\n1,-3\n", {"columns": ["a", "b"], "unmeasured": ["a"]}, "b,note,a\n1,-3,0.25\n"),
        ("5,\n3,4\n", {}, "5,0.25\n3,4\n"),
        ("gene,s1,s2\ng1,1,\ng2,3,4\n", {"transpose": True}, "gene,s1,s2\ng1,1,0.25\ng2,3,4\n"),
        ("s1,s2\n1,\n3,4\n", {"transpose": True}, "s1,s2\n1,0.25\n3,4\n"),
        ("id,@a\n=1+1,-1\n'-x,+2\n", {"key_column": "id"}, "id,'@a\n'=1+1,-1\n'-x,+2\n"),
        ("a,id,z\n1,k,x\n", {"columns": ["a"], "new_columns": ["z"]}, "id,z,z_new\nk,x,1\n"),
        ("gene,s1,s2\ng1,1,2\n", {"transpose": True, "new_columns": ["z"]}, ",z\ns1,1\ns2,2\n"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*row 1 is taken for a title")
def test_results_are_written_among_the_inputs_cells(tmp_path, text, options, expected):
    path = tmp_path / "table.csv"
    path.write_text(text)
    fill_gaps(path, path, **options)
    assert path.read_text() == expected


def test_parquet_keeps_the_types_of_other_columns(tmp_path):
    path = tmp_path / "it's.parquet"
    frame = pd.DataFrame(
        {
            "a": np.array([0.1, np.nan], dtype="float32"),
            'when "x"': pd.to_datetime(["2024-03-01 10:00", None]).as_unit("us"),
            "n": [2**60 + 1, 2],
            "note": ["=A1\r\n,", None],
        }
    )
    frame.to_parquet(path)
    fill_gaps(path, path, columns=["a"])
    pd.testing.assert_frame_equal(pd.read_parquet(path), frame.fillna({"a": 0.25}))


@pytest.mark.parametrize("suffix", [".npy", ".parquet", ".csv"])
def test_a_transposed_table_goes_back_the_same_way(tmp_path, suffix):
    (tmp_path / "in.csv").write_text(",s1,s2,s3\ng1,1,,3\ng2,4,5,6\n")
    first, second = tmp_path / f"first{suffix}", tmp_path / f"second{suffix}"
    fill_gaps(tmp_path / "in.csv", first, transpose=True)
    fill_gaps(first, second, transpose=True)
    assert_array_equal(next(Source([str(second)]).blocks()).values, [[1, 0.25, 3], [4, 5, 6]])


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npy", ".xlsx"])
def test_a_failure_leaves_the_earlier_file(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), TableWriter(str(path)) as writer:
        writer.write(Block(np.ones((2, 2))), np.ones((2, 2)))
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(path.name, "earlier")]


@pytest.mark.parametrize("suffix", [".xlsm", ".npz"])
def test_some_formats_are_written_only_as_filled_copies(tmp_path, suffix):
    with pytest.raises(ValueError, match="only the filled copy"):
        TableWriter(str(tmp_path / f"out{suffix}"))


texts = st.text("ab7'\"=+-@,;.\t\r\n é名", min_size=1, max_size=6).filter(lambda text: text == text.strip())


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".npy", ".xlsx"])
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(data=st.data(), dtype=st.sampled_from([np.float32, np.float64]))
def test_every_format_round_trips(suffix, data, dtype):
    keys = data.draw(st.lists(texts, min_size=1, max_size=5))
    names = data.draw(
        st.lists(texts.filter(re.compile("[abé名]").search), min_size=1, max_size=4, unique=True)
    )
    numbers = st.floats(allow_infinity=False, width=np.finfo(dtype).bits)
    values = data.draw(arrays(dtype, (len(keys), len(names)), elements=numbers))
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "table" + suffix))
        with TableWriter(path, names) as writer:
            writer.write(Block(values, given_keys=Keys(keys)), values)
        source = Source([path])
        (block,) = source.blocks()
    assert_array_equal(block.values.astype(dtype), values)
    if suffix != ".npy":
        assert (source.columns, block.keys.tolist()) == (names, keys)
