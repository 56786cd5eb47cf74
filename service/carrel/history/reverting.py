"""The rules of undo: planning the reverse of some changes, and of nothing else, as `git revert` does."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from carrel.files.changing.states import State, examine_at, same
from carrel.files.text.merging import merge
from carrel.files.versions import digest_of
from carrel.history.plan import Plan
from carrel.history.timeline import Timeline
from carrel.workspaces.change_log import is_within, states_of
from carrel.workspaces.contents import Contents


@dataclass(frozen=True)
class Past:
    """A change that is to be taken back."""

    id: int
    path: str
    before: State | None
    after: State | None
    implied: bool
    source: str | None
    """Only for a move."""
    since: int
    """From when to follow its path. What a folder's delete removed is followed from before that delete."""


def past_changes(rows: Iterable[Any]) -> list[Past]:
    """Oldest first."""
    found, deleted = [], ("\0", 0)
    for row in rows:
        if row.move == "carried" or row.destination:  # the rest of a move says the same as its arrival
            continue
        path, (before, after) = os.fsdecode(row.path), states_of(row)
        if after is None and not (row.implied and is_within(path, deleted[0])):
            deleted = path, row.id - 1
        source = os.fsdecode(row.source) if row.move else None
        found.append(Past(row.id, path, before, after, row.implied, source, row.id if after else deleted[1]))
    return found


