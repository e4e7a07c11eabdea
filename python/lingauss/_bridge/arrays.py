"""Users' arrays and labels in the forms that the C++ module takes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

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


def _columns_that_are_not_numeric(frame: Any) -> Iterator[tuple[Any, Any]]:
    """Of a pandas or a polars frame, with their names."""
    for position, (name, dtype) in enumerate(zip(frame.columns, frame.dtypes, strict=True)):
        if hasattr(dtype, "is_numeric"):
            if not dtype.is_numeric():
                yield name, frame[name].drop_nulls()
        elif hasattr(frame, "iloc") and dtype.kind not in "fiubc":
            yield name, frame.iloc[:, position].dropna()


def _require_numbers(frame: Any) -> None:
    """A date would pass for its count of nanoseconds, and a word would be refused without its place."""
    for name, column in _columns_that_are_not_numeric(frame):
        for cell in np.asarray(column):
            try:
                if isinstance(cell, np.datetime64 | np.timedelta64) or np.ndim(cell):
                    raise TypeError
                float(cell)
            except (TypeError, ValueError):
                raise ValueError(
                    f"column {name!r} holds {str(cell)[:60]!r} ({column.dtype}), which is not a number. "
                    "Drop the column, or convert it to numbers in a unit of your choice"
                ) from None


def as_rows(X: Any) -> Rows:
    """A C-ordered float32 or float64 matrix with NaN for each gap: `X` itself where it already is one."""
    if is_ready(X):
        return X
    from sklearn.utils import check_array

    if hasattr(X, "columns") and hasattr(X, "dtypes"):
        _require_numbers(X)
    elif isinstance(X, np.ndarray) and X.dtype.kind in "mM":
        raise ValueError(f"X holds {X.dtype} values; convert them to numbers in a unit of your choice")
    elif isinstance(X, list | tuple) and any(map(np.ma.isMaskedArray, X)):
        X = np.ma.array(X)
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.result_type(X.dtype, np.float32)), np.nan)
    elif hasattr(X, "notna") and any(dtype.kind == "O" for dtype in np.atleast_1d(X.dtypes)):
        X = X.astype(object).where(X.notna(), np.nan)  # pandas' NA in a column of objects is no number.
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


def is_missing(label: Any) -> bool:
    # NaN is unequal to itself, and pandas' NA is not even that.
    return label is None or not isinstance(same := label == label, bool | np.bool_) or not same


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
