"""The command line gives what Python gives, and says what is wrong with a call or a file."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import lingauss
from identity_support import (
    PROGRAM,
    archive_bytes,
    assert_close,
    before_tails,
    both_estimators,
    fitted,
    new_rows,
    read_scores,
    refuse,
    run,
    succeed,
    write_archive,
    write_lines,
)

X, Y = new_rows(30)
KEYS = [f"u{i}" for i in range(len(X))]
NAMES = list("abcdef")
TRIALS = np.array([(i, j) for i in range(0, 40, 3) for j in range(40) if i != j])
IS_TARGET = np.equal(*Y[TRIALS.T])
FIT = "fit joint-bayesian"
SCORE = "score model --enroll data.ark --test data.ark"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_archive("data.ark", KEYS, X)
    write_lines("utt2spk", KEYS, Y)
    write_lines("trials", *np.array(KEYS)[TRIALS.T], np.where(IS_TARGET, "target", "nontarget"))
    table().to_csv("data.csv", index=False)
    fitted().save("model")


def table():
    return pd.DataFrame(X, columns=NAMES).assign(id=KEYS, who=Y)


def lines_of(path):
    return Path(path).read_text().splitlines(keepends=True)


def evaluation(flags):
    return json.loads(succeed(f"eval {flags} --json").out)


@pytest.mark.parametrize(
    "data",
    [
        "data.ark --labels utt2spk",
        "ark:data.ark --spk2utt spk2utt",
        "head.npy tail.npy --labels column",
        "data.csv --label-column who --key-column id",
        "data.csv --labels utt2spk --key-column id --ignore-columns who",
    ],
)
def test_every_way_to_give_labels(data):
    write_lines("spk2utt", range(30), [" ".join(KEYS[i : i + 4]) for i in range(0, 120, 4)][::-1])
    write_lines("column", Y)
    np.save("head.npy", X[:50])
    np.save("tail.npy", X[50:])
    assert "120 rows of 30 identities" in succeed(f"{FIT} {data} --method paper -o new").err
    assert_close(lingauss.load("new").G_, lingauss.JointBayesian("paper").fit(X, Y).G_)


def test_fit_verifier_takes_each_option():
    flags = "--components 4 --standardize no --length-norm yes --within-shrinkage 0.2 --seed 3 --no-calibrate"
    succeed(f"fit verifier data.ark --labels utt2spk {flags} -o new")
    expected = lingauss.Verifier(4, False, True, within_shrinkage=0.2, calibrate=False, random_state=3).fit(
        X, Y
    )
    assert lingauss.load("new").get_params() == expected.get_params()
    assert_close(lingauss.load("new").score_matrix(X, X), expected.score_matrix(X, X))
    assert json.loads(succeed("info new --json").out)["selection_"] == pytest.approx(
        dict(expected.selection_)
    )
    assert f"against {expected.selection_.cosine_eer:.2%}" in succeed("info new").out.splitlines()[1]


@both_estimators
def test_info_gives_the_python_attributes(kind):
    fitted(kind).save("model")
    facts = json.loads(succeed("info model --json").out)
    assert (facts["estimator"], facts["parameters"]) == (kind, fitted(kind).get_params())
    for name in ("n_features_in_", "n_iter_", "converged_", "log_likelihood_", "between_variances_"):
        assert_array_equal(facts[name], getattr(fitted(kind), name))


@both_estimators
def test_score_then_eval_then_calibrate(kind):
    fitted(kind).save("model")
    expected = fitted(kind).score_trials(X, X, TRIALS)
    succeed(f"{SCORE} --trials trials -o scores")
    assert [line.split()[:2] for line in lines_of("scores")] == [
        line.split()[:2] for line in lines_of("trials")
    ]
    assert_close(read_scores("scores"), expected)

    Path("scores").write_text("".join(lines_of("scores")[::-1]))
    figures, result = (
        evaluation("scores --trials trials --far 0.1"),
        lingauss.metrics.evaluate(expected, IS_TARGET),
    )
    for name in ("eer", "min_dcf", "act_dcf", "cllr", "min_cllr"):
        assert_close(figures[name], getattr(result, name))
    assert figures["tar_at_far"] == [result.tar_at_far(0.1)]
    assert f"{result.eer:.3%}" in succeed("eval scores --trials trials").out

    succeed("calibrate model --enroll data.ark --test data.ark --trials trials -o calibrated")
    calibrated = lingauss.load("calibrated")
    on_the_line = before_tails(calibrated, calibrated.score_trials(X, X, TRIALS))
    assert lingauss.metrics.evaluate(on_the_line, IS_TARGET).cllr < result.cllr
    succeed(f"{SCORE.replace('model', 'calibrated')} --trials trials --raw -o raw")
    slope, offset = calibrated.calibration_
    assert_close(slope * read_scores("raw") + offset, on_the_line)


@both_estimators
def test_calibrate_scores_the_trials_itself(kind):
    fitted(kind).save("model")
    sides = "--enroll data.ark --test data.ark"
    Path("more").write_text("u0 nobody target\n" + Path("trials").read_text())
    refuse(f"calibrate model {sides} --trials more -o new", "more, line 1", "'nobody'", "--skip-missing")
    succeed(f"calibrate model {sides} --trials more --skip-missing -o new")
    succeed(f"calibrate new {sides} --trials trials -o again")
    expected = (
        fitted(kind)
        ._saved.verifier()
        .recalibrate(fitted(kind).score_trials(X, X, TRIALS), IS_TARGET)
        .calibration
    )
    for name in ("new", "again"):
        assert_close(lingauss.load(name).calibration_, expected.line, 1e-5)
        assert lingauss.load(name).bounds_ == expected.bounds

    write_archive("probes.ark", Y[::4], X[::4] + 0.5)
    succeed("calibrate model --enroll data.ark --enroll-labels utt2spk --test probes.ark --same-key -o sets")
    ratios = lingauss.load("sets").score_matrix(X, X[::4] + 0.5, Y)
    recorded = json.loads(succeed("info sets --json").out)["recalibration"]
    assert (recorded["n_targets"], recorded["n_nontargets"]) == (30, 870)
    assert_close(recorded["cllr"], lingauss.metrics.evaluate(ratios, np.eye(30)).cllr, 1e-6)


def test_calibrate_is_not_misled():
    fitted("Verifier").save("model")
    sides = "--enroll data.ark --test data.ark"
    succeed(f"calibrate model {sides} --trials trials -o new")
    assert (
        "warning: These scores are normalised"
        in succeed(f"{SCORE} --cohort data.ark --cohort-nearest 9 -o lines").err
    )
    refuse(f"calibrate model {sides} --same-key -o twice", "with itself", status=2)
    refuse(f"calibrate model {sides} -o twice", "--trials or --same-key", status=2)
    refuse("calibrate model scores --trials trials -o twice", "--enroll", status=2)
    Path("bare").write_text("u0 u1\n")
    refuse(f"calibrate model {sides} --trials bare -o twice", "bare, line 1 does not say")

    assert "held-out Cllr" in succeed("info model").out
    assert "held-out Cllr" not in succeed("info new --report page.html").out
    assert "Recalibrated on" in Path("page.html").read_text()
    assert json.loads(succeed("info new --json").out)["selection_"]["cllr"] is None


def test_sets_on_both_sides_as_a_table_of_base_10_logarithms():
    table()[::2].to_csv("known.csv", index=False)
    table()[1::2].to_csv("found.csv", index=False)
    sides = "--enroll known.csv --test found.csv --label-column who --key-column id"
    succeed(f"score model {sides} --log10 -o scores.csv")
    expected = fitted().score_matrix(X[::2], X[1::2], Y[::2], Y[1::2]).ravel()
    assert_close(pd.read_csv("scores.csv")["log10_score"] * np.log(10), expected)
    assert_close(
        evaluation("scores.csv --same-key")["cllr"],
        lingauss.metrics.evaluate(expected, np.eye(30).ravel()).cllr,
    )


def test_awkward_keys_come_back_from_a_score_table():
    keys = ["007", "7", "NA", "=1+1", "a b", 'x,"y"', "-3", "@z", "é"]
    table()[:9].assign(id=keys).drop(columns="who").to_csv("keys.csv", index=False)
    sides = "score model --enroll keys.csv --test keys.csv --key-column id"
    refuse(f"{sides} -o scores", "'a b'", ".csv")
    succeed(f"{sides} -o scores.csv")
    cells = pd.read_csv("scores.csv", dtype=str, keep_default_na=False)["test"][:9].tolist()
    assert cells == ["007", "7", "NA", "'=1+1", "a b", 'x,"y"', "-3", "'@z", "é"]
    assert evaluation("scores.csv --same-key")["n_targets"] == 9


def test_columns_are_found_by_name_and_may_be_unmeasured():
    succeed(f"{FIT} data.csv --label-column who --key-column id -o named")
    table()[["who", *"fedba"]][:5].to_csv("other.csv", index=False)
    line = "score named --enroll other.csv --test other.csv -o scores"
    refuse(line, "other.csv", "'c'", "--unmeasured")
    succeed(f"{line} --unmeasured c")
    seen = X[:5] * [1, 1, np.nan, 1, 1, 1]
    assert_close(read_scores("scores"), lingauss.JointBayesian().fit(X, Y).score_matrix(seen, seen).ravel())


def test_voxceleb_trials():
    write_archive("data.ark", ["id1-v-001", "id1-w-002", "id2-v-001"], X[[0, 1, 8]])
    Path("trials").write_text("1 id1/v/001.wav id1/w/002.wav\n0 id1/v/001.wav id2/v/001.wav\n")
    refuse(f"{SCORE} --trials trials -o scores", "--trial-keys kaldi")
    succeed(f"{SCORE} --trials trials --trial-keys kaldi -o scores")
    assert_close(read_scores("scores"), fitted().score_pairs(X[[0, 0]], X[[1, 8]]))
    assert evaluation("scores --trials trials")["eer"] == 0


def test_cohort_scores_say_that_they_are_no_ratios():
    cohort = new_rows(30, 1, seed=2)[0]
    np.save("cohort.npy", cohort)
    result = succeed(f"{SCORE} --trials trials --cohort cohort.npy --cohort-nearest 9 -o scores.csv")
    assert "not likelihood ratios" in result.err
    expected = fitted().score_trials(X, X, TRIALS, cohort=cohort, cohort_nearest=9)
    assert_close(pd.read_csv("scores.csv")["normalized_score"], expected)


@both_estimators
def test_search_and_adapt(kind):
    fitted(kind).save("model")
    scores, labels = fitted(kind).search(X, X, 2, Y)
    search = "search model --probes data.ark -k 2"
    succeed(f"{search} --gallery data.ark --gallery-labels utt2spk --save-gallery people -o found.csv")
    found = pd.read_csv("found.csv")
    assert_array_equal(found["match"], labels.ravel())
    assert_close(found["score"], scores.ravel())
    succeed(f"{search} --gallery people --threshold {np.median(scores[:, 0])} -o found")
    assert sum("<unknown>" in line for line in lines_of("found")) == len(X) / 2
    succeed("adapt model data.ark -o adapted")
    Path("adapted").replace("model")
    assert_close(lingauss.load("model").score_matrix(X, X), fitted(kind).adapt(X).score_matrix(X, X))
    refuse(f"{search} --gallery people -o found", "people", "another model")


def test_skip_missing_counts_what_it_skips():
    write_lines("utt2spk", [*KEYS[3:], "x", "y"], [*Y[3:], 1, 2])
    for flag, status in (("", 1), ("--skip-missing", 0)):
        result = run(*f"{FIT} data.ark --labels utt2spk {flag} -o new".split())
        assert result.status == status
        assert all(phrase in result.err for phrase in ("3 vectors", "'u0'", "2 keys", "'x'"))
    assert_close(lingauss.load("new").G_, lingauss.JointBayesian().fit(X[3:], Y[3:]).G_)
    Path("trials").write_text("u0 u1\nu0 nobody\nu2 u3\n")
    refuse(f"{SCORE} --trials trials -o scores", "trials, line 2", "'nobody'")
    assert "1 trial" in succeed(f"{SCORE} --trials trials --skip-missing -o scores").err
    assert_close(read_scores("scores"), fitted().score_pairs(X[[0, 2]], X[[1, 3]]))


@pytest.mark.parametrize(
    "line",
    [
        f"{FIT} bad.ark --labels utt2spk --skip-missing",
        "score model --enroll data.ark --test bad.ark",
        "search model --gallery bad.ark --probes data.ark",
        "search model --gallery data.ark --probes bad.ark",
    ],
)
@pytest.mark.parametrize(
    ("content", "phrases"),
    [
        pytest.param(archive_bytes(KEYS, X)[:-5], ["'u119'", "cut off"], id="cut off"),
        pytest.param(archive_bytes([*KEYS[:-1], "u7"], X), ["repeats 1 key", "'u7'"], id="a key twice"),
        pytest.param(b"u8 [ 1 2 3 4 5 inf ]", ["'u8'", "infinit"], id="infinity"),
        pytest.param(b"u0 [ 1 2 3 4 5 6 ]\nu1 [ 1 2 ]", ["'u1'", "2 values"], id="ragged"),
        pytest.param(b"u0 \0BCM2 ", ["'u0'", "compressed"], id="frame features"),
        pytest.param(b"", ["no rows"], id="empty"),
    ],
)
def test_a_bad_archive_is_named_and_the_earlier_output_kept(line, content, phrases):
    Path("bad.ark").write_bytes(content)
    earlier = Path("model").read_bytes() if line.startswith("fit") else b"a b 0.5\n"
    Path("out").write_bytes(earlier)
    before = set(Path().iterdir())
    refuse(f"{line} -o out", "bad.ark", *phrases)
    assert (Path("out").read_bytes(), set(Path().iterdir())) == (earlier, before)


@pytest.mark.parametrize(
    ("line", "content", "phrases"),
    [
        ("score model --enroll bad.csv --test data.ark -o out", "a,b\n1,2\n", ["2 columns", "6"]),
        ("adapt model bad.csv -o out", "a,b\n1,2\n3,4\n", ["2 columns", "6"]),
        (f"{FIT} bad.csv --label-column w -o out", "w,a\n", ["at least one"]),
        (f"{FIT} bad.csv --label-column w -o out", "w,a\nx,1\nx,2\n", ["two identities"]),
        (f"{FIT} bad.csv --label-column w -o out", "w,a\nx,1\nx,<LOD\n", ["<LOD", "--missing"]),
        (f"{FIT} data.ark --labels bad.txt -o out", "u0 a\nu1 b\nu0 a\n", ["repeats 1 key", "'u0'"]),
        (f"{FIT} data.ark --labels bad.txt -o out", "a\nb\n", ["2 labels", "120 rows"]),
        (f"{SCORE} --num-utts bad.txt -o out", "u0 2\n", ["no count", "'u1'"]),
        (f"{SCORE} --trials bad.txt -o out", "u0 u1 maybe\n", ["line 1", "'maybe'"]),
        (f"{SCORE} --trials bad.txt -o out", "\n", ["no trials"]),
        ("eval bad.txt --same-key", "a b 1\nb a 2\n", ["no targets"]),
        ("fit calibrator bad.txt --same-key -o out", "a b 1\nb a 2\n", ["no targets"]),
        ("eval bad.txt --same-key", "a a 1\n\nb a nan\n", ["line 3", "not a number"]),
        ("eval bad.txt --same-key", "a a 1\na b 0\na a 2\n", ["two different scores"]),
        ("eval bad.txt --trials trials", "u0 u1 1\n", ["no score", "'u0 u2'"]),
        ("info bad.txt", "not a model at all", ["not a lingauss file"]),
    ],
)
def test_bad_data_is_named(line, content, phrases):
    name = next(word for word in line.split() if word.startswith("bad."))
    Path(name).write_text(content)
    refuse(line, name, *phrases)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "line",
    [
        "info absent",
        "eval absent --same-key",
        f"{FIT} absent.ark --labels utt2spk -o out",
        f"{FIT} data.ark --labels absent -o out",
        f"{SCORE} -o absent/scores",
        "import kaldi absent -o out",
        "import pyannote absent -o out",
    ],
)
def test_an_absent_file_is_named(line):
    refuse(line, "absent")


@pytest.mark.parametrize(
    "line",
    [
        f"{FIT} data.ark -o out",
        f"{FIT} data.ark --labels utt2spk --spk2utt utt2spk -o out",
        f"{FIT} data.ark --labels utt2spk --method magic -o out",
        "fit verifier data.ark --labels utt2spk --within-shrinkage 2 -o out",
        f"{SCORE} --log10 -o out",
        f"{SCORE} --threads {10**20} -o out",
        f"{SCORE} --cohort data.ark --cohort-nearest {10**20} -o out",
        f"search model --gallery data.ark --probes data.ark -k {10**20} -o out",
        "eval scores --trials trials --target-column 4",
        "eval scores --same-key --trials trials",
        "export onnx model -o out",
    ],
)
def test_a_wrong_call_has_status_2(line):
    refuse(line, "Usage", status=2)


def test_a_command_in_an_scp_file_runs_only_when_allowed():
    Path("list.scp").write_text("k touch ran; echo [ 1 2 3 4 5 6 ] |\n")
    line = "score model --enroll list.scp --test list.scp -o out"
    refuse(line, "list.scp", "--allow-pipes")
    assert not Path("ran").exists()
    succeed(f"{line} --allow-pipes")
    assert_close(read_scores("out"), fitted().score_pairs([range(1, 7)], [range(1, 7)]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_lists_as_windows_saves_them(encoding):
    write_archive("data.ark", ["é", "007", "7"], X[:3])
    lists = {
        "labels": "é\tJosé\n007 NA\n7 NA",
        "counts": "é 2\n007 1\n7 3",
        "trials": "José é target\n\n NA é imp \n",
    }
    for name, text in lists.items():
        Path(name).write_text(text, encoding, newline="\r\n")
    write_archive("probe.ark", ["é"], X[:1])
    succeed("score model --enroll data.ark --test probe.ark --enroll-labels labels --trials trials -o scores")
    expected = fitted().score_matrix(X[:3], X[:1], [0, 1, 1])[:, 0]
    assert_close(read_scores("scores"), expected)
    Path("scores").write_text(Path("scores").read_text("utf-8"), encoding, newline="\r\n")
    assert_close(
        evaluation("scores --trials trials")["cllr"], lingauss.metrics.evaluate(expected, [1, 0]).cllr
    )
    succeed(f"{SCORE} --num-utts counts -o counted")
    assert_close(read_scores("counted"), fitted().score_matrix(X[:3], X[:3], enroll_counts=[2, 1, 3]).ravel())


def imports_of(line, **options):
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], *line.split()]
    done = subprocess.run(command, capture_output=True, check=True, **options)
    return {
        row.split("|")[-1].strip().split(".")[0] for row in done.stderr.decode().splitlines()
    }, done.stdout


def test_help_waits_for_no_numerical_library():
    modules, text = imports_of("--help")
    assert b"calibrate" in text
    assert "typer" in modules
    assert not modules & {"numpy", "scipy", "sklearn"}


def test_help_shows_long_flags_and_brackets_whole(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert b"--between-shrinkage" in imports_of("fit verifier --help")[1]
    assert b"[target|nontarget]" in imports_of("score --help")[1]


READ_ENDS_DURING_EXIT = """
import os, sys, time
from lingauss.cli import main

