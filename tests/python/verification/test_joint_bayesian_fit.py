import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from identity_support import (
    Dense,
    Population,
    all_pairs,
    assert_close,
    fitted,
    hide,
    new_rows,
    real_data,
    sets_of,
)
from lingauss import JointBayesian, metrics


@pytest.mark.parametrize("share", [0, 0.25])
@pytest.mark.parametrize(("spread", "sizes"), [(2, 4), (0.6, [1, 1, 1, 1, 6]), (1, [2, 30])])
def test_em_never_lowers_the_likelihood(share, spread, sizes):
    X, y = Population(5, spread).draw(100, sizes)
    model = JointBayesian().fit(hide(X, share), y)
    history = model.log_likelihood_history_
    assert model.converged_
    assert len(history) > 1
    assert history[-1] == model.log_likelihood_
    assert np.diff(history).min() >= -1e-12 * X.size


@pytest.mark.parametrize("share", [0, 0.2])
def test_em_ends_at_a_maximum_of_the_dense_likelihood(share):
    X, y = Population(3).draw(50, [1, 5, 2])
    X = hide(X, share)
    model = JointBayesian(tol=1e-13).fit(X, y)
    random = np.random.default_rng(0)
    for name in ["mean", "between", "within"] * 3:
        step = 1e-3 * random.normal(size=getattr(Dense.of(model), name).shape)
        for sign in (1, -1):
            moved = Dense.of(model)
            setattr(moved, name, getattr(moved, name) + sign * (step + step.T))
            assert moved.log_likelihood(X, y) < model.log_likelihood_


@pytest.mark.parametrize("share", [0, 0.2])
def test_em_recovers_the_model(share):
    truth = Population(4)
    X, y = truth.draw(4000, [1, 2, 5])
    model = JointBayesian(tol=1e-6).fit(hide(X, share), y)
    for estimate, root in [
        (model.between_covariance_, truth.between_root),
        (model.within_covariance_, truth.within_root),
    ]:
        assert_close(np.linalg.inv(root.T) @ estimate @ np.linalg.inv(root), np.eye(4), 0.1)
    assert_close((model.mean_ - truth.mean) @ np.linalg.inv(truth.between_root), np.zeros(4), 0.1)


@pytest.mark.parametrize("sizes", [3, [1, 1, 1, 4]])
@pytest.mark.parametrize("method", ["paper", "scatter"])
def test_em_ends_above_the_other_methods(method, sizes):
    X, y = Population(5).draw(100, sizes)
    assert JointBayesian().fit(X, y).log_likelihood_ > JointBayesian(method).fit(X, y).log_likelihood_


def test_scatter_and_paper_are_as_defined():
    X, y = Population(4).draw(40, [2, 5, 1])
    means = np.array([rows.mean(axis=0) for rows in sets_of(X, y)])
    dense = Dense(means.mean(axis=0), np.cov(means.T, bias=True), np.cov((X - means[y]).T, bias=True))
    scatter = JointBayesian("scatter").fit(X, y)
    assert_close(scatter.between_covariance_, dense.between)
    assert_close(scatter.within_covariance_, dense.within)
    for _ in range(5):
        identities, variations = zip(*map(dense.posterior, sets_of(X, y)), strict=True)
        dense.between, dense.within = (
            np.cov(np.vstack(part).T, bias=True) for part in (identities, variations)
        )
    paper = JointBayesian("paper").fit(X, y)
    assert_close(paper.between_covariance_, dense.between)
    assert_close(paper.within_covariance_, dense.within)


@pytest.mark.parametrize(("method", "share"), [("em", 0), ("paper", 0), ("scatter", 0), ("em", 0.1)])
@pytest.mark.parametrize(("scale", "offset"), [(1e-8, 0), (1e8, 0), (1, 1e6), (np.logspace(-8, 8, 5), 0)])
def test_units_and_offset_do_not_matter(method, share, scale, offset):
    X, y = Population(5).draw(60, [2, 4])
    X = hide(X, share)
    moved = X * scale + offset
    expected = JointBayesian(method).fit(X, y).score_matrix(X[:20], X[:20])
    assert_close(JointBayesian(method).fit(moved, y).score_matrix(moved[:20], moved[:20]), expected, 1e-5)


