"""What a host application calls: users, the trash, narrow tokens, forks, links and events."""

import json

import httpx
import pytest

from carrel.client import ForbiddenError, NotFoundError, UnauthorizedError, UnreachableError

STREAM = {"content-type": "text/event-stream"}


def test_an_admin_sees_a_user_through(connect, served):
    admin, name = connect(token=served.store.data.admin_token.read_text()), "tenant/../é ?"
    added = admin.add_user(name)
    assert name in [user["name"] for user in admin.list_users()]
    me = connect(token=admin.create_user_token(name, expires_in=60)["token"]).me()
    assert (me["id"], me["is_admin"], bool(me["expires_at"])) == (added["id"], False, True)
    assert admin.revoke_user(name)["revoked"] == 2
    assert admin.remove_user(name, erase=True)["erased"]
    with pytest.raises(NotFoundError):
        admin.remove_user(name, to="admin")


def test_an_admin_sets_a_workspaces_limits_and_its_owner_polls(connect, served, session):
    admin = connect(token=served.store.data.admin_token.read_text())
    admin.set_limits(session.workspace_id, files=5, history_days=90)
    admin.set_limits(session.workspace_id, history_days=None, hold=True)
    own = admin.get_limits(session.workspace_id)
    assert (own["files"], own["history_days"], own["hold"]) == (5, None, True)
    for name in "abc":
        session.write_file(name, "text")
    assert [change["path"] for change in session.history(after=1)] == ["b", "c"]


def test_a_case_is_found_by_its_external_id_and_goes_through_the_trash(client):
    client.create_case("Another")
    case = client.create_case("Lease", external_id="m 1&", extra={"plan": "gold"})
    assert list(client.list_cases(external_id="m 1&")) == [case]
    assert client.update_case(case["id"], extra={"plan": "free"})["extra"] == {"plan": "free"}
    client.delete_case(case["id"])
    assert [item["name"] for item in client.list_trash()] == ["Lease"]
    assert client.restore_from_trash(case["id"])["type"] == "case"
    client.delete_case(case["id"])
    client.purge_from_trash(case["id"])
    assert list(client.list_trash()) == []


def test_an_empty_name_is_no_session(client, session):
    with pytest.raises(NotFoundError):
        client.session("")


def test_what_is_false_or_empty_still_narrows_a_token(connect, session):
    mute = connect(token=session.create_token(messages=False)["token"]).session(session.id)
    idle = connect(token=session.create_token(write=[])["token"]).session(session.id)
    for refused in (lambda: mute.add_message("user", "x"), lambda: idle.write_file("a.txt", "x")):
        with pytest.raises(ForbiddenError):
            refused()


def test_a_fork_has_what_came_through_a_link(session):
    assert (
        httpx.put(session.create_link("a.txt", "PUT")["url"], content=b"12345", timeout=60).status_code == 201
    )
    fork = session.fork(name="Branch")
    assert (fork.info["forked_from"], fork.info["name"], fork.usage()["bytes"]) == (session.id, "Branch", 5)
    assert httpx.get(fork.create_link("a.txt", expires_in=60)["url"], timeout=60).content == b"12345"


def test_events_come_until_access_ends(connect, session):
    token = session.create_token()
    session.write_file("one.txt", "1")
    events = connect(token=token["token"]).workspace(session.workspace_id).events(after=0)
    assert next(events)["change"]["path"] == "one.txt"
    session.write_file("two.txt", "2")
    last = next(events)
    assert last == {"type": "change", "id": 2, "change": next(session.history())}
    session.revoke_token(token["id"])
    with pytest.raises(UnauthorizedError) as ended:
        next(events)
    assert ended.value.extra["after"] == 2


def test_a_broken_stream_goes_on_after_its_last_whole_event(connect, relay):
    stopping = json.dumps({"status": 503, "code": "unavailable", "detail": "", "hint": ""}).encode()
    change = 'id: 8\nevent: change\ndata: {"path": "a\u2028b"}\n\n'.encode()
    relay.faults = [
        (200, STREAM, b"retry: 1000\nid: 7\n\n: waiting\n\n" + change[:-5]),
        (200, {**STREAM, "content-length": 999}, change),
        (200, STREAM, b"event: end\ndata: %b\n\n" % stopping),
        (502, {}, b""),
        (200, STREAM, b"id: 20\nevent: reload\ndata: {}\n\n"),
        (200, {"content-type": "text/html"}, b"Sign in"),
    ]
    events = connect(relay.url).workspace("ws").events()
    assert next(events) == {"type": "change", "id": 8, "change": {"path": "a\u2028b"}}
    assert next(events) == {"type": "reload", "id": 20}
    with pytest.raises(UnreachableError):
        next(events)
    assert [each.headers["last-event-id"] for each in relay.seen] == [None, "7", "8", "8", "8", "20"]
