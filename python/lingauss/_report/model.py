"""The report on a fitted model."""

import math
from typing import Any

from .. import _core
from .._bridge.fitting import unconverged_message
from .._data.paths import file_names
from . import model_figures
from .components import describe_latent
from .filling import describe_imputer
from .page import Page

_TITLES = {
    "JointBayesian": "Joint Bayesian model",
    "Verifier": "Verifier",
    "PPCA": "Probabilistic PCA",
    "FactorAnalysis": "Factor analysis",
    "BayesianPCA": "Bayesian PCA",
    "MixturePPCA": "Mixture of PPCA",
}
_CHOICES = {
    "standardize": ("Standardise", "Each column to unit variance."),
    "warp": ("Warp", "Logarithms of positive columns, or ranks as normal scores."),
    "kernel_features": ("Kernel features", "Appended to each row, with a model of their own."),
    "length_norm": ("Length scaling", "Each row to the same length."),
    "n_components": ("Components", "Kept before the model is fitted."),
    "within_shrinkage": ("Within shrinkage", "From 0, as fitted, to 1, alike in all directions."),
    "between_shrinkage": ("Between shrinkage", "Toward {target}."),
    "rescale": ("Rescaling", "Of each vector in the model's basis."),
}


def _in_words(choice: Any) -> str:
    if choice is None or isinstance(choice, bool):
        return "yes" if choice else "no"
    if isinstance(choice, str):
        return "yes, with long tails drawn in" if choice == "soft" else choice
    return f"{choice:g}"


def _as_range(bounds: tuple[float, float] | None) -> str:
    return (
        "unknown"
        if bounds is None
        else "{:.2f} to {:.2f}".format(*(bound / math.log(10) for bound in bounds))
    )


def _fit_rows(saved: _core.SavedModel) -> list[tuple[str, ...]]:
    summary = saved.summary
    rows: list[tuple[str, ...]] = [("Columns", f"{saved.model.columns:,}")]
    counts = {"Training rows": summary.rows, "Training identities": summary.identities}
    rows += [(name, f"{count:,}") for name, count in counts.items() if count]
    if math.isfinite(summary.log_likelihood):
        rows.append(("Log-likelihood", f"{summary.log_likelihood:,.2f}", "Of the observed training cells."))
    if summary.iterations > 1:
        rows.append(
            ("Steps", f"{summary.iterations:,}", "Converged." if summary.converged else "Not converged.")
        )
    return rows


def _describe_selection(page: Page, selection: _core.Selection) -> None:
    choices = selection.choices
    target = "the identity matrix" if choices["between_target"] == "identity" else "the total covariance"
    # An option that has no entry of its own is still shown.
    others = {name: (name.replace("_", " ").capitalize(), "") for name in choices if name not in _CHOICES}
    del others["between_target"]
    page.table(
        "What was chosen",
        [
            (heading, _in_words(choices[name]), meaning.format(target=target))
            for name, (heading, meaning) in (_CHOICES | others).items()
        ],
    )


def _describe_trials(
    page: Page, fitted: str, trials: _core.TrialFigures | None, held_out: _core.HeldOutFigures | None = None
) -> None:
    advice = "The calibration was fitted to these, so new trials may do worse."
    cllr = [("Cllr", f"{trials.cllr:.3f}", f"0 is perfect, 1 useless. {advice}")] if trials else []
    if trials and not trials.identities:
        heading = f"{fitted} on {trials.targets:,} targets and {trials.nontargets:,} non-targets"
        page.table(heading, [("EER", f"{trials.eer:.2%}", ""), cllr.pop()])
    if held_out:
        page.table(
            f"On {held_out.identities:,} held-out identities",
            [
                ("EER", f"{held_out.eer:.2%}", "The choices were made on these, so new data may do worse."),
                ("EER of cosine scoring", f"{held_out.cosine_eer:.2%}", "On the same trials."),
                *cllr,
            ],
        )


