"""From a calibrator's parameters to its C++ fit. The command line shares this, so it needs no scikit-learn."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .arrays import Rows
from .fitting import as_json
from .parameters import flag, one_of


def fit(
    scores: Rows,
    is_target: NDArray[np.bool_],
    quality: Rows,
    names: Sequence[str],
    parameters: Mapping[str, Any],
    execution: _core.Execution,
) -> _core.SavedModel:
    """`names` has one for each column of `scores` and then of `quality`, which is empty where it is not known."""
    curve = one_of("calibration", parameters["calibration"], {"line": False, "curve": True})
    trusts = flag("trust_input", parameters["trust_input"])
    return _core.fit_calibrator(
        scores,
        is_target,
        quality,
        curve,
        trusts,
        list(names) if any(names) else [],
        as_json(parameters),
        execution,
    )


def names_of(saved: _core.SavedModel) -> tuple[list[str], list[str]]:
    """Of a calibrator's systems, and of its side information. Each is empty unless it tells its columns apart."""
    assert isinstance(saved.model, _core.Calibrator)
    groups = saved.columns[: saved.model.systems], saved.columns[saved.model.systems :]
    systems, quality = (names if all(names) and len(set(names)) == len(names) else [] for names in groups)
    return systems, quality
