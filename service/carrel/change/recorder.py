"""The recorder, which collects all that one call writes to the database, and commits it at once.

That is the rows of history, the content that is kept for them, and the quota's counts. `run.py` uses it in this
order:

1. While the plan is made, `admit` checks the quota.
2. While it is published, the `keep` methods copy content, and `record` is given each change.
3. `number_rows` and `commit` end the call, or `abandon` if anything failed.

The commit is the moment at which the change counts as made. Before it, a failure or a kill reverses the change's
steps (`recovery.py`).
"""

import itertools
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import insert

from carrel import disk, disk_reserve
from carrel.change.change_log import ChangeLog
from carrel.change.change_rows import rows_for
from carrel.change.content_reader import ContentReader
from carrel.change.content_writer import INSERT_CONTENT, ContentWriter
from carrel.change.paths import is_within, renamed
from carrel.change.plan_nodes import Addition
from carrel.change.quota import Usage, count_usage
from carrel.change.recovery import finish_or_reverse, intent_path
from carrel.change.spare_copies import KEPT_IN_FULL_UP_TO, spare_copy_of
from carrel.change.totals import Totals, statement_to_set_totals, totals_of
from carrel.change.transaction import Transaction
from carrel.clock import now_ms
from carrel.db.database import Statement
from carrel.db.schema import changes
from carrel.errors import CarrelError
from carrel.files.states import Change, ExaminedEntry, State, examine_at, same
from carrel.files.versions import HASHED_UP_TO
from carrel.jail import Jail
from carrel.store import Store

OUTSIDE = "outside"
"""The action of a change that another program made."""
BATCH = "batch"
"""The action of a call that makes several changes of any kind."""

_ONE_STEP_ACTIONS = ("write", "edit", "mkdir")  # these are usually a single atomic step
_OTHER_PROGRAM: dict[str, Any] = {"action": OUTSIDE, "user_name": None, "session_id": None, "back_to": None}


_INSERT_CHANGE = insert(changes)


class Author(NamedTuple):
    """Who makes a change."""

    user_name: str | None = None
    session_id: str | None = None
    caller_id: str = ""
    """Whose idempotency keys these are."""


class UncommittedWorkspace(NamedTuple):
    """What a recorder needs for a workspace whose own row comes only with the commit of its first change."""

    intent: str
    """The path for the intent."""
    commit: Callable[..., object]
    """Commits the change's statements together with the workspace's row."""


