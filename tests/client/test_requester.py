"""What is repeated when the network fails, and what never is."""

import json
import os
import random
import socket
import threading

import httpx
import pytest

from carrel.client import Client, ConflictError, UnavailableError, UnreachableError, requester
from carrel.errors import CarrelError
from carrel.http.problems import headers_for
from carrel.queues import BusyError
from tests.client.stand_ins import Relay

DATA = random.Random(2).randbytes(400_000)


def refusal(code, wait="0"):
    error = CarrelError(code, "Not now.", "Wait.")
    return error.status, {"retry-after": wait}, json.dumps(error.problem()).encode()


@pytest.fixture
def client(connect, relay):
    return connect(relay.url)


def test_a_read_is_repeated(session, relay):
    session.write_file("a", "text")
    for read in (session.read_text, lambda path: session.read_bytes(path).decode()):
        relay.faults = ["lose", (502, {}, b"<html>"), refusal("unavailable")]
        assert read("a") == "text"


def test_a_timed_out_append_that_is_retried_lands_once(served, token, sync_session, root):
    """The first attempt's change is made, and its answer is held back until the client has given up on it."""

    class Slow(Relay):
        def respond(self, request, body):
            if request.command == "POST" and not appended.is_set():
                request.answer = lambda *answer: (appended.set(), retried.wait(30))
            elif request.command == "POST":
                retried.set()
            super().respond(request, body)

    appended, retried = threading.Event(), threading.Event()
    with Slow(served.url) as slow, Client(slow.url, token, timeout=1) as client:
        client.session(sync_session.id).write_file("log", "once\n", mode="append")
    assert retried.is_set()
    assert (root / "log").read_text() == "once\n"


@pytest.mark.parametrize("fault", ["lose", "cut", (504, {}, b"<html>"), refusal("unavailable")])
def test_a_change_is_repeated_and_made_once(client, session, relay, root, fault):
    changes = [
        lambda: client.create_case("Lease"),
        client.create_session,
        session.fork,
        lambda: session.add_message("user", "hello"),
        lambda: session.write_file("log", "once\n", mode="append"),
        lambda: session.upload("a", DATA * 3, overwrite=False),
        lambda: session.remove("a"),
        lambda: session.undo(1),
        lambda: session.restore_checkpoint(mark),
        session.create_checkpoint,
    ]
    mark = session.create_checkpoint()["id"]
    for change in changes:
        relay.faults = [fault]
        change()
    assert len(list(client.list_cases())) == len(list(session.list_messages())) == 1
    assert len(list(client.list_sessions())) == len(list(session.list_checkpoints())) == 3
    assert len(list(session.history())) == 4
    assert os.listdir(root) == ["Notes"]


def test_a_server_that_ignores_keys_is_sent_no_change_twice(connect, session, relay, root):
    older = connect(relay.url).session(session.id)
    relay.faults = [(200, {}, b"{}"), "lose"]  # its answer to `GET /v1/me` says nothing of keys
    with pytest.raises(UnreachableError, match="may have been made"):
        older.write_file("log", "once\n", mode="append")
    assert (root / "log").read_text() == "once\n"


@pytest.mark.parametrize("later", ["lose", refusal("rate_limited")])
def test_when_the_retries_end_the_error_says_that_the_change_may_be_made(session, relay, root, later):
    relay.faults = ["lose", later, later, later]
    with pytest.raises(UnavailableError, match="may have been made"):
        session.write_file("log", "once\n", mode="append")
    assert (root / "log").read_text() == "once\n"


def test_a_change_that_only_waited_in_vain_is_not_said_to_be_maybe_made(session, relay):
    busy = BusyError("another change to finish", 60)
    gave_up = (busy.status, {"retry-after": "0"}, json.dumps(busy.problem()).encode())
    relay.faults = [gave_up] * 4
    with pytest.raises(UnavailableError) as raised:
        session.write_file("log", "once\n", mode="append")
    assert raised.value.hint == busy.hint
    relay.faults = ["lose", gave_up, gave_up, gave_up]
    with pytest.raises(UnavailableError, match="may have been made by an earlier attempt"):
        session.write_file("log", "once\n", mode="append")


def test_a_model_is_not_told_that_a_change_that_only_waited_may_be_made(session, relay):
    busy = BusyError("another change to finish", 60)
    as_text = f"Error {busy}".encode()
    relay.faults = [(busy.status, headers_for(busy) | {"Retry-After": "0"}, as_text)] * 4
    call = {"type": "tool_use", "id": "1", "name": "create_directory", "input": {"path": "a"}}
    assert session.answer(call)["content"].endswith(busy.hint)


