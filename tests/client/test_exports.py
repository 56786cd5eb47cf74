"""Exports and imports through the client, and as the manual shows them."""

import httpx
import pytest

from carrel.client import Client
from carrel.errors import CarrelError
from tests.docs.transcripts import check_examples, examples_of
from tests.support.exports import Unpacked


def test_a_session_is_exported_and_imported_by_another_user(served, new_user, tmp_path):
    with Client(served.url, new_user()[1]) as sender, Client(served.url, new_user()[1]) as receiver:
        session = sender.create_session(name="Chat")
        session.upload("large.bin", bytes(3 << 20))
        assert session.export(tmp_path / "chat.tar") == (tmp_path / "chat.tar").stat().st_size
        imported = receiver.import_workspace(tmp_path / "chat.tar")
        assert imported["name"] == "Chat"
        assert receiver.session(imported["id"]).read_bytes("large.bin") == bytes(3 << 20)


@pytest.mark.parametrize(("options", "usual", "long"), [({}, 120, 1800), ({"timeout": 5}, 5, 5)])
def test_an_import_has_a_key_and_more_time_unless_a_timeout_is_given(options, usual, long):
    sent = []

    def answer(request):
        sent.append((request.extensions["timeout"]["read"], "Idempotency-Key" in request.headers))
        return httpx.Response(200, json={}, headers={"Carrel-Idempotency-Hours": "24"})

    with Client("http://127.0.0.1", "token", transport=httpx.MockTransport(answer), **options) as client:
        client.import_workspace(b"")
    assert sent == [(usual, False), (long, True)]


def test_the_manuals_example_works(served, token, tmp_path):
    check_examples(examples_of("docs/export.md"), tmp_path, {"CARREL_URL": served.url, "CARREL_TOKEN": token})


def test_a_refusal_in_the_middle_of_an_upload_reaches_the_client(served, token, tmp_path):
    with Client(served.url, token) as client:
        client.create_session().export(tmp_path / "empty.tar")
        unpacked = Unpacked((tmp_path / "empty.tar").read_bytes())
        unpacked.about["sizes"]["bytes"] = 1 << 50
        unpacked.write("files/large.bin", bytes(20 << 20))
        with pytest.raises(CarrelError) as refusal:
            client.import_workspace(unpacked.packed())
    assert refusal.value.code == "quota_exceeded"
