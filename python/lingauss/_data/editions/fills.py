"""Filled cells by their places in the file, in the order of its rows."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core import format_cells
from ..block import Block, Cells, Values


class Fills(NamedTuple):
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    numbers: Values
    #: None where the fill is a number. Otherwise a category's text, or a vector's elements, None where observed.
    words: Cells

    def where(self, chosen: Any) -> "Fills":
        return Fills(*(part[chosen] for part in self))

    def spelled(self, decimal_mark: str) -> list[Any]:
        """A text for each fill, or a list for a vector."""
        texts: list[Any] = format_cells(np.ascontiguousarray(self.numbers))
        if decimal_mark != ".":
            texts = [text.replace(".", decimal_mark) for text in texts]
        for index in np.flatnonzero(self.has_words).tolist():
            word = self.words[index]
            texts[index] = word if isinstance(word, str) else [None if x is None else repr(x) for x in word]
        return texts

    @property
    def has_words(self) -> NDArray[np.bool_]:
        return np.asarray(np.not_equal(self.words, np.array(None)))


def _joined(parts: Sequence[Fills]) -> Fills:
    return Fills(*map(np.concatenate, zip(*parts, strict=True)))


def fills_in(block: Block, filled: Values) -> Fills:
    """By their places in the block's values."""
    rows, columns = np.nonzero(np.isnan(block.values) & ~np.isnan(filled))
    fills = Fills(rows, columns, filled[rows, columns], np.full(len(rows), None))
    for column, categories in block.categories.items():
        own = columns == column
        fills.words[own] = list(map(str, categories.decode(fills.numbers[own])))
    return fills


class FillQueue:
    """Gives an edition the fills as it reaches their rows. Only those of a transposed table are all held."""

    def __init__(self, first: Block, filled: Iterator[tuple[Block, Values]]) -> None:
        assert first.layout and first.layout.origin
        self.origin, self._features = first.layout.origin, np.array(first.layout.features)
        places = list(self.origin.places)
        #: The model's columns that the file lacks go after its own.
        self.new_names = () if first.transposed else first.layout.names[len(places) :]
        added = places[-1] + 1 + np.arange(len(self.new_names))
        self._places = np.concatenate([places, added])
        numeric = np.delete(self._features, list(first.categories))
        #: Where the rows below the header hold nothing but numbers and gaps, as far as is known.
        self.numeric_places = [] if first.transposed else self._places[numeric]
        self._header = added - self.origin.lacks_corner
        self._unread = (self._placed(*pair) for pair in filled)
        self._pending = next(self._unread)
        if first.transposed:
            fills = _joined([self._pending, *self._unread])
            self._pending = fills.where(fills.rows.argsort(kind="stable"))

    def _placed(self, block: Block, filled: Values) -> Fills:
        fills = fills_in(block, filled)
        samples, features = np.asarray(block.line_numbers)[fills.rows], self._features[fills.columns]
        if block.transposed:
            return fills._replace(rows=np.asarray(self.origin.row_numbers)[features], columns=samples - 1)
        return fills._replace(rows=samples, columns=features)

    def before(self, row: int) -> Fills:
        """Those not yet given, above the row with this number."""
        parts = [self._pending]
        while not (len(parts[-1].rows) and parts[-1].rows[-1] >= row) and (part := next(self._unread, None)):
            parts.append(part)
        fills = _joined(parts) if len(parts) > 1 else parts[0]
        count = int(fills.rows.searchsorted(row))
        fills, self._pending = fills.where(slice(count)), fills.where(slice(count, None))
        fills = self._with_whole_vectors(fills) if self.origin.elements else fills
        fills = fills._replace(columns=self._places[fills.columns])
        if len(self._header) and row > self.origin.top:
            top, names = np.full(len(self._header), self.origin.top), np.array(self.new_names, object)
            fills = _joined([Fills(top, self._header, np.zeros(len(top)), names), fills])
            self._header = self._header[:0]
        return fills

    def _with_whole_vectors(self, fills: Fills) -> Fills:
        """One fill for each vector, in place of one for each of its elements."""
        vectors: dict[tuple[int, int], list[float | None]] = {}
        is_kept = np.ones(len(fills.rows), bool)
        for index, (row, column, number) in enumerate(
            zip(*(part.tolist() for part in fills[:3]), strict=True)
        ):
            if column in self.origin.elements:
                element, length = self.origin.elements[column]
                is_kept[index] = (cell := (row, self.origin.places[column])) not in vectors
                if is_kept[index]:
                    fills.words[index] = vectors[cell] = [None] * length
                vectors[cell][element] = number
        return fills.where(is_kept)
