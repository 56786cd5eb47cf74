"""The states of the files' screens."""

from playwright.sync_api import expect

from tests.documents import makers, samples


def tour(page, admin, folder):
    agent = admin.session(case_id=admin.case()["id"])
    base = f"/cases/{agent.session['case_id']}"

    def press(name):
        page.get_by_role("button", name=name, exact=True).last.click()

    def sheets(book):
        book.add_worksheet("Fees").write_row(0, 0, [f"Column {number}" for number in range(12)])
        book.add_worksheet("Costs").write_row(0, 0, ["Postage", 4.5])

    for name, content in {
        "offer.eml": makers.mail("We return the deposit.", {"terms.txt": b"Net 30 days"}).as_bytes(),
        "fees.xlsx": makers.workbook(sheets),
        "lease.pdf": samples.pdf("The lease", "The deposit is returned\nwithin a month."),
        "note.md": b"# Deposit\nIt was late.[^1]\nVery late.\n\n[^1]: See [the lease](lease.pdf#page=2).",
    }.items():
        agent.raw("PUT", name, content=content)
    for address in ("offer.eml", "fees.xlsx", "lease.pdf&line=2", "note.md&encoding=cp850"):
        page.goto(f"{base}?path={address}")
        yield address.partition(".")[0]
    page.get_by_role("button", name="Encoding").click()
    yield "encodings"
    for name, words in (("phrase", "deposit"), ("question", "When is the deposit returned?")):
        page.goto(f"{base}/search?q={words}")
        yield name
    page.goto(base)
    for name in ("note.md", "Re: offer.eml"):
        (folder / name).write_text("another")
    page.locator("#picker").set_input_files([folder / "note.md", folder / "Re: offer.eml"])
    expect(page.locator("#uploads li:is(.taken, .misnamed)")).to_have_count(2)
    page.get_by_label("Select note.md").check()
    yield "uploads"
    press("Cancel the rest")
    press("Move or copy")
    expect(page.locator("#folders strong")).to_be_visible()
    yield "move"
    page.goto(f"{base}/edit?path=note.md")
    page.get_by_role("textbox").fill("Mine")
    agent.write("note.md", "Theirs")
    press("Save")
    expect(page.get_by_text("cannot be merged")).to_be_visible()
    yield "conflict"
