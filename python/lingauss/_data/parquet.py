"""Parquet files, through DuckDB."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from .._core import Keys
from .block import Block
from .delimited import Record
from .grid import Grid
from .layout import Layout, check_width, choose_columns
from .limits import BLOCK_BYTES, MAX_LINE_CHARACTERS, MAX_PARQUET_COLUMNS
from .numbers import NumberParser
from .options import ReadOptions
from .text_table import grid_blocks, keys_and_labels

#: Parquet has no unnamed column, so row names go by R's name for them, or by pandas'.
ROW_NAMES = ("row_names", "__index_level_0__")

_NUMERIC = re.compile(r"FLOAT|DOUBLE|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL\(\d+,\d+\)")
#: Each query seeks its rows anew, so it fetches a few blocks' worth.
_BLOCKS_IN_QUERY = 4


@contextmanager
def _connect() -> Iterator[duckdb.DuckDBPyConnection]:
    with tempfile.TemporaryDirectory(prefix="lingauss-") as folder:
        # More threads would hold more row groups at once.
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,
            "temp_directory": folder,
            "threads": 1,
        }
        with duckdb.connect(config=config) as connection:
            connection.execute("SET enable_progress_bar = false")
            # Prefetching would read a whole row group for each query.
            connection.execute("SET disable_parquet_prefetching = true")
            yield connection


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _reason(error: duckdb.Error) -> str:
    return re.sub(r"""['"]?/dev/fd/\d+['"]?""", "it", str(error).splitlines()[0])


