"""PPCA, factor analysis and Bayesian PCA beside their peers and their floors."""

import importlib.util
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from shutil import which
from typing import Any, NamedTuple

import numpy as np
from floors import floor
from harness import benchmark, best_time, in_turns, one_and_two_threads, report, run_command
from sklearn import decomposition

from lingauss import PPCA, BayesianPCA, FactorAnalysis

Array = Any

_PCA_METHODS = """
suppressMessages(library(pcaMethods))
given <- commandArgs(TRUE)
path <- given[1]; n <- as.integer(given[2]); d <- as.integer(given[3])
X <- matrix(readBin(path, "double", n * d), n, d, byrow = TRUE)
X[is.nan(X)] <- NA
set.seed(0)
seconds <- system.time(fit <- pca(X, method = given[4], nPcs = as.integer(given[5]), verbose = FALSE))[["elapsed"]]
writeBin(c(seconds, center(fit), t(loadings(fit)), t(completeObs(fit))), path)
"""

# Makes its table in small blocks, so that the peak before the fit is the table itself.
_MEMORY = """
import resource, sys, time
sys.path.insert(0, sys.argv[1])
import latent, lingauss
n, d, rank = map(int, sys.argv[3:6])
X = latent.table(n, d, rank, float(sys.argv[6]))
before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
model = getattr(lingauss, sys.argv[2])(rank).fit(X)
after = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
if sys.argv[7] == "impute":
    model.impute(X)
print(time.perf_counter() - start, (after - before) * 1024)
"""


class Model(NamedTuple):
    mean: Array
    loadings: Array
    noise: Any


