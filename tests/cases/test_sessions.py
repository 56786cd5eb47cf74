import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from carrel.accounts import tokens
from carrel.clock import now_ms
from tests.support.api import snapshot


def upload(api, name, content):
    return api.ok("POST", "/v1/uploads", params={"name": name}, content=content)["id"]


def test_a_lone_session_gets_a_workspace_with_notes(owner):
    fields = {"name": "One", "type": "codex", "model": "m", "extra": {"k": ["a\0b", 1.5]}}
    agent = owner.session(**fields)
    assert fields.items() <= owner.ok("GET", agent.url).items()
    assert snapshot(agent.root) == {"Notes": None}
    assert agent.root != owner.session().root
    assert owner.ok("PATCH", agent.url, {"name": None}).items() >= {**fields, "name": None}.items()


def test_sessions_of_a_case_share_files_but_not_messages(owner):
    case = owner.case()
    first, second = (owner.session(case_id=case["id"]).with_token() for _ in range(2))
    first.write("Notes/a.md", "shared", description="From the first")
    first.api.ok("POST", f"{first.url}/messages", {"role": "user", "content": "private"})
    assert second.read("Notes/a.md").endswith("shared")
    assert second.api.ok("GET", f"{second.url}/messages")["items"] == []
    assert second.api.request("GET", f"{first.url}/messages").status_code == 404
    owner.ok("DELETE", first.url)
    assert second.read("Notes/a.md").endswith("shared")
    assert owner.ok("GET", "/v1/sessions", params={"case_id": case["id"]})["total"] == 1


def test_an_external_id_gives_one_session_for_each_owner_even_in_a_race(owner, user, store):
    with ThreadPoolExecutor(6) as pool:
        responses = list(
            pool.map(lambda _: owner.request("POST", "/v1/sessions", json={"external_id": "c1"}), range(6))
        )
    assert sorted(response.status_code for response in responses) == [200] * 5 + [201]
    (session_id,) = {response.json()["id"] for response in responses}
    assert len(os.listdir(store.data.workspaces)) == 1
    assert user("stranger").session(external_id="c1").id != session_id
    assert [each["id"] for each in owner.ok("GET", "/v1/sessions?external_id=c1")["items"]] == [session_id]
    owner.ok("DELETE", f"/v1/sessions/{session_id}")
    assert len(os.listdir(store.data.trash)) == 1
    assert owner.session(external_id="c1").id != session_id


def test_a_session_cannot_join_anothers_case(owner, user):
    assert (
        user("stranger").request("POST", "/v1/sessions", json={"case_id": owner.case()["id"]}).status_code
        == 404
    )


def test_default_files_land_beside_what_is_there_and_missing_ones_are_named(owner, user):
    ids = [
        upload(owner, "README.md", b"one"),
        upload(owner, "README.md", b"two"),
        upload(owner, "empty", b""),
    ]
    missing = ["upload_0", upload(user("stranger"), "theirs.txt", b"secret"), "a\0"]
    agent = owner.session(case_id=owner.case()["id"], default_files=ids + missing)
    assert agent.session["files"] == ["README (2).md", "README (3).md", "empty"]
    assert agent.session["skipped_files"] == missing
    assert (agent.read("README (2).md"), agent.read("README (3).md")) == ("one", "two")
    assert agent.read("README.md").startswith("# This case")


def test_an_uploads_name_cannot_be_a_path(owner):
    for name in ("../x", "a/b", "", "..", "CON"):
        assert (
            owner.request("POST", "/v1/uploads", params={"name": name}, content=b"x").json()["code"]
            == "invalid_path"
        )


@pytest.mark.settings(max_workspace_bytes=10)
def test_no_session_stays_when_its_default_files_do_not_fit(owner, store):
    ids = [upload(owner, name, b"123456") for name in "ab"]
    assert owner.request("POST", "/v1/sessions", json={"default_files": ids}).status_code == 507
    assert owner.ok("GET", "/v1/sessions")["total"] == 0
    assert os.listdir(store.data.workspaces) == os.listdir(store.data.trash) == []


def test_messages_come_back_as_sent_oldest_first(agent):
    url = f"{agent.url}/messages"
    sent = [("user", "a\0b 😀"), ("assistant", [{"type": "text", "text": "x"}]), ("tool", "")]
    for role, content in sent:
        agent.api.ok("POST", url, {"role": role, "content": content, "metadata": {"n": 1}})
    assert [(each["role"], each["content"]) for each in agent.api.ok("GET", url)["items"]] == sent
    assert agent.api.request("POST", url, content='{"role": "user", "content": "\\ud800"}').status_code == 422


def test_a_message_with_a_known_external_id_is_updated_where_it_stands(agent):
    url = f"{agent.url}/messages"
    for key, content in (("a", "old"), ("b", "next"), ("a", "new")):
        agent.api.ok(
            "POST",
            url,
            {
                "role": "user",
                "content": content,
                "external_id": key,
                "created_at": "2024-01-02T03:04:05+01:00",
            },
        )
    items = agent.api.ok("GET", url)["items"]
    assert [each["content"] for each in items] == ["new", "next"]
    assert items[0]["created_at"] == "2024-01-02T02:04:05.000Z"


def test_a_token_is_stored_hashed_and_ends_when_revoked_or_expired(agent, store, monkeypatch):
    revoked, expiring = agent.with_token(), agent.with_token(expires_in=60)
    with store.db.read() as connection:
        assert revoked.api.token not in str(connection.exec_driver_sql("SELECT * FROM tokens").all())
    (listed,) = [
        each for each in agent.api.ok("GET", f"{agent.url}/tokens")["items"] if not each["expires_at"]
    ]
    agent.api.ok("DELETE", f"{agent.url}/tokens/{listed['id']}")
    assert (revoked.post("list_files").status_code, expiring.post("list_files").status_code) == (401, 200)
    monkeypatch.setattr(tokens, "now_ms", lambda: now_ms() + 61_000)
    assert "expired" in expiring.post("list_files").json()["detail"]
