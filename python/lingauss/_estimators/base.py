"""What the estimators share: scikit-learn's conventions around one fitted C++ model."""

import inspect
import json
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.validation import validate_data

import lingauss

from .. import _core
from .._bridge import fitting, frames
from .._bridge.arrays import Indices, LabelNumbers, Rows, as_rows, is_ready
from .._bridge.cells import Cells
from .._bridge.coding import TableCoding
from .._bridge.keys import keys_of, with_keys
from .._bridge.parameters import execution_of
from .._bridge.tables import in_memory

Path = str | os.PathLike[str]
Blocks = Iterable[Any] | Callable[[], Iterable[Any]]


class ModelHolder(BaseEstimator):
    """Holds one C++ model once it is fitted."""

    n_threads: int | None
    _saved_model: _core.SavedModel

    def save(self, path: Path) -> None:
        """Write the fitted model as a safetensors file, which `lingauss.load` and the command line read."""
        self._saved.save(path)

    def __sklearn_is_fitted__(self) -> bool:
        return "_saved_model" in vars(self)

    @property
    def _saved(self) -> _core.SavedModel:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' first.")
        return self._saved_model

    def _execution(self) -> _core.Execution:
        return execution_of(self.n_threads)


class Estimator(ModelHolder):
    """A model of a table's rows."""

    #: The estimator's name in `fitting` and in a model file, which a user's subclass keeps.
    _kind: ClassVar[str]

    def __init_subclass__(cls, **keywords: Any) -> None:
        """The parameters are described once, with the constructor, and `help` looks for them in the class."""
        super().__init_subclass__(**keywords)
        if cls.__doc__ and cls.__name__ in fitting.ESTIMATORS and cls.__module__.startswith("lingauss."):
            text, heading, examples = inspect.cleandoc(cls.__doc__).partition("\n\nExamples\n")
            cls.__doc__ = f"{text}\n\n{inspect.getdoc(cls.__init__)}{heading}{examples}"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the rows of `X`, in which NaN is a missing value. `y` is each row's identity, where needed."""
        X = in_memory(X)
        coding = self._coding_of(X)
        rows = training_rows(X, coding)
        return self._fit(_core.Dataset(rows, self._labels(y, LabelNumbers())), self._names_in(X), coding)

    def fit_blocks(self, blocks: Blocks) -> Self:
        """Fit rows that come in blocks, with the result that `fit` gives on them all.

        `blocks` is a list or other iterable that can be read again, or a function that returns a fresh
        iterator. Each block is `X`, or `(X, y)` where the model needs labels.
        """
        read = blocks if callable(blocks) else lambda: blocks
        unread = iter(read())
        first = next((block for block in unread if _height(self._split(block)[0])), None)
        if first is None:
            raise ValueError("there are no blocks to fit")
        names, coding = self._names_in(self._split(first)[0]), self._coding_of(self._split(first)[0])
        # The first pass goes on from the block already taken, so a fit of one pass can read a generator.
        started = [chain([first], unread)]
        del first
        numbers = LabelNumbers()

        def numbered_blocks() -> Iterator[tuple[Cells, Indices | None]]:
            for X, y in map(self._split, started.pop() if started else read()):
                if _height(X) == 0:
                    continue
                if self._names_in(X) != names:
                    raise ValueError("a block's columns have other names, or another order, than the first's")
                yield self._training_rows(X, coding), self._labels(y, numbers)

        return self._fit(_core.Dataset.stream(numbered_blocks), names, coding)

    @property
    def n_iter_(self) -> int:
        """The steps of the final fit."""
        return self._saved.summary.iterations

    @property
    def converged_(self) -> bool:
        """False if the fit ran out of steps."""
        return self._saved.summary.converged

    @property
    def log_likelihood_(self) -> float:
        """Of all the observed training cells."""
        return self._saved.summary.log_likelihood

    @property
    def log_likelihood_history_(self) -> Rows:
        """The objective at each step of the final fit. For Bayesian PCA, that is its variational bound."""
        return np.array(self._saved.summary.log_likelihood_history)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of an earlier release lacks the parameters that came later."""
        options = fitting.ESTIMATORS[self._kind].options
        super().__setstate__({option.name: option.default_value for option in options} | state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = self._needs_labels
        return tags

    @property
    def _needs_labels(self) -> bool:
        return fitting.ESTIMATORS[self._kind].needs_labels

    @property
    def _model(self) -> Any:
        """Each subclass declares its own type for this."""
        return self._saved.model

    @property
    def _gap_codes(self) -> list[float]:
        return self._saved.schema.gap_codes

    def _rows(self, X: Any) -> Rows:
        """New rows, checked against the columns of the fit."""
        columns = self._model.columns
        if is_ready(X) and X.shape[1] == columns and not hasattr(self, "feature_names_in_"):
            rows = X
        else:
            rows = as_rows(X := in_memory(X))
            validate_data(self, X if hasattr(X, "columns") else rows, reset=False, skip_check_array=True)
        for code in self._gap_codes:
            if (is_gap := rows == code).any():
                rows = np.where(is_gap, np.nan, rows)
        return rows

    def _training_rows(self, X: Any, coding: TableCoding | None) -> Cells:
        return training_rows(X, coding)

    def _coding_of(self, X: Any) -> TableCoding | None:
        """From the first rows, for an estimator that takes columns other than numbers."""
        return None

    def _as_output(self, X: Any, filled: Rows, deviations: Rows | None, rows: Cells | None = None) -> Any:
        """The result of `impute`, in the container that `set_output` or scikit-learn's configuration asks for."""
        own = getattr(self, "_sklearn_output_config", {})
        container, names = (
            own.get("transform", get_config()["transform_output"]),
            vars(self).get("feature_names_in_"),
        )
        table = frames.as_container(filled, X, names, container, rows)
        return table if deviations is None else (table, frames.as_container(deviations, X, names, container))

    def _one_set(self, X: Any) -> Rows:
        """As `_rows`, where a single row may come as a vector."""
        if np.ndim(X) == 1:
            X = X.to_frame().T if hasattr(X, "to_frame") else np.reshape(X, (1, -1))
        return self._rows(X)

    @staticmethod
    def _names_in(X: Any) -> list[str] | None:
        if not hasattr(X := in_memory(X), "columns"):
            return None
        probe = BaseEstimator()
        validate_data(probe, X, skip_check_array=True)
        return list(probe.feature_names_in_) if hasattr(probe, "feature_names_in_") else None

    def _split(self, block: Any) -> tuple[Any, Any]:
        if isinstance(block, tuple | list) and len(block) == 2 and np.ndim(block[0]) == 2:
            return in_memory(block[0]), block[1]
        return in_memory(block), None

    def _labels(self, y: Any, numbers: LabelNumbers) -> Indices | None:
        if not self._needs_labels:
            return None
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        return numbers(y)

    def _fit(
        self,
        data: _core.Dataset,
        names: list[str] | None,
        coding: TableCoding | None = None,
        sessions: Indices | None = None,
        given: dict[str, Any] | None = None,
    ) -> Self:
        """`given` are parameters for this fit alone."""
        parameters = self.get_params() | (given or {})
        saved = fitting.fit(
            self._kind, data, parameters, names, self._execution(), coding=coding, sessions=sessions
        )
        self._adopt(saved)
        for message in saved.summary.warnings:
            warnings.warn(message, stacklevel=3)
        if not saved.summary.converged:
            warnings.warn(fitting.unconverged_message(saved), ConvergenceWarning, stacklevel=3)
        return self

    def _adopt(self, saved: _core.SavedModel) -> Self:
        self._saved_model = saved
        self.n_features_in_ = saved.model.columns
        self.__dict__.pop("feature_names_in_", None)
        if saved.columns:
            self.feature_names_in_ = np.array(saved.columns, dtype=object)
        return self

    def _derived(self, model: fitting.Model) -> Self:
        return clone(self)._adopt(fitting.with_model(self._saved, model))


class Projecting(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """An estimator whose `transform` gives coordinates of its own."""


def _height(X: Any) -> int:
    """A sparse matrix has no `len`."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def training_rows(X: Any, coding: TableCoding | None) -> Cells:
    if coding is None:
        return as_rows(X)
    table = frames.as_table(X)
    return with_keys(frames.encode(table, coding, learn=True), keys_of(table, coding))


def estimator_of(saved: _core.SavedModel) -> Any:
    """The fitted estimator that holds a saved model."""
    kind = getattr(lingauss, saved.estimator)
    known = kind._get_param_names()
    options = {name: value for name, value in json.loads(saved.options).items() if name in known}
    return kind(**options)._adopt(saved)
