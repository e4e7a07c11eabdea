"""`lingauss eval`."""

import json
import re
from typing import Annotated, Any

import typer

from ..._data import ReadOptions
from .._console import Seed, Threads, working
from ..flags.score_files import (
    SameKey,
    ScoreColumn,
    ScoreReading,
    SkipUnscored,
    Systems,
    TargetColumn,
    reads_scores,
)
from ..flags.trials import KeyStyle, ListFormat, TrialKeys, Trials


def print_json(figures: dict[str, Any]) -> None:
    """JSON has no word for infinity, but its readers take a number past their range for that."""
    lines = json.dumps(figures, indent=2).split("\n")
    # A line that ends in a number has no text of the user's there.
    print("\n".join(re.sub(r"Infinity(,?)$", r"1e999\1", line) for line in lines))


def _refuse_given(flags: dict[str, Any], reason: str) -> None:
    for flag, value in flags.items():
        if value:
            raise typer.BadParameter(reason, param_hint=flag)


@reads_scores
def evaluate(
    *,
    read_options: ReadOptions,
    scores: Systems,
    trials: Trials = None,
    same_key: SameKey = False,
    score_column: ScoreColumn = None,
    target_column: TargetColumn = None,
    higher_is_same: Annotated[
        bool,
        typer.Option(
            "--higher-is-same/--distances", help="Whether a higher or a lower score means one source."
        ),
    ] = True,
    sources: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="'key source' lines (utt2spk), or a table with --label-column. Adds 95% intervals, "
            "and labels trials that have no label.",
        ),
    ] = None,
    label_column: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The column of sources, where --sources and --gallery-labels are tables."
        ),
    ] = None,
    key_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column that names those tables' rows.")
    ] = None,
    intervals: Annotated[
        bool, typer.Option("--intervals", help="Add 95% intervals, where each key is a source of its own.")
    ] = False,
    by: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="'key condition' lines. Adds figures for each condition."),
    ] = None,
    far: Annotated[
        list[float] | None,
        typer.Option(metavar="RATE", min=0, max=1, help="Also give the true-accept rate here. May repeat."),
    ] = None,
    p_target: Annotated[
        list[float] | None,
        typer.Option(
            metavar="P",
            min=0,
            max=1,
            show_default="0.01",
            help="The prior of the detection costs. May repeat.",
        ),
    ] = None,
    identification: Annotated[
        bool, typer.Option("--identification", help="SCORES is the output of search. Needs --sources.")
    ] = False,
    fpir: Annotated[
        list[float] | None,
        typer.Option(
            metavar="RATE",
            min=0,
            max=1,
            help="Give the true-positive rate at this false-positive identification rate. May repeat.",
        ),
    ] = None,
    gallery_labels: Annotated[
        str | None, typer.Option(metavar="FILE", help="Who was enrolled, as given to search.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    report: Annotated[
        str | None, typer.Option(metavar="FILE.html", help="Also write a page of plots.")
    ] = None,
    skip_missing: SkipUnscored = False,
    trial_format: ListFormat = None,
    trial_keys: KeyStyle = TrialKeys.typed,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Measure EER, DCF and Cllr, or the rank-k rates of a search."""
    reading = ScoreReading(
        score_column,
        trial_keys,
        skip_missing,
        read_options,
        trials,
        same_key,
        target_column,
        trial_format,
        True,
        label_column,
        key_column,
    )
    if sources is None:
        _refuse_given({"--label-column": label_column}, "it needs --sources")
    if label_column is None:
        _refuse_given({"--key-column": key_column}, "it needs --label-column")
    if identification:
        of_trials = {"--trials": trials, "--same-key": same_key, "--target-column": target_column, "--by": by}
        of_figures = {
            "--far": far,
            "--p-target": p_target,
            "--intervals": intervals,
            "--distances": not higher_is_same,
        }
        _refuse_given(of_trials | of_figures, "it does not apply to --identification")
        if sources is None:
            raise typer.BadParameter(
                "it needs --sources, with each probe's source", param_hint="--identification"
            )
    else:
        _refuse_given({"--fpir": fpir, "--gallery-labels": gallery_labels}, "it needs --identification")
        if key_column is None:  # A trial's key 5 could be a row's number or a set's label.
            _refuse_given(
                {"--label-column": label_column},
                "it needs --key-column. Where the scores are of labelled sets, give --same-key --intervals instead",
            )
    from ..._assessment import Request, Search, System, tables_of
    from ..inputs.systems import assess_search, assess_systems

    results: list[System] | list[Search]
    with working(threads) as execution:
        if identification and sources is not None:
            results = [
                assess_search(path, reading, sources, gallery_labels, fpir or [], execution)
                for path in scores
            ]
        else:
            request = Request(p_target or [0.01], far or [], seed, higher_is_same)
            results = assess_systems(
                scores, reading, request, execution, sources=sources, by_key=intervals, by=by
            )
    if report is not None:
        from ..._report import evaluation_report

        evaluation_report(report, results)
    if as_json:
        each = [{"name": result.name} | result.as_json() for result in results]
        print_json(results[0].as_json() | ({"systems": each} if len(each) > 1 else {}))
    elif report != "-":
        print("\n\n".join(table.as_text() for table in tables_of(results)))
