"""A small read that is answered on the event loop gives what the tool gives, and is never the one that waits."""

import os

import pytest

from carrel.change.recovery import intent_path
from carrel.jail import page_cache_reads
from carrel.tools.quick_reads import QuickReads
from carrel.workspaces.access import reach_session
from tests.mcp.wires import Posts
from tests.support.needs import missing

pytestmark = pytest.mark.sqlite

ROOM = 100_000


@pytest.fixture
def quickly(store, agent):
    """A quick read by a caller who has just read in a thread."""
    if not page_cache_reads.suits(str(agent.root)):
        missing("the tests' folder is not on a local disk under Linux")
    agent.write("a.txt", "one\ntwo\nthree\n")
    agent.read("a.txt")
    reads, token = QuickReads(store), agent.api.token
    reads.note_read(token, reach_session(store, token, agent.id))
    return lambda path, **more: reads.read(token, agent.id, {"path": path, **more}, ROOM)


def test_it_reads_the_lines_that_are_asked_for(quickly, agent):
    result = quickly("a.txt", offset=2, limit=1)
    assert (result["content"], result["start_line"], result["truncated"]) == ("two\n", 2, True)
    assert agent.call("read_file", path="a.txt", cursor=result["next_cursor"])["content"] == "three\n"


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"no line end",
        b"a\r\nb\r\n",
        b"a\rb\r",
        "é\n".encode() * 3000,
        b"x" * 60_000,
        b"\xef\xbb\xbfa",
        b"\xe9t\xe9",
    ],
    ids=range(8),
)
@pytest.mark.parametrize("arguments", [{}, {"offset": -1}, {"offset": 99}, {"limit": 0}, {"view": "outline"}])
def test_every_door_answers_a_callers_first_read_and_the_next_alike(agent, data, arguments):
    (agent.root / "Notes/a.md").write_bytes(data)
    interfaces = [
        lambda caller: caller.post("read_file", path="Notes/a.md", **arguments).text,
        lambda caller: (
            caller.post("read_file", {"Accept": "text/plain"}, path="Notes/a.md", **arguments).text
        ),
        lambda caller: Posts(caller).call("read_file", path="Notes/a.md", **arguments),
    ]
    for read in interfaces:
        caller = agent.with_token()
        assert read(caller) == read(caller)


def test_it_leaves_all_but_plain_paths_and_plain_files_to_the_tool(quickly, agent, tmp_path):
    (tmp_path / "outside.txt").write_text("secret")
    (agent.root / "out").symlink_to(tmp_path)
    (agent.root / "link.txt").symlink_to("a.txt")
    (agent.root / ".carrel-tmp-x").write_text("a draft")
    (agent.root / "large.txt").write_text("x" * 70_000)
    (agent.root / "mail.eml").write_text("Subject: a\n\nb")
    os.mkfifo(agent.root / "pipe")
    paths = ["out/outside.txt", "link.txt", ".carrel-tmp-x", "large.txt", "mail.eml", "pipe", "Notes", "none"]
    paths += [
        "./a.txt",
        "Notes/../a.txt",
        str(tmp_path / "outside.txt"),
        "../../../outside.txt",
        "a.txt\0",
        "",
    ]
    assert [path for path in paths if quickly(path)] == []
    assert quickly("a.txt")


def test_it_leaves_a_file_that_is_not_in_memory_to_the_tool(quickly, agent):
    with open(agent.root / "a.txt") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    assert quickly("a.txt") is None
    assert agent.read("a.txt") == quickly("a.txt")["content"]


def test_it_leaves_a_workspace_with_a_half_made_change_to_the_tool(quickly, store, agent):
    open(intent_path(store, agent.session["workspace_id"]), "x").close()
    assert quickly("a.txt") is None


def test_a_read_after_access_has_ended_is_refused(owner, agent):
    agent.write("a.txt", "x")
    narrow, whole = agent.with_token(read=["Notes"]), agent.with_token()
    assert [narrow.post("read_file", path="a.txt").status_code for _ in range(2)] == [404, 404]
    assert [whole.read("a.txt") for _ in range(2)] == ["x", "x"]
    for token in owner.ok("GET", f"{agent.url}/tokens")["items"]:
        owner.ok("DELETE", f"{agent.url}/tokens/{token['id']}")
    assert whole.post("read_file", path="a.txt").status_code == 401
