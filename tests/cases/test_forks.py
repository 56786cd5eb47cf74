"""A fork is whole or absent, and from then on a session of its own."""

import errno
import itertools
import os
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import delete

from carrel import disk, disk_reserve
from carrel.db.schema import contents
from carrel.files import manifests
from carrel.history.outside_changes import unrecorded
from carrel.jail import Entry
from carrel.maintenance.cleanup import clean_up
from carrel.maintenance.doctor import run_doctor
from carrel.workspaces import fork_copy
from carrel.workspaces.access import owners_workspace
from tests.support.api import Agent, snapshot
from tests.workspaces.test_faults import Faults

LARGE = 9 << 20


def fork(agent, **fields):
    response = agent.api.request("POST", f"{agent.url}/fork", json=fields)
    assert response.status_code == 201, response.text
    return Agent(agent.api, response.json())


def refused(agent, **fields):
    before = sorted(os.listdir(agent.root.parent))
    response = agent.api.request("POST", f"{agent.url}/fork", json=fields)
    assert not response.is_success
    assert sorted(os.listdir(agent.root.parent)) == before
    assert str(agent.root.parent) not in response.text
    return response.json()


def say(agent, content, **fields):
    return agent.api.ok("POST", f"{agent.url}/messages", {"role": "user", "content": content, **fields})


def said(agent):
    page = agent.api.ok("GET", f"{agent.url}/messages", params={"page_size": 1000})
    return [message["content"] for message in page["items"]]


def checkpoint(agent):
    return agent.api.ok("POST", f"{agent.workspace}/checkpoints", {})["id"]


def statuses(root):
    found = {path: (root / path).lstat() for path in snapshot(root)}
    return {
        path: (each.st_mode, stat.S_ISREG(each.st_mode) and each.st_mtime_ns) for path, each in found.items()
    }


@pytest.fixture
def varied(agent):
    agent.write("a.txt", "first\n")
    agent.raw("PUT", "large.bin", content=bytes(LARGE))
    root = agent.root
    (root / "empty/inner").mkdir(parents=True)
    (root / "empty.txt").touch()
    for name in ("locked/run.sh", "locked/a\\b\n: ?", os.fsdecode(b"locked/\xff")):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("odd")
    (root / "locked/run.sh").chmod(0o551)
    (root / "locked").chmod(0o550)
    for name, target in {"link": "a.txt", "broken": "nowhere", "up": ".."}.items():
        (root / name).symlink_to(target)
    return agent


@pytest.mark.parametrize("at_checkpoint", [False, True])
def test_a_fork_has_every_kind_of_path_as_it_is(store, varied, at_checkpoint):
    expected = snapshot(varied.root), statuses(varied.root)
    fields = {"checkpoint_id": checkpoint(varied)} if at_checkpoint else {}
    if at_checkpoint:
        varied.write("a.txt", "later")
        varied.write("later.txt", "later")
        (varied.root / "locked/run.sh").chmod(0o600)
        (varied.root / "link").unlink()
    copy = fork(varied, **fields)
    assert (snapshot(copy.root), statuses(copy.root)) == expected
    assert unrecorded(owners_workspace(store, copy.session["workspace_id"])) == []
    assert [each for each in run_doctor(store)["findings"] if copy.root.name in each["path"]] == []


def test_neither_sees_the_others_later_changes(agent):
    agent.write("a.txt", "first\n")
    (agent.root / "absolute").symlink_to(agent.root / "a.txt")
    copy = fork(agent)
    for each, word in ((agent, "source\n"), (copy, "fork\n")):
        with open(each.root / "absolute", "a") as file:
            file.write(word)
    assert (agent.read("a.txt"), copy.read("absolute")) == ("first\nsource\n", "first\nfork\n")


def test_history_undo_and_checkpoints_work_from_the_first_change(varied):
    copy, original = fork(varied), snapshot(varied.root)
    copy.write("a.txt", "second\n")
    copy.call("delete_file", path="large.bin")
    assert [change["action"] for change in copy.call("file_history")["changes"]] == ["delete", "write"]
    mark = checkpoint(copy)
    for path in ("a.txt", "large.bin"):
        copy.call("restore_file", path=path)
    assert snapshot(copy.root) == original
    copy.api.ok("POST", f"{copy.workspace}/checkpoints/{mark}/restore", {})
    assert copy.read("a.txt") == "second\n"


def test_messages_are_copied_up_to_the_one_named(owner, monkeypatch):
    monkeypatch.setattr("carrel.cases.messages._COPIED_AT_ONCE", 2)
    agent = owner.session(name="Lease", model="m", extra={"a": 1}, external_id="source")
    ids = [say(agent, word, external_id=word)["id"] for word in "abcde"]
    whole, part = fork(agent), fork(agent, message_id=ids[2], name="Other")
    say(part, "edited", external_id="c")
    say(part, "new")
    assert [said(each) for each in (agent, whole, part)] == [
        [*"abcde"],
        [*"abcde"],
        ["a", "b", "edited", "new"],
    ]
    wanted = {"forked_from": agent.id, "name": "Lease", "model": "m", "extra": {"a": 1}, "external_id": None}
    assert wanted.items() <= owner.ok("GET", whole.url).items()
    assert part.session["name"] == "Other"


