import fnmatch
import random
import re
import sys

import pytest

from carrel.errors import CarrelError
from carrel.files.glob_hints import explain_no_match
from carrel.files.list_entries import list_files
from tests.support.files import listed, refused

FILES = ["#1 [draft].md", ".env", "a.md", "b.txt", "docs/c.md", "docs/old/d.md", "docs/old/é.pdf", "src/a.md"]


@pytest.mark.parametrize(
    ("pattern", "options", "found"),
    [
        ("*.md", {}, ["#1 [draft].md", "a.md"]),
        ("?.md", {"recursive": True}, ["a.md", "docs/c.md", "docs/old/d.md", "src/a.md"]),
        ("**/a.md", {}, ["a.md", "src/a.md"]),
        ("**.pdf", {}, ["docs/old/é.pdf"]),
        ("docs/*.md", {}, ["docs/c.md"]),
        ("!old", {"path": "docs", "recursive": True}, ["docs/c.md"]),
        ("!docs/old", {"path": "docs"}, ["docs/c.md"]),
        ("!{docs,src}", {"recursive": True}, ["#1 [draft].md", ".env", "a.md", "b.txt"]),
        ("!old", {"path": "docs/old"}, ["docs/old/d.md", "docs/old/é.pdf"]),
        ("docs\\c.md", {}, ["docs/c.md"]),
        ("./docs/**/*.md", {}, ["docs/c.md", "docs/old/d.md"]),
        ("docs/old/", {}, ["docs/old/d.md", "docs/old/é.pdf"]),
        ("*/*/?.pdf", {}, ["docs/old/é.pdf"]),
        ("{docs,src}/*.md", {}, ["docs/c.md", "src/a.md"]),
        ("old/*.md", {"path": "docs"}, ["docs/old/d.md"]),
        ("docs/old/*.md", {"path": "docs"}, ["docs/old/d.md"]),
        ("*.{txt,p{df,ng}}", {"recursive": True}, ["b.txt", "docs/old/é.pdf"]),
        ("[a-b].*", {}, ["a.md", "b.txt"]),
        ("[!a].*", {}, ["b.txt"]),
        ("*env", {}, [".env"]),
        ("!*.*", {}, ["docs", "src"]),
        ("#1 [draft].md", {}, ["#1 [draft].md"]),
        ("*\\[draft\\]*", {}, ["#1 [draft].md"]),
        ("*.MD", {}, []),
    ],
)
def test_a_glob_finds_what_people_expect(jail, put, pattern, options, found):
    for path in FILES:
        put(path)
    assert listed(jail, pattern=pattern, **options) == found


@pytest.mark.parametrize("pattern", ["[a", "*.{a,b", "[z-a]"])
def test_a_glob_that_does_not_parse_is_refused(jail, pattern):
    with refused("invalid_pattern"):
        listed(jail, pattern=pattern)


@pytest.mark.timeout(20)
@pytest.mark.parametrize("pattern", ["*a" * 50 + "b", "{a,b}" * 200])
def test_a_glob_does_not_backtrack_or_expand(jail, put, pattern):
    put("a" * 199)
    assert listed(jail, pattern=pattern) == []


@pytest.mark.skipif(sys.platform == "darwin", reason="APFS stores only UTF-8 names")
def test_a_name_that_is_not_utf8_is_matched(jail, put):
    put("caf\udce9.txt")
    assert listed(jail, pattern="caf?.txt") == ["caf\udce9.txt"]


def test_globs_on_names_agree_with_fnmatch(jail, put):
    chance = random.Random(4)
    names = sorted({"".join(chance.choices("ab+$é", k=chance.randint(1, 4))) for _ in range(80)})
    for name in names:
        put(name)
    for _ in range(200):
        pattern = "".join(chance.choices([*"ab+$é?", "*", "[ab]", "[!a]", "[a-é]"], k=chance.randint(1, 4)))
        assert listed(jail, pattern=pattern) == fnmatch.filter(names, pattern)


def test_any_glob_gives_a_listing_or_a_clear_error(jail, put):
    chance, outcomes = random.Random(5), set()
    put("a/b")
    for _ in range(500):
        try:
            outcomes.add(
                type(listed(jail, pattern="".join(chance.choices("ab*?[]{},!^-\\/.:&\0\n\ud800", k=6))))
            )
        except CarrelError as error:
            outcomes.add(error.code)
    assert outcomes == {list, "invalid_pattern"}


