"""Censored cells, sparse tables and genotypes, beside the plain fit, a floor and a peer."""

import os
import sys
from pathlib import Path
from shutil import which

import numpy as np
from floors import floor
from harness import LINGAUSS, benchmark, in_turns, report, run_command
from latent import table
from scipy import sparse

from lingauss import PPCA, BayesianPCA, FactorAnalysis

# Each takes minutes at this size. Its own limit is 100, so its time here is a lower bound.
_EMU_ITERATIONS = 3

# The time of a step comes from the difference between the whole fit and one of a single step.
_SPARSE_FIT = """
import sys, time, warnings
import lingauss, scipy.sparse
X = scipy.sparse.load_npz(sys.argv[1])
def fit(**options):
    start = time.perf_counter()
    model = lingauss.PPCA(20, sparse="gaps", **options).fit(X)
    return time.perf_counter() - start, model.n_iter_
warnings.simplefilter("ignore")
seconds, steps = min(fit() for _ in range(3))
print(seconds, steps, (seconds - min(fit(max_iter=1) for _ in range(3))[0]) / (steps - 1))
"""


@benchmark("censored")
def censored(_scratch: Path) -> None:
    """The lowest 30% of half the columns is hidden."""
    truth = table(20_000, 200, 20)
    limit = np.where(np.arange(200) % 2 == 0, np.quantile(truth, 0.3, axis=0), np.nan)
    X = np.where(truth < limit, np.nan, truth)
    for make in (PPCA, FactorAnalysis, BayesianPCA):
        ours, plain = in_turns(
            lambda make=make: make(20).fit(X, below=limit), lambda make=make: make(20).fit(X), rounds=3
        )
        work = f"{make.__name__}, 20,000 × 200, rank 20, 15% censored"
        report(work, ours, note=f"{ours / plain:.1f} times the time with plain gaps")


def sparse_table(n: int, d: int, in_row: int, rank: int) -> sparse.csr_array:
    """Like `table`, with a cell in each of `in_row` equal runs of columns."""
    random = np.random.default_rng(0)
    mean, loadings = random.normal(size=d), random.normal(size=(d, rank))
    columns = (random.integers(d // in_row, size=(n, in_row)) + np.arange(in_row) * (d // in_row)).astype(
        np.int32
    )
    values = mean[columns] + random.normal(size=columns.shape)
    for rows in np.array_split(np.arange(n), 1 + n // 1000):
        values[rows] += np.einsum(
            "ijk,ik->ij", loadings[columns[rows]], random.normal(size=(len(rows), rank))
        )
    return sparse.csr_array(
        (values.ravel(), columns.ravel(), np.arange(n + 1, dtype=np.int32) * in_row), (n, d)
    )


@benchmark("sparse")
def sparse_ppca(scratch: Path) -> None:
    n, in_row, rank = 100_000, 100, 20
    sparse.save_npz(scratch / "X.npz", sparse_table(n, 20_000, in_row, rank), compressed=False)
    cost = run_command([sys.executable, "-c", _SPARSE_FIT, scratch / "X.npz"])
    seconds, steps, step = map(float, cost.output.split())
    note = f"{steps:.0f} steps; the process peaks at {cost.peak_bytes / 1e6:.0f} MB"
    report("PPCA, 100,000 × 20,000 with ten million cells, rank 20", seconds, note=note)
    # As `em_floor` counts a pass, for the observed cells alone.
    least = floor(n * (2 * in_row * rank + in_row * rank * (rank + 1) + rank**3 / 2))
    report("one step of that", step, floor=least)


def write_genotypes(prefix: Path, n: int, d: int, populations: int) -> np.ndarray:
    """Admixed people from populations that drifted apart (Balding and Nichols), each lacking 5% to 95% of the calls.

    Returns each person's shares of the populations.
    """
    random = np.random.default_rng(0)
    shares = random.dirichlet(np.full(populations, 0.2), n).astype(np.float32)
    drift, missing = np.geomspace(0.1, 0.01, populations), random.uniform(0.05, 0.95, n).astype(np.float32)
    with prefix.with_suffix(".bed").open("wb") as file:
        file.write(b"\x6c\x1b\x01")
        for variants in np.array_split(np.arange(d), 1 + n * d // 1_000_000):
            common = random.uniform(0.1, 0.9, (len(variants), 1))
            own = random.beta(common * (1 / drift - 1), (1 - common) * (1 / drift - 1))
            p, draws = own.astype(np.float32) @ shares.T, random.random((2, len(variants), n), np.float32)
            codes = 2 * (draws[0] > p * p).view(np.uint8) + (draws[0] > p * (2 - p))
            codes = np.where(draws[1] < missing, np.uint8(1), codes)
            file.write(
                (codes[:, ::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6).tobytes()
            )
    prefix.with_suffix(".bim").write_text("".join(f"1\tv{j}\t0\t{j + 1}\tA\tG\n" for j in range(d)))
    prefix.with_suffix(".fam").write_text("".join(f"p{i} p{i} 0 0 0 -9\n" for i in range(n)))
    return shares


def share_recovered(shares: np.ndarray, scores: np.ndarray) -> float:
    """The mean squared canonical correlation of the components with the true ancestry."""
    one, other = (np.linalg.qr(matrix - matrix.mean(0))[0] for matrix in (shares[:, 1:], scores))
    return float(np.sum((one.T @ other) ** 2) / one.shape[1])


def compare_with_emu(scratch: Path, n: int, d: int) -> None:
    shares, bed = write_genotypes(scratch / "g", n, d, 11), scratch / "g.bed"
    costs = [
        run_command(
            [*LINGAUSS, "fit", "ppca", bed, "--components", "10", "--standardize", "-o", scratch / "m"]
        ),
        run_command([*LINGAUSS, "transform", scratch / "m", bed, "-o", scratch / "z.npy"]),
    ]
    work, seconds = (
        f"{n:,} × {d:,} genotypes, half missing, rank 10: fit and transform",
        sum(cost.seconds for cost in costs),
    )
    note = f"{max(cost.peak_bytes for cost in costs) / 1e6:.0f} MB; R² {share_recovered(shares, np.load(scratch / 'z.npy')):.4f}"
    if (emu := which("emu", path=Path(sys.executable).parent) or which("emu")) is None:
        report(work, seconds, "EMU is not installed", note=note)
        return
    threads = str(os.cpu_count())
    theirs = run_command(
        [
            emu,
            "--bfile",
            scratch / "g",
            "--eig",
            "10",
            "--threads",
            threads,
            "--iter",
            str(_EMU_ITERATIONS),
            "--raw",
            "--out",
            scratch / "e",
        ]
    )
    recovered = share_recovered(shares, np.loadtxt(scratch / "e.eigvecs"))
    report(
        work,
        seconds,
        f"EMU, stopped after {_EMU_ITERATIONS} iterations",
        theirs.seconds,
        f"{note}. EMU: {theirs.peak_bytes / 1e6:.0f} MB; R² {recovered:.4f}",
    )


@benchmark("genotypes")
def genotypes(scratch: Path) -> None:
    compare_with_emu(scratch, 10_000, 100_000)
