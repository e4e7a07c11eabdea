"""Saved models and pickles still give the results that they gave."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lingauss
from filling_tables import people, with_gaps
from stored_models import results_of

MODELS = Path(__file__).parents[2] / "models"
RECORD = json.loads((MODELS / "results.json").read_text())
ROWS = np.array(RECORD["rows"], float)


@pytest.mark.parametrize(
    "path",
    sorted([*MODELS.glob("format_*/*.safetensors"), *MODELS.glob("format_*/*.pickle")]),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_each_kind_of_each_format(path):
    expected = np.load(path.parent / "results.npz")
    model = pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else lingauss.load(path)
    for copy in (model, pickle.loads(pickle.dumps(model))):
        assert_allclose(results_of(copy, expected["rows"]), expected[path.stem], rtol=1e-8, atol=1e-8)


def test_an_imputer():
    model, expected = lingauss.load(MODELS / "imputer.safetensors"), RECORD["imputer"]
    table = with_gaps(people(8, seed=1), 0.3)
    filled = model.transform(table)
    assert_allclose(filled["height"], expected["height"], rtol=1e-9)
    assert_allclose(model.interval(table)[1]["height"], expected["highest"], rtol=1e-6)
    assert filled["group"].tolist() == expected["group"]
    assert model.selection_.error == expected["error"]


NEW_PEOPLE = people(8, seed=1)[["name", "height", "size", "smoker"]]


@pytest.mark.parametrize("is_saved_again", [False, True])
def test_an_imputer_whose_options_hold_its_categories_and_gap_codes(is_saved_again, tmp_path):
    """From the command line of release 0.2.0, with --missing -999 --missing n.d."""
    model = lingauss.load(MODELS / "imputer_gap_codes.safetensors")
    if is_saved_again:
        model.save(tmp_path / "model")
        model = lingauss.load(tmp_path / "model")
    assert not {"coding", "reading"} & set(json.loads(model._saved.options))
    table, rows = NEW_PEOPLE.astype({"size": object}), np.arange(8)
    filled = model.transform(
        table.assign(height=table.height.mask(rows % 2 == 0, -999), smoker=table.smoker.mask(rows % 3 == 0))
    )
    assert_allclose(
        filled.height.iloc[::2], [170.802782887, 170.156072157, 179.973649485, 162.004388738], rtol=1e-9
    )
    assert filled.smoker.iloc[::3].tolist() == [False, True, True]
    assert (
        model.transform(table.assign(size="n.d."))["size"].tolist()
        == model.transform(table.assign(size=None))["size"].tolist()
    )


def test_a_pickled_imputer_keeps_its_flags_and_its_empty_category():
    """From release 0.2.0, in which an empty text was no gap."""
    model = pickle.loads((MODELS / "imputer.pickle").read_bytes())
    table = NEW_PEOPLE.assign(
        size=NEW_PEOPLE["size"].astype(object).replace("S", ""), height=np.nan, smoker=None
    )
    for copy in (model, pickle.loads(pickle.dumps(model))):
        filled = copy.transform(table)
        assert_allclose(
            filled.height.iloc[:4], [170.802782887, 179.318063335, 170.802782887, 162.004388738], rtol=1e-9
        )
        assert filled.smoker.tolist() == [False, True, False, True, True, False, True, True]
        assert filled["size"].equals(table["size"])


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
