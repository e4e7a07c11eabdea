"""What holds for every command: no input is lost to an output, and advice names the command's own flags."""

import errno
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import typer

import lingauss
from identity_support import refuse, succeed
from lingauss import _core
from lingauss._messages import Message, Part
from lingauss.cli import run
from lingauss.cli._application import application
from lingauss.cli._command import Command
from lingauss.cli._wording import Wording
from lingauss.cli.outputs import kinds, staging


def commands(group=None, prefix=""):
    for name, command in (group or typer.main.get_command(application())).commands.items():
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
        "calibrate jb --enroll t.csv --test t.csv --trials trials -o trials",
        "search jb --gallery t.csv --probes t.csv -o t.csv",
        "search jb --gallery t.csv --probes t.csv -o found --save-gallery t.csv",
        "search jb --gallery t.csv --probes t.csv -o found --save-gallery jb",
        "adapt jb t.csv -o t.csv",
        "adapt jb t.csv -o jb",
        "calibrate jb --enroll t.csv --test t.npz:X --same-key -o jb",
        "transform ppca t.csv -o t.csv",
        "density ppca hard -o t.csv",
        "diagnose ppca t.csv -o t.csv",
        "impute ppca t.csv --draws 2 -o t.csv",
        "impute ppca t.csv t.npz:X -o t.csv",
        "impute ppca t.csv --unmeasured 1 -o t.csv",
        "impute ppca ark,p:x.ark -o x.ark",
        "impute ppca x.scp -o x.ark",
        "impute ppca parts -o parts/0.parquet",
        "impute ppca t.csv -o ark:t.csv",
        "fill t.csv --long 1,2,3 -o t.csv",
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
    for line in (f"{search} t.csv", f"{search} known", "impute ppca t.csv -o t.csv"):
        assert run(line.split()) == 0


OUTPUTS = [
    "fit ppca t.csv --components 1 -o out",
    "info ppca --report out",
    "info ppca --loadings out.csv",
    "score jb --enroll t.csv --test t.csv -o out",
    "score jb --enroll t.csv --test t.csv -o out.csv.gz",
    "search jb --gallery t.csv --probes t.csv -o out.tsv",
    "search jb --gallery t.csv --probes t.csv -o - --save-gallery out",
    "cluster jb t.csv -o out",
    "transform ppca t.csv -o out.csv",
    "density ppca t.csv -o out.parquet",
    "diagnose ppca t.csv -o out.tsv",
]
LIKE_MEASUREMENTS = [
    "transform ppca t.csv -o out.npy",
    "transform ppca t.csv -o out.ark",
    "impute ppca t.csv -o - --std out.csv",
    "diagnose ppca t.csv -o - --cells out.csv",
    "sample ppca -n 3 -o out.csv",
]


@pytest.mark.parametrize("line", OUTPUTS + LIKE_MEASUREMENTS)
def test_an_output_replaces_the_last_one_but_no_measurements(folder, capsys, line):
    output = folder / line.split()[-1]
    output.touch()
    assert run(line.split()) == run(line.split()) == 0
    if line in LIKE_MEASUREMENTS and not kinds.can_be_marked(str(output)):
        pytest.skip("this file system has no extended attributes")
    for text in ("a,b,c\n1.5,2,3\n", "1.5 2.5 3.5\n", "0 7 1\n1 9 0\n", "<!DOCTYPE html>\n<p>mine"):
        output.write_text(text)
        assert run(line.split()) == 2
        assert "exists" in capsys.readouterr().err
        assert output.read_text() == text


@pytest.mark.parametrize("line", OUTPUTS + LIKE_MEASUREMENTS)
def test_a_command_runs_again_where_files_have_no_marks(folder, monkeypatch, line):
    for module in (kinds, staging):
        monkeypatch.setattr(module, "mark", lambda *_: False)
    assert run(line.split()) == run(line.split()) == 0


@pytest.mark.parametrize(
    "line",
    [
        "info ppca --report jb",
        "score jb --enroll t.csv --test t.csv -o ppca",
        "search jb --gallery t.csv --probes t.csv -o - --save-gallery ppca",
        "fit ppca t.csv -o known",
        "impute ppca t.csv -o found.csv",
        "demo -o .",
    ],
)
def test_outputs_of_different_kinds_do_not_replace_each_other(folder, line):
    succeed("search jb --gallery t.csv --probes t.csv -o found.csv --save-gallery known")
    before = contents(folder)
    assert run(line.split()) == 2
    assert contents(folder) == before


