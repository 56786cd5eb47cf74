"""`carrel files`, which must behave alike on the data directory and against a server."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import docx
import pytest

from carrel.cli.main import main
from carrel.client import Client, folder_copy
from tests.support.api import snapshot
from tests.support.server import CARREL


@dataclass
class Done:
    status: int
    out: bytes
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def account(new_user):
    return new_user()


@pytest.fixture
def api(served, account):
    with Client(served.url, account[1]) as client:
        yield client


@pytest.fixture
def command(monkeypatch, capsysbinary, tmp_path):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["carrel", "files", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsysbinary.readouterr()
        return Done(ended.value.code, out, err.decode())

    return run


@pytest.fixture(params=["data directory", "server"])
def files(request, command, served, account, monkeypatch):
    local = request.param == "data directory"
    for name, value in (
        served.env if local else {"CARREL_URL": served.url, "CARREL_TOKEN": account[1]}
    ).items():
        monkeypatch.setenv(name, value)
    return lambda verb, *rest: command(verb, "--session", "brief", *(["--user", account[0]] * local), *rest)


@pytest.fixture
def folder(api):
    return Path(api.session("brief", create=True).info["workspace_path"])


def make(top, files):
    for path, content in files.items():
        (Path(top) / path).parent.mkdir(parents=True, exist_ok=True)
        (Path(top) / path).write_bytes(content)


def test_a_folder_goes_in_and_comes_back_the_same(files, api):
    make("docs", {"#1 [draft].md": b"\xef\xbb\xbfa\r\n", "deep/é/.blob": os.urandom(2_200_000), "-rf": b""})
    os.mkdir("docs/empty")
    assert files("put", "docs", "--json").json == {"files": 3, "bytes": 2_200_006, "failed": []}
    assert snapshot(Path(api.session("brief").info["workspace_path"], "docs")) == snapshot("docs")
    done = files("get", "docs", "copy")
    assert (done.status, done.out, done.err) == (0, b"", "Copied 3 files, 2,200,006 bytes.\n")
    assert snapshot("copy") == snapshot("docs")


def test_destinations_follow_cp(files, folder):
    make(".", {"a": b"a", "b": b"b", "docs/c": b"c"})
    for arguments in (
        ["a", "renamed"],
        ["a", "new/"],
        ["b", "new"],
        ["a", "b", "both"],
        ["docs/.", "Notes"],
        ["docs", "x"],
    ):
        assert files("put", *arguments).status == 0
    stored = {
        "renamed": b"a",
        "new/a": b"a",
        "new/b": b"b",
        "both/a": b"a",
        "both/b": b"b",
        "Notes/c": b"c",
        "x/c": b"c",
    }
    assert {path: content for path, content in snapshot(folder).items() if content} == stored
    for arguments in ([".", "all"], ["renamed"], ["x/c", "docs/d"], ["x", "docs"], ["new/a", "new/b", "two"]):
        assert files("get", *arguments).status == 0
    assert snapshot("all") == snapshot(folder)
    assert [Path(path).read_bytes() for path in ("renamed", "docs/d", "docs/x/c", "two/b")] == [
        b"a",
        b"c",
        b"c",
        b"b",
    ]


def test_only_put_creates_a_session_and_only_with_something_to_put(files, api):
    for arguments in (["ls"], ["cat", "a"], ["grep", "a"], ["get", "."], ["put", "missing"]):
        done = files(*arguments)
        assert (done.status, "not_found" in done.err) == (1, True)
    assert list(api.list_sessions()) == []


def test_ls_cat_and_grep_show_what_is_there(files, folder):
    make(
        folder,
        {"Notes/dates.md": b"_Description: Key dates_\n\n\tMay \x1b[2J(3)\n", "a\nb.bin": b"\0\xff\r\n"},
    )
    document = docx.Document()
    document.add_paragraph("Due in may")
    document.save(folder / "lease.docx")
    listing = files("ls", "-r").out.decode().splitlines()
    assert [line.split()[0] for line in listing] == [
        "PATH",
        "Notes/",
        "Notes/dates.md",
        "a\\nb.bin",
        "lease.docx",
    ]
    assert listing[2].endswith("Key dates")
    assert [entry["path"] for entry in files("ls", "-g", "*.docx", "--json").json["entries"]] == [
        "lease.docx"
    ]
    assert files("cat", "a\nb.bin", "a\nb.bin").out == b"\0\xff\r\n" * 2
    assert files("cat", "--text", "lease.docx").out.strip() == b"Due in may"
    assert "is_directory" in files("cat", "Notes").err
    found = files("grep", "-i", "may")
    assert found.out == b"Notes/dates.md:3:\tMay \\x1b[2J(3)\nlease.docx:1:Due in may\n"
    assert found.err.startswith("Skipped a\\nb.bin")
    assert len(files("grep", "-F", "(3", "Notes", "--json").json["matches"]) == 1
    assert files("grep", "(3", "--json").json["code"] == "invalid_pattern"
    assert files("grep", "absent", "Notes") == Done(0, b"", "")


def test_the_options_for_counting_finding_and_reading_a_part(files, folder):
    make(folder, {"a.md": b"# Rent\nIt is due\nmonthly.\n", "fee.txt": b"\xa35\n"})
    assert files("ls", "a.md", "--line-counts").out.split()[5:8] == [b"a.md", b"26", b"3"]
    assert files("grep", "--phrase", "-c", "DUE monthly").out == b"a.md:1\n"
    assert "'*.md'" in files("grep", "-g", "*.doc", "due").err
    assert files("cat", "--offset", "-1", "a.md").out == b"monthly.\n"
    assert files("cat", "--view", "outline", "a.md").out == b"# Rent (line 1)\n"
    assert "--encoding" in files("cat", "--text", "fee.txt").err
    assert files("cat", "--encoding", "cp1252", "fee.txt") == Done(0, "£5\n".encode(), "")
    assert files("find", "When is rent due?").out == b"a.md:1-3\n# Rent\nIt is due\nmonthly.\n\n"
    assert files("find", "rent", "--json").json["passages"][0]["path"] == "a.md"


def test_get_replaces_a_different_file_only_when_told(files, folder):
    make(folder, {"in/same": b"same", "in/longer": b"new", "in/shorter": b"new", "in/absent": b"new"})
    make(".", {"in/same": b"same", "in/longer": b"new and mine", "in/shorter": b"ne"})
    done = files("get", "in", "--json")
    assert (done.status, done.json["files"]) == (1, 2)
    assert [failure["path"] for failure in done.json["failed"]] == ["in/longer", "in/shorter"]
    assert Path("in/longer").read_bytes() == b"new and mine"
    assert files("get", "in", "--overwrite").status == 0
    assert snapshot("in") == snapshot(folder / "in")


def test_get_follows_no_link_at_either_end(files, folder):
    make(folder, {"in/sub/a": b"new", "in/b": b"new", "in/fine": b"new"})
    make("elsewhere", {"b": b"mine"})
    os.symlink(os.path.abspath("elsewhere"), folder / "in/link")
    os.makedirs("out/in")
    os.symlink("../../elsewhere", "out/in/sub")
    os.symlink("../../elsewhere/b", "out/in/b")
    done = files("get", "in", "out", "--overwrite", "--json")
    assert [failure["path"] for failure in done.json["failed"]] == ["in/b", "in/link", "in/sub", "in/sub/a"]
    assert (done.status, snapshot("elsewhere"), Path("out/in/fine").read_bytes()) == (
        1,
        {"b": b"mine"},
        b"new",
    )


def test_put_reports_what_it_cannot_store_and_stores_the_rest(files, folder):
    make("docs", {"..\\up": b"x", "CON": b"x", "fine": b"x"})
    os.symlink("fine", "docs/link")
    os.mkfifo("docs/pipe")
    done = files("put", "docs", "--json")
    assert (done.status, len(done.json["failed"])) == (1, 4)
    assert snapshot(folder) == {"Notes": None, "docs": None, "docs/fine": b"x"}


@pytest.mark.parametrize("path", ["in/../../up", "in//up", "{top}/up", "in/a\0b"])
def test_get_does_not_trust_the_names_in_a_listing(tmp_path, path):
    class Faulty:
        def call_tool(self, name, arguments):
            entry = {"path": path.format(top=tmp_path), "type": "file", "size": 1}
            return {"path": "in", "entries": [entry], "next_cursor": None}

        def iter_bytes(self, path):
            yield b"x"

    report = folder_copy.get(
        Faulty(), ["in"], str(tmp_path / "out"), lambda done, total: None, overwrite=True
    )
    assert [failure["code"] for failure in report.failed] == ["invalid_path"]
    assert snapshot(tmp_path) == {"out": None}


def test_progress_counts_the_bytes_of_the_whole_folder(sync_session, tmp_path):
    make(tmp_path, {"a": b"x" * 1_500_000, "b": b"x" * 500_000})
    told = []
    folder_copy.put(sync_session, [str(tmp_path)], "in", lambda done, total: told.append((done, total)))
    assert told == sorted(told)
    assert {(1 << 20, 2_000_000), (2_000_000, 2_000_000)} <= set(told)


def test_a_flag_decides_between_server_and_data_directory(command, relay, account, monkeypatch):
    make(".", {"a": b"a"})
    monkeypatch.setenv("CARREL_URL", relay.url)
    monkeypatch.setenv("CARREL_TOKEN", account[1])
    assert command("put", "-s", "brief", "--data-dir", "data", "a").status == 0
    assert command("cat", "-s", "brief", "--data-dir", "data", "a").out == b"a"
    assert command("ls", "-s", "brief", "--data-dir", "data", "--url", relay.url).status == 2
    assert relay.seen == []


def test_a_reader_that_leaves_early_gets_no_traceback(served, account, folder):
    make(folder, {"large": b"line\n" * 1_000_000})
    arguments = [*CARREL, "files", "cat", "-s", "brief", "--url", served.url, "large"]
    env = {**os.environ, "CARREL_TOKEN": account[1]}
    with subprocess.Popen(arguments, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"line\n"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_put_keeps_lookalike_names_apart(files, folder):
    make("in", {"a - b.txt": b"1", "a \u2013 b.txt": b"2", "c - d/x": b"3", "c \u2013 d/x": b"4"})
    os.mkdir("in/c \u2013 d/empty")
    for _ in range(2):
        assert files("put", "--json", "in").json == {"files": 4, "bytes": 4, "failed": []}
        assert snapshot(folder / "in") == snapshot("in")


def test_put_finds_the_folder_that_was_typed_plainly(files, folder):
    make(".", {"a.txt": b"a"})
    (folder / "Tenant\u2019s").mkdir()
    for destination in ("Tenant's", "Tenant's/new/", "Tenant's/b.txt"):
        assert files("put", "a.txt", destination).status == 0
    assert set(snapshot(folder / "Tenant\u2019s")) == {"a.txt", "new", "new/a.txt", "b.txt"}


def test_put_names_an_empty_folder_that_it_could_not_keep_apart(files, folder):
    os.makedirs("in/a - b/inner")
    (folder / "in/a \u2013 b").mkdir(parents=True)
    assert [failure["path"] for failure in files("put", "--json", "in").json["failed"]] == ["in/a - b"]
    assert set(snapshot(folder / "in")) == {"a \u2013 b"}


@pytest.mark.parametrize(
    ("first", "second"),
    [("one/x", "two/x"), ("one/K\u00fc", "two/Ku\u0308"), ("one/Notes/x", "two/notes/x")],
)
def test_put_does_not_replace_what_it_has_just_copied(files, folder, first, second):
    make(".", {first: b"first", second: b"second"})
    report = files("put", "--json", "one/.", "two/.", ".").json
    assert (report["files"], [failure["code"] for failure in report["failed"]]) == (1, ["already_exists"])
    assert (folder / first.removeprefix("one/")).read_bytes() == b"first"


def test_get_does_not_replace_what_it_has_just_copied(files, folder):
    make(folder, {"one/x": b"first", "two/x": b"second"})
    report = files("get", "--json", "--overwrite", "one/x", "two/x", "out").json
    assert (report["files"], [failure["code"] for failure in report["failed"]]) == (1, ["already_exists"])
    assert snapshot("out") == {"x": b"first"}
