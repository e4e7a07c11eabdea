"""PLINK's genotypes, and tables with one cell to a line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed, to_bed
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array

import lingauss
from latent_tables import hide, low_rank_rows
from lingauss._data import ReadOptions, Source
from lingauss.cli import run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lingauss._data.formats.packed.BLOCK_BYTES", 2000)
    monkeypatch.setattr("lingauss._data.text.grid.TEXT_CELLS_AT_ONCE", 400)
    monkeypatch.setattr("lingauss.cli.inputs.rows._PACKED_ROWS", 17)


def call(line):
    return run(line.split())


def values_of(*paths, **options):
    return np.concatenate([block.values for block in Source(paths, ReadOptions(**options)).blocks()])


def genotypes(samples=61, variants=40):
    random = np.random.default_rng(0)
    frequencies = random.uniform(0.1, 0.9, (3, variants))[np.arange(samples) % 3]
    return hide(random.binomial(2, frequencies).astype(float), 0.2)


def write_bed(path, calls, names=None, alleles=None):
    names = [f"rs{j}" for j in (range(calls.shape[1]) if names is None else names)]
    first, second = zip(*(alleles or ["AG"] * len(names)), strict=True)
    samples = {"fid": ["f"] * len(calls), "iid": [f"{path[0]}{i}" for i in range(len(calls))]}
    to_bed(path, calls, {"sid": names, "allele_1": first, "allele_2": second, **samples})


@pytest.mark.parametrize("samples", [1, 4, 7, 61])
def test_calls_are_those_that_bed_reader_reads(samples):
    write_bed("g.bed", genotypes(samples))
    assert_array_equal(values_of("g.bed"), open_bed("g.bed").read())


@pytest.mark.parametrize("kind", ["ppca", "bpca"])
def test_genotypes_give_the_model_of_the_dense_table(kind):
    calls = genotypes()
    write_bed("g.bed", calls)
    write_bed("a.bed", calls[:30])
    write_bed("b.bed", 2 - calls[30:, ::-1], range(40)[::-1], ["GA"] * 40)
    np.save("g.npy", calls)
    for data in ("g.npy", "g.bed", "a.bed b.bed"):
        assert call(f"fit {kind} {data} --components 2 --standardize --tol 1e-12 -o {data[0]}{data[-1]}") == 0
    for model in ("gd", "ad"):
        assert_allclose(
            lingauss.load(model).get_covariance(), lingauss.load("gy").get_covariance(), atol=1e-4
        )


def test_new_samples_are_matched_by_name_and_allele(capsys):
    calls = genotypes()
    write_bed("g.bed", calls)
    assert call("fit ppca g.bed --components 2 -o model") == 0
    # Swapped, swapped with one allele unknown, with other alleles, unknown to the model, and then plain.
    names, alleles = [9, 3, 5, 99, *range(39, 19, -1)], ["GA", "0A", "AC", "AG", *["ag"] * 20]
    new = calls[:10, np.minimum(names, 39)]
    new[:, :2] = 2 - new[:, :2]
    write_bed("g2.bed", new, names, alleles)
    wanted = np.where(np.isin(range(40), [9, 3, *range(20, 40)]), calls[:10], np.nan)

    assert call("transform model g2.bed -o z.csv") == 0
    said, model = capsys.readouterr().err, lingauss.load("model")
    assert "lacks 17 of the 40 variants" in said and "other alleles at 1 of the 40 variants" in said
    table, wanted = pd.read_csv("z.csv"), pd.DataFrame(wanted).add_prefix("rs")
    assert list(table) == ["FID", "IID", "z1", "z2"] and table.IID[9] == "g9"
    assert_allclose(table[["z1", "z2"]], model.transform(wanted), atol=1e-9)
    assert call("impute model g2.bed -o filled.csv") == 0
    assert_allclose(pd.read_csv("filled.csv")[wanted.columns], model.impute(wanted), atol=1e-9)


def test_variants_can_be_chosen_and_empty_ones_left_out():
    calls = genotypes()
    calls[:, 2] = calls[:-1, 3] = np.nan
    write_bed("g.bed", calls)
    source = Source(["g.bed"], ReadOptions(selected=["rs?"], skip_empty_columns=True), takes_packed=True)
    assert source.columns == [f"rs{j}" for j in range(10) if j != 2] and source.alleles == ["A G"] * 9
    assert next(source.blocks()).packed.shape == (61, 9)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        (
            "g.bed",
            lambda data: data[:-1],
            "has 642 bytes, but the 61 samples of its .fam and the 40 variants",
        ),
        ("g.fam", lambda data: data + b"f x 0 0 0 0\n" * 4, "the 65 samples of its .fam"),
        ("g.bim", lambda data: data.partition(b"\n")[2], "the 39 variants of its .bim"),
        ("g.bed", lambda data: b"chr1\t1\t2\n", "g.bed is not a PLINK file"),
        ("g.bed", lambda data: data[:2] + b"\0" + data[3:], "plink --make-bed converts it"),
        (
            "g.bim",
            lambda data: data.replace(b"rs7\t", b"rs2\t"),
            "line 8 repeats 'rs2', the name of variant 3",
        ),
        ("g.bim", lambda data: data.replace(b"rs7\t", b""), "g.bim, line 8 has 5 fields"),
        ("g.fam", lambda data: b"", "g.fam has no samples"),
    ],
)
def test_files_that_disagree_are_refused(file, change, message, capsys):
    write_bed("g.bed", genotypes())
    Path(file).write_bytes(change(Path(file).read_bytes()))
    assert call("fit ppca g.bed -o model") == 1
    assert message in capsys.readouterr().err


def test_chromosomes_are_not_taken_for_samples_and_no_output_replaces_a_bim(capsys):
    write_bed("a.bed", genotypes())
    write_bed("b.bed", genotypes(), range(40, 80))
    assert call("fit ppca a.bed b.bed -o model") == 1
    assert "--merge-list" in capsys.readouterr().err
    assert call("fit ppca a.bed -o a.bim") == 2


@pytest.fixture
def wide():
    """Its lines are in long.csv: shuffled, with a stored zero, an empty value and a column that is no part."""
    table = pd.DataFrame(hide(low_rank_rows(60, 8, 2), 0.3).round(3)).add_prefix("item").rename("u{}".format)
    table.iloc[0, :2] = 0, np.nan
    lines = table.rename_axis("user").reset_index().melt("user", var_name="item", value_name="rating")
    lines = lines[lines.rating.notna() | (lines.user == "u0")].sample(frac=1, random_state=0)
    lines.assign(note="x")[["rating", "note", "item", "user"]].to_csv("long.csv", index=False)
    return table.loc[lines.user.unique(), lines.item.unique()]


LONG = "--long user,item,rating"


def test_lines_give_the_model_and_the_results_of_the_wide_table(wide):
    lines = pd.read_csv("long.csv")
    lines[:100].to_parquet("first.parquet")
    lines[100:].to_csv("rest.csv", index=False)
    wanted = lingauss.PPCA(2, tol=1e-12).fit(wide)
    for data in ("long.csv", "first.parquet rest.csv"):
        assert call(f"fit ppca {data} {LONG} --components 2 --tol 1e-12 -o model") == 0
        model = lingauss.load("model")
        assert list(model.feature_names_in_) == list(wide)
        assert_allclose(model.get_covariance(), wanted.get_covariance(), atol=1e-4)
    for command, method in (
        ("transform", model.transform),
        ("impute", lambda table: model.impute(table).round(4)),
        ("density", model.score_samples),
    ):
        assert call(f"{command} model long.csv {LONG} -o out.csv") == 0
        table = pd.read_csv("out.csv", index_col="user")
        assert list(table.index) == list(wide.index)
        assert_allclose(table.squeeze(), method(wide), atol=1e-9)
        Path("out.csv").unlink()


def test_a_model_takes_absent_columns_as_gaps_and_names_new_ones(wide, capsys):
    model = lingauss.PPCA(2).fit(wide)
    model.save("model")
    Path("new.csv").write_text("user,item,rating\nann,item3,1.5\nann,novel,2\nann,item4,-999\nann,item5,3\n")
    assert call(f"impute model new.csv {LONG} --missing -999 --unmeasured item5 -o out.csv") == 0
    assert "the model has no column 'novel'" in capsys.readouterr().err
    wanted = model.impute(pd.DataFrame({"item3": [1.5]}).reindex(columns=wide.columns))
    assert_allclose(pd.read_csv("out.csv", index_col=0), wanted)


def test_a_repeated_cell_is_an_error_with_both_lines(capsys):
    Path("a.csv").write_text("user,item,rating\nann,x,1\n\nbob,x,2\nbob,y,3\nbob,x,2\nann,x,5\n")
    assert call(f"fit ppca a.csv {LONG} -o model") == 1
    assert "a.csv, rows 4 and 6 both give the cell 'bob', 'x'. There are 2 such" in capsys.readouterr().err
    Path("a.csv").write_text("user,item,rating\nann,x,1\nbob,x,2\n")
    pd.DataFrame({"user": ["cy", "ann"], "item": "x", "rating": 1.0}).to_parquet("b.parquet")
    assert call(f"fit ppca a.csv b.parquet {LONG} -o model") == 1
    assert "a.csv, row 2 and b.parquet, row 2 both give" in capsys.readouterr().err


def test_two_spellings_of_a_column_are_pointed_out_and_kept_apart():
    Path("a.csv").write_text("Sample,Analyte,Result\ns,Co,1\ns,CO,2\n")
    with pytest.warns(UserWarning, match="taking"), pytest.warns(UserWarning, match="both 'Co' and 'CO'"):
        assert_array_equal(values_of("a.csv", long=("sample", "analyte", "result")), [[1, 2]])


def test_lines_without_a_header_are_named_by_number():
    Path("u.data").write_text("196\t242\t3\t881250949\n186\t302\t3\t891717742\n196\t302\t1\t878887116\n")
    assert_array_equal(values_of("u.data", long=("1", "2", "3"), header=False), [[3, 1], [np.nan, 3]])


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--long user,item", 2, "three different columns"),
        ("--long user,film,rating", 1, "no column 'film', which --long names"),
        ("--long user,rating,item", 1, "is not a number"),
        (f"{LONG} --transpose", 1, "--transpose does not go with --long"),
    ],
)
def test_a_wrong_call_is_explained(flags, status, message, wide, capsys):
    assert call(f"fit ppca long.csv {flags} -o model") == status
    assert message in capsys.readouterr().err


def test_fill_gives_the_wide_table(wide):
    assert call(f"fill long.csv {LONG} --ignore-columns item7 -o out.csv") == 0
    wanted = lingauss.Imputer().fit_transform(wide.drop(columns="item7")).round(4)
    pd.testing.assert_frame_equal(pd.read_csv("out.csv", index_col=0), wanted, check_names=False)


@pytest.fixture
def billions():
    """Writes long.csv, and returns its table. Each of 40,000 users rates two of as many items."""
    users = np.arange(80_000) % 40_000
    items = (users + np.arange(80_000) // 40_000) % 40_000
    ratings = np.random.default_rng(0).normal(size=80_000).round(3)
    lines = pd.DataFrame({"user": users, "item": items, "rating": ratings})
    lines.assign(item="i" + lines.item.astype(str)).to_csv("long.csv", index=False)
    return coo_array((ratings, (users, items)))


TOO_MANY = "80000 values in 40000 rows and 40000 columns imply 1.6 billion cells"


def test_commands_that_need_every_cell_refuse_billions_and_the_others_work(billions, capsys):
    assert call(f"fit ppca long.csv {LONG} --components 0 -o model") == 0
    assert call(f"density model long.csv {LONG} -o density.csv") == 0
    for command in (
        "fill",
        "fit mixture",
        "fit mixture --scheduler local",
        "fit ppca --detection-limit -9 --scheduler local",
        "fit imputer",
        "fit ppca --components 0 --detection-limit -9",
        "impute model",
        "diagnose model",
    ):
        capsys.readouterr()
        output = "other" if command.startswith("fit") else "out.csv"
        assert call(f"{command} long.csv {LONG} -o {output}") == 1
        said = " ".join(capsys.readouterr().err.split())
        assert f"long.csv: {TOO_MANY}" in said and "limit is 1 billion" in said and "PPCA" in said
        assert not Path(output).exists()


def test_a_limit_in_one_line_does_not_expand_billions_of_cells(billions, capsys):
    Path("more.csv").write_text("user,item,rating\n5,i9,<1\n")
    assert call(f"fit ppca long.csv more.csv {LONG} -o model") == 1
    assert "1.6 billion cells" in " ".join(capsys.readouterr().err.split())


def test_methods_that_need_every_cell_refuse_billions_and_the_others_work(billions):
    model = lingauss.PPCA(0, sparse="gaps").fit(billions)
    for method in (model.impute, model.interval, model.diagnose, lambda X: model.sample_missing(X, 1)):
        with pytest.raises(ValueError, match=TOO_MANY):
            method(billions)
    assert_array_equal(model.impute_cells(billions, [0], [7]), model.impute(billions.tocsr()[:1])[:, 7])


def test_samples_whose_names_repeat_across_families_go_by_both():
    samples = {"fid": ["f", "f", "g", "g"], "iid": ["1", "2", "1", "2"]}
    to_bed("g.bed", genotypes(4), samples)
    assert next(Source(["g.bed"]).blocks()).keys.tolist() == ["f_1", "f_2", "g_1", "g_2"]
    assert next(Source(["g.bed"], ReadOptions(key_column="IID")).blocks()).keys.tolist() == samples["iid"]
