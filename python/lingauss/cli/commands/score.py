"""`lingauss score`."""

import math
from typing import Annotated

import typer

from ..._data import ReadOptions
from ..._data.paths import PARQUET_SUFFIXES, suffix_of
from .._console import Model, Threads, note, warn_all, working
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

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".xlsx": ","}
_NOT_TEXT = (*PARQUET_SUFFIXES, ".xlsm", ".xls", ".npy", ".npz")


def delimiter_of(path: str, contents: str = "scores") -> str:
    """Of a list to be written."""
    suffix = suffix_of(path)
    if suffix in _NOT_TEXT:
        raise typer.BadParameter(
            f"{contents} are written as lines, .csv, .tsv or .xlsx, not {suffix}", param_hint="-o"
        )
    return _DELIMITERS.get(suffix, " ")


@reads_data
def score(
    model: Model,
    enroll: Annotated[list[str], ENROLL],
    test: Annotated[list[str], TEST],
    output: Annotated[
        str,
        typer.Option(
            "-o", "--output", metavar="SCORES", help="Lines, a .csv or .xlsx table, or - for standard output."
        ),
    ],
    read_options: ReadOptions,
    trials: Trials = None,
    label_column: SetColumn = None,
    enroll_labels: EnrollLabels = None,
    spk2utt: EnrollSets = None,
    num_utts: EnrollCounts = None,
    test_labels: TestLabels = None,
    halves: Annotated[
        bool,
        typer.Option(
            "--halves",
            help="With one labelled file on both sides: enrol half of each set, and test the rest.",
        ),
    ] = False,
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
    skip_missing: SkipUnmatched = False,
    trial_format: ListFormat = None,
    trial_keys: KeyStyle = TrialKeys.typed,
    threads: Threads = None,
) -> None:
    """Score trials, or every pair, as natural-log likelihood ratios."""
    delimiter = delimiter_of(output)
    of_sets = label_column, enroll_labels, spk2utt, num_utts, test_labels
    sides = Sides(enroll, test, *of_sets, Sessions.of_sides(sessions, session_column), skip_missing)
    if halves and not sides.may_share_rows:
        raise typer.BadParameter("it needs one file on both sides, and its labels", param_hint="--halves")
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
    from ... import _core
    from ..inputs.lists import list_output
    from ..inputs.rows import Labelling, read_sets, source_for

    saved = _core.load_model(model)
    verifier = saved.verifier().raw() if raw else saved.verifier()
    verifier = verifier.bounded() if bounded else verifier
    heading = "normalized_score" if cohort else "log10_score" if log10 else "score"
    heading = f"bounded_{heading}" if bounded else heading

    with list_output(output) as file, working(threads) as execution:
        first, second, shared = sides.read(saved, verifier, read_options, execution)
        if shared and halves:
            first, second = halves_of(shared, first[1], execution)
            shared = None
        if cohort:
            source = source_for(saved, cohort, read_options)
            members, _ = read_sets(verifier, source, Labelling(), execution, float32=first[0].float32)
            for side in {first[0], second[0]}:
                side.normalize_against(members, cohort_nearest, execution)
            if shared:
                shared.normalize_against(members, cohort_nearest)
        writer = _core.ScoreWriter(file, delimiter, heading, 1 / math.log(10) if log10 else 1)
        if trials is None:
            writer.write_all_pairs(*first, *second, execution, shared)
        else:
            with trial_list(trials, trial_format, trial_keys, skip_missing, read_options) as listed:
                warn_all(writer.write_trials(*first, *second, listed, execution, shared))
    warn_all(shared.warnings() if shared else ())
    if cohort and delimiter == " ":
        warn_all(
            [
                "These scores are normalised against a cohort, so they are not likelihood ratios, and plain lines "
                "cannot say so. -o FILE.csv marks them."
            ]
        )
    elif cohort:
        note("these scores are normalised against a cohort, so they are not likelihood ratios")
