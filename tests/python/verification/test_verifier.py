"""What the verifier adds: choices and a calibration made on held-out identities."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from identity_support import Population, all_pairs, assert_close, evaluated, fitted, hide, new_rows, softened
from lingauss import JointBayesian, Verifier, metrics

CHOICES = [
    "n_components",
    "standardize",
    "length_norm",
    "within_shrinkage",
    "between_shrinkage",
    "between_target",
    "rescale",
]
PLAIN = dict(zip(CHOICES, [None, False, False, 0, 0, "identity", False], strict=True))
PLAIN |= {"warp": None, "kernel_features": 0, "session_correlation": 0}


@pytest.fixture(scope="module")
def scarce():
    """So few identities for the columns that the plain model is far too sure."""
    population = Population(40, spread=0.7)
    train, test = population.draw(60, 4), population.draw(200, 5)
    return Verifier().fit(*train), train, test


def test_it_is_calibrated_where_the_plain_model_is_not(scarce):
    verifier, train, test = scarce
    ours, plain = evaluated(verifier, *test), evaluated(JointBayesian().fit(*train), *test)
    assert ours.eer < plain.eer
    assert ours.cllr < 1.15 * ours.min_cllr < plain.cllr


def test_calibration_holds_for_enrolments_of_several_samples(scarce):
    _, train, (X, y) = scarce
    verifier = Verifier(session_correlation=0).fit(*train)
    is_test = np.arange(len(X)) % 5 == 0
    result = metrics.evaluate(verifier.score_matrix(X[~is_test], X[is_test], y[~is_test]), np.eye(200))
    assert result.cllr < 1.2 * result.min_cllr
    assert result.cllr < evaluated(verifier, X, y).cllr


def test_the_selection_foretells_new_identities(scarce):
    verifier, (train, _), (X, y) = scarce
    directions = X - train.mean(axis=0)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    pairs = np.triu_indices(len(X), 1)
    cosine = metrics.evaluate((directions @ directions.T)[pairs], (y[:, None] == y)[pairs])
    result, selection = evaluated(verifier, X, y), verifier.selection_
    assert [selection.eer, selection.cllr, selection.cosine_eer] == pytest.approx(
        [result.eer, result.cllr, cosine.eer], rel=0.3
    )


def test_the_selection_fixed_by_hand_gives_the_same_model(scarce):
    verifier, train, (X, _) = scarce
    fixed = Verifier(**{name: verifier.selection_[name] for name in CHOICES}, calibrate=False).fit(*train)
    slope, offset = verifier.calibration_
    assert fixed.calibration_ == (1, 0)
    on_the_line = slope * fixed.score_matrix(X[:9], X[:9]) + offset
    assert_close(softened(on_the_line, verifier.bounds_), verifier.score_matrix(X[:9], X[:9]), 1e-6)


@pytest.mark.parametrize("share", [0, 0.3])
def test_with_every_stage_off_it_scores_as_joint_bayesian(share):
    X, y = new_rows(60)
    models = Verifier(**PLAIN, calibrate=False, tol=1e-12), JointBayesian(tol=1e-12)
    rows = hide(X[:40], share)
    assert_close(*(model.fit(X, y).score_matrix(rows, rows, y[:40]) for model in models), 1e-6)


def test_full_shrinkage_of_scaled_vectors_is_cosine_scoring():
    X, y = new_rows(60)
    options = PLAIN | {"length_norm": True, "within_shrinkage": 1, "between_shrinkage": 1}
    directions = X - X.mean(axis=0)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    scores = Verifier(**options, calibration="line").fit(X, y).score_matrix(X, X)
    assert np.corrcoef(scores.ravel(), (directions @ directions.T).ravel())[0, 1] > 0.999


@pytest.mark.parametrize(
    ("name", "value"),
    [*zip(CHOICES, [2, "soft", True, 0.37, 0.81, "total", "kaldi"], strict=True), ("rescale", False)],
)
def test_a_fixed_choice_is_kept(name, value):
    model = Verifier(kernel_features=0, **{name: value}).fit(*new_rows(40))
    assert model.selection_[name] == value
    assert model.transform(new_rows(1)[0]).shape[1] == model.selection_.n_components


@pytest.mark.parametrize(
    ("name", "value"),
    [("n_components", 0), ("standardize", "no"), ("within_shrinkage", 1.5), ("compatible_with", "onnx")],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        Verifier(**{name: value}).fit(*new_rows(10))


@pytest.mark.parametrize(("scale", "offset"), [(1e-8, 0), (1e8, 0), (1, 1e6)])
def test_units_and_offset_do_not_matter(scale, offset):
    X, y = new_rows(50)
    moved = X * scale + offset
    assert_close(
        Verifier().fit(moved, y).score_matrix(moved, moved), Verifier().fit(X, y).score_matrix(X, X), 1e-5
    )


def test_a_fit_repeats_whatever_the_threads_and_blocks():
    X, y = new_rows(80, [1, 4, 6])
    expected = Verifier(n_threads=1).fit(X, y).score_matrix(X, X)
    assert_array_equal(Verifier(n_threads=1).fit(X, y).score_matrix(X, X), expected)
    blocks = [(X[i : i + 37], y[i : i + 37]) for i in range(0, len(X), 37)]
    assert_close(Verifier(n_threads=3).fit_blocks(blocks).score_matrix(X, X), expected, 1e-6)


def test_separated_scores_give_finite_ratios_of_the_right_sign():
    population = Population(8, spread=1000)
    scores, is_target = all_pairs(Verifier().fit(*population.draw(60)), *population.draw(20))
    assert np.isfinite(scores).all()
    assert metrics.evaluate(scores, is_target).cllr < 0.05
    recalibrated = fitted("Verifier").recalibrate([5, 6, -5, -6], [1, 1, 0, 0])
    assert np.isfinite(recalibrated.calibration_).all()


@pytest.mark.parametrize("size", [30, 1e6])
def test_a_few_wild_rows_spoil_nothing(size):
    population = Population(10, spread=1.5)
    (X, y), test = population.draw(150), population.draw(150)
    clean = evaluated(Verifier().fit(X, y), *test)
    X[::150] += size * population.random.normal(size=(4, 10))
    with pytest.warns(UserWarning, match="4 rows"):
        wild = evaluated(Verifier().fit(X, y), *test)
    assert wild.eer < 1.15 * clean.eer
    assert wild.cllr < 1.15 * clean.cllr


def test_a_rescaling_that_does_about_as_well_is_kept_for_far_rows():
    """Among so many columns a row's length varies little, so a rescaling costs next to nothing."""
    population = Population(150, spread=0.25)
    model, (X, _) = (
        Verifier(length_norm=False, standardize=True).fit(*population.draw(150, 6)),
        population.draw(10),
    )
    assert model.selection_.rescale
    X[:, 0] += 20 * X[:, 0].std()
    assert abs(model.score_matrix(X, X[::-1] - 40 * X[:, 0].std() * np.eye(150)[0])).max() < 200


