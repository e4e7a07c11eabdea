"""A message in the words of the command that is running: an option is its flag."""

import shlex
from collections.abc import Collection, Iterable
from typing import Any

from .._messages import Message, Part


def _by_name(parameters: Iterable[Any]) -> dict[str, Any]:
    return {
        flag[2:].replace("-", "_"): option
        for option in parameters
        for flag in option.opts
        if flag.startswith("--")
    }


def _as_flag(part: Part, option: Any) -> str:
    flag = next(flag for flag in option.opts if flag.startswith("--"))
    if part.kind == "option":
        return f"{flag} {part.value}" if part.value else str(flag)
    if not option.is_flag:
        return f"{flag} {'yes' if part.number else 'no'}"
    return str(flag if part.number else next(iter(option.secondary_opts), f"no {flag}"))


class Wording:
    def __init__(self, command: Any, fits: Collection[Any]) -> None:
        """`fits` are the commands of `fit`. Another command may advise fitting anew, with their flags."""
        self._own = _by_name(command.params)
        self._is_fit = command in fits or command.name in ("fill", "validate", "cluster")
        self._known = _by_name(option for fit in fits for option in fit.params) | self._own

    def __call__(self, message: object) -> str:
        return "".join(map(self._words, Message(message).parts))

    def _words(self, part: Part) -> str:
        match part.kind:
            case "option" | "flag" if part.name in self._known:
                return _as_flag(part, self._known[part.name])
            case "gap_code" if "missing" in self._own:
                return f"add --missing {part.value}"
            case "drop_column" if part.name and self._is_fit and "ignore_columns" in self._own:
                return f"add --ignore-columns {shlex.quote(part.name)}"
            case "offer" if part.name in self._own:
                return f". --{part.name.replace('_', '-')} {part.value}"
        return part.text
