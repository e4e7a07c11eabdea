"""A saved imputer, mixture and verifier still give the results that they gave."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lingauss
from filling_tables import people, with_gaps

MODELS = Path(__file__).parents[2] / "models"
RECORD = json.loads((MODELS / "results.json").read_text())
ROWS = np.array(RECORD["rows"], float)


def test_an_imputer():
    model, expected = lingauss.load(MODELS / "imputer.safetensors"), RECORD["imputer"]
    table = with_gaps(people(8, seed=1), 0.3)
    filled = model.transform(table)
    assert_allclose(filled["height"], expected["height"], rtol=1e-9)
    assert_allclose(model.interval(table)[1]["height"], expected["highest"], rtol=1e-6)
    assert filled["group"].tolist() == expected["group"]
    assert model.selection_.error == expected["error"]


def test_a_mixture():
    model = lingauss.load(MODELS / "mixture.safetensors")
    assert_allclose(model.score_samples(ROWS), RECORD["mixture"]["densities"], rtol=1e-9)
    assert_allclose(model.impute(ROWS), RECORD["mixture"]["filled"], rtol=1e-9)


def test_a_verifier_with_bounds_and_a_linkage():
    model, expected = lingauss.load(MODELS / "verifier_linkage.safetensors"), RECORD["verifier"]
    assert_allclose(model.score_matrix(ROWS, ROWS), expected["scores"], rtol=1e-8, atol=1e-8)
    assert_allclose(model.typicality(ROWS), expected["p_values"], rtol=1e-8)
    assert dict(model.linkage_) == pytest.approx(expected["linkage"])
    assert list(model.bounds_) == expected["bounds"]
