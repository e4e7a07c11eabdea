"""`lingauss info`."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..._bridge import reading, validating
from .._console import Model
from .transform import check_output, latent_in, write_loadings

if TYPE_CHECKING:
    from ... import _core

_SHOWN_VALUES = 8
#: The loadings of more columns are left to --loadings.
_MOST_PRINTED_COLUMNS, _MOST_LISTED_COLUMNS = 60, 10_000


def _trial_facts(trials: "_core.TrialFigures") -> dict[str, Any]:
    counts = {"n_targets": trials.targets, "n_nontargets": trials.nontargets}
    return counts | {"eer": trials.eer, "cllr": trials.cllr, "min_cllr": trials.min_cllr}


def _verification_facts(saved: "_core.SavedModel") -> dict[str, Any]:
    from ..._bridge.fitting import selection_of

    verifier = saved.verifier()
    facts: dict[str, Any] = {"n_identities": saved.summary.identities or None}
    if saved.estimator == "Verifier":
        facts |= {
            "stages": verifier.stages,
            "rescaling": verifier.rescaling.name,
            "calibration_": verifier.calibration.line,
            "curve": verifier.calibration.curve,
            "bounds_": verifier.calibration.bounds,
            "session_correlation_": verifier.session_correlation,
            "selection_": selection_of(saved),
        }
    if record := validating.ValidationRecord.of(saved):
        facts["validation"] = asdict(record)
    if (trials := verifier.calibration.validation) and not trials.identities:
        facts["recalibration"] = _trial_facts(trials)
    return facts | {"between_variances_": verifier.model.between_variances.tolist()}


def _table_facts(saved: "_core.SavedModel", model: "_core.LowRankGaussian") -> dict[str, Any]:
    from ..._bridge.fit_statistics import fit_statistics_of

    _, variances, shares = model.components()
    loadings, communalities, fitted_shares = model.standardized()
    statistics = fit_statistics_of(model)
    noise, limits = model.noise_variance.tolist(), model.detection_limits
    correlations = model.factor_correlations
    is_oblique = (correlations != 0).sum() > model.rank
    return {
        "n_components_": model.rank,
        "standardized_": model.is_standardized,
        "variance_shares_": fitted_shares.tolist(),
        "standardized_loadings_": loadings.tolist() if model.columns <= _MOST_LISTED_COLUMNS else None,
        "communalities_": communalities.tolist(),
        "eigenvalues_": model.eigenvalues.tolist(),
        "fit_statistics_": statistics
        and {name: None if math.isnan(x) else x for name, x in statistics._asdict().items()},
        "deviation_scale_": model.deviation_scale,
        "noise_variance_": noise[0]
        if saved.estimator != "FactorAnalysis" and len(set(noise)) == 1
        else noise,
        "explained_variance_": variances.tolist(),
        "explained_variance_ratio_": shares.tolist(),
        "heywood_columns_": [saved.columns[j] if saved.columns else j for j in model.heywood_columns],
        **({"factor_correlations_": correlations.tolist()} if is_oblique else {}),
        **(
            {}
            if limits is None
            else {"detection_limit_": [None if math.isnan(x) else x for x in limits.tolist()]}
        ),
        **({"detection_curve_": list(curve)} if (curve := model.detection_curve) else {}),
    }


def _own_facts(saved: "_core.SavedModel") -> dict[str, Any]:
    from ... import _core
    from ..._bridge.coding import TableCoding
    from ..._data.fill_record import imputer_selection

    model = saved.model
    if isinstance(model, _core.LowRankGaussian):
        return _table_facts(saved, model)
    if isinstance(model, _core.Mixture):
        return {
            "n_clusters_": len(model.weights),
            "n_components_": model.rank,
            "standardized_": model.clusters[0].is_standardized,
            "weights_": model.weights.tolist(),
        }
    if isinstance(model, _core.Imputer) and (coding := TableCoding.of(saved)):
        categories = {name: found.values for name, found in coding.categories.items()}
        return {
            "categories": categories,
            "passed_through": coding.passed,
            "selection_": imputer_selection(model, coding),
        }
    return _verification_facts(saved)


def _calibrator_facts(saved: "_core.SavedModel", model: "_core.Calibrator") -> dict[str, Any]:
    return {
        "estimator": saved.estimator,
        "parameters": json.loads(saved.options),
        "n_trials": saved.summary.rows,
        "n_systems": model.systems,
        "columns": saved.columns or None,
        "weights_": model.weights.tolist(),
        "offset_": model.calibration.line[1],
        "curves_": model.curves if any(model.curves) else None,
        "bounds_": model.calibration.bounds,
        "training_trials": (trials := model.calibration.validation) and _trial_facts(trials),
        "warnings": saved.summary.warnings,
    }


def _facts(saved: "_core.SavedModel") -> dict[str, Any]:
    """Keys that end in an underscore are the Python estimator's attributes."""
    from ..._core import Calibrator

    if isinstance(saved.model, Calibrator):
        return _calibrator_facts(saved, saved.model)
    summary = saved.summary
    parameters = json.loads(saved.options)
    parameters.pop(validating.KEY, None)
    was_fitted_here = summary.rows > 0
    read_as = parameters.pop(reading.KEY, {}) | {
        "missing": saved.schema.gap_words,
        "alleles": None,
        "samples": None,
    }
    return {
        "estimator": saved.estimator,
        "parameters": parameters,
        "reading": {name: value for name, value in read_as.items() if value} or None,
        "n_features_in_": saved.model.columns,
        "feature_names_in_": saved.columns or None,
        "n_samples": summary.rows or None,
        "n_iter_": summary.iterations if was_fitted_here else None,
        "converged_": summary.converged if was_fitted_here else None,
        "log_likelihood_": summary.log_likelihood if math.isfinite(summary.log_likelihood) else None,
        **_own_facts(saved),
        "warnings": summary.warnings,
    }


