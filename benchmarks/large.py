"""Beyond memory and beyond one process: streams, a memory cap and Dask's workers."""

import logging
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from harness import LINGAUSS, benchmark, best_time, report, run_command
from numpy.lib.format import open_memmap

import lingauss
from lingauss import _core

WIDTH, RANK, GAPS = 256, 20, 0.2
CAP_BYTES = 512 << 20
BLOCK_ROWS = 1 << 15


def block_with_gaps(number: int, rows: int = BLOCK_ROWS) -> np.ndarray:
    loadings = np.random.default_rng(0).standard_normal((RANK, WIDTH), np.float32)
    random = np.random.default_rng([1, number])
    block = random.standard_normal((rows, RANK), np.float32) @ loadings
    block += random.standard_normal(block.shape, np.float32)
    block[random.random(block.shape, np.float32) < GAPS] = np.nan
    return block


def tenfold_archives(scratch: Path) -> tuple[list[Path], Path]:
    """The training archive, and nine copies with keys and identities of their own."""
    from verification import training_archive

    archive, utt2spk = training_archive(scratch)
    prefixes = [f"c{copy}" for copy in range(1, 10)]
    copies, labels = [scratch / f"train-{prefix}.ark" for prefix in prefixes], scratch / "utt2spk-tenfold"
    if not labels.exists():
        pairs = [line.split() for line in utt2spk.read_text().splitlines()]
        lines = [utt2spk.read_text()]
        for prefix, path in zip(prefixes, copies, strict=True):
            with _core.ArchiveWriter(str(path)) as writer:
                for keys, rows in _core.ArchiveReader(str(archive), False):
                    writer.write(_core.Keys(prefix + key for key in keys.tolist()), rows)
            lines.append("".join(f"{prefix}{key} {prefix}{label}\n" for key, label in pairs))
        labels.write_text("".join(lines))
    return [archive, *copies], labels


def file_with_gaps(scratch: Path) -> Path:
    path = scratch / "gaps.npy"
    if not path.exists():
        blocks = 4 * CAP_BYTES // (4 * WIDTH * BLOCK_ROWS)
        table = open_memmap(path.with_suffix(".part"), "w+", np.float32, (blocks * BLOCK_ROWS, WIDTH))
        for number, block in enumerate(np.split(table, blocks)):
            block[:] = block_with_gaps(number)
        table.flush()
        path.with_suffix(".part").rename(path)
    return path


@benchmark("tenfold")
def tenfold(scratch: Path) -> None:
    from verification import training_archive

    archive, utt2spk = training_archive(scratch)
    archives, labels = tenfold_archives(scratch)
    fit = [*LINGAUSS, "fit", "joint-bayesian", "-o", scratch / "tenfold.model"]
    one = run_command([*fit, archive, "--labels", utt2spk], repeats=2)
    ten = run_command([*fit, *archives, "--labels", labels], repeats=2)
    added_rows = 9 * utt2spk.read_text().count("\n")
    report(
        "fit Joint Bayesian, ten such archives (10 GB)",
        ten.seconds,
        "ten times one",
        10 * one.seconds,
        f"{ten.seconds / one.seconds:.1f} times the time; peak {ten.peak_bytes / 1e6:.0f} MB against "
        f"{one.peak_bytes / 1e6:.0f} MB, or {(ten.peak_bytes - one.peak_bytes) / added_rows:.0f} bytes "
        f"more for each added row, which takes {4 * WIDTH} bytes on disk",
    )


@benchmark("capped")
def capped(scratch: Path) -> None:
    path, model = file_with_gaps(scratch), scratch / "capped.model"
    # The cap is on address space, so it also counts libraries, stacks and any mapping of the file.
    cap = ["sh", "-c", f'ulimit -v {CAP_BYTES >> 10} && exec "$@"', "sh"]
    loading = [*cap, sys.executable, "-c", f"bytearray({CAP_BYTES})"]
    if b"MemoryError" not in subprocess.run(loading, capture_output=True, check=False).stderr:
        raise RuntimeError("this system does not enforce the cap")
    cost = run_command(
        [*cap, *LINGAUSS, "fit", "ppca", path, f"--components={RANK}", "--threads=2", "-o", model]
    )
    fitted = lingauss.load(model)
    report(
        f"fit PPCA with gaps, a file of {path.stat().st_size >> 20} MiB under a cap of {CAP_BYTES >> 20} MiB",
        cost.seconds,
        note=f"peak {cost.peak_bytes / 1e6:.0f} MB; {fitted.n_iter_} steps; "
        f"noise variance {fitted.noise_variance_:.4f} (true: 1)",
    )


def fit_on_workers(count: int) -> tuple[float, Any]:
    """The cluster is running, and holds the rows, before the clock starts."""
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with LocalCluster(n_workers=count, threads_per_worker=1, **options) as cluster, Client(cluster):
        shape = (4 * BLOCK_ROWS, WIDTH)
        blocks = [
            da.from_delayed(dask.delayed(block_with_gaps)(k, shape[0]), shape, np.float32) for k in range(4)
        ]
        X = da.concatenate(blocks).persist()
        wait(X)
        model = lingauss.PPCA(RANK, n_threads=1)
        lingauss.distributed.fit(model, X[::100])  # Workers import the library.
        return best_time(lambda: lingauss.distributed.fit(model, X), repeats=2)


@benchmark("workers")
def workers(_scratch: Path) -> None:
    rounds = [(fit_on_workers(1), fit_on_workers(2)) for _ in range(4)]
    (one, alone), (two, shared) = (min(runs, key=lambda run: run[0]) for runs in zip(*rounds, strict=True))
    report(
        f"fit PPCA with gaps, {16 * BLOCK_ROWS:,} × {WIDTH}, rank {RANK}, two one-thread workers",
        two,
        "one worker",
        one,
        f"{shared.n_iter_} steps; log-likelihoods differ by {abs(shared.log_likelihood_ - alone.log_likelihood_):g}",
    )


def bytes_sent(estimator: Any, X: np.ndarray, y: np.ndarray | None = None) -> list[int]:
    """The size of one block's statistics, in each pass of a fit."""
    sizes = []

    def run(packed: bytes) -> bytes:
        result = _core.run_pass(packed, X, y, 0, _core.Execution())
        sizes.append(len(result))
        return result

    estimator._fit(_core.Dataset.remote(run), None)
    return sizes


@benchmark("traffic")
def traffic(_scratch: Path) -> None:
    gappy = block_with_gaps(0, 8000)
    complete, owners = np.nan_to_num(gappy), np.arange(len(gappy)) // 8
    voices = complete + np.random.default_rng(0).standard_normal((1000, WIDTH), np.float32)[owners]
    for work, arguments in {
        "Joint Bayesian, 1,000 identities": (lingauss.JointBayesian("scatter"), voices, owners),
        "PPCA": (lingauss.PPCA(RANK), complete),
        "PPCA with gaps": (lingauss.PPCA(RANK), gappy),
        "Bayesian PCA with gaps": (lingauss.BayesianPCA(RANK), gappy),
    }.items():
        seconds, sizes = best_time(lambda arguments=arguments: bytes_sent(*arguments), repeats=1)
        note = f"{len(sizes)} pass(es), of at most {max(sizes):,} bytes"
        report(f"traffic of a fit on one block of {len(gappy):,} × {WIDTH}: {work}", seconds, note=note)
