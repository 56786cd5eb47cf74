"""The journal behind every change: it holds the quota, keeps replaced content and writes the history.

All of that is one commit, which is also the moment at which the change counts as made. Before it, a failure
or a kill reverses the change's steps (`transaction.py`).
"""

import itertools
import os
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, NamedTuple

from sqlalchemy import bindparam, insert, select, text, update

from carrel import disk, disk_reserve
from carrel.change.change_log import ChangeLog, is_within, renamed, rows_for
from carrel.change.content_reader import ContentReader
from carrel.change.content_writer import ContentWriter
from carrel.change.plan_nodes import Addition
from carrel.change.quota import Usage, count_usage
from carrel.change.spare_copies import KEPT_IN_FULL_UP_TO, spare_copy_of
from carrel.change.transaction import Transaction
from carrel.clock import now_ms
from carrel.db.database import Statement
from carrel.db.schema import changes, contents, workspaces
from carrel.errors import CarrelError
from carrel.files.states import Change, Found, State, examine_at, same
from carrel.files.versions import HASHED_UP_TO
from carrel.jail import Jail
from carrel.store import Store

OUTSIDE = "outside"
BATCH = "batch"
_BRIEF_ACTIONS = ("write", "edit", "mkdir")

_THIS = workspaces.c.id == bindparam("workspace_id")
_TOTALS = select(
    *workspaces.c["bytes_used", "files_used", "last_change", "deleted_at", "folders_used"]
).where(_THIS)
_SET_TOTALS = (
    update(workspaces)
    .where(_THIS)
    .values(
        bytes_used=bindparam("size"),
        files_used=bindparam("files"),
        folders_used=bindparam("folders"),
        last_change=bindparam("last"),
    )
)
_INSERT_CHANGE = insert(changes)
_CONTENT_FIELDS = [column.name for column in contents.c if not column.primary_key]
_INSERT_CONTENT = text(
    f"INSERT INTO contents ({', '.join(contents.c.keys())}) VALUES (:{', :'.join(contents.c.keys())}) "
    "ON CONFLICT (workspace_id, digest) DO UPDATE "
    f"SET {', '.join(f'{name} = excluded.{name}' for name in _CONTENT_FIELDS)} "
    "WHERE contents.spare AND NOT excluded.spare"
)


class Author(NamedTuple):
    """Who makes a change."""

    user_name: str | None = None
    session_id: str | None = None
    caller_id: str = ""
    """Whose idempotency keys these are."""


class Unborn(NamedTuple):
    """For a workspace whose own row comes with the commit of its first change."""

    intent: str
    commit: Callable[..., object]
    """Is given the change's statements."""


