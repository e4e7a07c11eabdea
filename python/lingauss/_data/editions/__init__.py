"""An output that is its input plus the fills. The input is read again and copied, and only its gaps are touched."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from ..._core import OutputFile
from ..block import Block, Values
from ..options import ReadOptions
from ..paths import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, is_array
from ..source import format_of
from ..writing.sinks import DELIMITERS
from ..writing.writer import output_format
from .fills import FillQueue


def is_edition(data: Sequence[str], output: str, options: ReadOptions) -> bool:
    """Whether the filled table can be a copy of the one file that it comes from."""
    if len(data) > 1 or options.long:
        return False
    kind, suffix, wanted = format_of(data[0]), Path(data[0]).suffix.lower(), output_format(output)
    if kind == "text" and not (options.transpose and options.unmeasured):
        return wanted == suffix if suffix in WORKBOOK_SUFFIXES else wanted in DELIMITERS
    if kind == "parquet":
        return wanted in PARQUET_SUFFIXES and Path(data[0]).is_file() and not options.unmeasured
    return kind == "array" and is_array(output) and (wanted == ".npy" or suffix != ".npy")


def write_edition(
    output: OutputFile, path: str, filled: Iterator[tuple[Block, Values]], options: ReadOptions
) -> None:
    """`filled` has each block of the input, with its values after filling."""
    first = next(filled)
    block, filled = first[0].outline(), chain(iter([first]), filled)
    del first
    if block.layout is None:
        from .arrays import write_array

        return write_array(output, path, block.path, filled)
    fills = FillQueue(block, filled)
    if output_format(path) in PARQUET_SUFFIXES:
        from .parquet import write_parquet

        return write_parquet(output, block, fills)
    if output_format(path) in WORKBOOK_SUFFIXES:
        from .workbook import write_workbook

        return write_workbook(output, path, block.path, fills, options)
    from .text import write_text

    return write_text(output, path, block.path, fills, options)
