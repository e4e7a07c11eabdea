"""A verifier's calibration: how gaps attenuate it, its curve, its bounds, and renewing them."""

import functools
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file

import lingauss
from identity_support import (
    CHECKOUT,
    Population,
    all_pairs,
    assert_close,
    fitted,
    hide,
    new_rows,
    refuse,
    succeed,
)

LINEAR = {"standardize": False, "length_norm": False, "rescale": False, "warp": None, "kernel_features": 0}


def heavy_tailed(identities, seed):
    random = np.random.default_rng(seed)
    y = np.repeat(np.arange(identities), 4)
    spread = np.exp(0.8 * random.normal(size=(len(y), 1)))
    return 6 * random.normal(size=(identities, 6))[y] + spread * random.normal(size=(len(y), 6)), y


@functools.cache
def pair_of_models(calibration):
    """One that is calibrated, and the same with raw scores."""
    data = heavy_tailed(400, 0)
    return [
        lingauss.Verifier(**LINEAR, calibration=calibration, calibrate=on).fit(*data) for on in (True, False)
    ]


both_shapes = pytest.mark.parametrize("calibration", ["line", "curve"])


@both_shapes
def test_rows_with_no_column_in_common_are_no_evidence(calibration):
    model, _ = pair_of_models(calibration)
    X, y = heavy_tailed(60, 1)
    first, second = np.full((2, 1, 6), np.nan)
    first[0, 0] = second[0, 5] = 0
    scores, is_target = all_pairs(model, X, y)
    assert abs(model.calibration_[1]) > 1
    for each in (model, model.recalibrate(scores - 1, is_target)):
        assert abs(each.score_pairs(first, second)[0]) < 0.1
        with pytest.warns(UserWarning, match="nothing observed"):
            assert each.score_pairs(first * np.nan, X[:1])[0] == 0


@both_shapes
def test_every_way_to_score_gives_one_score(calibration):
    model, _ = pair_of_models(calibration)
    X, _ = heavy_tailed(30, 1)
    X[:40, :3] = np.nan
    X[80:] = hide(X[80:], 0.3)
    scores = model.score_matrix(X, X)
    pairs = np.argwhere(np.ones_like(scores))
    assert_close(model.score_trials(X, X, pairs), scores.ravel())
    assert_close(model.score_pairs(X, X[::-1]), np.fliplr(scores).diagonal())
    assert_close(model.search(X, X, k=5)[0], -np.sort(-scores)[:, :5])
    assert_close(model.gallery(X).verify(3, X[90]), scores[3, 90])
    assert_array_equal(pickle.loads(pickle.dumps(model)).score_matrix(X, X), scores)


def test_a_curve_keeps_the_order_and_costs_less():
    (line, raw), (curve, _) = pair_of_models("line"), pair_of_models("curve")
    X, y = heavy_tailed(150, 2)
    (straight, is_target), (curved, _), (ratios, _) = (all_pairs(model, X, y) for model in (line, curve, raw))
    slope, offset = line.calibration_
    assert_close(straight, slope * ratios + offset)
    (centre, width), (slope, offset) = curve._model.calibration.curve, curve.calibration_
    assert_close(curved, slope * (centre + width * np.arcsinh((ratios - centre) / width)) + offset)
    assert (
        lingauss.metrics.evaluate(curved, is_target).cllr
        < 0.9 * lingauss.metrics.evaluate(straight, is_target).cllr
    )
    with pytest.raises(ValueError, match="calibration='line'"):
        curve.embed(X, "test")


@both_shapes
def test_a_recalibration_holds_for_the_trials_that_it_saw(calibration):
    model, _ = pair_of_models(calibration)
    X, y = heavy_tailed(100, 3)
    X = 2 * X
    X[:, :2] = np.nan
    scores, is_target = all_pairs(model, X, y)
    again = pickle.loads(pickle.dumps(model.recalibrate(scores, is_target)))
    result = lingauss.metrics.evaluate(*all_pairs(again, X, y))
    assert_close(result.cllr, again.explain(X[0], X[1]).validation["cllr"], 1e-6)
    assert result.cllr < lingauss.metrics.evaluate(scores, is_target).cllr
    assert again.bounds_ != model.bounds_
    with pytest.raises(ValueError, match="already calibrated on these very scores"):
        again.recalibrate(scores[::-1], is_target[::-1])
    again.recalibrate(*all_pairs(again, X, y))


