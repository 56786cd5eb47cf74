"""Search gives what a plain loop over lines gives, whatever its blocks, processes and caches do."""

import os
import random
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from carrel.search import lines, search_files
from carrel.search.pool import pool
from tests.support.files import children, matches, pages, places, settle
from tests.support.server import wait_until

SEARCHER = "carrel.search.searcher"
WORDS = [
    "alpha",
    "ALPHA",
    "alphabet",
    "betas",
    "bet",
    "été",
    "ÉTÉS",
    "合同书",
    "2026",
    "tas\u212a",
    "x+y.z",
    "\r",
]
PIECES = [
    "alpha",
    "betas",
    "ph",
    "alphab?",
    "betas*",
    "a+",
    "été",
    "étés",
    "合同",
    "task",
    r"x\+y\.z",
    " ",
    "|",
]
PIECES += [r"\d{4}", r"\s+", r"\w", r"\b", "^", "$", ".*", "[^a]+", "(bet|alp)", "(?:gamma)?", "(?i:Alpha)"]
CODECS = ["utf-8", "utf-8", "utf-8-sig", "utf-16"]


def random_text(chance, most_lines):
    line_end = chance.choice(["\n", "\r\n", "\r"])
    words = chance.sample(WORDS, 3)
    rows = (
        " ".join(chance.choices(words, k=chance.randrange(4))) for _ in range(chance.randrange(most_lines))
    )
    return line_end.join(rows)


def random_query(chance):
    pattern = "".join(chance.choices(PIECES, k=chance.choice([1, 1, 2, 3])))
    return pattern, {"ignore_case": chance.random() < 0.4, "context": chance.choice([0, 0, 1, 3])}


def reference(texts, pattern, ignore_case, context):
    regex, found = re.compile(pattern, re.IGNORECASE if ignore_case else 0), []
    for path, text in sorted(texts.items()):
        mostly_cr = len(re.findall(r"\r(?!\n)", text)) > text.count("\n")
        rows = re.split(r"\r\n?|\n" if mostly_cr else r"\r?\n", text)
        rows = rows[:-1] if rows[-1] == "" else rows
        for at, row in enumerate(rows):
            if regex.search(row):
                before, after = rows[max(at - context, 0) : at], rows[at + 1 : at + 1 + context]
                found.append({"path": path, "line": at + 1, "text": row, "before": before, "after": after})
    return found


def bytes_read_by_searchers():
    return sum(child.io_counters().read_chars for child in children(SEARCHER))


def wait_for_filters(jail):
    """Until the searchers answer for a word that is nowhere without reading files."""
    for _ in range(2000):
        before = bytes_read_by_searchers()
        assert places(jail, "nowhere to be found") == []
        if bytes_read_by_searchers() - before < 300:
            return
        time.sleep(0.1)
    pytest.fail("no filters were made")


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("block", [16, 64, lines.BLOCK])
def test_blocks_and_pages_change_no_match(jail, put, monkeypatch, block):
    monkeypatch.setattr(lines, "BLOCK", block)
    chance = random.Random(block)
    for _ in range(60):
        texts = {path: random_text(chance, 25) for path in ("a.txt", "a/b", "a0")}
        for path, text in texts.items():
            put(path, text.encode(chance.choice(CODECS)))
        pattern, options = random_query(chance)
        limit = chance.choice([1, 3, 100])
        assert matches(jail, pattern, limit=limit, **options) == reference(texts, pattern, **options), pattern


def edit_outside(chance, root, put, texts):
    path, other = chance.choice(sorted(texts)), f"{chance.choice('abc')}/{chance.randrange(60)}.txt"
    match chance.randrange(5):
        case 0:
            del texts[path]
            (root / path).unlink()
        case 1:
            (root / path).rename(root / other)
            texts[other] = texts.pop(path)
        case 2:
            texts[other] = random_text(chance, 8)
            put(other, texts[other].encode(chance.choice(CODECS)))
        case _:  # in place, with the same size and the same modification time
            before, data = (root / path).stat(), (root / path).read_bytes()
            codec = next(codec for codec in CODECS if texts[path].encode(codec) == data)
            texts[path] = re.sub("alpha|betas", lambda _: chance.choice(["alpha", "betas"]), texts[path])
            os.utime(put(path, texts[path].encode(codec)), ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts the bytes that a process reads")
@pytest.mark.usefixtures("searchers")
def test_the_cache_cold_warm_or_deleted_changes_no_match(jail, root, put):
    chance = random.Random(8)
    texts = {f"{folder}/{number}.txt": random_text(chance, 8) for folder in "abc" for number in range(40)}
    for path, text in texts.items():
        put(path, text.encode(chance.choice(CODECS)))

    def check(times):
        for _ in range(times):
            for _ in range(chance.randrange(3)):
                edit_outside(chance, root, put, texts)
            pattern, options = random_query(chance)
            found = matches(jail, pattern, limit=chance.choice([100, 1000]), **options)
            assert found == reference(texts, pattern, **options), pattern

    check(10)
    for _ in range(4):
        settle()
        wait_for_filters(jail)
        check(12)
    pool.stop()
    check(10)


@pytest.mark.usefixtures("searchers")
def test_searches_at_once_and_past_their_deadline_miss_nothing(jail, jail_with, put):
    for number in range(200):
        put(f"{number % 7}/{number}.txt", f"hay\nneedle {number % 4}\n")
    expected = [places(jail, f"needle {digit}", glob="*.txt", limit=7) for digit in range(4)]
    assert [len(each) for each in expected] == [50] * 4
    hurried = jail_with(search_seconds=1e-9)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda digit: places(hurried, f"needle {digit}"), range(4))) == expected


@pytest.mark.usefixtures("searchers")
def test_a_search_outlives_its_searchers(jail, put):
    for number in range(20):
        put(f"{number:02}.txt", "needle")
    os.kill(children(SEARCHER)[0].pid, 9)
    (page,) = pages(search_files, jail, "needle")
    assert [match["path"] for match in page["matches"]] == [f"{number:02}.txt" for number in range(20)]
    pool.stop()
    assert children(SEARCHER) == []


@pytest.mark.usefixtures("searchers")
def test_a_long_search_starts_the_searchers_again_after_one_has_died(jail, put):
    for number in range(900):
        put(f"many/{number}")
    put("z.txt", "needle")
    before = children(SEARCHER)
    before[0].kill()

    def is_replaced():
        assert places(jail, "needle") == [("z.txt", 1)]
        now = children(SEARCHER)
        return pool.ready.is_set() and len(now) == len(before) and now != before

    wait_until(is_replaced)
