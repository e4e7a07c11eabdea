import json
import pickle
import warnings

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from sklearn.isotonic import IsotonicRegression

from identity_support import assert_close, fitted, real_data, run
from lingauss.metrics import evaluate


@pytest.fixture(params=[8, 0], ids=["distinct", "tied"])
def trials(request):
    random = np.random.default_rng(0)
    is_target = random.random(600) < 0.2
    return np.round(3 * random.normal(size=600) + 5 * is_target - 2, request.param), is_target


def error_rates(scores, is_target, thresholds):
    accepted = scores >= np.reshape(thresholds, (-1, 1))
    return 1 - accepted[:, is_target].mean(axis=1), accepted[:, ~is_target].mean(axis=1)


def test_eer_is_where_the_convex_hull_meets_the_diagonal(trials):
    points = np.column_stack(error_rates(*trials, [*trials[0], np.inf]))
    edges = ConvexHull([*points, (1, 1)]).equations
    assert_close(evaluate(*trials).eer, max(-c / (a + b) for a, b, c in edges if a + b < 0))


@pytest.mark.parametrize(
    ("targets", "nontargets", "eer"),
    [([1, 3, 4, 6], [-1, 0, 2, 2.5, 5], 3 / 13), ([2, 2], [2, 2, 2], 0.5), ([1], [0], 0), ([0], [1], 0.5)],
)
@pytest.mark.filterwarnings("ignore:A target scores lower")
def test_eer_of_small_cases(targets, nontargets, eer):
    assert_close(evaluate(targets + nontargets, [1] * len(targets) + [0] * len(nontargets)).eer, eer)


@pytest.mark.parametrize(("prior", "c_miss", "c_fa"), [(0.01, 1, 1), (0.5, 1, 1), (0.9, 1, 2), (0.01, 10, 1)])
def test_detection_costs(trials, prior, c_miss, c_fa):
    weights = np.array([c_miss * prior, c_fa * (1 - prior)])
    thresholds = [np.log(weights[1] / weights[0]), np.inf, *trials[0]]
    costs = weights @ error_rates(*trials, thresholds) / weights.min()
    result = evaluate(*trials, prior, c_miss=c_miss, c_fa=c_fa)
    assert_close([result.act_dcf, result.min_dcf], [costs[0], costs.min()])


def test_cllr_before_and_after_isotonic_regression(trials):
    scores, is_target = trials

    def bits(chance):
        return -(np.log2(chance[is_target]).mean() + np.log2(1 - chance[~is_target]).mean()) / 2

    weights = np.where(is_target, 1 / is_target.sum(), 1 / (~is_target).sum())
    result = evaluate(*trials)
    assert_close(result.cllr, bits(1 / (1 + np.exp(-scores))))
    assert_close(result.min_cllr, bits(IsotonicRegression().fit_transform(*trials, sample_weight=weights)))


def test_huge_scores_do_not_overflow():
    result = evaluate([1e6, -1e6, -1e6, -1e6], [1, 1, 0, 0])
    assert_close(result.cllr, 1e6 / 4 / np.log(2))


def test_infinite_scores_rank_as_the_most_extreme(trials):
    scores, is_target = trials
    certain = (scores > 6) & is_target | (scores < -6) & ~is_target
    infinite = evaluate(np.where(certain, np.copysign(np.inf, scores), scores), is_target)
    huge = evaluate(np.where(certain, np.copysign(1e9, scores), scores), is_target)
    assert certain.sum() > 20
    assert infinite._figures() == pytest.approx(huge._figures(), abs=1e-12)
    assert infinite.tar_at_far(0.1) == huge.tar_at_far(0.1)


def test_an_infinite_score_on_the_wrong_side_spoils_only_cllr():
    with pytest.warns(UserWarning, match="wrong side in 2 of the trials"):
        result = evaluate([-np.inf, 3, 4, 5, np.inf, 0, 1, 2], [1, 1, 1, 1, 0, 0, 0, 0])
    assert (result.cllr, result.eer, result.tar_at_far(0.25)) == (np.inf, 0.25, 0.75)
    with pytest.warns(UserWarning, match="wrong side"), pytest.raises(ValueError, match="no threshold"):
        evaluate([3, np.inf, np.inf, 0, 0], [1, 0, 0, 0, 0]).threshold_at_far(0.25)
    with pytest.raises(ValueError, match="score 1 is infinity"):
        fitted("Verifier").recalibrate([1, np.inf, 0], [1, 1, 0])


def test_distances_and_swapped_labels_are_named(trials):
    scores, is_target = trials
    lower = (scores[is_target, None] > scores[~is_target]).mean()
    share = round(100 * (lower + (scores[is_target, None] == scores[~is_target]).mean() / 2))
    for wrong in ((20 - scores, is_target), (scores, ~is_target)):
        with pytest.warns(UserWarning, match=f"lower than a non-target in {share}%.*Negate"):
            fitted("Verifier").recalibrate(*wrong)
        with pytest.raises(ValueError, match=f"lower than a non-target in {share}%.*higher_is_same=False"):
            evaluate(*wrong)
    with pytest.raises(ValueError, match=f"higher than a non-target in {share}%.*higher_is_same=True"):
        evaluate(*trials, higher_is_same=False)


