"""The parts of a Word file while it is written, and the ZIP that they become."""

import io
import time
import zipfile
from dataclasses import dataclass, field
from typing import NamedTuple

import jinja2
from lxml import etree

from carrel.authoring.markdown import tree
from carrel.authoring.markdown.docx.elements import Element, add, root, twips
from carrel.authoring.markdown.pictures import PreparedPicture
from carrel.authoring.markdown.table_widths import CELL_PADDING

LIST_INDENT = 24
"""For each level of a list, in points."""

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "parts"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters["twips"] = twips

_FIXED_PARTS = {
    "[Content_Types].xml": "content_types.xml",
    "docProps/core.xml": "core.xml",
    "word/styles.xml": "styles.xml",
    "word/numbering.xml": "numbering.xml",
    "word/settings.xml": "settings.xml",
    "word/footer1.xml": "footer.xml",
}


class Relationship(NamedTuple):
    kind: str
    target: str


@dataclass
class Part:
    """A part that holds text, with the links, pictures and other parts that it refers to."""

    root: Element
    relationships: dict[Relationship, str] = field(default_factory=dict)

    def refer_to(self, kind: str, target: str) -> str:
        """The id by which this part names a target."""
        return self.relationships.setdefault(Relationship(kind, target), f"rId{len(self.relationships) + 1}")


class WordList(NamedTuple):
    """Items that count on from `start`. It is None for bullets."""

    start: int | None
    delimiter: str
    level: int


class Package:
    def __init__(self, document: tree.Document, pictures: dict[str, PreparedPicture]) -> None:
        self.page = document.page
        self.pictures = pictures
        self.main = Part(root("document"))
        self.footnotes = Part(root("footnotes"))
        self._document = document
        self._lists: list[WordList] = []
        self._last_id = 0
        self._footnote_count = 0
        self._picture_names = {
            source: f"media/image{number}.{picture.format}"
            for number, (source, picture) in enumerate(pictures.items(), 1)
        }
        for name in ("styles", "numbering", "settings", "footnotes"):
            self.main.refer_to(name, f"{name}.xml")
        for note_id, kind in ((-1, "separator"), (0, "continuationSeparator")):
            note = add(self.footnotes.root, "footnote", type=kind, id=note_id)
            add(add(add(note, "p"), "r"), kind)

    def new_id(self) -> int:
        """A number for a bookmark or a drawing."""
        self._last_id += 1
        return self._last_id

    def new_list(self, word_list: WordList) -> int:
        """Define a list, and return its id."""
        self._lists.append(word_list)
        return len(self._lists)

    def new_footnote(self) -> tuple[int, Element]:
        self._footnote_count += 1
        return self._footnote_count, add(self.footnotes.root, "footnote", id=self._footnote_count)

    def picture_name(self, source: str) -> str:
        return self._picture_names[source]

    def zipped(self) -> bytes:
        package = Part(root("package"))
        package.refer_to("officeDocument", "word/document.xml")
        package.refer_to("core-properties", "docProps/core.xml")
        saved = io.BytesIO()
        with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
            contents = {
                "_rels/.rels": _relationships_of(package),
                "word/_rels/document.xml.rels": _relationships_of(self.main),
                "word/document.xml": _serialised(self.main),
                "word/_rels/footnotes.xml.rels": _relationships_of(self.footnotes),
                "word/footnotes.xml": _serialised(self.footnotes),
            }
            for name, content in (self._fixed_parts() | contents).items():
                archive.writestr(name, content)
            for source, picture in self.pictures.items():
                archive.writestr(f"word/{self.picture_name(source)}", picture.data, zipfile.ZIP_STORED)
        return saved.getvalue()

    def _fixed_parts(self) -> dict[str, bytes]:
        values = {
            "document": self._document,
            "lists": self._lists,
            "now": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "list_indent": LIST_INDENT,
            "cell_padding": CELL_PADDING,
        }
        return {name: _rendered(template, **values) for name, template in _FIXED_PARTS.items()}


def _relationships_of(part: Part) -> bytes:
    return _rendered("relationships.xml", relationships=part.relationships)


def _rendered(template: str, **values: object) -> bytes:
    return TEMPLATES.get_template(template).render(values).encode()


def _serialised(part: Part) -> bytes:
    return etree.tostring(part.root, xml_declaration=True, encoding="UTF-8", standalone=True)
