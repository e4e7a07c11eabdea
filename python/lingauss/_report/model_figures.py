"""The plots of a saved model. Their size does not grow with the number of columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .. import _core
from .figures import BLUE, GREY, Array, finish

MOST_NAMES = 40


def short_name(name: str) -> str:
    printable = "".join(c if c.isprintable() else " " for c in str(name))
    return printable if len(printable) <= 28 else f"{printable[:16]}…{printable[-11:]}"


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    labels = list(map(short_name, names))
    ax.set_yticks(range(len(labels)), labels, parse_math=False, usetex=False, fontsize="small")


def by_rank(ax: Axes, values: Array, first: int = 1, **style: Any) -> None:
    ax.plot(
        np.arange(len(values)) + first, values, marker="o" if len(values) <= 60 else "", markersize=4, **style
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def say(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, text, ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()


def spectrum(ax: Axes, saved: _core.SavedModel) -> None:
    if not isinstance(saved.model, _core.Verifier | _core.JointBayesian):
        raise ValueError(f"this plot is of a Verifier or JointBayesian, not a {saved.estimator}")
    ratios = saved.verifier().model.between_variances
    ratios = np.sort(ratios[ratios > 1e-6 * ratios.max(initial=0)])[::-1]
    if not len(ratios):
        say(ax, "No direction separates the identities.")
        return
    by_rank(ax, ratios, color=BLUE)
    ax.axhline(1, color=GREY, linestyle=":", label="As much within as between")
    ax.set_yscale("log")
    ax.yaxis.set_major_formatter("{x:g}")
    finish(ax, "Direction", "Variance between ÷ within identities")


def convergence(ax: Axes, saved: _core.SavedModel) -> None:
    history = np.array(saved.summary.log_likelihood_history)
    objective = "Variational bound" if saved.estimator == "BayesianPCA" else "Log-likelihood"
    if len(history) < 2:
        say(ax, "The fit took a single step.")
        return
    by_rank(ax, history, color=BLUE)
    ax.ticklabel_format(axis="y", useOffset=False)
    finish(ax, "Step", objective)
