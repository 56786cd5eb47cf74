"""A read over MCP with an access token from OAuth, beside one with a plain session token. It is a row of `hosting`."""

import json
from dataclasses import replace

import httpx

from benchmarks.bench import Bench
from benchmarks.rows import Row, within
from benchmarks.servers import Server, Session
from benchmarks.timing import agree, interleave
from tests.oauth.application import Application
from tests.web.visitor import Visitor


def oauth_read(bench: Bench, server: Server) -> Row:
    admin = server.connect()
    case = admin.json("POST", "/v1/cases", {"title": "Connected"})
    session = Session(server, admin.json("POST", "/v1/sessions", {"case_id": case["id"]}))
    text = "The rent is due monthly.\n" * 160
    session.call("write_file", path="lease.txt", content=text)
    session_url = f"/v1/sessions/{session.info['id']}"
    plain_token = admin.json("POST", f"{session_url}/tokens", {})["token"]

    with httpx.Client(base_url=server.url, follow_redirects=True, timeout=60) as http:
        person = Visitor(http)
        person.sign_in(token=server.token)
        access_token = Application(http).connect(person, case["id"])["access_token"]

    call = {"name": "read_file", "arguments": {"path": "lease.txt"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    reads = [
        replace(server, token=token).connect().prepare("POST", url, message)
        for token, url in ((access_token, "/mcp"), (plain_token, f"{session_url}/mcp"))
    ]
    server.settle()
    ours, theirs = interleave(bench.rounds, *reads, seconds=0.5)
    by_oauth, plain = (json.loads(read())["result"]["structuredContent"]["content"] for read in reads)
    agree("read", written=text, oauth=by_oauth, plain=plain)
    return within("Read 4 KB over MCP with an OAuth token", ours, "with a plain one", theirs, 1.3)