def table(n: int, d: int, rank: int, gaps: float = 0, noise: float = 1) -> Array:
    """Standard normal loadings and means. The cells before hiding do not depend on `gaps`."""
    values, holes = np.random.default_rng(0), np.random.default_rng(1)
    mean, loadings = values.normal(size=d), values.normal(size=(rank, d))
    X = np.empty((n, d))
    for block in np.array_split(X, min(n, 1 + n * d // 200_000)):
        block[:] = mean + values.normal(size=(len(block), rank)) @ loadings
        block += noise * values.normal(size=block.shape)
        if gaps:
            block[holes.random(block.shape) < gaps] = np.nan
    return X


def log_likelihood(X: Array, model: Model) -> float:
    """Of the observed cells. It is plain NumPy, so it judges us and the peers alike."""
    deviation = np.sqrt(np.broadcast_to(model.noise, X.shape[1]))
    W = model.loadings / deviation[:, None]
    rank = W.shape[1]
    total = 0.0
    for block in np.array_split(X, 1 + X.size // 1_000_000):
        seen = ~np.isnan(block)
        rows = np.where(seen, (block - model.mean) / deviation, 0)
        terms = W.T @ W if seen.all() else seen @ (W[:, :, None] * W[:, None, :]).reshape(len(W), -1)
        M = np.broadcast_to(np.eye(rank) + terms.reshape(-1, rank, rank), (len(block), rank, rank))
        b = (rows @ W)[:, :, None]
        total += np.sum(rows**2) - np.sum(b * np.linalg.solve(M, b)) + np.linalg.slogdet(M)[1].sum()
        total += seen.sum(axis=0) @ np.log(2 * np.pi * deviation**2)
    return -total / 2


def likelihood_note(X: Array, ours: Any, theirs: Model) -> str:
    gain = log_likelihood(X, Model(ours.mean_, ours.loadings_, ours.noise_variance_)) - log_likelihood(
        X, theirs
    )
    return f"log-likelihood {gain:+z,.2f} on the peer's"


def model_of_axes(X: Array, filled: Array, mean: Array, axes: Array) -> Model:
    """The Gaussian of a peer that gives only axes and a filled table."""
    basis = np.linalg.qr(axes)[0]
    scores = (filled - mean) @ basis
    residuals = (X - mean - scores @ basis.T)[~np.isnan(X)]
    noise = np.sum(residuals**2) / (residuals.size - scores.size)
    variances, turn = np.linalg.eigh(scores.T @ scores / len(X))
    return Model(mean, basis @ turn * np.sqrt(np.maximum(variances - noise, 0)), noise)


def run_pyppca(X: Array, rank: int, _scratch: Path) -> tuple[float, Model] | None:
    if importlib.util.find_spec("pyppca") is None:
        return None
    import pyppca

    def fit() -> Any:
        np.random.seed(0)
        return pyppca.ppca(X, rank, False)

    seconds, (axes, _, mean, _, filled) = best_time(fit)
    return seconds, model_of_axes(X, filled, mean, axes)


def run_ppca_rs(X: Array, rank: int, _scratch: Path) -> tuple[float, Model] | None:
    """It has no test of convergence, so it gets its default of 10 steps."""
    if importlib.util.find_spec("ppca_rs") is None:
        return None
    from ppca_rs import Dataset, PPCATrainer

    seconds, model = best_time(lambda: PPCATrainer(Dataset(X)).train(state_size=rank, quiet=True), 1)
    return seconds, Model(model.mean.ravel(), model.transform, model.isotropic_noise**2)


def pca_methods(X: Array, rank: int, scratch: Path, method: str) -> tuple[float, Model, Array] | None:
    if which("Rscript") is None:
        return None
    if subprocess.run(["Rscript", "-e", "library(pcaMethods)"], capture_output=True, check=False).returncode:
        return None
    (n, d), path, script = X.shape, scratch / "table.bin", scratch / "peer.R"
    X.tofile(path)
    script.write_text(_PCA_METHODS)
    run_command(["Rscript", script, path, str(n), str(d), method, str(rank)])
    seconds, mean, axes, filled = np.split(np.fromfile(path), np.cumsum([1, d, d * rank]))
    filled = filled.reshape(n, d)
    return float(seconds[0]), model_of_axes(X, filled, mean, axes.reshape(d, rank)), filled


def run_pca_methods(X: Array, rank: int, scratch: Path) -> tuple[float, Model] | None:
    result = pca_methods(X, rank, scratch, "ppca")
    return result and result[:2]


def em_floor(n: int, d: int, rank: int, gaps: float, steps: int) -> float:
    """The start's covariance, then one pass for each step and one more (see docs/methods/pca.md)."""
    row = 2 * d * rank + min(gaps, 1 - gaps) * d * rank * (rank + 1) + rank**3 / 2
    return floor(n * d * d / 2 + (steps + 1) * n * row)


def fit_time(make: Callable[[], Any], X: Array, repeats: int = 5) -> tuple[float, Any]:
    return best_time(lambda: make().fit(X), repeats)


@benchmark("ppca-gaps")
def ppca_with_gaps(scratch: Path) -> None:
    X = table(20_000, 200, 20, 0.2)
    work = "PPCA, 20,000 × 200, rank 20, 20% gaps"
    runs = {"pyppca": run_pyppca, "ppca-rs": run_ppca_rs, "pcaMethods": run_pca_methods}
    # We are timed beside each peer, so that one slow spell of the machine cannot set the figure.
    ours, peers = zip(
        *((fit_time(lambda: PPCA(20), X, 15), run(X, 20, scratch)) for run in runs.values()), strict=True
    )
    seconds, model = min(ours, key=lambda fit: fit[0])
    least = em_floor(20_000, 200, 20, 0.2, model.n_iter_)
    for name, peer in zip(runs, peers, strict=True):
        if peer is None:
            report(work, seconds, f"{name} is not installed")
        else:
            report(work, seconds, name, peer[0], likelihood_note(X, model, peer[1]), least)
    # The fastest peer's number of steps, and so the ratio, depends on the noise.
    for noise in (0.5, 0.1):
        X = table(20_000, 200, 20, 0.2, noise)
        if peer := run_pyppca(X, 20, scratch):
            seconds, model = fit_time(lambda: PPCA(20), X, 40)
            note = likelihood_note(X, model, peer[1])
            report(f"{work}, noise {noise}", seconds, "pyppca", peer[0], note)


@benchmark("ppca-shapes")
def ppca_shapes(_scratch: Path) -> None:
    for rank, gaps in [(20, 0.01), (20, 0.8), (2, 0.2), (100, 0.2)]:
        seconds, model = fit_time(
            lambda rank=rank: PPCA(rank), table(20_000, 200, rank, gaps), 2 if rank > 20 else 7
        )
        work = f"PPCA, 20,000 × 200, rank {rank}, {gaps:.0%} gaps"
        report(
            work,
            seconds,
            note=f"{model.n_iter_} steps",
            floor=em_floor(20_000, 200, rank, gaps, model.n_iter_),
        )

    X = table(20_000, 200, 20, 0.2)
    one, two = one_and_two_threads(lambda count: PPCA(20, n_threads=count).fit(X))
    report("PPCA, 20,000 × 200, rank 20, 20% gaps, two threads", two, "one thread", one)
    seconds, model = fit_time(PPCA, X, 1)
    report("the same, finding the rank", seconds, note=f"rank {model.n_components_}")
    report("the same, impute", best_time(lambda: model.impute(X))[0])
    longer = table(200_000, 200, 20, 0.2)
    fewer, more = in_turns(lambda: PPCA(20).fit(X), lambda: PPCA(20).fit(longer), rounds=10)
    report("the same fit with ten times the rows", more, note=f"{more / fewer:.1f} times the time")


@benchmark("bayesian-pca")
def bayesian_pca(scratch: Path) -> None:
    truth, X = table(2000, 200, 20), table(2000, 200, 20, 0.2)
    work = "Bayesian PCA, 2,000 × 200, 20% gaps"
    seconds, model = fit_time(BayesianPCA, X)
    if (peer := pca_methods(X, 20, scratch, "bpca")) is None:
        report(work, seconds, "pcaMethods is not installed")
    else:
        errors = [
            np.sqrt(np.mean((filled - truth)[np.isnan(X)] ** 2)) for filled in (model.impute(X), peer[2])
        ]
        note = f"{likelihood_note(X, model, peer[1])}; RMSE {errors[0]:.4f} against {errors[1]:.4f}"
        least = em_floor(2000, 200, model.n_components_, 0.2, model.n_iter_)
        report(work, seconds, "pcaMethods, told the rank", peer[0], note, least)


@benchmark("factor-analysis")
def factor_analysis(_scratch: Path) -> None:
    X = table(100_000, 500, 20)
    work = "factor analysis, 100,000 × 500, rank 20"
    seconds, model = fit_time(lambda: FactorAnalysis(20), X, 3)
    theirs, peer = fit_time(lambda: decomposition.FactorAnalysis(20), X, 1)
    note = likelihood_note(X, model, Model(peer.mean_, peer.components_.T, peer.noise_variance_))
    report(work, seconds, "scikit-learn", theirs, note, floor(X.size * 500 / 2))


@benchmark("ppca-complete")
def complete_ppca(_scratch: Path) -> None:
    # In the last, the tenth eigenvalue is followed by noise alone: the hardest case for an exact answer.
    for n, d, true_rank in [(100_000, 500, 20), (2000, 20_000, 20), (2000, 20_000, 10)]:
        X = table(n, d, true_rank)
        work = f"complete PPCA, {n:,} × {d:,}, rank 20" + (
            f" of data with rank {true_rank}" * (true_rank != 20)
        )
        seconds, model = fit_time(lambda: PPCA(20), X, 3)
        theirs, peer = fit_time(lambda: decomposition.PCA(20, random_state=0), X, 3)
        # Its own noise variance ignores the zero eigenvalues of a wide table, so it gets the best one.
        note = likelihood_note(X, model, model_of_axes(X, X, peer.mean_, peer.components_.T))
        # The smaller Gram matrix, or passes of two thin products where those cost less.
        multiply_adds = X.size * min(n, d) / 2
        if n < d and true_rank == 20:
            multiply_adds = PPCA(20, method="em").fit(X).n_iter_ * X.size * 2 * 20
        report(work, seconds, "scikit-learn's PCA", theirs, note, floor(multiply_adds))


@benchmark("latent-memory")
def latent_memory(_scratch: Path) -> None:
    for estimator, n, d, rank, gaps, then in [
        ("PPCA", 700, 78_000, 5, 0.1, "impute"),
        ("PPCA", 200_000, 200, 20, 0.2, ""),
        ("PPCA", 2000, 20_000, 20, 0, ""),
        ("FactorAnalysis", 100_000, 500, 20, 0, ""),
        ("BayesianPCA", 2000, 200, 40, 0.2, ""),
    ]:
        arguments = map(str, (Path(__file__).parent, estimator, n, d, rank, gaps, then))
        cost = run_command([sys.executable, "-c", _MEMORY, *arguments])
        seconds, growth = map(float, cost.output.split())
        work = f"{estimator}, {n:,} × {d:,}, rank {rank}, {gaps:.0%} gaps" + (", then impute" if then else "")
        note = f"the fit adds {growth / 1e6:.0f} MB to a table of {n * d * 8 / 1e6:.0f} MB"
        report(work, seconds, note=f"{note}; the process peaks at {cost.peak_bytes / 1e6:.0f} MB")
