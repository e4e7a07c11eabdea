"""The report of `lingauss validate`, for an assessor."""

import math
from collections.abc import Sequence
from datetime import datetime

from .. import __version__
from .._assessment import LEVEL, Study
from .._bridge.case import ratio_text
from .._data.paths import file_names
from .evaluation import describe_systems
from .page import Page

_MOST_COLUMNS = 30


def _finding(study: Study) -> str:
    figures = study.system.figures
    low, high = map(ratio_text, figures.evaluation.bounds)
    brackets = f" In brackets are {LEVEL:.0%} intervals." if figures.bootstrap else ""
    return (
        f"On sources that the method had not seen, the equal error rate is {figures.cell('eer', '.2%')} and Cllr is "
        f"{figures.cell('cllr', '.3f')}. These trials support ratios from {low} to {high}.{brackets}"
    )


def _sets(count: int, size: int | None, mean: float) -> tuple[str, str]:
    rows = f"{size} row{'s' * (size != 1)}" if size else f"{mean:.3g} rows on average"
    return f"{count:,}", f"Each has {rows}."


def _design(study: Study) -> list[tuple[str, str, str]]:
    counts, record, evaluation = study.counts, study.record, study.system.figures.evaluation
    others = {
        "had too few rows for a trial, and served in training only": counts.sources
        - counts.tested
        - counts.copies,
        "had the very rows of another, and went with it": counts.copies,
    }
    split = (
        (f"{counts.across_sessions:,} sources", "These had several sessions, and none stood on both sides.")
        if study.has_sessions
        else ("No sessions given", "A source's earlier rows were known, and its later ones questioned.")
    )
    return [
        (
            "Sources in the trials",
            f"{counts.tested:,} of {counts.sources:,}",
            " ".join(f"{count:,} {why}." for why, count in others.items() if count),
        ),
        (
            "Folds",
            str(record.n_folds),
            f"Each held out about {math.ceil(counts.tested / record.n_folds):,} sources.",
        ),
        ("Known sets", *_sets(counts.known_sets, study.sizes[0], record.enroll_size)),
        ("Questioned sets", *_sets(counts.questioned_sets, study.sizes[1], record.test_size)),
        ("Split", *split),
        (
            "Same-source trials",
            f"{evaluation.n_targets:,}",
            "These are the targets. No row stood on both sides.",
        ),
        ("Different-source trials", f"{evaluation.n_nontargets:,}", "Both sources were of one fold."),
    ]


def _identification(study: Study) -> list[tuple[str, str, str]]:
    more = len(study.columns) - _MOST_COLUMNS
    columns = ", ".join(study.columns[:_MOST_COLUMNS]) + (f" and {more:,} more" if more > 0 else "")
    options = ", ".join(f"{name} = {value}" for name, value in study.options.items())
    model = (
        (
            file_names(study.model),
            f"SHA-256 {study.model_checksum}. It is the same method, fitted to all the rows.",
        )
        if study.model
        else ("None was saved", "The figures hold for the same method, fitted to all the rows.")
    )
    return [
        *(("File", name, f"SHA-256 {checksum}") for name, checksum in study.file_checksums),
        ("Data as read", f"{study.n_rows:,} rows", f"SHA-256 {study.record.data_checksum}"),
        ("Columns", "", columns),
        (
            "Method",
            "Verifier",
            f"With {options}, and otherwise its defaults." if options else "With its defaults.",
        ),
        ("Model", *model),
    ]


def validation_report(path: str, study: Study, heading: Sequence[tuple[str, str]]) -> None:
    page = Page(
        f"Validation on {study.record.data}",
        f"Made by lingauss {__version__} on {datetime.now().astimezone():%Y-%m-%d}.",
        heading,
    )
    page.finding(_finding(study))
    for caution in study.system.cautions:
        page.note(caution)
    page.section(
        "The design of the trials",
        "The sources were dealt at random into folds. For each fold, the whole method was fitted anew without that "
        "fold's sources: its choices, its model and its calibration. It then compared known with questioned sets of "
        "those sources. The figures hold for sets of these sizes, measured as these were, from this population.",
    )
    page.table(None, _design(study))
    page.table("The data and the method", _identification(study))
    if study.warnings_of_fits:
        page.section("What the fits reported")
        for warning in study.warnings_of_fits:
            page.text(warning)
    describe_systems(page, [study.system])
    page.save(path)
