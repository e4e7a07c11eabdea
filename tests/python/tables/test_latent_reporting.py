"""The figures that a paper gives, and fits of a covariance matrix."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import optimize, stats

import lingauss
from latent_tables import dense_log_likelihood, hide, low_rank_rows
from lingauss import PPCA, BayesianPCA, FactorAnalysis, plots
from lingauss.cli import run

TABLE = pd.DataFrame(low_rank_rows(300, 9, 3, noise=1) * np.arange(1, 10)).add_prefix("item")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def call(line):
    return run(line.split())


def axes():
    return Figure().add_subplot()


@pytest.mark.parametrize("rotation", [None, "varimax", "oblimin"])
def test_standardised_loadings_are_those_of_standardised_columns(rotation):
    model = FactorAnalysis(3, rotation=rotation).fit(TABLE)
    scaled = FactorAnalysis(3, rotation=rotation).fit(TABLE / TABLE.std(ddof=0))
    assert_allclose(model.standardized_loadings_, scaled.loadings_, atol=1e-5)
    assert_allclose(model.communalities_, 1 - scaled.noise_variance_, atol=1e-5)
    assert_allclose(model.variance_shares_, scaled.explained_variance_ratio_, atol=1e-5)


@pytest.mark.parametrize("rank", [2, "auto"])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shape", [(300, 9), (30, 80)])
def test_eigenvalues_and_shares_are_those_of_pca(rank, standardize, shape):
    X = low_rank_rows(*shape, 3)
    values = np.linalg.eigvalsh(np.corrcoef(X.T) if standardize else np.cov(X.T, bias=True))[::-1]
    model = PPCA(rank, standardize=standardize).fit(X)
    assert_allclose(model.eigenvalues_, values[: shape[0] - 1], atol=1e-9)
    assert_allclose(model.variance_shares_, values[: model.n_components_] / values.sum())
    gappy = PPCA(3, standardize=standardize).fit(hide(X, 0.05))
    assert_allclose(gappy.eigenvalues_[:8], values[:8], rtol=0.1, atol=0.03)


def test_fit_statistics_follow_their_definitions():
    (n, d), model = TABLE.shape, FactorAnalysis(2).fit(TABLE)
    R, fit = TABLE.corr().to_numpy(), model.fit_statistics_
    ratio = np.linalg.solve(model.get_covariance(), TABLE.cov(ddof=0))
    rows = n - 1 - (2 * d + 5) / 6 - 4 / 3
    chi_square, baseline = (
        rows * (np.trace(ratio) - np.linalg.slogdet(ratio)[1] - d),
        -np.linalg.slogdet(R)[1] / 36,
    )
    P = np.linalg.inv(R)
    plain, partial = (np.sum(A**2 / np.outer(np.diag(A), np.diag(A))) - d for A in (R, P))
    wanted = [
        chi_square,
        19,
        stats.chi2.sf(chi_square, 19),
        np.sqrt(chi_square / (19 * n) - 1 / (n - 1)),
        (baseline - chi_square / rows / 19) / (baseline - 1 / rows),
        plain / (plain + partial),
    ]
    assert_allclose(fit, wanted, rtol=1e-6)
    model.save("model")
    assert lingauss.load("model").fit_statistics_ == fit


def test_with_gaps_the_likelihood_is_compared_with_the_saturated_models():
    X = low_rank_rows(150, 4, 2, noise=1)
    X[:40, 0] = X[30:70, 1] = np.nan
    model, lower = FactorAnalysis(1).fit(X), np.tril_indices(4)

    def loss(point):
        root = np.zeros((4, 4))
        root[lower] = point[4:]
        return -dense_log_likelihood(X, point[:4], root @ root.T)

    best = optimize.minimize(
        loss, np.r_[model.mean_, np.linalg.cholesky(model.get_covariance())[lower]], tol=1e-3
    )
    wanted = 2 * (-best.fun - model.log_likelihood_) * (149 - 13 / 6 - 2 / 3) / 150
    assert wanted > 1 and model.fit_statistics_[:2] == pytest.approx((wanted, 2), abs=0.01)
    X[40:, 1], X[:40, 1] = np.nan, X[:40, 2] + np.random.default_rng(0).normal(size=40)
    assert FactorAnalysis(1).fit(X).fit_statistics_.df == 1  # The first two columns never meet.


@pytest.mark.filterwarnings("ignore:A Heywood case")
def test_there_are_no_fit_statistics_without_a_saturated_model():
    assert FactorAnalysis(1).fit(low_rank_rows(10, 12, 1)).fit_statistics_ is None
    assert FactorAnalysis(1).fit(TABLE.assign(both=TABLE.item0 + TABLE.item1)).fit_statistics_ is None
    fit = FactorAnalysis(1).fit(low_rank_rows(100, 3, 1)).fit_statistics_
    assert fit.df == 0 and np.isnan([fit.p_value, fit.rmsea, fit.tli]).all()


@pytest.mark.parametrize("make", [FactorAnalysis, lambda rank: PPCA(rank, standardize=True)])
@pytest.mark.parametrize("rank", [2, "auto"])
def test_a_covariance_matrix_gives_the_model_of_its_rows(make, rank):
    wanted, S = make(rank).fit(TABLE), TABLE.cov(ddof=0)
    for matrix in (S, S.where(np.tri(9, dtype=bool)), S.where(np.tri(9, dtype=bool).T)):
        with pytest.raises(ValueError, match="covariance matrix.*n_observations"):
            make(rank).fit(matrix)
        model = make(rank).fit_covariance(matrix, 300)
        assert_allclose(model.loadings_, wanted.loadings_, atol=1e-4)
        assert_allclose(model.eigenvalues_, wanted.eigenvalues_)
        assert model.log_likelihood_ == pytest.approx(wanted.log_likelihood_)
    assert list(model.feature_names_in_) == list(TABLE) and model.get_params()["n_observations"] is None


@pytest.mark.parametrize("diagnostics", [True, False])
def test_a_model_of_correlations_takes_standardised_rows_alone(diagnostics):
    model = FactorAnalysis(2, diagnostics=diagnostics).fit_covariance(TABLE.corr(), 300)
    standardised = (TABLE - TABLE.mean()) / TABLE.std()
    scores = model.transform(standardised)
    for row in range(20):
        assert_allclose(model.transform(standardised.iloc[[row]]), scores[[row]], atol=1e-12)
    for method in (model.transform, model.impute, model.score_samples):
        with pytest.raises(ValueError, match="its means are 0"):
            method(standardised + 3)


def test_the_covariance_of_few_rows_and_of_mixed_units_is_fitted():
    X = low_rank_rows(12, 30, 2)
    model = PPCA(2).fit_covariance(np.cov(X.T, bias=True), 12)
    assert_allclose(model.loadings_, PPCA(2).fit(X).loadings_, atol=1e-8)
    with pytest.warns(UserWarning, match="were standardised"):
        PPCA(2).fit_covariance((TABLE * np.logspace(0, 3, 9)).cov(), 300)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.eye(4)[:3], "a row for each of its 4 columns"),
        ([[1, 0.5, 0], [0.2, 1, 0], [0, 0, 1]], "two different entries for column 0 and column 1"),
        ([[1, np.nan, 0], [np.nan, 1, 0], [0, 0, 1]], "no entry for column 0 and column 1"),
        ([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]], "negative eigenvalue"),
        ([[1, 0, 0], [0, -1, 0], [0, 0, 1]], "variance of column 1"),
    ],
)
def test_what_is_no_covariance_matrix_is_refused(matrix, message):
    with pytest.raises(ValueError, match=message):
        FactorAnalysis(1).fit_covariance(matrix, 100)


def test_the_commands_give_the_same_figures_from_a_correlation_matrix(capsys):
    TABLE.corr().to_csv("r.csv")
    assert call("fit fa r.csv --components 2 -o m") == 1 and "--observations" in capsys.readouterr().err
    assert call("fit fa r.csv --components 2 --observations 300 -o m") == 0
    TABLE.to_csv("t.csv", index=False)
    assert call("fit fa t.csv --components 2 -o rows") == 0
    model = FactorAnalysis(2).fit(TABLE)
    for name in ("m", "rows"):
        assert call(f"info {name} --json --loadings l.csv --raw-loadings raw.csv") == 0
        facts = json.loads(capsys.readouterr().out)
        assert facts["fit_statistics_"] == pytest.approx(model.fit_statistics_._asdict(), rel=1e-5)
        assert_allclose(facts["communalities_"], model.communalities_, atol=1e-5)
        assert_allclose(pd.read_csv("l.csv")[["z1", "z2"]], model.standardized_loadings_, atol=1e-5)
    assert_allclose(pd.read_csv("raw.csv")[["z1", "z2"]], model.loadings_, atol=1e-5)
    assert call("info m") == 0
    assert (
        f"{model.standardized_loadings_[8, 1]:.2f}{model.communalities_[8]:13.2f}" in capsys.readouterr().out
    )


def test_the_scree_plot_has_every_eigenvalue_and_the_rank():
    model = BayesianPCA(standardize=True).fit(TABLE)
    every, kept, rank, _ = plots.scree(model, axes()).lines
    assert_allclose(every.get_ydata(), np.linalg.eigvalsh(TABLE.corr())[::-1])
    assert len(kept.get_ydata()) == model.n_components_ == rank.get_xdata()[0] - 0.5


@pytest.mark.parametrize("model", [PPCA(1), PPCA(3), FactorAnalysis(3, rotation="oblimin")])
def test_the_limit_of_the_scores_holds_95_percent_of_new_rows(model):
    X = low_rank_rows(6000, 9, 3, noise=1.5)
    ax = plots.scores(model.fit(X[:1000]), X[1000:], ax=axes())
    points = np.asarray(ax.collections[0].get_offsets())
    if model.n_components_ == 1:
        inside = np.abs(points[:, 1]) < abs(ax.lines[0].get_ydata()[0])
    else:
        inside = ax.lines[0].get_path().contains_points(points)
    assert inside.mean() == pytest.approx(0.95, abs=0.015)


def test_scores_are_coloured_by_groups_or_numbers():
    model = PPCA(2, standardize=True).fit(TABLE)
    ax = plots.scores(model, TABLE.assign(site=["$a$", "_b", None] * 100), "site", axes())
    assert [text.get_text().strip("\u200b") for text in ax.get_legend().texts[:3]] == [
        "no value",
        "$a$",
        "_b",
    ]
    assert_allclose(ax.collections[2].get_offsets(), model.transform(TABLE)[1::3])
    assert_allclose(plots.scores(model, TABLE, TABLE.item3, axes()).collections[0].get_array(), TABLE.item3)
    for color in ("site", [1, 2]):
        with pytest.raises(ValueError, match="color"):
            plots.scores(model, TABLE, color, axes())


def test_transform_reports_the_scores_and_writes_the_same_table(capsys):
    TABLE.assign(site=["<b>north", "south", ""] * 100).to_csv("t.csv", index=False)
    assert call("fit ppca t.csv --ignore-columns site --standardize -o m") == 0
    assert call("transform m t.csv -o plain.csv") == 0
    for column in ("site", "item3"):
        assert call(f"transform m t.csv -o z.csv --report z.html --color-column {column}") == 0
        pd.testing.assert_frame_equal(pd.read_csv("z.csv"), pd.read_csv("plain.csv"))
    assert call("transform m t.csv -o z.csv --report z.html --color-column other") == 1
    assert "which --color-column names" in capsys.readouterr().err
    assert call("transform m t.csv -o z.csv --color-column site") == 2


@pytest.mark.parametrize(
    ("names", "is_smooth", "first"),
    [
        ([f"nm{1100 + 2 * j}" for j in range(40)], False, 1100),
        ([f"{9.5 - j / 8}" for j in range(40)], False, 9.5),
        (None, True, 0),
        (None, False, None),
        ([f"Q{j}" for j in range(40)], False, None),
    ],
)
def test_loadings_are_curves_where_the_columns_are_wavelengths(names, is_smooth, first):
    X = low_rank_rows(100, 40, 2)
    X = X + 5 * X[:, :1] if is_smooth else X
    model = PPCA(2).fit(X if names is None else pd.DataFrame(X, columns=names))
    ax = plots.loadings(model, axes())
    assert bool(ax.images) == (first is None)
    if first is not None:
        assert ax.get_xlim()[0] == first
        assert_allclose(ax.lines[1].get_ydata(), model.components_[1])
