"""The command line. Its modules import NumPy and the C++ module only inside commands, so help is instant."""

import copy
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

import typer

from .. import __version__
from ._command import use_for_every_command
from ._help import CommandsByJob
from .commands import (
    calibrate,
    cluster,
    demo,
    diagnose,
    evaluate,
    explain,
    fill,
    fit,
    import_export,
    info,
    rescore,
    score,
    search,
    transform,
    validate,
)

app = typer.Typer(
    help="Joint Bayesian verification and probabilistic PCA, exact and with missing values. COMMAND --help gives an example.",
    cls=CommandsByJob,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's tables cut long flags short in a terminal of 80 columns.
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo.demo)
app.command()(info.info)
app.command("fill")(fill.fill)
app.add_typer(fit.app, name="fit")
app.command()(score.score)
app.command("validate")(validate.validate)
app.command()(explain.explain)
app.command("eval")(evaluate.evaluate)
app.command()(calibrate.calibrate)
fit.app.command("calibrator")(rescore.fit_calibrator)
app.command()(rescore.rescore)
app.command()(search.search)
app.command()(cluster.cluster)
app.command()(cluster.diarize)
app.command()(search.adapt)
app.command()(import_export.export)
app.add_typer(import_export.import_app, name="import")
app.command()(fill.impute)
app.command()(transform.transform)
app.command()(transform.density)
app.command()(diagnose.diagnose)
app.command()(transform.sample)
use_for_every_command(app)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"lingauss {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _narrowed(whole: typer.Typer, words: Sequence[str]) -> typer.Typer:
    """`whole` with only the command that `words` name. Typer would take 30 ms to build the flags of them all."""
    part = copy.copy(whole)
    part.registered_commands = [
        command
        for command in whole.registered_commands
        if (command.name or getattr(command.callback, "__name__", None)) in words[:1]
    ]
    part.registered_groups = [group for group in whole.registered_groups if group.name in words[:1]]
    return part if part.registered_commands or part.registered_groups else whole


def run(arguments: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status: 1 for bad data and 2 for a wrong call."""
    try:
        _narrowed(app, sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="lingauss")
    except SystemExit as ending:
        return int(ending.code or 0)
    return 0


def _terminate(number: int, _frame: Any) -> NoReturn:
    # A closed terminal sends two hang-ups, and the second must not cut the cleaning short.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    raise SystemExit(128 + number)


def _unwind_on_signals() -> None:
    """Unwinding removes a half-written output. A signal that the caller ignores, as nohup does, stays so."""
    for number in (
        signal.SIGTERM,
        signal.SIGHUP,
        signal.SIGQUIT,
        signal.SIGXCPU,
        signal.SIGUSR1,
        signal.SIGUSR2,
    ):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _terminate)


def main() -> NoReturn:
    # The library runs its own threads over a serial BLAS, and an idle pool would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _unwind_on_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the locale lacks must not cost the result.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Most objects are those of imported modules, and searching them for cycles is a fifth of a short command.
    gc.set_threshold(100_000)
    status = run()
    gc.freeze()  # The same search would be most of the interpreter's ending.
    sys.exit(status)
