import os
import random
import tracemalloc

import pytest

from carrel.files.page_tokens import pack_page_token
from carrel.search import lines, search_files
from tests.support.files import matches, pages, places, refused

pytestmark = pytest.mark.usefixtures("in_process")


def test_content_is_searched_and_not_names(jail, put):
    put("a.txt", "one\ntwo\nthe needle\nfour")
    put("needle.txt", "hay")
    assert search_files(jail, "needle", context=2) == {
        "matches": [
            {"path": "a.txt", "line": 3, "text": "the needle", "before": ["one", "two"], "after": ["four"]}
        ],
        "skipped": [],
        "truncated": False,
        "next_cursor": None,
    }


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("pattern", ["^127", "hôte$", "127"])
def test_every_encoding_is_searched_as_text(jail, put, codec, pattern):
    put("hosts.txt", "127.0.0.1 hôte\r\n".encode(codec))
    assert [match["text"] for match in matches(jail, pattern)] == ["127.0.0.1 hôte"]


def test_half_a_wide_character_is_not_a_match(jail, put):
    put("a.txt", "この契約は表示できます。".encode("cp932"))  # the second byte of 表 is a backslash
    assert places(jail, "\\", literal=True) == []


def test_dotfiles_are_searched_but_not_git_links_or_pipes(jail, put, root):
    for path in (".env", ".git/config", "a/.git/config", "a/.github/ci"):
        put(path, "needle")
    (root / "link").symlink_to(".env")
    os.mkfifo(root / "pipe")
    assert places(jail, "needle") == [(".env", 1), ("a/.github/ci", 1)]
    assert places(jail, "needle", ".git") == [(".git/config", 1)]
    assert places(jail, "needle", "link") == [(".env", 1)]


@pytest.mark.parametrize(
    ("glob", "found"),
    [
        ("*.md", ["a.md", "b/c.md"]),
        ("b/*", ["b/c.md", "b/d.txt"]),
        ("!*.md", ["b/d.txt"]),
        ("!b/**", ["a.md"]),
    ],
)
def test_a_glob_picks_the_files(jail, put, glob, found):
    for path in ("a.md", "b/c.md", "b/d.txt"):
        put(path, "needle")
    assert [path for path, _ in places(jail, "needle", glob=glob)] == found


def test_the_first_binary_files_are_named(jail, put):
    for number in range(30):
        put(f"{number:02}.bin", b"\0needle")
    put("z.txt", "needle")
    result = search_files(jail, "needle")
    assert [skipped["path"] for skipped in result["skipped"]] == [f"{number:02}.bin" for number in range(10)]
    assert (len(result["matches"]), result["more_binary_files"], result["truncated"]) == (1, True, False)


def test_exactly_a_page_of_matches_is_not_truncated(jail, put):
    put("a.txt", "needle\nneedle\nhay\n")
    assert not search_files(jail, "needle", limit=2)["truncated"]
    assert search_files(jail, "needle", limit=1)["truncated"]


def test_a_page_keeps_to_the_size_of_a_result(jail, put):
    put("a.txt", ("needle " * 500 + "\n") * 150)
    found = list(pages(search_files, jail, "needle", context=1, limit=1000))
    sizes = [sum(len("".join([m["text"], *m["before"], *m["after"]])) for m in p["matches"]) for p in found]
    assert sum(len(page["matches"]) for page in found) == 150
    assert 90_000 < max(sizes) <= 100_000


@pytest.mark.usefixtures("in_process")
def test_a_long_line_is_shown_around_its_match(jail, put):
    put("a.json", "é" * 2_500_000 + "needle" + "è" * 5000)
    (match,) = matches(jail, "ne+dle")
    assert len(match["text"]) == 1002
    assert match["text"].replace("é", "").replace("è", "") == "…needle…"


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_a_line_too_long_to_hold_is_searched_in_pieces(jail, put, monkeypatch, codec):
    monkeypatch.setattr(lines, "BLOCK", 256)
    monkeypatch.setattr(lines, "LONGEST_LINE", 1024)
    for at in range(980, 1040):
        put("a.txt", ("<" + "a" * at + "needle" + "a" * 3000 + ">\nnext").encode(codec))
        assert places(jail, "needle") == places(jail, "a", limit=1) == [("a.txt", 1)]
    assert places(jail, "^a|a$") == []
    assert places(jail, "a>$|^next") == [("a.txt", 1), ("a.txt", 2)]


def test_a_huge_file_is_searched_in_little_memory(jail, put):
    put("big.log", "a line of a long log\n" * 2_000_000 + "needle")
    tracemalloc.start()
    found = places(jail, "needle")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == [("big.log", 2_000_001)]
    assert peak < 16 << 20


def test_past_the_deadline_every_page_still_gets_further(jail_with, put):
    put("a.log", "hay\n" * 400_000 + "needle\n")
    for number in range(300):
        put(f"b/{number}", "hay")
    put("c.txt", "needle")
    found = list(pages(search_files, jail_with(search_seconds=1e-9), "needle"))
    assert [(m["path"], m["line"]) for page in found for m in page["matches"]] == [
        ("a.log", 400_001),
        ("c.txt", 1),
    ]
    assert len(found) > 8


def test_line_numbers_are_right_when_a_huge_file_changes_between_pages(jail, put):
    put("a.log", "hay\n" * 200_000 + "needle\n" * 2)
    cursor = search_files(jail, "needle", limit=1)["next_cursor"]
    put("a.log", "a\n" * 500_000 + "needle\n")
    assert [match["line"] for match in search_files(jail, "needle", cursor=cursor)["matches"]] == [500_001]


def test_a_made_up_cursor_gives_nothing_but_lines_of_the_file(jail, put):
    chance, seen = random.Random(7), set()
    put("a", "needle é\n".encode("utf-16") + "needle é\n".encode("utf-16-le") * 50)
    for _ in range(300):
        numbers = chance.choices([0, 1, 3, 20, 1 << 61, (1 << 62) - 1], k=4)
        cursor = pack_page_token("search", chance.choice(["", "a", "a/", "\1", "\ud800", "../a"]), *numbers)
        seen.update(match["text"] for match in search_files(jail, "needle", cursor=cursor)["matches"])
    assert seen == {"needle é"}


def test_bad_arguments_are_refused(jail):
    for code, options in [
        ("not_found", {"path": "missing"}),
        ("invalid_argument", {"limit": 0}),
        ("invalid_argument", {"context": -1}),
        ("invalid_argument", {"context": 101}),
        ("invalid_argument", {"cursor": pack_page_token("list", "a")}),
        ("invalid_pattern", {"glob": "[a"}),
        ("too_large", {"pattern": "a" * 5000}),
    ]:
        with refused(code):
            search_files(jail, **{"pattern": "a", **options})
