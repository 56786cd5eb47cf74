"""The rows of the table `changes`, which is every workspace's history.

`ChangeRow` is a row as it is read, and `rows_for` turns a `Change` into rows to insert. A row says what was at one
path before and after. A move is two rows, its departure and then its arrival:

    id  batch  path   kind  old_kind  source  destination  move
    7   7      a.txt  -     file      -       b.txt        moved
    8   7      b.txt  file  -         a.txt   -            moved
"""

import json
import os
from typing import Any, NamedTuple

from carrel.change.paths import renamed
from carrel.files.states import Change, State
from carrel.jail import Kind, Scope

PATH_KEY_BYTES = 512
"""How much of a path's start is indexed, as `path_key`."""


class ChangeRow(NamedTuple):
    """One row of `changes`. Paths are bytes, since a file's name need not be valid UTF-8."""

    workspace_id: str
    id: int
    """Counts from 1 in each workspace."""
    batch: int
    """The id of the first row of the same call."""
    action: str
    path: bytes
    path_key: bytes
    source: bytes | None
    """Where it was moved or copied from."""
    destination: bytes | None
    """Only for a move's departure: where it went."""
    implied: bool
    """It follows from another row of the same call, and gets no line of its own in the log."""
    kind: Kind | None
    """None if the change left nothing at the path."""
    digest: str | None
    size: int | None
    mode: int | None
    version: str | None
    old_kind: Kind | None
    """None if nothing was at the path before."""
    old_digest: str | None
    old_size: int | None
    old_mode: int | None
    old_version: str | None
    old_path: bytes | None
    """Where what it replaced was last seen, if that was at another path."""
    user_name: str | None
    session_id: str | None
    at: int
    """The time, in milliseconds."""
    move: str | None
    """`moved` for both rows of a move. Old data also has `carried` rows, for each path in a moved folder."""
    revives: int | None
    """For a path that an undo brought back: the change that had removed it."""
    back_to: int | None
    """For a checkpoint's roll-back: the last change before that checkpoint."""
    reverses: str | None
    """For an undo: the changes to this file that it took back, as a JSON list."""

    @property
    def before(self) -> State | None:
        """What the change found at the path."""
        if not self.old_kind:
            return None
        return State(self.old_kind, self.old_digest, self.old_size or 0, self.old_mode, self.old_version)

    @property
    def after(self) -> State | None:
        """What the change left at the path."""
        if not self.kind:
            return None
        return State(self.kind, self.digest, self.size or 0, self.mode, self.version)

    def path_before_move(self, path: str) -> str:
        """For a move's arrival: what `path`, which is or lies in what arrived, was called before."""
        assert self.source is not None
        return renamed(path, self.path, self.source)

    def shows_old_content(self, scope: Scope) -> bool:
        """Whether a caller with this scope may see what the change replaced.

        That content may last have been at another path, and then belongs to those who may read there.
        """
        return self.old_path is None or scope.shows(os.fsdecode(self.old_path), self.old_kind)


def rows_for(change: Change) -> list[dict[str, Any]]:
    """A change's one row, or a move's two. The recorder adds the ids, the time and the author."""
    row = _row(change.path, change.before, change.after, change.implied)
    row["source"] = change.source and os.fsencode(change.source)
    row["old_path"] = change.old_path and os.fsencode(change.old_path)
    row["revives"] = change.revives
    row["reverses"] = json.dumps(change.reverses) if change.reverses else None
    if change.left is None or change.source is None:
        return [row]
    departure = _row(change.source, change.left, None, implied=True)
    return [departure | {"destination": row["path"], "move": "moved"}, row | {"move": "moved"}]


_AFTER_COLUMNS = ("kind", "digest", "size", "mode", "version")  # in the order of `State`'s fields
_BEFORE_COLUMNS = tuple(f"old_{name}" for name in _AFTER_COLUMNS)
_OTHER_COLUMNS = ("source", "destination", "old_path", "move", "revives", "reverses")
_EMPTY_ROW: dict[str, Any] = dict.fromkeys(_AFTER_COLUMNS + _BEFORE_COLUMNS + _OTHER_COLUMNS)


def _row(path: str, before: State | None, after: State | None, implied: bool) -> dict[str, Any]:
    raw = os.fsencode(path)
    row = _EMPTY_ROW | {"path": raw, "path_key": raw[:PATH_KEY_BYTES], "implied": implied}
    if after:
        row.update(zip(_AFTER_COLUMNS, after, strict=True))
    if before:
        row.update(zip(_BEFORE_COLUMNS, before, strict=True))
    return row
