"""An imputer's columns of categories, and those that it passes through, in a file of any format."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._bridge.coding import Categories, TableCoding
from .._core import ColumnType, SavedModel
from .block import Block, Values
from .layout import Layout
from .options import ReadOptions
from .text.numbers import as_number, gap_codes, is_measurement
from .text.words import are_codes


def _with_gaps(cells: Sequence[str], options: ReadOptions) -> list[Any]:
    """A reader gives its format's own gaps as the empty text."""
    words, codes = {"", *map(str.strip, options.missing)}, gap_codes(options.missing)
    gaps = {cell for cell in set(cells) if cell in words or (codes and as_number(cell) in codes)}
    return [None if cell in gaps else cell for cell in cells]


def category_numbers(categories: Categories, cells: Sequence[str], options: ReadOptions) -> Values:
    """A new category gets the next number, so that it can be written back. A fitted model passes over it."""
    return categories.encode(_with_gaps(cells, options), learn=True)


def renumbered(blocks: Iterable[Block], saved: SavedModel) -> Iterator[Block]:
    """Blocks that were read for a fit, with the numbers that the fitted model gives its categories."""
    coding = TableCoding.of(saved) or TableCoding()
    categories = coding.categories_in(coding.modelled)
    for block in blocks:
        values = block.values.copy()
        for column, own in block.categories.items():
            values[:, column] = categories[column].encode(own.decode(values[:, column]), learn=True)
        yield replace(block, values=values, categories=categories)


def _typed(cells: list[Any]) -> list[Any]:
    """With a number in place of each measurement. Only which cells differ matters, so any number serves."""
    numbers = {cell: k for k, cell in enumerate(set(cells) - {None}) if is_measurement(cell)}
    return [numbers.get(cell, cell) for cell in cells]


def coded_layout(
    layout: Layout,
    options: ReadOptions,
    first_cells: Callable[[int], list[str] | None],
    types: Mapping[int, ColumnType] | None = None,
) -> tuple[Layout, dict[int, Categories]]:
    """`layout` without the columns that pass through, and the categories by column of a block's values.

    `first_cells` gives the first rows' cells at a position, or None if they are known to be numbers.
    `types` are those of the positions whose type says what they hold.
    """
    if (coding := options.coding) is None:
        return layout, {}
    positions = list(map(str, range(len(layout.features))))
    is_named = layout.feature_names and (
        options.columns is not None or not coding.inputs or coding.inputs != positions
    )
    names = list((layout.feature_names if is_named else options.columns) or positions)
    if not coding.inputs:
        text, known = {}, {}
        for column, position in zip(layout.measured, layout.measured_positions, strict=True):
            if any(cells := _with_gaps(first_cells(position) or (), options)):
                if types and position in types:
                    known[column] = types[position]
                elif are_codes(filter(None, cells)):
                    known[column] = ColumnType.factor
                text[column] = cells if column in known else _typed(cells)
        coding.settle(names, text, known, headings=[layout.names[position] for position in layout.features])
    passed = set(coding.passed)
    kept = [column for column, name in enumerate(names[: len(positions)]) if name not in passed]
    if len(names) != len(positions):
        return layout, {}  # The source refuses a table of another width, and says so.
    return layout.with_features(kept), coding.categories_in([names[column] for column in kept])