def test_no_figure_outlives_what_it_describes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, (X, y) = fitted("Verifier"), new_rows(40)
    before = model.selection_
    assert model.explain(X[0], X[1]).validation["cllr"] == before.cllr
    recalibrated = model.recalibrate(*all_pairs(model, X + 1, y))
    assert recalibrated.selection_ == {**before, "cllr": None}
    for earlier in (model, recalibrated):
        earlier.adapt(2 * X).save("adapted")
        adapted = lingauss.load("adapted")
        assert [adapted.selection_[name] for name in ("eer", "cllr", "min_cllr", "cosine_eer")] == [None] * 4
        with pytest.warns(UserWarning, match="no record of held-out rows"):
            assert adapted.explain(X[0], X[1]).validation is None
        assert "recalibration" not in json.loads(succeed("info adapted --json").out)
        assert "error rate" not in succeed("info adapted --report page.html").out
        assert "Cllr" not in Path("page.html").read_text()
    assert adapted.recalibrate(*all_pairs(adapted, X, y)).selection_.eer is None


def test_an_older_file_keeps_the_figures_that_still_hold():
    path = CHECKOUT / "tests/models/verifier_sessions.safetensors"
    stored, selection = load_file(path), lingauss.load(path).selection_
    assert (selection.eer, selection.cllr) == (stored["selection.eer"], stored["selection.cllr"])
    adapted = lingauss.load(CHECKOUT / "tests/models/verifier_adapted.safetensors")
    assert (adapted.selection_.eer, adapted.selection_.cllr) == (None, None)


def test_bounded_scores_are_clipped():
    model, (X, y) = fitted("Verifier"), new_rows(30)
    low, high = model.bounds_
    assert -np.log(1e4) < low < -1 and 1 < high < np.log(1e5)
    free = model.score_matrix(X, X, y)
    assert free.min() < low and free.max() > high
    assert_array_equal(model.score_matrix(X, X, y, bounded=True), free.clip(low, high))
    assert_close(
        model.score_trials(X, X, [[0, 0], [0, 50]], y, bounded=True), free[0, [0, 50]].clip(low, high)
    )
    assert_close(model.score_pairs(X, X[::-1], bounded=True), model.score_pairs(X, X[::-1]).clip(low, high))
    with pytest.raises(ValueError, match="cannot be `bounded`"):
        model.score_matrix(X, X, cohort=X, bounded=True)


def test_an_older_model_gets_bounds_from_a_recalibration():
    model = lingauss.load(CHECKOUT / "tests/models/verifier.safetensors")
    X, y = Population(model.n_features_in_).draw(30)
    X = pd.DataFrame(X, columns=model.feature_names_in_) if hasattr(model, "feature_names_in_") else X
    assert model.bounds_ is None
    with pytest.raises(ValueError, match="no record of any trials"):
        model.score_matrix(X, X, bounded=True)
    low, high = model.recalibrate(*all_pairs(model, X, y)).bounds_
    assert low < 0 < high


def test_a_bounded_table_says_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, X = fitted("Verifier"), new_rows(5)[0]
    model.save("model")
    fitted().save("plain")
    np.save("rows.npy", X)
    score = "--enroll rows.npy --test rows.npy --bounded"
    succeed(f"score model {score} --log10 -o scores.csv")
    expected = model.score_matrix(X, X, bounded=True).ravel() / np.log(10)
    assert_close(pd.read_csv("scores.csv")["bounded_log10_score"], expected, 1e-5)
    refuse(f"score model {score} -o scores.txt", "header", status=2)
    refuse(f"score model {score} --raw -o scores.csv", "calibrated", status=2)
    refuse(f"score plain {score} -o other.csv", "--bounded needs a model that knows its bounds")
    assert not Path("other.csv").exists()
