"""Tables in memory, from NumPy, pandas, polars or Arrow: their cells, and a copy in which only some have changed."""

import datetime
import decimal
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import ColumnType

#: By column, the rows to fill and what with.
Fills = Mapping[int, tuple[NDArray[np.int64], list[Any]]]

#: The widest decimal type, Arrow's, has this many digits.
_MOST_DIGITS = 76


def is_missing(cell: Any) -> bool:
    # NaN is unequal to itself, and pandas' NA is not even that.
    return cell is None or (
        not isinstance(same := cell == cell, np.ndarray) and same is not True and same is not np.True_
    )


def is_number(cell: Any) -> bool:
    return isinstance(cell, numbers.Real | decimal.Decimal) and not isinstance(cell, bool | np.timedelta64)


def in_memory(X: Any) -> Any:
    """The rows of a lazy frame, from polars or Dask. Anything else stays as it is."""
    if hasattr(type(X), "collect") and hasattr(type(X), "collect_schema"):
        return X.collect()
    return X.compute() if hasattr(type(X), "npartitions") and hasattr(type(X), "iloc") else X


def _flags(values: list[Any]) -> list[Any]:
    return [value >= 0.5 if is_number(value) else str(value).lower() == "true" for value in values]


def _whole(values: list[Any], bits: int, is_signed: bool) -> list[Any]:
    least, most = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if is_signed else (0, 2**bits - 1)
    return [min(max(round(decimal.Decimal(value)), least), most) for value in values]


def _decimals(values: list[Any], digits: int, scale: int) -> list[Any]:
    with decimal.localcontext(prec=_MOST_DIGITS + 1):
        units = (round(decimal.Decimal(str(value)).scaleb(scale)) for value in values)
        return [
            decimal.Decimal(min(max(unit, 1 - 10**digits), 10**digits - 1)).scaleb(-scale) for unit in units
        ]


def _like_cells(values: list[Any], cells: list[Any]) -> list[Any]:
    """For a column of objects, whose type only its observed cells show."""
    observed = [
        cell for cell in cells if cell is not None and not (isinstance(cell, str) and not cell.strip())
    ]
    kinds = set(map(type, observed))
    if kinds == {str}:
        return list(map(str, values))
    if kinds in ({bool}, {np.bool_}):
        return _flags(values)
    if not all(map(is_number, values)):
        return values
    if kinds == {decimal.Decimal}:
        return _decimals(values, _MOST_DIGITS, max(-cell.as_tuple().exponent for cell in observed))
    return list(map(round, values)) if kinds == {int} else values


def _in_dtype(values: list[Any], dtype: Any) -> Any:
    if dtype.kind == "b":
        return _flags(values)
    return np.array(
        _whole(values, 8 * dtype.itemsize, dtype.kind == "i") if dtype.kind in "iu" else values, dtype
    )


def _with_cells(cells: list[Any], rows: NDArray[np.int64], values: list[Any]) -> list[Any]:
    for row, value in zip(rows.tolist(), values, strict=True):
        cells[row] = value
    return cells


