"""Every relative link and anchor in the repository's Markdown leads somewhere."""

import os
import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from conftest import ROOT
from doc_examples import BLOCK

LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)", re.M)


def markdown_files():
    """Found without git, since the tests also run in copies of the checkout."""
    for directory, folders, files in os.walk(ROOT):
        folders[:] = [name for name in folders if name not in ("build", "node_modules") and name[0] != "."]
        yield from (Path(directory, name) for name in files if name.endswith(".md"))


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """Those that GitHub gives the headings. It numbers a repeated one."""
    headings = re.findall(r"^#+ +(.*?) *$", prose(page), re.M)
    names = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{name}-{n}" if n else name for name, count in names.items() for n in range(count)}


def links(page):
    return [inline or defined for inline, defined in LINK.findall(re.sub(r"`[^`\n]*`", "", prose(page)))]


def resolves(page, link):
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    return target.exists() and (not url.fragment or target.suffix != ".md" or url.fragment in anchors(target))


@pytest.mark.parametrize("page", sorted(markdown_files()), ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= set(links(ROOT / "README.md"))


def test_broken_links_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# Is `why_not` full?\n## Twice\n## Twice\n```sh\n# Comment [a](in-a-block.md)\n```\n`[a](in-code.md)`\n"
        "[a](#is-why_not-full) [a](page.md#twice-1) [a](.) [a](https://example.org/#a)\n"
        "[a](#comment) [`a`](page.md#twice-2) ![a](gone.svg)\n[a]: gone.md\n"
    )
    broken = [link for link in links(page) if not resolves(page, link)]
    assert broken == ["#comment", "page.md#twice-2", "gone.svg", "gone.md"]
