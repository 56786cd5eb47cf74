"""The screen of a scan shows before its text is recognised, and asks again until that is there."""

import threading

import pytest

from carrel.documents import cache, ocr_batches, pool
from tests.documents.test_background import finish, picture, saved, scan
from tests.support.server import wait_until
from tests.web.visitor import words


@pytest.fixture
def may_recognise(monkeypatch):
    """Recognition waits for this event, and then finds the same words in every picture."""
    allowed = threading.Event()
    parse = cache.parse

    def held_parse(source, text, task, limits, role, owners):
        if role is pool.RECOGNISING:
            allowed.wait(20)
            task = {**task, "recognised": ["Signed in Vienna"], "recognise": 0}
        return parse(source, text, task, limits, pool.FOR_CALLER, owners)

    monkeypatch.setattr(ocr_batches, "is_installed", lambda: True)
    monkeypatch.setattr(cache, "parse", held_parse)
    yield allowed
    allowed.set()
    finish()


@pytest.mark.settings(ocr=True)
def test_a_scan_shows_at_once_and_its_text_follows(me, case, may_recognise):
    earlier = scan(("Draft",))
    (case.root / "fax.tif").write_bytes(saved(picture("Offer"), format="TIFF"))
    (case.root / "mixed.pdf").write_bytes(scan("Cover letter", ("Offer",)))
    version = case.agent.raw("PUT", "a.pdf", content=earlier).json()["version"]
    case.agent.raw("PUT", "a.pdf", content=scan(("Offer",)))
    screens = {
        f"{case.url}?path=a.pdf&source=1": "Its text is still being read",
        f"{case.url}?path=fax.tif": "Its text is still being read",
        f"{case.url}?path=mixed.pdf&source=1": "Cover letter",
        f"{case.url}/version?path=a.pdf&version={version}&source=1": "Its text is still being read",
    }
    assert "<iframe" in me.get(case.url, path="a.pdf").text
    for address, shown in screens.items():
        screen = me.get(address)
        assert shown in words(screen)
        assert 'id="content" data-live' in screen.text
        assert "data-polled" in screen.text
    may_recognise.set()
    for address in screens:
        wait_until(lambda address=address: "data-polled" not in me.get(address).text)
        assert "Signed in Vienna" in me.reads(address)
