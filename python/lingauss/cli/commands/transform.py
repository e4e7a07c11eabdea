"""The commands that turn a model and rows into a table, a block at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..._data import ReadOptions
from ..._data.limits import BLOCK_BYTES
from .._console import Data, Model, Seed, Threads, working
from ..flags.tables import reads_data

if TYPE_CHECKING:
    from ... import _core
    from ..._data import Block, TableWriter
    from ..._data.block import Values


def check_output(path: str | None) -> str | None:
    from ..._data.writing.writer import output_format

    try:
        if path is not None:
            output_format(path)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    return path


Output = Annotated[
    str,
    typer.Option(
        "-o",
        "--output",
        metavar="TABLE",
        callback=check_output,
        help=".csv, .tsv, .xlsx, .parquet, .npy or .ark; - is CSV on standard output.",
    ),
]


def _kind_of(saved: "_core.SavedModel") -> str:
    return f"{'an' if saved.estimator == 'Imputer' else 'a'} {saved.estimator}"


def latent_in(saved: "_core.SavedModel", path: str, what: str) -> "_core.LowRankGaussian":
    from ..._core import LowRankGaussian

    if not isinstance(saved.model, LowRankGaussian):
        raise ValueError(f"{path} is {_kind_of(saved)}; {what} needs a model from fit ppca, fa or bpca")
    return saved.model


def _component_names(count: int, path: str) -> list[str]:
    if count == 0:
        raise ValueError(f"{path} has no components; fit it with --components N")
    return [f"z{i + 1}" for i in range(count)]


def write_loadings(output: str, loadings: "Values", saved: "_core.SavedModel", path: str) -> None:
    """One row for each column of the model that was loaded from `path`."""
    from ... import _core
    from ..._data import Block, TableWriter

    names = _core.Keys(saved.columns) if saved.columns else None
    with TableWriter(output, _component_names(loadings.shape[1], path)) as writer:
        writer.write(Block(loadings, given_keys=names), loadings)


def blocks_for(
    saved: "_core.SavedModel",
    data: Sequence[str],
    options: ReadOptions,
    *,
    takes_packed: bool = False,
    with_cells: bool = True,
) -> Iterator["Block"]:
    from ..._data.read_ahead import read_ahead
    from ..inputs.rows import source_for

    source = source_for(
        saved, data, replace(options, keep_other_columns=with_cells), takes_packed=takes_packed
    )
    for block in read_ahead(source.blocks(), source):
        if (width := block.width) != saved.model.columns:
            raise ValueError(
                f"{block.path} has {width} columns of measurements, and the model {saved.model.columns}"
            )
        yield block


def rows_in_block(columns: int) -> int:
    return max(1, BLOCK_BYTES // (8 * columns))


@reads_data
def transform(
    model: Model,
    data: Data,
    output: Output,
    read_options: ReadOptions,
    report: Annotated[
        str | None, typer.Option(metavar="FILE.html", help="Also write a page that plots the scores.")
    ] = None,
    color_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column that colours that plot.")
    ] = None,
    threads: Threads = None,
) -> None:
    """Write each row's components.

    For a verifier, they are its coordinates in the model's basis, and for a mixture the clusters' probabilities.
    """
    from ... import _core
    from ..._data import TableWriter
    from ..inputs.projection import Projection
    from ..inputs.rows import naming_rows

    if color_column is not None and report is None:
        raise typer.BadParameter("it colours the plot of --report", param_hint="--color-column")
    saved, record = _core.load_model(model), None
    if report is not None:
        from ..._report.components import ScoreRecord, scores_report

        latent_in(saved, model, "--report")
        record = ScoreRecord(color_column)
        read_options = replace(
            read_options, label_column=color_column, label_flag="--color-column", allow_unlabelled=True
        )
    projection = Projection(saved)
    apply: Callable[[Any, _core.Execution], Values]
    if isinstance(fitted := saved.model, _core.Imputer):
        raise ValueError(f"{model} is an Imputer, which has no components; impute fills a table with it")
    if isinstance(fitted, _core.Mixture):
        names, apply = [f"cluster{i + 1}" for i in range(len(fitted.weights))], fitted.probabilities
    elif isinstance(fitted, _core.LowRankGaussian):
        names, apply = _component_names(fitted.rank, model), fitted.transform
    else:
        names, apply = _component_names(saved.verifier().model.directions, model), saved.verifier().transform
    with TableWriter(output, names) as writer, working(threads) as execution:
        for block in blocks_for(
            saved, data, read_options, takes_packed=isinstance(fitted, _core.LowRankGaussian)
        ):
            with naming_rows(block):
                components = projection.corrected(block, apply(block.measurements, execution))
            writer.write(block, components)
            if record:
                record.add(components, block.labels)
    projection.explain()
    if record and report is not None:
        scores_report(report, saved, record, [model, *data])


@reads_data
def density(
    model: Model, data: Data, output: Output, read_options: ReadOptions, threads: Threads = None
) -> None:
    """Write the log density of each row's observed cells."""
    from ... import _core
    from ..._data import TableWriter
    from ..inputs.rows import naming_rows

    saved = _core.load_model(model)
    if not isinstance(latent := saved.model, _core.LowRankGaussian | _core.Mixture):
        raise ValueError(
            f"{model} is {_kind_of(saved)}; density needs a model from fit ppca, fa, bpca or mixture"
        )
    with TableWriter(output, ["log_density"]) as writer, working(threads) as execution:
        for block in blocks_for(
            saved, data, read_options, takes_packed=isinstance(latent, _core.LowRankGaussian)
        ):
            with naming_rows(block):
                densities = latent.log_density(block.measurements, execution)
            writer.write(block, densities.reshape(-1, 1))


