"""The flags that say how to read a list of trials."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Annotated, Any

import typer

from ..._data import ReadOptions


class TrialFormat(StrEnum):
    kaldi = "kaldi"
    voxceleb = "voxceleb"


class TrialKeys(StrEnum):
    typed = "typed"
    kaldi = "kaldi"


Trials = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="'enroll test [target|nontarget]' lines, VoxCeleb's '1|0 enroll test', or a table.",
    ),
]
ListFormat = Annotated[
    TrialFormat | None,
    typer.Option(help="The form of --trials, where its lines fit both.", show_default=False),
]
KeyStyle = Annotated[TrialKeys, typer.Option(help="'kaldi' reads id/video/00001.wav as id-video-00001.")]
SkipUnmatched = Annotated[
    bool,
    typer.Option("--skip-missing", help="Leave out and count trials, vectors and labels that lack a match."),
]


@contextmanager
def trial_list(
    source: str, form: TrialFormat | None, keys: TrialKeys, skip_missing: bool, options: ReadOptions
) -> Iterator[Any]:
    """A `_core.TrialList`."""
    from ... import _core
    from ..inputs.lists import trial_file

    with trial_file(source, options) as (file, is_table, has_header):
        form = TrialFormat.kaldi if has_header else form
        core_form = None if form is None else _core.TrialFormat[form.value]
        yield _core.TrialList(file, core_form, keys == TrialKeys.kaldi, skip_missing, is_table)
