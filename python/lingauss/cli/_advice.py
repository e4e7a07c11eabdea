"""The library's messages name Python's options. Here they become the flags of the command that is running."""

import re
import shlex
from collections.abc import Iterable
from typing import Any

#: An option in backticks, or one that cannot be taken for a plain word: it has a value or an underscore.
_OPTION = re.compile(
    r"""`(?P<quoted>\w+)(?:=(?P<quoted_value>[^`]+))?`"""
    r"""|(?<![\w'"/.-])(?P<bare>[a-z]+(?:_[a-z]+)+|[a-z]+(?==))(?:=(?P<bare_value>'\w*'|"\w*"|\w+(?:\.\d+)?))?(?![\w'"/])"""
)
_GAP_CODE = re.compile(r"([Rr])eplace (\S*\d) with NaN")
_COLUMN_TO_DROP = re.compile(r"([Dd])rop column '(.+?)'(?=[\s.,;:)]|$)")
_EMPTY_COLUMN = re.compile(r"[Nn]othing is observed in|\bcolumns?\b.*\b(no|never) observed")
_VALUES = {"True": "yes", "False": "no", "None": "all"}
_QUOTES = "'\""


def _add(initial: str, flag: str, value: str) -> str:
    return f"{'Add' if initial.isupper() else 'add'} {flag} {shlex.quote(value)}"


class Advice:
    def __init__(self, parameters: Iterable[Any], is_fit: bool) -> None:
        self._options = {flag: option for option in parameters for flag in option.opts if flag[:2] == "--"}
        self._is_fit = is_fit

    def __call__(self, message: str) -> str:
        message = _OPTION.sub(self._as_flag, message)
        if "--missing" in self._options:
            message = _GAP_CODE.sub(lambda found: _add(found[1], "--missing", found[2]), message)
        if self._is_fit and "--ignore-columns" in self._options:
            message = _COLUMN_TO_DROP.sub(lambda found: _add(found[1], "--ignore-columns", found[2]), message)
            if _EMPTY_COLUMN.search(message) and "--skip-empty-columns" not in message:
                message = f"{message.rstrip('.')}. --skip-empty-columns leaves out empty columns"
        return message

    def _as_flag(self, found: re.Match[str]) -> str:
        name, value = found["quoted"] or found["bare"], found["quoted_value"] or found["bare_value"]
        option = self._options.get("--" + name.replace("_", "-"))
        if option is None:
            return found[0]
        flag = next(flag for flag in option.opts if flag in self._options)
        if not option.is_flag:
            return flag if value is None else f"{flag} {_VALUES.get(value, value.strip(_QUOTES))}"
        if value == "False":
            return option.secondary_opts[0] if option.secondary_opts else f"no {flag}"
        return flag
