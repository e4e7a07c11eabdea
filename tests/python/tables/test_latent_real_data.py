"""Published tables, with the optima that R's factanal and direct optimisation reach on them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from latent_tables import hide
from lingauss import PPCA, BayesianPCA, FactorAnalysis

TABLES = Path(__file__).parents[4] / "shared" / "data" / "tables"


def table(name):
    if not TABLES.is_dir():
        pytest.skip(f"the real tables are not in {TABLES}")
    frame = pd.read_csv(TABLES / f"{name}.csv")
    return frame.drop(columns=["Unnamed: 0", "gender", "education", "age"], errors="ignore")


@pytest.mark.filterwarnings("ignore:A Heywood case")
@pytest.mark.parametrize(
    ("name", "model", "expected"),
    [
        ("bfi", FactorAnalysis(5), -112815.3001),
        ("bfi", PPCA(5), -113535.4166),
        ("metaboliteData", PPCA(5), 4354.082),
        ("mtcars", FactorAnalysis(3), -592.3128),
        ("swiss", FactorAnalysis(2), -1025.117),
    ],
)
def test_the_known_optimum_is_reached(name, model, expected):
    X = table(name)
    assert model.fit(X).log_likelihood_ > expected - 0.02
    assert model.score_samples(X).sum() == pytest.approx(model.log_likelihood_, rel=1e-10)


def test_the_complete_rows_of_bfi_give_factanals_uniquenesses():
    X = table("bfi").dropna()
    model = FactorAnalysis(5).fit(X)
    assert model.log_likelihood_ > -98506.9511 - 0.02
    uniquenesses = model.noise_variance_ / X.var(ddof=0)
    np.testing.assert_allclose(uniquenesses[:5], [0.8296, 0.5762, 0.4662, 0.6911, 0.5119], atol=2e-4)


def test_swiss_is_a_named_heywood_case():
    with pytest.warns(UserWarning, match="Heywood.*'Education'"):
        FactorAnalysis(2).fit(table("swiss"))


def test_bayesian_pca_imputes_the_metabolites():
    X, truth = table("metaboliteData").to_numpy(), table("metaboliteDataComplete").to_numpy()
    errors = (BayesianPCA().fit(X).impute(X) - truth)[np.isnan(X)]
    assert np.sqrt(np.mean(errors**2)) / truth[np.isnan(X)].std() <= 0.305


def test_bayesian_pca_imputes_bfi_with_honest_intervals():
    X, truth = table("bfi25_holdout10").to_numpy(), table("bfi").to_numpy()
    hidden = np.isnan(X) & ~np.isnan(truth)
    filled, std = BayesianPCA().fit(X).impute(X, return_std=True)
    errors = (filled - truth)[hidden]
    assert np.sqrt(np.mean(errors**2)) <= 1.156
    assert 0.93 <= np.mean(np.abs(errors) < 1.96 * std[hidden]) <= 0.97


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["bfi", "letter"])
@pytest.mark.parametrize("make", [PPCA, BayesianPCA])
def test_clean_tables_get_no_warning(name, make):
    X = hide(table(name).to_numpy(float), 0.2)
    assert np.isfinite(make().fit(X).impute(X)).all()


@pytest.mark.parametrize("make", [PPCA, BayesianPCA])
def test_a_clean_table_of_mixed_units_is_only_said_to_be_standardised(make):
    X = hide(table("vehicle").to_numpy(float), 0.2)
    with pytest.warns(UserWarning, match="were standardised"):
        assert np.isfinite(make().fit(X).impute(X)).all()


@pytest.mark.filterwarnings("ignore:Imputed values")
@pytest.mark.parametrize("make", [PPCA, BayesianPCA])
def test_dead_pixels_do_not_draw_the_chosen_rank_into_a_collapse(make):
    truth = load_digits().data
    X = hide(truth, 0.3)
    model = make().fit(X)
    errors = [np.std((filled - truth)[np.isnan(X)]) for filled in (model.impute(X), np.nanmean(X, axis=0))]
    assert model.converged_
    assert errors[0] < 0.85 * errors[1]
