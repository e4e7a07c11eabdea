"""What tells a table of trials from Kaldi's lines, without loading the reader of tables."""

import re
from collections.abc import Sequence

from ..paths import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, first_bytes, suffix_of

#: Ours, then NIST's since 2018 and in 2016.
KEY_HEADINGS = (("enroll", "test"), ("probe", "match"), ("modelid", "segmentid"), ("modelid", "segment"))
LABEL_HEADINGS = ("target", "is_target", "label", "targettype")


def names_trials(row: Sequence[str]) -> bool:
    """Whether it is the header of a list of trials. A trial's label may be 'target' too."""
    cells = {cell.lower() for cell in row}
    return any(cells >= set(pair) for pair in KEY_HEADINGS) or not cells.isdisjoint(LABEL_HEADINGS[1:])


def is_table_of_trials(file: str) -> bool:
    if suffix_of(file) in (*WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES):
        return True
    # Only ASCII matters here, and without its zeros UTF-16 spells that alike.
    text = first_bytes(file, 1024).replace(b"\0", b"").decode("latin-1").lstrip("\xef\xbb\xbf\xfe\xff \t\r\n")
    lines = text.splitlines() or [""]
    if any(names_trials(re.split(r'[\s,;|"]+', line)) for line in lines):
        return True
    # A key of Kaldi's may hold a comma, but a line of Kaldi's has a blank, with no comma or quote before it.
    is_delimited = suffix_of(file) == ".csv" or len(lines[0].split()) == 1 or re.search(r'[,;|"]\s', lines[0])
    return bool(is_delimited and re.search('[,;|"]', lines[0]))
