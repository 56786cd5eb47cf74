"""The Cursor screens: telling workspaces apart, and the list of earlier moves."""

import html
import os
import re
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from playwright.sync_api import expect

from carrel.cursor import catalog_builder
from tests.cursor.agent_stores import AgentChat, answered, asked
from tests.cursor.conftest import Bench
from tests.cursor.stores import NOTIFICATION, command
from tests.web.chromium import NARROW
from tests.web.visitor import field, links, words


@pytest.fixture
def s(tmp_path, env):
    bench = Bench(tmp_path / "machine", "E")
    env.update(CARREL_CURSOR_DIR=str(bench.root), CARREL_CURSOR_HOME=str(bench.home))
    source = bench.space("/work/app")
    chats = [source.chat(name) for name in ("Fix <b>this</b>", "Add paging")]
    return SimpleNamespace(
        bench=bench,
        source=source,
        target=bench.space("/work/new"),
        chats=chats,
        url=f"/cursor/chats?workspace={source.id}",
    )


@pytest.fixture
def admin(s, visitor):
    return visitor("admin")


def choices(admin, url):
    """The destinations on offer, by what each reads."""
    found = re.findall(r'<option value="(\w{32})"[^>]*>(.*?) · ', admin.get(url).text)
    return {html.unescape(label): workspace_id for workspace_id, label in found}


def test_the_screen_of_chats_reads_the_store_once(s, admin, monkeypatch):
    build_catalog = Mock(wraps=catalog_builder.build_catalog)
    monkeypatch.setattr(catalog_builder, "build_catalog", build_catalog)
    assert "Add paging" in admin.get(s.url).text
    assert build_catalog.call_count == 1


def test_one_path_on_two_hosts_reads_differently_and_a_move_lands_on_the_chosen_one(s, admin):
    in_hex = b'{"hostName":"beta"}'.hex()
    hosts = [
        s.bench.space("/srv/app", uri=f"vscode-remote://ssh-remote%2B{h}/srv/app") for h in ("alpha", in_hex)
    ]
    offered = choices(admin, s.url)
    assert sorted(offered) == ["/srv/app on alpha (SSH)", "/srv/app on beta (SSH)", "/work/new"]
    assert all(label in admin.reads("/cursor") for label in offered)
    form = {"mode": "move", "destination": offered["/srv/app on beta (SSH)"], "chat": s.chats[:1]}
    for step in ("preview", "run"):
        assert "moved to /srv/app on beta (SSH)" in words(admin.does(s.url, step, **form))
    assert [host.sidebar() for host in hosts] == [[], s.chats[:1]]


def test_twins_of_one_folder_say_which_cursor_used_last(s, admin):
    abandoned = s.bench.space("/work/new", salt="earlier")
    os.utime(abandoned.db.path, (86_400, 86_400))
    labels = {workspace_id: label for label, workspace_id in choices(admin, s.url).items()}
    assert labels[abandoned.id] == f"/work/new (id {abandoned.id[:8]}, used 1970-01-02)"
    assert labels[s.target.id].endswith("the latest)")
    admin.does(s.url, "run", mode="move", destination=abandoned.id, chat=s.chats)
    assert (len(abandoned.sidebar()), s.target.sidebar()) == (2, [])


def test_a_chat_shows_a_refusal_without_unfolding_and_an_injected_turn_as_the_systems(s, admin):
    s.bench.add_message(s.chats[0], "run", command(additionalData={"status": "rejected"}))
    s.bench.add_message(s.chats[0], "injected", {"type": 1, "text": NOTIFICATION})
    page = admin.get(f"/cursor/chat?id={s.chats[0]}").text
    labels = re.findall("<summary>(Tool call.*?)</summary>", page)
    assert labels == ["Tool call: read_file", "Tool call: run_terminal_command_v2 (rejected)"]
    assert re.findall('"speaker"><bdi>(.*?)<', page) == ["user", *["assistant"] * 4, "system"]
    assert "The task zebra has finished." in page


def test_earlier_moves_name_their_chats_and_source(s, admin):
    admin.does(s.url, "run", mode="move", destination=s.target.id, chat=s.chats)
    assert "Move of 2 chats from /work/app to /work/new Fix <b>this</b> , Add paging" in admin.reads(
        "/cursor"
    )


