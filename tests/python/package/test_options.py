"""An estimator's options stand once, in C++. Its constructor, its command and the stub follow from there."""

import inspect
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lingauss
from lingauss import _core
from lingauss._options import KINDS
from lingauss.cli import run
from stream_cases import labelled_rows

X, y = labelled_rows(rows=80)


def test_the_generated_files_are_up_to_date():
    script = Path(__file__).parents[3] / "scripts/generate"
    result = subprocess.run([sys.executable, script, "--check"], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_help_waits_for_neither_numpy_nor_the_compiled_module():
    code = "import sys, lingauss.cli as cli; cli.run(['fit', 'ppca', '-h']); print(*sys.modules, file=sys.stderr)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "--components" in result.stdout
    assert not {"numpy", "lingauss._core"} & set(result.stderr.split())


@pytest.fixture
def fit_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("t.npz", X=X, y=y)

    def fit_command(name, flags=""):
        labels = "--labels t.npz:y" if KINDS[name].needs_labels else ""
        return run(f"fit {KINDS[name].command} t.npz:X {labels} {flags} -o m".split())

    return fit_command


@pytest.mark.parametrize("name", KINDS)
def test_a_command_has_the_estimators_defaults(fit_command, name):
    estimator = getattr(lingauss, name)()
    assert fit_command(name) == 0
    assert json.loads(_core.load_model("m").options) == estimator.get_params()
    for parameter in estimator.get_params():
        assert f"\n{parameter} : " in inspect.getdoc(estimator)


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("Verifier", "--components all --standardize Soft", {"n_components": None, "standardize": "soft"}),
        ("Verifier", "--length-norm off --no-calibrate", {"length_norm": False, "calibrate": False}),
        ("Verifier", "--n-components 3 --within-shrinkage 1", {"n_components": 3, "within_shrinkage": 1.0}),
        ("JointBayesian", "--method paper --seed 3", {"method": "paper", "max_iter": None}),
        ("PPCA", f"--standardize --seed {2**64 - 1}", {"standardize": True, "random_state": 2**64 - 1}),
        (
            "FactorAnalysis",
            "--standardize --rotation varimax --tol 1e-5",
            {"rotation": "varimax", "tol": 1e-5},
        ),
        ("BayesianPCA", "--components auto", {"max_components": None}),
    ],
)
def test_flags_become_parameters(fit_command, name, flags, expected):
    assert fit_command(name, flags) == 0
    assert lingauss.load("m").get_params().items() >= expected.items()


@pytest.mark.parametrize(
    ("name", "flags", "advice"),
    [
        (
            "Verifier",
            "--components 0",
            "--components: give a whole number from 1 to 2147483647 or auto or all",
        ),
        ("Verifier", "--between-shrinkage 1.5", "give a number from 0 to 1 or auto"),
        ("Verifier", "--rescale maybe", "give yes or no or kaldi or auto"),
        ("PPCA", "--components 1.5", "give a whole number from 0"),
        ("PPCA", "--tol nan", "--tol: give a number from 0"),
        ("PPCA", "--seed -1", "--seed: give a whole number from 0"),
        ("PPCA", f"--seed {2**64}", "--seed: give a whole number from 0"),
    ],
)
def test_a_bad_flag_is_a_wrong_call(fit_command, capsys, name, flags, advice):
    assert fit_command(name, flags) == 2
    assert advice in capsys.readouterr().err


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (
            {"n_components": -1},
            "n_components is -1; it must be a whole number from 0 to 2147483647, or 'auto'",
        ),
        ({"n_components": 2**31}, "n_components is 2147483648;"),
        ({"n_components": True}, "n_components is True;"),
        ({"n_components": None}, "n_components is None;"),
        ({"n_components": [2]}, r"n_components is '\[2\]';"),
        ({"standardize": 1}, "standardize is 1; it must be one of 'auto', True, False"),
        ({"method": "svd"}, "method is 'svd'; it must be one of 'auto', 'closed_form', 'em'"),
        ({"tol": np.nan}, "tol is nan; it must be a number from 0$"),
    ],
)
def test_a_bad_parameter_is_named_with_what_it_may_be(parameters, message):
    with pytest.raises(ValueError, match=message):
        lingauss.PPCA(**parameters).fit(X)


def test_numpys_scalars_are_taken_as_pythons(tmp_path):
    lingauss.PPCA(np.int32(2), np.str_("em"), np.True_, tol=np.float32(0.25)).fit(X).save(tmp_path / "m")
    expected = lingauss.PPCA(2, "em", True, tol=0.25).get_params()
    assert lingauss.load(tmp_path / "m").get_params() == expected


def test_the_library_refuses_an_option_that_it_lacks():
    (kind,) = (kind for kind in _core.estimator_kinds() if kind.name == "PPCA")
    with pytest.raises(ValueError, match="PPCA has no option 'rank'"):
        kind.fit(_core.Dataset(X), {"rank": 2}, [], "{}", _core.Execution())


@pytest.mark.parametrize(
    ("kind", "later"),
    [(lingauss.Verifier, ["warp", "calibration"]), (lingauss.PPCA, ["sparse", "detection_limit"])],
)
def test_a_pickle_from_before_an_option_gets_its_default(kind, later):
    old = kind(tol=0.1)
    for name in later:
        delattr(old, name)
    assert pickle.loads(pickle.dumps(old)).get_params() == kind(tol=0.1).get_params()
