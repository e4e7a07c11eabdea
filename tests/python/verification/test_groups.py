"""Questioned samples of several sources."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lingauss
from identity_support import Population, assert_close, refuse, sets_of, succeed

POPULATION = Population(8, spread=4)
MODEL = lingauss.Verifier(warp=None, kernel_features=0).fit(*POPULATION.draw(400))
SOURCES = sets_of(*POPULATION.draw(40, 12))


def test_one_source_is_one_group():
    told = MODEL.explain(SOURCES[0][:3], SOURCES[0][3:])
    (group,) = told.groups
    assert (group.score, group.rows.tolist(), group.groups) == (told.score, list(range(9)), [])


def test_each_group_is_explained_as_if_it_came_alone():
    known, sessions = SOURCES[0][:3], np.array([0, 0, 0, 1, 0, 0])
    found = np.array([SOURCES[source][row] for row, source in enumerate([1, 0, 2, 0, 1, 0], 3)])
    told = MODEL.explain(known, found, test_sessions=sessions)
    assert [group.rows.tolist() for group in told.groups] == [[0, 4], [1, 3, 5], [2]]
    assert [group.score > 0 for group in told.groups] == [False, True, False]
    assert "split into 3 groups" in told.cautions[0]
    for group in told.groups:
        alone = MODEL.explain(known, found[group.rows], test_sessions=sessions[group.rows])
        for name in (
            "score",
            "bounded_score",
            "similarity",
            "contributions",
            "test_homogeneity",
            "test_p_values",
        ):
            np.testing.assert_allclose(getattr(group, name), getattr(alone, name), rtol=1e-9)


@pytest.mark.parametrize("size", [2, 5, 11])
def test_one_stranger_is_found_among_many(size):
    found = [
        [group.rows.tolist() for group in MODEL.explain(own[0], np.r_[own[1:size], other[:1]]).groups]
        for own, other in zip(SOURCES[::2], SOURCES[1::2], strict=True)
    ]
    assert found.count([list(range(size - 1)), [size - 1]]) >= 19


def test_the_p_value_is_the_harmonic_mean_of_the_pairs_ratios():
    rows = np.r_[SOURCES[0][:3], SOURCES[1][:1]]
    before_tails = MODEL.embed(rows, "enroll") @ MODEL.embed(rows, "test").T
    ratios = np.exp(before_tails[np.triu_indices(4, 1)])
    assert_close(np.log(MODEL.explain(rows, rows[0]).enroll_homogeneity), -np.log(np.mean(1 / ratios)))


def test_a_model_of_few_sources_finds_groups_too():
    model = lingauss.Verifier(warp=None, kernel_features=0).fit(*Population(8, spread=4).draw(12))
    found = [
        len(model.explain(own[0], np.r_[own[1:3], other[:3]]).groups)
        for own, other in zip(SOURCES[::2], SOURCES[1::2], strict=True)
    ]
    assert found.count(2) >= 15


def test_a_row_with_nothing_observed_makes_no_group():
    with pytest.warns(UserWarning, match="nothing observed|no observed"):
        told = MODEL.explain(SOURCES[0][:3], np.r_[SOURCES[0][3:5], SOURCES[1][:2], np.full((1, 8), np.nan)])
    assert len(told.groups) == 2


def test_the_command_leads_with_the_groups(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MODEL.save("model")
    np.save("known.npy", SOURCES[0][:3])
    found = np.r_[SOURCES[1][:3], SOURCES[0][3:5]]
    pd.DataFrame(found).add_prefix("c").assign(id=["a", "b", "c", "<d>", "e"]).to_csv(
        "found.csv", index=False
    )
    pd.DataFrame(SOURCES[0][:3]).add_prefix("c").assign(id=list("xyz")).to_csv("known.csv", index=False)
    explain = "explain model --enroll known.csv --test found.csv --key-column id"
    lines = succeed(f"{explain} --report page.html").out.splitlines()
    assert lines[0].startswith("groups compared   2") and lines[1].endswith("samples <d>, e")
    page = Path("page.html").read_text("utf-8")
    assert "2 groups of them were compared" in page and "Samples: &lt;d&gt;, e" in page
    assert "more probable if the samples have the same source" in page and "Do not rely" not in page
    printed = json.loads(succeed(f"{explain} --json").out)
    assert [group["rows"] for group in printed["groups"]] == [[0, 1, 2], [3, 4]]
    refuse(f"{explain} --field Case=1", "--report", status=2)
