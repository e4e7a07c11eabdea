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


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if any(commands_of(page))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_run(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    doc_files.write_for(page.stem)
    for program, *words in commands_of(page):
        if program == "cd":
            monkeypatch.chdir(words[0])
            continue
        expanded = (
            [name for word in words for name in sorted(map(str, Path().glob(word))) or [word]]
            if any("*." in word for word in words)
            else words
        )
        # The example's scheduler is the reader's own.
        local = ["local" if word.startswith("tcp://") else word for word in expanded]
        assert run(local) == 0, f"{shlex.join(words)}: {capfd.readouterr().err}"
