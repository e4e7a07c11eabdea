"""The commands that turn a model and rows into a table, a block at a time."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from .._data import ReadOptions
from .._data.limits import BLOCK_BYTES
from ._console import Data, Model, Seed, Threads, warn_all, working
from ._table_options import reads_data

if TYPE_CHECKING:
    from .. import _core
    from .._data import Block, TableWriter


def check_output(path: str | None) -> str | None:
    from .._data.writer import output_format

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
        help=".csv, .tsv, .parquet, .npy or .ark; - is CSV on standard output.",
    ),
]


def _latent_in(saved: "_core.SavedModel", path: str, what: str) -> "_core.LowRankGaussian":
    from .._core import LowRankGaussian

    if not isinstance(saved.model, LowRankGaussian):
        raise ValueError(f"{path} is a {saved.estimator}; {what} needs a model from fit ppca, fa or bpca")
    return saved.model


def _load_latent(path: str, command: str) -> tuple["_core.SavedModel", "_core.LowRankGaussian"]:
    from .. import _core

    saved = _core.load_model(path)
    return saved, _latent_in(saved, path, command)


def _component_names(count: int, path: str) -> list[str]:
    if count == 0:
        raise ValueError(f"{path} has no components; fit it with --components N")
    return [f"z{i + 1}" for i in range(count)]


def write_loadings(output: str, saved: "_core.SavedModel", path: str) -> None:
    """One row for each column of the model that was loaded from `path`."""
    from .. import _core
    from .._data import Block, TableWriter

    loadings = _latent_in(saved, path, "--loadings").loadings
    names = _core.Keys(saved.columns) if saved.columns else None
    with TableWriter(output, _component_names(loadings.shape[1], path)) as writer:
        writer.write(Block(loadings, given_keys=names), loadings)


def _blocks(saved: "_core.SavedModel", data: Sequence[str], options: ReadOptions) -> Iterator["Block"]:
    from .._data.read_ahead import read_ahead
    from ._rows import source_for

    source = source_for(saved, data, replace(options, keep_other_columns=True))
    for block in read_ahead(source.blocks(), source):
        if (width := block.values.shape[1]) != saved.model.columns:
            raise ValueError(
                f"{block.path} has {width} columns of measurements, and the model {saved.model.columns}"
            )
        yield block


def _rows_in_block(columns: int) -> int:
    return max(1, BLOCK_BYTES // (8 * columns))


@reads_data
def transform(
    model: Model, data: Data, output: Output, read_options: ReadOptions, threads: Threads = None
) -> None:
    """Write each row's components. For a verifier, they are its coordinates in the model's basis."""
    from .. import _core
    from .._data import TableWriter
    from ._rows import naming_rows

    saved = _core.load_model(model)
    fitted = saved.model if isinstance(saved.model, _core.LowRankGaussian) else saved.verifier()
    count = fitted.model.directions if isinstance(fitted, _core.Verifier) else fitted.rank
    names = _component_names(count, model)
    with TableWriter(output, names) as writer, working(threads) as execution:
        for block in _blocks(saved, data, read_options):
            with naming_rows(block):
                components = fitted.transform(block.values, execution)
            writer.write(block, components)


@reads_data
def density(
    model: Model, data: Data, output: Output, read_options: ReadOptions, threads: Threads = None
) -> None:
    """Write the log density of each row's observed cells."""
    from .._data import TableWriter
    from ._rows import naming_rows

    saved, latent = _load_latent(model, "density")
    with TableWriter(output, ["log_density"]) as writer, working(threads) as execution:
        for block in _blocks(saved, data, read_options):
            with naming_rows(block):
                densities = latent.log_density(block.values, execution)
            writer.write(block, densities.reshape(-1, 1))


def _write_draws(
    writer: "TableWriter",
    model: "_core.LowRankGaussian",
    block: "Block",
    draws: int,
    seed: int,
    execution: "_core.Execution",
) -> None:
    """A row's draws lie together, so the file does not depend on where blocks end."""
    import numpy as np

    height, width = block.values.shape
    step = _rows_in_block(width * draws)
    for start in range(0, height, step):
        rows = block.values[start : start + step]
        tables = model.sample_missing(rows, draws, seed, block.first_row + start, execution)
        values = tables.reshape(draws, -1, width).swapaxes(0, 1).reshape(-1, width)
        repeated = block.take(np.arange(start, start + len(rows)).repeat(draws))
        writer.write(repeated, values, keep_observed=True, tags={"draw": [*range(1, draws + 1)] * len(rows)})


@reads_data
def impute(
    model: Model,
    data: Data,
    output: Output,
    read_options: ReadOptions,
    std: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", callback=check_output, help="Also write each cell's standard deviation."
        ),
    ] = None,
    draws: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=10_000, help="Write each row N times, with its gaps drawn at random."
        ),
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Fill a table's gaps with their conditional means. Everything else comes back as it was."""
    from .._core import FillCheck
    from .._data import TableWriter
    from ._rows import naming_rows

    saved, latent = _load_latent(model, "impute")
    check = FillCheck(latent)
    with ExitStack() as stack:
        execution = stack.enter_context(working(threads))
        writers = [
            stack.enter_context(TableWriter(path, feature_names=saved.columns))
            for path in (output, std)
            if path is not None
        ]
        for block in _blocks(saved, data, read_options):
            if std is not None or draws is None:
                with naming_rows(block):
                    filled, deviations = latent.impute(block.values, std is not None, execution)
            if draws is None:
                check.add(block.values, filled)
                writers[0].write(block, filled, keep_observed=True)
            else:
                _write_draws(writers[0], latent, block, draws, seed, execution)
            if std is not None:
                writers[1].write(block, deviations)
        for writer in writers:
            writer.finish()
    warn_all(check.warnings(saved.columns))


def _write_identities(
    writer: "TableWriter", model: "_core.JointBayesian", count: int, per_identity: int, seed: int
) -> None:
    import numpy as np

    from .._data import Block

    step = _rows_in_block(model.columns * per_identity) * per_identity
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
    from .. import _core
    from .._data import Block, TableWriter

    saved = _core.load_model(model)
    if isinstance(saved.model, _core.Verifier) and saved.model.stages:
        raise ValueError(
            f"{model} cannot draw raw rows, because its stages cannot be undone; use fit joint-bayesian"
        )
    with TableWriter(output, feature_names=saved.columns) as writer, working(threads) as execution:
        if not isinstance(saved.model, _core.LowRankGaussian):
            _write_identities(writer, saved.verifier().model, count, per_identity, seed)
            return
        step = _rows_in_block(saved.model.columns)
        for start in range(0, count, step):
            rows = saved.model.sample(min(step, count - start), seed, start, execution)
            writer.write(Block(rows, first_row=start), rows)
