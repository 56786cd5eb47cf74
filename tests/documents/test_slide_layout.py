"""A slide reads as it is shown, whatever the order in which its shapes were made."""

import io
import shutil
from datetime import date

import pptx
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Cm

from tests.documents.libreoffice import save_as
from tests.support.files import whole_text
from tests.support.needs import missing

# Each slide's boxes in reading order, as text, left, top, width and height.
SLIDES = [
    [
        ("Included", 1, 3, 10, 1),
        ("Water\nRoof", 1, 4, 10, 4),
        ("Not included", 1, 9, 10, 1),
        ("Gas", 1, 10, 10, 4),
    ],
    [
        ("Across both", 1, 2, 22, 1),
        ("Landlord", 1, 4, 10, 1),
        ("Walls\nDrains\nStairs", 1, 6, 10, 6),
        ("Tenant", 13, 4, 10, 1),
        ("Bulbs\nLocks\nTaps", 13, 6, 10, 6),
        ("Below both", 1, 14, 22, 1),
    ],
    [("Rent", 1, 3, 5, 1), ("900", 9, 3, 5, 1), ("Deposit", 1, 5, 5, 1), ("1,400", 9, 5, 5, 1)],
]
TABLE = [["Item", "Ours", "Theirs"], ["Gate", "yes", ""], ["Garden\nand shed", "", "yes"], ["", "", "-"]]
EXPECTED = "\n".join(text for slide in SLIDES for text, *_ in slide).splitlines()
EXPECTED += [
    "Above",
    "| Item | Ours | Theirs |",
    "| Gate | yes |  |",
    "| Garden and shed |  | yes |",
    "|  |  | - |",
]


def saved(slides):
    file = io.BytesIO()
    slides.save(file)
    return file.getvalue()


def deck():
    slides = pptx.Presentation()
    for boxes in SLIDES:
        shapes = slides.slides.add_slide(slides.slide_layouts[6]).shapes
        for text, *place in boxes[1::2] + boxes[::2]:
            frame = shapes.add_textbox(*map(Cm, place)).text_frame
            frame.text = text
            frame.word_wrap = True
    shapes = slides.slides.add_slide(slides.slide_layouts[6]).shapes
    table = shapes.add_table(4, 3, Cm(1), Cm(5), Cm(18), Cm(8)).table
    for row, texts in zip(table.rows, TABLE, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    shapes.add_textbox(Cm(1), Cm(2), Cm(18), Cm(1)).text = "Above"
    return saved(slides)


def test_boxes_are_read_downwards_and_a_column_at_a_time(jail, put):
    put("a.pptx", deck())
    assert whole_text(jail, "a.pptx").splitlines() == EXPECTED


@pytest.mark.slow
def test_other_formats_have_the_same_order_and_the_same_cells(jail, put):
    if not shutil.which("soffice"):
        missing("LibreOffice is not installed")
    for name, data in save_as([("own.pptx", deck(), ["a.ppt", "a.odp"])]).items():
        put(name, data)
        assert list(filter(None, whole_text(jail, name).splitlines())) == EXPECTED, name


def test_a_placeholder_is_where_its_layout_puts_it_and_a_group_is_sorted_too(jail, put):
    slides = pptx.Presentation()
    slide = slides.slides.add_slide(slides.slide_layouts[1])
    group = slide.shapes.add_group_shape().shapes
    group.add_textbox(Cm(2), Cm(18), Cm(20), Cm(0.5)).text = "Fourth"
    group.add_textbox(Cm(2), Cm(17.3), Cm(20), Cm(0.5)).text = "Third"
    slide.placeholders[1].text = "Second"
    slide.shapes.add_textbox(Cm(2), Cm(3), Cm(20), Cm(1)).text = "First"
    put("a.pptx", saved(slides))
    assert whole_text(jail, "a.pptx").split() == ["First", "Second", "Third", "Fourth"]


@pytest.mark.parametrize(("since_1904", "shown"), [("0", "2024-01-31"), ("1", "2028-02-01")])
def test_a_chart_counts_its_dates_from_the_year_that_it_names(jail, put, since_1904, shown):
    slides = pptx.Presentation()
    figures = CategoryChartData()
    figures.categories = [date(2024, 1, 31)]
    figures.add_series("Billed", [41])
    shapes = slides.slides.add_slide(slides.slide_layouts[6]).shapes
    chart = shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, Cm(9), Cm(9), figures).chart
    chart.element.find("{*}date1904").set("val", since_1904)
    put("a.pptx", saved(slides))
    assert f"|  | {shown} |" in whole_text(jail, "a.pptx")
