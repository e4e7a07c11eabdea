"""The rows of a sheet in an Excel workbook, as text."""

import re
import warnings
import zlib
from collections.abc import Iterator
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import BinaryIO
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from .delimited import Record
from .layout import first_few
from .limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from .numbers import as_number
from .options import ReadOptions

_CELL = rb'<c r="([A-Z]+)([0-9]+)"'
_FILLED_CELL = re.compile(_CELL + rb"[^>/]*>")
_ERROR_CELL = re.compile(_CELL + rb'[^>/]* t="e"[^>/]*>(?:<f[^>]*/>|<f[^<]*</f>)?<v>([^<]*)')
_UNCALCULATED_CELL = re.compile(_CELL + rb'(?: s="[0-9]+")?(?: t="n")?><f[^<]*</f>(?:<v></v>|<v ?/>)?</c>()')


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _holds_table(sheet: CalamineSheet) -> bool:
    """Tells data from a cover page or notes."""
    rows = islice(sheet.iter_rows(), 200) if sheet.start else ()
    return sum(any(as_number(_text(cell, ".").strip()) is not None for cell in row) for row in rows) > 1


def _column_index(letters: bytes) -> int:
    return reduce(lambda index, letter: 26 * index + letter - ord("A") + 1, letters, 0) - 1


class _Workbook:
    """Calamine, with two looks at a sheet's XML: it reads an error as an empty cell, and it aborts the
    process if one stray cell makes the sheet's rectangle too large for memory."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self._path = path
        self._archive = ZipFile(file)
        if sum(entry.file_size for entry in self._archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise ValueError(
                f"{path} unpacks to over {MAX_WORKBOOK_BYTES:,} bytes, the limit; save it as .csv"
            )
        file.seek(0)
        self._book = CalamineWorkbook.from_filelike(file)

    def _xml(self, name: str) -> bytes:
        sheets = ElementTree.fromstring(self._archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        attributes = next(sheet.attrib for sheet in sheets if sheet.get("name") == name)
        link = next(value for key, value in attributes.items() if key.endswith("}id"))
        links = ElementTree.fromstring(self._archive.read("xl/_rels/workbook.xml.rels"))
        target = next(element.attrib["Target"] for element in links if element.get("Id") == link)
        return self._archive.read(target[1:] if target.startswith("/") else "xl/" + target)

    def _sheet(self, name: str) -> CalamineSheet:
        height, columns = 0, {b"A"}
        for cell in _FILLED_CELL.finditer(self._xml(name)):
            columns.add(cell[1])
            height = max(height, int(cell[2]))
        width = max(map(_column_index, columns)) + 1
        if height * width > MAX_SHEET_CELLS:
            raise ValueError(
                f"{self._path}: the sheet {name!r} spans {height:,} rows by {width:,} columns, "
                f"and the limit is {MAX_SHEET_CELLS:,} cells; delete stray cells, or save it as .csv"
            )
        return self._book.get_sheet_by_name(name)

    def choose_sheet(self, wanted: str | None) -> CalamineSheet:
        all_names = self._book.sheet_names
        if wanted is not None:
            if wanted not in all_names:
                raise ValueError(
                    f"{self._path} has no sheet {wanted!r}. Its sheets are {first_few(all_names)}"
                )
            return self._sheet(wanted)
        names = [
            sheet.name
            for sheet in self._book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ] or all_names[:1]
        if len(names) == 1:
            return self._sheet(names[0])
        sheet = next(filter(_holds_table, map(self._sheet, names)), None) or self._sheet(names[0])
        message = f"{self._path} has sheets {first_few(names)}; reading {sheet.name!r}; see --sheet"
        warnings.warn(message, stacklevel=1)
        return sheet

    def errors(self, name: str) -> dict[int, dict[int, str]]:
        """By row number and column index, cells such as #DIV/0! and formulas saved without a value."""
        found: dict[int, dict[int, str]] = {}
        xml = self._xml(name)
        for pattern in (_ERROR_CELL, _UNCALCULATED_CELL):
            for letters, number, text in pattern.findall(xml):
                found.setdefault(int(number), {})[_column_index(letters)] = text.decode() or "#UNCALCULATED"
        return found


def read_workbook(path: str, options: ReadOptions) -> Iterator[Record]:
    try:
        with Path(path).open("rb") as file:
            workbook = _Workbook(file, path)
            sheet = workbook.choose_sheet(options.sheet)
            errors = workbook.errors(sheet.name)
    except (
        CalamineError,
        BadZipFile,
        zlib.error,
        ElementTree.ParseError,
        LookupError,
        StopIteration,
    ) as error:
        raise ValueError(f"{path} is not a readable .xlsx workbook: {error}") from error
    if sheet.start is None:
        return
    decimal = options.decimal or "."
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_text(cell, decimal) for cell in row]
        for column, text in errors.get(number, {}).items():
            # Calamine's rows start at the first column in use.
            if (position := column - sheet.start[1]) >= 0:
                cells += [""] * (position + 1 - len(cells))
                cells[position] = text
        yield number, cells
