"""The flag that puts a laboratory's own lines at the head of a report."""

from typing import Annotated

import typer

Fields = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=TEXT", help="A line for the report's head, such as a case number. May repeat."
    ),
]


def heading_lines(fields: list[str] | None, report: str | None) -> list[tuple[str, str]]:
    if fields and report is None:
        raise typer.BadParameter("it needs --report", param_hint="--field")
    lines = [field.partition("=") for field in fields or ()]
    for name, equals, _ in lines:
        if not (equals and name.strip()):
            raise typer.BadParameter("give a name, an equals sign and the text", param_hint="--field")
    return [(name.strip(), text.strip()) for name, _, text in lines]
