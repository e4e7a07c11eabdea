"""The least time that some work can take on this machine, from its measured rates."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from harness import best_time


@cache
def multiply_adds_a_second(dtype: type) -> float:
    """Of a large GEMM on every core."""
    left, right = np.random.default_rng(0).normal(size=(2, 2500, 2500)).astype(dtype)
    product = np.empty_like(left)
    return 2500**3 / best_time(lambda: np.matmul(left, right, out=product), 20)[0]


@cache
def bytes_a_second() -> float:
    """Of reading a file that the kernel has cached, on every core."""
    size, piece, cores = 1 << 29, 1 << 18, os.cpu_count() or 1
    with tempfile.TemporaryFile() as file, ThreadPoolExecutor(cores) as pool:
        file.write(bytes(size))
        file.flush()

        def read_share(core: int) -> None:
            buffer = bytearray(piece)
            for offset in range(core * piece, size, cores * piece):
                os.preadv(file.fileno(), [buffer], offset)

        return size / best_time(lambda: list(pool.map(read_share, range(cores))), 20)[0]


def floor(multiply_adds: float = 0, dtype: type = np.float64, file_bytes: float = 0) -> float:
    """Both keep the cores busy, so their times add up."""
    return multiply_adds / multiply_adds_a_second(dtype) + file_bytes / bytes_a_second()
