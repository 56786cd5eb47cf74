"""Each bad message gets the protocol's answer, and the next message is served."""

import json

import pytest

from tests.mcp.wires import ENVELOPE, Pipes, Posts, request

pytestmark = pytest.mark.settings(max_json_bytes=100_000)

PARSE = -32700
INVALID = -32600
NO_METHOD = -32601
PARAMS = -32602
FUTURE = {**ENVELOPE, "io.modelcontextprotocol/protocolVersion": "2999-01-01"}

MALFORMED = [
    (b"{not json", None, PARSE),
    (b'{"jsonrpc": "2.0", "id": 1, "method": "pi', None, PARSE),
    (b'{"jsonrpc": "2.0", "id": 1, "method": "\xff"}', None, PARSE),
    (b'{"jsonrpc": "2.0", "id": NaN, "method": "ping"}', None, PARSE),
    (b"42", None, INVALID),
    (b"{}", None, INVALID),
    (b"[]", None, INVALID),
    (b'{"id": 7, "method": "ping"}', 7, INVALID),
    (b'{"jsonrpc": "1.0", "id": "x", "method": "ping"}', "x", INVALID),
    (b'{"jsonrpc": "2.0", "id": 7}', 7, INVALID),
    (b'{"jsonrpc": "2.0", "id": 7, "method": 5}', 7, INVALID),
    (b'{"jsonrpc": "2.0", "id": null, "method": "ping"}', None, INVALID),
    (b'{"jsonrpc": "2.0", "id": true, "method": "ping"}', None, INVALID),
    (b'{"jsonrpc": "2.0", "id": 7, "method": "ping", "params": [1]}', 7, INVALID),
    (
        b'{"jsonrpc": "2.0", "id": 7, "method": "ping", "params": ' + b"[" * 5000 + b"]" * 5000 + b"}",
        7,
        INVALID,
    ),
    (request("no/such/method"), 1, NO_METHOD),
    (request("\ud800", request_id="\udc00"), "\udc00", NO_METHOD),
    (request("initialize"), 1, PARAMS),
    (request("tools/call"), 1, PARAMS),
    (request("tools/call", {"name": 5}), 1, PARAMS),
    (request("tools/call", {"name": "read_file", "arguments": ["a"]}), 1, PARAMS),
    (request("tools/list", {"_meta": 5}), 1, PARAMS),
    (request("resources/list", {"cursor": "made up"}), 1, PARAMS),
    (request("resources/read", {"uri": "carrel:///Notes/\ud800.md"}), 1, PARAMS),
]
REFUSED = [
    ("no_such_tool", {}, "unknown_tool"),
    ("\ud800", {}, "unknown_tool"),
    ("read_file", {"path": 5}, "invalid_argument"),
    ("read_file", {"path": "a", "\ud800": 1}, "invalid_argument"),
    ("read_file", {"path": "\ud800"}, "invalid_path"),
    ("write_file", {"path": "a", "content": "half \ud83d"}, "invalid_argument"),
    ("write_file", {"path": "a", "content": "", "mode": "\ud83d"}, "invalid_argument"),
    ("list_files", {"recursive": "perhaps"}, "invalid_argument"),
    ("list_files", {"limit": 1.5}, "invalid_argument"),
    ("list_files", {"cursor": "\ud800"}, "invalid_argument"),
]


@pytest.fixture(params=["http", "stdio"])
def wire(request, agent, env):
    if request.param == "http":
        yield Posts(agent)
    else:
        with Pipes(env, "--session", agent.id) as pipes:
            yield pipes


def test_bad_input_is_answered_and_the_connection_lives(wire, agent):
    for message, request_id, code in MALFORMED:
        reply = wire.exchange(message)
        assert (reply["jsonrpc"], reply["id"], reply["error"]["code"]) == ("2.0", request_id, code), message[
            :99
        ]
    for tool, arguments, code in REFUSED:
        result = wire.call(tool, **arguments)
        assert (result["isError"], result["structuredContent"]["code"]) == (True, code), arguments
        assert result["content"][0]["text"].startswith(f"Error {code}: ")
        json.dumps(result, ensure_ascii=False).encode()  # no lone surrogate is sent back
    listed = wire.call("list_files", limit="99999999999999999999999", recursive="false")
    assert [entry["path"] for entry in listed["structuredContent"]["entries"]] == ["Notes"]


def test_stdio_skips_what_needs_no_answer_and_what_is_too_long(agent, env):
    long_call = {"name": "write_file", "arguments": {"path": "a", "content": "x" * 300_000, "id": 3}}
    with Pipes(env, "--session", agent.id) as pipes:
        for line in (
            b"",
            b" \r",
            b'{"jsonrpc": "2.0", "method": "notifications/unknown"}',
            b'{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": []}}',
            b'{"jsonrpc": "2.0", "id": 9, "result": {}}',
        ):
            pipes.send(line)
        assert pipes.exchange(b"\xef\xbb\xbf" + request("ping") + b"\r")["result"] == {}

        id_first = request("tools/call", long_call, "first")
        id_last = json.dumps(
            {"method": "tools/call", "params": long_call, "jsonrpc": "2.0", "id": 8}
        ).encode()
        no_id = json.dumps({"method": "tools/call", "params": long_call}).encode()
        for line, request_id in ((id_first, "first"), (id_last, 8), (no_id, None)):
            reply = pipes.exchange(line)
            assert (reply["id"], reply["error"]["data"]["code"]) == (request_id, "too_large")

        assert pipes.ask("tools/list", _meta=FUTURE)["error"]["code"] == -32022
        assert pipes.result("ping") == {}
    assert not (agent.root / "a").exists()


def test_http_refuses_a_body_past_the_limit(agent):
    response = Posts(agent).post(request("ping", {"padding": "x" * 100_000}))
    assert (response.status_code, response.json()["code"]) == (413, "too_large")
