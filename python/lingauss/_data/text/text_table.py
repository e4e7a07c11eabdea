"""Blocks from a table whose cells are text: CSV, TSV or a workbook."""

import warnings
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core import Keys
from ..block import Block, Cells, Values
from ..layout import Layout, choose_columns
from ..limits import BLOCK_BYTES, MAX_KEY_BYTES, TEXT_CELLS_AT_ONCE
from ..mixed import category_numbers, coded_layout, key_positions, read_keys
from ..options import ReadOptions
from ..origin import Sheet, TextFile
from ..paths import WORKBOOK_SUFFIXES
from .advice import way_out
from .censored import joined_limits
from .delimited import Record, read_delimited
from .encoding import open_text, text_file
from .formulas import as_typed
from .grid import Grid, batches, cut_out, is_summary, with_vectors_spread, without_empty_end
from .header import extent
from .numbers import NotANumber, NumberParser, gap_words
from .transposed import turned
from .words import AMBIGUOUS_GAPS, are_codes, gap_spellings

#: Names a cell in an error, from its row in the batch and its position in the layout.
Place = Callable[[int, int], str]


@contextmanager
def open_records(path: str, options: ReadOptions) -> Iterator[tuple[Iterator[Record], TextFile | Sheet]]:
    if Path(path).suffix.lower() in WORKBOOK_SUFFIXES:
        from ..formats.workbook import open_sheet

        yield open_sheet(path, options)
        return
    file = text_file(path, options.encoding)
    with open_text(file, path) as text:
        yield read_delimited(text, file, path, options), file


def check_keys(texts: list[str], position: int, place: Place, advice_if_empty: str | None) -> None:
    if advice_if_empty is not None and "" in texts:
        raise ValueError(f"{place(texts.index(''), position)} is empty; {advice_if_empty}")
    if max(map(len, texts)) > MAX_KEY_BYTES // 4:
        for row, text in enumerate(texts):
            if len(text.encode()) > MAX_KEY_BYTES:
                raise ValueError(f"{place(row, position)}: a key or label may have {MAX_KEY_BYTES} bytes")


def keys_and_labels(
    column: Callable[[int], list[str]], layout: Layout, options: ReadOptions, place: Place
) -> tuple[list[str], list[str]]:
    keys, labels = [], []
    if layout.key is not None:
        keys = column(layout.key)
        check_keys(keys, layout.key, place, "each row needs a key" if options.key_column else None)
    if layout.label is not None:
        labels = column(layout.label)
        check_keys(
            labels, layout.label, place, None if options.allow_unlabelled else "each row needs a label"
        )
    return keys, labels


class _Piece(NamedTuple):
    values: Values
    limits: Values | None
    row_keys: Values | None
    keys: list[str]
    labels: list[str]
    cells: Cells | None
    line_numbers: NDArray[np.int64]


