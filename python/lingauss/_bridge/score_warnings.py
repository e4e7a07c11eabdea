"""The library's warnings about rows that it scores, as Python's warnings."""

import warnings
from types import TracebackType

from .. import _core


class GatheredWarnings:
    """Gives a `_core.Warnings` for the calls in a `with` block, and then warns the caller's caller of each kind."""

    def __init__(self, saved: _core.SavedModel | None = None) -> None:
        """`saved` is the model whose columns a message may name."""
        self._saved = saved

    def __enter__(self) -> _core.Warnings:
        self._found = _core.Warnings()
        return self._found

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        # A wide model's names take longer to fetch than a row takes to score.
        if error is None and self._found.messages():
            for message in self._found.messages(self._saved.columns if self._saved else []):
                warnings.warn(message, stacklevel=3)
