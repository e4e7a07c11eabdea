"""The methods that JointBayesian and Verifier share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np

from .. import _core
from .._bridge import foreign
from .._bridge.arrays import Indices, LabelNumbers, Rows, as_integers
from .._bridge.parameters import flag, one_of, real_number, whole_number
from .._bridge.score_warnings import GatheredWarnings
from .._messages import Message
from .base import Path, Projecting
from .clustering import Clustering
from .gallery import Gallery


def _precision(*arrays: Rows) -> type[np.floating[Any]]:
    return np.float32 if all(array.dtype == np.float32 for array in arrays) else np.float64


@contextmanager
def _naming(table: str, gathered: _core.Warnings) -> Iterator[None]:
    """Says which table the errors and warnings of a `with` block are about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(Message(table, ": ", error)) from None
    gathered.name_table(table)


class Side(NamedTuple):
    """Rows, and for each its set, the samples that it is the average of, and its session."""

    rows: Rows
    labels: Any = None
    counts: Any = None
    sessions: Any = None


class Scoring(Projecting, Clustering):
    """Scores are natural-log likelihood ratios, and higher means "the same source".

    Rows that share a label are one set. Sets come in order of first appearance, and indices count sets.
    Where every input is float32, so are the arithmetic and the scores.
    """

    def score_pairs(self, X1: Any, X2: Any, *, bounded: bool = False) -> Rows:
        """Score row i of `X1` against row i of `X2`. See `score_matrix` for `bounded`."""
        first, second = self._rows(X1), self._rows(X2)
        with GatheredWarnings(self._saved) as gathered:
            scores = _core.score_pairs(self._verifier(bounded), first, second, self._execution(), gathered)
        return scores.astype(_precision(first, second), copy=False)

    def score_matrix(
        self,
        enroll: Any,
        test: Any,
        enroll_labels: Any = None,
        test_labels: Any = None,
        *,
        enroll_counts: Any = None,
        cohort: Any = None,
        cohort_nearest: int = 300,
        enroll_sessions: Any = None,
        test_sessions: Any = None,
        bounded: bool = False,
    ) -> Rows:
        """Score every enrolment set against every test set.

        `enroll_counts` says that each enrolment row is already the average of that many samples.

        `enroll_sessions` and `test_sessions` give each row's recording session. They matter to a verifier with a
        session correlation, which without them takes each set for one session. The two sides never share one.

        With `cohort`, rows of other identities, each score becomes the mean of its two z-scores among each
        side's `cohort_nearest` highest cohort scores. That is no longer a likelihood ratio.

        `bounded` clips the scores to a verifier's `bounds_`.
        """
        enroll, test = self._rows(enroll), self._rows(test)
        precision = _precision(enroll, test)
        if enroll_labels is None and test_labels is None:
            _core.require_score_matrix(len(enroll), len(test), np.dtype(precision).itemsize)
        with GatheredWarnings(self._saved) as gathered:
            first, second = self._sides(
                self._verifier(bounded),
                Side(enroll, enroll_labels, enroll_counts, enroll_sessions),
                Side(test, test_labels, None, test_sessions),
                cohort,
                cohort_nearest,
                gathered,
            )
        _core.require_score_matrix(len(first), len(second), np.dtype(precision).itemsize)
        scores = np.empty((len(first), len(second)), precision)
        _core.score_into(first, second, scores, self._execution())
        return scores

    def score_trials(
        self,
        enroll: Any,
        test: Any,
        trials: Any,
        enroll_labels: Any = None,
        test_labels: Any = None,
        *,
        enroll_counts: Any = None,
        cohort: Any = None,
        cohort_nearest: int = 300,
        enroll_sessions: Any = None,
        test_sessions: Any = None,
        bounded: bool = False,
    ) -> Rows:
        """Score the n x 2 pairs of indices in `trials`. The other arguments are those of `score_matrix`."""
        pairs = as_integers("trials", trials)
        if pairs.size and (pairs.ndim != 2 or pairs.shape[1] != 2):
            raise ValueError(f"trials has the shape {pairs.shape}; it must be n x 2")
        enroll, test = self._rows(enroll), self._rows(test)
        with GatheredWarnings(self._saved) as gathered:
            first, second = self._sides(
                self._verifier(bounded),
                Side(enroll, enroll_labels, enroll_counts, enroll_sessions),
                Side(test, test_labels, None, test_sessions),
                cohort,
                cohort_nearest,
                gathered,
            )
        scores = _core.score_trials(first, second, pairs.reshape(-1, 2), self._execution())
        return scores.astype(_precision(enroll, test), copy=False)

    def gallery(
        self,
        X: Any = None,
        labels: Any = None,
        *,
        sessions: Any = None,
        cohort: Any = None,
        cohort_nearest: int = 300,
    ) -> Gallery:
        """Enrol identities, to verify and search against. Without `labels`, each row is named by its number.

        `sessions` and `cohort` are as in `score_matrix`. The cohort is prepared once, and saved with the gallery.
        """
        if X is None and sessions is not None:
            raise ValueError("sessions were given, but no rows")
        gallery = Gallery(self)
        with GatheredWarnings(self._saved) as gathered:
            if X is not None:
                gallery._add_many(range(len(X)) if labels is None else labels, sessions, X, gathered)
        with GatheredWarnings(self._saved) as gathered:
            if cohort is not None:
                nearest = whole_number("cohort_nearest", cohort_nearest, 2)
                gallery._core.normalize_against(self._rows(cohort), nearest, self._execution(), gathered)
                gathered.name_table("cohort")
        return gallery

    def search(
        self, gallery: Any, probes: Any, k: int = 10, gallery_labels: Any = None
    ) -> tuple[Rows, Indices]:
        """Return the scores and indices of each probe's `k` best matches, best first.

        The index -1 means nobody: a row with nothing observed matches no other. Without labels, a large
        gallery is searched block by block, and never held.
        """
        gallery, probes = self._rows(gallery), self._rows(probes)
        precision = _precision(gallery, probes)
        k, verifier, execution = whole_number("k", k, 1), self._verifier(), self._execution()
        with GatheredWarnings(self._saved) as gathered:
            unknown = self._sets(verifier, "probes", Side(probes), precision, gathered)
            if gallery_labels is None:
                with _naming("gallery", gathered):
                    matches = _core.search_rows(gallery, unknown, k, execution, gathered)
            else:
                known = self._sets(verifier, "gallery", Side(gallery, gallery_labels), precision, gathered)
                matches = _core.search(known, unknown, k, execution)
        return matches.scores.astype(precision), matches.indices.copy()

    def embed(
        self, X: Any, side: str, labels: Any = None, other_count: int = 1, *, compact: bool = False
    ) -> Rows:
        """Return vectors whose inner product with those of the other side is the score before its soft tails.

        `side` is "enroll" or "test", and `other_count` is the size of the sets on the other side. Rows must
        be complete. Enrolment sets may be of mixed sizes. `compact`, given on both sides, halves the width
        where each side's sets are of one size.
        """
        is_test = one_of("side", side, {"enroll": False, "test": True})
        rows = self._rows(X)
        with GatheredWarnings(self._saved) as gathered:
            sets = self._sets(self._verifier(), "X", Side(rows, labels), _precision(rows), gathered)
        return _core.embed(
            sets, is_test, whole_number("other_count", other_count, 1), flag("compact", compact)
        )

    def adapt(
        self, X: Any, *, within_share: float | str = "auto", between_share: float | str = "auto"
    ) -> Self:
        """Return a new estimator for the domain of the unlabelled rows `X`.

        The mean moves toward theirs, and the within covariance grows along any new channel that they show.

        A number for either share gives Kaldi's adaptation, with its 0.3 or 0.7 for the other: the mean becomes
        theirs, and all the variance that they show beyond the model's is shared out between the two covariances.
        """
        within, between = (
            None if isinstance(share, str) and share == "auto" else real_number(name, share, 0, np.inf)
            for name, share in (("within_share", within_share), ("between_share", between_share))
        )
        adapted = self._saved.verifier().adapt(
            _core.Dataset(self._rows(X)), within, between, self._execution()
        )
        return self._derived(adapted.model if self._kind == "JointBayesian" else adapted)

    def export(self, format: str, directory: Path) -> None:
        """Write the model for "kaldi" or "pyannote", and print what else it takes to get the same scores."""
        for note in foreign.export(self._saved.verifier(), format, directory):
            print(note, file=sys.stderr)

    def transform(self, X: Any) -> Rows:
        """Map rows into the basis where the within covariance is I and the between covariance diagonal."""
        return self._saved.verifier().transform(self._rows(X), self._execution())

    @property
    def between_variances_(self) -> Rows:
        """The between-identity variance in each column of `transform`, in descending order."""
        return self._saved.verifier().model.between_variances

    @property
    def _n_features_out(self) -> int:
        return self._saved.verifier().model.directions

    def _verifier(self, bounded: bool = False) -> _core.Verifier:
        verifier = self._saved.verifier()
        return verifier.bounded() if flag("bounded", bounded) else verifier

    def _sets(
        self, verifier: _core.Verifier, name: str, side: Side, precision: type, gathered: _core.Warnings
    ) -> _core.Sets:
        sets = _core.SetBuilder(verifier, precision is np.float32)
        rows, counts, execution = side.rows, side.counts, self._execution()
        with _naming(name, gathered):
            numbers = None if side.labels is None else LabelNumbers()(side.labels)
            sessions = None if side.sessions is None else LabelNumbers()(side.sessions)
            if counts is not None:
                counts = as_integers(
                    "enroll_counts", np.full(len(rows), counts) if np.ndim(counts) == 0 else counts
                )
            for what, values in (("labels", numbers), ("counts", counts), ("sessions", sessions)):
                if values is not None and values.shape != (len(rows),):
                    raise ValueError(f"there are {len(rows)} rows but {values.size} {what}")
            sets.add(rows, numbers, sessions, counts, execution, gathered)
        return sets.finish(execution)

    def _sides(
        self,
        verifier: _core.Verifier,
        enroll: Side,
        test: Side,
        cohort: Any,
        nearest: int,
        gathered: _core.Warnings,
    ) -> tuple[_core.Sets, _core.Sets]:
        precision = _precision(enroll.rows, test.rows)
        first = self._sets(verifier, "enroll", enroll, precision, gathered)
        is_same = all(ours is theirs for ours, theirs in zip(enroll, test, strict=True))
        second = first if is_same else self._sets(verifier, "test", test, precision, gathered)
        if cohort is not None:
            members = self._sets(verifier, "cohort", Side(self._rows(cohort)), precision, gathered)
            for side in {first, second}:
                side.normalize_against(members, whole_number("cohort_nearest", nearest, 2), self._execution())
        return first, second
