"""`lingauss diagnose`: which rows a model does not explain, and through which cells."""

from contextlib import ExitStack
from typing import Annotated

import typer

from ..._data import ReadOptions
from .._console import Data, Model, Threads, note, working
from ..flags.tables import reads_data
from .transform import Output, blocks_for, check_output, latent_in

_LEVEL = 0.01


@reads_data
def diagnose(
    model: Model,
    data: Data,
    output: Output,
    read_options: ReadOptions,
    cells: Annotated[
        str | None,
        typer.Option(
            "--cells",
            metavar="FILE",
            callback=check_output,
            help="Also write each cell's z-score, given the rest of its row.",
        ),
    ] = None,
    threads: Threads = None,
) -> None:
    """Find outlying rows and cells.

    It writes each row's T², squared prediction error and p-value.
    """
    import numpy as np

    from ... import _core
    from ..._data import TableWriter
    from ..inputs.rows import naming_rows

    saved = _core.load_model(model)
    latent = latent_in(saved, model, "diagnose")
    rows, flagged, blamed = 0, 0, np.zeros(latent.columns, np.int64)
    with ExitStack() as stack:
        execution = stack.enter_context(working(threads))
        writers = [stack.enter_context(TableWriter(output, ["t2", "spe", "p_value"]))]
        if cells is not None:
            writers.append(stack.enter_context(TableWriter(cells, feature_names=saved.columns)))
        for block in blocks_for(saved, data, read_options):
            with naming_rows(block):
                t2, spe, p_value, scores = latent.diagnose(block.measurements, execution)
            for writer, values in zip(writers, (np.column_stack([t2, spe, p_value]), scores), strict=False):
                writer.write(block, values)
            worst = np.nan_to_num(np.abs(scores[p_value < _LEVEL])).argmax(axis=1)
            blamed += np.bincount(worst, minlength=len(blamed))
            rows, flagged = rows + len(p_value), flagged + len(worst)
    note(
        f"{flagged:,} of {rows:,} rows have a p-value under {_LEVEL}, where chance gives {_LEVEL * rows:,.1f}"
    )
    if flagged:
        column = int(blamed.argmax())
        name = repr(saved.columns[column]) if saved.columns else column
        note(f"in {blamed[column]:,} of them the most surprising cell is in column {name}")
