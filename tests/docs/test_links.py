"""Every relative link in the README and the manual leads to a file, and to a heading if it names one."""

import re
from collections import Counter
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.docs.transcripts import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
MARKDOWN = MarkdownIt("commonmark").enable("table")


def link_targets(page):
    """The address of each link and image. What stands in code is no link."""
    for block in MARKDOWN.parse(page.read_text()):
        for token in block.children or []:
            if token.type == "link_open":
                yield token.attrs["href"]
            elif token.type == "image":
                yield token.attrs["src"]


def headings(page):
    tokens = MARKDOWN.parse(page.read_text())
    for opening, content in pairwise(tokens):
        if opening.type == "heading_open":
            yield "".join(part.content for part in content.children)


def anchors(page):
    """The anchors that GitHub gives a page's headings. A repeated one gets `-1`, `-2` and so on."""
    seen = Counter()
    for heading in headings(page):
        anchor = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def broken_links(page):
    broken = []
    for target in link_targets(page):
        url = urlsplit(target)
        if url.scheme:
            continue
        file = page.parent / unquote(url.path) if url.path else page
        if not file.exists() or (url.fragment and unquote(url.fragment) not in anchors(file)):
            broken.append(target)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# The `find` tool, again\n\n## Twice\n\n## Twice\n\n```sh\n# Comment\n```\n\n"
        "[1](#the-find-tool-again) [2](a.md#twice-1) `[3](code.md)` [4](https://example.com/#x)\n"
        "[5](b.md) [6](a.md#comment) ![7](c.png) [8](#twice-2)\n"
    )
    assert broken_links(page) == ["b.md", "a.md#comment", "c.png", "#twice-2"]


def test_every_source_file_that_the_architecture_names_exists():
    named = set(re.findall(r"`([\w/]+(?:\.py|\.js|/))`", (ROOT / "docs/architecture.md").read_text()))
    assert len(named) > 50
    files = [f"{path}/" if path.is_dir() else str(path) for path in (ROOT / "service/carrel").rglob("*")]
    missing = {
        name
        for name in named
        if not (ROOT / name).exists() and not any(file.endswith("/" + name) for file in files)
    }
    assert missing == set()