class Table:
    """A NumPy array, which may be masked."""

    #: As `set_output` names it.
    library = "default"

    def __init__(self, X: Any) -> None:
        self.X = X

    def odd_columns(self) -> dict[int, ColumnType]:
        """Those whose type does not say that they are numbers."""
        return dict.fromkeys(range(self.X.shape[1]), ColumnType.cells) if self.X.dtype.kind in "OU" else {}

    def describe(self, column: int) -> tuple[Any, Any]:
        """Its name and its type."""
        return column, self.X.dtype

    def cells(self, column: int) -> list[Any]:
        """None is a gap."""
        return [None if is_missing(cell) else cell for cell in self._raw_cells(column)]

    def _raw_cells(self, column: int) -> list[Any]:
        return list(self.X[:, column].tolist())

    def array(self, column: int) -> NDArray[Any]:
        """In NumPy's nearest type, which for dates and times is its own."""
        return np.asarray(
            np.ma.filled(cells.astype(object), None) if np.ma.is_masked(cells := self.X[:, column]) else cells
        )

    def levels(self, column: int) -> list[Any]:
        """The categories that a column's type lists."""
        return []

    def numeric(self, columns: list[int]) -> Any:
        """Columns that are not odd, in a form that scikit-learn reads."""
        return self.X[:, columns]

    def like(self, values: NDArray[Any]) -> Any:
        """A table of numbers with this one's rows and columns."""
        return values

    def filled(self, fills: Fills) -> Any:
        is_text = self.X.dtype.kind == "U"  # A fill may be longer than its cells.
        table = self.X.astype(object if is_text else self.X.dtype)
        for column, (rows, values) in fills.items():
            is_loose = table.dtype == object
            table[rows, column] = (
                _like_cells(values, self.cells(column)) if is_loose else _in_dtype(values, table.dtype)
            )
        table = table if np.ma.is_masked(table) else np.asarray(table)
        return table.astype(str) if is_text else table

    def with_flags(self, names: list[str], flags: NDArray[np.bool_]) -> Any:
        """With further columns of 0 and 1."""
        return np.hstack([self.X, flags.astype(np.int8)])

    def float_type(self) -> Any:
        """NumPy's type of every column, if it is one of floats that doubles hold exactly."""
        return self.X.dtype if self.X.dtype in (np.float16, np.float32, np.float64) else None


def _arrow_type(kind: Any) -> ColumnType | None:
    """None for numbers."""
    from pyarrow import types

    if types.is_integer(kind) or types.is_floating(kind) or types.is_null(kind):
        return None
    return (
        (ColumnType.ordered if kind.ordered else ColumnType.factor)
        if types.is_dictionary(kind)
        else ColumnType.other
        if types.is_temporal(kind)
        else ColumnType.cells
    )


def _arrow_levels(column: Any) -> list[Any]:
    chunks = (chunk for chunk in getattr(column, "chunks", [column]) if hasattr(chunk, "dictionary"))
    return list(dict.fromkeys(level for chunk in chunks for level in chunk.dictionary.to_pylist()))


def _filled_arrow(column: Any, rows: NDArray[np.int64], values: list[Any]) -> Any:
    """Of a chunked array."""
    import pyarrow as pa

    kind = column.type
    if pa.types.is_dictionary(kind):
        whole = column.combine_chunks()
        levels = whole.dictionary.to_pylist()
        values = _like_cells(values, levels)
        levels += [value for value in dict.fromkeys(values) if value not in levels]
        indices = _with_cells(whole.indices.to_pylist(), rows, list(map(levels.index, values)))
        return pa.DictionaryArray.from_arrays(
            pa.array(indices, kind.index_type), pa.array(levels, kind.value_type), ordered=kind.ordered
        )
    if pa.types.is_null(kind) or (column.null_count == len(column) and isinstance(values[0], str)):
        kind = None
    elif pa.types.is_decimal(kind):
        values = _decimals(values, kind.precision, kind.scale)
    elif (dtype := np.dtype(kind.to_pandas_dtype() if pa.types.is_primitive(kind) else object)).kind != "O":
        values = list(_in_dtype(values, dtype))
    else:
        values = list(map(str, values))
    return pa.array(_with_cells(column.to_pylist(), rows, values), kind)


