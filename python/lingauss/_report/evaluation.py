"""The report on scored trials or on searches, of one system or several."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from .._assessment import LEVEL, Search, System, Table, tables_of
from .._data.paths import file_names
from . import figures
from .page import Page

#: Its start, after which a line must not break.
_INTERVAL = re.compile(r"(\[[\d.]+%?,) ")
#: More lines than there are colours cannot be told apart.
_MOST_CURVES = 10
#: A legend with longer names would cover its plot.
_LONGEST_LABEL = 32


def _add_table(page: Page, table: Table, remark: str) -> None:
    rows = [[_INTERVAL.sub("\\1\N{NO-BREAK SPACE}", cell) for cell in row] for row in table.rows]
    if table.meanings:
        rows = [[*row, meaning] for row, meaning in zip(rows, table.meanings, strict=True)]
        page.grid(table.heading, [*(table.header or ["", "value"]), "meaning"], rows, remark)
    else:
        page.grid(table.heading, table.header, rows, remark)


def _overlay(figure: Any, results: Mapping[str, Any], ax: Axes) -> None:
    for name, result in results.items():
        short = name if len(name) <= _LONGEST_LABEL else "…" + name[1 - _LONGEST_LABEL :]
        figure(ax, result, short if len(results) > 1 else None)


def _plot_det(page: Page, heading: str, evaluations: Mapping[str, Any]) -> None:
    caption = (
        "The two errors at every threshold. Nearer the lower left is better. The dot is the EER, which is "
        "taken on the curve's convex hull and so may lie just below it."
    )
    if len(evaluations) > _MOST_CURVES:
        caption += f" These are the first {_MOST_CURVES} of {len(evaluations)}."
    page.plot(
        heading, caption, partial(_overlay, figures.det, dict(list(evaluations.items())[:_MOST_CURVES]))
    )


def _plot_system(page: Page, system: System, suffix: str) -> None:
    trials, is_llr, evaluation = (system.scores, system.is_target), system.is_llr, system.figures.evaluation
    if conditions := {each.name: each.figures.evaluation for each in system.conditions if each.figures}:
        _plot_det(page, f"DET by condition{suffix}", conditions)
    page.plot(
        f"Score histograms{suffix}",
        "Errors come from where the two overlap. Scores far from there may be out of view.",
        lambda ax: figures.score_histograms(ax, *trials, figures.LLR_LABEL if is_llr else "Score"),
    )
    page.plot(
        f"Tippett plot{suffix}",
        "Different-source trials above 0 and same-source trials below 0 are misleading evidence. "
        "Ratios outside the shaded band are beyond the bounds."
        if is_llr
        else "The share of each kind of trial that a threshold accepts.",
        lambda ax: figures.tippett(ax, *trials, is_llr=is_llr, bounds=evaluation.bounds if is_llr else None),
    )
    if not is_llr:
        return
    page.plot(
        f"Calibration (ECE){suffix}",
        "The uncertainty left after seeing a score; lower is better. The solid line should lie near the "
        "dashed one, and below the dotted one, whose peak is 1. At 0 its height is Cllr.",
        lambda ax: figures.ece(ax, evaluation),
    )
    page.plot(
        f"Calibration (PAV){suffix}",
        "The steps should follow the diagonal. Where they lie nearer to 0 than it does, the ratios overstate "
        "the evidence.",
        lambda ax: figures.pav(ax, evaluation),
    )


def describe_systems(page: Page, systems: Sequence[System]) -> None:
    for system in systems:
        scores = f"The scores of {system.name}" if len(systems) > 1 else "These scores"
        if not system.is_llr:
            kind = (
                "normalised" if system.figures.request.higher_is_same else "distances (negated in the plots)"
            )
            page.note(
                f"{scores} are {kind}, so they are not likelihood ratios. The figures and plots of "
                "calibration do not apply, and are left out."
            )
        elif system.figures.evaluation.cllr > 1:
            page.note(
                f"{scores} have a Cllr above 1: taken as likelihood ratios, they do worse than no evidence. "
                "Calibrate them before reporting them."
            )
    remark = f"In brackets are {LEVEL:.0%} intervals, from resampling sources."
    for table in tables_of(systems, for_report=True):
        _add_table(page, table, remark if systems[0].figures.bootstrap else "")
    _plot_det(page, "DET curve", {system.name: system.figures.evaluation for system in systems})
    for system in systems:
        _plot_system(page, system, f": {system.name}" if len(systems) > 1 else "")


def _describe_searches(page: Page, searches: Sequence[Search]) -> None:
    for table in tables_of(searches):
        _add_table(page, table, "These rates hold for a gallery of this size, and fall as it grows.")
    page.plot(
        "Cumulative match characteristic",
        "How far down its list of matches a probe's own source is found.",
        partial(_overlay, figures.cmc, {search.name: search.identification for search in searches}),
    )


def evaluation_report(path: str, results: Sequence[System | Search]) -> None:
    names = [file_names(result.name) for result in results]
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
    results = [replace(result, name=name) for result, name in zip(results, names, strict=True)]
    searches = [result for result in results if isinstance(result, Search)]
    title = "Evaluation of a search" if searches else "Evaluation of scores"
    page = Page(title, ", ".join(names))
    for result in results:
        for caution in result.cautions:
            page.note(f"{result.name}: {caution}" if len(results) > 1 else caution)
    if searches:
        _describe_searches(page, searches)
    else:
        describe_systems(page, [result for result in results if isinstance(result, System)])
    page.save(path)
