"""A workspace's own limits, and all that its hold stops."""

import json
import os

import pytest
from sqlalchemy import select, update

from carrel import disk_reserve
from carrel.accounts.users import get_user
from carrel.db.schema import changes, checkpoints, contents, messages, workspaces
from carrel.errors import CarrelError
from carrel.history import pruner
from carrel.maintenance import user_erasure
from carrel.maintenance.cleanup import clean_up
from carrel.maintenance.doctor.findings import mend_and_report
from carrel.maintenance.doctor.workspace import faults_of
from carrel.workspaces import erasure, limits
from carrel.workspaces.access import owners_workspace

DAY_MS = 86_400_000


@pytest.fixture
def limit(user):
    admin = user("admin")
    return lambda agent, **fields: admin.ok("PATCH", f"{agent.workspace}/limits", fields)


def age(store, days):
    with store.db.write() as connection:
        connection.execute(update(changes).values(at=changes.c.at - days * DAY_MS))
        connection.execute(update(checkpoints).values(created_at=checkpoints.c.created_at - days * DAY_MS))
        connection.execute(update(workspaces).values(clean_at=workspaces.c.clean_at - days * DAY_MS))


def kept(store):
    with store.db.read() as connection:
        return [
            set(connection.execute(select(table))) for table in (changes, contents, checkpoints, messages)
        ]


def with_a_past(agent):
    for text in ("first", "second"):
        agent.write("a.txt", text)
        agent.api.ok("POST", f"{agent.workspace}/checkpoints")
        agent.api.ok("POST", f"{agent.url}/messages", {"role": "user", "content": text})
    return agent


def assert_on_hold(response, agent):
    problem = response.json()
    assert (response.status_code, problem["code"]) == (409, "on_hold")
    assert problem["workspace_ids"] == [agent.session["workspace_id"]]


@pytest.mark.settings(max_workspace_bytes=100)
def test_own_limits_replace_the_quota_until_they_are_taken_away_and_a_fork_inherits_them(owner, agent, limit):
    answer = limit(agent, bytes=1000, files=2, hold=True)
    assert (answer["bytes"], answer["history_days"], answer["defaults"]["bytes"]) == (1000, None, 100)
    agent.write("a.txt", "a" * 600)
    assert agent.refused("write_file", path="b.txt", content="b" * 600)["code"] == "quota_exceeded"
    agent.write("b.txt", "b")
    assert "2 files" in agent.refused("write_file", path="c.txt", content="c")["detail"]
    assert owner.ok("GET", agent.workspace)["limits"]["bytes"] == 1000
    assert owner.session().refused("write_file", path="a.txt", content="a" * 600)["code"] == "quota_exceeded"

    fork = type(agent)(owner, owner.ok("POST", f"{agent.url}/fork", {}))
    assert (limit(fork)["bytes"], limit(fork)["hold"]) == (1000, False)

    answer = limit(agent, bytes=None)
    assert (answer["bytes"], answer["files"], answer["hold"]) == (None, 2, True)
    assert "100 bytes" in agent.refused("write_file", path="b.txt", content="bb")["detail"]


def test_only_an_admin_sets_limits_and_only_sensible_ones(user, owner, agent):
    admin, url = user("admin"), f"{agent.workspace}/limits"
    assert owner.request("PATCH", url, json={"hold": False}).status_code == 403
    for body in (
        {"bytes": 0},
        {"files": True},
        {"bytes": 1 << 70},
        {"history_days": 1e9},
        {"hold": None},
        {"a": 1},
    ):
        assert admin.request("PATCH", url, json=body).json()["code"] == "invalid_argument", body
    for absent in ("absent", "%00", "schema"):
        assert (
            admin.request("PATCH", f"/v1/workspaces/{absent}/limits", json={"hold": True}).status_code == 404
        )
    assert admin.ok("GET", url)["hold"] is False
    assert admin.request("GET", agent.workspace).status_code == 404


def test_the_clean_up_goes_by_each_workspaces_own_history_limits(store, owner, limit):
    longer, shorter, usual, small = agents = [with_a_past(owner.session()) for _ in range(4)]
    limit(longer, history_days=36_500)
    limit(shorter, history_days=1.5)
    limit(small, history_bytes=1)

    def totals(of):
        clean_up(store)
        return [owner.ok("GET", f"{agent.workspace}/{of}")["total"] for agent in agents]

    age(store, 2)
    assert totals("history") == [2, 0, 2, 2]
    assert totals("checkpoints") == [2, 0, 2, 1]
    age(store, 30)
    assert totals("history") == [2, 0, 0, 0]
    assert usual.read("a.txt") == "second"


