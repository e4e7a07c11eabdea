import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import lingauss
from identity_support import assert_close, fitted, new_rows, read_scores, refuse, succeed, write_lines
from lingauss import Calibrator
from lingauss.metrics import evaluate

RANDOM = np.random.default_rng(0)
PAIRS = np.column_stack(np.triu_indices(100, 1))
KEYS = np.char.add("u", PAIRS.astype(str))
IS_TARGET = PAIRS[:, 0] // 20 == PAIRS[:, 1] // 20
SECONDS = RANDOM.uniform(1, 3, 100).round(2)
QUALITY = np.sort(SECONDS[PAIRS], axis=1)
SYSTEMS = (RANDOM.normal(size=(len(PAIRS), 2)) + IS_TARGET[:, None] + QUALITY[:, :1]) * [0.01, 300]


def test_without_wild_trials_it_is_logistic_regression():
    features = np.c_[SYSTEMS, QUALITY]
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    peer = LogisticRegression(C=np.inf, class_weight="balanced", tol=1e-10).fit(features, IS_TARGET)
    model = Calibrator().fit(SYSTEMS, IS_TARGET, QUALITY)
    ratios = model.transform(SYSTEMS, QUALITY)
    assert_allclose(ratios, peer.decision_function(features), atol=1e-5)
    assert_close(np.c_[SYSTEMS, QUALITY] @ model.weights_ + model.offset_, ratios)
    assert model.bounds_ == evaluate(ratios, IS_TARGET).bounds
    assert_array_equal(model.transform(SYSTEMS, QUALITY, bounded=True), ratios.clip(*model.bounds_))


def test_a_few_wild_scores_leave_a_fusion_alone():
    wild = SYSTEMS.copy()
    wild[np.flatnonzero(IS_TARGET)[:3], 1] = [-1e12, -2e12, -3e12]
    assert_allclose(
        Calibrator().fit(wild, IS_TARGET).weights_, Calibrator().fit(SYSTEMS, IS_TARGET).weights_, rtol=0.02
    )


@pytest.mark.parametrize("shape", ["line", "curve"])
def test_distances_serve_as_scores_with_a_warning(shape):
    scores = np.sinh(200 * SYSTEMS[:, 0] - 4)
    with pytest.warns(UserWarning, match="system 1 .* distances"):
        model = Calibrator(shape).fit(-scores, IS_TARGET)
    assert_allclose(
        model.transform(-scores), Calibrator(shape).fit(scores, IS_TARGET).transform(scores), atol=0.1
    )


def test_a_curve_mends_scores_with_long_tails():
    scores = np.sinh(200 * SYSTEMS[:, 0] - 4)
    line, curve = (
        evaluate(Calibrator(shape).fit(scores, IS_TARGET).transform(scores), IS_TARGET)
        for shape in ("line", "curve")
    )
    assert curve.cllr - curve.min_cllr < 0.015 < 0.04 < line.cllr - line.min_cllr


def test_it_saves_pickles_and_clones(tmp_path):
    scores = pd.DataFrame(np.sinh(SYSTEMS * [200, 0.001] - [4, 0]), columns=["a", "b"])
    model = Calibrator("curve", n_threads=1).fit(scores, pd.Series(IS_TARGET), QUALITY[:, 0].tolist())
    model.save(tmp_path / "model")
    again = clone(model).fit(scores, IS_TARGET, QUALITY[:, :1])
    for copy in (lingauss.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), again):
        assert (copy.get_params(), copy.curves_) == (model.get_params(), model.curves_)
        assert_array_equal(copy.transform(scores, QUALITY[:, 0]), model.transform(scores, QUALITY[:, 0]))


def test_a_saved_calibrator_computes_what_it_did():
    model = lingauss.load(Path(__file__).parents[2] / "models/calibrator.safetensors")
    assert_allclose(model.transform([[-30, 1], [2, 1.5]], [1, 2]), [-2.1644619446, -1.2262439273], rtol=1e-9)


