"""What a paper gives beside the EER: bounds, intervals, conditions, several systems and the rates of a search."""

import html
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.isotonic import IsotonicRegression

from identity_support import assert_close, fitted, new_rows, refuse, succeed, write_archive, write_lines
from lingauss import _core, plots
from lingauss.metrics import evaluate, identification

NAMES = ["eer", "min_dcf", "act_dcf", "cllr", "min_cllr", "misleading_targets", "misleading_nontargets"]


def all_pairs(sources, random, each=4):
    """Scores of every pair of samples, where some sources are harder than others; labels; and the samples."""
    owner = np.repeat(np.arange(sources), each)
    pairs = np.column_stack(np.triu_indices(len(owner), 1))
    first, second = owner[pairs].T
    own, lure = random.normal(size=(2, sources))
    means = np.where(first == second, 2 + 1.2 * own[first], -2 + 0.7 * (lure[first] + lure[second]))
    return means + 1.2 * random.normal(size=len(pairs)), first == second, pairs


SCORES, IS_TARGET, PAIRS = all_pairs(30, np.random.default_rng(0))
GROUPS = PAIRS // 4
KEYS = np.char.add("u", PAIRS.astype(str))


def figures_of(result):
    return [result.eer, result.min_dcf, result.act_dcf, result.cllr, result.min_cllr, *result.misleading]


def test_misleading_evidence_leaves_out_ratios_of_one():
    assert evaluate([-1, 0, 2, 3, -2, 0, 0, 0, 1], [1] * 4 + [0] * 5).misleading == pytest.approx((0.25, 0.2))


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (5, 0), (0.2, 0), (1, 2)])
def test_bounds_are_where_the_ratios_stop_beating_no_evidence(scale, shift):
    scores = scale * SCORES + shift
    thresholds = np.arange(-500, 501) / 100 * np.log(10)
    accepted = scores > thresholds[:, None]
    misses, alarms = (
        np.c_[errors, np.ones(1001)].mean(axis=1)
        for errors in (~accepted[:, IS_TARGET], accepted[:, ~IS_TARGET])
    )
    (harmful,) = np.nonzero(misses + np.exp(thresholds) * alarms > np.exp(thresholds.clip(max=0)))
    expected = thresholds[[harmful[harmful < 500].max() + 1, harmful[harmful > 500].min() - 1]]
    assert_close(evaluate(scores, IS_TARGET).bounds, expected)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (5, 0), (0.2, 0), (1, 2)])
def test_bounds_are_those_of_the_lir_package(scale, shift):
    elub = pytest.importorskip("lir.algorithms.bayeserror").elub
    scores = scale * SCORES + shift
    expected = np.log(10) * np.array(elub(scores / np.log(10), 1 * IS_TARGET))
    assert_close(evaluate(scores, IS_TARGET).bounds, expected)


def test_the_pav_map_is_isotonic_regression():
    scores = SCORES.round(1)
    lowest, highest, ratios = _core.pav_map(evaluate(scores, IS_TARGET)._core)
    weights = np.where(IS_TARGET, 1 / IS_TARGET.sum(), 1 / (~IS_TARGET).sum())
    pool = np.searchsorted(highest, scores)
    expected = IsotonicRegression().fit_transform(scores, IS_TARGET, sample_weight=weights)
    assert_close(1 / (1 + np.exp(-ratios[pool])), expected)
    assert_close(lowest, pd.Series(scores).groupby(pool).min())


@pytest.mark.parametrize("decimals", [8, 0])
def test_intervals_agree_with_resampling_the_trials_sources_by_hand(decimals):
    scores, random, resampled = SCORES.round(decimals), np.random.default_rng(1), []
    for _ in range(1500):
        draws = np.bincount(random.integers(30, size=30), minlength=30)
        copies = np.where(IS_TARGET, draws[GROUPS[:, 0]], draws[GROUPS].prod(axis=1))
        resampled.append(figures_of(evaluate(scores.repeat(copies), IS_TARGET.repeat(copies), 0.2)))
    result = evaluate(scores, IS_TARGET, 0.2, groups=GROUPS)
    for name, figure, values in zip(NAMES, figures_of(result), np.transpose(resampled), strict=True):
        bias = stats.norm.ppf(stats.percentileofscore(values.round(9), round(figure, 9), "mean") / 100)
        reach = bias + stats.t.ppf([0.2, 0.8], 29) * (30 / 29) ** 0.5
        expected = np.quantile(values, stats.norm.cdf(bias + reach / (1 - stats.skew(values) / 6 * reach)))
        assert_allclose(result.interval(name, 0.6), expected, atol=0.35 * values.std())


