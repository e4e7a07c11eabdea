"""What every command shares: common flags, and the messages and progress that go to standard error."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from .. import _core

Threads = Annotated[
    int | None,
    typer.Option(
        "--threads",
        "--n-threads",
        min=1,
        max=4096,
        metavar="N",
        show_default="every core",
        help="Threads to use.",
    ),
]
Seed = Annotated[
    int, typer.Option("--seed", "--random-state", min=0, metavar="N", help="Seed of the random choices.")
]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model file.")]
Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA...",
        help=".csv, .tsv, .xlsx, .parquet or a folder of them, .npy, FILE.npz:NAME, .bed, .ark, .scp, or a Kaldi specifier.",
    ),
]
ModelOutput = Annotated[str, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")]


def note(message: str) -> None:
    print(f"lingauss: {message}", file=sys.stderr)


def warn_all(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=2)


class _ProgressBar:
    """Appears at the first report, which comes only when work has lasted a while."""

    def __init__(self) -> None:
        self._display: Any = None
        self._stage = ""

    def __call__(self, stage: str, done: int, total: int) -> None:
        if self._display is None:
            from rich import console, progress

            self._display = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TextColumn("{task.fields[count]}"),
                progress.TimeElapsedColumn(),
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._display.start()
        if stage != self._stage:
            for task in self._display.task_ids:
                self._display.remove_task(task)
            self._display.add_task(stage, total=total or None, count="")
            self._stage = stage
        count = f"{done / total:.0%}" if total else f"{done:,}"
        self._display.update(self._display.task_ids[0], completed=done, count=count)

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()


@contextmanager
def working(threads: int | None) -> Iterator["_core.Execution"]:
    """The command's execution, which shows a progress bar at a terminal."""
    from .. import _core

    _core.keep_freed_memory()
    bar = _ProgressBar()
    try:
        yield _core.Execution(threads or 0, bar if sys.stderr.isatty() else None)
    finally:
        bar.close()
