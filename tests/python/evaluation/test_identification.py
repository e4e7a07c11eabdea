"""Galleries, search, embeddings, cohorts and adaptation."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lingauss
from identity_support import (
    Population,
    assert_close,
    before_tails,
    both_estimators,
    evaluated,
    fitted,
    hide,
    new_rows,
)

pytestmark = both_estimators


@pytest.fixture
def model(kind):
    return fitted(kind)


@pytest.mark.parametrize(("identities", "k", "share"), [(5000, 7, 0), (30, 1, 0.2), (4, 10, 0)])
def test_search_returns_the_top_of_the_matrix(model, identities, k, share):
    gallery, labels = new_rows(identities, [1, 3, 2])
    gallery, probes = hide(gallery, share), hide(new_rows(30, 1, seed=2)[0], share)
    matrix = model.score_matrix(gallery, probes, labels).T
    best = np.argsort(-matrix, axis=1)[:, :k]
    for scores, found in (
        model.search(gallery, probes, k, labels),
        model.gallery(gallery, labels).search(probes, k),
    ):
        assert_array_equal(found, best)
        assert_close(scores, np.take_along_axis(matrix, best, axis=1))


@pytest.mark.parametrize("share", [0, 0.2])
def test_a_gallery_is_its_samples_however_they_came(model, share, tmp_path):
    X, y = new_rows(6)
    X = hide(X, share)
    gallery = model.gallery(X[::2], y[::2])
    gallery.remove(1)
    gallery.save(tmp_path / "gallery")
    gallery = lingauss.load(tmp_path / "gallery")
    for row, label in zip(X[1::2], y[1::2], strict=True):
        gallery.add(label, row)
    gallery.remove(0)
    assert (sorted(gallery.labels), len(gallery), 0 in gallery) == ([1, 2, 3, 4, 5], 5, False)
    kept = np.setdiff1d(np.arange(4, len(X)), [4, 6])
    expected = model.score_matrix(X[kept], X[:3], y[kept], [0, 0, 0])[:, 0]
    assert_close([gallery.verify(label, X[:3]) for label in range(1, 6)], expected)


def test_a_threshold_says_nobody_we_know(model):
    X, y = new_rows(5)
    gallery, probes = model.gallery(X, y), new_rows(10, seed=2)[0]
    scores, labels = gallery.search(probes, 3)
    threshold = np.median(scores[:, 0])
    assert_array_equal(gallery.search(probes, 3, threshold)[1], np.where(scores < threshold, None, labels))


def test_gallery_labels_stay_as_given(model, tmp_path):
    labels = [7, "7", "007", "NA", "é <b>", ""]
    model.gallery(new_rows(6, 1)[0], labels).save(tmp_path / "gallery")
    assert lingauss.Gallery.load(tmp_path / "gallery", model).labels == labels


def test_a_refused_addition_leaves_the_gallery_as_it_was(model):
    X, y = new_rows(3)
    gallery = model.gallery(X, y)
    before = gallery.search(X)
    with pytest.raises(ValueError, match="infinit"):
        gallery.add_many([0, "new"], [X[0], np.full(6, np.inf)])
    with pytest.raises(ValueError, match="no identity 'new'"):
        gallery.verify("new", X)
    assert_array_equal(gallery.search(X), before)


def test_an_empty_gallery_finds_nobody(model, tmp_path):
    model.gallery().save(tmp_path / "gallery")
    assert lingauss.load(tmp_path / "gallery").search(new_rows(2, 1)[0])[1].shape == (2, 0)


def test_a_gallery_refuses_another_model(model, tmp_path):
    X, y = new_rows(5)
    model.gallery(X, y).save(tmp_path / "people")
    with pytest.raises(ValueError, match="people.*another model"):
        lingauss.Gallery.load(tmp_path / "people", model.adapt(X + 5))


@pytest.mark.parametrize(
    ("enrolled", "tested", "compact"),
    [(1, 1, False), ([1, 4, 2], 1, False), ([2, 1], 3, False), (3, 2, True)],
)
def test_the_inner_product_of_embeddings_is_the_score_before_its_tails(model, enrolled, tested, compact):
    (enroll, enroll_labels), (test, test_labels) = new_rows(7, enrolled), new_rows(5, tested, seed=2)
    first = model.embed(enroll, "enroll", enroll_labels, tested, compact=compact)
    second = model.embed(test, "test", test_labels, int(np.max(enrolled)), compact=compact)
    scores = model.score_matrix(enroll, test, enroll_labels, test_labels)
    assert_close(first @ second.T, before_tails(model, scores))


def test_faiss_finds_what_search_finds(model):
    faiss = pytest.importorskip("faiss")
    gallery, labels = new_rows(200, [1, 3])
    gallery, probes = gallery.astype(np.float32), new_rows(10, 1, seed=2)[0].astype(np.float32)
    vectors = model.embed(gallery, "enroll", labels)
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    theirs, ours = index.search(model.embed(probes, "test"), 3), model.search(gallery, probes, 3, labels)
    assert_close(theirs[0], before_tails(model, ours[0]), 1e-4)
    assert_array_equal(theirs[1], ours[1])


def test_rows_with_gaps_cannot_be_embedded(model):
    with pytest.raises(ValueError, match="complete rows"):
        model.embed(hide(new_rows(3)[0], 0.3), "test")


@pytest.mark.parametrize("nearest", [10, 300])
def test_cohort_normalisation_against_a_direct_computation(model, nearest):
    (enroll, labels), test, cohort = (
        new_rows(6, [1, 3]),
        new_rows(5, 1, seed=2)[0],
        new_rows(60, 1, seed=3)[0],
    )
    first = np.sort(before_tails(model, model.score_matrix(enroll, cohort, labels)))[:, -nearest:]
    second = np.sort(before_tails(model, model.score_matrix(test, cohort)))[:, -nearest:]
    raw = before_tails(model, model.score_matrix(enroll, test, labels))
    expected = (((raw.T - first.mean(1)) / first.std(1)).T + (raw - second.mean(1)) / second.std(1)) / 2
    options = {"cohort": cohort, "cohort_nearest": nearest}
    assert_close(model.score_matrix(enroll, test, labels, **options), expected)
    assert_close(
        model.score_trials(enroll, test, [[5, 0], [1, 4]], labels, **options), expected[[5, 1], [0, 4]]
    )


def test_adaptation_lowers_the_eer_in_a_new_domain(kind):
    population = Population(30, spread=0.8)
    offset, *channels = population.random.normal(size=(4, 30))

    def in_new_domain():
        X, y = population.draw(150)
        return X + offset + population.random.normal(size=(len(X), 3)) @ channels, y

    options = {"length_norm": True} if kind == "Verifier" else {}
    model, test = getattr(lingauss, kind)(**options).fit(*population.draw(200)), in_new_domain()
    before = evaluated(model, *test).eer
    assert evaluated(model.adapt(in_new_domain()[0]), *test).eer < 0.8 * before
    assert evaluated(model, *test).eer == before
