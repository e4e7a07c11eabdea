"""A reference's components, and new people's places among them."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from numpy.testing import assert_allclose

import lingauss
from lingauss._data import ReadOptions, Source
from lingauss.cli import run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def people(seed, variants=3000):
    """Thirty of each of two populations."""
    common = np.random.default_rng(0).uniform(0.2, 0.8, variants)
    frequencies = np.random.default_rng(1).beta(49 * common, 49 * (1 - common), (2, variants))
    return np.random.default_rng(seed).binomial(2, np.repeat(frequencies, 30, axis=0)).astype(float)


def write(name, calls, alleles=None, who=None, **about):
    first, second = zip(*(alleles or ["AG"] * calls.shape[1]), strict=True)
    plain = {"chromosome": ["1"] * len(first), "bp_position": range(1, len(first) + 1)}
    iid = [f"{who or name}{i}" for i in range(len(calls))]
    to_bed(f"{name}.bed", calls, plain | {"iid": iid, "allele_1": first, "allele_2": second, **about})


def fit(name, kind="ppca"):
    assert run(["fit", kind, f"{name}.bed", "--components", "2", "--standardize", "-o", "m"]) == 0
    return lingauss.load("m")


def scores(*names):
    assert run(["transform", "m", *(f"{name}.bed" for name in names), "-o", "z.csv"]) == 0
    return pd.read_csv("z.csv").filter(regex="^z").to_numpy()


def distance(z):
    return z[:30, 0].mean() - z[30:, 0].mean()


@pytest.mark.parametrize("kind", ["ppca", "bpca"])
def test_new_people_land_among_their_population_and_the_references_stay(kind, capsys):
    write("old", people(2))
    write("new", people(3))
    model = fit("old", kind)
    old, new = np.split(scores("old", "new"), 2)
    assert "60 samples are the reference's own and 60 are new" in capsys.readouterr().err
    plain = [model.transform(pd.DataFrame(people(seed), columns=model.feature_names_in_)) for seed in (2, 3)]
    assert_allclose(old, plain[0], atol=1e-9)
    assert distance(plain[1]) / distance(old) < 0.7 and distance(new) / distance(old) == pytest.approx(
        1, abs=0.15
    )
    assert_allclose(new[:, 1:], plain[1][:, 1:], atol=1e-9)  # It is noise.
    assert_allclose(new, plain[1] / model.projection_shrinkage_, atol=1e-9)
    write("alike", people(3), who="old")
    assert_allclose(scores("alike"), new, atol=1e-9)
    assert b"old17" not in Path("m").read_bytes()


CHROMOSOMES = ["1", "22", "0", "chrX", "Y", "24", "XY", "25", "MT", "26", "chrM"]


@pytest.mark.parametrize(
    ("chromosomes", "kept"),
    [
        (CHROMOSOMES, [0, 1, 2, 6, 7]),
        (["1", "2", "3", "23"], [0, 1, 2]),
        (["1", "23", "26", "27", "X"], [0, 1, 2, 3]),
        (["X"] * 4, [0, 1, 2, 3]),
    ],
)
def test_sex_chromosomes_and_mitochondria_stay_out(chromosomes, kept, capsys):
    write("g", people(2, len(chromosomes)), chromosome=chromosomes)
    assert list(fit("g").feature_names_in_) == [f"sid{j + 1}" for j in kept]
    assert ("left out" in capsys.readouterr().err) == (len(kept) < len(chromosomes))
    assert Source(["g.bed"], ReadOptions()).width == len(chromosomes)


@pytest.mark.skipif(not shutil.which("plink1.9"), reason="PLINK is not installed")
def test_the_components_and_a_projection_are_plinks():
    calls = np.r_[people(2), people(3)]
    calls[::2, -300:] = 0  # Each of these would be the first component, if it were used.
    chromosomes, positions = ["1"] * 2700 + ["2"] * 100 + ["X"] * 100 + ["MT"] * 100, np.arange(1, 3001)
    positions[2700:2800] *= -1
    write(
        "all", calls, who="p", chromosome=chromosomes, bp_position=positions, fid=["old"] * 60 + ["new"] * 60
    )
    plink = ["plink1.9", "--bfile", "all", "--memory", "256", "--threads", "1", "--silent"]
    Path("old.txt").write_text("".join(f"old p{i}\n" for i in range(60)))
    subprocess.run([*plink, "--keep", "old.txt", "--freq", "--out", "old"], check=True)
    projecting = ["--pca", "1", "--family", "--pca-cluster-names", "old", "--read-freq", "old.frq"]
    subprocess.run([*plink, *projecting], check=True)
    theirs = pd.read_csv("plink.eigenvec", sep=" ", header=None)[2]
    write("old", calls[:60], who="p", chromosome=chromosomes, bp_position=positions, fid=["old"] * 60)
    assert fit("old").n_features_in_ == 2700
    ours = scores("all")[:, 0]
    assert all(
        abs(np.corrcoef(ours[part], theirs[part])[0, 1]) > 0.999 for part in (slice(60), slice(60, None))
    )


def test_a_file_on_the_other_strand_is_turned_round_without_its_ambiguous_variants(capsys):
    calls, alleles = people(2, 40), ["AG", "CA", "AT", "GC"] * 10
    write("g", calls, alleles)
    model = fit("g")
    write(
        "turned", np.where(np.arange(40) % 4 == 1, 2 - calls, calls), ["TC", "TG", "TA", "CG"] * 10, who="g"
    )
    wanted = pd.DataFrame(np.where(np.arange(40) % 4 < 2, calls, np.nan), columns=model.feature_names_in_)
    assert_allclose(scores("turned"), model.transform(wanted), atol=1e-9)
    said = capsys.readouterr().err
    assert "20 of the 40 variants on the other strand" in said and "20 A/T and C/G" in said


@pytest.mark.parametrize("spelling", ["23", "X", "chrX"])
def test_variants_without_names_match_by_place_and_alleles(spelling, capsys):
    calls = people(2, 5)
    calls[:9, 4] = 0
    place = {"sid": ["."] * 5, "bp_position": [1, 2, 2, 3, 4]}
    write("g", calls, ["AG", "AG", "AC", "CT", "AG"], chromosome=["X"] * 5, **place)
    model = fit("g")
    other = np.c_[calls[:9, [0, 2, 1]], 2 - calls[:9, 3], calls[:9, 4]]
    write("other", other, ["AG", "AC", "AG", "TC", "0G"], who="g", chromosome=[spelling] * 5, **place)
    assert_allclose(
        scores("other"), model.transform(pd.DataFrame(calls[:9], columns=model.feature_names_in_)), atol=1e-9
    )
    assert "gaps" not in capsys.readouterr().err
