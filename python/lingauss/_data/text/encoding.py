"""Text files in the encodings that spreadsheets save, gzipped or not."""

import codecs
import gzip
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any, TextIO

from ..paths import is_gzipped

#: Latin-1 is Windows-1252 with a letter for each of the five bytes that it leaves out.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
_PIECE_BYTES = 1 << 16
#: A list may run to gigabytes and is read in C++, so only its start is looked at here.
_LIST_PIECES = 128


@contextmanager
def _open_bytes(path: str, name: str) -> Iterator[Any]:
    try:
        with gzip.open(path) if is_gzipped(path) else Path(path).open("rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{name} is not a whole gzip file: {error}") from error


def _encoding_of(file: IO[bytes], most_pieces: int = 1 << 62) -> str:
    """The three encodings agree on ASCII, so the library is shown the first lines that are not."""
    lines = (file.read(_PIECE_BYTES) + file.readline() for _ in range(most_pieces))
    sample = next((piece for piece in lines if not (piece and piece.isascii())), b"")
    if not sample:
        return "utf-8"
    from bs4.dammit import UnicodeDammit

    # Unlike the statistical detectors, this takes a byte-order mark, or else the first encoding that fits.
    # The padding completes a UTF-16 line end.
    return str(UnicodeDammit(sample + b"\0" * (len(sample) % 2), user_encodings=_ENCODINGS).original_encoding)


@contextmanager
def open_text(path: str, encoding: str | None, name: str) -> Iterator[TextIO]:
    """Opens a file with its line ends untouched and no byte-order mark. Errors call it `name`."""
    with _open_bytes(path, name) as file:
        codec = codecs.lookup(encoding or _encoding_of(file)).name
        file.seek(0)
        try:
            text = TextIOWrapper(file, codec, newline="")
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
        except UnicodeError as error:
            raise ValueError(f"{name} is not {codec} text; name its encoding with --encoding") from error


@contextmanager
def utf8_path(path: str, encoding: str | None = None) -> Iterator[str]:
    """The path of the same text in UTF-8: the file itself if it already is, or if it is a pipe."""
    if path == "-" or not Path(path).is_file():
        yield path
        return
    with _open_bytes(path, path) as file:
        encoding = encoding or _encoding_of(file, _LIST_PIECES)
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig", "ascii"):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="lingauss-") as folder:
        # The copy keeps the file's name, which is what a reader's errors will show.
        copy = Path(folder, Path(path).stem if is_gzipped(path) else Path(path).name)
        with open_text(path, encoding, path) as text, copy.open("w", encoding="utf-8", newline="") as target:
            shutil.copyfileobj(text, target)
        yield str(copy)
