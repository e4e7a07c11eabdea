"""The imputer beside missForest, and on many rows. IMPUTER_TABLES may name a folder of CSV tables."""

import os
import subprocess
import sys
import warnings
from pathlib import Path
from shutil import which

import numpy as np
import pandas as pd
from harness import benchmark, best_time, report, run_command
from sklearn import datasets

from lingauss import Imputer

_MISS_FOREST = """
suppressMessages(library(missForest))
path <- commandArgs(TRUE)[1]
X <- read.csv(path, na.strings = "", stringsAsFactors = TRUE)
set.seed(0)
seconds <- system.time(fit <- suppressWarnings(missForest(X, num.threads = 1)))[["elapsed"]]
write.csv(fit$ximp, path, row.names = FALSE)
cat(seconds)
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


def read_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def tables() -> dict[str, pd.DataFrame]:
    if folder := os.environ.get("IMPUTER_TABLES"):
        return {path.stem: read_table(path) for path in sorted(Path(folder).glob("*.csv"))}
    names = "wine", "breast_cancer", "diabetes"
    return {name: getattr(datasets, f"load_{name}")(as_frame=True).data for name in names}


def miss_forest(X: pd.DataFrame, scratch: Path) -> tuple[float, pd.DataFrame]:
    """Its seconds and its fills of the numbers, from standardised columns."""
    path, numbers = scratch / "table.csv", X.select_dtypes("number")
    X.assign(**(numbers - numbers.mean()) / numbers.std()).to_csv(path, index=False)
    seconds = float(subprocess.check_output(["Rscript", "-e", _MISS_FOREST, path]))
    filled = read_table(path).set_axis(X.columns, axis=1)[numbers.columns]
    return seconds, numbers.mean() + numbers.std() * filled


def error(filled: pd.DataFrame, truth: pd.DataFrame, X: pd.DataFrame) -> float:
    """Of the numbers that `X` hides, in each column's deviations."""
    numbers = truth.select_dtypes("number")
    misses = (filled[numbers.columns] - numbers) / numbers.std()
    return np.sqrt(np.nanmean(misses.where(X[numbers.columns].isna()).to_numpy(float) ** 2))


@benchmark("imputer")
def beside_miss_forest(scratch: Path) -> None:
    probe = ["Rscript", "-e", "library(missForest)"]
    if not which("Rscript") or subprocess.run(probe, capture_output=True, check=False).returncode != 0:
        print("The imputer's rows need R's missForest.", file=sys.stderr)
        return
    for name, truth in tables().items():
        X = truth.mask(np.random.default_rng(0).random(truth.shape) < 0.2)
        with warnings.catch_warnings(action="ignore"):
            seconds, ours = best_time(lambda X=X: Imputer(n_threads=1).fit_transform(X), 2)
        their_seconds, theirs = miss_forest(X, scratch)
        note = f"error {error(ours, truth, X):.3f} against {error(theirs, truth, X):.3f}"
        report(f"Imputer, {name}, {len(X):,} × {X.shape[1]}", seconds, "missForest", their_seconds, note)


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
