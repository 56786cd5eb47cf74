"""What a backup holds, and what a restore refuses."""

import errno
import io
import json
import os
import shutil
import stat
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from sqlalchemy import select
from starlette.testclient import TestClient

from carrel import disk
from carrel.accounts.users import ensure_user
from carrel.cases.cases import create_case
from carrel.container import ContainerReader, Kind, Member, container_bytes, json_member
from carrel.db.schema import metadata, workspaces
from carrel.errors import CarrelError
from carrel.jail import Entry
from carrel.maintenance.backups import layout
from carrel.maintenance.backups.create_backup import take_backup, write_backup
from carrel.maintenance.backups.restore_backup import restore_backup, restore_stream
from carrel.maintenance.doctor import run_doctor
from carrel.maintenance.volume import check_volume, restore_marker
from carrel.server import create_app
from carrel.settings import Settings
from carrel.store import Store
from carrel.workspaces import trash
from checks.load import make_clients, version_of
from tests.support.api import Agent, Api, snapshot
from tests.support.server import wait_until

EMPTY_FOLDERS = {"workspaces", "trash", "history", "uploads", "cache", "locks"}


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backups" / "100% of #1?"


@pytest.fixture
def target(tmp_path, request):
    """The settings of an empty installation, on SQLite unless the test asks for PostgreSQL."""
    on_postgres = getattr(request, "param", None) == "postgres"
    url = request.getfixturevalue("postgres").new_database() if on_postgres else None
    return Settings(data_dir=tmp_path / "restored", database_url=url)


@pytest.fixture
def restored(backup, target):
    """Restores the backup, and gives a client of the new installation."""
    with ExitStack() as stack:

        def restore():
            restore_backup(target, backup)
            return stack.enter_context(TestClient(create_app(stack.enter_context(Store(target)))))

        yield restore


into_both = pytest.mark.parametrize("target", ["sqlite", "postgres"], indirect=True)


def again(agent, http):
    api = Api(http, agent.api.token)
    return Agent(api, api.ok("GET", agent.url))


def tree(root):
    def described(path, content):
        status = (root / path).lstat()
        return content, status.st_mode, status.st_mtime_ns

    return {path: described(path, content) for path, content in snapshot(root).items()}


def rows_of(store):
    """Each table's rows, without the positions in history that a restore moves on."""
    moved = {workspaces.c.last_change, workspaces.c.delivered}
    queries = {
        name: select(*(c for c in table.c if c not in moved)) for name, table in metadata.tables.items()
    }
    with store.db.read() as connection:
        return {name: set(connection.execute(query)) for name, query in queries.items()}


