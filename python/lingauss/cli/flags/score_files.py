"""The flags that say how to read scores and their labels, and the reading itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from ..._data import ReadOptions
from .._console import warn_all
from .tables import reads_data
from .trials import TrialFormat, TrialKeys, trial_list

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ... import _core

Systems = Annotated[
    list[str],
    typer.Argument(
        metavar="SCORES...", help="'enroll test score [label]' lines, or any table. One for each system."
    ),
]
SameKey = Annotated[bool, typer.Option("--same-key", help="Trials whose two keys are equal are the targets.")]
ScoreColumn = Annotated[
    str | None, typer.Option(metavar="C", help="The column of scores: a name, or a number from 1.")
]
TargetColumn = Annotated[
    str | None,
    typer.Option(metavar="C", help="The column of labels, such as target and nontarget, or 1 and 0."),
]
SkipUnscored = Annotated[bool, typer.Option("--skip-missing", help="Leave out trials that have no score.")]
reads_scores = partial(reads_data, only=("skip_rows", "sheet", "encoding", "delimiter", "decimal"))


@dataclass(frozen=True)
class ScoreReading:
    """The labels are in a list of trials, in the keys, or else in the scores' own file."""

    score_column: str | None
    trial_keys: TrialKeys
    skip_missing: bool
    table: ReadOptions
    trials: str | None = None
    same_key: bool = False
    target_column: str | None = None
    trial_format: TrialFormat | None = None
    allow_infinite: bool = False
    #: Where the sources are in a data table.
    label_column: str | None = None
    key_column: str | None = None

    def __post_init__(self) -> None:
        if (self.trials is not None) + self.same_key + (self.target_column is not None) > 1:
            raise typer.BadParameter("give only one of --trials, --same-key and --target-column")

    @property
    def options(self) -> ReadOptions:
        """For the other files. The rest of `table` concerns the scores alone."""
        return ReadOptions(encoding=self.table.encoding)

    @property
    def source_options(self) -> ReadOptions:
        return replace(self.options, label_column=self.label_column, key_column=self.key_column)

    @property
    def kaldi_keys(self) -> bool:
        return self.trial_keys == TrialKeys.kaldi

    @contextmanager
    def open(self, path: str, *, keeps_keys: bool = False) -> Iterator["_core.ScoreFile"]:
        from ... import _core
        from ..inputs.lists import score_file

        has_other_labels = self.trials is not None or self.same_key
        with score_file(
            path,
            self.table,
            (self.score_column, self.target_column),
            wants_labels=not has_other_labels,
            wants_keys=keeps_keys or has_other_labels,
        ) as file:
            yield _core.ScoreFile(file, self.allow_infinite, keeps_keys)

    def read(self, scores: "_core.ScoreFile", execution: "_core.Execution") -> "_core.LabelledScores | None":
        """As `_core.read_labelled_scores`, where nothing gives the labels."""
        from ... import _core

        labelled: _core.LabelledScores | None
        if self.trials is not None:
            flags = self.trial_format, self.trial_keys, self.skip_missing
            with trial_list(self.trials, *flags, self.options) as trials:
                labelled = _core.read_scores_of_trials(scores, trials, execution)
        elif self.same_key:
            labelled = _core.read_scores_by_same_key(scores, self.kaldi_keys, execution)
        else:
            labelled = _core.read_labelled_scores(scores, self.kaldi_keys, execution)
        warn_all(labelled.warnings if labelled else ())
        return labelled

    def read_labelled(
        self, path: str, execution: "_core.Execution", *, keeps_keys: bool = False
    ) -> "_core.LabelledScores":
        with self.open(path, keeps_keys=keeps_keys) as scores:
            labelled = self.read(scores, execution)
        if labelled is None or len(labelled.is_target) == 0:
            raise unlabelled(path)
        require_both_classes(labelled.is_target, self.trials or path)
        return labelled


def unlabelled(path: str) -> typer.BadParameter:
    return typer.BadParameter(
        f"which trials of {path} are targets? Give --trials, --same-key or --target-column"
    )


def require_both_classes(is_target: "NDArray[np.bool_]", name: str) -> None:
    if is_target.all() or not is_target.any():
        lacking = "non-targets" if is_target.any() else "targets"
        advice = ". No set is scored against itself: with one labelled file, use `lingauss validate`, or score with --halves"
        raise ValueError(
            f"{name} has no {lacking}; both targets and non-targets are needed{'' if is_target.any() else advice}"
        )
