"""Scores in a workbook or a Parquet file, as the CSV text that the C++ library reads."""

import csv
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..options import ReadOptions
from ..paths import WORKBOOK_SUFFIXES, suffix_of


def _copy_workbook(path: str, copy: Path, options: ReadOptions) -> None:
    from .workbook import read_workbook

    with copy.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(row for _, row in read_workbook(path, options))


def _copy_parquet(path: str, copy: Path) -> None:
    import pyarrow as pa
    from pyarrow import csv, parquet

    try:
        with parquet.ParquetFile(path) as table, csv.CSVWriter(copy, table.schema_arrow) as writer:
            for batch in table.iter_batches():
                writer.write(batch)
    except pa.ArrowException as error:
        raise ValueError(f"{path}: {error}") from None


@contextmanager
def as_csv(path: str, options: ReadOptions) -> Iterator[str]:
    """The path of a temporary copy."""
    with tempfile.TemporaryDirectory(prefix="lingauss-") as folder:
        copy = Path(folder, "scores.csv")
        if suffix_of(path) in WORKBOOK_SUFFIXES:
            _copy_workbook(path, copy, options)
        else:
            _copy_parquet(path, copy)
        yield str(copy)
