"""The text that models read."""

import io
import re
import shutil
import subprocess

import pytest
from reportlab.pdfgen.canvas import Canvas

from tests.support.needs import missing


@pytest.fixture
def text(agent):
    """A call's text, with each version as V and each time as T."""

    def call(tool, /, **arguments):
        said = agent.post(tool, {"Accept": "text/plain"}, **arguments).text
        return re.sub(r"\d{4}-\d\d-\d\dT\S+Z", "T", re.sub(r"\b[0-9a-f]{32}\b", "V", said))

    return call


def cursor_in(said):
    return re.search(r'To go on, repeat the call with cursor="([\w-]+)"', said)[1]


def test_a_read_numbers_lines_and_ends_them_only_at_line_feeds(agent, text):
    agent.write("a.txt", "one\r\n\r\nthree\fstill\u2028three")
    assert (
        text("read_file", path="a.txt")
        == "     1\tone\n     2\t\n     3\tthree\fstill\u2028three\n[version V]"
    )


def test_an_empty_file_is_told_from_an_offset_past_the_end(agent, text):
    agent.write("empty.txt", "")
    agent.write("a.txt", "one\ntwo\n")
    assert text("read_file", path="empty.txt") == "[The file has no text.]\n[version V]"
    assert text("read_file", path="a.txt", offset=9) == "[The file ends at line 2.]\n[version V]"


@pytest.mark.settings(max_result_chars=20)
def test_a_cut_read_says_where_it_stopped_and_how_to_go_on(agent, text):
    agent.write("a.txt", "one\n" + "x" * 25 + "\n")
    first = text("read_file", path="a.txt")
    assert first.startswith("     1\tone\n[Truncated after line 1. ")
    second = text("read_file", path="a.txt", cursor=cursor_in(first))
    assert second.startswith(f"     2\t{'x' * 20}\n[Truncated within line 2. ")
    assert text("read_file", path="a.txt", cursor=cursor_in(second)) == "     2\txxxxx\n[version V]"


@pytest.mark.parametrize(
    ("tool", "arguments"), [("list_files", {}), ("search_files", {"pattern": "x"}), ("file_history", {})]
)
def test_the_text_alone_leads_to_the_next_page(agent, text, tool, arguments):
    for name in "abc":
        agent.write(name, "x")
    lines = text(tool, **arguments).splitlines()
    first = text(tool, limit=2, **arguments)
    assert first.splitlines()[:-1] == lines[:2]
    assert text(tool, cursor=cursor_in(first), **arguments).splitlines() == lines[2:]


def test_a_listing_shows_kinds_sizes_and_descriptions(agent, text):
    agent.write("Notes/plan.md", "Go", description="The plan")
    agent.write("a.txt", "x")
    (agent.root / "link").symlink_to("a.txt")
    assert text("list_files", recursive=True).splitlines() == [
        "Notes/",
        "Notes/plan.md (27 bytes): The plan",
        "a.txt (1 byte)",
        "link (symlink)",
    ]
    assert text("list_files", pattern="*.pdf").startswith("No entries.\n[The glob")


def test_a_name_with_a_line_break_takes_one_line_and_works_as_shown(agent, text):
    (agent.root / "a\nb.txt").write_text("x")
    assert text("list_files", pattern="*.txt") == "a\\u000ab.txt (1 byte)"
    assert text("search_files", pattern="x") == "a\\u000ab.txt:1:x"
    assert text("move_file", source="a\\u000ab.txt", destination="users\\u0041.txt") == (
        "Moved a\\u000ab.txt to users/u0041.txt."
    )


@pytest.mark.parametrize("context", [0, 1, 2, 9])
def test_matches_read_as_greps_under_their_path(agent, text, context):
    if not shutil.which("grep"):
        missing("grep is not installed")
    agent.write("a.txt", "hit\nhit\n3\n4\nhit\n6\n7\n8\n9\n10\nhit\n")
    agent.write("b.txt", "1\n\nhit: twice hit\n")
    command = ["grep", "-n", *([f"-C{context}"] if context else []), "hit"]
    a, b = (
        subprocess.check_output([*command, name], cwd=agent.root, text=True) for name in ("a.txt", "b.txt")
    )
    joint = "\n" if context else ":"  # a lone line has its path before it
    assert text("search_files", pattern="hit", context=context) + "\n" == f"a.txt\n{a}\nb.txt{joint}{b}"


def test_a_search_names_what_it_skipped(agent, text):
    (agent.root / "a.bin").write_bytes(bytes(99))
    assert re.fullmatch(
        r"No matches in what was read\.\n\[Skipped a\.bin: .+\]", text("search_files", pattern="x")
    )


def test_a_pdf_shows_its_pages(agent, text):
    canvas = Canvas(saved := io.BytesIO())
    for words in ("First", "Second"):
        canvas.drawString(50, 700, words)
        canvas.showPage()
    canvas.save()
    (agent.root / "a.pdf").write_bytes(saved.getvalue())
    read = text("read_file", path="a.pdf")
    assert read == "[Page 1 of 2]\n     1\tFirst\n[Page 2 of 2]\n     2\tSecond\n[version V]"
    assert text("read_file", path="a.pdf", offset=2) == read[read.index("[Page 2") :]
    assert text("search_files", pattern="Second") == "a.pdf:2:[page 2] Second"


def test_an_edit_shows_its_diff_and_a_failed_one_where_to_look(agent, text):
    agent.write("a.txt", "same\nThe fee is 100 dollars.\nsame\n")
    edited = text("edit_file", path="a.txt", old_text="100", new_text="200")
    assert edited.startswith("Edited a.txt (1 replacement, version V).\n")
    assert "\n-The fee is 100 dollars.\n+The fee is 200 dollars.\n" in edited
    missed = text("edit_file", path="a.txt", old_text="The fee is 100 dollars.", new_text="")
    assert re.match(r"Error no_match: .*line 2:\n.*The fee is 200 dollars\.", missed, re.DOTALL)
    assert "at lines 1, 3." in text("edit_file", path="a.txt", old_text="same", new_text="")


def test_each_change_says_what_it_did(agent, text):
    assert [
        text("write_file", path="Notes/a.md", content="# Plan\n"),
        text("write_file", path="a", content="1"),
        text("write_file", path="a", content="22"),
        text("create_directory", path="d"),
        text("create_directory", path="d"),
        text("copy_file", source="a", destination="b"),
        text("delete_file", path="b"),
        text("restore_file", path="b"),
        text("move_file", source="a", destination="d/a"),
    ] == [
        "Created Notes/a.md (28 bytes, version V). A header was added as lines 1-2. Listings describe it as: Plan",
        "Created a (1 byte, version V).",
        "Updated a (2 bytes, version V).",
        "Created d/.",
        "d/ exists already.",
        "Copied a to b.",
        "Deleted b. restore_file brings it back.",
        "Restored b (version V).",
        "Moved a to d/a.",
    ]
    assert text("file_history", path="a").splitlines() == [
        f"T move a to d/a by owner in {agent.id}, was V, change_id 8",
        f"T write a by owner in {agent.id}, version V, was V, change_id 3",
        f"T write a by owner in {agent.id}, version V, change_id 2",
    ]
