"""The columns that may relate a table's rows, as numbers beside them. The library says which they are."""

import datetime
import numbers
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .arrays import Rows
from .cells import Cells, CensoredRows
from .coding import TableCoding, cell_value
from .tables import Table, frame_of

_READABLE = str | numbers.Number | datetime.date | datetime.time


def _time_value(cell: Any) -> Any:
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    return cell if isinstance(cell, _READABLE) else None


def key_numbers(key: _core.KeyColumn, cells: Sequence[Any]) -> Rows:
    """None is a gap."""
    distinct = [cell for cell in dict.fromkeys(cells) if cell is not None]
    found = dict(zip(distinct, key.encode(list(map(cell_value, distinct))), strict=True))
    return np.array([found.get(cell, np.nan) for cell in cells], np.float64)


def stacked_keys(
    coding: TableCoding, height: int, read: Callable[[_core.KeyColumn], Rows | None]
) -> Rows | None:
    """`read` gives None for a column that the table lacks."""
    if not coding.keys:
        return None
    keys = np.full((height, len(coding.keys)), np.nan)
    for place, key in enumerate(coding.keys):
        if key.kind == _core.KeyKind.unused:
            continue
        if (found := read(key)) is None:
            warnings.warn(
                f"The table lacks {repr(key.name) if key.name else 'the index'}, which related the rows of the fit, "
                "so each row is filled by itself.",
                stacklevel=1,
            )
        else:
            keys[:, place] = found
    return keys


def index_of(table: Table) -> Table | None:
    """A pandas frame's index, with a column for each level."""
    if not hasattr(table.X, "iloc"):
        return None
    index = table.X.index
    if index.names == [None] and index.dtype.kind in "fiu":  # It only numbers the rows.
        return None
    names = ["" if name is None else str(name) for name in index.names]
    return frame_of(type(table.X)({name: index.get_level_values(k) for k, name in enumerate(names)}))


def _read_key(table: Table, column: int, key: _core.KeyColumn) -> Rows:
    if key.kind == _core.KeyKind.group:
        return key_numbers(key, table.cells(column))
    if (times := table.array(column)).dtype.kind in "mM":
        since = times - np.datetime64(0, "s") if times.dtype.kind == "M" else times
        return np.asarray(since / np.timedelta64(1, "s"))
    if times.dtype.kind in "fiu":
        return times.astype(np.float64)
    return key_numbers(key, list(map(_time_value, table.cells(column))))


def keys_of(table: Table, coding: TableCoding) -> Rows | None:
    def read(key: _core.KeyColumn) -> Rows | None:
        if key.name in coding.inputs:
            return _read_key(table, coding.inputs.index(key.name), key)
        if (index := index_of(table)) is None or key.name not in (names := list(index.X.columns)):
            return None
        return _read_key(index, names.index(key.name), key)

    return stacked_keys(coding, table.X.shape[0], read)


def with_keys(rows: Cells, keys: Rows | None) -> Cells:
    if keys is None:
        return rows
    if isinstance(rows, CensoredRows):
        return CensoredRows(rows.values, rows.below, rows.above, keys)
    assert isinstance(rows, np.ndarray)
    return CensoredRows(rows, keys=keys)
