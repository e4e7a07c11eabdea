"""Typicality, the warning about far rows, and `explain` with its command and report."""

import functools
import hashlib
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lingauss
from identity_support import (
    Dense,
    Population,
    assert_close,
    both_estimators,
    fitted,
    hide,
    new_rows,
    refuse,
    sets_of,
    succeed,
)

PLAIN = {"standardize": False, "length_norm": False, "rescale": False, "n_components": None}


@functools.cache
def well_trained(gaps=0.0):
    X, y = Population(6).draw(1500, 3)
    return lingauss.Verifier(**PLAIN, session_correlation=0).fit(hide(X, gaps), y)


def test_cautions_name_the_side_and_the_row():
    model, (X, _) = well_trained(), new_rows(2, 3)
    assert model.explain(X[:3], X[3:]).cautions == []
    mixed = model.explain(new_rows(10, 1)[0], X[3:]).cautions[0]
    assert mixed.startswith("The known samples differ more")
    far = X[3:] + 8 * X.std(axis=0) * [1, -1, 1, -1, 1, -1]
    worst = model.typicality(far).argmin()
    (atypical,) = model.explain(X[:3], far).cautions
    assert atypical.startswith(f"Among the questioned samples, row {worst} is unlike")


def assert_uniform(p_values):
    # The reference is itself a sample, of 2,000 or more.
    assert stats.kstest(p_values, "uniform").statistic < 0.06
    assert 0.002 < np.mean(np.less(p_values, 0.01)) < 0.025


@pytest.mark.parametrize(("in_training", "in_use"), [(0, 0), (0, 0.3), (0.1, 0)])
def test_typicality_is_uniform_on_rows_of_the_model(in_training, in_use):
    assert_uniform(well_trained(in_training).typicality(hide(new_rows(3000, 1)[0], in_use)))


@pytest.mark.parametrize(("size", "gaps"), [(2, []), (5, []), (3, [0, 4]), (30, [])])
def test_homogeneity_keeps_its_level_on_sets_of_the_model(size, gaps):
    X, y = new_rows(600, size)
    X[:, gaps] = np.nan
    sets = sets_of(X, y)
    told = [well_trained().explain(*pair) for pair in zip(sets[::2], sets[1::2], strict=True)]
    p_values = [p for each in told for p in (each.enroll_homogeneity, each.test_homogeneity)]
    for level in (0.01, 0.05, 0.2):
        assert np.mean(np.less(p_values, level)) <= level


def test_long_tails_do_not_make_ordinary_rows_atypical():
    def draw(identities, seed):
        random = np.random.default_rng(seed)
        y = np.repeat(np.arange(identities), 2)
        rows = 2 * random.normal(size=(identities, 8))[y] + random.normal(size=(len(y), 8))
        return rows * np.exp(0.4 * random.normal(size=(identities, 1)))[y], y

    model = lingauss.Verifier(**PLAIN).fit(*draw(2000, 0))
    X = draw(2000, 1)[0]
    assert_uniform(model.typicality(X))
    p_values = model.typicality(np.array([[40], [80], [np.nan]]) * np.ones(8))
    assert 0 < p_values[1] < p_values[0] < 1 / 4000
    assert p_values[2] == 1


def test_a_model_without_held_out_rows_uses_chi_square_and_says_so():
    model = well_trained().adapt(new_rows(200)[0])
    X = new_rows(20)[0] * np.linspace(1, 3, 80)[:, None]
    squares = (model.transform(X) ** 2 / (1 + model.between_variances_)).sum(axis=1)
    with pytest.warns(UserWarning, match="its own Gaussians"):
        np.testing.assert_allclose(model.typicality(X), stats.chi2.sf(squares, 6), rtol=1e-9)


@pytest.mark.parametrize("share", [0, 0.2])
def test_the_parts_of_an_explanation_are_what_they_claim(share):
    model, X = fitted("Verifier"), hide(new_rows(1, 5)[0], share)

    def score(rows):
        return model.score_matrix(rows[:3], rows[3:], [0, 0, 0], [0, 0])[0, 0]

    told = model.explain(X[:3], X[3:])
    assert_close(told.score, score(X))
    assert told.bounded_score == np.clip(told.score, *model.bounds_)
    assert_close(told.raw_score, told.similarity - told.typicality)
    assert max(told.similarity, told.typicality) < 0
    assert_close(
        told.contributions, [score(X) - score(np.where(np.arange(6) == j, np.nan, X)) for j in range(6)]
    )
    assert_close(told.test_p_values, model.typicality(X[3:]))
    assert told.validation["cllr"] == model.selection_.cllr


