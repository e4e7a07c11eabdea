"""The rows of a CSV or TSV file, as text.

Arrow's reader is not used for these: it does not find the delimiter, and wants all rows of one length, which
a title above the header is not.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import TextIO

from ..limits import MAX_LINE_CHARACTERS
from ..options import ReadOptions
from ..origin import TextFile

#: A row's number in the file, from 1 as in a spreadsheet, and its cells. A blank line has none.
Record = tuple[int, list[str]]

#: In order of preference. Decimal commas and lists lie inside cells far more often than tabs do.
_DELIMITERS = "\t;,|"
_QUOTED_CELL = re.compile(r'(?<![^\s;,|])"[^"]*(?:""[^"]*)*"')
#: Excel obeys this line, and does not show it as a row.
_DELIMITER_LINE = re.compile(r'"?sep=([^"\r\n])"?[\r\n]+')
_SAMPLE_ROWS = 60
_QUOTED_WORD = re.compile(r'"[^\W\d]\w*"')
#: `csv.reader` does not say which cells had quotes. A thin space does, and is stripped as any padding is.
_QUOTED_NA = '"NA\u2009"'


def _lines(file: TextIO, path: str) -> Iterator[str]:
    number = 0
    while line := file.readline(MAX_LINE_CHARACTERS + 1):
        number += 1
        if len(line) > MAX_LINE_CHARACTERS:
            raise ValueError(f"{path}, line {number}: a line may have {MAX_LINE_CHARACTERS:,} characters")
        if "\0" in line:
            raise ValueError(
                f"{path}, line {number} has a zero byte, so this is not a text table; "
                "for UTF-16 without a byte-order mark, add --encoding utf-16-le"
            )
        yield line.lstrip(" ") if line.isspace() else line


def _delimiter_of(lines: list[str]) -> str:
    """The mark that splits the most lines into as many cells as the table's body has."""
    sample = [line for line in re.split("[\r\n]", _QUOTED_CELL.sub("x", "".join(lines))) if line.strip()]
    body = sample[len(sample) // 2 :]

    def lines_that_agree(mark: str) -> int:
        usual = Counter(line.count(mark) for line in body).most_common(1)[0][0]
        return sum(line.count(mark) == usual for line in sample) if usual else 0

    if sample and lines_that_agree(best := max(_DELIMITERS, key=lines_that_agree)):
        return best
    return " " if 2 * sum(" " in line.strip() for line in body) > len(body) else ","


def read_delimited(text: TextIO, file: TextFile, path: str, options: ReadOptions) -> Iterator[Record]:
    """Notes in `file` how it is spelled."""
    lines, delimiter = _lines(text, path), options.delimiter
    head: list[str] = []
    sample, characters, rows, is_in_quotes = [], 0, 0, False
    for line in lines:
        if not (head or file.has_delimiter_line) and (declared := _DELIMITER_LINE.fullmatch(line)):
            delimiter, file.has_delimiter_line = delimiter or declared[1], True
            continue
        head.append(line)
        characters += len(line)
        if not options.skips_row(len(head)):
            sample.append(line)
            is_in_quotes ^= line.count('"') % 2 == 1
            rows += not is_in_quotes
        if rows >= _SAMPLE_ROWS or characters > MAX_LINE_CHARACTERS // (64 if is_in_quotes else 4):
            break
    file.delimiter = delimiter = delimiter or _delimiter_of(sample)
    file.line_end = "".join(line[len(line.rstrip("\r\n")) :] for line in head[:1]) or "\n"
    file.quotes_words = any(map(_QUOTED_WORD.search, sample[max(1, len(sample) // 2) :]))
    csv.field_size_limit(MAX_LINE_CHARACTERS)  # MaxQuant's lists of identifiers pass the default.

    def records() -> Iterator[Record]:
        number = 0
        body = chain(head, lines, ["\n", "\0"])
        if file.quotes_words and options.coding:
            mark = re.escape(delimiter)
            quoted = re.compile(rf'(?<![^{mark}])"NA"(?![^{mark}\r\n])')
            body = chain(quoted.sub(_QUOTED_NA, line) if '"NA"' in line else line for line in body)
        if delimiter == " ":
            body = chain(line.strip(" \r\n") for line in body)
        # The closing zero, which no file can hold, ends up inside a cell if a quote was left open.
        try:
            for number, row in enumerate(csv.reader(body, delimiter=delimiter, skipinitialspace=True), 1):
                if row and row[-1].endswith("\0"):
                    if row != ["\0"]:
                        raise ValueError(f"{path}, row {number}: a quote is opened and never closed")
                    return
                yield number, row
        except csv.Error as error:
            raise ValueError(f"{path}, row {number + 1}: {error}; is a quote left open?") from error

    return records()