def test_a_failed_command_changes_no_output(folder):
    before = contents(folder)
    refuse("fill t.csv --save ppca -o ark,scp:new.ark,new.scp --std absent/std.csv", "absent/std.csv")
    refuse("info ppca --loadings w.csv --report absent/r.html", "absent/r.html")
    assert contents(folder) == before


def test_outputs_are_put_back_if_the_last_cannot_be_renamed(folder, monkeypatch):
    replace = Path.replace

    def fail_for_the_report(self, target):
        if target.name == "r.html":
            raise PermissionError(errno.EPERM, "not permitted")
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", fail_for_the_report)
    before = contents(folder)
    refuse("fill t.csv --save ppca -o f.csv --report r.html", "r.html: not permitted")
    assert contents(folder) == before


def test_an_output_keeps_its_link_and_a_list_names_its_archive(folder):
    (folder / "link").symlink_to("ppca")
    succeed("fit fa t.csv --components 1 -o link")
    assert (folder / "link").is_symlink() and isinstance(lingauss.load("ppca"), lingauss.FactorAnalysis)
    succeed("impute ppca t.csv -o ark,scp:f.ark,f.scp")
    assert (folder / "f.scp").read_text().startswith("0 f.ark:2\n")


@pytest.mark.parametrize(
    ("source", "replaced", "expected"),
    [
        (0o644, None, 0o644),
        (0o640, None, 0o640),
        (0o600, None, 0o600),
        (0o600, 0o666, 0o600),
        (0o644, 0o600, 0o600),
    ],
)
def test_an_output_is_no_more_readable_than_its_inputs(folder, request, source, replaced, expected):
    request.addfinalizer(partial(os.umask, os.umask(0o022)))
    succeed("impute ppca t.csv -o ark,scp:f.ark,f.scp")
    for name in ("t.csv", "jb", "f.scp"):
        (folder / name).chmod(0o644)
    (folder / "f.ark").chmod(source)
    if replaced:
        (folder / "out").touch()
        (folder / "out").chmod(replaced)
    succeed("score jb --enroll t.csv --test f.scp -o out")
    assert (folder / "out").stat().st_mode & 0o777 == expected


def test_an_input_in_a_private_folder_is_private(folder):
    (folder / "private").mkdir(0o700)
    (folder / "t.csv").rename("private/t.csv")
    succeed("fit ppca private/t.csv --components 1 -o out")
    assert (folder / "out").stat().st_mode & 0o077 == 0


def test_a_hidden_output_is_private_while_it_is_written(folder):
    with staging.staged({}, {}), _core.OutputFile("out") as output:
        assert output.temporary_path.stat().st_mode & 0o077 == 0


def test_reports_name_files_without_their_folders(folder):
    Path("secret").mkdir()
    np.savetxt("secret/far.csv", [[1e6, 0, 0], [0, 0, 0]], delimiter=",")
    for name in ("t.csv", "jb"):
        Path(name).rename(f"secret/{name}")
    for name in ("secret/all", "all"):
        succeed(f"score secret/jb --enroll secret/t.csv --test secret/t.csv -o {name}")
    for line, shown in (
        ("info secret/jb", "jb"),
        ("fill secret/t.csv -o f.csv", "t.csv"),
        ("eval secret/all all --same-key", "all (1), all (2)"),
        ("explain secret/jb --enroll secret/t.csv --test secret/far.csv --no-header", "far.csv"),
    ):
        succeed(f"{line} --report page.html")
        assert shown in (page := Path("page.html").read_text()) and "secret" not in page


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
        ("impute", Part("drop column 'id'", "drop_column", "id"), "drop column 'id'"),
    ],
)
def test_advice_speaks_of_the_commands_flags(command, message, expected):
    by_name = dict(commands())
    fits = [by_name[name] for name in by_name if name.startswith("fit")]
    assert Wording(by_name[command], fits)(message) == expected
