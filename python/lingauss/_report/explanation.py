"""One comparison on one printed page, for a reader with no statistics."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from .. import __version__
from .._bridge.case import Case, CaseSide, p_value_text, ratio_text
from .._bridge.explanation import Explanation
from .._bridge.validating import ValidationRecord
from .._data.paths import file_names
from .figures import BLUE, ORANGE, finish
from .page import Page

_LONGEST_NAME = 28
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def _ratio(score: float) -> str:
    number, _, power = ratio_text(score).partition("^")
    return number + power.translate(_RAISED)


def _reported(found: Explanation) -> float:
    return found.score if found.bounded_score is None else found.bounded_score


def _finding(found: Explanation) -> str:
    score = _reported(found)
    times = _ratio(abs(score))
    if times == "1":
        return "The measurements are about as probable under either hypothesis. They support neither."
    likelier, other = ("the same source", "different sources")[:: 1 if score > 0 else -1]
    return (
        f"The measurements are about {times} times more probable if the samples have {likelier} "
        f"than if they have {other}."
    )


def _bounding(found: Explanation) -> str:
    if found.bounded_score is None:
        return "The model has no record of tests on known sources, so nothing shows that it can support this figure."
    if found.bounded_score == found.score:
        return "That is within what the model's tests on known sources can support."
    return "The model's own figure is more extreme, but this is the most that its tests on known sources can support."


def _groups(case: Case) -> list[tuple[str, str, str]]:
    def row(number: int, group: Explanation) -> tuple[str, str, str]:
        ratio = _ratio(_reported(group))
        favoured = (
            "neither" if ratio == "1" else "the same source" if group.score > 0 else "different sources"
        )
        return f"Group {number}", ratio, f"Favours {favoured}. Samples: {case.keys_of(group)}."

    return [row(*each) for each in enumerate(case.groups, 1)]


def _checks(role: str, side: CaseSide) -> list[tuple[str, str, str]]:
    if math.isnan(side.homogeneity):
        alike = "Cannot be checked", "It takes two samples with a measurement in common."
    else:
        alike = (
            f"{'No' if side.checks.is_mixed else 'Yes'} (p {p_value_text(side.homogeneity)})",
            "At most the share p of sets from one source differ so much among themselves.",
        )
    return [
        (f"{role}: one source?", *alike),
        (
            f"{role}: ordinary?",
            f"{'No' if side.checks.is_atypical else 'Yes'} (p {p_value_text(side.p_values.min())})",
            "The share p of the population is more unusual than its most unusual sample.",
        ),
    ]


def _reasons(found: Explanation) -> list[tuple[str, str, str]]:
    return [
        (
            "Similarity",
            _ratio(found.similarity),
            "How well the known source accounts for the questioned samples. At best, 1.",
        ),
        (
            "Typicality",
            _ratio(found.typicality),
            "How well a random source does. A match of something rare counts for more.",
        ),
        ("Raw ratio", _ratio(found.raw_score), "Similarity divided by typicality."),
        (
            "Calibrated ratio",
            _ratio(found.score),
            "The raw ratio, corrected by the tests on known sources.",
        ),
    ]


def _model_rows(case: Case) -> list[tuple[str, str, str]]:
    rows = []
    if case.training.rows:
        rows.append(
            (
                "Population",
                f"{case.training.identities:,} sources",
                f"The model learned from {case.training.rows:,} samples of them.",
            )
        )
    validation, tested = case.found.validation, case.found.cross_validation
    if figures := tested or validation:
        trials = ValidationRecord(**tested).trials if tested else figures["source"]
        rows += [
            (
                "Equal error rate",
                f"{figures['eer']:.2%}",
                f"Of wrong matches and of missed ones, in tests on {trials}.",
            ),
            (
                "Cost of the ratios (Cllr)",
                f"{figures['cllr']:.3f}",
                "In the same tests. 0 is perfect, and 1 is useless.",
            ),
        ]
    if validation and (bounds := validation["bounds"]):
        span = " and ".join(map(_ratio, bounds))
        rows.append(
            ("Bounds", span, f"The most extreme ratios that {validation['source']} can support (ELUB).")
        )
    rows.append(("File", file_names(case.model), f"SHA-256 {case.found.model_checksum}"))
    if tested:
        rows.append(
            ("Validated", "Yes", "The validation report that gives this SHA-256 is of this very model.")
        )
    return rows


def _draw_contributions(ax: Axes, largest: list[tuple[str, float]]) -> None:
    added = [value / math.log(10) for _, value in largest]
    names = [name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…" for name, _ in largest]
    ax.bar(range(len(added)), added, color=[BLUE if value > 0 else ORANGE for value in added])
    ax.axhline(0, color="black", linewidth=0.8)
    slant: dict[str, Any] = (
        {"rotation": 25, "ha": "right", "rotation_mode": "anchor"} if max(map(len, names)) > 8 else {}
    )
    ax.set_xticks(range(len(names)), names, parse_math=False, **slant)
    finish(ax, "", "Powers of ten")


def explanation_report(path: str, case: Case, heading: Sequence[tuple[str, str]]) -> None:
    known, questioned, groups = case.enroll, case.test, case.groups
    is_split = len(groups) > 1
    of_first = ", for group 1" * is_split
    page = Page(
        f"Comparison of “{known.name}” (known) with “{questioned.name}” (questioned)",
        f"Known: {known.size} in {known.files}. "
        f"Questioned: {questioned.size} in {questioned.files}. Made by lingauss {__version__}.",
        heading,
        is_sheet=True,
    )
    page.section(
        "The two hypotheses",
        "Same source: the questioned samples come from the source of the known samples.",
        "Different sources: they come from another source, picked at random from the population that the model "
        "learned from.",
    )
    page.section("The result")
    page.finding(
        (
            f"The questioned samples differ too much for one source, so {len(groups)} groups of them were compared. "
            f"Group 1 has {len(groups[0].rows):,} of the {questioned.size}, and the highest ratio. "
        )
        * is_split
        + _finding(groups[0])
        + (" Do not rely on this until the warnings below are resolved." if case.open_warnings else "")
    )
    page.section(
        None,
        f"{_bounding(groups[0])} This likelihood ratio is the weight of the measurements alone. It is not the probability "
        "that the source is the same, which depends on all the other evidence in the case."
        + " The more groups are compared, the likelier it is that one matches by chance."
        * is_split,
    )
    for message in case.open_warnings:
        page.note(message)
    if is_split:
        page.table("The groups, and their ratios", _groups(case))
    page.table(
        f"Checks on the samples (a p under about {known.checks.level} is a warning)",
        [*_checks("Known", known), *_checks("Questioned", questioned)],
    )
    page.table(f"Where the ratio comes from{of_first}", _reasons(groups[0]))
    page.table("The model", _model_rows(case))
    if largest := case.largest_contributions():
        some = (
            f" These are the {len(largest)} largest of {len(case.columns):,}."
            if len(largest) < len(case.columns)
            else ""
        )
        page.plot(
            f"What each measurement adds{of_first}",
            "The change in the calibrated ratio when that measurement is added to all the others. Upward bars "
            f"favour the same source, and 1 is a factor of ten. Measurements overlap, so the bars do not add up to the ratio.{some}",
            lambda ax: _draw_contributions(ax, largest),
            height=1.7,
        )
    page.save(path)
