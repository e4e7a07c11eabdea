"""Checks of the estimators' parameters, which name the parameter and what it may be."""

import numbers
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from .. import _core

Meaning = TypeVar("Meaning")


def one_of(name: str, value: Any, meanings: Mapping[Any, Meaning]) -> Meaning:
    if isinstance(value, str | bool | np.bool_ | None) and value in meanings:
        return meanings[value]
    raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(map(repr, meanings))}")


def flag(name: str, value: Any) -> bool:
    return one_of(name, value, {True: True, False: False})


def whole_number(name: str, value: Any, least: int, most: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} is {value!r}; it must be a whole number from {least} to {most}")
    return int(value)


def real_number(name: str, value: Any, least: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not least <= float(value) <= most:
        raise ValueError(f"{name} is {value!r}; it must be a number from {least:g} to {most:g}")
    return float(value)


def seed_of(random_state: Any) -> int:
    """None draws from NumPy's global generator, as in scikit-learn."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(2**31))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    return whole_number("random_state", random_state, 0, 2**64 - 1)


def execution_of(n_threads: Any, progress: Any = None) -> _core.Execution:
    every_core = n_threads is None or n_threads in (0, -1)
    return _core.Execution(0 if every_core else whole_number("n_threads", n_threads, 1, 4096), progress)
