"""Fills for a Dask collection whose rows are related. Each group's rows meet in one task, wherever they lie."""

from typing import Any

import numpy as np

from .._bridge import frames
from .._bridge.arrays import Rows
from .._bridge.cells import CensoredRows
from .task_graph import require_dask

#: The graph has a piece for each partition in each bucket.
_MOST_BUCKETS = 32


def _split(imputer: Any, block: Any, count: int) -> list[Any]:
    """For each bucket its rows' places, values, limits and keys."""
    if not len(block):
        return [None] * count
    cells = imputer._encoded(block, None, None)[2]
    group = imputer._model.related.keys.group
    # A group's number is a hash of its name.
    buckets = np.nan_to_num(cells.keys[:, group]) % count if group >= 0 else np.zeros(len(cells))
    places = (np.flatnonzero(buckets == bucket) for bucket in range(count))
    sides = [
        np.broadcast_to(np.nan if side is None else side, cells.shape) for side in (cells.below, cells.above)
    ]
    return [(own, *(part[own] for part in (cells.values, *sides, cells.keys))) for own in places]


def _fill(imputer: Any, pieces: list[Any], with_deviations: bool) -> list[Any]:
    """For each partition its rows' places, fills and deviations."""
    given = [piece for piece in pieces if piece is not None and len(piece[0])]
    if not given:
        return [None] * len(pieces)
    _, *whole = (np.concatenate(parts) for parts in zip(*given, strict=True))
    results = imputer._model.impute(CensoredRows(*whole), with_deviations, imputer._execution())
    ends = np.cumsum([0 if piece is None else len(piece[0]) for piece in pieces])[:-1]
    parts = (np.split(result, ends) for result in results[: 1 + with_deviations])
    return [piece and (piece[0], *own) for piece, *own in zip(pieces, *parts, strict=True)]


def _join(imputer: Any, block: Any, pieces: list[Any]) -> Any:
    """What `impute` would return."""
    if not len(block):
        return None
    places, *results = (np.concatenate(parts) for parts in zip(*filter(None, pieces), strict=True))
    filled: Rows
    filled, *deviations = (result[np.argsort(places)] for result in results)
    table, rows, _ = imputer._numbers(block)
    result = frames.with_gaps_filled(table, imputer._coding, rows, filled)
    return (result, frames.numbers_beside(table, imputer._coding, deviations[0])) if deviations else result


def related_results(imputer: Any, is_grouped: bool, blocks: list[Any], with_deviations: bool) -> list[Any]:
    """`imputer` and `blocks` are lazy, as is each block's result. A single series goes through one task."""
    delayed = require_dask().delayed
    count = min(len(blocks), _MOST_BUCKETS) if is_grouped else 1
    split = [delayed(_split)(imputer, block, count) for block in blocks]
    filled = [
        delayed(_fill)(imputer, [own[bucket] for own in split], with_deviations) for bucket in range(count)
    ]
    return [delayed(_join)(imputer, block, [own[k] for own in filled]) for k, block in enumerate(blocks)]
