"""A text table's own lines, with the fills put into their cells."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, TextIO

from ..._core import OutputFile, csv_cell
from ..options import ReadOptions
from ..origin import TextFile
from ..text.encoding import open_text
from ..text.numbers import as_number
from ..text.vectors import with_elements
from ..writing.sinks import delimiter_for, encoded
from .fills import FillQueue, Fills

_CHARACTERS_AT_ONCE = 1 << 18


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _rows_of(lines: list[str], rest: TextIO, delimiter: str) -> list[str]:
    """The rows that start in `lines`, as the reader parts them. A quoted cell may go on into the `rest`."""
    taken: list[str] = []

    def taking(lines: Iterator[str]) -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    rows, reader = [], csv.reader(taking(chain(lines, rest)), delimiter=delimiter, skipinitialspace=True)
    while reader.line_num < len(lines):
        next(reader)
        rows.append("".join(taken))
        taken.clear()
    return rows


class _Editor:
    """Cells here are as they stand in the file, with their quotes and padding."""

    def __init__(self, file: TextFile, delimiter: str) -> None:
        self._old, self._new, self._decimal_mark = file.delimiter, delimiter, file.decimal_mark
        mark = re.escape(file.delimiter)
        self._cells = re.compile(rf'( *(?:"(?:[^"]|"")*+")?[^{mark}]*){mark}').findall
        #: A cell whose quotes enclose a delimiter or a line end.
        self.find_enclosure = re.compile(rf'"(?<![^{mark}\s]")(?:[^"{mark}\r\n]|"")*+(?!")').search
        #: A cell that starts as a formula does, and is not plainly a number.
        self._find_sign = re.compile(
            rf'[=+\-@](?<![^{mark}"\s].)(?![\d.,]+(?:[eE][+-]?\d+)?[{mark}"\r\n])'
        ).search

    def _split(self, row: str) -> list[str]:
        row = row.rstrip("\r\n")
        is_simple = self._old != " " and not ('"' in row and self.find_enclosure(row))
        return row.split(self._old) if is_simple else self._cells(row + self._old)

    def edit(self, rows: list[str], text: str, fills: Fills, in_table: Iterator[int]) -> None:
        """`text` is all of `rows`, and `in_table` the indices of those that are not a title or skipped."""
        cells = {index: self._split(rows[index]) for index in set(fills.rows.tolist())}
        if self._find_sign(text) or self._new != self._old:
            for index in in_table:
                if self._new != self._old or self._find_sign(rows[index]):
                    cells[index] = list(map(self._made_safe, cells.get(index) or self._split(rows[index])))
        words = {word: self._word(word, text) for word in set(filter(_is_text, fills.words[fills.has_words]))}
        is_plain = (~fills.has_words & (self._decimal_mark != self._new)).tolist()
        places = fills.rows.tolist(), fills.columns.tolist()
        for index, column, new, plain in zip(
            *places, fills.spelled(self._decimal_mark), is_plain, strict=True
        ):
            row = cells[index]
            if column >= len(row):
                row += [""] * (column + 1 - len(row))
            row[column] = (
                new if plain and row[column] in ("", "NA") else self._refilled(row[column], new, words)
            )
        for index, row in cells.items():
            old = rows[index]
            rows[index] = self._new.join(row) + old[len(old.rstrip("\r\n")) :]

    def _word(self, word: str, text: str) -> str:
        """In quotes if it needs them, or if the file puts it in them."""
        cell = csv_cell(word)
        needs_quotes = self._new in word or _quoted(word) in text
        return _quoted(cell) if needs_quotes and not cell.startswith('"') else cell

    def _refilled(self, old: str, new: Any, words: dict[str, str]) -> str:
        start = len(old) - len(old.lstrip(" "))
        end = max(start, len(old.rstrip(" ")))
        cell = words.get(new, new) if _is_text(new) else with_elements(old[start:end].strip('"'), new)
        if not cell.startswith('"') and (old.startswith('"', start) or self._new in cell):
            cell = _quoted(cell)
        return old[:start] + cell + old[end:]

    def _made_safe(self, cell: str) -> str:
        """Behind an apostrophe if it could be a formula, and in quotes if it holds a new delimiter."""
        bare = cell.lstrip(" ")
        if self._new != self._old:
            cell = bare = _quoted(bare) if self._new in bare and not bare.startswith('"') else bare
        typed = bare[1:].rstrip().removesuffix('"').strip() if bare.startswith('"') else bare.strip()
        can_be_formula = typed[:1] in "=+-@" and csv_cell(typed).lstrip('"').startswith("'")
        return cell.replace(typed, "'" + typed, 1) if can_be_formula and as_number(typed) is None else cell


def _is_text(word: Any) -> bool:
    return isinstance(word, str)


def write_text(output: OutputFile, path: str, source: str, fills: FillQueue, options: ReadOptions) -> None:
    file, top = fills.origin.file, fills.origin.top
    assert isinstance(file, TextFile)
    delimiter = delimiter_for(path, file)
    editor, first = _Editor(file, delimiter), 1
    with open_text(file, source) as lines:
        start = lines.readline().replace(file.delimiter, delimiter) if file.has_delimiter_line else ""
        output.write(encoded("\ufeff" * file.has_byte_order_mark + start, file.encoding, path))
        while rows := lines.readlines(_CHARACTERS_AT_ONCE):
            if '"' in (text := "".join(rows)) and editor.find_enclosure(text):
                rows = _rows_of(rows, lines, file.delimiter)
                text = "".join(rows)
            end = first + len(rows)
            own = fills.before(end)
            in_table = (row - first for row in range(max(first, top), end) if not options.skips_row(row))
            editor.edit(rows, text, own._replace(rows=own.rows - first), in_table)
            output.write(encoded("".join(rows), file.encoding, path))
            first = end
