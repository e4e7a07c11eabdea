import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lingauss
from lingauss._data import Source
from lingauss.cli import run

COMMAND = [sys.executable, "-m", "lingauss"]
NAMES = ["a", "b", "c", "d", "e"]


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    rows = random.normal(size=(120, 2)) @ random.normal(size=(2, 5)) + 0.3 * random.normal(size=(120, 5))
    rows[random.random(rows.shape) < 0.2] = np.nan
    return pd.DataFrame(rows.round(3), columns=NAMES)


@pytest.fixture(scope="module")
def model(frame):
    return lingauss.PPCA(2).fit(frame)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, frame, model):
    """Holds the model, and its table with the columns in another order among text."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lingauss._data.text.grid.TEXT_CELLS_AT_ONCE", 400)
    monkeypatch.setattr("lingauss.cli.commands.transform.BLOCK_BYTES", 2000)
    model.save("model")
    table = frame[NAMES[::-1]].assign(note="=1+1")
    table.insert(0, "id", [f"{row:03}" for row in range(len(frame))])
    table.to_csv("in.csv", index=False)
    return tmp_path


def call(line):
    return run(line.split())


def read(path, **options):
    """Before 3.1, pandas' parser of floats is not exact."""
    table = pd.read_csv(path, dtype={"id": str}, **options)
    texts = pd.read_csv(path, dtype=object, **options)
    return table.assign(**{name: texts[name].map(float) for name in table.select_dtypes(float)})


def test_impute_changes_only_the_gaps_even_over_its_own_input(folder, frame, model):
    before = [line.split(",") for line in (folder / "in.csv").read_text().splitlines()]
    assert call("impute model in.csv -o in.csv --std std.parquet") == 0

    after = [line.split(",") for line in (folder / "in.csv").read_text().replace("'=", "=").splitlines()]
    assert all(old in ("", new) for old, new in zip(np.ravel(before), np.ravel(after), strict=True))
    filled, deviations = model.impute(frame, return_std=True)
    assert_allclose(read("in.csv")[NAMES], filled.round(4), rtol=1e-12)
    assert set(read("in.csv")["note"]) == {"'=1+1"}
    assert_allclose(pd.read_parquet("std.parquet")[NAMES], deviations, rtol=1e-12)


def test_an_unmeasured_column_is_predicted(frame, model, capsys):
    frame[["a", "b", "c", "e"]].to_csv("in.csv", index=False)
    assert call("impute model in.csv -o out.csv") == 1
    assert "no column 'd'" in capsys.readouterr().err
    assert call("impute model in.csv -o out.csv --unmeasured d") == 0
    wanted = pd.DataFrame(model.impute(frame.assign(d=np.nan)), columns=NAMES)
    assert_allclose(read("out.csv")[NAMES], wanted.round(dict.fromkeys("abce", 4)), rtol=1e-12)


def test_a_transposed_table_is_imputed_in_place(frame, model):
    frame.rename(index="s{}".format).T.to_csv("in.csv")
    assert call("impute model in.csv --transpose -o out.csv") == 0
    result = pd.read_csv("out.csv", index_col=0)
    assert (list(result.index), result.columns[-1]) == (NAMES, "s119")
    assert_allclose(result.T, model.impute(frame).round(4), rtol=1e-10)


def test_draws_in_blocks_are_those_of_the_whole_table(frame, model):
    assert call("impute model in.csv --draws 3 --seed 7 -o out.csv") == 0
    result = read("out.csv")
    assert list(result["id"][:4]) == ["000", "000", "000", "001"]
    for number, table in enumerate(model.sample_missing(frame, 3, random_state=7), 1):
        assert_allclose(result[result["draw"] == number][NAMES], table.round(4), rtol=1e-12)


def test_transform_and_density_follow_the_other_columns(frame, model):
    assert call("transform model in.csv -o z.csv") == call("density model in.csv in.csv -o p.csv") == 0
    assert list(read("z.csv").columns) == ["id", "note", "z1", "z2"]
    assert_allclose(read("z.csv")[["z1", "z2"]], model.transform(frame), rtol=1e-10)
    assert_allclose(read("p.csv")["log_density"], np.tile(model.score_samples(frame), 2), rtol=1e-10)


def test_an_archive_keeps_its_keys_through_a_table(frame, model):
    assert call("impute model in.csv --key-column id -o x.ark") == call("transform model x.ark -o z.csv") == 0
    (block,) = Source(["z.csv"]).blocks()
    assert block.keys.tolist()[:2] == ["000", "001"]
    assert_allclose(block.values, model.transform(frame), rtol=1e-8)


def test_samples_in_blocks_are_those_of_one_call(model):
    assert call("sample model -n 130 --seed 3 -o s.csv") == call("sample model -n 130 --seed 3 -o s.npy") == 0
    assert_allclose(read("s.csv")[NAMES], model.sample(130, random_state=3), rtol=1e-12)
    assert_array_equal(np.load("s.npy"), read("s.csv"))


