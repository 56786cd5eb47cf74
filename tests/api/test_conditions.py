"""Conditional requests, by RFC 9110, section 13."""

import os

import pytest

from carrel.workspaces.pending_uploads import PendingUpload
from tests.support.api import snapshot

MODIFIED = 784111777.5
# The RFC's own example, in its three forms.
THEN = ["Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994"]
BEFORE = [date.replace(":37", ":36") for date in THEN]


@pytest.fixture(autouse=True)
def old_file(agent):
    agent.write("d/a.txt", "old")
    for path in ("d/a.txt", "d"):
        os.utime(agent.root / path, (MODIFIED, MODIFIED))


def since(date, **others):
    return {"If-Unmodified-Since": date, **others}


@pytest.mark.parametrize("method", ["PUT", "DELETE", "GET"])
@pytest.mark.parametrize(("before", "then"), list(zip(BEFORE, THEN, strict=True)))
def test_a_file_that_was_modified_since_is_refused(agent, method, before, then):
    refused = agent.raw(method, "d/a.txt", headers=since(before))
    assert (refused.status_code, refused.json()["code"]) == (412, "version_conflict")
    assert agent.read("d/a.txt") == "old"
    assert agent.raw(method, "d/a.txt", headers=since(then)).is_success


def test_a_link_takes_the_date_too(agent):
    url = agent.api.ok("POST", f"{agent.workspace}/links", {"path": "d/a.txt", "method": "PUT"})["url"]
    seen = since(agent.raw("HEAD", "d/a.txt").headers["last-modified"])
    assert agent.api.http.put(url, content=b"one", headers=seen).status_code == 200
    assert agent.api.http.put(url, content=b"two", headers=seen).status_code == 412
    assert agent.read("d/a.txt") == "one"


def test_a_change_during_the_upload_is_noticed(agent, monkeypatch):
    sync = PendingUpload.sync

    def change_then_sync(incoming):
        (agent.root / "d/a.txt").write_text("theirs")
        sync(incoming)

    monkeypatch.setattr(PendingUpload, "sync", change_then_sync)
    assert agent.raw("PUT", "d/a.txt", content=iter([b"mine"]), headers=since(THEN[0])).status_code == 412
    assert snapshot(agent.root / "d") == {"a.txt": b"theirs"}


def test_a_folder_counts_as_modified_when_anything_in_it_is(agent):
    def delete():
        url = f"{agent.workspace}/files/d?recursive=true"
        return agent.api.request("DELETE", url, headers=since(THEN[0])).status_code

    (agent.root / "d/a.txt").write_text("new")
    assert delete() == 412
    os.utime(agent.root / "d/a.txt", (MODIFIED, MODIFIED))
    assert delete() == 204


def test_the_date_is_ignored_where_the_rfc_says_so(agent):
    assert agent.raw("PUT", "d/a.txt", headers=since(BEFORE[0], **{"If-Match": "*"})).status_code == 200
    assert agent.raw("PUT", "d/a.txt", headers=since("yesterday")).status_code == 200
    assert agent.raw("PUT", "new.txt", headers=since(BEFORE[0])).status_code == 201


def test_a_list_of_tags_may_come_in_several_lines(agent):
    etag = agent.raw("HEAD", "d/a.txt").headers["etag"]
    for header, status in [("If-None-Match", 412), ("If-Match", 200)]:
        lines = [("Authorization", f"Bearer {agent.api.token}"), (header, '"other"'), (header, etag)]
        assert agent.api.http.put(f"{agent.workspace}/files/d/a.txt", headers=lines).status_code == status


def test_a_version_that_was_read_through_a_lookalike_is_refused_with_the_cause(agent):
    agent.write("it\u2019s", "kept")
    etag = agent.raw("GET", "it's").headers["etag"]
    assert "exactly" in agent.raw("PUT", "it's", headers={"If-Match": etag}).json()["detail"]


@pytest.mark.parametrize("method", ["PUT", "DELETE"])
@pytest.mark.parametrize(
    "query", ["dry_run=true", "overwrite=false", "expected_version=stale", "version=old"]
)
def test_a_guard_in_the_query_is_not_passed_over(agent, method, query):
    problem = agent.api.request(method, f"{agent.workspace}/files/d/a.txt?{query}").json()
    assert (problem["code"], problem["argument"]) == ("invalid_argument", query.partition("=")[0])
    assert agent.read("d/a.txt") == "old"
