"""`view="image"` shows a page or a picture as a viewer would, at a size that models take."""

import base64
import io

import docx
import pptx
import pytest
from PIL import Image

from carrel.files.read_lines import read_file
from tests.documents.makers import archive, mail, workbook
from tests.documents.samples import pdf, raw_pdf, stream
from tests.support.files import refused

RED = (255, 0, 0)
BLUE = (0, 0, 255)
WHITE = (255, 255, 255)


@pytest.fixture
def jail(jail_with):
    return jail_with(ocr=False)


def saved(picture, kind="png", **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def plain(colour, size=(60, 40)):
    return io.BytesIO(saved(Image.new("RGB", size, colour)))


def look(jail, path, **options):
    result = read_file(jail, path, view="image", **options)
    picture = Image.open(io.BytesIO(base64.b64decode(result["image"])))
    assert picture.get_format_mimetype() == result["mime_type"]
    assert max(picture.size) <= 2000
    return picture.convert("RGB")


def colour_at(picture, across=0.5, down=0.5):
    return pytest.approx(picture.getpixel((int(picture.width * across), int(picture.height * down))), abs=12)


def test_a_page_of_a_pdf_is_drawn_with_its_form_fields(jail, put):
    field = "/Subtype/Widget/FT/Tx/T(rent)/V(900)/F 4/Rect[0 0 306 396]/AP<</N 10 0 R>>"
    appearance = stream("0 0 1 rg 0 0 1 1 re f", "/Subtype/Form/BBox[0 0 1 1]")
    labels = "/PageLabels<</Nums[0<</S/r>>]>>"
    data = raw_pdf(
        "", "1 0 0 rg 0 396 612 396 re f", catalog=labels, annotations=[field], objects=[appearance]
    )
    put("a.zip", archive({"a.pdf": data}))
    assert colour_at(look(jail, "a.zip/a.pdf"), 0.25, 0.75) == BLUE
    for page in ("2", "ii"):
        second = look(jail, "a.zip/a.pdf", pages=page)
        assert (colour_at(second, down=0.25), colour_at(second, down=0.75)) == (RED, WHITE)
    for page in ("3", "0", "1-2"):
        with refused("invalid_argument") as error:
            look(jail, "a.zip/a.pdf", pages=page)
        assert "has 2 pages" in error.value.detail
    put("poster.pdf", raw_pdf("", page="/MediaBox[0 0 14000 7000]/Rotate 90"))
    assert look(jail, "poster.pdf").size == (1000, 2000)
    put("locked.pdf", pdf("secret", password="x"))
    with refused("binary_file") as error:
        look(jail, "locked.pdf")
    assert error.value.extra["cause"] == "encrypted"


def test_a_picture_file_is_upright_and_opaque_and_a_tiff_has_pages(jail, put):
    pages = [Image.new("RGB", (30, 20), colour) for colour in (RED, BLUE)]
    put("scan.tif", saved(pages[0], "tiff", save_all=True, append_images=pages[1:]))
    assert colour_at(look(jail, "scan.tif", pages="2")) == BLUE
    put("fax.tif", saved(Image.new("1", (400, 200)), "tiff", dpi=(200, 100)))
    assert look(jail, "fax.tif").size == (400, 400)
    (exif := Image.Exif())[0x0112] = 6
    put("turned.jpg", saved(pages[0], "jpeg", exif=exif))
    assert look(jail, "turned.jpg").size == (20, 30)
    for ink, paper in (("black", WHITE), ("white", (0, 0, 0))):
        signature = Image.new("RGBA", (30, 20))
        signature.paste(ink, (0, 0, 5, 5))
        put("ink.png", saved(signature))
        assert colour_at(look(jail, "ink.png")) == paper
    put("wide.png", plain(RED, (2400, 12)).getvalue())
    assert look(jail, "wide.png").size == (2000, 10)
    put("a.txt", "words")
    with refused("invalid_argument"):
        look(jail, "a.txt")


def test_the_text_of_a_document_says_where_each_picture_is(jail, put):
    report = docx.Document()
    report.add_paragraph("Damage")
    slides = pptx.Presentation()
    message = mail("<p>Damage", subtype="html")
    for colour in (RED, BLUE):
        report.add_picture(plain(colour, (500, 500)))
        slide = slides.slides.add_slide(slides.slide_layouts[1])
        slide.placeholders[1].text = "Damage"
        slide.shapes.add_picture(plain(colour), 0, 0)
        message.add_related(plain(colour).getvalue(), "image", "png", filename="logo.png")

    def fill(book):
        for colour in (RED, BLUE):
            sheet = book.add_worksheet()
            sheet.write("A1", "Damage")
            sheet.insert_image("B2", "a.png", {"image_data": plain(colour)})

    report.save(put("a.docx"))
    slides.save(put("a.pptx"))
    put("a.eml", bytes(message))
    put("a.xlsx", workbook(fill))
    for path in ("a.pptx", "a.eml", "a.xlsx", "a.docx"):
        result = read_file(jail, path)
        assert [colour_at(look(jail, picture["path"])) for picture in result["pictures"]] == [RED, BLUE]
        assert colour_at(look(jail, path, pages="2")) == BLUE
        assert "picture" in result["unread"]
        with refused("invalid_argument"):
            look(jail, path, pages="3")


@pytest.mark.settings(ocr=False)
def test_a_logo_on_every_slide_is_one_short_line_and_one_picture(agent):
    slides = pptx.Presentation()
    for _ in range(12):
        slide = slides.slides.add_slide(slides.slide_layouts[1])
        slide.placeholders[1].text = "Words"
        slide.shapes.add_picture(plain(RED), 0, 0)
    slides.save(agent.root / "a.pptx")
    said = agent.post("read_file", {"Accept": "text/plain"}, path="a.pptx").text
    assert said.count("a.pptx/picture-1.png") == 1
    assert "[Read only in part: slides 1-12: small pictures.]" in said


def test_a_workbook_has_a_view_of_its_formulas_and_other_files_do_not(jail, put):
    put(
        "a.zip", archive({"a.xlsx": workbook(lambda book: book.add_worksheet().write("B2", "=1+2", None, 3))})
    )
    put("a.csv", "1,2")
    assert "=1+2" in read_file(jail, "a.zip/a.xlsx", view="formulas")["content"]
    assert "=1+2" not in read_file(jail, "a.zip/a.xlsx")["content"]
    for path in ("a.zip", "a.csv"):
        with refused("invalid_argument"):
            read_file(jail, path, view="formulas")
