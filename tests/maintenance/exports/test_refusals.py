"""An export that is cut off, altered, newer or too large is refused, and leaves nothing."""

import hashlib
import io
import json
import os
import random

import pytest
import zstandard

from carrel.accounts.tokens import Caller
from carrel.accounts.users import get_user
from carrel.container import Member
from carrel.errors import CarrelError
from carrel.maintenance.cleanup import clean_up
from carrel.maintenance.exports import hidden_rows
from carrel.maintenance.exports.importer import IncomingExport, import_export
from carrel.store import Store
from carrel.workspaces import new_workspace
from tests.support.api import Agent
from tests.support.exports import Unpacked, all_that_is_stored, export, imported, try_import
from tests.support.history import checkpoint, last_change, try_undo

CHANGES = "history/changes.jsonl"
CONTENT = "history/content.jsonl"
CHECKPOINTS = "history/checkpoints.jsonl"


@pytest.fixture
def data(agent):
    agent.api.ok("POST", f"{agent.url}/messages", {"role": "user", "content": "x", "external_id": "1"})
    agent.write("d/a.txt", "first")
    checkpoint(agent)
    agent.write("d/a.txt", "second")
    return export(agent)


def digest_of(content):
    return hashlib.sha256(content).hexdigest()[:32]


def with_fields(part, **fields):
    def alter(unpacked):
        *others, last = unpacked.records(part)
        unpacked.write_records(part, [*others, last | fields])

    return alter


def with_member(member, *, declared=True):
    def alter(unpacked):
        unpacked.members["added"] = member
        if declared:
            unpacked.about["sizes"]["files"] += 1

    return alter


def add_content(unpacked, content, **fields):
    stored = unpacked.read("history/content.bin")
    record = {"digest": digest_of(content), "start": len(stored), "size": len(content), **fields}
    unpacked.write("history/content.bin", stored + content)
    unpacked.write_records(CONTENT, [*unpacked.records(CONTENT), record])
    return record["digest"]


def with_manifest(*row):
    def alter(unpacked):
        manifest = add_content(unpacked, json.dumps([2, [row], []]).encode())
        with_fields(CHECKPOINTS, manifest=manifest)(unpacked)

    return alter


def doubled(part):
    return lambda unpacked: unpacked.write_records(part, unpacked.records(part) * 2)


def with_doubling_parts(unpacked):
    digests = [add_content(unpacked, b"")]
    for number in range(60):
        digests.append(
            add_content(unpacked, b"", digest=f"{number:032x}", parts=[digests[-1]] * 2, appends=99 - number)
        )


ALTERATIONS = {
    "a later format": lambda unpacked: unpacked.about.update(format=2),
    "a backup": lambda unpacked: unpacked.about.update(kind="backup"),
    "no sizes": lambda unpacked: unpacked.about.pop("sizes"),
    "more bytes than declared": lambda unpacked: unpacked.about["sizes"].update(bytes=1),
    "more history than declared": lambda unpacked: unpacked.about["sizes"]["parts"].update({CHANGES: 1}),
    "more files than declared": with_member(Member("files/b"), declared=False),
    "a missing file": lambda unpacked: unpacked.members.pop("files/d/a.txt"),
    "a missing part": lambda unpacked: unpacked.members.pop(CHANGES),
    "a file twice": with_member(Member("files/d/a.txt")),
    "a file in a file": with_member(Member("files/d/a.txt/b")),
    "a file beside the files": with_member(Member("other/b")),
    "a hidden name": with_member(Member("files/.carrel-tmp-0123456789abcdef")),
    "an absolute link": with_member(Member("files/l", "symlink", target="/nowhere")),
    "a link that climbs": with_member(Member("files/d/l", "symlink", target="../..")),
    "a change that climbs": with_fields(CHANGES, path="../a"),
    "a change from an absolute path": with_fields(CHANGES, source="/a"),
    "a change in another workspace": with_fields(CHANGES, workspace_id="ws_1_a"),
    "a change that reverses itself": with_fields(CHANGES, reverses=[10**6]),
    "half a move": with_fields(CHANGES, move="moved"),
    "a mode that runs as the owner": with_fields(CHANGES, after={"kind": "file", "mode": 0o4755}),
    "an author with a NUL": with_fields(CHANGES, author="a\0"),
    "changes twice": doubled(CHANGES),
    "a wrong digest": with_fields(CONTENT, digest="0" * 32),
    "content in another's pack": with_fields(CONTENT, pack="../ws_1_a/pack"),
    "content beyond its bytes": with_fields(CONTENT, size=10**6),
    "a missing part of content": with_fields(CONTENT, parts=["0" * 32]),
    "content that is its own part": with_fields(CONTENT, digest="0" * 32, parts=["0" * 32]),
    "content that is not compressed": with_fields(CONTENT, zstd=True),
    "content of no stated size": lambda unpacked: add_content(
        unpacked, zstandard.ZstdCompressor(write_content_size=False).compress(bytes(10**6)), zstd=True
    ),
    "a checkpoint without its paths": with_fields(CHECKPOINTS, manifest="0" * 32),
    "a checkpoint that climbs": with_manifest("../a", "directory", None, 0, 0o755, None, []),
    "a checkpoint of nonsense": with_manifest("a", "file", 7),
    "an inventory that climbs": lambda unpacked: unpacked.write_records(
        "history/inventory.jsonl", [{"path": "..", "state": {"kind": "directory"}}]
    ),
    "a message of another session": with_fields("messages.jsonl", session="session_1_a"),
    "a message that is no JSON": with_fields("messages.jsonl", content=float("nan")),
    "messages twice": doubled("messages.jsonl"),
    "sessions twice": doubled("sessions.jsonl"),
    "a session that cannot be stored": with_fields("sessions.jsonl", extra={"a": "\ud800"}),
    "a part that is no JSON": lambda unpacked: unpacked.write("sessions.jsonl", b"\xff\n"),
}


