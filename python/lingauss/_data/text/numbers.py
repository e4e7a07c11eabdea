"""Cells of text as numbers and gaps."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from ..._core import parse_plain_cells
from ..block import Values
from ..options import ReadOptions
from ..origin import TextFile
from .censored import BELOW, may_hold_limits, move_to_limits, names_a_limit, split_limit

_GAPS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan")
_OTHER_MARK = {".": ",", ",": "."}
_FULL_WIDTH = str.maketrans("＋－．", "+-.")
_SPACES = " \u00a0\u202f'’"


def _number_pattern(mark: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]}{_SPACES}]\d{{3}})+|\d+)"
    return re.compile(rf"[+\-−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+\-−]?\d+)?")


_NUMBER = {mark: _number_pattern(mark) for mark in ".,"}
_PLAIN = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_TO_PLAIN = {mark: str.maketrans(mark + "−", ".-", _OTHER_MARK[mark] + _SPACES) for mark in ".,"}


def _marks_that_fit(cell: str) -> list[str]:
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]


def as_number(cell: str) -> float | None:
    """The cell's value under either decimal mark; good enough to tell numbers from words."""
    if _PLAIN.fullmatch(cell):
        return float(cell)
    marks = _marks_that_fit(cell := cell.translate(_FULL_WIDTH))
    return float(cell.translate(_TO_PLAIN[marks[0]])) if marks else None


def is_limit(cell: str) -> bool:
    return (limit := split_limit(cell)) is not None and as_number(limit[1]) is not None


def is_measurement(cell: str) -> bool:
    """Whether it is a number, or says that one lies past a limit."""
    return as_number(cell) is not None or is_limit(cell) or names_a_limit(cell)


def gap_words(options: ReadOptions) -> frozenset[str]:
    return frozenset((*_GAPS, *(word.strip() for word in options.missing)))


def gap_codes(words: Iterable[str]) -> list[float]:
    """The numbers among `words`. One such as -999 is a gap however it is spelled or stored."""
    codes = (float(word) if _is_infinite(word) else as_number(word) for word in map(str.strip, words))
    return [code for code in codes if code is not None]


def _is_infinite(cell: str) -> bool:
    return re.fullmatch("[+-]?inf(inity)?", cell, re.IGNORECASE) is not None


def refuse_infinity(values: Values, options: ReadOptions, place: Callable[..., str]) -> None:
    """Unless it is a code for a gap. `place` names a cell from its indices."""
    if (is_infinite := np.isinf(values)).any():
        for indices in np.argwhere(is_infinite & ~np.isin(values, gap_codes(options.missing)))[:1].tolist():
            code = values[tuple(indices)]
            raise ValueError(f"{place(*indices)} is infinite. If it means a gap, add --missing {code}")


class NotANumber(ValueError):
    """Whoever knows the cells around the one at `index` adds the way out."""

    def __init__(self, message: str, index: int) -> None:
        super().__init__(message)
        self.index = index


def shown(cell: str) -> str:
    return repr(cell if len(cell) <= 60 else cell[:60] + "...")


