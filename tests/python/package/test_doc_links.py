"""The manual's links, and the code's mentions of its pages, lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
CODE = ("benchmarks", "examples", "include", "python", "r/R", "r/man", "scripts", "src", "tests")


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Each as its file and its anchor."""
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose_of(page)):
        yield (page.parent / name).resolve() if name else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links_lead_somewhere(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links_of(ROOT / "README.md")}
    assert {page.resolve() for page in ROOT.glob("docs/**/*.md")} - listed == set()


def test_the_code_names_pages_that_exist():
    sources = [
        file
        for folder in CODE
        for file in (ROOT / folder).rglob("*")
        if file.is_file() and file.suffix in ("", ".py", ".h", ".cpp", ".R", ".Rd")
    ]
    named = {
        name.decode()
        for file in (ROOT / "pyproject.toml", *sources)
        for name in re.findall(rb"docs/[\w/-]+\.md", file.read_bytes())
    }
    assert named
    assert [name for name in sorted(named) if not (ROOT / name).exists()] == []
