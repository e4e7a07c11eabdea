"""What a user can say about how to read data files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._bridge.coding import TableCoding


@dataclass(frozen=True)
class ReadOptions:
    key_column: str | None = None
    label_column: str | None = None
    #: The flag that named it, for messages.
    label_flag: str = "--label-column"
    #: An empty label cell gives the label "" instead of an error.
    allow_unlabelled: bool = False
    ignore_columns: Sequence[str] = ()
    #: Names or globs of the only columns that are measurements.
    selected: Sequence[str] = ()
    skip_empty_columns: bool = False
    #: The width of the unnamed columns that a model was fitted on, and which of them it skipped as empty.
    skipped_in_fit: tuple[int, Sequence[int]] | None = None
    #: Counted from 1, as in a spreadsheet.
    skip_rows: Sequence[range] = ()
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
    #: Of a table with one cell to a line, the columns that give the cell's row, its column and its value.
    long: tuple[str, str, str] | None = None
    #: Of a model of genotypes, each variant's two alleles. The first is the one that is counted.
    alleles: Mapping[str, str] | None = None
    #: Whether to leave out the variants that PLINK leaves out of a PCA.
    autosomes_only: bool = False
    #: Whether a cell such as <0.5 is a gap with a limit. Otherwise it is an error.
    takes_limits: bool = False
    #: Whether every gap lies below a limit that is known elsewhere, so that a cell such as <LOD is a gap.
    has_detection_limit: bool = False
    #: For an imputer. The first rows settle it, if nothing has, and it learns every category that is read.
    coding: "TableCoding | None" = None
    #: Blocks carry every cell of their rows, for a TableWriter.
    keep_other_columns: bool = False

    def skips_row(self, number: int) -> bool:
        return any(number in rows for rows in self.skip_rows)


def row_list(numbers: Iterable[int]) -> str:
    """Ascending numbers as --skip-rows takes them: 2,3,7-9."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and number == runs[-1][-1] + 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run)) for run in runs)