def test_a_few_trials_the_wrong_way_may_be_chance():
    with pytest.warns(UserWarning, match="scores lower"):
        assert evaluate([0, 1, 2, 3], [1, 1, 0, 0]).eer == 0.5


def test_distances_have_thresholds_of_their_own(trials):
    scores, is_target = trials
    distances, sources = 20 - scores, np.arange(len(scores)) % 41
    groups = np.c_[sources, (sources + ~is_target) % 41]
    result = pickle.loads(pickle.dumps(evaluate(distances, is_target, higher_is_same=False, groups=groups)))
    expected = evaluate(*trials, groups=groups)
    assert_close([result.eer, result.min_cllr], [expected.eer, expected.min_cllr])
    assert_close(result.interval("eer"), expected.interval("eer"))
    assert_close(result.threshold_at_far(0.1), 20 - expected.threshold_at_far(0.1))
    thresholds, miss, false_alarm = result.roc()
    assert_close(miss, (distances[is_target, None] > thresholds).mean(axis=0))
    assert_close(false_alarm, (distances[~is_target, None] <= thresholds).mean(axis=0))


def test_eval_takes_distances_only_when_told(trials, tmp_path):
    path, page = tmp_path / "distances", tmp_path / "page.html"
    path.write_text(
        "".join(
            f"{20 - score} {label:d}\n" for score, label in zip(*map(np.ndarray.tolist, trials), strict=True)
        )
    )
    refused = run("eval", path)
    assert (refused.status, refused.out) == (1, "")
    assert "give --distances" in refused.err
    figures = json.loads(run("eval", path, "--distances", "--far", "0.1", "--json", "--report", page).out)
    expected = evaluate(*trials)
    assert_close(
        [figures["eer"], *figures["threshold_at_far"]], [expected.eer, 20 - expected.threshold_at_far(0.1)]
    )
    assert "are distances" in page.read_text("utf-8")


@pytest.mark.parametrize("size", [40, 400, 40_000])
def test_scores_that_tell_nothing_get_no_warning(size):
    random = np.random.default_rng(0)
    with warnings.catch_warnings(action="error"):
        for _ in range(20):
            evaluate(random.normal(size=size), np.arange(size) % 4 == 0)


def test_masked_trials_are_left_out(trials):
    scores, is_target = (array.reshape(20, 30) for array in trials)
    no_score, no_label = np.eye(20, 30, dtype=bool), np.eye(20, 30, 3, dtype=bool)
    masked = (
        np.ma.masked_invalid(np.where(no_score, np.nan, scores)),
        np.ma.masked_equal(np.where(no_label, -1, is_target), -1),
    )
    kept = scores[~no_score & ~no_label], is_target[~no_score & ~no_label]
    assert evaluate(*masked)._figures() == evaluate(*kept)._figures()
    model = fitted("Verifier")
    assert model.recalibrate(*masked).calibration_ == model.recalibrate(*kept).calibration_


def test_an_evaluation_pickles(trials):
    result = evaluate(*trials, 0.2, c_miss=3)
    copy = pickle.loads(pickle.dumps(result))
    assert copy._figures() == result._figures()
    assert type(result)(copy._core).act_dcf == result.act_dcf
    np.testing.assert_array_equal(copy.roc(), result.roc())


@pytest.mark.parametrize("far", [0.01, 0.1, 0.5, 1])
def test_true_accepts_at_a_false_accept_rate(trials, far):
    result = evaluate(*trials)
    miss, false_alarm = error_rates(*trials, [result.threshold_at_far(far), *trials[0]])
    assert false_alarm[0] <= far
    assert_close([result.tar_at_far(far)] * 2, [1 - miss[0], 1 - miss[false_alarm <= far].min()])


@pytest.mark.parametrize("method", ["tar_at_far", "threshold_at_far"])
def test_a_rate_too_low_to_measure_is_refused(trials, method):
    with pytest.raises(ValueError, match="1000 non-target trials"):
        getattr(evaluate(*trials), method)(0.001)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [0, 0]), "no targets"),
        (([1, 2], [1, 1]), "no non-targets"),
        (([], []), "no targets"),
        (([1, np.nan], [1, 0]), "score 1 is NaN"),
        ((np.ma.masked_equal([9, 1, np.nan], 9), [1, 1, 0]), "score 2 is NaN"),
        (([1, 2, 3], [1, 0]), "shape"),
        (([1, 2], ["target", "nontarget"]), "True and False"),
        (([1, 2], [1, -1]), "True and False"),
        (([1, 2], [1, 0], 1), "p_target"),
    ],
)
def test_bad_trials_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        evaluate(*arguments)


def test_the_published_figures_of_librispeech():
    folder = real_data("kaldi/librispeech")
    figures = json.loads(run("eval", folder / "scores", "--trials", folder / "trials", "--json").out)
    places = {"eer": 5, "cllr": 3, "min_cllr": 3, "min_dcf": 4}
    assert [round(figures[name], places[name]) for name in places] == [0.07165, 26.793, 0.184, 0.1326]
