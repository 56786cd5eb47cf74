"""Two machines with Cursor, a chat that has everything which a pack must carry, and ways to go on with it."""

import base64
import hashlib
import json
import shutil
from itertools import count

from carrel import cursor
from tests.cursor.conftest import Bench
from tests.cursor.migration.killing import killed
from tests.cursor.stores import id_of

KV = "cursorDiskKV"
CHAT = id_of("full")
SUBAGENT = id_of("helper")


class Machine(Bench):
    """A store with one project, `app`."""

    def __init__(self, folder, layouts="DD", path="/work/app", uri=None):
        super().__init__(folder, layouts[0])
        self.app = self.space(path, layouts[1], uri=uri)
        self.file = folder / "chats.pack"

    def pack(self, **selection):
        return cursor.pack(
            self.store, self.file, data_dir=self.data_dir, **(selection or {"everything": True})
        )

    def unpack(self, file, **options):
        options.setdefault("destination", None if "folders" in options else self.app.id)
        return cursor.unpack(self.store, file, data_dir=self.data_dir, **options)

    def take_from(self, other):
        other.pack()
        return self.unpack(other.file)

    def say(self, chat_id, text):
        self.add_message(chat_id, id_of(text), {"type": 1, "text": text})

    def blob(self, content):
        """Store a blob of the agent's, and return a protobuf field that refers to it."""
        digest = hashlib.sha256(content).digest()
        self.db.put(f"agentKv:blob:{digest.hex()}", content, KV)
        return b"\x0a\x20" + digest

    def full_chat(self):
        """`CHAT`, with a subagent, an image, a snapshot, an edit, and a state whose blob names another."""
        turn = self.blob(b"\x12\x22" + self.blob(b'{"role":"user","content":"deep"}'))
        state = "~" + base64.b64encode(turn).decode()
        self.app.chat("full", conversationState=state, subagentComposerIds=[SUBAGENT])
        self.app.snapshot("src/main é.py", self.now + 2000, b"a = 1\r\n\xff")
        self.app.chat("helper", parent=CHAT, listed=False)
        self.app.paste(CHAT, b"picture")
        keys = {}
        for field, text in (("beforeContentId", "a = 1\n"), ("afterContentId", "a = 2\n")):
            keys[field] = "composer.content." + hashlib.sha256(text.encode()).hexdigest()
            self.db.put(keys[field], text, KV)
        call = {
            "name": "edit_file_v2",
            "params": '{"relativeWorkspacePath": "a.py"}',
            "result": json.dumps(keys),
        }
        self.add_message(CHAT, "edit", {"type": 2, "text": "", "toolFormerData": call})
        return CHAT

    def loose_files(self):
        """The images and the local history."""
        return {path: data for path, data in self.files().items() if {"images", "History"} & set(path.parts)}


def actions(report):
    return [result["action"] or result["error"]["code"] for result in report["results"]]


def same_but_for_paths(here, there, chat_id):
    """Whether a chat exports the same on two machines, once the one's folder is put for the other's."""
    exports = [machine.read(chat_id, data_dir=machine.data_dir) for machine in (here, there)]
    first, second = (json.dumps(export).replace(there.app.path, here.app.path) for export in exports)
    return first == second


def kill_unpack_at_every_step(folder, layouts, operation, *, every_statement):
    """Kill an unpack that adds, updates and keeps twice, or its undo. Returns the number of kills."""
    old = Machine(folder / "old", layouts[0] * 2)
    new = Machine(folder / "new", layouts[1:], "/home/app")
    grown, forked = old.app.chat("grown"), old.app.chat("forked")
    new.take_from(old)
    for machine, chat_id, text in ((old, grown, "More."), (old, forked, "Left."), (new, forked, "Right.")):
        machine.say(chat_id, text)
    old.full_chat()
    old.pack()
    before = new.dump(), new.loose_files()
    had = {chat_id: new.texts(chat_id) for chat_id in new.ids()}
    whole = [*had.values(), *map(old.texts, old.ids())]
    done = new.unpack(old.file) if operation == "undo unpack" else None
    action = (lambda: new.undo(done)) if done else (lambda: new.unpack(old.file))
    saved = shutil.copytree(folder / "new", folder / "saved")
    for step in count():
        if not killed(action, step, every_statement):
            return step
        assert all(new.texts(chat_id)[: len(texts)] == texts for chat_id, texts in had.items()), step
        assert set(new.app.sidebar()) >= had.keys(), step
        assert all(new.texts(chat_id) in whole for chat_id in new.app.sidebar()), step

        report = action()

        assert all(result["ok"] for result in report["results"]), step
        if not done:
            assert sorted(actions(report)) == ["added", "kept_twice", "updated"], step
            assert (len(new.app.sidebar()), same_but_for_paths(new, old, CHAT)) == (4, True), step
            new.undo(report)
        assert (new.dump(), new.loose_files()) == before, step
        shutil.rmtree(folder / "new")
        shutil.copytree(saved, folder / "new")
    raise AssertionError
