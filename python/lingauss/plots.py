"""The plots of the HTML reports, on Matplotlib axes.

Each function draws on `ax`, or on a new figure if there is none, and returns the axes.

Examples
--------
>>> from lingauss import metrics, plots
>>> evaluation = metrics.evaluate([1, 3, 4, 6, -1, 0, 2, 2.5, 5], [1, 1, 1, 1, 0, 0, 0, 0, 0])
>>> plots.det(evaluation).get_ylabel()
'Misses (%)'
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ._report import component_figures, figures, model_figures

if TYPE_CHECKING:
    from .metrics import Evaluation, Identification

__all__ = [
    "cmc",
    "convergence",
    "det",
    "ece",
    "evidence",
    "loadings",
    "noise_by_column",
    "pav",
    "score_histograms",
    "scores",
    "scree",
    "spectrum",
    "tippett",
]


def _draw(figure: Callable[..., None], ax: Axes | None, *arguments: Any) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    figure(ax, *arguments)
    return ax


def det(evaluation: "Evaluation", ax: Axes | None = None, *, label: str | None = None) -> Axes:
    """Misses against false alarms, on normal-deviate scales. Call it again to compare systems."""
    return _draw(figures.det, ax, evaluation, label)


def ece(evaluation: "Evaluation", ax: Axes | None = None) -> Axes:
    """Empirical cross-entropy against the prior, beside that of perfect calibration and of no evidence."""
    return _draw(figures.ece, ax, evaluation)


def pav(evaluation: "Evaluation", ax: Axes | None = None) -> Axes:
    """The ratio that the trials show against the ratio as given. Calibrated scores follow the diagonal."""
    return _draw(figures.pav, ax, evaluation)


def cmc(identification: "Identification", ax: Axes | None = None, *, label: str | None = None) -> Axes:
    """The cumulative match characteristic: the share of the enrolled probes found at or before each rank."""
    return _draw(figures.cmc, ax, identification, label)


def score_histograms(scores: ArrayLike, is_target: ArrayLike, ax: Axes | None = None) -> Axes:
    """The scores of the target and the non-target trials."""
    return _draw(figures.score_histograms, ax, scores, is_target)


def tippett(scores: ArrayLike, is_target: ArrayLike, ax: Axes | None = None) -> Axes:
    """The share of each class at or above each log10 ratio. `scores` are natural logs."""
    return _draw(figures.tippett, ax, scores, is_target)


def spectrum(model: Any, ax: Axes | None = None) -> Axes:
    """For a fitted `Verifier` or `JointBayesian`: the variance between over that within identities."""
    return _draw(model_figures.spectrum, ax, model._saved)


def scree(model: Any, ax: Axes | None = None) -> Axes:
    """For a fitted `PPCA`, `FactorAnalysis` or `BayesianPCA`: the table's eigenvalues, and the rank."""
    return _draw(component_figures.scree, ax, model._saved)


def scores(model: Any, X: Any, color: Any = None, ax: Axes | None = None) -> Axes:
    """The first two components of each row of `X`, with the 95% limit of Hotelling's T².

    `color` is a group or a number for each row, or the name of a column of `X`. A frame's columns that the
    model does not know are passed over.
    """
    component_figures.latent_in(model._saved)
    name = color if isinstance(color, str) else getattr(color, "name", None)
    if isinstance(color, str):
        if color not in getattr(X, "columns", ()):
            raise ValueError(f"color is {color!r}, and X has no column of that name")
        color = X[color]
    if hasattr(X, "columns") and (columns := model._saved.columns) and set(columns) <= set(X.columns):
        X = X[columns]
    points, colors = np.asarray(model.transform(X)), None
    if color is not None:
        if np.shape(color) != (len(points),):
            raise ValueError(f"color has the shape {np.shape(color)}, and X has {len(points)} rows")
        colors = [
            None if str(value) in ("nan", "<NA>", "NaT") else value for value in np.asarray(color, object)
        ]
    return _draw(component_figures.scores, ax, model._saved, points, colors, str(name or ""))


def evidence(model: Any, ax: Axes | None = None) -> Axes:
    """For a fit with ``n_components="auto"``: the log evidence of each rank that it compared."""
    return _draw(component_figures.evidence, ax, model._saved)


def loadings(model: Any, ax: Axes | None = None) -> Axes:
    """The correlation of each column with each component; of a wide table, the strongest columns.

    Where the columns are wavelengths, the first components are curves.
    """
    return _draw(component_figures.loadings, ax, model._saved)


def noise_by_column(model: Any, ax: Axes | None = None) -> Axes:
    """The share of each column's variance that is noise; of a wide table, a histogram of the shares."""
    return _draw(component_figures.noise_by_column, ax, model._saved)


def convergence(model: Any, ax: Axes | None = None) -> Axes:
    """The objective at each step of the fit."""
    return _draw(model_figures.convergence, ax, model._saved)
