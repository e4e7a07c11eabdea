"""Tables in which low values go missing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr

import lingauss
from lingauss import PPCA, BayesianPCA, FactorAnalysis, Imputer
from lingauss.cli import run


def proteome(centre=21.0, chance=0.03):
    """Base-2 logarithms of 16 samples, each with its own loading, and their gaps."""
    random = np.random.default_rng(0)
    truth = (
        random.normal(23, 2, 300) + 0.5 * random.normal(size=(16, 1)) + 0.5 * random.normal(size=(16, 300))
    )
    gaps = random.random(truth.shape) < chance + (1 - chance) * ndtr((centre - truth) / 0.6)
    is_seen = (~gaps).sum(axis=0) >= 4
    return truth[:, is_seen], gaps[:, is_seen]


TRUTH, GAPS = proteome()
LOGGED = np.where(GAPS, np.nan, TRUTH)


def bias(filled):
    return (filled - TRUTH)[GAPS & (TRUTH.mean(axis=0) < 22)].mean()


def test_raw_and_logged_intensities_get_the_same_low_fills(tmp_path):
    logged, raw = Imputer().fit(LOGGED), Imputer().fit(2**LOGGED)
    assert_allclose(raw.detection_curve_, (21, 0.6), atol=0.3)
    assert_allclose(raw.detection_curve_, logged.detection_curve_, atol=1e-6)
    assert raw.selection_.detection_curve["rank_correlation"] < -0.5
    filled = raw.transform(2**LOGGED)
    assert_array_equal(filled[~GAPS], 2 ** LOGGED[~GAPS])
    assert_allclose(np.log2(filled), logged.transform(LOGGED), atol=0.05)
    assert abs(bias(np.log2(filled))) < 0.2 < 0.4 < bias(Imputer(detection_curve=False).fit_transform(LOGGED))
    low, high = np.log2(raw.interval(2**LOGGED))
    assert 0.87 < ((low <= TRUTH) & (high >= TRUTH))[GAPS].mean() < 0.995
    assert abs(bias(np.log2(raw.sample_missing(2**LOGGED, 4, random_state=0)).mean(axis=0))) < 0.2
    raw.save(tmp_path / "model")
    assert_array_equal(lingauss.load(tmp_path / "model").transform(2**LOGGED), filled)


def test_gaps_by_chance_among_high_values_are_filled_from_the_row():
    errors = (Imputer().fit_transform(LOGGED) - TRUTH)[is_high := GAPS & (TRUTH.mean(axis=0) > 24)]
    of_means = (np.nanmean(LOGGED, axis=0) - TRUTH)[is_high]
    assert abs(errors.mean()) < 0.2 and errors.std() < 0.9 * of_means.std()


def test_proteins_may_be_the_rows():
    model = Imputer().fit(2**LOGGED.T)
    assert model.detection_curve_ and abs(bias(np.log2(model.transform(2**LOGGED.T)).T)) < 0.2


def test_other_columns_stay_out_of_the_curve():
    table = pd.DataFrame(2**LOGGED).add_prefix("p").assign(age=np.linspace(30, 70, 16), arm=["a", "b"] * 8)
    table.loc[3, "age"] = np.nan
    model = Imputer().fit(table)
    assert model.selection_.detection_curve["n_columns"] == LOGGED.shape[1]
    assert 30 < model.transform(table).age[3] < 70


@pytest.mark.parametrize("kind", [Imputer, PPCA])
@pytest.mark.filterwarnings("ignore:.*columns are observed in too few rows")
def test_gaps_by_chance_have_no_curve(kind):
    truth, gaps = proteome(centre=0, chance=0.2)
    assert kind().fit(np.where(gaps, np.nan, truth)).detection_curve_ is None


def test_ratings_have_no_curve_though_bad_films_are_rated_less():
    random = np.random.default_rng(0)
    quality = random.uniform(1.5, 4.5, 40)
    ratings = np.clip(np.round(quality + random.normal(size=(200, 40))), 1, 5)
    ratings[random.random(ratings.shape) > quality / 5] = np.nan
    assert PPCA(1).fit(ratings).detection_curve_ is None


@pytest.mark.parametrize("kind", [PPCA, BayesianPCA, FactorAnalysis])
@pytest.mark.filterwarnings("ignore:.*columns are observed in too few rows")
def test_latent_models_take_the_curve_of_a_logged_table(kind, tmp_path):
    model = kind(1).fit(LOGGED)
    assert_allclose(model.detection_curve_, (21, 0.6), atol=0.3)
    assert model.detection_limit_ is None
    assert abs(bias(model.impute(LOGGED))) < 0.25
    model.save(tmp_path / "model")
    assert_array_equal(lingauss.load(tmp_path / "model").impute(LOGGED), model.impute(LOGGED))


def test_a_curve_and_limits_are_not_both_taken():
    assert Imputer(detection_limit="min").fit(LOGGED).detection_curve_ is None
    with pytest.raises(ValueError, match="only one of the two"):
        PPCA(1, detection_limit="min", detection_curve=True).fit(LOGGED)


def test_maxquants_table_is_one_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(np.nan_to_num(2**LOGGED.T).round().astype(int)).add_prefix("LFQ intensity ")
    table.insert(0, "Protein IDs", [f"P{k}" for k in range(len(table))])
    table.to_csv("proteinGroups.txt", sep="\t", index=False)
    flags = ["--transpose", "--key-column", "Protein IDs", "--columns", "LFQ intensity *", "--missing", "0"]
    assert run(["fill", "proteinGroups.txt", *flags, "-o", "filled.tsv"]) == 0
    assert "low values go missing more often" in capsys.readouterr().err
    filled = pd.read_csv("filled.tsv", sep="\t", index_col=0).to_numpy()
    assert (filled == filled.round()).all() and abs(bias(np.log2(filled).T)) < 0.2
