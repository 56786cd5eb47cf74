"""Two names that only look alike are two files. A call for one never replaces or deletes the other."""

import pytest

from tests.support.api import snapshot

HYPHEN, DASH = "Smith - reply.txt", "Smith \u2013 reply.txt"
PAIRS = [
    (HYPHEN, DASH),
    (DASH, HYPHEN),
    ("Tenant\u2019s.txt", "Tenant's.txt"),
    ("a\u00a0b.txt", "a b.txt"),
    ("\u200ereport.txt", "report.txt"),
    ("a \u2013 b/x.txt", "a - b/x.txt"),
]
COMPOSED, DECOMPOSED = "K\u00fcndigung \u2013 1.txt", "Ku\u0308ndigung \u2013 1.txt"


def files(agent):
    return {path: content for path, content in snapshot(agent.root).items() if content is not None}


def upload(agent, path, content):
    return agent.raw("PUT", path, content=content)


def upload_in_pieces(agent, path, content):
    return agent.raw("PUT", path, content=iter([content]))


def upload_by_link(agent, path, content):
    link = agent.api.ok("POST", f"{agent.workspace}/links", {"path": path, "method": "PUT"})
    return agent.api.http.put(link["url"], content=content)


@pytest.fixture
def both(agent):
    (agent.root / DASH).write_text("dash")
    upload(agent, HYPHEN, b"hyphen")


@pytest.mark.parametrize("send", [upload, upload_in_pieces, upload_by_link])
@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_two_uploads_are_two_files(agent, send, first, second):
    assert send(agent, first, b"first").status_code == 201
    assert send(agent, second, b"second").status_code == 201
    assert files(agent) == {first: b"first", second: b"second"}
    assert (agent.read(first), agent.read(second)) == ("first", "second")


def test_a_third_spelling_is_a_third_file(agent, both):
    assert upload(agent, "Smith \u2014 reply.txt", b"long dash").status_code == 201
    assert len(files(agent)) == 3


@pytest.mark.parametrize("send", [upload, upload_in_pieces, upload_by_link])
def test_normal_forms_are_one_name_also_beside_a_lookalike(agent, send):
    send(agent, DECOMPOSED, b"old")
    send(agent, "K\u00fcndigung - 1.txt", b"other")
    assert send(agent, COMPOSED, b"new").status_code == 200
    assert files(agent) == {DECOMPOSED: b"new", "K\u00fcndigung - 1.txt": b"other"}
    assert agent.read(COMPOSED) == "new"


def test_staged_files_keep_their_spellings(owner):
    names = [HYPHEN, DASH, COMPOSED, DECOMPOSED]
    staged = [owner.ok("POST", "/v1/uploads", params={"name": name}, content=b"x")["id"] for name in names]
    landed = owner.session(default_files=staged).session["files"]
    assert landed == [HYPHEN, DASH, COMPOSED, "Ku\u0308ndigung \u2013 1 (2).txt"]


@pytest.mark.parametrize("tool", ["move_file", "copy_file"])
@pytest.mark.parametrize(("there", "typed"), PAIRS)
def test_overwrite_replaces_no_other_spelling(agent, tool, there, typed):
    upload(agent, there, b"kept")
    agent.write("new.txt", "new")
    problem = agent.refused(tool, source="new.txt", destination=typed, overwrite=True)
    assert (problem["code"], problem["similar_paths"]) == ("already_exists", [there])
    agent.call(tool, source="new.txt", destination=there, overwrite=True)
    assert agent.read(there) == "new"


@pytest.mark.parametrize("tool", ["move_file", "copy_file"])
@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_names_that_are_brought_along_keep_their_spelling(agent, tool, first, second):
    (agent.root / "Client\u2019s").mkdir()
    upload(agent, first, b"first")
    upload(agent, second, b"second")
    for path in (first, second):
        agent.call(tool, source=path, destination=f"Client's/{path}", overwrite=True)
    arrived = snapshot(agent.root / "Client\u2019s")
    assert (arrived[first], arrived[second]) == (b"first", b"second")


def test_plain_typing_writes_and_deletes_a_typographic_name(agent):
    stored, typed = "Tenant\u2019s \u2013 reply.txt", "Tenant's \u2013 reply.txt"
    upload(agent, stored, b"old")
    assert agent.write(typed, "new")["path"] == stored
    assert agent.call("delete_file", path=typed)["path"] == stored


def test_typographic_typing_neither_replaces_nor_deletes_another_spelling(agent):
    version = agent.write(HYPHEN, "kept")["version"]
    written = agent.refused("write_file", path=DASH, content="other")
    deleted = agent.refused("delete_file", path=DASH)
    assert (written["code"], written["similar_paths"]) == ("already_exists", [HYPHEN])
    assert (deleted["code"], deleted["similar_paths"]) == ("not_found", [HYPHEN])
    assert agent.write(DASH, "read first", expected_version=version)["path"] == HYPHEN


def test_a_repeated_delete_spares_the_lookalike(agent, both):
    agent.call("delete_file", path=HYPHEN)
    assert agent.refused("delete_file", path=HYPHEN)["similar_paths"] == [DASH]
    assert agent.refused("move_file", source=HYPHEN, destination="b.txt")["code"] == "not_found"
    assert agent.raw("DELETE", HYPHEN).status_code == 404
    assert files(agent) == {DASH: b"dash"}


@pytest.mark.parametrize("in_one_call", [False, True])
@pytest.mark.parametrize(
    "away",
    [{"action": "delete", "path": HYPHEN}, {"action": "move", "source": HYPHEN, "destination": "old.txt"}],
)
def test_a_file_that_is_written_again_spares_the_lookalike(agent, both, away, in_one_call):
    if in_one_call:
        agent.call("change_files", changes=[away, {"action": "write", "path": HYPHEN, "content": "again"}])
    else:
        agent.call("change_files", changes=[away])
        agent.write(HYPHEN, "again")
    assert (agent.read(HYPHEN), agent.read(DASH)) == ("again", "dash")


def test_a_respelled_file_still_answers_to_its_plain_name(agent):
    agent.write(HYPHEN, "one")
    agent.call("move_file", source=HYPHEN, destination=DASH)
    assert agent.write(HYPHEN, "two")["path"] == DASH
