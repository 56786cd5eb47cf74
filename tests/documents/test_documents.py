"""What holds for every format: the cache, the parser processes, limits and refusals."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from reportlab.pdfgen.canvas import Canvas

from carrel.documents import cache, prune_cache
from carrel.documents.formats.docx import OLE_MAGIC
from carrel.files.read_lines import read_file
from carrel.files.versions import content_digest
from carrel.search import search_files
from tests.documents.makers import png, repacked
from tests.documents.samples import docx, pdf, run
from tests.support.files import children, matches, pages, places, refused, settle, whole_text

PARSER = "carrel.documents.parser"
LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
UNREADABLE = {
    "locked.pdf": (pdf("needle", password="secret"), "encrypted"),
    "scan.pdf": (pdf(None, None), "scanned"),
    "cut.pdf": (pdf("needle")[:300], "damaged"),
    "noise.pdf": (bytes(range(256)), "damaged"),
    "locked.docx": (OLE_MAGIC + bytes(8) + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
    "renamed.docx": (OLE_MAGIC + bytes(8), "does not read"),
    "scan.docx": (repacked(docx("<w:p/>", image=""), {"word/image.xml": lambda _: png(600, 800)}), "scanned"),
    "cut.docx": (docx(f"<w:p>{run('needle')}</w:p>")[:200], "damaged"),
    "broken.docx": (docx(f"<w:p>{run('needle')}</w:p><w:p>"), "damaged"),
    "laughs.docx": (
        docx(f"<w:p>{run('&e10;')}</w:p>", prologue=f'<!DOCTYPE d [<!ENTITY e0 "ha">{LAUGHS}]>'),
        "damaged",
    ),
}


@pytest.fixture
def parses(monkeypatch):
    """The documents that went to a parser."""
    calls, parse = [], cache.parse
    monkeypatch.setattr(cache, "parse", lambda *arguments: calls.append(arguments) or parse(*arguments))
    return calls


@pytest.fixture
def stopped_parsers(jail, put):
    """Parsers that hang on the next document."""
    put("first.pdf", pdf("first"))
    read_file(jail, "first.pdf")
    parsers = children(PARSER)
    for parser in parsers:
        parser.suspend()
    yield parsers
    for parser in parsers:
        if parser.is_running():
            parser.resume()


def test_a_pdf_is_read_and_searched_with_its_pages(jail, put):
    data = pdf("one\ntwo", None, "Café needle\nfour")
    put("a.pdf", data)
    page = read_file(jail, "a.pdf", offset=2, limit=3)
    assert (page["content"], page["version"]) == ("two\n\nCafé needle\n", content_digest([data]))
    assert page["pages"] == [{"page": 1, "line": 1}, {"page": 2, "line": 3}, {"page": 3, "line": 4}]
    assert whole_text(jail, "a.pdf", limit=1) == "one\ntwo\n\nCafé needle\nfour\n"
    assert [(m["line"], m["page"]) for m in matches(jail, "two|needle")] == [(2, 1), (4, 3)]


def test_a_word_split_by_a_hyphen_is_found(jail, put):
    put("a.pdf", pdf("They shall indem-\nnify the owner"))
    assert whole_text(jail, "a.pdf") == "They shall indemnify\nthe owner\n"


def test_kerning_by_ghostscript_is_not_taken_for_a_space(jail, root):
    canvas = Canvas(str(root / "a.pdf"))
    canvas.setProducer("GPL Ghostscript 10.00.0")
    line = canvas.beginText(50, 700)
    for word_space, text in ((-3.3, "howev er"), (0, " the rent")):
        line.setWordSpace(word_space)
        line.textOut(text)
    canvas.drawText(line)
    canvas.save()
    assert whole_text(jail, "a.pdf") == "however the rent\n"


def test_content_decides_what_a_file_is(jail, put):
    put("download", pdf("needle"))
    put("notes.pdf", "needle")
    assert [(m["path"], m.get("page")) for m in matches(jail, "needle")] == [
        ("download", 1),
        ("notes.pdf", None),
    ]


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_document_is_named_and_the_search_goes_on(jail, put, name):
    data, cause = UNREADABLE[name]
    put(name, data)
    put("z.txt", "needle")
    result = search_files(jail, "needle")
    (skipped,) = result["skipped"]
    assert (skipped["path"], [match["path"] for match in result["matches"]]) == (name, ["z.txt"])
    assert cause in skipped["reason"]
    with refused("binary_file") as caught:
        read_file(jail, name)
    assert skipped["reason"] in caught.value.detail


def test_many_unreadable_documents_are_counted(jail, put, searchers):
    for number in range(120):
        put(f"{number:03}.pdf", UNREADABLE["scan.pdf"][0])
    (page,) = pages(search_files, jail, "needle")
    assert len(page["skipped"]) == 100
    assert [(each["cause"], each["count"]) for each in page["skipped_counts"]] == [("scanned", 120)]


def test_a_document_past_the_limit_is_refused_until_the_limit_is_raised(jail, jail_with, put):
    put("packed.docx", docx(f"<w:p>{run('a' * 50_000)}</w:p>"))
    put("long.pdf", pdf(*["needle"] * 50))
    for name in ("packed.docx", "long.pdf"):
        with refused("too_large"):
            read_file(jail_with(max_document_bytes=10_000), name)
        assert read_file(jail, name)["content"]


def test_text_is_cached_by_content(jail, put, parses):
    put("a.pdf", pdf("needle"))
    put("copy.pdf", pdf("needle"))
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(lambda _: len(places(jail, "needle")), range(4))) == {2}
    assert len(parses) == 1


def test_a_replaced_pdf_is_never_answered_from_the_cache(jail, put):
    before = put("a.pdf", pdf("word 0")).stat()
    for number in range(1, 6):
        if number % 2:
            settle()
        assert whole_text(jail, "a.pdf") == f"word {number - 1}\n"
        os.utime(put("a.pdf", pdf(f"word {number}")), ns=(before.st_atime_ns, before.st_mtime_ns))
        assert [match["text"] for match in matches(jail, "word")] == [f"word {number}"]


def test_a_cache_that_is_damaged_deleted_or_out_of_reach_does_no_harm(jail, put):
    put("a.pdf", pdf("needle"))
    folder = jail.settings.data_dir / "cache"
    assert whole_text(jail, "a.pdf") == "needle\n"
    for damage in (lambda data: data[:-3], lambda data: data[2:], lambda data: b""):
        (entry,) = folder.glob("documents/*/*.pdf.*")
        entry.write_bytes(damage(entry.read_bytes()))
        assert whole_text(jail, "a.pdf") == "needle\n"
    shutil.rmtree(folder)
    folder.write_text("not a folder")
    assert whole_text(jail, "a.pdf") == "needle\n"


def test_pruning_drops_the_text_used_longest_ago(jail, jail_with, put, parses):
    for name in ("a.pdf", "b.pdf"):
        put(name, pdf(name))
        read_file(jail, name)
    entries = list(jail.settings.data_dir.glob("cache/documents/*/*.pdf.*"))
    for entry in entries:
        os.utime(entry, (0, 0))
    read_file(jail, "a.pdf")
    assert prune_cache(jail.settings) == 0
    assert prune_cache(jail_with(cache_bytes=entries[0].stat().st_size + 20).settings) > 0
    read_file(jail, "a.pdf")
    assert len(parses) == 2
    read_file(jail, "b.pdf")
    assert len(parses) == 3


def test_a_parser_that_hangs_is_ended(jail, jail_with, put, stopped_parsers):
    put("a.pdf", pdf("needle"))
    with refused("too_large") as caught:
        read_file(jail_with(document_seconds=0.2), "a.pdf")
    assert "time limit" in caught.value.detail
    assert len(children(PARSER)) == len(stopped_parsers) - 1


def test_a_parser_that_crashes_costs_one_document(jail, put, stopped_parsers, parses):
    put("a.pdf", pdf("needle one"))
    put("b.pdf", pdf("needle two"))
    with ThreadPoolExecutor(1) as threads:
        search = threads.submit(search_files, jail, "needle")
        while not parses:
            time.sleep(0.01)
        time.sleep(0.1)
        for parser in stopped_parsers:
            parser.send_signal(signal.SIGKILL)
    assert [skipped["path"] for skipped in search.result()["skipped"]] == ["a.pdf"]
    assert [match["path"] for match in search.result()["matches"]] == ["b.pdf"]


def test_a_slow_document_does_not_hold_a_search_past_its_deadline(jail_with, put, stopped_parsers):
    put("a.txt", "needle")
    put("b.pdf", pdf("needle"))
    jail = jail_with(search_seconds=0.05)
    first = search_files(jail, "needle")
    assert ([match["path"] for match in first["matches"]], first["truncated"]) == (["a.txt"], True)
    for parser in stopped_parsers:
        parser.resume()
    assert search_files(jail, "needle", cursor=first["next_cursor"])["matches"][0]["path"] == "b.pdf"
