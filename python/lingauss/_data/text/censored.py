"""Cells such as <0.5 and >900, which are gaps with a limit."""

import re
from collections.abc import Sequence

import numpy as np

from ..block import Values

#: The side of a limit on which a cell lies, as its place in a block's `limits`.
BELOW, ABOVE = 0, 1
_SIDES = dict.fromkeys("<≤≦⩽＜", BELOW) | dict.fromkeys(">≥≧⩾＞", ABOVE)
_SIGN = f"[{''.join(_SIDES)}]"
#: What laboratories write beside a limit: not detected, below a limit of detection, quantitation or reporting.
_REMARK = r"(?:n[./]?d\.?|n\.[nb]\.|b\.?d\.?l\.?|b[lq][dlq]|[lu]?lo[dqr]|[mp]?[dqr]l|not?n?[ -]detect(?:ed)?)"
_LIMIT = re.compile(
    rf"(?:{_REMARK}[\s,:]*)?[(\[]?({_SIGN})=?\s*(?:{_REMARK}[\s:=(]+(?=[.,]?\d))?(.+?)[)\]]?(?:\s*\(?(?:{_REMARK}|(?<![a-z])U)\)?)??"
    rf"|{_REMARK}\s*\(([\d.,e+-]+)\)",
    re.IGNORECASE,
)
_START_OF_LIMIT = re.compile(f"[{''.join(_SIDES)}(]")


def may_hold_limits(text: str) -> bool:
    return _START_OF_LIMIT.search(text) is not None


def split_limit(cell: str) -> tuple[int, str] | None:
    """The side and the limit of <0.5, ND<0.5, ND (0.5), <LOD (0.5), <0.5 U and the like."""
    if not (found := may_hold_limits(cell) and _LIMIT.fullmatch(cell)):
        return None
    return (_SIDES[found[1]], found[2]) if found[1] else (BELOW, found[3])


def names_a_limit(cell: str) -> bool:
    """Whether it says that a cell lies below a limit without giving one, as <LOD and < d.l. do."""
    limit = split_limit(cell)
    return limit is not None and limit[0] == BELOW and limit[1][0].isalpha()


def move_to_limits(values: Values, sides: dict[int, int]) -> Values | None:
    """Takes the numbers at these indices out of `values`, and returns them as 2 x cells limits."""
    if not sides:
        return None
    limits, cells = np.full((2, len(values)), np.nan), list(sides)
    limits[list(sides.values()), cells] = values[cells]
    values[cells] = np.nan
    return limits


def joined_limits(limits: Sequence[Values | None], values: Sequence[Values]) -> Values | None:
    """Of consecutive runs of rows, some of which may have none."""
    if all(own is None for own in limits):
        return None
    pairs = zip(limits, values, strict=True)
    return np.concatenate(
        [np.full((2, *rows.shape), np.nan) if own is None else own for own, rows in pairs], 1
    )
