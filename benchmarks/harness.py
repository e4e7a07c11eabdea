"""Timing, peak memory and the table of results, for every benchmark."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

#: Each takes a scratch folder, and prints its rows with `report`.
BENCHMARKS: dict[str, Callable[[Path], None]] = {}

HEADING = "| work | lingauss | against | times faster | floor | notes |\n|---|---|---|---|---|---|"

LINGAUSS = [str(Path(sys.executable).with_name("lingauss"))]

# A child starts with its parent's peak memory, so commands are started from a small process of their own.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - start} {usage.ru_maxrss * 1024}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int
    output: str


def benchmark(name: str) -> Callable[[Callable[[Path], None]], Callable[[Path], None]]:
    def register(function: Callable[[Path], None]) -> Callable[[Path], None]:
        BENCHMARKS[name] = function
        return function

    return register


def best_time(work: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The shortest of several runs in this process, and the last result."""
    times, result = [], None
    for _ in range(repeats):
        result = None
        time.sleep(0.1)  # A BLAS's threads spin for a while after the last product.
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def in_turns(*works: Callable[[], Any], rounds: int = 30) -> list[float]:
    """The shortest time of each. They take turns, so that a slow spell of the machine falls on all."""
    times = [[best_time(work, 1)[0] for work in works] for _ in range(rounds)]
    return [min(own) for own in zip(*times, strict=True)]


def one_and_two_threads(work: Callable[[int], Any]) -> list[float]:
    return in_turns(partial(work, 1), partial(work, 2))


def run_command(
    command: Sequence[str | os.PathLike[str]], repeats: int = 1, writes: Path | None = None
) -> Cost:
    """A whole command, with its start-up: the shortest time and the highest peak of several runs.

    The file that it `writes` is removed before each, so that no run pays for discarding the last one's.
    """
    costs = []
    for _ in range(repeats):
        if writes:
            writes.unlink(missing_ok=True)
        with tempfile.NamedTemporaryFile("r") as figures:
            launch = [sys.executable, "-S", "-c", _LAUNCHER, figures.name, *map(str, command)]
            done = subprocess.run(launch, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                raise RuntimeError(f"{command} failed:\n{done.stderr[-2000:]}")
            seconds, peak = figures.read().split()
        costs.append(Cost(float(seconds), int(peak), done.stdout))
    return Cost(min(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs), costs[-1].output)


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


def report(
    work: str,
    seconds: float,
    against: str = "",
    their_seconds: float | None = None,
    note: str = "",
    floor: float | None = None,
) -> None:
    """One row of the table under `HEADING`."""
    cells = [work, _duration(seconds), against, "", "", note]
    if their_seconds is not None:
        cells[2:4] = f"{against}: {_duration(their_seconds)}", f"{their_seconds / seconds:.2f}"
    if floor is not None:
        cells[4] = _duration(floor)
    print(f"| {' | '.join(cells)} |", flush=True)
