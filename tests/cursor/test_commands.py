"""The `carrel cursor` commands: their output, exit status, and the manual's examples."""

import json
import os
import re
import shlex
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs" / "cursor.md"
_AS_ON_WINDOWS = """
import json, sys
for name in ("fcntl", "carrel.disk", "carrel.jail", "carrel.settings", "carrel.store", "sqlalchemy"):
    sys.modules[name] = None
from carrel.cli.main import app
for arguments in json.loads(sys.argv[1]):
    if arguments == ["undo"]:
        from carrel import cursor
        arguments.append(cursor.list_migrations(cursor.locate())["items"][0]["id"])
    assert not app(["cursor", *arguments], standalone_mode=False), arguments
"""


@pytest.fixture
def s(scene, monkeypatch, env):
    s = scene("DBD")
    for name, value in {**env, "CARREL_CURSOR_DIR": s.bench.root, "CARREL_CURSOR_HOME": s.bench.home}.items():
        monkeypatch.setenv(name, str(value))
    return s


def test_every_command_runs_without_the_modules_that_windows_lacks(s, server, token_of, tmp_path):
    s.source.chat("漢字")
    commands = [
        *(["check"], ["workspaces"], ["sessions"], ["search", "fixed"], ["export", "1"]),
        ["export", "--all", "--format", "json", "--out", str(tmp_path / "out")],
        *(
            ["copy", "1", "--to", "/work/app2"],
            ["undo"],
            ["move", "--from", "/work/app", "--to", "/work/new app"],
        ),
        ["import", "1", "--url", server.url, "--token", token_of("owner")],
    ]
    program, legacy_pipe = (
        [sys.executable, "-c", _AS_ON_WINDOWS],
        {**os.environ, "PYTHONIOENCODING": "cp1252"},
    )
    done = subprocess.run([*program, json.dumps(commands)], capture_output=True, env=legacy_pipe)
    assert done.returncode == 0, done.stderr.decode()
    assert "# 漢字".encode() in done.stdout
    assert (len(s.target.sidebar()), s.sibling.sidebar()) == (4, [s.other])
    assert len(list(tmp_path.glob("data/workspaces/*/Notes/cursor-*.md"))) == 1


def test_with_json_each_command_prints_one_object(s, run, tmp_path):
    def result(*arguments):
        status, out, _ = run(*arguments, "--json")
        assert status == 0
        return json.loads(out)

    assert result("check")["counts"]["sessions"] == 4
    assert [len(result(*words)["items"]) for words in (["workspaces"], ["sessions"], ["search", "two"])] == [
        3,
        4,
        2,
    ]
    assert result("export", 1) == s.bench.read(1)
    assert [chat["id"] for chat in result("export", "--all")["items"]] == s.bench.ids()
    assert result("export", 1, "--out", tmp_path)["items"] == [
        {"id": s.other, "path": f"{tmp_path}/{s.other}.md"}
    ]
    moved = result("move", 1, "--to", "/work/new app")
    assert moved["results"] == [{"session_id": s.other, "new_session_id": None, "ok": True, "error": None}]
    assert result("undo", moved["migration_id"])["results"] == moved["results"]
    assert result("migrations")["items"][0]["state"] == "undone"


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_check_prints_its_report_and_exits_1_if_it_found_problems(s, run, flags):
    assert run("check", *flags)[0] == 0
    s.bench.db.put(f"composerScroll:{s.other}", "1", "cursorDiskKV")
    status, out, _ = run("check", *flags)
    assert (status, "has rows under keys" in out, "command_line_chats" in out) == (1, True, True)


def test_migrations_names_the_target_and_the_chats_once(s, run):
    run("move", "--from", "/work/app", "--to", "/work/new app")
    [migration] = json.loads(run("migrations", "--json")[1])["items"]
    assert migration.keys() == {"id", "mode", "state", "created_at", "sources", "target", "chats"}
    heading, row = run("migrations")[1].splitlines()
    assert heading.split() == ["ID", "MODE", "STATE", "CHATS", "CREATED_AT", "SOURCES", "TARGET"]
    assert re.fullmatch(r"migration_\w+ +move +done +3 +\S+ +/work/app +/work/new app", row)


def test_sqlite_is_given_its_options_by_keyword_as_python_3_15_demands(s, run, monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda database, **options: connect(database, **options))
    assert run("move", 1, "--to", "/work/new app")[0] == 0


def test_a_partial_failure_exits_1_and_says_how_to_undo_the_rest(s, run):
    status, out, err = run("move", "nothing", 1, "--to", "/work/new app")
    assert (status, out.split()[2:]) == (1, ["nothing", "session_not_found", s.other, "ok"])
    assert re.search(r"Chats moved: 1 of 2\. .*carrel cursor undo migration_\d+", err)
    status, out, _ = run("move", 1, "--to", "/nowhere", "--json")
    assert (status, json.loads(out)["code"]) == (1, "workspace_not_found")


@pytest.mark.parametrize(
    "line",
    [
        *("export", "export 1 --all", "export 1 --format pdf", "export 1 --format md --json", "import"),
        *("move 1", "move --to /a", "copy 1 --from /a --to /b", "search x --limit 0"),
    ],
)
def test_wrong_usage_exits_2(run, line):
    assert run(*line.split())[0] == 2


def test_a_name_cannot_drive_the_terminal_and_a_broken_row_is_a_warning(s, run):
    chat = s.source.chat("a\x1b[2Jb\nc")
    s.bench.db.put(f"bubbleId:{chat}:m", "{", "cursorDiskKV")
    assert "a\\x1b[2Jb\\nc" in run("sessions")[1]
    status, _, err = run("export", chat)
    assert (status, err.count("Warning (broken_row)")) == (0, 1)


def test_the_examples_in_the_manual_work_as_printed(build, run, monkeypatch, env, owner, tmp_path):
    bench, manual = build(), MANUAL.read_text()
    settings = {**env, "HOME": tmp_path, "CARREL_CURSOR_DIR": bench.root}
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)
    old, _, _ = (bench.space(str(tmp_path / name)) for name in ("old-name", "new-name", "other"))
    for name in ("one", "two", "three"):
        old.chat(name)
    known = {"CASE_ID": owner.case()["id"]}
    lines = [
        line for line in re.findall(r"^carrel cursor ([^#\n]*)", manual, re.MULTILINE) if "--url" not in line
    ]
    assert len(lines) > 10
    for line in lines:
        status, _, err = run(*(known.get(word, word) for word in shlex.split(line)))
        assert status == 0, (line, err)
        known["MIGRATION_ID"] = next(
            iter(re.findall(r"undo (migration_\w+)", err)), known.get("MIGRATION_ID")
        )
    [program] = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    exec(program, {})
