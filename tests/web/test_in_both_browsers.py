"""The editor and the uploads, in Chromium and in Firefox."""

import os

import pytest

from tests.support.server import wait_until
from tests.web.tabs import ChromiumTab, FirefoxTab, Line, firefox

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def driver():
    with firefox() as driver:
        yield driver


@pytest.fixture(params=["chromium", "firefox"])
def tab(request, site, open_page):
    with Line(site.url) as line:
        page = open_page("owner")
        if request.param == "chromium":
            yield ChromiumTab(page, line)
            return
        tab = FirefoxTab(request.getfixturevalue("driver"), line)
        tab.open("/sign-in")
        for cookie in page.context.cookies():
            tab.driver.add_cookie({"name": cookie["name"], "value": cookie["value"]})
        yield tab
        tab.driver.get("about:blank")


@pytest.fixture
def case(site):
    return site.case()


@pytest.fixture
def editing(tab, case):
    case.agent.write("a.txt", "one\ntwo\n")
    tab.open(f"{case.url}/edit?path=a.txt")
    tab.type_first("My ")


def files(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"new {name}")
    return [folder / name for name in names]


@pytest.mark.usefixtures("editing")
def test_back_and_save_keep_what_an_agent_appended(tab, case):
    tab.click("Save")
    tab.sees("Saved.")
    case.agent.write("a.txt", "appended\n", mode="append")
    tab.back()
    tab.sees("Ctrl+S")
    wait_until(lambda: "appended" in tab.text_box())
    tab.type_first("Again. ")
    tab.save()
    tab.sees("Saved.")
    assert case.agent.read("a.txt") == "Again. My one\ntwo\nappended\n"


@pytest.mark.usefixtures("editing")
def test_unsaved_text_survives_leaving_and_is_merged_with_later_work(tab, case):
    assert tab.warns_of_leaving()
    tab.open(case.url)
    case.agent.write("a.txt", "appended\n", mode="append")
    tab.back()
    assert tab.text_box() == "My one\ntwo\n"
    tab.save()
    tab.sees("Saved, together with")
    assert case.agent.read("a.txt") == "My one\ntwo\nappended\n"


@pytest.mark.usefixtures("editing")
def test_unsaved_text_follows_its_file_and_is_forgotten_once_saved(tab, case):
    tab.open(case.url)
    case.agent.call("move_file", source="a.txt", destination="b.txt")
    case.agent.write("a.txt", "another")
    tab.back()
    assert tab.text_box() == "My one\ntwo\n"
    tab.save()
    tab.sees("is now b.txt")
    wait_until(lambda: tab.run("sessionStorage.length") == 0)
    assert (case.agent.read("a.txt"), case.agent.read("b.txt")) == ("another", "My one\ntwo\n")


@pytest.mark.usefixtures("editing")
def test_saving_a_second_time_does_not_override_a_conflict(tab, case):
    case.agent.write("a.txt", "Their one\ntwo\n")
    tab.save()
    for again in (tab.save, lambda: tab.click("Save")):
        tab.sees("cannot be merged")
        wait_until(lambda: tab.run("document.readyState") == "complete")
        tab.run("document.querySelector('[role=alert]').remove()")
        again()
    tab.sees("cannot be merged")
    assert (case.agent.read("a.txt"), tab.text_box()) == ("Their one\ntwo\n", "My one\ntwo\n")
    tab.click("I have read their changes. Save my text in place of theirs.")
    tab.click("Save")
    tab.sees("Saved.")
    assert case.agent.read("a.txt") == "My one\ntwo\n"


@pytest.mark.usefixtures("editing")
def test_a_save_while_offline_keeps_the_text_in_the_editor(tab, case):
    tab.line.cut()
    tab.save()
    tab.sees("so nothing was saved")
    assert tab.text_box() == "My one\ntwo\n"
    tab.line.is_cut = False
    tab.save()
    tab.sees("Saved.")
    assert case.agent.read("a.txt") == "My one\ntwo\n"


def test_uploads_have_a_total_and_those_that_failed_are_retried(tab, case, tmp_path):
    tab.open(f"{case.url}?path=final")
    tab.line.cut()
    tab.pick("#picker", *files(tmp_path, *(f"{number}.txt" for number in range(12))))
    tab.sees("12 failed.")
    assert tab.warns_of_leaving()
    tab.line.is_cut = False
    tab.click("Retry all")
    tab.sees("12 of 12 uploaded.")
    assert (len(os.listdir(case.root / "final")), tab.warns_of_leaving()) == (12, False)


def test_taken_names_are_all_skipped_or_all_replaced(tab, case, tmp_path):
    picked = files(tmp_path, "a.txt", "b.txt", "c.txt")
    picked[0].write_bytes(large := bytes(8 << 20))  # refused before it is all sent
    for name in ("a.txt", "b.txt"):
        case.agent.write(name, "old")
    tab.open(case.url)
    tab.pick("#picker", *picked)
    tab.sees("1 of 3 uploaded. 2 with a name that is taken.")
    tab.click("Skip all")
    tab.sees("2 skipped.")
    assert [case.agent.read(each.name) for each in picked] == ["old", "old", "new c.txt"]
    tab.pick("#picker", *picked)
    tab.sees("3 with a name that is taken.")
    tab.click("Replace all")
    tab.sees("3 of 3 uploaded.")
    assert ((case.root / "a.txt").read_bytes(), case.agent.read("b.txt")) == (large, "new b.txt")


def test_one_click_accepts_a_usable_name_which_replaces_nothing(tab, case, tmp_path):
    case.agent.write("final/what_.txt", "old")
    tab.open(f"{case.url}?path=final")
    tab.pick("#picker", *files(tmp_path, "Re: offer.eml", "what?.txt"))
    tab.sees("2 with a name that cannot be used.")
    tab.click("Use the suggested names")
    tab.sees("1 of 2 uploaded. 1 with a name that is taken.")
    assert sorted(os.listdir(case.root / "final")) == ["Re_ offer.eml", "what_.txt"]
    assert case.agent.read("final/what_.txt") == "old"


@pytest.mark.parametrize("tab", ["chromium"], indirect=True)
def test_a_picked_folder_takes_its_usable_name_in_one_click(tab, case, tmp_path):
    """Firefox's driver cannot hand a folder to a picker."""
    files(tmp_path, "Acme Inc./a.txt", "Acme Inc./inner/b.txt")
    tab.open(f"{case.url}?path=final")
    tab.pick("#folder-picker", tmp_path / "Acme Inc.")
    tab.click("Use “Acme Inc”")
    tab.sees("2 of 2 uploaded.")
    assert case.agent.read("final/Acme Inc/inner/b.txt") == "new Acme Inc./inner/b.txt"
