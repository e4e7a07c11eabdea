"""A saved model of a table holds no single row's cells."""

import pickle

import numpy as np
import pytest
from safetensors.numpy import load_file

import lingauss
from filling_tables import people
from latent_tables import low_rank_rows

TABLE = people()[["height", "weight", "size"]].assign(ward=["west", "north", "east"] * 80)


def test_a_category_that_was_seen_once_is_not_kept_and_its_column_takes_new_ones(tmp_path):
    table = TABLE.astype({"size": object})
    table.iloc[5, 3], table.iloc[7, 1] = "only once", 987654
    with pytest.warns(UserWarning, match="987654"):
        model = lingauss.Imputer(1, None).fit(table)
    model.save(tmp_path / "model")
    for stored in ((tmp_path / "model").read_bytes(), pickle.dumps(model)):
        assert b"north" in stored and b"only once" not in stored and b"987654" not in stored
    for copy in (model, lingauss.load(tmp_path / "model")):
        assert (copy.transform(TABLE.assign(ward="unheard of")).ward == "unheard of").all()
        with pytest.warns(UserWarning, match="column 'size' holds 'XL'"):
            copy.transform(TABLE.assign(size="XL"))


def test_the_order_of_the_categories_does_not_tell_the_first_row():
    assert lingauss.Imputer(1, None).fit(TABLE)._saved.schema.categories("ward") == ["east", "north", "west"]


def test_a_column_in_which_nothing_repeats_keeps_its_gaps():
    table = TABLE.assign(ward=["Ann", "Bob", "Cy"] + [None] * 237)
    with pytest.warns(UserWarning, match="No category occurs twice in column 'ward'"):
        model = lingauss.Imputer(1, None).fit(table)
    assert model.transform(table).ward.equals(table.ward) and b"Ann" not in pickle.dumps(model)


def test_a_warning_of_a_gap_code_is_stored_without_it():
    X = TABLE[["height", "weight"]].to_numpy(float, copy=True)
    X[:3, 0] = 424242.3
    with pytest.warns(UserWarning, match="424242"):
        stored = pickle.dumps(lingauss.PPCA(0, standardize=True).fit(X))
    assert b"repeats far" in stored and b"424242" not in stored


def test_no_cluster_of_an_imputer_is_one_row(tmp_path):
    X = np.random.default_rng(0).standard_t(3, (60, 6))
    lingauss.Imputer(16, None, robust=False).fit(X).save(tmp_path / "model")
    stored = load_file(tmp_path / "model")
    for name in (name.removesuffix(".means") for name in stored if name.endswith(".means")):
        coding = f"coding.{stored[name + '.coding']}"
        rows = (X - stored[coding + ".centres"]) / stored[coding + ".scales"]
        assert np.linalg.norm(rows[:, None] - stored[name + ".means"], axis=2).min() > 0.1, name


def test_a_lone_gap_does_not_show_in_the_doubt_about_its_columns_loadings(tmp_path):
    X = low_rank_rows(100, 8, 2)
    X[17, 1], X[:30, 2] = np.nan, np.nan
    lingauss.BayesianPCA().fit(X).save(tmp_path / "model")
    complete, one_gap, many_gaps = load_file(tmp_path / "model")["model.uncertainty"][:3]
    assert (one_gap == complete).all() and many_gaps[-1] > 1.3 * complete[-1]


def test_a_blank_among_identifiers_does_not_put_people_in_the_model(tmp_path):
    person = np.arange(240) % 60
    table = TABLE[["height", "weight"]].assign(age=person + 0.5, patient=[f"patient {k}" for k in person])
    table.iloc[0, 3] = None
    with pytest.warns(UserWarning, match="too many for categories"):
        assert b"patient 17" not in pickle.dumps(lingauss.Imputer(1, None, trust_input=True).fit(table))
    lingauss.Imputer(1, None, categorical=["patient"], trust_input=True).fit(table).save(tmp_path / "model")
    assert 2 not in load_file(tmp_path / "model")["classes.0.features"]
