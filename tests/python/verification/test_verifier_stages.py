"""The rank warp and the kernel features: when tuning takes them, and what they compute."""

import functools
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file
from scipy import stats

import lingauss
from identity_support import (
    CHECKOUT,
    Dense,
    Population,
    assert_close,
    evaluated,
    hide,
    sets_of,
    softened,
    succeed,
)
from lingauss import Gallery, Verifier

pytestmark = pytest.mark.filterwarnings("ignore:The fit leaves out")

LINEAR = {"warp": None, "kernel_features": 0}
RAW = {"calibrate": False, "rescale": False, "length_norm": False, "session_correlation": 0}


def skewed(identities, seed=0):
    """Concentrations: their logarithms follow the model."""
    population = Population(6, spread=1.5)
    population.random = np.random.default_rng(seed)
    X, y = population.draw(identities, 5)
    return np.exp(X / 2), y


def rings(identities, seed=0):
    """An identity is two radii, at any angles, and three ordinary columns. The last nearly repeats the first."""
    random = np.random.default_rng(seed)
    y = np.repeat(np.arange(identities), 5)
    radii = random.uniform(1, 4, (identities, 2))[y] + 0.1 * random.normal(size=(len(y), 2))
    points = (radii * np.exp(2j * np.pi * random.random(radii.shape))).view(float)
    plain = random.normal(size=(identities, 3))[y] + random.normal(size=(len(y), 3))
    return np.c_[points, plain, points[:, 0] + 0.1 * random.normal(size=len(y))], y


@functools.cache
def tuned():
    return Verifier().fit(*rings(100))


@functools.cache
def with_both():
    return Verifier(warp="rank", kernel_features=12, **RAW).fit(*rings(40))


def staged_by_hand(tensors, X):
    """Scaling, warp and kernel features, with each row's gaps conditioned on in the dense Gaussian."""
    Z = (X - tensors["stage.0.centre"]) * tensors["stage.0.scale"]
    warps = zip(Z.T, tensors["stage.1.knots"], tensors["stage.1.scores"], strict=True)
    Z = np.column_stack([np.interp(*warp) for warp in warps])
    kernel = {name.removeprefix("stage.2."): value for name, value in tensors.items()}
    measure = kernel["axes"] * kernel["scales"]
    covariance = kernel["axes"] * kernel["variances"] @ kernel["axes"].T + kernel["noise"] * np.eye(
        Z.shape[1]
    )
    features = []
    for row in Z - kernel["centre"]:
        seen = ~np.isnan(row)
        gain = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen])
        error = np.trace(measure.T @ (covariance - covariance[:, seen] @ gain) @ measure)
        distances = ((row[seen] @ gain @ measure - kernel["landmarks"]) ** 2).sum(axis=1)
        values = np.exp(-kernel["sharpness"] * distances) @ kernel["weights"]
        features.append(values if error <= kernel["largest_error"] else values * np.nan)
    return np.c_[Z, features]


def dense_model(tensors):
    basis = tensors["model.basis"]
    return Dense(tensors["model.mean"], basis * tensors["model.between_variances"] @ basis.T, basis @ basis.T)


def test_logarithms_are_those_of_the_positive_columns_and_keep_their_long_tails():
    (X, y), (test, _) = skewed(120), skewed(10, seed=1)
    (X, test), fixed = (
        (np.c_[A[:, :5] ** 3, np.log(A[:, 5]) - np.log(X[:, 5]).mean()] for A in (X, test)),
        {"kernel_features": 0},
    )
    model = Verifier(warp="log", **fixed).fit(X, y)
    X, logged = (np.c_[np.log(A[:, :5]), A[:, 5]] for A in (X, test))
    assert model.selection_.n_outliers == 0
    knowing = Verifier(**LINEAR).fit(X, y)
    assert_close(model.score_matrix(test, test), knowing.score_matrix(logged, logged), 1e-5)
    with pytest.raises(ValueError, match="nine values in ten are positive"):
        Verifier(warp="log").fit(X - X.mean(axis=0), y)


