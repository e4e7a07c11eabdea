"""Labelled data, dense Gaussian algebra to compare with, and ways to run the command line."""

import functools
import io
import struct
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lingauss
from lingauss import cli

CHECKOUT = Path(__file__).resolve().parents[3]
PROGRAM = [sys.executable, "-m", "lingauss"]
both_estimators = pytest.mark.parametrize("kind", ["JointBayesian", "Verifier"])


def real_data(name):
    path = CHECKOUT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the data set {name} is not beside the checkout")
    return path


class Population:
    """A true model with correlated columns, from which new identities are drawn."""

    def __init__(self, columns, spread=2.0, seed=0):
        self.random = np.random.default_rng(seed)
        rotations = np.linalg.qr(self.random.normal(size=(2, columns, columns)))[0]
        self.mean = 3 * self.random.normal(size=columns)
        self.between_root = spread * np.linspace(0.5, 1.5, columns)[:, None] * rotations[0]
        self.within_root = np.linspace(0.5, 1.5, columns)[:, None] * rotations[1]

    def draw(self, identities, sizes=4):
        """`sizes` is one number of samples, or several to cycle through."""
        y = np.repeat(np.arange(identities), np.resize(sizes, identities))
        centres = self.random.normal(size=(identities, len(self.mean))) @ self.between_root
        variations = self.random.normal(size=(len(y), len(self.mean))) @ self.within_root
        return self.mean + centres[y] + variations, y


def new_rows(identities, sizes=4, columns=6, seed=1):
    """Identities that `fitted` has not seen, from the same population."""
    population = Population(columns)
    population.random = np.random.default_rng(seed)
    return population.draw(identities, sizes)


@functools.cache
def fitted(kind="JointBayesian", columns=6):
    # These stages are fixed so that a test of the shared methods always passes through them.
    options = {"standardize": True, "length_norm": True, "rescale": True} if kind == "Verifier" else {}
    return getattr(lingauss, kind)(**options).fit(*Population(columns).draw(120, [2, 5, 3]))


def hide(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def assert_close(actual, expected, tolerance=1e-9):
    assert np.shape(actual) == np.shape(expected)
    assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=False)


def softened(scores, bounds):
    within = np.clip(scores, *bounds)
    return within + np.sign(scores - within) * np.log1p(np.abs(scores - within))


def before_tails(model, scores):
    if isinstance(model, lingauss.JointBayesian):
        return scores
    within = np.clip(scores, *model.bounds_)
    return within + np.sign(scores - within) * np.expm1(np.abs(scores - within))


def all_pairs(model, X, y):
    first, second = np.triu_indices(len(X), 1)
    return model.score_matrix(X, X)[first, second], y[first] == y[second]


def evaluated(model, X, y):
    return lingauss.metrics.evaluate(*all_pairs(model, X, y))


def sets_of(X, labels):
    return [X[labels == label] for label in dict.fromkeys(labels)]


class Dense:
    """The model as one Gaussian over all the observed cells of a source's samples."""

    def __init__(self, mean, between, within):
        self.mean, self.between, self.within = mean, between, within

    @classmethod
    def of(cls, model):
        return cls(model.mean_, model.between_covariance_, model.within_covariance_)

    @classmethod
    def from_diagonal_form(cls, mean, transform, psi):
        basis = np.linalg.inv(transform)
        return cls(mean, basis * psi @ basis.T, basis @ basis.T)

    def stacked(self, rows):
        n = len(rows)
        covariance = np.kron(np.ones((n, n)), self.between) + np.kron(np.eye(n), self.within)
        cells = (rows - self.mean).ravel()
        seen = ~np.isnan(cells)
        return cells[seen], covariance[np.ix_(seen, seen)], seen

    def log_density(self, rows):
        cells, covariance, _ = self.stacked(rows)
        distance = cells @ np.linalg.solve(covariance, cells)
        return -(distance + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2

    def log_likelihood(self, X, y):
        return sum(map(self.log_density, sets_of(X, y)))

    def ratio(self, first, second):
        first, second = np.atleast_2d(first, second)
        together = self.log_density(np.vstack([first, second]))
        return together - self.log_density(first) - self.log_density(second)

    def matrix(self, enroll, test):
        return np.array([[self.ratio(first, second) for second in test] for first in enroll])

    def posterior(self, rows):
        cells, covariance, seen = self.stacked(rows)
        weights = np.zeros(rows.size)
        weights[seen] = np.linalg.solve(covariance, cells)
        weights = weights.reshape(rows.shape)
        return self.between @ weights.sum(axis=0), weights @ self.within


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = cli.run([str(argument) for argument in arguments])
    return SimpleNamespace(status=status, out=out.getvalue(), err=err.getvalue())


def succeed(line):
    result = run(*line.split())
    assert result.status == 0, result.err
    return result


def refuse(line, *phrases, status=1):
    result = run(*line.split())
    assert (result.status, result.out) == (status, ""), result.err
    for phrase in phrases:
        assert phrase in result.err


def archive_bytes(keys, rows):
    kind = b"FV " if rows.dtype == np.float32 else b"DV "
    start = b" \0B" + kind + struct.pack("<bi", 4, rows.shape[1])
    return b"".join(str(key).encode() + start + row.tobytes() for key, row in zip(keys, rows, strict=True))


def write_archive(path, keys, rows):
    Path(path).write_bytes(archive_bytes(keys, rows))


def write_lines(path, *columns):
    lines = (" ".join(map(str, fields)) + "\n" for fields in zip(*columns, strict=True))
    Path(path).write_text("".join(lines), encoding="utf-8")


def read_scores(path):
    return np.array([float(line.split()[2]) for line in Path(path).read_text(encoding="utf-8").splitlines()])
