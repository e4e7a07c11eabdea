"""The flags that say which recording session each row is from."""

from dataclasses import dataclass, replace
from typing import Annotated

import typer

from ..._data import ReadOptions

SessionColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The table's column of recording sessions.")
]
SessionFile = Annotated[
    str | None, typer.Option(metavar="FILE", help="'key session' lines, or one session a row.")
]
SessionFiles = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FILE", help="'key session' lines for both sides, or give it twice: enrolment, then test."
    ),
]


@dataclass(frozen=True)
class Sessions:
    """Where the sessions of some rows are, if anywhere."""

    file: str | None = None
    column: str | None = None

    def __post_init__(self) -> None:
        if self.file is not None and self.column is not None:
            raise typer.BadParameter("give only one of --sessions and --session-column")

    def __bool__(self) -> bool:
        return self.file is not None or self.column is not None

    @classmethod
    def of_sides(cls, files: list[str] | None, column: str | None) -> tuple["Sessions", "Sessions"]:
        if not files:
            return cls(None, column), cls(None, column)
        if len(files) > 2:
            raise typer.BadParameter("give one for both sides, or one for each", param_hint="--sessions")
        return cls(files[0], column), cls(files[-1], column)

    def set_aside(self, options: ReadOptions) -> ReadOptions:
        """Options under which the column of sessions is no measurement."""
        if self.column is None:
            return options
        return replace(options, ignore_columns=(*options.ignore_columns, self.column))
