"""What the webhook's receiver gets, and when."""

import json
import os
import re
import threading
from contextlib import contextmanager
from http.server import HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import delete, select
from starlette.testclient import TestClient

from carrel.db.schema import changes, workspaces
from carrel.errors import CarrelError
from carrel.history.outside_changes import reconcile
from carrel.maintenance.backups.create_backup import take_backup
from carrel.maintenance.backups.restore_backup import restore_backup
from carrel.maintenance.webhook import positions, sender
from carrel.server import create_app
from carrel.settings import Settings, load_settings
from carrel.store import Store
from carrel.workspaces.access import owners_workspace
from tests.support.api import Agent, Api
from tests.support.receiver import SECRET, Receiver
from tests.support.server import wait_until

OTHER_SECRET = "whsec_" + "A" * 32


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr(sender, "_ROUND_SECONDS", 0.02)
    monkeypatch.setattr(sender, "_TAKE_OVER_SECONDS", 0.05)
    monkeypatch.setattr(positions, "_FIRST_PAUSE_SECONDS", 0.02)
    with Receiver() as receiver:
        yield receiver


@contextmanager
def sending(store, receiver):
    """Another worker on the same installation, with the webhook on. The fixtures' own has it off."""
    webhook = {"webhook_url": receiver.url, "webhook_secret": f"{OTHER_SECRET} {SECRET}"}
    settings = Settings(data_dir=store.data.root, database_url=store.settings.database_url, **webhook)
    with Store(settings) as own, TestClient(create_app(own)) as http:
        yield http


def paths(receiver, agent):
    return [change["path"] for change in receiver.changes(agent.session["workspace_id"])]


def all_delivered(store):
    with store.db.read() as connection:
        return not connection.scalar(select(workspaces.c.id).where(workspaces.c.send_at.is_not(None)))


def test_each_change_since_it_was_switched_on_comes_once_with_the_hosts_ids(store, owner, receiver):
    case = owner.case(external_id="matter-7")
    agent = owner.session(case_id=case["id"], external_id="chat-1")
    lone = owner.session(external_id="chat-2")
    agent.write("before.txt", "not sent")
    with sending(store, receiver), sending(store, receiver):
        writes = [{"action": "write", "path": f"{number}.txt", "content": "private"} for number in range(120)]
        agent.call("change_files", changes=writes)
        agent.call("move_file", source="7.txt", destination="Grüße.txt")
        (agent.root / os.fsdecode(b"caf\xe9.txt")).write_text("private")
        reconcile(owners_workspace(store, case["workspace_id"]))
        lone.write("a.txt", "private")
        owner.ok("DELETE", lone.url)
        wait_until(lambda: all_delivered(store))

    received = receiver.changes(case["workspace_id"])
    assert [change.pop("session_external_id") for change in received] == ["chat-1"] * 121 + [None]
    assert received == owner.ok("GET", f"{agent.workspace}/history?after=1&page_size=1000")["items"]
    assert (received[-2]["source"], received[-1]["action"]) == ("7.txt", "outside")
    assert receiver.accepted(case["workspace_id"])[0]["data"]["case_external_id"] == "matter-7"
    [message] = receiver.accepted(lone.session["workspace_id"])
    assert (message["data"]["case_id"], message["data"]["session_external_id"]) == (None, "chat-2")
    assert len({message_id for message_id, _, _ in receiver.tries}) == len(receiver.tries), "one sender"
    assert "private" not in json.dumps(receiver.tries)
    assert not receiver.forgeries


def test_a_refused_or_unanswered_workspace_holds_up_only_itself_and_outlasts_a_restart(
    store, owner, token_of, receiver
):
    refused, unanswered, other = (
        owner.session(external_id=name) for name in ("refused", "unanswered", "other")
    )
    may_answer = threading.Event()

    def answer(message):
        if message["data"]["session_external_id"] == "unanswered":
            may_answer.wait(30)
        return 500 if message["data"]["session_external_id"] == "refused" else 200

    def refusals():
        return [(message_id, message) for message_id, message, status in receiver.tries if status == 500]

    receiver.answer = answer
    with sending(store, receiver) as http:
        unanswered.write("1.txt", "a")
        refused.write("1.txt", "a")
        wait_until(refusals)
        refused.write("2.txt", "a")
        other.write("1.txt", "a")
        wait_until(lambda: paths(receiver, other) and len(refusals()) >= 3)
        may_answer.set()
        wait_until(lambda: positions.backlog(store.db).changes == 2)
        metrics = Api(http, token_of("admin")).request("GET", "/metrics").text
    assert "carrel_webhook_waiting_changes 2.0" in metrics
    assert "carrel_webhook_failing_workspaces 1.0" in metrics

    with sending(store, receiver):
        count = len(refusals())
        wait_until(lambda: len(refusals()) > count)
        receiver.answer = lambda message: 200
        wait_until(lambda: all_delivered(store))
    assert all(again == refusals()[0] for again in refusals())
    assert (paths(receiver, refused), paths(receiver, unanswered)) == (["1.txt", "2.txt"], ["1.txt"])


