"""The commands that write and read score files: score, eval and calibrate."""

import json
import math
from dataclasses import replace
from enum import StrEnum
from pathlib import PurePath
from typing import Annotated, Any

import typer

from .._data import ReadOptions
from ._console import Model, ModelOutput, Threads, note, warn_all, working
from ._table_options import reads_data

_DELIMITERS = {".csv": ",", ".tsv": "\t"}


class TrialKeys(StrEnum):
    typed = "typed"
    kaldi = "kaldi"


Scores = Annotated[str, typer.Argument(metavar="SCORES", help="'enroll test score' lines, or a .csv table.")]
Trials = Annotated[
    str | None,
    typer.Option(
        metavar="FILE", help="'enroll test [target|nontarget]' lines, or VoxCeleb's '1|0 enroll test'."
    ),
]
SameKey = Annotated[bool, typer.Option("--same-key", help="Trials whose two keys are equal are the targets.")]
KeyStyle = Annotated[TrialKeys, typer.Option(help="'kaldi' reads id/video/00001.wav as id-video-00001.")]
SkipUnscored = Annotated[bool, typer.Option("--skip-missing", help="Leave out trials that have no score.")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252.")]


def delimiter_of(path: str) -> str:
    """Of a score file to be written."""
    suffix = PurePath(path).suffix.lower()
    if suffix in (".parquet", ".xlsx", ".npy"):
        raise typer.BadParameter(f"scores are written as lines, .csv or .tsv, not {suffix}", param_hint="-o")
    return _DELIMITERS.get(suffix, " ")


@reads_data
def score(
    model: Model,
    enroll: Annotated[list[str], typer.Option(metavar="DATA", help="The enrolment side. May repeat.")],
    test: Annotated[list[str], typer.Option(metavar="DATA", help="The test side. May repeat.")],
    output: Annotated[
        str,
        typer.Option(
            "-o", "--output", metavar="SCORES", help="Lines, a .csv table, or - for standard output."
        ),
    ],
    read_options: ReadOptions,
    trials: Trials = None,
    label_column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="On both sides, rows that share this label are one set."),
    ] = None,
    enroll_labels: Annotated[
        str | None, typer.Option(metavar="FILE", help="Labels of the enrolment rows.")
    ] = None,
    spk2utt: Annotated[
        str | None, typer.Option("--spk2utt", metavar="FILE", help="The enrolment's sets.")
    ] = None,
    num_utts: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="How many samples each enrolment vector is the average of."),
    ] = None,
    test_labels: Annotated[str | None, typer.Option(metavar="FILE", help="Labels of the test rows.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Leave out the calibration.")] = False,
    log10: Annotated[
        bool, typer.Option("--log10", help="Write base-10 logarithms. Needs -o FILE.csv.")
    ] = False,
    cohort: Annotated[
        list[str] | None,
        typer.Option(metavar="DATA", help="Normalise against these rows. The result is no likelihood ratio."),
    ] = None,
    cohort_nearest: Annotated[
        int, typer.Option(min=2, max=2**31 - 1, metavar="N", help="Cohort members used for each set.")
    ] = 300,
    skip_missing: Annotated[
        bool,
        typer.Option(
            "--skip-missing", help="Leave out and count trials, vectors and labels that lack a match."
        ),
    ] = False,
    trial_keys: KeyStyle = TrialKeys.typed,
    threads: Threads = None,
) -> None:
    """Score trials, or every pair, as natural-log likelihood ratios."""
    delimiter = delimiter_of(output)
    if sum(given is not None for given in (enroll_labels, spk2utt, num_utts)) > 1:
        raise typer.BadParameter("give at most one of --enroll-labels, --spk2utt and --num-utts")
    if log10 and (delimiter == " " or cohort):
        reason = (
            "normalised scores are not logarithms" if cohort else "only -o FILE.csv has a header to say so"
        )
        raise typer.BadParameter(reason, param_hint="--log10")
    from .. import _core
    from ._rows import Labelling, list_file, read_counts, read_sets, source_for

    saved = _core.load_model(model)
    verifier = saved.verifier().raw() if raw else saved.verifier()
    options = replace(read_options, label_column=label_column, allow_unlabelled=True)
    counts = None if num_utts is None else read_counts(num_utts, options)
    enrolment = Labelling(enroll_labels, spk2utt, skip_missing)
    testing = Labelling(test_labels, None, skip_missing)
    heading = "normalized_score" if cohort else "log10_score" if log10 else "score"

    with _core.OutputFile(output) as file, working(threads) as execution:
        first = second = read_sets(
            verifier, source_for(saved, enroll, options), enrolment, execution, counts=counts
        )
        float32 = first[0].float32
        if (test, testing, None) != (enroll, enrolment, counts):
            second = read_sets(
                verifier, source_for(saved, test, options), testing, execution, float32=float32
            )
        if cohort:
            source = source_for(saved, cohort, read_options)
            members, _ = read_sets(verifier, source, Labelling(), execution, float32=float32)
            for side in {first[0], second[0]}:
                side.normalize_against(members, cohort_nearest, execution)
        writer = _core.ScoreWriter(file, delimiter, heading, 1 / math.log(10) if log10 else 1)
        if trials is None:
            writer.write_all_pairs(*first, *second, execution)
        else:
            with list_file(trials, options) as listed:
                kaldi_keys = trial_keys == TrialKeys.kaldi
                skipped = writer.write_trials(*first, *second, listed, kaldi_keys, skip_missing, execution)
            warn_all([skipped] if skipped else [])
    if cohort:
        note("these scores are normalised against a cohort, so they are not likelihood ratios")


