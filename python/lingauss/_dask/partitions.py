"""Dask's arrays and data frames as blocks of whole rows, and as a data set to fit."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from .. import _messages
from .._bridge import frames
from .._bridge.arrays import Indices, LabelNumbers, Rows, as_labels, as_rows
from .._bridge.cells import Cells
from .._bridge.coding import TableCoding
from .._bridge.keys import keys_of, with_keys
from .task_graph import Part, require_dask, run_pass


def is_frame(collection: Any) -> bool:
    return not hasattr(collection, "chunks")


def with_whole_rows(name: str, collection: Any) -> Any:
    """`collection`, checked to be a table, and with one chunk across."""
    if not require_dask().is_dask_collection(collection) or not hasattr(type(collection), "ndim"):
        raise ValueError(f"{name} is a {type(collection).__name__}; it must be a Dask array or data frame")
    if collection.ndim != 2:
        raise ValueError(f"{name} has {collection.ndim} dimension(s); it needs two, rows by columns")
    return collection if is_frame(collection) else collection.rechunk({1: -1})


def blocks_of(collection: Any) -> list[Any]:
    blocks = collection.to_delayed()
    return list(blocks if is_frame(collection) else blocks.ravel())


def rows_of(block: Any) -> Rows:
    return as_rows(block) if len(block) else np.empty(block.shape)


def _lengths(collection: Any, blocks: Sequence[Any]) -> list[int]:
    if not is_frame(collection) and not np.isnan(collection.chunks[0]).any():
        return list(collection.chunks[0])
    dask = require_dask()
    return list(dask.compute(*map(dask.delayed(len), blocks)))


def _distinct(labels: Any) -> tuple[int, list[Any]]:
    numbers = LabelNumbers()
    return len(numbers(labels)), list(numbers.numbers)


def _numbered(labels: Any, known: dict[Any, int]) -> Indices:
    numbers = LabelNumbers()
    own = numbers(labels)
    return np.array([known[label] for label in numbers.numbers], np.int64)[own]


def _label_numbers(y: Any) -> Any:
    """A Dask array of what `LabelNumbers` gives on all of `y`. Only distinct labels come to the client."""
    dask, array = require_dask(), require_dask("dask.array")
    if not dask.is_dask_collection(y):
        return array.from_array(LabelNumbers()(y), chunks=-1)
    if y.ndim != 1:
        as_labels(np.empty((0, *y.shape[1:])))  # Refuses anything but one column.
    blocks = blocks_of(y)
    numbers, pieces = LabelNumbers(), []
    found = dask.compute(*map(dask.delayed(_distinct), blocks))
    for block, (length, distinct) in zip(blocks, found, strict=True):
        known = dask.delayed(dict(zip(distinct, numbers(distinct).tolist(), strict=True)), traverse=False)
        pieces.append(array.from_delayed(dask.delayed(_numbered)(block, known), (length,), np.int64))
    return array.concatenate(pieces)


def first_rows(X: Any) -> Any:
    """The first block that has any."""
    for block in blocks_of(X):
        if len(rows := block.compute()):
            return rows
    raise ValueError("the data has no rows")


def _categories_of(block: Any, columns: list[int]) -> list[list[Any]]:
    table = frames.as_table(block) if len(block) else None
    return [list(dict.fromkeys(table.cells(column))) if table else [] for column in columns]


def learn_categories(X: Any, coding: TableCoding) -> None:
    """In the order that one pass over the rows would meet them. Only distinct cells come to the client."""
    if categories := coding.categories_in(coding.inputs):
        dask = require_dask()
        for found in dask.compute(
            *(dask.delayed(_categories_of)(block, list(categories)) for block in blocks_of(X))
        ):
            for known, cells in zip(categories.values(), found, strict=True):
                known.encode(cells, learn=True)


def _prepared(block: Any, labels: Indices | None, coding: TableCoding | None) -> tuple[Cells, Indices | None]:
    if coding is None:
        rows: Cells = rows_of(block)
    else:
        table = frames.as_table(block)
        rows = with_keys(frames.encode(table, coding, learn=False), keys_of(table, coding))
    return rows, None if labels is None else np.ascontiguousarray(labels)


def _has_cluster() -> bool:
    scheduler = require_dask("dask.base").get_scheduler()
    return hasattr(getattr(scheduler, "__self__", None), "scatter")


class CollectionPasses:
    """Runs the passes of a fit over `X`, which has whole rows in each block."""

    def __init__(self, X: Any, y: Any, coding: TableCoding | None = None) -> None:
        blocks = blocks_of(X)
        lengths = _lengths(X, blocks)
        self._starts = [0, *accumulate(lengths)]
        filled = [k for k, length in enumerate(lengths) if length]
        labels: list[Any] = [None] * len(filled)
        if y is not None and filled:
            numbers = _label_numbers(y)
            if len(numbers) != self._starts[-1]:
                raise ValueError(f"there are {self._starts[-1]} rows but {len(numbers)} labels")
            labels = blocks_of(numbers.rechunk((tuple(lengths[k] for k in filled),)))
        prepare = require_dask().delayed(partial(_prepared, coding=coding))
        self._parts = [
            Part(prepare(blocks[k], own), self._starts[k]) for k, own in zip(filled, labels, strict=True)
        ]
        self._passes = 0

    def __call__(self, packed: bytes) -> bytes:
        # A fit of one pass need hold nothing. For more, workers keep their blocks, on disk if they must;
        # the local scheduler has no such store, so it reads again.
        if self._passes == 1 and _has_cluster():
            kept = require_dask().persist(*(part.block for part in self._parts))
            self._parts = [Part(block, part.first_row) for block, part in zip(kept, self._parts, strict=True)]
        self._passes += 1
        try:
            return run_pass(packed, self._parts)
        except ValueError as error:
            message = _messages.Message(error)
            error.args = (_messages.Message(message, *map(self._place, message.parts)),)
            raise

    def _place(self, part: _messages.Part) -> str:
        if part.kind != "row":
            return ""
        k = bisect_right(self._starts, part.number) - 1
        return f" (row {part.number - self._starts[k]} of partition {k})"
