"""Clustering and diarization, beside scikit-learn and SciPy, on rows drawn from a model."""

import sys
from pathlib import Path

import numpy as np
from harness import LINGAUSS, benchmark, best_time, report, run_command
from sklearn.metrics import adjusted_rand_score

import lingauss

WIDTH = 256
ROWS_OF_IDENTITY = 10
#: The identities' variance in each column, over that of their samples. It gives an EER of about 0.1%.
RATIOS = 2 / (1 + np.arange(WIDTH) / 16)

_IN_A_PROCESS = """
import sys, numpy, lingauss
numpy.save(sys.argv[3], getattr(lingauss.load(sys.argv[1]), sys.argv[4])(numpy.load(sys.argv[2])))
"""


def voices(count: int, random: np.random.Generator) -> np.ndarray:
    return (np.sqrt(RATIOS) * random.standard_normal((count, WIDTH))).astype(np.float32)


def collection(rows: int, seed: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """In no order, with identities of very unequal sizes: many have one row, and a few have hundreds."""
    random = np.random.default_rng(seed)
    shares = random.lognormal(0, 1.2, rows // ROWS_OF_IDENTITY)
    y = random.choice(len(shares), rows, p=shares / shares.sum())
    X = random.standard_normal((rows, WIDTH), np.float32)
    X += voices(len(shares), random)[y]
    return X, y


def meeting(windows: int, speakers: int = 8, overlap: int = 6) -> tuple[np.ndarray, np.ndarray]:
    """Windows that share all but one of `overlap` pieces with the next, in turns of 30 pieces on average."""
    random = np.random.default_rng(2)
    turn_of_piece = np.cumsum(random.random(windows + overlap - 1) < 1 / 30)
    y = random.integers(speakers, size=turn_of_piece[-1] + 1)[turn_of_piece]
    pieces = voices(speakers, random)[y] + overlap**0.5 * random.standard_normal((len(y), WIDTH), np.float32)
    X = np.lib.stride_tricks.sliding_window_view(pieces, overlap, axis=0).mean(axis=2)
    return np.ascontiguousarray(X), y[overlap // 2 :][:windows]


def trained(scratch: Path) -> tuple[lingauss.Verifier, Path]:
    path = scratch / "clustering.safetensors"
    if not path.exists():
        lingauss.Verifier().fit(*collection(20_000, seed=0)).save(path)
    return lingauss.load(path), path


def agreement(truth: np.ndarray, labels: np.ndarray) -> str:
    return f"{adjusted_rand_score(truth, labels):.3f}"


@benchmark("cluster")
def against_scikit_learn(scratch: Path, rows: int = 20_000) -> None:
    from sklearn.cluster import AgglomerativeClustering

    model, (X, y) = trained(scratch)[0], collection(rows)
    seconds, labels = best_time(lambda: model.cluster(X))
    peer = AgglomerativeClustering(len(set(y)), metric="cosine", linkage="average")
    theirs, _ = best_time(lambda: peer.fit(X), 1)
    note = f"adjusted Rand index {agreement(y, labels)} against {agreement(y, peer.labels_)}"
    report(
        f"cluster {rows:,} × {WIDTH}", seconds, "scikit-learn's average linkage, told the count", theirs, note
    )


def cluster_by_command(scratch: Path, rows: int) -> None:
    X, y = collection(rows)
    np.save(data := scratch / "collection.npy", X)
    del X
    cost = run_command([*LINGAUSS, "cluster", trained(scratch)[1], data, "-o", "-"])
    labels = np.array(cost.output.split()[1::3], int)
    note = f"peak {cost.peak_bytes / 1e6:,.0f} MB; adjusted Rand index {agreement(y, labels)}"
    report(f"`cluster` {rows:,} × {WIDTH}, the whole command", cost.seconds, note=note)


@benchmark("cluster-large")
def hundred_thousand_rows(scratch: Path) -> None:
    cluster_by_command(scratch, 100_000)


@benchmark("cluster-million")
def million_rows(scratch: Path) -> None:
    cluster_by_command(scratch, 1_000_000)


@benchmark("diarize")
def an_hour(scratch: Path, windows: int = 14_400) -> None:
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    (model, path), (X, y) = trained(scratch), meeting(windows)
    seconds, labels = best_time(lambda: model.diarize(X))
    np.save(data := scratch / "meeting.npy", X)
    cost = run_command([sys.executable, "-c", _IN_A_PROCESS, path, data, scratch / "speakers.npy", "diarize"])
    distances = squareform(model.score_matrix(X, X), checks=False).astype(np.float64)
    np.subtract(distances.max(), distances, out=distances)
    theirs, _ = best_time(lambda: linkage(distances, "average"), 1)
    note = f"peak {cost.peak_bytes / 1e6:,.0f} MB with Python; adjusted Rand index {agreement(y, labels)}"
    report(f"diarize an hour, {windows:,} × {WIDTH}", seconds, "SciPy's average linkage alone", theirs, note)
