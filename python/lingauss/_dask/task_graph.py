"""One pass of a fit as a Dask graph: statistics for each block, merged in a tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from .. import _core

_FAN_IN = 8


def require_dask(module: str = "dask") -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            "work on a cluster needs Dask, which is an extra: pip install 'lingauss[dask]'"
        ) from error


@dataclass(frozen=True)
class Part:
    #: A delayed value or a future of `(rows, labels or None)`.
    block: Any
    first_row: int


# Bad rows travel up the tree as values. The user then hears of the first one, whichever task ends first.


def _gather(packed: bytes, block: tuple[Any, Any], first_row: int) -> bytes | ValueError:
    try:
        # One thread, since Dask runs a task on each core.
        return _core.run_pass(packed, *block, first_row, _core.Execution(1))
    except ValueError as error:
        return error


def _merge(*results: bytes | ValueError) -> bytes | ValueError:
    errors = [result for result in results if isinstance(result, ValueError)]
    return errors[0] if errors else _core.merge_passes([part for part in results if isinstance(part, bytes)])


def run_pass(packed: bytes, parts: Sequence[Part], scheduler: Any = None) -> bytes:
    """The tree depends only on the number of parts, so the result does not depend on the workers."""
    from dask import delayed

    if not parts:
        raise ValueError("the data has no rows")
    start, gather, merge = (delayed(item, pure=False) for item in (packed, _gather, _merge))
    level = [gather(start, part.block, part.first_row) for part in parts]
    while len(level) > 1:
        level = [merge(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
    result = level[0].compute(scheduler=scheduler, optimize_graph=False)
    if isinstance(result, ValueError):
        raise result
    return result
