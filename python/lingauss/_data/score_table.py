"""Score files in the form of a table."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .._core import Keys
from .grid import cut_out
from .options import ReadOptions
from .text_table import grid_blocks, open_records

_SCORE_COLUMNS = ("score", "log10_score", "normalized_score")


def read_score_table(
    path: str, options: ReadOptions | None = None
) -> tuple[Keys, Keys, NDArray[np.float64], str]:
    """Returns the enrolment keys, the test keys, the scores and the name of their column."""
    given = options or ReadOptions()
    options = ReadOptions(
        key_column="enroll",
        label_column="test",
        sheet=given.sheet,
        encoding=given.encoding,
        delimiter=given.delimiter,
        decimal=given.decimal,
        header=True,
    )
    enroll: list[str] = []
    test: list[str] = []
    scores: list[np.ndarray] = [np.empty(0)]
    with open_records(path, options) as (records, parser):
        grid = cut_out(records, path, options)
        grid.names = [name.lower() for name in grid.names]
        kinds = [name for name in _SCORE_COLUMNS if name in grid.names]
        if len(kinds) != 1 or not {"enroll", "test"} <= set(grid.names):
            raise ValueError(
                f"{path} needs a header with enroll, test and one of {', '.join(_SCORE_COLUMNS)}"
            )
        for block in grid_blocks(grid, path, parser, replace(options, columns=kinds)):
            assert block.labels is not None
            for row in np.flatnonzero(np.isnan(block.values))[:1].tolist():
                raise ValueError(f"{path}: the trial {block.keys[row]!r}, {block.labels[row]!r} has no score")
            enroll += block.keys.tolist()
            test += block.labels.tolist()
            scores.append(block.values[:, 0])
    return Keys(enroll), Keys(test), np.concatenate(scores), kinds[0]
