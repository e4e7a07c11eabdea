"""An imputer of related rows, for a table that comes in blocks."""

from collections.abc import Iterable, Iterator

import numpy as np

from ... import _core
from ..._bridge.arrays import Rows
from ..._bridge.cells import CensoredRows
from ..._data import Block
from ..._data.store import BlockStore
from ..._data.text.censored import joined_limits


class WholeTable:
    """A group's rows may lie anywhere, so their numbers are held in memory, and the rest of each block is kept."""

    def __init__(self, model: _core.Imputer, blocks: Iterable[Block]) -> None:
        self._model, self._store = model, BlockStore()
        values, limits, keys = [], [], []
        for block in blocks:
            self._store.append(block)
            values.append(block.values)
            limits.append(block.limits)
            keys.append(np.empty((len(block.values), 0)) if block.row_keys is None else block.row_keys)
        sides = joined_limits(limits, values)
        below, above = (None, None) if sides is None else sides
        self._cells = CensoredRows(np.concatenate(values), below, above, np.concatenate(keys))
        self._fills: tuple[Rows, Rows] | None = None
        self._copies: Rows | None = None

    def __iter__(self) -> Iterator[Block]:
        return (self._store[index] for index in range(len(self._store)))

    def impute(self, block: Block, with_deviations: bool, execution: _core.Execution) -> tuple[Rows, Rows]:
        self._fills = self._fills or self._model.impute(self._cells, with_deviations, execution)
        rows = slice(block.first_row, block.first_row + len(block.values))
        return self._fills[0][rows], self._fills[1][rows]

    def copies(self, first: int, count: int, draws: int, seed: int, execution: _core.Execution) -> Rows:
        """draws x count x columns, of the rows from `first` on."""
        if self._copies is None:
            drawn = self._model.sample_missing(self._cells, draws, seed, 0, execution)
            self._copies = drawn.reshape(draws, *self._cells.shape)
        return self._copies[:, first : first + count]
