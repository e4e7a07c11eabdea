"""Fits, scores and imputations on Dask: on its local scheduler, and on worker processes on 127.0.0.1."""

import os
import re
import signal
import socket
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import lingauss
from lingauss import cli, distributed
from lingauss._bridge.arrays import LabelNumbers
from lingauss._dask import task_graph
from lingauss._dask.partitions import _label_numbers
from lingauss._data.formats import arrays
from stream_cases import (
    assert_same_fit,
    command_with_a_bad_row,
    estimator,
    every_estimator,
    labelled_rows,
    with_and_without_gaps,
)

NAMES = list("abcdefgh")
#: Uneven, with an empty chunk, a single row, split columns, and enough parts for two levels of merging.
CHUNKS = ((1, 0, 99, *[30] * 10), (3, 5))


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as running:
        yield running


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected


@pytest.fixture
def death(tmp_path, monkeypatch):
    """The worker that starts the 20th block of a fit is killed there. Gives the file that it leaves."""
    calls, note = tmp_path / "calls", tmp_path / "killed"

    def gather(*arguments):
        from lingauss._dask.task_graph import _gather  # A worker's own is not patched.

        with calls.open("ab", buffering=0) as file:
            file.write(b".")
            if file.tell() == 20:
                note.touch()
                os.kill(os.getpid(), signal.SIGKILL)
        return _gather(*arguments)

    monkeypatch.setattr(task_graph, "_gather", gather)
    return note


def as_frame(X, partitions=3):
    return dd.from_pandas(pd.DataFrame(X, columns=NAMES), npartitions=partitions)


@every_estimator
@with_and_without_gaps
def test_any_chunks_on_the_local_scheduler(kind, gaps):
    X, y = labelled_rows(gaps)
    model = estimator(kind)
    assert distributed.fit(model, da.from_array(X, CHUNKS), da.from_array(y, 77)) is model
    assert_same_fit(model, estimator(kind).fit(X, y), X)


@every_estimator
def test_on_worker_processes(client, kind):
    X, y = labelled_rows(
        gaps=kind != "FactorAnalysis"
    )  # With gaps it takes the same passes as PPCA, but many more.
    fitted = distributed.fit(estimator(kind), da.from_array(X, (150, 5)), da.from_array(y, 77))
    assert_same_fit(fitted, estimator(kind).fit(X, y), X)


def test_a_verifier_tunes_as_it_does_in_memory(client):
    X, y = labelled_rows()
    fitted = distributed.fit(lingauss.Verifier(), da.from_array(X, (150, 5)), y)
    assert_same_fit(fitted, lingauss.Verifier().fit(X, y), X)


def test_a_warp_and_kernel_features_reach_the_workers(client):
    # So many rows that a sample is drawn, and the workers pass theirs through the warp.
    y = np.arange(31_000) // 4
    random = np.random.default_rng(0)
    X = random.uniform(0, 3, size=(len(y) // 4, 3))[y] + random.uniform(size=(len(y), 3))
    options = {"warp": "rank", "kernel_features": 8, "length_norm": False, "n_components": None}
    fitted = distributed.fit(lingauss.Verifier(**options), da.from_array(X, (9000, 3)), y)
    assert_same_fit(fitted, lingauss.Verifier(**options).fit(X, y), X[:50])


def test_the_result_does_not_depend_on_the_workers(client):
    X = da.from_array(labelled_rows(gaps=True)[0], CHUNKS)
    on_workers = distributed.fit(estimator("PPCA"), X)
    with dask.config.set(scheduler="synchronous"):
        np.testing.assert_array_equal(distributed.fit(estimator("PPCA"), X).loadings_, on_workers.loadings_)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_filtered_frame_with_text_labels(client):
    X, y = labelled_rows(gaps=True)
    table = pd.DataFrame(X, columns=NAMES).assign(who=[f"s{label}" for label in y], number=range(len(X)))
    frame = dd.from_pandas(table, npartitions=4)
    frame = frame[frame.number >= 130]  # The first partition is left empty.
    fitted = distributed.fit(estimator("JointBayesian"), frame[NAMES], frame.who)
    assert list(fitted.feature_names_in_) == NAMES
    assert_same_fit(fitted, estimator("JointBayesian").fit(X[130:], y[130:]), X)


def test_labels_are_numbered_in_order_of_first_appearance():
    y = labelled_rows()[1].astype(str)
    np.testing.assert_array_equal(_label_numbers(da.from_array(y, 7)).compute(), LabelNumbers()(y))


def test_a_killed_worker_changes_nothing(client, death):
    X, _ = labelled_rows(gaps=True)
    fitted = distributed.fit(estimator("PPCA"), da.from_array(X, (70, 8)))
    assert death.exists()
    assert_same_fit(fitted, estimator("PPCA").fit(X), X)


def test_the_first_bad_row_on_a_worker_is_named(client):
    X, _ = labelled_rows()
    X[[217, 390], 4] = np.inf
    with pytest.raises(ValueError, match=r"row 217 holds infinity in column 4 \(row 17 of partition 2\)"):
        distributed.fit(estimator("PPCA"), as_frame(X, 4))


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.ones((4, 2)), [0, 0, 1, 1], "must be a Dask array or data frame"),
        (da.ones(4), [0, 0, 1, 1], "needs two"),
        (da.ones((0, 2)), [], "no rows"),
        (da.ones((4, 2)), None, "requires y"),
        (da.ones((4, 2)), da.ones(3), "4 rows but 3 labels"),
        (da.ones((4, 2)), da.ones((4, 2)), "one for each row"),
        (da.ones((4, 2)), da.full(4, np.nan), "a label is nan"),
    ],
)
def test_wrong_input_is_refused(X, y, message):
    with pytest.raises(ValueError, match=message):
        distributed.fit(estimator("JointBayesian"), X, y)