class Reverter:
    """Where later work is in the way, that goes into `conflicts`, or with `force` is replaced."""

    def __init__(self, plan: Plan, timeline: Timeline, kept: Contents, *, force: bool) -> None:
        self.conflicts: dict[str, int] = {}
        """Each path, and the change after which it was changed."""
        self._plan, self._timeline, self._kept, self._force = plan, timeline, kept, force
        self._folders_in_use: list[Past] = []

    def revert(self, changes: list[Past]) -> None:
        for change in reversed(self._joined(changes)):
            here, deleted = self._timeline.trace(change.path, change.since)
            if change.source is not None:
                self._unmove(change, change.source, here, deleted)
            elif change.before and change.after and _is_folder(change.before) == _is_folder(change.after):
                self._unedit(change, here, change.before, change.after)
            else:
                if change.after and not deleted:
                    self._unmake(change, here, change.after)
                if change.before:
                    self._bring_back(change, here, change.before)
        # A new folder stays for the sake of others' files. That is a conflict only if it leaves nothing to do.
        if self._folders_in_use and not self.conflicts and not self._plan.differences():
            for change in self._folders_in_use:
                self._clear(change, self._timeline.follow(change.path, change.since))

    def _joined(self, changes: list[Past]) -> list[Past]:
        """A run of changes to one file, with nobody else's between them, as one."""
        joined: dict[int, Past] = {}
        last: dict[str, Past] = {}
        for change in changes:
            earlier = last.pop(change.path, None)
            if change.source is not None:
                last.clear()
            elif not _is_folder(change.before) and not _is_folder(change.after):
                if (
                    earlier
                    and change.before
                    and same(earlier.after, change.before)
                    and self._meet(earlier, change)
                ):
                    del joined[earlier.id]
                    change = replace(
                        change, before=earlier.before, implied=change.implied and earlier.implied
                    )
                last[change.path] = change
            joined[change.id] = change
        return list(joined.values())

    def _meet(self, earlier: Past, later: Past) -> bool:
        follow = self._timeline.follow
        return follow(earlier.path, earlier.since) == follow(later.path, later.since)

    def _unmove(self, change: Past, source: str, here: str, deleted: bool) -> None:
        back = self._timeline.follow_place(source, change.id)
        vacated = self._timeline.follow_place(change.path, change.id)
        if deleted or self._plan.node(here) is None:
            if self._overrides(change, here) and change.after and not _is_folder(change.after):
                self._bring_back(change, back, change.after)
        elif here != back:
            if is_within(back, here) or is_within(here, back):
                self.conflicts.setdefault(here, change.id)  # not even `force` can put one into itself
            elif (here == vacated or self._overrides(change, here)) and self._clear(change, back):
                self._move(here, back)
            else:
                return
        if change.before:
            self._bring_back(change, vacated, change.before)

    def _unmake(self, change: Past, here: str, made: State) -> None:
        now = self._plan.state(here)
        if now is None or (change.before and same(now, change.before)):
            return
        if _is_folder(made) and _is_folder(now):
            if not self._plan.holds_anything(here):
                self._remove(here)
            elif not change.implied:
                self._folders_in_use.append(change)
        elif same(now, made) or self._overrides(change, here):
            self._remove(here)

    def _bring_back(self, change: Past, here: str, wanted: State) -> None:
        now = self._plan.state(here)
        if wanted.kind == "other":  # a pipe or a device holds nothing
            return
        if now and _is_folder(now) and _is_folder(wanted):
            self._put(here, wanted)  # its files return beside any new ones
        elif same(now, wanted):
            self._timeline.plan_returning(here)
        elif self._clear(change, here, replacing=wanted):
            self._put(here, wanted)

    def _unedit(self, change: Past, here: str, before: State, after: State) -> None:
        now = self._plan.state(here)
        if same(now, before) or same(before, after):
            return None
        if now and now.kind == after.kind:
            mode = before.mode if now.mode == after.mode else now.mode
            if now.digest == after.digest:
                return self._plan.put(here, before._replace(mode=mode))
            if before.digest in (after.digest, now.digest):  # only the mode is left to take back
                return self._plan.put(here, now._replace(mode=mode), self._data_at(here))
            if (data := self._merged(here, now, before, after)) is not None:
                return self._plan.put(here, State("file", digest_of([data]), len(data), mode), data)
        # The header that a move gave a note may stay: it must not keep the move from being taken back.
        if (
            not change.implied
            and self._overrides(change, here)
            and self._clear(change, here, replacing=before)
        ):
            self._put(here, before)
        return None

    def _merged(self, here: str, now: State, before: State, after: State) -> bytes | None:
        limit = self._plan.jail.settings.max_edit_bytes
        if any(state.kind != "file" or state.size > limit for state in (now, before, after)):
            return None
        base, ours, theirs = self._from_history(after), self._content_at(here), self._from_history(before)
        return None if base is None or ours is None or theirs is None else merge(base, ours, theirs)

    def _content_at(self, path: str) -> bytes | None:
        node = self._plan.node(path)
        assert node is not None
        if node.data is not None:
            return node.data
        found = self._plan.found(node)
        if node.wanted and not (found and found.digest == node.wanted.digest):
            return self._from_history(node.wanted)
        with examine_at(self._plan.jail, node.origin or "") as file:
            return file.read() if file and file.file else None

    def _data_at(self, path: str) -> bytes | None:
        node = self._plan.node(path)
        return node.data if node else None

    def _from_history(self, state: State) -> bytes | None:
        digest = state.digest or ""
        return b"".join(self._kept.read(digest)) if self._kept.has(digest) else None

    def _clear(self, change: Past, path: str, replacing: State | None = None) -> bool:
        """Whether the path is free. A file is left for `put` to replace, which it does atomically."""
        taken = self._plan.blocking(path) or (path if self._plan.node(path) else None)
        if taken is None:
            return True
        if not self._overrides(change, taken):
            return False
        if taken != path or replacing is None:
            self._remove(taken)
        return True

    def _overrides(self, change: Past, path: str) -> bool:
        if not self._force:
            self.conflicts.setdefault(path, change.id)
        return self._force

    def _put(self, path: str, state: State) -> None:
        self._plan.put(path, state)
        self._timeline.plan_returning(path)

    def _remove(self, path: str) -> None:
        self._plan.remove(path)
        self._timeline.plan_leaving(path)

    def _move(self, source: str, path: str) -> None:
        self._plan.move(source, path)
        self._timeline.plan_leaving(source, path)


def _is_folder(state: State | None) -> bool:
    return state is not None and state.kind == "directory"
