"""The report on a set of scored trials."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from . import figures
from .page import Page


def evaluation_report(
    path: str,
    scores: ArrayLike,
    is_target: ArrayLike,
    evaluation: Any,
    *,
    source: str,
    p_target: float = 0.01,
    is_llr: bool = True,
    operating_points: Mapping[float, tuple[float, float]] | None = None,
) -> None:
    """`operating_points` gives, for a false-accept rate, the true-accept rate and the threshold."""
    trials = f"{evaluation.n_targets:,} same-source and {evaluation.n_nontargets:,} different-source trials"
    page = Page("Evaluation of scores", f"{source}: {trials}.")
    if not is_llr:
        page.note(
            "These scores are normalised, so they are not likelihood ratios. "
            "Actual DCF, Cllr and the calibration plot do not apply, and are left out."
        )
    elif evaluation.cllr > 1:
        page.note(
            "Cllr is above 1: taken as likelihood ratios, these scores do worse than no evidence. "
            "Calibrate them before reporting them."
        )

    rows = [
        ("EER", f"{100 * evaluation.eer:.3f}%", "The error rate where misses equal false alarms."),
        (
            "Minimum DCF",
            f"{evaluation.min_dcf:.4f}",
            f"The cost at the best threshold, for a prior of {p_target:g}. 0 is perfect, 1 useless.",
        ),
    ]
    if is_llr:
        rows += [
            ("Actual DCF", f"{evaluation.act_dcf:.4f}", "That cost at the threshold that the prior implies."),
            (
                "Cllr",
                f"{evaluation.cllr:.4f}",
                "The cost of the ratios as they stand. 0 is perfect, 1 useless.",
            ),
        ]
    rows.append(
        ("Minimum Cllr", f"{evaluation.min_cllr:.4f}", "Cllr if the scores were perfectly calibrated.")
    )
    for far, (tar, threshold) in (operating_points or {}).items():
        meaning = f"Same-source trials accepted at that false-alarm rate. The threshold is {threshold:.6g}."
        rows.append((f"TAR at FAR {100 * far:g}%", f"{100 * tar:.3f}%", meaning))
    page.table("Figures", rows)

    page.plot(
        "DET curve",
        "The two errors at every threshold. Nearer the lower left is better. The dot is the EER, which is "
        "taken on the curve's convex hull and so may lie just below it.",
        lambda ax: figures.det(ax, evaluation),
    )
    page.plot(
        "Score histograms",
        "Errors come from where the two overlap. Scores far from there may be out of view.",
        lambda ax: figures.score_histograms(ax, scores, is_target, figures.LLR_LABEL if is_llr else "Score"),
    )
    page.plot(
        "Tippett plot",
        "Different-source trials above 0 and same-source trials below 0 are misleading evidence."
        if is_llr
        else "The share of each kind of trial that a threshold accepts.",
        lambda ax: figures.tippett(ax, scores, is_target, is_llr=is_llr),
    )
    if is_llr:
        page.plot(
            "Calibration (ECE)",
            "The uncertainty left after seeing a score; lower is better. The solid line should lie near the "
            "dashed one, and below the dotted one. At 0 its height is Cllr.",
            lambda ax: figures.ece(ax, evaluation),
        )
    page.save(path)
