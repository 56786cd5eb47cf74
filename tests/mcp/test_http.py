import subprocess
import sys

import pytest

from carrel.tools.registry import TOOLS
from tests.mcp.wires import ENVELOPE, HELLO, MODERN, Posts, request
from tests.support.api import Agent, Api
from tests.support.server import wait_until

PING = request("ping")


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_a_handshake_agrees_on_the_clients_revision_and_starts_no_session(agent, version):
    response = Posts(agent).post(request("initialize", {**HELLO, "protocolVersion": version}))
    assert response.json()["result"]["protocolVersion"] == version
    assert "mcp-session-id" not in response.headers
    called = Posts(agent).post(request("tools/call", {"name": "list_files"}), mcp_protocol_version=version)
    assert called.json()["result"]["content"] == [{"type": "text", "text": "Notes/"}]


def test_a_notification_is_accepted_with_no_body(agent):
    response = Posts(agent).post(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}')
    assert (response.status_code, response.content) == (202, b"")


@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_there_is_no_stream_to_open_and_no_session_to_end(agent, method):
    response = agent.api.request(method, f"{agent.url}/mcp")
    assert response.status_code == 405
    assert "POST" in response.headers["allow"]


def test_a_message_that_reaches_no_handler_is_a_400(agent):
    posts = Posts(agent)
    assert posts.post(b"{").status_code == 400
    assert posts.post(PING, mcp_protocol_version="1999-01-01").status_code == 400
    assert posts.post(request("no/such/method")).status_code == 200


def test_the_headers_of_a_modern_request_must_match_its_body(agent):
    def post(method, named):
        return Posts(agent).post(
            request(method, {"_meta": ENVELOPE}), mcp_protocol_version=MODERN, mcp_method=named
        )

    assert post("tools/list", "tools/list").json()["result"]["cacheScope"] == "private"
    mismatch = post("tools/list", "resources/list")
    assert (mismatch.status_code, mismatch.json()["error"]["code"]) == (400, -32020)
    assert post("no/such/method", "no/such/method").status_code == 404


def test_a_token_that_expires_gets_a_401_and_a_new_one_carries_on(agent):
    posts = Posts(agent.with_token(expires_in=1))
    wait_until(lambda: posts.post(PING).status_code != 200)
    response = posts.post(PING)
    assert (response.status_code, response.json()["detail"]) == (401, "The token has expired.")
    assert response.headers["www-authenticate"].startswith("Bearer")
    assert Posts(agent.with_token()).result("ping") == {}


def test_only_the_sessions_own_callers_are_let_in(agent, owner, user, http):
    def status(api):
        return Posts(Agent(api, agent.session)).post(request("initialize", HELLO)).status_code

    assert status(Api(http, None)) == status(Api(http, "carrel_wrong")) == 401
    assert status(user("stranger")) == status(owner.session().with_token().api) == 404


def test_a_read_only_token_is_shown_only_what_it_may_call(agent):
    posts = Posts(agent.with_token(read_only=True))
    names = [tool["name"] for tool in posts.result("tools/list")["tools"]]
    assert names == [
        "list_files",
        "read_file",
        "search_files",
        "find_passages",
        "compare_files",
        "file_history",
        "run_script",
    ]
    instructions = posts.result("initialize", **HELLO)["instructions"]
    assert "read-only" in instructions
    assert not [name for name in TOOLS if name in instructions and name not in names]
    assert posts.call("write_file", path="a", content="")["structuredContent"]["code"] == "read_only"
    assert not (agent.root / "a").exists()


@pytest.mark.settings(
    public_url="https://carrel.example/", allowed_origins="https://a.example, http://b.example:81"
)
@pytest.mark.parametrize(
    ("origin", "host", "allowed"),
    [
        ("https://carrel.example", "10.0.0.5", True),
        ("https://A.example:443", "carrel.example", True),
        ("http://b.example:81", "carrel.example", True),
        ("http://localhost:8000", "localhost:8000", True),
        ("http://[::1]:8000", "[::1]:8000", True),
        ("http://localhost:3000", "localhost:8000", False),
        ("http://a.example", "carrel.example", False),
        ("https://a.example.other.example", "carrel.example", False),
        ("http://rebound.example:8000", "rebound.example:8000", False),
        ("http://[", "carrel.example", False),
        ("null", "carrel.example", False),
        ("", "carrel.example", False),
    ],
)
def test_only_named_origins_may_call(agent, http, origin, host, allowed):
    asked = {"origin": origin, "host": host, "access-control-request-headers": "authorization"}
    for response in (
        Posts(agent).post(PING, origin=origin, host=host),
        http.options(f"{agent.url}/mcp", headers=asked),
    ):
        assert response.is_success if allowed else response.status_code == 403
        assert response.headers.get("access-control-allow-origin") == (origin if allowed else None)


def test_the_route_is_in_the_schema(http):
    assert list(http.get("/openapi.json").json()["paths"]["/v1/sessions/{session_id}/mcp"]) == ["post"]


def test_a_server_starts_without_the_sdk():
    script = "import sys, carrel.server; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