@pytest.mark.parametrize("case", ["rows", "sets", "counts", "cohort"])
def test_score_trials(client, case):
    X, y = labelled_rows(gaps=case == "sets")
    model = estimator("JointBayesian").fit(X, y)
    options = {
        "rows": {},
        "sets": {"enroll_labels": y[:200], "test_labels": y[200:]},
        "counts": {"enroll_counts": 1 + y[:200] % 3},
        "cohort": {"cohort": X[::4], "cohort_nearest": 20},
    }[case]
    trials = np.random.default_rng(0).integers(40, size=(50, 2))
    lazy = da.from_array(trials, ((20, 0, 30), 1))
    scores = distributed.score_trials(model, da.from_array(X[:200], 64), X[200:], lazy, **options)
    expected = model.score_trials(X[:200], X[200:], trials, **options)
    np.testing.assert_allclose(scores.compute(), expected, rtol=0, atol=1e-9)


def test_score_trials_takes_a_frame_and_names_what_is_wrong():
    X, y = labelled_rows()
    model, X = estimator("JointBayesian").fit(X, y), X.astype(np.float32)
    trials = pd.DataFrame({"enroll": [5, 300, 7], "test": [1, 2, 399]})
    scores = distributed.score_trials(model, X, X, dd.from_pandas(trials, npartitions=2))
    assert scores.dtype == scores.compute().dtype == np.float32
    np.testing.assert_allclose(scores.compute(), model.score_trials(X, X, trials), rtol=0, atol=1e-3)
    with pytest.raises(ValueError, match="index -1, but test has 400 sets"):
        distributed.score_trials(model, X, X, [[0, -1]]).compute()
    X[300, 0] = np.inf
    with pytest.raises(ValueError, match="enroll: row 300 holds infinity"):
        distributed.score_trials(model, X, X, trials).compute()


def test_impute_an_array(client):
    X, _ = labelled_rows(gaps=True)
    model = estimator("BayesianPCA").fit(X)
    lazy = distributed.impute(model, da.from_array(X, CHUNKS), return_std=True)
    for found, expected in zip(da.compute(*lazy), model.impute(X, return_std=True), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_impute_a_frame(client):
    table = pd.DataFrame(labelled_rows(gaps=True)[0], columns=NAMES, index=range(1000, 1400))
    model = estimator("PPCA").fit(table)
    filled = distributed.impute(model, dd.from_pandas(table, npartitions=3)).compute()
    pd.testing.assert_frame_equal(filled, pd.DataFrame(model.impute(table), table.index, NAMES), rtol=1e-12)


def test_the_command_outlives_a_worker_and_its_rows(client, death, tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK_BYTES", 4500)
    X, _ = labelled_rows(gaps=True)
    np.save(tmp_path / "x.npy", X)
    command = ["fit", "ppca", str(tmp_path / "x.npy"), "--components", "2", "-o", str(tmp_path / "m")]
    assert cli.run([*command, "--scheduler", client.scheduler.address]) == 0
    assert death.exists()
    assert_same_fit(lingauss.load(tmp_path / "m"), estimator("PPCA").fit(X), X)


@pytest.mark.parametrize("past_the_reader", [False, True])
def test_the_command_names_the_file_and_key_of_a_bad_row(
    client, tmp_path, monkeypatch, capsys, past_the_reader
):
    command = command_with_a_bad_row(tmp_path, monkeypatch, past_the_reader=past_the_reader)
    assert cli.run([*command, "--scheduler", client.scheduler.address]) == 1
    assert re.search("error: b.ark.*key 'u310'.* holds infinity in column 4", capsys.readouterr().err)


def test_the_command_starts_and_stops_a_cluster_of_its_own(tmp_path):
    X, y = labelled_rows()
    table = pd.DataFrame(X).add_prefix("x").assign(who=y)
    command = [sys.executable, "-m", "lingauss", "fit", "joint-bayesian", "-", "--label-column", "who"]
    command += ["--scheduler", "local", "--threads", "2", "-o", tmp_path / "m"]
    # A worker left running would hold the pipes open.
    done = subprocess.run(
        command, input=table.to_csv(index=False), text=True, capture_output=True, timeout=300
    )
    assert (done.returncode, done.stderr) == (0, "lingauss: fitted 400 rows of 50 identities in 8 columns\n")
    expected = estimator("JointBayesian").fit(X, y).log_likelihood_
    assert lingauss.load(tmp_path / "m").log_likelihood_ == pytest.approx(expected, rel=1e-7)


def test_a_scheduler_that_does_not_answer(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("lingauss._dask.cluster._CONNECT_SECONDS", 0.2)
    np.save(tmp_path / "x.npy", labelled_rows()[0])
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        status = cli.run(
            ["fit", "ppca", str(tmp_path / "x.npy"), "-o", str(tmp_path / "m"), "--scheduler", address]
        )
    assert status == 1
    assert f"cannot reach a Dask scheduler at {address}" in capsys.readouterr().err


def test_without_the_extra_the_error_says_what_to_install(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "dask", None)
    monkeypatch.setitem(sys.modules, "distributed", None)
    X, _ = labelled_rows()
    with pytest.raises(ImportError, match=r"pip install 'lingauss\[dask\]'"):
        distributed.fit(estimator("PPCA"), X)
    np.save(tmp_path / "x.npy", X)
    assert (
        cli.run(["fit", "ppca", str(tmp_path / "x.npy"), "-o", str(tmp_path / "m"), "--scheduler", "local"])
        == 1
    )
    assert "pip install 'lingauss[dask]'" in capsys.readouterr().err
