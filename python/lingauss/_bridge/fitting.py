"""From an estimator's parameters to its C++ fit. The command line shares this, so it needs no scikit-learn."""

import json
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._messages import Message, option
from . import validating
from .arrays import Indices
from .coding import TableCoding
from .parameters import seed_of
from .reading import Reading

Model = _core.JointBayesian | _core.Verifier | _core.LowRankGaussian | _core.Mixture | _core.Imputer

ESTIMATORS = {kind.name: kind for kind in _core.estimator_kinds()}


def _plain(value: Any, otherwise: str | None) -> bool | int | float | str | None:
    """NumPy's scalars and the like as Python's own."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) else otherwise


def _detection_limit(limit: Any, names: list[str]) -> tuple[Any, Any]:
    """As the library takes it, and as JSON holds it."""
    if hasattr(limit, "keys"):  # A dict or a Series.
        if unknown := [name for name in dict(limit) if name not in names]:
            raise ValueError(f"detection_limit has the column {unknown[0]!r}, which the table lacks")
        limit = [limit.get(name) for name in names]
    if np.ndim(limit) == 0:
        return (_plain(limit, repr(limit)),) * 2
    try:
        listed = [float("nan") if value is None else float(value) for value in limit]
    except (TypeError, ValueError):
        return repr(limit), None
    return listed, [None if np.isnan(value) else value for value in listed]


def fit(
    estimator: str,
    data: _core.Dataset,
    parameters: Mapping[str, Any],
    columns: Sequence[str] | None,
    execution: _core.Execution,
    reading: Reading | None = None,
    coding: TableCoding | None = None,
    sessions: Indices | None = None,
) -> _core.SavedModel:
    """`parameters` are the named estimator's. Further ones, such as a subclass's own, are only recorded."""
    kind, names = ESTIMATORS[estimator], list(columns) if columns is not None else []
    given = {own.name: parameters[own.name] for own in kind.options if own.name in parameters}
    if "random_state" in given:
        given["random_state"] = seed_of(given["random_state"])
    values: dict[str, Any] = {name: _plain(value, repr(value)) for name, value in given.items()}
    record = {**parameters, **(reading.as_options() if reading else {})}
    if (limit := given.get("detection_limit")) is not None:
        values["detection_limit"], record["detection_limit"] = _detection_limit(limit, names)
    if coding:
        names = coding.modelled if names else []
        values["categorical"] = coding.schema.categorical_columns
        values["ordered"] = coding.schema.ordered_columns
        values["groups"], values["time"] = map(coding.schema.keys_of_kind, (True, False))
        if coding.passed and isinstance(limits := values.get("detection_limit"), list):
            values["detection_limit"] = coding.of_modelled(limits, "detection_limit")
        record["categorical"] = coding.asked or "auto"
    data.set_column_names(names)
    saved = kind.fit(data, values, names, as_json(record), execution, sessions)
    if coding:  # Its categories are all known only now.
        coding.check_spellings()
        saved.schema = coding.schema
        saved.keep_filled_categories()
    if reading:
        saved.schema.gap_words, saved.schema.gap_codes = reading.missing, reading.gap_codes
    return saved


def as_json(record: Mapping[str, Any]) -> str:
    """A generator of random numbers has no place in a model file."""
    return json.dumps(record, default=lambda value: _plain(value, None))


def with_model(saved: _core.SavedModel, model: Model) -> _core.SavedModel:
    """The record of a fit, kept with a model that was derived from it. Nothing has validated that one."""
    options = json.loads(saved.options)
    kept = as_json(options) if options.pop(validating.KEY, None) else saved.options
    derived = _core.SavedModel(model, saved.summary, saved.selection, saved.columns, kept)
    derived.schema = saved.schema
    return derived


def unconverged_message(saved: _core.SavedModel) -> str:
    steps, limit = saved.summary.iterations, json.loads(saved.options).get("max_iter")
    # A fit that ends under its limit has met a step that failed, and more would not help.
    advice = Message(" Allow more with ", option("max_iter"), ".") if limit is None or steps >= limit else ""
    return Message(f"The fit stopped after {steps} iterations, before it converged.", advice)


def selection_of(saved: _core.SavedModel) -> dict[str, Any] | None:
    """A tuned verifier's choices, as the parameters that would fix them, and its held-out figures."""
    selection = saved.selection
    if selection is None:
        return None
    verifier = saved.verifier()
    held_out, trials = verifier.held_out, verifier.calibration.validation
    return {
        **selection.choices,
        "eer": held_out and held_out.eer,
        "cllr": trials.cllr if trials and trials.identities else None,
        "min_cllr": held_out and held_out.min_cllr,
        "cosine_eer": held_out and held_out.cosine_eer,
        "n_held_out_identities": held_out.identities if held_out else 0,
        "n_outliers": selection.outliers,
        "n_suspects": selection.suspect_count,
    }
