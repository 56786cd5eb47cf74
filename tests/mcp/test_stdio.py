import json
import sys

import pytest

from carrel.cases.local_sessions import local_session
from carrel.errors import CarrelError
from tests.mcp.wires import HELLO, Pipes, request

NOISY = """
import os, carrel.cli.main, carrel.mcp.tools as tools
call_tool = tools.call_tool
def noisy(*values):
    print("from Python", flush=True)
    os.system("echo from a child")
    return call_tool(*values)
tools.call_tool = noisy
carrel.cli.main.main()
"""


def test_a_script_in_a_file_is_answered_in_full_on_an_empty_data_directory(carrel, tmp_path):
    writes = [
        request("tools/call", {"name": "write_file", "arguments": {"path": f"{n}.txt", "content": "é"}}, n)
        for n in range(1, 31)
    ]
    (tmp_path / "script").write_bytes(b"\n".join([request("initialize", HELLO, 0), *writes]))
    with open(tmp_path / "script") as script:
        done = carrel("mcp", "--session", "research", stdin=script)
    assert done.returncode == 0, done.stderr
    assert sorted(json.loads(line)["id"] for line in done.stdout.splitlines()) == list(range(31))
    (root,) = (tmp_path / "data" / "workspaces").iterdir()
    assert str(root) in done.stderr
    assert len(list(root.glob("*.txt"))) == 30


def test_read_only_holds_and_nothing_but_protocol_reaches_stdout(agent, env):
    with Pipes(env, "--session", agent.id, "--read-only", command=[sys.executable, "-c", NOISY]) as pipes:
        assert all(tool["annotations"]["readOnlyHint"] for tool in pipes.result("tools/list")["tools"])
        assert pipes.call("create_directory", path="a")["structuredContent"]["code"] == "read_only"
        pipes.call("list_files")
        assert "from Python\nfrom a child\n" in pipes.stderr()


def test_a_waiting_call_holds_up_no_other_and_access_is_checked_each_time(agent, store, env):
    def waiting(request_id):
        return request("tools/call", {"name": "create_directory", "arguments": {"path": "a"}}, request_id)

    with Pipes(env, "--session", agent.id) as pipes:
        with store.lock(agent.session["workspace_id"]):
            pipes.send(waiting("kept"))
            pipes.send(waiting("cancelled"))
            pipes.send(
                b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"cancelled"}}'
            )
            assert pipes.call("list_files")["content"][0]["text"] == "Notes/"
        assert pipes.receive()["id"] == "kept"

        agent.api.ok("DELETE", agent.url)
        assert pipes.call("list_files")["structuredContent"]["detail"] == "There is no such session."


def test_a_name_is_made_once_for_admin(store, user):
    acting, session_id = local_session(store, "research")
    assert (acting.name, acting.is_admin) == ("admin", True)
    assert local_session(store, "research")[1] == local_session(store, session_id, "admin")[1] == session_id
    assert user("admin").session(external_id="research").id == session_id


def test_an_id_acts_as_its_owner_and_a_name_is_the_users_own(store, owner):
    session_id = owner.session(external_id="research").id
    assert local_session(store, session_id)[0].name == "owner"
    assert local_session(store, "research", "owner")[1] == session_id
    assert local_session(store, "research")[1] != session_id


def test_a_session_out_of_reach_is_not_replaced_by_an_empty_one(store, agent, user):
    user("stranger")
    with pytest.raises(CarrelError, match="not open to 'stranger'"):
        local_session(store, agent.id, "stranger")
    agent.api.ok("DELETE", agent.url)
    with pytest.raises(CarrelError, match="in the trash"):
        local_session(store, agent.id)


@pytest.mark.parametrize(
    ("name", "user_name", "code"), [("", None, "invalid_argument"), ("a", "nobody", "not_found")]
)
def test_an_empty_name_or_an_unknown_user_is_refused(store, name, user_name, code):
    with pytest.raises(CarrelError, match=code):
        local_session(store, name, user_name)
