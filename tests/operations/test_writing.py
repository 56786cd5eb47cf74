"""Writing, moving, copying and deleting."""

import os

import pytest


def test_write_makes_parents_and_reports_what_it_wrote(agent):
    first = agent.write("a/b/c.txt", "héllo\r\n")
    assert (first["path"], first["size"], first["created"]) == ("a/b/c.txt", 8, True)
    assert (agent.root / "a/b/c.txt").read_bytes() == "héllo\r\n".encode()
    second = agent.write("a/b/c.txt", "other")
    assert second["created"] is False
    assert first["version"] != second["version"] == agent.call("read_file", path="a/b/c.txt")["version"]


def test_write_and_edit_keep_permission_bits(agent):
    agent.write("run.sh", "one")
    (agent.root / "run.sh").chmod(0o751)
    agent.write("run.sh", "two")
    agent.call("edit_file", path="run.sh", old_text="two", new_text="three")
    agent.call("copy_file", source="run.sh", destination="copy.sh")
    assert (agent.root / "run.sh").stat().st_mode == (agent.root / "copy.sh").stat().st_mode == 0o100751


def test_write_refuses_what_it_must_not_replace(agent):
    version = agent.write("a.txt", "one")["version"]
    agent.write("a.txt", "two", expected_version=version)
    for code, arguments in [
        ("already_exists", {"path": "a.txt", "mode": "create"}),
        ("version_conflict", {"path": "a.txt", "expected_version": version}),
        ("version_conflict", {"path": "new/b.txt", "expected_version": version}),
        ("is_directory", {"path": "Notes"}),
        ("is_directory", {"path": "."}),
        ("not_a_directory", {"path": "a.txt/b"}),
        ("invalid_path", {"path": "folder/"}),
    ]:
        assert agent.refused("write_file", content="x", **arguments)["code"] == code


def test_a_version_changes_when_another_program_keeps_size_and_time(agent):
    for size in (4, 9 << 20):
        file = agent.root / "a.txt"
        file.write_bytes(b"a" * size)
        before, status = agent.raw("HEAD", "a.txt").headers["etag"], file.stat()
        with file.open("r+b") as opened:
            opened.write(b"b" * size)
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert agent.raw("HEAD", "a.txt").headers["etag"] != before


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "utf-8-sig", "cp1252"])
def test_edit_and_append_keep_encoding_bom_and_line_ends(agent, encoding):
    text = "Le garçon a reçu le dossier très tôt.\r\nfirst\r\nsecond\r\n"
    (agent.root / "hosts.txt").write_bytes(text.encode(encoding))
    agent.call("edit_file", path="hosts.txt", old_text="first\nsecond", new_text="un\ndeux")
    agent.write("hosts.txt", "dernière\n", mode="append")
    assert (agent.root / "hosts.txt").read_bytes() == (
        text.replace("first", "un").replace("second", "deux") + "dernière\r\n"
    ).encode(encoding)


def test_edit_leaves_mixed_line_ends_and_stray_bytes_alone(agent):
    start = "é ü ñ 計画 ".encode() * 20
    (agent.root / "a.log").write_bytes(start + b"a\r\nb\nc\r\nd\n\xe8\xa8")
    agent.call("edit_file", path="a.log", old_text="b\nc", new_text="B\nC")
    assert (agent.root / "a.log").read_bytes() == start + b"a\r\nB\nC\r\nd\n\xe8\xa8"


def test_an_edit_of_line_ends_alone_says_that_nothing_changed(agent):
    (agent.root / "a.txt").write_bytes(b"a\r\nb\r\n")
    result = agent.call("edit_file", path="a.txt", old_text="a\r\nb", new_text="a\nb")
    assert result["replacements"] == 0
    assert "line ends" in result["detail"]


def test_edit_refuses_a_letter_that_the_encoding_lacks(agent):
    (agent.root / "a.txt").write_bytes("Le garçon a reçu le dossier très tôt.".encode("cp1252"))
    assert "windows-1252" in agent.refused("edit_file", path="a.txt", old_text="Le", new_text="計")["detail"]


def test_new_text_is_literal(agent):
    agent.write("a.txt", "price (x)")
    agent.call("edit_file", path="a.txt", old_text="(x)", new_text=r"$& \1 \g<0>")
    assert agent.read("a.txt") == r"price $& \1 \g<0>"


def test_edit_gives_a_diff_with_true_line_numbers(agent):
    agent.write("a.txt", "".join(f"line {number}\n" for number in range(1, 5001)))
    result = agent.call("edit_file", path="a.txt", old_text="line 4000\n", new_text="new\n")
    assert result["diff"].splitlines()[2:] == [
        "@@ -3997,7 +3997,7 @@",
        *(
            " line 3997",
            " line 3998",
            " line 3999",
            "-line 4000",
            "+new",
            " line 4001",
            " line 4002",
            " line 4003",
        ),
    ]
    everywhere = agent.call("edit_file", path="a.txt", old_text="line", new_text="row", replace_all=True)
    assert (everywhere["replacements"], everywhere["truncated"]) == (4999, True)


