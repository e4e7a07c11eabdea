"""A verifier finds wrong labels, fits without them and lists them, and leaves clean sets alone."""

import csv
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file

import lingauss
from identity_support import (
    Population,
    assert_close,
    evaluated,
    hide,
    new_rows,
    refuse,
    succeed,
    write_archive,
    write_lines,
)
from lingauss import Verifier

LINEAR = {"warp": None, "kernel_features": 0}
# Nothing is left to the folds, whose deal depends on all the rows.
FIXED = {
    "standardize": True,
    "length_norm": False,
    "n_components": None,
    "rescale": False,
    "calibrate": False,
}
FIXED |= {"within_shrinkage": 0.1, "between_shrinkage": 0.1, "between_target": "identity"}


def mislabelled(y, count, seed=0):
    """The labels with `count` of them changed, and those rows."""
    random = np.random.default_rng(seed)
    rows, labels = np.sort(random.choice(len(y), count, replace=False)), y.copy()
    labels[rows] = (y[rows] + random.integers(1, y.max() + 1, count)) % (y.max() + 1)
    return labels, rows


def fit_with_warning(X, labels, **options):
    with pytest.warns(UserWarning, match="labels? seems? wrong"):
        return Verifier(**LINEAR, **options).fit(X, labels)


@pytest.mark.parametrize(
    ("identities", "each", "columns", "count"),
    [(150, 6, 20, 90), (150, 6, 20, 4), (300, 3, 20, 90), (12, 50, 20, 60), (30, 8, 300, 24)],
)
def test_wrong_labels_are_found_and_the_fit_is_that_of_the_other_rows(identities, each, columns, count):
    X, y = Population(columns).draw(identities, each)
    labels, wrong = mislabelled(y, count)
    model = fit_with_warning(X, labels, **FIXED)
    suspects = model.suspect_rows_
    assert len(np.intersect1d(suspects, wrong)) >= 0.9 * max(count, len(suspects))
    assert model.selection_.n_suspects == len(suspects)
    without = Verifier(**LINEAR, **FIXED, trust_input=True)
    without.fit(np.delete(X, suspects, 0), np.delete(labels, suspects))
    assert_close(model.score_matrix(X[:20], X[:20]), without.score_matrix(X[:20], X[:20]), 1e-6)


def test_the_ratios_are_those_of_clean_labels_even_with_gaps():
    X, y = new_rows(200, 6, columns=12)
    X, (labels, _), test = hide(X, 0.03), mislabelled(y, 120), new_rows(150, columns=12, seed=2)
    clean, trusting = Verifier(**LINEAR).fit(X, y), Verifier(**LINEAR, trust_input=True).fit(X, labels)
    assert len(trusting.suspect_rows_) == 0
    cllr = evaluated(fit_with_warning(X, labels), *test).cllr
    assert cllr < 1.3 * evaluated(clean, *test).cllr < 0.6 * evaluated(trusting, *test).cllr


@pytest.mark.parametrize("spread", [0.5, 1, 2])
@pytest.mark.parametrize(
    ("identities", "each", "columns"), [(8, 4, 3), (30, 3, 6), (200, 2, 10), (100, 8, 20)]
)
@pytest.mark.filterwarnings("ignore:The identities differ no more than by chance")
def test_hard_rows_are_no_suspects(spread, identities, each, columns):
    y = np.repeat(np.arange(identities), each)
    for seed in range(3):
        random = np.random.default_rng(seed)
        X = 2 * spread * random.normal(size=(identities, columns))[y] + random.standard_t(
            5, (len(y), columns)
        )
        assert Verifier(**LINEAR).fit(X, y).selection_.n_suspects == 0


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("columns", [8, 40, 300])
def test_identities_that_no_line_tells_apart_have_no_suspects(seed, columns):
    random, y = np.random.default_rng(seed), np.repeat(np.arange(50), 5)
    points = (random.uniform(1, 4, (50, 2))[y] * np.exp(2j * np.pi * random.random((250, 2)))).view(float)
    plain = random.normal(size=(50, 3))[y] + random.normal(size=(250, 3))
    X = np.c_[points, plain] @ random.normal(size=(7, columns)) + 0.01 * random.normal(size=(250, columns))
    assert len(Verifier(warp=None, kernel_features=0).fit(X, y).suspect_rows_) == 0


