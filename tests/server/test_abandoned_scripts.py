"""A script is ended when its caller leaves or cancels it. On a real server."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.mcp.wires import Posts, request
from tests.support.server import wait_until

ENDLESS = ("while True: pass", "import time\ntime.sleep(25)")


@pytest.fixture
def user(remote_user):
    """This also puts `agent` on the real server."""
    return remote_user


def test_scripts_whose_clients_hang_up_make_room_and_change_nothing(agent):
    url = f"{agent.url}/tools/run_script"
    for code in ENDLESS * 2:  # a workspace runs two at once
        with pytest.raises(httpx.ReadTimeout):
            agent.api.request("POST", url, json={"code": f"write_file('a', '')\n{code}"}, timeout=0.5)
    assert agent.api.ok("POST", url, {"code": "1 + 1"}, timeout=15)["output"] == "2"
    assert os.listdir(agent.root) == ["Notes"]


def test_a_script_that_is_cancelled_over_mcp_ends(agent):
    client = Posts(agent.with_token())
    call = request("tools/call", {"name": "run_script", "arguments": {"code": ENDLESS[0]}}, 7)
    cancellation = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}
    with ThreadPoolExecutor() as threads:
        running = threads.submit(client.post, call)
        with pytest.raises(TimeoutError):
            running.result(0.5)
        wait_until(
            lambda: client.post(json.dumps(cancellation).encode()).status_code == 202 and running.done()
        )
    assert "cancelled the call" in running.result().text
