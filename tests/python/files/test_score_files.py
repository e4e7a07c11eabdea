"""`eval` and `calibrate` read scores as other programs and spreadsheets write them."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lingauss
from identity_support import assert_close, fitted, refuse, run, succeed, write_lines

IS_TARGET = np.arange(60) % 3 == 0
SCORES = np.random.default_rng(0).normal(3 * IS_TARGET - 1.5).round(3)
WORDS = np.where(IS_TARGET, "target", "nontarget")
ENROLL = [f"e{i}" for i in range(60)]
TEST = np.where(IS_TARGET, ENROLL, "x")
TABLE = pd.DataFrame({"ref": ENROLL, "probe": TEST, "sc": SCORES, "lab": IS_TARGET})
USUAL = TABLE.set_axis(["enroll", "test", "score", "label"], axis=1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_read(call, scores=SCORES, is_target=IS_TARGET, said=""):
    result = succeed(f"eval {call} --json")
    expected = lingauss.metrics.evaluate(scores, is_target)._figures()
    assert {name: json.loads(result.out)[name] for name in expected} == pytest.approx(expected)
    assert said in result.err and bool(said) == bool(result.err)


@pytest.mark.parametrize(
    ("columns", "flags"),
    [
        pytest.param((ENROLL, TEST, SCORES, WORDS), "", id="WeSpeaker"),
        pytest.param((ENROLL, TEST, SCORES, 1 * IS_TARGET), "", id="digits"),
        pytest.param((SCORES, WORDS), "", id="compute-eer"),
        pytest.param(
            (ENROLL, TEST, 1 * IS_TARGET, SCORES), "--score-column 4 --target-column 3", id="SpeechBrain"
        ),
        pytest.param((ENROLL, TEST, 1 * IS_TARGET, SCORES), "--target-column 3"),
        pytest.param((1.0 * IS_TARGET, SCORES), "--score-column 2 --target-column 1"),
        pytest.param((SCORES, ENROLL, TEST), "--score-column 1 --same-key", id="the score first"),
    ],
)
def test_lines_of_other_programs(columns, flags):
    write_lines("scores", *columns)
    assert_read(f"scores {flags}")


def test_an_unknown_layout_suggests_its_flags():
    write_lines("scores", ENROLL, TEST, 1 * IS_TARGET, SCORES)
    refuse("eval scores", "scores starts with", "--score-column 4 --target-column 3")
    TABLE.to_csv("own.csv", index=False)
    refuse("eval own.csv", "'ref,probe,sc,lab'", "--score-column 3 --target-column 4")
    write_lines("scores", ENROLL, TEST, SCORES)
    refuse("eval scores", "--trials", "--same-key", "--target-column", status=2)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"index": True},
        {"index": True, "index_label": False, "quoting": 2},
        {"sep": "\t"},
        {"sep": " "},
        {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
        {"decimal": ",", "encoding": "utf-16"},
        {"quoting": 1, "lineterminator": "\r"},
    ],
    ids=str,
)
def test_any_delimited_table(options):
    TABLE.set_axis(range(1, 61)).to_csv("own.txt", **{"index": False, **options})
    assert_read("own.txt --score-column sc --target-column LAB")
    assert_read("own.txt --score-column sc --same-key")
    if "index" not in options:
        assert_read("own.txt --score-column 3 --target-column 4")


@pytest.mark.parametrize("name", ["s.csv", "s.csv.gz", "s.xlsx", "s.parquet"])
def test_usual_names_need_no_flag(name):
    save = {"xlsx": USUAL.to_excel, "parquet": USUAL.to_parquet}.get(name[2:], USUAL.to_csv)
    save(name, index=False)
    write_lines("trials", ENROLL[::-1], TEST[::-1], WORDS[::-1])
    for flags in ("", "--same-key", "--trials trials"):
        assert_read(f"{name} {flags}")


def test_nists_output_and_key():
    """Both channels of one call are tried against one model, and only the second is its speaker."""
    trials = pd.DataFrame({"modelid": np.arange(60) // 2, "segmentid": "call.sph", "side": ["a", "b"] * 30})
    trials.assign(LLR=SCORES).to_csv("output.tsv", sep="\t", index=False)
    key = trials.assign(targettype=WORDS, phone_num_match="N", gender="female")[::-1]
    key.to_csv("key.tsv", sep="\t", index=False)
    key.rename(columns={"segmentid": "segment"}).to_csv("key-2016.tsv", sep="\t", index=False)
    for name in ("key.tsv", "key-2016.tsv"):
        assert_read(f"output.tsv --trials {name}")


def test_wespeakers_normalised_scores():
    write_lines("scores", ENROLL, TEST, SCORES, WORDS, *[[21.5] * 60] * 4)
    assert_read("scores", said="normalised scores are not likelihood ratios")


@pytest.mark.parametrize(
    "labels",
    ["1 -1", "+1 -1", "T F", "Y n", "Target NON_TARGET", "match non-match", "same_source different-source"],
)
def test_spellings_of_a_label(labels):
    spelled = np.where(IS_TARGET, *labels.split())
    write_lines("scores", ENROLL, TEST, SCORES, spelled)
    write_lines("trials", ENROLL, TEST, spelled)
    assert_read("scores")
    assert_read("scores --trials trials")


@pytest.mark.parametrize(
    ("name", "columns", "options"),
    [
        ("trials", ["enroll", "test", "label"], {"sep": " "}),
        ("trials.csv", ["label", "test", "score", "enroll"], {"index": True}),
        ("trials.txt.gz", ["enroll", "test", "label"], {"sep": ";", "encoding": "utf-16"}),
        ("trials.csv", ["enroll", "test", "label"], {"header": False}),
        ("trials.csv", ["label", "enroll", "test"], {"header": False}),
        ("trials.xlsx", ["enroll", "test", "label"], {}),
        ("trials.parquet", ["enroll", "test", "label"], {}),
    ],
)
def test_trials_in_a_table(name, columns, options):
    table = USUAL.assign(enroll="José " + USUAL.enroll)
    table.to_csv("scores.csv", index=False)
    trials = table[columns][::-1]
    save = {".xlsx": trials.to_excel, ".parquet": trials.to_parquet}.get(Path(name).suffix, trials.to_csv)
    save(name, **{"index": False, **options})
    assert_read(f"scores.csv --trials {name}")


def test_a_table_of_trials_is_scored_and_names_its_rows():
    rows = np.random.default_rng(0).normal(size=(2, 6))
    pd.DataFrame(rows, ["a 1", "b"], list("uvwxyz")).to_csv("t.csv")
    fitted().save("model")
    Path("trials.csv").write_text("test,enroll\nb,a 1\n")
    score = "score model --enroll t.csv --test t.csv --trials trials.csv -o"
    succeed(f"{score} s.csv")
    assert pd.read_csv("s.csv").values.tolist() == [
        ["a 1", "b", pytest.approx(fitted().score_matrix(rows, rows)[0, 1])]
    ]
    refuse(f"{score} lines", "'a 1' is not one word")
    Path("trials.csv").write_text("test,enroll\nb,a 1\n\nb,c\n")
    refuse(f"{score} s.csv", "trials.csv, line 4", "no key 'c'")


def test_a_list_of_trials_overrules_the_files_labels():
    write_lines("scores", ENROLL, TEST, SCORES, ["target"] * 60)
    write_lines("trials", ENROLL, TEST, WORDS)
    assert_read("scores --trials trials")


def test_a_table_survives_a_spreadsheet():
    rows = [
        "Score;;;",
        "",
        "Enroll; Test ;log10_score;note",
        "'=A1;=A1;1.234,5;x",
        'José B;"two\r\nlines; ""quoted""";−2E-03;',
        ";;;",
        "007;7;-1 000,25;;;",
    ]
    Path("s.csv").write_text("\r\n".join(rows), newline="")
    assert_read(
        "s.csv --same-key",
        np.log(10) * np.array([1234.5, -0.002, -1000.25]),
        [1, 0, 0],
        "row 1 is taken for a title",
    )


def test_quoted_line_ends_may_fall_anywhere_in_a_large_file():
    note = "a\n" * 2000
    USUAL.assign(test=note).iloc[np.arange(1200) % 60].to_csv("s.csv", index=False)
    assert_read("s.csv", np.tile(SCORES, 20), np.tile(IS_TARGET, 20))
    with Path("s.csv").open("a") as file:
        file.write("a,b,oops,1\n")
    refuse("eval s.csv", f"line {2 + 1200 * 2001}:", "'oops'")


@pytest.mark.parametrize(
    ("text", "flags", "phrases"),
    [
        ("enroll,test,score\na,b,\na,a,1\n", "--same-key", ["row 2 has no score"]),
        ("enroll,test,score\na,a,1\na,b,NA\n", "--same-key", ["line 3", "'NA' is not a number"]),
        ("enroll,test,score\na,a,1,5\n", "--same-key", ["rows have 4 cells"]),
        ("enroll,test,score\na,a,1\nb,2\n", "--same-key", ["row 3 has 2 cells"]),
        ("enroll,test,score\na,a,1\n,b,2\n", "--same-key", ["line 3 lacks a key"]),
        ('enroll,test,score\na,a,1\n"b,a,2\nb,b,3\n', "--same-key", ["row 3", "never closed"]),
        ("a,b,0.5\nenroll,test,score\na,a,1\n", "--same-key", ["starts with 'a,b,0.5'"]),
        ("enroll,test,score\n", "--same-key", ["no scores"]),
        ("score,label\n1,1\n", "--same-key", ["keys"]),
        ("score,label\n1,1\n2,\n", "", ["line 3 has no label"]),
        ("score,label\n1,1\n2,2\n", "", ["line 3", "'2' is not a label"]),
        ("score,label\n1,1\n2,-1\n3,0\n", "", ["-1 may mean that a label is unknown"]),
        ("lab;score\n\n1;1\nx;2\n", "--target-column lab", ["line 4", "'x' is not a label"]),
        ("a,b,llr,label\na,a,0.5,1\n", "", ["--score-column 3"]),
        ("a a 1 target 1 2 3 4\na b 0 imp 1 2 3\n", "", ["row 2 has 7 cells"]),
        ("score;label\n1.5;1\n2,5;0\n", "", ["row 3", "decimal mark"]),
        ("score;label\n1,234;1\n987;0\n", "", ["row 2", "two ways"]),
        ("score,normalized_score,label\n1,1,1\n", "", ["both", "--score-column"]),
        ("s,s,label\n1,1,1\n", "--score-column s", ["2 columns named 's'"]),
        ("s,label\n1,1\n", "--score-column llr", ["no column named 'llr'"]),
        ("s,label\n1,1\n", "--score-column 0", ["count from 1"]),
        ("s,label\n1,1\n", "--score-column 3", ["count from 1 to 2"]),
        ("s,label\n1,1\n", "--score-column label", ["both the scores and the labels"]),
        ("NA,1\n1.5,1\n0.5,0\n", "--score-column 1 --target-column 2", ["line 1"]),
        ("a b 1.5 target\na c 0.5\n", "", ["line 2 has no label"]),
        ("a a 1 1\na b 0 -0.5\n", "", ["line 2", "--score-column"]),
        ("a a inf\na b 0\na a 2\n", "--same-key", ["two different scores"]),
    ],
)
def test_no_row_is_dropped_or_misread(text, flags, phrases):
    Path("bad.csv").write_text(text)
    refuse(f"eval bad.csv {flags}", *phrases)


def test_guesses_and_unused_scores_are_reported():
    Path("s").write_text("x y failed\na a 1\na b 0\n")
    assert "'x,y,failed' is taken for a header" in succeed("eval s --score-column 3 --same-key").err
    Path("s").write_text("fold,a,b,score\n1,1,1,1\n1,2,2,0\n2,2,1,3\n")
    assert "columns 1 and 2 for the keys" in succeed("eval s --same-key").err
    Path("s").write_text("a a 1\na b 0\na c 0\n")
    Path("trials").write_text("a a target\na b imp\na b imp\n")
    assert "Left out 1 of the 3 scores" in succeed("eval s --trials trials").err
    Path("trials").write_text("p q target\n")
    assert "--skip-missing" not in run("eval", "s", "--trials", "trials").err


def test_a_key_named_score_makes_no_header():
    Path("s").write_text("score score 2\nscore b -1\n")
    assert_read("s --same-key", [2, -1], [1, 0])


def test_infinite_scores_are_evaluated_but_not_calibrated():
    scores = np.where(abs(SCORES) > 2.5, np.copysign(np.inf, SCORES), SCORES)
    write_lines("scores", ENROLL, TEST, scores, WORDS)
    assert_read("scores --report page.html", scores)
    refuse("fit calibrator scores -o new", f"line {np.isinf(scores).argmax() + 1}", "not finite")

    write_lines("scores", ENROLL, TEST, ["-Inf", *scores[1:]], WORDS)
    result = succeed("eval scores --json --report page.html")
    assert "wrong side in 1" in result.err
    assert json.loads(result.out, parse_constant=pytest.fail)["cllr"] == np.inf


def test_a_calibrator_reads_the_same_files_and_warns_of_distances():
    Path("own.csv.gz").write_bytes(gzip.compress(TABLE.to_csv().encode()))
    succeed("fit calibrator own.csv.gz --score-column sc --target-column lab -o new")
    assert_close(lingauss.load("new").weights_, lingauss.Calibrator().fit(SCORES, IS_TARGET).weights_)
    write_lines("distances", ENROLL, TEST, 9 - SCORES, WORDS)
    refuse("eval distances", "--distances")
    assert "taken for distances" in succeed("fit calibrator distances -o new").err
