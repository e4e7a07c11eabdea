"""Bias and coverage of multiple imputation, beside R's mice. INFERENCE_TRIALS sets the number of samples."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from shutil import which
from typing import Any, NamedTuple

import numpy as np
from harness import benchmark, report
from scipy.special import expit

from lingauss import Imputer, pool

Array = Any

ROWS, COPIES = 500, 10

# Its defaults: predictive mean matching, and logistic regression for a column of 0 and 1.
_MICE = """
suppressMessages(library(mice))
given <- commandArgs(TRUE)
shape <- as.integer(given[2:4])
tables <- array(readBin(given[1], "double", prod(shape)), rev(shape))
tables[is.nan(tables)] <- NA
set.seed(0)
seconds <- system.time(drawn <- apply(tables, 3, function(table) {
  x <- as.data.frame(t(table))
  is_binary <- vapply(x, function(cells) all(cells %in% c(0, 1, NA)), NA)
  x[is_binary] <- lapply(x[is_binary], factor)
  long <- complete(mice(x, m = as.integer(given[5]), printFlag = FALSE), "long")[names(x)]
  long[is_binary] <- lapply(long[is_binary], function(cells) as.integer(cells) - 1)
  t(as.matrix(long))
}))[["user.self"]]
writeBin(c(seconds, drawn), given[1])
"""


class Study(NamedTuple):
    """The columns are x, z and y. The last of the terms has the coefficient that is asked for."""

    terms: Callable[[Array, Array], list[Array]]
    coefficients: list[float]
    is_logistic: bool = False

    def design(self, table: Array) -> Array:
        return np.column_stack([np.ones(len(table)), *self.terms(table[:, 0], table[:, 1])])

    def sample(self, random: np.random.Generator) -> Array:
        """A third of x is missing, more often where y is high, and a fifth of y, more often where z is."""
        z = random.normal(size=ROWS)
        table = np.column_stack([0.5 * z + random.normal(size=ROWS), z, np.zeros(ROWS)])
        mean = self.design(table) @ self.coefficients
        table[:, 2] = (
            random.random(ROWS) < expit(mean) if self.is_logistic else mean + random.normal(size=ROWS)
        )
        lacks_y = random.random(ROWS) < expit(z - 1.7)
        y = (table[:, 2] - table[:, 2].mean()) / table[:, 2].std()
        table[~lacks_y & (random.random(ROWS) < expit(y - 0.4)), 0] = np.nan
        table[lacks_y, 2] = np.nan
        return table

    def analyse(self, table: Array) -> tuple[float, float]:
        """The coefficient and its variance, by least squares or by Newton's method."""
        design, y = self.design(table), table[:, 2]
        if not self.is_logistic:
            fitted, (squares,), *_ = np.linalg.lstsq(design, y, rcond=None)
            return fitted[-1], squares / (len(y) - len(fitted)) * np.linalg.inv(design.T @ design)[-1, -1]
        fitted = np.zeros(design.shape[1])
        for _ in range(8):
            shares = expit(design @ fitted)
            covariance = np.linalg.inv(design.T * (shares * (1 - shares)) @ design)
            fitted += covariance @ design.T @ (y - shares)
        return fitted[-1], covariance[-1, -1]

    def judge(self, trials: Array) -> str:
        truth, found = self.coefficients[-1], []
        for copies in trials:
            pooled = pool(*np.transpose([self.analyse(copy) for copy in copies]))
            found.append([pooled.estimate, *pooled.interval()])
        estimates, low, high = np.transpose(found)
        return (
            f"bias {estimates.mean() / truth - 1:+.1%}, covers {np.mean((low < truth) & (truth < high)):.0%}"
        )


STUDIES = {
    "a linear model": Study(lambda x, z: [z, x], [0, 0.5, 0.5]),
    "a logistic model": Study(lambda x, z: [z, x], [-1, 0.5, 0.8], is_logistic=True),
    "an interaction": Study(lambda x, z: [z, x, x * z], [0, 0.5, 0.5, 0.5]),
}


def by_mice(tables: Array, scratch: Path) -> tuple[float, Array]:
    tables.tofile(path := scratch / "tables.bin")
    subprocess.run(["Rscript", "-e", _MICE, path, *map(str, (*tables.shape, COPIES))], check=True)
    result = np.fromfile(path)
    return result[0], result[1:].reshape(len(tables), COPIES, *tables.shape[1:])


@benchmark("inference")
def beside_mice(scratch: Path) -> None:
    probe = ["Rscript", "-e", "library(mice)"]
    if not which("Rscript") or subprocess.run(probe, capture_output=True, check=False).returncode != 0:
        print("The rows on inference need R's mice.", file=sys.stderr)
        return
    count = int(os.environ.get("INFERENCE_TRIALS", "200"))
    for name, study in STUDIES.items():
        tables = np.array([study.sample(np.random.default_rng(seed)) for seed in range(count)])
        start = time.process_time()
        ours = [Imputer(n_threads=1).fit(X).sample_missing(X, COPIES, seed) for seed, X in enumerate(tables)]
        seconds = time.process_time() - start
        their_seconds, theirs = by_mice(tables, scratch)
        note = f"{study.judge(ours)}; mice: {study.judge(theirs)}"
        report(f"{count} samples for {name}, {COPIES} copies each", seconds, "mice", their_seconds, note)
