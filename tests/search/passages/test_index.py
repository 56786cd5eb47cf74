"""The index is a cache: whatever becomes of it, the answers are those of the files."""

import contextlib
import errno
import os
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from carrel.files.read_lines import read_file
from carrel.maintenance.cleanup import clean_up
from carrel.search.passages import background_index, find_passages, prune_indexes, segment_builder
from carrel.search.passages.corpus import Corpus
from carrel.search.passages.index import Index
from carrel.tools.passages import FIND_PASSAGES
from carrel.workspaces import trash
from carrel.workspaces.access import owners_workspace
from tests.documents.samples import pdf
from tests.support.files import children, settle

WORDS = ["rent", "deposit", "notice", "tenant", "roof", "repair", "café", "押金", "the", "of", "and"]


@pytest.fixture(autouse=True)
def _no_pause(monkeypatch):
    monkeypatch.setattr(background_index, "QUIET_SECONDS", 0)


@pytest.fixture
def hurried(jail_with):
    """Calls that have no time to index anything."""
    jail = jail_with(search_seconds=1e-9)
    return lambda query: find_passages(jail, "workspace", query)


def prose(chance, lines):
    lengths = chance.choices([0, 3, 12, 60, 400], [4, 4, 8, 2, 1], k=lines)
    line_end = chance.choice(["\n", "\r\n"])
    return line_end.join(" ".join(chance.choices(WORDS, k=length)) for length in lengths)


def damage(chance, index):
    for path in list(index.glob("*.terms")):
        with contextlib.suppress(FileNotFoundError):  # the background merges meanwhile
            data = bytearray(path.read_bytes())
            at = chance.randrange(len(data) or 1)
            data[at : at + 8] = chance.randbytes(8)
            path.write_bytes(chance.choice([data, data, data[:at], b""]))


def change_something(chance, root, put, word):
    """Returns the file that now holds the word."""
    files = sorted(path for path in root.rglob("*") if path.is_file())
    path = chance.choice(files) if files else None
    action = chance.choice(["new", "append", "prepend", "in place", "move", "delete"]) if path else "new"
    if action == "in place" and (status := path.stat()).st_size > 20:  # its size and date stay as they were
        with path.open("r+b") as file:
            file.write(f"{word} ".encode().ljust(len(path.read_bytes().decode()[:12].encode())))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    elif action == "append":
        path.write_bytes(path.read_bytes() + f" {word}".encode())
    elif action == "prepend":
        path.write_bytes(f"{word}\n\n".encode() + path.read_bytes())
    else:
        if action == "move":
            path.rename(root / f"moved-{chance.randrange(3)}.txt")
        if action == "delete":
            path.unlink()
        name = f"{chance.choice(['', 'sub/'])}{chance.randrange(4)}.md"
        path = put(name, f"{prose(chance, 20)} {word} {prose(chance, 20)}")
    return path.relative_to(root).as_posix()


@pytest.mark.parametrize("seed", range(2))
def test_passages_equal_their_lines_and_a_new_word_is_found_or_pending(
    jail, root, put, find, hurried, index, seed
):
    chance = random.Random(seed)
    for step in range(40):
        word = f"novel{chr(97 + step // 26)}{chr(97 + step % 26)}x"
        path = change_something(chance, root, put, word)
        if chance.random() < 0.1:
            shutil.rmtree(index, ignore_errors=True)
        if chance.random() < 0.15:
            damage(chance, index)
        if chance.random() < 0.2:
            settle()

        ask = chance.choice([find, find, hurried])
        new, common = ask(word), ask(" ".join(chance.sample(WORDS[:8], 2)))

        assert path in [passage["path"] for passage in new["passages"]] or (ask is hurried and new["pending"])
        for passage in new["passages"] + common["passages"]:
            first, count = passage["start_line"], passage["end_line"] - passage["start_line"] + 1
            lines = read_file(jail, passage["path"], offset=first, limit=count)["content"]
            if "start_column" in passage:
                lines = lines[passage["start_column"] - 1 :][: len(passage["text"])]
            assert passage["text"] == lines
            assert len(lines) <= 1100


def test_what_a_call_had_no_time_for_is_pending_and_then_done_in_the_background(hurried, put):
    put("a.txt", "deposit")
    put("b.pdf", pdf("deposits"))
    settle()
    assert hurried("deposit") == {"passages": [], "skipped": [], "pending": 2}
    assert background_index.backlog.wait(120)

    result = hurried("deposit")
    assert (len(result["passages"]), result["pending"]) == (2, 0)


def test_damage_to_any_part_of_the_index_changes_no_answer(find, put, index):
    for number in range(3):
        put(f"{number}.txt", prose(random.Random(number), 8))
    settle()
    query = " ".join(WORDS)
    expected = find(query)
    (segment,) = index.iterdir()
    sound = segment.read_bytes()
    for at in range(0, len(sound), 23):
        shutil.rmtree(index)
        index.mkdir()
        segment.write_bytes(sound[:at] + bytes([sound[at] ^ 0x55]) + sound[at + 1 :])
        assert find(query) == expected


def test_an_index_that_grew_by_many_changes_stays_small_and_answers_as_a_new_one(find, put, index):
    chance = random.Random(0)
    for _ in range(30):
        put(f"{chance.randrange(12)}.txt", prose(chance, 10))
        find("rent")
    settle()
    find("rent")
    assert background_index.backlog.wait(120)
    grown = find("rent deposit roof", limit=30)
    assert len(list(index.iterdir())) <= 7

    shutil.rmtree(index)
    assert find("rent deposit roof", limit=30) == grown