@into_both
def test_every_row_file_mode_link_and_time_comes_back(store, owner, user, backup, restored, tmp_path):
    case = owner.case()
    user("member")
    owner.ok("PUT", f"/v1/cases/{case['id']}/members/member")
    agent, deleted = owner.session(case_id=case["id"], extra={"nul": "\0"}), owner.session()
    owner.ok("POST", f"{agent.url}/messages", {"role": "user", "content": "Grüße \0"})
    owner.request("POST", "/v1/uploads", params={"name": "staged.txt"}, content=b"staged")
    large = os.urandom(300_000)
    for each in (agent, deleted):
        each.raw("PUT", "scan.bin", content=large)
        each.write("scan.bin", "replaced")
    owner.ok("DELETE", deleted.url)
    erased = owner.session(case_id=case["id"], name="Still named in the history")
    erased.write("its work.txt", "a")
    owner.ok("DELETE", erased.url)
    (tmp_path / "secret").write_text("outside the workspace")
    (agent.root / "out").symlink_to(tmp_path / "secret")
    (agent.root / "dangling").symlink_to("nowhere")
    (agent.root / os.fsdecode(b"caf\xe9\n.sh")).write_text("#!/bin/sh")
    (agent.root / os.fsdecode(b"caf\xe9\n.sh")).chmod(0o750)
    (agent.root / "final/empty").touch(0o400)
    (agent.root / "final").chmod(0o2555)
    os.utime(agent.root / "README.md", ns=(0, 1_234_567_890_123_456_789))
    owner.ok("POST", f"{agent.workspace}/checkpoints", {})
    for path in ("archives/notes.jsonl", "cursor/journals/1.json", "workspaces/unowned/a.txt", "admin.token"):
        (store.data.root / path).parent.mkdir(parents=True, exist_ok=True)
        disk.write_file(store.data.root / path, b"kept", 0o600)
    reader = agent.with_token(read_only=True)
    rows = rows_of(store)
    assert [row.title for row in rows["deleted_sessions"]] == ["Still named in the history"]

    assert take_backup(store, backup)["failed"] == []
    assert {stat.S_IMODE(path.stat().st_mode) for path in (backup, *backup.iterdir())} == {0o700, 0o600}
    assert b"outside the workspace" not in (backup / layout.ARCHIVE).read_bytes()
    http = restored()

    new = http.app.state.store
    assert rows_of(new) | {"counters": None} == rows | {"counters": None}
    for part in ("workspaces", "trash", "history", "uploads", "archives", "cursor"):
        assert tree(new.data.root / part) == tree(store.data.root / part)
    assert new.data.admin_token.stat().st_mode & 0o777 == 0o600
    assert Agent(Api(http, reader.api.token), agent.session).read("scan.bin") == "replaced"
    trash.restore(new, deleted.id)
    for each in (again(agent, http), again(deleted, http)):
        each.call("restore_file", path="scan.bin")
        assert (each.root / "scan.bin").read_bytes() == large


def test_a_backup_under_load_has_all_that_came_before_it_and_agrees_with_itself(
    carrel, http, owner, backup, restored
):
    clients, stop = make_clients(http, owner.token, 8, seed=4), threading.Event()
    with ThreadPoolExecutor(len(clients)) as pool:
        running = [pool.submit(client.run, stop) for client in clients]
        try:
            wait_until(lambda: sum(client.acknowledged for client in clients) > 80)
            before = [
                (client, *map(list, (client.versions, client.messages, client.lines))) for client in clients
            ]
            counted = sum(client.acknowledged for client in clients)
            assert carrel("backup", backup).returncode == 0
            assert sum(client.acknowledged for client in clients) > counted
        finally:
            stop.set()
    assert [each.result() for each in running] + [client.faults for client in clients] == [None] * 8 + [
        []
    ] * 8

    api = Api(restored(), owner.token)
    found = run_doctor(api.http.app.state.store)["findings"]
    assert [each for each in found if each["kind"] != "unowned_folder"] == []  # one made as the backup began
    for client, versions, messages, lines in before:
        agent = Agent(api, api.ok("GET", client.session_url))
        assert set(lines) <= set(agent.read("log.txt").splitlines())
        said = api.ok("GET", f"{agent.url}/messages", params={"page_size": 1000})["items"]
        assert set(messages) <= {message["content"] for message in said}
        for _, version in versions:
            agent.call("restore_file", path="as it was", version=version)
            assert version_of((agent.root / "as it was").read_bytes()) == version


def test_a_large_file_can_still_be_had_by_the_version_that_it_had(store, agent, backup, restored):
    content = os.urandom(1 << 20) * 9
    version = agent.raw("PUT", "video.bin", content=content).json()["version"]
    history = agent.call("file_history")["changes"]
    take_backup(store, backup)
    agent = again(agent, http := restored())
    assert run_doctor(http.app.state.store)["findings"] == []
    assert agent.call("file_history")["changes"] == history
    agent.write("video.bin", "overwritten")
    agent.call("restore_file", path="video.bin", version=version)
    assert (agent.root / "video.bin").read_bytes() == content


def test_adopted_folders_come_back_inside_the_data_directory(
    store, owner, backup, restored, target, tmp_path
):
    agents = []
    for place in ("one", "two"):
        (folder := tmp_path / place / "smith").mkdir(parents=True)
        (folder / "a.txt").write_text(place)
        case = create_case(store, ensure_user(store, "owner"), place, adopt=folder)
        agents.append(owner.session(case_id=case["id"]))
    with pytest.raises(CarrelError, match="being backed up"):
        take_backup(store, folder / "backup")
    assert len(set(take_backup(store, backup)["adopted"].values())) == 2
    http = restored()
    assert [again(agent, http).read("a.txt") for agent in agents] == ["one", "two"]
    assert {again(agent, http).root.parent for agent in agents} == {target.data_dir / "workspaces"}


def test_pipes_and_drafts_are_left_out_and_what_cannot_be_read_is_named(store, owner, backup, monkeypatch):
    agent, lost = owner.session(), owner.session()
    shutil.rmtree(lost.root)
    os.mkfifo(agent.root / "pipe")
    for name in (disk.temporary_name(), "denied.txt", "fine.txt"):
        (agent.root / name).write_text("text")
    open_file = Entry.open_file

    def deny(entry):
        if entry.name == "denied.txt":
            raise PermissionError(errno.EACCES, "Permission denied")
        return open_file(entry)

    monkeypatch.setattr(Entry, "open_file", deny)
    manifest = take_backup(store, backup)
    assert manifest["files"] == 1
    assert [each["path"] for each in manifest["skipped"]] == [f"workspaces/{agent.root.name}/pipe"]
    failed = {each["path"] for each in manifest["failed"]}
    assert failed == {f"workspaces/{agent.root.name}/denied.txt", f"workspaces/{lost.root.name}"}


def test_a_backup_replaces_nothing_and_one_that_fails_leaves_nothing(store, agent, backup, monkeypatch):
    with pytest.raises(CarrelError, match="being backed up"):
        take_backup(store, store.data.root / "backup")
    take_backup(store, backup)
    before = snapshot(backup.parent)
    with pytest.raises(CarrelError, match="already_exists"):
        take_backup(store, backup)

    def full(fd):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(disk.Draft, "sync", full)
    with pytest.raises(OSError, match="No space"):
        take_backup(store, backup.with_name("second"))
    assert snapshot(backup.parent) == before


@into_both
def test_restoring_over_files_or_rows_is_refused(store, agent, backup, target):
    take_backup(store, backup)
    target.data_dir.mkdir()
    (target.data_dir / "thesis.txt").write_text("the only copy")
    with pytest.raises(CarrelError, match=r"already_exists.*thesis"):
        restore_backup(target, backup)
    assert snapshot(target.data_dir) == {"thesis.txt": b"the only copy"}
    (target.data_dir / "thesis.txt").unlink()
    with Store(target) as used:
        ensure_user(used, "member")
        rows = rows_of(used)
        with pytest.raises(CarrelError, match=r"already_exists.*users"):
            restore_backup(target, backup)
        assert (rows_of(used), snapshot(used.data.workspaces)) == (rows, {})


def test_a_damaged_backup_restores_nothing_and_a_sound_one_can_follow(store, agent, backup, target):
    agent.write("é.txt", "a" * 100)
    agent.write("b.txt", "b" * 100)
    (agent.root / "final").mkdir(0o500)
    take_backup(store, backup)
    sound = (backup / layout.ARCHIVE).read_bytes()
    with tarfile.open(backup / layout.ARCHIVE) as archive:
        between_members = archive.getmember("backup.json").offset
    for damaged in (
        sound[:between_members],
        sound[:-10],
        sound.replace(b"b" * 100, b"c" * 100),
        sound.replace(b'"table":"users"', b'"table":"usurs"'),
        sound.replace(b"path=data/workspaces", b"path=data/workspices"),
    ):
        with pytest.raises(CarrelError, match="damaged"):
            restore_stream(target, io.BytesIO(damaged))
        left = {path.name for path in target.data_dir.rglob("*") if path.parent.name != "locks"}
        assert {name for name in left if not name.startswith("carrel.db")} <= EMPTY_FOLDERS
    assert restore_backup(target, backup / layout.ARCHIVE)["files"] == 2