def test_a_zero_or_a_negative_value_lies_a_little_under_the_least_logarithm(tmp_path):
    X, y = skewed(120)
    X[3, 0] = 0  # One value under a detection limit leaves the column a positive one.
    model = Verifier(warp="log", standardize=True, kernel_features=0, **RAW).fit(X, y)
    model.save(tmp_path / "model")
    tensors, least = load_file(tmp_path / "model"), X[X[:, 0] > 0, 0].min()
    rows = np.repeat(X[:1], 4, axis=0)
    rows[:, 0] = least * np.array([1, 0.25, 0, -2])
    logs = np.c_[np.log([4, 1, 1 / 2, 1 / 10]), np.log(4 * rows[:, 1:] / X[:, 1:].min(axis=0))]
    scaled = (logs - tensors["stage.1.centre"]) * tensors["stage.1.scale"]
    expected = (scaled - tensors["model.mean"]) @ tensors["model.projection"]
    assert_close(lingauss.load(tmp_path / "model").transform(rows), expected)
    with pytest.raises(ValueError, match="its logarithms"):
        model.export("kaldi", tmp_path / "kaldi")


def test_logarithms_are_chosen_in_spite_of_gaps():
    X, y = skewed(120)
    assert Verifier(kernel_features=0).fit(hide(X**3, 0.1), y).selection_.warp == "log"


def test_cosine_wins_where_no_direction_differs_from_another():
    random, y = np.random.default_rng(0), np.repeat(np.arange(30), 20)
    X = random.normal(size=(30, 200))[y] + 2.5 * random.normal(size=(600, 200))
    X *= random.uniform(1, 2, (600, 1))
    chosen = Verifier().fit(X, y).selection_
    assert (chosen.standardize, chosen.within_shrinkage, chosen.between_shrinkage) == (False, 1, 1)
    assert chosen.eer <= 1.02 * chosen.cosine_eer


@pytest.mark.parametrize(("shift", "warp"), [(0, "log"), (-30, "rank")])
def test_skewed_columns_get_a_warp(shift, warp):
    train, test = skewed(120), skewed(100, seed=1)
    model = Verifier(kernel_features=0).fit(train[0] + shift, train[1])
    assert model.selection_.warp == warp
    knowing = Verifier(**LINEAR).fit(np.log(train[0]), train[1])
    best = evaluated(knowing, np.log(test[0]), test[1]).eer
    eer = evaluated(model, test[0] + shift, test[1]).eer
    assert eer < 1.2 * best < evaluated(Verifier(**LINEAR).fit(*train), *test).eer


def test_curved_data_gets_kernel_features_and_stays_calibrated():
    test = rings(150, seed=1)
    ours, linear = evaluated(tuned(), *test), evaluated(Verifier(**LINEAR).fit(*rings(100)), *test)
    assert tuned().selection_.kernel_features > 0
    assert ours.eer < 0.75 * linear.eer
    assert ours.cllr < 1.15 * ours.min_cllr
    assert tuned().selection_.eer == pytest.approx(ours.eer, rel=0.25)


@pytest.mark.parametrize(("columns", "identities", "size"), [(4, 150, 4), (20, 60, 6), (120, 20, 12)])
def test_gaussian_data_keeps_its_linear_chain(columns, identities, size):
    selection = Verifier().fit(*Population(columns, spread=0.6).draw(identities, size)).selection_
    assert selection.items() >= LINEAR.items()


@pytest.mark.parametrize("option", [{"standardize": True}, {"length_norm": False}, {"n_components": 6}])
def test_a_fixed_part_of_the_linear_chain_leaves_the_stages_open(option):
    warped, curved = (Verifier(**option).fit(*data).selection_ for data in (skewed(120), rings(100)))
    assert (warped.warp, curved.kernel_features > 0) == ("log", True)
    assert warped.items() >= option.items() and curved.items() >= option.items()


def test_a_model_for_export_stays_linear():
    for data in (skewed(120), rings(100)):
        assert Verifier(compatible_with="kaldi").fit(*data).selection_.items() >= LINEAR.items()


def test_the_selection_fixed_by_hand_gives_the_same_features():
    X, y = rings(100)
    chosen = {name: value for name, value in tuned().selection_.items() if name in tuned().get_params()}
    assert_close(Verifier(**chosen).fit(X, y).score_matrix(X[:9], X), tuned().score_matrix(X[:9], X), 1e-6)