def test_callers_that_index_and_merge_at_once_each_find_their_own_word(paths, put):
    def write_and_find(caller):
        for step in range(8):
            word = f"{'abcd'[caller]}{'abcdefgh'[step]}wordx"
            put(f"{caller}/{step % 3}.txt", f"{word} rent")
            assert paths(word) == [f"{caller}/{step % 3}.txt"]

    with ThreadPoolExecutor(4) as callers:
        list(callers.map(write_and_find, range(4)))


def test_much_text_is_indexed_in_another_process_and_its_death_loses_nothing(paths, put):
    put("a.txt", prose(random.Random(0), 400) + "\nneedle")
    assert paths("needle") == ["a.txt"]
    indexers = children(segment_builder.__name__)
    assert indexers
    for indexer in indexers:
        indexer.kill()
    put("b.txt", prose(random.Random(1), 400) + "\nthimble")
    assert paths("thimble") == ["b.txt"]


def test_a_document_is_quoted_after_its_text_has_left_the_cache(find, put, index):
    put("a.pdf", pdf("deposit"))
    settle()
    expected = find("deposit")
    shutil.rmtree(index.parent.parent / "documents")
    assert find("deposit") == expected


@pytest.mark.parametrize("trouble", ["out of reach", "disk full", "past its limit"])
def test_a_call_is_answered_where_the_index_cannot_be_stored(jail_with, put, index, monkeypatch, trouble):
    def no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    put("a.txt", "deposit")
    if trouble == "out of reach":
        index.parent.parent.mkdir(parents=True)
        index.parent.write_text("a file in the folder's place")
    if trouble == "disk full":
        monkeypatch.setattr(os, "replace", no_space)

    result = find_passages(
        jail_with(index_bytes=10 if trouble == "past its limit" else 1 << 20), "workspace", "deposit"
    )

    assert ([passage["text"] for passage in result["passages"]], result["pending"]) == (["deposit"], 0)
    assert not list(index.glob("*"))


def test_the_least_recently_used_indexes_go_first(jail, jail_with, put, index):
    put("a.txt", "deposit")
    settle()
    for age, name in enumerate(["newer", "older", "used"], 1):
        find_passages(jail, name, "deposit")
        os.utime(index.parent / name, (0, time.time() - 3600 * age))
    find_passages(jail, "used", "deposit")
    (size,) = {path.stat().st_size for path in index.parent.glob("*/*")}

    assert prune_indexes(jail_with(index_bytes=2 * size).settings) == size
    assert sorted(path.name for path in index.parent.iterdir()) == ["newer", "used"]


def workspace_of(store, agent):
    workspace = owners_workspace(store, agent.session["workspace_id"])
    return workspace, store.data.cache / "passages" / workspace.id


@pytest.mark.settings(search_seconds=1e-9)
def test_what_is_written_is_indexed_before_anyone_asks(store, agent, monkeypatch):
    monkeypatch.setattr(background_index, "QUIET_SECONDS", 0.1)
    workspace, index = workspace_of(store, agent)
    agent.write("small.txt", "rent")
    assert background_index.backlog.wait(120)
    assert not index.exists()

    for name, content in {"small.txt": "rent " * 120_000, "later.txt": "deposit"}.items():
        agent.write(name, content)
        assert background_index.backlog.wait(120)

    result = FIND_PASSAGES.call(workspace, {"query": "deposit"})
    assert ([passage["path"] for passage in result["passages"]], result["pending"]) == (["later.txt"], 0)


def test_an_index_goes_with_its_workspace(store, agent):
    workspace, index = workspace_of(store, agent)
    agent.write("a.txt", "deposit")
    FIND_PASSAGES.call(workspace, {"query": "deposit"})
    assert index.exists()

    agent.api.ok("DELETE", agent.url)
    assert background_index.backlog.wait(120)
    assert not index.exists()

    trash.restore(store, agent.id)
    assert FIND_PASSAGES.call(workspace, {"query": "deposit"})["passages"]


def test_an_index_is_in_no_backup_and_no_concern_of_the_doctor(store, agent, carrel, tmp_path):
    agent.write("a.txt", "deposit")
    agent.call("find_passages", query="deposit")

    assert "passages" not in carrel("doctor", check=True).stdout.replace(str(tmp_path), "")
    carrel("backup", tmp_path / "backup", check=True)
    assert list(store.data.cache.rglob("*.terms"))
    assert b".terms" not in (tmp_path / "backup/backup.tar").read_bytes()


@pytest.mark.settings(index_bytes=1000)
def test_the_clean_up_prunes_indexes(store):
    index = store.data.cache / "passages/old"
    index.mkdir(parents=True)
    (index / "x.terms").write_bytes(bytes(2000))
    assert clean_up(store)["bytes"] == 2000
    assert not index.exists()


def test_a_repeated_call_does_not_gather_the_digests_again(jail, find, put):
    put("a.txt", "deposit")
    settle()
    find("deposit")
    settle()  # a segment's head is cached only once its file has settled

    def digests():
        with Index(jail, "workspace") as index:
            index.refresh()
            return Corpus(list(index.entries.values())).digests

    assert digests() is digests()
