"""The rows of a sheet in an Excel workbook, as text."""

import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from .delimited import Record
from .layout import first_few
from .numbers import as_number
from .options import ReadOptions


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _holds_table(sheet: CalamineSheet) -> bool:
    """Tells data from a cover page or notes."""
    rows = islice(sheet.iter_rows(), 200) if sheet.start else ()
    return sum(any(as_number(_text(cell, ".").strip()) is not None for cell in row) for row in rows) > 1


def _choose_sheet(workbook: CalamineWorkbook, path: str, wanted: str | None) -> CalamineSheet:
    if wanted is not None:
        if wanted not in workbook.sheet_names:
            raise ValueError(
                f"{path} has no sheet {wanted!r}. Its sheets are {first_few(workbook.sheet_names)}"
            )
        return workbook.get_sheet_by_name(wanted)
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    sheet = next(filter(_holds_table, map(workbook.get_sheet_by_name, names)), None)
    sheet = sheet or workbook.get_sheet_by_name((names or workbook.sheet_names)[0])
    if len(names) > 1:
        warnings.warn(
            f"{path} has the sheets {first_few(names)}; reading {sheet.name!r}. --sheet picks another",
            stacklevel=1,
        )
    return sheet


def read_workbook(path: str, options: ReadOptions) -> Iterator[Record]:
    try:
        with Path(path).open("rb") as file:
            sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), path, options.sheet)
    except CalamineError as error:
        raise ValueError(f"{path} is not a readable workbook: {error}") from error
    decimal = options.decimal or "."
    for number, row in enumerate(sheet.iter_rows() if sheet.start else (), 1):
        yield number, [_text(cell, decimal) for cell in row]
