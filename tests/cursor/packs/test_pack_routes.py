"""Packs over HTTP."""

import pytest

from tests.cursor.packs.machines import CHAT, Machine, actions
from tests.cursor.stores import CANARY


@pytest.fixture
def served(tmp_path, env):
    machine = Machine(tmp_path / "served", "EE", "/home/app")
    env.update(CARREL_CURSOR_DIR=str(machine.root), CARREL_CURSOR_HOME=str(machine.home))
    return machine


@pytest.fixture
def laptop(tmp_path):
    machine = Machine(tmp_path / "laptop")
    machine.full_chat()
    machine.pack()
    return machine


def test_an_admin_unpacks_packs_and_undoes_and_nobody_else_may(served, laptop, user):
    admin, ada, content = user("admin"), user("ada"), laptop.file.read_bytes()
    query = {"map": ["/work/app=/home/app"]}
    assert ada.request("POST", "/v1/cursor/unpacks", content=content, params=query).status_code == 403
    assert ada.request("POST", "/v1/cursor/packs", json={"all": True}).status_code == 403
    assert admin.request("POST", "/v1/cursor/unpacks", content=content[:-1], params=query).status_code == 422
    report = admin.request("POST", "/v1/cursor/unpacks", content=content, params=query).json()
    assert (actions(report), served.app.sidebar()) == (["added"], [CHAT])

    served.say(CHAT, "From the server.")
    served.say(served.app.chat("leaky"), CANARY)
    assert "sign-in token" in admin.request("POST", "/v1/cursor/packs", json={"all": True}).json()["detail"]
    planned = admin.request("POST", "/v1/cursor/packs", json={"all": True, "dry_run": True}).json()
    assert {result["name"]: result["ok"] for result in planned["results"]} == {"full": True, "leaky": False}
    laptop.file.write_bytes(
        admin.request("POST", "/v1/cursor/packs", json={"all": True, "skip_refused": True}).content
    )
    assert (actions(laptop.unpack(laptop.file)), laptop.texts(CHAT)[-1]) == (["updated"], "From the server.")
    undone = admin.request("POST", f"/v1/cursor/migrations/{report['migration_id']}/undo").json()
    assert undone["results"][0]["error"]["code"] == "version_conflict"
