"""Checks that three Cursor readers by other authors find moved, copied and unpacked chats where they belong.

None of them reads layout A. Run:

    uv run --with chat-timeline==0.3.3 --with cursor-chat-recovery==0.2.0 --with cursor-chat-cleaner==0.1.2 \\
        python -m checks.cursor_readers
"""

import json
import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

from tests.cursor.conftest import Bench
from tests.cursor.packs.machines import Machine
from tests.cursor.stores import Space, iso

# Each prints {chat id: [text of each message]} for the workspace with this path and id.
_CHAT_TIMELINE = """
from chat_timeline.sources import cursor
try:
    ids = [chat["composerId"] for chat in cursor.list_chats(Path(path))]
except SystemExit:  # its way of saying that there are none
    ids = []
turns = {key: cursor.build_conversation(*cursor.load_full_chat(Path(root), key)) for key in ids}
texts = lambda turn: [turn["user_text"], *(part["text"] for part in turn["assistant_parts"])]
print(json.dumps({key: [text for turn in found for text in texts(turn)] for key, found in turns.items()}))
"""
_CHAT_RECOVERY = """
from cursor_chat_recovery import operations, storage
with storage.Storage.open_readonly(Path(root, "globalStorage", "state.vscdb")) as opened:
    ids = [header.composer_id for header in operations.list_chats(opened, workspace_id)]
    print(json.dumps({key: [b.text for b in operations.load_chat(opened, key).bubbles] for key in ids}))
"""
_CHAT_CLEANER = """
from cursor_chat_cleaner import store
paths = store.CursorPaths(Path(root), Path(root, "no transcripts"))
ids = [chat.composer_id for chat in store.list_chats(paths, archived_only=False) if chat.workspace_path == path]
print(json.dumps({key: [message.text for message in store.load_conversation(paths, key)[1]] for key in ids}))
"""
# Each reader's program, and the stores to try it on: the store's newest layout, the source's and the destination's.
READERS = {
    "chat-timeline": (_CHAT_TIMELINE, ("BBB", "CCC", "CBC", "CCB", "DBB")),
    "cursor-chat-recovery": (_CHAT_RECOVERY, ("CCC", "CCB")),
    "cursor-chat-cleaner": (_CHAT_CLEANER, ("DDD", "DDB", "EEE")),
}


def _read(program: str, home: str, space: Space) -> dict[str, list[str]]:
    """The texts of each chat that a reader finds in a workspace."""
    prelude = "import json, sys; from pathlib import Path; root, path, workspace_id = sys.argv[1:]"
    command = [sys.executable, "-c", prelude + program, space.cursor.root, space.path, space.id]
    done = subprocess.run(command, env={**os.environ, "HOME": home}, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def _agrees(program: str, layouts: str, mode: str, home: str) -> bool:
    """Whether a reader sees what it should before a migration, after it, and after its undo."""
    bench = Bench(Path(home, ".config"), layouts[0])
    source = bench.space("/work/app", layouts[1])
    target = bench.space("/work/new app", layouts[2])
    first, second, stays = (source.chat(name) for name in ("one", "two", "three"))
    source.open_tab(first)
    before = _read(program, home, source)
    if before.keys() != {first, second, stays}:
        return False
    report = getattr(bench, mode)(target.path, sessions=[first, second])
    arrived = {
        result["new_session_id"] or result["session_id"]: before[result["session_id"]]
        for result in report["results"]
    }
    left = {stays: before[stays]} if mode == "move" else before
    after = _read(program, home, source), _read(program, home, target)
    bench.undo(report)
    undone = _read(program, home, source), _read(program, home, target)
    return "Fixed one." in before[first] and after == (left, arrived) and undone == (before, {})


def _sees_unpacked(program: str, layouts: str, home: str) -> bool:
    """Whether a reader sees a chat from a machine of each layout, then their updates, and none after the undos."""
    newest, _, destination = layouts
    here = Machine(Path(home, ".config"), newest + destination, "/home/new app")
    others = {layout: Machine(Path(home, layout), layout * 2) for layout in "ABCDE"}
    chats = {layout: other.app.chat(layout) for layout, other in others.items()}
    reports = [here.take_from(other) for other in others.values()]
    for layout, other in others.items():
        question = {"type": 1, "text": "And then?", "createdAt": iso(other.tick())}
        other.add_message(chats[layout], "next", question)
        reports.append(here.take_from(other))
    seen = _read(program, home, here.app)
    for report in reversed(reports):
        here.undo(report)
    is_whole = seen.keys() == set(chats.values()) and all(
        {f"Fixed {layout}.", "And then?"} <= set(seen[chat]) for layout, chat in chats.items()
    )
    return is_whole and _read(program, home, here.app) == {}


def main() -> int:
    failures = 0
    for name, (program, all_layouts) in READERS.items():
        for layouts, mode in product(all_layouts, ("move", "copy", "unpack")):
            with tempfile.TemporaryDirectory() as home:
                if mode == "unpack":
                    agrees = _sees_unpacked(program, layouts, home)
                else:
                    agrees = _agrees(program, layouts, mode, home)
            if not agrees:
                failures += 1
            print(f"{name}, {layouts}, {mode} and undo: {'agrees' if agrees else 'DISAGREES'}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
