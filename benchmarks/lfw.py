"""Ten-fold accuracy of Joint Bayesian's three methods on LFW: `python benchmarks/lfw.py FEATURES.npz`.

The file holds `X` (a row for each face), `y` (its identity) and `pairs` (row, row, same, fold).
"""

import argparse

import numpy as np

import lingauss


def accuracy(scores: np.ndarray, same: np.ndarray, folds: np.ndarray) -> float:
    """Each fold's threshold is the best one on the other folds."""
    right = []
    for fold in np.unique(folds):
        others = folds != fold
        order = np.argsort(scores[others])
        threshold = scores[others][order][np.cumsum(1 - 2 * same[others][order]).argmax()]
        right.append(np.mean((scores[~others] > threshold) == same[~others]))
    return float(np.mean(right))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features")
    parser.add_argument(
        "--ranks", type=int, nargs="+", default=[100, 200, 400], help="of the PCA that comes first"
    )
    parser.add_argument("--sqrt", action="store_true", help="take square roots, as suits histogram counts")
    arguments = parser.parse_args()
    with np.load(arguments.features) as file:
        X, y, (first, second, same, folds) = (
            file["X"].astype(np.float32),
            file["y"],
            file["pairs"].T.astype(int),
        )
    X = np.sqrt(X) if arguments.sqrt else X
    pca = lingauss.PPCA(max(arguments.ranks)).fit(X)
    reduced = (X - pca.mean_.astype(np.float32)) @ pca.components_.T.astype(np.float32)

    methods = ("scatter", "paper", "em")
    print(f"| rank | {' | '.join(methods)} |\n|---|---|---|---|")
    for rank in arguments.ranks:
        rows, cells = np.ascontiguousarray(reduced[:, :rank]), []
        for method in methods:
            scores = np.empty(len(folds))
            for fold in np.unique(folds):
                tested = folds == fold
                train = ~np.isin(y, y[np.r_[first[tested], second[tested]]])
                model = lingauss.JointBayesian(method, tol=1e-5).fit(rows[train], y[train])
                scores[tested] = model.score_pairs(rows[first[tested]], rows[second[tested]])
            cells.append(f"{100 * accuracy(scores, same, folds):.1f}")
        print(f"| {rank} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
