"""Data files as one array, for the commands that need every row at once."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ... import _core
from ..._data import Block
from ..._data.paths import file_names
from ..._messages import Message
from .._console import warn_all


class AllRows:
    def __init__(self, blocks: Iterable[Block]) -> None:
        self.keys = _core.Keys([])
        self._blocks: list[Block] = []
        parts: list[np.ndarray] = []
        for block in blocks:
            if parts and block.values.shape[1] != parts[0].shape[1]:
                raise ValueError(
                    f"{block.path} has {block.values.shape[1]} columns, "
                    f"but {self._blocks[0].path} has {parts[0].shape[1]}"
                )
            self._blocks.append(
                replace(
                    block.outline(),
                    first_row=len(self.keys),
                    given_keys=block.given_keys,
                    line_numbers=block.line_numbers,
                )
            )
            _core.extend_keys(self.keys, block.keys)
            parts.append(block.values)
        self.values = np.empty((len(self.keys), parts[0].shape[1]), np.result_type(*{p.dtype for p in parts}))
        # Each part is let go as it is copied, so that the rows are never held twice.
        for block in reversed(self._blocks):
            part = parts.pop()
            self.values[block.first_row : block.first_row + len(part)] = part

    def name_of(self, row: int, *, with_folder: bool = True) -> str:
        block = self._blocks[bisect_right(self._blocks, row, key=lambda block: block.first_row) - 1]
        block = block if with_folder else replace(block, path=file_names(block.path))
        return block.place_of(row - block.first_row)

    @contextmanager
    def named(self) -> Iterator[_core.Warnings]:
        """Shows the warnings that gather in what it gives. Those and any error name a row's file and key."""
        gathered = _core.Warnings()
        try:
            yield gathered
        except ValueError as error:
            raise ValueError(Message(error).naming_rows(lambda row: self.name_of(row.number))) from None
        gathered.name_rows(self.name_of)
        warn_all(gathered.messages())
