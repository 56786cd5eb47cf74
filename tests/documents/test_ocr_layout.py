"""What OCR makes of a scanned table, and of a script that its model does not know."""

import io
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from carrel.files.read_lines import read_file
from tests.documents.test_background import finish, recognising  # noqa: F401
from tests.documents.test_pdf_layout import STATEMENT, as_rows
from tests.support.needs import missing

RUSSIAN = ["Арендатор обязан платить 750 рублей", "Договор аренды № 15 от 12.03.2021", "Сумма: 45 000 руб."]


def picture_of(table):
    fonts = list(Path("/usr/share/fonts").rglob("DejaVuSans.ttf")) or missing("DejaVu Sans is not installed")
    font = ImageFont.truetype(fonts[0], 24)
    image = Image.new("L", (720, 220), "white")
    for number, row in enumerate(table):
        for text, x in zip(row, (20, 170, 420, 580), strict=False):
            ImageDraw.Draw(image).text((x, 20 + 46 * number), text, "black", font)
    return ImageReader(image)


@pytest.mark.slow
def test_a_pasted_table_keeps_its_columns_and_a_russian_scan_is_unread(recognising, put):  # noqa: F811
    canvas = Canvas(data := io.BytesIO(), pagesize=(400, 800))
    canvas.drawString(20, 760, "As the bank has it:")
    canvas.drawImage(picture_of(STATEMENT), 20, 600, 216, 66)
    canvas.showPage()
    canvas.setPageSize((216, 66))
    canvas.drawImage(picture_of([line] for line in RUSSIAN), 0, 0, 216, 66)
    canvas.save()
    put("a.pdf", data.getvalue())
    read_file(recognising, "a.pdf")
    finish()
    reply = read_file(recognising, "a.pdf")
    assert "\n".join(as_rows(STATEMENT)) in reply["content"]
    assert "750" not in reply["content"]
    assert reply["unread_pages"] == [2]
