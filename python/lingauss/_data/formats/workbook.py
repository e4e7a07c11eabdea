"""The rows of a sheet in an Excel workbook, as text."""

import posixpath
import re
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, reduce
from itertools import chain, islice, repeat
from pathlib import Path
from typing import IO, Any, BinaryIO
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ..layout import first_few
from ..limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from ..options import ReadOptions
from ..origin import Sheet
from ..text.delimited import Record
from ..text.numbers import as_number, is_measurement

_MERGED = re.compile(r"([A-Z]{1,3})([0-9]+):([A-Z]{1,3})([0-9]+)")


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _holds_table(sheet: CalamineSheet) -> bool:
    """Tells data from a cover page or notes."""
    rows = islice(sheet.iter_rows(), 200) if sheet.start else ()
    return sum(any(as_number(_text(cell, ".").strip()) is not None for cell in row) for row in rows) > 1


@cache
def column_index(letters: str) -> int:
    return reduce(lambda index, letter: 26 * index + ord(letter) - ord("A") + 1, letters.upper(), 0) - 1


@dataclass
class _SheetOutline:
    height: int = 0
    width: int = 0
    #: By row number and column index, cells such as #DIV/0! and formulas saved without a value.
    faults: dict[int, dict[int, str]] = field(default_factory=dict)
    #: The rows' numbers and the columns' indices of each merged cell.
    merged: list[tuple[range, range]] = field(default_factory=list)


def _fault_of(cell: ElementTree.Element, namespace: str) -> str | None:
    kind, value = cell.get("t"), cell.findtext(namespace + "v")
    if kind == "e":
        return (value or "").strip() or "#ERROR"
    # The result of a formula may be the empty text.
    has_result = value or (kind == "str" and value is not None) or kind == "inlineStr"
    return None if has_result or cell.find(namespace + "f") is None else "#UNCALCULATED"


def _outline_of(xml: IO[bytes]) -> _SheetOutline:
    """A row or cell that does not give its place follows the one before (ECMA-376, 18.3.1.4 and 18.3.1.73)."""
    outline, number = _SheetOutline(), 0
    for _, row in ElementTree.iterparse(xml):
        if row.tag.endswith("}mergeCell") and (corners := _MERGED.fullmatch(row.get("ref", ""))):
            left, top, right, bottom = corners.groups()
            outline.merged.append(
                (range(int(top), int(bottom) + 1), range(column_index(left), column_index(right) + 1))
            )
        if not row.tag.endswith("}row"):
            continue
        namespace, number, column = row.tag.removesuffix("row"), int(row.get("r", number + 1)), -1
        for cell in row.iterfind(namespace + "c"):
            if place := cell.get("r"):
                letters = place.rstrip("0123456789")
                column, number = column_index(letters), int(place[len(letters) :])
            else:
                column += 1
            if len(cell):
                outline.height, outline.width = max(outline.height, number), max(outline.width, column + 1)
                if fault := _fault_of(cell, namespace):
                    outline.faults.setdefault(number, {})[column] = fault
        row.clear()
    return outline


