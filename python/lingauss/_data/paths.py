"""What a file argument names: a Kaldi specifier, an array inside an .npz, a folder of parts, or a plain file."""

import gzip
import re
import zlib
from pathlib import Path

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

_SPECIFIER = re.compile(r"((?:[a-z]+,)*(?:ark|scp)(?:,[a-z]+)*):(.*)", re.DOTALL)
_NPZ_MEMBER = re.compile(r"(.*\.npz):(.+)", re.IGNORECASE | re.DOTALL)


def is_gzipped(path: str) -> bool:
    return path.lower().endswith(".gz")


def first_bytes(file: str, size: int = -1) -> bytes:
    """Unpacked if need be. Empty for what is no regular file or cannot be read, which its reader will report."""
    try:
        if not Path(file).is_file():
            return b""
        with gzip.open(file) if is_gzipped(file) else Path(file).open("rb") as opened:
            return opened.read(size)
    except (OSError, EOFError, zlib.error):
        return b""


def suffix_of(path: str) -> str:
    """The extension in lower case, from under any .gz."""
    return Path(path.lower().removesuffix(".gz")).suffix


def is_archive(path: str) -> bool:
    return bool(_SPECIFIER.match(path)) or suffix_of(path) in (".ark", ".scp")


def is_scp(path: str) -> bool:
    specifier = _SPECIFIER.match(path)
    return "scp" in specifier[1].split(",") if specifier else suffix_of(path) == ".scp"


def split_member(path: str) -> tuple[str, str | None]:
    """FILE.npz:NAME as its two halves. Any other path has no NAME."""
    member = _NPZ_MEMBER.fullmatch(path)
    return (member[1], member[2]) if member else (path, None)


def is_array(path: str) -> bool:
    return Path(split_member(path)[0]).suffix.lower() in (".npy", ".npz")


def is_plink(path: str) -> bool:
    return path.lower().endswith(".bed")


def files_of(path: str) -> list[str]:
    """The file behind an argument, the two of `ark,scp:A,B`, or PLINK's three."""
    if specifier := _SPECIFIER.match(path):
        is_pair = {"ark", "scp"} <= set(specifier[1].split(","))
        return [file.strip() for file in specifier[2].split(",", is_pair)]
    if is_plink(path):
        return [path, *(path[: -len(".bed")] + suffix for suffix in (".bim", ".fam"))]
    return [split_member(path)[0]]


def file_names(*paths: str) -> str:
    """Without their folders, which a report must not give away. A command may name any, so it is not shown."""
    files = (files_of(path)[0] if is_archive(path) else path for path in paths)
    return ", ".join(
        "a command's output" if file.endswith("|") else Path(file).name or file for file in files
    )


def parquet_parts(folder: str) -> list[str]:
    """In the order that they were written in: part.2 comes before part.10."""

    def order(path: str) -> list[str | int]:
        return [int(piece) if i % 2 else piece for i, piece in enumerate(re.split(r"([0-9]+)", path))]

    # Spark and Dask keep their own records under names that start with _ or a dot.
    parts = (
        str(file)
        for file in Path(folder).rglob("*")
        if file.suffix.lower() in PARQUET_SUFFIXES
        and not any(name[0] in "._" and "=" not in name for name in file.relative_to(folder).parts)
        and file.is_file()
    )
    return sorted(parts, key=order)
