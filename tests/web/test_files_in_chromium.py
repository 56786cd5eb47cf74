"""The files' screens in Chromium: what needs its drag and drop, its throttling, or the accessibility check."""

import itertools
import os

import pytest
from playwright.sync_api import expect

from tests.documents import makers, samples
from tests.support.api import snapshot
from tests.support.server import wait_until
from tests.web.chromium import NARROW


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def test_dropped_files_and_empty_folders_are_uploaded_and_replace_nothing_unasked(site, open_page, tmp_path):
    case, page = site.case(), open_page("owner")
    (tmp_path / "bundle/inner/empty").mkdir(parents=True)
    (tmp_path / "bundle/inner/50% #1.bin").write_bytes(content := bytes(range(256)) * 20_000)
    (tmp_path / "README.md").write_text("another")
    page.goto(case.url)
    devtools = page.context.new_cdp_session(page)
    data = {
        "items": [],
        "files": [str(tmp_path / "bundle"), str(tmp_path / "README.md")],
        "dragOperationsMask": 1,
    }
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 400, "data": data})
    expect(page.locator("#content").get_by_role("link", name="bundle")).to_be_visible()
    expect(page.get_by_text("2 of 3 uploaded.")).to_be_visible()
    assert (case.root / "bundle/inner/empty").is_dir()
    assert (case.root / "bundle/inner/50% #1.bin").read_bytes() == content
    expect(page.get_by_text("A file has this name")).to_be_visible()
    assert case.agent.read("README.md").startswith("# This case")
    press(page, "Replace: README.md")
    expect(page.get_by_text("3 of 3 uploaded.")).to_be_visible()
    assert case.agent.read("README.md") == "another"


def test_an_upload_shows_progress_and_leaves_nothing_when_cancelled(site, open_page, tmp_path):
    case, page = site.case(), open_page("owner")
    (tmp_path / "big.bin").write_bytes(bytes(40 << 20))
    before = snapshot(case.root)
    page.goto(case.url)
    slowly = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 1 << 20}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slowly)
    page.locator("#picker").set_input_files(tmp_path / "big.bin")
    wait_until(lambda: 0 < page.get_by_role("progressbar").evaluate("bar => bar.value") < 1)
    wait_until(lambda: any(case.root.glob(".carrel-tmp-*")))
    press(page, "Cancel the rest")
    wait_until(lambda: not any(case.root.glob(".carrel-tmp-*")))
    assert snapshot(case.root) == before


def test_an_edit_outlives_its_sign_in(site, open_page):
    case, page = site.case(), open_page("owner")
    case.agent.write("a.txt", "\nfirst\n")
    page.goto(f"{case.url}/edit?path=a.txt")
    page.keyboard.press("Control+End")
    page.keyboard.type("second\n")
    page.context.clear_cookies()
    page.keyboard.press("Control+s")
    page.get_by_text("Use a token instead").click()
    page.get_by_label("Token").fill(site.api("owner").token)
    press(page, "Sign in and go on")
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert (case.root / "a.txt").read_bytes() == b"\nfirst\nsecond\n"


def test_cancel_asks_before_it_discards_the_text(site, open_page):
    case, page = site.case(), open_page("owner")
    page.goto(f"{case.url}/edit?path=README.md")
    page.keyboard.type("Mine")
    page.get_by_role("link", name="Cancel").click()  # nobody listens, so the question is answered with no
    assert "Mine" in page.get_by_role("textbox").input_value()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("link", name="Cancel").click()
    page.get_by_role("link", name="Edit").click()
    page.wait_for_load_state()
    assert "Mine" not in page.get_by_role("textbox").input_value()


def test_back_brings_the_text_of_a_file_that_has_gone_since(site, open_page):
    case, page = site.case(), open_page("owner")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{case.url}/edit?path=README.md")
    page.get_by_role("textbox").fill("Mine")
    page.goto(case.url)
    case.agent.call("delete_file", path="README.md")
    page.go_back()
    expect(page.get_by_role("textbox")).to_have_value("Mine")


