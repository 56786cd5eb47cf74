"""A PowerPoint presentation: each slide's title, its shapes, its speaker's notes and its comments."""

from xml.etree.ElementTree import Element

from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.shared.drawingml import Drawing, area_of, lines_of
from carrel.documents.formats.shared.package import DAMAGE, Part, attribute
from carrel.documents.text_writer import TextWriter

_SHAPES = "{*}cSld/{*}spTree/*"


def read(data: bytes, out: TextWriter) -> None:
    main = Part.main(data, out, "ppt/presentation.xml")
    deck = main.root()
    area = sum(map(area_of, deck.iterfind("{*}sldSz"))) or 1
    lists = main.related("commentAuthors", "authors")
    authors = {each.get("id"): each.get("name", "") for part in lists for each in part.root()}
    seen: set[Part] = set()
    for slide in deck.iterfind("{*}sldIdLst/{*}sldId"):
        out.page()
        try:
            part = main.require(attribute(slide, "id"))
            _write_slide(part, area, out)
            _write_template(part, seen, out)
            for comments in part.related("comments"):
                _write_comments(comments.root(), authors, out)
        except DAMAGE:
            out.unread("damaged")


def _write_slide(part: Part, area: int, out: TextWriter) -> None:
    slide = part.root()
    if slide.get("show") in ("0", "false"):
        out.line("[Hidden slide]")
    shapes = slide.findall("{*}cSld/{*}bg") + slide.findall(_SHAPES)
    for shape in [each for each in shapes if _role(each) in ("title", "ctrTitle")]:
        shapes.remove(shape)
        if title := " ".join(lines_of(shape)):
            out.heading(title)
            out.line(title)
    has_text = any(next(lines_of(shape), "") for shape in shapes if _role(shape) not in ("ftr", "dt"))
    Drawing(part, out, area).write(shapes, is_alone=not has_text)
    for notes in part.related("notesSlide"):
        bodies = [each for each in notes.root().iterfind(_SHAPES) if _role(each) in ("body", None)]
        Drawing(notes, out, area).write(bodies, label="[Notes] ")


def _write_template(part: Part, seen: set[Part], out: TextWriter) -> None:
    """Fixed text of the layout and the master, such as "Confidential", on the first slide that shows it."""
    for each in part.related("slideLayout", "slideMaster"):
        if each not in seen:
            seen.add(each)
            for shape in each.root().iterfind(_SHAPES):
                for line in lines_of(shape) if _role(shape) is None else ():
                    out.line(f"[Template] {line}")
            if "master" not in each.name.lower():
                _write_template(each, seen, out)


def _write_comments(comments: Element, authors: dict[str | None, str], out: TextWriter) -> None:
    for comment in comments.iterfind(".//*[@authorId]"):
        paragraphs = (line for body in comment.iterfind("{*}txBody") for line in lines_of(body))
        text = comment.findtext("{*}text") or " ".join(paragraphs)
        out.line(text_marks.comment(text, authors.get(comment.get("authorId"), "")))


def _role(shape: Element) -> str | None:
    """Which of the layout's placeholders it fills."""
    placeholder = shape.find("*/{*}nvPr/{*}ph")
    return None if placeholder is None else placeholder.get("type", "object")
