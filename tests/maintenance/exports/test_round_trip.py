"""What an export carries to another installation, and what it does not."""

import json
import lzma
import os
import random
import threading
from pathlib import Path

import pytest
from starlette.testclient import TestClient

from carrel.accounts.tokens import issue_token
from carrel.accounts.users import ensure_user
from carrel.history.outside_changes import reconcile
from carrel.history.pruner import prune
from carrel.maintenance.exports.exporter import Export
from carrel.maintenance.webhook import sender
from carrel.server import create_app
from carrel.settings import Settings
from carrel.store import Store
from carrel.workspaces.access import owners_workspace
from tests.support.api import Agent, Api, snapshot
from tests.support.exports import Unpacked, counterpart, export, history_of, imported
from tests.support.history import checkpoint, last_change, numbered, roll_back, undo
from tests.support.receiver import SECRET, Receiver
from tests.support.server import wait_until

SCRIPT = "write_file('made.txt', 'by a script')"


@pytest.fixture
def on_postgres(postgres, empty_database, tmp_path):
    """The user `carol` of a second installation."""
    url = postgres.new_database(empty_database)
    with (
        Store(Settings(data_dir=tmp_path / "other", database_url=url)) as store,
        TestClient(create_app(store)) as http,
    ):
        yield Api(http, issue_token(store, ensure_user(store, "carol"))["token"])
    postgres.drop_database(url)


def without_ids(history):
    return [{name: value for name, value in change.items() if name != "session_id"} for change in history]


def messages_of(agent):
    return [message | {"id": None} for message in agent.api.ok("GET", f"{agent.url}/messages")["items"]]


@pytest.mark.sqlite
def test_a_case_goes_from_sqlite_to_postgresql_and_its_old_changes_are_taken_back_there(
    owner, user, on_postgres
):
    case = owner.case("Müller v. Smith", case_number="24-1", external_id="matter", extra={"a": [1]})
    member = user("member")
    owner.ok("PUT", f"/v1/cases/{case['id']}/members/member")
    a = owner.session(case_id=case["id"], external_id="a", model="m")
    b = member.session(case_id=case["id"], name="B")
    owner.ok("POST", f"{a.url}/messages", {"role": "user", "content": ["Grüße\0", None], "external_id": "1"})
    owner.ok("POST", f"{a.url}/messages", {"role": "assistant", "content": "", "metadata": {"k": 1.5}})
    a.write("d/text.txt", numbered(30))
    a.write("log.txt", "one\n")
    at_checkpoint = snapshot(a.root)
    checkpoint(a, name="Start")
    a.write("log.txt", "two\n", mode="append")
    a.call("edit_file", path="d/text.txt", old_text="line 2\n", new_text="A\n")
    b.call("edit_file", path="d/text.txt", old_text="line 28", new_text="B")
    a.call("move_file", source="d", destination="e")
    move = last_change(a)
    a.call("delete_file", path="log.txt")
    undo(a, last_change(a))
    the_undo = last_change(a)
    a.call("run_script", code=SCRIPT)
    script = last_change(a)
    large = random.Random(1).randbytes(9 << 20)
    first_etag = a.raw("PUT", "large.bin", content=large).json()["version"]
    second_etag = a.raw("PUT", "large.bin", content=large + b"more").json()["version"]
    replacing = last_change(a)

    answer = imported(on_postgres, export(a))

    for field in ("title", "case_number", "external_id", "extra", "created_at"):
        assert answer[field] == case[field]
    new_a, new_b = (counterpart(on_postgres, answer, old.id) for old in (a, b))
    assert snapshot(new_a.root) == snapshot(a.root)
    assert (new_a.root / "log.txt").stat().st_mtime_ns == (a.root / "log.txt").stat().st_mtime_ns
    assert without_ids(history_of(new_a)) == without_ids(history_of(a))
    assert {(change["user"], change["session_id"]) for change in history_of(new_a)} == {
        ("owner", new_a.id),
        ("owner", None),
        ("member", new_b.id),
    }
    assert messages_of(new_a) == messages_of(a)
    assert on_postgres.ok("GET", f"{new_a.workspace}/history/{script}/script")["code"] == SCRIPT
    assert new_a.raw("GET", "large.bin", params={"version": first_etag}).content == large
    assert new_a.raw("GET", "large.bin", params={"version": second_etag}).content == large + b"more"
    undo(new_a, replacing)
    assert (new_a.root / "large.bin").read_bytes() == large
    undo(new_a, the_undo)
    assert not (new_a.root / "log.txt").exists()
    undo(new_a, move)
    (start,) = on_postgres.ok("GET", f"{new_a.workspace}/checkpoints")["items"]
    assert (start["name"], start["user"]) == ("Start", "owner")
    roll_back(new_a, start["id"], session_id=new_b.id)
    assert new_a.read("d/text.txt") == numbered(30).replace("line 2\n", "A\n")
    roll_back(new_a, start["id"])
    assert snapshot(new_a.root) == at_checkpoint
    assert "outside" not in {change["action"] for change in history_of(new_a)}

    back = counterpart(owner, imported(owner, export(new_a)), new_a.id)
    undo(back, last_change(back))
    assert (back.root / "large.bin").read_bytes() == large


