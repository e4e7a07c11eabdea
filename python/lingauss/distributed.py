"""Fit, score and impute on Dask collections. It needs the extra: `pip install 'lingauss[dask]'`.

Work runs on the current `dask.distributed.Client`, or with none on Dask's local scheduler.
"""

import copy
from typing import Any, TypeVar

import numpy as np

from . import _core
from ._bridge.arrays import Indices, LabelNumbers, Rows, as_integers
from ._bridge.score_warnings import GatheredWarnings
from ._dask.partitions import (
    CollectionPasses,
    blocks_of,
    first_rows,
    is_frame,
    learn_categories,
    with_whole_rows,
)
from ._dask.related import related_results
from ._dask.task_graph import require_dask
from ._estimators.base import Estimator
from ._estimators.imputer import Imputer
from ._estimators.scoring import Scoring, Side

__all__ = ["fit", "impute", "score_trials"]

AnyEstimator = TypeVar("AnyEstimator", bound=Estimator)


def fit(estimator: AnyEstimator, X: Any, y: Any = None, sessions: Any = None) -> AnyEstimator:
    """Fit `estimator` as its own `fit` would on all the rows, and return it.

    `X` is a Dask array or data frame in any chunks. `y` gives each row's identity, where the model needs it.
    It is matched to the rows by position, and may be in other chunks or in memory. A verifier's `sessions` are
    gathered in memory.
    """
    if not isinstance(estimator, Estimator):
        raise ValueError(f"estimator is {estimator!r}; it must be an estimator of lingauss, such as PPCA()")
    X = with_whole_rows("X", X)
    if y is None:
        estimator._labels(y, LabelNumbers())  # Refuses, if the model needs labels.
    names = estimator._names_in(X._meta)
    numbers = None if sessions is None else LabelNumbers()(np.asarray(sessions))
    if numbers is not None and len(numbers) != len(X):
        raise ValueError(f"there are {len(X)} rows but {len(numbers)} sessions")
    coding = estimator._coding_of(first_rows(X)) if isinstance(estimator, Imputer) else None
    if coding:
        learn_categories(X, coding)
    passes = CollectionPasses(X, y if estimator._needs_labels else None, coding)
    return estimator._fit(_core.Dataset.remote(passes), names, coding, numbers)


def score_trials(
    estimator: Scoring,
    enroll: Any,
    test: Any,
    trials: Any,
    enroll_labels: Any = None,
    test_labels: Any = None,
    *,
    enroll_counts: Any = None,
    cohort: Any = None,
    cohort_nearest: int = 300,
    enroll_sessions: Any = None,
    test_sessions: Any = None,
    bounded: bool = False,
) -> Any:
    """Return `estimator.score_trials` as a lazy Dask array, with one task for each chunk of `trials`.

    `trials` is n x 2. The other arguments are Dask collections or in memory. Every worker gets them whole.
    """
    dask, array = require_dask(), require_dask("dask.array")
    model = _shared(estimator, "score_trials")
    estimator._verifier(bounded)  # Refuses now, if it has no bounds.
    if not dask.is_dask_collection(trials):
        pairs = as_integers("trials", trials)
        trials = array.from_array(pairs if pairs.size else pairs.reshape(0, 2), chunks=1 << 20)
    trials = with_whole_rows("trials", trials)
    if trials.shape[1] != 2:
        raise ValueError(f"trials has {trials.shape[1]} columns; it must be n x 2")

    def whole(value: Any) -> Any:
        return (
            value if value is None or dask.is_dask_collection(value) else dask.delayed(value, traverse=False)
        )

    first = dask.delayed(_WholeSide)(
        "enroll", model, *map(whole, (enroll, enroll_labels, enroll_counts, enroll_sessions))
    )
    second = dask.delayed(_WholeSide)("test", model, *map(whole, (test, test_labels, None, test_sessions)))
    members, dtype = whole(cohort), np.result_type(_dtype_of(enroll), _dtype_of(test))
    scores = [
        dask.delayed(_score_block)(model, first, second, block, members, cohort_nearest, bounded, dtype)
        for block in blocks_of(trials)
    ]
    return _as_array(scores, trials, (), dtype)


def impute(estimator: Estimator, X: Any, return_std: bool = False) -> Any:
    """Return `estimator.impute(X)` lazily: a Dask array for an array, and a data frame for a data frame."""
    dask = require_dask()
    model = _shared(estimator, "impute")
    X = with_whole_rows("X", X)
    dtype = _dtype_of(X)
    parts = blocks_of(X)
    if isinstance(estimator, Imputer) and estimator._coding.keys:
        filled = related_results(model, estimator.selection_.groups is not None, parts, bool(return_std))
    else:
        filled = [
            dask.delayed(_impute_block)(model, part, k, bool(return_std)) for k, part in enumerate(parts)
        ]
    results = [
        dask.delayed(_as_tables)(own, part, isinstance(estimator, Imputer), bool(return_std), dtype)
        for own, part in zip(filled, parts, strict=True)
    ]

    def table(which: int) -> Any:
        blocks = [result[which] for result in results]
        if not is_frame(X):
            return _as_array(blocks, X, X.shape[1:], dtype)
        divisions = X.divisions if X.known_divisions else None
        meta = (
            X._meta if which == 0 and isinstance(estimator, Imputer) else X._meta.astype(object).astype(dtype)
        )
        return require_dask("dask.dataframe").from_delayed(blocks, meta, divisions)

    return (table(0), table(1)) if return_std else table(0)


