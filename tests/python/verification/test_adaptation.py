"""With no options, `adapt` leaves a model's own domain alone, and mends a new one."""

import functools

import numpy as np
import pytest

from identity_support import Population, assert_close, evaluated
from lingauss import JointBayesian, Verifier

COLUMNS = 40


def people(identities, each, seed):
    random, y = np.random.default_rng(seed), np.repeat(np.arange(identities), each)
    return 1.2 * random.normal(size=(identities, COLUMNS))[y] + random.normal(size=(len(y), COLUMNS)), y


@functools.cache
def trained(kind):
    return kind().fit(*people(400, 5, 0))


@pytest.mark.parametrize("kind", [JointBayesian, Verifier])
@pytest.mark.parametrize(("identities", "each"), [(4, 100), (12, 50), (15, 1), (300, 4)])
def test_a_few_people_of_its_own_domain_do_no_harm(kind, identities, each):
    model, test = trained(kind), people(150, 4, 2)
    before, after = (evaluated(each, *test) for each in (model, model.adapt(people(identities, each, 1)[0])))
    assert after.eer < 1.1 * before.eer
    assert after.cllr < 1.1 * before.cllr


@pytest.mark.parametrize("each", [1, 5])
def test_a_new_channel_goes_to_the_within_covariance_and_a_shift_to_the_mean(each):
    random, model = np.random.default_rng(3), trained(JointBayesian)
    X = people(1500 // each, each, 1)[0]
    channel = np.linalg.qr(random.normal(size=(COLUMNS, 3)))[0].T
    X += 5 + 7 * random.normal(size=(len(X), 3)) @ channel
    adapted = model.adapt(X)
    assert_close(adapted.mean_, X.mean(axis=0))
    assert_close(adapted.between_covariance_, model.between_covariance_)
    extra = adapted.within_covariance_ - model.within_covariance_
    assert np.trace(channel @ extra @ channel.T) > 0.98 * np.trace(extra)
    # Neighbours are chosen for being near, so they show less than the true 49.
    assert (np.abs(np.linalg.eigvalsh(channel @ extra @ channel.T) - 38) < 16).all()


@pytest.mark.parametrize("deviation", [4, 6, 12])
def test_a_channel_is_mended_behind_a_length_scaling(deviation):
    random, model = np.random.default_rng(3), Verifier(length_norm=True).fit(*people(400, 5, 0))
    channel = deviation * np.linalg.qr(random.normal(size=(COLUMNS, 3)))[0].T
    (unlabelled, _), (X, y) = people(200, 4, 1), people(150, 4, 2)
    unlabelled, X = (rows + random.normal(size=(len(rows), 3)) @ channel for rows in (unlabelled, X))
    assert evaluated(model.adapt(unlabelled), X, y).eer < 0.5 * evaluated(model, X, y).eer


def test_one_number_gives_kaldis_rule_with_its_other_share():
    model, X = trained(JointBayesian), 2 * people(10, 20, 1)[0]
    kaldis = model.adapt(X, within_share=0.3, between_share=0.7).within_covariance_
    for given in ({"within_share": 0.3}, {"between_share": 0.7}):
        assert_close(model.adapt(X, **given).within_covariance_, kaldis)
    with pytest.raises(ValueError, match="within_share is 'most'"):
        model.adapt(X, within_share="most")


@pytest.mark.parametrize("length_norm", [False, True])
def test_logarithms_adapt_to_another_unit(length_norm):
    population = Population(6)
    (X, y), (test, labels) = population.draw(300), population.draw(20)
    model = Verifier(warp="log", length_norm=length_norm, kernel_features=0).fit(np.exp(X / 2), y)
    adapted, test = model.adapt(50 * np.exp(X / 2)), np.exp(test / 2)
    same = labels[:, None] == labels
    assert_close(adapted.score_matrix(50 * test, 50 * test)[same], model.score_matrix(test, test)[same], 0.02)
