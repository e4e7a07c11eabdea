"""`lingauss calibrate`."""

import math
from typing import TYPE_CHECKING, Annotated

import typer

from ..._data import ReadOptions
from .._console import Model, ModelOutput, Threads, note, warn_all, working
from ..flags.score_files import SameKey, ScoreColumn, ScoreReading, TargetColumn, require_both_classes
from ..flags.sessions import SessionColumn, SessionFiles, Sessions
from ..flags.sides import ENROLL, TEST, EnrollCounts, EnrollLabels, EnrollSets, SetColumn, Sides, TestLabels
from ..flags.tables import reads_data
from ..flags.trials import KeyStyle, ListFormat, SkipUnmatched, TrialKeys, Trials, trial_list

if TYPE_CHECKING:
    from ... import _core


def _own_scores(
    saved: "_core.SavedModel",
    sides: Sides,
    reading: ScoreReading,
    options: ReadOptions,
    execution: "_core.Execution",
) -> "_core.LabelledScores":
    from ... import _core

    first, second = sides.read(saved, saved.verifier(), options, execution)
    labelled: _core.LabelledScores
    if reading.trials is None:
        labelled = _core.score_by_same_name(*first, *second, execution)
    else:
        flags = reading.trial_format, reading.trial_keys, reading.skip_missing
        with trial_list(reading.trials, *flags, options) as listed:
            labelled = _core.score_labelled_trials(*first, *second, listed, execution)
    warn_all(labelled.warnings)
    require_both_classes(labelled.is_target, reading.trials or "the pairing of equal keys")
    return labelled


@reads_data
def calibrate(
    model: Model,
    output: ModelOutput,
    read_options: ReadOptions,
    scores: Annotated[
        str | None,
        typer.Argument(
            metavar="SCORES", help="In place of --enroll and --test: scores that this very model gave."
        ),
    ] = None,
    enroll: Annotated[list[str] | None, ENROLL] = None,
    test: Annotated[list[str] | None, TEST] = None,
    trials: Trials = None,
    same_key: SameKey = False,
    label_column: SetColumn = None,
    enroll_labels: EnrollLabels = None,
    spk2utt: EnrollSets = None,
    num_utts: EnrollCounts = None,
    test_labels: TestLabels = None,
    sessions: SessionFiles = None,
    session_column: SessionColumn = None,
    score_column: ScoreColumn = None,
    target_column: TargetColumn = None,
    raw: Annotated[bool, typer.Option("--raw", help="SCORES came from 'score --raw'.")] = False,
    skip_missing: SkipUnmatched = False,
    trial_format: ListFormat = None,
    trial_keys: KeyStyle = TrialKeys.typed,
    threads: Threads = None,
) -> None:
    """Refit a model's calibration and bounds on your own trials.

    It scores them itself, from --enroll and --test.
    """
    reading = ScoreReading(
        score_column,
        trial_keys,
        skip_missing,
        read_options.encoding,
        trials,
        same_key,
        target_column,
        trial_format,
    )
    of_sets = label_column, enroll_labels, spk2utt, num_utts, test_labels
    sides = Sides(
        enroll or [], test or [], *of_sets, Sessions.of_sides(sessions, session_column), skip_missing
    )
    if scores is not None:
        if any((enroll, test, *of_sets, sessions, session_column)) or read_options != reading.options:
            raise typer.BadParameter(
                "give SCORES, or --enroll and --test with the flags that describe them, but not both"
            )
    elif not (enroll and test and (trials is not None or same_key)):
        raise typer.BadParameter("give --enroll and --test, with --trials or --same-key; or else SCORES")
    elif raw or score_column:
        raise typer.BadParameter("it describes SCORES", param_hint="--raw" if raw else "--score-column")
    elif same_key and sides.are_one:
        reason = (
            "each target would compare a sample with itself. Give two sides that share no rows, or --trials"
        )
        raise typer.BadParameter(reason, param_hint="--same-key")
    from ... import _core
    from ..._bridge import fitting
    from ..._bridge.trials import as_calibration_trials

    saved = _core.load_model(model)
    scorer = saved.verifier().raw() if raw else saved.verifier()
    with working(threads) as execution:
        if scores is None:
            labelled = _own_scores(saved, sides, reading, read_options, execution)
        else:
            labelled = reading.read_labelled(scores, execution)
    if labelled.normalized or labelled.bounded:
        kind, other = (
            ("normalised", "; 'fit calibrator' takes these") if labelled.normalized else ("bounded", "")
        )
        raise ValueError(
            f"{scores} holds {kind} scores, which are not the model's own. Give --enroll and --test{other}"
        )
    verifier = scorer.recalibrate(*as_calibration_trials(labelled.scores, labelled.is_target))
    fitting.with_model(saved, verifier).save(output)
    calibration = verifier.calibration
    slope, offset = calibration.line
    low, high = (bound / math.log(10) for bound in calibration.bounds or (0, 0))
    note(f"a score is now {slope:.6g} times the {'curved ' * bool(calibration.curve)}raw score {offset:+.6g}")
    note(f"these trials support log10 ratios from {low:.2f} to {high:.2f}")
