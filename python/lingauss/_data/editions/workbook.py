"""A workbook's own parts, with the fills put into one sheet's XML.

A library that loads a workbook and saves it again drops what it does not model, as openpyxl does shapes, much
of a chart, and every formula's saved value.
"""

import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from io import BytesIO
from zipfile import ZipFile

from ..._core import OutputFile
from ..formats.workbook import column_index, read_workbook
from ..layout import first_few
from ..options import ReadOptions
from ..origin import Sheet
from ..text.vectors import with_elements
from ..writing.sinks import copy_archive
from ..writing.workbook_sink import cell_xml, column_letters, loses_nothing_as_number
from .fills import FillQueue


def _element(name: str) -> re.Pattern[str]:
    """Its groups are the namespace's prefix, the attributes and the contents. Such elements do not nest."""
    return re.compile(rf"<(\w+:|){name}(\s[^>]*?|)(?:/>|>(.*?)</\1{name}\s*>)", re.DOTALL)


_DATA, _ROW, _CELL, _COLUMN, _FORMULA = map(_element, ("sheetData", "row", "c", "col", "f"))
_DIMENSION, _CALCULATION = map(_element, ("dimension", "calcPr"))


def _attribute(element: re.Match[str], name: str) -> str | None:
    found = re.search(rf"""\s{name}\s*=\s*["']([^"']*)""", element[2])
    return found and found[1]


def _edited(
    xml: str,
    elements: re.Pattern[str],
    number_of: Callable[[str], int],
    wanted: list[int],
    edit: Callable[[int, re.Match[str] | None], str],
) -> Iterator[str]:
    """Rows or cells with those `wanted` replaced, or put in where they are absent.

    One that does not give its place follows the one before.
    """
    wanted, number, end, last = sorted(wanted, reverse=True), 0, 0, 0
    for element in elements.finditer(xml):
        place = _attribute(element, "r")
        number = number_of(place) if place else number + 1
        while wanted and wanted[-1] <= number:
            own = wanted.pop()
            yield xml[end : element.start()] + edit(own, element if own == number else None)
            end = element.end() if own == number else element.start()
        last = element.end()
        if not wanted:
            break
    yield xml[end:last]
    yield from (edit(own, None) for own in reversed(wanted))
    yield xml[max(end, last) :]


class _SheetEditor:
    """Rows and columns are counted from 1. Each fill is a text, and whether that is a number."""

    def __init__(self, xml: str, fills: dict[int, dict[int, tuple[str, bool]]]) -> None:
        data = _DATA.search(xml)
        assert data
        self._prefix, self._fills = data[1], fills
        self._column_styles = [
            (
                range(int(_attribute(column, "min") or 1), int(_attribute(column, "max") or 1) + 1),
                _attribute(column, "style"),
            )
            for column in _COLUMN.finditer(xml, 0, data.start())
        ]
        #: The places of the gaps that are formulas' results.
        self.formulas: list[str] = []
        rows = _edited(data[3], _ROW, int, list(fills), self._row)
        self.xml = "".join([xml[: data.start(3)], *rows, xml[data.end(3) :]])

    def _row(self, number: int, old: re.Match[str] | None) -> str:
        row_style = old and _attribute(old, "customFormat") in ("1", "true") and _attribute(old, "s")

        def cell(column: int, old: re.Match[str] | None) -> str:
            place, prefix = f"{column_letters(column - 1)}{number}", self._prefix
            if old and _FORMULA.search(old[3] or ""):
                self.formulas.append(place)
                return old[0]
            # A cell that is not in the file shows its row's format, or else its column's.
            styles = (style for columns, style in self._column_styles if column in columns)
            style = _attribute(old, "s") if old else row_style or next(styles, None)
            attributes = f'r="{place}"' + (f' s="{style}"' if style else "")
            text, is_number = self._fills[number][column]
            if text in ("TRUE", "FALSE"):
                return cell_xml(f'{attributes} t="b"', str(int(text == "TRUE")), True, prefix)
            return cell_xml(attributes, text, is_number, prefix)

        def column_of(place: str) -> int:
            return column_index(place.rstrip("0123456789")) + 1

        cells = _edited((old and old[3]) or "", _CELL, column_of, list(self._fills[number]), cell)
        attributes = old[2] if old else f' r="{number}"'
        return f"<{self._prefix}row{attributes}>{''.join(cells)}</{self._prefix}row>"


def _recalculating(element: re.Match[str]) -> str:
    """Formulas' saved values were computed from the gaps."""
    attributes = re.sub(r"""\sfullCalcOnLoad\s*=\s*["']\w*["']""", "", element[2])
    return f'<{element[1]}calcPr{attributes} fullCalcOnLoad="1"/>'


def write_workbook(
    output: OutputFile, path: str, source: str, queue: FillQueue, options: ReadOptions
) -> None:
    sheet, fills = queue.origin.file, queue.before(sys.maxsize)
    assert isinstance(sheet, Sheet)
    rows = dict(read_workbook(source, replace(options, sheet=sheet.name))) if queue.origin.elements else {}
    by_row: defaultdict[int, dict[int, tuple[str, bool]]] = defaultdict(dict)
    places = fills.rows.tolist(), fills.columns.tolist()
    for row, column, new, is_word in zip(*places, fills.spelled("."), fills.has_words, strict=True):
        text = with_elements(rows[row][column], new) if isinstance(new, list) else new
        by_row[row][sheet.margin + column + 1] = text, not is_word or loses_nothing_as_number(text)
    with ZipFile(source) as archive:
        editor = _SheetEditor(archive.read(sheet.part).decode(), by_row)
        parts = {
            sheet.part: _DIMENSION.sub("", editor.xml, 1) if queue.new_names else editor.xml,
            sheet.book_part: _CALCULATION.sub(_recalculating, archive.read(sheet.book_part).decode()),
        }
        copy_archive(archive, output, path, {name: BytesIO(xml.encode()) for name, xml in parts.items()})
    if editor.formulas:
        message = (
            f"{source}: the gaps in {first_few(editor.formulas)} are formulas' results. The formulas are kept, "
            "so those cells are not filled; an output in .csv has their fills"
        )
        warnings.warn(message, stacklevel=1)
