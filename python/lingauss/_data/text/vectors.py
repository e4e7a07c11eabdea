"""Cells such as [0.1, 0.2], which hold a vector as Python, JSON, NumPy or PyTorch print one."""

import re
from collections.abc import Iterator, Mapping, Sequence

from .delimited import Record

_VECTOR = re.compile(r"\s*(?:array\(|tensor\()?\[+([^\[\]]*)\]+(?:(?:,\s*\w+=[^,()]+)*\))?\s*")
#: Not the name in NumPy's np.float32(0.1).
_ELEMENT = re.compile(r"[^\s,()]++(?!\()")
_NULLS = ("None", "null")
_ELLIPSIS = "..."


def elements_of(cell: str) -> list[str] | None:
    found = _VECTOR.fullmatch(cell) if "[" in cell else None
    return (
        None
        if not found
        else ["" if element in _NULLS else element for element in _ELEMENT.findall(found[1])]
    )


def is_vector(cell: str) -> bool:
    """Whether it holds numbers, and not a list of words."""
    try:
        numbers = [float(element or "nan") for element in elements_of(cell) or () if element != _ELLIPSIS]
    except ValueError:
        return False
    return bool(numbers)


def with_elements(cell: str, elements: Sequence[str | None]) -> str:
    """The vector with new elements, but for those that are None. `cell` may be a gap."""
    if not (found := _VECTOR.fullmatch(cell)):
        return f"[{', '.join(element or 'NaN' for element in elements)}]"
    new = iter(elements)
    return (
        cell[: found.start(1)]
        + _ELEMENT.sub(lambda old: next(new) or old[0], found[1])
        + cell[found.end(1) :]
    )


def vector_length(cells: Sequence[str], *, needs_fractions: bool) -> int | None:
    """If these cells, none of which is a gap, are vectors of one length."""
    if not cells or not all(map(is_vector, cells)) or (needs_fractions and "." not in "".join(cells)):
        return None
    lengths = {len(elements_of(cell) or ()) for cell in cells}
    return lengths.pop() if len(lengths) == 1 else None


def spread_out(
    records: Iterator[Record], lengths: Mapping[int, int], gaps: frozenset[str], path: str
) -> Iterator[Record]:
    """With a cell for each element of the vectors at these positions."""
    for number, row in records:
        for position, length in sorted(lengths.items(), reverse=True):
            elements = [""] * length if row[position].strip() in gaps else elements_of(row[position])
            if elements and _ELLIPSIS in elements:
                raise ValueError(
                    f"{path}, row {number} has a vector that was cut short with '...' when it was printed; "
                    "save the table again with .tolist(), or as .parquet"
                )
            if elements is None or len(elements) != length:
                raise ValueError(
                    f"{path}, row {number}, column {position + 1} is no vector of {length} numbers, as the first are"
                )
            row[position : position + 1] = elements
        yield number, row
