"""Where a table lies in its file, and how that file is spelled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(eq=False)
class TextFile:
    #: Where it can be read again. A pipe's copy lasts as long as this object.
    location: str
    #: Of one byte order, so that it writes no mark of its own.
    encoding: str = "utf-8"
    has_byte_order_mark: bool = False
    #: Excel's first line `sep=;`, which is no row.
    has_delimiter_line: bool = False
    delimiter: str = ","
    line_end: str = "\n"
    #: As R does, so that a bare NA is no word.
    quotes_words: bool = False
    #: None until a cell has shown it.
    decimal: str | None = None

    @property
    def decimal_mark(self) -> str:
        return self.decimal or ("," if self.delimiter == ";" else ".")


@dataclass(frozen=True)
class Sheet:
    name: str
    #: Its XML in the workbook's archive, and that of the workbook itself.
    part: str
    book_part: str
    #: The empty columns to the left of its rows' cells.
    margin: int


@dataclass(frozen=True)
class Origin:
    """Columns here are those of the table as it stands in the file, before any transposing."""

    #: Each column's place in the file's rows, from 0. The elements of a vector share one.
    places: Sequence[int]
    #: Of the columns that are a vector's elements: which one, and of how many.
    elements: Mapping[int, tuple[int, int]] = field(default_factory=dict)
    #: The number of the table's first row, from 1.
    top: int = 1
    #: R's write.table leaves out the header's cell above the row names.
    lacks_corner: bool = False
    #: Of a transposed table, the number of the row that each of the layout's names stands for.
    row_numbers: Sequence[int] = ()
    #: None for a file of typed values.
    file: TextFile | Sheet | None = None
