"""What a model remembers of how its data was read, so that later rows are read in the same way.

It lies in the model's options under a key that is no estimator's parameter, which older readers pass over.
"""

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .. import _core

KEY = "reading"


@dataclass(frozen=True)
class Reading:
    #: The cells that mean a gap, as typed after --missing.
    missing: list[str] = field(default_factory=list)
    #: Of columns without names, the positions of those that the fit skipped as empty.
    empty_columns: list[int] = field(default_factory=list)
    #: Of genotypes, each column's two alleles, with a space between them. The first is the one that is counted.
    alleles: list[str] = field(default_factory=list)

    def as_options(self) -> dict[str, Any]:
        facts = {name: value for name, value in vars(self).items() if value}
        return {KEY: facts} if facts else {}

    @classmethod
    def of(cls, saved: "_core.SavedModel") -> "Reading":
        try:
            facts = json.loads(saved.options).get(KEY, {})
            return cls(
                list(map(str, facts.get("missing", ()))),
                list(map(int, facts.get("empty_columns", ()))),
                list(map(str, facts.get("alleles", ()))),
            )
        except (AttributeError, TypeError) as error:
            raise ValueError(f"the model's options are damaged: {error}") from None
