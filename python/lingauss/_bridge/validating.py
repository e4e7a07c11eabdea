"""Nested cross-validation, and what a model records of it. The command line shares this, so it needs no scikit-learn."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._messages import Message

if TYPE_CHECKING:
    from .. import _core
    from .arrays import Indices

#: The key of a `ValidationRecord` among a model's options.
KEY = "validation"


def in_whole(message: object, rows: "Indices") -> Message:
    """For a message about a part of a table, which has these `rows` of the whole."""
    parts = list(Message(message).parts)
    for place, part in enumerate(parts):
        if part.kind == "row" and 0 <= part.number < len(rows):
            number = int(rows[part.number])
            parts[place] = part._replace(text=f"row {number}", number=number)
    return Message(*parts)


def fit_folds(
    design: "_core.ValidationDesign", fit: Callable[["Indices"], tuple["_core.Verifier", Iterable[object]]]
) -> tuple[list["_core.Verifier"], list[Message]]:
    """`fit` takes the positions of a fold's training rows. It gives a model and its warnings, and so does this."""
    verifiers = []
    folds_of: dict[Message, list[str]] = {}
    for fold in range(design.folds):
        rows = design.training_rows(fold)
        try:
            verifier, messages = fit(rows)
        except ValueError as error:
            raise ValueError(in_whole(error, rows)) from None
        verifiers.append(verifier)
        for message in messages:
            folds_of.setdefault(in_whole(message, rows), []).append(str(fold + 1))
    return verifiers, [
        Message(f"In fold{'s' * (len(folds) > 1)} {', '.join(folds)}: ", message)
        for message, folds in folds_of.items()
    ]


@dataclass(frozen=True)
class ValidationRecord:
    """What `lingauss validate` found of the method that made a model."""

    data: str
    #: Of the values, labels and sessions as they were read.
    data_checksum: str
    n_sources: int
    n_folds: int
    #: The mean number of rows in a known and in a questioned set.
    enroll_size: float
    test_size: float
    eer: float
    cllr: float

    @classmethod
    def of(cls, saved: "_core.SavedModel") -> "ValidationRecord | None":
        try:
            facts = json.loads(saved.options).get(KEY)
            return facts and cls(**{name: kind(facts[name]) for name, kind in cls.__annotations__.items()})
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"the model's record of its validation is damaged: {error}") from None

    @property
    def trials(self) -> str:
        return f"{self.n_sources:,} sources of {self.data}, with sets of {self.enroll_size:.3g} against {self.test_size:.3g}"