class NumberParser:
    """Parses one table's cells. The first cell that fits only one decimal mark settles it for the rest."""

    def __init__(self, options: ReadOptions, file: TextFile | None = None) -> None:
        self._options, self._file = options, file or TextFile("")
        self._mark = self._file.decimal = options.decimal
        self._mark_was_given = options.decimal is not None
        self._gaps = gap_words(options)

    def parse_plain(self, rows: list[list[str]], positions: NDArray[np.intp]) -> Values | None:
        """The quick way, if the cells at `positions` are all gaps or numbers with nothing around them."""
        values = np.empty((len(rows), len(positions)))
        return values if parse_plain_cells(rows, positions, self._mark or "", values) else None

    @property
    def respells(self) -> bool:
        return self._mark == ","

    def parse(self, cells: list[str], place: Callable[[int], str]) -> tuple[Values, list[str], Values | None]:
        """Returns the values, their plain spellings, and the 2 x cells limits of gaps, if any has one.

        `place` names a cell, by its index, for an error.
        """
        typed, text, sides = cells, "\0".join(cells), dict[int, int]()
        if self._options.takes_limits and may_hold_limits(text):
            cells, sides = self._without_signs(cells)
        if any(space in text for space in " \t\r\n") or not text.isascii():
            cells = [cell.strip() for cell in cells]
        if self._mark is None and ("," in text or "." in text):
            self._mark = self._file.decimal = self._implied_mark(cells, place)

        values, plain = None, cells
        # float() also takes 1_000, which in a table is a name.
        if "_" not in text and _OTHER_MARK[self._mark or "."] not in text:
            if self._mark == ",":
                plain = [cell if cell in self._gaps else cell.replace(",", ".") for cell in cells]
            with suppress(ValueError):
                values = self._floats(plain)
        if values is None:
            plain = [self._plain(cell, index, place) for index, cell in enumerate(cells)]
            values = self._floats(plain)
        refuse_infinity(values, self._options, lambda index: f"{place(index)}: {shown(cells[index])}")
        limits = move_to_limits(values, sides)
        for index in sides:
            plain[index] = typed[index]
        return values, plain, limits

    def _without_signs(self, cells: list[str]) -> tuple[list[str], dict[int, int]]:
        """Also returns, by index, the side of its limit on which each such cell lies."""
        cells, sides = [cell.strip() for cell in cells], {}
        signed = {cell for cell in set(cells) - self._gaps if may_hold_limits(cell)}
        limits = {cell: limit for cell in signed if is_limit(cell) and (limit := split_limit(cell))}
        gaps = set(filter(names_a_limit, signed)) if self._options.has_detection_limit else set()
        for index, cell in enumerate(cells):
            if cell in limits:
                sides[index], cells[index] = limits[cell]
            elif cell in gaps:
                sides[index], cells[index] = BELOW, ""
        return cells, sides

    def _floats(self, cells: list[str]) -> Values:
        gaps, nan = self._gaps, math.nan
        return np.array([nan if cell in gaps else float(cell) for cell in cells], dtype=np.float64)

    def _implied_mark(self, cells: list[str], place: Callable[[int], str]) -> str | None:
        mark, doubtful = None, None
        for index, cell in enumerate(cells):
            if ("," in cell or "." in cell) and cell not in self._gaps and (marks := _marks_that_fit(cell)):
                if len(marks) == 1:
                    return marks[0]
                if "," not in cell and self._file.delimiter != ";":
                    mark = "."
                elif doubtful is None:
                    doubtful = index
        if doubtful is not None:
            raise self._ambiguity(cells[doubtful], place(doubtful))
        return mark

    def _plain(self, cell: str, index: int, place: Callable[[int], str]) -> str:
        if cell in self._gaps or cell.lower() in ("nan", "-nan"):
            return ""
        cell, mark = cell.translate(_FULL_WIDTH), self._mark or "."
        if _NUMBER[mark].fullmatch(cell):
            other = _OTHER_MARK[mark]
            if other in cell and not self._mark_was_given and _NUMBER[other].fullmatch(cell):
                raise self._ambiguity(cell, place(index))
            return cell.translate(_TO_PLAIN[mark])
        if _marks_that_fit(cell):
            raise ValueError(
                f"{place(index)}: {shown(cell)} does not have the table's decimal mark, '{mark}'. "
                "Use one mark throughout; --decimal names it"
            )
        if _is_infinite(cell):
            return cell
        raise NotANumber(f"{place(index)}: {shown(cell)} is not a number", index)

    @staticmethod
    def _ambiguity(cell: str, place: str) -> ValueError:
        point, comma = (cell.translate(_TO_PLAIN[mark]) for mark in ".,")
        return ValueError(
            f"{place}: {shown(cell)} can be read two ways. "
            f"Add --decimal . for {point}, or --decimal , for {comma}"
        )
