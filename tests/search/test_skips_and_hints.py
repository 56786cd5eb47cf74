"""What a search says of all that it did not read, reach or choose."""

import pytest

from carrel.search import lines, search_files
from carrel.tools.search_tool import SEARCH_FILES
from tests.documents.makers import archive, workbook
from tests.documents.samples import pdf
from tests.support.files import pages, places, settle

as_text = SEARCH_FILES.render


def test_many_skips_are_counted_by_cause_in_one_line(jail, put):
    for number in range(25):
        put(f"bin/{number:02}.bin", b"\0")
    put("locked.pdf", pdf("needle", password="secret"))
    put("scan.pdf", pdf(None))
    result = search_files(jail, "needle")
    counts = {each["cause"]: each["count"] for each in result["skipped_counts"]}
    assert counts == {"binary": 25, "encrypted": 1, "scanned": 1}
    _, line = as_text(result).splitlines()
    assert all(word in line for word in ("25 not text", "locked.pdf", "scan.pdf", "carrel[ocr]"))
    assert len(line) < 300


def test_the_searchers_give_the_same_account(jail, put, searchers):
    for number in range(25):
        put(f"bin/{number:02}.bin", b"\0")
    put("part.pdf", pdf("needle", None))
    settle()
    for _ in range(3):  # the later ones have filters
        result = search_files(jail, "needle", output="files")
        assert result["files"] == [{"path": "part.pdf", "count": 1}]
        assert [(each["cause"], each["count"]) for each in result["skipped_counts"]] == [
            ("binary", 25),
            ("partly", 1),
        ]
        settle()


def test_a_file_that_was_read_in_part_is_searched_and_named(jail, put):
    put("a.pdf", pdf("needle", None, None, "needle", None))
    first = search_files(jail, "needle", limit=1)
    (skipped,) = first["skipped"]
    assert (skipped["path"], len(first["matches"])) == ("a.pdf", 1)
    assert "pages 2-3, 5" in skipped["reason"]
    assert as_text(search_files(jail, "absent")).startswith("No matches in what was read.\n[a.pdf: Read only")
    assert "Skipped" not in as_text(first)
    for name in "bcd":
        put(f"{name}.pdf", pdf("needle", None))
    assert "Skipped" not in as_text(search_files(jail, "needle"))


@pytest.mark.usefixtures("in_process")
def test_a_search_that_ran_out_of_time_counts_the_files_that_are_left(jail_with, put):
    for number in range(400):
        put(f"{number:03}.txt", "needle" if number == 399 else "")
        put(f"{number:03}.md")
    first, *rest = pages(search_files, jail_with(search_seconds=1e-9), "needle", glob="*.txt")
    assert first["files_left"] == 400 - 128  # a work slice's worth were read
    assert as_text(first).startswith("Not finished. The search ran out of time, with 272 files left.")
    assert [match["path"] for page in rest for match in page["matches"]] == ["399.txt"]


@pytest.mark.usefixtures("in_process")
def test_files_come_with_their_counts_in_place_of_matches(jail, put, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK", 64)
    for name, count in {"a.txt": 300, "b.txt": 0, "c.txt": 1, "d.txt": 40}.items():
        put(name, "hay\n" + "needle needle\nhay\n" * count)
    found = list(pages(search_files, jail, "needle", output="files", limit=2))
    assert [[(file["path"], file["count"]) for file in page["files"]] for page in found] == [
        [("a.txt", 300), ("c.txt", 1)],
        [("d.txt", 40)],
    ]
    assert "matches" not in found[0]
    assert as_text(found[1]) == "d.txt:40"


@pytest.mark.parametrize(("glob", "working"), [("*.txt", "TXT"), ("*.md,*.TXT", "{")])
def test_a_glob_that_chose_no_file_says_so(jail, put, glob, working):
    put("SCAN01.TXT", "needle")
    hint = search_files(jail, "needle", glob=glob)["hint"]
    assert "chose no file" in hint
    assert working in hint
    assert "hint" not in search_files(jail, "absent", glob="*.TXT")


@pytest.mark.parametrize("top", ["", "app [v2]/"])
def test_a_cut_reply_names_the_folders_and_a_glob_that_leaves_one_out(jail, put, top):
    for number in range(30):
        put(f"{top}node_modules/package{number}/index.js", "// TODO\n" * 5)
    put("src/main.js", "// TODO")
    hint = search_files(jail, "TODO")["hint"]
    assert f"'{top}node_modules/' (100). Not searched yet: 'src/'." in hint
    assert places(jail, "TODO", glob=hint.split('"')[1]) == [("src/main.js", 1)]


def test_a_guessed_encoding_is_named_where_it_may_have_hidden_a_match(jail_with, put):
    jail = jail_with(encodings="cp1250")
    put("a.txt", "Fee £500".encode("cp1252"))
    assert "'a.txt' is a guess" in search_files(jail, "£500")["hint"]
    assert "hint" not in search_files(jail, "600")


def test_a_match_that_rests_on_a_guessed_encoding_names_it(jail_with, put):
    jail = jail_with(encodings="cp1250")
    put("a.txt", "Fee £500\nDue in May".encode("cp1252"))
    put("b.txt", "Fee £500")
    assert as_text(search_files(jail, "Fee", "a.txt")) == "a.txt [encoding guessed: windows-1250]:1:Fee Ł500"
    assert as_text(search_files(jail, "Due")) == "a.txt:2:Due in May"
    assert "'a.txt' is a guess" in search_files(jail, "£500")["hint"]


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("Total: £450.00", "cp1252"),
        ("Gate,£40\r\nFence,£ 940", "cp1252"),
        ("Fare (¥1200)", "cp1252"),
        ("Fee: €90", "cp1252"),
        ("Łukasz zapłacił 450 zł w Łodzi", "cp1250"),
    ],
)
def test_a_price_in_an_old_encoding_is_found(jail, put, text, codec):
    put("a.txt", text.encode(codec))
    assert places(jail, text.splitlines()[0], literal=True) == [("a.txt", 1)]


def test_a_guess_within_an_archive_is_named_too(jail_with, put):
    jail = jail_with(encodings="cp1250")
    put("a.zip", archive({"old.txt": "Fee £500".encode("cp1252"), "new.txt": "Fee €600".encode()}))
    found = search_files(jail, "Fee")["matches"]
    assert {match["part"]: match.get("guessed_encoding") for match in found} == {
        "old.txt": "windows-1250",
        "new.txt": None,
    }
    assert "'a.zip' is a guess" in search_files(jail, "£500")["hint"]


def test_a_path_is_said_once_for_a_run_of_matches(jail, put):
    for name, text in {"a.txt": "hit", "b.txt": "hit", "c.txt": "hit\nhay\nhit", "d.txt": "hit"}.items():
        put(name, text)
    assert (
        as_text(search_files(jail, "hit")) == "a.txt:1:hit\nb.txt:1:hit\n\nc.txt\n1:hit\n3:hit\n\nd.txt:1:hit"
    )


def test_a_hit_in_a_workbook_names_its_sheet(jail, put):
    put(
        "a.xlsx",
        workbook(lambda book: [book.add_worksheet(name).write("A1", 900) for name in ("Now", "Old")]),
    )
    assert as_text(search_files(jail, "900")).splitlines()[1:] == [
        "2:[sheet 1: Now] | 900 |",
        "4:[sheet 2: Old] | 900 |",
    ]
