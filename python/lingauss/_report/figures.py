"""The plots of scored trials. Their size does not grow with the number of trials."""

from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._bridge.trials import as_trial_scores

Array = NDArray[Any]

LLR_LABEL = "Log-likelihood ratio (natural log)"
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "0.45"
_CURVE_POINTS = 400
_RATE_TICKS = (1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8)


def _probit(rates: ArrayLike) -> Array:
    return np.vectorize(NormalDist().inv_cdf, otypes=[float])(np.clip(rates, 1e-12, 1 - 1e-12))


def _listed(label: str | None) -> str | None:
    """A legend would leave out a name that starts with an underscore."""
    return "\N{ZERO WIDTH SPACE}" + label if label and label.startswith("_") else label


def finish(ax: Axes, x_label: str, y_label: str) -> None:
    ax.set_xlabel(x_label)
    ax.set_ylabel(y_label)
    ax.grid(color="0.9")
    ax.set_axisbelow(True)
    if ax.get_legend_handles_labels()[0]:
        for text in ax.legend(fontsize="small").get_texts():
            text.set_parse_math(False)


def _by_class(scores: ArrayLike, is_target: ArrayLike) -> tuple[Array, Array]:
    values, mask = as_trial_scores(scores, is_target)
    if mask.all() or not mask.any() or np.isnan(values).any():
        raise ValueError("the plot needs scores that are not NaN, of both target and non-target trials")
    return values[mask], values[~mask]


def _bulk_range(*classes: Array) -> tuple[float, float]:
    """Leaves out the far tails, which would squeeze the scores where the classes meet into a line."""
    samples = [scores[:: len(scores) // 100_000 + 1] for scores in classes]
    finite = [kept for sample in samples if len(kept := sample[np.isfinite(sample)])] or [np.zeros(1)]
    ends = np.array([np.quantile(sample, [1e-3, 0.999]) for sample in (finite[0], finite[-1])], float)
    low, inner_low, inner_high, high = np.sort(ends, axis=None)
    reach = 3 * max(np.ptp(ends, axis=1).min(), inner_high - inner_low) or np.inf
    low, high = float(max(low, inner_low - reach)), float(min(high, inner_high + reach))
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
        _probit(false_alarm[kept]), _probit(miss[kept]), label=f"{_listed(label)}: {name}" if label else name
    )
    equal = _probit(evaluation.eer).clip(low)
    ax.plot(equal, equal, "o", color=line.get_color(), clip_on=False)
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.6, linestyle=":")

    ticks = [rate for rate in _RATE_TICKS if lowest <= rate <= highest and (rate != 0.02 or lowest > 1e-4)]
    labels = [np.format_float_positional(100 * rate, precision=6, trim="-") for rate in ticks]
    ax.set_xticks(_probit(ticks), labels, rotation=45 if lowest <= 1e-5 else 0)
    ax.set_yticks(_probit(ticks), labels)
    ax.set(xlim=(low, high), ylim=(low, high))
    finish(ax, "False alarms (%)", "Misses (%)")


def score_histograms(ax: Axes, scores: ArrayLike, is_target: ArrayLike, score_label: str = LLR_LABEL) -> None:
    targets, nontargets = _by_class(scores, is_target)
    span = _bulk_range(targets, nontargets)
    bins = int(np.clip(3 * np.sqrt(min(len(targets), len(nontargets))), 20, 80))
    for values, name, color in [
        (targets, "Same source", BLUE),
        (nontargets, "Different sources", ORANGE),
    ]:
        counts, edges = np.histogram(values.astype(float, copy=False), bins, span)
        shares = 100 * counts / len(values)
        unseen = 1 - counts.sum() / len(values)
        label = f"{name} ({len(values):,}" + (f"; {unseen:.0%} further out)" if unseen >= 0.01 else ")")
        ax.stairs(shares, edges, fill=True, alpha=0.55, color=color, label=label)
        if unseen > 0.5:
            ax.set_yscale("log")
            ax.yaxis.set_major_formatter("{x:g}")
    ax.margins(y=0.2)
    finish(ax, score_label, "Share of the class's trials (%)")


