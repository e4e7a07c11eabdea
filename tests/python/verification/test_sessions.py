"""Recording sessions: the model of a set, what a fit learns of them, and their flags."""

import functools
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lingauss
from identity_support import (
    CHECKOUT,
    Dense,
    Population,
    assert_close,
    fitted,
    read_scores,
    refuse,
    softened,
    succeed,
    write_archive,
    write_lines,
)

COLUMNS = 6
#: Options under which a verifier is the plain model, in the data's own coordinates but for a shift and a scale.
PLAIN = {"standardize": False, "length_norm": False, "rescale": False, "n_components": None}


def draw(identities, sessions, size, correlation=0.4, seed=0):
    """Rows, identities and sessions, where a session shares `correlation` of the variation."""
    population = Population(COLUMNS, spread=1.2)
    random = np.random.default_rng(seed)
    visit = np.repeat(np.arange(identities * sessions), size)
    y = visit // sessions
    shared, own = (random.normal(size=(count, COLUMNS)) for count in (identities * sessions, len(y)))
    variation = correlation**0.5 * shared[visit] + (1 - correlation) ** 0.5 * own
    centres = random.normal(size=(identities, COLUMNS)) @ population.between_root
    return population.mean + centres[y] + variation @ population.within_root, y, visit % sessions


@functools.cache
def learned():
    X, y, sessions = draw(300, 3, 4)
    return lingauss.Verifier(**PLAIN).fit(X, y, sessions=sessions)


def cllr(scores, is_target):
    return lingauss.metrics.evaluate(scores, is_target).cllr


class DenseSessions(Dense):
    """The same Gaussian, where the rows of one session share a part of W."""

    def ratio_of(self, correlation, first, first_sessions, second, second_sessions):
        def log_density(rows, sessions):
            self.shared = np.where(np.equal.outer(sessions, sessions), correlation, 0)
            np.fill_diagonal(self.shared, 0)
            return self.log_density(rows)

        both = log_density(np.vstack([first, second]), np.r_[first_sessions, np.add(second_sessions, 100)])
        return both - log_density(first, first_sessions) - log_density(second, second_sessions)

    def stacked(self, rows):
        cells, covariance, seen = super().stacked(rows)
        return cells, covariance + np.kron(self.shared, self.within)[np.ix_(seen, seen)], seen


@pytest.mark.parametrize("correlation", [0.35, 1 - 1e-3])
@pytest.mark.parametrize(
    "gaps", [([], []), ([1, 4], [1, 4]), ([0], [2, 3])], ids=["none", "shared", "by side"]
)
def test_sets_score_as_the_dense_gaussian_does(correlation, gaps):
    model = lingauss.Verifier(**PLAIN, calibrate=False, session_correlation=correlation).fit(
        *draw(80, 2, 2)[:2]
    )
    offset = model.transform(np.zeros((1, COLUMNS)))
    linear = model.transform(np.eye(COLUMNS)) - offset
    dense = DenseSessions.from_diagonal_form(
        -np.linalg.solve(linear.T, offset[0]), linear.T, model.between_variances_
    )
    rows = draw(1, 3, 4, seed=1)[0]
    first, second = rows[:7].copy(), rows[7:].copy()
    first[:, gaps[0]] = second[:, gaps[1]] = np.nan
    sides = (first, second, [0] * 7, [0] * 5)
    sessions = [5, 5, 2, 5, 2, 9, 5], [5, 5, 5, 1, 1]

    score = model.score_matrix(*sides, enroll_sessions=sessions[0], test_sessions=sessions[1])[0, 0]
    assert_close(score, dense.ratio_of(correlation, first, sessions[0], second, sessions[1]))
    assert_close(
        model.score_matrix(*sides)[0, 0], dense.ratio_of(correlation, first, [0] * 7, second, [0] * 5)
    )
    told = model.explain(first, second, enroll_sessions=sessions[0], test_sessions=sessions[1])
    assert_close(told.score, score)


