"""The imputer beside missForest, and on many rows. IMPUTER_TABLES may name a folder of complete CSV tables."""

import os
import subprocess
import sys
import warnings
from pathlib import Path
from shutil import which
from typing import Any

import numpy as np
from harness import benchmark, best_time, report, run_command
from sklearn import datasets

from lingauss import Imputer

Array = Any

_MISS_FOREST = """
suppressMessages(library(missForest))
given <- commandArgs(TRUE)
n <- as.integer(given[2]); d <- as.integer(given[3])
X <- matrix(readBin(given[1], "double", n * d), n, d, byrow = TRUE)
X[is.nan(X)] <- NA
colnames(X) <- paste0("x", seq_len(d))
set.seed(0)
seconds <- system.time(fit <- suppressWarnings(missForest(X, num.threads = 1)))[["elapsed"]]
writeBin(c(seconds, t(fit$ximp)), given[1])
"""

_MANY_ROWS = """
import resource, sys, time
sys.path.insert(0, sys.argv[1])
import latent, lingauss
X = latent.table(int(sys.argv[2]), 50, 5, 0.2)
before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
lingauss.Imputer().fit_transform(X)
print(time.perf_counter() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024)
"""


def complete_tables() -> dict[str, Array]:
    if folder := os.environ.get("IMPUTER_TABLES"):
        return {
            path.stem: np.loadtxt(path, delimiter=",", skiprows=1)
            for path in sorted(Path(folder).glob("*.csv"))
        }
    return {name: getattr(datasets, f"load_{name}")().data for name in ("wine", "breast_cancer", "diabetes")}


def miss_forest(X: Array, scratch: Path) -> tuple[float, Array]:
    """Its seconds and its fills, from standardised columns."""
    path, mean, deviation = scratch / "table.bin", np.nanmean(X, 0), np.nanstd(X, 0)
    ((X - mean) / deviation).tofile(path)
    subprocess.run(["Rscript", "-e", _MISS_FOREST, path, *map(str, X.shape)], check=True)
    result = np.fromfile(path)
    return result[0], mean + deviation * result[1:].reshape(X.shape)


def error(filled: Array, truth: Array, hidden: Array) -> float:
    return np.sqrt(np.mean(((filled - truth) / truth.std(0))[hidden] ** 2))


@benchmark("imputer")
def beside_miss_forest(scratch: Path) -> None:
    probe = ["Rscript", "-e", "library(missForest)"]
    if not which("Rscript") or subprocess.run(probe, capture_output=True, check=False).returncode != 0:
        print("The imputer's rows need R's missForest.", file=sys.stderr)
        return
    totals = np.zeros(2)
    for name, truth in complete_tables().items():
        hidden = np.random.default_rng(0).random(truth.shape) < 0.2
        X = np.where(hidden, np.nan, truth)
        with warnings.catch_warnings(action="ignore"):
            seconds, ours = best_time(lambda X=X: Imputer(n_threads=1).fit_transform(X), 2)
        their_seconds, theirs = miss_forest(X, scratch)
        totals += seconds, their_seconds
        note = f"error {error(ours, truth, hidden):.3f} against {error(theirs, truth, hidden):.3f}"
        report(f"Imputer, {name}, {len(X):,} × {X.shape[1]}", seconds, "missForest", their_seconds, note)
    report("Imputer, those tables together, one thread", totals[0], "missForest", totals[1])


@benchmark("imputer-rows")
def many_rows(scratch: Path) -> None:
    (tenth, _), (whole, added) = (
        map(
            float,
            run_command([sys.executable, "-c", _MANY_ROWS, Path(__file__).parent, str(n)]).output.split(),
        )
        for n in (100_000, 1_000_000)
    )
    note = f"{whole / tenth:.1f} times the time of a tenth; adds {added / 1e6:.0f} MB to a table of 400 MB"
    report("Imputer, fit and fill 1M × 50 with 20% gaps", whole, note=note)
