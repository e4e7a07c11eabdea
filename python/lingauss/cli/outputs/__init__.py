"""What holds for the outputs of every command: they destroy no data, and appear together or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from ..._data.paths import is_archive, is_array, suffix_of
from .arguments import Argument, file_arguments, regular_status
from .kinds import Kind, can_be_marked, kind_of
from .staging import staged

#: Other specifiers, such as `ark,p:` and `scp:`, may read only a part of their archive.
_WHOLE_ARCHIVE = ("ark:", "ark,t:")


def _is_lossless_edition(output: Argument, source: Argument, context: Any) -> bool:
    if output.kind == Kind.gallery:
        return kind_of(source.text) == Kind.gallery
    if output.kind != Kind.table or source.metavar != "DATA" or len(context.params["data"]) > 1:
        return False
    files = [each.files[0] for each in (source, output)]
    return (
        not any(context.params.get(name) for name in ("draws", "long", "unmeasured"))
        and all(each.text.removesuffix(each.files[0]) in ("", *_WHOLE_ARCHIVE) for each in (source, output))
        and len(source.files) == 1
        and Path(files[0]).is_file()
        and is_archive(source.text) == is_archive(output.text)
        and suffix_of(files[0]) == suffix_of(files[1])
    )


def _may_replace(output: Argument, file: str, found: Kind) -> bool:
    if found == output.kind or (output.kind, found) == (Kind.table, Kind.results):
        return True
    # Only a mark tells these from measurements, so where there can be none, they may be the last run's.
    has_no_names = is_archive(output.text) or is_array(output.text)
    looks_measured = output.kind in (Kind.deviations, Kind.z_scores, Kind.samples)
    is_unrecognisable = looks_measured or (output.kind == Kind.results and has_no_names)
    return found == Kind.table and (
        output.kind == Kind.foreign or (is_unrecognisable and not can_be_marked(file))
    )


def _refusal(output: Argument, file: str, inputs: list[Argument], context: Any) -> str | None:
    if file == "-" or (status := regular_status(file)) is None:
        return None
    sources = [
        each for each in inputs if any(os.path.samestat(status, own) for own in each.statuses.values())
    ]
    if not all(_is_lossless_edition(output, source, context) for source in sources):
        return f"{file} is an input of this command, and would be lost; name another file"
    if sources or status.st_size == 0 or file == "/dev/stdout" or _may_replace(output, file, kind_of(file)):
        return None
    return f"{file} exists, is not known to hold {output.kind}, and would be lost; remove it, or name another file"


@contextmanager
def guarded_outputs(context: Any) -> Iterator[None]:
    arguments = list(file_arguments(context))
    inputs = [argument for argument in arguments if argument.kind is None]
    outputs: dict[str, Argument] = {}
    for output in (argument for argument in arguments if argument.kind is not None):
        for file in output.files:
            first = outputs.setdefault(os.path.realpath(file), output)
            shared = None if first is output else f"it needs a file of its own, not that of {first.flag}"
            if reason := shared or _refusal(output, file, inputs, context):
                raise typer.BadParameter(reason, context, param_hint=output.flag)
    if not outputs:
        yield
        return
    statuses = {file: status for each in inputs for file, status in each.statuses.items()}
    with staged({place: output.kind for place, output in outputs.items()}, statuses):
        yield
