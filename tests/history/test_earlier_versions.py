"""History that follows renames, and the past read in place."""

import io
import os
import zipfile

import pytest

from tests.documents.samples import docx, run
from tests.support.api import snapshot
from tests.support.history import checkpoint, numbered, roll_back, stored_bytes

LARGE = 9 << 20


def lines_of(agent, path):
    changes = agent.call("file_history", path=path)["changes"]
    assert agent.api.ok("GET", f"{agent.workspace}/history", params={"path": path})["items"] == changes
    return [(each["action"], each["path"], each.get("source") or each.get("destination")) for each in changes]


def test_a_files_history_follows_its_renames_and_its_folders_moves(agent):
    agent.write("d/a.txt", "another file")
    agent.call("move_file", source="d/a.txt", destination="elsewhere.txt")
    first = agent.write("d/a.txt", "one")["version"]
    agent.call("move_file", source="d/a.txt", destination="d/b.txt")
    agent.write("d/a.txt", "a namesake")
    agent.call("move_file", source="d", destination="e")
    agent.write("e/b.txt", "two")
    agent.write("e/late.txt", "came after the move")
    assert lines_of(agent, "e/b.txt") == [
        ("write", "e/b.txt", None),
        ("move", "e/b.txt", "d/b.txt"),
        ("move", "d/b.txt", "d/a.txt"),
        ("write", "d/a.txt", None),
    ]
    assert lines_of(agent, "d/b.txt")[0] == ("move", "d/b.txt", "e/b.txt")
    assert lines_of(agent, "e/late.txt") == [("write", "e/late.txt", None)]
    assert lines_of(agent, "e/never.txt") == []
    agent.call("restore_file", path="e/b.txt", version=first)
    assert (agent.read("e/b.txt"), (agent.root / "d").exists()) == ("one", False)


def test_a_file_that_another_program_made_shows_its_folders_move(agent):
    (agent.root / "d").mkdir()
    (agent.root / "d/a.txt").write_text("x")
    agent.call("move_file", source="d", destination="e")
    assert lines_of(agent, "e/a.txt") == [("move", "e/a.txt", "d/a.txt")]


def test_a_file_that_is_saved_by_rename_keeps_its_earlier_versions(agent):
    first = agent.write("a.txt", "one")["version"]
    agent.write("a.tmp", "two")
    agent.call("move_file", source="a.tmp", destination="a.txt", overwrite=True)
    assert agent.call("read_file", path="a.txt", version=first)["content"] == "one"


@pytest.mark.parametrize("lines", [3, 900_000])
def test_an_earlier_version_is_read_in_place(agent, lines):
    text = numbered(lines)
    version = agent.raw("PUT", "a.txt", content=text.encode()).json()["version"]
    agent.call("move_file", source="a.txt", destination="b.txt")
    other = agent.write("other.txt", "other")["version"]
    for _ in ("while the file still has it", "and when it is replaced"):
        before = snapshot(agent.root)
        page = agent.call("read_file", path="b.txt", version=version, limit=2)
        rest = agent.call("read_file", path="b.txt", version=version, cursor=page["next_cursor"], limit=1)
        assert (page["content"] + rest["content"], page["version"]) == (numbered(3), version)
        whole = agent.raw("GET", "b.txt", params={"version": version})
        assert (whole.text, whole.headers["etag"]) == (text, f'"{version}"')
        part = agent.raw("GET", "b.txt", params={"version": version}, headers={"Range": "bytes=-9"})
        assert (part.status_code, part.text) == (206, text[-9:])
        assert snapshot(agent.root) == before
        agent.write("b.txt", "new")
    for wrong in (other, "0" * 32, "../\0"):
        assert agent.refused("read_file", path="b.txt", version=wrong)["code"] == "not_found"


def test_a_deleted_documents_version_is_read_as_text(agent):
    version = agent.raw("PUT", "a.docx", content=docx(f"<w:p>{run('Rent is due.')}</w:p>")).json()["version"]
    agent.call("delete_file", path="a.docx")
    assert "Rent is due." in agent.call("read_file", path="a.docx", version=version)["content"]


def test_a_checkpoint_is_read_listed_and_zipped_in_place(agent):
    large = os.urandom(LARGE)
    agent.raw("PUT", "d/large", content=large)
    agent.write("d/a.txt", "then")
    (agent.root / "d/out").symlink_to("/etc/passwd")
    then = {"checkpoint": checkpoint(agent)}
    agent.call("delete_file", path="d", recursive=True)
    agent.write("new.txt", "now")
    assert agent.raw("GET", "d/large", params=then).content == large
    listed = agent.raw("GET", "d", params=then).json()["entries"]
    assert [(each["path"], each["size"]) for each in listed] == [
        ("d/a.txt", 4),
        ("d/large", LARGE),
        ("d/out", 0),
    ]
    assert [agent.raw("GET", path, params=then).status_code for path in ("new.txt", "d/out")] == [404, 415]
    zipped = agent.api.request("GET", f"{agent.workspace}/archive", params=then)
    with zipfile.ZipFile(io.BytesIO(zipped.content)) as archive:
        assert archive.namelist() == ["Notes/", "d/", "d/a.txt", "d/large"]
        assert (archive.read("d/a.txt"), archive.read("d/large")) == (b"then", large)
    assert agent.api.request("GET", f"{agent.workspace}/archive?checkpoint=nope").status_code == 404


def test_a_large_file_equals_its_checkpoint_once_restored_and_is_kept_once(agent, store):
    agent.raw("PUT", "large", content=os.urandom(LARGE))
    mark = checkpoint(agent)
    for _ in range(3):
        agent.write("large", "small")
        roll_back(agent, mark)
        assert agent.api.ok("GET", f"{agent.workspace}/checkpoints/{mark}/diff")["items"] == []
        assert roll_back(agent, mark)["changes"] == 0
    assert stored_bytes(store) < 1.02 * LARGE


def test_damaged_content_is_never_served_or_restored(agent, store, workspace):
    version = agent.raw("PUT", "a", content=os.urandom(900_000)).json()["version"]
    agent.write("a", "new")
    (pack,) = (store.data.history / workspace.id).iterdir()
    with pack.open("r+b") as file:
        file.write(b"rot")
    assert agent.raw("GET", "a", params={"version": version}).status_code == 404
    assert agent.refused("restore_file", path="a")["code"] == "not_found"
