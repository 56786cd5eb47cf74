"""The benchmark of `carrel cursor`: listing, exporting one chat and moving one chat.

It compares a 2 GB Cursor store with a 200 MB one, and Carrel with another tool. It needs 5 GB of temporary space.
Both stores list the same 2,000 chats; in the larger, all but the
measured one are ten times as long. Times are of the whole command.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.rows import Row, faster, megabytes, under, within
from benchmarks.timing import alternate
from tests.cursor.stores import GLOBAL_LIST, Cursor, Space, id_of, iso, uri_object

WORKSPACES = 40
MESSAGES = 20  # in a chat of the smaller store
BLOBS = 5  # likewise
MESSAGE_BYTES = 3600
MEASURED_CHAT = id_of("0")
PEER = "cursor-chat-recovery"
PEER_VERSION = "0.2.0"
TASKS = {"list": "List the chats", "export": "Export one chat", "move": "Move one chat"}

Commands = dict[str, list[str]]


@dataclass
class Contender:
    """One program on one store."""

    commands: Callable[[Cursor, Space], Commands]
    store: Cursor
    destinations: Iterator[Space]
    environment: dict[str, str] = field(default_factory=dict)
    peak_bytes: int = 0

    def run(self, task: str) -> float:
        """Run a task's command, and return the seconds that it took."""
        command = self.commands(self.store, next(self.destinations))[task]
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | self.environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        self.peak_bytes = max(self.peak_bytes, usage.ru_maxrss * 1024)
        for backup in self.store.db.path.parent.glob("*.fullbackup.*"):
            backup.unlink()
        return seconds


def rows(bench: Bench) -> Iterator[Row]:
    chats = bench.size(2000, quick=100)
    installed = bench.python_peer(PEER, PEER_VERSION)
    small, small_spaces = build(bench.scratch / "small", chats, 1)
    large, large_spaces = build(bench.scratch / "large", chats, 10)
    os.sync()
    size = megabytes(large.db.path.stat().st_size)
    small_size = megabytes(small.db.path.stat().st_size)
    elsewhere = iter(large_spaces[1:])  # shared, so that no move goes to where the chat already is
    carrel_on_large = Contender(carrel_commands, large, elsewhere)
    contenders = [
        carrel_on_large,
        Contender(carrel_commands, small, iter(small_spaces[1:])),
        Contender(peer_commands, large, elsewhere, {"PYTHONPATH": str(installed), "HOME": str(large.home)}),
    ]
    for task, work in TASKS.items():
        runs = (partial(contender.run, task) for contender in contenders)
        ours, smaller, theirs = alternate(bench.size(5, quick=1), *runs)
        yield within(f"{work}, store of {size}", ours, f"store of {small_size}", smaller, 1.5)
        yield faster(f"{work}, store of {size}", ours, PEER, theirs)
    yield under(f"Peak memory, store of {size}", carrel_on_large.peak_bytes, megabytes, 150e6)


def build(folder: Path, chats: int, scale: int) -> tuple[Cursor, list[Space]]:
    """A store and its workspaces. Every chat but the measured one is `scale` times the usual length."""
    store = Cursor(folder, "D")
    spaces = [store.space(f"/work/project-{number}") for number in range(WORKSPACES)]
    filler = ("def handle(request): return respond(request) " * 100)[:MESSAGE_BYTES]
    with store.db.open() as connection:
        for number in range(chats):
            space = spaces[number % WORKSPACES]
            chat_id = id_of(str(number))
            length = 1 if chat_id == MEASURED_CHAT else scale
            order = [
                {"bubbleId": id_of(f"{number} {n}"), "type": 1 + n % 2} for n in range(MESSAGES * length)
            ]
            space.chat(f"Chat {number}", chat_id=chat_id, fullConversationHeadersOnly=order)
            body = {
                "text": filler,
                "createdAt": iso(store.now),
                "context": {"uri": uri_object(f"{space.uri}/main.py")},
            }
            rows = [(f"bubbleId:{chat_id}:{entry['bubbleId']}", json.dumps(entry | body)) for entry in order]
            rows += [(f"agentKv:blob:{id_of(f'{number}/{n}')}", filler) for n in range(BLOBS * length)]
            connection.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", rows)
        # An upgraded store still has layout C's list. It is the one that the other tool reads.
        headers = [json.loads(value) for (value,) in store.db.sql("SELECT value FROM composerHeaders")]
        store.db.put(GLOBAL_LIST, {"allComposers": headers})
    return store, spaces


def carrel_commands(store: Cursor, to: Space) -> Commands:
    program = [sys.executable, "-m", "carrel", "cursor"]
    flags = ["--cursor-dir", str(store.root), "--cursor-home", str(store.home), "--json"]
    return {
        "list": [*program, "sessions", *flags],
        "export": [*program, "export", MEASURED_CHAT, *flags],
        "move": [
            *program,
            "move",
            MEASURED_CHAT,
            "--to",
            to.path,
            "--data-dir",
            str(store.home / "data"),
            *flags,
        ],
    }


def peer_commands(store: Cursor, to: Space) -> Commands:
    """The other tool's commands.

    It lists only workspaces with their counts, and copies the whole store before it moves a chat.
    """
    program = [
        sys.executable,
        "-c",
        "import sys; from cursor_chat_recovery.cli import main; sys.exit(main())",
    ]
    program += [
        "--global-db",
        str(store.db.path),
        "--workspace-storage",
        str(store.root / "workspaceStorage"),
    ]
    return {
        "list": [*program, "--list", "--json"],
        "export": [*program, "--export", MEASURED_CHAT, "--format", "json"],
        "move": [
            *program,
            "--reassign",
            MEASURED_CHAT,
            to.id,
            "--yes",
            "--backup-dir",
            str(store.home / "peer"),
        ],
    }