def test_intervals_cover_the_truth_about_as_often_as_they_claim():
    random = np.random.default_rng(2)
    is_target = np.arange(2_000_000) % 2 == 0
    truth = evaluate(
        random.normal(np.where(is_target, 2, -2), np.where(is_target, 2.88, 2.42) ** 0.5), is_target
    )
    covered = []
    for _ in range(200):
        scores, same, pairs = all_pairs(40, random, each=3)
        result = evaluate(scores, same, groups=pairs // 3, n_threads=1)
        covered.append(
            [
                low <= getattr(truth, name) <= high
                for name in ("eer", "cllr")
                for low, high in [result.interval(name)]
            ]
        )
    assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.04)


def test_the_interval_of_many_trials_with_a_source_each_is_binomial():
    is_target = np.arange(40_000) % 2 == 0
    scores = np.random.default_rng(3).normal(np.where(is_target, 2, -2), 2)
    result = evaluate(scores, is_target, groups=np.arange(40_000).repeat(2).reshape(-1, 2))
    error = (result.eer * (1 - result.eer) / 40_000) ** 0.5
    assert_allclose((np.array(result.interval("eer")) - result.eer) / error, [-1.96, 1.96], atol=0.6)


def test_an_interval_depends_on_the_seed_and_on_nothing_else():
    expected = evaluate(SCORES, IS_TARGET, groups=GROUPS).interval("eer")
    names = np.char.add("s", GROUPS.astype(str))
    for groups in (names, names.tolist(), pd.DataFrame(names), 10**12 - GROUPS, 29 - GROUPS):
        assert evaluate(SCORES, IS_TARGET, groups=groups, n_threads=1).interval("eer") == expected
    masked = np.ma.array(np.r_[np.nan, SCORES], mask=np.arange(len(SCORES) + 1) == 0)
    result = evaluate(masked, np.r_[True, IS_TARGET], groups=np.r_[[[7, 99]], GROUPS])
    assert result.interval("eer") == pickle.loads(pickle.dumps(result)).interval("eer") == expected
    assert evaluate(SCORES, IS_TARGET, groups=GROUPS, random_state=1).interval("eer") != expected


def test_an_interval_that_cannot_be_had_or_trusted_says_why():
    with pytest.raises(ValueError, match="groups"):
        evaluate(SCORES, IS_TARGET).interval("eer")
    with pytest.raises(ValueError, match="two sources of each"):
        evaluate(SCORES, IS_TARGET, groups=GROUPS[:, 0])
    with pytest.raises(ValueError, match="two sources or more"):
        evaluate(SCORES, IS_TARGET, groups=0 * GROUPS).interval("eer")
    with pytest.raises(ValueError, match="must be one of 'eer'"):
        evaluate(SCORES, IS_TARGET, groups=GROUPS).interval("auc")
    with pytest.raises(ValueError, match="level is 95"):
        evaluate(SCORES, IS_TARGET, groups=GROUPS).interval("eer", 95)
    for scores, groups, warning in [
        (SCORES, GROUPS % 5, "only 5 sources"),
        (SCORES, PAIRS, "source, not its sample"),
        (SCORES + 50 * IS_TARGET, GROUPS, "no proof"),
    ]:
        with pytest.warns(UserWarning, match=warning):
            evaluate(scores, IS_TARGET, groups=groups).interval("eer")
    with pytest.warns(UserWarning, match="Cllr is infinite"):
        result = evaluate(np.r_[-np.inf, SCORES[1:]], IS_TARGET, groups=GROUPS)
    assert result.interval("cllr") == (np.inf, np.inf)
    assert result.interval("eer")[1] < 0.3


