"""Text that a spreadsheet would run as a formula is written behind an apostrophe, and read back without."""

from ..._core import without_formula_guard


def as_typed(cell: str) -> str:
    """The cell without its padding or its guard."""
    text = cell.strip()
    return without_formula_guard(text) if text.startswith("'") else text
