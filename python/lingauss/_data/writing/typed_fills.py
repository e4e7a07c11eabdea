"""Fills put into one of Arrow's columns, which keeps its type and its other cells."""

from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._core import format_cells
from ..block import Cells, Values
from ..formats.parquet_file import as_text, is_numeric
from .digits import as_type


def from_numbers(numbers: NDArray[Any]) -> Any:
    """By their buffer, since pa.array would import pandas."""
    data = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, data])


def type_for_fills(kind: Any, is_category: bool) -> Any:
    """Only the type of a column that has nothing but nulls cannot hold a fill."""
    if not pa.types.is_null(kind):
        return kind
    return pa.string() if is_category else pa.float64()


def _from_text(texts: list[str], like: Any) -> Any:
    kind = like.type
    if pa.types.is_decimal(kind):
        most = Decimal(f"{10**kind.precision - 1}e{-kind.scale}")
        held = (max(most.copy_negate(), min(Decimal(text), most)) for text in texts)
        return pa.array([Decimal(f"{number:.{kind.scale}f}") for number in held], kind)
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):  # Their text may hold escapes.
        known = dict(zip(as_text(like), like.to_pylist(), strict=True))
        return pa.array([known.get(text, text.encode()) for text in texts], kind)
    if pa.types.is_integer(kind):
        return pa.array([round(Decimal(text)) for text in texts], kind)
    return pa.array(texts, pa.string()).cast(kind)


def _with_categories(column: Any, rows: NDArray[np.intp], texts: list[str]) -> Any:
    """The categories keep their order, and new ones follow."""
    known = as_text(column.dictionary)
    new = sorted(set(texts).difference(known))
    number_of = {text: number for number, text in enumerate(known + new)}
    indices = _replaced(column.indices, rows, pa.array(map(number_of.get, texts), column.type.index_type))
    dictionary = pa.concat_arrays([column.dictionary, _from_text(new, column.dictionary)])
    return pa.DictionaryArray.from_arrays(indices, dictionary, ordered=column.type.ordered)


def _replaced(column: Any, rows: NDArray[np.intp], new: Any) -> Any:
    if pa.types.is_string_view(kind := column.type):  # Arrow cannot take from these.
        return _replaced(column.cast(pa.large_string()), rows, new.cast(pa.large_string())).cast(kind)
    order = np.arange(len(column))
    order[rows] = len(column) + np.arange(len(rows))
    return pa.concat_arrays([column, new]).take(from_numbers(order))


def with_fills(column: Any, rows: NDArray[np.intp], numbers: Values, words: Cells, name: str) -> Any:
    """`words` are None for a number, and otherwise a category's text or a vector's new elements."""
    kind, listed = column.type, words.tolist()
    try:
        if is_numeric(kind) and not any(listed):
            return _replaced(column, rows, from_numbers(as_type(numbers, np.dtype(kind.to_pandas_dtype()))))
        if listed and isinstance(listed[0], list):
            pairs = zip(column.take(from_numbers(rows)).to_pylist(), listed, strict=True)
            vectors = [
                [a if b is None else b for a, b in zip(old or new, new, strict=True)] for old, new in pairs
            ]
            return _replaced(column, rows, pa.array(vectors, kind))
        texts = [
            word or text
            for word, text in zip(listed, format_cells(np.ascontiguousarray(numbers)), strict=True)
        ]
        if pa.types.is_dictionary(kind):
            return _with_categories(column, rows, texts)
        return _replaced(column, rows, _from_text(texts, column))
    except (pa.ArrowException, ArithmeticError) as error:
        raise ValueError(f"{name} is of type {kind}, which cannot hold its fills; write .csv") from error
