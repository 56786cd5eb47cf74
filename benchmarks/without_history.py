"""The `carrel` command with a journal that does nothing, as a baseline. Carrel itself has no such switch.

Access, the lock, the jail and the durable write all stay. The quota goes, since the journal holds it.
"""

from unittest.mock import patch

from carrel.cli.main import main
from carrel.files.changing.journal import Change, State
from carrel.jail import OpenFile


class NoJournal:
    """A `files.changes.Journal`."""

    def __init__(self, *_: object) -> None:
        self.changes: list[Change] = []

    def admit(self, size: int, files: int) -> None: ...

    def keep(self, state: State, content: bytes | OpenFile) -> None: ...

    def secure(self) -> None: ...

    def offer(self, state: State, content: bytes) -> None: ...

    def commit(self, *_: object) -> None: ...


if __name__ == "__main__":
    with patch("carrel.workspaces.access.Recorder", NoJournal):
        main()