@pytest.mark.parametrize("gaps", [[], [1, 2]])
def test_similarity_and_typicality_are_densities_over_the_best_sources(gaps):
    model, X = well_trained(), new_rows(1, 4)[0]
    X[:, gaps] = np.nan
    offset = model.transform(np.zeros((1, 6)))
    linear = model.transform(np.eye(6)) - offset
    dense = Dense.from_diagonal_form(
        -np.linalg.solve(linear.T, offset[0]), linear.T, model.between_variances_
    )
    best = Dense(X[2:].mean(axis=0), 0 * dense.between, dense.within).log_density(X[2:])
    told = model.explain(X[:2], X[2:])
    assert_close(told.typicality, dense.log_density(X[2:]) - best, 1e-7)
    assert_close(told.similarity, dense.log_density(X) - dense.log_density(X[:2]) - best, 1e-7)


def test_a_set_of_two_sources_stands_out():
    X, _ = new_rows(3, 3)
    X[6:] += 20 * Population(6).within_root[0]
    told = well_trained().explain(X[0], X[4:8])
    assert np.isnan(told.enroll_homogeneity)
    assert told.test_homogeneity < 1e-4
    assert told.test_p_values.shape == (4,)
    with pytest.raises(ValueError, match="test: row 1 .*infinit"):
        well_trained().explain(X[0], X[:2] * [[1], [np.inf]])


@both_estimators
def test_a_gap_code_is_warned_of_once_with_its_row_and_column(kind):
    model, X = fitted(kind), new_rows(200)[0]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.score_matrix(X, X[:3])
    X[[300, 301, 700], 4] = -999
    for call in (
        lambda: model.score_matrix(X, X[:3]),
        lambda: model.score_pairs(X, X[::-1]),
        lambda: model.gallery(X),
    ):
        with pytest.warns(
            UserWarning, match=r"row 300.*, column 4, is -999, far outside.*more rows.*replace -999 with NaN"
        ) as caught:
            call()
        assert len(caught) == 1


def test_other_units_are_warned_of_or_refused():
    random = np.random.default_rng(0)
    y = np.repeat(np.arange(60), 4)
    X = pd.DataFrame(random.normal(size=(60, 20))[y] + random.normal(size=(240, 20))).add_prefix("c")
    model = lingauss.Verifier(**PLAIN).fit(X, y)
    with pytest.warns(UserWarning, match="test: row 0, column 'c7', is .* units"):
        model.score_matrix(X, X.assign(c7=1000 * X.c7))
    with pytest.raises(
        ValueError, match="enroll: row 0 has a length of 0.* the training rows had lengths of"
    ):
        model.score_matrix(X / 20, X)


class TestCommand:
    NAMES = ["Mn", "<b>Fe</b>", "$x$", "d", "e", "f"]
    EXPLAIN = "explain model --enroll known.csv --test found.csv"

    @pytest.fixture(autouse=True)
    def files(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        X, y = Population(6).draw(120, 3)
        self.model = lingauss.Verifier(**PLAIN).fit(pd.DataFrame(X, columns=self.NAMES), y)
        self.model.save("model")
        X, y = new_rows(3, 4)
        self.rows = pd.DataFrame(X, columns=self.NAMES)
        table = self.rows.assign(item=np.array(["a", "<script>b", "c"])[y], id=[f"k{i}" for i in range(12)])
        table[::2].to_csv("known.csv", index=False)
        table[1::2].to_csv("found.csv", index=False)

    def test_it_gives_what_python_gives(self):
        told = self.model.explain(self.rows[0:4:2], self.rows[9::2])
        printed = json.loads(succeed(f"{self.EXPLAIN} --label-column item --pair a c --json").out)
        for name in (
            "score",
            "bounded_score",
            "similarity",
            "contributions",
            "test_homogeneity",
            "enroll_p_values",
        ):
            assert_close(printed[name], getattr(told, name))
        assert (
            printed["model_checksum"]
            == told.model_checksum
            == hashlib.sha256(Path("model").read_bytes()).hexdigest()
        )
        by_key = json.loads(succeed(f"{self.EXPLAIN} --key-column id --pair k2 k3 --json").out)
        assert_close(by_key["score"], self.model.score_pairs(self.rows[2:3], self.rows[3:4])[0])
        assert by_key["test_homogeneity"] is None

    def test_it_names_what_is_wrong(self):
        refuse(f"{self.EXPLAIN} --label-column item", "known.csv has 3 labels", "--pair")
        refuse(f"{self.EXPLAIN} --label-column item --pair a z", "found.csv has no label 'z'")
        assert "differ more than samples of one source" in succeed(self.EXPLAIN).err
        pd.read_csv("found.csv").assign(Mn=-999).to_csv("found.csv", index=False)
        err = succeed(f"{self.EXPLAIN} --key-column id --pair k0 k5").err
        assert "found.csv: the key 'k5', column 'Mn', is -999" in err and "add --missing -999" in err

    def test_the_report_states_the_hypotheses_and_keeps_text_as_text(self):
        out = succeed(f"{self.EXPLAIN} --label-column item --pair <script>b <script>b --report page.html").out
        page = Path("page.html").read_text("utf-8")
        assert "likelihood ratio" in out
        assert "Same source:" in page and "Different sources:" in page
        assert "more probable if the samples have the same source" in page
        assert "&lt;script&gt;b" in page and "<script>" not in page and "<b>" not in page
