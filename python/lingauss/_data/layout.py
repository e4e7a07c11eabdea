"""Which of a table's columns are the features, the keys and the labels."""

import fnmatch
import warnings
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._bridge.spellings import folded
from .limits import MAX_COLUMNS
from .options import ReadOptions
from .origin import Origin


@dataclass(frozen=True)
class Annotations:
    """The columns of a transposed file that are not samples, by their positions in it."""

    #: The column of the features' names, if there is one.
    names_at: int | None
    #: Each has a cell for every one of the layout's names that the file has.
    columns: Mapping[int, list[str]]


@dataclass(frozen=True)
class ParquetSchema:
    """What a Parquet output needs of a Parquet input to keep its types and its index."""

    #: Arrow's fields, by the layout's names.
    fields: Mapping[str, Any]
    #: pandas' own description, whose index columns are all among `fields`.
    pandas: Mapping[str, Any] | None
    metadata: Mapping[bytes, bytes]
    #: Each column of vectors, with the names of its elements.
    vectors: Sequence[tuple[Any, list[str]]]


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
    annotations: Annotations | None = None
    schema: ParquetSchema | None = None
    origin: Origin | None = None
    #: Of genotypes, as in `ReadOptions`.
    alleles: Mapping[str, str] | None = None

    @property
    def measured_positions(self) -> list[int]:
        return [self.features[column] for column in self.measured]

    def with_features(self, columns: Sequence[int]) -> "Layout":
        """For blocks that keep only these columns of their values, in this order."""
        measured = set(self.measured)
        return replace(
            self,
            features=tuple(self.features[column] for column in columns),
            measured=tuple(new for new, column in enumerate(columns) if column in measured),
            feature_names=self.feature_names and [self.feature_names[column] for column in columns],
        )


def first_few(names: Sequence[str]) -> str:
    rest = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(repr(name[:60]) for name in names[:8]) + rest


def check_width(path: str, width: int, limit: int = MAX_COLUMNS) -> None:
    if width > limit:
        raise ValueError(f"{path} has {width:,} columns; the limit for its format is {limit:,}")


class _Columns:
    """Finds a table's columns by name."""

    def __init__(self, path: str, names: Sequence[str], has_header: bool, transposed: bool = False) -> None:
        self._path, self._names, self._has_header = path, names, has_header
        self._noun = "row" if transposed else "column"
        self._counts = Counter(names)
        self.positions = {name: position for position, name in enumerate(names)}

    def allow_other_case(self, wanted: Sequence[str], taken: Sequence[str] = ()) -> None:
        """With a warning, since Co and CO are not the same thing. The names in `taken` stand for themselves."""
        absent = {name for name in wanted if name not in self.positions}
        spare = set(self._names).difference(wanted, taken) if absent else set()
        spellings = Counter(map(folded, [*spare, *absent]))
        by_folded = {folded(name): name for name in spare}
        matched = sorted(
            name for name in absent if folded(name) in by_folded and spellings[folded(name)] == 2
        )
        found = [by_folded[folded(name)] for name in matched]
        for name, spelling in zip(matched, found, strict=True):
            self.positions[name], self._counts[name] = self.positions[spelling], self._counts[spelling]
        if matched:
            warnings.warn(f"{self._path}: taking {first_few(found)} for {first_few(matched)}", stacklevel=1)

    def require(self, wanted: Sequence[str], who_wants: str) -> None:
        if absent := [name for name in wanted if name not in self.positions]:
            noun = self._noun
            present = first_few(self._names) if self._has_header else "numbered from 1, as it has no header"
            raise ValueError(
                f"{self._path} has no {noun} {first_few(absent)}, which {who_wants}. Its {noun}s are {present}"
            )

    def find(self, name: str) -> int:
        if (count := self._counts[name]) > 1:
            advice = (
                "; --key-column names another column of names" if self._noun == "row" else "; rename them"
            )
            raise ValueError(f"{self._path} has {count} {self._noun}s named {name!r}{advice}")
        return self.positions[name]

    def find_for_flag(self, name: str | None, flag: str) -> int | None:
        if name is None:
            return None
        self.require([name], f"{flag} names")
        return self.find(name)


def select_columns(path: str, names: Sequence[str], patterns: Sequence[str], *, has_header: bool) -> set[int]:
    """The positions that --columns gives. A pattern that is no column's name as typed is a glob."""
    chosen, known = set() if patterns else set(names), set(names)
    for pattern in patterns:
        matches = (
            [pattern] if pattern in known else [name for name in known if fnmatch.fnmatchcase(name, pattern)]
        )
        if not matches:
            _Columns(path, names, has_header).require([pattern], "--columns names")
        chosen.update(matches)
    return {position for position, name in enumerate(names) if name in chosen}


def choose_columns(
    path: str,
    names: Sequence[str],
    options: ReadOptions,
    *,
    has_header: bool,
    row_names: int | None,
    index: Collection[int] = (),
) -> Layout:
    """`index` are columns that the file itself sets apart. They are measurements only if asked for by name."""
    columns = _Columns(path, names, has_header, options.transpose)
    unmeasured = set(options.unmeasured)
    flagged = [name for name in (options.key_column, options.label_column) if name is not None]
    flagged += options.selected if options.long else ()
    needed = [name for name in options.columns or () if name not in unmeasured]
    columns.allow_other_case([*flagged, *options.ignore_columns, *needed], taken=options.unmeasured)
    if options.long:
        columns.require(flagged, "--long names")
        options = replace(options, selected=[names[columns.find(options.long[2])]])
    key = (
        row_names if options.key_column is None else columns.find_for_flag(options.key_column, "--key-column")
    )
    label = columns.find_for_flag(options.label_column, options.label_flag)
    all_names = list(names)

    if options.columns is not None and has_header:
        wanted = list(options.columns)
        columns.require(needed, "the model needs (--unmeasured takes a column as all gaps)")
        for name in wanted:
            if name not in columns.positions:
                columns.positions[name] = len(all_names)
                all_names.append(name)
        features = [columns.find(name) for name in wanted]
    else:
        columns.require(options.ignore_columns, "--ignore-columns names")
        ignored = {names[columns.positions[name]] for name in options.ignore_columns}
        ignored |= {names[position] for position in index}.difference(options.selected)
        features = [
            position
            for position in sorted(select_columns(path, names, options.selected, has_header=has_header))
            if position not in (key, label, row_names) and names[position] not in ignored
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
