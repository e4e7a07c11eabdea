"""R and Python compute the same numbers and load each other's files. `./check r` installs the package and runs this."""

import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import lingauss
from lingauss import metrics
from lingauss.cli import run

ROOT = Path(__file__).parents[2]

_PRELUDE = """
library(lingauss)
read <- function(name) read.csv(paste0(name, ".csv"), check.names = FALSE, encoding = "UTF-8")
numbers <- function(name) readBin(name, "double", 1e7)
give <- function(...) writeBin(as.double(unlist(lapply(list(...), t))), "given")
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_r(code, **tables):
    """Each table is there to `read`. The result is all that the code would `give`, row by row."""
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    Path("script.R").write_text(_PRELUDE + code, "utf-8")
    done = subprocess.run(["Rscript", "script.R"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return np.fromfile("given") if Path("given").exists() else None


def assert_agree(from_r, *from_python):
    expected = np.concatenate([np.ravel(np.asarray(part, float)) for part in from_python])
    assert_allclose(from_r, expected, rtol=1e-9, atol=1e-9)


def frame_of(values):
    """Rounded, so that both languages read the same numbers from its text."""
    return pd.DataFrame(np.round(values * 1024) / 1024, columns=[f"µ {j}" for j in range(values.shape[1])])


def gappy_table():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 2)) @ random.normal(size=(2, 8)) + 0.5 * random.normal(size=(300, 8))
    return frame_of(np.where(random.random(X.shape) < 0.15, np.nan, X))


def identities(columns=12):
    random = np.random.default_rng(1)
    labels = np.repeat(np.arange(100), 6)
    sessions = np.arange(600) // 2
    X = 1.5 * random.normal(size=(100, columns))[labels] + random.normal(size=(300, columns))[sessions]
    return frame_of(X + random.normal(size=X.shape)), pd.DataFrame({"label": labels, "session": sessions})


@pytest.mark.parametrize(
    ("estimator", "call"),
    [
        (lingauss.PPCA(), "fit_ppca(x)"),
        (
            lingauss.PPCA(2, detection_limit=[np.nan] * 7 + [0]),
            "fit_ppca(x, 2, detection_limit = c(rep(NA, 7), 0))",
        ),
        (lingauss.FactorAnalysis(2, rotation="promax"), "fit_fa(x, 2, rotation = 'promax')"),
        (lingauss.BayesianPCA(standardize=True), "fit_bpca(x, standardize = TRUE)"),
        (
            lingauss.MixturePPCA(2, 1, random_state=3),
            "fit_mixture(x, n_clusters = 2, n_components = 1, random_state = 3)",
        ),
        (lingauss.Imputer(), "fit_imputer(x)"),
    ],
)
@pytest.mark.filterwarnings("ignore:Values lie below the detection limit")
def test_models_of_tables_agree(estimator, call):
    X = gappy_table()
    estimator.fit(X).save("python")
    given = run_r(
        f"""x <- read("x"); save_model(model <- {call}, "r")
        for_both <- lapply(list(model, load_model("python")), impute, x, return_std = TRUE)
        do.call(give, unlist(for_both, recursive = FALSE))""",
        x=X,
    )
    filled, from_r = estimator.impute(X, return_std=True), lingauss.load("r")
    assert_agree(given, *filled, *filled)
    assert_agree(np.ravel(from_r.impute(X)), filled[0])
    # The options that R recorded give the same fit again.
    assert_agree(np.ravel(clone(from_r).fit(X).impute(X)), filled[0])


def test_categories_agree():
    X = gappy_table().iloc[:, :4].copy()
    first, second, third = (X.iloc[:, j] for j in range(3))
    X["text"] = np.where(first > 0, "größer", "2.0")
    X["flag"] = pd.array(second > 0, "boolean")
    X["code"] = np.where(third > 0, 100000, 2.5)
    X.loc[::7, "text"], X.loc[1::7, "flag"], X.loc[2::7, "code"] = None, None, None
    X["name"], X["date"] = [f"row{i}" for i in range(300)], ["2020-01-02", "2020-01-03"] * 150
    # On each side of the rule for what is a category.
    X["most"], X["too many"] = ([f"c{i % count}" for i in range(300)] for count in (50, 51))
    imputer = lingauss.Imputer(categorical=["code"]).fit(X)
    imputer.save("python")
    run_r(
        """x <- read("x"); x$flag <- as.logical(x$flag); x$text <- factor(x$text)
        save_model(model <- fit_imputer(x, categorical = "code"), "r")
        write.csv(impute(model, x), "own.csv", row.names = FALSE)
        write.csv(impute(load_model("python"), x), "loaded.csv", row.names = FALSE)""",
        x=X,
    )
    expected = imputer.transform(X)
    for found in (pd.read_csv("own.csv"), pd.read_csv("loaded.csv"), lingauss.load("r").transform(X)):
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-9, atol=1e-9)


def awkward_table():
    X = gappy_table().iloc[:, :3].set_axis(list("abc"), axis=1)
    rows = np.arange(len(X))
    return X.assign(
        site=np.where(rows % 9 == 0, "", np.where(X.a > 0, "north", "south")),
        lab=np.where(rows % 40 == 0, "West", np.where(X.b > 0, "west", "east")),
        note=[f"seen by {row}" * bool(row % 5) for row in rows],
        day=[f"{1 + row % 28}.3.2024" for row in rows],
    )


def said_by_each_host(capsys, train, new):
    """The fills and the messages of Python, R and the command line, which each read the same two files."""
    train.to_csv("train.csv", index=False)
    new.to_csv("new.csv", index=False)

    def read(path):
        return pd.read_csv(path, keep_default_na=False, na_values=dict.fromkeys("abc", [""]))

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            lingauss.Imputer().fit(read("train.csv")).transform(read("new.csv")).to_csv(
                "python.csv", index=False
            )
        except ValueError as error:
            warnings.warn(str(error), stacklevel=1)
    run_r(
        """said <- character(); say <- function(condition) said <<- c(said, conditionMessage(condition))
        tryCatch(withCallingHandlers(
          write.csv(impute(fit_imputer(read("train")), read("new")), "r.csv", row.names = FALSE),
          warning = function(condition) { say(condition); invokeRestart("muffleWarning") }
        ), error = say)
        writeLines(said, "said")"""
    )
    if run(["fit", "imputer", "train.csv", "-o", "model"]) == 0:
        assert run(["impute", "model", "new.csv", "-o", "command.csv"]) == 0
    return (
        [str(one.message) for one in caught],
        Path("said").read_text().splitlines(),
        capsys.readouterr().err,
    )


def test_one_table_gives_the_same_fills_and_warnings_in_each_host(capsys):
    train = awkward_table()
    new = train.copy()
    new.loc[3, "site"], new.loc[5, ["a", "b", "c"]] = "abroad", [np.nan, 4000, 0]
    python, r, command = said_by_each_host(capsys, train, new)
    wanted = [
        "column 'note' has 240 different texts, too many for categories, so its gaps stay",
        "column 'lab' holds both 'West' and",
        "column 'site' holds 'abroad', a category that the fit did not see",
        "column 'b' holds 4000, which lies far outside the training values",
    ]
    assert [message.replace("row 5,", "row 6,") for message in python] == r
    assert len(r) == command.count("warning:") == len(wanted)
    assert all(
        words in message and words in " ".join(command.split())
        for words, message in zip(wanted, r, strict=True)
    )
    filled = pd.read_csv("python.csv")
    assert filled.drop(columns="note").notna().all(axis=None)
    pd.testing.assert_frame_equal(pd.read_csv("r.csv"), filled, rtol=1e-9, atol=1e-9)
    pd.testing.assert_frame_equal(pd.read_csv("command.csv"), filled, rtol=1e-5, atol=1e-5)


def test_a_word_among_ratings_stops_each_host(capsys):
    table = awkward_table()[["a", "b", "c"]].assign(rating=["1", "2", "4", "5", "n.d."] * 60)
    python, r, command = said_by_each_host(capsys, table, table)
    assert all("column 'rating'" in said and "'n.d.'" in said for said in (*python, *r, command))
    assert len(python) == len(r) == 1 and not list(Path().glob("[prc]*.csv"))


def test_a_model_from_the_command_line_keeps_its_code_for_a_gap():
    X = gappy_table()
    X.fillna(-999).to_csv("x.csv", index=False)
    command = ["fit", "ppca", "x.csv", "--missing", "-999", "-o", "model"]
    subprocess.run([sys.executable, "-m", "lingauss", *command], check=True)
    assert_agree(run_r('give(impute(load_model("model"), read("x")))'), lingauss.load("model").impute(X))


@pytest.mark.parametrize("is_tuned", [False, True])
@pytest.mark.filterwarnings("ignore:This model's session correlation is 0")
def test_scores_agree(is_tuned):
    X, keys = identities()
    X.iloc[1, 2] = np.nan
    if is_tuned:
        model = lingauss.Verifier().fit(X, keys.label, sessions=keys.session)
        call = "fit_verifier(x, keys$label, sessions = keys$session)"
    else:
        model, call = lingauss.JointBayesian().fit(X, keys.label), "fit_joint_bayesian(x, keys$label)"
    model.save("python")
    given = run_r(
        f"""x <- read("x"); keys <- read("keys"); save_model(model <- {call}, "r")
        a <- x[1:15, ]; b <- x[16:30, ]
        give(
          score_pairs(model, a, b), score_pairs(load_model("python"), a, b),
          score_matrix(model, a, b, keys$label[1:15], enroll_sessions = keys$session[1:15]),
          score_matrix(model, a, b, cohort = x[101:200, ], cohort_nearest = 20)
        )""",
        x=X,
        keys=keys,
    )
    a, b = X[:15], X[15:30]
    pairs = model.score_pairs(a, b)
    sets = model.score_matrix(a, b, keys.label[:15], enroll_sessions=keys.session[:15])
    assert_agree(given, pairs, pairs, sets, model.score_matrix(a, b, cohort=X[100:200], cohort_nearest=20))
    assert_agree(lingauss.load("r").score_pairs(a, b), pairs)


def test_explanations_agree():
    X, keys = identities()
    verifier = lingauss.Verifier().fit(X, keys.label)
    verifier.save("python")
    names = ["score", "bounded_score", "similarity", "typicality", "contributions", "enroll_homogeneity"]
    given = run_r(
        f"""x <- read("x")
        do.call(give, explain(load_model("python"), x[1:3, ], x[4:5, ])[c{tuple(names)}])""",
        x=X,
    )
    explained = verifier.explain(X[:3], X[3:5])
    assert_agree(given, *(getattr(explained, name) for name in names))


def test_evaluations_and_calibrators_agree():
    random = np.random.default_rng(2)
    groups = random.integers(30, size=(3000, 2))
    groups[::3, 1] = groups[::3, 0]
    is_target = groups[:, 0] == groups[:, 1]
    scores = np.round(1024 * random.normal(4 * is_target - 2, 2)) / 1024
    calibrator = lingauss.Calibrator().fit(scores, is_target)
    calibrator.save("python")
    given = run_r(
        """x <- read("x")
        found <- evaluate(x$score, x$a == x$b, p_target = 0.05, groups = x[c("a", "b")])
        figures <- unlist(found[c("eer", "min_dcf", "act_dcf", "cllr", "min_cllr", "bounds", "misleading")])
        give(figures, confint(found, "cllr", 0.9), predict(load_model("python"), x$score))""",
        x=pd.DataFrame({"score": scores, "a": groups[:, 0], "b": groups[:, 1]}),
    )
    found = metrics.evaluate(scores, is_target, 0.05, groups=groups)
    figures = (
        found.eer,
        found.min_dcf,
        found.act_dcf,
        found.cllr,
        found.min_cllr,
        *found.bounds,
        *found.misleading,
    )
    assert_agree(given, figures, found.interval("cllr", 0.9), calibrator.transform(scores))


def test_a_calibrator_finds_its_columns_by_name():
    random, is_target = np.random.default_rng(3), np.arange(400) % 2 == 0
    table = pd.DataFrame(
        np.round(64 * random.normal(size=(400, 4))) / 64, columns=["plda", "cosine", "a", "b"]
    )
    table["plda"] += 2 * is_target
    sides = table[["plda", "cosine"]], table[["a", "b"]]
    calibrator = lingauss.Calibrator().fit(sides[0], is_target, sides[1])
    calibrator.save("python")
    given = run_r('x <- rev(read("x"))\ngive(predict(load_model("python"), x, x))', x=table)
    assert_agree(given, calibrator.transform(*sides))


def test_r_opens_every_kept_model():
    paths = [path for path in sorted(ROOT.glob("tests/models/*.safetensors")) if "gallery" not in path.name]
    loads = "".join(f"models <- c(models, list(print(summary(load_model('{path}')))))\n" for path in paths)
    given = run_r(f"models <- list()\n{loads}give(length(models))")
    assert given == len(paths) > 0


def test_the_manual_and_the_help_pages_run():
    blocks = re.findall(
        r"^```r\n(.*?)^```", (ROOT / "docs/guide/r.md").read_text("utf-8"), re.DOTALL | re.MULTILINE
    )
    assert blocks
    examples = """for (page in names(tools::Rd_db("lingauss"))) {
      unlink("example.R"); tools::Rd2ex(tools::Rd_db("lingauss")[[page]], "example.R")
      if (file.exists("example.R")) source("example.R", print.eval = TRUE)
    }"""
    run_r("\n".join([*blocks, examples]))