def test_identities_near_the_centre_are_no_suspects():
    y = np.repeat(np.arange(40), 4)
    for seed in range(12):
        random = np.random.default_rng(seed)
        X = 2 * random.normal(size=(40, 5))[y] + random.normal(size=(160, 5))
        assert Verifier(**LINEAR, **FIXED).fit(X, y).selection_.n_suspects == 0


def test_poor_measurements_that_fit_nobody_stay_in_the_calibration():
    population = Population(30)
    X, y = population.draw(100, 6)
    X[::25] = population.draw(24, 1)[0]
    assert len(Verifier(**LINEAR).fit(X, y).suspect_rows_) == 0


def test_the_suspects_do_not_depend_on_the_order_of_the_rows():
    X, y = Population(20).draw(100, 6)
    labels, order = mislabelled(y, 40)[0], np.random.default_rng(1).permutation(len(y))
    shuffled = fit_with_warning(X[order], labels[order]).suspect_rows_
    assert_array_equal(np.sort(order[shuffled]), fit_with_warning(X, labels).suspect_rows_)


def test_a_large_set_is_checked_where_it_is_tuned():
    X, y = Population(12, spread=4).draw(4000, 8)
    labels, wrong = mislabelled(y, 1600)
    with pytest.warns(UserWarning, match="checked only the 30"):
        model = Verifier(**LINEAR).fit(X, labels)
    suspects = model.suspect_rows_
    assert len(np.intersect1d(suspects, wrong)) > 0.85 * max(len(wrong), len(suspects))


def test_a_file_keeps_only_their_number(tmp_path):
    X, y = Population(20).draw(100, 6)
    model = fit_with_warning(X, mislabelled(y, 40)[0])
    assert_array_equal(pickle.loads(pickle.dumps(model)).suspect_rows_, model.suspect_rows_)
    model.save(tmp_path / "model")
    assert [value.size for name, value in load_file(tmp_path / "model").items() if "suspect" in name] == [1]
    loaded = lingauss.load(tmp_path / "model")
    assert (loaded.suspect_rows_, loaded.selection_.n_suspects) == (None, len(model.suspect_rows_))


def test_the_command_lists_keys_labels_and_likeliest_identities(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = Population(30, spread=3).draw(60, 6)
    labels, wrong = mislabelled(y[7:] - 1, 20)
    keys = [f"utt{i}" for i in range(len(y))]
    write_archive("data.ark", keys, X)
    write_lines("utt2spk", keys[7:], [f"spk{label}" for label in labels])  # The first rows have no label.
    fit = "fit verifier data.ark --labels utt2spk --skip-missing -o model --suspects"
    assert "20 rows whose labels seem wrong" in succeed(f"{fit} suspects.csv").err
    with Path("suspects.csv").open(encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["key", "label", "likeliest"]
    assert [row[:2] for row in rows] == [[keys[7 + i], f"spk{labels[i]}"] for i in wrong]
    found = [row[2] == f"spk{y[7 + i] - 1}" for row, i in zip(rows, wrong, strict=True) if row[2]]
    assert len(found) >= 18
    assert all(found)
    succeed(f"{fit} suspects.csv --trust-input")
    assert Path("suspects.csv").read_text(encoding="utf-8") == "key,label,likeliest\n"
    refuse(f"{fit} suspects.npy", ".csv, .tsv or .xlsx")
    refuse(f"{fit} utt2spk", "utt2spk", status=2)
