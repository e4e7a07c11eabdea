"""Estimators from files: our own, Kaldi's and pyannote's."""

from typing import Any

from .. import _core
from .._bridge import foreign
from .base import Path, estimator_of
from .gallery import Gallery
from .verification import Verifier


def load(path: Path) -> Any:
    """Return the estimator or the gallery that was saved at `path`."""
    if _core.is_gallery_file(path):
        return Gallery.load(path)
    return estimator_of(_core.load_model(path))


def import_kaldi(
    plda: Path,
    mean: Path | None = None,
    transform: Path | None = None,
    plda_norm: str = "kaldi",
    *,
    n_features: int | None = None,
) -> Verifier:
    """Read Kaldi's `plda`, and optionally its `mean.vec` and `transform.mat`.

    With either of the last two, vectors are then scaled to the length sqrt(d), as in Kaldi's recipes.
    `plda_norm` is the scorer's own normalisation: "kaldi", "simple" or "none". `n_features`, the length of a
    raw vector, tells whether the transform's last column is an offset when there is no mean to tell it.
    """
    return estimator_of(foreign.import_kaldi(plda, mean, transform, plda_norm, n_features))


def import_pyannote(directory: Path) -> Verifier:
    """Read `plda.npz` and `xvec_transform.npz`, or VBx's `plda` and `transform.h5` (which needs h5py)."""
    return estimator_of(foreign.import_pyannote(directory))
