"""Results written beside the keys, names and other columns of the rows that they came from."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..._core import ArchiveWriter, Keys, OutputFile, format_cells
from ..block import Block, Values
from ..layout import first_few
from ..limits import TEXT_CELLS_AT_ONCE
from ..paths import PARQUET_SUFFIXES, is_archive, suffix_of
from .sinks import DelimitedSink, Heading, NpySink

if TYPE_CHECKING:
    from .parquet_sink import ParquetSink

#: The text of the results' columns that hold categories.
Words = Mapping[int, list[str]]

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t", ".data": ",", ".dat": "\t"}


def output_format(path: str) -> str:
    """The extension that `path` is written as."""
    if is_archive(path):
        return ".ark"
    if suffix_of(path) in _DELIMITERS:
        return suffix_of(path)
    suffix = Path(path).suffix.lower()
    if suffix in (*PARQUET_SUFFIXES, ".npy"):
        return suffix
    if path == "-" or Path(path).is_fifo() or Path(path).is_char_device():
        return ".csv"
    if suffix == ".xlsx":
        raise ValueError(f"{path}: workbooks are read but not written; write .csv, which spreadsheets open")
    raise ValueError(f"{path}: an output's extension must be .csv, .tsv, .parquet, .npy or .ark")


def _text_of(column: Any) -> list[str]:
    if isinstance(column, list):
        return column
    from ..formats.parquet_file import as_text

    return as_text(column)


def _other_columns(block: Block) -> tuple[list[str], dict[int, Any]]:
    """The input's column names, and by position the cells of those that are not features."""
    if block.beside:
        return list(block.beside), dict(enumerate(block.beside.values()))
    if block.layout is None or block.cells is None:
        return ([], {}) if block.given_keys is None else ([""], {0: block.given_keys.tolist()})
    positions = sorted(set(range(len(block.layout.names))) - set(block.layout.features))
    cells = block.cells
    return list(block.layout.names), {
        at: cells[at] if isinstance(cells, list) else cells[at].tolist() for at in positions
    }


def _unused_name(name: str, taken: Sequence[str]) -> str:
    while name in taken:
        name += "_new"
    return name


