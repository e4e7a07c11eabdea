"""A Parquet file's own schema and columns, with the fills in the types of their columns."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..._core import OutputFile
from ..block import Block
from ..formats.parquet_file import open_parquet
from ..limits import BLOCK_BYTES
from ..writing.parquet_sink import RowGroups
from ..writing.typed_fills import type_for_fills, with_fills
from .fills import FillQueue


def _schema_for_fills(schema: Any, first: Block, fills: FillQueue) -> Any:
    assert first.layout
    places = fills.origin.places
    filled = (
        {places[at]: column in first.categories for column, at in enumerate(first.layout.features)}
        if not first.transposed
        else dict.fromkeys(places, False)
    )
    for place, is_category in filled.items():
        if place >= 0:
            field = schema.field(place)
            if (kind := type_for_fills(field.type, is_category)) != field.type:
                schema = schema.set(place, field.with_type(kind))
    return schema


def write_parquet(output: OutputFile, first: Block, fills: FillQueue) -> None:
    with Path(first.path).open("rb") as handle, ExitStack() as stack:
        file = open_parquet(handle)
        schema = _schema_for_fills(file.schema_arrow, first, fills)
        codec = (
            file.metadata.row_group(0)
            .column(0)
            .compression.replace("UNCOMPRESSED", "NONE")
            .removesuffix("_RAW")
        )
        groups = RowGroups(output, schema, stack, compression=codec)
        start, step = 1, max(1, BLOCK_BYTES // (16 * len(fills.origin.places)))
        for batch in file.iter_batches(step, use_threads=False):
            own, columns = (
                fills.before(start + len(batch)),
                batch.cast(schema).columns if schema != batch.schema else batch.columns,
            )
            order = own.columns.argsort(kind="stable")
            for run in np.split(order, np.flatnonzero(np.diff(own.columns[order])) + 1) if len(order) else ():
                place, part = int(own.columns[run[0]]), own.where(run)
                name = f"{first.path}, column {schema.names[place]!r}"
                columns[place] = with_fills(columns[place], part.rows - start, part.numbers, part.words, name)
            groups.add(pa.RecordBatch.from_arrays(columns, schema=schema))
            start += len(batch)
        groups.finish()
