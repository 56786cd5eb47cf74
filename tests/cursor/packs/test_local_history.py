"""Which of a project's local history goes into a pack."""

import json

import pytest

from carrel import cursor
from tests.cursor.packs.machines import Machine
from tests.cursor.stores import id_of


def call(machine, chat_id, tool, path, **fields):
    stored = {"name": tool, "rawArgs": json.dumps({"path": path}), "status": "completed"} | fields
    machine.add_message(chat_id, id_of(tool + path), {"type": 2, "text": "", "toolFormerData": stored})


def artifacts(machine, chat_id):
    return sorted(each["path"] for each in machine.read(chat_id, data_dir=machine.data_dir)["artifacts"])


@pytest.mark.parametrize(
    ("folder", "uri", "absolute"),
    [
        ("/work/app", None, "/work/app/lib/b.py"),
        ("C:\\My App", "file:///c%3A/My%20App", "C:\\My App\\lib\\b.py"),
        ("/srv/app", "vscode-remote://ssh-remote%2Bhost/srv/app", "/srv/app/lib/b.py"),
    ],
)
def test_only_the_history_of_the_files_that_a_chat_edited_travels(tmp_path, new, folder, uri, absolute):
    old = Machine(tmp_path / "old", "DD", folder, uri)
    blocks = {
        f"{old.app.uri}/applied%20%C3%A9.py": {"b": {"status": "accepted"}},
        f"{old.app.uri}/declined.py": [{"status": "rejected"}],
    }
    chat = old.app.chat("work", codeBlockData=blocks, originalFileStates={f"{old.app.uri}/patched.py": {}})
    edited = ["a.py", "applied é.py", "lib/b.py", "lib/c.py", "patched.py"]
    secrets = [".env", "deploy/id_ed25519", "tls/Server.PEM"]
    others = ["b.py", "declined.py", "diary.txt", "read.ini", "refused.py", "said.md"]
    for path in edited + secrets + others:
        old.app.snapshot(path, old.now + 2000, f"content of {path}".encode())
    for path in ("./a.py", absolute, "/elsewhere/diary.txt", *secrets):
        call(old, chat, "edit_file_v2", path)
    call(old, old.app.chat("helper", parent=chat, listed=False), "search_replace", "lib\\c.py")
    call(old, chat, "read_file", "read.ini")
    call(old, chat, "write", "refused.py", userDecision="rejected")
    old.say(chat, "Leave said.md alone.")

    report = old.pack(sessions=[chat])

    content = old.file.read_bytes()
    assert [path for path in secrets + others if f"content of {path}".encode() in content] == []
    (result,) = report["results"]
    assert (result["history"], result["history_left_out"]) == (edited, sorted(secrets + others))
    (problem,) = new.unpack(old.file)["problems"]
    assert (problem["code"], problem["detail"].endswith("(9).")) == ("not_packed", True)
    assert artifacts(new, chat) == edited
    assert artifacts(old, chat) == sorted(edited + secrets + others)


def test_a_moved_chat_takes_the_history_of_what_it_edited_in_its_former_folder(old):
    for destination in (old.space("/work/b"), old.space("/work/c/all.code-workspace", kind="workspace")):
        chat = old.app.chat(destination.path)
        old.app.snapshot("a.py", old.now + 2000, b"edited")
        call(old, chat, "edit_file", "/work/app/a.py")
        cursor.migrate(old.store, "move", destination.id, sessions=[chat], data_dir=old.data_dir)
        assert old.pack(sessions=[chat])["results"][0]["history"] == ["a.py"]