class Recorder:
    """The journal of one call. Use it under the workspace's lock."""

    def __init__(
        self,
        store: Store,
        workspace_id: str,
        jail: Jail,
        action: str,
        author: Author,
        unborn: Unborn | None = None,
    ) -> None:
        self._usage, self.last_change = (Usage(folders=1), 0) if unborn else totals_of(store, workspace_id)
        self.store = store
        self.workspace_id = workspace_id
        self.author = author
        self.back_to: int | None = None
        """Set by a checkpoint's roll-back: the last change before that checkpoint."""
        self.change_id: int | None = None
        """After `number_rows`: the call's first entry in the history, if it changed anything."""
        self.log = ChangeLog(store.db, workspace_id)
        self.contents = ContentReader(store, workspace_id)
        self.keeper = ContentWriter(self.contents, self._before_pack)
        intent = unborn.intent if unborn else intent_of(store, workspace_id)
        self.transaction = Transaction(jail, intent, self.last_change + 1, brief=action in _BRIEF_ACTIONS)
        self._commit = unborn.commit if unborn else store.db.direct
        self._jail = jail
        self._action = action
        self._recounted = False
        self._may_be_committed = False
        self._disk_is_full = False
        self._own: list[Change] = []
        self._outside: list[Change] = []
        self._checked: set[str] = set()
        self._moves: list[tuple[str, str]] = []
        self._numbered: list[dict[str, Any]] = []
        self._also: list[Statement] = []

    def has_room_for(self, growth: Usage) -> bool:
        return self._usage.refusal(self.store.settings, growth) is None

    def admit(self, growth: Usage, bytes_to_stage: int) -> None:
        """Refuse if the workspace may not grow by this much, or the disk cannot take what is to be staged."""
        if not self.has_room_for(growth):
            # Another program may have deleted files. Only a write that is about to be refused pays for a walk.
            self.set_usage(count_usage(self._jail))
            if refusal := self._usage.refusal(self.store.settings, growth):
                raise refusal
        if bytes_to_stage > 0:
            disk_reserve.require_room(self._jail.fd, bytes_to_stage)

    def make_room_to_delete(self, size: int) -> None:
        """So many bytes are about to be given to `keep` and deleted, which must work on a full disk too."""
        disk_reserve.release_if_full(self.store.data)
        self._disk_is_full = self._disk_is_full or not disk_reserve.has_room(self.store.data.history, size)

    def identify(self, found: Found) -> State:
        """`found.state`, without reading a large file that history knows."""
        known = self.log.last_recorded(found.entry.path) if found.size > HASHED_UP_TO else None
        return known if known and known.version == found.version else found.state

    def keep(self, found: Found) -> State:
        """Hold on to content that is about to be replaced or deleted."""
        state = found.state
        if state.digest is None or self.keeper.has(state.digest):
            return state
        self.transaction.need_intent()  # until the commit, what is set aside is the only copy
        if self._disk_is_full and found.file:
            self.keeper.add_by_link(found.entry, state.digest, state.size)
            return state
        return state._replace(digest=self.keeper.add(found.pieces(), state.size))

    def keep_new(self, digest: str, fd: int, size: int, data: bytes | None, *, is_edit: bool) -> None:
        """Hold on to a staged file, so that it outlasts another program's edit."""
        # Of an edit, most chunks may be there already.
        if size <= KEPT_IN_FULL_UP_TO or (is_edit and data is not None):
            self.keeper.offer(digest, disk.read_chunks(fd) if data is None else [data], size)
        elif self.keeper.lacks(digest) and (copy := spare_copy_of(self.contents, fd, size)):
            with copy:
                self.keeper.add_spare(digest, copy)

    def keep_appended(self, addition: Addition, fd: int, digest: str) -> None:
        """Hold on to both sides of an append. The file is read only if it has to be."""
        before = addition.before
        earlier = before.digest or ""
        if not self.keeper.has(earlier):
            self.transaction.need_intent()
            earlier = self.keeper.add(disk.read_chunks(fd, 0, before.size), before.size)
        if earlier != before.digest or not self.keeper.add_appended(digest, earlier, addition.data):
            whole = itertools.chain(disk.read_chunks(fd, 0, before.size), [addition.data])
            self.keeper.add(whole, before.size + len(addition.data))

    def keep_edited_outside(self, path: str, state: State) -> None:
        """So that this edit can be taken back even after the program has made another."""
        if state.size <= KEPT_IN_FULL_UP_TO and disk_reserve.has_room(self.store.data.history, state.size):
            with suppress(PermissionError, FileNotFoundError), examine_at(self._jail, path) as found:
                if found and found.size == state.size:
                    self.keep(found)

    def record(self, change: Change) -> None:
        """The only way into the history."""
        if self._action == OUTSIDE:
            self._outside.append(change)
            return
        if change.left and change.source:
            self._notice(change.source, change.left)
        self._notice(change.path, change.before, look=not change.implied)
        if change.left and change.source:
            self._moves.append((change.source, change.path))
        self._own.append(change)
        self._count([change.before], [None if change.left else change.after])

    def arrived(self) -> list[str]:
        """The files that have new content."""
        changes = (each for each in self._outside + self._own if not each.left)
        return [each.path for each in changes if each.after and each.after.kind == "file"]

    def also_commit(self, *steps: Statement) -> None:
        self._also += steps

    def set_usage(self, counted: Usage) -> None:
        """Take a fresh count, which includes the changes so far."""
        self._usage, self._recounted = counted, True

    def number_rows(self) -> None:
        """Nothing is recorded after this."""
        self._numbered = self._rows()
        entries = (row["id"] for row in self._numbered if row["action"] != OUTSIDE and not row["implied"])
        self.change_id = next(entries, None)

    def commit(self) -> None:
        if self._numbered or self._also or self._recounted or self.keeper.rows:
            self.keeper.sync()
            totals = {**self._usage._asdict(), "last": self.last_change + len(self._numbered)}
            self._may_be_committed = True
            self._commit(
                (_SET_TOTALS, [{"workspace_id": self.workspace_id, **totals}]),
                (_INSERT_CONTENT, self.keeper.rows.values()),
                (_INSERT_CHANGE, self._numbered),
                *self._also,
            )
        with suppress(OSError):  # the change is made, and the next call tidies up
            self.transaction.finish()
            self.keeper.delete_superseded()

    def abandon(self) -> None:
        """Leave nothing of a call that failed. What cannot be done now is left, in the intent, to the next call."""
        self.keeper.close()
        with suppress(CarrelError, OSError):
            try:
                if self._may_be_committed:
                    self.store.db.require_commits_ended()
                settle(self.contents, self.transaction, packs=self.keeper.made_packs)
            except CarrelError:
                self.transaction.leave_to_next_caller()

    def close(self) -> None:
        self.keeper.close()
        self.transaction.close()

    def _before_pack(self, size: int) -> None:
        self.transaction.need_intent()  # whoever finds it deletes the packs that no row refers to
        if size:
            disk_reserve.require_room(os.fspath(self.store.data.history), size)

    def _notice(self, path: str, found: State | None, *, look: bool = True) -> None:
        """If another program has changed the path since history last saw it, that becomes a change of its own."""
        for source, destination in reversed(self._moves):  # back to the name that history knows
            if is_within(path, destination):
                path = renamed(path, destination, source)
            elif is_within(path, source):
                return
        first_time = path not in self._checked
        self._checked.add(path)
        if not (look and first_time) or (found and found.kind == "other"):
            return
        believed = self.log.believed(path, found)
        # What else a folder held or holds is not known here, so one that is gone waits for the next scan.
        if not same(believed, found) and not (believed and believed.kind == "directory"):
            self._outside.append(Change(path, believed, found, old_path=self.log.last_seen_at(path)))
            if not self._recounted:
                self._count([believed], [found])

    def _count(self, before: list[State | None], after: list[State | None]) -> None:
        self._usage = self._usage.changed(Usage.of(before), Usage.of(after))

    def _rows(self) -> list[dict[str, Any]]:
        """Each change of another program's is a batch of its own, and the call's are one."""
        nobody: dict[str, Any] = {"action": OUTSIDE, "user_name": None, "session_id": None, "back_to": None}
        caller = {
            "action": self._action,
            "user_name": self.author.user_name,
            "session_id": self.author.session_id,
            "back_to": self.back_to,
        }
        batches = [([change], nobody) for change in self._outside]
        batches.append((self._own, caller))
        rows: list[dict[str, Any]] = []
        shared = {"workspace_id": self.workspace_id, "at": now_ms()}
        for batch, author in batches:
            first = self.last_change + len(rows) + 1
            for row in itertools.chain.from_iterable(map(rows_for, batch)):
                rows.append(
                    {**row, **shared, **author, "batch": first, "id": self.last_change + len(rows) + 1}
                )
        return rows


