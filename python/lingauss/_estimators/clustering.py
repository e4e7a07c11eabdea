"""Who is who among unlabelled rows, for JointBayesian and Verifier."""

import sys
from typing import Any, Literal

from numpy.typing import NDArray

from .. import _core
from .._bridge.arrays import Indices, LabelNumbers
from .._bridge.parameters import real_number, whole_number
from .._bridge.score_warnings import GatheredWarnings
from .base import Estimator
from .gallery import Gallery

Setting = float | Literal["auto"]


def _count(name: str, value: Any) -> int | None:
    return None if value is None else whole_number(name, value, 1)


def _setting(name: str, value: Any) -> float | None:
    if isinstance(value, str) and value == "auto":
        return None
    try:
        return real_number(name, value, -float("inf"), float("inf"))
    except ValueError:
        raise ValueError(f"{name} is {value!r}; it must be 'auto' or a number") from None


class Clustering(Estimator):
    def cluster(self, X: Any, n_clusters: int | None = None, *, threshold: float | None = None) -> Indices:
        """Group unlabelled rows into identities, and return each row's, numbered from 0 as they first appear.

        The number of identities is found from the rows, unless `n_clusters` gives it. `threshold` is the least
        posterior log odds at which two sets merge: 0 by default, and higher gives more clusters. The groups do
        not depend on the rows' order.
        """
        count = _count("n_clusters", n_clusters)
        if threshold is not None:
            threshold = real_number("threshold", threshold, -sys.float_info.max, sys.float_info.max)
        rows = self._rows(X)
        with GatheredWarnings() as gathered:
            found = _core.cluster(
                self._saved.verifier(), rows, count, threshold, False, self._execution(), gathered
            )
        return found.labels

    def diarize(
        self,
        X: Any,
        *,
        n_speakers: int | None = None,
        min_speakers: int = 1,
        max_speakers: int | None = None,
        initial: Any = None,
        acoustic_scale: Setting = "auto",
        speaker_regularization: Setting = "auto",
        loop_probability: Setting = "auto",
        n_directions: int = 128,
        gallery: Gallery | None = None,
    ) -> NDArray[Any]:
        """Return the speaker of each of one recording's rows, which are in time order, by VBx.

        `initial` holds a label for each row to start from, in place of our own clustering. `acoustic_scale`,
        `speaker_regularization` and `loop_probability` are VBx's Fa, Fb and loopP; "auto" sets them from the
        recording's length and its windows' overlap, and a `loop_probability` of 0 leaves out the HMM. VBx uses
        the model's leading `n_directions`.

        Speakers are numbers from 0. With a `gallery` they are names: an enrolled label, or speaker1, speaker2 and so on.
        """
        options = _core.DiarizationOptions(
            _count("n_speakers", n_speakers),
            whole_number("min_speakers", min_speakers, 1),
            _count("max_speakers", max_speakers),
            _setting("acoustic_scale", acoustic_scale),
            _setting("speaker_regularization", speaker_regularization),
            _setting("loop_probability", loop_probability),
            whole_number("n_directions", n_directions, 1),
        )
        if not isinstance(gallery, Gallery | None):
            raise TypeError(f"gallery is {gallery!r}; make one with the model's `gallery`, or `Gallery.load`")
        rows, verifier = self._rows(X), self._saved.verifier()
        start = None if initial is None else LabelNumbers()(initial)
        if start is not None and len(start) != len(rows):
            raise ValueError(f"there are {len(rows)} rows but {len(start)} labels in initial")
        with GatheredWarnings() as gathered:
            speakers = _core.diarize(verifier, rows, options, start, self._execution(), gathered)
        return (
            speakers
            if gallery is None
            else gallery._name_speakers(verifier, rows, speakers, self._execution())
        )
