"""Data files on their way to the C++ library: as a data set to fit, or as sets to score."""

import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ... import _core
from ..._bridge.arrays import Indices
from ..._bridge.cells import Cells
from ..._bridge.coding import TableCoding
from ..._bridge.fitting import ESTIMATORS
from ..._bridge.reading import Reading
from ..._data import Block, ReadOptions, Source
from ..._data.formats.arrays import read_array_labels
from ..._data.formats.packed import pieces
from ..._data.paths import files_of, is_array
from ..._data.read_ahead import read_ahead
from ..._messages import Message, Part
from .._console import warn_all
from .lists import list_file

#: A pass pays for every column in each block, so a packed one needs this many rows to be worth it.
_PACKED_ROWS = 4096


@contextmanager
def naming_rows(block: Block, first_row: int = 0) -> Iterator[None]:
    """Puts the file and the key into the library's errors about `block`, whose rows it counts from `first_row`."""

    def name_of(row: Part) -> str | None:
        return (
            block.place_of(row.number - first_row)
            if 0 <= row.number - first_row < len(block.values)
            else None
        )

    try:
        yield
    except ValueError as error:
        raise _placed(error, name_of, block.path) from None


def _placed(error: ValueError, name_of: Callable[[Part], str | None], files: str) -> ValueError:
    """The error, led by its row's file and name if it is about a row, and otherwise by `files`."""
    message = Message(error)
    is_about_a_row = message.parts[0].kind == "row" and name_of(message.parts[0])
    return ValueError(Message("" if is_about_a_row else f"{files}: ", message.naming_rows(name_of)))


def source_for(
    saved: _core.SavedModel,
    paths: Sequence[str],
    options: ReadOptions,
    *,
    single_pass: bool = True,
    takes_packed: bool = False,
) -> Source:
    """Rows for a fitted model, with its columns found by name and its own codes for a gap."""
    reading = Reading.of(saved)
    options = replace(
        options,
        columns=saved.columns or None,
        missing=(*reading.missing, *options.missing),
        alleles=dict(zip(saved.columns, reading.alleles, strict=False)),
        takes_limits=any(option.name == "detection_limit" for option in ESTIMATORS[saved.estimator].options),
        has_detection_limit=json.loads(saved.options).get("detection_limit") is not None,
        coding=TableCoding.of(saved),
        skip_empty_columns=False,
        skipped_in_fit=(saved.model.columns + len(reading.empty_columns), reading.empty_columns),
    )
    return Source(paths, options, single_pass=single_pass, takes_packed=takes_packed)


@dataclass(frozen=True)
class Labelling:
    """Where the labels of some rows are. With no file they are the table's label column, or the rows' keys."""

    labels: str | None = None
    spk2utt: str | None = None
    skip_missing: bool = False

    @property
    def is_an_array(self) -> bool:
        return self.labels is not None and is_array(self.labels)

    def grouper(self, options: ReadOptions) -> _core.RowGrouper:
        path = self.labels or self.spk2utt
        if path is None or self.is_an_array:
            return _core.RowGrouper()
        with list_file(path, options) as file:
            return _core.RowGrouper.by_labels(file) if self.labels else _core.RowGrouper.by_spk2utt(file)


class LabelledBlocks:
    """A source's blocks, each with the number of every row's set. It can be read again and again."""

    def __init__(self, source: Source, labelling: Labelling, *, is_quiet: bool = False) -> None:
        self.grouper = labelling.grouper(source.options)
        self._source = source
        self._labelling = labelling
        self._array = read_array_labels(str(labelling.labels)) if labelling.is_an_array else None
        self._is_quiet = is_quiet

    def __iter__(self) -> Iterator[tuple[Block, Indices]]:
        self.grouper.restart()
        assigned = ((block, self.grouper.assign(block.keys, block.labels)) for block in self._blocks())
        yield from read_ahead(assigned, self._source)
        notes = self.grouper.finish(", ".join(self._source.paths), self._labelling.skip_missing)
        if not self._is_quiet:
            warn_all(notes)
        self._is_quiet = True  # Each reading finds the same.

    def _blocks(self) -> Iterator[Block]:
        """With the labels of an array, which go by position."""
        if self._array is None:
            yield from self._source.blocks()
            return
        height = 0
        for block in self._source.blocks():
            height += len(block.values)
            if height <= len(self._array):
                yield replace(block, labels=_core.Keys(self._array[block.first_row : height]))
        if height != len(self._array):
            raise ValueError(
                f"{self._labelling.labels} has {len(self._array):,} labels, "
                f"but {', '.join(self._source.paths)} has {height:,} rows"
            )


def sessions_of(block: Block, sets: Indices, sessions: Indices) -> Indices:
    """The block's part of all the rows' `sessions`. Each row that is in a set needs one."""
    own = sessions[block.first_row : block.first_row + len(sets)]
    if (lacking := (own < 0) & (sets >= 0)).any():
        raise ValueError(f"{block.place_of(int(lacking.argmax()))} has no session")
    return own


