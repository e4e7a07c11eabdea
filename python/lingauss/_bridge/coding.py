"""An imputer's columns on their way to the library's schema, which decides their kinds and numbers their categories.

Data frames and files share this. include/lingauss/table_schema.h describes the schema.
"""

import numbers
import warnings
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from .. import _core
from .._messages import Message, option
from .arrays import Rows
from .spellings import folded


def cell_value(cell: Any) -> bool | int | float | str:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    is_exact = isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 2**63)
    return cell if is_exact else str(cell)


def warn_of(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=1)


class Categories:
    """One column's categories in a schema."""

    def __init__(self, schema: _core.TableSchema, name: str) -> None:
        self._schema, self._name = schema, name

    @property
    def values(self) -> list[Any]:
        return self._schema.categories(self._name)

    def encode(self, cells: Sequence[Any], *, learn: bool, warn: bool = True) -> Rows:
        """None and blank text are gaps. Without `learn`, a new category is -1."""
        distinct = [cell for cell in dict.fromkeys(cells) if cell is not None]
        values = list(map(cell_value, distinct))
        found, said = (
            (self._schema.learn(self._name, values), []) if learn else self._schema.encode(self._name, values)
        )
        warn_of(said if warn else ())
        codes = dict(zip(distinct, found, strict=True))
        return np.array([codes.get(cell, np.nan) for cell in cells], np.float64)

    def decode(self, codes: Rows) -> list[Any]:
        values = self.values
        return [None if code != code else values[int(code)] for code in codes.tolist()]


class TableCoding:
    """Columns go by their names, or without names by their positions as text."""

    def __init__(self, asked: Collection[Any] = (), schema: _core.TableSchema | None = None) -> None:
        #: The names or positions that the user says are categories.
        self.asked = asked
        #: What the user says of `groups` and `time`.
        self.asked_keys: Mapping[str, Any] = {}
        self._read(schema or _core.TableSchema())

    def _read(self, schema: _core.TableSchema) -> None:
        """`inputs` is empty until the first rows have been seen."""
        self.schema, self.inputs, self.passed, self.modelled = (
            schema,
            schema.inputs,
            schema.passed,
            schema.modelled,
        )
        names = (self.modelled[column] for column in schema.categorical_columns)
        self.categories = {name: Categories(schema, name) for name in names}

    @property
    def keys(self) -> list[_core.KeyColumn]:
        return self.schema.keys

    @classmethod
    def asking_for(cls, parameters: Mapping[str, Any]) -> Self:
        """Of an imputer with these parameters."""
        coding = cls(cls._listed(parameters["categorical"]))
        coding.asked_keys = {name: parameters[name] for name in ("groups", "time")}
        return coding

    @staticmethod
    def _listed(categorical: Any) -> list[Any]:
        if isinstance(categorical, str) and categorical == "auto":
            return []
        is_list = isinstance(categorical, Iterable) and not isinstance(categorical, str)
        if not is_list or any(isinstance(column, bool | np.bool_) for column in categorical):
            raise ValueError(
                f"categorical is {categorical!r}; it must be 'auto', or columns' names or positions"
            )
        return list(categorical)

    @classmethod
    def of(cls, saved: _core.SavedModel) -> Self | None:
        """None for a model of another kind. It has a copy of the schema, since a reader adds to the categories."""
        return cls((), _core.TableSchema(saved.schema)) if saved.estimator == "Imputer" else None

    def check_spellings(self) -> None:
        warn_of(self.schema.spelling_warnings(folded))

    def of_modelled(self, values: Sequence[Any], what: str) -> list[Any]:
        """`values` has one for each column, of which those that pass through are dropped."""
        if len(values) != len(self.inputs):
            raise ValueError(f"{what} has {len(values)} values, and the table {len(self.inputs)} columns")
        by_name = dict(zip(self.inputs, values, strict=True))
        return [by_name[name] for name in self.modelled]

    def categories_in(self, names: Sequence[str]) -> dict[int, Categories]:
        return {column: self.categories[name] for column, name in enumerate(names) if name in self.categories}

    def settle(
        self,
        names: Sequence[str],
        cells: Mapping[int, Sequence[Any]],
        types: Mapping[int, _core.ColumnType] | None = None,
        headings: Sequence[str] | None = None,
        index: Sequence[str] = (),
    ) -> None:
        """From the first rows' cells of each column that may hold anything but numbers, and its type if it has one.

        Of an ordered column, the cells are its levels. `headings` are what the user calls the columns, where that
        is not `names`. Those of the `index` follow them, and can only relate the rows.
        """
        types = dict.fromkeys(cells, _core.ColumnType.cells) | dict(types or {})
        position_of: dict[Any, int] = {heading: column for column, heading in enumerate(headings or names)}

        def find(name: str, column: Any) -> int:
            if (
                isinstance(column, numbers.Integral)
                and not isinstance(column, bool)
                and 0 <= int(column) < len(names)
            ):
                return int(column)
            if isinstance(column, bool) or not isinstance(column, Hashable) or column not in position_of:
                raise ValueError(
                    Message(option(name), f" names {column!r}, which is not among the columns in use")
                )
            return position_of[column]

        def find_key(name: str) -> int | None:
            if isinstance(column := self.asked_keys.get(name), str) and column == "auto":
                return None
            return -1 if column is None else find(name, column)

        for column in self.asked:
            if types.get(position := find("categorical", column)) != _core.ColumnType.ordered:
                types[position] = _core.ColumnType.asked
        position_of = {level: len(names) + place for place, level in enumerate(index)} | position_of
        columns = []
        for column, kind in sorted(types.items()):
            counts = Counter(cells.get(column, ()))
            gaps = counts.pop(None, 0)
            columns.append(
                _core.ColumnCells(column, kind, list(map(cell_value, counts)), list(counts.values()), gaps)
            )
        self.schema.inputs = list(names)
        warn_of(self.schema.decide_kinds_and_keys(columns, find_key("groups"), find_key("time"), list(index)))
        self._read(self.schema)