def test_the_warp_makes_columns_normal_and_goes_on_gently(tmp_path):
    X, y = skewed(200)
    X[:, 1], X[:, 2] = stats.rankdata(X[:, 1]) ** 0.9, 7
    Verifier(warp="rank", kernel_features=0, **RAW).fit(X, y).save(tmp_path / "model")
    tensors = load_file(tmp_path / "model")
    Z = (X - tensors["stage.0.centre"]) * tensors["stage.0.scale"]
    knots, scores = tensors["stage.1.knots"], tensors["stage.1.scores"]
    for j in (0, 1, 3):
        assert stats.kstest(np.interp(Z[:, j], knots[j], scores[j]), "norm").statistic < 0.03
    # The uniform column is steep at its ends, and a little further out is not far.
    assert np.interp(1.1 * Z[:, 1].max(), knots[1], scores[1]) < 4


def test_scores_are_those_of_the_dense_gaussian_with_mild_and_heavy_gaps(tmp_path):
    with_both().save(tmp_path / "model")
    tensors = load_file(tmp_path / "model")
    X, y = rings(6, seed=2)
    X = hide(X, 0.1)
    X[1::8, -1] = X[3::8, 0] = np.nan
    X[::5, 1:] = X[7] = np.nan
    staged = staged_by_hand(tensors, X)
    has_gaps, lacks_features = np.isnan(X).any(axis=1), np.isnan(staged[:, -1])
    assert min((~has_gaps).sum(), (has_gaps & ~lacks_features).sum(), lacks_features.sum()) >= 3
    dense = dense_model(tensors)
    with pytest.warns(UserWarning, match="nothing observed"):
        singles, pooled = with_both().score_matrix(X, X), with_both().score_matrix(X, X, y)
    assert_close(singles, dense.matrix(staged, staged), 1e-7)
    assert_close(pooled, dense.matrix(sets_of(staged, y), staged), 1e-7)
    whole = [sum(dense.posterior(row[None]))[0] for row in staged]
    assert_close(with_both().transform(X), whole @ tensors["model.projection"], 1e-7)


def test_gaps_in_training_and_scoring_cost_little_more_than_they_do_a_linear_chain():
    (train, labels), (X, y) = rings(100), rings(150, seed=1)
    train = hide(train, 0.03)
    model, linear = (Verifier(**options).fit(train, labels) for options in ({}, LINEAR))
    assert evaluated(model, X, y).eer < 0.85 * evaluated(linear, X, y).eer
    for share in (0.05, 0.3):
        ours, theirs = (evaluated(fitted, hide(X, share), y) for fitted in (model, linear))
        assert ours.eer < 1.1 * theirs.eer
        assert ours.cllr < 1.15 * theirs.cllr


def test_embeddings_and_galleries_give_the_scores(tmp_path):
    model, (X, y) = tuned(), rings(20, seed=3)
    scores = model.score_matrix(X, X)
    products = model.embed(X, side="enroll") @ model.embed(X, side="test").T
    assert_close(softened(products, model.bounds_), scores, 1e-8)
    X = hide(X, 0.15)
    gallery = Gallery(model)
    gallery.add_many(y, X)
    gallery.save(tmp_path / "gallery")
    found, labels = lingauss.load(tmp_path / "gallery").search(X, k=1)
    expected = model.score_matrix(X, X, test_labels=y)
    assert_close(found[:, 0], expected.max(axis=1), 1e-6)
    assert_array_equal(labels[:, 0], expected.argmax(axis=1))


def test_blocks_threads_and_units_do_not_change_the_features():
    X, y = rings(40)
    expected = with_both().score_matrix(X, X)
    blocks = [(X[i : i + 37], y[i : i + 37]) for i in range(0, len(X), 37)]
    model = Verifier(warp="rank", kernel_features=12, n_threads=3, **RAW)
    assert_close(model.fit_blocks(blocks).score_matrix(X, X), expected, 1e-4)
    moved = X * np.geomspace(1e-6, 1e6, X.shape[1])
    assert_close(model.fit(moved, y).score_matrix(moved, moved), expected, 1e-4)