class _ArrowTable(Table):
    """A table or a record batch."""

    library = "arrow"

    def odd_columns(self) -> dict[int, ColumnType]:
        return {
            column: own
            for column, kind in enumerate(self.X.schema.types)
            if (own := _arrow_type(kind)) is not None
        }

    def describe(self, column: int) -> tuple[Any, Any]:
        return self.X.field(column).name, self.X.field(column).type

    def _raw_cells(self, column: int) -> list[Any]:
        return list(self.X.column(column).to_pylist())

    def levels(self, column: int) -> list[Any]:
        return _arrow_levels(self.X.column(column))

    def with_flags(self, names: list[str], flags: NDArray[np.bool_]) -> Any:
        table = self.X
        for name, own in zip(names, flags.T, strict=True):
            table = table.append_column(
                name, [own.astype(np.int8)] if hasattr(table, "to_batches") else own.astype(np.int8)
            )
        return table

    def array(self, column: int) -> NDArray[Any]:
        return np.asarray(self.X.column(column))

    def numeric(self, columns: list[int]) -> Any:
        kind = "float32" if all(self.X.field(column).type == "float32" for column in columns) else "float64"
        return np.column_stack(
            [np.asarray(self.X.column(column).cast(kind, safe=False)) for column in columns]
        )

    def like(self, values: NDArray[Any]) -> Any:
        return type(self.X).from_arrays(list(values.T), names=self.X.schema.names)

    def filled(self, fills: Fills) -> Any:
        import pyarrow as pa

        table = self.X
        for column, (rows, values) in fills.items():
            own = table.column(column)
            filled = _filled_arrow(
                pa.chunked_array([own]) if isinstance(own, pa.Array) else own, rows, values
            )
            table = table.set_column(column, table.field(column).with_type(filled.type), filled)
        return table

    def float_type(self) -> Any:
        return None


class _PandasTable(Table):
    library = "pandas"

    def odd_columns(self) -> dict[int, ColumnType]:
        def type_of(dtype: Any) -> ColumnType | None:
            if hasattr(dtype, "pyarrow_dtype"):
                return _arrow_type(dtype.pyarrow_dtype)
            if hasattr(dtype, "categories"):
                return ColumnType.ordered if dtype.ordered else ColumnType.factor
            return (
                None if dtype.kind in "fiuc" else ColumnType.other if dtype.kind in "mM" else ColumnType.cells
            )

        return {
            column: own for column, dtype in enumerate(self.X.dtypes) if (own := type_of(dtype)) is not None
        }

    def describe(self, column: int) -> tuple[Any, Any]:
        return self.X.columns[column], self.X.dtypes.iloc[column]

    def cells(self, column: int) -> list[Any]:
        series = self.X.iloc[:, column]
        return [
            None if is_gap else cell
            for cell, is_gap in zip(series.tolist(), series.isna().tolist(), strict=True)
        ]

    def array(self, column: int) -> NDArray[Any]:
        series = self.X.iloc[:, column]
        if hasattr(series.dtype, "freq"):  # Periods.
            series = series.dt.to_timestamp()
        return np.asarray(series.dt.tz_convert(None) if getattr(series.dtype, "tz", None) else series)

    def levels(self, column: int) -> list[Any]:
        series = self.X.iloc[:, column]
        if hasattr(series.dtype, "pyarrow_dtype"):
            return _arrow_levels(series.array.__arrow_array__())
        return list(getattr(series.dtype, "categories", ()))

    def with_flags(self, names: list[str], flags: NDArray[np.bool_]) -> Any:
        import pandas as pd

        return pd.concat([self.X, pd.DataFrame(flags.astype(np.int8), self.X.index, names)], axis=1)

    def numeric(self, columns: list[int]) -> Any:
        return self.X if len(columns) == self.X.shape[1] else self.X.iloc[:, columns]

    def like(self, values: NDArray[Any]) -> Any:
        return type(self.X)(values, index=self.X.index, columns=self.X.columns)

    def filled(self, fills: Fills) -> Any:
        table = self.X.copy()
        for column, (rows, values) in fills.items():
            table.isetitem(column, self._filled_column(column, rows, values))
        return table

    def _filled_column(self, column: int, rows: NDArray[np.int64], values: list[Any]) -> Any:
        import pandas as pd

        series = self.X.iloc[:, column].copy()
        dtype = series.dtype
        if isinstance(dtype, pd.ArrowDtype):
            return pd.arrays.ArrowExtensionArray(_filled_arrow(series.array.__arrow_array__(), rows, values))
        if isinstance(dtype, pd.SparseDtype):
            return pd.arrays.SparseArray(_with_cells(series.tolist(), rows, values), dtype=dtype)
        if isinstance(dtype, pd.CategoricalDtype):
            values = _like_cells(values, self.levels(column))
            series = series.cat.add_categories(
                [v for v in dict.fromkeys(values) if v not in dtype.categories]
            )
        elif isinstance(dtype, pd.StringDtype):
            values = list(map(str, values))
        elif dtype.kind == "O" or (
            dtype.kind != "b" and series.isna().all() and isinstance(values[0], str | bool)
        ):
            # A column of text that is all gaps may have been read as floats.
            series, values = series.astype(object), _like_cells(values, self.cells(column))
        else:
            values = _in_dtype(values, getattr(dtype, "numpy_dtype", dtype))
        series.iloc[rows] = values
        return series

    def float_type(self) -> Any:
        first, *rest = set(self.X.dtypes)
        return Table(np.empty(0, first)).float_type() if isinstance(first, np.dtype) and not rest else None


