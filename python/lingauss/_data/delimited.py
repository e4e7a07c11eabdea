"""The rows of a CSV or TSV file, as text.

DuckDB is not used for these. Its sniffer takes ``1,5;2,5`` for three comma-separated cells and drops the
header as a title, and at 40 kB for each column it needs 3 GB for a table of 78,000.
"""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import TextIO

from .limits import MAX_LINE_CHARACTERS
from .numbers import as_number

#: A row's number in the file, from 1 as in a spreadsheet, and its cells. A blank line has none.
Record = tuple[int, list[str]]

_QUOTED = re.compile(r'"([^"]*)"')
_SAMPLE_LINES = 60
_SAMPLE_CHARACTERS = 2000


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
    """Of the marks that split the lines, the one that leaves the most digits inside numbers."""
    unquoted = _QUOTED.sub(lambda cell: "x" if as_number(cell[1]) is None else "0", "".join(lines))
    sample = [line.strip(" ")[:_SAMPLE_CHARACTERS] for line in re.split("[\r\n]", unquoted) if line.strip()]
    digits: dict[str, int] = {}
    for mark in "\t;,| " if sample else "":
        split = [line for line in sample if mark in line]
        if (2 * len(split) > len(sample) or mark in sample[-1]) and not (mark == " " and digits):
            cells = map(str.strip, mark.join(split).split(mark))
            digits[mark] = sum(len(cell) for cell in cells if as_number(cell) is not None)
    return max(digits, key=digits.__getitem__, default=",")


def read_delimited(file: TextIO, path: str, delimiter: str | None) -> tuple[Iterator[Record], str]:
    """Returns the rows and the delimiter."""
    lines = _lines(file, path)
    head, characters = [], 0
    for line in lines:
        head.append(line)
        characters += len(line)
        if len(head) >= _SAMPLE_LINES or characters > MAX_LINE_CHARACTERS // 4:
            break
    delimiter = delimiter or _delimiter_of(head)

    def records() -> Iterator[Record]:
        number = 0
        body = chain(head, lines, ["\n", "\0"])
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

    return records(), delimiter
