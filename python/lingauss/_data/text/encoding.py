"""Text files in the encodings that spreadsheets save, gzipped or not."""

import codecs
import gzip
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any, TextIO

from ..origin import TextFile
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


def text_file(path: str, encoding: str | None) -> TextFile:
    """With its encoding and byte-order mark. A pipe is copied, so that it can be read again."""
    file = TextFile(path)
    if path == "-" or not Path(path).is_file():
        copy = tempfile.NamedTemporaryFile(prefix="lingauss-", suffix=Path(path).suffix)  # noqa: SIM115
        weakref.finalize(file, copy.close)
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as pipe:
            shutil.copyfileobj(pipe, copy)
        copy.flush()
        file.location = copy.name
    with _open_bytes(file.location, path) as data:
        file.encoding = codecs.lookup(encoding or _encoding_of(data)).name.removesuffix("-sig")
        data.seek(0)
        start = data.read(4)
    if file.encoding in ("utf-16", "utf-32"):
        file.encoding += "-be" if start.lstrip(b"\0").startswith(codecs.BOM_UTF16_BE) else "-le"
    file.has_byte_order_mark = start.decode(file.encoding, "ignore").startswith("\ufeff")
    return file


@contextmanager
def open_text(file: TextFile, name: str) -> Iterator[TextIO]:
    """With its line ends untouched, and after any byte-order mark. Errors call it `name`."""
    with _open_bytes(file.location, name) as data, TextIOWrapper(data, file.encoding, newline="") as text:
        try:
            text.read(file.has_byte_order_mark)
            yield text
        except UnicodeError as error:
            raise ValueError(
                f"{name} is not {file.encoding} text; name its encoding with --encoding"
            ) from error


@contextmanager
def utf8_path(path: str, encoding: str | None = None) -> Iterator[str]:
    """The path of the same text in UTF-8: the file itself if it already is, or if it is a pipe."""
    if path == "-" or not Path(path).is_file():
        yield path
        return
    if (file := text_file(path, encoding)).encoding in ("utf-8", "ascii"):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="lingauss-") as folder:
        # The copy keeps the file's name, which is what a reader's errors will show.
        copy = Path(folder, Path(path).stem if is_gzipped(path) else Path(path).name)
        with open_text(file, path) as text, copy.open("w", encoding="utf-8", newline="") as target:
            shutil.copyfileobj(text, target)
        yield str(copy)
