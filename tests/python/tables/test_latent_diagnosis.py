"""T², the squared prediction error, p-values and the cells' scores."""

import numpy as np
import pytest

from latent_tables import ESTIMATORS, hide, low_rank_rows
from lingauss import PPCA, FactorAnalysis


def test_complete_rows_get_the_classical_statistics_of_pca():
    X = low_rank_rows(200, 9, 3)
    model = PPCA(3).fit(X)
    found, scores = model.diagnose(X), (X - model.mean_) @ model.components_.T
    np.testing.assert_allclose(found.t2, (scores**2 / model.explained_variance_).sum(1))
    residuals = X - model.mean_ - scores @ model.components_
    np.testing.assert_allclose(found.spe, (residuals**2).sum(1) / model.noise_variance_)


def test_rows_with_gaps_match_dense_algebra():
    X = low_rank_rows(300, 8, 3) * np.logspace(-2, 2, 8)
    model, new = FactorAnalysis(3).fit(X), hide(X[:100], 0.5)
    new[0] = np.nan
    found, C = model.diagnose(new), model.get_covariance()
    assert (found.t2[0], found.spe[0], found.p_value[0]) == (0, 0, 1)
    np.testing.assert_array_equal(np.isnan(found.cell_scores), np.isnan(new))
    for i, seen in enumerate(~np.isnan(new)):
        if not seen.any():
            continue
        P, y = np.linalg.inv(C[np.ix_(seen, seen)]), (new[i] - model.mean_)[seen]
        deviations = np.sqrt(model.noise_variance_[seen])
        W, whitened = model.loadings_[seen] / deviations[:, None], y / deviations
        spe = np.sum((whitened - W @ np.linalg.lstsq(W, whitened)[0]) ** 2)
        np.testing.assert_allclose([found.t2[i], found.spe[i]], [y @ P @ y - spe, spe], atol=1e-6)
        np.testing.assert_allclose(found.cell_scores[i, seen], P @ y / np.sqrt(np.diag(P)), atol=1e-9)


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.filterwarnings("ignore:A Heywood case")
@pytest.mark.parametrize(("n", "d", "gaps"), [(2000, 10, 0), (60, 20, 0), (60, 100, 0), (100, 30, 0.2)])
def test_p_values_of_new_rows_are_uniform_even_after_few_training_rows(make, n, d, gaps):
    shares = []
    for seed in range(5):
        X = hide(low_rank_rows(n + 1000, d, 3, seed=seed), gaps)
        p_values = make(3).fit(X[:n]).diagnose(X[n:]).p_value
        shares.append([np.mean(p_values < 0.05), np.mean(p_values < 0.5)])
    np.testing.assert_allclose(np.mean(shares, axis=0), [0.05, 0.5], rtol=0.2, atol=0.025)


def test_a_mistyped_cell_is_found():
    X = hide(low_rank_rows(400, 15, 3), 0.1)
    X[:, 14] = 7
    with pytest.warns(UserWarning, match="constant"):
        model = PPCA(3, standardize=True).fit(X[:300])
    new = X[300:].copy()
    new[40, 6] = model.impute(new)[40, 6] + 5
    found = model.diagnose(new)
    assert found.p_value.argmin() == 40
    assert np.nanargmax(np.abs(found.cell_scores)) == np.ravel_multi_index((40, 6), new.shape)
    assert np.isnan(found.cell_scores[:, 14]).all()
