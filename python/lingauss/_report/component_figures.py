"""The plots of a PCA or a factor analysis. Their size does not grow with the number of columns."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .. import _core
from .figures import BLUE, GREY, ORANGE, Array, finish
from .model_figures import MOST_NAMES, by_rank, name_rows, say, short_name

LIMIT_LEVEL = 0.95
_MOST_COMPONENTS = 20
_MOST_ROWS_DRAWN = 400
_MOST_CURVES = 4
_LEAST_CURVE_POINTS = 20
_MOST_MARKED = 60
#: Past this many points, a plot holds them as a picture.
_MOST_SHAPES = 2000
#: Okabe and Ito's colours, which the colour-blind can tell apart. With the shapes they serve twelve groups.
_COLORS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "o^"


def latent_in(saved: _core.SavedModel) -> _core.LowRankGaussian:
    if not isinstance(saved.model, _core.LowRankGaussian):
        raise ValueError(f"this plot is of a PPCA, FactorAnalysis or BayesianPCA, not a {saved.estimator}")
    return saved.model


def component_noun(saved: _core.SavedModel) -> str:
    return "Factor" if saved.estimator == "FactorAnalysis" else "Component"


def _with_share(saved: _core.SavedModel, k: int) -> str:
    return f"{component_noun(saved)} {k + 1} ({latent_in(saved).standardized()[2][k]:.1%})"


def _shares_alone(ax: Axes, saved: _core.SavedModel) -> None:
    shares = latent_in(saved).standardized()[2]
    if not len(shares):
        say(ax, "The model has no components.")
        return
    by_rank(ax, 100 * shares, color=BLUE, label="Each")
    by_rank(ax, 100 * np.cumsum(shares), color=GREY, linestyle="--", label="Running total")
    ax.set_ylim(0, 103)
    finish(ax, component_noun(saved), "Share of the total variance (%)")


def scree(ax: Axes, saved: _core.SavedModel) -> None:
    model = latent_in(saved)
    if not len(model.eigenvalues):
        _shares_alone(ax, saved)
        return
    values = model.eigenvalues[model.eigenvalues > 1e-14 * model.eigenvalues[0]]  # The rest are rounding.
    is_sample = model.eigenvalue_rows < saved.summary.rows
    by_rank(ax, values, color=GREY, label=f"Of {model.eigenvalue_rows:,} sampled rows" if is_sample else None)
    if model.rank:
        by_rank(ax, values[: model.rank], color=BLUE)
    ax.axvline(model.rank + 0.5, color=ORANGE, linestyle=":", label=f"Kept: {model.rank}")
    if model.is_standardized:
        ax.axhline(1, color=GREY, linewidth=0.8, linestyle="--", label="One column's variance")
    # On a plain scale, the bend would lie on one of the axes.
    if values[0] > 100 * values[min(model.rank, len(values) - 1)]:
        ax.set_yscale("log")
    else:
        ax.set_ylim(bottom=0)
    if len(values) > _MOST_MARKED:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    finish(ax, "Number", f"Eigenvalue of the {'correlations' if model.is_standardized else 'covariance'}")


def evidence(ax: Axes, saved: _core.SavedModel) -> None:
    model = latent_in(saved)
    ranks, criterion, chosen = model.ranks, model.rank_evidence, model.rank
    if not ranks:
        raise ValueError('this fit compared no ranks; the plot needs n_components="auto"')
    ax.plot(ranks, criterion, marker="o" if len(ranks) <= _MOST_MARKED else "", markersize=4, color=BLUE)
    ax.axvline(chosen, color=ORANGE, linestyle=":", label=f"Chosen: {chosen}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    # The ranks near the best matter, and the worst are far below them.
    ax.set_yscale("symlog", linthresh=10)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.set_ylim(top=3)
    finish(ax, "Number of components", "Log evidence, less that of the best")


def wavelengths(saved: _core.SavedModel) -> tuple[Array, Array] | None:
    """The columns that are points of a curve, and their places on it. A few others, such as assays, may stand by.

    Their names differ only in a number that rises or falls throughout. A mere count, or no names, will do if
    the first loadings are smooth.
    """
    model = latent_in(saved)
    names = saved.columns or list(map(str, range(model.columns)))
    parts = [re.fullmatch(r"(\D*)(\d{1,9}(?:[.,]\d+)?)([^\d]*|\s*cm-1)", name) for name in names]
    patterns = [found and (found[1], found[3]) for found in parts]
    pattern, count = Counter(patterns).most_common(1)[0]
    if not model.rank or pattern is None or count < max(_LEAST_CURVE_POINTS, 0.8 * len(names)):
        return None
    numbers = {
        j: float(found[2].replace(",", "."))
        for j, found in enumerate(parts)
        if found and patterns[j] == pattern
    }
    columns, places = np.array(list(numbers)), np.array(list(numbers.values()))
    steps, first = np.diff(places), model.loadings[columns, 0]
    is_smooth = np.sum(np.diff(first) ** 2) < 0.05 * np.sum(first**2)
    is_count = np.median(np.abs(steps)) == 1
    is_ordered = (steps > 0).all() or (steps < 0).all()
    return (columns, places) if is_ordered and (is_smooth or not is_count) else None


def _loading_curves(ax: Axes, saved: _core.SavedModel, columns: Array, places: Array) -> None:
    model = latent_in(saved)
    curves = model.standardized()[0].T if model.is_standardized else model.components()[0]
    for k, (curve, color) in enumerate(zip(curves[:_MOST_CURVES], _COLORS, strict=False)):
        ax.plot(places, curve[columns], color=color, linewidth=1.2, label=_with_share(saved, k))
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set_xlim(places[0], places[-1])
    x_label = "Number in the column's name" if saved.columns else "Column"
    finish(ax, x_label, "Standardised loading" if model.is_standardized else "Loading, of length 1")


def loadings(ax: Axes, saved: _core.SavedModel) -> None:
    if not latent_in(saved).rank:
        say(ax, "The model has no components.")
    elif curve := wavelengths(saved):
        _loading_curves(ax, saved, *curve)
    else:
        _loading_stripes(ax, saved)


def _loading_stripes(ax: Axes, saved: _core.SavedModel) -> None:
    weights, names = latent_in(saved).standardized()[0], saved.columns or None
    correlations = weights[:, :_MOST_COMPONENTS]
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
    ax.set(xlabel=f"{component_noun(saved)}{rest}", ylabel=y_label)
    is_oblique = np.triu(latent_in(saved).factor_correlations, 1).any()
    label = "Standardised pattern loading" if is_oblique else "Correlation of column and component"
    ax.figure.colorbar(image, ax=ax, label=label)


def noise_by_column(ax: Axes, saved: _core.SavedModel) -> None:
    model = latent_in(saved)
    shares, names = 100 * (1 - model.standardized()[1]) * (model.noise_variance > 0), saved.columns or None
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


def _as_numbers(colors: Sequence[Any]) -> Array | None:
    """If they are measurements. A few different numbers are groups."""
    with suppress(TypeError, ValueError):
        numbers = np.array([np.nan if color in (None, "", "NA") else float(color) for color in colors])
        if len(np.unique(numbers[np.isfinite(numbers)])) > len(_COLORS) * len(_MARKERS):
            return numbers
    return None


def _groups(colors: Sequence[Any]) -> list[tuple[str, Array, str, str]]:
    """Each group's label, rows, colour and marker. The rarest, and rows without a value, are grey."""
    names = np.array(["" if color is None else str(color) for color in colors], dtype=object)
    counts = Counter(name for name in names if name)
    commonest = sorted(name for name, _ in counts.most_common(len(_COLORS) * len(_MARKERS)))
    groups = [
        (short_name(name), names == name, _COLORS[k % len(_COLORS)], _MARKERS[k // len(_COLORS)])
        for k, name in enumerate(commonest)
    ]
    rest = ~np.isin(names, commonest)
    label = "others" if len(counts) > len(commonest) else "no value"
    return [(label, rest, "0.75", "o"), *groups] if rest.any() else groups


def scores(
    ax: Axes,
    saved: _core.SavedModel,
    points: Array,
    colors: Sequence[Any] | None = None,
    color_name: str = "",
) -> None:
    """The first two columns of `points`, or its only one against the rows' order. None is a colour's gap."""
    limit = latent_in(saved).score_limit(LIMIT_LEVEL)
    is_plane = limit.shape[1] == 2
    x, y = points[:, :2].T if is_plane else (np.arange(1, len(points) + 1), points[:, 0])
    style: dict[str, Any] = {
        "s": 16 if len(x) < _MOST_SHAPES / 4 else 8,
        "linewidths": 0,
        "alpha": 0.8,
        "rasterized": len(x) > _MOST_SHAPES,
    }
    listed: list[tuple[Any, str]] = []
    if colors is None:
        ax.scatter(x, y, color=BLUE, **style)
    elif (numbers := _as_numbers(colors)) is not None:
        known = np.isfinite(numbers)
        if not known.all():
            listed.append((ax.scatter(x[~known], y[~known], color="0.75", **style), "no value"))
        bar = ax.figure.colorbar(ax.scatter(x[known], y[known], c=numbers[known], **style), ax=ax)
        bar.set_label(short_name(color_name), parse_math=False)
    else:
        for label, rows, color, marker in _groups(colors):
            listed.append((ax.scatter(x[rows], y[rows], color=color, marker=marker, **style), label))
    dashes: dict[str, Any] = {"color": "0.2", "linestyle": "--", "linewidth": 1}
    lines = ax.plot(*limit.T, **dashes) if is_plane else [ax.axhline(end, **dashes) for end in limit[:, 0]]
    x_label = _with_share(saved, 0) if is_plane else "Row"
    finish(ax, x_label, _with_share(saved, 1 if is_plane else 0))
    handles, labels = zip(*listed, (lines[0], f"{LIMIT_LEVEL:.0%} limit of T²"), strict=True)
    beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    beside["title"] = short_name(color_name)
    has_groups = colors is not None and numbers is None
    legend = ax.legend(
        handles,
        [f"\N{ZERO WIDTH SPACE}{label}" if label.startswith("_") else label for label in labels],
        fontsize="small",
        **(beside if has_groups else {}),
    )
    for text in (*legend.get_texts(), legend.get_title()):
        text.set_parse_math(False)
