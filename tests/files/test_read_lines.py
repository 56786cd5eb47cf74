import os
import random
import re
import tracemalloc

import pytest

from carrel.errors import CarrelError
from carrel.files.page_tokens import pack_page_token, unpack_page_token
from carrel.files.read_lines import read_file
from carrel.files.versions import HASHED_UP_TO, content_digest
from tests.support.files import pages, refused, settle, whole_text

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


def test_a_small_file_comes_whole_and_as_it_is(jail, put):
    put("a.txt", "one\r\ntwo\nthree")
    assert read_file(jail, "a.txt") == {
        "path": "a.txt",
        "content": "one\r\ntwo\nthree",
        "start_line": 1,
        "end_line": 3,
        "total_lines": 3,
        "encoding": "utf-8",
        "version": content_digest([b"one\r\ntwo\nthree"]),
        "truncated": False,
        "next_cursor": None,
    }


@pytest.mark.parametrize("codec", ["utf-8", "utf-16", "utf-32"])
def test_offset_and_limit_pick_lines(jail, put, codec):
    put("a.txt", "".join(f"ਊĊ😀 {n}\n" for n in range(1, 40_001)).encode(codec))  # U+0A0A holds the byte 10
    page = read_file(jail, "a.txt", offset=39_990, limit=2)
    assert page["content"] == "ਊĊ😀 39990\nਊĊ😀 39991\n"
    assert (page["start_line"], page["end_line"], page["truncated"]) == (39_990, 39_991, True)
    assert read_file(jail, "a.txt", cursor=page["next_cursor"])["start_line"] == 39_992


def test_only_a_line_feed_ends_a_line(jail, put):
    put("a.txt", "a\rb\fc\x85d\u2028e\nf\n")
    assert read_file(jail, "a.txt", offset=2)["content"] == "f\n"


@pytest.mark.parametrize(("text", "lines"), [("", 0), ("a\nb\n", 2), ("a\nb", 2)])
@pytest.mark.parametrize("offset", [3, 9, 10**30])
def test_past_the_end_there_is_an_empty_page_that_gives_the_length(jail, put, text, lines, offset):
    put("a.txt", text)
    page = read_file(jail, "a.txt", offset=offset, limit=10**30)
    assert (page["content"], page["total_lines"], page["truncated"]) == ("", lines, False)


def test_a_file_of_exactly_one_page_is_not_truncated(jail_with, put):
    put("a.txt", "abcd\nefgh\n")
    assert not read_file(jail_with(max_result_chars=10), "a.txt", limit=2)["truncated"]


def test_the_end_of_a_5_mb_line_is_reached(jail, put):
    text = "first\n" + "é123456789" * 500_000 + "END\nlast\n"
    put("a.txt", text)
    found = list(pages(read_file, jail, "a.txt"))
    assert "".join(page["content"] for page in found) == text
    assert max(len(page["content"]) for page in found) == 100_000
    assert {(page["start_line"], page["end_line"]) for page in found} == {(1, 1), (2, 2), (2, 3)}


def test_pages_put_any_text_back_together(jail_with, put):
    chance = random.Random(2)
    jails = [jail_with(max_result_chars=room, encodings="gbk") for room in (1, 2, 7, 50, 100_000)]
    pieces = ["\n", "\r\n", "\r", "word ", "的合同是。", "a" * 60]
    for _ in range(80):
        codec = chance.choice(["utf-8", "utf-8-sig", "utf-16", "utf-32", "gbk"])
        more = [] if codec == "gbk" else ["😀", "ਊ", "x\ufeff"]
        text = "".join(chance.choices(pieces + more, k=chance.randrange(30)))
        put("a.txt", text.encode(codec))
        seen, with_feeds = "", re.sub("\r(?!\n)", "\n", text)
        lines = with_feeds if with_feeds.count("\n") > 2 * text.count("\n") else text
        for page in pages(read_file, chance.choice(jails), "a.txt", limit=chance.choice([1, 3, 2000])):
            assert page["start_line"] == lines[: len(seen)].count("\n") + 1
            seen += page["content"]
            assert page["end_line"] == lines[: len(seen)][:-1].count("\n") + bool(seen)
        assert seen == text


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_a_page_of_a_huge_file_takes_little_memory(jail, put, codec):
    put("big.log", ("a line of a long log\n" * (HASHED_UP_TO // 16) + "the end").encode(codec))
    settle()
    first = read_file(jail, "big.log")
    tracemalloc.start()
    second = read_file(jail, "big.log", cursor=first["next_cursor"])
    last = read_file(jail, "big.log", offset=HASHED_UP_TO // 16 + 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (second["start_line"], last["content"]) == (2001, "the end")
    assert peak < 3 << 20


@pytest.mark.parametrize("lines", [3, 100_000])
def test_a_cursor_into_a_changed_file_is_a_conflict(jail, put, lines):
    file = put("a.txt", "old\n" * lines)
    settle()
    cursor, before = read_file(jail, "a.txt", limit=1)["next_cursor"], file.stat()
    put("a.txt", "new\n" * lines)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    with refused("version_conflict") as caught:
        read_file(jail, "a.txt", cursor=cursor)
    assert "offset=2" in caught.value.hint


def test_a_made_up_cursor_gives_a_page_or_a_clear_error(jail, put):
    chance, outcomes = random.Random(3), set()
    for codec in ("utf-8", "utf-16", "utf-32", "gbk"):
        put("a.txt", ("本合同自双方签字之日起生效。\n" * 9).encode(codec))
        first = read_file(jail, "a.txt", limit=1)
        for _ in range(100):
            real = first["next_cursor"]
            at, number = chance.randrange(len(real)), chance.choice([0, 1, 3, 7, 200, (1 << 62) - 1])
            cursor = chance.choice(
                [
                    real[:at] + chance.choice("Aé=_\0") + real[at + 1 :],
                    pack_page_token("read", unpack_page_token("read", real, str, int, int)[0], number, at),
                ]
            )
            try:
                outcomes.add(type(read_file(jail, "a.txt", limit=1, cursor=cursor)["content"].encode()))
            except CarrelError as error:
                outcomes.add(error.code)
    assert outcomes == {bytes, "invalid_argument", "version_conflict"}


def test_what_is_not_text_is_refused_by_its_own_code(jail, put, root):
    put("folder/a.png", PNG)
    os.mkfifo(root / "pipe")
    for path, code in [("folder/a.png", "binary_file"), ("pipe", "binary_file"), ("folder", "is_directory")]:
        with refused(code):
            read_file(jail, path)
    with refused("invalid_argument"):
        read_file(jail, "folder/a.png", limit=0)


def test_a_plain_space_finds_the_narrow_one_that_macos_writes(jail, put):
    put("Recording at 9.15.00\u202fAM.txt", "words")
    assert whole_text(jail, "Recording at 9.15.00 AM.txt") == "words"


def test_a_bom_is_not_in_the_text(jail, put):
    put("Notes/a.md", "\ufeff_Description: Plan_\n\nbody")
    assert whole_text(jail, "Notes/a.md") == "_Description: Plan_\n\nbody"
