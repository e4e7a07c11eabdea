"""`validate`: nested cross-validation from one labelled table."""

import hashlib
import json
import pickle
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lingauss
from identity_support import all_pairs, assert_close, new_rows, refuse, run, succeed
from lingauss import JointBayesian, Verifier, validate

X, Y = new_rows(60, [5, 4, 6])
QUICK = {"n_components": None, "standardize": True, "length_norm": False, "warp": None, "kernel_features": 0}
FLAGS = "--components all --standardize yes --length-norm no --warp none --kernel-features 0"
VALIDATE = f"validate t.csv --label-column who {FLAGS}"


@pytest.fixture
def fits():
    """An estimator, and the list that each of its clones joins with its training rows."""
    seen = []

    class Recording(JointBayesian):
        def fit(self, X, y=None):
            seen.append((self, X, set(y)))
            return super().fit(X, y)

    return Recording(), seen


def model_without(seen, source):
    (model,) = (model for model, _, labels in seen if source not in labels)
    return model


def test_each_trial_is_of_halves_that_its_model_never_saw(fits):
    estimator, seen = fits
    result = validate(estimator, X, Y)
    assert (len(seen), result.n_targets, result.n_nontargets) == (5, 60, 5 * 12 * 11)
    assert (result.is_target == (result.sources[:, 0] == result.sources[:, 1])).all()
    for score, (a, b) in zip(result.scores, result.sources, strict=True):
        known, questioned = np.array_split(X[a == Y], 2)[0], np.array_split(X[b == Y], 2)[1]
        assert (model := model_without(seen, a)) is model_without(seen, b)
        assert_close(
            score, model.score_matrix(known, questioned, [0] * len(known), [0] * len(questioned)).item()
        )
    assert not hasattr(estimator, "n_features_in_")


@pytest.mark.parametrize(
    ("sizes", "targets"),
    [((3, 2), 40), ((1, 1), 20 * (6 + 4 + 9)), ((4, None), 40), ((None, 1), 20 * (2 + 2 + 3))],
)
def test_sets_have_the_cases_size(sizes, targets):
    result = validate(JointBayesian(), X, Y, enroll_size=sizes[0], test_size=sizes[1])
    assert result.n_targets == targets


def test_no_session_stands_on_both_sides(fits):
    estimator, seen = fits
    rows, labels = new_rows(40, 4)
    result = validate(estimator, rows, labels, np.tile(["b", "a", "a", "a"], 40), enroll_size=3, test_size=1)
    for score, (a, _) in zip(result.scores[result.is_target], result.sources[result.is_target], strict=True):
        own = rows[a == labels]
        assert_close(score, model_without(seen, a).score_matrix(own[1:], own[:1], [0] * 3).item())
    with pytest.warns(UserWarning, match="40 had only one session"):
        validate(estimator, rows, labels, labels)


def test_a_copy_of_a_held_out_source_reaches_no_fit(fits):
    estimator, seen = fits
    with pytest.warns(UserWarning, match="starts at row 300, and its original at row 0"):
        result = validate(estimator, np.r_[X, X[:5][::-1]], np.r_[Y, [99] * 5])
    assert all((0 in labels) == (99 in labels) for _, _, labels in seen)
    assert 99 not in result.sources


def test_a_table_given_twice_compares_no_row_with_itself():
    with pytest.warns(UserWarning, match="exactly, 300 in all"):
        twice = validate(JointBayesian(), np.r_[X, X], np.r_[Y, Y], enroll_size=1, test_size=1)
    assert (twice.sources == validate(JointBayesian(), X, Y, enroll_size=1, test_size=1).sources).all()
    assert validate(JointBayesian(), np.round(X[:, :2] / 2), Y).n_targets == 60


