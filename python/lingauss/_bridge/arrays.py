"""Users' arrays and labels in the forms that the C++ module takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .tables import Table, frame_of, in_memory, is_missing

Rows = NDArray[np.floating[Any]]
Indices = NDArray[np.int64]


def is_ready(X: Any) -> bool:
    return (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.size > 0
        and X.dtype in (np.float32, np.float64)
        and X.flags.c_contiguous
        and X.flags.aligned
    )


def _numbers_in(table: Table, column: int) -> list[float]:
    """A date would pass for its count of nanoseconds, and a word would be refused without its place."""
    found = []
    for cell in table.cells(column):
        try:
            if isinstance(cell, np.datetime64 | np.timedelta64 | np.ndarray | bytes):
                raise TypeError
            found.append(
                np.nan if cell is None or (isinstance(cell, str) and not cell.strip()) else float(cell)
            )
        except (TypeError, ValueError):
            name, kind = table.describe(column)
            raise ValueError(
                f"column {name!r} holds {str(cell)[:60]!r} ({kind}), which is not a number. "
                "Drop the column, or convert it to numbers in a unit of your choice"
            ) from None
    return found


def numbers_of(table: Table, columns: Sequence[int]) -> Rows:
    """Some of a table's columns, in ascending order."""
    odd = table.odd_columns()
    plain = [place for place, column in enumerate(columns) if column not in odd]
    if len(plain) == len(columns):
        return _checked(table.numeric(list(columns)))
    rows = np.empty((table.X.shape[0], len(columns)))
    if plain:
        rows[:, plain] = _checked(table.numeric([columns[place] for place in plain]))
    for place, column in enumerate(columns):
        if column in odd:
            rows[:, place] = _numbers_in(table, column)
    return rows


def as_rows(X: Any) -> Rows:
    """A C-ordered float32 or float64 matrix with NaN for each gap: `X` itself where it already is one."""
    if is_ready(X):
        return X
    X = in_memory(X)
    if (frame := frame_of(X)) and min(X.shape) > 0:
        return numbers_of(frame, range(X.shape[1]))
    if isinstance(X, np.ndarray) and X.dtype.kind in "mM":
        raise ValueError(f"X holds {X.dtype} values; convert them to numbers in a unit of your choice")
    is_masked = isinstance(X, list | tuple) and any(map(np.ma.isMaskedArray, X))
    return _checked(np.ma.array(X) if is_masked else X)


def _checked(X: Any) -> Rows:
    from sklearn.utils import check_array

    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.result_type(X.dtype, np.float32)), np.nan)
    rows = check_array(X, dtype=[np.float64, np.float32], order="C", ensure_all_finite=False, input_name="X")
    return np.require(rows, requirements="A")


def _require_no_mask(name: str, values: Any) -> None:
    """NumPy's conversions would bring out whatever lies under the mask."""
    if np.ma.is_masked(values):
        row = np.argwhere(np.atleast_1d(values.mask))[0, 0]
        raise ValueError(f"{name} is masked in row {row}; every row needs a value, so leave that row out")


def as_integers(name: str, values: Any) -> Indices:
    _require_no_mask(name, values)
    array = np.asarray(values)
    if (
        array.size
        and array.dtype.kind not in "iu"
        and not (array.dtype.kind == "f" and (array % 1 == 0).all())
    ):
        raise ValueError(f"{name} must hold whole numbers, not {array.dtype}")
    return np.ascontiguousarray(array, dtype=np.int64)


def as_labels(labels: Any) -> NDArray[Any]:
    _require_no_mask("the array of labels", labels)
    # A list is kept as objects, since NumPy would make text of both 7 and "7".
    array = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"labels must be one for each row, not an array of the shape {array.shape}")
    return array


class LabelNumbers:
    """Numbers labels from 0 in order of first appearance, on through any number of calls."""

    def __init__(self) -> None:
        self.numbers: dict[Any, int] = {}

    def __call__(self, labels: Any) -> Indices:
        array = as_labels(labels)
        if array.dtype == object:
            return np.fromiter(map(self._number, array), np.int64, len(array))
        distinct, first_rows, inverse = np.unique(array, return_index=True, return_inverse=True)
        order = np.argsort(first_rows)
        numbers = np.empty(len(distinct), np.int64)
        numbers[order] = [self._number(label) for label in distinct[order].tolist()]
        return numbers[inverse]

    def _number(self, label: Any) -> int:
        number = self.numbers.get(label)
        if number is None:
            if is_missing(label) or (isinstance(label, float) and np.isinf(label)):
                raise ValueError(
                    f"a label is {label!r}; every row needs one that is not missing, NaN or infinity"
                )
            number = self.numbers[label] = len(self.numbers)
        return number
