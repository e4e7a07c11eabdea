"""The table of the training rows whose labels a fit disbelieved."""

from collections.abc import Sequence

from ... import _core
from ..._data.writing.sinks import DELIMITERS, DelimitedSink, Heading
from ..._data.writing.writer import holds_digits, output_format
from ..inputs.lists import list_output
from ..inputs.rows import LabelledBlocks


def check_suspects_path(path: str) -> None:
    """Before the fit, which may be long."""
    if not holds_digits(path):
        raise ValueError(f"{path}: suspects are written as .csv, .tsv or .xlsx")
    _core.OutputFile(path).discard()


def write_suspects(path: str, suspects: Sequence[_core.SuspectRow], blocks: LabelledBlocks) -> None:
    """`blocks` are read again for the keys. A row that fits no other identity has no likeliest one."""
    keys: list[str] = []
    first_row = 0
    for block, sets in blocks if suspects else ():
        (given,) = (sets >= 0).nonzero()  # The fit counted only the rows that have a label.
        while len(keys) < len(suspects) and (place := suspects[len(keys)].row - first_row) < len(given):
            keys.append(block.keys[int(given[place])])
        first_row += len(given)
    names = blocks.grouper.names
    rows = [
        [key, names[suspect.label], "" if suspect.likeliest is None else names[suspect.likeliest]]
        for key, suspect in zip(keys, suspects, strict=True)
    ]
    with list_output(path) as output:
        sink = DelimitedSink(output, path, DELIMITERS.get(output_format(path), ","))
        sink.start(Heading(["key", "label", "likeliest"], text_positions=[0, 1, 2]))
        sink.write(rows)
