"""Reads a PowerPoint presentation: each slide's title, its shapes, its speaker's notes and its comments."""

from xml.etree.ElementTree import Element

from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.shared.bullets import Bullets, DeckBullets
from carrel.documents.formats.shared.drawingml import ShapeWriter, area_of, lines_of
from carrel.documents.formats.shared.package import DAMAGE_ERRORS, OfficePart, attribute
from carrel.documents.formats.slides.pptx_order import ShapeOrder
from carrel.documents.text_writer import TextWriter

_SHAPES = "{*}cSld/{*}spTree/*"
_TITLES = ("title", "ctrTitle")
_FOOTER_AND_DATE = ("ftr", "dt")


def read(data: bytes, out: TextWriter) -> None:
    main = OfficePart.main(data, out, "ppt/presentation.xml")
    deck = main.root()
    slide_area = sum(map(area_of, deck.iterfind("{*}sldSz"))) or 1
    author_lists = main.related("commentAuthors", "authors")
    authors = {author.get("id"): author.get("name", "") for part in author_lists for author in part.root()}
    written_templates: set[OfficePart] = set()
    order = ShapeOrder()
    bullets = DeckBullets()
    for slide in deck.iterfind("{*}sldIdLst/{*}sldId"):
        out.page()
        try:
            part = main.require(attribute(slide, "id"))
            _write_slide(part, slide_area, order, bullets.of(part), out)
            _write_template(part, written_templates, out)
            for comments in part.related("comments"):
                _write_comments(comments.root(), authors, out)
        except DAMAGE_ERRORS:
            out.unread("damaged")


def _write_slide(
    part: OfficePart, slide_area: int, order: ShapeOrder, bullets: Bullets, out: TextWriter
) -> None:
    slide = part.root()
    if slide.get("show") in ("0", "false"):
        out.line("[Hidden slide]")
    shapes = slide.findall("{*}cSld/{*}bg") + slide.findall(_SHAPES)
    titles = [shape for shape in shapes if _placeholder_type(shape) in _TITLES]
    for shape in titles:
        shapes.remove(shape)
        if title := " ".join(lines_of(shape)):
            out.heading(title)
            out.line(title)
    has_text = any(
        next(lines_of(shape), "") for shape in shapes if _placeholder_type(shape) not in _FOOTER_AND_DATE
    )
    ShapeWriter(part, out, slide_area, bullets).write(order.sort(shapes, part), is_alone=not has_text)
    for notes in part.related("notesSlide"):
        bodies = [
            shape for shape in notes.root().iterfind(_SHAPES) if _placeholder_type(shape) in ("body", None)
        ]
        with out.structured("notes"):
            ShapeWriter(notes, out, slide_area).write(bodies, label="[Notes] ")


def _write_template(part: OfficePart, written_templates: set[OfficePart], out: TextWriter) -> None:
    """Write the fixed text of the layout and the master, such as "Confidential", on the first slide with it."""
    for template in part.related("slideLayout", "slideMaster"):
        if template in written_templates:
            continue
        written_templates.add(template)
        for shape in template.root().iterfind(_SHAPES):
            if _placeholder_type(shape) is None:
                for line in lines_of(shape):
                    out.line(f"[Template] {line}")
        if "master" not in template.name.lower():
            _write_template(template, written_templates, out)


def _write_comments(comments: Element, authors: dict[str | None, str], out: TextWriter) -> None:
    for comment in comments.iterfind(".//*[@authorId]"):
        paragraphs = (line for body in comment.iterfind("{*}txBody") for line in lines_of(body))
        text = comment.findtext("{*}text") or " ".join(paragraphs)
        out.line(text_marks.comment(text, authors.get(comment.get("authorId"), "")))


def _placeholder_type(shape: Element) -> str | None:
    """Tell which of the layout's placeholders a shape fills. None if it fills none."""
    placeholder = shape.find("*/{*}nvPr/{*}ph")
    return None if placeholder is None else placeholder.get("type", "object")
