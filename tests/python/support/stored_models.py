"""A small model of each kind, as users store it. `python stored_models.py FOLDER` records those of the
installed lingauss, which is done once for each format version."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import lingauss


def samples():
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(30), 4)
    rows = 2 * random.normal(size=(30, 2))[labels] @ random.normal(size=(2, 4)) + random.normal(size=(120, 4))
    return rows, labels, np.where(random.random(rows.shape) < 0.1, np.nan, rows)


def survey(rows):
    answer = np.where(np.isnan(rows[:, 0]), None, np.where(rows[:, 0] > 0, "yes", "no"))
    return pd.DataFrame(
        {"answer": answer, "count": np.abs(rows[:, 1]).round(), "b": rows[:, 2], "c": rows[:, 3]}
    )


def fitted_models():
    rows, labels, gappy = samples()
    verifier = lingauss.Verifier().fit(rows, labels)
    return {
        "joint_bayesian": lingauss.JointBayesian().fit(rows, labels),
        "verifier": verifier,
        "gallery": verifier.gallery(rows[:20], labels[:20]),
        "calibrator": lingauss.Calibrator().fit(rows[:, :2], rows[:, 0] + rows[:, 3] > 0),
        "ppca": lingauss.PPCA(2).fit(gappy),
        "factor_analysis": lingauss.FactorAnalysis(1).fit(gappy),
        "bayesian_pca": lingauss.BayesianPCA().fit(gappy),
        "mixture": lingauss.MixturePPCA(2, 1).fit(gappy),
        "imputer": lingauss.Imputer().fit(survey(gappy)),
    }


def results_of(model, rows):
    complete = np.nan_to_num(rows, nan=0.5)
    if isinstance(model, lingauss.Calibrator):
        return model.transform(complete[:, :2])
    if isinstance(model, lingauss.Gallery):
        return model.search(complete, k=2)[0]
    if isinstance(model, lingauss.Imputer):
        filled = model.transform(survey(rows))
        return np.c_[filled.drop(columns="answer"), filled.answer == "yes"].astype(float)
    if hasattr(model, "score_matrix"):
        return model.score_matrix(complete, complete, np.arange(len(rows)) // 3)
    return np.c_[model.impute(rows), model.score_samples(rows)]


def record(folder):
    folder.mkdir()
    rows, results = samples()[2][:12], {}
    for name, model in fitted_models().items():
        model.save(folder / f"{name}.safetensors")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        results[name] = results_of(model, rows)
    np.savez(folder / "results.npz", rows=rows, **results)


if __name__ == "__main__":
    record(Path(sys.argv[1]))
