"""Results as a Parquet file, with the types and the index of a Parquet input."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..._core import OutputFile
from ..formats.parquet_file import ROW_NAMES
from ..layout import check_width
from ..limits import BLOCK_BYTES, MAX_PARQUET_COLUMNS
from .digits import is_too_long
from .sinks import Heading, OutputStream
from .typed_fills import from_numbers

#: Readers slow down on many small row groups, and a group is held in memory until it is written.
_ROW_GROUP_BYTES = 4 * BLOCK_BYTES


def _as_array(column: Any) -> Any:
    if isinstance(column, list):
        return pa.array([cell or None for cell in column], pa.string())
    if isinstance(column, np.ndarray):
        return from_numbers(column) if column.dtype.kind in "fi" else pa.array(column)
    return column


def _numbers_or_text(cells: Sequence[str]) -> Any:
    with suppress(ValueError):
        if not any(map(is_too_long, cells)):
            return np.array([cell or "nan" for cell in cells], float)
    return list(cells)


def _described_for_pandas(field: Any) -> dict[str, Any]:
    is_text = field.type == pa.string()
    kind = "object" if is_text else np.dtype(field.type.to_pandas_dtype()).name
    types = {"pandas_type": "unicode" if is_text else kind, "numpy_type": kind, "metadata": None}
    return {"name": field.name, "field_name": field.name, **types}


class RowGroups:
    def __init__(
        self, output: OutputFile, schema: Any, stack: ExitStack, compression: str = "SNAPPY"
    ) -> None:
        self.schema, self._stream = schema, OutputStream(output)
        self._writer = pq.ParquetWriter(self._stream, schema, compression=compression)
        self._pending: list[Any] = []
        stack.callback(self._abandon)

    def add(self, batch: Any) -> None:
        self._pending.append(batch)
        if sum(batch.nbytes for batch in self._pending) >= _ROW_GROUP_BYTES:
            self._flush()

    def finish(self) -> None:
        self._flush()
        self._writer.close()

    def _flush(self) -> None:
        if self._pending:
            self._writer.write_table(pa.Table.from_batches(self._pending))
            self._pending = []

    def _abandon(self) -> None:
        """Arrow ends a file when its writer is dropped, and half a table must not look whole in a pipe."""
        self._stream.output = None
        with suppress(pa.ArrowException, OSError):
            self._writer.close()


class ParquetSink:
    def __init__(self, output: OutputFile, path: str, stack: ExitStack) -> None:
        self._output, self._path, self._stack = output, path, stack.enter_context(ExitStack())
        self._groups: RowGroups | None = None
        #: Of a transposed table, whose columns' types are known only at its end.
        self._rows: list[str] = []

    def start(self, heading: Heading) -> None:
        self._heading = heading

    def write(self, rows: list[list[str]]) -> None:
        self._rows += map("\0".join, rows)

    def finish(self) -> None:
        if self._rows:
            texts, columns = (
                set(self._heading.text_positions),
                zip(*(row.split("\0") for row in self._rows), strict=True),
            )
            self.write_columns(
                [list(cells) if at in texts else _numbers_or_text(cells) for at, cells in enumerate(columns)]
            )
        assert self._groups
        self._groups.finish()

    def _with_whole_vectors(self, columns: Sequence[Any]) -> tuple[list[str], list[Any]]:
        """The names and arrays, with a Parquet input's vectors in place of their elements."""
        names, arrays = list(self._heading.names), list(map(_as_array, columns))
        for field, elements in self._heading.schema.vectors if self._heading.schema else ():
            start = names.index(elements[0]) if elements[0] in names else 0
            if names[(run := slice(start, start + len(elements)))] == elements:
                flat = from_numbers(np.column_stack(columns[start - len(names) :][: len(elements)]).ravel())
                names[run], arrays[run] = (
                    [field.name],
                    [pa.FixedSizeListArray.from_arrays(flat, len(elements)).cast(field.type)],
                )
        return names, arrays

    def _schema_of(self, names: list[str], arrays: list[Any]) -> Any:
        origin = self._heading.schema
        stored = origin.fields if origin else {}
        fields, kept = [], set()
        for name, array in zip(names, arrays, strict=True):
            fields.append(pa.field(stored[name].name if name in stored else name or ROW_NAMES[0], array.type))
            if name in stored and stored[name].type == array.type:
                fields[-1] = stored[name].with_nullable(True)
                kept.add(fields[-1].name)
        check_width(self._path, len(fields), MAX_PARQUET_COLUMNS)
        name, count = Counter(field.name for field in fields).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{self._path}: {count} columns would be named {name!r}; write .csv")
        if not (origin and origin.pandas):
            return pa.schema(fields, origin and origin.metadata)
        described = {column["field_name"]: column for column in origin.pandas["columns"]}
        kept &= described.keys()
        pandas = {
            **origin.pandas,
            "index_columns": [name for name in origin.pandas["index_columns"] if name in kept],
            "columns": [described[f.name] if f.name in kept else _described_for_pandas(f) for f in fields],
        }
        if not all(field.name in described for field in fields):
            # The input's names may have been numbers, and the new ones are not.
            pandas["column_indexes"] = []
        return pa.schema(fields, {**origin.metadata, b"pandas": json.dumps(pandas)})

    def write_columns(self, columns: Sequence[Any]) -> None:
        names, arrays = self._with_whole_vectors(columns)
        self._groups = self._groups or RowGroups(self._output, self._schema_of(names, arrays), self._stack)
        schema = self._groups.schema
        for position, field in enumerate(schema):
            if (array := arrays[position]).type != field.type:
                with suppress(pa.ArrowException):
                    # Numbers are text only if a double would change them.
                    if not (array.type == pa.string() and pa.types.is_floating(field.type)):
                        arrays[position] = array.cast(field.type)
                if arrays[position].type != field.type:
                    raise ValueError(
                        f"{self._path}: the column {field.name!r} is {field.type} in the first rows and "
                        f"{array.type} in later ones; write .csv"
                    )
        self._groups.add(pa.RecordBatch.from_arrays(arrays, schema=schema))