class _PolarsTable(Table):
    library = "polars"

    def odd_columns(self) -> dict[int, ColumnType]:
        import polars as pl

        def type_of(dtype: Any) -> ColumnType:
            is_factor = isinstance(dtype, pl.Categorical | pl.Enum)
            return (
                ColumnType.factor
                if is_factor
                else ColumnType.other
                if dtype.is_temporal()
                else ColumnType.cells
            )

        return {
            column: type_of(dtype)
            for column, dtype in enumerate(self.X.dtypes)
            if not dtype.is_numeric() and dtype != pl.Null
        }

    def describe(self, column: int) -> tuple[Any, Any]:
        return self.X[:, column].name, self.X[:, column].dtype

    def _raw_cells(self, column: int) -> list[Any]:
        return list(self.X[:, column].to_list())

    def with_flags(self, names: list[str], flags: NDArray[np.bool_]) -> Any:
        return self.X.hstack(type(self.X)(flags.astype(np.int8), schema=names, orient="row"))

    def array(self, column: int) -> NDArray[Any]:
        return np.asarray(self.X[:, column].to_numpy())

    def numeric(self, columns: list[int]) -> Any:
        import polars as pl

        part = self.X[:, columns]
        return (part if set(part.dtypes) == {pl.Float32} else part.cast(pl.Float64)).to_numpy()

    def like(self, values: NDArray[Any]) -> Any:
        return type(self.X)(values, schema=self.X.columns, orient="row")

    def filled(self, fills: Fills) -> Any:
        return self.X.with_columns(
            [self._filled_column(self.X[:, column], *own) for column, own in fills.items()]
        )

    @staticmethod
    def _filled_column(series: Any, rows: NDArray[np.int64], values: list[Any]) -> Any:
        import polars as pl

        dtype, cells = series.dtype, series.to_list()
        if dtype == pl.Null or (
            dtype.is_numeric() and series.null_count() == len(series) and isinstance(values[0], str)
        ):
            dtype = None
        elif dtype.is_integer():
            values = _whole(values, int(str(dtype).partition("Int")[2]), dtype.is_signed_integer())
        elif dtype.is_decimal():
            values = _decimals(values, dtype.precision or 38, dtype.scale)
        elif dtype == pl.Boolean:
            values = _flags(values)
        elif dtype != pl.Object:
            values = list(map(float if dtype.is_float() else str, values))
        if isinstance(dtype, pl.Enum):
            dtype = pl.Enum(list(dict.fromkeys([*dtype.categories, *values])))
        return pl.Series(series.name, _with_cells(cells, rows, values), dtype)

    def float_type(self) -> Any:
        return None


def frame_of(X: Any) -> Table | None:
    """None for anything but a data frame."""
    if hasattr(X, "column_names") and hasattr(X, "set_column"):
        return _ArrowTable(X)
    if hasattr(X, "columns") and hasattr(X, "dtypes"):
        return _PandasTable(X) if hasattr(X, "iloc") else _PolarsTable(X)
    return None


def is_lost_as_float(cell: Any) -> bool:
    kept = str | bytes | decimal.Decimal | datetime.date | datetime.time | datetime.timedelta | list
    return isinstance(cell, kept) or (isinstance(cell, numbers.Integral) and abs(int(cell)) > 2**53)
