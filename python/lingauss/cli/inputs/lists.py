"""Lists of labels, counts, trials and scores, as the plain UTF-8 text that the C++ library reads and writes."""

import gzip
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ... import _core
from ..._data import ReadOptions, utf8_path
from ..._data.formats.kaldi_files import gunzipped
from ..._data.paths import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, files_of, is_gzipped, suffix_of

#: What follows each key in Kaldi's binary archive of integers.
_BINARY_INTEGER = b" \0B\4"


@contextmanager
def list_file(source: str, options: ReadOptions, *, may_be_binary: bool = False) -> Iterator[_core.ListFile]:
    """From a path or a specifier such as ark:utt2spk."""
    with gunzipped(source) as plain:
        file = files_of(plain)[0]
        if not Path(file).is_file() or (may_be_binary and _BINARY_INTEGER in Path(file).read_bytes()):
            yield _core.ListFile(plain, "")
            return
        with utf8_path(file, options.encoding) as readable:
            yield _core.ListFile(plain[: plain.rindex(file)] + readable, files_of(source)[0])


def read_counts(source: str, options: ReadOptions) -> _core.SampleCounts:
    """Kaldi's num_utts."""
    with list_file(source, options, may_be_binary=True) as file:
        return _core.SampleCounts(file)


@contextmanager
def score_file(source: str, options: ReadOptions) -> Iterator[_core.ListFile]:
    """As `list_file`, where a workbook or a Parquet file will do too."""
    if suffix_of(source) in (*WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES):
        from ..._data.formats.score_table import as_csv

        with as_csv(source, options) as copy:
            yield _core.ListFile(copy, source)
    else:
        with list_file(source, options) as file:
            yield file


@contextmanager
def score_output(path: str) -> Iterator[_core.OutputFile]:
    """The file's contents are gzipped at the end if `path` ends in .gz."""
    with _core.OutputFile(path) as output:
        if not is_gzipped(path):
            yield output
            return
        from ..._data.writing.sinks import OutputStream

        with tempfile.TemporaryDirectory(prefix="lingauss-") as folder:
            with _core.OutputFile(copy := Path(folder, "scores")) as plain:
                yield plain
            with (
                copy.open("rb") as text,
                gzip.GzipFile("", "wb", fileobj=OutputStream(output), mtime=0) as packed,
            ):
                shutil.copyfileobj(text, packed)
