"""How many digits a fill gets, and which observed numbers have more than a double holds."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..block import Block, Values

#: A column's precision is told from its first block that has the fewest values, and from no more than the most.
_FEWEST_VALUES, _MOST_VALUES = 5, 1000
#: Sums in a spreadsheet leave noise in the last of a double's 16 digits, as in 0.30000000000000004.
_MOST_DIGITS = 13
#: Powers of ten are exact doubles up to here, so a number rounded by one is spelled short.
_MOST_DECIMALS = 22
_FIXED_POINT = re.compile(r"[+-]?0*(\d+)(?:\.(\d+))?")


def as_type(numbers: Values, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The nearest values that the type holds."""
    if dtype.kind == "f":
        return np.clip(numbers, -(most := float(np.finfo(dtype).max)), most).astype(dtype)
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    # The largest 64-bit integer is no double, and would round up out of the type.
    return np.clip(np.rint(numbers), least, most if most < 2**53 else np.nextafter(most, 0)).astype(dtype)


def is_too_long(cell: str) -> bool:
    """Whether it is a number that a double would change, or a whole one past a spreadsheet's 15 digits."""
    if len(cell) <= 15 or not (found := _FIXED_POINT.fullmatch(cell.strip())):
        return False
    whole, fraction = found[1], found[2] or ""
    return len(whole) > 15 or f"{abs(float(cell)):.{len(fraction)}f}".replace(".", "") != whole + fraction


def _whole_digits(numbers: Values) -> NDArray[np.int64]:
    """2 for 41.3, and -1 for 0.05."""
    return np.asarray(np.floor(np.log10(np.abs(np.where(numbers == 0, 1, numbers)))) + 1, np.int64)


def _rounded(numbers: Values, decimals: NDArray[np.int64]) -> Values:
    scale = 10.0 ** np.clip(decimals, 0, _MOST_DECIMALS)
    return np.where(decimals > _MOST_DECIMALS, numbers, np.rint(numbers * scale) / scale + 0.0)


class FillDigits:
    """A fill gets one digit more than its column's cells: one more decimal, or one more significant digit if
    that is fewer. Fills of a column that shows no precision keep all of theirs."""

    def __init__(self, width: int) -> None:
        self._is_known = np.zeros(width, bool)
        self._decimals, self._digits = np.full((2, width), 1000)
        self._least = np.zeros(width)

    def learn(self, block: Block) -> None:
        """Only text and workbooks show how many digits a column is meant to have."""
        if self._is_known.all() or not (block.layout and block.layout.origin and block.layout.origin.file):
            return
        columns = np.flatnonzero(~self._is_known)
        is_observed = ~np.isnan(values := block.values[:, columns])
        has_enough = is_observed.sum(axis=0) >= _FEWEST_VALUES
        rows, at = np.nonzero(is_observed & has_enough & (is_observed.cumsum(axis=0) <= _MOST_VALUES))
        numbers, own = values[rows, at], columns[at]
        whole = _whole_digits(numbers)
        digits = np.full(len(numbers), 1000)
        for count in range(_MOST_DIGITS, 0, -1):
            is_exact = np.abs(_rounded(numbers, count - whole) - numbers) <= 1e-15 * np.abs(numbers)
            digits[is_exact & (count - whole <= _MOST_DECIMALS)] = count
        digits = np.maximum(digits, whole)
        known = columns[has_enough]
        self._is_known[known], self._decimals[known], self._digits[known] = True, 0, 0
        self._least[known] = np.nanmin(values[:, has_enough], axis=0) if len(known) else 0
        np.maximum.at(self._decimals, own, digits - whole)
        np.maximum.at(self._digits, own, digits)

    def rounded(self, block: Block, filled: Values) -> Values:
        """Never onto a cell's limit or past it, nor to 0 in a column of positive values."""
        if not self._is_known.any():
            return filled
        cells = np.nonzero(np.isnan(block.values) & np.isfinite(filled))
        numbers, columns = filled[cells], cells[1]
        decimals = 1 + np.minimum(self._decimals[columns], self._digits[columns] - _whole_digits(numbers))
        below, above = np.full((2, 1), np.nan) if block.limits is None else block.limits[:, cells[0], columns]
        above = np.fmax(above, np.where((self._least[columns] > 0) & (numbers > 0), 0, np.nan))
        for _ in range(_MOST_DECIMALS + 2):
            rounded = _rounded(numbers, decimals)
            if not (is_out := (rounded >= below) | (rounded <= above)).any():
                break
            decimals = np.maximum(decimals, 0) + is_out
        filled = filled.copy()
        filled[cells] = rounded
        return filled
