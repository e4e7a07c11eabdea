"""Which of a table's columns are the features, the keys and the labels."""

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
    key: int | None = None
    label: int | None = None
    #: Without a header, `names` are the columns' numbers from 1.
    has_header: bool = True
    #: A Parquet file's types, by column name.
    types: Mapping[str, str] = field(default_factory=dict)

    @property
    def feature_names(self) -> list[str] | None:
        return [self.names[position] for position in self.features] if self.has_header else None

    @property
    def measured_positions(self) -> list[int]:
        return [self.features[column] for column in self.measured]


def first_few(names: Sequence[str]) -> str:
    rest = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(repr(name[:60]) for name in names[:8]) + rest


def check_width(path: str, width: int, limit: int = MAX_COLUMNS) -> None:
    if width > limit:
        raise ValueError(f"{path} has {width:,} columns; the limit for its format is {limit:,}")


def choose_columns(
    path: str, names: Sequence[str], options: ReadOptions, *, has_header: bool, row_names: int | None
) -> Layout:
    counts = Counter(names)
    positions = {name: position for position, name in enumerate(names)}

    def require(wanted: Sequence[str], advice: str) -> None:
        if absent := [name for name in wanted if name not in positions]:
            found = f"Its columns are {first_few(names)}" if has_header else "Its columns are numbered from 1"
            raise ValueError(f"{path} has no column {first_few(absent)}{advice}. {found}")

    def find(name: str) -> int:
        if counts[name] > 1:
            raise ValueError(f"{path} has {counts[name]} columns named {name!r}; give each its own name")
        return positions[name]

    def find_option(name: str | None, flag: str) -> int | None:
        if name is None:
            return None
        require([name], f", which {flag} names")
        return find(name)

    key = row_names if options.key_column is None else find_option(options.key_column, "--key-column")
    label = find_option(options.label_column, "--label-column")
    unmeasured = set(options.unmeasured)
    all_names = list(names)

    if options.columns is not None and has_header:
        wanted = list(options.columns)
        require(
            [name for name in wanted if name not in unmeasured],
            ", which the model needs; --unmeasured names columns that are all gaps",
        )
        for name in wanted:
            if name not in positions:
                positions[name] = len(all_names)
                all_names.append(name)
        features = [find(name) for name in wanted]
    else:
        require(options.ignore_columns, ", which --ignore-columns names")
        ignored = set(options.ignore_columns)
        features = [
            position
            for position, name in enumerate(names)
            if position not in (key, label, row_names) and name not in ignored
        ]
        for position in features:
            if not names[position]:
                raise ValueError(f"{path}: column {position + 1} has cells but no name in the header")
            find(names[position])
        wanted = [names[position] for position in features]
        if options.columns is not None and len(options.columns) == len(wanted):
            wanted = list(options.columns)
    if not features:
        raise ValueError(f"{path} has no columns of measurements")
    check_unmeasured(path, wanted, options)
    measured = tuple(column for column, name in enumerate(wanted) if name not in unmeasured)
    return Layout(tuple(all_names), tuple(features), measured, key, label, has_header)


def check_unmeasured(path: str, features: Sequence[str], options: ReadOptions) -> None:
    if unknown := sorted(set(options.unmeasured) - set(features)):
        raise ValueError(f"{path}: --unmeasured names {first_few(unknown)}, not among the columns in use")
