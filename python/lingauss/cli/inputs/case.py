"""From the files of `lingauss explain` to the case that it reports."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ... import _core
from ..._bridge.arrays import Indices, LabelNumbers, Rows
from ..._bridge.case import Case, CaseSide
from ..._bridge.explanation import explanation_of
from ..._data import ReadOptions
from ..._data.paths import file_names
from ..._messages import Message
from ..flags.sessions import Sessions
from .rows import LabelledBlocks, Labelling, sessions_of, source_for
from .sessions import read_sessions


@dataclass(frozen=True)
class SampleSet:
    name: str
    files: str
    rows: Rows
    sessions: Indices | None
    keys: list[str]
    #: Each row's file and key, for messages.
    places: list[str]


def read_set(
    saved: _core.SavedModel,
    paths: Sequence[str],
    options: ReadOptions,
    labels: str | None,
    sessions: Sessions,
    name: str | None,
) -> SampleSet:
    """The rows with this label, or this key if they have no labels. With no name, all of them."""
    source = source_for(saved, paths, options, single_pass=False)
    files, all_sessions = ", ".join(paths), read_sessions(source, sessions)
    blocks = LabelledBlocks(source, Labelling(labels))
    is_labelled = sum(len(sets) for _, sets in blocks) > 0
    names = blocks.grouper.names.tolist()
    if name is None and is_labelled:
        if len(names) > 1:
            raise ValueError(f"{files} has {len(names):,} labels. --pair A B says which two to compare")
        name = names[0]
    if name is not None and name not in names:
        raise ValueError(f"{files} has no {'label' if is_labelled else 'key'} {name!r}")

    wanted = None if name is None else names.index(name)
    rows, own_sessions, keys, places = [], [], [], []
    for block, sets in LabelledBlocks(source, Labelling(labels)):
        numbers = sets if is_labelled else np.arange(block.first_row, block.first_row + len(block.values))
        is_taken = np.ones(len(numbers), bool) if wanted is None else numbers == wanted
        rows.append(block.values[is_taken])
        if all_sessions is not None:
            own_sessions.append(sessions_of(block, np.where(is_taken, 0, -1), all_sessions)[is_taken])
        for row in np.flatnonzero(is_taken).tolist():
            keys.append(block.keys[row])
            places.append(replace(block, path=file_names(block.path)).place_of(row))
    numbered = LabelNumbers()(np.concatenate(own_sessions)) if own_sessions else None
    whole = file_names(*paths)
    return SampleSet(whole if name is None else name, whole, np.concatenate(rows), numbered, keys, places)


def examine(
    model: str, saved: _core.SavedModel, known: SampleSet, questioned: SampleSet, execution: _core.Execution
) -> Case:
    def with_place(message: object) -> str:
        sides = {"enroll": known, "test": questioned}
        return Message(message).naming_rows(
            lambda row: sides[row.name].places[row.number] if row.name else None
        )

    gathered = _core.Warnings()
    try:
        own = _core.explain(
            saved.verifier(),
            known.rows,
            questioned.rows,
            known.sessions,
            questioned.sessions,
            execution,
            gathered,
        )
    except ValueError as error:
        raise ValueError(with_place(error)) from None
    enroll = CaseSide(
        known.name, known.files, known.keys, own.enroll_p_values, own.enroll_homogeneity, own.enroll_checks
    )
    test = CaseSide(
        questioned.name,
        questioned.files,
        questioned.keys,
        own.test_p_values,
        own.test_homogeneity,
        own.test_checks,
    )

    def with_keys(text: object, side: SampleSet) -> str:
        return Message(text).naming_rows(lambda row: repr(side.keys[row.number]))

    def cautions_of(part: _core.Explanation) -> list[str]:
        checks = (part.enroll_checks, known), (part.test_checks, questioned)
        return [with_keys(text, side) for own, side in checks for text in own.cautions]

    # A file of an earlier release need not be what saving it again would write.
    checksum = hashlib.sha256(Path(model).read_bytes()).hexdigest() if Path(model).is_file() else None
    found = explanation_of(saved, own, checksum, cautions_of)
    of_rows = list(map(with_place, gathered.messages(saved.columns)))
    return Case(
        found,
        enroll,
        test,
        saved.columns or [f"column {number}" for number in range(saved.model.columns)],
        model,
        saved.summary,
        warnings=[*of_rows, *found.cautions],
        open_warnings=[*of_rows, *dict.fromkeys(text for group in found.groups for text in group.cautions)],
    )
