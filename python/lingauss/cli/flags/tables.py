"""The flags that say how to read data files, shared by every command that reads any."""

import codecs
import functools
import inspect
import re
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer

from ..._data.options import ReadOptions

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _flag(*names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


def split_names(lists: list[str] | None) -> tuple[str, ...]:
    """Names come separated by commas; one that holds a comma is put in double quotes."""
    import csv

    rows = csv.reader((text.replace("\n", " ") for text in lists or ()), skipinitialspace=True)
    return tuple(name.strip() for row in rows for name in row if name.strip())


def _row_ranges(lists: list[str] | None) -> tuple[range, ...]:
    ranges = []
    for text in split_names(lists):
        found = re.fullmatch(r"([1-9][0-9]*)(?:-([1-9][0-9]*))?", text)
        ranges.append(range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0))
        if not ranges[-1]:
            raise typer.BadParameter(
                "give rows' numbers from 1, such as 2,3 or 1-5", param_hint="--skip-rows"
            )
    return tuple(ranges)


def _check_encoding(encoding: str | None) -> None:
    try:
        "".encode(codecs.lookup("utf-8" if encoding is None else encoding).name)
    except LookupError:
        raise typer.BadParameter(f"{encoding!r} is not a text encoding", param_hint="--encoding") from None


def _three_names(text: str | None) -> tuple[str, str, str] | None:
    if text is None:
        return None
    if len(names := split_names([text])) != 3 or len(set(names)) != 3:
        raise typer.BadParameter(
            "give three different columns, such as user,item,rating", param_hint="--long"
        )
    return names[0], names[1], names[2]


def _read_options(
    key_column: Annotated[
        str | None, _flag("--key-column", metavar="NAME", help="The column that names the rows.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        _flag(
            "--columns", metavar="A,B,'C*'", help="The only columns that are measurements: names or globs."
        ),
    ] = None,
    ignore_columns: Annotated[
        list[str] | None, _flag("--ignore-columns", metavar="A,B", help="Columns that are not measurements.")
    ] = None,
    skip_empty_columns: Annotated[
        bool, _flag("--skip-empty-columns", help="Leave columns with nothing observed out of a fit.")
    ] = False,
    skip_rows: Annotated[
        list[str] | None,
        _flag(
            "--skip-rows",
            metavar="2,3",
            help="Rows to leave out, numbered as in a spreadsheet. 1-5 is a range.",
        ),
    ] = None,
    unmeasured: Annotated[
        list[str] | None,
        _flag("--unmeasured", metavar="A,B", help="Columns of the model to take as gaps, present or not."),
    ] = None,
    missing: Annotated[
        list[str] | None,
        _flag(
            "--missing",
            metavar="TEXT",
            help="A cell that means a gap, besides NA, NaN and nothing. May repeat. A model remembers it.",
        ),
    ] = None,
    sheet: Annotated[
        str | None,
        _flag("--sheet", metavar="NAME", help="A workbook's sheet, if not the first with a table."),
    ] = None,
    encoding: Annotated[
        str | None,
        _flag("--encoding", metavar="NAME", help="The text encoding, if not UTF-8, UTF-16 or Windows-1252."),
    ] = None,
    delimiter: Annotated[
        str | None, _flag("--delimiter", metavar="MARK", help="The mark between cells, or 'tab' or 'space'.")
    ] = None,
    decimal: Annotated[
        str | None, _flag("--decimal", metavar="MARK", help="The decimal mark, '.' or ','.")
    ] = None,
    header: Annotated[
        bool | None,
        _flag("--header/--no-header", help="Whether the first row holds names, where that is unclear."),
    ] = None,
    transpose: Annotated[bool, _flag("--transpose", help="The table's columns are the samples.")] = False,
    long: Annotated[
        str | None,
        _flag(
            "--long", metavar="ROW,COLUMN,VALUE", help="The table has one cell to a line, in these columns."
        ),
    ] = None,
    allow_pipes: Annotated[bool, _flag("--allow-pipes", help="Run the commands in an scp file.")] = False,
) -> ReadOptions:
    _check_encoding(encoding)
    if delimiter is not None:
        delimiter = _DELIMITER_NAMES.get(delimiter, delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise typer.BadParameter("give one character, 'tab' or 'space'", param_hint="--delimiter")
    if decimal not in (None, ".", ","):
        raise typer.BadParameter("give '.' or ','", param_hint="--decimal")
    return ReadOptions(
        key_column=key_column,
        selected=split_names(columns),
        ignore_columns=split_names(ignore_columns),
        skip_empty_columns=skip_empty_columns,
        skip_rows=_row_ranges(skip_rows),
        unmeasured=split_names(unmeasured),
        missing=tuple(missing or ()),
        sheet=sheet,
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        header=header,
        transpose=transpose,
        long=_three_names(long),
        allow_pipes=allow_pipes,
    )


def reads_data(command: Callable[..., None], only: Collection[str] = ()) -> Callable[..., None]:
    """Replaces a command's parameter `read_options` with the flags that make one, or with `only` those."""
    every = inspect.signature(_read_options).parameters
    flags = {name: every[name] for name in only or every}
    own = inspect.signature(command, eval_str=True).parameters
    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in (*own.values(), *flags.values())
        if parameter.name != "read_options"
    ]

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        read_options = _read_options(**{name: arguments.pop(name) for name in flags})
        command(read_options=read_options, **arguments)

    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags
