"""`eval` takes its sources from the data tables themselves, with the result that lists give."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lingauss
from lingauss.cli import run

RANDOM = np.random.default_rng(0)
WHO = np.repeat(np.arange(30), 4)
VALUES = pd.DataFrame(RANDOM.normal(size=(30, 3))[WHO] + RANDOM.normal(size=(120, 3)), columns=list("abc"))
TABLE = VALUES.assign(photo=[f"p{row}" for row in range(120)], who=[f"s{who}" for who in WHO], note="a, b")
KNOWN, PROBES = TABLE[:80:4], TABLE[TABLE.index % 4 > 0]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lingauss.JointBayesian().fit(VALUES, WHO).save("model")
    KNOWN.to_csv("known.csv", index=False)


def write_list(name, keys, labels):
    Path(name).write_text("".join(f"{key} {label}\n" for key, label in zip(keys, labels, strict=True)))


def figures(line, capsys):
    assert run([*line.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("name", "write", "flags", "keys"),
    [
        ("probes.csv", lambda name: PROBES.to_csv(name, index=False), "--key-column photo", PROBES.photo),
        ("probes.csv", lambda name: PROBES.to_csv(name, index=False, sep=";"), "", range(len(PROBES))),
        ("probes.csv", PROBES.to_csv, "", PROBES.index),
        ("probes.xlsx", lambda name: PROBES.to_excel(name, index=False), "--key-column photo", PROBES.photo),
        ("probes.parquet", PROBES.to_parquet, "--key-column photo", PROBES.photo),
    ],
)
def test_a_search_is_judged_by_its_own_tables(name, write, flags, keys, capsys):
    write(name)
    flags = f"--label-column who {flags}"
    assert run(f"search model --gallery known.csv --probes {name} {flags} -o matches.csv".split()) == 0
    write_list("probes.txt", keys, PROBES.who)
    write_list("known.txt", KNOWN.photo, KNOWN.who)
    command = "eval matches.csv --identification --fpir 0.1"
    expected = figures(f"{command} --sources probes.txt --gallery-labels known.txt", capsys)
    assert figures(f"{command} --sources {name} --gallery-labels known.csv {flags}", capsys) == expected


def test_trials_get_their_labels_and_intervals_though_names_hold_spaces(capsys):
    command = "score model --enroll {0} --test {0} --key-column photo -o scores.csv"
    TABLE.to_csv("plain.csv", index=False)
    write_list("sources.txt", TABLE.photo, TABLE.who)
    assert run(command.format("plain.csv").split()) == 0
    expected = figures("eval scores.csv --sources sources.txt", capsys)

    TABLE.assign(photo="=a " + TABLE.photo, who="Dr, " + TABLE.who).to_csv("spaced.csv", index=False)
    assert run(command.format("spaced.csv").split()) == 0
    assert (
        figures("eval scores.csv --sources spaced.csv --label-column who --key-column photo", capsys)
        == expected
    )


@pytest.mark.parametrize(
    ("text", "flags", "said"),
    [
        ("photo,who\np0,s0\np4,\n", "--label-column who --key-column photo", "row 3 needs both"),
        ("photo,who\np0,s0\n", "--label-column person --key-column photo", "no column named 'person'"),
        ("", "--label-column who --key-column photo", "sources.csv"),
        ("photo,who\np0,s0\n", "--label-column who", "it needs --key-column"),
        ("photo,who\np0,s0\n", "--key-column photo", "it needs --label-column"),
    ],
)
def test_a_faulty_table_is_named(text, flags, said, capsys):
    Path("scores.txt").write_text("p0 p0 1\np0 p4 -1\n")
    Path("sources.csv").write_text(text)
    assert run(f"eval scores.txt --sources sources.csv {flags}".split()) != 0
    assert said in capsys.readouterr().err
