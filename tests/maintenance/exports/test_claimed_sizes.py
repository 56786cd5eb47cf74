"""Whatever sizes an export claims, what is really stored stays within the limits."""

import os

import pytest

from carrel.container import Member
from tests.maintenance.exports.test_refusals import CHANGES, add_content, digest_of, with_fields
from tests.support.api import Agent
from tests.support.exports import Unpacked, all_that_is_stored, export, imported, try_import
from tests.support.history import last_change, try_undo

pytestmark = pytest.mark.settings(max_workspace_bytes=10_000, history_bytes=20_000)
LARGE = "x" * 6000


def test_a_version_whose_content_arrives_after_the_import_counts_with_its_true_size(agent, owner):
    agent.write("a", "small")
    agent.call("delete_file", path="a")
    unpacked = Unpacked(export(agent))
    digest = digest_of(LARGE.encode())
    with_fields(CHANGES, before={"kind": "file", "digest": digest, "version": "claimed", "size": 5})(unpacked)
    twin = Agent(owner, imported(owner, unpacked.packed()))
    deletion = last_change(twin)
    twin.write("b", LARGE)
    before = os.listdir(twin.root)

    assert try_undo(twin, deletion, force=True).json().get("code") == "quota_exceeded"
    assert twin.post("restore_file", path="c", version="claimed").json().get("code") == "quota_exceeded"
    assert os.listdir(twin.root) == before

    twin.call("delete_file", path="b")
    try_undo(twin, deletion, force=True)
    assert (twin.root / "a").read_text() == LARGE


def test_a_file_that_only_history_has_frees_no_room(agent, owner):
    agent.write("b", LARGE)
    agent.write("a", "small")
    unpacked = Unpacked(export(agent))
    with_fields(CHANGES, after={"kind": "file", "digest": "0" * 32, "size": 10**9})(unpacked)
    twin = Agent(owner, imported(owner, unpacked.packed()))
    twin.write("a", "other")
    assert twin.post("write_file", path="c", content=LARGE).json().get("code") == "quota_exceeded"


def test_content_that_no_header_declares_counts_towards_the_limit_of_history(agent, owner, store):
    agent.write("a", "small")
    data = export(agent)
    before = all_that_is_stored(store)

    with_links = Unpacked(data)
    for number in range(50):
        target = "/".join(digest_of(b"%d %d" % (number, part)) for part in range(30))
        with_links.members[f"link {number}"] = Member(f"files/{number}", "symlink", target=target)
        with_links.about["sizes"]["files"] += 1
    with_parts = Unpacked(data)
    empty = add_content(with_parts, b"")
    add_content(with_parts, b"y", parts=[empty] * 1500)

    for unpacked in (with_links, with_parts):
        assert try_import(owner, unpacked.packed()).json().get("code") == "quota_exceeded"
        assert all_that_is_stored(store) == before
