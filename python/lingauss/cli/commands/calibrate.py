"""`lingauss calibrate`."""

import math
from typing import Annotated

import typer

from ..._data import ReadOptions
from .._console import Model, ModelOutput, Threads, note, warn_all, working
from ..flags.score_files import SameKey, require_both_classes
from ..flags.sessions import SessionColumn, SessionFiles, Sessions
from ..flags.sides import (
    ENROLL,
    TEST,
    EnrollCounts,
    EnrollLabels,
    EnrollSets,
    SetColumn,
    Sides,
    TestLabels,
    halves_of,
)
from ..flags.tables import reads_data
from ..flags.trials import KeyStyle, ListFormat, SkipUnmatched, TrialKeys, Trials, trial_list


@reads_data
def calibrate(
    model: Model,
    output: ModelOutput,
    read_options: ReadOptions,
    enroll: Annotated[list[str], ENROLL],
    test: Annotated[list[str], TEST],
    trials: Trials = None,
    same_key: SameKey = False,
    label_column: SetColumn = None,
    enroll_labels: EnrollLabels = None,
    spk2utt: EnrollSets = None,
    num_utts: EnrollCounts = None,
    test_labels: TestLabels = None,
    sessions: SessionFiles = None,
    session_column: SessionColumn = None,
    skip_missing: SkipUnmatched = False,
    trial_format: ListFormat = None,
    trial_keys: KeyStyle = TrialKeys.typed,
    threads: Threads = None,
) -> None:
    """Refit a model's calibration and bounds on your own trials.

    It scores them itself, from --enroll and --test.
    """
    of_sets = label_column, enroll_labels, spk2utt, num_utts, test_labels
    sides = Sides(enroll, test, *of_sets, Sessions.of_sides(sessions, session_column), skip_missing)
    if same_key == (trials is not None):
        raise typer.BadParameter("give either --trials or --same-key")
    if same_key and sides.have_the_same_rows and not sides.may_share_rows:
        reason = "each target would compare a sample with itself. Give the rows' labels, two sides that share no rows, or --trials"
        raise typer.BadParameter(reason, param_hint="--same-key")
    from ... import _core
    from ..._bridge import fitting
    from ..._bridge.trials import as_calibration_trials

    saved = _core.load_model(model)
    verifier = saved.verifier()
    with working(threads) as execution:
        first, second, shared = sides.read(saved, verifier, read_options, execution)
        if trials is None:
            if shared and not shared.empty:
                first, second = halves_of(shared, first[1], execution)
                note(
                    "both sides are the same sets, so each one's first half is compared with each one's second"
                )
            labelled = _core.score_by_same_name(*first, *second, execution)
        else:
            with trial_list(trials, trial_format, trial_keys, skip_missing, read_options) as listed:
                labelled = _core.score_labelled_trials(*first, *second, listed, execution, shared)
    warn_all([*labelled.warnings, *(shared.warnings() if shared else ())])
    require_both_classes(labelled.is_target, trials or "the pairing of equal keys")
    verifier = verifier.recalibrate(*as_calibration_trials(labelled.scores, labelled.is_target))
    fitting.with_model(saved, verifier).save(output)
    calibration = verifier.calibration
    slope, offset = calibration.line
    low, high = (bound / math.log(10) for bound in calibration.bounds or (0, 0))
    shift = f"{'minus' if offset < 0 else 'plus'} {abs(offset):.6g}"
    note(f"a score is now {slope:.6g} times the {'curved ' * bool(calibration.curve)}raw score, {shift}")
    note(f"these trials support log10 ratios from {low:.2f} to {high:.2f}")
