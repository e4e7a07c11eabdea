"""The files that a call names. A parameter is a file if its metavar says so, and an output if its flag does."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..._data.paths import files_of, first_bytes, is_scp, parquet_parts
from .kinds import Kind

_FILE_METAVAR = re.compile("DATA|MODEL|SCORES|MATCHES|FILE|TABLE|PLDA|DIR")
_KIND_OF_FLAG = {
    "--std": Kind.deviations,
    "--cells": Kind.z_scores,
    "--report": Kind.report,
    "--loadings": Kind.results,
    "--raw-loadings": Kind.results,
    "--suspects": Kind.suspects,
    "--save": Kind.model,
    "--save-gallery": Kind.gallery,
}
#: For --output, the command tells the kind, or else the metavar does. What is left is a list of scores.
_KIND_OF_COMMAND = {
    "fill": Kind.table,
    "impute": Kind.table,
    "sample": Kind.samples,
    "diarize": Kind.turns,
    "demo": Kind.demo,
}
_KIND_OF_METAVAR = {"MODEL": Kind.model, "TABLE": Kind.results, "DIR": Kind.foreign}
#: What `import` reads from a folder, and `export` writes into one.
_FOREIGN_FILES = ("plda", "mean.vec", "transform.mat", "plda.npz", "xvec_transform.npz", "transform.h5")
_DEMO_FILES = ("train.csv", "test.csv", "gaps.csv", "trials")
#: The file of an scp line. The match goes on over the lines of the same file, of which there may be millions.
_SCP_RUN = re.compile(rb"\S+[ \t]+(.+?)(?::\d+)?(?:\[.*:.*\])?[ \t\r]*$(?:\n\S+ \1:.*)*+", re.MULTILINE)


def regular_status(file: str) -> os.stat_result | None:
    """Of a regular file, through any link. Pipes and devices lose nothing by being shared."""
    with suppress(OSError, ValueError):
        status = os.fstat(0) if file == "-" else Path(file).stat()
        if stat.S_ISREG(status.st_mode):
            return status
    return None


@dataclass(frozen=True)
class Argument:
    text: str
    flag: str
    metavar: str
    #: None for an input.
    kind: Kind | None

    @cached_property
    def files(self) -> list[str]:
        if self.metavar == "DIR":
            names = _DEMO_FILES if self.kind == Kind.demo else _FOREIGN_FILES
            return [str(Path(self.text, name)) for name in names]
        files = files_of(self.text)
        if self.metavar == "DATA" and Path(self.text).is_dir():
            return parquet_parts(self.text) or files
        if self.metavar == "DATA" and is_scp(self.text):
            return files + list(map(os.fsdecode, set(_SCP_RUN.findall(first_bytes(files[0])))))
        return files

    @cached_property
    def statuses(self) -> dict[str, os.stat_result]:
        return {file: status for file in self.files if (status := regular_status(file))}


def file_arguments(context: Any) -> Iterator[Argument]:
    for parameter in context.command.params:
        value = context.params.get(parameter.name)
        if value is None or not (
            metavar := _FILE_METAVAR.match((parameter.metavar or "").removeprefix("[MODEL] "))
        ):
            continue
        kind = _KIND_OF_FLAG.get(parameter.opts[0])
        if "--output" in parameter.opts:
            kind = _KIND_OF_COMMAND.get(context.command.name) or _KIND_OF_METAVAR.get(metavar[0], Kind.scores)
        for text in value if isinstance(value, list | tuple) else [value]:
            yield Argument(str(text), parameter.opts[0], metavar[0], kind)
