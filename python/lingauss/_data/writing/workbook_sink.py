"""A new workbook with one sheet, written as its XML (ECMA-376, part 1, 18.3)."""

import csv
import re
import shutil
import tempfile
from contextlib import ExitStack, suppress
from functools import cache
from html import escape
from io import TextIOWrapper
from itertools import islice
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from ..._core import OutputFile, without_formula_guard
from ..limits import MAX_SHEET_CELLS, TEXT_CELLS_AT_ONCE
from .digits import is_too_long
from .sinks import Heading, OutputStream, seekable_file

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1 << 20, 1 << 14, 32_767
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_LINK_TYPES = f"{_SCHEMAS}/officeDocument/2006/relationships"
_LINK = (
    f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
    f'<Relationship Id="rId1" Type="{_LINK_TYPES}/{{}}" Target="{{}}"/></Relationships>'
)
_TYPE = '<Override PartName="/xl/{}" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.{}+xml"/>'
_SHEET = "worksheets/sheet1.xml"
_PARTS = {
    "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    f"{_TYPE.format('workbook.xml', 'sheet.main')}{_TYPE.format(_SHEET, 'worksheet')}</Types>",
    "_rels/.rels": _LINK.format("officeDocument", "xl/workbook.xml"),
    "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_LINK_TYPES}">'
    '<sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>',
    "xl/_rels/workbook.xml.rels": _LINK.format("worksheet", _SHEET),
}
#: What XML cannot hold is written as _x0001_, so text that looks like that is escaped too.
_UNWRITABLE = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_SHORTEST_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9]|\.0)?(e[+-][0-9]{2})?")


@cache
def column_letters(index: int) -> str:
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def loses_nothing_as_number(text: str) -> bool:
    """Unlike 007, 1.10 and 1E5, which may be codes."""
    return bool(_SHORTEST_NUMBER.fullmatch(text)) and not is_too_long(text)


def cell_xml(attributes: str, text: str, is_number: bool, prefix: str = "") -> str:
    """A text is never a formula here, whatever it starts with. `prefix` is that of the XML's namespace."""
    if is_number:
        return f"<{prefix}c {attributes}><{prefix}v>{text}</{prefix}v></{prefix}c>"
    text = _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", escape(text, quote=False))
    text = f'<{prefix}is><{prefix}t xml:space="preserve">{text}</{prefix}t></{prefix}is>'
    return f'<{prefix}c {attributes} t="inlineStr">{text}</{prefix}c>'


def _entry(name: str) -> ZipInfo:
    """Without a time, so that the same table gives the same file."""
    entry = ZipInfo(name)
    entry.compress_type = ZIP_DEFLATED
    return entry


class WorkbookSink:
    def __init__(self, output: OutputFile | IO[bytes], path: str, stack: ExitStack) -> None:
        self._path, self._stream, self._height = path, OutputStream(output), 0
        self._archive = ZipFile(self._stream, "w")
        for name, xml in _PARTS.items():
            self._archive.writestr(_entry(name), xml)
        self._sheet = self._archive.open(_entry(f"xl/{_SHEET}"), "w")
        self._sheet.write(f"<worksheet {_MAIN}><sheetData>".encode())
        stack.callback(self._abandon)

    def start(self, heading: Heading) -> None:
        self._text_positions = {*heading.text_positions, *heading.category_positions}
        if heading.is_shown:
            self._put([heading.names], set(range(len(heading.names))))

    def write(self, rows: list[list[str]]) -> None:
        """A column that was copied or holds categories is text, unless its cells are all plain numbers."""
        self._put(
            rows,
            {
                at
                for at in self._text_positions
                if not all(loses_nothing_as_number(row[at] or "0") for row in rows)
            },
        )

    def _put(self, rows: list[list[str]], text_positions: set[int]) -> None:
        height, width = self._height + len(rows), len(rows[0])
        if height > _MOST_ROWS or width > _MOST_COLUMNS or height * width > MAX_SHEET_CELLS:
            raise ValueError(
                f"{self._path}: a sheet may have {_MOST_ROWS:,} rows, {_MOST_COLUMNS:,} columns and "
                f"{MAX_SHEET_CELLS:,} cells; write .csv"
            )
        xml = []
        for number, row in enumerate(rows, self._height + 1):
            xml.append(f'<row r="{number}">')
            for at, text in enumerate(row):
                place, is_text = f"{column_letters(at)}{number}", at in text_positions
                if len(text) > _MOST_CHARACTERS:
                    raise ValueError(
                        f"{self._path}: {place} would have over {_MOST_CHARACTERS:,} characters; write .csv"
                    )
                if text and (is_text or text != "NaN"):
                    is_number = (
                        not is_text and bool(_NUMBER.fullmatch(text.strip())) and not is_too_long(text)
                    )
                    xml.append(cell_xml(f'r="{place}"', text.strip() if is_number else text, is_number))
            xml.append("</row>")
        self._sheet.write("".join(xml).encode())
        self._height = height

    def finish(self) -> None:
        self._sheet.write(b"</sheetData></worksheet>")
        self._sheet.close()
        self._archive.close()

    def _abandon(self) -> None:
        self._stream.output = None
        with suppress(OSError, ValueError):
            self._sheet.close()
            self._archive.close()


def turn_into_workbook(output: OutputFile, path: str) -> None:
    """Replaces the CSV of scores, matches or clusters that `output` holds so far."""
    with seekable_file(output, path) as file, tempfile.TemporaryFile() as copy, ExitStack() as stack:
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        file.truncate(file.seek(0))
        lines = stack.enter_context(TextIOWrapper(copy, "utf-8", "backslashreplace", newline=""))
        rows = (list(map(without_formula_guard, row)) for row in csv.reader(lines))
        sink, names = WorkbookSink(file, path, stack), next(rows)
        keys = [at for at, name in enumerate(names) if not name.endswith(("score", "strength"))]
        sink.start(Heading(names, keys))
        while batch := list(islice(rows, TEXT_CELLS_AT_ONCE // len(names))):
            sink.write(batch)
        sink.finish()