def _write_identities(
    writer: "TableWriter", model: "_core.JointBayesian", count: int, per_identity: int, seed: int
) -> None:
    import numpy as np

    from ..._data import Block

    step = rows_in_block(model.columns * per_identity) * per_identity
    for start in range(0, count, step):
        height = min(step, count - start)
        # The first block is what Python's `sample` gives; later ones share no draws with any other seed's.
        own_seed = (
            int(np.random.SeedSequence([seed, start]).generate_state(1, np.uint64)[0]) if start else seed
        )
        rows, identities = model.sample(-(-height // per_identity), per_identity, own_seed)
        numbers = (identities[:height] + start // per_identity).tolist()
        writer.write(Block(rows[:height], first_row=start), rows[:height], tags={"identity": numbers})


def sample(
    model: Model,
    count: Annotated[int, typer.Option("-n", "--n-samples", metavar="N", min=1, help="The number of rows.")],
    output: Output,
    per_identity: Annotated[
        int,
        typer.Option(
            metavar="N", min=1, max=10_000, help="For a Joint Bayesian model: rows of each identity."
        ),
    ] = 5,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Draw new rows from a model."""
    from ... import _core
    from ..._data import Block, TableWriter

    saved = _core.load_model(model)
    if isinstance(saved.model, _core.Imputer):
        raise ValueError(f"{model} is an Imputer, which draws only gaps (impute --draws); use fit mixture")
    if isinstance(saved.model, _core.Verifier) and saved.model.stages:
        raise ValueError(
            f"{model} cannot draw raw rows, because its stages cannot be undone; use fit joint-bayesian"
        )
    with TableWriter(output, feature_names=saved.columns) as writer, working(threads) as execution:
        if not isinstance(saved.model, _core.LowRankGaussian | _core.Mixture):
            _write_identities(writer, saved.verifier().model, count, per_identity, seed)
            return
        step = rows_in_block(saved.model.columns)
        for start in range(0, count, step):
            rows = saved.model.sample(min(step, count - start), seed, start, execution)
            writer.write(Block(rows, first_row=start), rows)