class _Workbook:
    """Calamine, after a look at a sheet's XML: it reads an error as an empty cell, and it aborts the
    process if one stray cell makes the sheet's rectangle too large for memory."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self._path = path
        self._archive = ZipFile(file)
        if sum(entry.file_size for entry in self._archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise ValueError(
                f"{path} unpacks to over {MAX_WORKBOOK_BYTES:,} bytes, the limit; save it as .csv"
            )
        file.seek(0)
        self.outlines: dict[str, _SheetOutline] = {}
        self._book = CalamineWorkbook.from_filelike(file)

    def _links_of(self, part: str) -> dict[str, str]:
        """The parts of the package that `part` refers to, under the links' identifiers and under their types."""
        folder, name = posixpath.split(part)
        links = ElementTree.fromstring(self._archive.read(posixpath.join(folder, "_rels", name + ".rels")))
        return {
            key: posixpath.normpath(posixpath.join("/", folder, link.attrib["Target"]))[1:]
            for link in links
            for key in (link.attrib["Id"], posixpath.basename(link.attrib["Type"]))
        }

    def parts_of(self, name: str) -> tuple[str, str]:
        """The XML of that sheet, and the workbook's."""
        book = self._links_of("")["officeDocument"]
        sheets = ElementTree.fromstring(self._archive.read(book)).iterfind(".//{*}sheet")
        attributes = next(sheet.attrib for sheet in sheets if sheet.get("name") == name)
        link = next(value for key, value in attributes.items() if key.endswith("}id"))
        return self._links_of(book)[link], book

    def _sheet(self, name: str) -> CalamineSheet:
        with self._archive.open(self.parts_of(name)[0]) as xml:
            outline = self.outlines[name] = _outline_of(xml)
        height, width = outline.height, outline.width
        if height * width > MAX_SHEET_CELLS:
            raise ValueError(
                f"{self._path}: the sheet {name!r} spans {height:,} rows by {width:,} columns, "
                f"and the limit is {MAX_SHEET_CELLS:,} cells; delete stray cells, or save it as .csv"
            )
        return self._book.get_sheet_by_name(name, load_merged_cells=False)  # The outline has them.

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


def open_sheet(path: str, options: ReadOptions) -> tuple[Iterator[Record], Sheet]:
    try:
        with Path(path).open("rb") as file:
            workbook = _Workbook(file, path)
            sheet = workbook.choose_sheet(options.sheet)
            outline, parts = workbook.outlines[sheet.name], workbook.parts_of(sheet.name)
    except (
        CalamineError,
        BadZipFile,
        zlib.error,
        ElementTree.ParseError,
        LookupError,
        StopIteration,
    ) as error:
        raise ValueError(f"{path} is not a readable .xlsx workbook: {error}") from error
    # Calamine's rows span the cells that it has values for, and a fault may lie outside them.
    start = sheet.start[1] if sheet.start else outline.width
    left = min([start, *(column for row in outline.faults.values() for column in row)])
    records = _records(sheet, outline, start, left, options)
    return _unmerged(records, outline.merged, left, options), Sheet(sheet.name, *parts, margin=left)


def _records(
    sheet: CalamineSheet, outline: _SheetOutline, start: int, left: int, options: ReadOptions
) -> Iterator[Record]:
    decimal = options.decimal or "."
    rows: Iterator[list[Any]] = chain(sheet.iter_rows() if sheet.start else (), repeat([]))
    last = max([sheet.end[0] + 1 if sheet.end else 0, *outline.faults])
    for number, row in enumerate(islice(rows, last), 1):
        cells = [""] * (start - left) + [_text(cell, decimal) for cell in row]
        cells += [""] * (outline.width - left - len(cells))
        for column, text in outline.faults.get(number, {}).items():
            cells[column - left] = text
        yield number, cells


def _unmerged(
    records: Iterator[Record], merged: list[tuple[range, range]], left: int, options: ReadOptions
) -> Iterator[Record]:
    """A merged cell has its value in each of its rows. It has it in each column too, unless it may be a title
    or a heading over several columns."""
    waiting = sorted(merged, key=lambda area: -area[0].start)
    covering: list[tuple[range, range, str]] = []
    for number, cells in records:
        while waiting and waiting[-1][0].start <= number:
            rows, columns = waiting.pop()
            if (
                own := range(columns.start - left, min(columns.stop - left, len(cells)))
                if columns.start >= left
                else None
            ):
                is_data = is_measurement(cells[own.start]) or (options.transpose and any(cells[: own.start]))
                covering.append((rows, own if is_data else own[:1], cells[own.start]))
        covering = [area for area in covering if number in area[0]]
        for _, columns, text in covering:
            cells[columns.start : columns.stop] = [text] * len(columns)
        yield number, cells


def read_workbook(path: str, options: ReadOptions) -> Iterator[Record]:
    return open_sheet(path, options)[0]
