"""The commands that fill a table's gaps: impute with a saved model, and fill, which fits its own."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Self

import typer

from ..._data import ReadOptions
from .._console import Data, Model, Seed, Threads, note, warn_all, working
from ..flags.tables import reads_data
from .fit import Scheduler, parameters_of, with_option_flags
from .transform import Output, blocks_for, check_output, rows_in_block

if TYPE_CHECKING:
    from ... import _core
    from ..._data import Block
    from ..._data.block import Values
    from ..._data.fill_record import FillRecord
    from ..inputs.whole_table import WholeTable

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


@dataclass(frozen=True)
class _Outputs:
    table: str
    deviations: str | None
    draws: int | None
    options: ReadOptions
    #: Whether the table is a copy of its one input, which its writer reads for itself.
    is_edition: bool

    @classmethod
    def of(
        cls,
        data: list[str],
        table: str,
        std: str | None,
        draws: int | None,
        options: ReadOptions,
        indicates: bool,
    ) -> Self:
        from ..._data.editions import is_edition
        from ..._data.writing.writer import output_format

        if indicates and output_format(table) in (".npy", ".npz", ".ark"):
            raise ValueError(
                f"{table} has no names for the columns of --add-indicator; write .csv, .xlsx or .parquet"
            )
        return cls(
            table, std, draws, options, draws is None and not indicates and is_edition(data, table, options)
        )

    @property
    def needs_cells(self) -> bool:
        return not self.is_edition or self.deviations is not None


def _drawn(
    model: "Filler",
    whole: "WholeTable | None",
    block: "Block",
    draws: int,
    seed: int,
    execution: "_core.Execution",
) -> Iterator[tuple["Block", "Values"]]:
    """A row's draws lie together, so the file does not depend on where blocks end."""
    import numpy as np

    height, width = block.values.shape
    step = rows_in_block(width * draws)
    for start in range(0, height, step):
        rows = block.measurements[start : start + step]
        if whole:
            tables = whole.copies(block.first_row + start, len(rows), draws, seed, execution)
        else:
            tables = model.sample_missing(rows, draws, seed, block.first_row + start, execution)
        values = tables.reshape(draws, -1, width).swapaxes(0, 1).reshape(-1, width)
        yield block.take(np.arange(start, start + len(rows)).repeat(draws)), values


def _write_filled(
    saved: "_core.SavedModel",
    model: "Filler",
    blocks: Iterable["Block"],
    outputs: _Outputs,
    seed: int,
    threads: int | None,
    record: "FillRecord | None",
) -> None:
    from ... import _core
    from ..._data import TableWriter
    from ..._data.editions import write_edition
    from ..._data.writing.digits import FillDigits
    from ..._data.writing.writer import holds_digits
    from ..inputs.rows import naming_rows
    from ..inputs.whole_table import WholeTable

    draws, has_std = outputs.draws, outputs.deviations is not None
    check = _core.FillCheck(model) if isinstance(model, _core.LowRankGaussian) and draws is None else None
    digits = FillDigits(model.columns) if holds_digits(outputs.table) else None
    whole = WholeTable(model, blocks) if isinstance(model, _core.Imputer) and saved.schema.keys else None

    def filled_blocks() -> Iterator[tuple["Block", "Values"]]:
        for block in whole or blocks:
            if has_std or record or draws is None:
                with naming_rows(block):
                    filled, deviations = (
                        whole.impute(block, has_std, execution)
                        if whole
                        else model.impute(block.measurements, has_std, execution)
                    )
                filled = filled.astype(block.values.dtype, copy=False)
            if check:
                check.add(block.measurements, filled)
            if record and record.keeps_draws:
                record.add(
                    block,
                    filled,
                    model.sample_missing(block.measurements, 1, seed, block.first_row, execution),
                )
            elif record:
                record.add(block, filled)
            if std_writer:
                std_writer.write(block, deviations)
            if digits:
                digits.learn(block)
            for rows, values in (
                _drawn(model, whole, block, draws, seed, execution) if draws else [(block, filled)]
            ):
                yield rows, digits.rounded(rows, values) if digits else values

    with ExitStack() as stack:
        execution, std_writer = stack.enter_context(working(threads)), None
        if outputs.deviations is not None:
            std_writer = stack.enter_context(TableWriter(outputs.deviations, feature_names=saved.columns))
        if outputs.is_edition:
            output = stack.enter_context(_core.OutputFile(outputs.table))
            write_edition(output, outputs.table, filled_blocks(), outputs.options)
        else:
            writer = stack.enter_context(TableWriter(outputs.table, feature_names=saved.columns))
            for block, values in filled_blocks():
                tags = {"draw": [*range(1, draws + 1)] * (len(values) // draws)} if draws else {}
                tags |= record.indicators(block) if record else {}
                writer.write(block, values, keep_observed=True, tags=tags)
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
    """Fill a table's gaps with a saved model. Everything else comes back as it was."""
    from ... import _core
    from ..._data.fill_record import FillRecord

    saved = _core.load_model(model)
    filler = saved.model
    if not isinstance(filler, _core.LowRankGaussian | _core.Mixture | _core.Imputer):
        raise ValueError(
            f"{model} is a {saved.estimator}; impute needs a model from fit ppca, fa, bpca, mixture or imputer"
        )
    record = FillRecord(saved) if isinstance(filler, _core.Imputer) else None
    outputs = _Outputs.of(data, output, std, draws, read_options, bool(record and record.indicated))
    blocks = blocks_for(saved, data, read_options, with_cells=outputs.needs_cells)
    _write_filled(saved, filler, blocks, outputs, seed, threads, record)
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
    from ..._data import Source
    from ..._data.fill_record import FillRecord
    from ..._data.mixed import renumbered
    from ..inputs.training import fit_source, options_for_fit

    parameters: dict[str, Any] = parameters_of("Imputer", typed) | {"n_threads": threads}
    for path in filter(None, (save, report)):
        _core.OutputFile(path).discard()  # A folder that cannot be written is better found before a long fit.
    options = options_for_fit(read_options, parameters)
    outputs = _Outputs.of(data, output, std, draws, read_options, parameters["add_indicator"])
    source = Source(data, options, single_pass=scheduler is None)
    if source.may_stall:  # A pipe cannot be read again, so its blocks are kept.
        source = Source(data, replace(options, keep_other_columns=outputs.needs_cells))
    saved = fit_source("Imputer", parameters, source, scheduler=scheduler)
    assert isinstance(saved.model, _core.Imputer)
    if save is not None:
        saved.save(save)
    record = FillRecord(saved, keeps_draws=report is not None)
    blocks = (
        renumbered(source.blocks(), saved)
        if source.may_stall
        else blocks_for(saved, data, read_options, with_cells=outputs.needs_cells)
    )
    _write_filled(saved, saved.model, blocks, outputs, parameters["random_state"], threads, record)
    for line in record.summary():
        note(line)
    if report is not None:
        from ..._report.filling import fill_report

        fill_report(report, saved, record, data)


fill = reads_data(with_option_flags(_fill, "Imputer"))
