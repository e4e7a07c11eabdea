"""Galleries with sessions and a cohort, under a new calibration, and as names for speakers."""

import functools
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lingauss
from identity_support import (
    Population,
    all_pairs,
    assert_close,
    fitted,
    hide,
    new_rows,
    refuse,
    succeed,
    write_lines,
)

X, Y = new_rows(12, [6, 3, 1])
SESSIONS = np.random.default_rng(0).integers(3, size=len(Y))
COHORT, PROBES = new_rows(40, 1, seed=2)[0], new_rows(5, 1, seed=3)[0]


@functools.cache
def pooling_first():
    options = {"compatible_with": "kaldi", "length_norm": True, "session_correlation": 0.4}
    return lingauss.Verifier(**options).fit(*Population(6).draw(120))


def assert_scores_like_the_model(gallery, model, rows, labels, **options):
    expected = model.score_matrix(rows, PROBES, labels, **options)
    names = list(dict.fromkeys(labels.tolist()))
    assert sorted(gallery.labels) == sorted(names)
    assert_close([[gallery.verify(name, probe) for probe in PROBES] for name in names], expected, 1e-7)
    scores, found = gallery.search(PROBES, 4)
    assert_close(scores, -np.sort(-expected.T)[:, :4], 1e-7)
    assert (found == np.array(names)[np.argsort(-expected.T)[:, :4]]).all()


@pytest.mark.filterwarnings("ignore:.*far outside")
@pytest.mark.parametrize("cohort", [{}, {"cohort": COHORT, "cohort_nearest": 15}], ids=["plain", "cohort"])
@pytest.mark.parametrize("has_sessions", [False, True])
@pytest.mark.parametrize("kind", ["gaps", "pooling first"])
def test_any_history_gives_the_scores_of_its_rows(kind, has_sessions, cohort, tmp_path):
    model, rows = (fitted("Verifier"), hide(X, 0.1)) if kind == "gaps" else (pooling_first(), X.copy())
    rows[[2, 20], 1] = -999
    first, second, third = np.array_split(np.random.default_rng(1).permutation(len(Y)), 3)
    # The first rows come without sessions, and so share one.
    sessions = np.where(np.isin(np.arange(len(Y)), first), -1, SESSIONS)

    def check(gallery, taken):
        given = {"enroll_sessions": sessions[taken]} if has_sessions else {}
        assert_scores_like_the_model(gallery, model, rows[taken], Y[taken], **given, **cohort)

    gallery = model.gallery(rows[first], Y[first], **cohort)
    gallery.add_many(Y[second], rows[second], sessions=sessions[second] if has_sessions else None)
    taken = np.r_[first, second]
    check(gallery, taken)
    for label in (0, gallery.labels[-2], gallery.labels[-1]):
        if label in gallery:
            gallery.remove(label)
            taken = taken[Y[taken] != label]
    check(gallery, taken)
    gallery.save(tmp_path / "gallery")
    gallery = pickle.loads(pickle.dumps(lingauss.load(tmp_path / "gallery")))
    for row in third:
        gallery.add(Y[row], rows[row], sessions=sessions[row] if has_sessions else None)
    check(gallery, np.r_[taken, third])


def test_a_probe_may_have_sessions_and_an_empty_gallery_a_cohort():
    model = fitted("Verifier")
    gallery = model.gallery(cohort=COHORT)
    assert gallery.search(PROBES)[0].shape == (5, 0)
    gallery.add("a", X[:3], sessions=["May", "May", "June"])
    expected = model.score_matrix(
        X[:3], X[3:6], [0] * 3, [0] * 3, enroll_sessions=[0, 0, 1], test_sessions=[0, 1, 1], cohort=COHORT
    )
    assert_close(gallery.verify("a", X[3:6], sessions=[5, 7, 7]), expected.item())


def test_a_failed_addition_changes_nothing():
    model = fitted("Verifier")
    gallery = model.gallery(X, Y, sessions=SESSIONS, cohort=COHORT)
    with pytest.raises(ValueError, match="row 1"):
        gallery.add_many([0, "new"], [X[0], X[1] * np.inf], sessions=[9, 9])
    with pytest.raises(ValueError, match="2 rows but 1 sessions"):
        gallery.add(0, X[:2], sessions=[1])
    with pytest.raises(ValueError, match="at least 2"):
        model.gallery(cohort=COHORT[:1])
    assert_scores_like_the_model(gallery, model, X, Y, enroll_sessions=SESSIONS, cohort=COHORT)