def test_a_sample_of_many_rows_gives_the_features():
    X, y = rings(6400)
    options = {"within_shrinkage": 0, "between_shrinkage": 0, "standardize": True, **RAW}
    model = Verifier(warp=None, kernel_features=40, **options).fit_blocks(
        [(X[:9000], y[:9000]), (X[9000:], y[9000:])]
    )
    test = rings(100, seed=1)
    assert evaluated(model, *test).eer < 0.8 * evaluated(Verifier(**LINEAR, **options).fit(X, y), *test).eer


def test_wide_rows_get_features_within_their_axes():
    mixing = np.random.default_rng(0).normal(size=(8, 1100))
    (X, y), (test, labels) = rings(50), rings(60, seed=1)
    model, linear = (
        Verifier(warp=None, kernel_features=count, standardize=False).fit(X @ mixing, y) for count in (64, 0)
    )
    test = hide(test @ mixing, 0.002)
    assert evaluated(model, test, labels).eer < 0.9 * evaluated(linear, test, labels).eer


@pytest.mark.filterwarnings("ignore:The identities differ no more than by chance")
def test_features_can_be_asked_for_where_nothing_can_be_held_out():
    X, y = rings(4)
    with pytest.warns(UserWarning, match="too few identities"):
        model = Verifier(warp="rank", kernel_features=500).fit(X, y)
    assert X.shape[1] < model.transform(X).shape[1] <= X.shape[1] + len(X)
    assert np.isfinite(model.score_matrix(X, X)).all()


@pytest.mark.parametrize(
    ("option", "stage"), [({"warp": "rank"}, "rank warp"), ({"kernel_features": 8}, "kernel")]
)
def test_each_stage_is_saved_and_refuses_export(tmp_path, option, stage):
    X, y = rings(30)
    model = Verifier(**LINEAR | option, **RAW).fit(X, y)
    model.save(tmp_path / "model")
    for copy in (lingauss.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.selection_ == model.selection_
        assert_array_equal(copy.score_matrix(X, X), model.score_matrix(X, X))
    for form in ("kaldi", "pyannote"):
        with pytest.raises(ValueError, match=f"{stage}.*compatible_with"):
            model.export(form, tmp_path / form)
        with pytest.raises(ValueError, match=next(iter(option))):
            Verifier(compatible_with=form, **option).fit(X, y)


def test_a_comparison_with_gaps_is_explained_and_adapted_to():
    X, _ = rings(40, seed=5)
    rows = X[:4].copy()
    rows[0, 1:] = rows[2, -1] = np.nan
    explanation = tuned().explain(rows[:2], rows[2:])
    assert explanation.score == pytest.approx(tuned().score_matrix(rows[:2], rows[2:], [0, 0], [0, 0])[0, 0])
    assert np.isfinite(explanation.contributions).all()
    assert 0.35 < np.median(tuned().typicality(hide(X, 0.3))) < 0.65
    # The columns and the features of an adapted model are no longer independent.
    test, labels = rings(60, seed=6)
    adapted, test = tuned().adapt(X + 3), hide(test, 0.05)
    assert evaluated(adapted, test + 3, labels).eer < 1.2 * evaluated(tuned(), test, labels).eer


def test_the_saved_model_with_both_stages_still_gives_its_scores():
    path = CHECKOUT / "tests" / "models" / "verifier_stages.safetensors"
    X = hide(rings(2, seed=4)[0], 0.1)
    tensors = load_file(path)
    staged = staged_by_hand(tensors, X)
    assert_close(lingauss.load(path).score_matrix(X, X), dense_model(tensors).matrix(staged, staged), 1e-7)


def test_the_flags_reach_the_fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = rings(30)
    np.save("rows.npy", X)
    np.savetxt("labels.txt", y, fmt="%d")
    succeed("fit verifier rows.npy --labels labels.txt --warp rank --kernel-features 8 -o model")
    shown = json.loads(succeed("info model --json").out)
    assert (shown["stages"][1], shown["stages"][-1]) == ("rank_warp", "kernel_features")
    assert shown["selection_"]["kernel_features"] == 8
