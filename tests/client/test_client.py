"""Cases, sessions, tools and the past, through both clients against a real server."""

import asyncio
import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import get_type_hints

import pytest

from carrel import client as package
from carrel.client import (
    CarrelError,
    Client,
    ConflictError,
    ForbiddenError,
    InvalidRequestError,
    NotFoundError,
    UnauthorizedError,
    requester,
    types,
)
from carrel.client.remarks import skipped_in
from carrel.client.tools import READING_TOOLS
from carrel.results.cases import Fork, StartedSession
from carrel.tools.registry import TOOLS


def test_a_case_is_made_changed_shared_and_deleted(client, connect, new_user):
    name, token = new_user()
    member = connect(token=token)
    case = client.create_case("Lease & Deposit", case_number="7")
    assert client.update_case(case["id"], case_number=None)["title"] == "Lease & Deposit"
    assert client.get_case(case["id"])["case_number"] is None
    assert [found["id"] for found in client.list_cases("lease & dep")] == [case["id"]]
    assert list(client.list_cases("other")) == []

    client.add_member(case["id"], name)
    assert [found["name"] for found in client.list_members(case["id"])] == [name]
    assert "README.md" in [entry["path"] for entry in member.workspace(case["workspace_id"]).list_folder()]
    client.remove_member(case["id"], name)
    with pytest.raises(NotFoundError):
        member.get_case(case["id"])
    client.delete_case(case["id"])
    assert list(client.list_cases()) == []


@pytest.mark.parametrize("name", ["chat-1", "team/chat ?#%2F é", ".."])
def test_a_session_is_found_by_id_or_external_id_and_made_only_on_request(client, name):
    with pytest.raises(NotFoundError):
        client.session(name)
    assert list(client.list_sessions()) == []
    made = client.session(name, create=True)
    assert client.session(name).id == client.session(made.id, create=True).id == made.id
    made.update(model="scripted")
    assert (made.info["name"], made.info["model"]) == (name, "scripted")
    made.delete()
    with pytest.raises(NotFoundError):
        client.session(made.id, create=True)
    assert list(client.list_sessions()) == []


def test_an_id_cannot_reach_another_route(client):
    case = client.create_case("Lease")
    for wrong in ("", f"{case['id']}/members", f"x/../{case['id']}", f"{case['id']}?", "."):
        with pytest.raises(NotFoundError):
            client.get_case(wrong)


def test_a_session_starts_with_staged_files(client):
    staged = client.stage_upload("a b&c.txt", b"staged")
    session = client.create_session(default_files=[staged["id"], "upload_gone"])
    assert (session.info["files"], session.info["skipped_files"]) == (["a b&c.txt"], ["upload_gone"])
    assert session.read_bytes("a b&c.txt") == b"staged"


def test_a_message_keeps_its_time_and_is_updated_by_external_id(session):
    session.add_message("user", "draft", external_id="1", created_at=datetime(2024, 5, 3, tzinfo=UTC))
    session.add_message("assistant", [{"text": "☃"}], metadata={"tokens": 3})
    session.add_message("user", "final", external_id="1")
    first, second = session.list_messages()
    assert (first["content"], first["created_at"]) == ("final", "2024-05-03T00:00:00.000Z")
    assert (second["content"], second["metadata"]) == ([{"text": "☃"}], {"tokens": 3})
    for wrong in (
        {"created_at": datetime(2024, 5, 3)},
        {"metadata": {"a": float("nan")}},
        {"metadata": {"a": b""}},
    ):
        with pytest.raises(InvalidRequestError):
            session.add_message("user", "x", **wrong)


def test_a_session_token_is_enough_until_it_is_revoked(session, connect):
    issued = session.create_token(read_only=True, expires_in=60)
    agent = connect(token=issued["token"])
    own = agent.session(session.id)
    assert [entry["path"] for entry in own.list_files()] == ["Notes"]
    assert {tool["name"] for tool in own.tools()} == READING_TOOLS | {"run_script"}
    with pytest.raises(ForbiddenError, match="read_only"):
        own.upload("a", b"")
    with pytest.raises(NotFoundError, match="only its own session"):
        agent.session("another", create=True)
    assert [found["id"] for found in session.list_tokens()] == [issued["id"]]
    session.revoke_token(issued["id"])
    with pytest.raises(UnauthorizedError):
        own.read_file("a")