class TrainingBlocks:
    """Each call gives `(rows, labels)` for every block, less the rows without a label."""

    def __init__(self, source: Source, labelling: Labelling | None) -> None:
        self._source = source
        self._labelling = labelling
        self._labelled = None if labelling is None else LabelledBlocks(source, labelling)
        #: The block last given out, the number of its first row, and which of its rows were given.
        self._current: tuple[Block, int, Any] | None = None
        self._reader_error: ValueError | None = None

    def __call__(self) -> Iterator[tuple[Cells, Indices | None]]:
        try:
            yield from self._given()
        except ValueError as error:
            self._reader_error = error
            raise

    def _given(self) -> Iterator[tuple[Cells, Indices | None]]:
        first_row = 0
        for block, sets in self._labelled or self._unlabelled():
            rows = block.measurements
            given: Any = range(len(rows))
            if sets is not None and sets.min() < 0:
                (given,) = (sets >= 0).nonzero()
                rows, sets = block.values[given], sets[given]
            self._current = block, first_row, given
            yield rows, sets
            first_row += len(rows)
        self._current = None

    def given_sessions(self, sessions: Indices) -> Indices:
        """Of all the source's rows' `sessions`, those of the rows that a call gives."""
        return np.concatenate(
            [sessions_of(block, sets, sessions)[sets >= 0] for block, sets in self._labelled or ()]
        )

    def _unlabelled(self) -> Iterator[tuple[Block, None]]:
        for block in read_ahead(self._source.blocks(), self._source):
            for piece in [block] if block.packed is None else pieces(block, _PACKED_ROWS):
                yield piece, None

    def in_memory(self) -> Cells | None:
        """All the rows, if they are one packed block."""
        if block := self._source.only_packed_block():
            self._current = block, 0, range(len(block.values))
        return block.packed if block else None

    def _name_in_block(self, number: int) -> str | None:
        if self._current is None:
            return None
        block, first_row, given = self._current
        return (
            block.place_of(int(given[number - first_row])) if 0 <= number - first_row < len(given) else None
        )

    def name_of(self, row: Part) -> str:
        """The file and key of a row that was given out: in the block being read, or by reading again."""
        if name := self._name_in_block(row.number):
            return name
        paths = self._source.paths
        if all(Path(file).exists() and not Path(file).is_fifo() for path in paths for file in files_of(path)):
            with warnings.catch_warnings(action="ignore"):  # The first reading has given them.
                again = TrainingBlocks(
                    Source(
                        paths, self._source.options, single_pass=True, takes_packed=self._labelling is None
                    ),
                    self._labelling,
                )
                if name := next(filter(None, (again._name_in_block(row.number) for _ in again())), None):
                    return name
        return f"sample {row.number + 1}"

    @contextmanager
    def naming_rows(self) -> Iterator[None]:
        """Puts the files, or a bad row's file and key, into the library's errors. A reader's have them already."""
        try:
            yield
        except ValueError as error:
            if error is self._reader_error:
                raise
            raise _placed(error, cache(self.name_of), ", ".join(self._source.paths)) from None


@dataclass
class RowRecord:
    """What `read_sets` has read, block by block."""

    keeps_values: bool
    values: list[Any] = field(default_factory=list)
    #: The number of each row's set.
    sets: list[Indices] = field(default_factory=list)

    def add(self, block: Block, sets: Indices) -> None:
        self.sets.append(sets if len(sets) else block.first_row + np.arange(len(block.values)))
        if self.keeps_values:
            self.values.append(block.values)


def read_sets(
    verifier: _core.Verifier,
    source: Source,
    labelling: Labelling,
    execution: _core.Execution,
    *,
    counts: _core.SampleCounts | None = None,
    float32: bool | None = None,
    sessions: Indices | None = None,
    record: RowRecord | None = None,
) -> tuple[_core.Sets, _core.RowGrouper]:
    """Returns the sets and the grouper that names them. By default the first block sets the precision."""
    blocks = LabelledBlocks(source, labelling)
    sets, found = None, _core.Warnings()
    for block, numbers in blocks:
        if sets is None:
            sets = _core.SetBuilder(verifier, block.values.itemsize == 4 if float32 is None else float32)
        sizes = counts.of(block.keys) if counts else None
        own = sessions_of(block, numbers, sessions) if sessions is not None and len(numbers) > 0 else None
        with naming_rows(block):
            sets.add(block.values, numbers, own, sizes, execution, found)
        found.name_rows(block.place_of)
        if record:
            record.add(block, numbers)
    warn_all(found.messages(source.options.columns or []))
    assert sets is not None  # A source has at least one block.
    return sets.finish(execution), blocks.grouper
