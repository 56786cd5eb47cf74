"""The screens for reading: grids, archives, attachments, slides, tracked changes, and the search of all cases."""

from playwright.sync_api import expect

from tests.web import reading_samples


def tour(page, admin, folder):
    agent = admin.session(case_id=admin.case("Harbour lease")["id"])
    base = f"/cases/{agent.session['case_id']}"
    for name, content in {
        "fees.xlsx": reading_samples.short_ledger(),
        "bundle.zip": reading_samples.bundle(),
        "opening.pptx": reading_samples.deck(),
        "lease.docx": reading_samples.redline(),
        "note.md": b"![](https://example.com/door.png)",
    }.items():
        agent.raw("PUT", name, content=content)

    page.goto(f"{base}?path=fees.xlsx&line=30#line")
    for text in ("item-30", "Amount", "B"):  # the headings stay in view
        expect(page.locator(".cells").get_by_text(text, exact=True)).to_be_in_viewport()
    yield "grid"
    for name, address in {
        "zip": "?path=bundle.zip",
        "attachments": "?path=bundle.zip/mail/offer.eml",
        "csv": "?path=bundle.zip/mail/offer.eml/fees.csv",
        "slides": "?path=opening.pptx",
        "redline": "?path=lease.docx",
        "as-document": "/as-document?path=note.md",
    }.items():
        page.goto(base + address)
        yield name

    page.goto(f"{base}?path=bundle.zip")
    page.get_by_role("button", name="index.txt").press("Enter")
    expect(page.get_by_text("Saved as index.txt.")).to_be_visible()
    page.goto("/search")
    page.keyboard.type("days\n")
    expect(page.get_by_role("link", name="Harbour lease").first).to_be_visible()
    yield "all-cases"
