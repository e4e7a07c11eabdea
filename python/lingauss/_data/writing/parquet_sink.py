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
from .sinks import Heading, OutputStream

#: Readers slow down on many small row groups, and a group is held in memory until it is written.
_ROW_GROUP_BYTES = 4 * BLOCK_BYTES


def _with_own_categories(text: Any, original: Any) -> Any:
    """A column of categories keeps their order, and those that no row has."""
    if not isinstance(original, pa.DictionaryArray):
        return text
    from pyarrow.compute import index_in

    indices = index_in(text, original.dictionary.cast(pa.string()))
    if indices.null_count > text.null_count:
        return text
    kind = original.type
    return pa.DictionaryArray.from_arrays(
        indices.cast(kind.index_type), original.dictionary, ordered=kind.ordered
    )


def _as_array(column: Any) -> Any:
    if isinstance(column, tuple):
        return _with_own_categories(_as_array(column[0]), column[1])
    if isinstance(column, list):
        return pa.array([cell or None for cell in column], pa.string())
    if isinstance(column, np.ndarray) and column.dtype.kind in "fi":
        # By its buffer, since pa.array would import pandas.
        data = pa.py_buffer(np.ascontiguousarray(column))
        return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), [None, data])
    return pa.array(column) if isinstance(column, np.ndarray) else column


def _described_for_pandas(field: Any) -> dict[str, Any]:
    is_text = field.type == pa.string()
    kind = "object" if is_text else np.dtype(field.type.to_pandas_dtype()).name
    types = {"pandas_type": "unicode" if is_text else kind, "numpy_type": kind, "metadata": None}
    return {"name": field.name, "field_name": field.name, **types}


class ParquetSink:
    def __init__(self, output: OutputFile, path: str, stack: ExitStack) -> None:
        self._path, self._stream = path, OutputStream(output)
        self._writer: Any = None
        self._pending: list[Any] = []
        #: Of a transposed table, whose rows are the file's columns.
        self._rows: list[str] = []
        stack.callback(self._abandon)

    def start(self, heading: Heading) -> None:
        self._heading = heading

    def write_columns(self, columns: Sequence[Any]) -> None:
        heading, arrays = self._heading, list(map(_as_array, columns))
        for position in heading.category_positions:
            arrays[position] = self._as_it_was(heading.names[position], arrays[position])
        self._put(heading.names, arrays, [*heading.text_positions, *heading.category_positions])

    def write(self, rows: list[list[str]]) -> None:
        self._rows += map("\0".join, rows)

    def finish(self) -> None:
        if self._heading.transposed:
            self._turn_back()
        self._flush()
        self._writer.close()

    def _turn_back(self) -> None:
        heading = self._heading
        columns: list[tuple[str, Any]] = []
        has_keys, has_text_rows = (
            0 in heading.text_positions,
            bool(set(heading.text_positions) - {0} or heading.category_positions),
        )
        for number, row in enumerate(self._rows):
            cells = row.split("\0")
            name = cells.pop(0) if has_keys else str(number)
            columns.append(
                (name, cells if has_text_rows else np.array([cell or "nan" for cell in cells], float))
            )
        copied = heading.columns_beside_samples()
        for position, cells in copied:
            name = cells[0] if has_keys else "" if cells is heading.names else f"column_{position + 1}"
            columns.insert(position, (name, self._as_it_was(name, _as_array(cells[has_keys:]))))
        arrays = [_as_array(cells) for _, cells in columns]
        self._put([name for name, _ in columns], arrays, [position for position, _ in copied])

    def _as_it_was(self, name: str, text: Any) -> Any:
        """Text that does not go back to its column's type stays text."""
        if (origin := self._heading.schema) and name in origin.fields:
            with suppress(pa.ArrowException):
                return text.cast(origin.fields[name].type)
        return text

    def _schema_of(self, names: list[str], arrays: list[Any], copied: Sequence[int]) -> Any:
        origin = self._heading.schema
        stored = origin.fields if origin else {}
        fields = [
            pa.field(stored[name].name if name in stored else name or ROW_NAMES[0], array.type)
            for name, array in zip(names, arrays, strict=True)
        ]
        kept = set()
        for at in copied:
            if names[at] in stored and stored[names[at]].type == fields[at].type:
                fields[at] = stored[names[at]].with_nullable(True)
                kept.add(fields[at].name)
        check_width(self._path, len(fields), MAX_PARQUET_COLUMNS)
        name, count = Counter(field.name for field in fields).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{self._path}: {count} columns would be named {name!r}; write .csv")
        if not (origin and origin.pandas):
            return pa.schema(fields)
        described = {column["field_name"]: column for column in origin.pandas["columns"]}
        kept &= described.keys()
        pandas = {
            **origin.pandas,
            "index_columns": [name for name in origin.pandas["index_columns"] if name in kept],
            "columns": [described[f.name] if f.name in kept else _described_for_pandas(f) for f in fields],
        }
        if not all(field.name in described for field in fields):
            pandas[
                "column_indexes"
            ] = []  # The input's names may have been numbers, and the new ones are not.
        return pa.schema(fields, {"pandas": json.dumps(pandas)})

    def _put(self, names: list[str], arrays: list[Any], copied: Sequence[int]) -> None:
        if self._writer is None:
            self._writer = pq.ParquetWriter(self._stream, self._schema_of(names, arrays, copied))
        schema = self._writer.schema
        for position, field in enumerate(schema):
            if (array := arrays[position]).type != field.type:
                try:
                    arrays[position] = array.cast(field.type)
                except pa.ArrowException:
                    raise ValueError(
                        f"{self._path}: the column {field.name!r} is {field.type} in one input and "
                        f"{array.type} in another; write .csv"
                    ) from None
        self._pending.append(pa.RecordBatch.from_arrays(arrays, schema=schema))
        if sum(batch.nbytes for batch in self._pending) >= _ROW_GROUP_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._pending:
            self._writer.write_table(pa.Table.from_batches(self._pending))
            self._pending = []

    def _abandon(self) -> None:
        """Arrow ends a file when its writer is dropped, and half a table must not look whole in a pipe."""
        self._stream.output = None
        if self._writer is not None:
            with suppress(pa.ArrowException, OSError):
                self._writer.close()
