"""What has expired goes, and nothing else."""

import os
import threading
import time

import pytest
from sqlalchemy import select, update

from carrel.db.schema import changes, checkpoints, file_links, tokens, uploads
from carrel.maintenance import cleanup
from carrel.maintenance.cleanup import clean_up
from tests.support.server import wait_until


def upload(owner):
    return owner.request("POST", "/v1/uploads", params={"name": "a.txt"}, content=b"staged").json()["id"]


def expire(store, table, condition):
    with store.db.write() as connection:
        connection.execute(update(table).where(condition).values(expires_at=1))


def test_expired_uploads_go_with_those_that_a_crash_left_without_a_row(store, owner):
    old, fresh = upload(owner), upload(owner)
    expire(store, uploads, uploads.c.id == old)
    for name in ("upload_lost", "upload_arriving", "the operator's own"):
        (store.data.uploads / name).write_text("x")
        if name != "upload_arriving":
            os.utime(store.data.uploads / name, (1, 1))
    assert clean_up(store)["uploads"] == 1
    assert set(os.listdir(store.data.uploads)) == {fresh, "upload_arriving", "the operator's own"}
    assert owner.session(default_files=[fresh]).read("a.txt") == "staged"


def test_only_expired_tokens_go(store, agent):
    old, fresh = (agent.api.ok("POST", f"{agent.url}/tokens", {"expires_in": 600})["id"] for _ in range(2))
    expire(store, tokens, tokens.c.id == old)
    assert clean_up(store)["tokens"] == 1
    with store.db.read() as connection:
        assert connection.scalars(select(tokens.c.id).where(tokens.c.session_id == agent.id)).all() == [fresh]
    agent.call("list_files")


def test_only_expired_links_go(store, agent):
    for path in ("old.txt", "fresh.txt"):
        agent.api.ok("POST", f"{agent.workspace}/links", {"path": path, "method": "PUT", "expires_in": 600})
    expire(store, file_links, file_links.c.path == b"old.txt")
    clean_up(store)
    with store.db.read() as connection:
        assert connection.scalars(select(file_links.c.path)).all() == [b"fresh.txt"]


def test_old_history_goes_even_when_another_workspace_is_broken(store, owner, caplog):
    broken, sound = owner.session(), owner.session()
    for agent in (broken, sound):
        agent.write("a.txt", "old")
    with store.db.write() as connection:
        connection.execute(update(changes).values(at=1))
    sound.write("b.txt", "new")
    broken.root.rename(broken.root.with_name("elsewhere"))
    assert clean_up(store)["changes"] == 1
    assert [change["path"] for change in sound.call("file_history")["changes"]] == ["b.txt"]
    assert sound.read("a.txt") == "old"
    assert "folder is missing" in caplog.text


@pytest.mark.settings(history_bytes=1500)
def test_history_past_its_size_and_an_old_checkpoint_are_each_a_reason_to_prune(store, owner):
    swollen, idle = owner.session(), owner.session()
    for letter in "abc":
        swollen.write("a.txt", letter * 700)
    owner.ok("POST", f"{idle.workspace}/checkpoints", {})
    with store.db.write() as connection:
        connection.execute(update(checkpoints).values(created_at=1))
    cleaned = clean_up(store)
    assert cleaned["checkpoints"] == 1
    assert cleaned["bytes"] >= 700


@pytest.mark.parametrize("fails", [False, True])
def test_one_of_many_workers_does_the_round_and_outlives_its_failure(store, monkeypatch, fails):
    rounds, stopping = [], threading.Event()

    def counted(store, stopping):
        rounds.append(clean_up(store, stopping))
        if fails:
            raise OSError

    monkeypatch.setattr(cleanup, "clean_up", counted)
    monkeypatch.setattr(cleanup, "_FIRST_TRY_SECONDS", 0)
    monkeypatch.setattr(cleanup, "_NEXT_TRY_SECONDS", 0.02)
    workers = [threading.Thread(target=cleanup.clean_up_hourly, args=(store, stopping)) for _ in range(3)]
    for worker in workers:
        worker.start()
    try:
        wait_until(lambda: rounds)
        time.sleep(0.2)
        assert len(rounds) == 1
        assert all(worker.is_alive() for worker in workers)
    finally:
        stopping.set()
        for worker in workers:
            worker.join()
