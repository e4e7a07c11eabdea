"""`cluster` finds new identities with no option, whatever their sizes, gaps and order."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

import lingauss
from identity_support import (
    Population,
    both_estimators,
    fitted,
    hide,
    new_rows,
    real_data,
    refuse,
    succeed,
    write_archive,
)

COLUMNS = 24


def b_cubed(truth, labels):
    counts = contingency_matrix(truth, labels)
    precision, recall = ((counts**2 / counts.sum(axis, keepdims=True)).sum() / len(truth) for axis in (0, 1))
    return 2 * precision * recall / (precision + recall)


@both_estimators
@pytest.mark.parametrize("sizes", [[4], [1, 1, 1, 1, 3], [1], [150, 1, 2, 1, 1, 5, 1, 1, 3, 1] * 2])
def test_new_identities_are_found_whatever_their_sizes(kind, sizes):
    X, y = new_rows(40, sizes, COLUMNS)
    labels = fitted(kind, COLUMNS).cluster(X)
    assert b_cubed(y, labels) > 0.95
    assert_array_equal(labels, pd.factorize(labels)[0])


@both_estimators
def test_rows_with_gaps_are_clustered_on_what_they_have(kind):
    X, y = new_rows(40, 6, COLUMNS)
    assert b_cubed(y, fitted(kind, COLUMNS).cluster(hide(X, 0.25))) > 0.95


@both_estimators
def test_the_order_of_the_rows_does_not_matter(kind):
    X = hide(new_rows(60)[0], 0.05)
    order = np.random.default_rng(0).permutation(len(X))
    assert adjusted_rand_score(fitted(kind).cluster(X)[order], fitted(kind).cluster(X[order])) == 1


@both_estimators
def test_a_count_or_a_threshold_sets_the_number_of_clusters(kind):
    X, y = new_rows(30, 5, COLUMNS)
    assert b_cubed(y, fitted(kind, COLUMNS).cluster(X, 30)) > 0.99
    X = new_rows(30, 5)[0]
    counts = [fitted(kind).cluster(X, threshold=value).max() + 1 for value in (-1e6, -2, 0, 1, 1e6)]
    assert counts == sorted(set(counts))
    assert (counts[0], counts[-1]) == (1, len(X))


def test_a_plain_model_allows_for_rows_that_vary_more_than_in_training():
    population = Population(COLUMNS, spread=4)
    model = lingauss.JointBayesian().fit(*population.draw(200))
    population.within_root *= 1.6
    X, y = population.draw(20, 15)
    assert b_cubed(y, model.cluster(X)) > 0.98


def test_few_rows_copies_and_rows_with_nothing_observed():
    model, (X, _) = fitted(columns=COLUMNS), new_rows(2, 3, COLUMNS)
    assert model.cluster(X[:1]).tolist() == [0]
    assert model.cluster(X[[0, 4] * 50]).tolist() == [0, 1] * 50
    X[[1, 2]] = np.nan
    with pytest.warns(UserWarning, match="row 1 .*nothing observed"):
        assert model.cluster(X).tolist() == [0, 1, 2, 3, 3, 3]
    with pytest.warns(UserWarning, match="nothing observed"):
        assert model.cluster(X, 2).tolist() == [0, 1, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"n_clusters": 0}, "n_clusters is 0"),
        ({"n_clusters": 9}, "number of rows, 8"),
        ({"n_clusters": 2, "threshold": 1}, "not both"),
        ({"threshold": np.nan}, "threshold is nan"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        fitted().cluster(new_rows(2)[0], **options)


def test_a_verifier_saves_the_linkage_that_suits_its_identities(tmp_path):
    def in_three_conditions(identities):
        X, y = population.draw(identities, 24)
        conditions = population.random.normal(size=(3 * identities, 12)) @ population.within_root
        return X + conditions[np.arange(len(X)) // 8], y

    population = Population(12, spread=3)
    verifier = lingauss.Verifier().fit(*in_three_conditions(60))
    linkage = verifier.linkage_
    assert linkage.method == "average" or linkage.correlation > 0
    X, y = in_three_conditions(15)
    assert b_cubed(y, verifier.cluster(X)) > 0.93
    verifier.save(tmp_path / "model")
    for copy in (lingauss.load(tmp_path / "model"), pickle.loads(pickle.dumps(verifier))):
        assert copy.linkage_ == linkage
        assert_array_equal(copy.cluster(X), verifier.cluster(X))


def test_a_released_verifier_clusters_by_the_default():
    verifier = lingauss.load(Path(__file__).parents[2] / "models/verifier.safetensors")
    assert verifier.linkage_ is None
    X = np.random.default_rng(0).normal(size=(20, verifier.n_features_in_))
    assert verifier.cluster(X, 4).max() == 3


def test_real_faces():
    data = np.load(real_data("identities/facenet.npz"))
    X, y = data["X"], data["y"]
    held = y % 4 == 0
    assert b_cubed(y[held], lingauss.Verifier().fit(X[~held], y[~held]).cluster(X[held])) > 0.985


@pytest.mark.parametrize("output", ["clusters", "clusters.csv", "clusters.tsv"])
def test_the_commands_output_enrols_a_gallery(output, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, (X, y) = fitted("Verifier", COLUMNS), new_rows(10, [3, 1], COLUMNS)
    model.save("model")
    keys = [f"u{i}" if output == "clusters" else f'=photo {i}, "a"' for i in range(len(X))]
    pd.DataFrame(X).add_prefix("c").assign(id=keys).to_csv("data.csv", index=False)
    assert "clusters: 10" in succeed(f"cluster model data.csv --key-column id -o {output}").err
    if output == "clusters":
        found = pd.read_csv(output, sep=" ", names=["key", "cluster", "strength"])
    else:
        found = pd.read_csv(output, sep="," if output.endswith("csv") else "\t")
    assert found.key.str.removeprefix("'").tolist() == keys
    assert_array_equal(found.cluster, y)
    assert found.strength.between(0.5, 1).all()
    succeed(
        f"search model --gallery data.csv --gallery-labels {output} --probes data.csv --key-column id -k 1 -o m.csv"
    )
    assert_array_equal(pd.read_csv("m.csv").match, y)


def test_the_command_shows_a_doubtful_row_and_names_a_bad_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted().save("model")
    X = np.repeat(new_rows(1, 1)[0], 11, axis=0)
    X[5:, 0] += 12
    X[10, 0] -= 6
    write_archive("a.ark", range(6), X[:6])
    write_archive("b.ark", "vwxyz", X[6:])
    succeed("cluster model a.ark b.ark --clusters 2 -o clusters")
    strengths = np.loadtxt("clusters", usecols=2)
    assert strengths[10] < 0.7 < 0.9 < min(strengths[:10])
    X[8, 1] = np.inf
    write_archive("b.ark", "vwxyz", X[6:])
    refuse("cluster model a.ark b.ark -o -", "b.ark", "'x'", "infinity")
    refuse("cluster model a.ark --clusters 7 -o -", "--clusters is 7")
    refuse("cluster model a.ark --clusters 2 --threshold 1 -o -", "not both", status=2)
