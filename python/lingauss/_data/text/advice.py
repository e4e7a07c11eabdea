"""The way out of a cell that is no number, told from the cells around it."""

import shlex
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..block import Cells
from ..options import ReadOptions, row_list
from .numbers import gap_words, is_measurement

#: So many rows on either side of the cell show what its column holds.
_ROWS_AROUND = 100
_NAMES_SHOWN = 12


def _flag_for(names: Sequence[str]) -> str:
    if len(names) > _NAMES_SHOWN:
        return (
            f"{len(names)} columns hold text: name the measurements in --columns, such as --columns 'LFQ *'"
        )
    listed = ",".join('"{}"'.format(name.replace('"', '""')) if "," in name else name for name in names)
    return f"If it is not a measurement, add --ignore-columns {shlex.quote(listed)}"


def _mostly_words(is_word: NDArray[np.bool_], is_number: NDArray[np.bool_], axis: int) -> NDArray[np.bool_]:
    return np.asarray(is_word.sum(axis) > is_number.sum(axis))


def _way_out_of_limit(cell: str, options: ReadOptions) -> str:
    as_gap = (
        f"--missing {shlex.quote(cell[:60])} takes it as an ordinary gap, which may be filled past the limit"
    )
    if not options.takes_limits:
        return f"Only the models ppca, fa, bpca and imputer take limits; {as_gap}"
    return (
        "Write the limit itself, as in <0.5, or fit with --detection-limit min, which puts every gap "
        "below its column's lowest value"
    )


def way_out(
    cells: Cells,
    place: tuple[int, int],
    row_names: Sequence[int | str],
    column_names: Sequence[str],
    options: ReadOptions,
) -> str:
    """`cells` are measurements, samples by features. A row's name is its number in the file, if it has one."""
    if is_measurement(cell := cells[place].strip()):
        return _way_out_of_limit(cell, options)
    start, column = max(0, place[0] - _ROWS_AROUND), place[1]
    row, window = place[0] - start, slice(start, place[0] + _ROWS_AROUND)
    gaps = gap_words(options)
    is_filled = np.vectorize(lambda cell: cell.strip() not in gaps)(cells[window])
    is_number = is_filled & np.vectorize(lambda cell: is_measurement(cell.strip()))(cells[window])
    is_word = is_filled & ~is_number
    is_word[row, column] = True
    advice = []

    if options.transpose:
        is_text_row = _mostly_words(is_word, is_number, 1)
        is_text_column = _mostly_words(is_word[~is_text_row], is_number[~is_text_row], 0)
        names = [row_names[start + at] for at in np.flatnonzero(is_text_row).tolist()]
        if is_text_row[row]:
            is_named = isinstance(names[0], str)
            advice.append(_flag_for(list(map(str, names))) if is_named else "--columns names the samples")
    else:
        # A further header, or a footnote, has words where the rest of the table has numbers.
        words = is_word[:, is_number.any(0)].sum(1)
        is_above_all = np.cumsum(is_number.sum(1)) == 0
        is_text_row = ~is_number.any(1) & (words > np.where(is_above_all, 0, 1))
        numbers = [
            number
            for at in np.flatnonzero(is_text_row).tolist()
            if isinstance(number := row_names[start + at], int)
        ]
        if numbers and is_text_row[row]:
            advice.append(f"If the row is a further header or a note, add --skip-rows {row_list(numbers)}")
        is_text_column = _mostly_words(is_word[~is_text_row], is_number[~is_text_row], 0)

    if is_text_column[column] and options.columns is None:
        advice.append(_flag_for([column_names[at] for at in np.flatnonzero(is_text_column).tolist()]))
        if not options.transpose and options.key_column is None and is_text_column.sum() == 1:
            advice[-1] += ", or name it in --key-column"
    has_numbers = (
        is_number[row].any() if options.transpose and is_text_row[row] else is_number[:, column].any()
    )
    if not advice or (has_numbers and (options.transpose or not is_text_row[row])):
        advice.append(f"If it means a gap, add --missing {shlex.quote(cells[place].strip()[:60])}")
    if (
        options.coding is not None
        and options.columns is None
        and not options.transpose
        and not is_text_row[row]
    ):
        advice.append(
            f"If the column holds categories, add --categorical {shlex.quote(column_names[column])}"
        )
    return ". ".join(advice)
