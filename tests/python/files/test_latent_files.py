"""Saved latent models, and the commands that fit them."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lingauss
from latent_tables import ESTIMATORS, hide, low_rank_rows
from lingauss import PPCA, BayesianPCA, FactorAnalysis
from lingauss.cli import run

MODELS = Path(__file__).parents[2] / "models"

pytestmark = pytest.mark.filterwarnings("ignore:A Heywood case")


@pytest.fixture
def frame():
    return pd.DataFrame(hide(low_rank_rows(80, 6, 2), 0.15), columns=list("abcdef"))


@pytest.fixture
def fit_command(frame, tmp_path):
    def fit(kind, *flags, table=frame):
        table.to_csv(tmp_path / "table.csv", index=False)
        return run(["fit", kind, str(tmp_path / "table.csv"), "-o", str(tmp_path / "model"), *flags])

    return fit


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize("rank", [None, 0])
def test_a_model_comes_back_whole_from_a_file_and_a_pickle(make, rank, frame, tmp_path):
    model = (make() if rank is None else make(rank)).fit(frame)
    model.save(tmp_path / "model")
    for copy in (lingauss.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is make and copy.get_params() == model.get_params()
        assert list(copy.feature_names_in_) == list(frame.columns)
        np.testing.assert_array_equal(
            copy.impute(frame, return_std=True), model.impute(frame, return_std=True)
        )
        np.testing.assert_array_equal(copy.log_likelihood_history_, model.log_likelihood_history_)
        assert getattr(copy, "rank_evidence_", None) == getattr(model, "rank_evidence_", None)


# What each file gave when it was written: the rank, and for the row below its log density and the mean and
# deviation of its first gap.
@pytest.mark.parametrize(
    ("name", "kind", "expected"),
    [
        ("ppca", PPCA, [2, -16.7809432, 0.957310123, 0.770469804]),
        ("factor_analysis", FactorAnalysis, [2, -16.5876987, 1.22349391, 0.74187221]),
        ("bayesian_pca", BayesianPCA, [2, -15.7964412, 0.948908995, 0.797238687]),
    ],
)
def test_a_model_of_the_first_format_still_opens_whole(name, kind, expected):
    model = lingauss.load(MODELS / f"{name}.safetensors")
    row = pd.DataFrame([[0.5, np.nan, -1, 2, np.nan, 0]], columns=list("abcdef"))
    filled, std = model.impute(row, return_std=True)
    assert type(model) is kind
    assert [model.n_components_, model.score(row), filled[0, 1], std[0, 1]] == pytest.approx(
        expected, rel=1e-7
    )
    assert model.converged_ and model.n_iter_ == len(model.log_likelihood_history_) > 1
    if kind is not BayesianPCA:
        assert model.rank_evidence_[model.n_components_] == 0
    if kind is FactorAnalysis:
        assert list(model.heywood_columns_) == [4]


@pytest.mark.parametrize(
    ("kind", "flags", "model"),
    [
        ("ppca", "", PPCA()),
        ("ppca", "--components 1 --standardize --method em --seed 3", PPCA(1, "em", True, random_state=3)),
        ("fa", "", FactorAnalysis()),
        ("fa", "--components 2 --rotation varimax --tol 1e-6", FactorAnalysis(2, "varimax", tol=1e-6)),
        ("bpca", "", BayesianPCA()),
        ("bpca", "--components 1 --standardize --threads 1", BayesianPCA(1, True, n_threads=1)),
    ],
)
def test_the_command_fits_what_the_estimator_does(kind, flags, model, frame, fit_command, tmp_path):
    assert fit_command(kind, *flags.split()) == 0
    saved = lingauss.load(tmp_path / "model")
    assert saved.get_params() == model.get_params()
    np.testing.assert_allclose(saved.transform(frame), model.fit(frame).transform(frame), atol=1e-7)


def test_the_command_tells_bad_data_from_a_wrong_call(frame, fit_command, tmp_path, capsys):
    assert fit_command("ppca", "--components", "many") == 2
    assert fit_command("fa", "--components", "6") == 1
    assert fit_command("bpca", table=frame.assign(c=np.nan)) == 1
    errors = capsys.readouterr().err
    assert "at most 5" in errors and "column 'c'" in errors
    assert not (tmp_path / "model").exists()


def test_the_command_warns_and_still_saves(frame, fit_command, tmp_path, capsys):
    assert fit_command("fa", "--components", "2", "--max-iter", "1", table=frame.assign(c=4.0)) == 0
    errors = capsys.readouterr().err
    assert "before it converged" in errors and "constant: column 'c'" in errors
    assert not lingauss.load(tmp_path / "model").converged_
