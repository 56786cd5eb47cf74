"""Packs over HTTP and on the web page."""

import pytest

from tests.cursor.packs.machines import CHAT, Machine, actions
from tests.cursor.stores import CANARY
from tests.web.visitor import field, words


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


def test_the_page_takes_a_pack_previews_unpacks_undoes_and_gives_one(served, laptop, visitor):
    admin = visitor("admin")
    laptop.app.chat("<b>Bold</b>")
    laptop.pack()
    content, headers = laptop.file.read_bytes(), {"Carrel-Form-Token": admin.form_token}
    member = visitor("member")
    for sender, sent in ((admin, {}), (member, {"Carrel-Form-Token": member.form_token})):
        assert sender.http.put("/cursor/packs", content=content, headers=sent).status_code in (401, 403)
    assert "cut off" in admin.http.put("/cursor/packs", content=content[:-1], headers=headers).text
    url = admin.http.put("/cursor/packs", content=content, headers=headers).json()["next"]
    choice = {"source": field(admin.get(url), "source"), "destination": served.app.id}
    preview = admin.does(url, "preview", **choice)
    assert ("2 chats would be unpacked" in words(preview), "<b>Bold" in preview.text) == (True, False)
    assert served.ids() == []
    assert "2 chats unpacked" in words(admin.does(url, "run", **choice))
    assert "no longer on the server" in admin.reads(url)

    laptop.file.write_bytes(admin.does("/cursor/chats", "pack", chat=CHAT).content)
    assert actions(laptop.unpack(laptop.file)) == ["unchanged"]
    undone = admin.does("/cursor", "undo", migration=field(admin.get("/cursor"), "migration"))
    assert ("<b>Bold</b>" in words(undone), served.ids()) == (True, [])
