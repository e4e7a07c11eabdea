"""Which of an imputer's columns are categories, and which it passes through. The library sees only numbers.

Data frames and files share this, so that a model fitted on one takes the other.
"""

import json
import numbers
import re
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from .. import _core
from .._messages import Message, option
from .arrays import Rows
from .spellings import warn_of_twins

KEY = "coding"

#: With more, a column costs more than it tells. missForest stops at 53.
_MOST_CATEGORIES = 50
#: Text of which this share is distinct names its rows, if there are enough to tell.
_DISTINCT_SHARE_OF_NAMES = 0.75
_FEWEST_NAMES = 6
_DATE_OR_TIME = re.compile(r"\d{4}[-/]\d\d?[-/]\d|\d\d?[-/.]\d\d?[-/.]\d\d|\d\d?:\d\d(:|$)")
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


def spelling_of(cell: Any) -> str:
    """One text for a category, whether it comes as 4, 4.0 or "4.0", or as True or "TRUE"."""
    text = str(cell)
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1]
    return text.lower() if text.lower() in ("true", "false") else text


class Categories:
    """A column's categories, numbered in order of first appearance."""

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self.values: list[Any] = []
        self._numbers: dict[str, int] = {}
        self.encode(list(values), learn=True)

    def encode(self, cells: Sequence[Any], *, learn: bool) -> Rows:
        """None is a gap. Without `learn`, a new category is -1."""
        codes = {cell: self._number(cell, learn) for cell in dict.fromkeys(cells) if cell is not None}
        return np.array([codes.get(cell, np.nan) for cell in cells], np.float64)

    def first_unknown(self, cells: Iterable[Any]) -> Any:
        return next((cell for cell in cells if cell is not None and self._number(cell, False) < 0), None)

    def decode(self, codes: Rows) -> list[Any]:
        return [None if code != code else self.values[int(code)] for code in codes.tolist()]

    def _number(self, cell: Any, learn: bool) -> int:
        if (spelling := spelling_of(cell)) not in self._numbers and learn:
            self.values.append(cell if isinstance(cell, str | int | float) else str(cell))
            self._numbers[spelling] = len(self._numbers)
        return self._numbers.get(spelling, -1)


def warn_of_new_category(name: str, cell: Any) -> None:
    message = (
        f"column {name!r} holds {cell!r}, a category that the fit did not see. It is kept, and not used to "
        "fill other cells"
    )
    warnings.warn(message, stacklevel=1)


def _names_rows(cells: Sequence[Any]) -> bool:
    distinct = len(set(cells))
    is_mostly_distinct = distinct >= _FEWEST_NAMES and distinct > _DISTINCT_SHARE_OF_NAMES * len(cells)
    return distinct > _MOST_CATEGORIES or is_mostly_distinct


@dataclass
class TableCoding:
    """Columns go by their names, or without names by their positions as text."""

    #: The names or positions that the user says are categories.
    asked: Collection[Any] = ()
    #: Every column, in order. Empty until the first rows have been seen.
    inputs: list[str] = field(default_factory=list)
    categories: dict[str, Categories] = field(default_factory=dict)
    #: Dates, identifiers and free text, which are no part of the model.
    passed: list[str] = field(default_factory=list)

    @classmethod
    def asking_for(cls, categorical: Any) -> Self:
        if isinstance(categorical, str) and categorical == "auto":
            return cls()
        is_list = isinstance(categorical, Iterable) and not isinstance(categorical, str)
        if not is_list or any(isinstance(column, bool | np.bool_) for column in categorical):
            raise ValueError(
                f"categorical is {categorical!r}; it must be 'auto', or columns' names or positions"
            )
        return cls(list(categorical))

    @classmethod
    def of(cls, saved: _core.SavedModel) -> Self | None:
        """None for a model of another kind."""
        if saved.estimator != "Imputer":
            return None
        facts = json.loads(saved.options).get(KEY) or {}
        try:
            inputs = facts.get("inputs") or saved.columns or list(map(str, range(saved.model.columns)))
            categories = {name: Categories(values) for name, values in facts.get("categories", {}).items()}
            coding = cls((), list(inputs), categories, list(facts.get("passed", ())))
            if len(coding.modelled) == saved.model.columns:
                return coding
        except (AttributeError, TypeError):
            pass
        raise ValueError("the model's record of its columns is damaged")

    def as_options(self) -> dict[str, Any]:
        categories = {name: found.values for name, found in self.categories.items()}
        facts = {"categories": categories, "passed": self.passed, "inputs": self.passed and self.inputs}
        facts = {name: value for name, value in facts.items() if value}
        return {KEY: facts} if facts else {}

    def check_spellings(self) -> None:
        for name, found in self.categories.items():
            warn_of_twins(map(str, found.values), f"column {name!r}", "categories")

    @property
    def modelled(self) -> list[str]:
        passed = set(self.passed)
        return [name for name in self.inputs if name not in passed]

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
        text: Mapping[int, Sequence[Any]],
        others: Collection[int] = (),
        headings: Sequence[str] | None = None,
    ) -> None:
        """From the first rows: the cells of each column of text, and the columns that are neither it nor numbers.

        `headings` are what the user calls the columns, where that is not `names`.
        """
        self.inputs = list(names)
        position_of: dict[Any, int] = {heading: column for column, heading in enumerate(headings or names)}
        asked = set()
        for column in self.asked:
            is_position = isinstance(column, numbers.Integral) and 0 <= int(column) < len(names)
            if not is_position and column not in position_of:
                raise ValueError(
                    Message(
                        option("categorical"), f" names {column!r}, which is not among the columns in use"
                    )
                )
            asked.add(int(column) if is_position else position_of[column])
        for column in sorted({*asked, *text, *others}):
            name, cells = names[column], [cell for cell in text.get(column, ()) if cell is not None]
            if column in asked:
                self.categories[name] = Categories()
            elif column in others or (cells and all(_DATE_OR_TIME.match(str(cell)) for cell in set(cells))):
                self.passed.append(name)
            elif cells and not _names_rows(cells):
                self.categories[name] = Categories()
            else:
                self.passed.append(name)
                if len(cells) < len(text[column]):
                    reason = f"has {len(set(cells)):,} different texts, too many for categories"
                    advice = Message("; name it in ", option("categorical"), " to fill them") if cells else ""
                    message = f"column {name!r} {reason if cells else 'is empty'}, so its gaps stay"
                    warnings.warn(Message(message, advice), stacklevel=1)
        if not self.modelled:
            raise ValueError("no column holds numbers or categories, so there is nothing to fill")