def tippett(
    ax: Axes,
    scores: ArrayLike,
    is_target: ArrayLike,
    *,
    is_llr: bool = True,
    bounds: tuple[float, float] | None = None,
) -> None:
    targets, nontargets = _by_class(scores, is_target)
    span = _bulk_range(targets, nontargets)
    for values, name, color in [
        (targets, "Same source", BLUE),
        (nontargets, "Different sources", ORANGE),
    ]:
        counts, edges = np.histogram(values.astype(float, copy=False), _CURVE_POINTS, span)
        at_least = np.count_nonzero(values >= span[0]) - np.r_[0, np.cumsum(counts)]
        ax.plot(
            edges / np.log(10) if is_llr else edges, 100 * at_least / len(values), color=color, label=name
        )
    if is_llr and span[0] < 0 < span[1]:
        ax.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    if bounds is not None:
        ax.axvspan(*np.divide(bounds, np.log(10)), color="0.88", zorder=0, label="Within the bounds")
    finish(ax, "log₁₀ likelihood ratio" if is_llr else "Score", "Trials at or above this value (%)")


def ece(ax: Axes, evaluation: Any) -> None:
    log10_odds = np.linspace(-3, 3, 25)
    actual, calibrated, neutral = evaluation.ece(log10_odds * np.log(10))
    ax.plot(
        log10_odds, actual, color=ORANGE, label="These scores" + " (infinite)" * bool(np.isinf(actual).any())
    )
    ax.plot(log10_odds, calibrated, color=BLUE, linestyle="--", label="If perfectly calibrated")
    ax.plot(log10_odds, neutral, color=GREY, linestyle=":", label="No evidence (ratio 1)")
    highest = np.max(actual, initial=1, where=np.isfinite(actual))
    if highest > 3:
        # Badly calibrated scores would flatten the two reference curves, which never pass 1.
        ax.set_yscale("symlog", linthresh=1)
        ax.yaxis.set_major_formatter("{x:g}")
    top = (6 if highest > 3 else 1.35) * highest
    # A good system's curves would lie flat on the axis, so the neutral one may leave the plot.
    ax.set_ylim(0, 1.8 * actual.max() if 0 < actual.max() < 0.25 else top)
    finish(ax, "Prior log₁₀ odds of the same source", "Empirical cross-entropy (bits)")


def pav(ax: Axes, evaluation: Any) -> None:
    lowest, highest, ratios = (values / np.log(10) for values in _core.pav_map(evaluation._core))
    mixed = np.isfinite(ratios)
    shown = np.r_[ratios[mixed], np.array(evaluation.bounds) / np.log(10), -1, 1]
    scores = np.r_[lowest[mixed], highest[mixed]]
    # Wild scores would squeeze the steps, so those that overstate tenfold are out of view.
    shown = np.r_[shown, scores.clip(10 * shown.min(), 10 * shown.max())]
    low, high = shown.min() - 0.1 * np.ptp(shown), shown.max() + 0.1 * np.ptp(shown)
    ends = np.column_stack([lowest, highest]).clip(low - 1, high + 1)
    ax.plot(ends[mixed].ravel(), ratios[mixed].repeat(2), color=ORANGE, label="These scores")
    for position, i in enumerate(np.flatnonzero(~mixed)):
        label = None if position else "One class only (infinite)"
        edge = np.full(2, high if ratios[i] > 0 else low)
        ax.plot(ends[i].clip(low, high), edge, "o-", color=BLUE, markersize=3, clip_on=False, label=label)
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8, linestyle=":", label="Perfect calibration")
    ax.set(xlim=(low, high), ylim=(low, high))
    finish(ax, "log₁₀ likelihood ratio as given", "log₁₀ likelihood ratio that the trials show")


def cmc(ax: Axes, identification: Any, label: str | None = None) -> None:
    ranks = np.unique(np.geomspace(1, identification.max_rank, _CURVE_POINTS).round().astype(int))
    rates = [100 * identification.rank(rank) for rank in ranks]
    ax.plot(ranks, rates, marker="o" if len(ranks) <= 30 else "", markersize=4, label=_listed(label))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    finish(ax, "Rank", "Enrolled probes found (%)")
