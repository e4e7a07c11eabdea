"""Hands SciPy's BLAS and LAPACK to the C++ module."""

import importlib.machinery
import importlib.util
import sys
from typing import Any

import scipy


def _exported_routines(name: str) -> dict[str, Any]:
    """Load one of SciPy's Cython tables alone: the rest of scipy.linalg would add 0.15 s to every command."""
    if name in sys.modules:
        return sys.modules[name].__pyx_capi__
    spec = importlib.machinery.PathFinder.find_spec(name, [f"{folder}/linalg" for folder in scipy.__path__])
    if spec is None or spec.loader is None:
        raise ImportError(f"this SciPy has no {name}")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    # Cython registers the module, and a later import of scipy.linalg would then not bind its name.
    sys.modules.pop(name, None)
    return module.__pyx_capi__


def routines() -> dict[str, Any]:
    return _exported_routines("scipy.linalg.cython_blas") | _exported_routines("scipy.linalg.cython_lapack")