def test_sessions_that_change_nothing_are_said_to():
    with pytest.warns(UserWarning, match="sessions change no score"):
        gallery = fitted().gallery(X, Y, sessions=SESSIONS)
    assert_scores_like_the_model(gallery, fitted(), X, Y)


@pytest.mark.parametrize("cohort", [{}, {"cohort": COHORT}], ids=["plain", "cohort"])
def test_a_saved_gallery_takes_a_new_calibration_but_no_other_model(cohort, tmp_path):
    model, path = fitted("Verifier"), tmp_path / "gallery"
    model.gallery(X, Y, **cohort).save(path)
    again = model.recalibrate(*all_pairs(model, *new_rows(30, seed=4)))
    assert again.calibration_ != model.calibration_
    assert_scores_like_the_model(lingauss.Gallery.load(path, again), again, X, Y, **cohort)
    with pytest.raises(ValueError, match="another model"):
        lingauss.Gallery.load(path, model.adapt(X + 1))


def test_search_takes_sessions_and_a_cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = fitted("Verifier")
    model.save("model")
    for name, rows in (("known", X), ("cohort", COHORT), ("probes", PROBES)):
        np.save(f"{name}.npy", rows)
    write_lines("labels", Y)
    write_lines("days", SESSIONS)
    search = "search model --probes probes.npy -k 1 -o found.csv --gallery"
    expected = model.score_matrix(X, PROBES, Y, enroll_sessions=SESSIONS, cohort=COHORT).max(axis=0)
    for rest in (
        "known.npy --gallery-labels labels --sessions days --cohort cohort.npy --save-gallery saved",
        "saved",
    ):
        succeed(f"{search} {rest}")
        assert_close(pd.read_csv("found.csv").normalized_score, expected, 1e-6)
    refuse(f"{search} known.npy --sessions days", "need labels")


class TestNamedSpeakers:
    model = staticmethod(lambda: fitted("JointBayesian", 24))
    voices, who = new_rows(4, 40, columns=24)
    turns = np.r_[120:130, 0:10, 80:90, 40:50, 10:20]

    def gallery(self, labels):
        enrolled = np.r_[20:40, 60:80]
        return self.model().gallery(self.voices[enrolled], np.repeat(np.array(labels, object), 20))

    def test_the_enrolled_are_named_and_the_others_numbered(self):
        found = self.model().diarize(self.voices[self.turns], gallery=self.gallery(["speaker2", 7]))
        assert (
            found.tolist()
            == np.repeat(np.array(["speaker1", "speaker2", "speaker3", 7, "speaker2"], object), 10).tolist()
        )
        nobody = self.model().diarize(self.voices[self.turns], gallery=self.model().gallery())
        assert nobody[::10].tolist() == [f"speaker{number}" for number in (1, 2, 3, 4, 2)]

    def test_two_clusters_may_be_one_person(self):
        rows = self.voices[:20]
        assert self.model().diarize(rows, n_speakers=2).max() == 1
        assert set(self.model().diarize(rows, n_speakers=2, gallery=self.gallery(["Ann", "Bo"]))) == {"Ann"}

    def test_another_models_gallery_is_refused(self):
        with pytest.raises(ValueError, match="another model"):
            fitted("Verifier", 24).diarize(self.voices, gallery=self.gallery(["Ann", "Bo"]))

    def test_an_rttm_has_one_field_for_a_name(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        self.model().save("model")
        np.save("windows.npy", self.voices[self.turns])
        write_lines("segments", range(50), ["call"] * 50, range(50), range(1, 51))
        diarize = "diarize model windows.npy --segments segments --gallery people -o turns.rttm"
        self.gallery(["Ann Lee", 7]).save("people")
        succeed(diarize)
        names = [line.split(" ")[7] for line in Path("turns.rttm").read_text().splitlines()]
        assert names == ["speaker1", "Ann_Lee", "speaker2", "7", "Ann_Lee"]
        self.gallery(["Ann Lee", "Ann_Lee"]).save("people")
        refuse(diarize, "both be 'Ann_Lee'")
