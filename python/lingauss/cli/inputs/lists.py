"""Lists of labels, counts, trials and scores, as the plain UTF-8 text that the C++ library reads and writes."""

from collections.abc import Iterator
from contextlib import contextmanager

from ... import _core
from ..._data import ReadOptions, utf8_path
from ..._data.paths import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, files_of, first_bytes, suffix_of

#: What follows each key in Kaldi's binary archive of integers.
_BINARY_INTEGER = b" \0B\4"


@contextmanager
def list_file(source: str, options: ReadOptions, *, may_be_binary: bool = False) -> Iterator[_core.ListFile]:
    """From a path or a specifier such as ark:utt2spk."""
    file = files_of(source)[0]
    if may_be_binary and _BINARY_INTEGER in first_bytes(file):
        yield _core.ListFile(source, "")
        return
    with utf8_path(file, options.encoding) as readable:
        is_copy = readable != file
        yield _core.ListFile(readable if is_copy else source, file if is_copy else "")


@contextmanager
def list_output(path: str) -> Iterator[_core.OutputFile]:
    """The library writes a workbook's rows as CSV, which is then turned into one."""
    with _core.OutputFile(path) as output:
        yield output
        if suffix_of(path) == ".xlsx":
            from ..._data.writing.workbook_sink import turn_into_workbook

            turn_into_workbook(output, path)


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