def test_the_rates_of_a_search():
    random = np.random.default_rng(0)
    truth = np.arange(300)[:, None] % 30 == np.arange(20)
    matrix = random.normal(size=truth.shape) + 2 * truth
    order = np.argsort(-matrix, axis=1)
    scores, is_match = (np.take_along_axis(values, order, 1) for values in (matrix, truth))
    enrolled = truth.any(axis=1)
    threshold = np.sort(scores[~enrolled, 0])[-11]
    whole, top = (
        identification(scores, is_match),
        identification(scores[:, :3], is_match[:, :3], enrolled=enrolled),
    )
    for result in (whole, top, pickle.loads(pickle.dumps(top))):
        assert (result.n_enrolled, result.n_unenrolled) == (200, 100)
        assert result.rank(3) == is_match[enrolled, :3].any(axis=1).mean()
        assert result.threshold_at_fpir(0.1) == np.nextafter(threshold, np.inf)
        assert result.tpir_at_fpir(0.1) == (is_match[:, 0] & (scores[:, 0] > threshold))[enrolled].mean()
        assert result.tpir_at_fpir(1) == result.rank(1)
    assert_close(plots.cmc(top, Figure().add_subplot()).lines[0].get_ydata()[-1], 100 * top.rank(3))
    for call, message in [
        (lambda: top.rank(4), "from 1 to 3"),
        (lambda: top.tpir_at_fpir(0.001), "1000 probes that are not enrolled"),
        (lambda: identification(matrix, truth), "best match must come first"),
        (lambda: identification(scores, is_match, enrolled=~enrolled), "row 0 has a true match"),
        (lambda: identification(scores[0], is_match[0]), "probes x matches"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_good_systems_calibration_plots_can_be_read():
    random = np.random.default_rng(0)
    is_target = np.arange(100_000) % 2 == 0
    result = evaluate(random.normal(np.where(is_target, 12.5, -12.5), 5), is_target)
    assert result.cllr < plots.ece(result, Figure().add_subplot()).get_ylim()[1] < 3 * result.cllr
    given, shown = plots.pav(result, Figure().add_subplot()).lines[0].get_data()
    assert_allclose(shown[abs(given) < 2], given[abs(given) < 2], atol=0.4)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines("scores", *KEYS.T, SCORES)
    write_lines("trials", *KEYS.T, np.where(IS_TARGET, "target", "nontarget"))
    samples = np.arange(120)
    write_lines(
        "utt2spk", np.char.add("u", samples.astype(str)), np.char.add("s", (samples // 4).astype(str))
    )
    write_lines("room", np.char.add("u", samples.astype(str)), np.where(samples < 60, "<b>hall", "lab"))


def printed(call):
    return json.loads(succeed(f"eval {call} --json").out)


def test_eval_gives_intervals_wherever_the_labels_are(files):
    expected = evaluate(SCORES, IS_TARGET, groups=GROUPS)
    table = pd.DataFrame({"label": IS_TARGET, "enroll": KEYS[:, 0], "test": KEYS[:, 1], "score": SCORES})
    table.to_csv("own.csv", index=False)
    write_lines("speakers", np.char.add("s", GROUPS[:, 0].astype(str)), KEYS[:, 1], SCORES, 1 * IS_TARGET)
    for call in ("scores --trials trials", "scores", "own.csv", "speakers"):
        figures = printed(f"{call} --sources utt2spk")
        assert_close(
            [figures["intervals"][name] for name in NAMES], [expected.interval(name) for name in NAMES]
        )
        assert_close([figures["bounds"], figures["misleading"]], [expected.bounds, expected.misleading])
    assert (
        "[{:.3%}, {:.3%}]".format(*expected.interval("eer")) in succeed("eval scores --sources utt2spk").out
    )
    write_lines("by-key", *GROUPS.T, SCORES, 1 * IS_TARGET)
    assert_close(printed("by-key --intervals")["intervals"]["cllr"], expected.interval("cllr"))
    Path("few").write_text("u0 s0\n")
    refuse("eval scores --sources few", "few has no source for 119 keys ('u1', ")


def test_eval_keeps_every_prior_and_every_system(files):
    write_lines("halved", *KEYS[::-1].T, SCORES[::-1] / 2)
    call = "scores halved --trials trials --p-target 0.5 --p-target 0.05"
    figures = printed(call)
    assert figures.items() >= evaluate(SCORES, IS_TARGET, 0.05)._figures().items()
    for system, name, scores in zip(
        figures["systems"], ["scores", "halved"], [SCORES, SCORES / 2], strict=True
    ):
        assert system["name"] == name
        for costs, prior in zip(system["costs"], [0.5, 0.05], strict=True):
            assert evaluate(scores, IS_TARGET, prior)._figures().items() >= costs.items()
    lines = succeed(f"eval {call}").out.splitlines()
    assert lines[0].split() == ["scores", "halved"]
    assert sum(line.startswith("minDCF") for line in lines) == 2
    write_lines("part", *KEYS[9:].T, SCORES[9:])
    assert "not be comparable" in succeed("eval scores part --sources utt2spk").err


def test_eval_by_condition(files):
    hall, across, lab = printed("scores --sources utt2spk --by room --report page.html")["conditions"]
    inside = (PAIRS >= 60).all(axis=1)
    expected = evaluate(SCORES[inside], IS_TARGET[inside], groups=GROUPS[inside])
    assert (hall["name"], lab["name"], lab["eer"]) == ("<b>hall", "lab", expected.eer)
    assert_close(lab["intervals"]["eer"], expected.interval("eer"))
    assert across == {"name": "<b>hall vs lab", "n_targets": 0, "n_nontargets": 3600}
    page = Path("page.html").read_text()
    assert html.escape("<b>hall vs lab") in page
    assert "<b>" not in page

    write_lines("speakers", np.char.add("s", GROUPS[:, 0].astype(str)), KEYS[:, 1], SCORES, 1 * IS_TARGET)
    by_test_side = printed("speakers --by room")["conditions"]
    assert [each["n_targets"] + each["n_nontargets"] for each in by_test_side] == [1770, 5370]
    Path("few").write_text("u0 hall\nu1 hall\n")
    refuse("eval scores --trials trials --by few", "few has no condition for 118 keys")


@pytest.mark.parametrize("output", ["found", "found.csv"])
@pytest.mark.parametrize("flags", ["", "--threshold -1"])
def test_eval_of_a_search(tmp_path, monkeypatch, output, flags):
    monkeypatch.chdir(tmp_path)
    X, y = new_rows(60)
    known, probes = np.flatnonzero(y < 40)[::4], np.flatnonzero(np.arange(240) % 4)
    fitted().save("model")
    for name, rows in (("known", known), ("probes", probes)):
        write_archive(f"{name}.ark", [f"u{row}" for row in rows], X[rows])
        write_lines(name, [f"u{row}" for row in rows], y[rows])
    scores, labels = fitted().gallery(X[known], y[known]).search(X[probes], 5, -1 if flags else None)
    expected = identification(scores, labels == y[probes, None], enrolled=y[probes] < 40)
    for labelling in ("--gallery-labels known", ""):
        succeed(f"search model --gallery known.ark {labelling} --probes probes.ark -k 5 {flags} -o {output}")
        call = f"{output} --identification --sources probes --gallery-labels known --fpir 0.1"
        figures = printed(call)
        assert figures["rank"] == [expected.rank(k) for k in range(1, 6)]
        assert (figures["n_unenrolled"], figures["tpir_at_fpir"]) == (60, [expected.tpir_at_fpir(0.1)])
    assert f"rank 1  {expected.rank(1):.3%}" in succeed(f"eval {call} --report page.html").out
    Path("all").write_text(Path("known").read_text() + Path("probes").read_text())
    assert "60 probes count as not enrolled" in succeed(f"eval {output} --identification --sources all").err
    refuse(f"eval {output} --identification --sources known", "known has no source for 180 keys")
    refuse(f"eval {output} --identification", "--sources", status=2)
    refuse(f"eval {output} --same-key --fpir 0.1", "--identification", status=2)