def _as_text(name: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        more = f", ... ({len(value)} in all)" if len(value) > _SHOWN_VALUES else ""
        return ", ".join(_as_text(name, item) for item in value[:_SHOWN_VALUES]) + more
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return (
            f"{value:.2%}" if name.endswith("eer") else f"{value:.4f}" if abs(value) > 1e3 else f"{value:.4g}"
        )
    return str(value)


def _print_facts(facts: dict[str, Any], indent: str = "", *, is_held_out: bool = True) -> None:
    from_held_out = {
        "eer": "held-out EER",
        "cosine_eer": "cosine's EER",
        "cllr": "held-out Cllr",
        "min_cllr": "held-out minCllr",
    }
    for name, value in facts.items():
        label = indent + from_held_out.get(name, name.rstrip("_"))
        label = label if is_held_out else label.replace("held-out ", "")
        if name in ("members", "column_errors") and indent:
            continue  # Too long for a terminal; --json and the report have them.
        if isinstance(value, dict) and value:
            print(label)
            _print_facts(value, indent + "  ", is_held_out=name == "selection_")
        elif name == "factor_correlations_" and len(value) <= _SHOWN_VALUES:
            for at, row in enumerate(value):
                print(f"{'' if at else label:25}", *(f"{each:z6.2f}" for each in row))
        elif value not in (None, [], {}):
            print(f"{label:26}{_as_text(name, value)}")


def _headline(facts: dict[str, Any]) -> Iterator[str]:
    """What it is, what it was fitted to and how well it did."""
    counts = {"n_trials": "trials", "n_samples": "rows", "n_identities": "identities"}
    fitted_to = " of ".join(f"{facts[key]:,} {noun}" for key, noun in counts.items() if facts.get(key))
    width = f" for {facts['n_features_in_']:,} columns" if "n_features_in_" in facts else ""
    yield f"{facts['estimator']}{width}, {f'fitted to {fitted_to}' if fitted_to else 'imported'}."
    chosen = facts.get("selection_") or {}
    if record := facts.get("validation"):
        yield f"In its validation on {record['data']}, the equal error rate is {record['eer']:.2%}."
    elif record := facts.get("recalibration"):
        yield f"On the trials that recalibrated it, the equal error rate is {record['eer']:.2%}."
    elif chosen.get("n_held_out_identities"):
        rates = f"{chosen['eer']:.2%}, against {chosen['cosine_eer']:.2%} for cosine scoring"
        yield f"On held-out identities, the equal error rate is {rates}."
    if chosen.get("error") and chosen.get("mean_error"):
        yield f"On held-out cells, its error is {chosen['error'] / chosen['mean_error']:.0%} of the column means'."
    if "variance_shares_" in facts:
        share, whose = sum(facts["variance_shares_"]), "standardised columns' " * facts["standardized_"]
        yield f"At rank {facts['n_components_']}, it explains {share:.1%} of the {whose}variance."
    if clusters := facts.get("n_clusters_"):
        yield f"It has {clusters} cluster{'s' * (clusters > 1)} of rank {facts['n_components_']}."
    if facts.get("converged_") is False:
        yield "The fit did not converge."
    yield from (f"Warning: {warning}" for warning in facts["warnings"])


def _print_loadings(facts: dict[str, Any]) -> None:
    rank, width = facts["n_components_"], facts["n_features_in_"]
    if not 0 < rank <= _SHOWN_VALUES or width > _MOST_PRINTED_COLUMNS:
        return
    names, shares = facts["feature_names_in_"] or map(str, range(width)), facts["variance_shares_"]
    print(f"\n{'standardised loadings':25}", *(f"{f'z{k + 1}':>6}" for k in range(rank)), " communality")
    for name, own, communality in zip(
        names, facts["standardized_loadings_"], facts["communalities_"], strict=True
    ):
        print(f"  {name[:23]:23}", *(f"{value:z6.2f}" for value in own), f"{communality:12.2f}")
    print(f"  {'share of the variance':23}", *(f"{share:6.1%}" for share in shares), f"{sum(shares):12.1%}")


def _describe(facts: dict[str, Any]) -> None:
    print(*_headline(facts), "", sep="\n")
    first, last = ("estimator", "selection_", "recalibration"), ("parameters", "reading")
    order = sorted(facts, key=lambda name: (name in last) - (name in first))
    _print_facts({name: facts[name] for name in order if name not in ("warnings", "standardized_loadings_")})
    if "standardized_loadings_" in facts:
        _print_loadings(facts)


def info(
    model: Model,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    loadings: Annotated[
        str | None,
        typer.Option(metavar="FILE", callback=check_output, help="Also write the standardised loadings."),
    ] = None,
    raw_loadings: Annotated[
        str | None,
        typer.Option(metavar="FILE", callback=check_output, help="The same, in the data's own units."),
    ] = None,
    report: Annotated[
        str | None, typer.Option(metavar="FILE.html", help="Also write a page of plots.")
    ] = None,
) -> None:
    """Describe a model: what was chosen, and how well it did."""
    from ... import _core

    saved = _core.load_model(model)
    if loadings is not None:
        write_loadings(loadings, latent_in(saved, model, "--loadings").standardized()[0], saved, model)
    if raw_loadings is not None:
        write_loadings(raw_loadings, latent_in(saved, model, "--raw-loadings").loadings, saved, model)
    if report is not None:
        from ..._report import model_report

        model_report(report, saved, model)
    if "-" in (loadings, raw_loadings, report):
        return
    facts = _facts(saved)
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        _describe(facts)
