"""No surer than the evidence: soft tails, the default session correlation, and few identities."""

import functools

import numpy as np
import pytest

import lingauss
from identity_support import Population, all_pairs, assert_close, evaluated, hide, new_rows, softened
from lingauss import Verifier


@functools.cache
def fitted_with(**options):
    return Verifier(**options).fit(*Population(6).draw(120))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-4)])
@pytest.mark.parametrize("share", [0, 0.1])
def test_every_way_to_score_has_the_lines_tails(dtype, tolerance, share, tmp_path):
    X = hide(new_rows(35)[0], share).astype(dtype)
    fitted_with().save(tmp_path / "model")
    model, line = lingauss.load(tmp_path / "model"), fitted_with(calibration="line").score_matrix(X, X)
    assert line.min() < model.bounds_[0] - 10 and line.max() > model.bounds_[1]
    expected = softened(line, model.bounds_)
    assert_close(model.score_matrix(X, X), expected, tolerance)
    assert_close(model.score_matrix(X[:3], X), expected[:3], tolerance)
    assert_close(model.score_pairs(X, X[::-1]), np.diag(expected[:, ::-1]), tolerance)
    assert_close(model.search(X, X, len(X))[0], -np.sort(-expected), tolerance)
    assert_close(model.score_matrix(X, X, bounded=True), np.clip(line, *model.bounds_), tolerance)


def test_embeddings_and_cohorts_take_the_score_before_the_tails():
    (X, _), cohort = new_rows(10), new_rows(50, 1, seed=2)[0]
    model, line = fitted_with(), fitted_with(calibration="line")
    assert_close(model.embed(X, "enroll") @ model.embed(X, "test").T, line.score_matrix(X, X))
    assert_close(model.score_matrix(X, X, cohort=cohort), line.score_matrix(X, X, cohort=cohort))


def test_a_recalibration_undoes_the_tails_and_renews_them():
    X, y = new_rows(40)
    model, line = (
        each.recalibrate(*all_pairs(each, X, y)) for each in (fitted_with(), fitted_with(calibration="line"))
    )
    assert_close(model.calibration_, line.calibration_, 1e-6)
    assert model.bounds_ != fitted_with().bounds_
    assert_close(model.score_matrix(X, X), softened(line.score_matrix(X, X), model.bounds_), 1e-6)


def test_a_set_from_one_recording_is_not_many_samples():
    population = Population(6)
    X, y = population.draw(150, 2)
    rows = np.repeat(X, 20, axis=0) + population.random.normal(size=(6000, 6)) @ population.within_root
    # Half of a row's variation is its recording's.
    rows = population.mean + (rows - population.mean) / np.sqrt(2)
    sets, is_target = np.arange(6000) // 20, (y[::2, None] == y[1::2]).ravel()

    def cllr(model):
        return lingauss.metrics.evaluate(
            model.score_matrix(rows, rows, sets, sets)[::2, 1::2].ravel(), is_target
        ).cllr

    assert fitted_with().session_correlation_ == 0.35
    assert cllr(fitted_with()) < 0.5 < 1 < cllr(fitted_with(session_correlation=0, calibration="line"))
    assert fitted_with(compatible_with="kaldi").session_correlation_ == 0


@pytest.mark.parametrize("identities", [6, 12, 20])
def test_caution_fades_with_the_identities(identities):
    population = Population(6)
    X, y = population.draw(identities, 10)
    model, line = Verifier().fit(X, y), Verifier(calibration="line").fit(X, y)
    trust, (slope, offset) = (identities - 5) / 15, line.calibration_
    expected = slope**trust / np.count_nonzero(model.between_variances_) ** ((1 - trust) / 2)
    assert_close(model.calibration_, (expected, trust * expected * offset / slope))
    assert np.abs(model.bounds_).max() <= trust * np.log(identities * (identities - 1) / 2) + 1e-12
    assert evaluated(model, *population.draw(80)).cllr < 0.7
