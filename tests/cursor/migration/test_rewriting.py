"""What a migration changes inside a chat's rows, and what it must not."""

import json

import pytest

from tests.cursor.stores import GLOBAL_LIST, uri_object

PLACES = {
    "posix": ("/work/é app", "file:///work/%C3%A9%20app"),
    "windows": ("C:\\My App", "file:///c%3A/My%20App"),
    "remote": ("/srv/app", "vscode-remote://ssh-remote%2Bhost/srv/app"),
    "nested": ("/work/é app/inner", "file:///work/%C3%A9%20app/inner"),
}


@pytest.mark.parametrize(("old", "new"), [(a, b) for a in PLACES for b in PLACES if a != b])
def test_paths_are_rewritten_in_the_spelling_of_the_destination(build, old, new):
    bench = build("C")
    source, target = (bench.space(path, uri=uri) for path, uri in (PLACES[old], PLACES[new]))
    chat = source.chat("one")
    bench.move(target.path, source=source.path)
    rows, expected = bench.rows_of(chat), uri_object(f"{target.uri}/src/main.py")
    found = json.loads(rows["bubbleId:<id>:z"])["context"]["files"][0]["uri"]
    assert found == expected
    arguments = json.loads(json.loads(rows["bubbleId:<id>:t"])["toolFormerData"]["rawArgs"])
    assert arguments["path"] == expected["fsPath"]
    assert bench.db.get(GLOBAL_LIST)["allComposers"][0]["workspaceIdentifier"] == target.identifier


def test_a_multi_root_workspace_is_named_by_its_file_and_leaves_paths_alone(scene):
    s = scene("CCC")
    target = s.bench.space("/work/all.code-workspace", kind="workspace")
    rows = s.bench.rows_of(s.chats[0])
    s.bench.move(target.path, sessions=[s.chats[0]])
    assert s.bench.db.get(GLOBAL_LIST)["allComposers"][0]["workspaceIdentifier"] == target.identifier
    assert s.bench.rows_of(s.chats[0])["bubbleId:<id>:z"] == rows["bubbleId:<id>:z"]


def test_odd_values_survive_a_copy_and_a_move_exactly(scene):
    s = scene()
    chat, odd = s.chats[0], '{"text":"half \\ud83d","big":123456789012345678901234567890,"path":"/work/app"}'
    s.bench.db.put(f"bubbleId:{chat}:odd", odd, "cursorDiskKV")
    s.bench.db.sql("INSERT INTO cursorDiskKV VALUES (?, CAST(x'ff7b' AS TEXT))", f"futureKind:{chat}:bad")
    before = s.bench.dump()
    copied = s.bench.copy("/work/new app", sessions=[chat])
    moved = s.bench.move("/work/new app", sessions=[chat])
    for owner in (chat, copied["results"][0]["new_session_id"]):
        assert s.bench.db.raw(f"bubbleId:{owner}:odd", "cursorDiskKV") == odd.replace("/app", "/new app")
        stored = "SELECT hex(value), typeof(value) FROM cursorDiskKV WHERE key = ?"
        assert s.bench.db.sql(stored, f"futureKind:{owner}:bad") == [("FF7B", "text")]
    s.bench.undo(moved)
    s.bench.undo(copied)
    assert s.bench.dump() == before


def test_the_spellings_that_cursor_caches_in_a_uri_are_rewritten_too(scene):
    s = scene()

    def bubble(folder, encoded):
        uri = {"scheme": "file", "authority": "", "path": f"{folder}/a.py", "query": ""}
        uri |= {"_formatted": f"file://{encoded}/a.py", "_fsPath": f"{folder}/a.py"}
        params = json.dumps({"relativeWorkspacePath": "a.py", "cwd": f"{folder}/"}, separators=(",", ":"))
        return {
            "codeBlocks": [{"uri": uri, "content": "/work/app/a.py"}],
            "toolFormerData": {"params": params},
        }

    s.bench.db.put(f"bubbleId:{s.chats[0]}:a", bubble("/work/app", "/work/app"), "cursorDiskKV")
    s.bench.move("/work/new app", sessions=s.chats[:1])
    assert s.bench.db.get(f"bubbleId:{s.chats[0]}:a", "cursorDiskKV") == bubble(
        "/work/new app", "/work/new%20app"
    )


def test_a_copy_names_its_own_rows_and_the_same_shared_ones(build):
    bench = build()
    source, _ = bench.space("/work/app"), bench.space("/work/new")
    names = {"contentKey": "ofsContent:chat:file:///work/app/src/main.py", "blobKey": "composer.content.4567"}
    source.chat("one", chat_id="chat", originalFileStates=names)
    copy = bench.copy("/work/new", sessions=["chat"])["results"][0]["new_session_id"]
    named = bench.db.get(f"composerData:{copy}", "cursorDiskKV")["originalFileStates"]
    assert named == names | {"contentKey": f"ofsContent:{copy}:file:///work/new/src/main.py"}
    assert all(bench.db.raw(key, "cursorDiskKV") for key in named.values())
