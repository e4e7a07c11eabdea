"""Reading that overlaps the work on what was read before."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .source import Source

Item = TypeVar("Item")

#: One block hides the reading, and a second evens out a slow one.
_BLOCKS_AHEAD = 2


def read_ahead(items: Iterator[Item], source: Source) -> Iterator[Item]:
    """Makes the next items of `source` on another thread while the caller works on this one.

    The thread is always waited for: one that is still in C++ when the interpreter ends would abort it. So a
    source that may never answer is read on the caller's own thread, where Ctrl-C reaches it.
    """
    if source.may_stall:
        yield from items
        return
    reader = ThreadPoolExecutor(1)
    try:
        ahead = deque(reader.submit(next, items, None) for _ in range(_BLOCKS_AHEAD))
        while (item := ahead.popleft().result()) is not None:
            ahead.append(reader.submit(next, items, None))
            yield item
    finally:
        reader.shutdown(cancel_futures=True)
