"""The library's warnings about rows that it scores, as Python's warnings."""

import warnings
from types import TracebackType

from .. import _core


class Doubts:
    """Gives a `_core.Warnings` for the calls in a `with` block, and then warns the caller's caller of each kind."""

    def __enter__(self) -> _core.Warnings:
        self._found = _core.Warnings()
        return self._found

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None:
            for message in self._found.messages():
                warnings.warn(message, stacklevel=3)
