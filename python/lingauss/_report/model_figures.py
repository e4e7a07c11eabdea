"""The plots of a saved model. Their size does not grow with the number of columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .. import _core
from .figures import BLUE, GREY, ORANGE, Array, finish

MOST_NAMES = 40
_MOST_COMPONENTS = 20
_MOST_ROWS_DRAWN = 400


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    printable = ("".join(c if c.isprintable() else " " for c in str(name)) for name in names)
    labels = [name if len(name) <= 28 else f"{name[:16]}…{name[-11:]}" for name in printable]
    ax.set_yticks(range(len(labels)), labels, parse_math=False, usetex=False, fontsize="small")


def _by_rank(ax: Axes, values: Array, first: int = 1, **style: Any) -> None:
    ax.plot(
        np.arange(len(values)) + first, values, marker="o" if len(values) <= 60 else "", markersize=4, **style
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _say(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, text, ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()


def latent_in(saved: _core.SavedModel) -> _core.LowRankGaussian:
    if not isinstance(saved.model, _core.LowRankGaussian):
        raise ValueError(f"this plot is of a PPCA, FactorAnalysis or BayesianPCA, not a {saved.estimator}")
    return saved.model


def spectrum(ax: Axes, saved: _core.SavedModel) -> None:
    if not isinstance(saved.model, _core.Verifier | _core.JointBayesian):
        raise ValueError(f"this plot is of a Verifier or JointBayesian, not a {saved.estimator}")
    ratios = saved.verifier().model.between_variances
    ratios = np.sort(ratios[ratios > 1e-6 * ratios.max(initial=0)])[::-1]
    if not len(ratios):
        _say(ax, "No direction separates the identities.")
        return
    _by_rank(ax, ratios, color=BLUE)
    ax.axhline(1, color=GREY, linestyle=":", label="As much within as between")
    ax.set_yscale("log")
    ax.yaxis.set_major_formatter("{x:g}")
    finish(ax, "Direction", "Variance between ÷ within identities")


def scree(ax: Axes, saved: _core.SavedModel) -> None:
    variance_ratios = latent_in(saved).components()[2]
    if not len(variance_ratios):
        _say(ax, "The model has no components.")
        return
    _by_rank(ax, 100 * variance_ratios, color=BLUE, label="Each component")
    _by_rank(ax, 100 * np.cumsum(variance_ratios), color=GREY, linestyle="--", label="Running total")
    ax.set_ylim(0, 103)
    finish(ax, "Component", "Share of the total variance (%)")


def evidence(ax: Axes, saved: _core.SavedModel) -> None:
    model = latent_in(saved)
    ranks, criterion, chosen = model.ranks, model.rank_evidence, model.rank
    if not ranks:
        raise ValueError('this fit compared no ranks; the plot needs n_components="auto"')
    ax.plot(ranks, criterion, marker="o" if len(ranks) <= 60 else "", markersize=4, color=BLUE)
    ax.axvline(chosen, color=ORANGE, linestyle=":", label=f"Chosen: {chosen}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    # The ranks near the best matter, and the worst are far below them.
    ax.set_yscale("symlog", linthresh=10)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.set_ylim(top=3)
    finish(ax, "Number of components", "Log evidence, less that of the best")


def _column_variances(saved: _core.SavedModel) -> Array:
    """The model's variance of each column, or 1 for a constant one."""
    weights, noise = latent_in(saved).independent_loadings, latent_in(saved).noise_variance
    variances = np.einsum("ij,ij->i", weights, weights) + noise
    return np.where(variances > 0, variances, 1.0)


def loadings(ax: Axes, saved: _core.SavedModel) -> None:
    """Shown as correlations, so that the columns' units do not matter."""
    weights, names = latent_in(saved).loadings, saved.columns or None
    if not weights.shape[1]:
        _say(ax, "The model has no components.")
        return
    correlations = weights[:, :_MOST_COMPONENTS] / np.sqrt(_column_variances(saved))[:, None]
    shown, y_label = np.arange(len(weights)), "Column" if names is None else ""
    most = _MOST_ROWS_DRAWN if names is None else MOST_NAMES
    if len(weights) > most:
        # Each component's strongest columns in turn, so that the first does not take every place.
        strongest = np.argsort(-np.abs(correlations), axis=0)[:MOST_NAMES].ravel()
        shown = np.sort(list(dict.fromkeys(strongest.tolist()))[:MOST_NAMES])
        y_label = f"The {len(shown)} strongest of {len(weights):,} columns"
    width = correlations.shape[1]
    extent = (0.5, width + 0.5, len(shown) - 0.5, -0.5)
    image = ax.imshow(
        correlations[shown],
        cmap="RdBu_r",
        vmin=-1,
        vmax=1,
        aspect="auto",
        interpolation="nearest",
        extent=extent,
    )
    if len(shown) <= MOST_NAMES:
        name_rows(ax, [str(column) if names is None else names[column] for column in shown])
        for (row, component), value in np.ndenumerate(
            correlations[shown] if width <= 8 else np.empty((0, 0))
        ):
            if abs(value) >= 0.3:
                color = "white" if abs(value) > 0.6 else "black"
                ax.text(
                    component + 1, row, f"{value:.2f}", ha="center", va="center", size="x-small", color=color
                )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    rest = f" (the first {width} of {weights.shape[1]})" if width < weights.shape[1] else ""
    ax.set(xlabel=f"Component{rest}", ylabel=y_label)
    is_oblique = np.triu(latent_in(saved).factor_correlations, 1).any()
    label = "Standardised pattern loading" if is_oblique else "Correlation of column and component"
    ax.figure.colorbar(image, ax=ax, label=label)


def noise_by_column(ax: Axes, saved: _core.SavedModel) -> None:
    shares, names = 100 * latent_in(saved).noise_variance / _column_variances(saved), saved.columns or None
    share_label = "Variance that the components leave unexplained (%)"
    if len(shares) > MOST_NAMES:
        ax.stairs(*np.histogram(shares, 50, (0, 100)), fill=True, color=BLUE)
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        finish(ax, share_label, "Number of columns")
        return
    ax.barh(range(len(shares)), shares, color=BLUE)
    name_rows(ax, [str(column) for column in range(len(shares))] if names is None else names)
    ax.set(xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5))
    finish(ax, share_label, "Column" if names is None else "")


def convergence(ax: Axes, saved: _core.SavedModel) -> None:
    history = np.array(saved.summary.log_likelihood_history)
    objective = "Variational bound" if saved.estimator == "BayesianPCA" else "Log-likelihood"
    if len(history) < 2:
        _say(ax, "The fit took a single step.")
        return
    _by_rank(ax, history, color=BLUE)
    ax.ticklabel_format(axis="y", useOffset=False)
    finish(ax, "Step", objective)
