"""SIGKILL at each step of a migration, in a child process, and what must hold afterwards."""

import os
import shutil
import signal
import sqlite3
import sys
import traceback
from itertools import count

from carrel import cursor
from tests.cursor.stores import CHAT_DATA

OPERATIONS = ("move", "copy", "undo move", "undo copy")
_WRITES = ("INSERT", "UPDATE", "DELETE")


def _die_at(step, every_statement):
    """A step is a rename, a commit of changes or, in the long form, any write to one of Cursor's databases."""
    steps, connect = count(), sqlite3.connect

    def reach():
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(database, *arguments, **options):
        connection, previous = connect(database, *arguments, **options), [""]
        wanted = _WRITES if every_statement and "mode=rw" in str(database) else ()

        def trace(sql):
            if sql.startswith(wanted) or (sql == "COMMIT" and not previous[-1].startswith("BEGIN")):
                reach()
            previous.append(sql)

        connection.set_trace_callback(trace)
        return connection

    sqlite3.connect = traced
    sys.addaudithook(lambda event, _: reach() if event == "os.rename" else None)


def killed(action, step, every_statement):
    if (child := os.fork()) == 0:
        try:
            _die_at(step, every_statement)
            action()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


def _shown(space):
    tabs = [tab["tabId"] for tab in (space.db.get(CHAT_DATA) or {}).get("tabs", [])]
    return {*space.sidebar(), *space.listed_globally(), *tabs}


def _size(bench, chat):
    """A row whose key names a file may be under both its keys for a while, but never under neither."""
    return len({key.replace("/work/new", "/work/app") for key in bench.rows_of(chat)})


def kill_at_every_step(bench, layouts, operation, *, every_statement):
    """Returns the number of kills."""
    source, target = bench.space("/work/app", layouts[1]), bench.space("/work/new", layouts[2])
    chats = [source.chat("one"), source.chat("two"), source.old_chat("old", "Why?", None)]
    source.log("Why?", "Because.")
    source.open_tab(chats[0])
    image = source.paste(chats[0], b"picture")
    texts, sizes = {chat: bench.texts(chat) for chat in chats}, {len(bench.rows_of(chats[0])), 0}
    before, mode = bench.dump(), operation.removeprefix("undo ")

    def migrate():
        return cursor.migrate(bench.store, mode, "/work/new", source="/work/app", data_dir=bench.data_dir)

    done = migrate() if operation != mode else None
    action = (lambda: bench.undo(done)) if done else migrate
    folder = bench.data_dir.parent
    saved = shutil.copytree(folder, folder.with_name(folder.name + "-saved"))
    for step in count():
        if not killed(action, step, every_statement):
            return step
        # Carrel reads first, since the test's own connections would fold the log into the database.
        assert all(bench.texts(chat) == texts[chat] for chat in chats), step
        shown = _shown(source) | _shown(target)
        assert shown >= set(chats), step
        assert all(bench.texts(chat) in texts.values() and _size(bench, chat) in sizes for chat in shown), (
            step
        )

        report = action()

        assert all(result["ok"] for result in report["results"]), step
        if not done:
            arrived = {result["new_session_id"] or result["session_id"] for result in report["results"]}
            assert (_shown(target), len(arrived)) == (arrived, 3), step
            assert _shown(source) == (set() if mode == "move" else set(chats)), step
            assert (target.db.path.with_name("images") / image.name).read_bytes() == b"picture", step
            bench.undo(report)
        assert bench.dump() == before, step
        shutil.rmtree(folder)
        shutil.copytree(saved, folder)
    raise AssertionError