@pytest.mark.parametrize(("number", "revision"), [(3, "0016"), (2, "9999")])
def test_a_later_release_s_backup_is_refused(target, number, revision):
    later = b"".join(container_bytes(Kind("backup", number), [], {"revision": revision}))
    with pytest.raises(CarrelError, match="later release"):
        restore_stream(target, io.BytesIO(later))
    assert not target.data_dir.exists()


def test_no_member_makes_a_restore_write_or_remove_outside(store, target, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/kept").write_text("kept")
    stream = io.BytesIO()
    write_backup(store, stream.write)
    stream.seek(0)
    about = ContainerReader(stream, layout.BACKUP).about
    link = Member("data/workspaces/link", "symlink", target=str(tmp_path / "outside"))
    for member in (
        Member("data/workspaces/link/a"),
        Member("data/carrel.db"),
        json_member("withdrawn/1.json", ["workspaces/link/kept", "../outside/kept"]),
    ):
        hostile = b"".join(container_bytes(layout.BACKUP, [link, member], about))
        with pytest.raises(CarrelError, match="leads out"):
            restore_stream(target, io.BytesIO(hostile))
        assert snapshot(tmp_path / "outside") == {"kept": b"kept"}


@pytest.mark.parametrize("name", ["contents.bin", "index.jsonl", "database.db", "backup.json"])
def test_a_damaged_backup_of_an_earlier_release_restores_nothing(target, tmp_path, name):
    shutil.unpack_archive(Path(__file__).parents[1] / "releases/0.4.0.tar.gz", tmp_path / "released")
    part = tmp_path / "released/backup" / name
    part.write_bytes(part.read_bytes()[:-10])
    with pytest.raises(CarrelError, match="damaged"):
        restore_backup(target, part.parent)
    assert not list(target.data_dir.glob("workspaces/*"))


def test_a_half_restored_directory_is_not_served(store, agent, backup, target):
    agent.write("a.txt", "text")
    take_backup(store, backup)
    refusals = []

    def look(done, total):
        with Store(target) as other, pytest.raises(CarrelError, match="cut off") as refusal:
            check_volume(other)
        refusals.append(refusal)

    restore_backup(target, backup, look)
    with Store(target) as finished:
        assert refusals
        assert not restore_marker(finished).exists()


def test_the_commands_report_and_exit_as_documented(carrel, agent, backup, tmp_path):
    agent.write("a.txt", "12345")
    taken = carrel("backup", backup, "--json")
    assert (taken.returncode, json.loads(taken.stdout)["bytes"]) == (0, 5)
    refused = carrel("restore", backup, "--json")
    assert (refused.returncode, json.loads(refused.stdout)["code"]) == (1, "already_exists")
    assert "not a finished backup" in carrel("restore", tmp_path).stderr
    shutil.rmtree(agent.root)
    partial = carrel("backup", backup.with_name("partial"))
    assert partial.returncode == 1
    assert "folder is missing" in partial.stderr


@pytest.mark.settings(lock_seconds=0.2)
def test_a_workspace_that_stays_locked_is_named_and_the_backup_goes_on(store, owner, carrel, tmp_path):
    locked, free = owner.session(), owner.session()
    locked.write("a.txt", "locked")
    free.write("b.txt", "free")
    with store.lock(locked.session["workspace_id"]):
        done = carrel("backup", tmp_path / "backup")
    assert (done.returncode, locked.session["workspace_id"] in done.stdout + done.stderr) == (1, True)
    held = (tmp_path / "backup/backup.tar").read_bytes()
    assert (b"locked" in held, b"free" in held) == (True, True)
