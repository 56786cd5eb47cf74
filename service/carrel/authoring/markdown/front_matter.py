"""The settings that a text may start with, between two lines of `---`: its title, author, language and paper."""

import re
from typing import NamedTuple

from carrel.authoring.markdown.tree import Page
from carrel.errors import CarrelError, quoted

A4 = Page(595.3, 841.9)
_UPRIGHT_PAPERS = {"a4": A4, "letter": Page(612, 792), "legal": Page(612, 1008)}
_PAPERS = _UPRIGHT_PAPERS | {f"{name} landscape": page.turned() for name, page in _UPRIGHT_PAPERS.items()}

_BLOCK = re.compile(
    r"\s*---[ \t]*\n(?P<fields>\w[\w -]*:.*\n(?:(?:\w[\w -]*:|[ \t]|- ).*\n)*?)---[ \t]*(?:\n|\Z)"
)
_LANGUAGE = re.compile(r"[a-z]{2,3}(?:-[a-z]{2})?", re.IGNORECASE)
_SETTINGS = ("title", "author", "lang", "paper")


class FrontMatter(NamedTuple):
    title: str = ""
    author: str = ""
    language: str = ""
    page: Page | None = None


def split_front_matter(text: str) -> tuple[FrontMatter, str]:
    """A text's settings, and the rest with its line numbers unchanged. Other fields, such as `To:`, stay as text."""
    block = _BLOCK.match(text)
    if block is None:
        return FrontMatter(), text
    values = {}
    other_lines = []
    for line in block["fields"].splitlines():
        name, _, value = line.partition(":")
        if name.lower() in _SETTINGS:
            values[name.lower()] = _unquoted(value.strip())
        else:
            other_lines.append(line + "\n")
    settings = FrontMatter(
        title=values.get("title", ""),
        author=values.get("author", ""),
        language=_language(values.get("lang", "")),
        page=_page(values.get("paper", "")),
    )
    blank_lines = "\n" * (block[0].count("\n") - len(other_lines))
    return settings, "".join(other_lines) + blank_lines + text[block.end() :]


def paper_of(page: Page) -> str:
    """The setting `paper` that gives a page. Empty for the default."""
    names = {known: name for name, known in _PAPERS.items() if known != A4}
    return names.get(page, "")


def _unquoted(value: str) -> str:
    if value.startswith(("'", '"')) and value.endswith(value[0]):
        return value[1:-1]
    return value


def _language(code: str) -> str:
    if code and not (code.isascii() and _LANGUAGE.fullmatch(code)):
        detail = f"The front matter's `lang` is {quoted(code, 40)}, which is no language's code."
        raise CarrelError("invalid_argument", detail, "Give one such as de or en-GB, or leave it out.")
    return code


def _page(paper: str) -> Page | None:
    if paper and paper.lower() not in _PAPERS:
        detail = f"The front matter's `paper` is {quoted(paper, 40)}, which is not known."
        raise CarrelError("invalid_argument", detail, f"Give one of: {', '.join(_PAPERS)}.")
    return _PAPERS.get(paper.lower())
