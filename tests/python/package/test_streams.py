"""A fit from blocks is the fit from memory, however the rows are cut and ordered."""

import io
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lingauss
from lingauss import _core, cli
from lingauss._data import source, store
from lingauss._data.formats import arrays
from stream_cases import (
    assert_same_fit,
    command_with_a_bad_row,
    estimator,
    every_estimator,
    labelled_rows,
    with_and_without_gaps,
)


def in_blocks(X, y, size):
    return [(X[i : i + size], y[i : i + size]) for i in range(0, len(X), size)]


@every_estimator
@with_and_without_gaps
@pytest.mark.parametrize("size", [1, 37, 399])
def test_any_block_size_and_row_order(kind, gaps, size):
    X, y = labelled_rows(gaps)
    order = np.random.default_rng(size).permutation(len(X))
    streamed = estimator(kind).fit_blocks(in_blocks(X[order], y[order], size))
    assert_same_fit(streamed, estimator(kind).fit(X, y), X)


@pytest.mark.parametrize("kind", ["PPCA", "FactorAnalysis"])
@with_and_without_gaps
def test_blocks_choose_the_same_rank(kind, gaps):
    X, y = labelled_rows(gaps)
    streamed = getattr(lingauss, kind)().fit_blocks(in_blocks(X, y, 37))
    assert_same_fit(streamed, getattr(lingauss, kind)().fit(X), X)


def test_a_table_wider_than_it_is_tall():
    X = labelled_rows()[0].T.copy()
    assert_same_fit(estimator("PPCA").fit_blocks([X[:3], X[3:]]), estimator("PPCA").fit(X), X)


@pytest.mark.parametrize("kind", ["JointBayesian", "PPCA", "FactorAnalysis"])
def test_complete_rows_are_read_once(kind):
    X, y = labelled_rows()
    assert_same_fit(estimator(kind).fit_blocks(iter(in_blocks(X, y, 50))), estimator(kind).fit(X, y), X)


def test_a_spent_generator_is_an_error():
    with pytest.raises(ValueError, match="anew each time"):
        estimator("PPCA").fit_blocks(iter(in_blocks(*labelled_rows(gaps=True), 50)))


def test_a_bad_row_is_counted_through_the_blocks():
    X, y = labelled_rows()
    X[123, 4] = np.inf
    with pytest.raises(ValueError, match="row 123 holds infinity in column 4"):
        estimator("JointBayesian").fit_blocks(in_blocks(X, y, 50))


@every_estimator
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(
    gaps=st.booleans(),
    cuts=st.lists(st.integers(0, 160), max_size=6),
    random=st.randoms(use_true_random=True),
)
def test_statistics_merge_in_any_tree(kind, gaps, cuts, random):
    """Parts may be empty or a single row, and each pass merges them in another order."""
    X, y = labelled_rows(gaps, rows=160)
    order = np.array(random.sample(range(len(X)), len(X)))
    bounds = [0, *sorted(cuts), len(X)]
    parts = [(order[start:end], start) for start, end in zip(bounds, bounds[1:], strict=False)]

    def run(packed):
        results = [
            _core.run_pass(packed, X[rows], y[rows], start, _core.Execution(1)) for rows, start in parts
        ]
        while len(results) > 1:
            random.shuffle(results)
            results.append(_core.merge_passes([results.pop(), results.pop()]))
        return results[0]

    assert_same_fit(estimator(kind)._fit(_core.Dataset.remote(run), None), estimator(kind).fit(X, y), X)


def test_a_pipe_feeds_a_fit_of_many_passes(tmp_path):
    X, _ = labelled_rows(gaps=True)
    text = io.StringIO()
    np.savetxt(text, X, delimiter=",")
    command = [
        sys.executable,
        "-m",
        "lingauss",
        "fit",
        "ppca",
        "-",
        "--components",
        "2",
        "-o",
        tmp_path / "m",
    ]
    subprocess.run(command, input=text.getvalue(), text=True, check=True)
    fitted = lingauss.load(tmp_path / "m")
    assert fitted.n_iter_ > 1
    assert_same_fit(fitted, estimator("PPCA").fit(X), X)


@pytest.mark.parametrize("suffix", [".npy", ".csv"])
def test_files_too_large_to_keep_are_read_again_or_spooled(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(arrays, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(source, "KEPT_BYTES", 3000)
    monkeypatch.setattr(store, "KEPT_BYTES", 3000)
    X, _ = labelled_rows(gaps=True)
    paths = [str(tmp_path / f"{name}{suffix}") for name in "abc"]
    for path, rows in zip(paths, np.split(X, [30, 250]), strict=True):
        np.save(path, rows) if suffix == ".npy" else np.savetxt(path, rows, delimiter=",")
    assert cli.run(["fit", "ppca", *paths, "--components", "2", "-o", str(tmp_path / "m")]) == 0
    assert_same_fit(lingauss.load(tmp_path / "m"), estimator("PPCA").fit(X), X)


@pytest.mark.parametrize("past_the_reader", [False, True])
def test_the_command_names_a_bad_row_past_skipped_ones(tmp_path, monkeypatch, capsys, past_the_reader):
    command = command_with_a_bad_row(tmp_path, monkeypatch, past_the_reader=past_the_reader)
    assert cli.run(command) == 1
    assert re.search("error: b.ark.*key 'u310'.* holds infinity in column 4", capsys.readouterr().err)