def test_an_import_beside_its_original_takes_nothing_of_it(owner, user, store):
    case = owner.case(case_number="24-1", external_id="matter")
    member = user("member")
    stranger = user("stranger")
    admin = user("admin")
    owner.ok("PUT", f"/v1/cases/{case['id']}/members/member")
    agent = owner.session(case_id=case["id"], external_id="chat")
    gone = member.session(case_id=case["id"], name="Gone")
    gone.write("a.txt", "the member's")
    member.ok("DELETE", gone.url)
    token = agent.with_token()
    owner.ok(
        "PUT", f"{agent.workspace}/references/firm", {"workspace_id": owner.session().session["workspace_id"]}
    )
    admin.ok("PATCH", f"{agent.workspace}/limits", {"hold": True, "files": 77})
    data = export(agent)
    assert token.api.token.encode() not in data

    answer = imported(owner, data)

    twin = counterpart(owner, answer, agent.id)
    assert (answer["case_number"], answer["external_id"]) == ("24-1", None)
    assert (twin.session["name"], twin.session["external_id"]) == ("chat", None)
    assert owner.session(case_id=case["id"], external_id="chat").id == agent.id
    assert all(any(word in note for note in answer["notes"]) for word in ("'matter'", "'chat'", "'member'"))
    assert all(
        word in " ".join(answer["not_carried"]) for word in ("Tokens", "Members", "References", "hold")
    )
    (change,) = history_of(twin)
    assert change["user"] == "member (imported)"
    assert change["session_id"] not in (gone.id, None)
    for outsider in (member, token.api):
        assert outsider.request("GET", twin.workspace).status_code == 404
    assert owner.ok("GET", f"{twin.workspace}/references")["items"] == []
    limits = admin.ok("GET", f"{twin.workspace}/limits")
    assert (limits["hold"], limits["files"]) == (False, None)
    assert imported(stranger, data)["external_id"] == "matter"

    twin.write("a.txt", "only in the import")
    owner.ok("DELETE", f"/v1/cases/{answer['id']}")
    owner.ok("DELETE", f"/v1/trash/{answer['id']}")
    assert not twin.root.exists()
    assert not (store.data.history / answer["workspace_id"]).exists()
    assert agent.read("a.txt") == "the member's"


def test_only_a_user_with_access_exports_and_only_a_user_imports(agent, user, caplog):
    for token in (agent.with_token(), agent.with_token(read=["Notes"])):
        assert token.api.request("GET", f"{agent.workspace}/export").status_code == 403
        assert token.api.request("POST", "/v1/imports", content=export(agent)).status_code == 403
    assert user("admin").request("GET", f"{agent.workspace}/export").status_code == 404
    with caplog.at_level("INFO", "carrel.exports"):
        export(agent)
    noted = [record.fields for record in caplog.records if record.message == "exported"]
    assert noted[-1] == {"user": "owner", "workspace": agent.session["workspace_id"]}


def test_other_programs_files_travel_but_no_link_that_leads_out(agent, owner, store, tmp_path):
    (agent.root / os.fsdecode(b"caf\xe9: ?.sh")).write_text("odd")
    (agent.root / os.fsdecode(b"caf\xe9: ?.sh")).chmod(0o750)
    (agent.root / "Notes/up").symlink_to("..")
    (agent.root / "Notes/absolute").symlink_to(agent.root / "late.txt")
    (agent.root / "out").symlink_to(tmp_path)
    (agent.root / "winding").symlink_to("Notes/up/..")
    os.mkfifo(agent.root / "pipe")
    checkpoint(agent)
    reconcile(owners_workspace(store, agent.session["workspace_id"]))
    (agent.root / "late.txt").write_text("not yet in history")

    answer = imported(owner, export(agent))

    twin = Agent(owner, answer)
    assert [skipped["path"] for skipped in answer["skipped"]] == ["out", "pipe", "winding"]
    assert (twin.root / os.fsdecode(b"caf\xe9: ?.sh")).stat().st_mode & 0o777 == 0o750
    assert os.readlink(twin.root / "Notes/absolute") == "../late.txt"
    found = reconcile(owners_workspace(store, answer["workspace_id"]))
    assert {change.path for change in found} == {"late.txt", "Notes/absolute"}
    (saved,) = owner.ok("GET", f"{twin.workspace}/checkpoints")["items"]
    twin.call("delete_file", path="Notes/up")
    roll_back(twin, saved["id"])
    assert os.readlink(twin.root / "Notes/up") == ".."
    assert not os.path.lexists(twin.root / "out")
    assert not os.path.lexists(twin.root / "winding")


