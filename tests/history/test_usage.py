"""What a workspace's files and history take up."""

import os

import pytest


@pytest.mark.settings(max_workspace_bytes=50_000, max_workspace_files=7)
def test_usage_is_what_is_on_disk_and_what_history_keeps(agent):
    agent.raw("PUT", "a.bin", content=os.urandom(9000))
    agent.raw("PUT", "a.bin", content=b"123")
    (agent.root / "by another program").write_bytes(b"12345")
    usage = agent.api.ok("GET", agent.workspace)
    assert (usage["id"], usage["bytes"], usage["files"]) == (agent.session["workspace_id"], 8, 2)
    assert 9000 <= usage["history_bytes"] < 10_000
    assert (usage["limits"]["bytes"], usage["limits"]["files"]) == (50_000, 7)


def test_a_narrow_token_learns_nothing_of_what_it_may_not_read(agent):
    agent.write("open/a.txt", "1234")
    narrow = agent.with_token(read=["open"]).api
    before = narrow.ok("GET", agent.workspace)
    agent.write("secret.txt", "one")
    agent.write("secret.txt", "and two")
    assert narrow.ok("GET", agent.workspace) == before
    assert (before["bytes"], before["files"], before["history_bytes"]) == (4, 1, None)
