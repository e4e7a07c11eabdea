"""From the files of `lingauss validate` to the study that it reports."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ... import _core
from ..._assessment import Request, Study, System
from ..._bridge import fitting, validating
from ..._bridge.arrays import Indices
from ..._data import ReadOptions, Source
from ..._data.paths import file_names, files_of
from ..._messages import Message
from .._console import note, warn_all
from ..flags.sessions import Sessions
from .all_rows import AllRows
from .rows import LabelledBlocks, Labelling, sessions_of
from .sessions import read_sessions
from .systems import ScoredTrials
from .training import reading_of


class LabelledTable:
    """The rows that have a label, in memory."""

    def __init__(
        self, paths: Sequence[str], options: ReadOptions, labelling: Labelling, sessions: Sessions
    ) -> None:
        self._source = Source(paths, sessions.set_aside(options), single_pass=True)
        self._lists = list(filter(None, (labelling.labels, labelling.spk2utt, sessions.file)))
        of_rows = read_sessions(self._source, sessions)
        blocks, sets = LabelledBlocks(self._source, labelling), []

        def noting_labels() -> Any:
            for block, numbers in blocks:
                if of_rows is not None:
                    sessions_of(block, numbers, of_rows)  # Refuses a row that lacks one.
                sets.append(numbers)
                yield block

        self._all = AllRows(noting_labels())
        labels = np.concatenate(sets)
        self._given = np.flatnonzero(labels >= 0)
        self.values = self._all.values if len(self._given) == len(labels) else self._all.values[self._given]
        self.labels, self.names = labels[self._given], blocks.grouper.names
        self.sessions = None if of_rows is None else of_rows[self._given]
        self.columns = self._source.columns or []
        self.name = file_names(*paths)
        self._reading = reading_of(self._source)

    def fit(
        self, parameters: Mapping[str, Any], rows: Indices, execution: _core.Execution
    ) -> _core.SavedModel:
        data = _core.Dataset(self.values[rows], self.labels[rows])
        sessions = None if self.sessions is None else self.sessions[rows]
        return fitting.fit(
            "Verifier", data, parameters, self.columns, execution, self._reading, None, sessions
        )

    def naming_rows(self, message: object) -> Message:
        """Without the files' folders, which a report must not give away."""
        return Message(message).naming_rows(
            lambda row: self._all.name_of(int(self._given[row.number]), with_folder=False)
        )

    def checksum(self) -> str:
        digest = hashlib.sha256()
        for array in (self.values, self.labels, self.sessions):
            if array is not None:
                digest.update(np.ascontiguousarray(array, "<f8").data)
        return digest.hexdigest()

    def file_checksums(self) -> list[tuple[str, str]]:
        files = dict.fromkeys(
            Path(file) for path in (*self._source.paths, *self._lists) for file in files_of(path)
        )
        checksums = []
        for file in filter(Path.is_file, files):
            with file.open("rb") as opened:
                checksums.append((file.name, hashlib.file_digest(opened, "sha256").hexdigest()))
        return checksums


def _warnings_of(saved: _core.SavedModel) -> list[str]:
    return [
        *saved.summary.warnings,
        *([] if saved.summary.converged else [fitting.unconverged_message(saved)]),
    ]


def validate_method(
    table: LabelledTable,
    parameters: Mapping[str, Any],
    sizes: tuple[int | None, int | None],
    n_folds: int,
    save: str | None,
    execution: _core.Execution,
) -> Study:
    """`parameters` are a verifier's. With `save`, one that is fitted to all the rows is saved there."""
    seed, fold_numbers, gathered = parameters["random_state"], iter(range(1, n_folds + 1)), _core.Warnings()

    def fit(rows: Indices) -> tuple[_core.Verifier, list[str]]:
        note(f"fold {next(fold_numbers)} of {n_folds}: fitting {len(rows):,} rows")
        saved = table.fit(parameters, rows, execution)
        return saved.verifier(), _warnings_of(saved)

    try:
        design = _core.ValidationDesign(table.values, table.labels, table.sessions, *sizes, n_folds, seed)
        verifiers, of_fits = validating.fit_folds(design, fit)
        scores, sources = design.score(verifiers, table.values, execution, gathered)
    except ValueError as error:
        raise ValueError(table.naming_rows(error)) from None
    is_target, counts = sources[:, 0] == sources[:, 1], design.counts
    figures, cautions = ScoredTrials(scores, is_target, sources).measure(
        Request([0.01], [], seed, True), execution
    )
    record = validating.ValidationRecord(
        data=table.name,
        data_checksum=table.checksum(),
        n_sources=counts.tested,
        n_folds=n_folds,
        enroll_size=counts.known_rows / counts.known_sets,
        test_size=counts.questioned_rows / counts.questioned_sets,
        eer=figures.evaluation.eer,
        cllr=figures.evaluation.cllr,
    )
    checksum = None
    if save is not None:
        note(f"fitting all {len(table.values):,} rows")
        try:
            saved = table.fit(
                {**parameters, validating.KEY: asdict(record)}, np.arange(len(table.values)), execution
            )
        except ValueError as error:
            raise ValueError(table.naming_rows(error)) from None
        saved.save(save)
        of_fits += [Message("In the saved model: ", message) for message in _warnings_of(saved)]
        checksum = hashlib.sha256(saved.__getstate__()).hexdigest()
    cautions = [*map(table.naming_rows, gathered.messages(table.columns)), *cautions]
    of_fits = list(map(table.naming_rows, of_fits))
    warn_all([*of_fits, *cautions])
    defaults = {option.name: option.default_value for option in fitting.ESTIMATORS["Verifier"].options}
    return Study(
        system=System(table.name, scores, is_target, True, figures, {}, [], cautions),
        sources=sources,
        record=record,
        counts=counts,
        sizes=sizes,
        n_rows=len(table.values),
        columns=table.columns or [f"{table.values.shape[1]:,} without names"],
        has_sessions=table.sessions is not None,
        options={name: value for name, value in parameters.items() if value != defaults[name]},
        warnings_of_fits=of_fits,
        file_checksums=table.file_checksums(),
        model=save,
        model_checksum=checksum,
    )
