"""Cases, sessions, history, checkpoints, the admins' screens and the API's reference."""

import html
import json
import re

import pytest

from tests.support.api import Agent, Api
from tests.web.showcase import cursor_store
from tests.web.visitor import field, links, words


def copyable(response, name):
    return html.unescape(re.search(rf'<pre id="{name}">(.*?)</pre>', response.text, re.DOTALL)[1])


def test_cases_are_searched_renamed_and_deleted(me, case, owner, agent):
    owner.case("Société Générale", case_number="2024-CV-001")
    assert "Test Case" not in me.reads("/", q="societe cv-001")
    assert "Société Générale" in me.reads("/", q="societe cv-001")
    assert f"/sessions/{agent.id}" in links(me.get("/"))
    me.does(f"{case.url}/settings", "rename", title="Renamed", case_number="7")
    assert "Renamed 7" in me.reads("/")
    assert "Renamed" not in words(me.does(f"{case.url}/settings", "delete"))


def test_a_refused_case_keeps_what_was_typed(me):
    refused = me.post("/", "create", title="  ", case_number='12 "b"')
    assert (refused.status_code, field(refused, "case_number")) == (422, '12 "b"')
    assert "The title is blank." in words(refused)


def test_a_member_can_neither_delete_the_case_nor_change_its_members(me, visitor, case):
    member, settings = visitor("member"), f"{case.url}/settings"
    assert "There is no user 'membr'" in words(me.post(settings, "add-member", name="membr"))
    me.does(settings, "add-member", name="member")
    assert "Delete case" not in member.reads(settings)
    for do in ("delete", "add-member", "remove-member"):
        assert "Only the case's owner may" in words(member.post(settings, do, name="member"))


