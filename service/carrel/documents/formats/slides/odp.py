"""Reads an OpenDocument presentation: each slide's title, its shapes, its footer and its speaker's notes."""

from xml.etree.ElementTree import Element

from carrel.documents.formats.shared.opendocument import OpenDocument
from carrel.documents.formats.shared.package import attribute
from carrel.documents.text_writer import TextWriter


def read(data: bytes, out: TextWriter) -> None:
    document = OpenDocument(data, out)
    declarations = document.body.iterfind("{*}footer-decl")
    footers = {attribute(footer, "name"): footer.text for footer in declarations}
    for slide in document.body.iterfind("{*}page"):
        out.page()
        if document.style(slide).get("visibility") == "hidden":
            out.line("[Hidden slide]")
        titles = [shape for shape in slide if attribute(shape, "class") == "title"]
        for title in titles:
            _write_title(document, title, out)
        other_shapes = [shape for shape in slide if shape not in titles]
        document.write(other_shapes, is_alone=not any(map(_shows_text, other_shapes)))
        if footer_text := footers.get(attribute(slide, "use-footer-name")):
            out.line(footer_text)
        document.write(slide.iterfind("{*}notes/{*}frame"), "[Notes] ")
        document.write_margins_and_notes(master="")  # only the notes, since no master page has this name


def _write_title(document: OpenDocument, shape: Element, out: TextWriter) -> None:
    for box in shape.findall("{*}text-box") or [shape]:
        if title := document.cell_text(box):
            out.heading(title)
            out.line(title)


def _shows_text(shape: Element) -> bool:
    if shape.tag.endswith("}notes"):
        return False
    return any("".join(paragraph.itertext()).strip() for paragraph in shape.iterfind(".//{*}p"))
