"""What every changing function reports to. `workspaces.recorder` is the one that writes it down."""

from collections.abc import Iterable
from typing import Protocol

from carrel.change.transaction import Transaction
from carrel.files.states import Change, Found, State


class Journal(Protocol):
    """A change goes: `admit`, `keep` what it replaces, its steps through `transaction`, and `record`."""

    transaction: Transaction

    def admit(self, size: int, files: int, folders: int = 0, *, staged: int | None = None) -> None:
        """Refuse if the workspace may not grow by this much, or the disk not take `staged` bytes (or `size`)."""

    def make_room_to_delete(self, size: int) -> None:
        """So many bytes are about to be given to `keep` and deleted, which must work on a full disk too."""

    def identify(self, found: Found) -> State:
        """`found.state`, without reading a large file that history knows."""

    def keep(self, found: Found) -> State:
        """Hold on to content that is about to be replaced or deleted."""

    def keep_new(self, before: State | None, digest: str, size: int, content: Iterable[bytes]) -> None:
        """Hold on to new content, so that it outlasts another program's edit."""

    def keep_appended(self, before: State, old: Found, digest: str, addition: bytes) -> None:
        """Hold on to both sides of an append. `old` is read only if it has to be."""

    def record(self, change: Change) -> None:
        """The only way into the history."""
