"""Clustering with neither labels nor a model."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score, silhouette_samples

import lingauss
from identity_support import assert_close, evaluated, hide, new_rows, refuse, succeed
from lingauss import IdentityClustering

X, Y = new_rows(60, [6, 1, 3, 10], columns=24)


@functools.cache
def clustered():
    return IdentityClustering().fit(X)


def test_it_finds_the_identities_and_a_verifier_for_others():
    found = pickle.loads(pickle.dumps(clustered()))
    assert adjusted_rand_score(Y, found.labels_) > 0.97
    assert (found.verifier_.cluster(X) == found.labels_).all()
    result = evaluated(found.verifier_, *new_rows(200, columns=24, seed=5))
    assert result.eer < 0.01 and result.cllr < 0.1


def test_its_own_labels_validate_nothing(tmp_path):
    verifier = clustered().verifier_
    assert (verifier.selection_.eer, verifier.selection_.cllr, verifier.bounds_) == (None, None, None)
    assert verifier.explain(X[:2], X[2:4]).validation is None
    verifier.save(tmp_path / "model")
    shown = succeed(f"info {tmp_path / 'model'} --report {tmp_path / 'page.html'}").out
    assert "error rate" not in shown and "EER" not in (tmp_path / "page.html").read_text("utf-8")


def test_the_silhouette_is_that_of_standardised_cosines():
    labels = clustered().labels_
    each = silhouette_samples((X - X.mean(0)) / X.std(0), labels, metric="cosine")
    assert_close(clustered().separation_.silhouette, each[np.bincount(labels)[labels] > 1].mean(), 1e-4)


def test_order_units_gaps_and_copies_matter_little():
    order = np.random.default_rng(0).permutation(len(X))
    assert adjusted_rand_score(clustered().labels_[order], IdentityClustering().fit_predict(X[order])) == 1
    for rows, labels in ((X * np.logspace(-3, 3, 24), Y), (hide(X, 0.03), Y), (np.r_[X, X], np.r_[Y, Y])):
        assert adjusted_rand_score(labels, IdentityClustering().fit_predict(rows)) > 0.93


def test_a_known_count_is_met():
    assert clone(IdentityClustering(62)).fit_predict(X).max() == 61


def test_more_rows_than_the_sample_in_pairs():
    rows, labels = new_rows(3000, 2, columns=40)
    assert adjusted_rand_score(labels, IdentityClustering().fit_predict(rows)) > 0.9


def test_rows_without_identities_get_a_warning_and_weak_ratios():
    noise = np.random.default_rng(0).normal(size=(500, 12))
    with pytest.warns(UserWarning, match="clusters overlap|too few identities") as caught:
        found = IdentityClustering().fit(noise[:300])
    assert found.separation_.overlap > 0.5 and "overlap" in str(caught[-1].message)
    assert evaluated(found.verifier_, noise[300:], np.arange(200) // 2).cllr < 1.3


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="4 different samples"):
        IdentityClustering().fit(np.ones((9, 3)))
    with pytest.raises(ValueError, match="n_clusters"):
        IdentityClustering(1).fit(X)
    with pytest.raises(ValueError, match="row 7"):
        IdentityClustering().fit(np.where(np.arange(len(X))[:, None] == 7, np.inf, X))
    with pytest.raises(ValueError, match="'id'"):
        IdentityClustering().fit(pd.DataFrame(X).add_prefix("c").assign(id=range(len(X))))


def test_the_command_needs_no_model_and_keeps_the_one_it_learns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", X[:100])
    np.save("b.npy", X[100:])
    assert "separation: silhouette 0." in succeed("cluster a.npy b.npy -o found.csv --save model.dat").err
    assert (pd.read_csv("found.csv").cluster == clustered().labels_).all()
    assert_close(
        lingauss.load("model.dat").score_matrix(X, X[:2]), clustered().verifier_.score_matrix(X, X[:2])
    )
    succeed("cluster model.dat a.npy b.npy -o again.csv")
    assert pd.read_csv("again.csv").equals(pd.read_csv("found.csv"))
    refuse("cluster model.dat -o again.csv", "give the data", status=2)
    refuse("cluster model.dat a.npy -o again.csv --save new", "without a model", status=2)
    refuse("cluster a.npy -o again.csv --threshold 1", "needs a model", status=2)
    refuse("cluster a.npy -o again.csv --save a.npy", "would be lost", status=2)
