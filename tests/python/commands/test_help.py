"""`--help` lists every command under a job, and each command's example is a call that it takes."""

import re
import shlex

import pytest
import typer

from lingauss.cli import run
from lingauss.cli._application import application

ROOT = typer.main.get_group(application())


def leaves(group, words=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from leaves(command, (*words, name))
        else:
            yield " ".join((*words, name)), command


COMMANDS = dict(leaves(ROOT))


def test_every_command_stands_under_one_job_with_a_whole_summary(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert run(["--help"]) == 0
    listing = capsys.readouterr().out.partition("Options:")[2]
    assert sorted(re.findall(r"^  ([a-z]+)  ", listing, re.MULTILINE)) == sorted(ROOT.commands)
    assert "..." not in listing


@pytest.mark.parametrize("words", COMMANDS)
def test_a_commands_example_parses(words, capsys):
    assert run([*words.split(), "--help"]) == 0
    example = re.search(rf"^  lingauss {words} (.*)", capsys.readouterr().out, re.MULTILINE)[1]
    assert COMMANDS[words].make_context(words, shlex.split(example)).args == []


@pytest.mark.parametrize("group", ["fit", "import"])
def test_a_group_lists_its_commands_with_whole_summaries(group, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert run([group, "--help"]) == 0
    assert "..." not in capsys.readouterr().out.partition("Commands:")[2]
