"""The log says who made each request and, with CARREL_LOG_READS, which files they read."""

import io
import json
import zipfile

import pytest
from starlette.testclient import TestClient

from carrel.accounts.tokens import issue_token
from carrel.accounts.users import get_user
from carrel.server.application import assemble
from carrel.server.logs import Log
from carrel.web.guards import SIGN_IN_COOKIE
from tests.support.api import Api

MCP_HEADERS = {"Accept": "application/json, text/event-stream"}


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
def lines_of(log, tmp_path):
    """The lines of one kind that a response's request left. The first use ends the log."""

    def find(response, message):
        log.close()
        lines = map(json.loads, (tmp_path / "log").read_text().splitlines())
        wanted = (response.headers["x-request-id"], message)
        return [line for line in lines if (line["request_id"], line["message"]) == wanted]

    return find


def over_mcp(agent, tool, **arguments):
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": tool, "arguments": arguments},
    }
    return agent.api.request("POST", f"{agent.url}/mcp", json=call, headers=MCP_HEADERS)


def test_a_request_is_logged_with_its_user_token_and_workspace(http, user, owner, agent, lines_of, tmp_path):
    agent.write("a.txt", "text")
    token = owner.ok("POST", f"{agent.url}/tokens", {})
    narrow = type(agent)(Api(http, token["token"]), agent.session)
    link = narrow.api.ok("POST", f"{agent.workspace}/links", {"path": "a.txt", "method": "GET"})
    reads = [narrow.post("read_file", path="a.txt") for _ in range(3)]  # the later ones take the shortcut
    others = [
        over_mcp(narrow, "list_files"),
        over_mcp(narrow, "read_file", path="a.txt"),
        http.get(link["url"]),
    ]
    stranger = user("stranger").request("GET", agent.workspace)
    nobody = Api(http, "carrel_wrong").request("GET", agent.workspace)

    def whose(response):
        [line] = lines_of(response, "request")
        return line["user"], line["token_id"], line["workspace"]

    for response in reads + others:
        assert whose(response) == ("owner", token["id"], agent.session["workspace_id"])
        assert not lines_of(response, "read")
    assert (whose(stranger)[::2], whose(nobody)) == (("stranger", None), (None, None, None))
    assert token["token"] not in (tmp_path / "log").read_text()


@pytest.mark.settings(log_reads=True)
def test_every_way_to_a_files_content_is_logged(http, store, owner, agent, lines_of):
    old = agent.write("in/a.txt", "The rent is due.")["version"]
    checkpoint = owner.ok("POST", f"{agent.workspace}/checkpoints")["id"]
    agent.write("in/a.txt", "The rent is late.")
    agent.write("in/b.txt", "Notice.")
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("c.txt", "Within.")
    agent.raw("PUT", "c.zip", content=packed.getvalue())
    link = owner.ok("POST", f"{agent.workspace}/links", {"path": "in/b.txt", "method": "GET"})
    a, b, both = ["in/a.txt"], ["in/b.txt"], ["in/a.txt", "in/b.txt"]
    cookie = issue_token(store, get_user(store, "owner"), "browser")
    signed_in = {"Cookie": f"{SIGN_IN_COOKIE}={cookie['token']}"}
    page = http.get(f"/sessions/{agent.id}", params={"path": "in/a.txt"}, headers=signed_in)
    borrower = owner.session()
    reference = {"workspace_id": agent.session["workspace_id"], "path": "in"}
    owner.ok("PUT", f"{borrower.workspace}/references/firm", reference)
    expected = [
        (page, a),
        *((borrower.post("read_file", path="firm:a.txt"), ["firm:a.txt"]) for _ in range(3)),
        (borrower.post("find_passages", query="rent", path="firm:"), ["firm:a.txt"]),
        (borrower.post("copy_file", source="firm:", destination="all"), ["firm:a.txt", "firm:b.txt"]),
        (owner.request("POST", f"{agent.url}/fork", json={}), ["c.zip", *both]),
        *((agent.post("read_file", path="in/a.txt"), a) for _ in range(3)),
        (agent.post("read_file", path="in/a.txt", version=old), a),
        (agent.post("read_file", path="c.zip/c.txt"), ["c.zip"]),
        (over_mcp(agent, "read_file", path="in/b.txt"), b),
        (over_mcp(agent, "search_files", pattern="rent"), a),
        (agent.post("search_files", pattern="Notice", output="files"), b),
        (agent.post("find_passages", query="rent", path="in"), a),
        (agent.post("compare_files", path="in/a.txt", other="in/b.txt"), both),
        (agent.post("run_script", code="open('in/a.txt').read()\nread_text('in/b.txt')"), both),
        (agent.raw("GET", "in/b.txt"), b),
        (agent.raw("GET", "in/a.txt", params={"version": old}), a),
        (agent.raw("GET", "in/a.txt", params={"checkpoint": checkpoint}), a),
        (owner.request("GET", f"{agent.workspace}/archive?path=in"), both),
        (owner.request("GET", f"{agent.workspace}/archive?checkpoint={checkpoint}"), a),
        (http.get(link["url"]), b),
        (agent.post("copy_file", source="in", destination="out"), both),
        (agent.post("copy_file", source="c.zip/c.txt", destination="c.txt"), ["c.zip"]),
        (agent.post("edit_file", path="in/b.txt", old_text="Notice", new_text="Term"), b),
        (agent.post("write_file", path="in/b.txt", content="New."), []),
        (agent.post("list_files", recursive=True), []),
    ]
    for response, paths in expected:
        assert response.is_success, response.text
        lines = lines_of(response, "read")
        assert sorted(path for line in lines for path in line["paths"]) == paths, response.url
        reader = borrower if borrower.id in response.url.path else agent
        assert all(
            (line["user"], line["workspace"]) == ("owner", reader.session["workspace_id"]) for line in lines
        )
    assert lines_of(page, "request")[0]["token_id"] == cookie["id"]


@pytest.mark.settings(log_reads=True)
def test_a_lent_file_is_logged_with_the_workspace_that_holds_it(owner, agent, lines_of):
    firm = owner.session()
    firm.write("Notes/taste.md", "Short letters.")
    agent.write("a.txt", "Long letters.")
    firms_id = firm.session["workspace_id"]
    owner.ok("PUT", f"{agent.workspace}/references/firm", {"workspace_id": firms_id, "path": "Notes"})
    reads = [
        agent.post("read_file", path="firm:taste.md") for _ in range(3)
    ]  # the later ones take the shortcut
    listing = agent.post("list_files", path="firm:")  # which quotes the note
    comparison = agent.post("compare_files", path="a.txt", other="firm:taste.md")

    def logged(response):
        return [(line["paths"], line.get("lent")) for line in lines_of(response, "read")]

    lent = (["firm:taste.md"], {"workspace": firms_id, "path": "Notes"})
    for response in (*reads, listing):
        assert logged(response) == [lent]
    assert sorted(logged(comparison)) == [(["a.txt"], None), lent]


@pytest.mark.settings(log_reads=True)
def test_many_and_strange_names_stay_text_in_short_lines_at_any_level(owner, agent, log, lines_of, tmp_path):
    log.setLevel("ERROR")
    names = ['"}\n{"message":"forged', "caf\udce9", *(f"{number:0200}" for number in range(60))]
    for name in names:
        (agent.root / name).write_text("a")
    lines = lines_of(owner.request("GET", f"{agent.workspace}/archive"), "read")
    assert sorted(path for line in lines for path in line["paths"]) == sorted(names)
    assert max(map(len, (tmp_path / "log").read_bytes().splitlines())) < 4096
