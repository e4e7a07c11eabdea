"""Fits with no options, on the shapes and gaps where tuning and EM cost most, beside a peer or a floor."""

from functools import partial
from pathlib import Path

import numpy as np
from floors import floor
from harness import benchmark, best_time, report
from sklearn import decomposition
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from lingauss import PPCA, BayesianPCA, FactorAnalysis, JointBayesian, Verifier

GAPS = 0.05
#: The shape of a few thousand face embeddings.
FACES = {"rows": 2200, "columns": 128, "identities": 264}


def embeddings(rows: int, columns: int, identities: int) -> tuple[np.ndarray, np.ndarray]:
    """Identities of uneven sizes that overlap, with spectra that fall and have no clear rank."""
    random = np.random.default_rng(0)
    shares = random.lognormal(sigma=0.7, size=identities)
    y = np.repeat(np.arange(identities), 2 + random.multinomial(rows - 2 * identities, shares / shares.sum()))

    def draw(count: int, largest: float) -> np.ndarray:
        rotation = np.linalg.qr(random.normal(size=(columns, columns)))[0]
        return random.normal(size=(count, columns)) * largest / np.arange(1, columns + 1) ** 0.6 @ rotation

    return draw(identities, 0.5)[y] + draw(rows, 1), y


def with_gaps(X: np.ndarray) -> np.ndarray:
    return np.where(np.random.default_rng(1).random(X.shape) < GAPS, np.nan, X)


@benchmark("default-verifier")
def default_verifier(_: Path) -> None:
    # The peer tunes one of the verifier's choices, on as many folds.
    grid = {"shrinkage": [0.03, 0.1, 0.3, 0.7, 0.95]}
    peer = GridSearchCV(LinearDiscriminantAnalysis(solver="lsqr"), grid, cv=StratifiedKFold(5))
    for rows, columns, identities in ((1451, 512, 30), (300, 1024, 30)):
        X, y = embeddings(rows, columns, identities)
        ours, model = best_time(partial(Verifier().fit, X, y))
        theirs = best_time(partial(peer.fit, X, y), 1)[0]
        eigen = best_time(partial(np.linalg.eigh, np.cov(X.T)))[0]
        note = f"as long as {ours / eigen:.0f} eigendecompositions; held-out EER {model.selection_.eer:.1%}"
        work = f"`Verifier()`, {rows:,} × {columns:,}, {identities} identities"
        report(work, ours, "scikit-learn's LDA, with a search of five shrinkages", theirs, note)


@benchmark("default-gaps")
def default_gaps(_: Path) -> None:
    X, y = embeddings(**FACES)
    holed = with_gaps(X)
    # Users of the peers must fill the gaps first. Three rounds are fewer than its default of ten.
    filling, filled = best_time(partial(IterativeImputer(max_iter=3, tol=0).fit_transform, holed), 1)
    peers = {
        Verifier: LinearDiscriminantAnalysis(solver="eigen", shrinkage="auto"),
        JointBayesian: LinearDiscriminantAnalysis(solver="eigen"),
        PPCA: decomposition.PCA("mle"),
        FactorAnalysis: decomposition.FactorAnalysis(20),
        BayesianPCA: decomposition.PCA("mle"),
    }
    for estimator, peer in peers.items():
        ours, model = best_time(partial(estimator().fit, holed, y))
        complete = best_time(partial(estimator().fit, X, y))[0]
        theirs = filling + best_time(partial(peer.fit, filled, y), 1)[0]
        work = f"`{estimator.__name__}()`, {len(X):,} × {X.shape[1]}, {GAPS:.0%} gaps"
        note = f"{complete:.2g} s without gaps; the last fit took {model.n_iter_} steps"
        # Each of those steps needs at least the scatter of the filled rows.
        least = floor(model.n_iter_ * X.size * X.shape[1] / 2)
        report(
            work, ours, f"IterativeImputer, then scikit-learn's {type(peer).__name__}", theirs, note, least
        )
