"""Reading each row's recording session."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..._bridge.arrays import Indices
from ..._data import Source
from ..._data.paths import files_of
from ..._messages import Message
from ..flags.sessions import Sessions
from .rows import LabelledBlocks, Labelling


def _column_source(source: Source, column: str) -> Source:
    """The same tables again, with the sessions for labels."""
    for path in source.paths:
        if path == "-" or Path(files_of(path)[0]).is_fifo():
            raise ValueError(
                f"{path}: --session-column reads a table twice, so it takes no pipe. Use --sessions"
            )
    options = source.options
    ignored = {*options.ignore_columns, options.label_column} - {column, None}
    again = replace(
        options, label_column=column, label_flag="--session-column", ignore_columns=tuple(map(str, ignored))
    )
    return Source(source.paths, again, single_pass=True)


def read_sessions(source: Source, sessions: Sessions) -> Indices | None:
    """A number for every row of a source that can be read again, or -1 for one that has no session."""
    if not sessions:
        return None
    if sessions.column is not None:
        source = _column_source(source, sessions.column)
    # A list may serve several files, so its other keys are no fault. A row that needs a session is named later.
    blocks = LabelledBlocks(source, Labelling(sessions.file, skip_missing=True), is_quiet=True)
    try:
        return np.concatenate([numbers for _, numbers in blocks])
    except ValueError as error:
        raise ValueError(Message("reading the sessions: ", error)) from None
