"""Runs benchmarks, each beside its peers: `python benchmarks/run.py [NAME...]`. With no name, all of them."""

import argparse
import importlib
import os
import platform
import tempfile
from importlib import metadata
from pathlib import Path

# These pin OpenBLAS to an old kernel, which would slow the peers. They must go before NumPy loads.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

MODULES = (
    "verification",
    "scoring",
    "defaults",
    "clustering",
    "latent",
    "filling",
    "inference",
    "cells",
    "r_package",
    "large",
)


def describe_machine() -> None:
    import numpy as np
    from floors import bytes_a_second, multiply_adds_a_second
    from threadpoolctl import threadpool_info

    from lingauss import _core

    pools = (pool for pool in threadpool_info() if pool["user_api"] == "blas")
    kernels = {f"{pool['internal_api']} {pool['version']} ({pool.get('architecture')})" for pool in pools}
    versions = (f"{name} {metadata.version(name)}" for name in ("numpy", "scipy", "scikit-learn"))
    print(f"{platform.machine()}, {os.cpu_count()} cores, SIMD level {_core.simd_level().name}")
    print(", ".join([*sorted(kernels), *versions]))
    double, single = (2e-9 * multiply_adds_a_second(dtype) for dtype in (np.float64, np.float32))
    print(f"dgemm {double:.0f} and sgemm {single:.0f} GFLOP/s, reading {bytes_a_second() / 1e9:.1f} GB/s\n")


def main() -> None:
    from harness import BENCHMARKS, HEADING

    for module in MODULES:
        importlib.import_module(module)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--scratch", type=Path, help="a folder in which generated data is kept between runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    describe_machine()
    print(HEADING)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = arguments.scratch or Path(temporary)
        scratch.mkdir(parents=True, exist_ok=True)
        for name in arguments.names or BENCHMARKS:
            BENCHMARKS[name](scratch)


if __name__ == "__main__":
    main()
