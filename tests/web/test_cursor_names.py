"""Cursor's screens call chats and workspaces by their names, also in refusals and warnings."""

import re

import pytest

from tests.cursor.packs.machines import CHAT, KV, SUBAGENT, Machine
from tests.cursor.stores import CANARY, WORKSPACE_LIST, id_of
from tests.web.visitor import field, words

ID = re.compile("[0-9a-f]{8}")


@pytest.fixture
def served(tmp_path, env):
    machine = Machine(tmp_path / "served", "EE", "/home/app")
    env.update(CARREL_CURSOR_DIR=str(machine.root), CARREL_CURSOR_HOME=str(machine.home))
    return machine


def test_refusals_and_warnings_show_names_and_no_ids(served, visitor):
    served.full_chat()
    leaky = served.app.chat("Leaky")
    served.say(leaky, CANARY)
    served.app.old_chat("tab", "Why?", "Because.")
    target = served.space("/home/new")
    admin = visitor("admin")
    unread = []

    def expect(page, *sentences):
        said = words(page)
        unread.extend((sentence, said) for sentence in sentences if sentence not in said or ID.search(said))

    def preview(chats, destination=target.id):
        return admin.post("/cursor/chats", "preview", mode="move", destination=destination, chat=chats)

    expect(admin.post("/cursor/chats", "pack", chat=leaky), "cannot pack the chat 'Leaky'")
    expect(preview([SUBAGENT, leaky]), "move the chat 'helper' alone", "its parent, 'full'.")
    expect(preview([CHAT, "tab"], served.app.id), "in the destination already")
    expect(preview([id_of("gone"), leaky]), "That chat is no longer in Cursor.")
    expect(preview([leaky], "0123abcd" * 4), "Cursor has no workspace for that folder.")
    expect(admin.get("/cursor/chat", id=id_of("gone")), "That chat is no longer in Cursor.")

    admin.does("/cursor/chats", "run", mode="copy", destination=target.id, chat=leaky)
    served.say(target.sidebar()[0], "More.")
    undone = admin.does("/cursor", "undo", migration=field(admin.get("/cursor"), "migration"))
    expect(undone, "The copy 'Leaky' has changed")

    served.db.put(f"bubbleId:{leaky}:m", "{broken", KV)
    served.app.paste(leaky, b"lost").unlink()
    (served.app.snapshot("a.py", served.now, b"") / "entries.json").write_text("{")
    expect(admin.get("/cursor/chat", id=leaky), "A part of the chat 'Leaky'", "An image of a message")
    expect(admin.post("/cursor/chats", "pack", chat=CHAT), "A file of Cursor's local history")
    target.db.put(WORKSPACE_LIST, "{broken")
    for url in ("/cursor", "/cursor/chats"):
        expect(admin.get(url), "the database of workspace '/home/new'")
    assert unread == []