def test_labels_that_tell_nothing_get_the_error_rate_of_chance():
    noise = np.random.default_rng(0).normal(size=(400, 30))
    with pytest.warns(UserWarning, match="In fold"):
        result = validate(Verifier(**QUICK), noise, np.arange(400) // 4)
    assert result.eer > 0.4 and result.cllr > 0.95


def test_intervals_survive_a_pickle_and_the_seed_deals_the_folds():
    rows = X + 3 * np.random.default_rng(0).normal(size=X.shape)
    result = pickle.loads(pickle.dumps(validate(JointBayesian(), rows, Y)))
    low, high = result.interval("eer")
    assert low < result.eer < high
    assert_close(validate(JointBayesian(), rows, [f"s{label}" for label in Y]).scores, result.scores)
    assert (validate(JointBayesian(), rows, Y, random_state=1).sources != result.sources).any()


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="0 of the 60 sources have the 9 rows"):
        validate(JointBayesian(), X, Y, enroll_size=5, test_size=4)
    with pytest.raises(ValueError, match="each of 31 folds needs two"):
        validate(JointBayesian(), X, Y, n_folds=31)
    with pytest.raises(ValueError, match="300 rows but 299 sessions"):
        validate(JointBayesian(), X, Y, Y[1:])
    with pytest.raises(TypeError, match="Verifier"):
        validate(lingauss.PPCA(), X, Y)
    spoiled = X.copy()
    spoiled[299, 1] = np.inf
    with pytest.raises(ValueError, match="row 299"):
        validate(JointBayesian(), spoiled, Y)


class TestCommand:
    @pytest.fixture(autouse=True)
    def files(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        self.table = pd.DataFrame(X + np.random.default_rng(0).normal(size=X.shape), columns=list("abcdef"))
        self.table.assign(who=Y).to_csv("t.csv", index=False)

    def test_it_gives_pythons_figures_and_scores_that_eval_reads(self):
        done = succeed(f"{VALIDATE} --enroll-size 2 --test-size 1 --json -o scores.csv")
        printed = json.loads(done.out)
        expected = validate(Verifier(**QUICK), self.table, Y, enroll_size=2, test_size=1)
        assert_close(pd.read_csv("scores.csv").score, expected.scores, 1e-6)
        assert_close(printed["intervals"]["cllr"], expected.interval("cllr"), 1e-6)
        again = json.loads(succeed("eval scores.csv --target-column target --intervals --json").out)
        assert set(again) <= set(printed)
        assert_close(again["eer"], printed["eer"])
        assert "fold 5 of 5" in done.err

    def test_both_reports_name_the_model_that_was_validated(self):
        done = run(
            *f"{VALIDATE} --save model --report page.html --json".split(), "--field", "Lab=<i>Glass = 1</i>"
        )
        page, checksum = (
            Path("page.html").read_text("utf-8"),
            hashlib.sha256(Path("model").read_bytes()).hexdigest(),
        )
        assert json.loads(done.out)["model_checksum"] == checksum
        for fact in (
            checksum,
            hashlib.sha256(Path("t.csv").read_bytes()).hexdigest(),
            f"{datetime.now().astimezone():%Y-%m}",
            lingauss.__version__,
            "60 of 60",
            "Tippett",
            "&lt;i&gt;Glass = 1",
        ):
            assert fact in page
        model = lingauss.load("model")
        rows = self.table[:9]
        assert_close(
            model.score_matrix(rows, rows),
            Verifier(**QUICK).fit(self.table, Y).score_matrix(rows, rows),
            1e-6,
        )
        assert "In its validation on t.csv" in succeed("info model").out

        self.table[:2].to_csv("known.csv", index=False)
        succeed("explain model --enroll known.csv --test known.csv --report case.html --field Case=17/4")
        case = Path("case.html").read_text("utf-8")
        assert checksum in case and "60 sources of t.csv" in case and "17/4" in case
        assert model.explain(rows[:2], rows[2:4]).cross_validation["n_sources"] == 60
        again = model.recalibrate(*all_pairs(model, self.table, Y))
        assert again.explain(rows[:2], rows[2:4]).cross_validation is None

    def test_it_names_what_is_wrong(self):
        refuse("validate t.csv", "--label-column", status=2)
        refuse(f"{VALIDATE} --field a=b", "--report", status=2)
        refuse(f"{VALIDATE} --report page.html --field a", "equals sign", status=2)
        refuse(f"{VALIDATE} -o t.csv", "would be lost", status=2)
        refuse(f"{VALIDATE} --folds 40", "lower --folds")
        self.table.assign(who=Y, copy=Y).to_csv("t.csv", index=False)
        refuse(VALIDATE, "--ignore-columns copy")
