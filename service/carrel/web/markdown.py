"""Markdown that stays text: its HTML is escaped, and it loads nothing but the workspace's own images."""

import posixpath
import re
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from markupsafe import Markup

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

Locate = Callable[[str, bool], str]
"""The URL of a path in the workspace: of its bytes if the second argument is true, else of its screen."""

_OUTSIDE = re.compile(r"(?:https?://|mailto:)", re.IGNORECASE)
_ELSEWHERE = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_PAGE = re.compile(r"#(?:.*&)?page=(\d{1,9})\b")
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}
_ANCHOR = "section-"  # keeps a heading's id apart from the page's own


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from mdit_py_plugins.footnote import footnote_plugin

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    # A footnote stays where it was written, under its own label. Moved to the end, one that nothing cites is lost.
    parser.use(footnote_plugin, inline=False, move_to_end=False)
    parser.add_render_rule("footnote_ref", _footnote('<sup><a href="#{id}">{label}</a></sup>'))
    parser.add_render_rule(
        "footnote_reference_open", _footnote('<div class="footnote" id="{id}"><sup>{label}</sup><div>')
    )
    parser.add_render_rule("footnote_reference_close", lambda *_: "</div></div>")
    # A wide table scrolls, so the keyboard must be able to reach it.
    parser.add_render_rule("table_open", lambda *_: '<div class="scrolls" tabindex="0"><table>')
    parser.add_render_rule("table_close", lambda *_: "</table></div>")
    return parser


def _footnote(markup: str) -> Callable[..., str]:
    def rule(_: object, tokens: list["Token"], at: int, __: object, env: dict[str, int]) -> str:
        label = tokens[at].meta["label"]
        return str(Markup(markup).format(id=f"footnote-{env['text']:x}-{quote(label, safe='')}", label=label))

    return rule


def render(text: str, locate: Locate | None = None, folder: str = ".", *, below: int = 1) -> Markup:
    """Relative links start at `folder`. Headings rank under the page's heading of level `below`."""
    parser = _parser()
    tokens = parser.parse(text)
    for at, token in enumerate(tokens):
        if token.type in ("heading_open", "heading_close"):
            if token.nesting == 1:
                token.attrs = {"class": token.tag, "id": _anchor(tokens[at + 1].content)}
            token.tag = f"h{min(int(token.tag[1]) + below, 6)}"
        elif style := token.attrs.pop("style", None):  # the policy allows no inline styles
            token.attrs["class"] = str(style).removeprefix("text-align:")
        elif token.children:
            first = token.children[0]
            if at > 1 and tokens[at - 2].type == "list_item_open" and (box := _BOXES.get(first.content[:4])):
                tokens[at - 2].attrs["class"], first.content = "task", box + first.content[4:]
            token.children = list(_with_safe_targets(token.children, locate, folder))
    return Markup(
        parser.renderer.render(tokens, parser.options, {"text": zlib.crc32(text.encode(errors="replace"))})
    )


def _with_safe_targets(tokens: list["Token"], locate: Locate | None, folder: str) -> Iterator["Token"]:
    in_link = False
    for token in tokens:
        if token.type == "link_open":
            token.attrs = {**_link(str(token.attrs.pop("href")), locate, folder), **token.attrs}
        elif token.type == "image":
            source = str(token.attrs["src"])
            if not locate or _ELSEWHERE.match(source):
                yield from _instead_of_image(token, {} if in_link else _link(source, None, folder))
                continue
            token.attrs |= {"src": locate(_resolved(source, folder), True), "loading": "lazy"}
        in_link = token.type == "link_open" or (in_link and token.type != "link_close")
        yield token


def _link(target: str, locate: Locate | None, folder: str) -> dict[str, str | int | float]:
    if _OUTSIDE.match(target):
        return {"href": target, "rel": "noreferrer nofollow"}
    if target.startswith("#"):
        return {"href": "#" + _anchor(unquote(target))}
    if locate and not _ELSEWHERE.match(target):
        page = _PAGE.search(target)
        return {"href": locate(_resolved(target, folder), False) + (f"&page={page[1]}" if page else "")}
    return {}


def _instead_of_image(image: "Token", link: dict[str, str | int | float]) -> Iterator["Token"]:
    from markdown_it.token import Token

    tag = "a" if link else "span"
    yield Token("unloaded_open", tag, 1, attrs={**link, "class": "unloaded"})
    yield Token("text", "", 0, content=f"Image not loaded: {image.content or str(image.attrs['src'])[:100]}")
    yield Token("unloaded_close", tag, -1)


def _resolved(target: str, folder: str) -> str:
    """Only a spelling for the URL. The jail decides what it reaches."""
    path = unquote(re.split("[?#]", target, maxsplit=1)[0])
    return posixpath.normpath(posixpath.join(folder, path)).lstrip("/") or "."


def _anchor(heading: str) -> str:
    return _ANCHOR + re.sub(r"[^\w -]", "", heading.lower()).strip().replace(" ", "-")