def test_the_mcp_settings_work_until_the_token_is_revoked(me, case, http):
    connect = f"/sessions/{case.agent.id}/connect"
    minted = me.does(connect, "mint", read_only="on", expires="1 day")
    server = json.loads(copyable(minted, "mcp-settings"))["mcpServers"]["carrel"]
    headers = {**server["headers"], "Accept": "application/json, text/event-stream"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    call = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    assert "serverInfo" in http.post(server["url"], json=call, headers=headers).text
    agent = Agent(Api(http, copyable(minted, "token")), case.agent.session)
    assert agent.refused("write_file", path="a", content="a")["code"] == "read_only"
    assert agent.api.token not in me.get(connect).text
    me.does(connect, "revoke", token=field(minted, "token"))
    assert http.post(server["url"], json=call, headers=headers).status_code == 401


def test_messages_of_any_shape_are_shown(me, agent):
    shapes = [
        "**bold**",
        [{"type": "text", "text": "a block"}, {"type": "tool_use", "name": "ls"}, 7, None],
        {"a": 1},
    ]
    for content in shapes:
        message = {"role": "assistant", "content": content, "metadata": {"tool_calls": 5, "model": []}}
        agent.api.ok("POST", f"{agent.url}/messages", message)
    shown = me.get(f"/sessions/{agent.id}/messages")
    assert "<strong>bold</strong>" in shown.text
    assert all(part in words(shown) for part in ("3 messages", "a block", "Tool call: ls", "a: 1"))


def test_a_session_is_renamed_and_deleted_and_leaves_the_cases_files(me, case):
    case.agent.write("a.txt", "kept")
    me.does(f"/sessions/{case.agent.id}/settings", "rename", name="Renamed")
    assert "by Renamed for owner" in me.reads(f"{case.url}/history")
    assert "No sessions yet" in words(me.does(f"/sessions/{case.agent.id}/settings", "delete"))
    assert "by a deleted session, for owner" in me.reads(f"{case.url}/history")
    assert "kept" in me.reads(case.url, path="a.txt")


def test_a_change_shows_its_words_and_is_taken_back(me, case):
    case.agent.write("a.txt", "same\nnine days late\n")
    case.agent.write("a.txt", "same\neleven days late\n")
    change = me.get(next(link for link in links(me.get(f"{case.url}/history")) if "/change?" in link))
    assert re.findall("<mark>(.*?)</mark>", change.text) == ["nine", "eleven"]
    me.does(str(change.url), "undo", change=field(change, "change"))
    assert case.agent.read("a.txt") == "same\nnine days late\n"


def test_the_page_says_that_a_batch_is_taken_back_whole(me, case):
    case.agent.write("folder/alone.txt", "x")
    case.agent.call("move_file", source="folder", destination="moved")
    assert "together" not in me.reads(f"{case.url}/history")
    writes = [{"action": "write", "path": f"new/{name}.txt", "content": name} for name in "abc"]
    change_id = case.agent.call("change_files", changes=writes)["change_id"]
    listed = me.reads(f"{case.url}/history")
    assert listed.count("one of 3 changes made together") == listed.count("Take back all 3") == 3
    assert "Take back all 3" in me.reads(f"{case.url}/history", path="new")
    assert "taken back together" in me.reads(f"{case.url}/change", id=change_id)
    assert "All 3 changes" in words(me.does(f"{case.url}/history", "undo", change=change_id))
    assert not (case.agent.root / "new").exists()


def test_later_work_in_the_way_is_named_before_it_is_replaced(me, case):
    for text in ("one", "two", "three"):
        case.agent.write("a.txt", text)
    refused = me.post(f"{case.url}/history", "undo", change=2)
    assert (refused.status_code, case.agent.read("a.txt")) == (409, "three")
    assert "Take back anyway" in words(refused)
    me.does(f"{case.url}/history", "undo", change=field(refused, "change"), force=field(refused, "force"))
    assert case.agent.read("a.txt") == "one"


def test_a_version_is_restored_under_the_files_present_name(me, case):
    case.agent.write("draft.txt", "one")
    case.agent.write("draft.txt", "two")
    case.agent.call("move_file", source="draft.txt", destination="final.txt")
    me.does(f"{case.url}/history?path=final.txt", "restore", change=1)
    assert (case.agent.read("final.txt"), (case.root / "draft.txt").exists()) == ("one", False)


def test_a_checkpoint_lists_what_changed_and_restores(me, agent):
    base = f"/sessions/{agent.id}"
    agent.write("a.txt", "before")
    [address] = [
        link for link in links(me.does(f"{base}/checkpoints", "create", name="Safe")) if "?id=" in link
    ]
    agent.write("a.txt", "after")
    agent.write("b.txt", "new")
    assert "changed a.txt added b.txt" in me.reads(address)
    assert "Before restoring Safe" in words(me.does(address, "restore"))
    assert (agent.read("a.txt"), (agent.root / "b.txt").exists()) == ("before", False)


def test_an_admin_adds_revokes_and_removes_users(visitor, case):
    admin, newcomer = visitor("admin"), visitor()
    assert admin.post("/users", "add", name="member", password="short").status_code == 422
    token = copyable(admin.does("/users", "add", name="member", password=""), "token")
    assert newcomer.sign_in(token=token).url.path == "/"
    admin.does("/user?name=member", "revoke")
    assert newcomer.get("/").url.path == "/sign-in"
    admin.does("/user?name=member", "password", password="a new password")
    assert newcomer.sign_in(name="member", password="a new password").url.path == "/"
    admin.does("/user?name=owner", "remove", heir="member")
    assert "Test Case" in newcomer.reads("/")
    assert admin.post("/user?name=admin", "revoke").status_code == 403


class TestCursor:
    @pytest.fixture
    def scene(self, tmp_path):
        return cursor_store(tmp_path)

    @pytest.fixture
    def env(self, env, scene):
        return {**env, "CARREL_CURSOR_DIR": str(scene[0].root)}

    def test_a_move_is_previewed_run_and_undone(self, scene, visitor):
        (store, source, target, chats), admin = scene, visitor("admin")
        address, before = f"/cursor/chats?workspace={source.id}", store.dump()
        choice = {"mode": "move", "destination": target.id, "chat": chats[:1]}
        assert "1 chat would be moved to /projects/new-app" in words(admin.does(address, "preview", **choice))
        assert store.dump() == before
        admin.does(address, "run", **choice)
        assert "Fix the import" in admin.reads("/cursor/chats", workspace=target.id)
        assert "Fix the import" not in admin.reads(address)
        admin.does("/cursor", "undo", migration=field(admin.get("/cursor"), "migration"))
        assert "Fix the import" in admin.reads(address)

    def test_a_chat_reads_alike_in_cursor_and_imported(self, scene, visitor, user):
        admin, chat = visitor("admin"), scene[3][0]
        [imported] = user("admin").ok("POST", "/v1/cursor/imports", {"sessions": [chat]})["results"]
        for address in (f"/cursor/chat?id={chat}", f"/sessions/{imported['carrel_session_id']}/messages"):
            shown = admin.reads(address)
            assert all(part in shown for part in ("Fixed Fix the import.", "Tool call: read_file"))
            assert shown.count("Read it first.") == 1


def test_without_a_cursor_folder_the_screen_says_what_to_set(visitor):
    assert "CARREL_CURSOR_DIR" in visitor("admin").reads("/cursor")
