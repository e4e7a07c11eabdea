"""The columns of a new table: the input's own, carried over as they are, and the results."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..._core import format_cells
from ..block import Block, Cells, Values
from ..layout import first_few
from ..limits import TEXT_CELLS_AT_ONCE
from ..origin import TextFile
from .digits import is_too_long
from .sinks import Heading

#: The text of the results' columns that hold categories.
Words = Mapping[int, list[str]]


def text_of(column: Any) -> list[str]:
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


def observed_cells(block: Block) -> list[Any]:
    """The file's own column for each of the block's values, if it has them. None stands for one that was not read."""
    if block.cells is None:
        return []
    return [block.cells[at] for at in (block.layout.features if block.layout else range(block.width))]


def _observed_text(block: Block, words: Words) -> Cells:
    """Rows by features. None stands for a cell that its value spells well enough."""
    if isinstance(block.cells, np.ndarray):
        return block.cells.T.take(block.layout.features, axis=1) if block.layout else block.cells.T
    text = np.full(block.values.shape, None)
    for column, cells in enumerate(observed_cells(block)):
        if not (isinstance(cells, np.ndarray | None) or cells.type in ("float", "double")):
            text[:, column] = [
                cell if column in words or is_too_long(cell) else None for cell in text_of(cells)
            ]
    return text


def _has_long_numbers(cells: Any) -> bool:
    return max(map(len, texts := cells.tolist())) > 15 and any(map(is_too_long, texts))


def _with_decimal_comma(cell: str) -> str:
    return cell.replace(".", ",") if cell[-1:].isdigit() else cell


def _unused_name(name: str, taken: Sequence[str]) -> str:
    while name in taken:
        name += "_new"
    return name


class ColumnPlan:
    """Where the results and the input's other columns go, as settled by the first block."""

    def __init__(
        self,
        block: Block,
        values: Values,
        new_columns: Sequence[str] | None,
        feature_names: Sequence[str] | None,
        tags: list[str],
        categorical: Collection[int],
        dialect: TextFile | None,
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
        self.is_transposed = is_in_place and block.transposed
        annotations, schema = (layout.annotations, layout.schema) if layout else (None, None)
        if block.transposed and not self.is_transposed:
            schema = None
        categories = tuple(self._targets[column] for column in categorical)
        self.heading = Heading(names, text_positions, is_shown, annotations, schema, categories, dialect)
        #: The columns of numbers that go to Parquet as text, since a double would change them.
        self._long_columns: set[int] = set()

    def _copied_columns(self, block: Block) -> list[Any]:
        """In the first block's order."""
        names, others = _other_columns(block)
        own_names = [names[position] for position in others]
        columns = list(others.values())
        annotations = block.layout.annotations if self.is_transposed and block.layout else None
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
        if "" in own_names and "" not in self._other_names and text_of(by_name[""]) != numbers:
            message = f"the row names of {block.path} are not written, since {self._first_path} has none"
            warnings.warn(message, stacklevel=1)
        return [by_name[name] for name in self._other_names]

    def columns(
        self, block: Block, values: Values, words: Words, keep_observed: bool, tags: list[Sequence[int]]
    ) -> list[Any]:
        """Arrays of numbers, lists of text, and a Parquet input's own arrays."""
        from .typed_fills import type_for_fills, with_fills

        copied = self._copied_columns(block) + [np.array(tag, np.int64) for tag in tags]
        columns = dict(zip(self.heading.text_positions, copied, strict=True))
        results: list[Any] = [words.get(column, numbers) for column, numbers in enumerate(values.T)]
        is_text = isinstance(block.cells, np.ndarray)
        is_new = np.isnan(block.values) & ~np.isnan(values) if keep_observed else values
        for column, cells in enumerate(observed_cells(block) if keep_observed else ()):
            rows = np.flatnonzero(is_new[:, column])
            if not isinstance(cells, np.ndarray | None):
                new_words = np.array(
                    [words[column][row] if column in words else None for row in rows], object
                )
                cells = cells.cast(type_for_fills(cells.type, column in words))
                name = f"{block.path}, column {self.heading.names[self._targets[column]]!r}"
                results[column] = with_fills(cells, rows, values[rows, column], new_words, name)
            elif is_text and column in words:
                results[column] = np.where(
                    np.isnan(block.values[:, column]), np.array(words[column], object), np.asarray(cells)
                ).tolist()
            elif is_text and (column in self._long_columns or _has_long_numbers(cells)):
                self._long_columns.add(column)
                fills = np.array(format_cells(np.ascontiguousarray(values[:, column])), object)
                results[column] = np.where(is_new[:, column], fills, np.asarray(cells)).tolist()
        columns.update(zip(self._targets, results, strict=True))
        return [columns[position] for position in range(len(columns))]

    def rows(
        self, block: Block, values: Values, words: Words, keep_observed: bool, tags: list[Sequence[int]]
    ) -> Iterator[list[list[str]]]:
        text_columns = [*map(text_of, self._copied_columns(block)), *(list(map(str, tag)) for tag in tags)]
        width, mark = len(self.heading.names), self.heading.dialect and self.heading.dialect.decimal_mark
        observed = _observed_text(block, words) if keep_observed else np.full(values.shape, None)
        step = max(1, TEXT_CELLS_AT_ONCE // width)
        for start in range(0, len(values), step):
            part = slice(start, start + step)
            numbers, spelled = values[part], observed[part].copy()
            is_new = np.equal(spelled, np.array(None))
            if keep_observed:  # A gap that stays keeps its spelling too.
                is_new |= np.isnan(block.values[part]) & ~np.isnan(numbers)
            spelled[is_new] = np.array(format_cells(numbers[is_new]), dtype=object)
            if mark == ",":
                own = np.delete(np.arange(spelled.shape[1]), list(words))
                spelled[:, own] = np.frompyfunc(_with_decimal_comma, 1, 1)(spelled[:, own])
            for column, new_words in words.items():
                spelled[:, column] = np.where(
                    is_new[:, column], np.array(new_words[part], object), spelled[:, column]
                )

            table = np.empty((len(numbers), width), dtype=object)
            table[:, self._targets] = spelled
            for position, copied in zip(self.heading.text_positions, text_columns, strict=True):
                table[:, position] = np.array(copied[part], dtype=object)
            yield table.tolist()
