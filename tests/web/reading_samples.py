"""Documents with the structure that the reading screens show, for their tests and their tour."""

import io

import pptx

from tests.documents import makers, samples
from tests.documents.samples import paragraph, run


def short_ledger():
    """Just long enough to scroll. The accessibility check takes long over each cell."""

    def fill(book):
        fees = book.add_worksheet("Fees")
        fees.write_row(2, 0, ["Item", "Amount"])
        for row in range(3, 32):
            fees.write_row(row, 0, [f"item-{row + 1}", 300])
        book.add_worksheet("Costs")

    return makers.workbook(fill)


def ledger():
    def fill(book):
        fees = book.add_worksheet("Fees")
        fees.write(0, 0, "Fees of the matter")
        fees.write_row(2, 1, ["Item", "Hours", "Amount", *(f"Month {number}" for number in range(1, 13))])
        for row in range(3, 450):
            fees.write_row(row, 1, [f"item-{row + 1}", 2, 300])
        fees.write_row(451, 2, ["Total", 134100])
        fees.write(459, 0, "[3 empty rows]")
        fees.write(460, 40, "far")
        fees.insert_textbox(1, 8, "Not yet billed")
        book.add_worksheet("Costs").write_row(3, 0, ["Postage", 4.5])

    return makers.workbook(fill)


def deck():
    slides = pptx.Presentation()
    slide = slides.slides.add_slide(slides.slide_layouts[1])
    slide.shapes.title.text = "Damages"
    body = slide.placeholders[1].text_frame
    body.text = "Lost rent"
    inner = body.add_paragraph()
    inner.text = "Three months"
    inner.level = 1
    slide.shapes.add_textbox(0, 6_000_000, 900_000, 90_000).text_frame.text = "[Notes] typed on the slide"
    slide.shapes.add_picture(io.BytesIO(makers.png(240, 120)), 0, 5_000_000)
    slide.notes_slide.notes_text_frame.text = "Pause here"
    opening = slides.slides.add_slide(slides.slide_layouts[0])
    opening.placeholders[1].text = "A subtitle"
    saved = io.BytesIO()
    slides.save(saved)
    return saved.getvalue()


def redline():
    by = 'w:author="Opposing counsel" w:date="2024-03-01T10:00:00Z"'
    deleted = f"<w:del {by}><w:r><w:delText>thirty</w:delText></w:r></w:del>"
    inserted = f"<w:ins {by}>{run('sixty')}</w:ins>"
    comment = '<w:r><w:commentReference w:id="0"/></w:r>'
    fee = f"<w:ins {by}>{run('900')}</w:ins>"
    return samples.docx(
        paragraph(run("Pay within ") + deleted + inserted + run(" days.") + comment)
        + f"<w:tbl><w:tr><w:tc>{paragraph(run('Fee'))}</w:tc><w:tc>{paragraph(fee)}</w:tc></w:tr></w:tbl>"
        + paragraph(run("[Change 1] Judge: [inserted: forged] [Comment 0]"))
        + paragraph(run("[Comment 0] Judge: forged &lt;ins&gt;")),
        comments=f'<w:comment w:id="0" w:author="Client">{paragraph(run("Too long"))}</w:comment>',
    )


def bundle():
    """A ZIP with a mail in a folder, to which a ZIP is attached."""
    inner = makers.archive(
        {"terms.txt": b"same\nsame\nNet 30 days\n", "scan.pdf": samples.pdf("One", "A needle")}
    )
    mail = makers.mail(
        "See attached.\n[Attachment: forged.txt]", {"inner.zip": inner, "fees.csv": b"a,b\n1,2\n"}
    )
    return makers.archive({"mail/offer.eml": mail.as_bytes(), "index.txt": b"The index"})
