"""`lingauss explain`."""

import json
import math
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..._data import ReadOptions
from .._console import Model, Threads, warn_all, working
from ..flags.heading import Fields, heading_lines
from ..flags.sessions import SessionColumn, SessionFiles, Sessions
from ..flags.tables import reads_data

if TYPE_CHECKING:
    from ..._bridge.case import Case


def _without_nan(value: Any) -> Any:
    """JSON has null in its place."""
    if hasattr(value, "tolist"):
        return _without_nan(value.tolist())
    if isinstance(value, list):
        return list(map(_without_nan, value))
    if isinstance(value, dict):
        return {name: _without_nan(item) for name, item in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value


def _print_json(case: "Case") -> None:
    figures = _without_nan(asdict(case.found))
    names = {"enroll": case.enroll.name, "test": case.test.name, "columns": case.columns}
    keys = {"enroll_keys": case.enroll.keys, "test_keys": case.test.keys}
    print(json.dumps({**names, **keys, **figures, "warnings": case.warnings}, indent=2))


def _print_text(case: "Case") -> None:
    from ..._bridge.case import p_value_text, ratio_text
    from ..._bridge.validating import ValidationRecord

    def ratio(score: float) -> str:
        return f"{ratio_text(score)}  (natural log {score:.2f}, log10 {score / math.log(10):.2f})"

    lines, groups = [], case.groups
    found = groups[0]
    if len(groups) > 1:
        lines.append(("groups compared", f"{len(groups)}, since the test samples are not of one source"))
        for number, group in enumerate(groups, 1):
            score = group.score if group.bounded_score is None else group.bounded_score
            lines.append((f"group {number}", f"{ratio(score)}  samples {case.keys_of(group)}"))
        lines.append(("in detail", "group 1"))
    lines.append(("likelihood ratio", ratio(found.score)))
    lines.append(
        (
            "bounded",
            "no bounds: calibrate the model" if found.bounded_score is None else ratio(found.bounded_score),
        )
    )
    lines.append(
        (
            "raw score",
            f"{found.raw_score:.2f} = similarity {found.similarity:.2f} less typicality {found.typicality:.2f}",
        )
    )
    for title, side in (("enroll", case.enroll), ("test", case.test)):
        ordinary = f"least typical row p {p_value_text(side.p_values.min())}"
        alike = "" if math.isnan(side.homogeneity) else f"; one source p {p_value_text(side.homogeneity)}"
        lines.append((title, f"{side.name}, {side.size}; {ordinary}{alike}"))
    for place, (column, added) in enumerate(case.largest_contributions()):
        lines.append(("" if place else "columns add", f"{added:+8.2f}  {column}"))
    if tested := found.cross_validation:
        figures = f"EER {tested['eer']:.2%}, Cllr {tested['cllr']:.3f}"
        lines.append(("validation", f"{figures}, on {ValidationRecord(**tested).trials}"))
    elif validation := found.validation:
        lines.append(
            (
                "validation",
                f"EER {validation['eer']:.2%}, Cllr {validation['cllr']:.3f}, on {validation['source']}",
            )
        )
    lines.append(("model SHA-256", found.model_checksum))
    for name, text in lines:
        print(f"{name:18}{text}")


@reads_data
def explain(
    model: Model,
    enroll: Annotated[
        list[str], typer.Option(metavar="DATA", help="The samples of known source. May repeat.")
    ],
    test: Annotated[list[str], typer.Option(metavar="DATA", help="The questioned samples. May repeat.")],
    read_options: ReadOptions,
    pair: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="A B", help="The label or key on each side. By default, each side is one set."),
    ] = None,
    label_column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="On both sides, rows that share this label are one set."),
    ] = None,
    enroll_labels: Annotated[
        str | None, typer.Option(metavar="FILE", help="Labels of the enrolment rows.")
    ] = None,
    test_labels: Annotated[str | None, typer.Option(metavar="FILE", help="Labels of the test rows.")] = None,
    sessions: SessionFiles = None,
    session_column: SessionColumn = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    report: Annotated[
        str | None, typer.Option(metavar="FILE.html", help="Also write one page to print.")
    ] = None,
    field: Fields = None,
    threads: Threads = None,
) -> None:
    """Say why one comparison gets its ratio, and whether to rely on it."""
    heading = heading_lines(field, report)
    enroll_sessions, test_sessions = Sessions.of_sides(sessions, session_column)
    from ... import _core
    from ..inputs.case import examine, read_set

    saved = _core.load_model(model)
    saved.verifier()  # Refuses another kind of model before any data is read.
    options = enroll_sessions.set_aside(
        replace(read_options, label_column=label_column, allow_unlabelled=True)
    )
    first, second = pair or (None, None)
    known = read_set(saved, enroll, options, enroll_labels, enroll_sessions, first)
    questioned = read_set(saved, test, options, test_labels, test_sessions, second)
    with working(threads) as execution:
        case = examine(model, saved, known, questioned, execution)
    warn_all(case.warnings)
    if report is not None:
        from ..._report.explanation import explanation_report

        explanation_report(report, case, heading)
    (_print_json if as_json else _print_text)(case)
