"""Rendering users' Markdown safely: its HTML is escaped, and it loads nothing but the workspace's own images."""

import posixpath
import re
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from markupsafe import Markup

from carrel.text.task_boxes import with_task_box

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

UrlOfPath = Callable[[str, bool], str]
"""The URL of a path in the workspace: of its bytes if the second argument is true, else of its screen."""

_WEB_OR_MAIL_URL = re.compile(r"(?:https?://|mailto:)", re.IGNORECASE)
_ANY_ABSOLUTE_URL = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_PAGE_FRAGMENT = re.compile(r"#(?:.*&)?page=(\d{1,9})\b")
_ANCHOR_PREFIX = "section-"  # keeps a heading's id apart from the page's own


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from mdit_py_plugins.footnote import footnote_plugin

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    # A footnote stays where it was written, under its own label. Moved to the end, one that nothing cites is lost.
    parser.use(footnote_plugin, inline=False, move_to_end=False)
    parser.add_render_rule("footnote_ref", _footnote_rule('<sup><a href="#{id}">{label}</a></sup>'))
    parser.add_render_rule(
        "footnote_reference_open", _footnote_rule('<div class="footnote" id="{id}"><sup>{label}</sup><div>')
    )
    parser.add_render_rule("footnote_reference_close", lambda *_: "</div></div>")
    # A wide table scrolls, so the keyboard must be able to reach it.
    parser.add_render_rule("table_open", lambda *_: '<div class="scrolls" tabindex="0"><table>')
    parser.add_render_rule("table_close", lambda *_: "</table></div>")
    return parser


def _footnote_rule(markup: str) -> Callable[..., str]:
    def rule(_: object, tokens: list["Token"], index: int, __: object, env: dict[str, int]) -> str:
        label = tokens[index].meta["label"]
        footnote_id = f"footnote-{env['text_id']:x}-{quote(label, safe='')}"
        return str(Markup(markup).format(id=footnote_id, label=label))

    return rule


def render(text: str, url_of: UrlOfPath | None = None, folder: str = ".", *, below: int = 1) -> Markup:
    """Markdown as HTML. Relative links start at `folder`, and headings rank under the page's own of level `below`."""
    parser = _parser()
    tokens = parser.parse(text)
    for index, token in enumerate(tokens):
        if token.type in ("heading_open", "heading_close"):
            if token.type == "heading_open":
                title = tokens[index + 1].content
                token.attrs = {"class": token.tag, "id": _anchor(title)}
            level = int(token.tag.removeprefix("h"))
            token.tag = f"h{min(level + below, 6)}"
        elif style := token.attrs.pop("style", None):  # the policy allows no inline styles
            token.attrs["class"] = str(style).removeprefix("text-align:")
        elif token.children:
            if index >= 2 and tokens[index - 2].type == "list_item_open":  # a paragraph opens between the two
                _show_task_box(tokens[index - 2], token.children[0])
            token.children = list(_with_safe_targets(token.children, url_of, folder))
    # One page may show several texts, whose footnotes must not share ids.
    environment = {"text_id": zlib.crc32(text.encode(errors="replace"))}
    return Markup(parser.renderer.render(tokens, parser.options, environment))


def _show_task_box(list_item: "Token", first_text: "Token") -> None:
    shown = with_task_box(first_text.content)
    if shown != first_text.content:
        list_item.attrs["class"] = "task"
        first_text.content = shown


def _with_safe_targets(tokens: list["Token"], url_of: UrlOfPath | None, folder: str) -> Iterator["Token"]:
    in_link = False
    for token in tokens:
        if token.type == "link_open":
            token.attrs = {**_link_attributes(str(token.attrs.pop("href")), url_of, folder), **token.attrs}
        elif token.type == "image":
            source = str(token.attrs["src"])
            if not url_of or _ANY_ABSOLUTE_URL.match(source):
                yield from _instead_of_image(token, {} if in_link else _link_attributes(source, None, folder))
                continue
            token.attrs |= {"src": url_of(_workspace_path(source, folder), True), "loading": "lazy"}
        if token.type in ("link_open", "link_close"):
            in_link = token.type == "link_open"
        yield token


def _link_attributes(target: str, url_of: UrlOfPath | None, folder: str) -> dict[str, str | int | float]:
    if _WEB_OR_MAIL_URL.match(target):
        return {"href": target, "rel": "noreferrer nofollow"}
    if target.startswith("#"):
        return {"href": "#" + _anchor(unquote(target))}
    if url_of and not _ANY_ABSOLUTE_URL.match(target):
        href = url_of(_workspace_path(target, folder), False)
        if page := _PAGE_FRAGMENT.search(target):
            href += f"&page={page[1]}"
        return {"href": href}
    return {}


def _instead_of_image(image: "Token", link: dict[str, str | int | float]) -> Iterator["Token"]:
    from markdown_it.token import Token

    tag = "a" if link else "span"
    yield Token("unloaded_open", tag, 1, attrs={**link, "class": "unloaded"})
    yield Token("text", "", 0, content=f"Image not loaded: {image.content or str(image.attrs['src'])[:100]}")
    yield Token("unloaded_close", tag, -1)


def _workspace_path(target: str, folder: str) -> str:
    """The path that a relative link names. This is only a spelling for the URL: the jail decides what it reaches."""
    path = unquote(re.split("[?#]", target, maxsplit=1)[0])
    return posixpath.normpath(posixpath.join(folder, path)).lstrip("/") or "."


def _anchor(heading: str) -> str:
    return _ANCHOR_PREFIX + re.sub(r"[^\w -]", "", heading.lower()).strip().replace(" ", "-")
