"""The `carrel` command with a journal that does nothing, as a baseline. Carrel itself has no such switch.

Access, the lock, the jail and the durable write all stay. The quota goes, since the journal holds it.
"""

from unittest.mock import patch

from carrel.change.recorder import intent_of
from carrel.change.transaction import Transaction
from carrel.cli.main import main
from carrel.files.states import Found, State
from carrel.jail import Jail
from carrel.store import Store


class NoJournal:
    """Stands in for the recorder, for plain writes."""

    def __init__(self, store: Store, workspace_id: str, jail: Jail, action: str) -> None:
        self.transaction = Transaction(jail, intent_of(store, workspace_id), 0, brief=True)

    def keep(self, found: Found) -> State:
        return State("file", mode=found.status.st_mode & 0o777)

    def commit(self, *_: object) -> None:
        self.transaction.finish()

    def arrived(self) -> list[str]:
        return []

    def _nothing(self, *_: object, **__: object) -> None: ...

    admit = keep_new = record = abandon = close = _nothing


if __name__ == "__main__":
    with patch("carrel.workspaces.access.Recorder", NoJournal):
        main()