def test_a_fit_learns_the_correlation_and_calibrates_large_sets():
    assert learned().session_correlation_ == pytest.approx(0.4, abs=0.04)
    X, y, sessions = draw(150, 2, 15, seed=2)
    sides = X[sessions == 0], X[sessions == 1], y[sessions == 0], y[sessions == 1]
    unaware = lingauss.Verifier(**PLAIN, session_correlation=0, calibration="line").fit(*draw(300, 3, 4)[:2])
    ours, theirs = (
        lingauss.metrics.evaluate(model.score_matrix(*sides).ravel(), np.eye(150, dtype=bool).ravel())
        for model in (learned(), unaware)
    )
    assert ours.cllr < 1.25 * ours.min_cllr
    assert theirs.cllr > 3 * ours.cllr


def test_galleries_embeddings_and_files_count_a_set_alike(tmp_path):
    model, (X, y, _) = pickle.loads(pickle.dumps(learned())), draw(10, 1, 5, seed=3)
    scores = model.score_matrix(X, X[:6], y, [0, 0, 0, 1, 1, 1])
    products = model.embed(X, "enroll", y, other_count=3) @ model.embed(X[:6], "test", [0, 0, 0, 1, 1, 1]).T
    assert_close(softened(products, model.bounds_), scores)
    model.gallery(X[:-2], y[:-2]).save(tmp_path / "gallery")
    gallery = lingauss.Gallery.load(tmp_path / "gallery", model)
    gallery.add(9, X[-2:])
    assert_close(gallery.verify(9, X[:3]), scores[9, 0])


def test_sessions_that_tell_nothing_are_warned_of():
    X, y, _ = draw(40, 2, 2)
    with pytest.warns(UserWarning) as caught:
        model = lingauss.Verifier(**PLAIN).fit(X, y, sessions=y)
    assert model.session_correlation_ == 0.35
    assert [
        "same session" in str(caught[0].message),
        "give `session_correlation`" in str(caught[1].message),
    ] == [True] * 2
    with pytest.warns(UserWarning, match="the sessions change no score"):
        fitted().score_matrix(X, X, y, enroll_sessions=y)
    with pytest.raises(ValueError, match="160 rows but 3 sessions"):
        lingauss.Verifier().fit(X, y, sessions=[1, 2, 3])
    with pytest.raises(ValueError, match="test: there are 160 rows but 1 sessions"):
        learned().score_matrix(X, X, y, y, test_sessions=[1])


def test_dask_takes_sessions():
    array = pytest.importorskip("dask.array")
    X, y, sessions = draw(300, 3, 4)
    model = lingauss.distributed.fit(lingauss.Verifier(**PLAIN), array.from_array(X, (1000, -1)), y, sessions)
    assert_close(model.session_correlation_, learned().session_correlation_, 1e-6)
    options = {"enroll_sessions": sessions, "test_sessions": sessions, "bounded": True}
    arguments = X, X, [[3, 3], [3, 7], [200, 5]], y, y
    lazy = lingauss.distributed.score_trials(model, *arguments, **options)
    assert_close(lazy.compute(scheduler="sync"), model.score_trials(*arguments, **options))


