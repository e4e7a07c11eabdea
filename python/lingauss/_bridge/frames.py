"""Tables of mixed types, from NumPy, pandas or polars: as numbers for an imputer, and back with their gaps filled."""

import numbers
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from .._core import ColumnType
from .arrays import Indices, Rows, as_rows, is_missing
from .cells import Cells, CensoredRows, with_limits
from .coding import TableCoding

#: By column, the rows to fill and what with.
Fills = Mapping[int, tuple[Indices, list[Any]]]

_OBJECTS = np.dtype(object)


def _is_number(cell: Any) -> bool:
    return isinstance(cell, numbers.Real | Decimal) and not isinstance(cell, bool)


def _with_none_for_gaps(cells: list[Any]) -> list[Any]:
    return [None if is_missing(cell) else cell for cell in cells]


class Table:
    """A NumPy array of numbers, or of objects with text among them."""

    def __init__(self, X: Any) -> None:
        self.X = X

    def odd_columns(self) -> list[int]:
        """Those whose type does not say that they are numbers."""
        return list(range(self.X.shape[1])) if self.X.dtype == object else []

    def is_categorical(self, column: int) -> bool:
        return False

    def cells(self, column: int) -> list[Any]:
        """None is a gap."""
        return _with_none_for_gaps(self.X[:, column].tolist())

    def subset(self, columns: list[int]) -> Any:
        if self.X.dtype == object:
            return np.array([self.cells(column) for column in columns], object).T
        return self.X[:, columns]

    def like(self, values: Rows) -> Any:
        """A table of numbers with this one's rows and columns."""
        return values

    def filled(self, fills: Fills) -> Any:
        table = self.X.copy()
        for column, (rows, values) in fills.items():
            table[rows, column] = values
        return table

    def float_type(self) -> Any:
        """NumPy's type of every column, if it is one of floats."""
        return self.X.dtype if self.X.dtype.kind == "f" else None


def _in_kind(values: list[Any], kind: np.dtype[Any], own: Sequence[Any] = ()) -> list[Any]:
    """As a column of that type holds them. A model from a file knows its categories only as text."""
    if kind.kind == "b":
        return [str(value).lower() == "true" for value in values]
    if kind.kind in "iu":
        least, most = np.iinfo(kind).min, np.iinfo(kind).max
        return [min(max(round(float(value)), least), most) for value in values]
    by_spelling = {str(cell).lower(): cell for cell in own if not isinstance(cell, str)}
    return [by_spelling.get(str(value).lower(), value) for value in values]


class _PandasTable(Table):
    def odd_columns(self) -> list[int]:
        return [column for column, dtype in enumerate(self.X.dtypes) if dtype.kind not in "fiuc"]

    def is_categorical(self, column: int) -> bool:
        return hasattr(self.X.dtypes.iloc[column], "categories")

    def cells(self, column: int) -> list[Any]:
        series = self.X.iloc[:, column]
        return [
            None if is_gap else cell
            for cell, is_gap in zip(series.tolist(), series.isna().tolist(), strict=True)
        ]

    def subset(self, columns: list[int]) -> Any:
        return self.X.iloc[:, columns]

    def like(self, values: Rows) -> Any:
        return type(self.X)(values, index=self.X.index, columns=self.X.columns)

    def filled(self, fills: Fills) -> Any:
        table = self.X.copy()
        for column, (rows, values) in fills.items():
            series = table.iloc[:, column].copy()
            dtype = series.dtype
            if self.is_categorical(column):
                values = _in_kind(values, _OBJECTS, dtype.categories.tolist())
                series = series.cat.add_categories(
                    [v for v in dict.fromkeys(values) if v not in dtype.categories]
                )
            elif dtype.kind == "O":
                values = _in_kind(values, _OBJECTS, series.dropna().unique().tolist())
            else:
                values = _in_kind(values, getattr(dtype, "numpy_dtype", dtype))
            try:
                series.iloc[rows] = (
                    np.array(values, getattr(dtype, "numpy_dtype", dtype)) if dtype.kind == "f" else values
                )
            except (TypeError, ValueError, OverflowError):
                # As where a column of text that is all gaps has been read as floats.
                series = series.astype(object)
                series.iloc[rows] = values
            table.isetitem(column, series)
        return table

    def float_type(self) -> Any:
        first, *rest = set(self.X.dtypes)
        return first if isinstance(first, np.dtype) and first.kind == "f" and not rest else None


