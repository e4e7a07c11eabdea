"""The DATA arguments of a command, as blocks of rows that can be read again and again."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from .._bridge.coding import TableCoding
from .._bridge.keys import key_numbers, stacked_keys
from .._core import ArchiveReader, KeyColumn
from .block import Block, Values
from .formats.arrays import archive_blocks, read_array
from .formats.packed import unpacked
from .layout import check_unmeasured, first_few
from .limits import KEPT_BYTES
from .options import ReadOptions
from .paths import (
    PARQUET_SUFFIXES,
    TEXT_SUFFIXES,
    WORKBOOK_SUFFIXES,
    files_of,
    is_archive,
    is_array,
    is_gzipped,
    is_plink,
    is_scp,
    suffix_of,
)
from .store import BlockStore
from .text.grid import numbers_from_one
from .text.numbers import gap_codes


def format_of(path: str) -> str:
    if is_archive(path):
        return "archive"
    if path == "-":
        return "text"
    file, suffix = Path(files_of(path)[0]), suffix_of(path)
    file.stat()
    if file.is_dir() or file.suffix.lower() in PARQUET_SUFFIXES:
        return "parquet"
    if is_plink(path):
        return "plink"
    if is_array(path):
        return "array"
    is_text = suffix in TEXT_SUFFIXES or (is_gzipped(path) and not suffix) or not file.is_file()
    if is_text or file.suffix.lower() in WORKBOOK_SUFFIXES:
        return "text"
    raise ValueError(
        f"{path}: a file's extension gives its format, and must be .xlsx, .parquet, .npy, .npz or .bed, "
        f"or one of these, which may be gzipped: {', '.join(TEXT_SUFFIXES)}, .ark, .scp"
    )


class Source:
    """One or many files with the same columns.

    Small data stays in memory after the first pass. Large archives and arrays are read again; anything else
    is spooled in binary to a temporary file. With `single_pass` nothing is kept.

    Genotypes and tables with one cell to a line are read whole, and packed. They come in ordinary blocks too,
    unless the caller `takes_packed` ones.
    """

    def __init__(
        self,
        paths: Sequence[str],
        options: ReadOptions | None = None,
        *,
        single_pass: bool = False,
        takes_packed: bool = False,
    ) -> None:
        self.paths = [str(path) for path in paths]
        self.options = options or ReadOptions()
        self._formats = [format_of(path) for path in self.paths]
        self._single_pass = single_pass and not self.options.skip_empty_columns
        self._takes_packed = takes_packed and self.options.coding is None
        self._unread: Iterator[Block] | None = None
        self._failure: BaseException | None = None
        self._store = BlockStore()

    @property
    def columns(self) -> list[str] | None:
        """The features' names, if the first file has any."""
        if self._formats[0] in ("archive", "array"):
            return None
        layout = self._in_use(self._first).layout
        return layout.feature_names if layout else None

    @property
    def alleles(self) -> list[str]:
        """Of each column, if they are genotypes."""
        alleles = self._first.layout and self._first.layout.alleles
        return [alleles[name] for name in self.columns or ()] if alleles else []

    @property
    def width(self) -> int:
        return self._first.values.shape[1] - len(self.empty_columns)

    @cached_property
    def empty_columns(self) -> list[int]:
        """Those that are left out because nothing is observed in them, counted among the measurements."""
        width = self._first.values.shape[1]
        if not self.options.skip_empty_columns:
            fitted_width, skipped = self.options.skipped_in_fit or (0, ())
            return list(skipped) if width == fitted_width else []
        unseen = np.arange(width)
        for block in self._whole_blocks():
            unseen = block.unobserved_among(unseen)
            if len(unseen) == 0:
                break
        if len(unseen) == width:
            raise ValueError(f"{', '.join(self.paths)}: every column is empty")
        return unseen.tolist()

    def describe_empty_columns(self) -> str:
        names = self._first.layout.feature_names if self._first.layout else None
        count, listed = (
            len(self.empty_columns),
            [names[at] if names else str(at) for at in self.empty_columns],
        )
        noun = "row" if self.options.transpose else "column"
        return f"{count:,} {noun}{'s' * (count != 1)} with nothing observed: {first_few(listed)}"

    def _in_use(self, block: Block) -> Block:
        if not self.empty_columns:
            return block
        return block.with_features(np.delete(np.arange(block.width), self.empty_columns).tolist())

    @cached_property
    def _first(self) -> Block:
        blocks = self._read()
        first = next(blocks)
        self._unread = chain([first], blocks)
        return first.outline()

    @cached_property
    def may_stall(self) -> bool:
        """Whether any rows come from another program, through a pipe."""
        files = (Path(files_of(path)[0]) for path in self.paths)
        runs_commands = self.options.allow_pipes and any(map(is_scp, self.paths))
        return runs_commands or not all(file.is_file() or file.is_dir() for file in files)

    @cached_property
    def _is_kept(self) -> bool:
        if self._single_pass:
            return False
        if set(self._formats) == {"plink"}:
            return self._takes_packed
        is_raw = all(is_archive(path) or path.lower().endswith(".npy") for path in self.paths)
        if not is_raw or self.may_stall or any(map(is_gzipped, self.paths)):
            return True
        sizes = (Path(files_of(path)[0]).stat().st_size for path in self.paths)
        return not any(map(is_scp, self.paths)) and sum(sizes) <= KEPT_BYTES

    def blocks(self) -> Iterator[Block]:
        """Yields at least one block, and none that is empty."""
        _ = self.empty_columns
        return map(self._in_use, self._whole_blocks())

    def only_packed_block(self) -> Block | None:
        if self._takes_packed and (self.options.long or self._formats == ["plink"]) and self._is_kept:
            return block if (block := next(self.blocks())).packed is not None else None
        return None

    def _whole_blocks(self) -> Iterator[Block]:
        if self._is_kept:
            return self._kept_blocks()
        unread, self._unread = self._unread, None
        return unread or self._read()

    def _kept_blocks(self) -> Iterator[Block]:
        """Goes on where an earlier pass left off, so that an unfinished one loses nothing of a pipe."""
        index = 0
        while True:
            if index < len(self._store):
                yield self._store[index]
            elif block := self._keep_next():
                yield block
            else:
                return
            index += 1

    def _keep_next(self) -> Block | None:
        # A reader that has failed would seem to have reached its end.
        if self._failure:
            raise self._failure
        try:
            if block := next(self._unread or iter(()), None):
                self._store.append(block)
        except BaseException as failure:
            self._failure = failure
            raise
        return block

    def _read(self) -> Iterator[Block]:
        names, width, first_row = None, None, 0
        for block in self._read_files():
            own_names = block.layout.feature_names if block.layout else None
            if width is None:
                names, width = own_names, block.width
            if names and own_names and own_names is not names and own_names != names:
                block = self._in_order(block, own_names, names)
            elif block.width != width:
                raise ValueError(f"{block.path} has {block.width} columns where {self.paths[0]} has {width}")
            if block.packed is None:
                self._blank_gaps(block)
            block = self._coded(block) if block.layout is None or block.beside else block
            yield replace(block, first_row=first_row, transposed=self.options.transpose)
            first_row += len(block.values)
        if first_row == 0:
            raise ValueError(f"{', '.join(self.paths)}: no rows of data; at least one is needed")

    def _read_files(self) -> Iterator[Block]:
        for block in self._read_lines() if self.options.long else self._read_each(self.options):
            yield from [block] if block.packed is None or self._takes_packed else unpacked(block)

    def _read_each(self, options: ReadOptions) -> Iterator[Block]:
        for path, kind in zip(self.paths, self._formats, strict=True):
            for block in self._read_file(path, kind, options):
                if block.layout and block.layout.alleles:  # Later files must count the same alleles.
                    options = replace(
                        options, columns=block.layout.feature_names, alleles=block.layout.alleles
                    )
                yield block

    def _read_lines(self) -> Iterator[Block]:
        from .formats.long_table import line_options, long_blocks

        for path, kind in zip(self.paths, self._formats, strict=True):
            if kind not in ("text", "parquet"):
                raise ValueError(f"{path} has no named columns for --long")
        lines = self._read_each(line_options(self.options))
        return long_blocks(map(self._without_codes, lines), ", ".join(self.paths), self.options)

    def _read_file(self, path: str, kind: str, options: ReadOptions) -> Iterator[Block]:
        if kind == "text":
            from .text.text_table import read_text_table

            return read_text_table(path, options)
        if options.skip_rows:
            raise ValueError(f"{path} is not a text table or a workbook, whose rows --skip-rows counts")
        if kind == "parquet":
            from .formats.parquet import read_parquet

            return read_parquet(path, options)
        if kind == "plink":
            from .formats.plink import read_plink

            return iter([read_plink(path, options)])
        if options.label_column is not None:
            raise ValueError(
                f"{path} has no named columns for {options.label_flag}; give its labels in a file"
            )
        if (options.ignore_columns or options.selected) and options.columns is None:
            flag = "--columns" if options.selected else "--ignore-columns"
            raise ValueError(f"{path} has no named columns for {flag}")
        check_unmeasured(path, options.columns or (), options)
        if kind == "array":
            return read_array(path, options)
        if options.transpose:
            raise ValueError(f"{path} is an archive, which --transpose cannot turn")
        return archive_blocks(ArchiveReader(path, options.allow_pipes), path)

    def _in_order(self, block: Block, own_names: list[str], names: list[str]) -> Block:
        if different := sorted(set(own_names) ^ set(names)):
            raise ValueError(f"{block.path} and {self.paths[0]} differ in the columns {first_few(different)}")
        column_of = {name: column for column, name in enumerate(own_names)}
        return block.with_features([column_of[name] for name in names])

    def _coded(self, block: Block) -> Block:
        """Of bare numbers, of which some columns may be said to be categories."""
        if (coding := self.options.coding) is None:
            return block
        if not coding.inputs and block.layout:
            coding.settle(block.layout.names, {})
        elif not coding.inputs:
            coding.settle(list(map(str, range(block.width))), {}, headings=numbers_from_one(block.width))
        if coding.keys and block.layout is None:
            block = self._with_keys(block, coding)
        categories = coding.categories_in(coding.modelled if len(coding.modelled) == block.width else [])
        for column, found in categories.items():
            cells = [None if math.isnan(cell) else cell for cell in block.values[:, column].tolist()]
            block.values[:, column] = found.encode(cells, learn=True)
        return replace(block, categories=categories)

    @staticmethod
    def _with_keys(block: Block, coding: TableCoding) -> Block:
        """A column of groups is no measurement, and goes beside the others."""
        whole = block.values
        columns = coding.inputs if block.width == len(coding.inputs) else coding.modelled

        def read(key: KeyColumn) -> Values | None:
            if key.name not in columns:
                return None
            cells = whole[:, columns.index(key.name)].tolist()
            return key_numbers(key, [None if math.isnan(cell) else cell for cell in cells])

        block = replace(block, row_keys=stacked_keys(coding, len(whole), read))
        return (
            block
            if columns == coding.modelled
            else block.with_features(list(map(columns.index, coding.modelled)))
        )

    def _blank_gaps(self, block: Block) -> None:
        values, options = block.values, self.options
        if options.columns is not None and values.shape[1] != len(options.columns):
            raise ValueError(
                f"{block.path} has {values.shape[1]} columns without names, "
                f"and the model {len(options.columns)}"
            )
        if options.unmeasured and options.columns is not None and block.layout is None:
            values[:, np.isin(options.columns, options.unmeasured)] = math.nan
        self._without_codes(block)

    def _without_codes(self, block: Block) -> Block:
        for code in gap_codes(self.options.missing):
            is_gap = block.values == code
            is_gap[:, list(block.categories)] = False
            block.values[is_gap] = math.nan
        return block
