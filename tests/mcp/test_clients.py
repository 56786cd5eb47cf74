"""What particular clients need: text alone, and the batches of revision 2025-03-26."""

import json

import pytest

from tests.mcp.calls import CALLS
from tests.mcp.wires import HELLO, Pipes, Posts, request

NOTIFICATION = b'{"jsonrpc": "2.0", "method": "notifications/initialized"}'


@pytest.fixture(params=["http", "stdio"])
def text_only(request, agent, env):
    if request.param == "http":
        yield Posts(agent, "?text_only=true")
    else:
        with Pipes(env, "--session", agent.id, "--text-only") as pipes:
            yield pipes


def test_text_only_has_no_structure_and_no_output_schema(text_only):
    assert {key for tool in text_only.result("tools/list")["tools"] for key in tool} == {
        "name",
        "description",
        "inputSchema",
        "annotations",
    }
    for name, arguments, code in CALLS:
        result = text_only.call(name, **arguments)
        assert "structuredContent" not in result
        assert result["isError"] == result["content"][0]["text"].startswith(f"Error {code}: ") == bool(code)


def batch(*messages):
    return b"[" + b",".join(messages) + b"]"


def check_batches(exchange):
    replies = exchange(
        batch(
            request("tools/call", {"name": "write_file", "arguments": {"path": "a", "content": "A"}}, "w"),
            NOTIFICATION,
            request("tools/call", {"name": "read_file", "arguments": {"path": "a"}}, "r"),
            b"42",
            request("no/such/method", request_id=4),
            request("initialize", HELLO, 5),
        )
    )
    outcomes = [(reply["id"], reply.get("error", {}).get("code")) for reply in replies]
    assert outcomes == [("w", None), ("r", None), (None, -32600), (4, -32601), (5, -32600)]
    assert replies[1]["result"]["structuredContent"]["content"] == "A"
    for count in (0, 51):
        assert exchange(batch(*[request("ping")] * count))["error"]["code"] == -32600


def test_http_takes_batches_in_the_one_revision_that_has_them(agent):
    posts = Posts(agent)
    check_batches(posts.exchange)  # that revision has no header to name it
    assert posts.post(batch(NOTIFICATION)).status_code == 202
    for revision, status in (("2025-03-26", 200), ("2024-11-05", 400), ("2025-06-18", 400)):
        assert posts.post(batch(request("ping")), mcp_protocol_version=revision).status_code == status


def test_stdio_takes_batches_once_that_revision_is_agreed(agent, env):
    with Pipes(env, "--session", agent.id) as pipes:
        pipes.result("initialize", **HELLO)
        assert pipes.exchange(batch(request("ping")))["error"]["code"] == -32600
        pipes.result("initialize", **HELLO | {"protocolVersion": "2025-03-26"})
        pipes.send(batch(NOTIFICATION))
        check_batches(pipes.exchange)
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
        replies = pipes.exchange(batch(request("ping"), request("ping", {}, 2), json.dumps(cancel).encode()))
        assert [reply["id"] for reply in replies] == [2]
