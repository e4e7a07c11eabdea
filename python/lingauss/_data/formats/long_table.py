"""A table with one cell to a line, in memory that grows with its lines."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from ..._bridge.cells import SparseRows
from ..._bridge.spellings import warn_of_twins
from ..._core import KeyIndex, Keys
from ..block import Block
from ..layout import first_few
from ..limits import BLOCK_BYTES
from ..options import ReadOptions
from ..text.censored import joined_limits
from .packed import check_implied_cells, packed_layout


def line_options(options: ReadOptions) -> ReadOptions:
    """Each line is read as a sample with a key, a label and one measurement."""
    assert options.long
    for flag, is_given in (
        ("--transpose", options.transpose),
        ("--key-column", options.key_column),
        (options.label_flag, options.label_column),
    ):
        if is_given:
            raise ValueError(f"{flag} does not go with --long, whose first name gives the samples")
    row, column, value = options.long
    return replace(
        options,
        key_column=row,
        label_column=column,
        selected=[value],
        allow_unlabelled=False,
        ignore_columns=(),
        unmeasured=(),
        columns=None,
        coding=None,
        keep_other_columns=False,
    )


class _Lines:
    """Rows and columns are numbered in order of first appearance."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        row_index, column_index = KeyIndex(), KeyIndex()
        rows, columns, values, limits = [], [], [], []
        #: Each block's file, and its lines' numbers there.
        self._places: list[tuple[str, Sequence[int]]] = []
        self.origin = None
        for block in blocks:
            assert block.labels is not None and block.layout
            self.origin = self.origin or block.layout.origin
            rows.append(row_index.insert_all(block.keys).astype(np.int32))
            columns.append(column_index.insert_all(block.labels).astype(np.int32))
            values.append(block.values[:, 0])
            limits.append(None if block.limits is None else block.limits[:, :, 0])
            self._places.append((block.path, block.line_numbers))
        self.row_names, self.column_names = row_index.keys.tolist(), column_index.keys.tolist()
        #: 2 x lines, if any line has a limit.
        self.limits = joined_limits(limits, values)
        self.rows, self.columns = (
            np.concatenate([np.empty(0, np.int32), *parts]) for parts in (rows, columns)
        )
        self.values = np.concatenate([np.empty(0), *values])

    def place(self, line: int) -> tuple[str, int]:
        for path, numbers in self._places:
            if line < len(numbers):
                return path, numbers[line]
            line -= len(numbers)
        raise IndexError(line)

    def table(self, chosen: Any, columns: Any, width: int) -> Any:
        """A sparse matrix of the `chosen` lines' numbers from 1, which go to these `columns`."""
        numbers = np.arange(1, len(self.rows) + 1, dtype=np.uint32)[chosen]
        table = coo_array(
            (numbers, (self.rows[chosen], columns[chosen])), (len(self.row_names), width)
        ).tocsr()
        if table.nnz < len(numbers):  # The conversion has added up the repeats.
            raise self._repeat_among(numbers - 1, len(numbers) - table.nnz)
        return table

    def _repeat_among(self, lines: Any, count: int) -> ValueError:
        cells = self.rows[lines].astype(np.int64) * len(self.column_names) + self.columns[lines]
        order = np.argsort(cells, kind="stable")
        repeats = np.flatnonzero(np.diff(cells[order]) == 0)
        earliest = repeats[order[repeats + 1].argmin()]
        one, other = lines[order[earliest : earliest + 2]].tolist()
        (path, number), (other_path, other_number) = self.place(one), self.place(other)
        both = f"rows {number} and {other_number}"
        if other_path != path:
            both = f"row {number} and {other_path}, row {other_number}"
        more = f" There are {count:,} such repeats." * (count > 1)
        return ValueError(
            f"{path}, {both} both give the cell {self.row_names[self.rows[one]]!r}, "
            f"{self.column_names[self.columns[one]]!r}.{more} A cell has one value: keep one line, or their mean"
        )


def _with_limits(whole: Block, table: Any, lines: _Lines) -> Iterator[Block]:
    """Limits need ordinary blocks."""
    assert lines.limits is not None
    check_implied_cells(whole.path, table.shape, table.nnz)
    ((heading, names),) = whole.beside.items()
    step = max(1, BLOCK_BYTES // (24 * table.shape[1]))
    for start in range(0, len(names), step):
        cells, own = table[start : start + step].tocoo(), names[start : start + step]
        parts = np.full((3, *cells.shape), np.nan)
        parts[0, cells.row, cells.col] = lines.values[cells.data - 1]
        parts[1:, cells.row, cells.col] = lines.limits[:, cells.data - 1]
        yield replace(whole, values=parts[0], limits=parts[1:], given_keys=Keys(own), beside={heading: own})


def long_blocks(blocks: Iterable[Block], path: str, options: ReadOptions) -> Iterator[Block]:
    """`blocks` are the lines of all the files, as read with `line_options`."""
    assert options.long
    lines = _Lines(blocks)
    if not lines.row_names:
        return
    warn_of_twins(lines.column_names, f"{path}: {options.long[1]!r}", "columns")
    layout = replace(packed_layout(path, lines.column_names, options), origin=lines.origin)
    place_of = {name: column for column, name in enumerate(layout.names)}
    if options.columns is not None and (new := [name for name in lines.column_names if name not in place_of]):
        if len(new) == len(lines.column_names):
            raise ValueError(
                f"{path}: {options.long[1]!r} holds {first_few(new)}, but the model's columns are "
                f"{first_few(layout.names)}"
            )
        warnings.warn(
            f"{path}: the model has no column {first_few(new)}, whose lines are left out", stacklevel=1
        )
    place_of.update(dict.fromkeys(options.unmeasured, -1))
    columns = np.array([place_of.get(name, -1) for name in lines.column_names], np.int32)[lines.columns]
    table = lines.table(columns >= 0, columns, len(layout.names))
    names = lines.row_names
    whole = Block(
        np.empty((len(names), 0)),
        path,
        given_keys=Keys(names),
        layout=layout,
        beside={options.long[0]: names},
    )
    if lines.limits is not None:
        yield from _with_limits(whole, table, lines)
        return
    table.data[np.isnan(lines.values)[table.data - 1]] = 0
    table.eliminate_zeros()
    values = lines.values[table.data - 1].astype(np.float64, copy=False)
    packed = SparseRows(table.shape[1], table.indptr.astype(np.int64), table.indices.astype(np.int32), values)
    del lines, table, columns
    yield replace(whole, packed=packed)
