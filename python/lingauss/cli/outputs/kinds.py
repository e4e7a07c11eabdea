"""What kind of thing an existing file holds.

Most outputs show it in their first bytes. An array of components or a table of deviations looks like anyone's
measurements, so each output also gets a mark: an extended attribute, which holds until the file is changed.
"""

import os
import re
import sys
import tempfile
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from ..._data.paths import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, first_bytes, suffix_of

_ATTRIBUTE = "user.lingauss.kind"
#: The header of a table with a hundred thousand columns fits in this.
_HEAD_BYTES = 1 << 20


class Kind(StrEnum):
    model = "a model"
    gallery = "a gallery"
    foreign = "an exported model"
    report = "a report"
    scores = "scores, matches or clusters"
    turns = "speakers' turns"
    results = "a model's results"
    deviations = "standard deviations"
    z_scores = "z-scores"
    suspects = "a list of suspect rows"
    samples = "drawn rows"
    demo = "the demo's data"
    #: Also whatever is not recognised.
    table = "a table"


_STARTS = {
    Kind.gallery: rb'(?s).{8}\{.{0,4096}"format":"lingauss","gallery":',
    Kind.model: rb'(?s).{8}\{.{0,4096}"format":"lingauss"',
    Kind.report: rb'<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n<meta name="viewport"',
    Kind.suspects: rb"key.label.likeliest\r?\n",
    Kind.turns: rb"SPEAKER \S+ [\dAB]",
    Kind.demo: rb"image,digit,pixel0,|image\d+ image\d+ target\n",
    # A table's header, or two keys and a fraction. Trials' labels are whole, and measurements are no keys.
    Kind.scores: rb"enroll.test.\w*score\b|probe.rank.match.\w*score\n|key.cluster.strength\n"
    rb"|(?:\S+ \S+ -?\d+\n){0,20}(?!-?\d*\.\d+ )\S+ (?!-?\d*\.\d+ )\S+ -?\d+[.e]\S+\n",
    Kind.results: rb"(?:.*[,\t])?(?:z1(?:[,\t]z\d+)*|cluster1(?:[,\t]cluster\d+)*|log_density|t2.spe.p_value)\n",
}


def _mark_text(file: str | Path, kind: Kind) -> bytes:
    status = Path(file).stat()
    return f"{kind.name} {status.st_size} {status.st_mtime_ns}".encode()


def mark(file: str | Path, kind: Kind) -> bool:
    """False where the system or the file system keeps no marks."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(file, _ATTRIBUTE, _mark_text(file, kind))
            return True
    return False


def can_be_marked(file: str) -> bool:
    with tempfile.NamedTemporaryFile(prefix=".lingauss-", dir=Path(file).resolve().parent) as trial:
        return mark(trial.name, Kind.table)


def _head(file: str) -> bytes:
    """A Parquet file or a workbook gives its names, as CSV would."""
    with suppress(ValueError, OSError, StopIteration):
        if suffix_of(file) in PARQUET_SUFFIXES:
            from pyarrow.parquet import read_schema

            return ",".join(read_schema(file).names).encode() + b"\n"
        if suffix_of(file) in WORKBOOK_SUFFIXES:
            from ..._data import ReadOptions
            from ..._data.formats.workbook import read_workbook

            return ",".join(next(read_workbook(file, ReadOptions()))[1]).encode() + b"\n"
    return first_bytes(file, _HEAD_BYTES)


def kind_of(file: str) -> Kind:
    if sys.platform == "linux":
        with suppress(OSError, StopIteration):
            found = os.getxattr(file, _ATTRIBUTE)
            return next(kind for kind in Kind if found == _mark_text(file, kind))
    head = _head(file)
    return next((kind for kind, start in _STARTS.items() if re.match(start, head)), Kind.table)
