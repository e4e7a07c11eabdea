"""Kaldi's own programs as the oracle."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lingauss
from identity_support import (
    CHECKOUT,
    Dense,
    Population,
    assert_close,
    read_scores,
    real_data,
    sets_of,
    succeed,
    write_archive,
    write_lines,
)
from lingauss import _core

SEARCH_PATH = f"{CHECKOUT / '.tools/kaldi/bin'}{os.pathsep}{os.environ.get('PATH', '')}"
pytestmark = pytest.mark.skipif(
    shutil.which("ivector-compute-plda", path=SEARCH_PATH) is None,
    reason="Kaldi is neither in .tools/kaldi/bin nor on the PATH",
)
# Kaldi scores in float32, and prints six or seven digits.
TOLERANCE = 1e-4
MODES = {"kaldi": "", "simple": "--simple-length-normalization=true", "none": "--normalize-length=false"}
SCORE = "--enroll enroll.ark --test test.ark --trials trials -o ours"


def kaldi(script):
    environment = {**os.environ, "PATH": SEARCH_PATH, "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def chain(name, folder="."):
    """The recipes' commands that take `name`.ark to the model's input, with the files that `folder` has."""
    steps = [
        f"{program} {folder}/{file} ark:- ark:-"
        for program, file in [
            ("ivector-subtract-global-mean", "mean.vec"),
            ("transform-vec", "transform.mat"),
        ]
        if Path(folder, file).exists()
    ]
    return " | ".join([f"cat {name}.ark", *steps, *["ivector-normalize-length ark:- ark:-"] * bool(steps)])


def kaldi_scores(flags="", folder=".", enroll="enroll", plda="plda"):
    sides = f"'ark:{chain(enroll, folder)} |' 'ark:{chain('test', folder)} |'"
    kaldi(f"ivector-plda-scoring {flags} {folder}/{plda} {sides} trials theirs")
    return read_scores("theirs")


def our_scores(model, flags=""):
    succeed(f"score {model} {SCORE} {flags}")
    return read_scores("ours")


def write_trials(X, y):
    """Each row is a lone enrolment, and each identity an enrolment of several. The tests lie beside the rows,
    since we compare no set with its own."""
    keys = [f"u{i}" for i in range(len(X))]
    write_archive("enroll.ark", keys, X.astype(np.float32))
    write_archive("test.ark", keys, (X + 0.25).astype(np.float32))
    # A set takes the key of its first row, so that one list of trials serves both kinds of enrolment.
    sets = sets_of(np.array(keys), y)
    write_lines("sets", [one[0] for one in sets], [" ".join(one) for one in sets])
    write_lines("trials", *zip(*[(one[0], key) for one in sets for key in keys], strict=True))
    kaldi("ivector-mean ark:sets ark:enroll.ark ark:means.ark ark,t:num_utts")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kaldi")
    population = Population(12)
    X, y = population.draw(150, [2, 6, 3])
    X, keys = X.astype(np.float32), np.array([f"t{i}" for i in range(len(X))])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_archive("train.ark", keys, X)
        write_lines("utt2spk", keys, y)
        write_lines("spk2utt", range(150), map(" ".join, sets_of(keys, y)))
        write_trials(*population.draw(8, [1, 4, 2]))
        kaldi("""mkdir raw; ivector-compute-plda --binary=false ark:spk2utt ark:train.ark raw/plda
            ivector-mean ark:train.ark mean.vec
            ivector-subtract-global-mean ark:train.ark ark:- |
            ivector-compute-lda --dim=7 ark:- ark:utt2spk transform.mat""")
        kaldi(f"{chain('train')} | ivector-compute-plda ark:spk2utt ark:- plda")
    return folder, X, y


@pytest.fixture(autouse=True)
def training(trained, tmp_path, monkeypatch):
    shutil.copytree(trained[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return trained[1:]


@pytest.fixture(params=["small", "callhome"])
def columns(request):
    """Leaves a model's three files, and vectors to suit it, in the working directory."""
    if request.param == "small":
        return 12
    for name in ("plda", "mean.vec", "transform.mat"):
        shutil.copyfile(real_data("kaldi/callhome") / name, name)
    write_trials(*Population(128).draw(8, [1, 4, 2]))
    return 128


def import_model(flags=""):
    succeed(f"import kaldi plda --mean mean.vec --transform transform.mat -o model {flags}")


@pytest.mark.parametrize(
    ("theirs", "ours", "tolerance"),
    [("ark:a.ark", "a.ark", 0), ("ark,scp:a.ark,a.scp", "a.scp", 0), ("ark,t:a.ark", "ark,s,cs:a.ark", 1e-6)],
)
def test_archives_go_both_ways(training, theirs, ours, tolerance):
    X, _ = training
    keys = [f"é/{i}" for i in range(len(X))]
    with _core.ArchiveWriter(theirs.replace("a.", "b.")) as writer:
        writer.write(_core.Keys(keys), X)
    kaldi(f"copy-vector {'scp:b.scp' if 'scp' in theirs else 'ark:b.ark'} {theirs}")
    ((read_keys, values),) = _core.ArchiveReader(ours, False)
    assert read_keys.tolist() == keys
    assert_close(values, X, tolerance)


