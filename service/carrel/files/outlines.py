"""The headings of a file: a document's own, or those of Markdown."""

import re
from collections.abc import Iterator

from carrel.documents import Heading
from carrel.files.content import Content
from carrel.results.files import OutlineEntry
from carrel.text.encodings import SAMPLE

MARKDOWN = (".md", ".markdown", ".mdx")

_TITLE_CHARS = 200
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")
_MARKED = re.compile(r" {0,3}(#{1,6})[ \t](.*)")
_UNDERLINE = re.compile(r" {0,3}(?:=+|-{2,})")


def outline_of(content: Content, path: str) -> list[OutlineEntry]:
    if content.document:
        headings = content.document.headings
    elif path.lower().endswith(MARKDOWN):
        headings = list(_markdown(content.encoding.show(content.read(content.start, SAMPLE))))
    else:
        return []
    entries = [OutlineEntry(title=title, level=level, line=line) for title, level, line in headings]
    for entry in entries if content.pages else ():
        entry["page"] = content.page_of(entry["line"])
    return entries


def _markdown(text: str) -> Iterator[Heading]:
    """By line, since a full parser would hold the worker for seconds over a long file."""
    closing, paragraph = "", ""
    for number, line in enumerate(map(str.rstrip, text.split("\n")), 1):
        above, paragraph = paragraph, ""
        if closing:
            closing = "" if line.lstrip().startswith(closing) else closing
        elif number == 1 and line == "---" and "\n---" in text:  # front matter
            closing = line
        elif fence := _FENCE.match(line):
            closing = fence[1]
        elif marked := _MARKED.match(line):
            title = marked[2].rstrip("#") if marked[2].rstrip("#").endswith(" ") else marked[2]
            yield Heading(title.strip()[:_TITLE_CHARS], len(marked[1]), number)
        elif above and _UNDERLINE.fullmatch(line):
            yield Heading(above[:_TITLE_CHARS], 1 if "=" in line else 2, number - 1)
        elif not line.startswith(("- ", "* ", ">", "|", "    ")):
            paragraph = line.strip()
