"""A command's outputs stay hidden and private until it has succeeded. Then they get their modes and their names."""

import os
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .arguments import regular_status
from .kinds import Kind, mark


def _has_access_list(path: Path) -> bool:
    """The group's bits of its mode are then only the most that any entry of the list allows."""
    if sys.platform == "linux":
        with suppress(OSError):
            return "system.posix_acl_access" in os.listxattr(path)
    return False


def _allowed_bits(target: Path, group: int, inputs: Mapping[str, os.stat_result]) -> int:
    """Those of the classes of people who can read every input, and enter its folders that are not the target's."""
    files = {Path(os.path.realpath(file)): status for file, status in inputs.items()}
    folders = {folder for file in files for folder in file.parents} - set(target.parents)
    gates = [(file, status, stat.S_IROTH) for file, status in files.items()]
    gates += [(folder, folder.stat(), stat.S_IXOTH) for folder in folders]
    allowed = 0o777
    for path, status, bit in gates:
        others_pass, group_passes = status.st_mode & bit, status.st_mode & bit << 3
        if not (others_pass and group_passes):
            is_same_group = group_passes and status.st_gid == group and not _has_access_list(path)
            allowed &= 0o770 if is_same_group else 0o700
    return allowed


def _set_mode(hidden: Path, target: Path, inputs: Mapping[str, os.stat_result]) -> None:
    os.umask(umask := os.umask(0o077))
    mode = 0o666 & ~umask
    if replaced := regular_status(str(target)):
        with suppress(OSError):
            os.chown(hidden, -1, replaced.st_gid)
        keeps_group = hidden.stat().st_gid == replaced.st_gid and not _has_access_list(target)
        mode = replaced.st_mode & (0o777 if keeps_group or replaced.st_mode & stat.S_IROTH else 0o700)
    with suppress(OSError):  # Some file systems have no modes.
        hidden.chmod(mode & _allowed_bits(target, hidden.stat().st_gid, inputs))


def _rename_all(files: Sequence[tuple[Path, Path]]) -> None:
    """If one fails or a signal comes, the files that were replaced are put back, from second links to them."""
    with ExitStack() as cleaning, ExitStack() as undoing:
        for hidden, target in files:
            earlier = hidden.with_suffix(".old")
            if not target.exists():
                undoing.callback(target.unlink, missing_ok=True)
            elif len(files) > 1:
                with suppress(OSError):  # Some file systems have no links.
                    earlier.hardlink_to(target)
                    cleaning.callback(earlier.unlink, missing_ok=True)
                    undoing.callback(earlier.replace, target)
            try:
                hidden.replace(target)
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(target)) from None
        undoing.pop_all()


@contextmanager
def staged(kinds: Mapping[str, Kind | None], inputs: Mapping[str, os.stat_result]) -> Iterator[None]:
    """`kinds` has the outputs by their real paths."""
    from ... import _core

    files: list[tuple[Path, Path]] = []
    _core.begin_staging()
    try:
        try:
            yield
        finally:
            files = [
                (hidden, target.parent.resolve() / target.name) for hidden, target in _core.end_staging()
            ]
        for hidden, target in files:
            if kind := kinds.get(str(target)):
                mark(hidden, kind)
            _set_mode(hidden, target, inputs)
        _rename_all(files)
    finally:
        for hidden, _ in files:
            hidden.unlink(missing_ok=True)
