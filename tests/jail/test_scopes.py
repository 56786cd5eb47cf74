"""Narrow tokens: how they are made, and what they reach of the files as they are now."""

import io
import json
import zipfile

import pytest

from carrel.search.pool import pool
from tests.mcp.wires import HELLO, Pipes
from tests.support.api import snapshot

FILES = ["documents/lease.txt", "drafts/reply.txt", "clients/acme/terms.txt"]
HIDDEN = ["clients/rival/terms.txt", "clients/fees.txt", "drafts2/reply.txt", "Notes/plan.md", "O’B.txt"]


def fill(agent, paths):
    for path in paths:
        (agent.root / path).parent.mkdir(parents=True, exist_ok=True)
        (agent.root / path).write_text(f"The rent in {path}\n")


@pytest.fixture
def narrow(agent):
    fill(agent, FILES + HIDDEN)
    return agent.with_token(read=["documents", "clients/acme"], write=["drafts", "out/final"])


def listed(agent, **arguments):
    return [entry["path"] for entry in agent.call("list_files", recursive=True, **arguments)["entries"]]


def test_a_token_is_listed_with_its_name_and_its_paths_as_the_workspace_spells_them(owner, agent):
    fill(agent, ["O’B/a.txt"])
    agent.with_token()
    agent.with_token(name="drafter", read=["./O'B/", "notes", "O’B"], write=["a\\b"])
    tokens = owner.ok("GET", f"{agent.url}/tokens")["items"]
    assert {token["name"]: (token["read"], token["write"], token["messages"]) for token in tokens} == {
        "drafter": (["O’B", "Notes"], ["a/b"], False),
        None: (None, None, True),
    }


def test_a_bad_scope_is_refused_and_makes_no_token(owner, agent):
    fill(agent, ["a/b.txt"])
    (agent.root / "out").symlink_to("../..")
    (agent.root / "alias").symlink_to("a")
    for options, code in [
        ({"read": ["a/../.."]}, "outside_workspace"),
        ({"write": ["/etc"]}, "outside_workspace"),
        ({"write": ["out/x"]}, "outside_workspace"),
        ({"write": ["alias"]}, "invalid_path"),
        ({"read": ["a/*"]}, "invalid_path"),
        ({"read": ["a\0"]}, "invalid_path"),
        ({"read": ["a/b.txt/c"]}, "not_a_directory"),
        ({"read": ["a\udcff"]}, "invalid_argument"),
        ({"read": [""]}, "invalid_argument"),
        ({"read": list(map(str, range(101)))}, "invalid_argument"),
        ({"read": ["x" * 200] * 100}, "invalid_argument"),
        ({"write": ["a"], "read_only": True}, "invalid_argument"),
    ]:
        problem = owner.request("POST", f"{agent.url}/tokens", content=json.dumps(options)).json()
        assert (problem["code"], problem["argument"]) == (code, next(iter(options))), options
    assert owner.ok("GET", f"{agent.url}/tokens")["total"] == 0


def test_messages_are_closed_to_a_narrow_token_unless_they_are_asked_for(agent):
    def statuses(**options):
        api, url = agent.with_token(**options).api, f"{agent.url}/messages"
        posted = api.request("POST", url, json={"role": "user", "content": "x"})
        return posted.status_code, api.request("GET", url).status_code

    assert statuses() == statuses(write=["a"], messages=True) == (201, 200)
    assert statuses(messages=False) == statuses(write=["a"]) == statuses(read=["a"]) == (403, 403)


def test_what_is_left_out_of_a_scope_follows_from_the_rest(agent):
    fill(agent, ["a/x", "b/x"])
    assert listed(writer := agent.with_token(write=["a"])) == ["Notes", "a", "a/x", "b", "b/x"]
    assert writer.refused("delete_file", path="b/x")["writable"] == ["a"]
    assert listed(reader := agent.with_token(read=["a/x"])) == ["a", "a/x"]
    assert reader.write("a/x", "new")["created"] is False
    assert reader.refused("write_file", path="a/y", content="")["code"] == "forbidden"
    assert agent.with_token(write=[]).refused("create_directory", path="c")["code"] == "forbidden"
    assert listed(agent.with_token(read=[])) == []


def test_listings_searches_zips_and_copies_hold_just_what_may_be_read(agent, narrow):
    (agent.root / "drafts/far").symlink_to("../clients/rival")
    assert listed(narrow, path="clients") == ["clients/acme", "clients/acme/terms.txt"]
    assert [match["path"] for match in narrow.call("search_files", pattern="rent")["matches"]] == sorted(
        FILES
    )
    agent.call("find_passages", query="rent")  # the index that they share now holds everything
    assert {each["path"] for each in narrow.call("find_passages", query="rent")["passages"]} == set(FILES)
    archive = zipfile.ZipFile(io.BytesIO(narrow.api.request("GET", f"{agent.workspace}/archive").content))
    assert {name for name in archive.namelist() if name[-1] != "/"} == set(FILES)
    narrow.call("copy_file", source="clients", destination="out/final/copy")
    assert set(snapshot(agent.root / "out/final/copy")) == {"acme", "acme/terms.txt"}


