"""The screens that pack and unpack Cursor's chats."""

import pytest

from tests.cursor.packs.machines import CHAT, Machine, actions
from tests.web.visitor import field, words


@pytest.fixture
def served(tmp_path, env):
    machine = Machine(tmp_path / "served", "EE", "/home/app")
    env.update(CARREL_CURSOR_DIR=str(machine.root), CARREL_CURSOR_HOME=str(machine.home))
    return machine


def test_the_page_takes_a_pack_previews_unpacks_undoes_and_gives_one(served, tmp_path, visitor):
    laptop = Machine(tmp_path / "laptop")
    laptop.full_chat()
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


def test_the_page_says_what_a_pack_lacks_before_it_gives_it(served, visitor):
    chat = served.app.chat("Lost picture")
    served.app.paste(chat, b"picture")
    for image in served.root.glob("workspaceStorage/*/images/*"):
        image.unlink()
    admin = visitor("admin")
    warning = admin.does("/cursor/chats", "pack", chat=chat)
    assert "An image of the chat 'Lost picture' was no longer" in words(warning)
    download = admin.does("/cursor/chats", "pack", chat=chat, anyway=field(warning, "anyway"))
    assert download.headers["Carrel-Pack-Problems"] == "1"


def test_a_refused_undo_shows_no_id(served, tmp_path, visitor):
    laptop = Machine(tmp_path / "laptop")
    laptop.full_chat()
    admin = visitor("admin")
    migrations = []
    for text in ("First.", "Second."):
        laptop.say(CHAT, text)
        laptop.pack()
        headers = {"Carrel-Form-Token": admin.form_token}
        url = admin.http.put("/cursor/packs", content=laptop.file.read_bytes(), headers=headers).json()[
            "next"
        ]
        admin.does(url, "run", source=field(admin.get(url), "source"), destination=served.app.id)
        migrations.append(field(admin.get("/cursor"), "migration"))
    said = words(admin.post("/cursor", "undo", migration=migrations[0]))
    assert ("Undo that unpack first." in said, "migration_" in said) == (True, False)
