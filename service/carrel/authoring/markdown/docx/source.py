"""Gives the Markdown of a Word file that Carrel made, so that it can be revised and written again.

The Markdown is not stored in the file, where it could outlive what a person deletes. This undoes `body.py` instead,
and so understands only a file that is exactly as that wrote it.
"""

import hashlib
import io
import zipfile
from collections import Counter
from typing import NamedTuple

from lxml import etree

from carrel.authoring.markdown.docx.body import QUOTE_INDENT
from carrel.authoring.markdown.docx.elements import RELATIONSHIPS, Element, find, find_all, points, value
from carrel.authoring.markdown.docx.package import LIST_INDENT
from carrel.authoring.markdown.docx.source_inlines import Run, destination, escaped, fence_for, markdown_of
from carrel.authoring.markdown.front_matter import paper_of
from carrel.authoring.markdown.inlines import slug
from carrel.authoring.markdown.tree import Mark, Page
from carrel.authoring.pool import Authored

_MARKS: dict[str, Mark] = {
    "b": "bold",
    "i": "italic",
    "strike": "struck",
    "u": "underlined",
    "superscript": "raised",
    "subscript": "lowered",
    "VerbatimChar": "code",
}
"""By the name of a run's property, or by its value."""
_CHARACTERS = {"br": "\n", "tab": "\t"}
_DELIMITERS = {"": "---", "left": ":--", "center": ":-:", "right": "--:"}
_MIRRORED = {"left": "right", "right": "left"}


class _Container(NamedTuple):
    """A list's item or a quote that is still open."""

    indent: int
    prefix: str
    """What its lines start with."""

    def holds(self, indent: int) -> bool:
        """Whether a block with that indent lies in it, or in new quotes within it."""
        return indent >= self.indent and (indent - self.indent) % QUOTE_INDENT == 0


def markdown_source(docx: bytes, *, picture_paths: dict[str, str]) -> Authored:
    """`picture_paths` has the path by which each of its pictures is reached, under the SHA-256 of its bytes."""
    with zipfile.ZipFile(io.BytesIO(docx)) as archive:
        return Authored(_SourceReader(archive, picture_paths).read().encode())


