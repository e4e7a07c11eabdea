"""What every `fit` command does with its data."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from ... import _core
from ..._bridge import fitting
from ..._bridge.cells import SparseRows
from ..._bridge.coding import TableCoding
from ..._bridge.reading import Reading
from ..._data import ReadOptions, Source
from ..._data.formats.packed import check_implied_cells
from ..._data.formats.plink import sample_digests
from ..._data.text.numbers import gap_codes
from ..._messages import Message
from .._console import note, warn_all, working
from ..flags.sessions import Sessions
from ..outputs.suspects import check_suspects_path, write_suspects
from .rows import LabelledBlocks, Labelling, TrainingBlocks
from .sessions import read_sessions

_LATENT_MODELS = ("PPCA", "FactorAnalysis", "BayesianPCA")


def options_for_fit(options: ReadOptions, parameters: Mapping[str, Any]) -> ReadOptions:
    """With the limits and categories that the estimator takes. An imputer copes with empty columns itself."""
    options = replace(
        options,
        takes_limits="detection_limit" in parameters,
        has_detection_limit=parameters.get("detection_limit") is not None,
    )
    if "categorical" not in parameters:
        return options
    return replace(options, coding=TableCoding.asking_for(parameters), skip_empty_columns=False)


def reading_of(source: Source) -> Reading:
    """For a model that is fitted to this source. It also tells of the columns that are left out."""
    if source.empty_columns:
        note(f"left out {source.describe_empty_columns()}")
    return Reading(
        list(source.options.missing),
        [] if source.columns else source.empty_columns,
        source.alleles,
        gap_codes(source.options.missing),
    )


def fit_source(
    estimator: str,
    parameters: Mapping[str, Any],
    source: Source,
    *,
    labelling: Labelling | None = None,
    sessions: Sessions | None = None,
    scheduler: str | None = None,
) -> _core.SavedModel:
    """`parameters` are all those of the Python estimator named `estimator`."""
    blocks = TrainingBlocks(source, labelling)
    of_rows = read_sessions(source, sessions) if sessions else None
    given_sessions = None if of_rows is None else blocks.given_sessions(of_rows)
    reading = reading_of(source)
    if source.alleles and estimator in _LATENT_MODELS:
        digests = (digest for block in source.blocks() for digest in sample_digests(block))
        reading = replace(reading, samples=sorted(digests))
    with ExitStack() as stack:
        execution = stack.enter_context(working(parameters["n_threads"]))
        if scheduler is None:
            whole = blocks.in_memory()
            dataset = _core.Dataset.stream(blocks) if whole is None else _core.Dataset(whole)
        else:
            from ..._dask.cluster import dataset_on_cluster

            # The workers see only pieces of the table, each of which may be within the limit.
            expands = estimator == "MixturePPCA" or parameters.get("detection_limit") is not None
            if expands and isinstance(whole := blocks.in_memory(), SparseRows):
                check_implied_cells(", ".join(source.paths), whole.shape, len(whole.values))
            try:
                dataset = stack.enter_context(dataset_on_cluster(scheduler, blocks, parameters["n_threads"]))
            except ImportError as error:
                raise ValueError(str(error)) from None
        with blocks.naming_rows():
            saved = fitting.fit(
                estimator,
                dataset,
                parameters,
                source.columns,
                execution,
                reading,
                source.options.coding,
                given_sessions,
            )
    summary = saved.summary
    warn_all(Message(message).naming_rows(blocks.name_of) for message in summary.warnings)
    warn_all([] if summary.converged else [fitting.unconverged_message(saved)])
    return saved


def fit_and_save(
    estimator: str,
    parameters: Mapping[str, Any],
    data: Sequence[str],
    output: str,
    read_options: ReadOptions,
    *,
    labelling: Labelling | None = None,
    sessions: Sessions | None = None,
    scheduler: str | None = None,
    suspects: str | None = None,
) -> None:
    _core.OutputFile(output).discard()  # A folder that cannot be written is better found before a long fit.
    if suspects is not None:
        check_suspects_path(suspects)
    reads_once = fitting.ESTIMATORS[estimator].reads_once and scheduler is None
    read_options = sessions.set_aside(read_options) if sessions else read_options
    read_options = replace(read_options, autosomes_only=estimator in (*_LATENT_MODELS, "MixturePPCA"))
    source = Source(
        data,
        options_for_fit(read_options, parameters),
        single_pass=reads_once,
        takes_packed=labelling is None,
    )
    saved = fit_source(
        estimator, parameters, source, labelling=labelling, sessions=sessions, scheduler=scheduler
    )
    saved.save(output)
    if suspects is not None and labelling and saved.selection:
        write_suspects(suspects, saved.selection.suspects, LabelledBlocks(source, labelling, is_quiet=True))
    summary = saved.summary
    identities = f" of {summary.identities:,} identities" if summary.identities else ""
    note(f"fitted {summary.rows:,} rows{identities} in {saved.model.columns:,} columns")
