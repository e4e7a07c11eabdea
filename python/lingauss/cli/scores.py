"""`lingauss score`."""

import math
from dataclasses import replace
from typing import Annotated

import typer

from .._data import ReadOptions
from .._data.paths import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, suffix_of
from ._console import Model, Threads, note, warn_all, working
from ._session_options import SessionColumn, SessionFiles, Sessions
from ._table_options import reads_data
from ._trial_options import KeyStyle, ListFormat, TrialKeys, Trials, trial_list

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_NOT_TEXT = (*PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES, ".xls", ".npy", ".npz")


def delimiter_of(path: str) -> str:
    """Of a score file to be written."""
    suffix = suffix_of(path)
    if suffix in _NOT_TEXT:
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
    sessions: SessionFiles = None,
    session_column: SessionColumn = None,
    bounded: Annotated[
        bool,
        typer.Option("--bounded", help="Clip the ratios to what the validation supports. Needs -o FILE.csv."),
    ] = False,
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
    trial_format: ListFormat = None,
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
    if bounded and (delimiter == " " or cohort or raw):
        reason = (
            "the bounds are those of calibrated ratios"
            if cohort or raw
            else "only -o FILE.csv has a header to say so"
        )
        raise typer.BadParameter(reason, param_hint="--bounded")
    enroll_sessions, test_sessions = Sessions.of_sides(sessions, session_column)
    from .. import _core
    from ._lists import read_counts, score_output
    from ._rows import Labelling, read_sets, source_for
    from ._sessions import read_sessions

    saved = _core.load_model(model)
    verifier = saved.verifier().raw() if raw else saved.verifier()
    verifier = verifier.bounded() if bounded else verifier
    options = enroll_sessions.set_aside(
        replace(read_options, label_column=label_column, allow_unlabelled=True)
    )
    counts = None if num_utts is None else read_counts(num_utts, options)
    enrolment = Labelling(enroll_labels, spk2utt, skip_missing)
    testing = Labelling(test_labels, None, skip_missing)
    heading = "normalized_score" if cohort else "log10_score" if log10 else "score"
    heading = f"bounded_{heading}" if bounded else heading

    with score_output(output) as file, working(threads) as execution:
        source = source_for(saved, enroll, options, single_pass=not sessions)
        first = second = read_sets(
            verifier,
            source,
            enrolment,
            execution,
            counts=counts,
            sessions=read_sessions(source, enroll_sessions),
        )
        float32 = first[0].float32
        if (test, testing, None, test_sessions) != (enroll, enrolment, counts, enroll_sessions):
            source = source_for(saved, test, options, single_pass=not sessions)
            second = read_sets(
                verifier,
                source,
                testing,
                execution,
                float32=float32,
                sessions=read_sessions(source, test_sessions),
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
            with trial_list(trials, trial_format, trial_keys, skip_missing, options) as listed:
                warn_all(writer.write_trials(*first, *second, listed, execution))
    if cohort:
        note("these scores are normalised against a cohort, so they are not likelihood ratios")