def test_a_failed_edit_shows_the_nearest_passage_or_the_lines(agent):
    agent.write("a.py", "import os\n\ndef total(items):\n    return sum(items)\n\nx = 1\nx = 1\n")
    missed = agent.refused(
        "edit_file", path="a.py", old_text="def total(items):\n  return sum(item)", new_text=""
    )
    assert missed["code"] == "no_match"
    assert "line 3:\ndef total(items):\n    return sum(items)" in missed["hint"]
    ambiguous = agent.refused("edit_file", path="a.py", old_text="x = 1", new_text="")
    assert (ambiguous["code"], "lines 6, 7" in ambiguous["detail"]) == ("ambiguous_match", True)
    assert agent.refused("edit_file", path="a.py", old_text="", new_text="x")["code"] == "invalid_argument"


@pytest.mark.settings(max_edit_bytes=1000)
def test_an_edit_past_the_limit_is_refused(agent):
    agent.write("a.txt", "a" * 100)
    assert (
        agent.refused("edit_file", path="a.txt", old_text="a", new_text="b" * 20, replace_all=True)["code"]
        == "too_large"
    )


def test_binary_files_are_not_edited_or_appended_to(agent):
    (agent.root / "a.bin").write_bytes(b"\0\1text")
    assert agent.refused("edit_file", path="a.bin", old_text="text", new_text="x")["code"] == "binary_file"
    assert agent.refused("write_file", path="a.bin", content="x", mode="append")["code"] == "binary_file"


def test_a_lone_surrogate_is_refused_and_a_nul_is_kept(agent):
    assert agent.refused("write_file", path="a.txt", content="a\ud83d")["code"] == "invalid_argument"
    agent.write("a.txt", "a\0b")
    assert agent.raw("GET", "a.txt").content == b"a\0b"


def test_move_and_copy_refuse_to_replace_or_to_nest(agent):
    for path in ("a.txt", "b.txt", "full/c.txt", "other/d.txt"):
        agent.write(path, path)
    for tool in ("move_file", "copy_file"):
        for code, source, destination, overwrite in [
            ("already_exists", "a.txt", "b.txt", False),
            ("already_exists", "a.txt", "full", False),
            ("is_directory", "a.txt", "full", True),
            ("not_a_directory", "full", "a.txt", True),
            ("directory_not_empty", "other", "full", True),
            ("invalid_argument", "full", "full/new/inside", False),
            ("invalid_argument", "a.txt", "a.txt", True),
            ("invalid_path", ".", "new", False),
            ("invalid_path", "a.txt", "new/CON", False),
            ("not_found", "absent", "new/b", False),
        ]:
            assert (
                agent.refused(tool, source=source, destination=destination, overwrite=overwrite)["code"]
                == code
            )


def test_moving_onto_a_hard_link_of_the_same_file_removes_the_source(agent):
    agent.write("a.txt", "one")
    os.link(agent.root / "a.txt", agent.root / "b.txt")
    agent.call("move_file", source="a.txt", destination="b.txt", overwrite=True)
    assert sorted(os.listdir(agent.root)) == ["Notes", "b.txt"]


def test_delete_needs_recursive_for_content_and_spares_the_root_and_notes(agent):
    agent.write("Notes/a.md", "x")
    assert agent.refused("delete_file", path="Notes")["code"] == "directory_not_empty"
    for root in (".", "/", "", "Notes/.."):
        assert agent.refused("delete_file", path=root, recursive=True)["code"] == "invalid_path"
    agent.call("delete_file", path="Notes", recursive=True)
    assert (os.listdir(agent.root), os.listdir(agent.root / "Notes")) == (["Notes"], [])
    agent.call("restore_file", path="Notes")
    assert os.listdir(agent.root / "Notes") == ["a.md"]


def test_arguments_are_checked(agent):
    assert "'recursiv' is not an argument" in agent.refused("delete_file", path="a", recursiv=True)["detail"]
    assert "'content' is required" in agent.refused("write_file", path="a")["detail"]
    assert agent.refused("write_file", path="a", content=None)["code"] == "invalid_argument"
    assert agent.write("a", "1\n2\n3\n", mode=None, description=None)["created"]
    assert agent.call("read_file", path="a", offset="2", limit=2**63)["content"] == "2\n3\n"


@pytest.mark.parametrize(
    ("old", "new"), [("save_note", "write_file"), ("fetch_note", "read_file"), ("list_notes", "list_files")]
)
def test_the_old_note_tools_point_to_file_tools(agent, old, new):
    problem = agent.refused(old)
    assert (problem["status"], problem["code"], new in problem["hint"]) == (404, "unknown_tool", True)
