"""Other programs' tables of scores, trials and sources, copied into the form that the C++ library reads.

Row n of a table is line n of its copy, so the library's messages name the right place.
"""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import TextIO

from ..._core import parse_trial_label, score_headings
from ..options import ReadOptions
from ..origin import TextFile
from ..paths import PARQUET_SUFFIXES, suffix_of
from ..text.delimited import Record
from ..text.formulas import as_typed
from ..text.grid import Grid, batches, cut_out
from ..text.numbers import NumberParser, as_number, shown
from ..text.text_table import open_records
from .trial_headings import KEY_HEADINGS, LABEL_HEADINGS, names_trials

SCORE_HEADINGS = score_headings()
#: A header is looked for this far down, which is past any title.
_HEAD_ROWS = 100
_BREAKS = re.compile("[\t\r\n]")
_INFINITE = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)


def _parquet_records(path: str) -> Iterator[Record]:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as table:
            cells = (
                [column.cast(pa.string()).fill_null("").to_pylist() for column in batch.columns]
                for batch in table.iter_batches()
            )
            rows = (list(row) for columns in cells for row in zip(*columns, strict=True))
            yield from enumerate(chain([table.schema_arrow.names], rows), 1)
    except pa.ArrowException as error:
        raise ValueError(f"{path}: {error}") from None


@contextmanager
def _open_rows(path: str, options: ReadOptions) -> Iterator[tuple[Iterator[Record], NumberParser]]:
    if suffix_of(path) in PARQUET_SUFFIXES:
        yield _parquet_records(path), NumberParser(options)
    else:
        with open_records(path, options) as (records, file):
            yield records, NumberParser(options, file if isinstance(file, TextFile) else None)


def _peek(records: Iterator[Record]) -> tuple[list[list[str]], Iterator[Record]]:
    """The first rows that are not empty, and all such records."""
    filled = (record for record in records if "".join(record[1]).strip())
    head = list(islice(filled, _HEAD_ROWS))
    return [[cell.strip() for cell in row] for _, row in head], chain(head, filled)


def _is_number(cell: str) -> bool:
    return as_number(cell) is not None or bool(_INFINITE.fullmatch(cell))


def _is_label(cell: str) -> bool:
    return parse_trial_label(cell) is not None


def _with_sides(records: Iterator[Record], segment: int, side: int) -> Iterator[Record]:
    """The other channel of a call is another speaker, so it needs a key of its own."""
    for number, row in records:
        if (channel := row[side].strip().lower()) not in ("a", ""):
            row[segment] = f"{row[segment].strip()}:{channel}"
        yield number, row


class _Table:
    def __init__(self, path: str, grid: Grid) -> None:
        self.path, self.names, self.has_header = path, grid.names, grid.has_header
        self.head, self.records = _peek(grid.records)
        # R numbers its rows under no heading. Otherwise the cell too many may be half of a number such as 0,5.
        if grid.origin.lacks_corner and not all(row[0].isdigit() for row in self.head):
            raise ValueError(f"{path}: its rows have {len(self.names)} cells, and its header one fewer")
        self.is_from_nist = self.named("modelid") is not None
        segment = self.named("segmentid") or self.named("segment")
        if self.is_from_nist and segment and (side := self.named("side")):
            self.records = _with_sides(self.records, segment, side)

    def named(self, name: str) -> int | None:
        """As typed, or else in another case."""
        found = [at for at, own in enumerate(self.names) if own == name]
        found = found or [at for at, own in enumerate(self.names) if own.lower() == name.lower()]
        if len(found) > 1:
            raise ValueError(f"{self.path} has {len(found)} columns named {name!r}")
        return found[0] if found else None

    def column(self, given: str | None, usual: Sequence[str], flag: str) -> int | None:
        if given is None:
            found = [at for at in map(self.named, usual) if at is not None]
            if len(found) > 1:
                names = " and ".join(repr(self.names[at]) for at in found[:2])
                raise ValueError(f"{self.path} has both {names}. Choose one with {flag}")
            return found[0] if found else None
        if given.isdecimal():
            if not 1 <= int(given) <= len(self.names):
                raise ValueError(
                    f"{flag} is {given}, but {self.path}'s columns count from 1 to {len(self.names)}"
                )
            return int(given) - 1
        if (at := self.named(given)) is None:
            raise ValueError(f"{self.path} has no column named {given!r}, only {shown(','.join(self.names))}")
        return at

    def all_labels(self) -> list[int]:
        return [at for at in range(len(self.names)) if all(_is_label(row[at]) for row in self.head)]

    def keys(self, value: int | None, label: int | None) -> list[int]:
        """Those with the usual names, or else the first two beside these columns. Empty if there are none."""
        for pair in KEY_HEADINGS:
            if len(found := [at for at in map(self.named, pair) if at is not None]) == 2:
                return found
        others = [at for at, name in enumerate(self.names) if name and at not in (value, label)]
        # Keys come before their value in every list that we know, so only a third column there is a doubt.
        if len(others) > 2 and (value is None or others[2] < value or others[1] > value):
            message = (
                f"{self.path}: taking columns {others[0] + 1} and {others[1] + 1} for the keys. "
                "A header with 'enroll' and 'test' would choose them."
            )
            warnings.warn(message, stacklevel=1)
        return others[:2] if len(others) > 1 else []


