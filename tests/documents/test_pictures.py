"""Text in pictures, as scanners, faxes and people who paste screenshots leave it."""

import io

import docx
import pptx
import pytest
from docx.shared import Inches
from PIL import Image, ImageDraw, ImageFont

from carrel.documents import ocr_batches
from carrel.files.read_lines import read_file
from tests.documents.makers import mail, png
from tests.documents.test_background import finish, recognising, saved  # noqa: F401
from tests.support.files import matches, refused
from tests.support.needs import missing

LINES = ["The liability cap is 900,000", "Payment is due in March"]


def letter():
    image = Image.new("L", (480, 320), "white")
    ImageDraw.Draw(image).text((20, 40), "\n".join(LINES), "black", ImageFont.load_default(32), spacing=16)
    return image


def sideways_with_16_bits():
    """It is upside down after the first turn."""
    return (
        letter().rotate(90, expand=True).convert("I").point(lambda shade: shade * 200 + 5000).convert("I;16")
    )


def fax():
    return Image.open(io.BytesIO(saved(letter().resize((480, 160)), format="TIFF", dpi=(204, 98))))


def long_screenshot():
    image = Image.new("L", (480, 2100), "white")
    image.paste(letter(), (0, 940))
    return image


@pytest.mark.parametrize(
    "make",
    [sideways_with_16_bits, fax, long_screenshot],
)
@pytest.mark.slow
def test_lines_come_in_order_however_the_page_was_scanned(make):
    if not ocr_batches.is_installed():
        missing("carrel[ocr] is not installed")
    assert ocr_batches.Recogniser([], 1).text_of(make).splitlines() == LINES


def test_a_picture_that_is_cut_short_is_damaged_and_not_blank(recognising, put):  # noqa: F811
    put("a.png", saved(letter(), format="PNG")[:900])
    with refused("binary_file") as caught:
        read_file(recognising, "a.png")
    assert caught.value.extra["cause"] == "damaged"
    finish()


def with_snippet():
    document = docx.Document()
    document.add_picture(io.BytesIO(saved(letter().crop((0, 30, 480, 85)), format="PNG")), Inches(5))
    document.add_paragraph("As they wrote")
    document.save(data := io.BytesIO())
    return data.getvalue()


@pytest.mark.slow
def test_a_pasted_sentence_is_found(recognising, put):  # noqa: F811
    put("a.docx", with_snippet())
    assert "being recognised" in read_file(recognising, "a.docx")["unread"]
    finish()
    assert [each["text"] for each in matches(recognising, "900,000")] == LINES[:1]


def test_without_the_extra_a_figure_and_a_banner_are_reported(jail, put):
    slides = pptx.Presentation()
    slide = slides.slides.add_slide(slides.slide_layouts[1])
    slide.placeholders[1].text = "See the mail"
    slide.shapes.add_picture(io.BytesIO(png(900, 500)), 0, 0, Inches(5))
    slides.save(data := io.BytesIO())
    put("a.pptx", data.getvalue())
    message = mail()
    message.add_related(png(600, 120), "image", "png", cid="<1>")
    put("a.eml", bytes(message))
    assert "a picture on slide 1" in read_file(jail, "a.pptx")["unread"]
    assert "small pictures" in read_file(jail, "a.eml")["unread"]
