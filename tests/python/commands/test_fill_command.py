"""`lingauss fill`, and the commands on an imputer or a mixture."""

import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lingauss
from filling_tables import MEASURED, assert_well_filled, people, with_gaps
from latent_tables import hide, low_rank_rows
from lingauss._data import Block
from lingauss._data.fill_record import FillRecord
from lingauss.cli import run

TRUTH = people()
TABLE = with_gaps(TRUTH)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lingauss._data.text.grid.TEXT_CELLS_AT_ONCE", 700)
    TABLE.to_csv("in.csv", index=False)


def call(line):
    return run(line.split())


def read(path):
    return pd.read_csv(path).replace("'=tall", "=tall")


def test_fill_is_the_whole_job_and_says_how_it_did(capsys):
    assert call("fill in.csv -o out.csv") == 0
    said = capsys.readouterr().err
    assert f"filled {TABLE[MEASURED].isna().sum().sum()} cells" in said and "warning" not in said
    ours, means = map(float, re.search(r"error is (\S+) .* means (\S+)", said).groups())
    assert ours < means / 2 and "'name', 'seen'" in said
    assert_well_filled(read("out.csv"), TABLE, TRUTH)
    assert read("out.csv")[["name", "seen"]].equals(read("in.csv")[["name", "seen"]])
    assert ",=tall" not in Path("out.csv").read_text()


def test_parquet_gives_the_fills_of_its_frame_with_the_order_of_categories():
    table = TABLE[["height", "weight", "size"]].astype({"weight": float}).reset_index(drop=True)
    table.to_parquet("in.parquet")
    assert call("fill in.parquet -o out.parquet") == 0
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), lingauss.Imputer().fit_transform(table))


def test_a_workbook_a_pipe_and_a_saved_model_give_the_same_table(monkeypatch):
    assert call("fill in.csv -o out.csv --save model") == 0
    assert call("impute model in.csv -o again.csv") == 0
    assert call("fit imputer in.csv -o fitted") == 0
    assert Path("fitted").read_bytes() == Path("model").read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("in.csv").read_bytes())))
    assert call("fill - -o piped.csv") == 0
    assert Path("out.csv").read_text() == Path("again.csv").read_text() == Path("piped.csv").read_text()

    read("in.csv").assign(seen=TABLE.seen.to_numpy()).replace("=tall", "tall").to_excel(
        "in.xlsx", index=False
    )
    assert call("fill in.xlsx -o sheet.csv") == 0
    assert_allclose(read("sheet.csv").height, read("out.csv").height)
    assert_well_filled(read("sheet.csv").replace("tall", "=tall"), TABLE, TRUTH)


def test_parquet_keeps_its_index_and_the_types_of_its_categories():
    TABLE.to_parquet("in.parquet")
    assert call("fill in.parquet -o out.parquet") == 0
    filled, kept = pd.read_parquet("out.parquet"), ["name", "group", "size", "smoker", "seen"]
    assert filled.index.equals(TABLE.index)
    assert filled.dtypes[kept].equals(pd.read_parquet("in.parquet").dtypes[kept])
    assert list(filled["size"].cat.categories) == ["S", "M", "L"]
    assert_well_filled(filled, TABLE, TRUTH)


def test_a_model_passes_between_files_and_frames():
    lingauss.Imputer().fit(TABLE).save("from_frame")
    assert call("impute from_frame in.csv -o out.csv") == 0
    assert_well_filled(read("out.csv"), TABLE, TRUTH)
    assert call("fit imputer in.csv -o from_file") == 0
    filled = lingauss.load("from_file").transform(TABLE)
    assert filled.dtypes.equals(TABLE.dtypes)
    assert_well_filled(filled, TABLE, TRUTH)


def test_draws_and_deviations():
    assert call("fill in.csv -o draws.csv --draws 3 --std std.csv") == 0
    draws, std = read("draws.csv"), read("std.csv")
    assert draws.draw.tolist() == [1, 2, 3] * len(TABLE) and draws[MEASURED].notna().all(axis=None)
    assert_array_equal(draws.groupby("name", sort=False).height.nunique() == 3, TABLE.height.isna())
    assert_array_equal(std.height > 0, TABLE.height.isna())


def test_new_categories_and_wild_cells_are_named_and_kept(capsys):
    assert call("fit imputer in.csv -o model") == 0
    TRUTH.iloc[:2].assign(group=["huge", None], height=[np.nan, 17000]).to_csv("new.csv", index=False)
    assert call("impute model new.csv --key-column name -o out.csv") == 0
    said = capsys.readouterr().err
    assert (
        "column 'group' holds 'huge'" in said and "the key 'person 0-1', column 'height' holds 17000" in said
    )
    assert (read("out.csv").group[0], read("out.csv").height[1]) == ("huge", 17000)


def test_a_word_among_numbers_is_an_error_and_no_category(capsys):
    TABLE.astype({"height": object}).fillna({"height": "n.d."}).to_csv("words.csv", index=False)
    assert call("fill words.csv -o out.csv") == 1
    assert "add --missing n.d." in capsys.readouterr().err and not Path("out.csv").exists()
    assert call("fill words.csv --missing n.d. -o out.csv") == 0
    assert_well_filled(read("out.csv"), TABLE, TRUTH)


