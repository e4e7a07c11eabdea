"""The library's messages name Python's options. Here they become the flags of the command that is running."""

import re
import shlex
from collections.abc import Collection, Iterable
from typing import Any

from .flags.tables import READING_FLAGS

#: An option in backticks, or one that cannot be taken for a plain word: it has a value or an underscore.
_OPTION = re.compile(
    r"""`(?P<quoted>\w+)(?:=(?P<quoted_value>[^`]+))?`"""
    r"""|(?<![\w'"/.-])(?P<bare>[a-z]+(?:_[a-z]+)+|[a-z]+(?==))(?:=(?P<bare_value>'\w*'|"\w*"|\w+(?:\.\d+)?))?(?![\w'"/])"""
)
_CLAUSE_END = re.compile(r"(?=\. [A-Z]|; )")
_FLAG = re.compile(r"--[a-z-]+")
_GAP_CODE = re.compile(r"([Rr])eplace (\S*\d) with NaN")
_COLUMN_TO_DROP = re.compile(r"([Dd])rop column '(.+?)'(?=[\s.,;:)]|$)")
_EMPTY_COLUMN = re.compile(r"[Nn]othing is observed in|\bcolumns?\b.*\b(no|never) observed")
_VALUES = {"True": "yes", "False": "no", "None": "all"}
_QUOTES = "'\""


def _add(initial: str, flag: str, value: str) -> str:
    return f"{'Add' if initial.isupper() else 'add'} {flag} {shlex.quote(value)}"


def _by_flag(parameters: Iterable[Any]) -> dict[str, Any]:
    return {flag: option for option in parameters for flag in option.opts if flag.startswith("--")}


class Advice:
    def __init__(self, command: Any, fits: Collection[Any]) -> None:
        """`fits` are the commands of `fit`. Another command may advise fitting anew, with their flags."""
        self._options = _by_flag(command.params)
        self._is_fit = command in fits or command.name == "fill"
        self._known = _by_flag(option for fit in fits for option in fit.params) | self._options
        self._lacking = READING_FLAGS - self._options.keys()

    def __call__(self, message: str) -> str:
        # The readers serve every command, and do not know which of their flags this one has.
        problem, *advice = _CLAUSE_END.split(message)
        message = problem + "".join(part for part in advice if self._lacking.isdisjoint(_FLAG.findall(part)))
        message = _OPTION.sub(self._as_flag, message)
        if "--missing" in self._options:
            message = _GAP_CODE.sub(lambda found: _add(found[1], "--missing", found[2]), message)
        if self._is_fit and "--ignore-columns" in self._options:
            message = _COLUMN_TO_DROP.sub(lambda found: _add(found[1], "--ignore-columns", found[2]), message)
            is_imputer = "--categorical" in self._options  # It leaves empty columns out by itself.
            if _EMPTY_COLUMN.search(message) and "--skip-empty-columns" not in message and not is_imputer:
                message = f"{message.rstrip('.')}. --skip-empty-columns leaves out empty columns"
        return message

    def _as_flag(self, found: re.Match[str]) -> str:
        name, value = found["quoted"] or found["bare"], found["quoted_value"] or found["bare_value"]
        option = (self._known if found["quoted"] else self._options).get("--" + name.replace("_", "-"))
        if option is None:
            return found[0]
        flag = next(flag for flag in option.opts if flag.startswith("--"))
        if not option.is_flag:
            return flag if value is None else f"{flag} {_VALUES.get(value, value.strip(_QUOTES))}"
        if value == "False":
            return option.secondary_opts[0] if option.secondary_opts else f"no {flag}"
        return flag
