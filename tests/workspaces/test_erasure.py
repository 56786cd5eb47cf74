"""What has been purged is nowhere in the data directory."""

import errno
import json
import os
import random
import shutil
import sqlite3
import subprocess
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import insert, select

from carrel import disk
from carrel.accounts.users import add_user, find_user, get_user
from carrel.api import users as users_api
from carrel.cases import sessions
from carrel.datadir import DataDir, bundled
from carrel.db import counters, sqlite_scrub
from carrel.db.database import Database
from carrel.db.migration_tables import legacy_notes
from carrel.db.schema import messages
from carrel.documents import cache, parse_ahead
from carrel.errors import CarrelError
from carrel.maintenance import user_erasure
from carrel.maintenance.backups.rows import snapshot
from carrel.maintenance.doctor import run_doctor
from carrel.settings import Settings
from carrel.store import Store
from carrel.workspaces import new_workspace, trash
from tests.documents.samples import pdf
from tests.support.api import Agent, Api
from tests.support.server import Server, wait_until

MARKER = "zyzzyva"


def holders(root, marker=MARKER):
    """Each path whose name or bytes hold it. Closing `carrel.db` in this process would drop SQLite's locks."""
    found = subprocess.run(
        ["grep", "-rail", marker, root], capture_output=True, text=True
    ).stdout.splitlines()
    return sorted({*found, *(str(path) for path in root.rglob("*") if marker in path.name.lower())})


def say(agent, content):
    agent.api.ok("POST", f"{agent.url}/messages", {"role": "user", "content": content})


def purged(store, agent):
    agent.api.ok("DELETE", agent.url)
    trash.purge(store, agent.id)


def test_a_purged_case_leaves_no_trace_while_the_server_runs(store, token_of, over_the_wire):
    owner = Api(over_the_wire, token_of("owner"))
    case, neighbour = owner.case(f"The {MARKER} matter", case_number=MARKER), owner.session()
    agent = owner.session(case_id=case["id"], name=MARKER, external_id=MARKER, extra={MARKER: 1})
    neighbour.raw("PUT", "kept.pdf", content=pdf("rent"))
    for content in (f"{MARKER} one", f"{MARKER} two"):
        agent.write(f"{MARKER}.txt", content)
        say(agent, content)
        say(neighbour, "rent")
    agent.raw("PUT", "packed.bin", content=random.Random(1).randbytes(400_000) + MARKER.encode())
    agent.call("delete_file", path="packed.bin")
    for name in ("deleted.pdf", "replaced.pdf", "replaced.pdf", "present.pdf"):
        agent.raw("PUT", name, content=pdf(f"{MARKER} {os.urandom(4).hex()}"))
        assert MARKER in agent.read(name)
    agent.call("delete_file", path="deleted.pdf")
    assert agent.call("find_passages", query=MARKER)["passages"]
    owner.ok("POST", f"{agent.workspace}/checkpoints", {"name": MARKER})
    owner.ok("POST", f"{agent.workspace}/links", {"path": f"{MARKER}.txt", "method": "GET", "expires_in": 60})
    with store.db.write() as connection:
        entry = dict.fromkeys(legacy_notes.c.keys(), "a")
        connection.execute(
            insert(legacy_notes), entry | {"workspace_id": case["workspace_id"], "name": MARKER}
        )
    (store.data.cache / "documents/from-an-older-release.pdf.1").write_text(MARKER)
    for part in ("workspaces", "history", "cache/documents"):
        assert holders(store.data.root / part)
    assert list(store.data.cache.glob(f"passages/{case['workspace_id']}/*"))

    owner.ok("DELETE", f"/v1/cases/{case['id']}")
    trash.purge(store, case["id"])

    assert holders(store.data.root) == []
    assert not list(store.data.root.rglob(f"*{case['workspace_id']}*"))
    assert neighbour.read("kept.pdf").strip().endswith("rent")
    assert owner.ok("GET", f"{neighbour.url}/messages")["total"] == 2