def test_our_likelihood_is_at_least_that_of_kaldis_model(training):
    X, y = training
    parts = re.findall(r"\[(.*?)\]", Path("raw/plda").read_text(), re.DOTALL)
    mean, transform, psi = (np.array(part.split(), float) for part in parts)
    theirs = Dense.from_diagonal_form(mean, transform.reshape(12, 12), psi).log_likelihood(X, y)
    succeed("fit joint-bayesian train.ark --spk2utt spk2utt -o model")
    assert lingauss.load("model").log_likelihood_ >= theirs


@pytest.mark.parametrize("mode", MODES)
def test_an_imported_model_scores_as_kaldi_does(columns, mode):
    import_model(f"--plda-norm {mode}")
    assert_close(our_scores("model"), kaldi_scores(MODES[mode]), TOLERANCE)
    of_sets = kaldi_scores(f"{MODES[mode]} --num-utts=ark:num_utts", enroll="means")
    assert_close(our_scores("model", "--spk2utt sets"), of_sets, TOLERANCE)
    kaldi("mv enroll.ark rows.ark; ivector-mean ark:sets ark:rows.ark ark:enroll.ark ark:binary_num_utts")
    for counts in ("num_utts", "binary_num_utts", "ark:num_utts"):
        assert_close(our_scores("model", f"--num-utts {counts}"), of_sets, TOLERANCE)


def test_a_lone_text_model_scores_as_kaldi_does():
    succeed("import kaldi raw/plda -o model")
    assert_close(our_scores("model"), kaldi_scores(folder="raw"), TOLERANCE)


def test_text_and_binary_files_are_the_same_model(columns):
    import_model()
    expected = our_scores("model")
    kaldi("""ivector-copy-plda --binary=false plda plda
        copy-matrix --binary=false transform.mat transform.mat; copy-vector --binary=true mean.vec mean.vec""")
    import_model()
    assert_close(our_scores("model"), expected, TOLERANCE)


def test_a_transform_without_a_mean_keeps_its_offset():
    Path("mean.vec").unlink()
    kaldi("ivector-compute-lda --dim=7 ark:train.ark ark:utt2spk transform.mat")
    succeed("import kaldi plda --transform transform.mat -o model")
    assert_close(our_scores("model"), kaldi_scores(), TOLERANCE)


@pytest.mark.parametrize("mode", MODES)
def test_kaldi_scores_our_export_of_its_model(columns, mode):
    import_model(f"--plda-norm {mode}")
    assert MODES[mode] in succeed("export kaldi model -o out").err
    assert_close(kaldi_scores(MODES[mode], "out"), our_scores("model"), TOLERANCE)


@pytest.mark.parametrize("repeat_a_column", [False, True])
def test_kaldi_scores_our_joint_bayesian_model(training, repeat_a_column):
    X, y = training
    X = np.column_stack([X, X[:, 0]]) if repeat_a_column else X
    write_trials(X[:20], y[:20])
    model = lingauss.JointBayesian().fit(X, y)
    model.save("model")
    model.export("kaldi", "out")
    assert_array_equal([path.name for path in Path("out").iterdir()], ["plda"])
    theirs = kaldi_scores(f"{MODES['none']} --num-utts=ark:num_utts", "out", "means")
    assert_close(theirs, our_scores("model", "--spk2utt sets"), TOLERANCE)


@pytest.mark.parametrize(
    "options", ["", "--length-norm yes --standardize yes --components 5", "--length-norm no --rescale kaldi"]
)
def test_kaldi_scores_our_compatible_verifier(options):
    succeed(f"fit verifier train.ark --labels utt2spk --compatible-with kaldi {options} -o model")
    notes = succeed("export kaldi model -o out").err
    flags = " ".join(flag for flag in MODES.values() if flag in notes)
    assert_close(kaldi_scores(flags, "out"), our_scores("model", "--raw"), TOLERANCE)


@pytest.mark.parametrize(("within", "between"), [(0.3, 0.7), (0.75, 0.25)])
def test_adaptation_is_kaldis(columns, within, between):
    X, _ = Population(columns, seed=5).draw(100)
    write_archive("domain.ark", range(len(X)), X.astype(np.float32))
    weights = f"--within-covar-scale={within} --between-covar-scale={between}"
    kaldi(f"{chain('domain')} | ivector-adapt-plda {weights} plda ark:- adapted")
    import_model()
    succeed(f"adapt model domain.ark --within-share {within} --between-share {between} -o ours.model")
    assert_close(our_scores("ours.model"), kaldi_scores(plda="adapted"), TOLERANCE)
