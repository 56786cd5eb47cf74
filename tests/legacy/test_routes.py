import signal

import httpx
import pytest

from tests.support.api import Api
from tests.support.legacy import notes_in
from tests.support.server import Server, wait_until

ROUTE = "/v1/migrations/notes"


@pytest.fixture
def legacy(on_sqlite, env):
    """Ask for this before the store."""
    legacy = on_sqlite().notes({"title": "a", "content": "one"})
    env["CARREL_LEGACY_URL"] = legacy.url
    return legacy


def ended(api, location):
    return wait_until(lambda: (run := api.ok("GET", location))["status"] != "running" and run)


def run(api, body=None):
    response = api.request("POST", ROUTE, json=body)
    assert response.status_code == 202, response.text
    return ended(api, response.headers["location"])


def test_an_admin_runs_every_mode(legacy, store, user):
    admin = user("admin")
    assert run(admin, {"verify": True})["status"] == "failed"
    assert run(admin, {"dry_run": True})["report"]["dry_run"]
    done = run(admin)
    assert (done["status"], done["report"]["verified"], done["done"], done["total"]) == ("succeeded", 1, 2, 2)
    assert notes_in(store) == {"a.md": b"_Description: a_\n\none"}
    assert run(admin, {"decommission": True})["report"]["decommissioned"]
    assert run(admin, {"restore": True})["report"]["restored"] == 1
    assert admin.ok("GET", ROUTE)["total"] == 5


@pytest.mark.parametrize("answer", [{"users": {"john": "john"}}, {"trust_names": True}])
def test_a_question_about_a_user_is_answered_in_the_body(legacy, store, user, answer):
    legacy.script("ALTER TABLE notes ADD username DEFAULT 'john'")
    user("john").case()
    assert run(user("admin"))["error"]["code"] == "source_not_understood"
    assert run(user("admin"), answer)["status"] == "succeeded"
    assert list(notes_in(store, owner="john")) == ["a.md"]


def test_nobody_else_starts_or_sees_a_run(legacy, user):
    admin = user("admin")
    location = f"{ROUTE}/{run(admin)['id']}"
    for api in (user("stranger"), admin.session().with_token().api):
        requests = (("POST", ROUTE), ("GET", ROUTE), ("GET", location))
        assert [api.request(*request).status_code for request in requests] == [403] * 3


@pytest.mark.parametrize(
    "body",
    [
        {"from": "other.db"},
        {"archive": "a.jsonl"},
        {"verify": True, "restore": True},
        {"map": {"x": "y"}},
        {"table": "\0"},
        {"users": {"7": " "}},
    ],
)
def test_a_request_names_no_source_and_one_mode(legacy, user, body):
    assert user("admin").request("POST", ROUTE, json=body).status_code == 422


def test_without_a_source_the_setting_is_named(user):
    assert "CARREL_LEGACY_URL" in user("admin").request("POST", ROUTE).json()["hint"]


def test_a_run_that_fails_reports_its_error_without_a_path(legacy, user, tmp_path):
    (tmp_path / "app.db").unlink()
    failed = run(user("admin"))
    assert (failed["status"], failed["error"]["code"]) == ("failed", "source_unavailable")
    assert str(tmp_path) not in str(failed)


def test_any_replica_reports_a_run_and_notices_its_death(legacy, env, store, user):
    here = user("admin")
    with (
        Server(env) as other,
        httpx.Client(base_url=other.url, timeout=60) as client,
        store.lock("migration"),
    ):
        location = Api(client, here.token).request("POST", ROUTE).headers["location"]
        assert here.ok("GET", location)["status"] == "running"
        assert here.request("POST", ROUTE).status_code == 409
        other.stop(signal.SIGKILL)
    assert ended(here, location)["status"] == "interrupted"
    assert run(here)["status"] == "succeeded"