def test_every_earlier_move_can_be_reached_and_undone(s, admin, monkeypatch):
    monkeypatch.setattr("carrel.web.screens.cursor._MIGRATIONS_A_PAGE", 15)
    copies = [
        admin.does(s.url, "run", mode="copy", destination=s.target.id, chat=s.chats[:1]) for _ in range(21)
    ]
    assert "/cursor/migrations" in links(admin.get("/cursor"))
    pages = [admin.get("/cursor/migrations", page=page) for page in (1, 2)]
    assert sum(words(page).count("Copy of 1 chat from") for page in pages) == len(copies)
    assert "Undone" in words(admin.does("/cursor", "undo", migration=field(pages[1], "migration")))
    assert len(s.target.sidebar()) == 20


def test_an_undo_that_was_refused_is_not_called_undone(s, admin):
    admin.does(s.url, "run", mode="copy", destination=s.target.id, chat=s.chats[:1])
    s.bench.add_message(s.target.sidebar()[0], "later", {"type": 1, "text": "One more thing."})
    report = words(admin.does("/cursor", "undo", migration=field(admin.get("/cursor"), "migration")))
    assert "Not undone Nothing was changed." in report
    listed = admin.reads("/cursor")
    assert ("Not undone" in listed, "Undone" in listed) == (True, False)


def test_a_chat_that_is_not_understood_is_neither_shown_as_empty_nor_offered_for_a_move(s, admin):
    s.bench.db.sql("DELETE FROM cursorDiskKV WHERE key GLOB ?", f"bubbleId:{s.chats[0]}*")
    shown = admin.reads("/cursor/chat", id=s.chats[0])
    assert ("does not understand" in shown, "has no messages" in shown) == (True, False)
    preview = admin.does(s.url, "preview", mode="move", destination=s.target.id, chat=s.chats)
    assert ("1 chat would be moved" in words(preview), field(preview, "chat")) == (True, s.chats[1])


def test_a_preview_names_a_few_chats_with_unknown_rows_and_counts_the_rest(s, admin):
    chats = [s.source.chat(f"chat {number}") for number in range(5)]
    for chat in chats:
        s.bench.db.put(f"composerScroll:{chat}", {"top": 40}, "cursorDiskKV")
    preview = words(admin.does(s.url, "preview", mode="move", destination=s.target.id, chat=chats))
    assert (preview.count("(composerScroll)"), "More chats with such rows: 2." in preview) == (3, True)
    assert "5 chats would be moved" in preview


@pytest.fixture
def agent_only(tmp_path, env):
    env["CARREL_CURSOR_HOME"] = str(tmp_path / ".cursor")
    return AgentChat(tmp_path / ".cursor", "/work/app", "Sums").holding(asked("Why?"), answered("Because."))


def test_a_server_with_only_the_command_line_agent_shows_its_chats(agent_only, visitor):
    admin = visitor("admin")
    [workspace] = [link for link in links(admin.get("/cursor")) if "workspace=" in link]
    assert "Sums" in admin.reads(workspace)
    assert "Because." in admin.reads("/cursor/chat", id=agent_only.id)


@pytest.mark.slow
def test_the_list_of_moves_passes_the_accessibility_check_fits_a_phone_and_works_by_keyboard(
    site, open_page, node_modules
):
    api, paths = site.api("admin"), ["/projects/app", "/projects/new-app"]
    for source, destination in (paths, paths[::-1], paths):
        copy = {"mode": "copy", "source": source, "destination": destination, "force": True}
        api.ok("POST", "/v1/cursor/migrations", copy)
    page = open_page("admin", viewport=NARROW, color_scheme="dark")
    page.add_init_script(path=node_modules / "axe-core" / "axe.min.js")
    for url in ("/cursor", "/cursor/migrations"):
        page.goto(url)
        assert page.evaluate("async () => (await axe.run()).violations.map(fault => fault.id)") == []
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_text("and 1 more").press("Enter")
    expect(page.locator("details.whole[open]")).to_have_count(1)
    page.get_by_role("button", name="Undo").first.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Undone")
