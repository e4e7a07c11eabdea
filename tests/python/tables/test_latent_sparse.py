"""Sparse tables and two-bit genotypes give what the dense table does."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import check_estimator_sparse_array, check_estimator_sparse_tag

from latent_tables import ESTIMATORS, hide, low_rank_rows
from lingauss import PPCA, BayesianPCA, _core
from lingauss._bridge.cells import Genotypes


def stored(X):
    rows, columns = np.nonzero(~np.isnan(X))
    return sparse.coo_array((X[rows, columns], (rows, columns)), X.shape)


def two_bits(G):
    codes = np.ones((G.shape[1], -(-len(G) // 4) * 4), np.uint8)
    codes[:, : len(G)] = np.select([G == 2, G == 1, G == 0], [0, 2, 3], 1).T
    return Genotypes((codes.reshape(len(codes), -1, 4) * [1, 4, 16, 64]).sum(2).astype(np.uint8), len(G))


def assert_same_model(one, other):
    assert one.n_components_ == other.n_components_
    for name in ("mean_", "loadings_", "noise_variance_"):
        np.testing.assert_allclose(getattr(one, name), getattr(other, name), rtol=0, atol=1e-9)
    assert one.log_likelihood_ == pytest.approx(other.log_likelihood_, rel=1e-9)


@pytest.mark.filterwarnings("ignore:Imputed values are negative")
@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize(
    ("n", "d", "gaps"), [(400, 600, 0.9), (1500, 150, 0.93), (200, 12, 0.1), (100, 12, 0)]
)
def test_sparse_and_dense_give_the_same_model_and_results(make, n, d, gaps):
    X = hide(low_rank_rows(n, d, 3).round(1), gaps)  # Some stored values are zero.
    table = stored(X)
    dense, model = make().fit(X), make(sparse="gaps").fit(table)
    assert_same_model(model, dense)
    for call in (
        lambda X: model.score_samples(X),
        lambda X: model.transform(X),
        lambda X: model.posterior(X)[1],
        lambda X: model.impute(X, return_std=True),
        lambda X: model.diagnose(X).cell_scores,
        lambda X: model.sample_missing(X, 1, 0),
    ):
        np.testing.assert_allclose(call(table.tocsr()[:70]), call(X[:70]), rtol=0, atol=1e-9)


@pytest.mark.parametrize(("noise", "slack"), [(1, 1e-6), (1e-3, 1e-9)])
def test_a_million_cells_give_the_dense_model_whether_or_not_float32_is_safe(noise, slack):
    X = hide(low_rank_rows(10_000, 220, 7, noise=noise), 0.5)
    dense, model = PPCA(7).fit(X), PPCA(7, sparse="gaps").fit(stored(X))
    np.testing.assert_allclose(model.loadings_, dense.loadings_, rtol=0, atol=slack)
    assert model.log_likelihood_ == pytest.approx(dense.log_likelihood_, abs=1e-3)


def test_every_format_and_blocks_give_the_same_model():
    X = hide(low_rank_rows(90, 20, 2).round(), 0.5)
    X[7] = np.nan
    table, expected = stored(X), PPCA(2).fit(X)
    shuffled = table.tocsr()[:, ::-1]
    shuffled = sparse.csr_matrix((shuffled.data, 19 - shuffled.indices, shuffled.indptr), X.shape)
    for given in (table.tocsc(), table.tolil(), table.todok(), table.astype(np.int8), shuffled):
        assert_same_model(PPCA(2, sparse="gaps").fit(given), expected)
    blocks = [table.tocsr()[:30], table.tocsr()[:0], X[30:60], table.tocsr()[60:]]
    assert_same_model(PPCA(2, sparse="gaps").fit_blocks(blocks), expected)


def test_a_noise_free_sparse_table_is_completed():
    truth = low_rank_rows(300, 60, 2, noise=0)
    with pytest.warns(UserWarning, match="The data has rank 2"):
        model = PPCA(2, sparse="gaps").fit(table := stored(hide(truth, 0.7)))
    np.testing.assert_allclose(model.impute(table), truth, atol=1e-4)


def test_absent_cells_can_lie_below_a_detection_limit():
    truth = low_rank_rows(150, 12, 2)
    X = np.where(truth < -1, np.nan, truth)
    model = PPCA(2, sparse="gaps", detection_limit=-1).fit(stored(X))
    assert_same_model(model, PPCA(2).fit(X, below=-1))
    np.testing.assert_allclose(model.score_samples(stored(X)), model.score_samples(X))


def test_impute_cells_answers_for_chosen_cells():
    X = hide(low_rank_rows(200, 30, 2), 0.7)
    model = BayesianPCA(sparse="gaps").fit(stored(X))
    rows, columns = np.random.default_rng(0).integers([[200], [30]], size=(2, 500))
    expected = np.array(model.impute(X, return_std=True))[:, rows, columns]
    for given in (X, stored(X)):
        np.testing.assert_allclose(model.impute_cells(given, rows, columns, return_std=True), expected)
    np.testing.assert_allclose(model.impute_cells(stored(X), 3, np.arange(30)), model.impute(X)[3])
    assert model.impute_cells(X, [], []).shape == (0,)
    for row, column in ((200, 0), (0, -1)):
        with pytest.raises(ValueError, match=f"row {row}, column {column} is asked for"):
            model.impute_cells(X, [row], [column])


def test_a_table_too_large_to_expand_fits():
    random = np.random.default_rng(0)
    n, d = 60_000, 50_000  # 24 GB when dense.
    rows = np.repeat(np.arange(n), 10)
    columns = (rows + np.tile(random.choice(d, 10, replace=False), n)) % d
    means = random.normal(size=d)
    table = sparse.coo_array((means[columns] + 0.1 * random.normal(size=len(rows)), (rows, columns)))
    model = PPCA(0, sparse="gaps").fit(table)
    np.testing.assert_allclose(model.impute_cells(table, 0, [d - 1]), means[-1:], atol=0.2)


def test_bad_sparse_tables_are_refused():
    X = hide(low_rank_rows(20, 5, 1), 0.3)
    with pytest.raises(TypeError, match="absent cells can mean zero or unknown"):
        PPCA().fit(stored(X))
    model = PPCA(1, sparse="gaps").fit(X)
    with pytest.raises(ValueError, match="entries 0 and 2 of X both give row 1, column 3"):
        model.transform(sparse.coo_array(([1.0, 2, 3], ([1, 0, 1], [3, 0, 3])), (2, 5)))
    with pytest.raises(ValueError, match="row 0 has two values in column 3"):
        model.transform(sparse.csr_array(([1.0, 2], [3, 3], [0, 2]), (1, 5)))
    with pytest.raises(ValueError, match="row 1 holds infinity in column 2"):
        model.transform(sparse.coo_array(([np.inf], ([1], [2])), (2, 5)))
    with pytest.raises(ValueError, match="has 4 columns, but the model was fitted on 5"):
        model.transform(stored(X[:, :4]))
    with pytest.raises(ValueError, match="need a dense table"):
        model.transform(stored(X), below=0)
    with pytest.raises(ValueError, match="nothing is observed in column 5"):
        model.fit(stored(np.c_[X, np.full(20, np.nan)]))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learn_is_told_that_sparse_input_is_taken():
    for check in (check_estimator_sparse_tag, check_estimator_sparse_array):
        check("PPCA", PPCA(1, sparse="gaps"))


@pytest.mark.filterwarnings("ignore:The model leaves out")
@pytest.mark.parametrize("make", [*ESTIMATORS, lambda: PPCA(standardize=True)])
@pytest.mark.parametrize(("n", "d", "gaps"), [(131, 600, 0.5), (101, 600, 0), (300, 40, 0.05)])
def test_two_bit_genotypes_give_the_same_model(make, n, d, gaps):
    frequencies = 1 / (1 + np.exp(-low_rank_rows(n, d, 2, noise=0)))
    G = np.random.default_rng(0).binomial(2, frequencies).astype(float)
    G[:, 5] = 2
    G = hide(G, gaps)
    codes = two_bits(G)
    dense, model = make().fit(G), make()._fit(_core.Dataset(codes), None)
    np.testing.assert_allclose(
        model.get_covariance(), dense.get_covariance(), atol=1e-6 if gaps == 0 else 1e-9
    )
    part, execution = pickle.loads(pickle.dumps(codes[3:70])), model._execution()
    np.testing.assert_allclose(model._model.transform(part, execution), model.transform(G[3:70]), atol=1e-9)
    np.testing.assert_allclose(model._model.log_density(part, execution), model.score_samples(G[3:70]))
    np.testing.assert_allclose(model._model.impute(part, False, execution)[0], model.impute(G[3:70]))