def _describe_verifier(page: Page, saved: _core.SavedModel) -> None:
    verifier = saved.verifier()
    slope, offset = verifier.calibration.line
    calibration = f"{slope:.4g} × {'curved ' * bool(verifier.calibration.curve)}raw score {'−' if offset < 0 else '+'} {abs(offset):.4g}"
    stages = ", ".join(stage.replace("_", " ") for stage in verifier.stages)
    page.table(
        "Model",
        [
            *_fit_rows(saved),
            ("Directions", f"{verifier.model.rank:,}", "In which identities differ."),
            ("Stages", stages or "none", "Applied to a row before it is scored."),
            (
                "Calibration",
                "none" if (slope, offset) == (1, 0) else calibration,
                "Gives the log-likelihood ratio.",
            ),
            (
                "Bounds (log₁₀)",
                _as_range(verifier.calibration.bounds),
                "Its calibration's trials support no ratio beyond them.",
            ),
            (
                "Session correlation",
                f"{verifier.session_correlation:.2f}",
                "What the samples of one session share.",
            ),
        ],
    )
    if saved.selection is not None:
        _describe_selection(page, saved.selection)
    _describe_trials(page, "Recalibrated", verifier.calibration.validation, verifier.held_out)
    page.plot(
        "Spectrum",
        "How well each direction tells identities apart. Those above the dotted line count the most.",
        lambda ax: model_figures.spectrum(ax, saved),
    )


def _describe_mixture(page: Page, saved: _core.SavedModel, model: _core.Mixture) -> None:
    page.table("Model", [*_fit_rows(saved), ("Components", str(model.rank), "In each cluster.")])
    pairs = enumerate(zip(model.weights, model.clusters, strict=True), 1)
    page.table(
        "Clusters",
        [
            (
                f"Cluster {k}",
                f"{weight:.1%} of the rows",
                f"Its components explain {own.standardized()[2].sum():.1%}.",
            )
            for k, (weight, own) in pairs
        ],
    )


def _describe_calibrator(page: Page, model: _core.Calibrator, trials: int) -> None:
    rows: list[tuple[str, ...]] = [("Training trials", f"{trials:,}")]
    for j, weight in enumerate(model.weights):
        is_system = j < model.systems
        curve = model.curves[j] if is_system else None
        name = f"system {j + 1}" if is_system else f"side information {j - model.systems + 1}"
        meaning = "After a curve with the centre {:.4g} and the width {:.4g}.".format(*curve) if curve else ""
        rows.append((f"Weight of {name}", f"{weight:.4g}", meaning))
    bounds = _as_range(model.calibration.bounds)
    rows.append(
        ("Offset", f"{model.calibration.line[1]:.4g}", "Added to give the natural-log likelihood ratio.")
    )
    page.table(
        "Model", [*rows, ("Bounds (log₁₀)", bounds, "The training trials support no ratio beyond them.")]
    )
    _describe_trials(page, "Fitted", model.calibration.validation)


def model_report(path: str, saved: _core.SavedModel, source: str = "") -> None:
    """`source` is the model's file."""
    page = Page(_TITLES.get(saved.estimator, saved.estimator), file_names(source))
    if not saved.summary.converged:
        page.note(unconverged_message(saved))
    for warning in saved.summary.warnings:
        page.note(warning)
    if isinstance(saved.model, _core.LowRankGaussian):
        describe_latent(page, saved, _fit_rows(saved))
    elif isinstance(saved.model, _core.Mixture):
        _describe_mixture(page, saved, saved.model)
    elif isinstance(saved.model, _core.Imputer):
        page.table("Model", _fit_rows(saved))
        describe_imputer(page, saved)
    elif isinstance(saved.model, _core.Calibrator):
        _describe_calibrator(page, saved.model, saved.summary.rows)
    else:
        _describe_verifier(page, saved)
    if len(saved.summary.log_likelihood_history) > 2:
        caption = "The curve is level at its end if the fit has converged."
        page.plot("Convergence", caption, lambda ax: model_figures.convergence(ax, saved))
    page.save(path)