@dataclass(frozen=True)
class ScoreColumns:
    #: Each is a name, or a number from 1.
    score: str | None
    label: str | None
    wants_labels: bool
    #: Otherwise the keys are read only where the table has no labels.
    wants_keys: bool


def _score_and_label(table: _Table, wanted: ScoreColumns) -> tuple[int, int | None]:
    # NIST's LLR is a natural logarithm. Elsewhere that name is as often one to base 10.
    score = table.column(wanted.score, [*SCORE_HEADINGS, *["llr"] * table.is_from_nist], "--score-column")
    label = table.column(wanted.label, LABEL_HEADINGS if wanted.wants_labels else (), "--target-column")
    labels, width = table.all_labels(), len(table.names)
    if score is None and not table.has_header:  # Kaldi's lines, as a spreadsheet saves them.
        if width == 2 and labels == [1]:
            score, label = 0, 1
        elif width == 3 or (width > 3 and label is not None):
            score = 3 if label == 2 and width > 3 else 2
        elif width == 4 and _is_label(table.head[0][3]):
            score, label = 2, 3
    if score is None:
        numbers = [
            at for at in range(width) if at not in labels and all(_is_number(row[at]) for row in table.head)
        ]
        flags = [f"--score-column {at + 1}" for at in numbers]
        guess = " ".join(flags + [f"--target-column {at + 1}" for at in labels if wanted.wants_labels])
        raise ValueError(
            f"{table.path} starts with {shown(','.join(table.names if table.has_header else table.head[0]))}, "
            "which is neither 'enroll test score [label]' nor a header with a column 'score'. Choose the scores "
            f"with --score-column{f', here perhaps {guess}' if len(numbers) == 1 and len(labels) < 2 else ''}"
        )
    if score == label:
        raise ValueError(f"{table.path}: column {score + 1} cannot hold both the scores and the labels")
    return score, label


def _scores_in(batch: list[Record], column: int, parser: NumberParser, path: str) -> list[str]:
    """With decimal points. Gaps and infinities stay as they are, for the library to judge."""
    cells = [row[column].strip() for _, row in batch]
    if "" in cells:
        raise ValueError(f"{path}, row {batch[cells.index('')][0]} has no score")
    finite = cells
    if "inf" in "".join(cells).lower():
        finite = ["" if _INFINITE.fullmatch(cell) else cell for cell in cells]
    _, plain, _ = parser.parse(finite, lambda index: f"{path}, row {batch[index][0]}")
    return [number or cell for number, cell in zip(plain, cells, strict=True)]


def _line_for_row(
    batch: list[Record], rows: Iterable[Sequence[str]], written: int
) -> Iterable[Sequence[str]]:
    """`rows`, with an empty one for each that the batch has skipped since row `written`."""
    if batch[-1][0] - written == len(batch):
        return rows
    by_number = {number: row for (number, _), row in zip(batch, rows, strict=True)}
    return (by_number.get(number, ()) for number in range(written + 1, batch[-1][0] + 1))