def test_a_parse_that_ends_after_the_purge_leaves_nothing(store, agent, monkeypatch):
    parsed, is_purged, parse = threading.Event(), threading.Event(), cache.parse

    def slowly(*arguments):
        record = parse(*arguments)
        parsed.set()
        is_purged.wait(60)
        return record

    monkeypatch.setattr(cache, "parse", slowly)
    agent.raw("PUT", "a.pdf", content=pdf(MARKER))
    assert parsed.wait(60)
    purged(store, agent)
    assert holders(store.data.root) == []
    is_purged.set()
    assert parse_ahead.parsing.wait(60)
    assert holders(store.data.root) == []


def test_a_fork_keeps_the_texts_of_its_own_documents_and_no_others(store, agent):
    for name, text in {"old.pdf": MARKER, "a.pdf": "quokka"}.items():
        agent.raw("PUT", name, content=pdf(text))
        agent.read(name)
    agent.call("delete_file", path="old.pdf")
    fork = Agent(agent.api, agent.api.ok("POST", f"{agent.url}/fork"))
    purged(store, agent)
    assert holders(store.data.root) == []
    assert len(holders(store.data.cache, "quokka")) == 1
    purged(store, fork)
    assert holders(store.data.root, "quokka") == []


def test_what_kills_left_of_a_fork_and_a_delete_is_purged_too(store, agent):
    agent.write("a.txt", MARKER)
    shutil.copytree(agent.root, new_workspace.site_of(store, "session-1-a") / "draft")
    agent.api.ok("DELETE", agent.url)
    Path(trash.list_trash(store)[0]["path"]).rename(agent.root)
    trash.purge(store, agent.id)
    assert holders(store.data.root) == []


def test_a_purge_that_was_cut_off_cannot_be_restored_but_can_be_finished(store, agent, monkeypatch):
    def failing(path):
        raise OSError(errno.EIO, "cut off")

    agent.write("a.txt", MARKER)
    with monkeypatch.context() as patch:
        patch.setattr(disk, "remove_path", failing)
        with pytest.raises(CarrelError):
            purged(store, agent)
    with pytest.raises(CarrelError):
        trash.restore(store, agent.id)
    trash.purge(store, agent.id)
    assert holders(store.data.root) == []


def test_sessions_deleted_from_a_case_leave_no_copy_of_a_row(store, owner):
    """Their rows share pages, so SQLite moves them about and leaves copies that `secure_delete` misses."""
    case, dice = owner.case(), random.Random(1)
    agents = [owner.session(case_id=case["id"]) for _ in range(6)]
    rows = [
        {"session_id": (agent := dice.choice(agents)).id, "position": position, "id": "m", "role": "user"}
        | {"content": f'"{MARKER}{agent.id}{"x" * dice.randrange(600)}"', "metadata": "{}", "created_at": 0}
        for position in range(3000)
    ]
    with store.db.write() as connection:
        connection.execute(insert(messages), rows)
    for agent in agents[:-1]:
        owner.ok("DELETE", agent.url)
        assert holders(store.data.root, MARKER + agent.id) == []
    assert owner.ok("GET", f"{agents[-1].url}/messages")["total"] > 400


def test_a_purge_takes_large_messages_whole_and_nobody_elses(store, owner, agent):
    neighbour = owner.session()
    for _ in range(8):
        say(agent, MARKER * 100_000)
        say(neighbour, "rent")
    purged(store, agent)
    assert holders(store.data.root) == []
    assert owner.ok("GET", f"{neighbour.url}/messages")["total"] == 8


@pytest.fixture
def long_reader(store):
    """As a backup is. It keeps SQLite's log, with what was erased, from being emptied until it is closed."""
    with ExitStack() as stack:
        stack.enter_context(snapshot(store.db)).execute(select(messages)).all()
        yield stack