@pytest.mark.parametrize(
    "extra",
    [
        pytest.param(lambda X: np.full(len(X), 0.1), id="constant"),
        pytest.param(lambda X: X[:, 2], id="repeated"),
        pytest.param(lambda X: 3 * X[:, 0] - X[:, 1] + 7, id="dependent"),
        pytest.param(lambda X: 1.0 * (np.arange(len(X)) == 5), id="alive in one row"),
    ],
)
def test_a_column_that_adds_nothing_changes_no_score(extra):
    X, y = Population(5).draw(60)
    wider = np.column_stack([extra(X), X])
    expected = JointBayesian().fit(X, y).score_matrix(X[:20], X[:20])
    assert_close(JointBayesian().fit(wider, y).score_matrix(wider[:20], wider[:20]), expected, 1e-6)


@pytest.mark.parametrize("share", [0, 0.1])
def test_order_blocks_and_threads_do_not_matter(share):
    X, y = Population(5).draw(300, [1, 3, 6])
    X = hide(X, share)
    expected = JointBayesian(n_threads=1).fit(X, y).transform(X)
    order = np.random.default_rng(0).permutation(len(X))
    blocks = [(X[part], [f"id{label}" for label in y[part]]) for part in np.split(order, [1, 1, 300, 305])]
    for model in (JointBayesian(n_threads=3).fit(X[order], y[order]), JointBayesian().fit_blocks(blocks)):
        assert_close(model.transform(X), expected, 1e-7)
    assert_array_equal(JointBayesian(n_threads=1).fit(X, y).transform(X), expected)


def test_a_fit_that_stops_early_warns():
    with pytest.warns(ConvergenceWarning):
        model = JointBayesian(max_iter=1, tol=0).fit(*Population(5, 0.7).draw(100, [1, 1, 5]))
    assert (model.n_iter_, model.converged_) == (1, False)


def test_samples_follow_the_model():
    model = fitted()
    X, y = model.sample(5000, 2, random_state=0)
    assert_array_equal(y, np.repeat(np.arange(5000), 2))
    assert_array_equal(model.sample(5000, 2, random_state=0)[0], X)
    psi = model.between_variances_
    pairs = (model.transform(X) / np.sqrt(1 + psi)).reshape(5000, -1)
    shared = np.diag(psi / (1 + psi))
    assert_close(pairs.T @ pairs / 5000, np.block([[np.eye(6), shared], [shared, np.eye(6)]]), 0.06)


def cross_validated(name):
    data = np.load(real_data(f"identities/{name}.npz"))
    X, y = data["X"].astype(np.float64), data["y"]
    for fold in range(4):
        held = y % 4 == fold
        yield metrics.evaluate(*all_pairs(JointBayesian().fit(X[~held], y[~held]), X[held], y[held]))


def test_error_rate_on_glass():
    assert np.mean([fold.eer for fold in cross_validated("glass")]) <= 0.007


@pytest.mark.parametrize("name", ["keystrokes", "omniglot"])
@pytest.mark.filterwarnings("ignore:.*far outside the training values")
def test_dead_and_dependent_columns_of_real_data_do_not_blow_up(name):
    assert np.mean([fold.cllr for fold in cross_validated(name)]) < 5


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    mixing=arrays(float, (4, 4), elements=st.floats(-0.2, 0.2)),
    exponents=arrays(float, 4, elements=st.floats(-12, 12)),
    offset=arrays(float, 4, elements=st.floats(-1e4, 1e4)),
)
def test_scores_survive_any_well_conditioned_map_and_units(mixing, exponents, offset):
    X, y = Population(4).draw(30, [2, 4, 1])
    moved = (X @ (np.eye(4) + mixing) + offset) * 10**exponents
    expected = JointBayesian().fit(X, y).score_matrix(X, X)
    assert_close(JointBayesian().fit(moved, y).score_matrix(moved, moved), expected, 1e-6)


def test_threads_agree_on_identities_of_many_sizes():
    X, y = new_rows(900, list(range(1, 151)))
    one, three = (JointBayesian(n_threads=count).fit(X, y) for count in (1, 3))
    assert_close(three.score_matrix(X[:9], X[-9:]), one.score_matrix(X[:9], X[-9:]))
