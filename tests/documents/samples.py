"""Documents made for the tests."""

import io
import zipfile

from reportlab.pdfgen.canvas import Canvas

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def pdf(*pages, password=None):
    """Each page is its lines of text, or None for a page with only a picture of some."""
    data = io.BytesIO()
    canvas = Canvas(data, encrypt=password, invariant=True, pageCompression=False)
    for page in pages:
        canvas.rect(40, 40, 100, 10, fill=True)
        for number, line in enumerate((page or "").splitlines()):
            canvas.drawString(50, 780 - 14 * number, line)
        canvas.showPage()
    canvas.save()
    return data.getvalue()


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def docx(body, *, namespace=WORD, prologue="", **parts):
    """From the XML of the body, and of other parts by their kind, such as `footnotes`."""

    def links(targets):
        each = (f'<Relationship Type="{RELATIONSHIPS}/{kind}" Target="{name}"/>' for kind, name in targets)
        return f"<Relationships>{''.join(each)}</Relationships>"

    def part(tag, content):
        return f'<w:{tag} xmlns:w="{namespace}" xmlns:mc="urn:compatibility">{content}</w:{tag}>'

    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr("_rels/.rels", links([("officeDocument", "/word/main.xml")]))
        package.writestr("word/main.xml", prologue + part("document", f"<w:body>{body}</w:body>"))
        package.writestr("word/_rels/main.xml.rels", links((kind, f"{kind}.xml") for kind in parts))
        for kind, content in parts.items():
            package.writestr(f"word/{kind}.xml", part(kind, content))
    return data.getvalue()
