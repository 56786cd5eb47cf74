"""Files as a real office suite saves them, beside the same content as other programs write it."""

import io
import shutil
from pathlib import Path

import pptx
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from carrel.files.read_lines import read_file
from tests.documents.libreoffice import save_as
from tests.documents.makers import png, workbook
from tests.documents.samples import docx, run
from tests.support.files import matches, refused, whole_text
from tests.support.needs import missing

LEASE = Path(__file__).with_name("lease.fodt").read_bytes()
CELLS = [(0.125, "0.0%"), (1234.5, '"$"#,##0.00'), (42, "00000"), (45366, "d mmm yyyy"), (0.75, "h:mm AM/PM")]


def fill(book):
    sheet = book.add_worksheet("Fees")
    for column, (value, code) in enumerate(CELLS):
        sheet.write(0, column, value, book.add_format({"num_format": code}))
    sheet.merge_range("A2:A3", "Kündigung")
    sheet.write("C2", 500, book.add_format({"font_strikeout": True}))
    sheet.write_formula("C3", "=700+50", None, 750)
    sheet.write_comment("C3", "Agreed")
    sheet.write("A4", "Discount")
    sheet.set_row(3, options={"hidden": True})
    sheet.write("F1", "Margin")
    sheet.set_column("F:F", options={"hidden": True})
    sheet.insert_textbox("H1", "Without prejudice")
    sheet.set_header("&CPrivileged")
    sheet.set_footer("&CPage &P of &N")
    reserve = book.add_worksheet("Reserve")
    reserve.write("A1", "Appeal")
    reserve.hide()


def deck():
    slides = pptx.Presentation()
    first, second, third, fourth = (slides.slides.add_slide(slides.slide_layouts[5]) for _ in range(4))
    for slide, title in ((first, "Exposure"), (second, "Fallback"), (third, "Exhibit"), (fourth, "Hours")):
        slide.shapes.title.text = title
    table = first.shapes.add_table(1, 3, 0, 0, 900000, 900000).table
    table.cell(0, 0).text = "Cap"
    table.cell(0, 2).text = "900,000"
    first.shapes.add_picture(io.BytesIO(png(90, 30)), 0, 0)
    first.notes_slide.notes_text_frame.text = "Pause here"
    second.element.set("show", "0")
    second.shapes.add_group_shape().shapes.add_textbox(0, 0, 900000, 900000).text = "Kündigung"
    third.shapes.add_picture(io.BytesIO(png(1000, 750)), 0, 0, slides.slide_width)
    figures = CategoryChartData()
    figures.categories = ["March"]
    figures.add_series("Billed", [41])
    fourth.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 900000, 900000, figures)
    saved = io.BytesIO()
    slides.save(saved)
    return saved.getvalue()


@pytest.fixture(scope="module")
def saved():
    if not shutil.which("soffice"):
        missing("LibreOffice is not installed")
    sources = [
        ("own.fodt", LEASE, ["a.doc", "a.odt", "a.rtf", "a.epub", "a.html", "locked.doc", "locked.odt"]),
        ("own.xlsx", workbook(fill), ["a.xlsx", "a.xls", "a.ods", "locked.xls"]),
        ("own.pptx", deck(), ["a.pptx", "a.ppt", "a.odp"]),
    ]
    return save_as(sources) | {name: data for name, data, _ in sources}


@pytest.fixture(autouse=True)
def _files(saved, put):
    for name, data in saved.items():
        put(name, data)


@pytest.mark.slow
def test_a_text_reads_with_its_meaning_intact(jail):
    for name in ("a.doc", "a.odt", "a.rtf"):
        text = whole_text(jail, name)
        assert text.startswith("Lease\nRent ~~500~~750 is [Hidden: not] due 10^6 Kündigung 契約"), name
        assert "[Footnote 1]\n1. Payment\n1.1 Monthly\n" in text
        assert "| a |  | c |\nThe late fee is 5 * 2_000 [sic].\n" in text
        assert "~~forthwith~~" in text or "[Deleted: forthwith]" in text
        for words in (
            "[Footnote 1] foot text",
            "comment text",
            "boxed text",
            "Privileged header",
            "Footer words",
        ):
            assert words in text, name
        assert "Lease" in whole_text(jail, name, view="outline")


def test_an_exported_text_has_its_words(jail):
    for name in ("a.epub", "a.html"):
        text = whole_text(jail, name, view="text")
        for words in ("Kündigung 契約", "| a |  | c |", "The late fee is 5 * 2_000 [sic].", "foot text"):
            assert words in text, name


def test_a_workbook_reads_the_same_in_each_format(jail):
    for name in ("own.xlsx", "a.xlsx", "a.xls", "a.ods"):
        lines = whole_text(jail, name).splitlines()
        assert lines[:5] + sorted(lines[5:7]) + lines[7:] == [
            "[Sheet 1: Fees]",
            "| 12.5% | $1,234.50 | 00042 | 15 Mar 2024 | 6:00 PM | [Hidden: Margin] |",
            "| Kündigung |  | ~~500~~ |",
            "| [Merged with above] |  | 750 [Comment: Agreed] |",
            "[Hidden row] | Discount |",
            "[Header] Privileged",
            "[Text box] Without prejudice",
            "[Sheet 2: Reserve]",
            "[Hidden sheet]",
            "| Appeal |",
        ], name


def test_each_slide_is_a_page(jail):
    for name in ("own.pptx", "a.pptx", "a.odp"):
        wanted = r"^\| Cap \|  \| 900,000|^\[Notes\] Pause here|Hidden slide|Kündigung|\| 41 \|"
        assert [match["page"] for match in matches(jail, wanted, name)] == [1, 1, 2, 2, 4], name
        assert read_file(jail, name)["unread_pages"] == [3], name
        assert "Fallback" in whole_text(jail, name, view="outline")


def test_an_old_presentation_has_its_words_and_reports_its_scan(jail):
    result = read_file(jail, "a.ppt")
    for words in ("Exposure", "900,000", "[Notes] Pause here", "Kündigung", "not marked: 1"):
        assert words in result["content"]
    assert "picture" in result["unread"]


def test_a_file_with_a_password_is_named_as_encrypted(jail):
    for name in ("locked.doc", "locked.odt", "locked.xls"):
        with refused("binary_file") as caught:
            read_file(jail, name)
        assert "encrypted" in caught.value.detail


def test_content_decides_over_the_name(jail, put, saved):
    for real, name in [
        ("a.doc", "b.docx"),
        ("a.rtf", "b.doc"),
        ("a.xls", "b.xlsx"),
        ("a.ods", "b"),
        ("a.ppt", "c"),
    ]:
        put(name, saved[real])
        assert whole_text(jail, name) == whole_text(jail, real)
    put("c.doc", docx(f"<w:p>{run('Clause one')}</w:p>"))
    assert whole_text(jail, "c.doc") == "Clause one\n"


def test_half_a_file_is_never_taken_for_the_whole(jail, put, saved):
    for name in ("a.doc", "a.odt", "a.epub", "a.xlsx", "a.xls", "a.ods", "a.pptx", "a.ppt", "a.odp"):
        put(name, saved[name][: len(saved[name]) // 2])
        with refused("binary_file") as caught:
            read_file(jail, name)
        assert "damaged" in caught.value.detail, name
    put("a.rtf", saved["a.rtf"].partition(b"Monthly")[0] + b"{}")
    assert "cut short" in read_file(jail, "a.rtf")["unread"]