def test_codes_are_categories_when_asked():
    codes = TABLE["size"].map({"S": 7, "M": 1, "L": 4}).astype(float)
    table = TABLE[["height", "weight"]].assign(code=codes)
    table.to_csv("codes.csv", index=False)
    np.save("codes.npy", read("codes.csv").to_numpy())  # float32 values differ from their text.
    assert call("fill codes.csv --categorical code -o out.csv") == 0
    assert call("fill codes.npy --categorical 3 -o out.npy") == 0
    assert set(read("out.csv").code) == {1, 4, 7}
    assert_allclose(np.load("out.npy"), read("out.csv"), rtol=1e-5)


def test_the_report_has_its_plots_and_keeps_names_as_text():
    table = TABLE.rename(columns={"height": "<script>$x"})
    table.iloc[7, 1] = 17000
    table.to_csv("in.csv", index=False)
    assert call("fill in.csv -o out.csv --report page.html --save model") == 0
    page = Path("page.html").read_text()
    assert re.findall('alt="(.*?)"', page) == [
        "Where the gaps are",
        "Held-out error by column",
        "Observed and imputed values",
        "Samples on the first components",
    ]
    assert "Outliers: 1" in page and "&lt;script&gt;$x" in page and "<script>" not in page
    assert call("info model --report model.html") == 0
    assert "Held-out error by column" in Path("model.html").read_text()


def test_the_record_of_a_long_table_is_bounded_and_misses_no_gap(monkeypatch):
    monkeypatch.setattr("lingauss._data.fill_record._SAMPLE_ROWS", 25)
    X = hide(low_rank_rows(333, 3, 1), 0.2)
    record = FillRecord(lingauss.Imputer(1, None).fit(X)._saved)
    for rows in np.split(X, [7, 100, 101, 103, 290]):
        record.add(Block(rows), rows)
    assert_array_equal(record.sample[0], X[::16])
    assert_array_equal(record.gaps_in_runs, [np.isnan(X[row : row + 16]).sum(0) for row in range(0, 333, 16)])


def test_the_commands_on_a_mixture_give_pythons_results(capsys):
    X = hide(low_rank_rows(150, 4, 1) + 20 * (np.arange(150) % 3 == 0)[:, None], 0.1)
    np.save("x.npy", X)
    assert call("fit mixture x.npy --clusters 2 --components 1 --noise diagonal -o model") == 0
    model = lingauss.MixturePPCA(2, 1, "diagonal").fit(X)
    for command, wanted in (
        ("transform model x.npy", model.predict_proba(X)),
        ("density model x.npy", model.score_samples(X)[:, None]),
        ("impute model x.npy", model.impute(X)),
        ("sample model -n 9", model.sample(9, random_state=0)),
    ):
        assert call(f"{command} -o out.npy") == 0
        assert_allclose(np.load("out.npy"), wanted, rtol=1e-6, atol=1e-9)
        Path("out.npy").unlink()
    assert call("info model --json --report page.html") == 0
    assert_allclose(json.loads(capsys.readouterr().out)["weights_"], model.weights_)


@pytest.mark.parametrize("command", ["transform model in.csv", "density model in.csv", "sample model -n 1"])
def test_a_command_that_an_imputer_cannot_serve_says_so(command, capsys):
    lingauss.Imputer(1, None).fit(TABLE).save("model")
    assert call(f"{command} -o out.csv") == 1
    assert "model is an Imputer" in capsys.readouterr().err


def test_a_column_with_nothing_observed_is_written_back_empty():
    TABLE[["height", "weight"]].assign(remarks=np.nan).to_csv("in.csv", index=False)
    assert call("fill in.csv -o out.csv") == 0
    assert {line.rpartition(",")[2] for line in Path("out.csv").read_text().splitlines()} == {"remarks", ""}


def test_indicators_follow_the_table_and_come_with_a_saved_model():
    TABLE[["height", "weight"]].assign(weight=TRUTH["weight"]).to_csv("two.csv", index=False)
    assert call("fill two.csv --add-indicator --n-clusters 1 -o out.csv --save model") == 0
    assert call("impute model two.csv --draws 2 -o drawn.csv") == 0
    filled, gaps = read("out.csv"), TABLE["height"].isna().tolist()
    assert list(filled) == ["height", "weight", "missingindicator_height"] and filled.notna().all().all()
    assert (
        filled.missingindicator_height.tolist()
        == read("drawn.csv").missingindicator_height[::2].tolist()
        == gaps
    )
    assert call("impute model two.csv -o out.npy") != 0


def test_fill_says_that_a_named_time_is_of_no_use(capsys):
    random = np.random.default_rng(0)
    table = pd.DataFrame(hide(random.normal(size=(100, 1)) + random.normal(size=(100, 3)), 0.1))
    table.add_prefix("x").assign(day=random.permutation(100) * 7.5).to_csv("days.csv", index=False)
    assert call("fill days.csv --time day -o out.csv") == 0
    assert "no use for 'day' as the rows' time" in capsys.readouterr().err
    assert call("fill days.csv -o out.csv") == 0
    assert "no use for" not in capsys.readouterr().err
