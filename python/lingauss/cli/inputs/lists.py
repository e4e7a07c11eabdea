"""Lists of labels, counts, trials and scores, as the plain UTF-8 text that the C++ library reads and writes."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ... import _core
from ..._data import ReadOptions, utf8_path
from ..._data.formats.trial_headings import is_table_of_trials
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
def score_file(
    source: str,
    options: ReadOptions,
    columns: tuple[str | None, str | None],
    *,
    wants_labels: bool,
    wants_keys: bool,
) -> Iterator[_core.ListFile]:
    """As `list_file`, where any table will do too. `columns` are those of the scores and labels, if given."""
    path = files_of(source)[0]
    is_described = columns != (None, None) or options != ReadOptions(encoding=options.encoding)
    if not is_described and suffix_of(path) not in (*WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES):
        with list_file(source, options) as file:
            if not Path(path).is_file() or _core.starts_as_score_file(file):
                yield file
                return
    if source != path and path.endswith("|"):
        raise ValueError(f"the columns of {source!r} cannot be chosen; pipe the command's output into -")
    from ..._data.formats.score_table import ScoreColumns, copy_scores

    with _private_copy() as copy:
        copy_scores(path, options, ScoreColumns(*columns, wants_labels, wants_keys), copy)
        copy.flush()
        yield _core.ListFile(copy.name, path, first_line=0)


@contextmanager
def trial_file(source: str, options: ReadOptions) -> Iterator[tuple[_core.ListFile, bool, bool]]:
    """As `list_file`, where any table will do too. Also gives whether it is one, and whether it has a header."""
    path = files_of(source)[0]
    if not is_table_of_trials(path):
        with list_file(source, options) as file:
            yield file, False, False
        return
    from ..._data.formats.score_table import copy_trials

    with _private_copy() as copy:
        has_header = copy_trials(path, options, copy)
        copy.flush()
        yield _core.ListFile(copy.name, path), True, has_header


@contextmanager
def source_file(source: str, options: ReadOptions) -> Iterator[_core.ListFile]:
    """As `list_file`, or from a data table if `options` name its column of labels."""
    if options.label_column is None:
        with list_file(source, options) as file:
            yield file
        return
    from ..._data.formats.score_table import copy_sources

    with _private_copy() as copy:
        copy_sources(source, options, copy)
        copy.flush()
        yield _core.ListFile(copy.name, source, first_line=0)


def _private_copy() -> Any:
    return tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", prefix="lingauss-")
