"""Kaldi's files on their way to the C++ library, which reads no gzip."""

import gzip
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..._core import ArchiveReader, Keys
from ..block import Values
from ..paths import files_of, is_gzipped


@contextmanager
def gunzipped(source: str) -> Iterator[str]:
    """A path or specifier that reads as `source` does, from a temporary copy if its file is gzipped."""
    file = files_of(source)[0]
    if not is_gzipped(file):
        yield source
        return
    with tempfile.TemporaryDirectory(prefix="lingauss-") as folder:
        copy = Path(folder, "plain-" + Path(file).stem)
        try:
            with gzip.open(file) as packed, copy.open("wb") as plain:
                shutil.copyfileobj(packed, plain)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ValueError(f"{file} cannot be unpacked: {error}") from None
        try:
            yield source[: source.rindex(file)] + str(copy)
        except ValueError as error:
            error.args = (str(error).replace(str(copy), file),)
            raise


def read_archive(source: str, allow_pipes: bool) -> Iterator[tuple[Keys, Values]]:
    """The keys and the values of each block."""
    with gunzipped(source) as plain:
        yield from ArchiveReader(plain, allow_pipes)
