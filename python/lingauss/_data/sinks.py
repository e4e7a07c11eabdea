"""The file formats that results are written in. Each takes rows as they come and appears only when whole."""

import csv
import re
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from .._core import OutputFile
from .block import Values
from .formulas import guard
from .grid import Transposer
from .layout import check_width
from .limits import MAX_PARQUET_COLUMNS

_NEEDS_QUOTES = re.compile('[",;|\t\r\n]')


@dataclass(frozen=True)
class Heading:
    names: list[str]
    #: DuckDB's name for each column's type.
    types: list[str]
    #: The positions of the columns that hold text and not results.
    text_positions: list[int]
    is_shown: bool
    transposed: bool


def _as_cell(text: str) -> str:
    """Any mark that could be taken for the delimiter is put in quotes."""
    text = guard(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _as_csv(rows: list[list[str]], delimiter: str) -> bytes:
    return "\n".join([*map(delimiter.join, rows), ""]).encode()


class DelimitedSink:
    def __init__(self, output: OutputFile, delimiter: str) -> None:
        self._output, self._delimiter = output, delimiter
        self._transposer = Transposer()

    def start(self, heading: Heading) -> None:
        self._heading = heading
        if heading.is_shown:
            self._put([[_as_cell(name) for name in heading.names]])

    def write(self, rows: list[list[str]]) -> None:
        for position in self._heading.text_positions:
            for row in rows:
                row[position] = _as_cell(row[position])
        self._put(rows)

    def _put(self, rows: list[list[str]]) -> None:
        if self._heading.transposed:
            self._transposer.add(rows)
        else:
            self._output.write(_as_csv(rows, self._delimiter))

    def finish(self) -> None:
        columns = self._transposer.drain()
        while batch := list(islice(columns, 64)):
            self._output.write(_as_csv(batch, self._delimiter))


class ParquetSink:
    """DuckDB cannot be fed row by row, so it converts a temporary CSV file at the end."""

    def __init__(self, output: OutputFile, path: str, stack: ExitStack) -> None:
        self._output, self._path = output, path
        self._file = stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", newline=""))  # noqa: SIM115
        self._transposer = Transposer()

    def start(self, heading: Heading) -> None:
        self._heading, self._names, self._types = heading, heading.names, heading.types
        if heading.transposed:
            self._transposer.add([heading.names])
        else:
            self._check_names()

    def _check_names(self) -> None:
        from .parquet import ROW_NAMES

        check_width(self._path, len(self._names), MAX_PARQUET_COLUMNS)
        self._names = [name or ROW_NAMES[0] for name in self._names]
        name, count = Counter(name.lower() for name in self._names).most_common(1)[0]
        if count > 1:
            raise ValueError(
                f"{self._path}: {count} columns would be named {name!r} (case aside); write .csv"
            )

    def write(self, rows: list[list[str]]) -> None:
        if self._heading.transposed:
            self._transposer.add(rows)
        else:
            csv.writer(self._file).writerows(rows)

    def _turn_back(self) -> None:
        rows = self._transposer.drain()
        first = next(rows)
        others = self._heading.text_positions
        self._names = first if 0 in others else ["", *map(str, range(len(first) - 1))]
        self._types = ["VARCHAR"] + ["VARCHAR" if set(others) - {0} else "DOUBLE"] * (len(first) - 1)
        self._check_names()
        csv.writer(self._file).writerows(rows if 0 in others else chain([first], rows))

    def finish(self) -> None:
        from .parquet import convert_to_parquet

        if self._heading.transposed:
            self._turn_back()
        self._file.flush()
        with tempfile.TemporaryDirectory(prefix="lingauss-") as folder:
            target = self._output.temporary_path or str(Path(folder, "table"))
            convert_to_parquet(self._file.fileno(), self._names, self._types, str(target))
            if self._output.temporary_path is None:
                with Path(target).open("rb") as file:
                    shutil.copyfileobj(file, self._output)


class NpySink:
    """The header holds the number of rows, so it is put in last, over a placeholder of the same size."""

    def __init__(self, output: OutputFile, path: str, stack: ExitStack) -> None:
        if output.temporary_path is None:
            raise ValueError(f"{path}: an .npy file cannot be written to a pipe or device")
        self._file = stack.enter_context(Path(output.temporary_path).open("r+b"))  # noqa: SIM115
        self._height = 0

    def write(self, values: Values, transposed: bool) -> None:
        if self._height == 0:
            self._dtype, self._width, self._transposed = values.dtype, values.shape[1], transposed
            self._write_header()
        if values.dtype.itemsize > self._dtype.itemsize:
            raise ValueError("the inputs mix float32 and float64; give a float64 file first for .npy output")
        self._file.write(np.ascontiguousarray(values, dtype=self._dtype).data)
        self._height += len(values)

    def _write_header(self) -> None:
        shape = (self._width, self._height) if self._transposed else (self._height, self._width)
        header = {"descr": self._dtype.str, "fortran_order": self._transposed, "shape": shape}
        # NumPy pads the header so that the growing axis can take any length.
        npy.write_array_header_1_0(self._file, header)

    def finish(self) -> None:
        self._file.seek(0)
        self._write_header()
        self._file.flush()
