"""Text that a spreadsheet would run as a formula is written behind an apostrophe, and read back without."""

import re

_LIKE_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_PLAIN_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def guard(text: str) -> str:
    return "'" + text if _LIKE_FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text


def as_typed(cell: str) -> str:
    """The cell without its padding or its guard."""
    text = cell.strip()
    return text[1:] if text.startswith("'") and _LIKE_FORMULA.match(text) else text
