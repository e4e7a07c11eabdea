"""Why one comparison scores as it does. The command line shares this, so it needs no scikit-learn."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import numpy as np

from .. import _core
from .arrays import Indices, Rows
from .validating import ValidationRecord


@dataclass(frozen=True, eq=False)
class Explanation:
    """What `Verifier.explain` finds. Scores and their parts are natural logarithms."""

    #: Calibrated, as `score_matrix` gives it.
    score: float
    #: The score clipped to the model's bounds, or None if it has none.
    bounded_score: float | None
    #: Before calibration: `similarity` less `typicality`.
    raw_score: float
    #: How likely the test set is if it has the enrolment's source, relative to the source that would fit it best.
    similarity: float
    #: The same if its source is drawn from the population. The lower this is, the rarer the test set.
    typicality: float
    #: For each column, the score less the score without that column. NaN if the model takes no gaps.
    contributions: Rows
    #: The p-value, erring high, that a side's rows have one source. NaN for a single row.
    enroll_homogeneity: float
    test_homogeneity: float
    #: For each row, the p-value that it is an ordinary member of the population.
    enroll_p_values: Rows
    test_p_values: Rows
    #: The SHA-256 of the file that `save` writes.
    model_checksum: str
    #: The `eer` and `cllr` of the trials that the calibration rests on, their `source`, and their `bounds`.
    validation: dict[str, Any] | None
    #: A sentence for each check on the samples that failed: not one source, or unlike the population.
    cautions: list[str] = field(default_factory=list)
    #: What `lingauss validate --save` recorded in the model, if that made it.
    cross_validation: dict[str, Any] | None = None
    #: The positions of the test rows that these figures are of.
    rows: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    #: The test rows split into sources, each against the whole enrolment. There is one unless they are mixed,
    #: and then these are the ratios to report. A group has no groups of its own.
    groups: list["Explanation"] = field(default_factory=list)


def _validation_of(calibration: _core.ScoreCalibration) -> dict[str, Any] | None:
    if (trials := calibration.validation) is None:
        return None
    source = (
        f"{trials.identities:,} sources held out in training"
        if trials.identities
        else f"{trials.targets:,} same-source and {trials.nontargets:,} different-source comparisons"
    )
    return {"source": source, "eer": trials.eer, "cllr": trials.cllr, "bounds": calibration.bounds}


def explanation_of(
    saved: _core.SavedModel,
    found: _core.Explanation,
    checksum: str | None = None,
    cautions_of: Callable[[_core.Explanation], list[str]] = lambda part: [
        *part.enroll_checks.cautions,
        *part.test_checks.cautions,
    ],
) -> Explanation:
    record = ValidationRecord.of(saved)
    of_model: dict[str, Any] = {
        "model_checksum": checksum or hashlib.sha256(saved.__getstate__()).hexdigest(),
        "validation": _validation_of(saved.verifier().calibration),
        "cross_validation": record and asdict(record),
    }

    def converted(part: _core.Explanation) -> Explanation:
        figures: dict[str, Any] = {each.name: getattr(part, each.name, None) for each in fields(Explanation)}
        own: dict[str, Any] = {"cautions": cautions_of(part), "groups": list(map(converted, part.groups))}
        return Explanation(**(figures | of_model | own))

    return converted(found)