CASE = ["SCAN01.TXT", "a.md", "b.csv", "docs/Lease 2024.pdf", "docs/old/d.rtf", "docs/old/e.Docx"]


@pytest.mark.parametrize(
    ("pattern", "cause", "meant"),
    [
        ("*.txt", "case", ["SCAN01.TXT"]),
        ("scan*", "case", ["SCAN01.TXT"]),
        ("Docs/*.PDF", "case", ["docs/Lease 2024.pdf"]),
        ("*.md,*.csv", "{a,b}", ["a.md", "b.csv"]),
        ("*.md, *.csv", "{a,b}", ["a.md", "b.csv"]),
        ("*.md *.csv", "{a,b}", ["a.md", "b.csv"]),
        ("*.md|*.csv", "{a,b}", ["a.md", "b.csv"]),
        ("*.md;*.csv", "{a,b}", ["a.md", "b.csv"]),
        ("*.md OR *.csv", "{a,b}", ["a.md", "b.csv"]),
        ("*.(md|csv)", "{a,b}", ["a.md", "b.csv"]),
        ("*.{odt, csv}", "{a,b}", ["b.csv"]),
        ('["*.md", "*.csv"]', "{a,b}", ["a.md", "b.csv"]),
        ("*.md,*.txt", "case", ["SCAN01.TXT", "a.md"]),
        ("md,csv", "suffix", ["a.md", "b.csv"]),
        (".md", "suffix", ["a.md"]),
        ("md", "suffix", ["a.md"]),
        ("'*.md'", "quotes", ["a.md"]),
        (r".*\.md$", "regular expression", ["a.md"]),
        (r"\.(md|csv)$", "regular expression", ["a.md", "b.csv"]),
        (r"^SCAN\d+", "regular expression", ["SCAN01.TXT"]),
        ("old", "folder", ["docs/old/d.rtf", "docs/old/e.Docx"]),
        ("*.pdf", "recursive", ["docs/Lease 2024.pdf"]),
        ("*.docx", "recursive", ["docs/old/e.Docx"]),
        ("docs/*.rtf", "**/", ["docs/old/d.rtf"]),
        ("old/*.rtf", "**/", ["docs/old/d.rtf"]),
        ("/home/me/case/*.md", "that folder", ["a.md"]),
        ("lease", "whole name", ["docs/Lease 2024.pdf"]),
    ],
)
def test_a_glob_that_chose_no_file_is_told_one_that_would(jail, put, pattern, cause, meant):
    for path in CASE:
        put(path)
    result = list_files(jail, pattern=pattern)
    said, better = re.fullmatch(r"(.*)`(.*)` would choose .*", result["hint"]).groups()
    assert (result["entries"], cause in said) == ([], True), result
    assert listed(jail, pattern=better) == meant


def test_failing_all_else_the_hint_names_the_suffixes(jail, put, root):
    (root / "empty").mkdir()
    for path in ("a.md", "docs/b.md", "docs/c.pdf", "LICENSE"):
        put(path)
    assert "2 '*.md', 1 with no suffix, 1 '*.pdf'." in list_files(jail, pattern="*.xlsx")["hint"]
    assert "no files" in list_files(jail, "empty", pattern="*")["hint"]
    assert "1 '*.pdf'." in list_files(jail, "docs/c.pdf", pattern="*.md")["hint"]
    for pattern in ("  ", ",", "!*"):
        assert "would choose" not in list_files(jail, pattern=pattern)["hint"]
    assert "hint" not in list_files(jail, pattern="*.md")


def test_a_search_is_told_of_a_folders_name_and_of_nothing_if_a_file_is_chosen(jail, put):
    put("docs/old/a.md")
    with jail.locate(".") as top:
        assert ("`docs/**`" in explain_no_match(top, "docs"), explain_no_match(top, "*.md")) == (True, "")


def test_a_huge_folder_does_not_hide_its_neighbour_from_the_hint(jail, put, monkeypatch):
    monkeypatch.setattr("carrel.files.glob_hints._MOST_NAMES", 40)
    monkeypatch.setattr("carrel.files.glob_hints._MOST_NAMES_OF_ONE_FOLDER", 10)
    for number in range(50):
        put(f"node_modules/{number}/index.js")
    put("src/A.PY")
    assert "`**/*.PY`" in list_files(jail, pattern="*.py")["hint"]
    assert list_files(jail, pattern="*.rs")["hint"].endswith("and others.")