@pytest.mark.settings(max_message_bytes=1000)
def test_copied_messages_count_against_the_forks_limit(agent):
    say(agent, "a" * 500)
    copy = fork(agent)
    response = copy.api.request("POST", f"{copy.url}/messages", json={"role": "user", "content": "a" * 500})
    assert response.json()["code"] == "quota_exceeded"


def test_calls_with_one_external_id_make_one_fork(agent):
    def post(_):
        return agent.api.request("POST", f"{agent.url}/fork", json={"external_id": "branch"})

    with ThreadPoolExecutor(4) as threads:
        responses = list(threads.map(post, range(4)))
    assert sorted(response.status_code for response in responses) == [200, 200, 200, 201]
    assert len({response.json()["id"] for response in responses}) == 1
    assert len(os.listdir(agent.root.parent)) == 2


def test_a_member_gets_a_lone_session_that_is_theirs_alone(owner, user):
    case, member = owner.case(), user("member")
    owner.ok("PUT", f"/v1/cases/{case['id']}/members/member")
    source = owner.session(case_id=case["id"])
    copy = Agent(member, member.ok("POST", f"{source.url}/fork"))
    assert (copy.session["case_id"], snapshot(copy.root)) == (None, snapshot(source.root))
    assert owner.request("GET", copy.url).status_code == 404
    owner.ok("DELETE", f"/v1/cases/{case['id']}")
    copy.write("a.txt", "still here")


def test_what_is_not_the_callers_or_the_sessions_is_refused(owner, agent, user):
    other = owner.session()
    assert refused(agent.with_token())["code"] == "forbidden"
    assert refused(Agent(user("stranger"), agent.session))["code"] == "not_found"
    for name, value in {"message_id": say(other, "a")["id"], "checkpoint_id": checkpoint(other)}.items():
        for wrong in (value, "a\0"):
            assert refused(agent, **{name: wrong})["code"] == "not_found"
    assert refused(agent, name="a" * 501)["code"] == "invalid_argument"


@pytest.mark.settings(max_workspace_bytes=10, max_workspace_files=2, max_workspace_folders=2)
@pytest.mark.parametrize("excess", ["b.txt", "c.txt", "d/e/f/b.txt"])
def test_a_fork_past_the_quota_is_refused(agent, excess):
    agent.write("a.txt", "12345")
    agent.write("b.txt", "12345")
    fork(agent)
    (agent.root / excess).parent.mkdir(parents=True, exist_ok=True)
    (agent.root / excess).write_text("123456" if excess == "b.txt" else "")
    assert refused(agent)["code"] == "quota_exceeded"
    assert refused(agent, checkpoint_id=checkpoint(agent))["code"] == "quota_exceeded"


def test_content_that_history_has_lost_is_named(store, agent):
    version = agent.write("a.txt", "first")["version"]
    agent.write("b.txt", "other")
    mark = checkpoint(agent)
    agent.write("a.txt", "second")
    with store.db.write() as connection:
        connection.execute(delete(contents).where(contents.c.digest == version))
    problem = refused(agent, checkpoint_id=mark)
    assert (problem["code"], problem["paths"]) == ("not_found", ["a.txt"])


def test_what_cannot_be_copied_is_named(agent, monkeypatch):
    os.mkfifo(agent.root / "pipe")
    (agent.root / "secret").write_text("another user's")
    open_file = Entry.open_file

    def denied(entry):  # root may read anything
        if entry.name == "secret":
            raise PermissionError(errno.EACCES, "denied")
        return open_file(entry)

    monkeypatch.setattr(Entry, "open_file", denied)
    copy = fork(agent)
    assert [each["path"] for each in copy.session["skipped"]] == ["pipe", "secret"]
    assert os.listdir(copy.root) == ["Notes"]


def test_a_change_of_several_files_is_in_a_fork_whole_or_not_at_all(agent):
    names, done = [f"{number}/n.txt" for number in range(8)], threading.Event()

    def write(number):
        changes = [{"action": "write", "path": name, "content": str(number)} for name in names]
        agent.call("change_files", changes=changes)

    def keep_writing():
        for number in itertools.count(1):
            write(number)
            if done.is_set():
                return

    write(0)
    with ThreadPoolExecutor() as threads:
        writing = threads.submit(keep_writing)
        try:
            copies = [fork(agent) for _ in range(4)]
        finally:
            done.set()
    writing.result()
    assert [len({(copy.root / name).read_text() for name in names}) for copy in copies] == [1] * 4


