"""Blocks kept for later passes: the first in memory, the rest in a temporary file."""

import io
import pickle
import tempfile
import weakref
from dataclasses import replace
from typing import IO

from .._core import Keys
from .block import Block
from .limits import KEPT_BYTES

_PICKLED = ("values", "cells", "limits", "row_keys", "beside", "line_numbers")


class BlockStore:
    def __init__(self) -> None:
        #: A block, or its outline and where its rows are in the file.
        self._entries: list[Block | tuple[Block, int]] = []
        self._bytes = 0
        self._file: IO[bytes] | None = None

    def __len__(self) -> int:
        return len(self._entries)

    def append(self, block: Block) -> None:
        self._bytes += block.values.nbytes + (
            0 if block.cells is None else 70 * len(block.cells) * len(block.values)
        )
        self._bytes += 0 if block.limits is None else block.limits.nbytes
        self._entries.append(
            block if self._bytes <= KEPT_BYTES or block.packed is not None else self._spool(block)
        )

    def _spool(self, block: Block) -> tuple[Block, int]:
        if self._file is None:
            # It has no name, so it goes with the process however that ends, and only we can have written it.
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        keys, labels = (None if keys is None else keys.tolist() for keys in (block.given_keys, block.labels))
        try:
            offset = self._file.seek(0, io.SEEK_END)
            pickle.dump((keys, labels, {name: getattr(block, name) for name in _PICKLED}), self._file, 5)
            self._file.flush()
        except OSError as error:
            reason = f"cannot keep a copy of {block.path} in {tempfile.gettempdir()} (TMPDIR moves it)"
            raise OSError(error.errno, f"{reason}: {error.strerror}") from error
        return block.outline(), offset

    def __getitem__(self, index: int) -> Block:
        entry = self._entries[index]
        if isinstance(entry, Block):
            return entry
        assert self._file
        self._file.seek(entry[1])
        *texts, rest = pickle.load(self._file)
        keys, labels = (None if keys is None else Keys(keys) for keys in texts)
        return replace(entry[0], given_keys=keys, labels=labels, **rest)
