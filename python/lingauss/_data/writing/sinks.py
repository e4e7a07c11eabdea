"""The file formats that results are written in. Each takes rows as they come and appears only when whole."""

import io
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO, Any, Protocol
from zipfile import ZIP64_LIMIT, ZIP_DEFLATED, ZipFile

import numpy as np
from numpy.lib import format as npy

from ..._core import OutputFile, csv_cell
from ..block import Values
from ..layout import Annotations, ParquetSchema
from ..origin import TextFile
from ..paths import suffix_of
from ..text.transposed import Transposer

DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t", ".data": ",", ".dat": "\t"}


@dataclass(frozen=True)
class Heading:
    names: list[str]
    #: The positions of the columns that hold text and not results.
    text_positions: list[int]
    is_shown: bool = True
    annotations: Annotations | None = None
    schema: ParquetSchema | None = None
    #: The positions of the results that are categories, and so text too.
    category_positions: tuple[int, ...] = ()
    #: How a text output is spelled, if as its input is.
    dialect: TextFile | None = None


class RowSink(Protocol):
    def start(self, heading: Heading) -> None: ...
    def write(self, rows: list[list[str]]) -> None: ...
    def finish(self) -> None: ...


class OutputStream(io.RawIOBase):
    """An output as the file object that other libraries write to. Without `output` it drops what it is given."""

    def __init__(self, output: OutputFile | IO[bytes]) -> None:
        self.output: OutputFile | IO[bytes] | None = output

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if self.output is not None:
            self.output.write(bytes(data))
        return len(data)


def seekable_file(output: OutputFile, path: str) -> IO[bytes]:
    if output.temporary_path is None:
        raise ValueError(f"{path}: a file of this format cannot be written to a pipe or device")
    return output.temporary_path.open("r+b")


def copy_archive(archive: ZipFile, output: OutputFile, path: str, new_parts: Mapping[str, IO[bytes]]) -> None:
    """A zip file, with other contents under some of its names."""
    with seekable_file(output, path) as file, ZipFile(file, "w", ZIP_DEFLATED) as target:
        for entry in archive.infolist():
            part = new_parts.get(entry.filename) or archive.open(entry)
            with part, target.open(copy(entry), "w", force_zip64=entry.file_size > ZIP64_LIMIT // 2) as new:
                shutil.copyfileobj(part, new)


def delimiter_for(path: str, file: TextFile) -> str:
    """The input's own, unless the output's extension is another than the input's, and names a different one."""
    suffix = suffix_of(path)
    if suffix == suffix_of(file.location) or suffix not in (".csv", ".tsv", ".tab"):
        return file.delimiter
    if suffix == ".csv" and file.delimiter != ",":
        return ";" if file.delimiter == ";" or file.decimal == "," else ","
    return DELIMITERS[suffix]


def encoded(text: str, encoding: str, path: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        letters = text[error.start : error.end]
        raise ValueError(
            f"{path} is {encoding} text, as its input is, and cannot hold {letters!r}; write .xlsx"
        ) from None


class DelimitedSink:
    def __init__(self, output: OutputFile, path: str, delimiter: str) -> None:
        self._output, self._path, self._file = output, path, TextFile(path, delimiter=delimiter)

    def start(self, heading: Heading) -> None:
        self._text_positions = [*heading.text_positions, *heading.category_positions]
        if file := heading.dialect:
            # Between spaces, an empty cell would be lost.
            self._file = replace(file, delimiter=delimiter_for(self._path, file).replace(" ", "\t"))
            self._output.write("\ufeff".encode(file.encoding) if file.has_byte_order_mark else b"")
            if file.decimal_mark == self._file.delimiter:
                self._text_positions = list(range(len(heading.names)))
        if heading.is_shown:
            self._put([list(map(self._cell, heading.names))])

    def _cell(self, text: str) -> str:
        cell = csv_cell(text)
        return f'"{cell}"' if self._file.delimiter in cell and not cell.startswith('"') else cell

    def write(self, rows: list[list[str]]) -> None:
        spell = csv_cell if self._file.delimiter in ",;|\t" else self._cell
        for position in self._text_positions:
            for row in rows:
                row[position] = spell(row[position])
        self._put(rows)

    def _put(self, rows: list[list[str]]) -> None:
        text = self._file.line_end.join([*map(self._file.delimiter.join, rows), ""])
        self._output.write(encoded(text, self._file.encoding, self._path))

    def finish(self) -> None:
        pass


class TransposingSink:
    """Takes samples as rows, and gives them to another sink as columns, among their names and annotations."""

    def __init__(self, sink: RowSink) -> None:
        self._sink, self._transposer = sink, Transposer()

    def start(self, heading: Heading) -> None:
        self._heading = heading

    def write(self, rows: list[list[str]]) -> None:
        self._transposer.add(rows)

    def finish(self) -> None:
        heading, lines = self._heading, self._transposer.drain()
        annotations, height = heading.annotations or Annotations(None, {}), len(heading.names)
        # Unmeasured features add rows that the input lacks.
        beside = {at: cells + [""] * (height - len(cells)) for at, cells in annotations.columns.items()}
        if heading.is_shown:
            beside[annotations.names_at or 0] = heading.names

        def with_annotations(number: int, line: list[str]) -> list[str]:
            for position in sorted(beside):
                line.insert(position, beside[position][number])
            return line

        rows = map(with_annotations, range(height), lines)
        has_keys, batch = 0 in heading.text_positions, list(islice(rows, 64))
        names = batch.pop(0) if has_keys else [str(number) for number in range(len(batch[0]))]
        has_text_rows = set(heading.text_positions) - {0} or heading.category_positions
        text_positions = list(range(len(names))) if has_text_rows else sorted(beside)
        self._sink.start(
            Heading(names, text_positions, has_keys, schema=heading.schema, dialect=heading.dialect)
        )
        while batch:
            self._sink.write(batch)
            batch = list(islice(rows, 64))
        self._sink.finish()


class NpySink:
    """The header holds the number of rows, so it is put in last, over a placeholder of the same size."""

    def __init__(self, output: OutputFile, path: str, stack: ExitStack) -> None:
        self._file = stack.enter_context(seekable_file(output, path))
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