@pytest.mark.sqlite
def test_every_route_says_that_the_erasing_goes_on_and_it_then_finishes(
    store, owner, user, monkeypatch, request
):
    for module in (trash, sessions, users_api):
        monkeypatch.setattr(module, "ANSWER_SECONDS", 0.1)
    admin, customer = user("admin"), user(MARKER)
    alone, in_case = owner.session(), owner.session(case_id=owner.case()["id"])
    for agent in (alone, in_case, customer.session()):
        say(agent, MARKER)
    owner.ok("DELETE", alone.url)
    reader = request.getfixturevalue("long_reader")

    answers = [
        owner.request("DELETE", f"/v1/trash/{alone.id}"),
        owner.request("DELETE", in_case.url),
        admin.request("DELETE", f"/v1/users/{MARKER}?erase=true"),
    ]

    assert [(each.status_code, each.json()["erased"]) for each in answers] == [(202, False)] * 3
    assert holders(store.data.root)
    assert "carrel_erasing 1.0" in admin.request("GET", "/metrics").text
    assert any("erased rows" in each for each in run_doctor(store)["warnings"])
    reader.close()
    wait_until(lambda: "carrel_erasing 0.0" in admin.request("GET", "/metrics").text)
    assert holders(store.data.root) == []


@pytest.mark.slow
@pytest.mark.sqlite
def test_the_commands_say_what_is_left_and_the_next_server_finishes_it(store, env, carrel, long_reader):
    add_user(store, MARKER)
    removed = carrel("users", "remove", MARKER, "--erase", "--json")
    emptied = carrel("trash", "purge", "--all", "--json")
    assert [json.loads(each.stdout)["erased"] for each in (removed, emptied)] == [False, False]
    assert holders(store.data.root)
    long_reader.close()
    counters.count(store.db, "clean-up", seconds=3600)  # this hour's round is over
    with Server(env):
        wait_until(lambda: not sqlite_scrub.unscrubbed(store.db))
        assert holders(store.data.root) == []


def test_an_upgrade_erases_what_an_older_release_deleted(tmp_path):
    older = DataDir(tmp_path / "older")
    older.create()
    with closing(Database(f"sqlite:///{older.database}")) as db, db.write() as connection:
        config = Config(attributes={"connection": connection, "data_dir": older.root, "digests": {}})
        config.set_main_option("script_location", str(bundled("alembic")))
        command.upgrade(config, "0004")
    with closing(sqlite3.connect(older.database, isolation_level=None)) as database:
        database.execute("PRAGMA secure_delete=OFF")
        database.execute("INSERT INTO counters VALUES (?, 1, NULL)", [MARKER * 100_000])
        database.execute("DELETE FROM counters")
    assert holders(older.root)
    with Store(Settings(data_dir=older.root)):
        assert holders(older.root) == []


def test_erasing_a_user_takes_all_that_is_theirs_and_can_be_taken_up_again(store, owner, user, monkeypatch):
    customer, shared = user(MARKER), owner.case()
    owner.ok("PUT", f"/v1/cases/{shared['id']}/members/{MARKER}")
    say(customer.session(case_id=shared["id"]), MARKER)
    own = customer.session(case_id=customer.case(MARKER)["id"])
    deleted = customer.session()
    for agent in (own, deleted):
        agent.write("a.txt", MARKER)
    customer.ok("DELETE", deleted.url)
    customer.request("POST", "/v1/uploads", params={"name": MARKER}, content=MARKER)

    with pytest.raises(CarrelError, match="your own account"):
        user_erasure.erase_user(store, MARKER, by=get_user(store, MARKER))
    assert own.read("a.txt") == MARKER
    with monkeypatch.context() as patch:
        patch.setattr(trash, "erase_rows", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            user_erasure.erase_user(store, MARKER, by=None)
    assert customer.request("GET", "/v1/cases").status_code == 401
    user_erasure.erase_user(store, MARKER, by=None)

    assert find_user(store, MARKER) is None
    assert holders(store.data.root) == []
    assert [case["id"] for case in owner.ok("GET", "/v1/cases")["items"]] == [shared["id"]]
    assert owner.ok("GET", "/v1/sessions")["total"] == 0
