"""What a model remembers of how its data was read, so that later rows are read in the same way.

What means a gap lies in the model's schema. The rest lies in its options, under a key that is no parameter.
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
    #: The numbers among `missing`.
    gap_codes: list[float] = field(default_factory=list)
    #: Of genotypes, a digest of each training sample's FID and IID.
    samples: list[str] = field(default_factory=list)

    def as_options(self) -> dict[str, Any]:
        facts = {
            name: value for name in ("empty_columns", "alleles", "samples") if (value := getattr(self, name))
        }
        return {KEY: facts} if facts else {}

    @classmethod
    def of(cls, saved: "_core.SavedModel") -> "Reading":
        try:
            facts = json.loads(saved.options).get(KEY, {})
            return cls(
                saved.schema.gap_words,
                list(map(int, facts.get("empty_columns", ()))),
                list(map(str, facts.get("alleles", ()))),
                saved.schema.gap_codes,
                list(map(str, facts.get("samples", ()))),
            )
        except (AttributeError, TypeError) as error:
            raise ValueError(f"the model's options are damaged: {error}") from None