def _shared(estimator: Any, method: str) -> Any:
    """One node of the graph for the model as it is now, which a later fit leaves alone."""
    if not isinstance(estimator, Estimator) or not hasattr(estimator, method):
        raise ValueError(f"{estimator!r} is no estimator of lingauss with the method {method!r}")
    _ = estimator._saved  # Refuses one that is not fitted.
    model = copy.copy(estimator)
    model.n_threads = 1
    return require_dask().delayed(model, traverse=False)


def _dtype_of(table: Any) -> np.dtype[Any]:
    dtypes = table.dtypes if hasattr(table, "columns") else [getattr(table, "dtype", None)]
    return np.dtype(np.float32 if all(dtype == np.float32 for dtype in dtypes) else np.float64)


def _as_array(blocks: list[Any], source: Any, width: tuple[int, ...], dtype: Any) -> Any:
    array = require_dask("dask.array")
    lengths = [np.nan] * len(blocks) if is_frame(source) else source.chunks[0]
    return array.concatenate(
        [array.from_delayed(block, (n, *width), dtype) for block, n in zip(blocks, lengths, strict=True)]
    )


class _WholeSide:
    """The rows of one side of the trials, and the set of each."""

    def __init__(self, name: str, model: Scoring, X: Any, labels: Any, counts: Any, sessions: Any) -> None:
        self.name = name
        rows = model._rows(X)
        size = len(rows)
        self.all = Side(
            rows,
            np.arange(size) if labels is None else LabelNumbers()(labels),
            None if counts is None else np.full(size, counts) if np.ndim(counts) == 0 else np.asarray(counts),
            None if sessions is None else LabelNumbers()(sessions),
        )
        for what, values in zip(Side._fields, self.all, strict=True):
            if values is not None and len(values) != size:
                raise ValueError(f"{name}: there are {size} rows but {len(values)} {what}")

    def select(self, indices: Indices) -> tuple[Side, Indices]:
        """Just the sets in `indices`, and `indices` as they then count."""
        wanted = np.zeros(self.all.labels.max() + 1, bool)
        if (outside := (indices < 0) | (indices >= len(wanted))).any():
            raise ValueError(
                f"a trial has the index {indices[outside][0]}, but {self.name} has {len(wanted)} sets"
            )
        wanted[indices] = True
        kept = wanted[self.all.labels]
        some = Side._make(None if values is None else values[kept] for values in self.all)
        return some, (np.cumsum(wanted) - 1)[indices]


def _score_block(
    model: Scoring,
    enroll: _WholeSide,
    test: _WholeSide,
    trials: Any,
    cohort: Any,
    nearest: int,
    bounded: bool,
    dtype: Any,
) -> Rows:
    pairs = as_integers("trials", trials)
    if len(pairs) == 0:
        return np.empty(0, dtype)
    (first, left), (second, right) = enroll.select(pairs[:, 0]), test.select(pairs[:, 1])
    verifier = model._verifier(bounded)

    def again_on_all_rows() -> None:
        """So that a message counts the rows as the user does."""
        with GatheredWarnings(model._saved) as gathered:
            model._sides(verifier, enroll.all, test.all, cohort, nearest, gathered)

    found = _core.Warnings()
    try:
        sides = model._sides(verifier, first, second, cohort, nearest, found)
    except ValueError:
        again_on_all_rows()
        raise
    if found.messages():
        again_on_all_rows()
    scores = _core.score_trials(*sides, np.column_stack([left, right]), model._execution())
    return scores.astype(dtype, copy=False)


def _impute_block(model: Any, block: Any, number: int, return_std: bool) -> Any:
    try:
        return model.impute(block, return_std) if len(block) else None
    except ValueError as error:
        raise ValueError(f"partition {number}: {error}") from None


def _as_tables(results: Any, block: Any, is_imputer: bool, return_std: bool, dtype: Any) -> list[Any]:
    tables = [np.empty(block.shape)] * 2 if results is None else results if return_std else [results]
    keeps_types = is_imputer and hasattr(block, "columns")
    arrays = [np.asarray(table, dtype) for table in tables[keeps_types:]]
    if not hasattr(block, "columns"):
        return arrays
    frames = [type(block)(array, index=block.index, columns=block.columns) for array in arrays]
    return [tables[0] if len(block) else block, *frames] if keeps_types else frames
