"""Scoring rows with gaps, and searching a large gallery, beside complete rows and the machine's floors."""

import ctypes
import pickle
import resource
import sys
from functools import partial
from pathlib import Path

import numpy as np
from floors import floor
from harness import benchmark, best_time, in_turns, report, run_command
from verification import WIDTH, draw_vectors, small_model

import lingauss

COLUMNS, LACKING = 128, 32


def narrow_rows(owners: np.ndarray, seed: int) -> np.ndarray:
    return draw_vectors(owners, seed)[:, :COLUMNS].astype(np.float64)


def narrow_model() -> lingauss.JointBayesian:
    owners = np.repeat(np.arange(1500), 8)
    return lingauss.JointBayesian().fit(narrow_rows(owners, seed=0), owners)


def lacking_columns(rows: np.ndarray) -> np.ndarray:
    return np.where(np.arange(COLUMNS) < LACKING, np.nan, rows)


@benchmark("shared-gaps")
def shared_gaps(_scratch: Path) -> None:
    model = narrow_model()
    for count in (300, 3000):
        complete = [narrow_rows(np.arange(count), seed) for seed in (1, 2)]
        seconds, whole = in_turns(
            partial(model.score_matrix, *map(lacking_columns, complete)),
            partial(model.score_matrix, *complete),
            rounds=10,
        )
        work = f"score_matrix, {count:,} × {count:,}, all rows lacking {LACKING} of {COLUMNS} columns"
        report(work, seconds, "complete rows", whole)


def resident_bytes() -> int:
    ctypes.CDLL(None).malloc_trim(0)  # Memory that was freed and kept would hide the gallery's.
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def measure_gallery(has_gaps: bool) -> None:
    """In a process of its own, whose memory holds nothing else."""
    model, rows = narrow_model(), narrow_rows(np.arange(20_000), seed=1)
    rows = lacking_columns(rows) if has_gaps else rows
    before = resident_bytes()
    gallery = model.gallery(rows)
    print(resident_bytes() - before, len(pickle.dumps(gallery)), best_time(lambda: model.gallery(rows))[0])


@benchmark("gallery-gaps")
def gallery_gaps(_scratch: Path) -> None:
    (memory, file, seconds), (whole_memory, whole_file, whole) = (
        map(float, run_command([sys.executable, __file__, kind]).output.split())
        for kind in ("gaps", "complete")
    )
    note = (
        f"{memory / 1e6:.0f} MB in memory and {file / 1e6:.0f} MB saved, "
        f"where complete rows take {whole_memory / 1e6:.0f} and {whole_file / 1e6:.0f}"
    )
    report(
        f"enrolling 20,000 rows that lack {LACKING} of {COLUMNS} columns",
        seconds,
        "complete rows",
        whole,
        note,
    )


@benchmark("pooling-gaps")
def pooling_gaps(_scratch: Path) -> None:
    model, rows = narrow_model(), narrow_rows(np.zeros(2000, int), seed=1)
    rows[np.random.default_rng(0).random(rows.shape) < 0.05] = np.nan
    seconds, _ = best_time(lambda: model.gallery().add("one", rows))
    # Each row's projection, and the outer product of the direction that each gap hides.
    least = floor(COLUMNS**2 * (len(rows) + np.isnan(rows).sum() / 2))
    report("pooling 2,000 rows with 5% scattered gaps into one set", seconds, floor=least)


@benchmark("search-product")
def search_product(_scratch: Path) -> None:
    model, part = small_model(), 20_000
    rows = np.empty((1_000_000, WIDTH), np.float32)
    for first in range(0, len(rows), part):
        rows[first : first + part] = draw_vectors(np.arange(part), seed=first + 1)
    probes, gallery = draw_vectors(np.arange(1000), seed=0), model.gallery(rows)
    products = np.empty((len(probes), part), np.float32)

    def multiply() -> None:
        for first in range(0, len(rows), part):
            np.matmul(probes, rows[first : first + part].T, out=products)

    seconds, product = in_turns(partial(gallery.search, probes), multiply, rounds=3)
    note = f"{seconds / product:.2f} of the product's time; rank {np.count_nonzero(model.between_variances_)}"
    report("Gallery.search, 1,000 probes × 1M", seconds, "NumPy's float32 product alone", product, note)


if __name__ == "__main__":
    measure_gallery(has_gaps=sys.argv[1] == "gaps")
