"""Tables that would be too large with a number for each cell: each is read whole, as one packed block."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._bridge.cells import SparseRows
from ..._core import Keys, expanded, require_expandable
from ..block import Block
from ..layout import Layout, check_unmeasured, choose_columns
from ..limits import BLOCK_BYTES
from ..options import ReadOptions


def packed_layout(path: str, names: Sequence[str], options: ReadOptions) -> Layout:
    """The model's columns, whether or not the file has them, or else those that the flags choose."""
    if options.columns is None:
        choice = replace(options, key_column=None, label_column=None, long=None)
        wanted = choose_columns(path, names, choice, has_header=True, row_names=None).feature_names or []
    else:
        wanted = list(options.columns)
        check_unmeasured(path, wanted, options)
    every = tuple(range(len(wanted)))
    return Layout(tuple(wanted), every, every, wanted)


def pieces(block: Block, height: int) -> Iterator[Block]:
    """A packed block in runs of rows."""
    assert block.packed is not None
    keys, labels = block.keys.tolist(), block.labels and block.labels.tolist()
    for start in range(0, len(keys), height):
        rows = slice(start, start + height)
        yield replace(
            block,
            values=block.values[rows],
            packed=block.packed[rows],
            first_row=block.first_row + start,
            given_keys=Keys(keys[rows]),
            labels=Keys(labels[rows]) if labels else None,
            beside={name: cells[rows] for name, cells in block.beside.items()},
        )


def check_implied_cells(path: str, shape: tuple[int, ...], values: int) -> None:
    try:
        require_expandable(shape[0], shape[1], values)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def unpacked(block: Block) -> Iterator[Block]:
    """A packed block as ordinary ones."""
    if isinstance(block.packed, SparseRows):
        check_implied_cells(block.path, block.packed.shape, len(block.packed.values))
    for piece in pieces(block, max(1, BLOCK_BYTES // (8 * block.width))):
        assert piece.packed is not None
        yield replace(piece, values=expanded(piece.packed), packed=None)
