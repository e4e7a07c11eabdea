"""The estimator that gives a table back with its gaps filled."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Bunch
from sklearn.utils.validation import validate_data

from .. import _core
from .._bridge import frames
from .._bridge.arrays import Rows
from .._bridge.cells import Cells
from .._bridge.coding import TableCoding
from .._bridge.keys import keys_of, with_keys
from .._bridge.parameters import real_number, seed_of, whole_number
from .._bridge.tables import Table, in_memory
from .._data.fill_record import imputer_selection
from .._data.limit_cells import LimitCells
from .._options import ImputerOptions
from .base import Estimator


class Imputer(ImputerOptions, OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Fills missing values by an average of Gaussian mixtures and boosted trees, which it tunes on held-out cells.

    It takes arrays and data frames. Text, category and boolean columns are predictors, and are filled too.
    Dates and identifiers pass through. No observed cell is ever changed.

    Examples
    --------
    >>> import numpy as np
    >>> from lingauss import Imputer
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(200, 1)) * [1, 2, 3, 4] + 0.1 * random.normal(size=(200, 4))
    >>> X[::5, 2] = np.nan
    >>> Imputer().fit(X).transform([[1, 2, np.nan, np.nan]]).round().tolist()
    [[1.0, 2.0, 3.0, 4.0]]
    """

    _model: _core.Imputer

    def fit(self, X: Any, y: Any = None, *, below: Any = None, above: Any = None) -> Self:
        """Fit the rows of `X`.

        `below` and `above` are limits that its gaps are known to lie past: a number, one for each column or one
        for each cell, with NaN for an ordinary gap. The other methods take them too.
        """
        X = in_memory(X)
        coding, table = TableCoding.asking_for(vars(self)), frames.as_table(X)
        names = self._names_in(X) or []
        asked = {*coding.asked, *(at for at, name in enumerate(names) if name in coding.asked)}
        table = LimitCells(table, (column for column in range(table.X.shape[1]) if column not in asked))
        frames.settle_coding(coding, table, self._names_in(X))
        cells = frames.with_coded_limits(
            frames.encode(table, coding, learn=True), table, coding, *table.limits(below, above)
        )
        return self._fit(_core.Dataset(with_keys(cells, keys_of(table, coding))), self._names_in(X), coding)

    def transform(self, X: Any, *, below: Any = None, above: Any = None) -> Any:
        """Return `X` with each gap filled by the possible value nearest to its mean, or its likeliest category.

        A data frame comes back as one, with its index, names and types.
        """
        return self._transform(*self._encoded(X, below, above))

    def fit_transform(self, X: Any, y: Any = None, *, below: Any = None, above: Any = None) -> Any:
        """Fit `X`, and return it filled."""
        self.fit(X := in_memory(X), below=below, above=above)
        # The fit has already named these rows' outliers.
        return self._transform(*self._encoded(X, below, above, check=False))

    def impute(self, X: Any, return_std: bool = False, *, below: Any = None, above: Any = None) -> Any:
        """As `transform`, but without indicators. With `return_std`, also return each cell's standard deviation.

        That is 0 where a number was observed, and NaN in the columns that hold no numbers.
        """
        return self._impute(*self._encoded(X, below, above), bool(return_std))

    def interval(
        self, X: Any, level: float = 0.95, *, below: Any = None, above: Any = None
    ) -> tuple[Any, Any]:
        """Return the two ends of each cell's central interval, which follows its column's skew.

        Both are the value of an observed cell, and NaN in the columns that hold no numbers.
        """
        table, _, cells = self._encoded(X, below, above)
        low, high = self._model.interval(cells, real_number("level", level, 0, 1), self._execution())
        return frames.numbers_beside(table, self._coding, low), frames.numbers_beside(
            table, self._coding, high
        )

    def sample_missing(
        self, X: Any, n_draws: int, random_state: Any = None, *, below: Any = None, above: Any = None
    ) -> Any:
        """Multiple imputation: return copies of `X` with the gaps drawn at random, each from its own model.

        They are a draws x n x d array, or for a data frame a list of frames.
        """
        (table, rows, cells), draws = self._encoded(X, below, above), whole_number("n_draws", n_draws, 1)
        drawn = self._model.sample_missing(cells, draws, seed_of(random_state), 0, self._execution())
        copies = [
            frames.with_gaps_filled(table, self._coding, rows, one)
            for one in drawn.reshape(draws, *rows.shape)
        ]
        return np.stack(copies) if isinstance(copies[0], np.ndarray) else copies

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the input's names, and then those of any indicators."""
        names = super().get_feature_names_out(input_features)
        positions = np.take(frames.modelled_positions(self._coding), self._model.indicated_columns)
        return np.array([*names, *frames.indicator_names([names[at] for at in positions])], object)

    @property
    def selection_(self) -> Bunch:
        """What was chosen, and how it did on held-out cells.

        `members` are the kinds of fit that are averaged, and `warp`, `n_clusters` and `shrinkage` those of
        the heaviest. `tree_weight` is the boosted trees' mean share of a fill. `error` is the root mean square in units of each column's deviation, beside the column
        means' `mean_error`. `category_error` is the share that was wrong, beside `mode_error`.
        `column_errors` has such a pair for each column. A figure that no cell measured is None.

        `groups` and `time` name the columns that relate the rows, or are None. `group_gain` and `time_gain`
        are the shares of the error that they took away, and `constant_columns` never vary within a group.
        `detection_curve` is None, or the curve with its evidence.
        """
        return Bunch(**imputer_selection(self._model, self._coding))

    def _transform(self, table: Table, rows: Rows, cells: Cells) -> Any:
        filled = self._impute(table, rows, cells, False)
        if not (columns := self._model.indicated_columns):
            return filled
        names = self.get_feature_names_out()[-len(columns) :].tolist()
        return frames.as_table(filled).with_flags(names, np.isnan(rows[:, columns]))

    @property
    def detection_curve_(self) -> tuple[float, float] | None:
        """The value at which half the cells are lost, and the curve's width. None if the fit took no curve.

        For a table of raw intensities, both are in base-2 logarithms.
        """
        curve = self.selection_.detection_curve
        return curve and (curve["centre"], curve["width"])

    def _impute(self, table: Table, rows: Rows, cells: Cells, with_deviations: bool) -> Any:
        filled, deviations = self._model.impute(cells, with_deviations, self._execution())
        result = frames.with_gaps_filled(table, self._coding, rows, filled)
        return (result, frames.numbers_beside(table, self._coding, deviations)) if with_deviations else result

    def _numbers(self, X: Any) -> tuple[Table, Rows, LimitCells]:
        """`X`, its modelled columns as numbers, and the limits that their cells give."""
        table = frames.as_table(X)
        validate_data(self, table.X, reset=False, skip_check_array=True)
        others = {*self._coding.categories, *self._coding.passed}
        numbers = LimitCells(table, (at for at, name in enumerate(self._coding.inputs) if name not in others))
        rows = frames.encode(numbers, self._coding, learn=False)
        if self._gap_codes:
            is_gap = np.isin(rows, np.array(self._gap_codes, rows.dtype))
            is_gap[:, list(self._coding.categories_in(self._coding.modelled))] = False
            rows = np.where(is_gap, np.nan, rows)
        return table, rows, numbers

    def _encoded(self, X: Any, below: Any, above: Any, *, check: bool = True) -> tuple[Table, Rows, Cells]:
        """`X`, its numbers, and those with their limits and keys."""
        table, rows, numbers = self._numbers(X)
        if check:
            self._model.outliers(rows, found := _core.Warnings())
            for message in found.messages(
                self._coding.modelled if self._saved.columns or self._coding.passed else []
            ):
                warnings.warn(message, stacklevel=3)
        cells = frames.with_coded_limits(rows, table, self._coding, *numbers.limits(below, above))
        return table, rows, with_keys(cells, keys_of(table, self._coding))

    def _coding_of(self, X: Any) -> TableCoding:
        coding = TableCoding.asking_for(vars(self))
        frames.settle_coding(coding, frames.as_table(X), self._names_in(X))
        return coding

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The coding comes from the model's own bytes, whose reader knows every release's."""
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._adopt(self._saved)

    def _adopt(self, saved: _core.SavedModel) -> Self:
        super()._adopt(saved)
        coding = TableCoding.of(saved)
        assert coding is not None
        self._coding, self.n_features_in_ = coding, len(coding.inputs)
        if saved.columns:
            self.feature_names_in_ = np.array(coding.inputs, dtype=object)
        return self
