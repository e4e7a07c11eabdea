"""Data and estimators for comparing the ways to feed a fit: from memory, in blocks and from a cluster."""

from dataclasses import replace

import numpy as np
import pytest

import lingauss
from lingauss._data import source
from lingauss._data.formats import arrays

FIXED_CHOICES = {
    "n_components": 5,
    "standardize": True,
    "length_norm": True,
    "within_shrinkage": 0.1,
    "between_shrinkage": 0.2,
    "between_target": "identity",
    "rescale": False,
    "calibrate": False,
}
PARAMETERS = {
    "JointBayesian": {},
    "Verifier": FIXED_CHOICES,
    "PPCA": {"n_components": 2},
    "FactorAnalysis": {"n_components": 2},
    "BayesianPCA": {"max_components": 3},
}

every_estimator = pytest.mark.parametrize("kind", PARAMETERS)
with_and_without_gaps = pytest.mark.parametrize("gaps", [False, True], ids=["complete", "gaps"])


def estimator(kind):
    return getattr(lingauss, kind)(**PARAMETERS[kind], n_threads=1)


def labelled_rows(gaps=False, rows=400, seed=0):
    """Two factors and noise, far from the origin. The identities are of mixed sizes, and lie anywhere."""
    random = np.random.default_rng(seed)
    y = random.integers(rows // 8, size=rows)
    factors = random.normal(size=(rows // 8, 2))[y] + 0.5 * random.normal(size=(rows, 2))
    noise = 0.3 * random.normal(size=(rows // 8, 8))[y] + 0.4 * random.normal(size=(rows, 8))
    X = 100 + factors @ random.normal(size=(2, 8)) + noise
    if gaps:
        X[random.random(X.shape) < 0.1] = np.nan
    return X, y


def assert_same_fit(found, expected, X):
    tolerance = 1e-6 if np.isnan(X).any() else 1e-7
    assert found.log_likelihood_ == pytest.approx(expected.log_likelihood_, rel=tolerance, abs=0)
    if hasattr(expected, "score_matrix"):
        results = [model.score_matrix(X[:20], X[20:40]) for model in (found, expected)]
    else:
        # Near its maximum the likelihood is quadratic in the parameters.
        results, tolerance = [model.get_covariance() for model in (found, expected)], tolerance**0.5
    np.testing.assert_allclose(*results, rtol=0, atol=tolerance * np.abs(results[1]).max())


def command_with_a_bad_row(folder, monkeypatch, *, past_the_reader):
    """A fit of two archives, less two unlabelled rows. The key u310 of b.ark holds infinity.

    The readers refuse infinity themselves, so to reach the fit it must be put in after them.
    """
    X, y = labelled_rows()
    X[310, 4] = -1 if past_the_reader else np.inf
    lines = [f"u{i} [ {' '.join(map(repr, row))} ]\n" for i, row in enumerate(X.tolist())]
    (folder / "a.ark").write_text("".join(lines[:200]))
    (folder / "b.ark").write_text("".join(lines[200:]))
    (folder / "labels").write_text("".join(f"u{i} s{y[i]}\n" for i in range(len(y)) if i not in (3, 250)))

    def spoiled(reader, path):
        for block in arrays.archive_blocks(reader, path):
            yield replace(block, values=np.where(block.values == -1, np.inf, block.values))

    monkeypatch.setattr(source, "archive_blocks", spoiled)
    monkeypatch.chdir(folder)
    return ["fit", "joint-bayesian", "a.ark", "b.ark", "--labels", "labels", "--skip-missing", "-o", "m"]
