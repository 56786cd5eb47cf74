"""The files' screens in Chromium: what needs its drag and drop or its throttling."""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.support.api import snapshot
from tests.support.server import wait_until
from tests.web.chromium import sign_in

pytestmark = pytest.mark.slow


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def reach(page, name, key="Enter"):
    """Tab to the next control whose name starts so, and press a key there."""
    label = "(at => at.ariaLabel ?? (at.labels?.[0] ?? at).textContent)(document.activeElement)"
    for _ in range(80):
        page.keyboard.press("Tab")
        if page.evaluate(label).strip().startswith(name):
            return page.keyboard.press(key)
    pytest.fail(f"The keyboard does not reach {name}")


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
    expect(page.locator("textarea")).to_be_focused()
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
    expect(page.locator("textarea")).to_be_focused()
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

    page.goto(f"{case.url}?path=drafts")
    reach(page, "Select b.txt", "Space")
    reach(page, "Select d.txt", "Space")
    case.agent.write("drafts/a.txt", "a")
    expect(page.get_by_label("Select a.txt")).not_to_be_checked()
    expect(page.get_by_label("Select d.txt")).to_be_focused()
    reach(page, "Move or copy")
    for folder, shown in (("Files", "drafts"), ("final", "Files")):
        expect(page.locator("#folders strong")).to_have_text(shown)
        reach(page, folder)
    expect(page.locator("#folders strong")).to_have_text("final")
    reach(page, "Move here")
    expect(page.get_by_text("Moved 2 items to final.")).to_be_visible()
    assert sorted(os.listdir(case.root / "final")) == ["b.txt", "d.txt"]


def test_unsaved_text_is_offered_only_to_the_user_who_typed_it(site, open_page):
    case, page, colleague = site.case(), open_page("owner"), site.api("colleague")
    case.agent.api.ok("PUT", f"/v1/cases/{case.id}/members/colleague")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(editor := f"{case.url}/edit?path=README.md")
    page.get_by_role("textbox").fill("Mine")
    for api, text in ((colleague, case.agent.read("README.md")), (case.agent.api, "Mine")):
        with page.expect_navigation():
            press(page, "Sign out")
        sign_in(page.context, api.token)
        page.goto(editor)
        assert page.get_by_role("textbox").input_value() == text


def test_a_file_is_uploaded_found_decoded_and_edited_by_keyboard_alone(site, open_page, tmp_path):
    case, page = site.case(), open_page("owner")
    case.agent.write("Re_ offer.txt", "old")
    (picked := tmp_path / "Re: offer.txt").write_bytes("The deposit: да\n".encode("koi8-r"))

    def go(name):
        with page.expect_navigation():
            reach(page, name)

    page.goto(case.url)
    with page.expect_file_chooser() as chooser:
        reach(page, "Upload")
    chooser.value.set_files(picked)
    for answer in ("Use the suggested names", "Replace all"):
        expect(page.get_by_role("button", name=answer)).to_be_visible()
        reach(page, answer)
    expect(page.get_by_text("1 of 1 uploaded.")).to_be_visible()
    with page.expect_navigation():
        page.keyboard.type("/the deposit\n")
    go("Re_ offer.txt")
    reach(page, "Encoding")
    go("Cyrillic koi8-r")
    expect(page.get_by_text("The deposit: да")).to_be_visible()
    go("Edit")
    expect(page.locator("textarea")).to_be_focused()
    page.keyboard.type("Mine. ")
    case.agent.raw("PUT", "Re_ offer.txt", content=b"Theirs\n")
    with page.expect_navigation():
        page.keyboard.press("Control+s")
    reach(page, "I have read their changes", "Space")
    go("Save")
    assert (case.root / "Re_ offer.txt").read_bytes() == "Mine. The deposit: да\n".encode("koi8-r")


def test_replace_agrees_only_to_the_file_that_was_there_when_it_was_asked(site, open_page):
    case = site.case()
    page = open_page("owner")
    names = ("changed", "gone", "same", "late-changed", "late-moved", "late-new", "late-same")
    for name in set(names) - {"late-new"}:
        case.agent.write(name, "old")
    case.agent.write("other", "theirs")
    files = [{"name": name, "mimeType": "text/plain", "buffer": b"mine"} for name in names]
    held = []

    def hold_the_first_three(route):
        if len(held) < 3:
            held.append(route)
        else:
            route.continue_()

    page.goto(case.url)
    page.route(re.compile(r"/upload\?.*name=late-"), hold_the_first_three)
    page.locator("#picker").set_input_files(files)
    expect(page.get_by_text("A file has this name")).to_have_count(3)
    wait_until(lambda: page.title() and len(held) == 3)  # asking the page lets Playwright call the handler
    for name in ("changed", "late-changed", "late-new"):
        case.agent.raw("PUT", name, content=b"theirs")
    for name in ("gone", "late-moved"):
        case.agent.call("delete_file", path=name)
    case.agent.call("move_file", source="other", destination="late-moved")
    press(page, "Replace all")
    for route in held:
        route.continue_()
    expect(page.get_by_text("3 of 7 uploaded.")).to_be_visible()
    expect(page.get_by_text("was changed or put here meanwhile")).to_have_count(4)
    assert [name for name in names if case.agent.read(name) == "mine"] == ["gone", "same", "late-same"]
    press(page, "Replace: changed")
    expect(page.get_by_text("4 of 7 uploaded.")).to_be_visible()
    assert case.agent.read("changed") == "mine"
