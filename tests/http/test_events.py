import json
from contextlib import contextmanager

import pytest

from carrel.history import pruner
from carrel.workspaces.access import owners_workspace


@pytest.fixture
def listen(over_the_wire):
    """Listens on a real server. The `agent` fixture writes through another worker, in this process."""

    @contextmanager
    def listen(agent, last_id=None):
        headers = {"Authorization": f"Bearer {agent.api.token}"} | (
            {"Last-Event-ID": last_id} if last_id else {}
        )
        with over_the_wire.stream(
            "GET", f"{agent.workspace}/events", headers=headers, timeout=14
        ) as response:
            assert response.headers["content-type"].startswith("text/event-stream")
            yield events(response)

    return listen


def events(response):
    fields = {}
    for line in response.iter_lines():
        if line:
            fields.update([line.split(": ", 1)])
        else:
            if "data" in fields:
                yield {**json.loads(fields["data"]), "event": fields["event"], "last_id": fields.get("id")}
            fields = {}


def test_a_listener_hears_other_workers_and_other_programs_and_misses_nothing(agent, listen):
    agent.write("before.txt", "x")
    with listen(agent) as stream:
        agent.write("a.txt", "x")
        assert next(stream).items() >= {"event": "change", "path": "a.txt", "session_id": agent.id}.items()
        (agent.root / "dropped.txt").touch()
        dropped = next(stream)
        assert (dropped["path"], dropped["action"]) == ("dropped.txt", "outside")
    agent.call("move_file", source="a.txt", destination="b.txt")
    (agent.root / "dropped.txt").unlink()
    with listen(agent, dropped["last_id"]) as stream:
        assert next(stream).items() >= {"path": "b.txt", "source": "a.txt"}.items()
        assert next(stream).items() >= {"path": "dropped.txt", "version": None}.items()


def test_a_listener_that_cannot_resume_is_told_to_reload(agent, listen, store, monkeypatch):
    for number in range(3):
        agent.write("a.txt", str(number))
    monkeypatch.setattr(pruner, "now_ms", lambda: 1 << 50)
    pruner.prune(owners_workspace(store, agent.session["workspace_id"]))
    for last_id in ("1", "999", "nonsense"):
        with listen(agent, last_id) as stream:
            assert next(stream)["event"] == "reload"
            agent.write(f"after {last_id}", "x")
            assert next(stream)["path"] == f"after {last_id}"


def test_a_quiet_stream_ends_when_its_token_does(agent, listen):
    with listen(agent.with_token()) as stream:
        (token,) = agent.api.ok("GET", f"{agent.url}/tokens")["items"]
        agent.api.ok("DELETE", f"{agent.url}/tokens/{token['id']}")
        assert [(event["event"], event["code"]) for event in stream] == [("end", "unauthorized")]


def test_a_removed_members_stream_ends_and_tells_nothing_more(owner, user, listen):
    case, member = owner.case(), user("member")
    owner.ok("PUT", f"/v1/cases/{case['id']}/members/member")
    writer = owner.session(case_id=case["id"])
    with listen(member.session(case_id=case["id"])) as stream:
        owner.ok("DELETE", f"/v1/cases/{case['id']}/members/member")
        writer.write("secret.txt", "x")
        assert [(event["event"], event["code"]) for event in stream] == [("end", "not_found")]
