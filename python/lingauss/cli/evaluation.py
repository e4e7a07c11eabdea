"""The commands that read scores with their labels: eval and calibrate."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .._data import ReadOptions
from ._console import Model, ModelOutput, note, warn_all, working
from ._trial_options import KeyStyle, ListFormat, TrialFormat, TrialKeys, Trials, trial_list

if TYPE_CHECKING:
    from .. import _core

Scores = Annotated[
    str, typer.Argument(metavar="SCORES", help="'enroll test score [label]' lines, or any table.")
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
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252.")]


@dataclass(frozen=True)
class _Labels:
    """Where the scores' labels are: in a list of trials, in their keys, or else in their own file."""

    trials: str | None
    same_key: bool
    target_column: str | None
    trial_format: TrialFormat | None
    trial_keys: TrialKeys
    skip_missing: bool

    def __post_init__(self) -> None:
        if (self.trials is not None) + self.same_key + (self.target_column is not None) > 1:
            raise typer.BadParameter("give only one of --trials, --same-key and --target-column")


def _read_scores(
    path: str, score_column: str | None, labels: _Labels, encoding: str | None, *, allow_infinite: bool
) -> "_core.LabelledScores":
    from .. import _core
    from ._lists import score_file

    options = ReadOptions(encoding=encoding)
    labelled: _core.LabelledScores | None
    with score_file(path, options) as file, working(None) as execution:
        scores = _core.ScoreFile(file, score_column, labels.target_column, allow_infinite)
        if labels.trials is not None:
            with trial_list(
                labels.trials, labels.trial_format, labels.trial_keys, labels.skip_missing, options
            ) as trials:
                labelled = _core.read_scores_of_trials(scores, trials, execution)
        elif labels.same_key:
            labelled = _core.read_scores_by_same_key(scores, labels.trial_keys == TrialKeys.kaldi, execution)
        elif (labelled := _core.read_labelled_scores(scores, execution)) is None:
            raise typer.BadParameter(
                f"which trials of {path} are targets? Give --trials, --same-key or --target-column"
            )
    warn_all(labelled.warnings)
    if labelled.is_target.all() or not labelled.is_target.any():
        lacking = "non-targets" if labelled.is_target.any() else "targets"
        raise ValueError(f"{labels.trials or path} has no {lacking}; both targets and non-targets are needed")
    return labelled


def _as_json(figures: dict[str, Any]) -> str:
    """JSON has no word for infinity, but its readers take a number past their range for that."""
    return json.dumps(figures, indent=2).replace("Infinity", "1e999")


def evaluate(
    scores: Scores,
    trials: Trials = None,
    same_key: SameKey = False,
    score_column: ScoreColumn = None,
    target_column: TargetColumn = None,
    far: Annotated[
        list[float] | None,
        typer.Option(metavar="RATE", min=0, max=1, help="Also give the true-accept rate here. May repeat."),
    ] = None,
    p_target: Annotated[float, typer.Option(min=0, max=1, help="The prior of the detection costs.")] = 0.01,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    report: Annotated[
        str | None, typer.Option(metavar="FILE.html", help="Also write a page of plots.")
    ] = None,
    skip_missing: SkipUnscored = False,
    trial_format: ListFormat = None,
    trial_keys: KeyStyle = TrialKeys.typed,
    encoding: Encoding = None,
) -> None:
    """Measure error rates and calibration: EER, DCF and Cllr."""
    labels = _Labels(trials, same_key, target_column, trial_format, trial_keys, skip_missing)
    labelled = _read_scores(scores, score_column, labels, encoding, allow_infinite=True)
    values, is_target, is_llr = labelled.scores, labelled.is_target, not labelled.normalized
    from .. import metrics

    result = metrics.evaluate(values, is_target, p_target)
    points = {rate: (result.tar_at_far(rate), result.threshold_at_far(rate)) for rate in far or ()}
    if not is_llr:
        note("normalised scores are not likelihood ratios, so their Cllr and actual DCF mean little")
    if report is not None:
        from .._report import evaluation_report

        evaluation_report(
            report,
            values,
            is_target,
            result,
            source=scores,
            p_target=p_target,
            is_llr=is_llr,
            operating_points=points,
        )
    if as_json:
        figures = result._figures()
        # One rate gives numbers, and several give lists.
        columns = (list(points), *map(list, zip(*points.values(), strict=True)))
        for name, column in zip(
            ("far", "tar_at_far", "threshold_at_far"), columns if points else (), strict=False
        ):
            figures[name] = column if len(column) > 1 else column[0]
        print(_as_json(figures))
        return
    print(f"trials      {result.n_targets:,} targets, {result.n_nontargets:,} non-targets")
    print(f"EER         {result.eer:.3%}")
    print(f"minDCF      {result.min_dcf:.4f}  (p_target {p_target:g})")
    print(f"actual DCF  {result.act_dcf:.4f}")
    print(f"Cllr        {result.cllr:.3f}")
    print(f"minCllr     {result.min_cllr:.3f}")
    for rate, (accepted, threshold) in points.items():
        print(f"TAR         {accepted:.3%}  (FAR {rate:g}, threshold {threshold:.6g})")


def calibrate(
    model: Model,
    scores: Scores,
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
    labels = _Labels(trials, same_key, target_column, trial_format, trial_keys, skip_missing)
    labelled = _read_scores(scores, score_column, labels, encoding, allow_infinite=False)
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