def test_the_loadings_are_written_under_the_columns_names(model):
    assert call("info model --loadings w.csv --raw-loadings raw.csv") == 0
    table = read("w.csv", index_col=0)
    assert (list(table.index), list(table.columns)) == (NAMES, ["z1", "z2"])
    assert_array_equal(table, model.standardized_loadings_)
    assert_array_equal(read("raw.csv", index_col=0), model.loadings_)


def test_a_joint_bayesian_model_samples_and_transforms(capsys):
    random = np.random.default_rng(1)
    labels = np.arange(200) // 4
    rows = 3 * random.normal(size=(50, 3))[labels] + random.normal(size=(200, 3))
    model = lingauss.JointBayesian().fit(rows, labels)
    model.save("model")
    np.save("x.npy", rows)

    assert call("transform model x.npy -o z.npy") == 0
    assert_allclose(np.load("z.npy"), model.transform(rows), rtol=1e-10)
    assert call("sample model -n 2002 --per-identity 4 -o s.csv") == 0
    drawn = read("s.csv")
    assert_array_equal(drawn["identity"], np.arange(2002) // 4)
    assert drawn["x1"].is_unique
    assert_allclose(drawn.groupby("identity").var().mean(), np.diag(model.within_covariance_), rtol=0.15)
    assert call("impute model x.npy -o out.csv") == 1
    assert "needs a model from fit ppca" in capsys.readouterr().err


@pytest.mark.parametrize(
    "ending",
    [
        "-o out.xls",
        "-o out",
        "-o out.csv --std ./out.csv",
        "-o - --draws 0",
        "-o - --encoding hex",
        "-o - --decimal x",
    ],
)
def test_a_wrong_call_has_status_2(ending):
    assert call(f"impute model in.csv {ending}") == 2


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_bad_last_row_leaves_no_output(folder, capsys):
    with (folder / "in.csv").open("a") as file:
        file.write("120,1,2,<LOD,4,5,x\n")
    before = contents(folder)
    assert call("impute model in.csv -o in.csv --std std.csv") == 1
    assert "in.csv, row 122, column 'c': '<LOD'" in capsys.readouterr().err
    assert contents(folder) == before


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npy"])
def test_a_full_disk_at_one_output_leaves_both_earlier_files(folder, suffix):
    assert call(f"impute model in.csv -o out.{suffix} --std std.ark") == 0
    before = contents(folder)
    # The archive of 20 rows fits under the limit, and the 600 draws do not.
    text = "".join((folder / "in.csv").read_text().splitlines(True)[:21])
    result = subprocess.run(
        [*COMMAND, "impute", "model", "-", "--draws", "30", "-o", f"out.{suffix}", "--std", "std.ark"],
        input=text,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "File too large" in result.stderr
    assert contents(folder) == before


def test_a_closed_pipe_ends_quietly():
    arguments = [*COMMAND, "sample", "model", "-n", "1000000", "-o", "-"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"a,b,c,d,e\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGHUP, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_write_leaves_the_earlier_file(folder, how):
    assert call("sample model -n 2 -o out.csv") == 0
    earlier, before = (folder / "out.csv").read_text(), contents(folder)
    with subprocess.Popen(
        [*COMMAND, "sample", "model", "-n", "100000000", "-o", "out.csv"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: [signal.signal(each, signal.SIG_DFL) for each in (signal.SIGINT, signal.SIGHUP)],
    ) as process:
        while process.poll() is None and not any(file.stat().st_size for file in folder.glob(".out.csv*")):
            time.sleep(0.01)
        process.send_signal(how)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode in (-how, 128 + how)
    assert (folder / "out.csv").read_text() == earlier
    assert how == signal.SIGKILL or contents(folder) == before


@pytest.mark.parametrize("source", ["file", "stalled pipe"])
def test_a_failure_leaves_no_thread_behind_to_abort_the_exit(folder, frame, source):
    """The model refuses the first block while later ones are being read, or awaited."""
    lines = "".join(f"k{i} [ 1 2 3 ]\n" for i in range(400_000)).encode()
    (folder / "x.ark").write_bytes(lines)
    code = (
        "import sys, threading, lingauss.cli as cli; print(cli.run(sys.argv[1:]), threading.active_count())"
    )
    data = ["x.ark"] * 3 if source == "file" else ["x.ark", "ark:-"]
    lingauss.PPCA(1).fit(frame.to_numpy()).save("model")
    command = [sys.executable, "-c", code, "density", "model", *data, "-o", "p.npy"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.wait(60) == 0
        assert process.stdout.read() == b"1 1\n"


def test_a_negative_fill_in_a_positive_column_is_warned_of_once(capsys):
    random = np.random.default_rng(0)
    level = random.uniform(1, 10, 200)
    table = pd.DataFrame({name: level + 0.1 * random.normal(size=200) for name in "abc"})
    lingauss.PPCA(1, keep_support=False).fit(table).save("model")
    for shift, count in [(0, 0), (-3, 1)]:
        (table + shift).assign(c=np.nan).to_csv("in.csv", index=False)
        assert call("impute model in.csv -o out.csv") == 0
        warnings = capsys.readouterr().err.splitlines()
        assert sum("column 'c'" in line and "negative" in line for line in warnings) == count
