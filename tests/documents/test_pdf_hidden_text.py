"""Text that a PDF holds and nobody sees is marked, and text that shows is not."""

import io

import pytest
from reportlab.pdfgen.canvas import Canvas

from tests.support.files import whole_text

BLACK = (0, 0, 0)
WHITE = (1, 1, 1)
YELLOW = (1, 1, 0)


def write(canvas, text, colour=BLACK, x=50):
    canvas.setFillColorRGB(*colour)
    canvas.drawString(x, 500, text)


def paint(canvas, colour, alpha=1):
    """Fill the place of the amount in `The fee is 500 a month`."""
    canvas.saveState()
    canvas.setFillColorRGB(*colour, alpha=alpha)
    canvas.rect(103, 496, 24, 15, fill=1, stroke=0)
    canvas.restoreState()


def fee(canvas):
    write(canvas, "The fee is 500 a month")


def fee_with_a_white_amount(canvas):
    write(canvas, "The fee is ")
    write(canvas, "500", WHITE, x=104.7)
    write(canvas, " a month", x=124.7)


def multiply(canvas):
    canvas.setBlendMode("Multiply")


def cover_all_but_tails(canvas):
    canvas.setFillColorRGB(*WHITE)
    canvas.rect(40, 499, 100, 15, fill=1, stroke=0)


PLAIN = "The fee is 500 a month"
HIDDEN = "The fee is [Hidden: 500] a month"
CASES = {
    "blacked out": ([fee, lambda canvas: paint(canvas, BLACK)], HIDDEN),
    "black on black": ([lambda canvas: paint(canvas, BLACK), fee], HIDDEN),
    "white on paper": ([fee_with_a_white_amount], HIDDEN),
    "written over": (
        [fee, lambda canvas: paint(canvas, WHITE), lambda canvas: write(canvas, "900", x=105)],
        "The fee is [Hidden: 500] 900 a month",
    ),
    "a tail shows": ([lambda canvas: write(canvas, "unpaid"), cover_all_but_tails], "[Hidden: unpaid]"),
    "white on black": ([lambda canvas: paint(canvas, BLACK), fee_with_a_white_amount], PLAIN),
    "shaded": ([lambda canvas: paint(canvas, YELLOW), fee], PLAIN),
    "tinted": ([fee, lambda canvas: paint(canvas, YELLOW, alpha=0.4)], PLAIN),
    "highlighted": ([fee, multiply, lambda canvas: paint(canvas, YELLOW)], PLAIN),
}


@pytest.mark.parametrize("rotation", [0, 90])
@pytest.mark.parametrize("case", CASES)
def test_only_words_that_do_not_show_are_marked_as_hidden(jail, put, case, rotation):
    steps, expected = CASES[case]
    file = io.BytesIO()
    canvas = Canvas(file)
    canvas.setPageRotation(rotation)
    for step in steps:
        step(canvas)
    canvas.save()
    put("a.pdf", file.getvalue())
    assert whole_text(jail, "a.pdf").strip() == expected
