"""The flags that give the two sides of trials, and the reading of them as sets."""

import filecmp
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..._data import ReadOptions
from ..._data.paths import files_of, is_scp, split_member
from .._console import warn_all
from .sessions import Sessions

if TYPE_CHECKING:
    from ... import _core

    NamedSets = tuple[_core.Sets, _core.RowGrouper]

ENROLL = typer.Option(metavar="DATA", help="The enrolment side. May repeat.")
TEST = typer.Option(metavar="DATA", help="The test side. May repeat.")
SetColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="On both sides, rows that share this label are one set.")
]
EnrollLabels = Annotated[str | None, typer.Option(metavar="FILE", help="Labels of the enrolment rows.")]
EnrollSets = Annotated[str | None, typer.Option("--spk2utt", metavar="FILE", help="The enrolment's sets.")]
EnrollCounts = Annotated[
    str | None, typer.Option(metavar="FILE", help="How many samples each enrolment vector is the average of.")
]
TestLabels = Annotated[str | None, typer.Option(metavar="FILE", help="Labels of the test rows.")]


def halves_of(
    shared: "_core.SharedRows", grouper: "_core.RowGrouper", execution: "_core.Execution"
) -> tuple["NamedSets", "NamedSets"]:
    """Two sides that share no row, of the sets that `grouper` names."""
    from ... import _core

    first, second, kept = shared.halves(execution)
    names, named = grouper.names, _core.RowGrouper()
    named.assign(_core.Keys(names[number] for number in kept), None)
    if lone := len(names) - len(kept):
        warn_all([f"Left out {lone:,} of the {len(names):,} sets, since one row has no halves."])
    return (first, named), (second, named)


def _hold_the_same_rows(first: str, second: str) -> bool:
    """Whether two DATA arguments name one file, by any path, or a file and its copy."""
    if first == second:
        return True
    if (is_scp(first), split_member(first)[1]) != (is_scp(second), split_member(second)[1]):
        return False
    one, other = (Path(files_of(path)[0]) for path in (first, second))
    with suppress(OSError):  # A command is no file, and the readers report one that is missing.
        return one.samefile(other) or filecmp.cmp(one, other, shallow=False)
    return False


@dataclass(frozen=True)
class Sides:
    enroll: list[str]
    test: list[str]
    label_column: str | None
    enroll_labels: str | None
    spk2utt: str | None
    num_utts: str | None
    test_labels: str | None
    #: Of the enrolment, then of the test side.
    sessions: tuple[Sessions, Sessions]
    skip_missing: bool

    def __post_init__(self) -> None:
        if sum(given is not None for given in (self.enroll_labels, self.spk2utt, self.num_utts)) > 1:
            raise typer.BadParameter("give at most one of --enroll-labels, --spk2utt and --num-utts")

    @property
    def are_one(self) -> bool:
        enrolment = self.enroll, self.enroll_labels, self.spk2utt, self.num_utts, self.sessions[0]
        return enrolment == (self.test, self.test_labels, None, None, self.sessions[1])

    @cached_property
    def have_the_same_rows(self) -> bool:
        return len(self.enroll) == len(self.test) and all(map(_hold_the_same_rows, self.enroll, self.test))

    @property
    def may_share_rows(self) -> bool:
        """Whether labels form sets of rows that both sides hold."""
        labels = self.label_column, self.enroll_labels, self.spk2utt, self.test_labels
        return (
            any(given is not None for given in labels) and self.num_utts is None and self.have_the_same_rows
        )

    def read(
        self,
        saved: "_core.SavedModel",
        verifier: "_core.Verifier",
        options: ReadOptions,
        execution: "_core.Execution",
    ) -> tuple["NamedSets", "NamedSets", "_core.SharedRows | None"]:
        """The enrolment sets the precision. Where the sides are one, so are their sets.

        The last result is for sets that labels make of the same rows.
        """
        import numpy as np

        from ... import _core
        from ..inputs.lists import read_counts
        from ..inputs.rows import Labelling, RowRecord, read_sets, source_for
        from ..inputs.sessions import read_sessions

        options = self.sessions[0].set_aside(
            replace(options, label_column=self.label_column, allow_unlabelled=True)
        )
        single_pass = self.sessions[0].file is None
        counts = None if self.num_utts is None else read_counts(self.num_utts, options)
        source = source_for(saved, self.enroll, options, single_pass=single_pass)
        labelling = Labelling(self.enroll_labels, self.spk2utt, self.skip_missing)
        sessions = test_sessions = read_sessions(source, self.sessions[0])
        record = test_record = RowRecord(keeps_values=True) if self.may_share_rows else None
        first = second = read_sets(
            verifier, source, labelling, execution, counts=counts, sessions=sessions, record=record
        )
        if not self.are_one:
            source = source_for(saved, self.test, options, single_pass=single_pass)
            labelling = Labelling(self.test_labels, None, self.skip_missing)
            test_sessions = read_sessions(source, self.sessions[1])
            test_record = RowRecord(keeps_values=False) if self.may_share_rows else None
            second = read_sets(
                verifier,
                source,
                labelling,
                execution,
                float32=first[0].float32,
                sessions=test_sessions,
                record=test_record,
            )
        if record is None or test_record is None:
            return first, second, None
        rows, sets, test_sets = map(np.concatenate, (record.values, record.sets, test_record.sets))
        return first, second, _core.SharedRows(first[0], rows, sets, sessions, test_sets, test_sessions)
