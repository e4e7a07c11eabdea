"""Timing, peak memory and the table of results, for every benchmark."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

#: Each takes a scratch folder, and prints its rows with `report`.
BENCHMARKS: dict[str, Callable[[Path], None]] = {}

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


def run_command(command: Sequence[str | os.PathLike[str]], repeats: int = 1) -> Cost:
    """A whole command, with its start-up: the shortest time and the highest peak of several runs."""
    costs = []
    for _ in range(repeats):
        with tempfile.NamedTemporaryFile("r") as figures:
            launch = [sys.executable, "-S", "-c", _LAUNCHER, figures.name, *map(str, command)]
            done = subprocess.run(launch, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                raise RuntimeError(f"{command} failed:\n{done.stderr[-2000:]}")
            seconds, peak = figures.read().split()
        costs.append(Cost(float(seconds), int(peak), done.stdout))
    return Cost(min(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs), costs[-1].output)


def report(
    work: str, seconds: float, against: str = "", their_seconds: float | None = None, note: str = ""
) -> None:
    """One row of a Markdown table. `against` names the peer or the floor."""
    theirs = "" if their_seconds is None else f"{against}: {their_seconds:.3g} s"
    ratio = "" if their_seconds is None else f"{their_seconds / seconds:.2f}"
    print(f"| {work} | {seconds:.3g} s | {theirs or against} | {ratio} | {note} |", flush=True)
