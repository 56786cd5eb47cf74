"""A host that is slow to give a client's document holds up nobody's reads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import anyio

from carrel.accounts.oauth import client_documents
from carrel.tools import dispatcher
from carrel.tools.dispatched_call import Shares
from tests.oauth.application import Application
from tests.oauth.test_client_documents import URL, document


def test_its_user_reads_meanwhile_with_a_share_of_one_thread(http, me, monkeypatch):
    asked, may_answer = threading.Event(), threading.Event()

    async def slow_host(url):
        asked.set()
        while not may_answer.is_set():
            await anyio.sleep(0.01)
        return document()

    monkeypatch.setattr(client_documents, "_fetch", slow_host)
    monkeypatch.setitem(dispatcher._SHARES, "read", Shares("read", workspace=1, user=1))
    with ThreadPoolExecutor(2) as threads:
        consent = threads.submit(me.reads, Application(http, URL).consent_url())
        try:
            assert asked.wait(20)
            assert threads.submit(me.get, "/account").result(10).status_code == 200
        finally:
            may_answer.set()
        assert "Published" in consent.result()
