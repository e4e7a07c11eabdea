"""The commands that fill a table's gaps: impute with a saved model, and fill, which fits its own."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..._data import ReadOptions
from .._console import Data, Model, Seed, Threads, note, warn_all, working
from ..flags.tables import reads_data
from .fit import Scheduler, parameters_of, with_option_flags
from .transform import Output, blocks_for, check_output, rows_in_block

if TYPE_CHECKING:
    from ... import _core
    from ..._bridge.fill_record import FillRecord
    from ..._data import Block, TableWriter

    Filler = _core.LowRankGaussian | _core.Mixture | _core.Imputer

Std = Annotated[
    str | None,
    typer.Option(metavar="FILE", callback=check_output, help="Also write each cell's standard deviation."),
]
Draws = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, max=10_000, help="Write each row N times, with its gaps drawn at random."
    ),
]


def _write_draws(
    writer: "TableWriter",
    model: "Filler",
    block: "Block",
    draws: int,
    seed: int,
    execution: "_core.Execution",
) -> None:
    """A row's draws lie together, so the file does not depend on where blocks end."""
    import numpy as np

    height, width = block.values.shape
    step = rows_in_block(width * draws)
    for start in range(0, height, step):
        rows = block.measurements[start : start + step]
        tables = model.sample_missing(rows, draws, seed, block.first_row + start, execution)
        values = tables.reshape(draws, -1, width).swapaxes(0, 1).reshape(-1, width)
        repeated = block.take(np.arange(start, start + len(rows)).repeat(draws))
        writer.write(repeated, values, keep_observed=True, tags={"draw": [*range(1, draws + 1)] * len(rows)})


def _write_filled(
    saved: "_core.SavedModel",
    model: "Filler",
    blocks: Iterable["Block"],
    paths: tuple[str, str | None],
    draws: int | None,
    seed: int,
    threads: int | None,
    record: "FillRecord | None",
) -> None:
    """`paths` are those of the filled table and of its deviations."""
    from ... import _core
    from ..._data import TableWriter
    from ..inputs.rows import naming_rows

    has_std = paths[1] is not None
    check = _core.FillCheck(model) if isinstance(model, _core.LowRankGaussian) and draws is None else None
    with ExitStack() as stack:
        execution = stack.enter_context(working(threads))
        writers = [
            stack.enter_context(TableWriter(path, feature_names=saved.columns)) for path in paths if path
        ]
        for block in blocks:
            if has_std or record or draws is None:
                with naming_rows(block):
                    filled, deviations = model.impute(block.measurements, has_std, execution)
                filled = filled.astype(block.values.dtype, copy=False)
            if check:
                check.add(block.measurements, filled)
            if record:
                record.add(block, filled)
            if draws is None:
                writers[0].write(block, filled, keep_observed=True)
            else:
                _write_draws(writers[0], model, block, draws, seed, execution)
            if has_std:
                writers[1].write(block, deviations)
        for writer in writers:
            writer.finish()
    warn_all(check.warnings(saved.columns) if check else ())


@reads_data
def impute(
    model: Model,
    data: Data,
    output: Output,
    read_options: ReadOptions,
    std: Std = None,
    draws: Draws = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Fill a table's gaps with a saved model's conditional means. Everything else comes back as it was."""
    from ... import _core
    from ..._bridge.fill_record import FillRecord

    saved = _core.load_model(model)
    filler = saved.model
    if not isinstance(filler, _core.LowRankGaussian | _core.Mixture | _core.Imputer):
        raise ValueError(
            f"{model} is a {saved.estimator}; impute needs a model from fit ppca, fa, bpca, mixture or imputer"
        )
    record = FillRecord(saved) if isinstance(filler, _core.Imputer) else None
    _write_filled(
        saved, filler, blocks_for(saved, data, read_options), (output, std), draws, seed, threads, record
    )
    warn_all(record.warnings() if record else ())


def _fill(
    data: Data,
    output: Output,
    read_options: ReadOptions,
    std: Std = None,
    draws: Draws = None,
    save: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Also keep the model, for impute.")
    ] = None,
    report: Annotated[
        str | None, typer.Option(metavar="FILE.html", help="Also write a page of plots.")
    ] = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    **typed: Any,
) -> None:
    """Fill a table's gaps, and say how well that did on held-out cells. Start here for a table."""
    from ... import _core
    from ..._bridge.fill_record import FillRecord
    from ..._data import Source
    from ..inputs.training import fit_source, options_for_fit

    parameters: dict[str, Any] = parameters_of("Imputer", typed) | {"n_threads": threads}
    for path in filter(None, (save, report)):
        _core.OutputFile(path).discard()  # A folder that cannot be written is better found before a long fit.
    options = options_for_fit(read_options, parameters)
    source = Source(data, options, single_pass=scheduler is None)
    if source.may_stall:  # A pipe cannot be read again, so every cell is kept.
        source = Source(data, replace(options, keep_other_columns=True))
    saved = fit_source("Imputer", parameters, source, scheduler=scheduler)
    assert isinstance(saved.model, _core.Imputer)
    if save is not None:
        saved.save(save)
    record = FillRecord(saved)
    blocks = source.blocks() if source.may_stall else blocks_for(saved, data, read_options)
    _write_filled(
        saved, saved.model, blocks, (output, std), draws, parameters["random_state"], threads, record
    )
    for line in record.summary():
        note(line)
    if report is not None:
        from ..._report.filling import fill_report

        fill_report(report, saved, record, data)


fill = reads_data(with_option_flags(_fill, "Imputer"))
