"""Kaldi's and pyannote's models, as saved models of ours and back."""

import io
import os
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from .parameters import one_of, whole_number

PathLike = str | os.PathLike[str]

#: Each file's arrays, with their number of dimensions.
_TRANSFORM = {"mean1": 1, "lda": 2, "mean2": 1}
_PLDA = {"mu": 1, "tr": 2, "psi": 1}
_PYANNOTE_FILES = {"xvec_transform.npz": _TRANSFORM, "plda.npz": _PLDA}


def import_kaldi(
    plda: PathLike, mean: PathLike | None, transform: PathLike | None, plda_norm: str, n_features: int | None
) -> _core.SavedModel:
    modes = _core.Rescaling
    mode = one_of("plda_norm", plda_norm, {"kaldi": modes.kaldi, "simple": modes.simple, "none": modes.none})
    columns = None if n_features is None else whole_number("n_features", n_features, 1)
    if transform and Path(transform).suffix == ".h5":
        raise ValueError(
            f"{transform} is VBx's transform, not Kaldi's. "
            "Give its folder to `lingauss import pyannote`, or to import_pyannote"
        )
    return _core.SavedModel(_core.import_kaldi(plda, mean or None, transform or None, mode, columns))


def _open_arrays(path: Path) -> Any:
    if path.suffix == ".npz":
        return np.lib.npyio.NpzFile(io.BytesIO(path.read_bytes()), allow_pickle=False)
    try:
        import h5py
    except ImportError:
        raise ValueError("reading it needs h5py: pip install 'lingauss[h5]'") from None
    return h5py.File(path, "r")


def _read_arrays(path: Path, wanted: Mapping[str, int], arrays: _core.PyannoteArrays) -> None:
    try:
        with _open_arrays(path) as file:
            for name, dimensions in wanted.items():
                if name not in file:
                    raise ValueError(f"it has no array named {name}")
                values = np.asarray(file[name], dtype=np.float64)
                if values.ndim != dimensions:
                    raise ValueError(f"{name} has {values.ndim} dimensions, where {dimensions} are due")
                setattr(arrays, name, values)
    except (ValueError, OSError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path}: {error}") from error


def import_pyannote(directory: PathLike) -> _core.SavedModel:
    folder = Path(directory)

    def first_of(*names: str) -> Path:
        for name in names:
            if (folder / name).is_file():
                return folder / name
        raise ValueError(f"{folder} has neither {' nor '.join(names)}")

    arrays = _core.PyannoteArrays()
    transform, plda = first_of("xvec_transform.npz", "transform.h5"), first_of("plda.npz", "plda")
    _read_arrays(transform, _TRANSFORM, arrays)
    if plda.suffix == ".npz":
        _read_arrays(plda, _PLDA, arrays)
    else:
        model = _core.import_kaldi(plda, None, None, _core.Rescaling.none, None).model
        arrays.mu, arrays.tr, arrays.psi = model.mean, model.projection.T, model.between_variances
    try:
        return _core.SavedModel(_core.import_pyannote(arrays, transform.suffix == ".h5"))
    except ValueError as error:
        raise ValueError(f"{transform} and {plda}: {error}") from error


def _export_pyannote(verifier: _core.Verifier, directory: PathLike) -> list[str]:
    arrays, notes = _core.export_pyannote(verifier)
    _core.require_plain_path(directory)
    Path(directory).mkdir(parents=True, exist_ok=True)
    with ExitStack() as outputs:
        for file_name, names in _PYANNOTE_FILES.items():
            content = io.BytesIO()
            np.savez(content, **{name: getattr(arrays, name) for name in names})
            outputs.enter_context(_core.OutputFile(Path(directory, file_name))).write(content.getvalue())
    return notes


def export(verifier: _core.Verifier, format: str, directory: PathLike) -> list[str]:
    """Returns what the user must know to get the same scores from the other program."""
    return one_of("format", format, {"kaldi": _core.export_kaldi, "pyannote": _export_pyannote})(
        verifier, directory
    )
