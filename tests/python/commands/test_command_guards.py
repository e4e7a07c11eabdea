"""What holds for every command: no input is lost to an output, and advice names the command's own flags."""

import os
import subprocess
import sys

import numpy as np
import pytest
import typer

import lingauss
from lingauss._messages import Message, Part
from lingauss.cli import app, run
from lingauss.cli._command import Command
from lingauss.cli._wording import Wording


def commands(group=None, prefix=""):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    y = np.arange(40) // 4
    X = 3 * random.normal(size=(10, 3))[y] + random.normal(size=(40, 3))
    np.savetxt("t.csv", X, delimiter=",")
    np.savez("t.npz", X=X, y=y)
    lingauss.PPCA(1).fit(X).save("ppca")
    lingauss.JointBayesian().fit(X, y).save("jb")
    for name in ("parts", "kaldi"):
        (tmp_path / name).mkdir()
    for name in ("labels", "trials", "scores", "x.ark", "parts/0.parquet", "kaldi/plda"):
        (tmp_path / name).write_text("mine")
    (tmp_path / "x.scp").write_text("a x.ark:2\n")
    (tmp_path / "soft").symlink_to("t.csv")
    os.link("t.csv", "hard")
    return tmp_path


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "fit ppca t.csv -o t.csv",
        "fit fa t.csv -o soft",
        "fit bpca hard -o ./t.csv",
        "fit ppca t.npz:X -o t.npz",
        "fit ppca parts -o parts/0.parquet",
        "fit ppca ark,s:x.ark -o x.ark",
        "fit ppca scp:x.scp -o x.ark",
        "fit verifier t.csv --labels ark:labels -o labels",
        "fit joint-bayesian t.csv --spk2utt labels -o labels",
        "info ppca --report ./ppca",
        "impute ppca t.csv -o f.csv --std t.csv",
        "score jb --enroll x.ark --test t.csv -o t.csv",
        "score jb --enroll t.csv --test t.csv --trials trials -o trials",
        "score jb --enroll t.csv --test t.csv -o jb",
        "eval scores --trials trials --report scores",
        "calibrate jb scores --trials trials -o scores",
        "search jb --gallery t.csv --probes t.csv -o t.csv",
        "search jb --gallery t.csv --probes t.csv -o found --save-gallery t.csv",
        "search jb --gallery t.csv --probes t.csv -o found --save-gallery jb",
        "adapt jb t.csv -o t.csv",
        "import kaldi kaldi/plda -o kaldi/plda",
        "import pyannote kaldi -o kaldi/plda",
        "export kaldi kaldi/plda -o kaldi",
    ],
)
def test_an_output_of_another_kind_does_not_replace_an_input(folder, capsys, line):
    before = contents(folder)
    assert run(line.split()) == 2
    assert "is an input of this command" in capsys.readouterr().err
    assert contents(folder) == before


def test_a_file_on_standard_input_is_an_input_too(folder):
    with (folder / "t.csv").open() as table:
        command = [sys.executable, "-m", "lingauss", "fit", "ppca", "-", "-o", "t.csv"]
        assert subprocess.run(command, stdin=table, capture_output=True).returncode == 2


def test_two_outputs_need_two_files(folder, capsys):
    assert run(["info", "ppca", "--loadings", "w.csv", "--report", "./w.csv"]) == 2
    assert "a file of its own" in capsys.readouterr().err


def test_a_new_edition_may_replace_its_source(folder):
    search = "search jb --probes t.csv -o found --save-gallery known --gallery"
    for line in ("adapt jb t.csv -o jb", f"{search} t.csv", f"{search} known", "impute ppca t.csv -o t.csv"):
        assert run(line.split()) == 0


def test_every_command_is_guarded():
    assert {type(command) for _, command in commands()} == {Command}


@pytest.mark.parametrize(
    ("command", "message", "expected"),
    [
        ("fit ppca", Message("use ", Part("", "flag", "standardize", number=1), "."), "use --standardize."),
        ("fit ppca", Part("", "option", "n_components", "5"), "--components 5"),
        ("fit ppca", Part("", "option", "max_iter"), "--max-iter"),
        ("fit verifier", Part("", "flag", "standardize", number=1), "--standardize yes"),
        ("fit verifier", Part("", "flag", "calibrate", number=0), "--no-calibrate"),
        ("fit verifier", Part("", "option", "compatible_with", "kaldi"), "--compatible-with kaldi"),
        ("fit fa", Part("replace -200 with NaN", "gap_code", value="-200"), "add --missing -200"),
        ("fit fa", Part("", "drop_column", "run no"), "add --ignore-columns 'run no'"),
        ("fit fa", "column 'max_iter' of a/max_iter is odd", "column 'max_iter' of a/max_iter is odd"),
        ("score", "test_labels.txt and `max_iter` are words", "test_labels.txt and `max_iter` are words"),
        ("export", Part("", "option", "compatible_with", "kaldi"), "--compatible-with kaldi"),
        ("info", "'x' is not a number. If it means a gap, add --missing x", "'x' is not a number"),
        ("impute", Part("drop column 'id'", "drop_column", "id"), "drop column 'id'"),
    ],
)
def test_advice_speaks_of_the_commands_flags(command, message, expected):
    by_name = dict(commands())
    fits = [by_name[name] for name in by_name if name.startswith("fit")]
    assert Wording(by_name[command], fits)(message) == expected
