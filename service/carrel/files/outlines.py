"""The headings of a file, for `read_file` with `view="outline"`: a document's own, or those of Markdown."""

import re
from collections.abc import Iterator

from carrel.documents import Heading
from carrel.files.content import TextContent
from carrel.results.files import OutlineEntry
from carrel.text.encodings import SAMPLE

MARKDOWN = (".md", ".markdown", ".mdx")

_TITLE_CHARS = 200
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")
_MARKED = re.compile(r" {0,3}(#{1,6})[ \t](.*)")
_UNDERLINE = re.compile(r" {0,3}(?:=+|-{2,})")


def outline_of(content: TextContent, path: str) -> list[OutlineEntry]:
    """The headings, each with its line and page. A file of another kind has none."""
    if content.document:
        headings = content.document.headings
    elif path.lower().endswith(MARKDOWN):
        text = content.encoding.show(content.read(content.start, SAMPLE))
        headings = list(_markdown_headings(text))
    else:
        return []
    entries = [OutlineEntry(title=title, level=level, line=line) for title, level, line in headings]
    if content.pages:
        for entry in entries:
            entry["page"] = content.page_of(entry["line"])
    return entries


def _markdown_headings(text: str) -> Iterator[Heading]:
    """This goes line by line, since a full parser would hold the worker for seconds over a long file."""
    closing_fence = ""  # what ends the code block or front matter that is open
    plain_line = ""  # the line before, if an underline would make it a heading
    for number, line in enumerate(map(str.rstrip, text.split("\n")), 1):
        above = plain_line
        plain_line = ""
        if closing_fence:
            if line.lstrip().startswith(closing_fence):
                closing_fence = ""
        elif number == 1 and line == "---" and "\n---" in text:  # front matter
            closing_fence = line
        elif fence := _FENCE.match(line):
            closing_fence = fence[1]
        elif marked := _MARKED.match(line):
            marks, title = marked.groups()
            if title.rstrip("#").endswith(" "):
                title = title.rstrip("#")
            yield Heading(title.strip()[:_TITLE_CHARS], len(marks), number)
        elif above and _UNDERLINE.fullmatch(line):
            level = 1 if "=" in line else 2
            yield Heading(above[:_TITLE_CHARS], level, number - 1)
        elif not line.startswith(("- ", "* ", ">", "|", "    ")):
            plain_line = line.strip()
