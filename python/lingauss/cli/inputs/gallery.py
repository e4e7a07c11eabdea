"""Data files as a gallery."""

from collections.abc import Sequence

import numpy as np

from ... import _core
from ..._bridge.validating import in_whole
from ..._data import ReadOptions
from .._console import warn_all
from ..flags.sessions import Sessions
from .rows import LabelledBlocks, Labelling, naming_rows, read_sets, sessions_of, source_for
from .sessions import read_sessions


def read_gallery(
    saved: _core.SavedModel,
    paths: Sequence[str],
    options: ReadOptions,
    labelling: Labelling,
    sessions: Sessions,
    execution: _core.Execution,
) -> _core.Gallery:
    source = source_for(saved, paths, sessions.set_aside(options))
    of_rows = read_sessions(source, sessions)
    if of_rows is None:
        return _core.gallery_of(*read_sets(saved.verifier(), source, labelling, execution))
    gallery, blocks, found = (
        _core.Gallery(saved.verifier()),
        LabelledBlocks(source, labelling),
        _core.Warnings(),
    )
    # The grouper names the sets only once it has read them all.
    for block, sets in list(blocks):
        if len(sets) == 0:
            raise ValueError("sessions count within an identity, so the gallery's rows need labels")
        given, names = np.flatnonzero(sets >= 0), blocks.grouper.names
        labels, own = [names[number] for number in sets[given]], sessions_of(block, sets, of_rows)[given]
        try:
            gallery.add(labels, list(map(str, own)), block.values[given], execution, found)
        except ValueError as error:
            with naming_rows(block):
                raise ValueError(in_whole(error, given)) from None
        found.name_rows(lambda row, block=block, given=given: block.place_of(given[row]))  # type: ignore[misc]
    warn_all(found.messages(saved.columns))
    return gallery
