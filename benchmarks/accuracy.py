"""The verifier's error on labelled data, beside cosine scoring and Kaldi: `python benchmarks/accuracy.py FILE.npz...`.

Each file holds `X` (a row for each sample) and `y` (its identity). The identities are split four ways, all pairs
within a quarter are scored by a model of the other three, and the four results are averaged.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from harness import run_command
from verification import kaldi

import lingauss
from lingauss import _core

FOLDS = 4
LDA_DIMENSIONS = 200  # As in Kaldi's recipes for VoxCeleb.

#: From training rows, their identities and test rows to the test rows' score matrix.
System = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def verifier(train: np.ndarray, y: np.ndarray, test: np.ndarray) -> np.ndarray:
    return lingauss.Verifier().fit(train, y).score_matrix(test, test)


def cosine(train: np.ndarray, _: np.ndarray, test: np.ndarray, standardize: bool) -> np.ndarray:
    deviations = train.std(axis=0) if standardize else 1.0
    directions = (test - train.mean(axis=0)) / np.where(deviations > 0, deviations, 1)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return directions @ directions.T


def kaldi_plda(
    train: np.ndarray, y: np.ndarray, test: np.ndarray, recipe: bool, plda_norm: str
) -> np.ndarray:
    """Kaldi trains the model, alone or after its recipe's LDA and length scaling, and the import scores with it."""
    mean, identities = train.mean(axis=0), np.unique(y)
    train, test = train - mean, test - mean
    if train.shape[1] > len(train):
        # Kaldi has no answer to this, so it gets axes within which the identities' scatter has full rank.
        axes = np.linalg.svd(train, full_matrices=False)[2][: (len(train) - len(identities)) // 2]
        train, test = train @ axes.T, test @ axes.T
    with tempfile.TemporaryDirectory() as temporary:
        rows, utt2spk, spk2utt, lda, plda = (
            Path(temporary, name) for name in ("rows", "utt2spk", "spk2utt", "lda", "plda")
        )
        with _core.ArchiveWriter(str(rows)) as archive:
            archive.write(_core.Keys([str(row) for row in range(len(y))]), train.astype(np.float32))
        utt2spk.write_text("".join(f"{row} {label}\n" for row, label in enumerate(y)))
        spk2utt.write_text(
            "".join(f"{label} {' '.join(map(str, np.flatnonzero(y == label)))}\n" for label in identities)
        )
        if recipe:
            size = min(LDA_DIMENSIONS, train.shape[1], len(identities) - 1)
            run_command([kaldi("ivector-compute-lda"), f"--dim={size}", f"ark:{rows}", f"ark:{utt2spk}", lda])
            run_command([kaldi("transform-vec"), lda, f"ark:{rows}", f"ark:{rows}.lda"])
            run_command([kaldi("ivector-normalize-length"), f"ark:{rows}.lda", f"ark:{rows}"])
        run_command([kaldi("ivector-compute-plda"), f"ark:{spk2utt}", f"ark:{rows}", plda])
        model = lingauss.import_kaldi(
            plda, transform=lda if recipe else None, plda_norm=plda_norm, n_features=train.shape[1]
        )
    return model.score_matrix(test, test)


def cross_validate(system: System, X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The mean EER in percent, and the mean Cllr."""
    results = []
    for fold in range(FOLDS):
        held = y % FOLDS == fold
        first, second = np.triu_indices(held.sum(), 1)
        scores = system(X[~held], y[~held], X[held])[first, second]
        results.append(lingauss.metrics.evaluate(scores, y[held][first] == y[held][second]))
    return 100 * np.mean([result.eer for result in results]), np.mean([result.cllr for result in results])


def least_error(systems: list[System], X: np.ndarray, y: np.ndarray) -> float:
    """NaN if none of them can handle the data."""
    errors = []
    for system in systems:
        try:
            errors.append(cross_validate(system, X, y)[0])
        except (RuntimeError, ValueError):
            continue
    return min(errors, default=np.nan)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE.npz")
    parser.add_argument("--no-kaldi", action="store_true", help="compare with cosine scoring alone")
    arguments = parser.parse_args()
    cosines = [partial(cosine, standardize=choice) for choice in (False, True)]
    # The scorer's own length normalisation, which is Kaldi's default, can double its error on few columns.
    settings = [] if arguments.no_kaldi else product((False, True), ("kaldi", "none"))
    kaldis = [partial(kaldi_plda, recipe=recipe, plda_norm=norm) for recipe, norm in settings]

    print("| data | rows × columns | identities | EER % | cosine's | Kaldi's | Cllr |\n" + "|---" * 7 + "|")
    ratios = []
    for path in arguments.files:
        with np.load(path) as file:
            X, y = file["X"].astype(np.float64), np.unique(file["y"], return_inverse=True)[1]
        error, cllr = cross_validate(verifier, X, y)
        peers = least_error(cosines, X, y), least_error(kaldis, X, y)
        ratios.append(error / np.fmin(*peers))
        errors = " | ".join("" if np.isnan(value) else f"{value:.2f}" for value in (error, *peers))
        print(
            f"| {path.stem} | {len(X):,} × {X.shape[1]:,} | {y.max() + 1:,} | {errors} | {cllr:.3f} |",
            flush=True,
        )
    print(f"\nEER over the better peer's, as a geometric mean: {np.exp(np.log(ratios).mean()):.2f}")


if __name__ == "__main__":
    main()
