"""Blocks from Parquet files, through Arrow.

Arrow's conversions to and from NumPy import pandas where it is installed, which takes longer than most
commands do. So numbers are taken from its buffers.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .._core import Keys
from .advice import way_out
from .block import Block, Values
from .delimited import Record
from .grid import Grid
from .layout import Layout, ParquetSchema, check_width, choose_columns
from .limits import BLOCK_BYTES, MAX_PARQUET_COLUMNS
from .numbers import NotANumber, NumberParser, refuse_infinity
from .options import ReadOptions
from .paths import parquet_parts
from .text_table import grid_blocks, keys_and_labels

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


def _is_numeric(kind: Any) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def _as_numbers(column: Any, dtype: type) -> Values:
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


def _as_text(column: Any) -> list[str]:
    """A null is the empty text."""
    if isinstance(column, np.ndarray):
        return column.astype(str).tolist()
    kind = column.type
    if pa.types.is_floating(kind):
        numbers = _as_numbers(column, np.float32 if kind == pa.float32() else np.float64)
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


class _Batch:
    def __init__(self, file: "_File", stored: Mapping[int, Any], rows: range) -> None:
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
        lengths = _as_numbers(vectors.value_lengths(), np.float64)
        is_present = ~np.isnan(lengths)
        for row in np.flatnonzero(is_present & (lengths != width))[:1]:
            raise ValueError(
                f"{self._file.path}, row {self.rows[row] + 1} has a vector of {lengths[row]:.0f} numbers "
                f"where the first have {width}"
            )
        matrix: Values = np.full((len(vectors), width), np.nan, dtype, order="F")
        if is_present.any():
            matrix[is_present] = _as_numbers(vectors.flatten(), dtype).reshape(-1, width)
        return matrix


class _File:
    def __init__(self, handle: BinaryIO, path: str, partition: Mapping[str, str]) -> None:
        self.path = path
        self._file = pq.ParquetFile(handle, buffer_size=_BUFFER_BYTES, pre_buffer=False)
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
        return ParquetSchema(fields, self._pandas)

    def _read(self, positions: Sequence[int], step: int) -> Iterator[tuple[int, dict[int, Any]]]:
        names = self._stored_names
        # Arrow picks columns by name, so a file that repeats one is read whole.
        by_name = len(set(names)) == len(names) > len(positions) > 0
        wanted = [names[position] for position in positions] if by_name else None
        for batch in self._file.iter_batches(step, columns=wanted, use_threads=False):
            yield batch.num_rows, {at: batch.column(names[at] if by_name else at) for at in positions}

    def batches(self, positions: Sequence[int], step: int) -> Iterator[_Batch]:
        stored = sorted({at for position in positions if (at := self.columns[position].stored) is not None})
        start = 0
        for height, columns in self._read(stored, step):
            if height:
                yield _Batch(self, columns, range(start, start + height))
            start += height


class _BatchReader:
    def __init__(self, file: _File, layout: Layout, options: ReadOptions) -> None:
        self._file, self._layout, self._options = file, layout, options
        self._parser = NumberParser(options)
        self._measured = layout.measured_positions
        self._others = sorted(set(range(len(file.names))) - set(layout.features))
        is_single = all(file.columns[position].field.type == pa.float32() for position in self._measured)
        self._dtype = np.float32 if is_single else np.float64

    def blocks(self) -> Iterator[Block]:
        layout = self._layout
        text = self._others if self._options.keep_other_columns else []
        text = [*text, *(position for position in (layout.key, layout.label) if position is not None)]
        # A cell of text takes the room of about eight numbers.
        step = max(1, BLOCK_BYTES // (8 * (len(layout.features) + 8 * len(text))))
        return map(self._block, self._file.batches([*self._measured, *text], step))

    def _block(self, batch: _Batch) -> Block:
        layout, options, height = self._layout, self._options, len(batch.rows)

        def place(row: int, position: int) -> str:
            return f"{self._file.path}, row {batch.rows[row] + 1}, column {layout.names[position]!r}"

        def numbers(position: int) -> Values:
            if _is_numeric(self._file.columns[position].field.type):
                return _as_numbers(batch[position], self._dtype)
            try:
                return self._parser.parse(_as_text(batch[position]), lambda row: place(row, position))[0]
            except NotANumber as error:
                raise ValueError(f"{error}. {self._way_out(batch, error.index, position)}") from None

        values = np.full((len(layout.features), height), np.nan, self._dtype)
        for column, position in zip(layout.measured, self._measured, strict=True):
            values[column] = numbers(position)
        refuse_infinity(values, options, lambda column, row: place(row, layout.features[column]))
        keys, labels = keys_and_labels(lambda position: _as_text(batch[position]), layout, options, place)
        cells = typed = None
        if options.keep_other_columns:
            typed = {position: batch[position] for position in (*self._others, *self._measured)}
            cells = np.empty((height, len(layout.names)), dtype=object)
            for position in self._others:
                cells[:, position] = _as_text(typed[position])
        return Block(
            np.ascontiguousarray(values.T),
            self._file.path,
            given_keys=None if layout.key is None else Keys(keys),
            labels=None if layout.label is None else Keys(labels),
            layout=layout,
            cells=cells,
            typed=typed,
        )

    def _way_out(self, batch: _Batch, row: int, position: int) -> str:
        texts = [at for at in self._measured if not _is_numeric(self._file.columns[at].field.type)]
        cells = np.array([_as_text(batch[at]) for at in texts], dtype=object).T
        names = [self._layout.names[at] for at in texts]
        return way_out(cells, (row, texts.index(position)), [""] * len(cells), names, self._options)


def _transposed_blocks(file: _File, options: ReadOptions) -> Iterator[Block]:
    """The index goes first, where a table of text has its rows' names."""
    front = [*dict.fromkeys([*([] if file.row_names is None else [file.row_names]), *file.index])]
    order = front + [position for position in range(len(file.names)) if position not in front]

    def records() -> Iterator[Record]:
        for batch in file.batches(order, max(1, BLOCK_BYTES // (64 * len(order)))):
            rows = zip(*(_as_text(batch[position]) for position in order), strict=True)
            yield from enumerate(map(list, rows), batch.rows.start + 1)

    grid = Grid([file.names[position] for position in order], True, bool(front), records())
    further = [name for name in grid.names[1 : len(front)] if name != options.key_column]
    options = replace(options, decimal=".", ignore_columns=[*options.ignore_columns, *further])
    for block in grid_blocks(grid, file.path, NumberParser(options), options):
        assert block.layout
        yield replace(block, layout=replace(block.layout, schema=file.schema))


def _read_file(path: str, partition: Mapping[str, str], options: ReadOptions) -> Iterator[Block]:
    with Path(path).open("rb") as handle:
        try:
            file = _File(handle, path, partition)
            if options.transpose:
                yield from _transposed_blocks(file, options)
                return
            layout = choose_columns(
                path, file.names, options, has_header=True, row_names=file.row_names, index=file.index
            )
            yield from _BatchReader(file, replace(layout, schema=file.schema), options).blocks()
        except (pa.ArrowException, OSError, UnicodeError) as error:
            reason = str(error).strip().partition("\n")[0].replace("'<Buffer>'", "it")
            raise ValueError(f"{path} is not a readable Parquet file: {reason}") from error


def _partition_of(part: Path) -> dict[str, str]:
    """Hive's layout keeps a column in the folders' names, as in site=north/part.0.parquet."""
    pairs = (unquote(folder).split("=", 1) for folder in part.parent.parts if "=" in folder)
    return {name: "" if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}


def read_parquet(path: str, options: ReadOptions) -> Iterator[Block]:
    """`path` is a file, or a folder of parts."""
    if not Path(path).is_dir():
        yield from _read_file(path, {}, options)
        return
    parts = parquet_parts(path)
    if not parts:
        raise ValueError(f"{path} is a folder with no .parquet files in it; name the files to read")
    if options.transpose and len(parts) > 1:
        raise ValueError(f"{path} has {len(parts)} parts, and --transpose turns only one file at a time")
    for part in parts:
        yield from _read_file(part, _partition_of(Path(part).relative_to(path)), options)
