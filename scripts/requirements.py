"""Print the requirements of a group of pyproject.toml: "build", "run" or an extra.

With `--lowest`, each lower bound is the version asked for.
"""

import re
import sys
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
groups: dict[str, list[str]] = settings["project"]["optional-dependencies"]
groups["build"] = [*settings["build-system"]["requires"], "cmake", "ninja"]
groups["run"] = settings["project"]["dependencies"]


def expand(group: str) -> list[str]:
    found = []
    for requirement in groups[group]:
        if requirement.startswith("lingauss["):
            for extra in requirement.removeprefix("lingauss[").removesuffix("]").split(","):
                found += expand(extra)
        else:
            found.append(requirement)
    return found


text = "\n".join(expand(sys.argv[1]))
print(re.sub(r">=([\d.]+).*", r"==\1", text) if "--lowest" in sys.argv else text)
