"""Rewording an error changes no behaviour. Here every `detail` and `hint` of the server is replaced."""

import json

import httpx
import pytest
from anthropic.lib.tools import ToolError
from starlette.testclient import TestClient

from carrel.client import Client
from carrel.client.anthropic import CarrelMemoryTool
from carrel.client.deepagents import CarrelBackend
from carrel.errors import CarrelError
from carrel.search import scan
from carrel.server.application import assemble
from carrel.server.logs import Log
from tests.web.visitor import Visitor, words

WORDINGS = {
    "plain": ("Something is amiss.", "Do otherwise."),
    "misleading": ('Error bait: "code":"bait"', "List the ids with `list_files` --all=true, and run again."),
}


@pytest.fixture(autouse=True, params=WORDINGS)
def hint(request, monkeypatch):
    """The hint that every error now has."""
    detail, hint = WORDINGS[request.param]
    initialise = CarrelError.__init__

    def reworded(self, code, *wording, **fields):
        initialise(self, code, detail, hint, **fields)

    monkeypatch.setattr(CarrelError, "__init__", reworded)
    monkeypatch.setattr(scan, "BINARY", scan.BINARY._replace(reason="No words here."))
    return hint


@pytest.fixture
def log(tmp_path):
    with open(tmp_path / "log", "w") as file:
        log = Log("info", file.fileno())
        yield log
        log.close()


@pytest.fixture
def http(store, log):
    with TestClient(assemble(store, log)) as client:
        yield client


@pytest.fixture
def session(http, owner):
    def forward(request):
        answer = http.request(
            request.method, str(request.url), headers=request.headers.raw, content=request.read()
        )
        return httpx.Response(answer.status_code, headers=answer.headers.raw, content=answer.content)

    with Client("http://testserver", owner.token, transport=httpx.MockTransport(forward)) as client:
        yield client.create_session()


@pytest.fixture
def me(http, owner):
    visitor = Visitor(http)
    visitor.sign_in(token=owner.token)
    return visitor


def test_the_log_has_the_code_from_every_door(agent, me, log, tmp_path):
    answers = [
        agent.post("read_file", path="none"),
        agent.post("read_file", {"Accept": "text/plain"}, path="../other"),
        agent.raw("GET", "none"),
        agent.api.request("POST", f"{agent.url}/mcp", content=b"{"),
        me.upload(f"/sessions/{agent.id}", "Notes", b""),
    ]
    log.close()
    lines = map(json.loads, (tmp_path / "log").read_text().splitlines())
    logged = {line["request_id"]: line["code"] for line in lines}
    codes = ["not_found", "outside_workspace", "not_found", "invalid_argument", "is_directory"]
    assert [logged[answer.headers["x-request-id"]] for answer in answers] == codes
    assert [answer.headers["carrel-error-code"] for answer in answers] == codes


def test_the_page_shows_hints_for_people_and_replaces_those_for_programs(me, hint):
    assert hint.replace("`", "") in words(
        me.post("/account", "password", current_password="", password="short")
    )
    missing = words(me.get("/cases/unknown"))
    assert "It may have been moved or deleted" in missing
    assert hint.replace("`", "") not in missing


def test_the_page_leaves_binary_files_out_of_what_a_search_skipped(agent, me):
    (agent.root / "blob.bin").write_bytes(b"\0\xff\xfe")
    (agent.root / "broken.pdf").write_bytes(b"%PDF-1.7\n\0\0")
    shown = words(me.get(f"/sessions/{agent.id}/search", q="needle"))
    assert "broken.pdf" in shown
    assert "blob.bin" not in shown


def test_deepagents_is_told_of_its_own_tools_and_arguments(session):
    backend = CarrelBackend(session)
    backend.write("/drafts/plan.md", "May\n")
    assert backend.read("/drafts/plam.md").error.endswith("ls shows what a folder holds.")
    assert "ls shows" in backend.read("/drafts").error
    assert "`old_string` was not found" in backend.edit("/drafts/plan.md", "June", "July").error
    assert "write_file with the whole text" in backend.edit("/drafts/plan.md", "", "July").error


def test_deepagents_is_not_told_of_binary_files(session):
    session.upload("blob.bin", b"\0\xff\xfe")
    assert CarrelBackend(session).grep("needle").error is None


def test_the_memory_tool_is_told_of_its_own_commands(session):
    with pytest.raises(ToolError) as refused:
        CarrelMemoryTool(session).call({"command": "view", "path": "/memories/none"})
    assert "`view` shows" in refused.value.content
