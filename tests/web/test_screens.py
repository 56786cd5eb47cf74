"""Cases, members, the trash, sessions, tokens and the admins' screens."""

import html
import json
import re

import pytest

from tests.support.api import Agent, Api
from tests.web.showcase import cursor_store
from tests.web.visitor import field, form_of, links, rows, words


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
    assert "by Renamed (deleted) for owner" in me.reads(f"{case.url}/history")
    assert "kept" in me.reads(case.url, path="a.txt")


def test_a_form_that_was_opened_earlier_leaves_alone_what_was_not_typed_in(me, case, owner):
    settings, address = f"{case.url}/settings", f"/v1/cases/{case.id}"
    opened = form_of(me.get(settings), "rename")
    owner.ok("PATCH", address, {"case_number": "2024-CV-7"})
    refused = me.post(settings, "rename", **{**opened, "title": " "})
    me.does(settings, "rename", **{**form_of(refused, "rename"), "title": "Mine"})
    me.does(settings, "rename", **opened)
    saved = owner.ok("GET", address)
    assert (saved["title"], saved["case_number"]) == ("Mine", "2024-CV-7")


@pytest.mark.parametrize(("of", "name"), [("cases", "case_number"), ("cases", "title"), ("sessions", "name")])
def test_a_field_that_two_people_changed_is_saved_only_once_the_second_has_been_told(
    me, case, owner, of, name
):
    base = f"/{of}/{case.id if of == 'cases' else case.agent.id}"
    opened = form_of(me.get(f"{base}/settings"), "rename")
    owner.ok("PATCH", f"/v1{base}", {name: "Theirs"})
    refused = me.post(f"{base}/settings", "rename", **{**opened, name: "Mine"})
    assert "to 'Theirs' meanwhile" in words(refused)
    assert owner.ok("GET", f"/v1{base}")[name] == "Theirs"
    me.does(f"{base}/settings", "rename", **form_of(refused, "rename"))
    assert owner.ok("GET", f"/v1{base}")[name] == "Mine"


def test_a_member_leaves_a_case_and_their_agents_with_them_but_its_owner_cannot(me, visitor, user, case):
    member, settings = visitor("member"), f"{case.url}/settings"
    me.does(settings, "add-member", name="member")
    agent = user("member").session(case_id=case.id).with_token()
    assert "No cases yet" in words(member.does(settings, "leave"))
    assert agent.post("list_files").status_code == 401
    assert "The owner cannot leave" in words(me.post(settings, "leave"))


def test_the_trash_gives_a_case_back_to_its_owner_alone_and_erases_it(me, visitor, case):
    member = visitor("member")
    case.agent.write("a.txt", "kept")
    me.does(f"{case.url}/settings", "add-member", name="member")
    me.does(f"{case.url}/settings", "delete")
    assert "The trash is empty" in member.reads("/trash")
    assert [member.post("/trash", do, id=case.id).status_code for do in ("restore", "purge")] == [404, 404]
    opened = me.get("/trash")
    assert rows(opened)[0].startswith("Test Case Case")
    assert me.does("/trash", "restore", **form_of(opened, "restore")).url.path == case.url
    assert me.post("/trash", "purge", **form_of(opened, "purge")).status_code == 404
    assert "kept" in member.reads(case.url, path="a.txt")
    me.does(f"{case.url}/settings", "delete")
    assert "The trash is empty" in words(me.does("/trash", "purge", id=case.id))


def test_a_token_has_a_name_a_maker_and_the_folders_that_it_may_write(me, visitor, case, http):
    member, connect = visitor("member"), f"/sessions/{case.agent.id}/connect"
    me.does(f"{case.url}/settings", "add-member", name="member")
    minted = member.does(connect, "mint", name="Laptop", write=["drafts"], other="final/letters")
    agent = Agent(Api(http, copyable(minted, "token")), case.agent.session)
    agent.write("drafts/a.txt", "a")
    agent.write("final/letters/a.txt", "a")
    assert agent.refused("write_file", path="final/a.txt", content="a")["code"] == "forbidden"
    [row] = rows(me.get(connect))
    assert row.startswith(
        "Laptop Reads everything · writes drafts, final/letters · no messages Made by member"
    )


def test_a_mistyped_address_gives_people_a_page_and_programs_a_problem(me, case):
    def opened(address):
        return me.http.get(address, headers={"Accept": "text/html"})

    for address in ("/cases", "/cases/", f"{case.url}/history/?page=1"):
        assert "Test Case" in words(opened(address))
    for address in ("/case", f"{case.url}/histroy", "//other.test/"):
        answer = opened(f"http://testserver{address}")
        assert (answer.status_code, "There is no page at this address" in words(answer)) == (404, True)
    for answer in (opened("/v1/case"), me.get("/case")):
        assert answer.headers["content-type"] == "application/problem+json"


def test_a_page_past_the_end_of_a_list_leads_to_its_last(me, case):
    case.agent.write("a.txt", "a")
    for address in ("/", "/sessions", "/trash", f"{case.url}/history", f"{case.url}/checkpoints"):
        assert me.get(address, page=99).url.params["page"] == "1"
    assert "a.txt" in me.reads(f"{case.url}/history", page=99)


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