class _ColumnPlan:
    """Where the results and the input's other columns go, as settled by the first block."""

    def __init__(
        self,
        block: Block,
        values: Values,
        new_columns: Sequence[str] | None,
        feature_names: Sequence[str] | None,
        tags: list[str],
        categorical: Collection[int],
    ) -> None:
        names, others = _other_columns(block)
        layout = block.layout if block.cells is not None else None
        self._first_path, self._other_names = block.path, [names[position] for position in others]
        is_in_place = new_columns is None
        if is_in_place and layout:
            text_positions, self._targets, is_shown = list(others), list(layout.features), layout.has_header
        else:
            results = new_columns or feature_names or [f"x{i + 1}" for i in range(values.shape[1])]
            names = self._other_names + [_unused_name(name, self._other_names) for name in results]
            text_positions, self._targets = list(range(len(others))), list(range(len(others), len(names)))
            is_shown = not (is_in_place and block.transposed)
            if block.transposed and layout and layout.key == 0:
                names[0] = ""  # The corner named the features, not the samples.

        text_positions += range(len(names), len(names) + len(tags))
        names += [_unused_name(tag, names) for tag in tags]
        transposed = is_in_place and block.transposed
        annotations, schema = (layout.annotations, layout.schema) if layout else (None, None)
        if block.transposed and not transposed:
            schema = None
        categories = [self._targets[column] for column in categorical]
        self.heading = Heading(names, text_positions, is_shown, transposed, annotations, schema, categories)

    def _copied_columns(self, block: Block) -> list[Any]:
        """In the first block's order."""
        names, others = _other_columns(block)
        own_names = [names[position] for position in others]
        columns = list(others.values())
        annotations = block.layout.annotations if self.heading.transposed and block.layout else None
        if annotations and annotations.columns and annotations != self.heading.annotations:
            raise ValueError(f"{block.path} and {self._first_path} differ in their columns of annotations")
        if own_names == self._other_names:
            return columns
        # Parts of one data frame may differ in having row names, since pandas stores none that count from 0.
        numbers = list(map(str, range(block.first_row, block.first_row + len(block.values))))
        by_name = {"": numbers, **dict(zip(own_names, columns, strict=True))}
        if different := sorted(set(own_names).symmetric_difference(self._other_names) - {""}):
            raise ValueError(
                f"{block.path} and {self._first_path} differ in the columns {first_few(different)}"
            )
        if "" in own_names and "" not in self._other_names and _text_of(by_name[""]) != numbers:
            message = f"the row names of {block.path} are not written, since {self._first_path} has none"
            warnings.warn(message, stacklevel=1)
        return [by_name[name] for name in self._other_names]

    def columns(self, block: Block, values: Values, words: Words, tags: list[Sequence[int]]) -> list[Any]:
        """Arrays of numbers, lists of text, and a Parquet input's own arrays, which may follow their filled text."""
        copied = self._copied_columns(block) + [np.array(tag, np.int64) for tag in tags]
        columns = dict(zip(self.heading.text_positions, copied, strict=True))
        columns.update(zip(self._targets, values.T, strict=True))
        for column, cells in words.items():
            is_typed = isinstance(block.cells, list)
            original = block.cells[block.layout.features[column]] if is_typed and block.layout else None
            columns[self._targets[column]] = cells if original is None else (cells, original)
        return [columns[position] for position in range(len(columns))]

    def rows(
        self, block: Block, values: Values, words: Words, keep_observed: bool, tags: list[Sequence[int]]
    ) -> Iterator[list[list[str]]]:
        text_columns = [*map(_text_of, self._copied_columns(block)), *(list(map(str, tag)) for tag in tags)]
        width = len(self.heading.names)
        step = max(1, TEXT_CELLS_AT_ONCE // width)
        for start in range(0, len(values), step):
            part = slice(start, start + step)
            numbers = values[part]
            spelled = np.empty(numbers.shape, dtype=object)
            is_new = np.ones(numbers.shape, dtype=bool)
            if keep_observed and block.layout and isinstance(block.cells, np.ndarray):
                spelled = block.cells.T[part].take(block.layout.features, axis=1)
                # A gap that stays keeps its spelling too.
                is_new = np.isnan(block.values[part]) & ~np.isnan(numbers)
            spelled[is_new] = np.array(format_cells(numbers[is_new]), dtype=object)
            for column, cells in words.items():
                spelled[:, column] = np.where(
                    is_new[:, column], np.array(cells[part], object), spelled[:, column]
                )

            table = np.empty((len(numbers), width), dtype=object)
            table[:, self._targets] = spelled
            for position, column in zip(self.heading.text_positions, text_columns, strict=True):
                table[:, position] = np.array(column[part], dtype=object)
            yield table.tolist()


class TableWriter:
    """A context manager; the file appears when it is left without an error.

    With `new_columns`, results go under those names after the input's other columns. Without, they take the
    features' own places. `feature_names` then head the columns of an input that has no names.
    """

    def __init__(
        self, path: str, new_columns: Sequence[str] | None = None, feature_names: Sequence[str] | None = None
    ) -> None:
        self._path, self._new_columns, self._feature_names = path, new_columns, feature_names
        self._plan: _ColumnPlan | None = None
        self._is_finished = False
        self._sink: ArchiveWriter | NpySink | ParquetSink | DelimitedSink
        suffix = output_format(path)
        with ExitStack() as stack:
            if suffix == ".ark":
                self._sink = stack.enter_context(ArchiveWriter(path))
            elif suffix == ".npy":
                self._sink = NpySink(stack.enter_context(OutputFile(path)), path, stack)
            elif suffix in PARQUET_SUFFIXES:
                from . import parquet_sink

                self._sink = parquet_sink.ParquetSink(stack.enter_context(OutputFile(path)), path, stack)
            else:
                output = stack.enter_context(OutputFile(path))
                self._sink = DelimitedSink(output, _DELIMITERS[suffix])
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if kind is not None:
            self._stack.__exit__(kind, error, traceback)
            return
        with self._stack:
            self.finish()

    def finish(self) -> None:
        """Writes what is left. A command with several outputs finishes them all before any appears."""
        if not self._is_finished and not isinstance(self._sink, ArchiveWriter):
            self._is_finished = True
            self._sink.finish()

    def write(
        self,
        block: Block,
        values: Values,
        *,
        keep_observed: bool = False,
        tags: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        """Writes one row of `values` for each row of `block`.

        `keep_observed` copies the input's own spelling where it has no gap, and spells out categories. `tags` are further columns of
        whole numbers; in an archive they are appended to the keys.
        """
        tags = tags or {}
        is_in_place = self._new_columns is None
        if is_in_place and block.skipped:
            positions, skipped = block.skipped
            values = np.insert(values, np.subtract(positions, range(len(positions))), skipped, axis=1)
            block = replace(block, values=values, skipped=None)
        words = {
            column: ["" if cell is None else str(cell) for cell in categories.decode(values[:, column])]
            for column, categories in (block.categories.items() if keep_observed else ())
        }
        if words and isinstance(self._sink, ArchiveWriter | NpySink):
            values = self._with_numeric_categories(values, words)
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
            self._plan = _ColumnPlan(block, values, self._new_columns, self._feature_names, list(tags), words)
            self._sink.start(self._plan.heading)
        if not (isinstance(self._sink, DelimitedSink) or self._plan.heading.transposed):
            self._sink.write_columns(self._plan.columns(block, values, words, list(tags.values())))
            return
        for rows in self._plan.rows(block, values, words, keep_observed, list(tags.values())):
            self._sink.write(rows)

    def _with_numeric_categories(self, values: Values, words: Words) -> Values:
        values = values.copy()
        try:
            for column, cells in words.items():
                values[:, column] = [float(cell or "nan") for cell in cells]
        except ValueError:
            raise ValueError(
                f"{self._path} holds only numbers, and the table has text; write .csv or .parquet"
            ) from None
        return values
