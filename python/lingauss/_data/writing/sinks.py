"""The file formats that results are written in. Each takes rows as they come and appears only when whole."""

import io
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ..._core import OutputFile, csv_cell
from ..block import Values
from ..layout import Annotations, ParquetSchema
from ..text.transposed import Transposer


@dataclass(frozen=True)
class Heading:
    names: list[str]
    #: The positions of the columns that hold text and not results.
    text_positions: list[int]
    is_shown: bool
    transposed: bool
    annotations: Annotations | None
    schema: ParquetSchema | None
    #: The positions of the results that are categories, and so text too.
    category_positions: list[int]

    def columns_beside_samples(self) -> list[tuple[int, list[str]]]:
        """Of a transposed table: its names and annotations, in the order of their positions in the file."""
        annotations = self.annotations or Annotations(None, {})
        height = len(self.names)  # Unmeasured features add rows that the input lacks.
        columns = {at: cells + [""] * (height - len(cells)) for at, cells in annotations.columns.items()}
        if self.is_shown:
            columns[annotations.names_at or 0] = self.names
        return sorted(columns.items())


class OutputStream(io.RawIOBase):
    """An output as the file object that other libraries write to. Without `output` it drops what it is given."""

    def __init__(self, output: OutputFile) -> None:
        self.output: OutputFile | None = output

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if self.output is not None:
            self.output.write(bytes(data))
        return len(data)


class DelimitedSink:
    def __init__(self, output: OutputFile, delimiter: str) -> None:
        self._output, self._delimiter = output, delimiter
        self._transposer = Transposer()

    def start(self, heading: Heading) -> None:
        self._heading = heading
        if heading.is_shown and not heading.transposed:
            self._put([[csv_cell(name) for name in heading.names]])

    def write(self, rows: list[list[str]]) -> None:
        for position in (*self._heading.text_positions, *self._heading.category_positions):
            for row in rows:
                row[position] = csv_cell(row[position])
        self._put(rows)

    def _put(self, rows: list[list[str]]) -> None:
        if self._heading.transposed:
            self._transposer.add(rows)
        else:
            self._write_lines(rows)

    def _write_lines(self, rows: list[list[str]]) -> None:
        text = "\n".join([*map(self._delimiter.join, rows), ""]).encode()
        self._output.write(text)

    def finish(self) -> None:
        beside = self._heading.columns_beside_samples() if self._heading.transposed else []
        rows = enumerate(self._transposer.drain())
        while batch := list(islice(rows, 64)):
            for number, row in batch:
                for position, cells in beside:
                    row.insert(position, csv_cell(cells[number]))
            self._write_lines([row for _, row in batch])


class NpySink:
    """The header holds the number of rows, so it is put in last, over a placeholder of the same size."""

    def __init__(self, output: OutputFile, path: str, stack: ExitStack) -> None:
        if output.temporary_path is None:
            raise ValueError(f"{path}: an .npy file cannot be written to a pipe or device")
        self._file = stack.enter_context(output.temporary_path.open("r+b"))  # noqa: SIM115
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
