"""Blocks from files of bare numbers: NumPy arrays and Kaldi archives."""

import math
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ..._core import Keys
from ..block import Block, Values
from ..layout import check_width, first_few
from ..limits import BLOCK_BYTES
from ..options import ReadOptions
from ..paths import split_member
from ..text.numbers import refuse_infinity


def archive_blocks(reader: Iterator[tuple[Keys, Values]], path: str) -> Iterator[Block]:
    return (Block(values, path, given_keys=keys) for keys, values in reader)


@dataclass(frozen=True)
class _StoredArray:
    #: At the first value.
    file: Any
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype


def member_of(archive: zipfile.ZipFile, path: str) -> zipfile.ZipInfo:
    location, name = split_member(path)
    members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
    if name is None and len(members) == 1:
        (name,) = members
    if name not in members:
        raise ValueError(f"{location} holds {first_few(list(members))}; name one as {location}:NAME")
    return members[name]


@contextmanager
def open_array(path: str) -> Iterator[_StoredArray]:
    """An .npy file, or one that lies inside an .npz."""
    try:
        with ExitStack() as stack:
            file: Any
            if split_member(path)[0].lower().endswith(".npz"):
                archive = stack.enter_context(zipfile.ZipFile(split_member(path)[0]))
                member = member_of(archive, path)
                file, size = stack.enter_context(archive.open(member)), member.file_size
            else:
                file = stack.enter_context(Path(path).open("rb"))
                size = os.fstat(file.fileno()).st_size
            try:
                read = (
                    npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
                )
                shape, is_fortran, dtype = read(file)
            except Exception as error:  # NumPy lets the tokenizer's errors through.
                raise ValueError(f"{path} is not a NumPy array file: {error}") from error
            declared, present = math.prod(shape) * dtype.itemsize, size - file.tell()
            if min(shape, default=0) < 0 or (declared > present and not dtype.hasobject):
                raise ValueError(
                    f"{path} is cut short: its shape {shape} takes {declared:,} bytes and it has {present:,}"
                )
            yield _StoredArray(file, shape, is_fortran, dtype)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"{path} is not a readable .npz file: {error}") from error


def read_array_labels(path: str) -> list[str]:
    """One label for each row, as text. NaN is the empty label."""
    with open_array(path) as array:
        shape, dtype = array.shape, array.dtype
        if dtype.kind not in "fiubSU":
            advice = "; reading them would run a pickle, so save y.astype(str)" if dtype.hasobject else ""
            raise ValueError(f"{path} holds {dtype} values, and labels are numbers or text{advice}")
        if not shape or math.prod(shape) != max(shape):
            raise ValueError(f"{path} has the shape {shape}; labels are one for each row")
        labels = np.frombuffer(array.file.read(max(shape) * dtype.itemsize), dtype).tolist()
    if dtype.kind == "f":
        return ["" if math.isnan(label) else repr(label).removesuffix(".0") for label in labels]
    return [label.decode(errors="backslashreplace") if dtype.kind == "S" else str(label) for label in labels]


def read_array(path: str, options: ReadOptions) -> Iterator[Block]:
    # Read, not mapped: a mapping would count against a memory cap.
    with open_array(path) as array, ExitStack() as stack:
        file, shape, dtype = array.file, array.shape, array.dtype
        if dtype.kind not in "fiub":
            raise ValueError(f"{path} holds {dtype} values; real numbers are needed")
        if len(shape) != 2:
            raise ValueError(f"{path} has the shape {shape}; two dimensions are needed, rows by columns")
        height, width = reversed(shape) if options.transpose else shape
        check_width(path, width)
        if width == 0:
            raise ValueError(f"{path} has no columns")
        is_by_rows = array.is_fortran == options.transpose
        if not is_by_rows and isinstance(file, zipfile.ZipExtFile):
            # Each step back in a zip file would unpack it again from the start.
            file = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(array.file, file)
            file.seek(0)
        offset = file.tell()

        def fill(target: NDArray, first_value: int) -> None:
            file.seek(offset + first_value * dtype.itemsize)
            if file.readinto(target.view(np.uint8).data) != target.nbytes:
                raise ValueError(f"{path} was cut short while it was read")

        def place(row: int, column: int) -> str:
            return f"{path}, row {start + row}, column {column} (counted from 0)"

        result_type = np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64
        step = max(1, BLOCK_BYTES // (width * np.dtype(result_type).itemsize))
        for start in range(0, height, step):
            count = min(step, height - start)
            if is_by_rows:
                stored = np.empty((count, width), dtype)
                fill(stored, start * width)
            else:
                stored = np.empty((width, count), dtype).T
                for column in range(width):
                    fill(stored[:, column], column * height + start)
            values: np.ndarray = np.ascontiguousarray(stored, dtype=result_type)
            refuse_infinity(values, options, place)
            is_changed = options.keep_other_columns and dtype.kind in "iu" and np.abs(values).max() >= 2**53
            yield Block(values, path, cells=stored.T.astype(str).astype(object) if is_changed else None)
