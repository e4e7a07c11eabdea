"""From a calibrator's parameters to its C++ fit. The command line shares this, so it needs no scikit-learn."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .arrays import Rows
from .fitting import as_json
from .parameters import one_of


def fit(
    scores: Rows,
    is_target: NDArray[np.bool_],
    quality: Rows,
    parameters: Mapping[str, Any],
    execution: _core.Execution,
) -> _core.SavedModel:
    curve = one_of("calibration", parameters["calibration"], {"line": False, "curve": True})
    return _core.fit_calibrator(scores, is_target, quality, curve, as_json(parameters), execution)
