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

#: With more to choose from, a table's few accents mislead the library: it takes "£5" for Cyrillic.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "latin-1"]
_SAMPLE_BYTES = 8 << 20


@contextmanager
def _open_bytes(path: str, name: str) -> Iterator[Any]:
    try:
        with gzip.open(path) if is_gzipped(path) else Path(path).open("rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{name} is not a whole gzip file: {error}") from error


def _encoding_of(file: IO[bytes]) -> str:
    if (sample := file.read(_SAMPLE_BYTES)).isascii():  # The library takes 0.13 s to load.
        return "utf-8"
    from chardet import detect

    return detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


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
        encoding = encoding or _encoding_of(file)
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig", "ascii"):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="lingauss-") as folder:
        # The copy keeps the file's name, which is what a reader's errors will show.
        copy = Path(folder, Path(path).stem if is_gzipped(path) else Path(path).name)
        with open_text(path, encoding, path) as text, copy.open("w", encoding="utf-8", newline="") as target:
            shutil.copyfileobj(text, target)
        yield str(copy)
