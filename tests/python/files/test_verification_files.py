"""Model files, gallery files and archives."""

import json
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

import lingauss
from identity_support import CHECKOUT, assert_close, both_estimators, fitted, hide, new_rows
from lingauss import _core


@both_estimators
def test_saving_and_pickling_keep_everything(kind, tmp_path):
    model, (X, y) = fitted(kind), new_rows(4)
    X = hide(X, 0.1)
    model.save(tmp_path / "model")
    for copy in (lingauss.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (type(copy), copy.get_params()) == (type(model), model.get_params())
        assert_array_equal(copy.score_matrix(X, X, y), model.score_matrix(X, X, y))
        assert_array_equal(copy.log_likelihood_history_, model.log_likelihood_history_)
        assert getattr(copy, "selection_", None) == getattr(model, "selection_", None)
        copy.save(tmp_path / "copy")
        assert (tmp_path / "copy").read_bytes() == (tmp_path / "model").read_bytes()


@pytest.fixture(params=["JointBayesian", "Verifier", "gallery"])
def saved(request, tmp_path):
    is_gallery = request.param == "gallery"
    model = fitted("JointBayesian" if is_gallery else request.param, 2)
    (model.gallery(*new_rows(2, columns=2)) if is_gallery else model).save(tmp_path / "saved")
    return tmp_path / "saved"


def test_any_changed_missing_or_added_byte_is_refused(saved):
    content = saved.read_bytes()
    changed = [content[:i] + bytes([byte ^ 1 << i % 8]) + content[i + 1 :] for i, byte in enumerate(content)]
    for damaged in [*changed, *(content[:i] for i in range(0, len(content), 7)), content + b" "]:
        saved.unlink()
        saved.write_bytes(damaged)
        with pytest.raises(ValueError, match="saved"):
            lingauss.load(saved)


def test_a_newer_format_says_so(saved):
    saved.write_bytes(saved.read_bytes().replace(b'"version":"3"', b'"version":"9"'))
    with pytest.raises(ValueError, match="version 9.*newer"):
        lingauss.load(saved)


def test_the_safetensors_package_reads_our_files(saved):
    safetensors = pytest.importorskip("safetensors")
    with safetensors.safe_open(saved, "np") as file:
        assert (file.metadata()["format"], file.metadata()["version"]) == ("lingauss", "3")
        tensors = [file.get_tensor(name) for name in file.keys()]  # noqa: SIM118 (it is no mapping)
    kind = "Verifier" if isinstance(lingauss.load(saved), lingauss.Verifier) else "JointBayesian"
    assert any(np.array_equal(tensor, fitted(kind, 2).between_variances_) for tensor in tensors)


def test_a_pickle_is_not_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "model").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(ValueError, match="not a lingauss file"):
        lingauss.load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["joint_bayesian", "verifier", "gallery"])
def test_files_of_the_first_format_still_give_their_scores(name):
    folder = CHECKOUT / "tests" / "models"
    record = json.loads((folder / "verification.json").read_text())
    X, expected = np.array(record["rows"], float), record[name]
    loaded = lingauss.load(folder / f"{name}.safetensors")
    if name == "gallery":
        scores, labels = loaded.search(X)
        assert labels.tolist() == expected["labels"]
    else:
        scores = loaded.score_matrix(X, X)
        assert loaded.get_params().items() >= expected["parameters"].items()
        assert loaded.log_likelihood_ == expected["log_likelihood"]
        assert getattr(loaded, "selection_", {}).items() >= expected["selection"].items()
    assert_close(scores, expected["scores"])


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    rows=arrays(
        st.sampled_from([np.float32, np.float64]),
        array_shapes(min_dims=2, max_dims=2),
        elements={"allow_infinity": False},
    ),
    stem=st.text(st.characters(categories=["L", "N", "P", "S"])),
    form=st.sampled_from(
        [("ark:{}.ark", ".ark"), ("ark,t:{}.ark", ".ark"), ("ark,scp:{0}.ark,{0}.scp", ".scp")]
    ),
)
def test_archives_round_trip(rows, stem, form):
    keys = [f"{stem}{i}" for i in range(len(rows))]
    with tempfile.TemporaryDirectory() as folder:
        with _core.ArchiveWriter(form[0].format(f"{folder}/a")) as writer:
            writer.write(_core.Keys(keys), rows)
        ((read_keys, values),) = _core.ArchiveReader(f"{folder}/a{form[1]}", False)
    assert read_keys.tolist() == keys
    assert_array_equal(values.astype(rows.dtype), rows)
