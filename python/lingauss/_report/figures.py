"""Each plot, drawn from plain arrays. Its size does not grow with the trials or the columns."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

LLR_LABEL = "Log-likelihood ratio (natural log)"
_TARGET, _NONTARGET, _GUIDE = "#0072b2", "#d55e00", "0.45"
_CURVE_POINTS = 400
_MOST_NAMES = 40
_MOST_COMPONENTS = 20
_MOST_ROWS_DRAWN = 400
_RATE_TICKS = (1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8)


def _probit(rates: ArrayLike) -> Array:
    return np.vectorize(NormalDist().inv_cdf, otypes=[float])(np.clip(rates, 1e-12, 1 - 1e-12))


def _finish(ax: Axes, x_label: str, y_label: str) -> None:
    ax.set_xlabel(x_label)
    ax.set_ylabel(y_label)
    ax.grid(color="0.9")
    ax.set_axisbelow(True)
    if ax.get_legend_handles_labels()[0]:
        for text in ax.legend(fontsize="small").get_texts():
            text.set_parse_math(False)


def _name_rows(ax: Axes, names: Sequence[str]) -> None:
    printable = ("".join(c if c.isprintable() else " " for c in str(name)) for name in names)
    labels = [name if len(name) <= 28 else f"{name[:16]}…{name[-11:]}" for name in printable]
    ax.set_yticks(range(len(labels)), labels, parse_math=False, usetex=False, fontsize="small")


def _by_class(scores: ArrayLike, is_target: ArrayLike) -> tuple[Array, Array]:
    values, mask = np.asarray(scores), np.asarray(is_target, dtype=bool)
    if values.shape != mask.shape:
        raise ValueError(f"scores has the shape {values.shape} and is_target {mask.shape}")
    if mask.all() or not mask.any() or not np.isfinite(values).all():
        raise ValueError("the plot needs finite scores, of both target and non-target trials")
    return values[mask], values[~mask]


def _bulk_range(*classes: Array) -> tuple[float, float]:
    """Leaves out the far tails, which would squeeze the rest into a line."""
    ends = np.concatenate(
        [np.quantile(scores[:: len(scores) // 100_000 + 1], [1e-3, 0.999]) for scores in classes]
    )
    low, high = float(ends.min()), float(ends.max())
    margin = 0.05 * ((high - low) or abs(high) or 1.0)
    return low - margin, high + margin


def det(ax: Axes, evaluation: Any, label: str | None = None) -> None:
    _, miss, false_alarm = evaluation.roc()
    if miss[0] > miss[-1]:
        miss, false_alarm = miss[::-1], false_alarm[::-1]
    lowest = min(1 / max(evaluation.n_targets, evaluation.n_nontargets), 0.01)
    highest = 0.5 if evaluation.eer < 0.3 else 0.9
    low, high = _probit([0.8 * lowest, highest])

    # The points on either side of each of a few hundred evenly spaced levels, on both axes.
    levels = np.array([NormalDist().cdf(level) for level in np.linspace(low, high, _CURVE_POINTS)])
    crossings = np.r_[np.searchsorted(miss, levels), len(miss) - np.searchsorted(false_alarm[::-1], levels)]
    kept = np.unique(np.r_[crossings - 1, crossings, 0, len(miss)].clip(0, len(miss) - 1))
    name = f"EER {100 * evaluation.eer:.3g}%"
    (line,) = ax.plot(
        _probit(false_alarm[kept]), _probit(miss[kept]), label=f"{label}: {name}" if label else name
    )
    equal = _probit(evaluation.eer).clip(low)
    ax.plot(equal, equal, "o", color=line.get_color(), clip_on=False)
    ax.axline((0, 0), slope=1, color=_GUIDE, linewidth=0.6, linestyle=":")

    ticks = [rate for rate in _RATE_TICKS if lowest <= rate <= highest and (rate != 0.02 or lowest > 1e-4)]
    labels = [np.format_float_positional(100 * rate, precision=6, trim="-") for rate in ticks]
    ax.set_xticks(_probit(ticks), labels, rotation=45 if lowest <= 1e-5 else 0)
    ax.set_yticks(_probit(ticks), labels)
    ax.set(xlim=(low, high), ylim=(low, high))
    _finish(ax, "False alarms (%)", "Misses (%)")


def score_histograms(ax: Axes, scores: ArrayLike, is_target: ArrayLike, score_label: str = LLR_LABEL) -> None:
    targets, nontargets = _by_class(scores, is_target)
    span = _bulk_range(targets, nontargets)
    bins = int(np.clip(3 * np.sqrt(min(len(targets), len(nontargets))), 20, 80))
    for values, name, color in [
        (targets, "Same source", _TARGET),
        (nontargets, "Different sources", _NONTARGET),
    ]:
        counts, edges = np.histogram(values.astype(float, copy=False), bins, span)
        shares = 100 * counts / len(values)
        ax.stairs(shares, edges, fill=True, alpha=0.55, color=color, label=f"{name} ({len(values):,})")
    ax.margins(y=0.2)
    _finish(ax, score_label, "Share of the class's trials (%)")


def tippett(ax: Axes, scores: ArrayLike, is_target: ArrayLike, *, is_llr: bool = True) -> None:
    targets, nontargets = _by_class(scores, is_target)
    span = _bulk_range(targets, nontargets)
    for values, name, color in [
        (targets, "Same source", _TARGET),
        (nontargets, "Different sources", _NONTARGET),
    ]:
        counts, edges = np.histogram(values.astype(float, copy=False), _CURVE_POINTS, span)
        at_least = np.count_nonzero(values >= span[0]) - np.r_[0, np.cumsum(counts)]
        ax.plot(
            edges / np.log(10) if is_llr else edges, 100 * at_least / len(values), color=color, label=name
        )
    if is_llr and span[0] < 0 < span[1]:
        ax.axvline(0, color=_GUIDE, linewidth=0.8, linestyle=":")
    _finish(ax, "log₁₀ likelihood ratio" if is_llr else "Score", "Trials at or above this value (%)")


def ece(ax: Axes, evaluation: Any) -> None:
    log10_odds = np.linspace(-3, 3, 25)
    actual, calibrated, neutral = evaluation.ece(log10_odds * np.log(10))
    ax.plot(log10_odds, actual, color=_NONTARGET, label="These scores")
    ax.plot(log10_odds, calibrated, color=_TARGET, linestyle="--", label="If perfectly calibrated")
    ax.plot(log10_odds, neutral, color=_GUIDE, linestyle=":", label="No evidence (ratio 1)")
    ax.set_ylim(0, 1.35 * max(np.max(actual), 1))
    _finish(ax, "Prior log₁₀ odds of the same source", "Empirical cross-entropy (bits)")


def _by_rank(ax: Axes, values: Array, first: int = 1, **style: Any) -> None:
    ax.plot(
        np.arange(len(values)) + first, values, marker="o" if len(values) <= 60 else "", markersize=4, **style
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _say(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, text, ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()


def spectrum(ax: Axes, ratios: Array) -> None:
    """`ratios` is each direction's variance between identities over its variance within them."""
    ratios = np.sort(ratios[ratios > 1e-6 * ratios.max(initial=0)])[::-1]
    if not len(ratios):
        _say(ax, "No direction separates the identities.")
        return
    _by_rank(ax, ratios, color=_TARGET)
    ax.axhline(1, color=_GUIDE, linestyle=":", label="As much within as between")
    ax.set_yscale("log")
    ax.yaxis.set_major_formatter("{x:g}")
    _finish(ax, "Direction", "Variance between ÷ within identities")