def _as_csv(rows: Iterable[Sequence[str]]) -> str:
    """In one piece, since a write for each row takes as long as the rest."""
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def copy_scores(path: str, options: ReadOptions, wanted: ScoreColumns, copy: TextIO) -> None:
    """The copy is a CSV file, whose header is line 0."""
    given = [name.lower() for name in (wanted.score, wanted.label) if name and not name.isdecimal()]
    known = {*given, *SCORE_HEADINGS, "modelid"}
    with _open_rows(path, options) as (records, parser):
        head, records = _peek(records)
        if not head:
            raise ValueError(f"{path} has no scores")
        wordy = [row for row in head if not any(map(_is_number, row))]
        is_named = any(cell.lower() in known for row in wordy for cell in row) or bool(given)
        has_header = is_named or wordy[:1] == head[:1]
        table = _Table(path, cut_out(records, path, replace(options, header=has_header)))
        score, label = _score_and_label(table, wanted)
        # With no name or label to vouch for it, the row could also be a trial whose score is a word.
        if has_header and not is_named and (label is None or _is_label(table.names[label])):
            warnings.warn(f"{path}: {shown(','.join(table.names))} is taken for a header.", stacklevel=1)

        keys = table.keys(score, label) if wanted.wants_keys or label is None else []
        labels = [] if label is None else [label]
        heading = name if (name := table.names[score].lower()) in SCORE_HEADINGS else "score"
        copy.write(_as_csv([[*KEY_HEADINGS[0][: len(keys)], heading, *["label"] * len(labels)]]))
        written = 0
        for batch in batches(table.records, len(table.names)):
            columns = [[row[at] for _, row in batch] for at in (*keys, *labels)]
            columns.insert(len(keys), _scores_in(batch, score, parser, path))
            copy.write(_as_csv(_line_for_row(batch, zip(*columns, strict=True), written)))
            written = batch[-1][0]


def copy_trials(path: str, options: ReadOptions, copy: TextIO) -> bool:
    """The copy has tabs between its fields. Returns whether a header has put them in Kaldi's order."""
    with _open_rows(path, options) as (records, _):
        head, records = _peek(records)
        if not head:
            raise ValueError(f"{path} has no trials")
        is_named = suffix_of(path) in PARQUET_SUFFIXES or any(map(names_trials, head))
        has_header = is_named or [any(map(_is_label, row)) for row in head[:2]] == [False, True]
        table = _Table(path, cut_out(records, path, replace(options, header=has_header)))
        columns = list(range(len(table.names)))
        if has_header:
            label = table.column(None, LABEL_HEADINGS, "one heading for the labels")
            # In a wider table, a column of yes and no may say something else.
            if label is None and sum(map(bool, table.names)) == 3 and len(labels := table.all_labels()) == 1:
                label = labels[0]
            if not (keys := table.keys(None, label)):
                raise ValueError(f"{path} lacks the two columns of keys that tell which trial is which")
            columns = keys if label is None else [*keys, label]
            if not is_named:
                warnings.warn(f"{path}: {shown(','.join(table.names))} is taken for a header.", stacklevel=1)
        written = 0
        for batch in batches(table.records, len(table.names)):
            cells = [[as_typed(row[at]) for _, row in batch] for at in columns]
            rows = list(zip(*cells, strict=True))
            if any("" in keys for keys in cells[:2]) or _BREAKS.search("".join(chain(*cells))):
                at = next(at for at, row in enumerate(rows) if "" in row[:2] or _BREAKS.search("".join(row)))
                raise ValueError(
                    f"{path}, row {batch[at][0]}: a trial needs two keys, without tabs or line ends"
                )
            copy.write("\n".join(map("\t".join, _line_for_row(batch, rows, written))) + "\n")
            written = batch[-1][0]
    return has_header


def copy_sources(path: str, options: ReadOptions, copy: TextIO) -> None:
    """A data table's keys and labels. The copy is a CSV file of clusters, which any list of labels may be."""
    with _open_rows(path, options) as (records, _):
        table = _Table(path, cut_out(records, path, replace(options, header=True)))
        label = table.column(options.label_column, (), "--label-column")
        assert label is not None
        key = table.column(options.key_column, (), "--key-column")
        if key is None and not table.names[0]:
            key = 0
        copy.write("key,cluster,strength\n")
        written, numbers = 0, map(str, count())
        for batch in batches(table.records, len(table.names)):
            rows = []
            for number, row in batch:
                own = next(numbers) if key is None else row[key]
                rows.append([as_typed(own.strip()), as_typed(row[label].strip()), "1"])
                if "" in rows[-1]:
                    raise ValueError(f"{path}, row {number} needs both a key and a label")
            copy.write(_as_csv(_line_for_row(batch, rows, written)))
            written = batch[-1][0]
