"""Made-up files in the working folder, with the names and columns that each page's commands use."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed

import lingauss
from lingauss.cli import run

COLUMNS = ["K39", "Ti49", "Mn55", "Rb85"]


def succeed(*lines):
    for line in lines:
        assert run(line.split()) == 0, line


def samples(sources=30, each=4, seed=0):
    """The sources are the same for every seed."""
    y = np.repeat(np.arange(sources), each)
    means = 2 * np.random.default_rng(0).normal(size=(sources, 4))
    return 5 + means[y] + np.random.default_rng(seed + 1).normal(size=(len(y), 4)), y


def table(columns=COLUMNS, rows=80):
    random = np.random.default_rng(0)
    values = 9 + random.normal(size=(rows, 1)) + 0.5 * random.normal(size=(rows, len(columns)))
    return pd.DataFrame(values.round(3), columns=columns).mask(random.random(values.shape) < 0.1)


def write_lines(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def write_archive(name, X, keys):
    """As text, with an scp file of the same stem."""
    lines = [f"{key} [ {' '.join(map(str, row))} ]\n" for key, row in zip(keys, X, strict=True)]
    Path(name).write_text("".join(lines))
    starts = np.cumsum([0, *map(len, lines[:-1])])
    write_lines(
        Path(name).with_suffix(".scp"),
        (f"{key} {name}:{at + len(key) + 1}" for key, at in zip(keys, starts, strict=True)),
    )


def glass(label):
    for seed, name in enumerate(("training", "known", "recovered")):
        X, y = samples(seed=seed)
        frame = pd.DataFrame(X, columns=COLUMNS).assign(**{label: y})
        if label == "Item":
            frame = frame.assign(id=range(len(y)), Piece=np.arange(len(y)) % 4)
        frame.to_csv(f"{name}.csv", index=False)
    for seed, name in enumerate(("window", "coat")):
        pd.DataFrame(samples(seed=seed)[0][:3], columns=COLUMNS).to_csv(f"{name}.csv", index=False)


def voices():
    X, y = samples()
    keys = [f"u{row:03}" for row in range(len(y))]
    for name in ("photos", "new", "xvectors", "dev", "cohort", "train", "enroll", "test"):
        write_archive(f"{name}.ark", X, keys)
    write_lines("utt2spk", (f"{key} s{source}" for key, source in zip(keys, y, strict=True)))
    write_lines(
        "spk2utt", (f"s{source} {' '.join(keys[4 * source : 4 * source + 4])}" for source in range(30))
    )
    write_lines(
        "utt2channel",
        (f"{key} {'mic' if source % 2 else 'tel'}" for key, source in zip(keys, y, strict=True)),
    )
    write_lines("utt2dur", (f"{key} {3 + row % 7}" for row, key in enumerate(keys)))
    write_lines("segments", (f"{key} call {row} {row + 1}" for row, key in enumerate(keys)))
    write_lines("trials", (f"s{source} {key}" for source in range(3) for key in keys))
    pairs = [(i, j) for i in range(len(y)) for j in range(i + 1, min(i + 12, len(y)))]
    for name in ("trials.txt", "dev.trials"):
        write_lines(
            name, (f"{keys[i]} {keys[j]} {'target' if y[i] == y[j] else 'nontarget'}" for i, j in pairs)
        )
    lingauss.Verifier(3, standardize=True, length_norm=True, compatible_with="kaldi").fit(X, y).save(
        "voices.model"
    )
    score = "score voices.model --enroll dev.ark --test dev.ark --trials trials.txt -o"
    succeed(*(f"{score} {name}" for name in ("scores.txt", "plda.txt", "cosine.txt", "test.csv")))
    return X, y, keys


def gallery():
    X, y, keys = voices()
    write_archive("gallery.ark", X[:16:4], keys[:16:4])
    write_lines("gallery.utt2spk", (f"{keys[row]} s{y[row]}" for row in range(0, 16, 4)))
    write_archive("probes.ark", X[13:], keys[13:])


def kaldi():
    voices()
    succeed("export kaldi voices.model -o .")


def tables():
    frame = table()
    for name in ("table", "lab"):
        frame.to_csv(f"{name}.csv", index=False)
        frame.to_excel(f"{name}.xlsx", index=False)


def table_files():
    tables()
    succeed("fit ppca lab.csv -o model.safetensors")


def visits():
    frame = table()
    frame.assign(patient=frame.index // 4, week=frame.index % 4).to_csv("visits.csv", index=False)


def limits():
    soil = table(["Cd", "Pb", "Zn"]).rename_axis("sample")
    soil.astype(object).mask(soil < 8, "<8").to_csv("soil.csv")
    proteins = table([f"LFQ intensity {name}" for name in "ABCDEFGH"], 20).fillna(0)
    proteins.rename(index="P{}".format).rename_axis("Protein IDs").to_csv("proteinGroups.txt", sep="\t")


def wines():
    table().assign(grape=["Barolo", "Barbera"] * 40).to_csv("wines.csv", index=False)
    table().to_csv("new.csv", index=False)


def survey():
    header, *rows = table([f"Q{number}" for number in range(1, 7)]).to_csv(index=False).splitlines()
    write_lines("survey.csv", [header, ",".join(["How much?"] * 6), ",".join(["QID"] * 6), *rows])


def ratings():
    cells = table([f"i{number}" for number in range(30)], 60).stack().dropna()
    cells.rename_axis(["user", "item"]).rename("rating").to_csv("ratings.csv")


def genotypes():
    calls = np.random.default_rng(0).binomial(2, 0.4, (70, 40)).astype(float)
    for name, part in (("reference", calls[:60]), ("ancient", calls[60:])):
        to_bed(
            f"{name}.bed",
            part,
            properties={"chromosome": ["1"] * 40, "allele_1": ["A"] * 40, "allele_2": ["G"] * 40},
        )


def large():
    table([f"c{number}" for number in range(24)], 200).to_parquet("table.parquet")


def write_for(page):
    for write in {
        "README": [tables, lambda: glass("Item")],
        "casework": [lambda: glass("pane")],
        "clustering": [voices, lambda: shutil.copy("voices.model", "faces.model")],
        "coming-from-kaldi": [kaldi],
        "detection-limits": [limits],
        "factor-analysis": [survey],
        "filling": [tables, visits],
        "getting-started": [],
        "large-data": [large],
        "mixtures": [wines],
        "pca": [wines, ratings, genotypes],
        "search": [gallery],
        "table-files": [table_files],
    }.get(page, [voices]):
        write()