def scree(ax: Axes, variance_ratios: Array) -> None:
    if not len(variance_ratios):
        _say(ax, "The model has no components.")
        return
    _by_rank(ax, 100 * variance_ratios, color=_TARGET, label="Each component")
    _by_rank(ax, 100 * np.cumsum(variance_ratios), color=_GUIDE, linestyle="--", label="Running total")
    ax.set_ylim(0, 103)
    _finish(ax, "Component", "Share of the total variance (%)")


def evidence(ax: Axes, ranks: Array, criterion: Array, chosen: int, criterion_name: str) -> None:
    order = np.argsort(ranks)
    ranks, criterion = ranks[order], criterion[order]
    ax.plot(ranks, criterion, marker="o" if len(ranks) <= 60 else "", markersize=4, color=_TARGET)
    ax.axvline(chosen, color=_NONTARGET, linestyle=":", label=f"Chosen: {chosen}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", useOffset=False)
    _finish(ax, "Number of components", criterion_name)


def column_variances(weights: Array, noise: Array) -> Array:
    """The model's variance of each column, or 1 for a constant one."""
    variances = np.einsum("ij,ij->i", weights, weights) + noise
    return np.where(variances > 0, variances, 1.0)


def loadings(ax: Axes, weights: Array, noise: Array, names: Sequence[str] | None) -> None:
    """Shown as correlations, so that the columns' units do not matter."""
    if not weights.shape[1]:
        _say(ax, "The model has no components.")
        return
    correlations = weights[:, :_MOST_COMPONENTS] / np.sqrt(column_variances(weights, noise))[:, None]
    shown, y_label = np.arange(len(weights)), "Column" if names is None else ""
    most = _MOST_ROWS_DRAWN if names is None else _MOST_NAMES
    if len(weights) > most:
        # Each component's strongest columns in turn, so that the first does not take every place.
        strongest = np.argsort(-np.abs(correlations), axis=0)[:_MOST_NAMES].ravel()
        shown = np.sort(list(dict.fromkeys(strongest.tolist()))[:_MOST_NAMES])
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
    if len(shown) <= _MOST_NAMES:
        _name_rows(ax, [str(column) if names is None else names[column] for column in shown])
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
    ax.figure.colorbar(image, ax=ax, label="Correlation of column and component")


def noise_by_column(ax: Axes, weights: Array, noise: Array, names: Sequence[str] | None) -> None:
    shares = 100 * noise / column_variances(weights, noise)
    share_label = "Variance that the components leave unexplained (%)"
    if len(shares) > _MOST_NAMES:
        ax.stairs(*np.histogram(shares, 50, (0, 100)), fill=True, color=_TARGET)
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        _finish(ax, share_label, "Number of columns")
        return
    ax.barh(range(len(shares)), shares, color=_TARGET)
    _name_rows(ax, [str(column) for column in range(len(shares))] if names is None else names)
    ax.set(xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5))
    _finish(ax, share_label, "Column" if names is None else "")


def convergence(ax: Axes, history: Array, objective: str = "Log-likelihood") -> None:
    if len(history) < 2:
        _say(ax, "The fit took a single step.")
        return
    _by_rank(ax, history, color=_TARGET)
    ax.ticklabel_format(axis="y", useOffset=False)
    _finish(ax, "Step", objective)