def test_every_tool_has_a_method(session, root):
    written = session.write_file("a.txt", "one\ntwo two\n")
    with pytest.raises(ConflictError) as refused:
        session.edit_file("a.txt", "two", "2")
    assert (refused.value.code, refused.value.status) == ("ambiguous_match", 409)
    session.edit_file("a.txt", "two", "2", replace_all=True, expected_version=written["version"])
    assert session.read_file("a.txt", offset=2)["content"] == "2 2\n"
    assert session.create_directory("in")["created"]
    session.copy_file("a.txt", "in/b.txt")
    session.move_file("in", "out")
    assert [
        (match["path"], match["after"])
        for match in session.search_files("ONE", "out", ignore_case=True, context=1)
    ] == [("out/b.txt", ["2 2"])]
    session.delete_file("out", recursive=True)
    assert not (root / "out").exists()
    session.restore_file("a.txt", version=written["version"])
    assert (root / "a.txt").read_text() == "one\ntwo two\n"
    assert [change["action"] for change in session.history("a.txt")] == ["restore", "edit", "write"]


def test_results_are_followed_to_their_end(session, root):
    for number in range(1100):
        (root / f"{number:04}.txt").write_text("needle\n")
    (root / "blob").write_bytes(b"\0\1\2needle")
    (root / "long.md").write_text(text := "é" * 250_000 + "\n" * 3000)
    skipped = []
    assert len(list(session.list_files(pattern="*.txt"))) == 1100
    assert len(list(session.list_folder())) == 1103
    assert len(list(session.search_files("needle", on_skipped=skipped.append))) == 1100
    assert [file["path"] for file in skipped] == ["blob"]
    assert session.read_text("long.md") == text


def test_a_list_gives_each_item_once_while_the_loop_changes_it(client, monkeypatch):
    monkeypatch.setattr(requester, "PAGE_SIZE", 2)
    made = [client.create_session().id for _ in range(5)][::-1]
    seen = []
    for info in client.list_sessions():
        seen.append(info["id"])
        if len(seen) == 1:
            added = client.create_session().id
    assert seen == made
    deleted = [client.session(info["id"]).delete() and info["id"] for info in client.list_sessions()]
    assert deleted == [added, *made]


def test_a_checkpoint_is_compared_restored_and_taken_back(session, root):
    checkpoint = session.create_checkpoint("before")
    session.write_file("a.txt", "new")
    assert list(session.list_checkpoints()) == [checkpoint]
    assert list(session.diff_checkpoint(checkpoint["id"])) == [{"path": "a.txt", "change": "added"}]
    restored = session.restore_checkpoint(checkpoint["id"])
    assert not (root / "a.txt").exists()
    session.restore_checkpoint(restored["undo_checkpoint_id"])
    assert (root / "a.txt").read_text() == "new"


def test_the_sync_client_works_in_threads_and_inside_an_event_loop(sync_session):
    def append(number):
        sync_session.write_file("log", f"{number}\n", mode="append")

    async def count():
        return sum(chunk.count(b"\n") for chunk in sync_session.iter_bytes("log"))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(append, range(24)))
    assert asyncio.run(count()) == 24


def test_the_address_and_token_come_from_the_environment_as_people_paste_them(served, token, monkeypatch):
    monkeypatch.setenv("CARREL_URL", f"{served.url}/v1/")
    monkeypatch.setenv("CARREL_TOKEN", f"\ufeff{token}\r\n")
    with Client() as client:
        assert list(client.list_cases()) == []