def test_the_searcher_processes_keep_to_the_scope(agent, narrow):
    (agent.root / "clients/acme/long.txt").write_text("nothing here\n" * 200_000)
    pool.start()
    try:
        assert pool.ready.wait(60)
        found = narrow.call("search_files", pattern="rent", output="files")["files"]
    finally:
        pool.stop()
    assert [each["path"] for each in found] == sorted(FILES)


def test_writing_elsewhere_is_forbidden_and_the_hint_says_where_it_may(agent, narrow):
    (agent.root / "drafts/lease").symlink_to("../documents/lease.txt")
    fine = {"action": "write", "path": "drafts/new.txt", "content": ""}
    for tool, arguments in [
        ("write_file", {"path": "drafts/lease", "content": ""}),
        ("write_file", {"path": "out", "content": ""}),
        ("edit_file", {"path": "documents/lease.txt", "old_text": "none", "new_text": ""}),
        ("delete_file", {"path": "clients", "recursive": True}),
        ("move_file", {"source": "documents/lease.txt", "destination": "drafts/mine.txt"}),
        ("move_file", {"source": "drafts/reply.txt", "destination": "reply.txt"}),
        ("copy_file", {"source": "drafts", "destination": "out"}),
        ("restore_file", {"path": "documents/lease.txt"}),
        ("change_files", {"changes": [fine, {"action": "mkdir", "path": "drafts2/x"}]}),
    ]:
        problem = narrow.refused(tool, **arguments)
        assert (problem["status"], problem["code"]) == (403, "forbidden"), arguments
        assert "'drafts', 'out/final'" in problem["hint"]
    assert narrow.read("drafts/lease") == "The rent in documents/lease.txt\n"


def test_a_hidden_file_gets_the_very_answer_that_a_missing_one_gets(owner, agent, narrow):
    bare = owner.session()
    fill(bare, FILES)
    without = bare.with_token(read=["documents", "clients/acme"], write=["drafts", "out/final"])
    for each in (agent, bare):
        (each.root / "drafts/link").symlink_to("../clients/fees.txt")
    (agent.root / "shortcut").symlink_to("drafts")
    paths = [
        "clients/fees.txt",
        "clients/fees.txt/x",
        "clients/fee.txt",
        "/drafts2",
        "O'B.txt",
        "notes/plan.md",
    ]
    for path in [*paths, "drafts/link", "drafts/link/x", "shortcut/reply.txt"]:
        for tool, arguments in [
            ("read_file", {"path": path}),
            ("list_files", {"path": path}),
            ("write_file", {"path": path, "content": "", "mode": "create"}),
            ("copy_file", {"source": f"{path}/.", "destination": "documents/x"}),
        ]:
            assert narrow.post(tool, **arguments).json() == without.post(tool, **arguments).json()


def test_a_link_is_followed_within_the_scope_and_never_gives_its_text_away(agent, narrow):
    (agent.root / "drafts/final").symlink_to("../out/final")
    narrow.call("create_directory", path="out/final")
    assert narrow.write("drafts/final/new/a.txt", "x")["path"] == "out/final/new/a.txt"
    (agent.root / "drafts/link").symlink_to("../clients/fees.txt")
    narrow.call(
        "copy_file", source="drafts/link", destination="drafts/deeper/link"
    )  # it now points into drafts/
    for path in ("drafts/link", "drafts/deeper/link"):
        assert "fees" not in str(narrow.refused("read_file", path=path))
        assert "fees" not in str(narrow.refused("write_file", path=path, content=""))


@pytest.mark.settings(max_workspace_files=1)
def test_hidden_files_count_towards_the_quota(agent):
    agent.write("hidden.txt", "x")
    narrow = agent.with_token(read=["drafts"])
    assert narrow.refused("write_file", path="drafts/new.txt", content="x")["code"] == "quota_exceeded"


@pytest.mark.slow
def test_carrel_mcp_takes_a_scope(agent, env):
    fill(agent, FILES + HIDDEN)
    with Pipes(env, "--session", agent.id, "--read", "documents", "--write", "drafts") as pipes:
        instructions = pipes.result("initialize", **HELLO)["instructions"]
        assert "'drafts'" in instructions
        assert "Notes" not in instructions
        entries = pipes.call("list_files")["structuredContent"]["entries"]
        assert [entry["path"] for entry in entries] == ["documents", "drafts"]
        assert (
            pipes.call("delete_file", path="documents/lease.txt")["structuredContent"]["code"] == "forbidden"
        )
        assert pipes.result("resources/list")["resources"] == []
