"""Cells such as <0.5 in files, and the command that finds outlying rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lingauss
from latent_tables import hide, low_rank_rows
from lingauss._data import ReadOptions, Source
from lingauss.cli import run

nan = np.nan


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lingauss._data.text.grid.TEXT_CELLS_AT_ONCE", 100)


def call(line):
    return run(line.split())


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,b\n<0.5,1.5\n2.5,>900\n,3\n", {}),
        ("a;b\n< 0,5;1,5\n2,5;≥ 900\nNA;3\n", {}),
        ("a,b\n<=5e-1,1.5\n2.5,＞９００\n<0.1,3\n", {"missing": ["<0.1"]}),
        ("a,b\n<0.5,1.5\n2.5,>900\n<LOD,3\n", {"has_detection_limit": True}),
        ("a,b\nND<0.5,1.5\n2.5,>ULOQ (900)\n,3\n", {}),
        ("a;b\nn.d. (< 0,5);1,5\n2,5;(>900)\n;3\n", {}),
        *(
            (f"a,b\n{cell},1.5\n2.5,>900\n,3\n", {})
            for cell in ("ND(0.5)", "<0.5 U", "BDL <.5", "<LOD=0.5", "<0.5 (ND)", "Not detected: <0.5")
        ),
        ("<0.5,1.5\n2.5,>900\n,3\n", {}),
        (",r,s,t\na,<0.5,2.5,\nb,1.5,>900,3\n", {"transpose": True}),
        ("r,c,v\nr,a,<0.5\nr,b,1.5\ns,a,2.5\ns,b,>900\nt,b,3\n", {"long": ("r", "c", "v")}),
    ],
)
def test_a_cell_carries_its_own_limit(text, options, monkeypatch):
    monkeypatch.setattr("lingauss._data.store.KEPT_BYTES", 0)
    Path("t.csv").write_text(text, "utf-8")
    source = Source(["t.csv"], ReadOptions(takes_limits=True, **options))
    for (block,) in (source.blocks(), source.blocks()):
        assert_array_equal(block.values, [[nan, 1.5], [2.5, nan], [nan, 3]])
        assert_array_equal(
            block.limits, [[[0.5, nan], [nan, nan], [nan, nan]], [[nan, nan], [nan, 900], [nan, nan]]]
        )


def test_a_header_may_name_ranges():
    Path("t.csv").write_text("<5,>5\n1,2\n4,3\n")
    assert Source(["t.csv"], ReadOptions(takes_limits=True)).columns == ["<5", ">5"]


@pytest.fixture
def lab():
    """Values and their limits. Column a is censored from below in the later rows only, and b from above."""
    truth = pd.DataFrame(low_rank_rows(120, 5, 1).round(3), columns=list("abcde"))
    low, high = round(truth.a.quantile(0.3), 2), round(truth.b.quantile(0.8), 2)
    below, above = np.full((2, *truth.shape), nan)
    below[(truth.a < low) & (truth.index >= 40), 0], above[truth.b > high, 1] = low, high
    table = truth.mask(np.isfinite(below) | np.isfinite(above) | np.isnan(hide(truth.to_numpy(), 0.05)))
    text = table.astype(object).mask(np.isfinite(below), f"<{low}").mask(np.isfinite(above), f">{high}")
    text.to_csv("lab.csv", index=False)
    pd.read_csv("lab.csv").to_parquet("lab.parquet")
    return table, {"below": below, "above": above}


@pytest.mark.parametrize(
    ("kind", "estimator"), [("ppca --components 1", lingauss.PPCA(1)), ("imputer", lingauss.Imputer())]
)
@pytest.mark.parametrize("data", ["lab.csv", "lab.parquet"])
def test_a_files_limits_reach_the_fit_the_fills_and_the_draws(kind, estimator, data, lab):
    table, limits = lab
    assert call(f"fit {kind} {data} -o model") == 0
    assert call(f"impute model {data} -o filled.csv") == 0
    assert_allclose(
        pd.read_csv("filled.csv"), estimator.fit(table, **limits).impute(table, **limits), atol=1e-3
    )
    assert call(f"impute model {data} --draws 4 -o draws.npy") == 0
    draws = np.load("draws.npy").reshape(120, 4, 5).swapaxes(0, 1)
    assert np.isfinite(draws).all() and not ((draws > limits["below"]) | (draws < limits["above"])).any()


@pytest.mark.parametrize("fit", ["fit fa --components 1 -o model", "fill -o out.csv --save model"])
def test_a_model_remembers_that_its_gaps_lie_below_a_limit(fit, capsys):
    truth = pd.DataFrame(low_rank_rows(120, 4, 1).round(3), columns=list("abcd"))
    is_low = truth < truth.quantile(0.2)
    truth.astype(object).mask(is_low, "<LOD").to_csv("lab.csv", index=False)
    assert call(f"{fit} lab.csv") == 1
    assert "--detection-limit min" in capsys.readouterr().err
    assert call(f"{fit} lab.csv --detection-limit min") == 0
    assert call("impute model lab.csv -o filled.csv") == 0
    assert (pd.read_csv("filled.csv") <= truth.mask(is_low).min()).to_numpy()[is_low].all()


def test_a_model_without_limits_refuses_them(lab, capsys):
    assert call("fit mixture lab.csv -o model") == 1
    assert "Only the models ppca, fa, bpca and imputer take limits" in capsys.readouterr().err


def test_diagnose_writes_pythons_figures_and_names_the_column(capsys):
    table = pd.DataFrame(hide(low_rank_rows(200, 6, 1), 0.1), columns=list("abcdef"))
    model = lingauss.PPCA(1).fit(table)
    model.save("model")
    table.loc[:19, "c"] = table.c.fillna(0) + 30
    table.assign(id=np.arange(200))[["id", *"fedcba"]].to_csv("new.csv", index=False)
    assert call("diagnose model new.csv -o rows.csv --cells cells.csv") == 0
    assert "the most surprising cell is in column 'c'" in capsys.readouterr().err
    rows, wanted = pd.read_csv("rows.csv", index_col="id"), model.diagnose(table)
    assert_allclose(rows[["t2", "spe", "p_value"]].T, [wanted.t2, wanted.spe, wanted.p_value], atol=1e-9)
    assert_allclose(pd.read_csv("cells.csv")[list("abcdef")], wanted.cell_scores, atol=1e-9)
    assert call("diagnose model new.csv -o rows.csv --cells new.csv") == 2