def before_each_scan(monkeypatch, act):
    survey, scans = manifests.survey, itertools.count()
    monkeypatch.setattr(fork_copy.manifests, "survey", lambda jail: (act(next(scans)), survey(jail))[1])


def test_what_another_program_changes_during_the_copy_is_copied_again(agent, monkeypatch):
    for path in ("a.txt", "moved/b.txt", "private/c.txt", "becomes-folder"):
        agent.write(path, "old")

    def act(scan):
        if scan == 0:
            (agent.root / "a.txt").write_text("new")
            (agent.root / "moved").rename(agent.root / "elsewhere")
            (agent.root / "private").chmod(0o700)
            (agent.root / "becomes-folder").unlink()
            (agent.root / "becomes-folder/inner").mkdir(parents=True)

    before_each_scan(monkeypatch, act)
    copy = fork(agent)
    assert (snapshot(copy.root), statuses(copy.root)) == (snapshot(agent.root), statuses(agent.root))


def test_a_growing_log_is_cut_but_a_file_that_never_rests_is_refused(agent, monkeypatch):
    log = agent.root / "log"
    before_each_scan(monkeypatch, lambda scan: log.write_text("line\n" * (scan + 1)))
    assert set(fork(agent).read("log").splitlines()) == {"line"}
    monkeypatch.undo()
    before_each_scan(monkeypatch, lambda scan: log.write_text(str(scan)))
    problem = refused(agent)
    assert (problem["code"], problem["paths"]) == ("version_conflict", ["log"])


def test_without_a_cheap_copy_the_bytes_are_written(agent, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.EXDEV, "two filesystems")

    agent.write("a.txt", "text")
    monkeypatch.setattr(os, "copy_file_range", unsupported, raising=False)
    monkeypatch.setattr(disk.syncs, "_sync_filesystem", None)
    assert fork(agent).read("a.txt") == "text"


def test_a_full_disk_at_any_step_leaves_no_fork(agent, monkeypatch):
    agent.write("d/a.txt", "text")
    with monkeypatch.context() as patch:
        patch.setattr(disk_reserve, "has_room", lambda place, size: False)
        assert refused(agent)["code"] == "disk_full"
    for number in itertools.count(1):
        with monkeypatch.context() as patch:
            faults = Faults(patch, number, errno.ENOSPC)
            response = agent.api.request("POST", f"{agent.url}/fork")
        if response.is_success:
            break
        assert response.json()["code"] == "disk_full", faults.steps
        assert os.listdir(agent.root.parent) == [agent.root.name]
    assert "commit" in faults.steps
    assert agent.api.ok("GET", "/v1/sessions")["total"] == 2


KILLED = """
import os, sys
from carrel.cases.forks import fork_session
from carrel.store import Store
from carrel.workspaces import new_workspace
from carrel.workspaces.access import reach_session
setattr(new_workspace, sys.argv[1], lambda *_: os._exit(9))
fork_session(reach_session(Store(), *sys.argv[2:]))
"""


@pytest.mark.parametrize(("step", "forks"), [("_insert_rows", 0), ("discard", 1)])
def test_a_kill_leaves_a_whole_fork_or_what_the_clean_up_removes(store, env, agent, step, forks):
    agent.write("a.txt", "text")
    command = [sys.executable, "-c", KILLED, step, agent.api.token, agent.id]
    assert subprocess.run(command, env=os.environ | env).returncode == 9
    assert [each["kind"] for each in run_doctor(store)["findings"]] == ["leftover"]
    clean_up(store)
    assert agent.api.ok("GET", "/v1/sessions")["total"] == 1 + forks
    assert [snapshot(root) for root in agent.root.parent.iterdir()] == [snapshot(agent.root)] * (1 + forks)


def test_upkeep_and_other_calls_go_on_while_a_fork_is_made(store, owner, agent, monkeypatch):
    agent.write("a.txt", "text")
    finish = fork_copy.ForkCopy.finish

    def meanwhile():
        agent.write("a.txt", "later")
        clean_up(store)
        assert run_doctor(store, fix=True)["findings"] == []

    with ThreadPoolExecutor() as threads:
        monkeypatch.setattr(
            fork_copy.ForkCopy, "finish", lambda copy: (threads.submit(meanwhile).result(), finish(copy))[1]
        )
        assert fork(agent).read("a.txt") == "text"


def test_the_external_id_of_a_session_that_is_no_fork_of_this_one_is_refused(owner):
    source, _ = owner.session(external_id="source"), owner.session(external_id="other")
    for taken in ("source", "other"):
        response = owner.request("POST", f"{source.url}/fork", json={"external_id": taken})
        assert response.json()["code"] == "already_exists"
    assert fork(source, external_id="", message_id="", checkpoint_id="").session["external_id"] is None
