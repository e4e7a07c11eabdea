"""The command line. Its modules import NumPy and the C++ module only inside commands, so help is instant."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn


def run(arguments: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status: 1 for bad data and 2 for a wrong call."""
    from ._application import application

    first_word = next(iter(sys.argv[1:] if arguments is None else arguments), None)
    try:
        application(first_word)(arguments, prog_name="lingauss")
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
