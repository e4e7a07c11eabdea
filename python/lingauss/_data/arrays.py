"""Blocks from files of bare numbers: NumPy arrays and Kaldi archives."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from .._core import ArchiveReader
from .block import Block
from .layout import check_width
from .limits import BLOCK_BYTES
from .options import ReadOptions


def is_archive(path: str) -> bool:
    return bool(re.match(r"([a-z]+,)*(ark|scp)(,[a-z]+)*:", path)) or Path(path).suffix.lower() in (
        ".ark",
        ".scp",
    )


def archive_blocks(reader: ArchiveReader, path: str) -> Iterator[Block]:
    return (Block(values, path, given_keys=keys) for keys, values in reader)


def _read_header(file: BinaryIO, path: str) -> tuple[tuple[int, int], bool, np.dtype]:
    try:
        read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, is_fortran, dtype = read(file)
    except Exception as error:  # NumPy lets the tokenizer's errors through.
        raise ValueError(f"{path} is not a NumPy array file: {error}") from error
    if dtype.kind not in "fiub":
        raise ValueError(f"{path} holds {dtype} values; real numbers are needed")
    if len(shape) != 2 or min(shape) < 0:
        raise ValueError(f"{path} has the shape {shape}; two dimensions are needed, rows by columns")
    declared, present = shape[0] * shape[1] * dtype.itemsize, os.fstat(file.fileno()).st_size - file.tell()
    if declared > present:
        raise ValueError(
            f"{path} is cut short: its shape {shape} takes {declared:,} bytes and it has {present:,}"
        )
    return (shape[0], shape[1]), is_fortran, dtype


def read_npy(path: str, options: ReadOptions) -> Iterator[Block]:
    # Read, not mapped: a mapping would count against a memory cap.
    with Path(path).open("rb") as file:
        shape, is_fortran, dtype = _read_header(file, path)
        height, width = reversed(shape) if options.transpose else shape
        check_width(path, width)
        if width == 0:
            raise ValueError(f"{path} has no columns")
        offset = file.tell()

        def fill(target: NDArray, first_value: int) -> None:
            file.seek(offset + first_value * dtype.itemsize)
            if file.readinto(target.view(np.uint8).data) != target.nbytes:
                raise ValueError(f"{path} was cut short while it was read")

        result_type = np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64
        step = max(1, BLOCK_BYTES // (width * np.dtype(result_type).itemsize))
        for start in range(0, height, step):
            count = min(step, height - start)
            if is_fortran == options.transpose:
                stored = np.empty((count, width), dtype)
                fill(stored, start * width)
            else:
                stored = np.empty((width, count), dtype).T
                for column in range(width):
                    fill(stored[:, column], column * height + start)
            values: np.ndarray = np.ascontiguousarray(stored, dtype=result_type)
            if (infinite := np.isinf(values)).any():
                row, column = np.argwhere(infinite)[0]
                raise ValueError(f"{path}, row {start + row}, column {column} (counted from 0) is infinite")
            yield Block(values, path)