def test_a_change_that_commits_while_a_delivery_is_stored_still_waits(store, agent, monkeypatch):
    agent.write("1.txt", "a")
    [position] = positions.due_positions(store.db, 10, [])
    storing = threading.Thread(target=positions.record, args=(store.db, [positions.Outcome(position, 1)], []))
    commit = store.db.commit

    def commit_late(driver):
        if storing.ident is None:
            storing.start()
            storing.join(0.2)
        commit(driver)

    monkeypatch.setattr(store.db, "commit", commit_late)
    agent.write("2.txt", "a")
    storing.join()
    assert [(due.delivered, due.message_end) for due in positions.due_positions(store.db, 10, [])] == [(1, 2)]


def test_the_pause_doubles_up_to_five_minutes_and_is_stored(store, agent, monkeypatch):
    agent.write("a.txt", "a")
    now = positions.now_ms()
    monkeypatch.setattr(positions, "now_ms", lambda: now)
    for seconds in (1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300):
        [position] = positions.due_positions(store.db, 10, [])
        positions.record(store.db, [positions.Outcome(position, None)], [])
        agent.write("a.txt", str(now))
        now += seconds * 740
        assert not positions.due_positions(store.db, 10, [])
        now += seconds * 260


def test_a_purge_is_told_if_it_erased_changes_that_waited_and_names_nothing(store, owner, receiver):
    def purge(agent):
        owner.ok("DELETE", agent.url)
        owner.ok("DELETE", f"/v1/trash/{agent.id}")

    earlier, unchanged, changed = (owner.session(external_id=f"private-{number}") for number in range(3))
    earlier.write("private.txt", "a")
    purge(earlier)  # before there is a webhook
    positions.start_once(store.db)
    changed.write("private.txt", "a")
    purge(unchanged)
    purge(changed)
    receiver.answer = lambda message: 503
    with sending(store, receiver):
        wait_until(lambda: positions.backlog(store.db).failing_workspaces == 1)
        receiver.answer = lambda message: 204
        wait_until(lambda: positions.backlog(store.db).failing_workspaces == 0)
    [message] = receiver.accepted(changed.session["workspace_id"])
    assert (message["type"], message["data"]["reason"]) == ("workspace.reload", "purged")
    assert len({message_id for message_id, _, _ in receiver.tries}) == 1
    assert "private" not in json.dumps(receiver.tries)


def test_the_manuals_receiver_prints_each_change(store, owner, receiver, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/webhook.md").read_text()
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    definitions, _, start = code.rpartition("HTTPServer(")
    assert start == '("127.0.0.1", 9000), Receiver).serve_forever()\n'
    monkeypatch.setenv("CARREL_WEBHOOK_SECRET", SECRET)
    example = {}
    exec(definitions, example)
    with HTTPServer(("127.0.0.1", 0), example["Receiver"]) as server:
        server.timeout = 30
        with sending(store, SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/carrel")):
            owner.session(case_id=owner.case(external_id="matter-7")["id"]).write("terms.txt", "a")
            server.handle_request()
            wait_until(lambda: all_delivered(store))
    assert capsys.readouterr().out == "matter-7 write terms.txt\n"


def test_what_was_pruned_first_is_a_reload(store, agent, receiver):
    positions.start_once(store.db)
    for name in ("1.txt", "2.txt", "3.txt"):
        agent.write(name, "a")
    with store.db.write() as connection:
        connection.execute(delete(changes).where(changes.c.id <= 2))
    with sending(store, receiver):
        wait_until(lambda: all_delivered(store))
    reload, changed = (message for _, message, _ in receiver.tries)
    assert (reload["type"], reload["data"]["reason"], reload["data"]["after"]) == (
        "workspace.reload",
        "pruned",
        2,
    )
    assert (changed["type"], paths(receiver, agent)) == ("workspace.changed", ["3.txt"])


def test_a_restored_backup_keeps_its_holds_and_tells_the_receiver(store, user, agent, receiver, tmp_path):
    user("admin").ok("PATCH", f"{agent.workspace}/limits", {"hold": True})
    with sending(store, receiver):
        agent.write("1.txt", "a")
        wait_until(lambda: all_delivered(store))
        take_backup(store, tmp_path / "backup")
        agent.write("lost.txt", "a")
        wait_until(lambda: all_delivered(store))
    settings = Settings(data_dir=tmp_path / "restored")
    restore_backup(settings, tmp_path / "backup")
    with Store(settings) as restored, sending(restored, receiver) as http:
        again = Agent(Api(http, agent.api.token), agent.session)
        again.write("2.txt", "a")
        again.api.ok("DELETE", again.url)
        assert again.api.request("DELETE", f"/v1/trash/{again.id}").json()["code"] == "on_hold"
        wait_until(lambda: all_delivered(restored))
    messages = receiver.accepted(agent.session["workspace_id"])
    assert [message["data"].get("reason") for message in messages] == [None, None, "restored", None]
    assert paths(receiver, agent) == ["1.txt", "lost.txt", "2.txt"]


@pytest.mark.parametrize(
    ("url", "secret", "variable"),
    [
        ("http://127.0.0.1/", None, "SECRET"),
        ("http://127.0.0.1/", "hunter2", "SECRET"),
        ("http://127.0.0.1/", "whsec_c2hvcnQ=", "SECRET"),
        ("ftp://127.0.0.1/", SECRET, "URL"),
    ],
)
def test_a_webhook_that_cannot_work_is_refused_at_the_start(url, secret, variable):
    with pytest.raises(CarrelError, match=f"CARREL_WEBHOOK_{variable}") as refusal:
        load_settings(webhook_url=url, webhook_secret=secret)
    assert str(secret) not in str(refusal.value)
