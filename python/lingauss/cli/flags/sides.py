"""The flags that give the two sides of trials, and the reading of them as sets."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import typer

from ..._data import ReadOptions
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

    def read(
        self,
        saved: "_core.SavedModel",
        verifier: "_core.Verifier",
        options: ReadOptions,
        execution: "_core.Execution",
    ) -> tuple["NamedSets", "NamedSets"]:
        """The enrolment sets the precision. Where the sides are one, so are the results."""
        from ..inputs.lists import read_counts
        from ..inputs.rows import Labelling, read_sets, source_for
        from ..inputs.sessions import read_sessions

        options = self.sessions[0].set_aside(
            replace(options, label_column=self.label_column, allow_unlabelled=True)
        )
        single_pass = self.sessions[0].file is None
        counts = None if self.num_utts is None else read_counts(self.num_utts, options)
        source = source_for(saved, self.enroll, options, single_pass=single_pass)
        labelling = Labelling(self.enroll_labels, self.spk2utt, self.skip_missing)
        sessions = read_sessions(source, self.sessions[0])
        first = read_sets(verifier, source, labelling, execution, counts=counts, sessions=sessions)
        if self.are_one:
            return first, first
        source = source_for(saved, self.test, options, single_pass=single_pass)
        labelling = Labelling(self.test_labels, None, self.skip_missing)
        sessions = read_sessions(source, self.sessions[1])
        return first, read_sets(
            verifier, source, labelling, execution, float32=first[0].float32, sessions=sessions
        )
