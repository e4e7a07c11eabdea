"""The commands of `lingauss fit` for tables without labels."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from .._data import ReadOptions
from ._console import Data, ModelOutput, Seed, Threads
from ._table_options import reads_data
from .fit import Scheduler, Tolerance

Components = Annotated[
    str, typer.Option("--components", "--n-components", metavar="N|auto", help="The rank; auto may find 0.")
]
Standardize = Annotated[
    bool, typer.Option("--standardize", help="Fit columns scaled to unit variance. Results keep their units.")
]
MaxIter = Annotated[int, typer.Option(min=1, help="The most steps.")]


class Method(StrEnum):
    auto = "auto"
    closed_form = "closed_form"
    em = "em"


class Rotation(StrEnum):
    varimax = "varimax"
    quartimax = "quartimax"


def _rank(value: str) -> int | str:
    if value != "auto" and not (value.isdecimal() and int(value) < 2**31):
        raise typer.BadParameter("give a whole number or auto", param_hint="--components")
    return value if value == "auto" else int(value)


def _fit(
    estimator: str,
    data: list[str],
    output: str,
    read_options: ReadOptions,
    scheduler: str | None,
    **parameters: Any,
) -> None:
    from ._fitting import fit_and_save

    fit_and_save(estimator, parameters, data, output, read_options, scheduler=scheduler)


@reads_data
def ppca(
    data: Data,
    output: ModelOutput,
    read_options: ReadOptions,
    components: Components = "auto",
    method: Annotated[
        Method, typer.Option(help="The closed form needs complete rows; auto is the cheaper.")
    ] = Method.auto,
    standardize: Standardize = False,
    tol: Tolerance = 1e-9,
    max_iter: MaxIter = 1000,
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit probabilistic PCA to a table, which may have gaps."""
    own = {"n_components": _rank(components), "method": method.value, "standardize": standardize}
    shared = {"random_state": seed, "tol": tol, "max_iter": max_iter, "n_threads": threads}
    _fit("PPCA", data, output, read_options, scheduler, **own, **shared)


@reads_data
def factor_analysis(
    data: Data,
    output: ModelOutput,
    read_options: ReadOptions,
    components: Components = "auto",
    rotation: Annotated[
        Rotation | None, typer.Option(help="Turn the factors so they are easier to read.")
    ] = None,
    standardize: Annotated[
        bool, typer.Option("--standardize", help="Changes nothing: factor analysis does not depend on units.")
    ] = False,
    tol: Tolerance = 1e-9,
    max_iter: MaxIter = 1000,
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit factor analysis, where each column has its own noise. The table may have gaps."""
    own = {"n_components": _rank(components), "rotation": rotation and rotation.value}
    shared = {"random_state": seed, "tol": tol, "max_iter": max_iter, "n_threads": threads}
    _fit("FactorAnalysis", data, output, read_options, scheduler, **own, **shared)


@reads_data
def bayesian_pca(
    data: Data,
    output: ModelOutput,
    read_options: ReadOptions,
    components: Annotated[
        str,
        typer.Option(
            "--components", "--max-components", metavar="N|auto", help="The most components to keep."
        ),
    ] = "auto",
    standardize: Standardize = False,
    tol: Tolerance = 1e-7,
    max_iter: MaxIter = 1000,
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit Bayesian PCA, which finds its own rank. Its intervals allow for having few rows."""
    own = {"max_components": None if components == "auto" else _rank(components), "standardize": standardize}
    shared = {"random_state": seed, "tol": tol, "max_iter": max_iter, "n_threads": threads}
    _fit("BayesianPCA", data, output, read_options, scheduler, **own, **shared)
