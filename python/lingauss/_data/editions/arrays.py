"""A NumPy file's own bytes, with the fills written over its gaps."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from typing import IO

import numpy as np

from ..._core import OutputFile
from ..block import Block, Values
from ..formats.arrays import member_of, open_array
from ..paths import split_member
from ..writing.digits import as_type
from ..writing.sinks import copy_archive, seekable_file
from .fills import fills_in


def _copy_with_fills(source: str, target: IO[bytes], filled: Iterator[tuple[Block, Values]]) -> None:
    with open_array(source) as array:
        start, dtype, order = array.file.tell(), array.dtype, "F" if array.is_fortran else "C"
        array.file.seek(0)
        shutil.copyfileobj(array.file, target)
    for block, values in filled:
        fills = fills_in(block, values)
        fills.numbers[fills.has_words] = fills.words[fills.has_words].astype(float)
        skipped = list(block.skipped[0]) if block.skipped else []
        columns = np.delete(np.arange(block.width + len(skipped)), skipped)[fills.columns]
        places = (block.first_row + fills.rows, columns)
        cells = np.ravel_multi_index(places[::-1] if block.transposed else places, array.shape, order=order)  # type: ignore[call-overload]
        by_place = cells.argsort()
        cells, numbers = cells[by_place], as_type(fills.numbers[by_place], dtype)
        # In a file by columns, a block's cells lie in many short runs.
        for run in np.split(np.arange(len(cells)), np.flatnonzero(np.diff(cells) > len(values)) + 1):
            if len(run):
                first, last = int(cells[run[0]]), int(cells[run[-1]])
                offset = target.seek(start + first * dtype.itemsize)
                stored = np.frombuffer(target.read((last + 1 - first) * dtype.itemsize), dtype).copy()
                stored[cells[run] - first] = numbers[run]
                target.seek(offset)
                target.write(stored.tobytes())


def write_array(output: OutputFile, path: str, source: str, filled: Iterator[tuple[Block, Values]]) -> None:
    if path.lower().endswith(".npy"):
        with seekable_file(output, path) as target:
            _copy_with_fills(source, target, filled)
        return
    with tempfile.TemporaryFile() as target, zipfile.ZipFile(split_member(source)[0]) as archive:
        _copy_with_fills(source, target, filled)
        target.seek(0)
        copy_archive(archive, output, path, {member_of(archive, source).filename: target})