@pytest.mark.parametrize("later", [b"other", b"cut"])
def test_a_file_that_changes_between_attempts_is_named_as_the_cause(
    served, token, sync_session, root, tmp_path, later
):
    class Losing(httpx.HTTPTransport):
        def handle_request(self, request):
            response = super().handle_request(request)
            if request.method == "PUT" and source.read_bytes() == b"first":
                response.close()
                source.write_bytes(later)
                raise httpx.ReadError("lost")
            return response

    source = tmp_path / "source"
    source.write_bytes(b"first")
    with (
        Client(served.url, token, transport=Losing()) as client,
        pytest.raises(ConflictError, match=r"local file changed.*may have stored"),
    ):
        client.session(sync_session.id).upload("a", source)
    assert (root / "a").read_bytes() == b"first"


@pytest.mark.parametrize("fault", ["lose", (504, {}, b"<html>"), refusal("unavailable")])
def test_a_change_that_takes_no_key_is_not_repeated(session, relay, fault):
    relay.seen, relay.faults = [], [fault] * 9
    with pytest.raises(UnavailableError):
        session.create_token()
    assert len(relay.seen) == 1


def test_a_rate_limited_upload_is_sent_again_from_its_start(session, relay, root):
    relay.faults = [refusal("rate_limited")] * 2
    session.upload("a", DATA)
    assert (root / "a").read_bytes() == DATA


def test_a_pipe_that_has_been_read_is_not_sent_again():
    class Limiting(httpx.BaseTransport):
        def handle_request(self, request):
            bodies.append(b"".join(request.stream))
            status, headers, body = refusal("rate_limited")
            return httpx.Response(status, headers=headers, content=body)

    bodies, (reading, writing) = [], os.pipe()
    os.write(writing, b"only once")
    os.close(writing)
    with open(reading, "rb") as pipe, pytest.raises(UnavailableError, match="rate_limited"):
        Client("http://127.0.0.1", "token", transport=Limiting()).stage_upload("a", pipe)
    assert bodies == [b"only once"]


def test_retries_end_and_a_long_wait_is_left_to_the_caller(connect, relay):
    client = connect(relay.url, retries=2)
    for wait, attempts in (("0", 3), ("3600", 1)):
        relay.seen, relay.faults = [], [refusal("rate_limited", wait)] * 9
        with pytest.raises(UnavailableError, match="rate_limited"):
            client.create_case("Lease")
        assert len(relay.seen) == attempts


def test_a_change_that_found_no_server_is_sent_again(served, token, monkeypatch):
    class Restarting(httpx.HTTPTransport):
        def handle_request(self, request):
            if refusals:
                raise refusals.pop()
            return super().handle_request(request)

    monkeypatch.setattr(requester, "_FIRST_PAUSE", 0.001)
    refusals = [httpx.ConnectError("refused"), httpx.ConnectTimeout("")]
    with Client(served.url, token, transport=Restarting()) as client:
        client.create_case("Lease")
        assert len(list(client.list_cases())) == 1


def test_a_server_that_is_down_or_silent_is_named(connect):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(UnreachableError, match=f"(?s){url}.*server is running"):
            connect(url).create_case("Lease")
        ours.listen()
        with pytest.raises(UnreachableError, match=r"(?s)timed out.*may have been made.*`timeout`"):
            connect(url, timeout=0.05).delete_case("case")
        with pytest.raises(UnreachableError, match=r"(?s)timed out.*busy.*`timeout`"):
            connect(url, timeout=0.05, retries=0).me()


@pytest.mark.parametrize(
    "answer", [(200, {}, b"<html>"), (404, {}, b"[]"), (308, {"location": "/login"}, b"")]
)
def test_another_services_answer_is_never_taken_for_a_result(session, relay, answer):
    relay.faults = [answer] * 3
    call = {"type": "tool_use", "id": "1", "name": "list_files", "input": {}}
    for ask in (
        lambda: session.read_file("a"),
        lambda: session.read_bytes("a"),
        lambda: session.answer(call),
    ):
        with pytest.raises(UnreachableError, match="not Carrel's"):
            ask()


def test_a_download_goes_on_where_it_broke_off(session, relay, tmp_path):
    session.upload("a", DATA)
    relay.seen, relay.faults = [], ["cut", "cut"]
    session.download("a", tmp_path / "a")
    assert (tmp_path / "a").read_bytes() == DATA
    assert [request.headers["range"] for request in relay.seen] == [None, "bytes=200000-", "bytes=300000-"]


def test_a_download_never_joins_two_versions(session, relay, root, tmp_path):
    session.upload("a", DATA)
    relay.faults = ["cut", lambda: (root / "a").write_bytes(DATA[::-1]) and None]
    with pytest.raises(ConflictError, match="version_conflict"):
        session.download("a", tmp_path / "a")
    relay.faults = ["cut", (200, {}, DATA)]  # a proxy that ignores the range
    with pytest.raises(UnreachableError):
        session.download("a", tmp_path / "a")
    assert os.listdir(tmp_path) == []


def test_a_download_that_cannot_finish_leaves_nothing(session, relay, tmp_path):
    session.upload("a", DATA)
    relay.faults = ["cut"] * 9
    for download in (lambda to: session.download("a", to), session.download_archive):
        with pytest.raises(UnreachableError):
            download(tmp_path / "a")
        assert os.listdir(tmp_path) == []
