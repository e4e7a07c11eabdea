"""`lingauss calibrate`."""

from typing import Annotated

import typer

from ._console import Model, ModelOutput, note, working
from ._score_files import Encoding, SameKey, ScoreColumn, ScoreReading, SkipUnscored, TargetColumn
from ._trial_options import KeyStyle, ListFormat, TrialKeys, Trials


def calibrate(
    model: Model,
    scores: Annotated[
        str, typer.Argument(metavar="SCORES", help="'enroll test score [label]' lines, or any table.")
    ],
    output: ModelOutput,
    trials: Trials = None,
    same_key: SameKey = False,
    score_column: ScoreColumn = None,
    target_column: TargetColumn = None,
    raw: Annotated[bool, typer.Option("--raw", help="The scores came from 'score --raw'.")] = False,
    skip_missing: SkipUnscored = False,
    trial_format: ListFormat = None,
    trial_keys: KeyStyle = TrialKeys.typed,
    encoding: Encoding = None,
) -> None:
    """Refit a model's calibration on its scores of your trials."""
    reading = ScoreReading(
        score_column, trial_keys, skip_missing, encoding, trials, same_key, target_column, trial_format
    )
    with working(None) as execution:
        labelled = reading.read_labelled(scores, execution)
    if labelled.normalized:
        raise ValueError(f"{scores} holds normalised scores; calibrate on scores that no cohort has changed")
    from .. import _core
    from .._bridge import fitting
    from .._bridge.trials import as_calibration_trials

    saved = _core.load_model(model)
    scorer = saved.verifier().raw() if raw else saved.verifier()
    verifier = scorer.recalibrate(*as_calibration_trials(labelled.scores, labelled.is_target))
    fitting.with_model(saved, verifier).save(output)
    note("a score is now {:.6g} times the raw score {:+.6g}".format(*verifier.calibration))