def test_the_commands_take_a_column_or_a_list(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, sessions = draw(40, 3, 2)
    keys = [f"u{i}" for i in range(len(X))]
    pd.DataFrame(X, columns=list("abcdef")).assign(who=y, day=sessions).to_csv("data.csv", index=False)
    write_archive("data.ark", keys, X)
    write_lines("utt2spk", keys, y)
    write_lines("days", ["other", *keys[::-1]], [7, *sessions[::-1]])
    model = lingauss.Verifier().fit(X, y, sessions=sessions)
    expected = model.score_matrix(X, X, y, y, enroll_sessions=sessions, test_sessions=sessions)

    succeed("fit verifier data.csv --label-column who --session-column day -o a")
    succeed("score a --enroll data.csv --test data.csv --label-column who --session-column day -o a.txt")
    succeed("fit verifier data.ark --labels utt2spk --sessions days -o b")
    score = "score b --enroll data.ark --test data.ark --enroll-labels utt2spk --test-labels utt2spk -o b.txt"
    assert succeed(f"{score} --sessions days").err.count("warning") == 1  # Of the sets against themselves.
    is_other = ~np.eye(40, dtype=bool).ravel()
    for name in "ab":
        assert_close(read_scores(f"{name}.txt"), expected.ravel()[is_other], 1e-5)

    Path("few").write_text("u0 1\nu1 1\n")
    refuse(f"{score} --sessions days --sessions few", "data.ark: the key 'u2' has no session")
    refuse("fit verifier data.ark --labels utt2spk --sessions few -o c", "the key 'u2' has no session")
    refuse(
        "fit verifier data.ark --labels utt2spk --session-column day -o c",
        "no named columns for --session-column",
    )
    refuse(f"{score} --sessions days --session-column day", "only one of", status=2)


def test_sessions_with_long_tails_draw_in_the_scores_of_large_sets():
    def draw_wild(identities, seed):
        random = np.random.default_rng(seed)
        visit = np.repeat(np.arange(2 * identities), 12)
        shared = random.normal(size=(2 * identities, 6)) * np.exp(
            0.8 * random.normal(size=(2 * identities, 1))
        )
        rows = 3 * random.normal(size=(identities, 6))[visit // 2] + 0.4 * shared[visit]
        return rows + 1.5 * random.normal(size=rows.shape), visit // 2, visit % 2

    X, y, sessions = draw_wild(150, 0)
    model = lingauss.Verifier(**PLAIN, calibration="line").fit(X, y, sessions=sessions)
    raw = lingauss.Verifier(**PLAIN, calibrate=False).fit(X, y, sessions=sessions)
    slope, offset = model.calibration_
    X, y, sessions = draw_wild(400, 1)
    assert_close(model.score_pairs(X, X[::-1]), slope * raw.score_pairs(X, X[::-1]) + offset)
    first, second = sessions == 0, sessions == 1
    sides = X[first], X[second], y[first], y[second]
    scores, is_target = model.score_matrix(*sides), np.eye(400, dtype=bool).ravel()
    on_the_line = slope * raw.score_matrix(*sides) + offset
    assert np.all(np.abs(scores) < np.abs(on_the_line))
    assert cllr(scores.ravel(), is_target) < cllr(on_the_line.ravel(), is_target)

    assert_close(model.score_trials(*sides[:2], [[3, 3], [5, 8]], *sides[2:]), scores[[3, 5], [3, 8]])
    for compact in (False, True):
        vectors = [
            model.embed(X[rows], side, y[rows], 12, compact=compact)
            for rows, side in ((first, "enroll"), (second, "test"))
        ]
        assert_close(vectors[0] @ vectors[1].T, scores)
    mixed = X[:7], X[30:40], [0, 0, 0, 0, 1, 2, 2]
    assert_close(
        model.embed(mixed[0], "enroll", mixed[2]) @ model.embed(mixed[1], "test").T,
        model.score_matrix(*mixed),
    )


def test_a_saved_verifier_with_sessions_and_a_curve_gives_its_figures():
    folder = CHECKOUT / "tests" / "models"
    record = json.loads((folder / "verifier_sessions.json").read_text())
    model, X = lingauss.load(folder / "verifier_sessions.safetensors"), np.array(record["rows"], float)
    assert_close(model.score_matrix(X, X, record["labels"]), record["scores"])
    assert_close(model.typicality(X), record["typicality"])
    assert_close(model.explain(X[:3], X[3]).enroll_homogeneity, record["homogeneity"])
    assert_close(model.bounds_, record["bounds"])
