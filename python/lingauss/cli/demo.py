"""`lingauss demo`: both models on the handwritten digits that come with scikit-learn."""

import csv
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from ._console import Threads

_HIDDEN_SHARE = 0.3

_COMMANDS = """\
lingauss fit verifier train.csv --key-column image --label-column digit -o verifier.model
lingauss score verifier.model --enroll test.csv --test test.csv --key-column image --trials trials -o scores
lingauss eval scores --trials trials
lingauss fit bpca gaps.csv --key-column image --ignore-columns digit --max-components 20 -o bpca.model
lingauss impute bpca.model gaps.csv --key-column image -o imputed.csv"""


def _write_table(path: Path, images: Any, pixels: Any, digits: Any) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["image", "digit", *(f"pixel{j}" for j in range(pixels.shape[1]))])
        for image in images:
            cells = ("" if value != value else int(value) for value in pixels[image])
            table.writerow([f"image{image}", digits[image], *cells])


def demo(
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="DIR", help="Leave the files here, to repeat each step."),
    ] = None,
    threads: Threads = None,
) -> None:
    """See both models work, with nothing to download."""
    import numpy as np
    from sklearn.datasets import load_digits
    from sklearn.preprocessing import normalize

    from .. import BayesianPCA, JointBayesian, Verifier, metrics

    X, y = load_digits(return_X_y=True)
    images = np.arange(len(X))
    train, test = images[images % 4 > 0], images[images % 4 == 0]
    first, second = np.triu_indices(len(test), 1)
    is_target = y[test][first] == y[test][second]

    print("Verification: do two images show the same digit?")
    print(
        "Digits are a toy with ten identities, all seen in training. Real use has many, and scores new ones."
    )
    print("The verifier tunes itself for new identities, so on these the plain model can do better.")
    print(
        f"Fitted on {len(train):,} images; scored on all {len(first):,} pairs of {len(test)} held-out images.\n"
    )
    print(f"  {'':22}{'EER':>8}{'Cllr':>8}")
    for name, estimator in (("verifier", Verifier), ("plain Joint Bayesian", JointBayesian)):
        model = estimator(n_threads=threads).fit(X[train], y[train])
        result = metrics.evaluate(model.score_matrix(X[test], X[test])[first, second], is_target)
        print(f"  {name:22}{result.eer:8.2%}{result.cllr:8.3f}")
    directions = normalize(X[test] - X[train].mean(axis=0))
    print(
        f"  {'cosine':22}{metrics.evaluate((directions @ directions.T)[first, second], is_target).eer:8.2%}"
    )

    hidden = np.random.default_rng(0).random(X.shape) < _HIDDEN_SHARE
    gaps = np.where(hidden, np.nan, X)
    print(f"\nImputation: {_HIDDEN_SHARE:.0%} of the pixels, which run from 0 to 16, are hidden.\n")
    print(f"  {'':22}{'RMSE':>8}")
    guesses = {
        "Bayesian PCA": BayesianPCA(20, n_threads=threads).fit(gaps).impute(gaps),
        "column means": np.nanmean(gaps, 0),
    }
    for name, guess in guesses.items():
        print(f"  {name:22}{np.sqrt(np.mean((guess - X)[hidden] ** 2)):8.2f}")

    if output is None:
        print("\nAdd -o DIR to get the files, and the commands that repeat this.")
        return
    output.mkdir(parents=True, exist_ok=True)
    for name, chosen, pixels in (("train", train, X), ("test", test, X), ("gaps", images, gaps)):
        _write_table(output / f"{name}.csv", chosen, pixels, y)
    labels = np.where(is_target, "target", "nontarget")
    trials = (
        f"image{a} image{b} {label}\n" for a, b, label in zip(test[first], test[second], labels, strict=True)
    )
    (output / "trials").write_text("".join(trials))
    print(f"\nTo repeat this:\n\ncd {shlex.quote(str(output))}\n{_COMMANDS}")
