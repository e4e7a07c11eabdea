"""A Parquet file's columns, through Arrow: those stored, the elements of its vectors, and its index.

Arrow's conversions to and from NumPy import pandas where it is installed, which takes longer than most
commands do. So numbers are taken from its buffers.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..._core import ColumnType
from ..block import Values
from ..layout import ParquetSchema, check_width
from ..limits import MAX_PARQUET_COLUMNS
from ..origin import Origin

#: Parquet has no unnamed column, so row names go by R's name for them, or by pandas'.
ROW_NAMES = ("row_names", "__index_level_0__")

#: These keep their meaning after a program that drops pandas' metadata has rewritten the file.
_INDEX_NAME = re.compile(r"__index_level_\d+__|__null_dask_index__")
#: With a buffer, Arrow reads a column a page at a time, and without one a row group at a time.
_BUFFER_BYTES = 1 << 16
#: So many rows show whether a column of lists holds vectors of one length.
_ROWS_FOR_A_LENGTH = 256


@dataclass(frozen=True)
class _Column:
    field: Any
    #: The position of the stored column that it is, or is one `element` of.
    stored: int | None = None
    element: int | None = None
    #: What a column that is not stored holds: pandas' range index, or the value in a folder's name.
    implied: range | str | None = None


def is_numeric(kind: Any) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def as_numbers(column: Any, dtype: type) -> Values:
    if isinstance(column, np.ndarray):
        return column
    column = (
        column.cast(pa.from_numpy_dtype(dtype), safe=False)
        if column.type != pa.from_numpy_dtype(dtype)
        else column
    )
    (validity, data), rows = column.buffers(), slice(column.offset, column.offset + len(column))
    values: Values = np.frombuffer(data, dtype, rows.stop)[rows]
    if column.null_count:
        is_valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=rows.stop, bitorder="little")[rows]
        return np.where(is_valid, values, np.nan)
    return values


def as_text(column: Any) -> list[str]:
    """A null is the empty text."""
    if isinstance(column, np.ndarray):
        return column.astype(str).tolist()
    kind = column.type
    if pa.types.is_floating(kind):
        numbers = as_numbers(column, np.float32 if kind == pa.float32() else np.float64)
        return np.where(np.isnan(numbers), "", numbers.astype(str)).tolist()
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return [re.sub(r"\.0+(?!\d)", "", cell or "") for cell in column.cast(pa.string()).to_pylist()]
    if pa.types.is_boolean(kind):
        column = column.cast(pa.string())
    return [
        ""
        if cell is None
        else cell.decode(errors="backslashreplace")
        if isinstance(cell, bytes)
        else str(cell)
        for cell in column.to_pylist()
    ]


def open_parquet(handle: BinaryIO) -> Any:
    return pq.ParquetFile(handle, buffer_size=_BUFFER_BYTES, pre_buffer=False)


class Batch:
    def __init__(self, file: "ParquetFile", stored: Mapping[int, Any], rows: range) -> None:
        self._file, self._stored, self.rows = file, stored, rows
        self._matrices: dict[int, Values] = {}

    def __getitem__(self, position: int) -> Any:
        column = self._file.columns[position]
        if isinstance(column.implied, range):
            part = column.implied[self.rows.start : self.rows.stop]
            return np.arange(part.start, part.stop, part.step)
        if column.stored is None:
            return np.full(len(self.rows), column.implied)
        if column.element is None:
            return self._stored[column.stored]
        if column.stored not in self._matrices:
            self._matrices[column.stored] = self._matrix(column.stored, column.field.type.to_pandas_dtype())
        return self._matrices[column.stored][:, column.element]

    def _matrix(self, stored: int, dtype: type) -> Values:
        """A null vector is a row of gaps."""
        vectors, width = self._stored[stored], self._file.vector_lengths[stored]
        lengths = as_numbers(vectors.value_lengths(), np.float64)
        is_present = ~np.isnan(lengths)
        for row in np.flatnonzero(is_present & (lengths != width))[:1]:
            raise ValueError(
                f"{self._file.path}, row {self.rows[row] + 1} has a vector of {lengths[row]:.0f} numbers "
                f"where the first have {width}"
            )
        matrix: Values = np.full((len(vectors), width), np.nan, dtype, order="F")
        if is_present.any():
            matrix[is_present] = as_numbers(vectors.flatten(), dtype).reshape(-1, width)
        return matrix


class ParquetFile:
    def __init__(self, handle: BinaryIO, path: str, partition: Mapping[str, str]) -> None:
        self.path = path
        self._file = open_parquet(handle)
        self._stored_names = (schema := self._file.schema_arrow).names
        check_width(path, len(schema), MAX_PARQUET_COLUMNS)
        self.columns: list[_Column] = []
        self.vector_lengths: dict[int, int] = {}
        for position, field in enumerate(schema):
            self._add_stored(position, field)
        check_width(path, len(self.columns), MAX_PARQUET_COLUMNS)
        self._pandas = self._with_index_as_columns(schema)
        implied = {name: value for name, value in partition.items() if name not in self._stored_names}
        self.columns += [
            _Column(pa.field(name, pa.string()), implied=value) for name, value in implied.items()
        ]

        names = [column.field.name for column in self.columns]
        apart = {*(self._pandas["index_columns"] if self._pandas else ()), *implied}
        #: The positions of the columns that describe rows and are no measurements.
        self.index = [at for at, name in enumerate(names) if name in apart or _INDEX_NAME.fullmatch(name)]
        unnamed = next((names.index(name) for name in ROW_NAMES if name in names), None)
        self.names = ["" if position == unnamed else name.strip() for position, name in enumerate(names)]
        # A range is what is left of rows' numbers after a slice, and names nothing.
        self.row_names = None if unnamed is None or self.columns[unnamed].stored is None else unnamed

    def _add_stored(self, position: int, field: Any) -> None:
        """A column of vectors that have one length becomes that many columns."""
        kind = field.type
        is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
        if is_list and kind.value_type in (pa.float32(), pa.float64()):
            _, first = next(self._read([position], _ROWS_FOR_A_LENGTH), (None, None))
            lengths = set(first[position].value_lengths().to_pylist()) - {None} if first else set()
            if len(lengths) == 1 and (length := lengths.pop()):
                check_width(self.path, length, MAX_PARQUET_COLUMNS)
                self.vector_lengths[position] = length
                fields = (pa.field(f"{field.name}_{i}", kind.value_type) for i in range(length))
                self.columns += [_Column(element, position, i) for i, element in enumerate(fields)]
                return
        self.columns.append(_Column(field, position))

    def _with_index_as_columns(self, schema: Any) -> dict[str, Any] | None:
        """pandas' metadata, after a range index that says more than the rows' numbers has become a column."""
        try:
            if (pandas := json.loads((schema.metadata or {}).get(b"pandas", "null"))) is None:
                return None
            levels, described = [], {column.get("field_name"): column for column in pandas["columns"]}
            for level in pandas["index_columns"]:
                if isinstance(level, str):
                    levels.append(level)
                    continue
                numbers, name = range(level["start"], level["stop"], level["step"]), level["name"]
                height = self._file.metadata.num_rows
                if len(numbers) == height and (name is not None or numbers != range(height)):
                    levels.append(ROW_NAMES[1] if name is None or name in schema.names else str(name))
                    self.columns.append(_Column(pa.field(levels[-1], pa.int64()), implied=numbers))
                    types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
                    described[levels[-1]] = {"name": name, "field_name": levels[-1], **types}
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"{self.path}: pandas' description of its index is damaged: {error}") from error
        return pandas | {"index_columns": levels, "columns": list(described.values())}

    @property
    def schema(self) -> ParquetSchema:
        fields = {name: column.field for name, column in zip(self.names, self.columns, strict=True)}
        stored = self._file.schema_arrow
        vectors = [
            (
                stored.field(at),
                [name for name, column in zip(self.names, self.columns, strict=True) if column.stored == at],
            )
            for at in self.vector_lengths
        ]
        fields |= {field.name: field for field, _ in vectors}
        return ParquetSchema(fields, self._pandas, stored.metadata or {}, vectors)

    def column_types(self) -> dict[int, ColumnType]:
        """Of the columns whose type says what they hold. Arrow restores only dictionaries of text, and pandas knows
        of the others."""
        described = self._pandas["columns"] if self._pandas else ()
        factors = {
            column.get("field_name") for column in described if column.get("pandas_type") == "categorical"
        }
        types = {}
        for position, field in enumerate(column.field for column in self.columns):
            if pa.types.is_dictionary(field.type) and field.type.ordered:
                types[position] = ColumnType.ordered
            elif pa.types.is_dictionary(field.type) or field.name in factors:
                types[position] = ColumnType.factor
            elif pa.types.is_nested(field.type) or pa.types.is_temporal(field.type):
                types[position] = ColumnType.other
        return types

    def origin(self, positions: Sequence[int]) -> Origin:
        """Of a table of these columns. One that is not stored has the place -1."""
        columns = [self.columns[position] for position in positions]
        places = [-1 if column.stored is None else column.stored for column in columns]
        elements = {
            at: (column.element, self.vector_lengths[places[at]])
            for at, column in enumerate(columns)
            if column.element is not None
        }
        return Origin(places, elements)

    def _read(self, positions: Sequence[int], step: int) -> Iterator[tuple[int, dict[int, Any]]]:
        names = self._stored_names
        # Arrow picks columns by name, so a file that repeats one is read whole.
        by_name = len(set(names)) == len(names) > len(positions) > 0
        wanted = [names[position] for position in positions] if by_name else None
        for batch in self._file.iter_batches(step, columns=wanted, use_threads=False):
            yield batch.num_rows, {at: batch.column(names[at] if by_name else at) for at in positions}

    def batches(self, positions: Sequence[int], step: int) -> Iterator[Batch]:
        stored = sorted({at for position in positions if (at := self.columns[position].stored) is not None})
        start = 0
        for height, columns in self._read(stored, step):
            if height:
                yield Batch(self, columns, range(start, start + height))
            start += height