def test_nothing_on_hold_is_pruned_purged_or_erased(store, user, owner, limit, carrel):
    case = owner.case()
    member = user("member")
    owner.ok("PUT", f"/v1/cases/{case['id']}/members/member")
    agent = with_a_past(member.session(case_id=case["id"]))
    limit(agent, hold=True, history_bytes=1)
    age(store, 400)
    leftover = agent.root / ".carrel-tmp-0123456789abcdef"
    leftover.write_text("set aside")
    before = kept(store)

    clean_up(store)
    assert json.loads(carrel("prune", "--keep", "0", "--json").stdout)["on_hold"] == [case["workspace_id"]]
    assert "on hold" in carrel("prune", case["workspace_id"], "--keep", "0").stderr
    [finding] = [mend_and_report(fault, fix=True) for fault in faults_of(store, case["workspace_id"])]
    assert leftover.exists()
    assert "on hold" in finding["remedy"]
    assert_on_hold(member.request("DELETE", agent.url), agent)
    for name in ("owner", "member"):
        assert_on_hold(user("admin").request("DELETE", f"/v1/users/{name}?erase=true"), agent)
    assert agent.read("a.txt") == "second", "a refused erasure shuts nobody out"
    owner.ok("DELETE", f"/v1/cases/{case['id']}")
    assert_on_hold(owner.request("DELETE", f"/v1/trash/{case['id']}"), agent)
    assert "on hold" in carrel("trash", "purge", "--all").stderr
    assert kept(store) == before

    limit(agent, hold=False)
    owner.ok("DELETE", f"/v1/trash/{case['id']}")
    assert not any(kept(store))


def test_a_message_on_hold_may_grow_but_not_be_replaced(owner, agent, limit):
    def post(content, **fields):
        body = {"role": "assistant", "content": content, "external_id": "m1", **fields}
        return owner.request("POST", f"{agent.url}/messages", json=body)

    post("We admit", metadata={"a": [1]})
    limit(agent, hold=True)
    assert post("We admit it.", metadata={"a": [1], "b": 2}).is_success
    assert_on_hold(post("We deny it.", metadata={"a": [1], "b": 2}), agent)
    assert_on_hold(post("We admit it."), agent)
    assert [item["content"] for item in owner.ok("GET", f"{agent.url}/messages")["items"]] == ["We admit it."]


def test_a_delete_on_hold_keeps_a_real_copy_or_is_refused_on_a_full_disk(agent, limit, monkeypatch):
    (agent.root / "scan.bin").write_bytes(original := os.urandom(400_000))
    limit(agent, hold=True)
    monkeypatch.setattr(disk_reserve, "has_room", lambda *arguments: False)
    with open(agent.root / "scan.bin", "r+b") as still_open:
        deleted = agent.post("delete_file", path="scan.bin").is_success
        monkeypatch.undo()
        if deleted:
            still_open.write(b"altered")
            still_open.flush()
            agent.call("restore_file", path="scan.bin")
    assert (agent.root / "scan.bin").read_bytes() == original


@pytest.mark.parametrize("change", [{"hold": True}, {"history_days": 1000}])
@pytest.mark.parametrize("step", ["reconcile", "Retention", "_drop_contents"])
def test_a_pruning_under_way_stops_when_the_limits_change(store, agent, limit, monkeypatch, step, change):
    with_a_past(agent)
    age(store, 400)
    real, when_changed = getattr(pruner, step), []

    def after_the_change(*arguments):
        limit(agent, **change)
        when_changed.append(kept(store))
        return real(*arguments)

    monkeypatch.setattr(pruner, step, after_the_change)
    with pytest.raises(CarrelError):
        pruner.prune(owners_workspace(store, agent.session["workspace_id"]))
    assert [kept(store)] == when_changed


@pytest.mark.parametrize("whose_case", ["owner", "other"])
def test_an_erasure_under_way_stops_at_a_new_hold(store, user, owner, monkeypatch, whose_case):
    user("admin")
    case = user(whose_case).case()
    if whose_case == "other":
        user("other").ok("PUT", f"/v1/cases/{case['id']}/members/owner")
    with_a_past(owner.session(case_id=case["id"]))
    before, shut_out = kept(store), user_erasure.shut_out

    def and_then_a_hold(*arguments, **options):
        shut_out(*arguments, **options)
        limits.set_limits(store, get_user(store, "admin"), case["workspace_id"], {"hold": True})

    monkeypatch.setattr(user_erasure, "shut_out", and_then_a_hold)
    monkeypatch.setattr(erasure, "_MAX_BATCH_ROWS", 1)
    with pytest.raises(CarrelError, match="on_hold"):
        user_erasure.erase_user(store, "owner", by=None)
    assert kept(store) == before


def test_an_admin_lists_the_holds_also_in_the_trash(owner, user, limit):
    live, trashed, lifted = (owner.session() for _ in range(3))
    held = [limit(agent, hold=True, files=9) for agent in (live, trashed, lifted)][:2]
    limit(lifted, hold=False)
    owner.ok("DELETE", trashed.url)
    assert user("admin").ok("GET", "/v1/holds")["items"] == sorted(held, key=lambda each: each["id"])
    assert owner.request("GET", "/v1/holds").status_code == 403