def test_too_few_identities_get_defaults_and_a_warning():
    with pytest.warns(UserWarning, match="few"):
        model = Verifier().fit(*new_rows(3, 10))
    assert model.selection_.eer is None
    assert evaluated(model, *new_rows(50, seed=2)).cllr < 1


def test_recalibration_undoes_a_distortion_and_leaves_the_original():
    model, (X, y) = fitted("Verifier"), new_rows(100)
    scores, is_target = all_pairs(model, X, y)
    distorted = model.recalibrate(scores / 5 + 1, is_target)
    assert evaluated(distorted, X, y).cllr > 1.5 * evaluated(model, X, y).cllr
    mended = distorted.recalibrate(*all_pairs(distorted, X, y))
    assert_close(mended.calibration_, model.recalibrate(scores, is_target).calibration_, 1e-6)
    assert_array_equal(all_pairs(model, X, y)[0], scores)


@pytest.mark.parametrize("options", [{}, {"n_components": 7, "length_norm": True, "standardize": True}])
def test_gaps_are_integrated_out_in_training_and_scoring(options):
    population = Population(10)
    (train, labels), (X, y) = population.draw(200), population.draw(100)
    model = Verifier(**options).fit(hide(train, 0.15), labels)
    assert evaluated(model, X, y).eer < 1.3 * evaluated(Verifier(**options).fit(train, labels), X, y).eer
    X = hide(X, 0.3)
    exact, filled = (evaluated(model, rows, y) for rows in (X, np.where(np.isnan(X), train.mean(axis=0), X)))
    assert exact.eer < filled.eer
    assert exact.cllr < 1.15 * exact.min_cllr