class Pipe:
    ends = os.pipe()
    def __del__(self, close=os.close, sleep=time.sleep):
        close(self.ends[1])
        sleep(0.3)

sys.pipe = Pipe()
sys.argv += ["--enroll", f"ark:/dev/fd/{Pipe.ends[0]}"]
sys.stderr.write = lambda text, write=sys.stderr.write: time.sleep(0.1) or write(text)
main()
"""


def test_an_error_while_the_next_rows_are_being_read_ends_cleanly():
    Path("counts").touch()
    line = "score model --enroll data.ark --test data.ark --num-utts counts -o scores"
    command = [sys.executable, "-c", READ_ENDS_DURING_EXIT, *line.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "has no count" in done.stderr


def test_scoring_from_a_pipe_to_a_pipe_needs_no_scikit_learn():
    line = "score model --enroll ark:- --test data.ark --trials trials -o -"
    modules, text = imports_of(line, input=archive_bytes(KEYS, X))
    assert_close(np.array(text.split()[2::3], float), fitted().score_trials(X, X, TRIALS))
    assert "sklearn" not in modules


def test_the_demos_commands_repeat_its_figures(monkeypatch):
    shown = succeed("demo -o demo").out
    assert all(word in shown for word in ("made up", "not in training", "cosine", "Cllr"))
    eer, cllr = next(line.split()[1:] for line in shown.splitlines() if line.startswith("  verifier"))
    plain = next(line.split()[3] for line in shown.splitlines() if line.startswith("  plain Joint"))
    assert float(eer[:-1]) < float(plain[:-1])
    monkeypatch.chdir("demo")
    for line in shown.splitlines():
        if line.startswith("lingauss "):
            succeed(line.removeprefix("lingauss "))
    figures = evaluation("scores --trials trials")
    assert (f"{figures['eer']:.2%}", f"{figures['cllr']:.3f}") == (eer, cllr)
