import base64
import html
import json
import re
import shutil
import subprocess
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import lingauss
from lingauss import metrics, plots
from lingauss.cli import run

ODD_NAMES = ["<script>document.title='ran'<", "$\\frac{$", "名前 & \x01", "</td><b>x", "e", "f"]


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def trials():
    """Scores that are exactly the log-likelihood ratios of N(2, 4) against N(-2, 4)."""
    is_target = np.arange(200_000) % 4 == 0
    return np.random.default_rng(0).normal(np.where(is_target, 2, -2), 2), is_target


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    rows = random.normal(size=(300, 1)) + 0.5 * random.normal(size=(300, 6))
    rows[random.random(rows.shape) < 0.1] = np.nan
    return pd.DataFrame(rows * [1, 1e6, 1, 1, 1, 1], columns=ODD_NAMES)


def test_the_det_curve_of_equal_gaussians_is_a_line_of_few_points(ax, trials):
    false_alarms, misses = plots.det(metrics.evaluate(*trials), ax).lines[0].get_data()
    middle = (false_alarms > -2.5) & (misses > -2.5)
    assert 100 < middle.sum() < len(misses) < 2000
    assert_allclose((false_alarms + misses)[middle], -2, atol=0.06)


def test_the_tippett_plot_gives_each_classs_upper_tail(ax, trials):
    for line, mean in zip(plots.tippett(*trials, ax).lines, [2, -2], strict=False):
        log10_ratios, shares = line.get_data()
        tails = [100 * (1 - NormalDist(mean, 2).cdf(ratio * np.log(10))) for ratio in log10_ratios]
        assert_allclose(shares, tails, atol=0.7)


def test_histograms_are_not_squeezed_by_an_outlier(ax, trials):
    plots.score_histograms(np.r_[trials[0], -1e9], np.r_[trials[1], False], ax)
    for patch, mean in zip(ax.patches, [2, -2], strict=True):
        shares, edges, _ = patch.get_data()
        assert np.average((edges[1:] + edges[:-1]) / 2, weights=shares) == pytest.approx(mean, abs=0.05)


def test_a_long_tail_of_non_targets_does_not_hide_the_targets(ax):
    random = np.random.default_rng(0)
    scores = np.r_[random.normal(5, 1, 1000), 3 - random.exponential(300, 50_000)]
    plots.score_histograms(scores, np.arange(len(scores)) < 1000, ax)
    assert np.count_nonzero(ax.patches[0].get_data()[0]) > 10
    assert "further out" in ax.patches[1].get_label()


def test_the_ece_plot_passes_through_cllr(ax, trials):
    evaluation = metrics.evaluate(*trials)
    at_even_odds = [np.interp(0, *line.get_data()) for line in plots.ece(evaluation, ax).lines]
    assert_allclose(at_even_odds, [evaluation.cllr, evaluation.min_cllr, 1])


def test_model_plots_show_the_model_in_any_units(table):
    model = lingauss.FactorAnalysis().fit(table)

    def drawn(plot):
        return plot(model, Figure().add_subplot())

    assert_allclose(np.abs(drawn(plots.loadings).images[0].get_array()), 0.8**0.5, atol=0.05)
    assert_allclose([bar.get_width() for bar in drawn(plots.noise_by_column).patches], 20, atol=8)
    assert_allclose(drawn(plots.scree).lines[0].get_ydata(), np.linalg.eigvalsh(table.corr())[::-1], atol=0.1)
    assert_allclose(drawn(plots.convergence).lines[0].get_ydata(), model.log_likelihood_history_)
    ranks, evidence = drawn(plots.evidence).lines[0].get_data()
    assert ranks[np.argmax(evidence)] == model.n_components_ == 1
    with pytest.raises(ValueError, match="not a FactorAnalysis"):
        drawn(plots.spectrum)


def test_a_wide_models_loadings_show_its_strongest_columns(ax):
    random = np.random.default_rng(0)
    rows = random.normal(size=(60, 1000))
    rows[:, 700:710] += 10 * random.normal(size=(60, 1))
    labels = [label.get_text() for label in plots.loadings(lingauss.PPCA(1).fit(rows), ax).get_yticklabels()]
    assert len(labels) == 40
    assert set(map(str, range(700, 710))) <= set(labels)


def plot_texts(page):
    images = re.findall(r'base64,([^"]*)', page.read_text())
    return html.unescape("".join(base64.b64decode(image).decode() for image in images))


def test_reports_cope_with_the_least_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scores").write_text("a a 0\na b 0\n")
    assert run(["eval", "scores", "--same-key", "--report", "page.html"]) == 0
    assert "EER 50%" in plot_texts(tmp_path / "page.html")

    lingauss.PPCA().fit(np.random.default_rng(0).normal(size=(300, 50))).save("model")
    assert run(["info", "model", "--report", "page.html"]) == 0
    assert "Chosen: 0" in plot_texts(tmp_path / "page.html")


PROBE = """<script>
const describe = ({contentDocument: page}) => ({
    title: page.title,
    text: page.body.innerText,
    markup: page.querySelectorAll("script, b, link").length,
    plots: [...page.images].filter(i => i.naturalWidth && i.src.startsWith("data:")).map(i => i.alt),
});
const pages = document.getElementsByTagName("iframe");
onload = () => document.body.textContent = JSON.stringify(Array.from(pages, describe));
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_in_a_browser_the_plots_appear_and_names_stay_text(tmp_path, monkeypatch, table, trials):
    monkeypatch.chdir(tmp_path)
    name = "<script>x<b>"
    scores, is_target = trials
    lines = (f"{i} {i if is_target[i] else 'other'} {scores[i]}\n" for i in range(400))
    (tmp_path / name).write_text("".join(lines))
    assert run(["eval", name, "--same-key", "--report", "0.html"]) == 0
    lingauss.FactorAnalysis().fit(table).save(name)
    assert run(["info", name, "--report", "1.html"]) == 0
    random = np.random.default_rng(0)
    labels = np.arange(300) // 5
    lingauss.Verifier().fit(random.normal(size=(60, 4))[labels] + random.normal(size=(300, 4)), labels).save(
        name
    )
    assert run(["info", name, "--report", "2.html"]) == 0

    frames = "".join(f'<iframe src="{number}.html"></iframe>' for number in range(3))
    (tmp_path / "probe.html").write_text(PROBE + frames)
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--allow-file-access-from-files",
    ]
    dump = subprocess.check_output(
        [
            "chromium",
            *flags,
            f"--user-data-dir={tmp_path}/profile",
            "--dump-dom",
            (tmp_path / "probe.html").as_uri(),
        ],
        stderr=subprocess.DEVNULL,
        text=True,
    )
    scores, factors, verifier = pages = json.loads(html.unescape(re.search(r">(\[{.*}\])<", dump)[1]))

    assert scores["plots"] == [
        "DET curve",
        "Score histograms",
        "Tippett plot",
        "Calibration (ECE)",
        "Calibration (PAV)",
    ]
    assert factors["plots"] == [
        "Loadings",
        "Noise by column",
        "Scree plot",
        "Evidence for each rank",
        "Convergence",
    ]
    assert "Spectrum" in verifier["plots"]
    assert "What was chosen" in verifier["text"]
    assert all(name in page["text"] and page["markup"] == 0 and page["title"] != "ran" for page in pages)
    assert all(text in plot_texts(tmp_path / "1.html") for text in ("<script>", "$\\frac{$", "名前 &"))
