"""New people's places among the components of a reference's genotypes."""

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._bridge.reading import Reading
from ..._data import Block
from ..._data.block import Values
from ..._data.formats.plink import sample_digests
from .._console import note


class Projection:
    """Each person of the reference drew the components toward them, so new people land nearer the origin."""

    def __init__(self, saved: _core.SavedModel) -> None:
        listed = [sample.split() for sample in Reading.of(saved).samples]
        self._reference = [set(digests) for digests in zip(*listed, strict=True)]
        self._shrinkage = np.ones(0)
        if self._reference and isinstance(saved.model, _core.LowRankGaussian):
            self._shrinkage = saved.model.projection_shrinkage()
        self._known = self._new = 0

    def _are_new(self, digests: list[str]) -> NDArray[np.bool_]:
        """Names decide, unless the calls that can be compared show that the two files merely number alike."""
        same_name, same_gaps, same_calls = np.array(
            [
                [own in known for own, known in zip(sample.split(), self._reference, strict=True)]
                for sample in digests
            ]
        ).T
        names_mislead = 2 * same_calls.sum() < same_gaps.sum()
        return np.asarray(~same_calls if names_mislead else ~same_name)

    def corrected(self, block: Block, scores: Values) -> Values:
        """With new people as far out as the reference's people of their population. Rows without IDs stay."""
        if not (self._shrinkage < 1).any() or not (digests := sample_digests(block)):
            return scores
        is_new = self._are_new(digests)
        self._new += int(is_new.sum())
        self._known += int((~is_new).sum())
        return np.where(is_new[:, None], scores / self._shrinkage, scores)

    def explain(self) -> None:
        if self._new or self._known:
            note(
                f"{self._known:,} samples are the reference's own and {self._new:,} are new. New "
                f"ones' scores are multiplied by up to {1 / self._shrinkage.min():.2f}, to undo their shrinkage"
            )