class _ParquetFile:
    def __init__(self, connection: duckdb.DuckDBPyConnection, descriptor: int, path: str) -> None:
        self._connection, self.path = connection, path
        # By descriptor, since DuckDB would take a path for a pattern or an address.
        self._location = f"'/dev/fd/{descriptor}'"
        described = connection.execute(f"DESCRIBE FROM read_parquet({self._location})").fetchall()
        check_width(path, len(described), MAX_PARQUET_COLUMNS)
        self.height = self._scalar(f"SELECT count(*) FROM read_parquet({self._location})")
        self.names: list[str] = []
        self.types: list[str] = []
        self._expressions: list[str] = []
        for position, (name, kind, *_) in enumerate(described):
            self._add_column(name, kind, f"#{position + 1}")
        check_width(path, len(self.names), MAX_PARQUET_COLUMNS)
        self.row_names = next((self.names.index(name) for name in ROW_NAMES if name in self.names), None)
        if self.row_names is not None:
            self.names[self.row_names] = ""

    def _scalar(self, query: str) -> Any:
        return self._connection.execute(query).fetchall()[0][0]

    def _add_column(self, name: str, kind: str, expression: str) -> None:
        """A column of vectors that all have one length becomes that many columns."""
        parts = [(name.strip(), kind, expression)]
        if vector := re.fullmatch(r"(FLOAT|DOUBLE)\[\d*\]", kind):
            query = (
                f"SELECT [min(len({expression})), max(len({expression}))] FROM read_parquet({self._location})"
            )
            shortest, longest = self._scalar(query)
            if longest and shortest == longest:
                check_width(self.path, longest, MAX_PARQUET_COLUMNS)
                parts = [(f"{name}_{i}", vector[1], f"{expression}[{i + 1}]") for i in range(longest)]
        for part in parts:
            self.names.append(part[0])
            self.types.append(part[1])
            self._expressions.append(part[2])

    def fetch(self, casts: dict[tuple[int, str], Any], start: int, stop: int) -> None:
        """Sets each (position, type) of `casts` to those rows of that column. NULL becomes NaN or None."""
        selected = ", ".join(
            f"CAST({self._expressions[position]} AS {kind}) AS c{index}"
            for index, (position, kind) in enumerate(casts)
        )
        query = f"""SELECT {selected} FROM read_parquet({self._location}, file_row_number = true)
            WHERE file_row_number >= {start} AND file_row_number < {stop}"""
        for cast, column in zip(casts, self._connection.execute(query).fetchnumpy().values(), strict=True):
            casts[cast] = (
                np.where(np.ma.getmaskarray(column), np.array(None), column)
                if cast[1] == "VARCHAR"
                else column
            )

    def windows(self, width: int) -> Iterator[tuple[int, int]]:
        step = max(1, _BLOCKS_IN_QUERY * BLOCK_BYTES // (8 * width))
        return ((start, min(start + step, self.height)) for start in range(0, self.height, step))

    def text_records(self) -> Iterator[Record]:
        casts = dict.fromkeys((position, "VARCHAR") for position in range(len(self.names)))
        for start, stop in self.windows(8 * len(casts)):
            self.fetch(casts, start, stop)
            rows = zip(*casts.values(), strict=True)
            yield from enumerate(([cell or "" for cell in row] for row in rows), start + 1)


def _blocks(file: _ParquetFile, layout: Layout, options: ReadOptions) -> Iterator[Block]:
    positions = layout.measured_positions
    is_single = all(file.types[position] == "FLOAT" for position in positions)
    number = "FLOAT" if is_single else "DOUBLE"
    feature_casts = [(at, number if _NUMERIC.fullmatch(file.types[at]) else "VARCHAR") for at in positions]
    others = set(range(len(file.names))) - set(layout.features) if options.keep_other_columns else set()
    text_positions = others | {at for at in (layout.key, layout.label) if at is not None}
    casts: dict[tuple[int, str], Any] = dict.fromkeys(
        feature_casts + [(at, "VARCHAR") for at in text_positions]
    )
    casts = casts or {(0, "VARCHAR"): None}
    parser = NumberParser(options)
    step = max(1, BLOCK_BYTES // (8 * (len(casts) + 8 * len(text_positions))))

    def block(first_row: int, rows: slice) -> Block:
        def place(row: int, position: int) -> str:
            return f"{file.path}, row {first_row + row + 1}, column {layout.names[position]!r}"

        def text(position: int) -> list[str]:
            return [cell or "" for cell in casts[position, "VARCHAR"][rows]]

        def numbers(position: int, kind: str) -> Any:
            if kind == "VARCHAR":
                return parser.parse(text(position), lambda row: place(row, position))[0]
            return np.ma.filled(casts[position, kind][rows], np.nan)

        height = rows.stop - rows.start
        values = np.full((len(layout.features), height), np.nan, np.float32 if is_single else np.float64)
        for column, cast in zip(layout.measured, feature_casts, strict=True):
            values[column] = numbers(*cast)
        for column, row in np.argwhere(np.isinf(values))[:1]:
            raise ValueError(f"{place(row, layout.features[column])} is infinite")
        keys, labels = keys_and_labels(text, layout, options, place)
        cells = np.empty((height, len(layout.names)), dtype=object) if options.keep_other_columns else None
        for position in others if cells is not None else ():
            cells[:, position] = casts[position, "VARCHAR"][rows]  # type: ignore[index]
        return Block(
            np.ascontiguousarray(values.T),
            file.path,
            given_keys=None if layout.key is None else Keys(keys),
            labels=None if layout.label is None else Keys(labels),
            layout=layout,
            cells=cells,
        )

    for start, stop in file.windows(len(casts) + 8 * len(text_positions)):
        file.fetch(casts, start, stop)
        for first_row in range(start, stop, step):
            yield block(first_row, slice(first_row - start, min(first_row + step, stop) - start))


def read_parquet(path: str, options: ReadOptions) -> Iterator[Block]:
    try:
        with Path(path).open("rb") as handle, _connect() as connection:
            file = _ParquetFile(connection, handle.fileno(), path)
            if options.transpose:
                grid = Grid(file.names, True, file.row_names == 0, file.text_records())
                yield from grid_blocks(grid, path, NumberParser(replace(options, decimal=".")), options)
                return
            layout = choose_columns(path, file.names, options, has_header=True, row_names=file.row_names)
            types = dict(zip(file.names, file.types, strict=True))
            yield from _blocks(file, replace(layout, types=types), options)
    except duckdb.Error as error:
        raise ValueError(f"{path} is not a readable Parquet file: {_reason(error)}") from error


def convert_to_parquet(descriptor: int, names: Sequence[str], types: Sequence[str], target: str) -> None:
    """Rewrites an open CSV file that has no header."""
    os.lseek(descriptor, 0, os.SEEK_SET)
    selected = ", ".join(f"c{index} AS {_identifier(name)}" for index, name in enumerate(names))
    parameters = {
        "columns": {f"c{index}": kind for index, kind in enumerate(types)},
        "target": str(Path(target).absolute()),
    }
    rows_in_group = max(2048, min(1 << 17, _BLOCKS_IN_QUERY * BLOCK_BYTES // (8 * len(names))))
    query = f"""COPY (SELECT {selected} FROM read_csv('/dev/fd/{descriptor}', columns = $columns,
        auto_detect = false, header = false, delim = ',', quote = '"', escape = '"', new_line = '\\r\\n',
        max_line_size = {MAX_LINE_CHARACTERS // 16}, buffer_size = {MAX_LINE_CHARACTERS // 8})
        ) TO $target (FORMAT parquet, USE_TMP_FILE false, ROW_GROUP_SIZE {rows_in_group})"""
    try:
        with _connect() as connection:
            connection.execute(query, parameters)
    except duckdb.Error as error:
        raise OSError(f"cannot write the Parquet file: {_reason(error)}") from error
