"""The README, the pages in docs/ and the docstrings say what the code does."""

import doctest
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import adcompiler

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
refreshed = runpy.run_path(str(DOCS / "run_blocks.py"))["refreshed"]


def read(page):
    return page.read_text(encoding="utf-8")


@each_page
def test_blocks_run_and_print_what_is_shown(page):
    if page.name == "recipes.md":
        pytest.importorskip("mici", reason="`make test-recipes` installs what this page needs")
    text = read(page)
    assert text == refreshed(text), f"run: python docs/run_blocks.py {page.relative_to(ROOT)}"


def test_stale_output_and_failing_blocks_are_noticed():
    page = "```python\nprint(1 + 1)\n```\n\n```text output\n3\n```\n"
    assert refreshed(page) == page.replace("3", "2")
    with pytest.raises(subprocess.CalledProcessError):
        refreshed("```python\nassert False\n```\n")


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", read(page), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in read(PAGES[0])] == []


@pytest.mark.parametrize("name", adcompiler.__all__)
def test_the_reference_has(name):
    assert re.search(rf"`@?{name}\b", read(DOCS / "reference.md"))


@pytest.mark.parametrize("name", sorted({*adcompiler.__all__} - {"DifferentiationError"}))
def test_docstring_example(name):
    public = getattr(adcompiler, name)
    namespace = {"__name__": "__main__", "np": np, name: public}
    example = doctest.DocTestParser().get_doctest(public.__doc__, namespace, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def entries(page):
    found = set()
    for section in page.split("\n## ")[1:]:
        owner, *paragraphs = section.split("\n\n")
        for group, *names in (paragraph.replace(",", "").split() for paragraph in paragraphs):
            found |= {(owner, group, name) for name in names}
    return found


def test_the_list_of_functions_is_current():
    saved = read(DOCS / "functions.md")
    fresh = subprocess.check_output([sys.executable, DOCS / "list_functions.py"], text=True)
    if saved.splitlines()[2] == fresh.splitlines()[2]:  # the line that names the versions
        assert saved == fresh, "run: make docs"
    else:  # other versions of the libraries have a few other functions
        assert len(entries(saved) ^ entries(fresh)) < 0.1 * len(entries(saved)), "run: make docs"
