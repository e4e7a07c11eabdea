"""Print the requirements of one group of pyproject.toml: "run", which includes the build's, or an extra."""

import sys
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
groups: dict[str, list[str]] = settings["project"]["optional-dependencies"]
groups["run"] = [
    *settings["build-system"]["requires"],
    "cmake",
    "ninja",
    *settings["project"]["dependencies"],
]


def expand(group: str) -> list[str]:
    found = []
    for requirement in groups[group]:
        if requirement.startswith("lingauss["):
            for extra in requirement.removeprefix("lingauss[").removesuffix("]").split(","):
                found += expand(extra)
        else:
            found.append(requirement)
    return found


print("\n".join(expand(sys.argv[1])))
