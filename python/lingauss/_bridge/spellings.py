"""Names that may be one name, typed in two ways."""

import unicodedata
import warnings
from collections.abc import Iterable


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def warn_of_twins(names: Iterable[str], place: str, kind: str) -> None:
    """They stay apart, since Co and CO are not the same thing. `names` are distinct."""
    first_of: dict[str, str] = {}
    for name in names:
        if (first := first_of.setdefault(folded(name).strip().removesuffix("."), name)) != name:
            show = (
                ascii if unicodedata.normalize("NFC", name) == unicodedata.normalize("NFC", first) else repr
            )
            message = f"{place} holds both {show(first)} and {show(name)}, which are taken as two {kind}"
            warnings.warn(f"{message}; if they are one, spell them alike", stacklevel=1)
            return