def test_an_altered_export_is_refused_though_its_checksum_is_right(data, owner, store):
    imported(owner, Unpacked(data).packed())
    before = all_that_is_stored(store)
    for name, alter in ALTERATIONS.items():
        unpacked = Unpacked(data)
        alter(unpacked)
        assert try_import(owner, unpacked.packed()).json().get("code") == "invalid_argument", name
        assert all_that_is_stored(store) == before, name


def test_a_cut_off_or_damaged_export_is_refused(data, owner, store):
    before = all_that_is_stored(store)
    places = [0, len(data) - 1, *random.Random(3).sample(range(len(data)), 15)]
    for place in places:
        flipped = data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]
        for spoilt in (data[:place], flipped):
            assert try_import(owner, spoilt).status_code == 422, place
    assert all_that_is_stored(store) == before


@pytest.mark.settings(max_workspace_bytes=1000, history_bytes=100_000)
def test_a_few_parts_cannot_stand_for_endless_work(data, owner):
    unpacked = Unpacked(data)
    with_doubling_parts(unpacked)
    assert try_import(owner, unpacked.packed()).json()["code"] == "too_large"


@pytest.mark.settings(max_workspace_bytes=10_000)
def test_a_version_that_understates_its_size_is_not_brought_back_past_the_quota(agent, owner):
    agent.write("a", "small")
    agent.call("delete_file", path="a")
    unpacked = Unpacked(export(agent))
    zeros = bytes(6000)
    start = add_content(unpacked, zstandard.compress(zeros), digest=digest_of(zeros), zstd=True)
    doubled = add_content(unpacked, b"", digest=digest_of(zeros * 2), parts=[start, start], appends=1)
    with_fields(CHANGES, before={"kind": "file", "digest": doubled, "size": 5})(unpacked)
    twin = Agent(owner, imported(owner, unpacked.packed()))
    url = f"{twin.workspace}/history/{last_change(twin)}/undo"
    assert owner.request("POST", url, json={"force": True}).json().get("code") == "quota_exceeded"


@pytest.mark.settings(max_workspace_files=100)
def test_a_small_checkpoint_cannot_fill_the_memory(data, owner):
    unpacked = Unpacked(data)
    lists = b"[2,[" + b"[]," * 300_000 + b"[]],[]]"
    manifest = add_content(unpacked, zstandard.compress(lists), digest=digest_of(lists), zstd=True)
    with_fields(CHECKPOINTS, manifest=manifest)(unpacked)
    assert "more paths" in try_import(owner, unpacked.packed()).json()["detail"]


def test_history_brings_back_no_link_that_leads_out(agent, owner):
    agent.write("a", "../outside")
    agent.call("delete_file", path="a")
    unpacked = Unpacked(export(agent))
    with_fields(CHANGES, before={"kind": "symlink", "digest": digest_of(b"../outside")})(unpacked)
    twin = Agent(owner, imported(owner, unpacked.packed()))
    try_undo(twin, last_change(twin), force=True)
    assert not os.path.lexists(twin.root / "a")


@pytest.mark.parametrize("limit", ["max_workspace_bytes", "history_bytes"])
def test_an_import_past_the_quota_is_refused_by_its_header(data, store, limit):
    caller = Caller(get_user(store, "owner"))
    store.settings = store.settings.model_copy(update={limit: 5})
    with IncomingExport(store, caller) as incoming, pytest.raises(CarrelError) as refusal:
        incoming.write(data[:2048])
    assert refusal.value.code == "quota_exceeded"


def test_messages_past_their_quota_are_refused(data, owner, store):
    before = all_that_is_stored(store)
    store.settings = store.settings.model_copy(update={"max_message_bytes": 100})
    assert try_import(owner, data).json()["code"] == "quota_exceeded"
    assert all_that_is_stored(store) == before


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("module", "step"), [(hidden_rows, "begin"), (new_workspace, "move_into_place"), (hidden_rows, "reveal")]
)
def test_the_clean_up_deletes_what_a_killed_import_left(data, store, module, step):
    caller = Caller(get_user(store, "owner"))
    clean_up(store)
    before = all_that_is_stored(store)
    child = os.fork()
    if child == 0:
        try:
            setattr(module, step, lambda *arguments: os._exit(9))
            import_export(Store(store.settings), caller, io.BytesIO(data))
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    assert all_that_is_stored(store) != before
    clean_up(store)
    assert all_that_is_stored(store) == before