def test_files_are_ticked_and_moved_by_keyboard_while_their_folder_changes(site, open_page):
    case, page = site.case(), open_page("owner")
    for name in "bcd":
        case.agent.write(f"drafts/{name}.txt", name)

    def reach(name, key="Enter"):
        for _ in range(60):
            page.keyboard.press("Tab")
            if (
                page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent")
                == name
            ):
                return page.keyboard.press(key)
        pytest.fail(f"The keyboard does not reach {name}")

    page.goto(f"{case.url}?path=drafts")
    reach("Select b.txt", "Space")
    reach("Select d.txt", "Space")
    case.agent.write("drafts/a.txt", "a")
    expect(page.get_by_label("Select a.txt")).not_to_be_checked()
    expect(page.get_by_label("Select d.txt")).to_be_focused()
    reach("Move or copy")
    for folder, shown in (("Files", "drafts"), ("final", "Files")):
        expect(page.locator("#folders strong")).to_have_text(shown)
        reach(folder)
    expect(page.locator("#folders strong")).to_have_text("final")
    reach("Move here")
    expect(page.get_by_text("Moved 2 items to final.")).to_be_visible()
    assert sorted(os.listdir(case.root / "final")) == ["b.txt", "d.txt"]


def tour(page, case, folder):
    """Stops at each state of the files' screens, and gives its name."""

    def fill(book):
        book.add_worksheet("Fees").write_row(0, 0, [f"Column {number}" for number in range(12)])
        book.add_worksheet("Costs").write_row(0, 0, ["Postage", 4.5])

    for name, content in {
        "offer.eml": makers.mail("We return the deposit.", {"terms.txt": b"Net 30 days"}).as_bytes(),
        "fees.xlsx": makers.workbook(fill),
        "lease.pdf": samples.pdf("The lease", "The deposit is returned\nwithin a month."),
        "note.md": b"# Deposit\nIt was late.[^1]\nVery late.\n\n[^1]: See [the lease](lease.pdf#page=2).",
    }.items():
        case.agent.raw("PUT", name, content=content)
    for address in ("offer.eml", "fees.xlsx", "lease.pdf&line=2", "note.md&encoding=cp850"):
        page.goto(f"{case.url}?path={address}")
        yield address.partition(".")[0]
    page.get_by_role("button", name="Encoding").click()
    yield "encodings"
    for name, words in (("phrase", "deposit"), ("question", "When is the deposit returned?")):
        page.goto(f"{case.url}/search?q={words}")
        yield name
    page.goto(case.url)
    for name in ("note.md", "Re: offer.eml"):
        (folder / name).write_text("another")
    page.locator("#picker").set_input_files([folder / "note.md", folder / "Re: offer.eml"])
    expect(page.locator("#uploads li:is(.taken, .misnamed)")).to_have_count(2)
    page.get_by_label("Select note.md").check()
    yield "uploads"
    press(page, "Cancel the rest")
    press(page, "Move or copy")
    expect(page.locator("#folders strong")).to_be_visible()
    yield "move"
    page.goto(f"{case.url}/edit?path=note.md")
    page.get_by_role("textbox").fill("Mine")
    case.agent.write("note.md", "Theirs")
    press(page, "Save")
    expect(page.get_by_text("cannot be merged")).to_be_visible()
    yield "conflict"


@pytest.mark.slow
def test_the_files_screens_are_accessible_and_fit_a_phone(site, open_page, node_modules, tmp_path):
    looks, page, faults = itertools.cycle(["dark", "light"]), open_page("owner", viewport=NARROW), []
    page.add_init_script(path=node_modules / "axe-core" / "axe.min.js")
    audit = """async () => (await axe.run({iframes: false, preload: false, resultTypes: ["violations"]}))
        .violations.map(fault => `${fault.id}: ${fault.nodes[0].html}`)"""
    for name in tour(page, site.case(), tmp_path):
        page.emulate_media(color_scheme=next(looks))
        faults += [(name, fault) for fault in page.evaluate(audit)]
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults.append((name, "scrolls sideways"))
    assert faults == []
