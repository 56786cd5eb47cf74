"""Checks that no chat is lost if a move, a copy, an unpack or an undo of Cursor's chats is killed at any step.

It sends SIGKILL before each write to Cursor's databases, each commit and each rename, on every layout.
Run `python -m checks.cursor_kills [LAYOUTS...]`. The tests kill only at commits and renames, on two stores.
LAYOUTS are three letters each: the store's newest layout, the source's and the destination's.
"""

import sys
import tempfile
from pathlib import Path

from tests.cursor.conftest import Bench
from tests.cursor.migration.killing import OPERATIONS, kill_at_every_step
from tests.cursor.packs.machines import kill_unpack_at_every_step

UNPACKS = ("unpack", "undo unpack")


def _kill(folder: Path, layouts: str, operation: str) -> int:
    if operation in UNPACKS:
        newest, source, destination = layouts
        return kill_unpack_at_every_step(
            folder, source + newest + destination, operation, every_statement=True
        )
    return kill_at_every_step(Bench(folder / "store", layouts[0]), layouts, operation, every_statement=True)


def main() -> int:
    for layouts in sys.argv[1:] or ("AAA", "BBB", "CCC", "DDD", "DBB", "EEE", "EBE"):
        for operation in (*OPERATIONS, *UNPACKS):
            with tempfile.TemporaryDirectory() as folder:
                kills = _kill(Path(folder), layouts, operation)
            print(
                f"{layouts} {operation}: {kills} kills, no chat lost, each finished by the next run",
                flush=True,
            )
    return 0


if __name__ == "__main__":
    sys.exit(main())