def _labelled_scores(
    path: str,
    trials: str | None,
    same_key: bool,
    trial_keys: TrialKeys,
    skip_missing: bool,
    encoding: str | None,
) -> tuple[Any, Any, bool]:
    """Returns the scores in natural logarithms, which are targets, and whether they are likelihood ratios."""
    if (trials is not None) == same_key:
        raise typer.BadParameter("give one of --trials and --same-key")
    from .. import _core, _data
    from ._rows import list_file

    options, kaldi_keys, heading = ReadOptions(encoding=encoding), trial_keys == TrialKeys.kaldi, "score"
    if PurePath(path).suffix.lower() in (*_DELIMITERS, ".xlsx"):
        enroll, test, values, heading = _data.read_score_table(path, options)
        values = values * math.log(10) if heading == "log10_score" else values
        listed = _core.ScoreList(path, enroll, test, values, kaldi_keys)
    else:
        with list_file(path, options) as file:
            listed = _core.ScoreList.read(file, kaldi_keys)
    if trials is None:
        scores, is_target, notes = listed.label_by_keys()
    else:
        with list_file(trials, options) as file:
            scores, is_target, notes = listed.label_by_trials(file, skip_missing)
    warn_all(notes)
    if is_target.all() or not is_target.any():
        lacking = "non-targets" if is_target.any() else "targets"
        raise ValueError(f"{trials or path} has no {lacking}; both targets and non-targets are needed")
    return scores, is_target, heading != "normalized_score"


def evaluate(
    scores: Scores,
    trials: Trials = None,
    same_key: SameKey = False,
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
    trial_keys: KeyStyle = TrialKeys.typed,
    encoding: Encoding = None,
) -> None:
    """Measure error rates and calibration: EER, DCF and Cllr."""
    values, is_target, is_llr = _labelled_scores(scores, trials, same_key, trial_keys, skip_missing, encoding)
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
        print(json.dumps(figures, indent=2))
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
    raw: Annotated[bool, typer.Option("--raw", help="The scores came from 'score --raw'.")] = False,
    skip_missing: SkipUnscored = False,
    trial_keys: KeyStyle = TrialKeys.typed,
    encoding: Encoding = None,
) -> None:
    """Refit a model's calibration on its scores of your trials."""
    values, is_target, is_llr = _labelled_scores(scores, trials, same_key, trial_keys, skip_missing, encoding)
    if not is_llr:
        raise ValueError(f"{scores} holds normalised scores; calibrate on scores made without --cohort")
    from .. import _core
    from .._bridge import fitting

    saved = _core.load_model(model)
    verifier = (saved.verifier().raw() if raw else saved.verifier()).recalibrate(values, is_target)
    fitting.with_model(saved, verifier).save(output)
    note("a score is now {:.6g} times the raw score {:+.6g}".format(*verifier.calibration))
