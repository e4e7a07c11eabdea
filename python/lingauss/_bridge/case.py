"""One explained comparison with the names of its parts, and the words that its reports share."""

import math
from dataclasses import dataclass

import numpy as np

from .. import _core
from .arrays import Rows
from .explanation import Explanation

_MOST_COLUMNS = 12
_MOST_KEYS = 8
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
    checks: _core.SideChecks

    @property
    def size(self) -> str:
        return f"{len(self.keys):,} sample{'s' * (len(self.keys) != 1)}"


@dataclass(frozen=True)
class Case:
    found: Explanation
    enroll: CaseSide
    test: CaseSide
    columns: list[str]
    model: str
    training: _core.FitSummary
    #: About the rows and the model, and then the cautions.
    warnings: list[str]
    #: Those of them that splitting the questioned samples has not answered.
    open_warnings: list[str]

    @property
    def groups(self) -> list[Explanation]:
        """From the one that most favours the same source."""
        return sorted(self.found.groups, key=lambda group: -group.score)

    def keys_of(self, group: Explanation) -> str:
        keys = [self.test.keys[row] for row in group.rows[:_MOST_KEYS]]
        more = len(group.rows) - len(keys)
        return ", ".join(keys) + (f" and {more:,} more" if more else "")

    def largest_contributions(self) -> list[tuple[str, float]]:
        """To the first group's ratio. Those that add most come first. There are none if the model takes no gaps."""
        added = self.groups[0].contributions
        largest = (
            []
            if np.isnan(added).any()
            else np.argsort(-np.abs(added), kind="stable")[:_MOST_COLUMNS].tolist()
        )
        return [(self.columns[at], float(added[at])) for at in sorted(largest, key=lambda at: -added[at])]
