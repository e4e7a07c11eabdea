"""A model's file gives no training row away."""

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file

from identity_support import Population
from lingauss import JointBayesian, Verifier


@pytest.mark.parametrize(("columns", "identities"), [(30, 60), (200, 20)])
def test_landmarks_are_no_nearer_to_training_rows_than_those_are_to_each_other(tmp_path, columns, identities):
    X, y = Population(columns, spread=2).draw(identities, 4)
    Verifier(standardize=True, length_norm=False, warp=None, kernel_features=32).fit(X, y).save(
        tmp_path / "model"
    )
    stored = load_file(tmp_path / "model")
    scaled = (X - stored["stage.0.centre"]) * stored["stage.0.scale"]
    z = (scaled - stored["stage.1.centre"]) @ stored["stage.1.axes"] * stored["stage.1.scales"]
    if safe_open(tmp_path / "model", "numpy").metadata()["stage.1.unit_length"] == "true":
        z /= np.linalg.norm(z, axis=1, keepdims=True)
    to_landmarks = np.linalg.norm(z[:, None] - stored["stage.1.landmarks"], axis=2).min()
    among_rows = np.linalg.norm(z[:, None] - z, axis=2)[np.triu_indices(len(z), 1)].min()
    assert to_landmarks > among_rows


@pytest.mark.parametrize("kind", [JointBayesian, Verifier])
@pytest.mark.parametrize("rows", [1, 4])
def test_a_column_that_one_person_has_is_not_kept(tmp_path, kind, rows):
    X, y = Population(5).draw(40, 4)
    X[:, 2] = np.nan
    X[np.flatnonzero(y == y[0])[:rows], 2] = 987_654 + np.arange(rows)
    with pytest.warns(UserWarning, match="leaves out"):
        kind().fit(X, y).save(tmp_path / "model")
    for name, values in load_file(tmp_path / "model").items():
        assert not (abs(values.astype(float) - 987_654) < 10).any(), name
