"""What reports say of a PCA or a factor analysis: the model, and the scores of some rows."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._bridge.fit_statistics import fit_statistics_of
from .._data.paths import file_names
from . import component_figures
from .component_figures import component_noun, latent_in
from .figures import Array
from .model_figures import MOST_NAMES
from .page import Page

#: A larger table of loadings is no longer read, and `info --loadings` writes it.
_MOST_TABLE_ROWS, _MOST_TABLE_COLUMNS = 120, 12
_MOST_POINTS = 20_000


def _describe_fit(page: Page, model: _core.LowRankGaussian) -> None:
    if (fit := fit_statistics_of(model)) is None:
        return
    p_value = "" if math.isnan(fit.p_value) else f", and p = {fit.p_value:.3g}"
    figures = [
        ("RMSEA", fit.rmsea, "The misfit for each degree of freedom. Under 0.06 is usually called good."),
        ("TLI", fit.tli, "0 for uncorrelated columns, and 1 for a perfect fit. Over 0.95 is called good."),
        ("KMO", fit.kmo, "How well the columns suit a factor analysis. Under 0.5 they do not."),
    ]
    page.table(
        "Fit",
        [
            ("χ²", f"{fit.chi_square:,.2f}", f"With {fit.df:,} degrees of freedom{p_value}."),
            *((name, f"{value:.3f}", meaning) for name, value, meaning in figures if not math.isnan(value)),
        ],
    )


def _tabulate_loadings(page: Page, saved: _core.SavedModel, names: Sequence[str]) -> None:
    model = latent_in(saved)
    loadings, communalities, shares = model.standardized()
    header = ["", *(f"{component_noun(saved)} {k + 1}" for k in range(model.rank))]
    rows = [
        [name, *(f"{value:z.2f}" for value in (*own, communality))]
        for name, own, communality in zip(names, loadings, communalities, strict=True)
    ]
    rows.append(["Share of the variance", *(f"{share:.1%}" for share in (*shares, shares.sum()))])
    is_oblique = np.triu(model.factor_correlations, 1).any()
    meaning = "the pattern of correlated factors" if is_oblique else "correlations with the columns"
    remark = (
        f"The loadings are {meaning}. A communality is the share of a column's variance that is explained."
    )
    page.grid("Standardised loadings", [*header, "Communality"], rows, remark)
    if is_oblique:
        pairs = zip(header[1:], model.factor_correlations, strict=True)
        page.grid("Factor correlations", header, ([name, *(f"{r:z.2f}" for r in row)] for name, row in pairs))


def _plot_loadings(page: Page, saved: _core.SavedModel) -> None:
    is_curve = component_figures.wavelengths(saved) is not None
    where = (
        "the regions where its curve is far from 0" if is_curve else "the columns that are dark in its stripe"
    )
    page.plot(
        "Loadings",
        f"A {component_noun(saved).lower()} stands for {where}. Its overall sign means nothing.",
        lambda ax: component_figures.loadings(ax, saved),
        3.9 if is_curve else _height_for_names(saved),
    )


def _height_for_names(saved: _core.SavedModel) -> float:
    return max(3.9, 1 + 0.16 * min(saved.model.columns, MOST_NAMES))


def describe_latent(page: Page, saved: _core.SavedModel, fit_rows: Sequence[tuple[str, ...]]) -> None:
    model = latent_in(saved)
    names = saved.columns or [str(column) for column in range(model.columns)]
    units = "with each column scaled to variance 1" if model.is_standardized else "in the data's own units"
    rows = [
        *fit_rows,
        (f"{component_noun(saved)}s", str(model.rank), "Chosen by the fit." if model.ranks else ""),
        ("Standardised", "yes" if model.is_standardized else "no"),
        ("Variance explained", f"{model.standardized()[2].sum():.1%}", f"Of the total, {units}."),
    ]
    if model.deviation_scale > 1:
        rows.append(("Intervals widened", f"× {model.deviation_scale:.2f}", "To hold 95% of held-out cells."))
    if model.heywood_columns:
        heywood = ", ".join(names[column] for column in model.heywood_columns)
        rows.append(
            ("Heywood columns", heywood, "Their noise is at its floor, so a factor nearly copies them.")
        )
    page.table("Model", rows)
    _describe_fit(page, model)
    is_small = 0 < model.rank <= _MOST_TABLE_COLUMNS and model.columns <= _MOST_TABLE_ROWS
    if is_small and not component_figures.wavelengths(saved):
        _tabulate_loadings(page, saved, names)

    def plot(
        heading: str, caption: str, figure: Callable[[Any, _core.SavedModel], None], height: float = 3.9
    ) -> None:
        page.plot(heading, caption, lambda ax: figure(ax, saved), height)

    if model.rank:
        _plot_loadings(page, saved)
    caption = "The noisier a column, the less the others tell about it, and the less certain its imputation."
    height = _height_for_names(saved) if model.columns <= MOST_NAMES else 3.9
    plot("Noise by column", caption, component_figures.noise_by_column, height)
    if model.rank or len(model.eigenvalues):
        plot("Scree plot", "The model takes what it does not keep for noise.", component_figures.scree)
    if model.ranks:
        caption = "Higher is better, and a difference above 5 is strong. The scale is logarithmic below −10."
        plot("Evidence for each rank", caption, component_figures.evidence)


class ScoreRecord:
    """The first two scores of the rows that a command transforms. Of very many, it keeps every second, and so on."""

    def __init__(self, color_name: str | None) -> None:
        self.color_name = color_name
        self.rows = 0
        self.kept: list[tuple[list[float], str | None]] = []
        self._stride = 1

    def add(self, scores: Array, colors: _core.Keys | None) -> None:
        while (self.rows + len(scores)) > _MOST_POINTS * self._stride:
            self.kept, self._stride = self.kept[::2], 2 * self._stride
        for row in range(-self.rows % self._stride, len(scores), self._stride):
            self.kept.append((scores[row, :2].tolist(), colors[row] if colors else None))
        self.rows += len(scores)


def scores_report(path: str, saved: _core.SavedModel, record: ScoreRecord, sources: Sequence[str]) -> None:
    """`sources` are the model's file and the data's."""
    page = Page("Scores", file_names(*sources))
    points, colors = zip(*record.kept, strict=True)
    shown = f"{len(points):,} evenly spaced of " if len(points) < record.rows else ""
    page.plot(
        f"{shown}{record.rows:,} rows",
        f"{component_figures.LIMIT_LEVEL:.0%} of rows like the training rows lie within the dashed limit, if "
        "they are Gaussian. Many gaps draw a row toward 0.",
        lambda ax: component_figures.scores(
            ax, saved, np.array(points), colors if record.color_name else None, record.color_name or ""
        ),
    )
    _plot_loadings(page, saved)
    page.save(path)