def test_bad_input_is_named():
    model = Calibrator().fit(SYSTEMS, IS_TARGET, QUALITY)
    gap = QUALITY.copy()
    gap[7, 1] = np.nan
    for call, message in [
        (lambda: model.transform(SYSTEMS), "2 column.* of side information"),
        (lambda: model.transform(SYSTEMS[:, 0], QUALITY), "2 system"),
        (lambda: model.transform(SYSTEMS, QUALITY[1:]), "side information of 4949"),
        (lambda: model.transform(SYSTEMS, gap), "row 7 holds NaN in column 1 of the side"),
        (lambda: Calibrator().fit([1, np.inf, 0], [1, 1, 0]), "row 1 holds infinity"),
        (lambda: Calibrator().fit([1, 2], [1, 1]), "no non-targets"),
        (lambda: Calibrator().fit([1, 2], [1, 0, 0]), "3 labels"),
        (lambda: Calibrator().fit(np.eye(3), np.eye(3)), "flatten"),
        (lambda: Calibrator("spline").fit([1, 0], [1, 0]), "'line', 'curve'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(NotFittedError):
        Calibrator().transform([1])
    with pytest.warns(UserWarning, match="row 0 has .* in column 0 of the side information.*units"):
        model.transform(SYSTEMS, 1000 * QUALITY)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines("first", *KEYS.T, SYSTEMS[:, 0])
    write_lines("second", *KEYS[::-1].T, SYSTEMS[::-1, 1])
    write_lines("trials", *KEYS.T, np.where(IS_TARGET, "target", "nontarget"))
    write_lines("utt2dur", [f"u{i}" for i in range(100)], SECONDS)
    succeed("fit calibrator first second --trials trials --quality utt2dur -o model")


RESCORE = "rescore model first second --quality utt2dur"


def test_the_commands_compute_what_python_does(files):
    model = Calibrator().fit(SYSTEMS, IS_TARGET, QUALITY)
    assert lingauss.load("model").get_params() == model.get_params()
    assert succeed(f"{RESCORE} -o ratios").err == ""
    assert_close(read_scores("ratios"), model.transform(SYSTEMS, QUALITY))
    succeed(f"{RESCORE} --bounded --log10 -o ratios.csv")
    bounded = model.transform(SYSTEMS, QUALITY, bounded=True)
    assert_close(pd.read_csv("ratios.csv")["bounded_log10_score"] * np.log(10), bounded)
    assert_close(
        json.loads(succeed("eval ratios.csv --trials trials --json").out)["cllr"],
        evaluate(bounded, IS_TARGET).cllr,
    )
    assert_close(json.loads(succeed("info model --json --report page.html").out)["weights_"], model.weights_)
    assert "Weight of system 2" in Path("page.html").read_text()


def test_files_that_do_not_fit_the_calibrator_are_named(files):
    refuse("rescore model first -o out", "2 score file(s) and 1 --quality file(s)")
    refuse(f"{RESCORE} --bounded -o out", "FILE.csv", status=2)
    refuse(f"{RESCORE} -o first", "would be lost", status=2)
    fitted().save("other")
    refuse("rescore other first -o out", "'fit calibrator'")
    write_lines("second", *KEYS[2:].T, SYSTEMS[2:, 1])
    refuse(f"{RESCORE} -o out", "2 trials ('u0 u1', 'u0 u2')", "no score in second", "--skip-missing")
    succeed(f"{RESCORE} --skip-missing -o out")
    assert_close(read_scores("out"), lingauss.load("model").transform(SYSTEMS[2:], QUALITY[2:]))
    write_lines("second", *KEYS.T, SYSTEMS[:, 1])
    keys = [f"u{i}" for i in range(100)]
    write_lines("utt2dur", keys, 1000 * SECONDS)
    assert "the trial 'u0 u1' has" in succeed(f"{RESCORE} -o out").err
    for value, phrase in (("n/a", "not a finite number"), ("1,250", "two ways")):
        write_lines("utt2dur", keys, [*SECONDS[:99], value])
        refuse(f"{RESCORE} -o out", "utt2dur, key 'u99'", phrase)
    write_lines("utt2dur", keys[1:], SECONDS[1:])
    refuse(f"{RESCORE} -o out", "utt2dur has no value for 1 key ('u0')")


def test_normalised_scores_become_ratios_again():
    (X, y), (cohort, _) = new_rows(120), new_rows(50, seed=2)
    halves = [
        (
            fitted().score_matrix(X[rows][::4], X[rows][1::4], cohort=cohort, cohort_nearest=30).ravel(),
            np.eye(60).ravel(),
        )
        for rows in (y < 60, y >= 60)
    ]
    result = evaluate(Calibrator().fit(*halves[0]).transform(halves[1][0]), halves[1][1])
    assert result.cllr < min(result.min_cllr + 0.07, evaluate(*halves[1]).cllr)


def test_the_columns_of_frames_are_found_by_name():
    scores, quality = (
        pd.DataFrame(SYSTEMS, columns=["plda", "cosine"]),
        pd.DataFrame(QUALITY, columns=["a", "b"]),
    )
    model = pickle.loads(pickle.dumps(Calibrator().fit(scores, IS_TARGET, quality)))
    expected = Calibrator().fit(SYSTEMS, IS_TARGET, QUALITY).transform(SYSTEMS, QUALITY)
    both = pd.concat([scores, quality], axis=1).iloc[:, ::-1]
    assert_array_equal(model.transform(both, both), expected)
    assert_array_equal(model.transform(SYSTEMS, both), expected)
    with pytest.raises(ValueError, match="fitted with the column 'cosine'"):
        model.transform(scores.rename(columns={"cosine": "other"}), quality)


def test_score_files_are_found_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines("trials", *KEYS.T, np.where(IS_TARGET, "target", "nontarget"))
    for name, scores in zip(["plda", "cosine"], SYSTEMS.T, strict=True):
        Path(name).mkdir()
        for path in (f"dev_{name}.txt", f"eval.{name}", f"{name}/scores"):
            write_lines(path, *KEYS.T, scores)
    Path("eval.other").write_bytes(Path("eval.plda").read_bytes())
    pd.DataFrame(
        {"enroll": KEYS[:, 0], "test": KEYS[:, 1], "cosine": SYSTEMS[:, 1], "plda": SYSTEMS[:, 0]}
    ).to_csv("both.csv", index=False)
    succeed("fit calibrator dev_plda.txt dev_cosine.txt --trials trials -o model")
    expected = Calibrator().fit(SYSTEMS, IS_TARGET).transform(SYSTEMS)
    for files in ("eval.cosine eval.plda", "cosine/scores plda/scores", "both.csv", "eval.other eval.cosine"):
        succeed(f"rescore model {files} -o out")
        assert_close(read_scores("out"), expected, 1e-5)
    refuse("rescore model eval.cosine eval.other -o out", "'plda', 'cosine'", "that order")
