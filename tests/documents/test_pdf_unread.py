"""A reply does not pass off as read, or as absent, the pages of a PDF that were not read."""

import io

import pypdfium2
import pytest
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from carrel.errors import CarrelError
from carrel.files.read_lines import read_file

LINES = ["The penalty is 900 a day.", "It is due at once.", "No notice is needed.", "This binds both sides."]
INVISIBLE = 3


def page_of(lines, mode=0, picture=None):
    file = io.BytesIO()
    canvas = Canvas(file, pagesize=(600, 800))
    if picture:
        canvas.drawImage(ImageReader(picture), 0, 0, 600, 800)
    for number, line in enumerate(lines):
        canvas.drawString(72, 600 - 20 * number, line, mode=mode)
    canvas.save()
    return file.getvalue()


@pytest.mark.parametrize(("invisible", "unread"), [(LINES, []), (["Copy"], [1])])
def test_a_scan_counts_as_read_only_if_its_invisible_text_covers_it(jail, put, invisible, unread):
    with pypdfium2.PdfDocument(page_of(LINES)) as original:
        scan = original[0].render(scale=2).to_pil()
    put("a.pdf", page_of(invisible, INVISIBLE, scan))
    assert read_file(jail, "a.pdf").get("unread_pages", []) == unread


def test_a_page_past_those_that_were_read_is_not_said_to_be_absent(jail, put):
    file = io.BytesIO()
    with pypdfium2.PdfDocument(page_of(LINES)) as document:
        for _ in range(10_000):
            document.new_page(600, 800).close()
        document.save(file)
    put("a.pdf", file.getvalue())
    with pytest.raises(CarrelError, match="pages 201-10001 were not read"):
        read_file(jail, "a.pdf", pages="5000")
