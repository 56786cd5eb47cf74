"""Parsing documents when they arrive, and recognising the text in their pictures."""

import io
import os
import threading
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from carrel.background_jobs import Backlog
from carrel.documents import cache, ocr_batches, parse_ahead, pool
from carrel.files.read_lines import read_file
from carrel.search import search_files
from tests.documents.samples import pdf
from tests.support.files import matches, refused
from tests.support.needs import missing


@pytest.fixture
def roles(monkeypatch):
    """Of the parsers that documents went to."""
    finish()
    seen, parse = [], cache.parse
    monkeypatch.setattr(cache, "parse", lambda *arguments: seen.append(arguments[4]) or parse(*arguments))
    return seen


@pytest.fixture
def recognising(jail_with):
    if not ocr_batches.is_installed():
        missing("carrel[ocr] is not installed")
    return jail_with(ocr=True)


def finish():
    assert parse_ahead.parsing.wait(200)
    assert parse_ahead.recognising.wait(200)


def picture(*words):
    image = Image.new("RGB", (900, 200), "white")
    for column, word in enumerate(words):
        ImageDraw.Draw(image).text((30 + 500 * column, 70), word, "black", ImageFont.load_default(40))
    return image


def saved(image, **options):
    image.save(data := io.BytesIO(), **options)
    return data.getvalue()


def scan(*pages):
    """A page that is given as a tuple is a picture of its words."""
    canvas = Canvas(data := io.BytesIO(), (450, 100))
    for page in pages:
        if isinstance(page, tuple):
            canvas.drawImage(ImageReader(picture(*page)), 0, 0, 450, 100)
        else:
            canvas.drawString(10, 50, page)
        canvas.showPage()
    canvas.save()
    return data.getvalue()


def test_an_uploaded_document_is_parsed_before_anyone_asks(agent, roles):
    assert agent.raw("PUT", "a.pdf", content=pdf("needle")).is_success
    finish()
    assert agent.post("search_files", pattern="needle").json()["matches"][0]["page"] == 1
    assert roles == [pool.AHEAD]


def test_workspaces_take_turns_and_a_failure_costs_one_step():
    backlog = Backlog("test", rest_seconds=0)
    order = []
    queued = threading.Event()
    backlog.add("first", "gate", lambda: not queued.wait() or 1 / 0)
    for owner, key in [("busy", 1), ("busy", 2), ("busy", 1), ("busy", 3), ("other", 4)]:
        backlog.add(owner, key, lambda key=key: order.append(key) or order == [1])
    queued.set()
    assert backlog.wait(60)
    assert order == [1, 4, 2, 3, 1]


@pytest.mark.slow
def test_a_scan_is_named_while_it_is_recognised_and_then_found_with_its_page(
    recognising, put, roles, monkeypatch
):
    monkeypatch.setattr(cache, "BATCH_PICTURES", 1)
    put("a.pdf", scan("Cover letter", ("Liability cap", "900,000"), ("Signed in Vienna",)))
    cursor = read_file(recognising, "a.pdf", limit=1)["next_cursor"]
    assert [each["cause"] for each in search_files(recognising, "Vienna")["skipped"]] == ["recognising"]
    finish()
    assert [(m["page"], m["text"]) for m in matches(recognising, "cap|Vienna")] == [
        (2, "Liability cap 900,000"),
        (3, "Signed in Vienna"),
    ]
    result = read_file(recognising, "a.pdf", pages="2")
    assert result["content"].startswith("[Recognised")
    assert "unread_pages" not in result
    assert roles == [pool.FOR_CALLER, pool.RECOGNISING, pool.RECOGNISING]
    with refused("version_conflict"):  # the lines have moved
        read_file(recognising, "a.pdf", cursor=cursor)


@pytest.mark.slow
def test_a_real_scan_is_found_by_its_words(recognising, put):
    report = Path(os.environ.get("SAMPLES", ""), "markitdown/MEDRPT-2024-PAT-3847_medical_report_scan.pdf")
    if not report.is_file():
        pytest.skip("SAMPLES names no folder with markitdown's test files in `markitdown/`")
    put("report.pdf", report.read_bytes())
    assert not search_files(recognising, "total cholesterol")["matches"]
    finish()
    assert [match["page"] for match in matches(recognising, "total cholesterol", phrase=True)] == [2]


@pytest.mark.slow
def test_a_reader_waits_for_a_picture_that_is_all_there_is(recognising, put):
    upright = Image.Exif()
    upright[0x0112] = 6  # as a phone stores a photo that was taken on its side
    put("photo.jpg", saved(picture("Receipt 4711").rotate(90, expand=True), format="JPEG", exif=upright))
    put("fax.tif", saved(picture("Cover"), format="TIFF", save_all=True, append_images=[picture("Offer")]))
    put("wall.png", saved(picture(), format="PNG"))
    assert "Receipt 4711" in read_file(recognising, "photo.jpg")["content"]
    assert "Offer" in read_file(recognising, "fax.tif", pages="2")["content"]
    with refused("binary_file") as caught:
        read_file(recognising, "wall.png")
    assert caught.value.extra["cause"] == "blank"
    finish()


def test_a_recogniser_that_fails_leaves_the_rest_of_the_document(recognising, put, monkeypatch):
    parse = cache.parse
    monkeypatch.setattr(
        cache,
        "parse",
        lambda *given: {"refusal": "crashed"} if given[4] is pool.RECOGNISING else parse(*given),
    )
    put("a.pdf", scan("Cover letter", ("Offer",)))
    read_file(recognising, "a.pdf")
    finish()
    result = read_file(recognising, "a.pdf")
    assert (result["content"], result["unread_pages"]) == ("Cover letter\n\n", [2])
    assert "failed" in result["unread"]


def test_without_the_extra_a_picture_is_named_with_the_way_to_get_it(jail, put):
    put("photo.png", saved(picture("Receipt"), format="PNG"))
    assert "carrel[ocr]" in search_files(jail, "Receipt")["skipped"][0]["reason"]


def test_a_failed_job_is_logged_as_carrel_background(caplog):
    backlog = Backlog("failing", rest_seconds=0)
    backlog.add("owner", "key", lambda: 1 / 0)
    assert backlog.wait(10)
    failures = [record for record in caplog.records if record.message == "Background work failed."]
    assert [record.name for record in failures] == ["carrel.background"]
