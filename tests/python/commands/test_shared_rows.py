"""Where both sides of the trials are one file, no row is compared with itself."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lingauss
from identity_support import (
    assert_close,
    both_estimators,
    fitted,
    new_rows,
    read_scores,
    refuse,
    succeed,
    write_archive,
    write_lines,
)

X, Y = new_rows(30)
KEYS = [f"u{i}" for i in range(len(X))]
FIRST = np.arange(len(X)) % 4 < 2
SIDES = "--enroll t.csv --test t.csv --label-column who"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(X, Y)
    write_archive("data.ark", KEYS, X)
    write_lines("utt2spk", KEYS, Y)
    fitted().save("model")


def write_table(rows, labels, **more):
    pd.DataFrame(rows, columns=list("abcdef")).assign(who=labels, **more).to_csv("t.csv", index=False)


def of_halves(model, first=FIRST, **options):
    return model.score_matrix(X[first], X[~first], Y[first], Y[~first], **options)


@pytest.mark.parametrize("test", ["t.csv", "./t.csv", "copy.csv"])
def test_a_set_meets_the_others_whole_and_never_itself(test):
    shutil.copy("t.csv", "copy.csv")
    result = succeed(f"score model --enroll t.csv --test {test} --label-column who -o scores")
    assert "Left out 30 trials of a set against itself. --halves" in result.err
    assert_close(read_scores("scores"), fitted().score_matrix(X, X, Y, Y)[~np.eye(30, dtype=bool)])
    refuse("eval scores --same-key", "no targets", "--halves")
    refuse("fit calibrator scores --same-key -o new", "no targets", "--halves")


@both_estimators
def test_halves_make_both_classes(kind):
    fitted(kind).save("model")
    assert succeed(f"score model {SIDES} --halves -o scores").err == ""
    assert_close(read_scores("scores"), of_halves(fitted(kind)).ravel())


def test_halves_need_the_same_sets_on_both_sides():
    line = "score model --enroll data.ark --test data.ark --halves -o scores"
    refuse(line, "its labels", status=2)
    refuse(f"{line} --enroll-labels utt2spk", "different sets")
    write_table(X, KEYS)
    refuse(f"score model {SIDES} --halves -o scores", "no label has two rows")


def test_other_rows_with_the_same_labels_stay_whole():
    shutil.copy("t.csv", "known.csv")
    write_table(X[::-1], Y)
    assert succeed("score model --enroll known.csv --test t.csv --label-column who -o scores").err == ""
    assert_close(read_scores("scores"), fitted().score_matrix(X, X[::-1], Y, Y).ravel())


def test_labels_that_tell_nothing_get_the_error_rate_of_chance():
    write_table(np.random.default_rng(0).permutation(X), Y)
    succeed(f"score model {SIDES} --halves -o scores")
    assert json.loads(succeed("eval scores --same-key --json").out)["eer"] > 0.3


def test_halves_are_whole_sessions():
    days = np.arange(len(X)) % 2
    write_table(X, Y, day=days)
    model = lingauss.Verifier(session_correlation=0.3).fit(*new_rows(100, seed=2))
    model.save("model")
    succeed(f"score model {SIDES} --session-column day --halves -o scores")
    assert_close(read_scores("scores"), of_halves(model, days == 0).ravel())


def test_a_lone_row_has_no_halves():
    write_table(X[:6], list("baaacc"))
    assert "Left out 1 of the 3 sets" in succeed(f"score model {SIDES} --halves -o scores").err
    assert [line[:3] for line in Path("scores").read_text().splitlines()] == ["a a", "a c", "c a", "c c"]
    assert_close(read_scores("scores"), fitted().score_matrix(X[[1, 2, 4]], X[[3, 5]], list("aac")).ravel())


def test_a_listed_trial_of_a_set_against_itself_is_left_out():
    write_lines("trials", [0, 1, 2], [0, 0, 2])
    assert "Left out 2 trials" in succeed(f"score model {SIDES} --trials trials -o scores").err
    assert Path("scores").read_text().startswith("1 0 ")
    assert_close(read_scores("scores"), fitted().score_matrix(X, X, Y, Y)[1, :1])


def test_a_set_without_its_probe_is_normalised_like_the_rest():
    cohort = new_rows(20, seed=3)[0]
    np.save("cohort.npy", cohort)
    sides = "--enroll data.ark --enroll-labels utt2spk --test data.ark"
    succeed(f"score model {sides} --cohort cohort.npy --cohort-nearest 9 -o scores")
    expected = fitted().score_matrix(X[1:4], X[:1], Y[1:4], cohort=cohort, cohort_nearest=9)
    assert_close(read_scores("scores")[0], expected.item())


def test_a_probe_is_taken_out_of_the_set_that_it_meets():
    sides = "--enroll data.ark --enroll-labels utt2spk --test data.ark"
    expected = fitted().score_matrix(X, X, Y)
    for row, label in enumerate(Y):
        others = (label == Y) & (np.arange(len(X)) != row)
        expected[label, row] = fitted().score_matrix(X[others], X[[row]], Y[others]).item()
    succeed(f"score model {sides} -o scores")
    assert_close(read_scores("scores"), expected.ravel())
    succeed("score model --enroll data.ark --test data.ark --test-labels utt2spk -o scores")
    assert_close(read_scores("scores"), expected.T.ravel())

    write_lines("trials", [0, 1], ["u9", "u0"])
    assert succeed(f"score model {sides} --trials trials -o scores").err == ""
    assert_close(read_scores("scores"), expected[[0, 1], [9, 0]])


def test_calibration_compares_halves_in_both_classes():
    model = fitted("Verifier")
    model.save("model")
    succeed(f"calibrate model {SIDES} --same-key -o new")
    expected = model.recalibrate(of_halves(model), np.eye(30))
    assert_close(lingauss.load("new").calibration_, expected.calibration_, 1e-6)
    refuse(
        "calibrate model --enroll data.ark --test ark:./data.ark --same-key -o new", "with itself", status=2
    )


def test_calibration_on_a_list_leaves_out_the_sets_against_themselves():
    model, pairs = fitted("Verifier"), np.arange(len(X)) // 2
    model.save("model")
    write_table(X, pairs)
    enroll, test = np.indices((60, 60)).reshape(2, -1)
    is_target = enroll // 2 == test // 2
    write_lines("trials", enroll, test, np.where(is_target, "target", "nontarget"))
    succeed(f"calibrate model {SIDES} --trials trials -o new")
    scores = model.score_matrix(X, X, pairs, pairs).ravel()
    expected = model.recalibrate(scores[enroll != test], is_target[enroll != test])
    assert_close(lingauss.load("new").calibration_, expected.calibration_, 1e-6)