def totals_of(store: Store, workspace_id: str) -> tuple[Usage, int]:
    """What the quota counts, and the last change."""
    totals = store.db.direct((_TOTALS, {"workspace_id": workspace_id}))
    if totals is not None:
        size, files, last_change, deleted_at, folders = totals
        if deleted_at is None:
            return Usage(size, files, folders), last_change
    raise CarrelError("not_found", "The workspace was deleted.", "An admin can restore it from the trash.")


def intent_of(store: Store, workspace_id: str) -> str:
    return f"{store.data.history}/{workspace_id}.intent"


def recover(store: Store, workspace_id: str, root: str) -> None:
    """Finish or reverse the change that a kill cut off, if one did. The caller holds the workspace's lock."""
    intent = intent_of(store, workspace_id)
    if os.access(intent, os.F_OK) and os.path.isdir(root):
        with Jail(root, store.settings) as jail, closing(Transaction.left_in(jail, intent)) as transaction:
            settle(ContentReader(store, workspace_id), transaction, packs=True)


def settle(kept: ContentReader, transaction: Transaction, *, packs: bool) -> None:
    """The database says whether the change was made: even a commit that failed may have, on its way back."""
    if packs:
        kept.delete_unused_packs()
    if transaction.has_begun and _last_change(kept) >= transaction.first_change:
        transaction.finish()
    else:
        transaction.roll_back()


def _last_change(kept: ContentReader) -> int:
    totals = kept.store.db.direct((_TOTALS, {"workspace_id": kept.workspace_id}))
    return totals[2] if totals else 0
