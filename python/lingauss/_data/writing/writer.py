"""Results written beside the keys, names and other columns of the rows that they came from."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..._core import ArchiveWriter, Keys, OutputFile
from ..block import Block, Values
from ..origin import TextFile
from ..paths import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, is_archive, suffix_of
from .columns import ColumnPlan, Words, observed_cells, text_of
from .digits import is_too_long
from .sinks import DELIMITERS, DelimitedSink, NpySink, RowSink, TransposingSink

_SPELLS_A_NUMBER = re.compile(r"([+-]?(0|[1-9]\d*|(?=\.\d))(\.\d*)?([eE][+-]?\d+)?)?")


def output_format(path: str) -> str:
    """The extension that `path` is written as."""
    if is_archive(path):
        return ".ark"
    if suffix_of(path) in DELIMITERS:
        return suffix_of(path)
    suffix = Path(path).suffix.lower()
    if suffix in (*PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES, ".npy", ".npz"):
        return suffix
    if path == "-" or Path(path).is_fifo() or Path(path).is_char_device():
        return ".csv"
    raise ValueError(f"{path}: an output's extension must be .csv, .tsv, .xlsx, .parquet, .npy or .ark")


def holds_digits(path: str) -> bool:
    """Whether people read the numbers of such an output as they are written."""
    return output_format(path) in (*DELIMITERS, *WORKBOOK_SUFFIXES)


def _sink_for(output: OutputFile, path: str, stack: ExitStack) -> NpySink | RowSink:
    if (suffix := output_format(path)) in PARQUET_SUFFIXES:
        from .parquet_sink import ParquetSink

        return ParquetSink(output, path, stack)
    if suffix == ".xlsx":
        from .workbook_sink import WorkbookSink

        return WorkbookSink(output, path, stack)
    return (
        NpySink(output, path, stack) if suffix == ".npy" else DelimitedSink(output, path, DELIMITERS[suffix])
    )


class TableWriter:
    """A context manager; the file appears when it is left without an error.

    With `new_columns`, results go under those names after the input's other columns. Without, they take the
    features' own places. `feature_names` then head the columns of an input that has no names.
    """

    def __init__(
        self, path: str, new_columns: Sequence[str] | None = None, feature_names: Sequence[str] | None = None
    ) -> None:
        self._path, self._new_columns, self._feature_names = path, new_columns, feature_names
        self._plan: ColumnPlan | None = None
        self._sink: ArchiveWriter | NpySink | RowSink
        self._suffix = suffix = output_format(path)
        if suffix in (".npz", ".xlsm"):
            raise ValueError(f"{path}: only the filled copy of one {suffix} file is written as {suffix}")
        with ExitStack() as stack:
            if suffix == ".ark":
                self._sink = stack.enter_context(ArchiveWriter(path))
            else:
                self._sink = _sink_for(stack.enter_context(OutputFile(path)), path, stack)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        if failure[0] is None and not isinstance(self._sink, ArchiveWriter):
            self._stack.callback(self._sink.finish)
        self._stack.__exit__(*failure)

    def write(
        self,
        block: Block,
        values: Values,
        *,
        keep_observed: bool = False,
        tags: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        """Writes one row of `values` for each row of `block`.

        `keep_observed` copies the input's own cells where it has no gap, spells out categories, and spells
        text as the input does. `tags` are further columns of whole numbers; in an archive they are appended to the keys.
        """
        tags = tags or {}
        is_in_place = self._new_columns is None
        if is_in_place and block.skipped:
            positions, skipped = block.skipped
            places = np.subtract(positions, range(len(positions)))
            values, given = (np.insert(own, places, skipped, axis=1) for own in (values, block.values))
            block = replace(block, values=given, skipped=None)
        words = {
            column: ["" if cell is None else str(cell) for cell in categories.decode(values[:, column])]
            for column, categories in (block.categories.items() if keep_observed else ())
        }
        if keep_observed and isinstance(self._sink, ArchiveWriter | NpySink):
            values = self._as_bare_numbers(block, values, words)
        if isinstance(self._sink, ArchiveWriter):
            keys = block.keys
            for name, numbers in tags.items():
                keys = Keys([f"{key}-{name}{n}" for key, n in zip(keys.tolist(), numbers, strict=True)])
            self._sink.write(keys, np.ascontiguousarray(values))
            return
        if isinstance(self._sink, NpySink):
            self._sink.write(values, is_in_place and block.transposed)
            return

        if self._plan is None:
            file = block.layout and block.layout.origin and block.layout.origin.file
            dialect = (
                file if keep_observed and self._suffix in DELIMITERS and isinstance(file, TextFile) else None
            )
            self._plan = ColumnPlan(
                block, values, self._new_columns, self._feature_names, list(tags), words, dialect
            )
            self._sink = TransposingSink(self._sink) if self._plan.is_transposed else self._sink
            self._sink.start(self._plan.heading)
        contents = block, values, words, keep_observed, list(tags.values())
        if write_columns := getattr(self._sink, "write_columns", None):
            write_columns(self._plan.columns(*contents))
            return
        for rows in self._plan.rows(*contents):
            self._sink.write(rows)

    def _as_bare_numbers(self, block: Block, values: Values, words: Words) -> Values:
        """With categories as the numbers that they spell. Refuses a cell that would not stay what it is."""
        values, changed = values.copy() if words else values, []
        for column, cells in words.items():
            changed += [cell for cell in set(cells) if not _SPELLS_A_NUMBER.fullmatch(cell)]
            values[:, column] = [float(cell or "nan") for cell in cells] if not changed else 0
        observed = (
            observed_cells(block)
            if len(long := np.flatnonzero((np.abs(block.values) >= 2**53).any(axis=0)))
            else []
        )
        for cells in (observed[column] for column in long if observed):
            texts = cells.tolist() if isinstance(block.cells, np.ndarray) else text_of(cells)
            changed += [text for text in texts if is_too_long(text) and Decimal(text) != float(text)]
        if changed:
            raise ValueError(
                f"{self._path} holds only floating-point numbers, and the table has {min(changed)!r}; write .csv or .parquet"
            )
        return values
