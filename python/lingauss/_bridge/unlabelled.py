"""Clustering with neither labels nor a model. The command line shares this, so it needs no scikit-learn."""

from collections.abc import Sequence

from .. import _core
from .arrays import Rows
from .fitting import ESTIMATORS, as_json
from .reading import Reading


def cluster_identities(
    rows: Rows,
    columns: Sequence[str] | None,
    execution: _core.Execution,
    gathered: _core.Warnings,
    *,
    n_clusters: int | None,
    seed: int,
    trust_input: bool,
    find_strengths: bool = False,
    reading: Reading | None = None,
) -> tuple[_core.Clustering, _core.SavedModel, _core.Separation]:
    record = {option.name: option.default_value for option in ESTIMATORS["Verifier"].options}
    record |= {"random_state": seed, "trust_input": trust_input, **(reading.as_options() if reading else {})}
    found = _core.cluster_identities(
        rows,
        n_clusters,
        find_strengths,
        seed,
        trust_input,
        list(columns or ()),
        as_json(record),
        execution,
        gathered,
    )
    if reading:
        found[1].schema.gap_words, found[1].schema.gap_codes = reading.missing, reading.gap_codes
    return found
