"""Sets whose rows come from several recording sessions."""

import numpy as np

from .._messages import Message, option
from .arrays import Indices, LabelNumbers

SESSIONS_UNUSED = Message(
    "This model's session correlation is 0, so the sessions change no score. Fit a verifier with ",
    option("sessions"),
    ", or with ",
    option("session_correlation"),
    ".",
)


class SessionParts:
    """Numbers each session of each set, on through any number of calls, for `_core.Sets.join_sessions`."""

    _SHIFT = 32

    def __init__(self) -> None:
        self._numbers = LabelNumbers()

    def numbers(self, sets: Indices, sessions: Indices) -> Indices:
        """A row whose set is -1 stays so."""
        parts, taken = np.full(len(sets), -1, np.int64), sets >= 0
        parts[taken] = self._numbers((sets[taken] << self._SHIFT) + sessions[taken])
        return parts

    def owners(self) -> Indices:
        """The set of each part."""
        return np.fromiter(self._numbers.numbers, np.int64) >> self._SHIFT
