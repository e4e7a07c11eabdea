"""Tables in memory as numbers for a model, and back with their gaps filled."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core import ColumnType
from .arrays import Rows, as_rows, numbers_of
from .cells import Cells, CensoredRows, with_limits
from .coding import Categories, TableCoding
from .keys import index_of
from .tables import Table, frame_of, in_memory, is_lost_as_float, is_number

#: So many show whether an index holds times, or names that repeat.
_ROWS_OF_INDEX = 10_000


def as_table(X: Any) -> Table:
    X = in_memory(X)
    if (frame := frame_of(X)) and min(X.shape) > 0:
        return frame
    is_array = type(X) is np.ndarray or np.ma.isMaskedArray(X)
    if is_array and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiubU":
        return Table(X)
    if isinstance(X, list | tuple) or (is_array and X.dtype == object):
        objects = X if is_array else np.array(X, dtype=object)
        if objects.ndim == 2 and any(map(is_lost_as_float, objects.flat)):
            return Table(objects)
    return Table(as_rows(X))


def _odd_cells(table: Table) -> tuple[dict[int, list[Any]], dict[int, ColumnType]]:
    found, types = {}, table.odd_columns()
    for column, kind in types.items():
        cells = [] if kind == ColumnType.other else table.cells(column)
        if kind == ColumnType.ordered:
            found[column] = table.levels(column)
        elif kind == ColumnType.factor:
            found[column] = cells
        elif all(
            cell is None or isinstance(cell, str | bool | np.bool_) or is_number(cell) for cell in cells
        ):
            found[column] = [float(cell) if is_number(cell) else cell for cell in cells]
        else:
            types[column] = ColumnType.other
    return found, types


def settle_coding(coding: TableCoding, table: Table, names: Sequence[str] | None) -> None:
    (found, types), width = _odd_cells(table), table.X.shape[1]
    levels = []
    if index := index_of(table):
        levels = list(index.X.columns)
        own_cells, own_types = _odd_cells(type(index)(index.X.iloc[:_ROWS_OF_INDEX]))
        found |= {width + level: cells for level, cells in own_cells.items()}
        types |= {width + level: kind for level, kind in own_types.items()}
    coding.settle(names or list(map(str, range(width))), found, types, index=levels)


def modelled_positions(coding: TableCoding) -> list[int]:
    passed = set(coding.passed)
    return [position for position, name in enumerate(coding.inputs) if name not in passed]


def encode(table: Table, coding: TableCoding, *, learn: bool) -> Rows:
    """The modelled columns, with each category's number. Without `learn`, a new category is -1."""
    if (width := table.X.shape[1]) != len(coding.inputs):
        raise ValueError(f"a block has {width} columns where the first has {len(coding.inputs)}")
    if not (coding.categories or coding.passed):
        return numbers_of(table, range(width)) if table.odd_columns() else as_rows(table.X)
    positions, categories = modelled_positions(coding), coding.categories_in(coding.modelled)
    rows = np.empty((table.X.shape[0], len(positions)))
    if numeric := [column for column in range(len(positions)) if column not in categories]:
        rows[:, numeric] = numbers_of(table, [positions[column] for column in numeric])
    for column, found in categories.items():
        rows[:, column] = found.encode(table.cells(positions[column]), learn=learn)
    return rows


def with_coded_limits(rows: Rows, table: Table, coding: TableCoding, below: Any, above: Any) -> Cells:
    """The encoded `rows` of `table`, with limits that were given for all its columns."""
    if not coding.passed:
        return with_limits(rows, table.X, below, above)
    whole = with_limits(np.broadcast_to(np.nan, table.X.shape), table.X, below, above)
    if not isinstance(whole, CensoredRows):
        return rows
    positions = modelled_positions(coding)
    sides = (None if side is None else side.take(positions, axis=1) for side in (whole.below, whole.above))
    return CensoredRows(rows, *sides)


def _in_own_spelling(table: Table, position: int, categories: Categories, codes: Rows) -> list[Any]:
    """A model from a file knows its categories only as text, so the column's own cells stand for them."""
    own = list(dict.fromkeys([*table.levels(position), *table.cells(position)]))
    cell_of = dict(zip(categories.encode(own, learn=False, warn=False).tolist(), own, strict=True))
    return list(map(cell_of.get, codes.tolist(), categories.decode(codes)))


def with_gaps_filled(table: Table, coding: TableCoding | None, rows: Rows, filled: Rows) -> Any:
    """`table` in its own type, with what `filled` has in the gaps of its encoded `rows`."""
    if not (coding and (coding.categories or coding.passed)) and (dtype := table.float_type()) is not None:
        return table.like(filled.astype(dtype, copy=False))
    categories, fills = coding.categories_in(coding.modelled) if coding else {}, {}
    for column, position in enumerate(modelled_positions(coding) if coding else range(rows.shape[1])):
        if len(gaps := np.flatnonzero(np.isnan(rows[:, column]) & ~np.isnan(filled[:, column]))):
            values, known = filled[gaps, column], categories.get(column)
            fills[position] = (
                gaps,
                _in_own_spelling(table, position, known, values) if known else values.tolist(),
            )
    return table.filled(fills)


def indicator_names(names: Sequence[str]) -> list[str]:
    """As scikit-learn's imputers name them."""
    return [f"missingindicator_{name}" for name in names]


def numbers_beside(table: Table, coding: TableCoding, values: Rows) -> Any:
    """A table of numbers in the shape of `table`, with NaN in the columns that hold none."""
    if not (coding.categories or coding.passed):
        return table.like(values)
    whole = np.full(table.X.shape, np.nan)
    whole[:, modelled_positions(coding)] = values
    whole[:, list(coding.categories_in(coding.inputs))] = np.nan
    return table.like(whole)


def as_container(
    values: Rows, X: Any, names: Sequence[str] | None, container: str, rows: Cells | None = None
) -> Any:
    """`values`, which have the rows and columns of `X`, as scikit-learn's `set_output` asks.

    Where they fill the gaps of `rows`, and `X` is such a frame already, it keeps its types and its other cells.
    """
    if container == "default":
        return values
    rows = rows.values if isinstance(rows, CensoredRows) else rows
    if (
        isinstance(rows, np.ndarray)
        and names is not None
        and (frame := frame_of(X))
        and frame.library == container
    ):
        return with_gaps_filled(frame, None, rows, values)
    columns = [f"x{column}" for column in range(values.shape[1])] if names is None else list(names)
    if container == "polars":
        import polars

        return polars.DataFrame(values, schema=columns, orient="row")
    import pandas

    return pandas.DataFrame(
        values, index=X.index if hasattr(X, "iloc") else None, columns=columns, copy=False
    )
