"""Errors and warnings as data, so that the command line can name rows and options in its own way.

include/lingauss/message.h lists the kinds of part.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self


class Part(NamedTuple):
    #: As Python shows it.
    text: str
    kind: str = "words"
    name: str = ""
    value: str = ""
    number: int = 0


def _parts_of(piece: object) -> Iterable[Part]:
    if isinstance(piece, BaseException) and len(piece.args) == 1 and isinstance(piece.args[0], Message):
        return piece.args[0].parts
    if isinstance(piece, Message):
        return piece.parts
    return [piece if isinstance(piece, Part) else Part(str(piece))]


class Message(str):
    """A text that remembers its parts. Its pieces are words, parts, other messages, errors or warnings."""

    parts: tuple[Part, ...]

    def __new__(cls, *pieces: object) -> Self:
        parts = tuple(part for piece in pieces for part in _parts_of(piece))
        message = super().__new__(cls, "".join(part.text for part in parts))
        message.parts = parts
        return message

    def naming_rows(self, name_of: Callable[[Part], str | None]) -> "Message":
        """With words in place of each row that `name_of` knows."""
        return Message(*((name_of(part) if part.kind == "row" else None) or part for part in self.parts))


def option(name: str) -> Part:
    return Part(f"`{name}`", "option", name)


def _in_python(part: Part) -> Part:
    if part.kind == "flag":
        return part._replace(text=f"`{part.name}={bool(part.number)}`")
    return part._replace(text=part.value.capitalize()) if part.kind == "constant" else part


def from_core(parts: Iterable[tuple[str, str, str, str, int]]) -> Message:
    """The C++ module makes each of its messages through this."""
    return Message(*(_in_python(Part(*part)) for part in parts))