@pytest.mark.parametrize(
    ("url", "token", "named"),
    [
        (None, "t", "CARREL_URL"),
        ("127.0.0.1:1", "t", "http://"),
        ("http://host:port", "t", "http://"),
        ("http://127.0.0.1:1", None, "CARREL_TOKEN"),
        ("http://127.0.0.1:1", "secret\nmore", "characters"),
    ],
)
def test_a_bad_setting_is_named_before_any_request(url, token, named):
    with pytest.raises(CarrelError, match=named) as refused:
        Client(url, token)
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize("name", ["Client", "Session", "Workspace"])
def test_both_clients_have_the_same_methods(name):
    def methods(kind):
        found = inspect.getmembers(kind, inspect.isfunction)
        return {name: list(inspect.signature(method).parameters) for name, method in found if name[0] != "_"}

    assert methods(getattr(package, name)) == methods(getattr(package, f"Async{name}"))


def test_a_sessions_type_has_the_keys_of_a_started_one_and_a_fork():
    servers = get_type_hints(StartedSession) | get_type_hints(Fork)
    assert get_type_hints(types.SessionInfo).keys() == servers.keys()


@pytest.mark.parametrize("name", [name for name in TOOLS if name != "file_history"])
def test_a_tools_method_takes_all_its_arguments(name):
    paging = set() if name == "read_file" else {"limit", "cursor"}
    assert hasattr(package.Session, name), (
        "Give the tool a method in client/tools.py and client/sync_client.py."
    )
    taken = inspect.signature(getattr(package.Session, name)).parameters
    assert TOOLS[name].arguments.model_fields.keys() - paging <= taken.keys()


def test_a_batch_is_made_and_its_files_are_counted_read_and_found(session):
    changes = [
        {"action": "write", "path": "a.md", "content": "# Rent\nThe rent is due\nmonthly.\n"},
        {"action": "copy", "source": "a.md", "destination": "b.md"},
    ]
    assert [each["action"] for each in session.change_files(changes)["results"]] == ["write", "copy"]
    with pytest.raises(ConflictError) as refused:
        session.change_files(changes)
    assert refused.value.extra["index"] == 1
    assert [entry["lines"] for entry in session.list_files(pattern="*.md", line_counts=True)] == [3, 3]
    counts = session.search_files("due monthly", phrase=True, output="files")
    assert list(counts) == [{"path": "a.md", "count": 1}, {"path": "b.md", "count": 1}]
    assert session.read_file("a.md", offset=-1)["content"] == "monthly.\n"
    assert session.read_file("a.md", view="outline")["outline"] == [{"title": "Rent", "level": 1, "line": 1}]
    assert "monthly" in session.find_passages("When is rent due?")["passages"][0]["text"]
    session.upload("fee.txt", "£5".encode("cp1252"))
    session.edit_file("fee.txt", "£", "€", encoding="windows-1252")
    assert session.read_text("fee.txt", encoding="windows-1252") == "€5"


def test_the_files_that_a_search_only_counts_as_skipped_are_told_too():
    named = {"path": "a.pdf", "reason": "It is locked.", "cause": "encrypted"}
    counts = [
        {"cause": "encrypted", "reason": "locked", "count": 3},
        {"cause": "binary", "reason": "", "count": 9},
    ]
    rest = {"path": "docs", "reason": "2 more here: locked.", "cause": "encrypted"}
    assert list(skipped_in({"skipped": [named], "skipped_counts": counts}, "docs")) == [named, rest]


def test_the_tools_that_are_repeated_are_those_that_only_read():
    assert {name for name, tool in TOOLS.items() if tool.read_only} == READING_TOOLS


def test_it_runs_without_the_server_or_what_windows_lacks(served, token, tmp_path):
    program = """
import os, sys
sys.modules.update(dict.fromkeys(["fcntl", "pwd", "grp", "resource", "termios", "uvloop"]))
del os.pread, os.O_NOFOLLOW, os.O_DIRECTORY, os.fchmod
from carrel.client import Client, folder_copy
session = Client(*sys.argv[1:]).create_session()
session.upload("in/a.txt", b"bytes")
folder_copy.get(session, ["in"], "out", lambda done, total: None, overwrite=False)
print(sorted({name.split(".")[1] for name in sys.modules if name.startswith("carrel.")}))
"""
    done = subprocess.run(
        [sys.executable, "-c", program, served.url, token], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "['client', 'errors', 'results', 'text']\n", done.stderr
    assert (tmp_path / "out" / "a.txt").read_bytes() == b"bytes"
