"""Kaldi's and pyannote's model files, where no other program is needed."""

import re
import struct
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg

import lingauss
from identity_support import (
    Dense,
    Population,
    all_pairs,
    assert_close,
    before_tails,
    fitted,
    new_rows,
    real_data,
    refuse,
    succeed,
)
from lingauss import Verifier, _core


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def to_length(X, length):
    return X * length / np.linalg.norm(X, axis=1, keepdims=True)


def write_pyannote(**changes):
    random = np.random.default_rng(0)
    shapes = {"mean1": 6, "lda": (6, 4), "mean2": 4, "mu": 4, "tr": (4, 4)}
    arrays = {name: random.normal(size=shape) for name, shape in shapes.items()}
    arrays |= {"psi": np.array([9, 4, 1, 0.1]), **changes}
    for file, names in {"xvec_transform": ("mean1", "lda", "mean2"), "plda": ("mu", "tr", "psi")}.items():
        np.savez(file, **{name: arrays[name] for name in names if arrays[name] is not None})
    return arrays


def test_pyannotes_chain_against_a_dense_computation():
    arrays = write_pyannote()
    X, _ = new_rows(3)
    staged = to_length(to_length(X - arrays["mean1"], 6**0.5) @ arrays["lda"] - arrays["mean2"], 2)
    dense = Dense.from_diagonal_form(arrays["mu"], arrays["tr"], arrays["psi"])
    assert_close(lingauss.import_pyannote(".").score_matrix(X, X), dense.matrix(staged, staged))


def test_vbx_against_a_dense_computation_and_through_an_export():
    h5py = pytest.importorskip("h5py")
    folder = real_data("kaldi/vbx")
    ((_, X),) = _core.ArchiveReader(str(folder / "ES2005a.ark"), False)
    assert X.shape == (1025, 256)
    X = X[::200].astype(np.float64)
    with h5py.File(folder / "transform.h5") as file:
        staged = to_length(to_length(X - file["mean1"][:], 1) @ file["lda"][:] - file["mean2"][:], 1)
    content = (folder / "plda").read_bytes()
    mean, transform, psi = struct.unpack("<17x1024s13x131072s8x1024s8x", content)
    dense = Dense.from_diagonal_form(
        np.frombuffer(mean), np.frombuffer(transform).reshape(128, 128), np.frombuffer(psi)
    )
    expected = dense.matrix(staged[:2], staged)
    model = lingauss.import_pyannote(folder)
    assert_close(model.score_matrix(X[:2], X), expected)
    model.export("pyannote", "out")
    assert_close(lingauss.import_pyannote("out").score_matrix(X[:2], X), expected)


def test_an_imported_model_is_an_ordinary_verifier(capsys):
    write_pyannote()
    succeed("import pyannote . -o model")
    model, (X, y) = lingauss.load("model"), new_rows(20)
    assert type(model) is Verifier
    assert model.selection_ is None
    assert "Verifier" in succeed("info model").out
    assert_close(model.search(X, X, k=1)[0][:, 0], model.score_matrix(X, X).max(axis=0))
    changed = model.adapt(X).recalibrate(*all_pairs(model.adapt(X), X, y))
    changed.export("pyannote", "out")
    printed = [float(number) for number in re.findall(r"-?\d+\.\d+(?:e-?\d+)?", capsys.readouterr().err)]
    assert_close(np.abs(printed), np.abs(changed.calibration_), 1e-6)
    slope, offset = changed.calibration_
    raw = lingauss.import_pyannote("out").score_matrix(X, X)
    assert_close(slope * raw + offset, before_tails(changed, changed.score_matrix(X, X)))


@pytest.mark.parametrize("components", ["auto", 3])
def test_a_compatible_verifier_survives_pyannotes_format(components):
    X, y = Population(6).draw(80)
    Verifier(components, calibrate=False, compatible_with="pyannote").fit(X, y).save("model")
    succeed("export pyannote model -o out")
    assert (np.load("out/plda.npz")["psi"] > 0).all()
    expected = lingauss.load("model").score_matrix(X[:20], X[:9], y[:20])
    assert_close(lingauss.import_pyannote("out").score_matrix(X[:20], X[:9], y[:20]), expected, 1e-8)


def as_pyannote_loads(folder):
    """The transform and the variances after both covariances are formed by inversion and diagonalised."""
    with np.load(f"{folder}/plda.npz") as plda:
        tr, psi = plda["tr"], plda["psi"]
    variances, vectors = scipy.linalg.eigh(np.linalg.inv(tr.T / psi @ tr), np.linalg.inv(tr.T @ tr))
    return vectors.T[::-1], variances[::-1]


