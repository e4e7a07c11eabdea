"""The documentation's command lines run as they stand, on made-up files with the names that they use."""

import re
import shlex
from pathlib import Path

import pytest

import doc_files
from lingauss.cli import run

ROOT = Path(__file__).parents[3]


def commands_of(page):
    """Each as its words."""
    blocks = re.findall(r"^```(?:sh|console)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    for line in "".join(blocks).replace("\\\n", " ").splitlines():
        for command in line.removeprefix("$ ").partition(" | ")[0].split(" && "):
            if command.startswith(("lingauss ", "./run ", "cd ")):
                yield shlex.split(command, comments=True)


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))) if any(commands_of(page))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_commands_run(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    doc_files.write_for(page.stem)
    for program, *words in commands_of(page):
        if program == "cd":
            monkeypatch.chdir(words[0])
            continue
        # The example's scheduler is the reader's own.
        local = ["local" if word.startswith("tcp://") else word for word in words]
        assert run(local) == 0, f"{shlex.join(words)}: {capfd.readouterr().err}"
