"""Refuses a call whose output would replace one of its own inputs, or another of its outputs.

A parameter is a file if its metavar says so, and the metavar is also the kind of thing that the file holds.
"""

import gzip
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from .._data.paths import files_of, is_gzipped, is_scp, parquet_parts

OUTPUT_FLAGS = ("--output", "--std", "--cells", "--report", "--loadings", "--save", "--save-gallery")

_FILE_KIND = re.compile("DATA|MODEL|SCORES|MATCHES|FILE|TABLE|PLDA|DIR")
#: An output of the first kind may replace an input of the second, being a new edition of it.
_EDITIONS = {("MODEL", "MODEL"), ("TABLE", "DATA")}
#: What `import` reads from a folder, and `export` writes into one.
_FOREIGN_FILES = ("plda", "mean.vec", "transform.mat", "plda.npz", "xvec_transform.npz", "transform.h5")


@dataclass(frozen=True)
class _Argument:
    text: str
    kind: str
    #: None for an input.
    output_flag: str | None

    def files(self) -> Iterator[str]:
        if self.kind == "DIR":
            yield from (str(Path(self.text, name)) for name in _FOREIGN_FILES)
        elif self.kind == "DATA" and Path(self.text).is_dir():
            yield from parquet_parts(self.text)
        else:
            yield from files_of(self.text)
            if self.kind == "DATA" and is_scp(self.text):
                yield from _archives_listed_in(files_of(self.text)[0])


def _archives_listed_in(scp: str) -> set[str]:
    if Path(scp).is_file():
        # Its reader will say what is wrong with a list that cannot be read.
        with suppress(OSError, EOFError), (gzip.open if is_gzipped(scp) else open)(scp, "rb") as lines:
            places = (line.split(None, 1)[-1].strip() for line in lines if line.strip())
            return {os.fsdecode(place.rpartition(b":")[0] or place) for place in places}
    return set()


def _identity(path: str) -> tuple[int, int] | None:
    """Of a regular file, under whatever name or link. Pipes and devices lose nothing by being shared."""
    with suppress(OSError, ValueError):
        status = os.fstat(0) if path == "-" else Path(path).stat()
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None


def _file_arguments(context: Any) -> Iterator[_Argument]:
    for parameter in context.command.params:
        value = context.params.get(parameter.name)
        if value is not None and (kind := _FILE_KIND.match(parameter.metavar or "")):
            flag = parameter.opts[0] if set(parameter.opts) & set(OUTPUT_FLAGS) else None
            for text in value if isinstance(value, list | tuple) else [value]:
                yield _Argument(str(text), kind[0], flag)


def _is_new_edition(output: _Argument, source: _Argument) -> bool:
    if output.output_flag == "--save-gallery":
        from .. import _core

        return source.kind == "DATA" and Path(source.text).is_file() and _core.is_gallery_file(source.text)
    return (output.kind, source.kind) in _EDITIONS


def check_outputs(context: Any) -> None:
    arguments = list(_file_arguments(context))
    inputs = [argument for argument in arguments if not argument.output_flag]
    flag_of: dict[str, str | None] = {}
    for output in (argument for argument in arguments if argument.output_flag):
        for file in output.files():
            if flag_of.setdefault(place := os.path.realpath(file), output.output_flag) != output.output_flag:
                reason = f"it needs a file of its own, not that of {flag_of[place]}"
                raise typer.BadParameter(reason, context, param_hint=output.output_flag)
            if file == "-" or (identity := _identity(file)) is None:
                continue
            for source in inputs:
                if not _is_new_edition(output, source) and identity in map(_identity, source.files()):
                    reason = f"{file} is an input of this command, and would be lost; name another file"
                    raise typer.BadParameter(reason, context, param_hint=output.output_flag)