def write_wide_pyannote(size, rank, condition):
    random = np.random.default_rng(0)
    left, right = np.linalg.qr(random.normal(size=(2, size, size)))[0]
    return write_pyannote(
        lda=random.normal(size=(6, size)),
        mean2=random.normal(size=size),
        mu=random.normal(size=size) / 10,
        tr=left * np.geomspace(1, 1 / condition, size) @ right,
        psi=np.append(np.geomspace(50, 1e-3, rank), np.zeros(size - rank)),
    )


@pytest.mark.parametrize("condition", [1, 1e3, 1e7])
@pytest.mark.parametrize("rank", [20, 40])
def test_an_export_survives_pyannotes_diagonalising_again(rank, condition):
    arrays, X = write_wide_pyannote(40, rank, condition), new_rows(3)[0]
    model = lingauss.import_pyannote(".")
    model.export("pyannote", "out")
    tr, psi = as_pyannote_loads("out")
    assert psi.min() > 0
    assert_close(psi, arrays["psi"], 1e-8)
    np.savez("out/plda.npz", mu=np.load("out/plda.npz")["mu"], tr=tr, psi=psi)
    assert_close(lingauss.import_pyannote("out").score_matrix(X, X), model.score_matrix(X, X), 1e-6)


def test_an_export_that_pyannote_could_not_load_is_refused():
    write_pyannote(tr=np.diag([1e153, 1, 1, 1]), psi=np.array([0, 3, 2, 1]))
    model = lingauss.import_pyannote(".")
    with pytest.raises(ValueError, match="too ill-conditioned"):
        model.export("pyannote", "out")
    assert not Path("out").exists()


@pytest.mark.parametrize(("rank", "phrase"), [(100, "none is lost"), (140, "lda_dimension=140")])
def test_an_export_says_that_pyannote_keeps_128_directions(rank, phrase, capsys):
    write_wide_pyannote(150, rank, 10)
    lingauss.import_pyannote(".").export("pyannote", "out")
    assert re.search(f"first 128 directions.*{phrase}", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("kind", "format", "stage"),
    [
        ("JointBayesian", "pyannote", "length_norm"),
        ("Verifier", "pyannote", "standardize"),
        ("Verifier", "kaldi", "rescale"),
    ],
)
def test_an_inexact_export_is_refused_with_the_stage(kind, format, stage):
    fitted(kind).save("model")
    refuse(f"export {format} model -o out", stage, f"--compatible-with {format}")
    with pytest.raises(ValueError, match=f"{stage}.*compatible_with='{format}'"):
        fitted(kind).export(format, "out")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("changes", "phrases"),
    [
        ({"lda": None}, ["xvec_transform.npz", "lda"]),
        ({"mean1": np.zeros(5)}, ["xvec_transform.npz", "mean1 has 5"]),
        ({"psi": np.ones(3)}, ["plda.npz", "3 variances"]),
        ({"tr": np.zeros((4, 4))}, ["plda.npz", "singular"]),
        ({"tr": np.ones((4, 4))}, ["plda.npz", "singular"]),
        ({"mu": np.full(4, np.nan)}, ["plda.npz", "not finite"]),
        ({"mu": np.array([{}] * 4)}, ["plda.npz", "pickle"]),
    ],
)
def test_mismatched_pyannote_files_are_named(changes, phrases):
    write_pyannote(**changes)
    refuse("import pyannote . -o model", *phrases)


def test_a_cut_off_pyannote_file_is_named():
    write_pyannote()
    Path("plda.npz").write_bytes(Path("plda.npz").read_bytes()[:-40])
    refuse("import pyannote . -o model", "plda.npz")


@pytest.mark.parametrize(
    ("flag", "text", "phrase"),
    [
        ("--mean", "[ 1 2 3 ]", "3 values"),
        ("--mean", "[ 1 2 3 4 5 nan ]", "not finite"),
        ("--mean", "[ 1 2 3", "cut off"),
        ("--transform", "[\n1 2\n3 4 ]", "gives 2 values"),
        ("--transform", "[\n1 2\n3 ]", "rows have 2 and 1"),
    ],
)
def test_a_mismatched_kaldi_file_is_named(flag, text, phrase):
    fitted().export("kaldi", ".")
    Path("wrong").write_text(text)
    refuse(f"import kaldi plda {flag} wrong -o model", "wrong", phrase)


def test_kaldis_model_cut_anywhere_is_refused():
    fitted().export("kaldi", ".")
    content = Path("plda").read_bytes()
    assert len(content) == 46 + 8 * (6**2 + 2 * 6)
    for length in range(len(content) - 1):
        Path("plda").write_bytes(content[:length])
        with pytest.raises(ValueError, match="plda"):
            lingauss.import_kaldi("plda")


def test_vbx_transform_given_as_kaldis_names_the_right_import(tmp_path):
    with pytest.raises(ValueError, match=r"transform\.h5 is VBx's.*import pyannote"):
        lingauss.import_kaldi(tmp_path / "plda", transform=tmp_path / "transform.h5")
