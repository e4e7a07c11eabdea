"""Which of a table's columns are the features, the keys and the labels."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .limits import MAX_COLUMNS
from .options import ReadOptions


@dataclass(frozen=True)
class Layout:
    #: The file's columns in its order, then the unmeasured ones that it lacks. Row names have the name "".
    names: tuple[str, ...]
    #: The position in `names` of each column of a block's values.
    features: tuple[int, ...]
    #: The columns of a block's values that are read from the file; the rest are all gaps.
    measured: tuple[int, ...]
    #: As the model spells them, if there is one. None without a header.
    feature_names: list[str] | None
    key: int | None = None
    label: int | None = None
    #: Without a header, `names` are the columns' numbers from 1.
    has_header: bool = True
    #: A Parquet file's types, by column name.
    types: Mapping[str, str] = field(default_factory=dict)

    @property
    def measured_positions(self) -> list[int]:
        return [self.features[column] for column in self.measured]


def first_few(names: Sequence[str]) -> str:
    rest = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(repr(name[:60]) for name in names[:8]) + rest


def check_width(path: str, width: int, limit: int = MAX_COLUMNS) -> None:
    if width > limit:
        raise ValueError(f"{path} has {width:,} columns; the limit for its format is {limit:,}")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


class _Columns:
    """Finds a table's columns by name."""

    def __init__(self, path: str, names: Sequence[str], has_header: bool) -> None:
        self._path, self._names, self._has_header = path, names, has_header
        self._counts = Counter(names)
        self.positions = {name: position for position, name in enumerate(names)}

    def allow_other_case(self, wanted: Sequence[str]) -> None:
        """With a warning, since Co and CO are not the same thing."""
        absent = {name for name in wanted if name not in self.positions}
        spare = set(self._names).difference(wanted) if absent else set()
        spellings = Counter(map(_folded, [*spare, *absent]))
        by_folded = {_folded(name): name for name in spare}
        matched = sorted(
            name for name in absent if _folded(name) in by_folded and spellings[_folded(name)] == 2
        )
        found = [by_folded[_folded(name)] for name in matched]
        for name, spelling in zip(matched, found, strict=True):
            self.positions[name], self._counts[name] = self.positions[spelling], self._counts[spelling]
        if matched:
            warnings.warn(f"{self._path}: taking {first_few(found)} for {first_few(matched)}", stacklevel=1)

    def require(self, wanted: Sequence[str], who_wants: str) -> None:
        if absent := [name for name in wanted if name not in self.positions]:
            present = first_few(self._names) if self._has_header else "numbered from 1"
            raise ValueError(
                f"{self._path} has no column {first_few(absent)}, which {who_wants}. "
                f"Its columns are {present}"
            )

    def find(self, name: str) -> int:
        if self._counts[name] > 1:
            raise ValueError(f"{self._path} has {self._counts[name]} columns named {name!r}; rename them")
        return self.positions[name]

    def find_for_flag(self, name: str | None, flag: str) -> int | None:
        if name is None:
            return None
        self.require([name], f"{flag} names")
        return self.find(name)


def choose_columns(
    path: str, names: Sequence[str], options: ReadOptions, *, has_header: bool, row_names: int | None
) -> Layout:
    columns = _Columns(path, names, has_header)
    unmeasured = set(options.unmeasured)
    flagged = [name for name in (options.key_column, options.label_column) if name is not None]
    columns.allow_other_case([*flagged, *options.ignore_columns, *(options.columns or ())])
    key = (
        row_names if options.key_column is None else columns.find_for_flag(options.key_column, "--key-column")
    )
    label = columns.find_for_flag(options.label_column, "--label-column")
    all_names = list(names)

    if options.columns is not None and has_header:
        wanted = list(options.columns)
        needed = [name for name in wanted if name not in unmeasured]
        columns.require(needed, "the model needs (--unmeasured takes a column as all gaps)")
        for name in wanted:
            if name not in columns.positions:
                columns.positions[name] = len(all_names)
                all_names.append(name)
        features = [columns.find(name) for name in wanted]
    else:
        columns.require(options.ignore_columns, "--ignore-columns names")
        ignored = {names[columns.positions[name]] for name in options.ignore_columns}
        features = [
            position
            for position, name in enumerate(names)
            if position not in (key, label, row_names) and name not in ignored
        ]
        for position in features:
            if not names[position]:
                raise ValueError(f"{path}: column {position + 1} has cells but no name in the header")
            columns.find(names[position])
        wanted = [names[position] for position in features]
        if options.columns is not None and len(options.columns) == len(wanted):
            wanted = list(options.columns)
    if not features:
        raise ValueError(f"{path} has no columns of measurements")
    check_unmeasured(path, wanted, options)
    measured = tuple(column for column, name in enumerate(wanted) if name not in unmeasured)
    return Layout(
        tuple(all_names), tuple(features), measured, wanted if has_header else None, key, label, has_header
    )


def check_unmeasured(path: str, features: Sequence[str], options: ReadOptions) -> None:
    if unknown := sorted(set(options.unmeasured) - set(features)):
        raise ValueError(f"{path}: --unmeasured names {first_few(unknown)}, not among the columns in use")
