"""From an estimator's parameters to its C++ fit. The command line shares this, so it needs no scikit-learn."""

import json
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core
from .parameters import AUTO, flag, is_auto, one_of, real_number, seed_of, whole_number

Parameters = Mapping[str, Any]

STANDARDIZATIONS = {
    False: _core.Standardization.none,
    True: _core.Standardization.scale,
    "soft": _core.Standardization.soften,
}
RESCALINGS = {False: _core.Rescaling.none, True: _core.Rescaling.weighted, "kaldi": _core.Rescaling.kaldi}
_ALL_COMPONENTS = 2**31 - 1


def _fit_joint_bayesian(data: Any, parameters: Parameters, execution: Any) -> tuple[Any, ...]:
    max_iter = parameters["max_iter"]
    return _core.fit_joint_bayesian(
        data,
        one_of("method", parameters["method"], _core.JointBayesianMethod.__members__),
        real_number("tol", parameters["tol"], 0, np.inf),
        None if max_iter is None else whole_number("max_iter", max_iter, 1),
        execution,
    )


def _fit_verifier(data: Any, parameters: Parameters, execution: Any) -> tuple[Any, ...]:
    def choice(name: str, meanings: Mapping[Any, Any]) -> Any:
        return one_of(name, parameters[name], {AUTO: None, **meanings})

    def weight(name: str) -> float | None:
        return None if is_auto(parameters[name]) else real_number(name, parameters[name], 0, 1)

    options = _core.VerifierOptions()
    components = parameters["n_components"]
    if not is_auto(components):
        options.components = (
            _ALL_COMPONENTS if components is None else whole_number("n_components", components, 1)
        )
    options.standardization = choice("standardize", STANDARDIZATIONS)
    options.length_norm = choice("length_norm", {True: True, False: False})
    options.within_shrinkage = weight("within_shrinkage")
    options.between_shrinkage = weight("between_shrinkage")
    options.between_target = choice("between_target", _core.BetweenTarget.__members__)
    options.rescaling = choice("rescale", RESCALINGS)
    options.calibrate = flag("calibrate", parameters["calibrate"])
    formats = _core.Compatibility
    options.compatible_with = one_of(
        "compatible_with",
        parameters["compatible_with"],
        {None: formats.none, "kaldi": formats.kaldi, "pyannote": formats.pyannote},
    )
    options.seed = seed_of(parameters["random_state"])
    options.tolerance = real_number("tol", parameters["tol"], 0, np.inf)
    options.max_iterations = whole_number("max_iter", parameters["max_iter"], 1)
    return _core.fit_verifier(data, options, execution)


def _latent_options(options: Any, parameters: Parameters) -> Any:
    """Sets what the three latent estimators have in common."""
    if "n_components" in parameters and not is_auto(parameters["n_components"]):
        options.components = whole_number("n_components", parameters["n_components"], 0)
    if "standardize" in parameters:
        options.standardize = flag("standardize", parameters["standardize"])
    options.seed = seed_of(parameters["random_state"])
    options.tolerance = real_number("tol", parameters["tol"], 0, np.inf)
    options.max_iterations = whole_number("max_iter", parameters["max_iter"], 1)
    return options


def _fit_ppca(data: Any, parameters: Parameters, execution: Any) -> tuple[Any, ...]:
    options = _latent_options(_core.PpcaOptions(), parameters)
    options.method = one_of("method", parameters["method"], _core.PpcaMethod.__members__)
    return _core.fit_ppca(data, options, execution)


def _fit_factor_analysis(data: Any, parameters: Parameters, execution: Any) -> tuple[Any, ...]:
    options = _latent_options(_core.FactorAnalysisOptions(), parameters)
    turns = _core.FactorRotation
    rotations = {None: turns.none, "varimax": turns.varimax, "quartimax": turns.quartimax}
    options.rotation = one_of("rotation", parameters["rotation"], rotations)
    return _core.fit_factor_analysis(data, options, execution)


def _fit_bayesian_pca(data: Any, parameters: Parameters, execution: Any) -> tuple[Any, ...]:
    options = _latent_options(_core.BayesianPcaOptions(), parameters)
    if parameters["max_components"] is not None:
        options.max_components = whole_number("max_components", parameters["max_components"], 0)
    return _core.fit_bayesian_pca(data, options, execution)


#: Each returns the model, its summary and, for a verifier, its selection.
_FITS: dict[str, Callable[[Any, Parameters, Any], tuple[Any, ...]]] = {
    "JointBayesian": _fit_joint_bayesian,
    "Verifier": _fit_verifier,
    "PPCA": _fit_ppca,
    "FactorAnalysis": _fit_factor_analysis,
    "BayesianPCA": _fit_bayesian_pca,
}


def _as_json(value: Any) -> Any:
    """A generator of random numbers has no place in a model file."""
    return (
        value.item()
        if isinstance(value, np.generic)
        else float(value)
        if isinstance(value, numbers.Real)
        else None
    )


def fit(
    estimator: str, data: Any, parameters: Parameters, columns: Sequence[str] | None, execution: Any
) -> Any:
    """Fits a `_core.Dataset`, and returns a `_core.SavedModel`. `parameters` are the named estimator's."""
    names = list(columns) if columns is not None else []
    data.set_column_names(names)
    fitted = _FITS[estimator](data, parameters, execution)
    return _core.SavedModel(*fitted, columns=names, options=json.dumps(dict(parameters), default=_as_json))


def with_model(saved: Any, model: Any) -> Any:
    """The record of a fit, kept with a model that was derived from it."""
    return _core.SavedModel(model, saved.summary, saved.selection, saved.columns, saved.options)


def unconverged_message(summary: Any) -> str:
    return (
        f"The fit stopped after {summary.iterations} iterations, before it converged. Allow more (max_iter)."
    )


def selection_of(saved: Any) -> dict[str, Any] | None:
    """A tuned verifier's choices, as the parameters that would fix them, and its held-out figures."""
    selection = saved.selection
    if selection is None:
        return None
    choices = selection.choices
    figures = {name: getattr(selection, name) for name in ("eer", "cllr", "min_cllr", "cosine_eer")}
    return {
        "n_components": choices.components,
        "standardize": {mode: name for name, mode in STANDARDIZATIONS.items()}[choices.standardization],
        "length_norm": choices.length_norm,
        "within_shrinkage": choices.within_shrinkage,
        "between_shrinkage": choices.between_shrinkage,
        "between_target": choices.between_target.name,
        "rescale": {mode: name for name, mode in RESCALINGS.items()}.get(choices.rescaling, "simple"),
        **{name: None if np.isnan(value) else value for name, value in figures.items()},
        "n_held_out_identities": selection.held_out_identities,
        "n_wild_rows": selection.wild_rows,
    }
