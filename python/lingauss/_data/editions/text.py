"""A text table's own characters, with the fills spliced into its gaps. Cells here have their quotes and padding."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core import OutputFile, csv_cell
from ..options import ReadOptions
from ..origin import TextFile
from ..text.encoding import open_text
from ..text.numbers import as_number
from ..text.vectors import with_elements
from ..writing.sinks import delimiter_for, encoded
from .fills import FillQueue, Fills

_CHARACTERS_AT_ONCE = 1 << 18
_SIGNS, _PADDING = "=+-@", ' \t"'
#: Between cells, only the first space of a run is a delimiter.
_FURTHER_SPACES = re.compile(r" +(?![^\r\n])|(?<![^ \r\n]) +")

Indices = NDArray[np.intp]


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _masked(text: str, delimiter: str) -> str:
    """Of the same length, with no delimiter or line end inside a cell. It parts cells as `csv.reader` does."""

    def mask(found: re.Match[str]) -> str:
        return "\0" * len(found[0])

    mark = re.escape(delimiter)
    if '"' in text and re.search(rf'"(?<![^{mark}\s]")(?:[^"{mark}\r\n]++|"")*+(?!")', text):
        text = re.sub(rf'(?<![^{mark}\r\n]) *"(?:[^"]++|"")*+"?', mask, text)
    return _FURTHER_SPACES.sub(mask, text) if delimiter == " " else text


class _Rows:
    """Whole rows of the file, with their cells numbered in order."""

    def __init__(self, text: str, masked: str, delimiter: str) -> None:
        self.text = text
        codes = _code_points(masked if masked[-1] in "\r\n" else masked + "\n")
        is_cr, is_lf = codes == ord("\r"), codes == ord("\n")
        is_crlf = np.append(is_cr[:-1] & is_lf[1:], False)
        is_line_end = is_cr | (is_lf & ~np.roll(is_crlf, 1))
        self.ends = np.flatnonzero(is_line_end | (codes == ord(delimiter)))
        self.starts = np.append(0, (self.ends + 1 + is_crlf[self.ends])[:-1])
        #: Each row's first cell, and then the number of cells.
        self.first_cells = np.append(0, np.flatnonzero(is_line_end[self.ends]) + 1)

    def __len__(self) -> int:
        return len(self.first_cells) - 1

    def __getitem__(self, cell: int) -> str:
        return self.text[self.starts[cell] : self.ends[cell]]

    def places(self, cells: Indices) -> tuple[Indices, Indices]:
        rows = self.first_cells.searchsorted(cells, "right") - 1
        return rows, cells - self.first_cells[rows]

    def signed_cells(self) -> Indices:
        """Those that may start as a formula does."""
        codes = _code_points(self.text + "\n\n")
        is_sign, is_padding = np.zeros((2, 128), bool)
        is_sign[_code_points(_SIGNS)] = is_padding[_code_points(_PADDING)] = True
        first, second = (np.minimum(codes[self.starts + step], 127) for step in (0, 1))
        return np.flatnonzero(is_sign[first] | (is_padding[first] & (is_sign | is_padding)[second]))

    def change_delimiter(self, new: str, first_row: int) -> Indices:
        """Returns the cells that hold the new one, or are padded."""
        codes, first = _code_points(self.text + "\n").copy(), self.first_cells[min(first_row, len(self))]
        cells = np.union1d(
            self.ends.searchsorted(np.flatnonzero(codes == ord(new))),
            np.flatnonzero(codes[self.starts] == ord(" ")),
        )
        codes[np.delete(self.ends, self.first_cells[1:] - 1)[first - min(first_row, len(self)) :]] = ord(new)
        self.text = codes[:-1].tobytes().decode("utf-32-le")
        return cells

    def spliced(self, starts: Indices, ends: Indices, texts: NDArray[np.object_]) -> str:
        order = np.lexsort((ends, starts))
        kept = zip([0, *ends[order].tolist()], [*starts[order].tolist(), None], strict=True)
        pieces = [""] * (2 * len(texts) + 1)
        pieces[::2], pieces[1::2] = [self.text[start:end] for start, end in kept], texts[order].tolist()
        return "".join(pieces)


class _Editor:
    def __init__(self, queue: FillQueue, file: TextFile, delimiter: str, options: ReadOptions) -> None:
        self._queue, self._file, self._delimiter, self._options = queue, file, delimiter, options
        self._is_delimiter_new = delimiter != file.delimiter
        self._first_row = 1

    def edited(self, rows: _Rows) -> str:
        first, self._first_row = self._first_row, self._first_row + len(rows)
        fills = self._queue.before(self._first_row)
        fills = fills._replace(rows=fills.rows - first).where(np.lexsort((fills.columns, fills.rows)))
        top = self._queue.origin.top - first

        others = rows.signed_cells()
        row, column = rows.places(others)
        others = others[(row == top) | ~np.isin(column, self._queue.numeric_places)]
        for skipped in self._options.skip_rows:
            numbers = first + rows.places(others)[0]
            others = others[(numbers < skipped.start) | (numbers >= skipped.stop)]
        if self._is_delimiter_new:
            others = np.union1d(others, rows.change_delimiter(self._delimiter, max(top, 0)))
        cells, starts, ends, texts = self._gaps(rows, fills)
        others = others[(rows.places(others)[0] >= top) & ~np.isin(others, cells)]
        safe = np.array([self._made_safe(rows[cell]) for cell in others.tolist()], object)
        return rows.spliced(
            np.append(rows.starts[others], starts), np.append(rows.ends[others], ends), np.append(safe, texts)
        )

    def _gaps(self, rows: _Rows, fills: Fills) -> tuple[Indices, Indices, Indices, NDArray[np.object_]]:
        """The cells that are filled, where each fill starts and ends, and what goes there."""
        cells, last = rows.first_cells[fills.rows] + fills.columns, rows.first_cells[fills.rows + 1] - 1
        is_absent = cells > last
        ends = rows.ends[np.minimum(cells, last)]
        starts = np.where(is_absent, ends, rows.starts[np.minimum(cells, last)])
        texts, words = fills.spelled(self._file.decimal_mark), dict[str, str]()
        codes = _code_points(rows.text + "\n")
        is_bare = (starts == ends) | ~(
            np.isin(codes[starts], _code_points(_PADDING)) | (codes[ends - 1] == ord(" "))
        )
        for at in np.flatnonzero(
            ~is_bare | fills.has_words | (self._file.decimal_mark == self._delimiter)
        ).tolist():
            if isinstance(word := fills.words[at], str):
                texts[at] = words[word] = words.get(word) or self._word(word, rows.text)
            texts[at] = self._refilled(rows.text[starts[at] : ends[at]], texts[at])
        # A row of delimiters may be shorter than the table, and the model may have further columns.
        for at in np.flatnonzero(is_absent).tolist():
            before = max(last[at], cells[at - 1]) if at and fills.rows[at - 1] == fills.rows[at] else last[at]
            texts[at] = self._delimiter * (cells[at] - before) + texts[at]
        return cells[~is_absent], starts, ends, np.array(texts, object)

    def _word(self, word: str, text: str) -> str:
        """In quotes if it needs them, or if the file gives it some."""
        cell = csv_cell(word)
        has_quotes = _quoted(word) in text or (word == "NA" and self._file.quotes_words)
        return _quoted(cell) if has_quotes and not cell.startswith('"') else cell

    def _refilled(self, old: str, new: Any) -> str:
        start = len(old) - len(old.lstrip(" "))
        end = max(start, len(old.rstrip(" ")))
        cell = new if isinstance(new, str) else with_elements(old[start:end].strip('"'), new)
        if not cell.startswith('"') and (old.startswith('"', start) or self._delimiter in cell):
            cell = _quoted(cell)
        return cell if self._is_delimiter_new else old[:start] + cell + old[end:]

    def _made_safe(self, cell: str) -> str:
        """Behind an apostrophe if it could be a formula, and in quotes if it holds a new delimiter."""
        bare = cell.strip(" ")
        if self._is_delimiter_new:
            cell = bare = _quoted(bare) if self._delimiter in bare and not bare.startswith('"') else bare
        typed = (bare[1:].removesuffix('"') if bare.startswith('"') else bare).strip()
        can_be_formula = typed[:1] in _SIGNS and csv_cell(typed).lstrip('"').startswith("'")
        return cell.replace(typed, "'" + typed, 1) if can_be_formula and as_number(typed) is None else cell


def write_text(output: OutputFile, path: str, source: str, fills: FillQueue, options: ReadOptions) -> None:
    file = fills.origin.file
    assert isinstance(file, TextFile)
    delimiter = delimiter_for(path, file)
    editor = _Editor(fills, file, delimiter, options)
    with open_text(file, source) as lines:
        start = lines.readline().replace(file.delimiter, delimiter) if file.has_delimiter_line else ""
        output.write(encoded("\ufeff" * file.has_byte_order_mark + start, file.encoding, path))
        rest = ""
        while text := rest + (more := lines.read(_CHARACTERS_AT_ONCE + len(rest)) + lines.readline()):
            masked = _masked(text, file.delimiter)
            # The last line may end inside a quoted cell.
            end = max(map(masked.rfind, "\r\n")) + 1 if more else len(text)
            if end:
                output.write(
                    encoded(
                        editor.edited(_Rows(text[:end], masked[:end], file.delimiter)), file.encoding, path
                    )
                )
            rest = text[end:]
