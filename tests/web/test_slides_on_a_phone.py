"""A slide's text is never cut off at the edge of a phone."""

import io

import pptx
import pytest

from tests.web.chromium import NARROW


@pytest.mark.slow
def test_a_wide_table_does_not_widen_the_slides(site, open_page):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Damages"
    for cell in slide.shapes.add_table(2, 8, 0, 2_000_000, 9_000_000, 900_000).table.iter_cells():
        cell.text = "Compensation"
    deck.save(saved := io.BytesIO())
    admin = site.api("admin")
    case = admin.case()
    admin.session(case_id=case["id"]).raw("PUT", "opening.pptx", content=saved.getvalue())

    page = open_page("admin", viewport=NARROW)
    page.goto(f"/cases/{case['id']}?path=opening.pptx")
    shown = page.locator(".of-slides > section").bounding_box()
    assert shown["x"] + shown["width"] <= NARROW["width"]
