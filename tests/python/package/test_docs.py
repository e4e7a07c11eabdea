"""The documentation's code runs as it stands."""

import doctest
import importlib
import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import lingauss

ROOT = Path(__file__).parents[3]


def code_of(page):
    """A page's blocks are one program, as a reader would type them."""
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE))


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))) if code_of(page)]


def run_python(folder, *arguments):
    result = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"MPLBACKEND": "Agg"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_code_runs(page, tmp_path):
    run_python(tmp_path, "-c", code_of(page))


def test_faiss_finds_the_enrolled_identities(tmp_path):
    output = run_python(tmp_path, ROOT / "examples/faiss_search.py")
    assert float(re.search(r"([\d.]+)%", output)[1]) > 99


def test_docstring_examples_give_what_they_show(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [module.name for module in pkgutil.walk_packages(lingauss.__path__, "lingauss.")]
    results = [
        doctest.testmod(importlib.import_module(name), verbose=False)
        for name in names
        if name not in ("lingauss.__main__", "lingauss._core")
    ]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
