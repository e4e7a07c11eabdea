"""What a user can say about how to read data files."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    key_column: str | None = None
    label_column: str | None = None
    #: An empty label cell gives the label "" instead of an error.
    allow_unlabelled: bool = False
    ignore_columns: Sequence[str] = ()
    #: The names that a model was fitted on. They are found in any order, and other columns are passed over.
    columns: Sequence[str] | None = None
    #: Columns that are all gaps, whether or not the file has them.
    unmeasured: Sequence[str] = ()
    #: Further cells that mean a gap.
    missing: Sequence[str] = ()
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    #: Whether the table's first row holds names; None tells from the cells.
    header: bool | None = None
    transpose: bool = False
    allow_pipes: bool = False
    #: Blocks carry every cell of their rows, for a TableWriter.
    keep_other_columns: bool = False
