"""Enrolled identities."""

import pathlib
import tempfile
import threading
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._bridge.arrays import Indices, LabelNumbers, Rows
from .._bridge.parameters import real_number, whole_number
from .._bridge.score_warnings import GatheredWarnings
from .base import Estimator, Path, estimator_of

Label = str | int

# The C++ gallery has text for labels. This mark, which no archive or list can hold, sets 7 apart from "7".
_NUMBER_MARK = "\0"


def _encode(label: Any) -> str:
    if type(label) is int:  # The commonest kind, and there may be millions.
        return f"{_NUMBER_MARK}{label}"
    if isinstance(label, str) and not label.startswith(_NUMBER_MARK):
        return label
    if isinstance(label, int | np.integer) or (isinstance(label, float | np.floating) and label % 1 == 0):
        return f"{_NUMBER_MARK}{int(label)}"
    raise ValueError(f"the label {label!r} is neither text nor a whole number")


def _decode(text: str) -> Label:
    return int(text[1:]) if text.startswith(_NUMBER_MARK) else text


def _session_names(sessions: Any, n_rows: int) -> list[str]:
    """As text, so that a later addition can name a session again. 7, 7.0 and "7" are one."""
    if sessions is None:
        return []
    distinct = LabelNumbers()
    numbers = distinct([sessions] * n_rows if np.ndim(sessions) == 0 else sessions)
    if len(numbers) != n_rows:
        raise ValueError(f"there are {n_rows} rows but {len(numbers)} sessions")
    names = [
        str(int(each) if isinstance(each, float) and each % 1 == 0 else each) for each in distinct.numbers
    ]
    return [names[number] for number in numbers.tolist()]


class Gallery:
    """Identities to verify and search against, tied to one model. Make one with the model's `gallery`.

    Each identity is kept as its statistics, so adding a sample needs none of the earlier ones. Labels are
    text or whole numbers. The first rows added set the precision.
    """

    def __init__(self, model: Estimator) -> None:
        # A copy, since fitting the caller's estimator again must not change this one.
        self._model = model._derived(model._model)
        self._core = _core.Gallery(model._saved.verifier())
        self._lock = threading.Lock()

    def add(self, label: Label, rows: Any, *, sessions: Any = None) -> None:
        """Add one or more samples of a new or known identity.

        `sessions` is their recording session, or one for each row. An identity's rows without one share a session.
        """
        rows = self._rows(rows)
        with GatheredWarnings(self._model._saved) as gathered:
            self._add([_encode(label)] * len(rows), sessions, rows, gathered)

    def add_many(self, labels: Iterable[Label], rows: Any, *, sessions: Any = None) -> None:
        """Add rows, each with its own label."""
        with GatheredWarnings(self._model._saved) as gathered:
            self._add_many(labels, sessions, rows, gathered)

    def remove(self, label: Label) -> None:
        """Forget an identity."""
        with self._lock:
            self._core.remove(self._known(label))

    def verify(self, label: Label, rows: Any, *, sessions: Any = None) -> float:
        """Score `rows`, as one set, against an identity. They share no session with it."""
        rows = self._rows(rows)
        numbers = None if np.ndim(sessions) == 0 else LabelNumbers()(sessions)
        with GatheredWarnings(self._model._saved) as gathered, self._lock:
            return self._core.verify(self._known(label), rows, numbers, self._model._execution(), gathered)

    def search(
        self, probes: Any, k: int = 10, threshold: float | None = None
    ) -> tuple[Rows, NDArray[np.object_]]:
        """Return the scores and labels of each probe's `k` best identities, best first.

        A match that scores under `threshold` has the label None. If the first has, the probe is nobody we know.
        A probe or an identity with nothing observed matches nobody, whatever the threshold.
        """
        floor = None if threshold is None else real_number("threshold", threshold, -np.inf, np.inf)
        with GatheredWarnings(self._model._saved) as gathered, self._lock:
            matches = self._core.search(
                self._rows(probes), whole_number("k", k, 1), floor, self._model._execution(), gathered
            )
            found, places = np.unique(matches.indices, return_inverse=True)
            labels = np.array(
                [None if i < 0 else _decode(self._core.label(i)) for i in found.tolist()], dtype=object
            )
            scores: Rows = matches.scores.astype(np.float32 if self._core.float32 else np.float64)
        return scores, labels[places].reshape(scores.shape)

    def save(self, path: Path) -> None:
        """Write the gallery with its model, for `Gallery.load`, `lingauss.load` and `lingauss search`."""
        with self._lock:
            _core.save_gallery(self._core, path, self._model._saved.columns)

    @classmethod
    def load(cls, path: Path, model: Estimator | None = None) -> Self:
        """Read a saved gallery. `model` may differ from its own in calibration alone, and then gives the scores."""
        core, columns = _core.load_gallery(path, None if model is None else model._saved.verifier())
        gallery = cls(model or estimator_of(_core.SavedModel(core.verifier, columns=columns)))
        gallery._core = core
        return gallery

    @property
    def labels(self) -> list[Label]:
        """The enrolled identities."""
        with self._lock:
            return [_decode(text) for text in self._core.labels]

    def __len__(self) -> int:
        with self._lock:
            return len(self._core)

    def __contains__(self, label: Label) -> bool:
        with self._lock:
            return _encode(label) in self._core

    def __getstate__(self) -> tuple[Estimator, bytes]:
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := pathlib.Path(folder, "gallery"))
            return self._model, path.read_bytes()

    def __setstate__(self, state: tuple[Estimator, bytes]) -> None:
        model, content = state
        with tempfile.TemporaryDirectory() as folder:
            (path := pathlib.Path(folder, "gallery")).write_bytes(content)
            vars(self).update(vars(self.load(path, model)))

    def _rows(self, rows: Any) -> Rows:
        return self._model._one_set(rows)

    def _add_many(self, labels: Iterable[Label], sessions: Any, rows: Any, gathered: _core.Warnings) -> None:
        if type(labels) is np.ndarray and labels.ndim == 1 and labels.dtype.kind in "iuU":
            labels = labels.tolist()  # Python's own values are several times quicker to encode.
        self._add(list(map(_encode, labels)), sessions, self._rows(rows), gathered)

    def _add(self, labels: list[str], sessions: Any, rows: Rows, gathered: _core.Warnings) -> None:
        names = _session_names(sessions, len(rows))
        with self._lock:
            self._core.add(labels, names, rows, self._model._execution(), gathered)

    def _name_speakers(
        self, verifier: _core.Verifier, rows: Rows, speakers: Indices, execution: _core.Execution
    ) -> NDArray[np.object_]:
        with self._lock:
            numbers, names = _core.name_speakers(verifier, self._core, rows, speakers, execution)
        return np.array(list(map(_decode, names)), dtype=object)[numbers]

    def _known(self, label: Label) -> str:
        if _encode(label) not in self._core:
            raise ValueError(f"the gallery has no identity {label!r}")
        return _encode(label)
