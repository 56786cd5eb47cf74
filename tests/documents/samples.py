"""Builds PDF and DOCX files for the tests, from their text or from their raw operators and XML."""

import io
import zipfile

from reportlab.pdfgen.canvas import Canvas

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def pdf(*pages, password=None):
    """Build a PDF. Each page is its lines of text, or None for a page with only a picture of some."""
    data = io.BytesIO()
    canvas = Canvas(data, encrypt=password, invariant=True, pageCompression=False)
    for page in pages:
        canvas.rect(40, 40, 100, 10, fill=True)
        for number, line in enumerate((page or "").splitlines()):
            canvas.drawString(50, 780 - 14 * number, line)
        canvas.showPage()
    canvas.save()
    return data.getvalue()


def stream(content, entries=""):
    return f"<<{entries}/Length {len(content)}>>stream\n{content}\nendstream"


def shown(text, x=72, y=720, font="F", size=11):
    """The operators that put text on a page."""
    return f"BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET "


def raw_pdf(*pages, catalog="", page="", annotations=(), objects=(), fonts=""):
    """Build a PDF from each page's operators.

    `objects` are numbered from 10, and the annotations, on page 1, from 30.
    The pages are numbered from 60. `/F` is Helvetica, and `/Im` a picture.
    """
    resources = f"/Resources<</Font<</F 3 0 R{fonts}>>/XObject<</Im 4 0 R/Form 10 0 R>>>>"
    marks = " ".join(f"{30 + at} 0 R" for at in range(len(annotations)))
    kids = " ".join(f"{60 + at} 0 R" for at in range(len(pages)))
    bodies = {
        1: f"<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[{marks}]>>{catalog}>>",
        2: f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 612 792]>>",
        3: "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
        4: stream("!~~!", "/Subtype/Image/Width 2/Height 2/ColorSpace/DeviceGray/BitsPerComponent 8"),
        **dict(enumerate(objects, 10)),
        **{number: f"<</Type/Annot{each}>>" for number, each in enumerate(annotations, 30)},
    }
    for at, content in enumerate(pages):
        annots = "" if at else f"/Annots[{marks}]"
        bodies[60 + at] = f"<</Type/Page/Parent 2 0 R/Contents {80 + at} 0 R{resources}{annots}{page}>>"
        bodies[80 + at] = stream(content)
    text, index = "%PDF-1.7\n", "xref\n0 1\n0000000000 65535 f \n"
    for number, body in sorted(bodies.items()):
        index += f"{number} 1\n{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    return f"{text}{index}trailer<</Size 100/Root 1 0 R>>\nstartxref\n{len(text)}\n%%EOF".encode("latin-1")


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(content, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{content}</w:p>"


def docx(body, *, namespace=WORD, prologue="", files=None, **parts):
    """Build a DOCX from the XML of the body, and of other parts by their kind, such as `footnotes`.

    `files` are further members. The id of a relationship is the name of its target.
    """

    def links(targets):
        each = (
            f'<Relationship Id="{name}" Type="{RELATIONSHIPS}/{kind}" Target="{name}"/>'
            for kind, name in targets
        )
        return f"<Relationships>{''.join(each)}</Relationships>"

    def part(tag, content):
        others = "".join(f' xmlns:{prefix}="urn:{prefix}"' for prefix in ("mc", "m", "a", "c", "v", "wp"))
        return f'<w:{tag} xmlns:w="{namespace}" xmlns:r="{RELATIONSHIPS}"{others}>{content}</w:{tag}>'

    files = files or {}
    related = [(kind, f"{kind}.xml") for kind in parts] + [("other", name) for name in files]
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr("_rels/.rels", links([("officeDocument", "/word/main.xml")]))
        package.writestr("word/main.xml", prologue + part("document", f"<w:body>{body}</w:body>"))
        package.writestr("word/_rels/main.xml.rels", links(related))
        for kind, content in parts.items():
            package.writestr(f"word/{kind}.xml", part(kind, content))
        for name, content in files.items():
            package.writestr(f"word/{name}", content)
    return data.getvalue()
