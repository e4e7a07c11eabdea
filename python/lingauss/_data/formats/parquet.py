"""Blocks from a Parquet file, or from a folder of them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from ..._core import ColumnType, Keys
from ..block import Block, Values
from ..layout import Layout, choose_columns
from ..limits import BLOCK_BYTES
from ..mixed import category_numbers, coded_layout, key_positions, read_keys
from ..options import ReadOptions
from ..paths import parquet_parts
from ..text.advice import way_out
from ..text.delimited import Record
from ..text.grid import Grid
from ..text.numbers import NotANumber, NumberParser, refuse_infinity
from ..text.text_table import grid_blocks, keys_and_labels
from .parquet_file import Batch, ParquetFile, as_numbers, as_text, is_numeric

#: So many rows show whether a column of text holds categories.
_ROWS_FOR_A_TYPE = 1 << 15


class _BatchReader:
    def __init__(self, file: ParquetFile, layout: Layout, options: ReadOptions) -> None:
        types = file.column_types() if options.coding else {}

        def unless_numbers(position: int) -> list[str] | None:
            kind = file.columns[position].field.type
            if position not in types and (is_numeric(kind) or pa.types.is_decimal(kind)):
                return None
            first = next(file.batches([position], _ROWS_FOR_A_TYPE), None)
            if first is None:
                return []
            cells = first[position]
            return as_text(cells.dictionary if types.get(position) == ColumnType.ordered else cells)

        whole, (layout, self._categories) = (
            layout,
            coded_layout(layout, options, unless_numbers, types, list(file.index)),
        )
        self._key_positions = key_positions(whole, options)
        self._file, self._layout, self._options = file, layout, options
        self._parser = NumberParser(options)
        self._measured = layout.measured_positions
        self._others = sorted(set(range(len(file.names))) - set(layout.features))
        is_single = all(file.columns[position].field.type == pa.float32() for position in self._measured)
        self._dtype = np.float32 if is_single else np.float64

    def blocks(self) -> Iterator[Block]:
        layout = self._layout
        text = self._others if self._options.keep_other_columns else []
        text = [*text, *(position for position in (layout.key, layout.label) if position is not None)]
        text += (at for at in self._key_positions.values() if at not in (*text, *self._measured))
        # A cell of text takes the room of about eight numbers.
        step = max(1, BLOCK_BYTES // (8 * (len(layout.features) + 8 * len(text))))
        return map(self._block, self._file.batches([*self._measured, *text], step))

    def _block(self, batch: Batch) -> Block:
        layout, options, height = self._layout, self._options, len(batch.rows)

        def place(row: int, position: int) -> str:
            return f"{self._file.path}, row {batch.rows[row] + 1}, column {layout.names[position]!r}"

        def numbers(position: int) -> tuple[Values, Values | None]:
            if is_numeric(kind := self._file.columns[position].field.type):
                return as_numbers(batch[position], self._dtype), None
            if pa.types.is_decimal(kind):  # By its text, which gives the nearest double.
                return np.array([cell or "nan" for cell in as_text(batch[position])], np.float64), None
            try:
                return self._parser.parse(as_text(batch[position]), lambda row: place(row, position))[::2]
            except NotANumber as error:
                raise ValueError(f"{error}. {self._way_out(batch, error.index, position)}") from None

        values = np.full((len(layout.features), height), np.nan, self._dtype)
        limits = None
        for column, position in zip(layout.measured, self._measured, strict=True):
            if categories := self._categories.get(column):
                values[column] = category_numbers(categories, as_text(batch[position]), options)
            else:
                values[column], own_limits = numbers(position)
                if own_limits is not None:
                    limits = np.full((2, height, len(values)), np.nan) if limits is None else limits
                    limits[:, :, column] = own_limits
        refuse_infinity(values, options, lambda column, row: place(row, layout.features[column]))
        keys, labels = keys_and_labels(lambda position: as_text(batch[position]), layout, options, place)
        read = {*self._others, *self._measured}
        cells = (batch[at] if at in read else None for at in range(len(layout.names)))
        return Block(
            np.ascontiguousarray(values.T),
            self._file.path,
            given_keys=None if layout.key is None else Keys(keys),
            labels=None if layout.label is None else Keys(labels),
            layout=layout,
            cells=list(cells) if options.keep_other_columns else None,
            categories=self._categories,
            limits=limits,
            row_keys=read_keys(self._key_positions, lambda at: as_text(batch[at]), height, options),
            line_numbers=range(batch.rows.start + 1, batch.rows.stop + 1),
        )

    def _way_out(self, batch: Batch, row: int, position: int) -> str:
        texts = [at for at in self._measured if not is_numeric(self._file.columns[at].field.type)]
        cells = np.array([as_text(batch[at]) for at in texts], dtype=object).T
        names = [self._layout.names[at] for at in texts]
        return way_out(cells, (row, texts.index(position)), [""] * len(cells), names, self._options)


def _transposed_blocks(file: ParquetFile, options: ReadOptions) -> Iterator[Block]:
    """The index goes first, where a table of text has its rows' names."""
    front = [*dict.fromkeys([*([] if file.row_names is None else [file.row_names]), *file.index])]
    order = front + [position for position in range(len(file.names)) if position not in front]

    def records() -> Iterator[Record]:
        for batch in file.batches(order, max(1, BLOCK_BYTES // (64 * len(order)))):
            rows = zip(*(as_text(batch[position]) for position in order), strict=True)
            yield from enumerate(map(list, rows), batch.rows.start + 1)

    grid = Grid(
        [file.names[position] for position in order], True, bool(front), records(), file.origin(order)
    )
    further = [name for name in grid.names[1 : len(front)] if name != options.key_column]
    options = replace(options, decimal=".", ignore_columns=[*options.ignore_columns, *further])
    for block in grid_blocks(grid, file.path, options):
        assert block.layout
        yield replace(block, layout=replace(block.layout, schema=file.schema))


def _read_file(path: str, partition: Mapping[str, str], options: ReadOptions) -> Iterator[Block]:
    with Path(path).open("rb") as handle:
        try:
            file = ParquetFile(handle, path, partition)
            if options.transpose:
                yield from _transposed_blocks(file, options)
                return
            layout = choose_columns(
                path, file.names, options, has_header=True, row_names=file.row_names, index=file.index
            )
            layout = replace(layout, schema=file.schema, origin=file.origin(range(len(file.names))))
            yield from _BatchReader(file, layout, options).blocks()
        except (pa.ArrowException, OSError, UnicodeError) as error:
            reason = str(error).strip().partition("\n")[0].replace("'<Buffer>'", "it")
            raise ValueError(f"{path} is not a readable Parquet file: {reason}") from error


def _partition_of(part: Path) -> dict[str, str]:
    """Hive's layout keeps a column in the folders' names, as in site=north/part.0.parquet."""
    pairs = (unquote(folder).split("=", 1) for folder in part.parent.parts if "=" in folder)
    return {name: "" if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}


def read_parquet(path: str, options: ReadOptions) -> Iterator[Block]:
    """`path` is a file, or a folder of parts."""
    if not Path(path).is_dir():
        yield from _read_file(path, {}, options)
        return
    parts = parquet_parts(path)
    if not parts:
        raise ValueError(f"{path} is a folder with no .parquet files in it; name the files to read")
    if options.transpose and len(parts) > 1:
        raise ValueError(f"{path} has {len(parts)} parts, and --transpose turns only one file at a time")
    for part in parts:
        yield from _read_file(part, _partition_of(Path(part).relative_to(path)), options)
