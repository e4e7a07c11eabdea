"""One explained comparison with the names of its parts, and the words that its reports share."""

import math
from dataclasses import dataclass

import numpy as np

from .. import _core
from .arrays import Rows
from .explanation import Explanation

#: A check is flagged under this p-value, so one sound set in a hundred is flagged by each.
DOUBTFUL = 0.01
_MOST_COLUMNS = 12
_MOST_DIGITS = 9


def ratio_text(score: float) -> str:
    """The ratio with this natural logarithm, to two figures: 2,200, or 1/320."""
    digits = abs(score) / math.log(10)
    if digits < _MOST_DIGITS:
        rounded = float(f"{10**digits:.2g}")
        size = f"{rounded:g}" if rounded < 10 else f"{rounded:,.0f}"
    else:
        size = f"10^{digits:.0f}"
    return size if score >= 0 or size == "1" else f"1/{size}"


def p_value_text(p_value: float) -> str:
    """With its sign. The far tail is an extrapolation, so its digits are not shown."""
    return "< 0.0001" if p_value < 1e-4 else f"= {p_value:.2g}"


@dataclass(frozen=True)
class CaseSide:
    name: str
    files: str
    keys: list[str]
    p_values: Rows
    homogeneity: float

    @property
    def size(self) -> str:
        return f"{len(self.keys):,} sample{'s' * (len(self.keys) != 1)}"

    @property
    def is_mixed(self) -> bool:
        return self.homogeneity < DOUBTFUL

    @property
    def is_atypical(self) -> bool:
        """Bonferroni's rule keeps a large set from being flagged for its size."""
        return bool(self.p_values.min() * len(self.p_values) < DOUBTFUL)


@dataclass(frozen=True)
class Case:
    found: Explanation
    enroll: CaseSide
    test: CaseSide
    columns: list[str]
    model: str
    training: _core.FitSummary
    #: The library's warnings about the rows and the model.
    doubts: list[str]

    def largest_contributions(self) -> list[tuple[str, float]]:
        """Those that add most come first. There are none if the model takes no gaps."""
        added = self.found.contributions
        largest = (
            []
            if np.isnan(added).any()
            else np.argsort(-np.abs(added), kind="stable")[:_MOST_COLUMNS].tolist()
        )
        return [(self.columns[at], float(added[at])) for at in sorted(largest, key=lambda at: -added[at])]

    def cautions(self) -> list[str]:
        """A sentence for each check that failed."""
        cautions = []
        for role, side in (("known", self.enroll), ("questioned", self.test)):
            if side.is_mixed:
                cautions.append(
                    f"The {role} samples differ more than samples of one source usually do. "
                    "If they may have several sources, compare them one by one."
                )
            if side.is_atypical:
                cautions.append(
                    f"The {role} sample {side.keys[side.p_values.argmin()]!r} is unlike nearly all that the model "
                    "learned from. Check its values, and that the model suits this kind of material."
                )
        return cautions
