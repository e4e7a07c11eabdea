"""Users' data files, read and written in blocks of rows.

Names are imported on first use, so that ``lingauss --help`` does not wait for NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .options import ReadOptions
from .text.encoding import utf8_path

if TYPE_CHECKING:
    from .block import Block
    from .source import Source
    from .writing.writer import TableWriter

__all__ = ["Block", "ReadOptions", "Source", "TableWriter", "utf8_path"]

_MODULES = {"Block": "block", "Source": "source", "TableWriter": "writing.writer"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
