"""`lingauss fit`, and its commands for labelled data."""

from dataclasses import replace
from enum import StrEnum
from typing import Annotated, Any

import typer

from .._data import ReadOptions
from ._console import Data, ModelOutput, Seed, Threads
from ._table_options import reads_data

app = typer.Typer(help="Fit a model.", no_args_is_help=True)

Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Fit on a running Dask cluster, or with 'local' on one started here."
    ),
]
Tolerance = Annotated[
    float, typer.Option("--tol", min=0, help="Stop when a step gains less, in nats a cell.")
]
Labels = Annotated[
    str | None,
    typer.Option(
        metavar="FILE", help="'key label' lines (utt2spk), or one label a row: lines, .npy or FILE.npz:NAME."
    ),
]
Spk2utt = Annotated[str | None, typer.Option("--spk2utt", metavar="FILE", help="'label key key ...' lines.")]
LabelColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The table's column of identities.")]
SkipMissing = Annotated[
    bool,
    typer.Option("--skip-missing", help="Leave out vectors without a label, and labels without a vector."),
]

_YES_OR_NO = {"yes": True, "true": True, "on": True, "no": False, "false": False, "off": False}


class Method(StrEnum):
    em = "em"
    paper = "paper"
    scatter = "scatter"


class Target(StrEnum):
    auto = "auto"
    identity = "identity"
    total = "total"


class Format(StrEnum):
    kaldi = "kaldi"
    pyannote = "pyannote"


def _switch(flag: str, value: str, *others: str) -> bool | str:
    if value.lower() not in (*_YES_OR_NO, "auto", *others):
        raise typer.BadParameter(f"give {', '.join(('yes', 'no', *others))} or auto", param_hint=flag)
    return _YES_OR_NO.get(value.lower(), value.lower())


def _weight(flag: str, value: str) -> float | str:
    try:
        if value == "auto" or 0 <= float(value) <= 1:
            return value if value == "auto" else float(value)
    except ValueError:
        pass
    raise typer.BadParameter("give a number from 0 to 1, or auto", param_hint=flag)


def _components(value: str) -> int | str | None:
    if value not in ("auto", "all") and not (value.isdecimal() and int(value) > 0):
        raise typer.BadParameter("give a positive whole number, all or auto", param_hint="--components")
    return int(value) if value.isdecimal() else None if value == "all" else value


def _labelled(
    read_options: ReadOptions,
    labels: str | None,
    spk2utt: str | None,
    label_column: str | None,
    skip_missing: bool,
) -> dict[str, Any]:
    if sum(given is not None for given in (labels, spk2utt, label_column)) != 1:
        raise typer.BadParameter("give exactly one of --labels, --spk2utt and --label-column")
    from ._rows import Labelling

    return {
        "read_options": replace(read_options, label_column=label_column, allow_unlabelled=True),
        "labelling": Labelling(labels, spk2utt, skip_missing),
    }


@app.command("verifier")
@reads_data
def verifier(
    data: Data,
    output: ModelOutput,
    read_options: ReadOptions,
    labels: Labels = None,
    spk2utt: Spk2utt = None,
    label_column: LabelColumn = None,
    skip_missing: SkipMissing = False,
    components: Annotated[
        str,
        typer.Option("--components", "--n-components", metavar="N|all|auto", help="Principal axes to keep."),
    ] = "auto",
    standardize: Annotated[
        str,
        typer.Option(metavar="yes|no|soft|auto", help="Scale the columns; soft also draws in long tails."),
    ] = "auto",
    length_norm: Annotated[
        str, typer.Option(metavar="yes|no|auto", help="Scale vectors to one length.")
    ] = "auto",
    within_shrinkage: Annotated[
        str, typer.Option(metavar="0..1|auto", help="Of the within covariance.")
    ] = "auto",
    between_shrinkage: Annotated[
        str, typer.Option(metavar="0..1|auto", help="Of the between covariance.")
    ] = "auto",
    between_target: Annotated[
        Target, typer.Option(help="What the between covariance shrinks toward.")
    ] = Target.auto,
    rescale: Annotated[
        str,
        typer.Option(metavar="yes|no|kaldi|auto", help="Scale vectors to the length that the model expects."),
    ] = "auto",
    calibrate: Annotated[bool, typer.Option(help="Calibrate the scores on held-out trials.")] = True,
    compatible_with: Annotated[
        Format | None, typer.Option(help="Choose only what this format can hold.")
    ] = None,
    tol: Tolerance = 1e-6,
    max_iter: Annotated[int, typer.Option(min=1, help="The most EM steps.")] = 200,
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit a verifier that tunes and calibrates itself. Start here."""
    parameters = {
        "n_components": _components(components),
        "standardize": _switch("--standardize", standardize, "soft"),
        "length_norm": _switch("--length-norm", length_norm),
        "within_shrinkage": _weight("--within-shrinkage", within_shrinkage),
        "between_shrinkage": _weight("--between-shrinkage", between_shrinkage),
        "between_target": between_target.value,
        "rescale": _switch("--rescale", rescale, "kaldi"),
        "calibrate": calibrate,
        "compatible_with": compatible_with and compatible_with.value,
        "random_state": seed,
        "tol": tol,
        "max_iter": max_iter,
        "n_threads": threads,
    }
    labelled = _labelled(read_options, labels, spk2utt, label_column, skip_missing)
    from ._fitting import fit_and_save

    fit_and_save("Verifier", parameters, data, output, scheduler=scheduler, **labelled)


@app.command("joint-bayesian")
@reads_data
def joint_bayesian(
    data: Data,
    output: ModelOutput,
    read_options: ReadOptions,
    labels: Labels = None,
    spk2utt: Spk2utt = None,
    label_column: LabelColumn = None,
    skip_missing: SkipMissing = False,
    method: Annotated[
        Method, typer.Option(help="Exact EM, the paper's update, or LDA's matrices.")
    ] = Method.em,
    tol: Tolerance = 1e-9,
    max_iter: Annotated[
        int | None, typer.Option(min=1, show_default="1000 for em, 5 for paper", help="The most steps.")
    ] = None,
    seed: Annotated[int, typer.Option(hidden=True)] = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit plain Joint Bayesian (two-covariance PLDA). It does no preprocessing."""
    parameters = {"method": method.value, "tol": tol, "max_iter": max_iter, "n_threads": threads}
    labelled = _labelled(read_options, labels, spk2utt, label_column, skip_missing)
    from ._fitting import fit_and_save

    fit_and_save("JointBayesian", parameters, data, output, scheduler=scheduler, **labelled)