class _BatchReader:
    def __init__(
        self,
        path: str,
        layout: Layout,
        parser: NumberParser,
        options: ReadOptions,
        has_row_names: bool,
        first: list[Record],
    ) -> None:
        """`first` is the first batch, which shows the columns that hold text."""
        rows, gaps = [row for _, row in first], gap_words(options)

        def unless_numbers(position: int) -> list[str] | None:
            is_plain = parser.parse_plain(rows, np.array([position], np.intp)) is not None
            if is_plain and not are_codes(row[position] for row in rows if row[position] not in gaps):
                return None
            return ["" if cell in gaps else cell for cell in (as_typed(row[position]) for row in rows)]

        whole, (layout, self.categories) = layout, coded_layout(layout, options, unless_numbers)
        self._key_positions, self._gap_words = key_positions(whole, options), gaps
        self._has_row_names = has_row_names
        self._path, self.layout, self._parser, self._options = path, layout, parser, options
        self._numeric = np.array(
            [column for column in layout.measured if column not in self.categories], np.intp
        )
        self._positions = np.array(layout.features, dtype=np.intp)[self._numeric]
        self._categorical = [column for column in layout.measured if column in self.categories]
        self._others = sorted(set(range(len(layout.names))) - set(layout.features))
        self._others += (layout.features[column] for column in self._categorical)
        self._gaps_among_words = self._find_gaps_among_words(rows) if self._categorical else set()

    def _find_gaps_among_words(self, rows: list[list[str]]) -> set[str]:
        layout, options = self.layout, self._options
        if not (file := layout.origin and layout.origin.file):  # A transposed Parquet file has nulls.
            return set()
        spellings = gap_spellings(
            rows, set(self._positions.tolist()), isinstance(file, TextFile) and file.quotes_words
        )
        gaps = spellings | (gap_words(options) - AMBIGUOUS_GAPS) | set(options.missing)
        for at in (
            layout.features[column]
            for column in self._categorical
            if not spellings and options.columns is None
        ):
            if words := sorted({row[at] for row in rows} & AMBIGUOUS_GAPS - gaps):
                message = (
                    f"{self._path}: {words[0]!r} in {layout.names[at]!r} is taken for a category, since no other "
                    f"gap is spelled so. If it is a gap, add --missing {words[0]}"
                )
                warnings.warn(message, stacklevel=1)
        return gaps

    def read(self, batch: list[Record]) -> _Piece:
        layout, positions = self.layout, self._positions

        def place(row: int, position: int) -> str:
            name = repr(layout.names[position]) if layout.has_header else layout.names[position]
            if self._options.transpose:
                return f"{self._path}, row {name}, column {batch[row][0]}"
            return f"{self._path}, row {batch[row][0]}, column {name}"

        def column(position: int) -> list[str]:
            cells = [row[position].strip() for row in rows]
            return list(map(as_typed, cells)) if "'" in "".join(cells) else cells

        rows = [row for _, row in batch]
        cells, limits, keeps_cells = None, None, self._options.keep_other_columns
        numbers = None if keeps_cells and self._parser.respells else self._parser.parse_plain(rows, positions)
        if keeps_cells or numbers is None:
            cells = np.empty((len(rows), len(layout.names)), dtype=object)
            cells[:, : len(rows[0])] = rows
            if numbers is None:
                numbers, plain, limits = self._parse(cells.take(positions, axis=1), batch, place)
                cells[:, positions] = np.array(plain, dtype=object).reshape(len(rows), -1)
            for position in self._others if keeps_cells else ():
                cells[:, position] = column(position)

        values = numbers.reshape(len(rows), -1)
        if len(positions) < len(layout.features):
            values = np.full((len(rows), len(layout.features)), np.nan)
            values[:, self._numeric] = numbers.reshape(len(rows), -1)
        for at in self._categorical:
            typed, gaps = (row[layout.features[at]].strip(" ") for row in rows), self._gaps_among_words
            words = ["" if cell in gaps else as_typed(cell) for cell in typed]
            values[:, at] = category_numbers(self.categories[at], words, self._options)
        if limits is not None:
            found, limits = limits.reshape(2, len(rows), -1), np.full((2, *values.shape), np.nan)
            limits[:, :, self._numeric] = found
        keys, labels = keys_and_labels(column, layout, self._options, place)
        lines = np.array([number for number, _ in batch], np.int64)
        row_keys = read_keys(
            self._key_positions,
            lambda position: ["" if cell in self._gap_words else cell for cell in column(position)],
            len(rows),
            self._options,
        )
        return _Piece(
            values,
            limits,
            row_keys,
            keys,
            labels,
            cells.T if keeps_cells and cells is not None else None,
            lines,
        )

    def _parse(
        self, cells: Cells, batch: list[Record], place: Place
    ) -> tuple[Values, list[str], Values | None]:
        positions, layout, options = self._positions, self.layout, self._options
        try:
            return self._parser.parse(
                cells.ravel().tolist(),
                lambda index: place(index // len(positions), positions[index % len(positions)]),
            )
        except NotANumber as error:
            is_named = options.transpose and self._has_row_names
            rows = [as_typed(row[0]) if is_named else number for number, row in batch]
            columns = [layout.names[position] for position in positions]
            advice = way_out(cells, divmod(error.index, len(positions)), rows, columns, options)
            raise ValueError(f"{error}. {advice}") from None


def _warn_of_summary(
    unread: Iterator[list[Record]], path: str, options: ReadOptions
) -> Iterator[list[Record]]:
    """A sheet often ends with its totals, and they would pass for a sample."""
    number, row = 0, [""]
    for batch in unread:
        number, row = batch[-1]
        yield batch
    if word := next((cell for cell in row[:5] if is_summary(cell)), None):
        noun, flag = (
            ("column", f"--ignore-columns {word!r}")
            if options.transpose
            else ("row", f"--skip-rows {number}")
        )
        message = (
            f"{path}, {noun} {number} is named {word!r} but is read as a sample; if it is not one, add {flag}"
        )
        warnings.warn(message, stacklevel=1)


def _compactly(numbers: NDArray[np.int64]) -> Sequence[int]:
    is_a_run = len(numbers) and numbers[-1] - numbers[0] == len(numbers) - 1
    return range(numbers[0], numbers[-1] + 1) if is_a_run else array("q", numbers.tobytes())


def grid_blocks(grid: Grid, path: str, options: ReadOptions) -> Iterator[Block]:
    parser = NumberParser(options, file if isinstance(file := grid.origin.file, TextFile) else None)
    annotations = None
    if options.transpose:
        grid, annotations, options = turned(grid, path, options)
    row_names = 0 if grid.has_row_names else None
    layout = choose_columns(path, grid.names, options, has_header=grid.has_header, row_names=row_names)
    layout = replace(layout, annotations=annotations, origin=grid.origin)
    if layout.key is None and layout.label is None:
        records = without_empty_end(grid.records, path)
    else:
        records = (record for record in grid.records if record[1][0].strip() or extent(record[1]))

    unread = batches(records, len(grid.names))
    unread = unread if options.long else _warn_of_summary(unread, path, options)
    if not (first := next(unread, None)):
        return
    reader = _BatchReader(path, layout, parser, options, grid.has_row_names, first)
    layout, pieces = reader.layout, map(reader.read, chain([first], unread))
    del first
    pieces_in_block = 1 if options.keep_other_columns else BLOCK_BYTES // 8 // TEXT_CELLS_AT_ONCE
    while group := list(islice(pieces, pieces_in_block)):
        values, limits, row_keys, keys, labels, cells, lines = zip(*group, strict=True)
        yield Block(
            np.concatenate(values),
            path,
            given_keys=None if layout.key is None else Keys([key for piece in keys for key in piece]),
            labels=None if layout.label is None else Keys([label for piece in labels for label in piece]),
            layout=layout,
            cells=cells[0],
            categories=reader.categories,
            limits=joined_limits(limits, values),
            row_keys=None if row_keys[0] is None else np.concatenate(row_keys),
            line_numbers=_compactly(np.concatenate(lines)),
        )


def read_text_table(path: str, options: ReadOptions) -> Iterator[Block]:
    with open_records(path, options) as (records, file):
        grid = cut_out(records, path, options)
        grid.origin = replace(grid.origin, file=file)
        if not (options.transpose or options.long):
            grid, options = with_vectors_spread(grid, path, options)
        yield from grid_blocks(grid, path, options)
