"""An imputer's columns of categories, and those that it passes through, in a file of any format."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._bridge.coding import Categories, TableCoding
from .._bridge.keys import key_numbers, stacked_keys
from .._core import ColumnType, KeyColumn, KeyKind, SavedModel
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


def key_positions(layout: Layout, options: ReadOptions) -> dict[str, int]:
    """Where the file has the columns that may relate its rows. `layout` still has those that pass through."""
    if (coding := options.coding) is None:
        return {}
    found = {name: position for position, name in enumerate(layout.names)}
    is_by_position = not layout.has_header or (
        options.columns is None and not set(coding.inputs) <= set(found)
    )
    if is_by_position and len(layout.features) == len(coding.inputs):
        found = dict(zip(coding.inputs, layout.features, strict=True))
    return {
        key.name: found[key.name]
        for key in coding.keys
        if key.name in found and key.kind != KeyKind.unused and key.name not in options.unmeasured
    }


def read_keys(
    positions: Mapping[str, int], column: Callable[[int], list[str]], height: int, options: ReadOptions
) -> Values | None:
    """`column` gives the cells at a position."""

    def read(key: KeyColumn) -> Values | None:
        if key.name not in positions:
            return None
        return key_numbers(key, _with_gaps(column(positions[key.name]), options))

    return stacked_keys(options.coding, height, read) if options.coding else None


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
    index: Sequence[int] = (),
) -> tuple[Layout, dict[int, Categories]]:
    """`layout` without the columns that pass through, and the categories by column of a block's values.

    `first_cells` gives the first rows' cells at a position, or None if they are known to be numbers.
    `types` are those of the positions whose type says what they hold, and `index` are those that the file sets apart.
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
        apart = [
            at for at in dict.fromkeys([layout.key, *index]) if at is not None and at not in layout.features
        ]
        measured = zip(layout.measured, layout.measured_positions, strict=True)
        for column, position in [*measured, *enumerate(apart, len(names))]:
            if any(cells := _with_gaps(first_cells(position) or (), options)):
                if types and position in types:
                    known[column] = types[position]
                elif are_codes(filter(None, cells)):
                    known[column] = ColumnType.factor
                text[column] = cells if column in known else _typed(cells)
        headings, levels = ([layout.names[position] for position in own] for own in (layout.features, apart))
        coding.settle(names, text, known, headings, levels)
    passed = set(coding.passed)
    kept = [column for column, name in enumerate(names[: len(positions)]) if name not in passed]
    if len(names) != len(positions):
        return layout, {}  # The source refuses a table of another width, and says so.
    return layout.with_features(kept), coding.categories_in([names[column] for column in kept])
