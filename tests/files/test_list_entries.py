import os
import random

import pytest

from carrel.disk import temporary_name
from carrel.files.list_entries import list_files
from carrel.files.read_lines import read_file
from tests.support.files import listed, pages, refused, settle


def descriptions(jail):
    entries = list_files(jail, recursive=True)["entries"]
    return {entry["path"]: entry["description"] for entry in entries if "description" in entry}


def test_entries_have_their_type_size_and_time(jail, put, root):
    os.utime(put("a.txt", "12345"), ns=(0, 1_766_650_000_123_000_000))
    put("b/c.txt")
    put(temporary_name())
    (root / "link").symlink_to("b")
    os.mkfifo(root / "pipe")
    entries = list_files(jail, recursive=True)["entries"]
    assert entries[0] == {
        "path": "a.txt",
        "type": "file",
        "size": 5,
        "modified_at": "2025-12-25T08:06:40.123Z",
    }
    assert [(entry["path"], entry["type"]) for entry in entries[1:]] == [
        ("b", "directory"),
        ("b/c.txt", "file"),
        ("link", "symlink"),
        ("pipe", "other"),
    ]
    assert listed(jail) == ["a.txt", "b", "link", "pipe"]


def test_a_file_lists_itself(jail, put):
    put("a/b.txt")
    assert listed(jail, "a/b.txt") == listed(jail, "a/b.txt", pattern="*.txt") == ["a/b.txt"]
    assert listed(jail, "a/b.txt", pattern="*.md") == []


@pytest.mark.parametrize("limit", [1, 2, 3, 1000])
def test_pages_hold_every_path_once_and_in_order(jail, put, limit):
    files = ["#1 [draft].md", "-rf", ".git/x", "100%.txt", "a b/c", "a.txt", "a/b", "a/b.c/d", "a0", "é/ü"]
    for path in files:
        put(path)
    assert listed(jail, recursive=True, limit=limit) == sorted([*files, ".git", "a b", "a", "a/b.c", "é"])


def test_a_thousand_notes_come_in_one_page(jail, put):
    for number in range(1000):
        put(
            f"Notes/a-note-about-topic-{number}.md", f"_Description: What was agreed in meeting {number}_\n\n"
        )
    page = list_files(jail, "Notes")
    assert (len(page["entries"]), page["truncated"]) == (1000, False)


def test_a_page_keeps_to_the_size_of_a_result(jail_with, put):
    for name in ("a" * 30, "b" * 8, "c" * 8, "d" * 8):
        put(name)
    assert [len(page["entries"]) for page in pages(list_files, jail_with(max_result_chars=20))] == [1, 2, 1]


def test_paging_goes_on_when_the_last_entry_has_gone(jail, put):
    first, _ = put("a/b"), put("c")
    cursor = list_files(jail, recursive=True, limit=2)["next_cursor"]
    first.unlink()
    first.parent.rmdir()
    assert [entry["path"] for entry in list_files(jail, recursive=True, cursor=cursor)["entries"]] == ["c"]


def test_only_notes_have_descriptions_and_every_note_has_one(jail, put):
    put("Notes/header.md", "\ufeff_Description: The plan_\r\n\r\nbody")
    put("Notes/deep/heading.md", "# Café notes\n".encode("utf-16"))
    put("Notes/empty.md")
    put("Notes/binary.md", b"\0\1")
    put("Notes/other.txt", "# No")
    put("outside.md", "# No")
    assert descriptions(jail) == {
        "Notes/binary.md": "binary",
        "Notes/deep/heading.md": "Café notes",
        "Notes/empty.md": "empty",
        "Notes/header.md": "The plan",
    }


def test_a_listing_follows_outside_changes_at_once(jail, put, root):
    note, empty = put("Notes/a.md", "# 00"), put("Notes/b.md")
    times = note.stat().st_atime_ns, note.stat().st_mtime_ns
    for number in range(1, 30):
        if number % 10 == 1:
            settle()
        descriptions(jail)
        os.utime(put("Notes/a.md", f"# {number:02}"), ns=times)
        empty = empty.rename(root / f"Notes/b{number}.md")
        assert descriptions(jail) == {"Notes/a.md": f"{number:02}", f"Notes/b{number}.md": f"b{number}"}


def test_bad_arguments_are_refused(jail, put):
    put("a/1"), put("a/2"), put("b/1")
    cursor = list_files(jail, "a", limit=1)["next_cursor"]
    for code, options in [
        ("not_found", {"path": "c"}),
        ("invalid_argument", {"limit": 0}),
        ("invalid_argument", {"cursor": "nonsense"}),
        ("invalid_argument", {"path": "b", "cursor": cursor}),
        ("too_large", {"pattern": "a" * 5000}),
    ]:
        with refused(code):
            list_files(jail, **options)


def line_counts(result):
    return {entry["path"]: entry["lines"] for entry in result["entries"] if "lines" in entry}


def test_line_counts_are_those_of_read_file(jail, put, monkeypatch):
    chance = random.Random(6)
    for number in range(150):
        text = "".join(chance.choices(["a", "\u010a", "\u2028", "\n", "\r", "\r\n"], k=chance.randrange(12)))
        put(str(number), text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "utf-32"])))
    expected = {path: read_file(jail, path)["total_lines"] for path in listed(jail)}
    monkeypatch.setattr("carrel.disk.files.CHUNK", 3)
    assert line_counts(list_files(jail, line_counts=True)) == expected


def test_only_text_has_lines_and_only_when_asked(jail, put):
    for path, content in {"a.csv": "1\r2\r3", "b.bin": "\0\n", "c.pdf": "%PDF-1.4\n", "d/e": "\n"}.items():
        put(path, content)
    result = list_files(jail, recursive=True, line_counts=True)
    assert (line_counts(result), "uncounted" in result) == ({"a.csv": 3, "d/e": 1}, False)
    assert line_counts(list_files(jail)) == {}


def test_a_listing_says_how_many_files_were_past_its_budget_for_counting(agent, monkeypatch):
    monkeypatch.setattr("carrel.files.line_counts.BUDGET", 10)
    for name, lines in {"a": 11, "b": 6, "c": 6, "d": 1}.items():
        agent.write(name, "\n" * lines)
    result = agent.call("list_files", line_counts=True)
    assert (line_counts(result), result["uncounted"]) == ({"b": 6, "d": 1}, 2)
    said = agent.post("list_files", headers={"Accept": "text/plain"}, line_counts=True).text
    assert ("b (6 bytes, 6 lines)" in said, "[Lines were not counted in" in said) == (True, True)
