"""Reads what is within a paragraph: formatted words, line breaks, links, pictures and footnotes."""

import html
import re
from collections.abc import Callable
from itertools import pairwise
from urllib.parse import unquote

from markdown_it.tree import SyntaxTreeNode

from carrel.authoring.markdown.remarks import Remark, Remarks
from carrel.authoring.markdown.tree import Footnote, Inline, Mark, Picture, Text

_MARKS: dict[str, Mark] = {
    "strong": "bold",
    "b": "bold",
    "em": "italic",
    "i": "italic",
    "s": "struck",
    "del": "struck",
    "u": "underlined",
    "sup": "raised",
    "sub": "lowered",
}
"""By the name of markdown-it's node, or of the HTML tag."""
_TAG = re.compile(r"<(?P<closes>/?)(?P<name>\w+)\s*/?>")
_SURELY_HTML = re.compile(
    r"</|.*(?:=|/>)|<(?:hr|p|li)>", re.DOTALL
)  # and not a gap to fill, such as `<Name>`
_ADDRESS = re.compile(r"https?://|mailto:|tel:", re.IGNORECASE)
_MISSED_BOLD = re.compile(r"\*\*([^\s*](?:[^*]*[^\s*])?)\*\*")
_MISSED_PICTURE = re.compile(r"!\[[^\[\]]*\]\([^()]* [^()]*\)")
_UNWRITABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")
_LONGEST_ADDRESS = 2000  # Word takes little more
SHORTEST_WRAPPED_LINE = 60


class InlineReader:
    """Reads one paragraph, heading or cell."""

    def __init__(
        self, remarks: Remarks, anchors: dict[str, str], footnote: Callable[[str], Footnote | None]
    ) -> None:
        """`anchors` has the headings by their slugs, and `footnote` gives the note of a label."""
        self._remarks = remarks
        self._anchors = anchors
        self._footnote = footnote
        self._inlines: list[Inline] = []
        self._marks: list[Mark] = []
        self._link = ""
        self._source = ""
        self._line_end = "\n"

    def read(self, inline: SyntaxTreeNode) -> list[Inline]:
        self._source = inline.content.lower()
        self._line_end = " " if _is_wrapped(inline.content) else "\n"
        self._add_children(inline)
        return self._inlines

    def _add_children(self, node: SyntaxTreeNode) -> None:
        for child in node.children:
            self._add(child)

    def _add(self, node: SyntaxTreeNode) -> None:
        match node.type:
            case "text":
                self._add_typed(node.content)
            case "softbreak":
                self._add_text(self._line_end)
            case "hardbreak":
                self._add_text("\n")
            case "code_inline":
                self._add_text(node.content, "code")
            case "link":
                self._add_link(node)
            case "image":
                self._add_picture(node)
            case "footnote_ref":
                self._add_footnote(node.meta["label"])
            case "html_inline":
                self._add_html(node.content)
            case "strong" | "em" | "s":
                self._marks.append(_MARKS[node.type])
                self._add_children(node)
                self._end_mark(_MARKS[node.type])
            case _:
                self._add_text(node.content)

    def _add_typed(self, text: str) -> None:
        """Add plain text. CommonMark misses bold between punctuation and a letter, as is usual in Chinese."""
        for picture in _MISSED_PICTURE.findall(text):
            self._remarks.add(Remark.BROKEN_PICTURE, picture)
        for index, piece in enumerate(_MISSED_BOLD.split(text)):
            if index % 2:
                self._add_text(piece, "bold")
            else:
                self._add_text(piece)

    def _add_text(self, text: str, *own_marks: Mark) -> None:
        added = Text(writable(text, self._remarks), sorted({*self._marks, *own_marks}), self._link)
        last = self._inlines[-1] if self._inlines else None
        if isinstance(last, Text) and (last.marks, last.link) == (added.marks, added.link):
            last.text += added.text
        elif added.text:
            self._inlines.append(added)

    def _add_link(self, node: SyntaxTreeNode) -> None:
        target = str(node.attrs["href"])
        anchor = self._anchors.get(slug(unquote(target)))
        if _ADDRESS.match(target) and len(target) <= _LONGEST_ADDRESS:
            self._link = target
        elif target.startswith("#") and anchor:
            self._link = f"#{anchor}"
        else:
            self._remarks.add(Remark.LINK, unquote(target))
        self._add_children(node)
        self._link = ""

    def _add_picture(self, node: SyntaxTreeNode) -> None:
        source = str(node.attrs["src"])
        description = writable(text_of(node), self._remarks)
        if not _ADDRESS.match(source):
            self._inlines.append(Picture(unquote(source), description))
            return
        self._remarks.add(Remark.REMOTE_PICTURE, source)
        link = source if len(source) <= _LONGEST_ADDRESS else ""
        self._inlines.append(Text(description or source, link=self._link or link))

    def _add_footnote(self, label: str) -> None:
        if footnote := self._footnote(label):
            self._inlines.append(footnote)
        else:
            self._remarks.add(Remark.MISSING_FOOTNOTE, f"[^{label}]")
            self._add_text(f"[^{label}]")

    def _add_html(self, typed: str) -> None:
        """Follow the few tags for which Markdown has no mark. Any other is text."""
        tag = _TAG.fullmatch(typed.lower())
        name = tag["name"] if tag else ""
        mark = _MARKS.get(name)
        if typed.startswith("<!--"):
            self._remarks.add(Remark.COMMENT, typed)
        elif name == "br":
            self._add_text("\n")
        elif tag and tag["closes"] and mark and mark in self._marks:
            self._end_mark(mark)
        elif tag and not tag["closes"] and mark and f"</{name}>" in self._source:
            self._marks.append(mark)
        else:
            if _SURELY_HTML.match(typed):
                self._remarks.add(Remark.HTML, typed)
            self._add_text(html.unescape(typed))

    def _end_mark(self, mark: Mark) -> None:
        if mark in self._marks:  # a stray closing tag may have ended it
            self._marks.remove(mark)


def text_of(node: SyntaxTreeNode) -> str:
    """All the words within a node, without any marks."""
    if node.type in ("text", "text_special", "code_inline"):
        return node.content
    words = "".join(map(text_of, node.children))
    return words + " " if node.type in ("inline", "softbreak", "hardbreak") else words


def slug(heading: str) -> str:
    """The name by which a link such as `#late-payment` means a heading."""
    return "-".join(re.sub(r"[^\w\s-]", "", heading.lower()).replace("-", " ").split())


def writable(text: str, remarks: Remarks) -> str:
    """The text without the control characters that no document can hold."""
    for character in _UNWRITABLE.findall(text):
        remarks.add(Remark.CONTROL, character)
    return _UNWRITABLE.sub(lambda found: " " if found[0].isspace() else "", text)


def _is_wrapped(paragraph: str) -> bool:
    """Whether its line ends are only an editor's wrapping. Else they are meant, as in an address."""
    lines = [line.strip() for line in paragraph.split("\n")]
    if any(len(line) < SHORTEST_WRAPPED_LINE for line in lines[:-1]):
        return False
    return any(_breaks_a_sentence(line, following) for line, following in pairwise(lines))


def _breaks_a_sentence(line: str, following: str) -> bool:
    first_word = following.partition(" ")[0]
    is_item = first_word.endswith((")", ".")) and line.endswith((":", ";", ".", "; and", "; or"))  # as `b)`
    return first_word[:1].islower() and not is_item