class Recorder:
    """Records one call's changes. Use it under the workspace's lock."""

    def __init__(
        self,
        store: Store,
        workspace_id: str,
        jail: Jail,
        action: str,
        author: Author,
        unborn: UncommittedWorkspace | None = None,
    ) -> None:
        if unborn:
            totals = Totals(bytes_used=0, files_used=0, folders_used=1, last_change=0)  # only `Notes/`
        else:
            totals = totals_of(store, workspace_id)
        self._usage = totals.usage
        self._limits = totals.limits
        self.last_change = totals.last_change
        """The id of the last change before this call."""
        self.store = store
        self.workspace_id = workspace_id
        self.author = author
        self.back_to: int | None = None
        """Set by a checkpoint's roll-back: the last change before that checkpoint."""
        self.script: str | None = None
        """Set by a script: its code, which is kept in the call's first row."""
        self.change_id: int | None = None
        """After `number_rows`: the call's first entry in the history, if it changed anything."""
        self.log = ChangeLog(store.db, workspace_id)
        self.contents = ContentReader(store, workspace_id)
        self.content_writer = ContentWriter(self.contents, self._before_pack)
        intent = unborn.intent if unborn else intent_path(store, workspace_id)
        self.transaction = Transaction(
            jail, intent, self.last_change + 1, may_skip_intent=action in _ONE_STEP_ACTIONS
        )
        self._commit = unborn.commit if unborn else store.db.direct
        self._jail = jail
        self._action = action
        self._recounted = False
        self._may_be_committed = False
        self._disk_is_full = False
        self._own_changes: list[Change] = []
        self._outside_changes: list[Change] = []
        """Other programs' changes that this call has come across."""
        self._checked: set[str] = set()
        """The paths that have been compared with history."""
        self._moves: list[tuple[str, str]] = []
        """The source and the destination of each of this call's moves so far."""
        self._numbered_rows: list[dict[str, Any]] = []
        self._extra_statements: list[Statement] = []

    # The quota

    def has_room_for(self, growth: Usage) -> bool:
        return self._refusal(growth) is None

    def admit(self, growth: Usage, bytes_to_stage: int) -> None:
        """Refuse if the workspace may not grow by this much, or the disk cannot take what is to be staged."""
        if not self.has_room_for(growth):
            # Another program may have deleted files. Only a write that is about to be refused pays for a walk.
            self.set_usage(count_usage(self._jail))
            if refusal := self._refusal(growth):
                raise refusal
        if bytes_to_stage > 0:
            disk_reserve.require_room(self._jail.fd, bytes_to_stage)

    def _refusal(self, growth: Usage) -> CarrelError | None:
        return self._usage.refusal(self._limits.applied_to(self.store.settings), growth)

    # Keeping content

    def make_room_to_delete(self, size: int) -> None:
        """Prepare to `keep` so many bytes that are being deleted. A delete must work on a full disk too."""
        disk_reserve.release_if_full(self.store.data)
        if self._limits.hold:  # then only a real copy will do, which no other program can alter
            return
        self._disk_is_full = self._disk_is_full or not disk_reserve.has_room(self.store.data.history, size)

    def identify(self, found: ExaminedEntry) -> State:
        """A file's state, as `found.state` gives it, but without reading a large file that history knows."""
        if found.size > HASHED_UP_TO:
            known = self.log.last_recorded(found.entry.path)
            if known and known.version == found.version:
                return known
        return found.state

    def keep(self, found: ExaminedEntry) -> State:
        """Keep content that is about to be replaced or deleted. Returns the state of what was kept."""
        state = found.state
        if state.digest is None or self.content_writer.has(state.digest):
            return state
        self.transaction.require_durable_intent()  # until the commit, what is set aside is the only copy
        if self._disk_is_full and found.file:
            self.content_writer.add_by_link(found.entry, state.digest, state.size)
            return state
        return state._replace(digest=self.content_writer.add(found.pieces(), state.size))

    def keep_new(self, digest: str, fd: int, size: int, data: bytes | None, *, is_edit: bool) -> None:
        """Keep a staged file's content, so that it outlasts another program's edit. A large one gets a spare copy."""
        # Of an edit, most chunks may be there already.
        if size <= KEPT_IN_FULL_UP_TO or (is_edit and data is not None):
            self.content_writer.offer(digest, disk.read_chunks(fd) if data is None else [data], size)
        elif self.content_writer.lacks(digest) and (copy := spare_copy_of(self.contents, fd, size)):
            with copy:
                self.content_writer.add_spare(digest, copy)

    def keep_appended(self, addition: Addition, fd: int, digest: str) -> None:
        """Keep a file's content before and after an append. The file is read only if it has to be."""
        before = addition.before
        earlier = before.digest or ""
        if not self.content_writer.has(earlier):
            self.transaction.require_durable_intent()
            earlier = self.content_writer.add(disk.read_chunks(fd, 0, before.size), before.size)
        if earlier != before.digest or not self.content_writer.add_appended(digest, earlier, addition.data):
            whole = itertools.chain(disk.read_chunks(fd, 0, before.size), [addition.data])
            self.content_writer.add(whole, before.size + len(addition.data))

    def keep_edited_outside(self, path: str, state: State) -> None:
        """Keep a small file that another program has edited.

        That edit can then be taken back even after the program has made another.
        """
        if state.size <= KEPT_IN_FULL_UP_TO and disk_reserve.has_room(self.store.data.history, state.size):
            with suppress(PermissionError, FileNotFoundError), examine_at(self._jail, path) as found:
                if found and found.size == state.size:
                    self.keep(found)

    # Recording and committing

    def record(self, change: Change) -> None:
        """Add a change to the history. This is the only way in."""
        if self._action == OUTSIDE:
            self._outside_changes.append(change)
            return
        moved_from = change.source if change.left else None
        if moved_from:
            self._record_outside_change(moved_from, change.left)
        self._record_outside_change(change.path, change.before, compare=not change.implied)
        if moved_from:
            self._moves.append((moved_from, change.path))
        self._own_changes.append(change)
        added = None if change.left else change.after  # what is moved takes no more room
        self._adjust_usage(change.before, added)

    def paths_with_new_content(self) -> list[str]:
        """The files that this call, or another program before it, has written. Moved files are not among them."""
        paths = []
        for change in self._outside_changes + self._own_changes:
            if change.after and change.after.kind == "file" and not change.left:
                paths.append(change.path)
        return paths

    def also_commit(self, *statements: Statement) -> None:
        """Make these statements part of the change's commit."""
        self._extra_statements += statements

    def set_usage(self, counted: Usage) -> None:
        """Replace the quota's counts with a fresh count, which includes the changes so far."""
        self._usage = counted
        self._recounted = True

    def number_rows(self) -> None:
        """Turn the changes into rows with ids, and set `change_id`. Nothing is recorded after this."""
        self._numbered_rows = self._build_rows()
        entries = (
            row["id"] for row in self._numbered_rows if row["action"] != OUTSIDE and not row["implied"]
        )
        self.change_id = next(entries, None)

    def commit(self) -> None:
        """Commit all that was collected, and then delete what the transaction had set aside."""
        if self._numbered_rows or self._extra_statements or self._recounted or self.content_writer.rows:
            self.content_writer.sync()
            last_change = self.last_change + len(self._numbered_rows)
            self._may_be_committed = True
            self._commit(
                statement_to_set_totals(self.workspace_id, self._usage, last_change),
                (INSERT_CONTENT, self.content_writer.rows.values()),
                (_INSERT_CHANGE, self._numbered_rows),
                *self._extra_statements,
            )
        with suppress(OSError):  # the change is made, and the next call tidies up
            self.transaction.finish()
            self.content_writer.delete_superseded()

    def abandon(self) -> None:
        """Clean up after a call that failed. What cannot be done now is left, in the intent, to the next call."""
        self.content_writer.close()
        with suppress(CarrelError, OSError):
            try:
                if self._may_be_committed:
                    self.store.db.require_commits_ended()
                finish_or_reverse(
                    self.contents, self.transaction, may_have_packs=self.content_writer.made_packs
                )
            except CarrelError:
                self.transaction.leave_to_next_caller()

    def close(self) -> None:
        self.content_writer.close()
        self.transaction.close()

    def _before_pack(self, size: int) -> None:
        self.transaction.require_durable_intent()  # whoever finds it deletes the packs that no row refers to
        if size:
            disk_reserve.require_room(os.fspath(self.store.data.history), size)

    def _record_outside_change(self, path: str, found: State | None, *, compare: bool = True) -> None:
        """Record another program's change, if what this call `found` at a path is not what history has there.

        Each path is compared only once. Without `compare`, it is just marked as done.
        """
        for source, destination in reversed(self._moves):  # back to the name that history knows
            if is_within(path, destination):
                path = renamed(path, destination, source)
            elif is_within(path, source):
                return
        if path in self._checked:
            return
        self._checked.add(path)
        if not compare or (found and found.kind == "other"):
            return
        believed = self.log.believed(path, found)
        if same(believed, found):
            return
        if believed and believed.kind == "directory":
            return  # what else the folder held or holds is not known here, so it waits for the next scan
        self._outside_changes.append(Change(path, believed, found, old_path=self.log.last_seen_at(path)))
        if not self._recounted:
            # Only upwards: what history believed may never have been counted, as when it came with an import.
            adjusted = self._usage.changed(Usage.of([believed]), Usage.of([found]))
            self._usage = Usage(*map(max, self._usage, adjusted))

    def _adjust_usage(self, before: State | None, after: State | None) -> None:
        self._usage = self._usage.changed(Usage.of([before]), Usage.of([after]))

    def _build_rows(self) -> list[dict[str, Any]]:
        """The rows to insert. Each change by another program is a batch of its own, and the call's own are one."""
        caller = {
            "action": self._action,
            "user_name": self.author.user_name,
            "session_id": self.author.session_id,
            "back_to": self.back_to,
        }
        batches = [([change], _OTHER_PROGRAM) for change in self._outside_changes]
        batches.append((self._own_changes, caller))
        shared = {"workspace_id": self.workspace_id, "at": now_ms(), "script": None}
        rows: list[dict[str, Any]] = []
        next_id = self.last_change + 1
        for batch, author in batches:
            first_id = next_id
            for change in batch:
                for row in rows_for(change):
                    rows.append({**row, **shared, **author, "batch": first_id, "id": next_id})
                    next_id += 1
        if self._own_changes:  # they are the last batch
            rows[first_id - next_id]["script"] = self.script
        return rows
