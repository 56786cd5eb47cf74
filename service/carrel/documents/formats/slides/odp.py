"""An OpenDocument presentation."""

from carrel.documents.formats.shared.opendocument import OpenDocument
from carrel.documents.formats.shared.package import attribute
from carrel.documents.text_writer import TextWriter


def read(data: bytes, out: TextWriter) -> None:
    document = OpenDocument(data, out)
    footers = {attribute(each, "name"): each.text for each in document.body.iterfind("{*}footer-decl")}
    for slide in document.body.iterfind("{*}page"):
        out.page()
        if document.style(slide).get("visibility") == "hidden":
            out.line("[Hidden slide]")
        titles = [each for each in slide if attribute(each, "class") == "title"]
        rest = [each for each in slide if each not in titles]
        for box in (box for title in titles for box in title.findall("{*}text-box") or [title]):
            if title := document.cell_text(box):
                out.heading(title)
                out.line(title)
        words = (
            each for shape in rest if not shape.tag.endswith("}notes") for each in shape.iterfind(".//{*}p")
        )
        document.write(rest, is_alone=not any("".join(each.itertext()).strip() for each in words))
        if footer := footers.get(attribute(slide, "use-footer-name")):
            out.line(footer)
        document.write(slide.iterfind("{*}notes/{*}frame"), "[Notes] ")
        document.write_margins("")
