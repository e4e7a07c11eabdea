"""Cells that look like gaps or numbers, and in their columns are words."""

from collections.abc import Collection, Iterable, Sequence

from .numbers import is_measurement

#: Each is a gap among numbers, and may be an answer or North America among words.
AMBIGUOUS_GAPS = frozenset(("NA", "N/A", "n/a"))
#: So many different cells show whether a column holds numbers.
_CELLS_JUDGED = 20
#: A double holds every whole number of this length.
_MOST_DIGITS = 15


def are_codes(cells: Iterable[str]) -> bool:
    """Whether they are digits that a number would not keep, as 007 and a long identifier are."""
    has_code = False
    for cell in cells:
        if not cell.isdigit():
            return False
        has_code = has_code or (cell[0] == "0" and cell != "0") or len(cell) > _MOST_DIGITS
    return has_code


def gap_spellings(rows: Sequence[list[str]], numeric: Collection[int], quotes_words: bool) -> set[str]:
    """How a file spells its gaps, as far as these rows show: by the empty text, or by some of `AMBIGUOUS_GAPS`.

    `numeric` are the positions of columns that are known to hold numbers.
    """
    found, among_words = set(), list[str]()
    for position, column in enumerate(zip(*rows, strict=True)):
        cells = {cell.strip(" ") for cell in set(column)}
        own = {cell for cell in cells if cell.strip() in AMBIGUOUS_GAPS}
        found |= cells & {""}
        if own:
            others = sorted(cells - own - {""})[:_CELLS_JUDGED]
            if position in numeric or (others and all(map(is_measurement, others)) and not are_codes(others)):
                found |= own
            else:
                among_words += own
    if quotes_words and "NA" in among_words:
        found.add("NA")
    return found or {cell for cell in among_words if among_words.count(cell) > 1}
