"""`lingauss validate`."""

from dataclasses import asdict, replace
from typing import Annotated, Any

import typer

from ..._data import ReadOptions
from .._console import Data, Threads, working
from ..flags.heading import Fields, heading_lines
from ..flags.sessions import SessionColumn, SessionFile, Sessions
from ..flags.tables import reads_data
from .evaluate import print_json
from .fit import (
    LabelColumn,
    Labels,
    SkipMissing,
    Spk2utt,
    parameters_of,
    require_one_labelling,
    with_option_flags,
)
from .score import delimiter_of


def _size_option(side: str) -> Any:
    help = f"The rows in a {side} set."
    return typer.Option(min=1, max=2**31 - 1, metavar="N", show_default="half of a source's", help=help)


def _validate(
    data: Data,
    read_options: ReadOptions,
    labels: Labels = None,
    spk2utt: Spk2utt = None,
    label_column: LabelColumn = None,
    skip_missing: SkipMissing = False,
    sessions: SessionFile = None,
    session_column: SessionColumn = None,
    enroll_size: Annotated[int | None, _size_option("known")] = None,
    test_size: Annotated[int | None, _size_option("questioned")] = None,
    folds: Annotated[
        int, typer.Option("--folds", "--n-folds", min=2, max=2**31 - 1, metavar="N", help="Folds of sources.")
    ] = 5,
    output: Annotated[
        str | None, typer.Option("-o", "--output", metavar="SCORES", help="Also write the trials' scores.")
    ] = None,
    save: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Also fit all the rows, and save that model with these figures."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    report: Annotated[
        str | None, typer.Option(metavar="FILE.html", help="Also write a report for a validation file.")
    ] = None,
    field: Fields = None,
    threads: Threads = None,
    **typed: Any,
) -> None:
    """Measure a verifier on new sources, from one labelled table."""
    require_one_labelling(labels, spk2utt, label_column)
    heading, of_sessions = heading_lines(field, report), Sessions(sessions, session_column)
    delimiter = delimiter_of(output or "")
    parameters = parameters_of("Verifier", typed)
    from ... import _core
    from ..._assessment import tables_of
    from ..inputs.lists import list_output
    from ..inputs.rows import Labelling
    from ..inputs.validation import LabelledTable, validate_method

    for path in filter(None, (output, save, report)):
        _core.OutputFile(path).discard()  # A folder that cannot be written is better found before long fits.
    options = replace(read_options, label_column=label_column, allow_unlabelled=True)
    table = LabelledTable(data, options, Labelling(labels, spk2utt, skip_missing), of_sessions)
    with working(threads) as execution:
        study = validate_method(table, parameters, (enroll_size, test_size), folds, save, execution)
        if output is not None:
            with list_output(output) as file:
                trials = _core.trials_between(table.names, study.sources)
                _core.ScoreWriter(file, delimiter, "score", 1).write_scores(
                    trials, study.system.scores, execution, with_labels=True
                )
    if report is not None:
        from ..._report.validation import validation_report

        validation_report(report, study, heading)
    if "-" in (output, report):
        return
    if as_json:
        print_json(
            study.system.as_json() | {"design": asdict(study.record), "model_checksum": study.model_checksum}
        )
    else:
        print(
            f"{study.record.n_folds} folds of {study.record.trials}",
            tables_of([study.system])[0].as_text(),
            sep="\n",
        )


validate = reads_data(with_option_flags(_validate, "Verifier"))
