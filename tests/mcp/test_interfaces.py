"""Every interface, and every official client, against one real server."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import anyio
import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from carrel.client import Client
from carrel.errors import CarrelError
from carrel.tools.provider_formats import catalogue
from carrel.tools.registry import TOOLS
from tests.mcp.calls import CALLS
from tests.mcp.wires import MODERN, Pipes, Posts
from tests.support.api import Api
from tests.support.server import CARREL

_OF_THE_RUN = {"modified_at", "at", "session_id", "id"}


@pytest.fixture
def remote(over_the_wire, token_of):
    return Api(over_the_wire, token_of("owner"))


def without_times_and_ids(value):
    """Without the times and ids, which differ from one session to the next."""
    if isinstance(value, dict):
        return {
            key: type(item) if key in _OF_THE_RUN else without_times_and_ids(item)
            for key, item in value.items()
        }
    return [without_times_and_ids(item) for item in value] if isinstance(value, list) else value


def over_rest(agent):
    results = [agent.post(name, **arguments).json() for name, arguments, _ in CALLS]
    assert [result.get("code") for result in results] == [code for *_, code in CALLS]
    return without_times_and_ids(results)


def structures(results):
    assert [result["isError"] for result in results] == [code is not None for *_, code in CALLS]
    return without_times_and_ids([result["structuredContent"] for result in results])


def address(agent):
    token = agent.with_token().api.token
    return {
        "url": str(agent.api.http.base_url.join(f"{agent.url}/mcp")),
        "headers": {"Authorization": f"Bearer {token}"},
    }


def command(agent):
    return {"command": CARREL[0], "args": [*CARREL[1:], "mcp", "--session", agent.id]}


def test_the_table_uses_every_tool():
    assert {name for name, _, code in CALLS if code is None} == set(TOOLS)


def test_four_interfaces_give_the_same_results(remote, server, env):
    expected = over_rest(remote.session())

    posts = Posts(remote.session())
    assert structures([posts.call(name, **arguments) for name, arguments, _ in CALLS]) == expected

    with Pipes(env, "--session", remote.session().id) as pipes:
        assert structures([pipes.call(name, **arguments) for name, arguments, _ in CALLS]) == expected

    results = []
    with Client(server.url, remote.token) as client:
        session = client.create_session()
        for name, arguments, _ in CALLS:
            try:
                results.append(session.call_tool(name, arguments))
            except CarrelError as error:
                results.append(error.problem())
    assert without_times_and_ids(results) == expected


@pytest.mark.slow
def test_the_official_python_client_calls_every_tool_in_both_eras(remote, env):
    expected = over_rest(remote.session())

    async def check(transport, mode, version):
        async with mcp.Client(transport, mode=mode) as client:
            assert client.protocol_version == version
            assert "Notes/" in client.instructions
            assert [tool.name for tool in (await client.list_tools()).tools] == list(TOOLS)
            results = [await client.call_tool(name, arguments) for name, arguments, _ in CALLS]
            assert structures([result.model_dump(by_alias=True) for result in results]) == expected
            (note,) = (await client.list_resources()).resources
            assert (await client.read_resource(note.uri)).contents[0].text.endswith("Step one\n")
            assert len((await client.list_resource_templates()).resource_templates) == 1

    async def check_all():
        for mode, version in (("auto", MODERN), ("legacy", "2025-11-25")):
            where = address(remote.session())
            async with httpx2.AsyncClient(headers=where["headers"], timeout=60) as http:
                await check(streamable_http_client(where["url"], http_client=http), mode, version)
            process = mcp.StdioServerParameters(**command(remote.session()), env={**os.environ, **env})
            await check(process, mode, version)

    anyio.run(check_all)


@pytest.mark.slow
def test_the_official_typescript_client_calls_every_tool(remote, env, node_modules):
    expected = over_rest(remote.session())
    for transport in ({"http": address(remote.session())}, {"stdio": command(remote.session())}):
        done = subprocess.run(
            ["node", node_modules.parent / "call-tools.js"],
            input=json.dumps({**transport, "calls": CALLS}),
            env={**os.environ, **env},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        seen = json.loads(done.stdout)
        assert seen["tools"] == catalogue()
        assert structures(seen["results"]) == expected


@pytest.mark.slow
def test_stdio_and_a_server_lose_no_edit_in_one_workspace(remote, env):
    agent, rounds = remote.session(), 40
    agent.write("list.txt", "END\n")

    def work(name, call):
        for number in range(rounds):
            call("edit_file", path="list.txt", old_text="END", new_text=f"{name} {number}\nEND")
            call("write_file", path="log.txt", content=f"{name} {number}\n", mode="append")

    with Pipes(env, "--session", agent.id) as pipes, ThreadPoolExecutor() as pool:
        posts = Posts(agent)
        assert pipes.result("ping") == posts.result("ping") == {}  # both have started, so they will overlap
        interfaces = {"stdio": pipes.call, "http": posts.call, "rest": agent.call}
        list(pool.map(work, interfaces, interfaces.values()))

    wanted = sorted(f"{name} {number}" for name in interfaces for number in range(rounds))
    edits = agent.read("list.txt").splitlines()[:-1]
    assert sorted(edits) == sorted(agent.read("log.txt").splitlines()) == wanted
    assert len(agent.call("file_history", path="list.txt", limit=500)["changes"]) == len(wanted) + 1
    by_stdio = [at for at, line in enumerate(edits) if line.startswith("stdio")]
    assert by_stdio[-1] - by_stdio[0] >= rounds, "the interfaces did not take turns"
