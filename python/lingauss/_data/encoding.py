"""Text files in the encodings that spreadsheets save."""

import codecs
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

_PIECE_BYTES = 1 << 16
_LIST_PROBE_BYTES = 8 << 20


def _encoding_of(path: str, probe_bytes: float) -> str:
    """Judges the first piece that is not ASCII: the library's own sampling can miss a rare accent."""
    with Path(path).open("rb") as file:
        while (piece := file.read(_PIECE_BYTES) + file.readline(_PIECE_BYTES)).isascii():
            if not piece or file.tell() > probe_bytes:
                return "utf-8"
        piece += file.readline(1 << 26) if not piece.endswith(b"\n") else b""

    from charset_normalizer import from_bytes

    # The padding completes a UTF-16 line end. Units and symbols look like noise at the default threshold.
    matches = from_bytes(
        piece + b"\0" * (len(piece) % 2),
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=100.0,
        preemptive_behaviour=False,
    )
    fitting = {name for match in matches for name in match.could_be_from_charset}
    return next((name for name in ("utf_8", "utf_16", "cp1252") if name in fitting), "utf-8")


@contextmanager
def open_text(path: str, encoding: str | None, name: str) -> Iterator[TextIO]:
    """Opens a file with its line ends untouched and no byte-order mark. Errors call it `name`."""
    codec = codecs.lookup(encoding or _encoding_of(path, float("inf"))).name
    try:
        with Path(path).open(encoding="utf-8-sig" if codec == "utf-8" else codec, newline="") as file:
            yield file
    except UnicodeError as error:
        raise ValueError(f"{name} is not {codec} text; name its encoding with --encoding") from error


@contextmanager
def utf8_path(path: str, encoding: str | None = None) -> Iterator[str]:
    """The path of the same text in UTF-8: the file itself if it already is, or if it is a pipe."""
    if path == "-" or not Path(path).is_file():
        yield path
        return
    encoding = encoding or _encoding_of(path, _LIST_PROBE_BYTES)
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig", "ascii"):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="lingauss-") as folder:
        # The copy keeps the file's name, which is what a reader's errors will show.
        copy = Path(folder, Path(path).name)
        with open_text(path, encoding, path) as text, copy.open("w", encoding="utf-8", newline="") as target:
            shutil.copyfileobj(text, target)
        yield str(copy)