def test_damaged_history_is_left_out_and_told(agent, owner, store):
    agent.raw("PUT", "a.bin", content=random.Random(2).randbytes(1 << 20))
    agent.write("a.bin", "replaced")
    for pack in (store.data.history / agent.session["workspace_id"]).iterdir():
        pack.write_bytes(bytes(pack.stat().st_size))
    answer = imported(owner, export(agent))
    assert "damaged" in answer["notes"][0]
    assert Agent(owner, answer).read("a.bin") == "replaced"


def test_an_export_is_of_one_moment_and_its_reader_holds_nobody_up(agent, owner, store):
    stop = threading.Event()

    def write_pairs():
        number = 0
        while not stop.is_set():
            number += 1
            pair = [{"action": "write", "path": path, "content": str(number)} for path in ("a", "z")]
            agent.call("change_files", changes=pair)

    workspace = owners_workspace(store, agent.session["workspace_id"])
    writer = threading.Thread(target=write_pairs)
    writer.start()
    try:
        wait_until((agent.root / "z").exists)
        copies = [Export(workspace) for _ in range(4)]
    finally:
        stop.set()
        writer.join()
    agent.write("a", "while the exports are unread")
    prune(workspace, keep=0)
    for copy in copies:
        with copy:
            answer = imported(owner, b"".join(copy.chunks()))
        twin = Agent(owner, answer)
        assert twin.read("a") == twin.read("z") == str(len(history_of(twin)))
        assert reconcile(owners_workspace(store, answer["workspace_id"])) == []


def test_the_webhook_tells_only_what_happens_after_an_import(agent, owner, store, monkeypatch):
    monkeypatch.setattr(sender, "_ROUND_SECONDS", 0.02)
    agent.write("old.txt", "old")
    with Receiver() as receiver:
        webhook = {"webhook_url": receiver.url, "webhook_secret": SECRET}
        settings = Settings(data_dir=store.data.root, database_url=store.settings.database_url, **webhook)
        with Store(settings) as own, TestClient(create_app(own)):
            answer = imported(owner, export(agent))
            Agent(owner, answer).write("new.txt", "new")
            wait_until(lambda: receiver.changes(answer["workspace_id"]))
        assert [change["path"] for change in receiver.changes(answer["workspace_id"])] == ["new.txt"]


def test_the_commands_export_and_import(owner, user, carrel, tmp_path):
    case = owner.case()
    agent = owner.session(case_id=case["id"])
    agent.write("a.txt", "kept")
    other = user("other")
    file = tmp_path / "case.tar"
    assert case["id"] in carrel("export", agent.id, "--out", file).stderr
    assert not file.exists()
    assert "Members do not travel" in carrel("export", case["id"], "--out", file).stderr
    assert Unpacked(file.read_bytes()).read("files/a.txt") == b"kept"
    assert "already_exists" in carrel("export", case["id"], "--out", file).stderr
    answer = json.loads(carrel("import", file, "--user", "other", "--json").stdout)
    assert counterpart(other, answer, agent.id).read("a.txt") == "kept"


def test_an_export_of_format_1_imports(owner):
    """Release 0.5.0 made this file. It must never be made anew."""
    answer = imported(owner, lzma.decompress(Path(__file__).with_name("format-1.tar.xz").read_bytes()))
    (old_id,) = answer["session_ids"]
    agent = counterpart(owner, answer, old_id)
    assert [message["content"] for message in messages_of(agent)] == ["Grüße"]
    assert [change["user"] for change in history_of(agent)] == ["author"] * 6
    assert (agent.root / "e/text.txt").read_text() == numbered(20_000) + "appended"
    (start,) = owner.ok("GET", f"{agent.workspace}/checkpoints")["items"]
    roll_back(agent, start["id"])
    assert snapshot(agent.root / "d") == {"text.txt": numbered(20_000).encode()}
