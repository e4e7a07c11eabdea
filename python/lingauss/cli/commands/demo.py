"""`lingauss demo`: a job of each kind, on the handwritten digits that come with scikit-learn."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from .._console import Threads

_SCANS = 5
_TRAINING_SPECIMENS = 400
_NEW_SPECIMENS = 80
_TABLE_ROWS = 600
_HIDDEN_SHARE = 0.3

_COMMANDS = """\
lingauss fit verifier train.csv --key-column image --label-column digit -o verifier.model
lingauss score verifier.model --enroll test.csv --test test.csv --key-column image --trials trials -o scores
lingauss eval scores --trials trials
lingauss explain verifier.model --enroll test.csv --test test.csv --key-column image --pair {0} {1}
lingauss cluster verifier.model test.csv --key-column image -o clusters.csv
lingauss fill gaps.csv --key-column image --ignore-columns digit --no-robust -o filled.csv
lingauss fit bpca gaps.csv --key-column image --ignore-columns digit --max-components 20 -o bpca.model
lingauss transform bpca.model gaps.csv --key-column image -o components.csv"""


def _scans(images: Any, random: Any) -> Any:
    """Several of each 8 x 8 image: a little shifted and turned, with their own contrast and noise."""
    import numpy as np
    from scipy.ndimage import map_coordinates

    shape = len(images) * _SCANS, 1, 1
    y, x = np.mgrid[-3.5:4, -3.5:4]
    turn, down, right = (spread * random.normal(size=shape) for spread in (0.15, 0.4, 0.4))
    which = np.broadcast_to(np.arange(shape[0]).reshape(shape) // _SCANS, (shape[0], 8, 8))
    moved = map_coordinates(
        images, [which, 3.5 + down + y + turn * x, 3.5 + right + x - turn * y], order=1, mode="nearest"
    )
    scans = moved * np.exp(0.4 * random.normal(size=shape)) + random.normal(size=moved.shape)
    return scans.reshape(len(scans), -1).round(1)


def _show(heading: str, columns: Iterable[str], rows: dict[str, Iterable[str]]) -> None:
    print(f"{heading}\n")
    for name, cells in {"": columns, **rows}.items():
        print(f"  {name:22}" + "".join(f"{cell:>10}" for cell in cells))
    print()


def _show_identities(X: Any, y: Any, train: Any, test: Any, threads: int | None) -> None:
    import numpy as np
    from sklearn.metrics import adjusted_rand_score
    from sklearn.preprocessing import normalize

    from ... import JointBayesian, Verifier, metrics

    first, second = np.triu_indices(len(test), 1)
    is_target = y[test][first] == y[test][second]
    verifier = Verifier(n_threads=threads).fit(X[train], y[train])
    rows: dict[str, Iterable[str]] = {}
    for name, model in (
        ("verifier", verifier),
        ("plain Joint Bayesian", JointBayesian(n_threads=threads).fit(X[train], y[train])),
    ):
        result = metrics.evaluate(model.score_matrix(X[test], X[test])[first, second], is_target)
        rows[name] = f"{result.eer:.2%}", f"{result.cllr:.3f}"
    directions = normalize(X[test] - X[train].mean(axis=0))
    rows["cosine"] = [f"{metrics.evaluate((directions @ directions.T)[first, second], is_target).eer:.2%}"]
    _show(
        "Verification: are two scans of the same handwritten specimen?\n"
        f"The scans are made up: {_SCANS} of each specimen, shifted, turned and with noise.\n"
        f"Fitted on {_TRAINING_SPECIMENS} specimens, and scored on {_NEW_SPECIMENS} that were not in training. Lower is better.",
        ("EER", "Cllr"),
        rows,
    )

    comparisons = {"one specimen": test[1:2], "two specimens": test[_SCANS : _SCANS + 1]}
    found = {name: verifier.explain(X[test[:1]], X[other]) for name, other in comparisons.items()}
    _show(
        "Evidence: log10 of a likelihood ratio, and the same within what validation supports.",
        ("ratio", "bounded"),
        {
            name: [f"{score / np.log(10):.1f}" for score in (one.score, one.bounded_score)]
            for name, one in found.items()
        },
    )

    clusters = verifier.cluster(X[test])
    print(
        f"Clustering: the {len(test)} new scans, without their labels, fall into {clusters.max() + 1} groups.\n"
        f"Their agreement with the {_NEW_SPECIMENS} specimens (the adjusted Rand index) is {adjusted_rand_score(y[test], clusters):.2f}.\n"
    )


def _show_filling(truth: Any, gaps: Any, threads: int | None) -> None:
    import numpy as np

    from ... import BayesianPCA, Imputer

    guesses = {
        # A pixel at the edge is nearly always 0, and its rare ink is no mistake.
        "imputer": Imputer(robust=False, n_threads=threads).fit_transform(gaps),
        "Bayesian PCA": BayesianPCA(20, n_threads=threads).fit(gaps).impute(gaps),
        "column means": np.nanmean(gaps, 0),
    }
    _show(
        f"Filling a table: {_HIDDEN_SHARE:.0%} of the pixels, which run from 0 to 16, are hidden.",
        ["RMSE"],
        {
            name: [f"{np.sqrt(np.mean((guess - truth)[np.isnan(gaps)] ** 2)):.2f}"]
            for name, guess in guesses.items()
        },
    )


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    from ... import _core

    with _core.OutputFile(path) as file:
        file.write("".join(f"{line}\n" for line in lines).encode())


def _write_table(path: Path, images: Iterable[int], pixels: Any, digits: Any) -> None:
    rows = [["image", "digit", *(f"pixel{j}" for j in range(pixels.shape[1]))]]
    for image in images:
        cells = ("" if value != value else f"{value:g}" for value in pixels[image])
        rows.append([f"image{image}", str(digits[image]), *cells])
    _write_lines(path, map(",".join, rows))


def demo(
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="DIR", help="Leave the files here, to repeat each step."),
    ] = None,
    threads: Threads = None,
) -> None:
    """See each job done, with nothing to download."""
    import numpy as np
    from sklearn.datasets import load_digits

    digits, random = load_digits(), np.random.default_rng(0)
    specimens = _TRAINING_SPECIMENS + _NEW_SPECIMENS
    X = _scans(digits.images[:specimens], random)
    y = np.repeat([f"specimen{k}-of-{digits.target[k]}" for k in range(specimens)], _SCANS)
    train, test = np.split(np.arange(len(X)), [_TRAINING_SPECIMENS * _SCANS])
    _show_identities(X, y, train, test, threads)

    table = digits.data[:_TABLE_ROWS]
    gaps = np.where(random.random(table.shape) < _HIDDEN_SHARE, np.nan, table)
    _show_filling(table, gaps, threads)

    if output is None:
        print("Add -o DIR to get the files, and the commands that repeat this.")
        return
    output.mkdir(parents=True, exist_ok=True)
    _write_table(output / "train.csv", train, X, y)
    _write_table(output / "test.csv", test, X, y)
    _write_table(output / "gaps.csv", range(len(gaps)), gaps, digits.target)
    pairs = test[np.column_stack(np.triu_indices(len(test), 1))]
    trials = (f"image{a} image{b} {'target' if y[a] == y[b] else 'nontarget'}" for a, b in pairs)
    _write_lines(output / "trials", trials)
    commands = _COMMANDS.format(*(f"image{k}" for k in test[:2]))
    print(f"To repeat this:\n\ncd {shlex.quote(str(output))}\n{commands}")