class _PolarsTable(Table):
    def odd_columns(self) -> list[int]:
        return [column for column, dtype in enumerate(self.X.dtypes) if not dtype.is_numeric()]

    def cells(self, column: int) -> list[Any]:
        return _with_none_for_gaps(self.X[:, column].to_list())

    def subset(self, columns: list[int]) -> Any:
        return self.X[:, columns]

    def like(self, values: Rows) -> Any:
        return type(self.X)(values, schema=self.X.columns, orient="row")

    def filled(self, fills: Fills) -> Any:
        columns = []
        for column, (rows, values) in fills.items():
            series, cells = self.X[:, column], np.array(self.cells(column), dtype=object)
            dtype = series.dtype
            is_exact = dtype.is_integer() or str(dtype) == "Boolean"
            cells[rows] = _in_kind(values, series.head(0).to_numpy().dtype if is_exact else _OBJECTS)
            filled = type(series)(series.name, cells.tolist(), strict=False)
            is_text_in_numbers = (
                dtype.is_numeric() and series.null_count() == len(series) and isinstance(values[0], str)
            )
            columns.append(filled if is_text_in_numbers or str(dtype) == "Null" else filled.cast(dtype))
        return self.X.with_columns(columns)

    def float_type(self) -> Any:
        return None


def as_table(X: Any) -> Table:
    if hasattr(X, "columns") and hasattr(X, "dtypes") and min(X.shape) > 0:
        return _PandasTable(X) if hasattr(X, "iloc") else _PolarsTable(X)
    if isinstance(X, list | tuple) or (type(X) is np.ndarray and X.dtype.kind in "OU"):
        objects = np.array(X, dtype=object)
        if objects.ndim == 2 and any(isinstance(cell, str) for cell in objects.flat):
            return Table(objects)
    return Table(as_rows(X))


def settle_coding(coding: TableCoding, table: Table, names: Sequence[str] | None) -> None:
    found, types = {}, {}
    for column in table.odd_columns():
        cells = table.cells(column)
        if table.is_categorical(column):
            found[column], types[column] = cells, ColumnType.factor
        elif all(cell is None or isinstance(cell, str | bool) or _is_number(cell) for cell in cells):
            found[column] = [float(cell) if _is_number(cell) else cell for cell in cells]
        else:
            types[column] = ColumnType.other
    coding.settle(names or list(map(str, range(table.X.shape[1]))), found, types)


def _modelled_positions(coding: TableCoding) -> list[int]:
    passed = set(coding.passed)
    return [position for position, name in enumerate(coding.inputs) if name not in passed]


def encode(table: Table, coding: TableCoding, *, learn: bool) -> Rows:
    """The modelled columns, with each category's number. Without `learn`, a new category is -1."""
    if (width := table.X.shape[1]) != len(coding.inputs):
        raise ValueError(f"a block has {width} columns where the first has {len(coding.inputs)}")
    if not (coding.categories or coding.passed):
        return as_rows(table.X)
    positions, categories = _modelled_positions(coding), coding.categories_in(coding.modelled)
    rows = np.empty((table.X.shape[0], len(positions)))
    if numeric := [column for column in range(len(positions)) if column not in categories]:
        rows[:, numeric] = as_rows(table.subset([positions[column] for column in numeric]))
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
    positions = _modelled_positions(coding)
    sides = (None if side is None else side.take(positions, axis=1) for side in (whole.below, whole.above))
    return CensoredRows(rows, *sides)


def with_gaps_filled(table: Table, coding: TableCoding, rows: Rows, filled: Rows) -> Any:
    """`table` in its own type, with what `filled` has in the gaps of its encoded `rows`."""
    if not (coding.categories or coding.passed) and (dtype := table.float_type()) is not None:
        return table.like(filled.astype(dtype, copy=False))
    categories, fills = coding.categories_in(coding.modelled), {}
    for column, position in enumerate(_modelled_positions(coding)):
        if len(gaps := np.flatnonzero(np.isnan(rows[:, column]) & ~np.isnan(filled[:, column]))):
            values = filled[gaps, column]
            fills[position] = (
                gaps,
                categories[column].decode(values) if column in categories else values.tolist(),
            )
    return table.filled(fills)


def numbers_beside(table: Table, coding: TableCoding, values: Rows) -> Any:
    """A table of numbers in the shape of `table`, with NaN in the columns that hold none."""
    if not (coding.categories or coding.passed):
        return table.like(values)
    whole = np.full(table.X.shape, np.nan)
    whole[:, _modelled_positions(coding)] = values
    whole[:, list(coding.categories_in(coding.inputs))] = np.nan
    return table.like(whole)


def as_container(values: Rows, X: Any, names: Sequence[str] | None, container: str) -> Any:
    """`values`, which have the rows and columns of `X`, as scikit-learn's `set_output` asks."""
    if container == "default":
        return values
    columns = [f"x{column}" for column in range(values.shape[1])] if names is None else list(names)
    if container == "polars":
        import polars

        return polars.DataFrame(values, schema=columns, orient="row")
    import pandas

    return pandas.DataFrame(
        values, index=X.index if hasattr(X, "iloc") else None, columns=columns, copy=False
    )