class _SourceReader:
    def __init__(self, archive: zipfile.ZipFile, picture_paths: dict[str, str]) -> None:
        self._archive = archive
        self._picture_paths = picture_paths
        self._body = self._xml("word/document.xml")[0]
        self._lists = {value(each, name="abstractNumId"): each for each in self._xml("word/numbering.xml")}
        self._counts: Counter[str] = Counter()
        self._targets: dict[str | None, str] = {}
        self._headings = {
            value(paragraph, "bookmarkStart", name="name"): "".join(paragraph.itertext())
            for paragraph in self._body
            if find(paragraph, "bookmarkStart") is not None
        }

    def read(self) -> str:
        self._enter("document")
        sections = [*self._front_matter(), self._blocks(self._body)]
        self._enter("footnotes")
        for note in self._xml("word/footnotes.xml"):
            if not value(note, name="type"):
                label = f"[^{value(note, name='id')}]: "
                sections.append(_prefixed(self._blocks(note).lstrip(" "), label, "    "))
        return "\n\n".join(sections) + "\n"

    def _xml(self, name: str) -> Element:
        return etree.fromstring(self._archive.read(name), etree.XMLParser(resolve_entities=False))

    def _enter(self, part: str) -> None:
        """Take links and pictures from this part's relationships, from now on."""
        relationships = self._xml(f"word/_rels/{part}.xml.rels")
        self._targets = {each.get("Id"): each.get("Target", "") for each in relationships}

    def _front_matter(self) -> list[str]:
        properties = self._xml("docProps/core.xml")
        language = self._xml("word/styles.xml").find(".//{*}lang")
        size = find(self._body, "sectPr/pgSz")
        fields = {
            "title": properties.findtext("{*}title"),
            "author": properties.findtext("{*}creator"),
            "lang": "" if language is None else language.values()[0],
            "paper": paper_of(Page(points(value(size, name="w")), points(value(size, name="h")))),
        }
        headings = list(self._headings.values())
        if not headings or fields["title"] == " ".join(headings[0].split()):
            del fields["title"]  # it was not given, but found
        lines = [f"{name}: {setting}" for name, setting in fields.items() if setting]
        return ["\n".join(["---", *lines, "---"])] if lines else []

    def _blocks(self, parent: Element) -> str:
        lines: list[str] = []
        containers: list[_Container] = []
        follows_an_item = False
        for element in parent:
            if find(element, "pPr/pageBreakBefore") is not None:
                lines += ["", "<!-- pagebreak -->"]
            text = self._block(element)
            label = self._next_label(element)
            if not text and not label:
                continue
            indent = _indent_of(element) - (LIST_INDENT if label else 0)
            while containers and not containers[-1].holds(indent):
                containers.pop()
            is_tight = label and follows_an_item and find(element, "pPr/spacing") is None
            if lines and not is_tight:
                lines.append(_prefix_of(containers).rstrip())
            _open_quotes(containers, indent)
            prefix = _prefix_of(containers)
            lines.append(_prefixed(text, prefix + label, prefix + " " * len(label)))
            if label:
                containers.append(_Container(indent + LIST_INDENT, " " * len(label)))
            follows_an_item = bool(label)
        return "\n".join(lines)

    def _block(self, element: Element) -> str:
        if etree.QName(element).localname == "tbl":
            return self._table(element)
        style = value(element, "pPr/pStyle")
        runs = self._runs(element)
        if style == "HorizontalLine":
            return "***"
        if style == "SourceCode":
            code = "".join(run.text for run in runs)
            return "\n".join([fence_for(code, 3), code, fence_for(code, 3)])
        if style.startswith("Heading"):
            return f"{'#' * int(style.removeprefix('Heading'))} {markdown_of(runs, on_one_line=True)}"
        return markdown_of(runs) if runs else ""

    def _next_label(self, paragraph: Element) -> str:
        """Count a list's item, and return its number or bullet. Empty for any other block."""
        list_id = value(paragraph, "pPr/numPr/numId")
        if not list_id:
            return ""
        level = find_all(self._lists[list_id], "lvl")[int(value(paragraph, "pPr/numPr/ilvl"))]
        if value(level, "numFmt") == "bullet":
            return "- "
        number = int(value(level, "start")) + self._counts[list_id]
        self._counts[list_id] += 1
        return f"{number}{value(level, 'lvlText')[-1]} "

    def _table(self, table: Element) -> str:
        paragraphs = [find_all(row, "tc/p") for row in find_all(table, "tr")]
        rows = [[self._cell(paragraph) for paragraph in row] for row in paragraphs]
        if find(table, "tr/trPr/tblHeader") is None:
            rows.insert(0, [""] * len(rows[0]))
        rows.insert(1, [_DELIMITERS[_alignment_of(paragraph)] for paragraph in paragraphs[0]])
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    def _cell(self, paragraph: Element) -> str:
        return markdown_of(self._runs(paragraph), on_one_line=True).replace("|", "\\|")

    def _runs(self, parent: Element, link: str = "") -> list[Run]:
        runs = []
        for element in parent:
            name = etree.QName(element).localname
            if name == "hyperlink":
                runs += self._runs(element, self._link(element))
            elif name == "r":
                runs += [self._run(inner, _marks_of(element), link) for inner in element]
        return [run for run in runs if run.text]

    def _run(self, element: Element, marks: frozenset[Mark], link: str) -> Run:
        name = etree.QName(element).localname
        if name == "footnoteReference":
            return Run(f"[^{value(element, name='id')}]", is_markdown=True)
        if name == "drawing":
            return Run(self._picture(element), is_markdown=True)
        return Run(_CHARACTERS.get(name, element.text or ""), marks, link)

    def _link(self, hyperlink: Element) -> str:
        if anchor := value(hyperlink, name="anchor"):
            return f"#{slug(self._headings[anchor])}"
        return self._targets[hyperlink.get(f"{{{RELATIONSHIPS}}}id")]

    def _picture(self, drawing: Element) -> str:
        (properties,) = drawing.iter("{*}docPr")
        (picture,) = drawing.iter("{*}blip")
        data = self._archive.read(f"word/{self._targets[picture.get(f'{{{RELATIONSHIPS}}}embed')]}")
        path = self._picture_paths.get(hashlib.sha256(data).hexdigest(), "")
        return f"![{escaped(properties.get('descr', ''))}]({destination(path)})"


def _marks_of(run: Element) -> frozenset[Mark]:
    names = []
    for setting in find_all(run, "rPr/*"):
        names += [etree.QName(setting).localname, value(setting)]
    return frozenset(_MARKS[name] for name in names if name in _MARKS)


def _alignment_of(paragraph: Element) -> str:
    alignment = value(paragraph, "pPr/jc")
    return alignment if find(paragraph, "pPr/bidi") is None else _MIRRORED.get(alignment, alignment)


def _indent_of(block: Element) -> int:
    if stated := value(block, "pPr/ind", name="left") or value(block, "tblPr/tblInd", name="w"):
        return round(points(stated))
    if level := value(block, "pPr/numPr/ilvl"):
        return (int(level) + 1) * LIST_INDENT
    return QUOTE_INDENT if value(block, "pPr/pStyle") == "Quote" else 0


def _open_quotes(containers: list[_Container], indent: int) -> None:
    """Whatever part of an indent the open containers do not explain comes from new quotes."""
    explained = containers[-1].indent if containers else 0
    for quote_indent in range(explained + QUOTE_INDENT, indent + 1, QUOTE_INDENT):
        containers.append(_Container(quote_indent, "> "))


def _prefix_of(containers: list[_Container]) -> str:
    return "".join(container.prefix for container in containers)


def _prefixed(text: str, first_prefix: str, prefix: str) -> str:
    first, *rest = text.split("\n")
    return "\n".join([first_prefix + first, *(prefix + line if line else prefix.rstrip() for line in rest)])
