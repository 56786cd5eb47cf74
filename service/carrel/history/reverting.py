"""The rules of undo: planning the reverse of some changes, and of nothing else, as `git revert` does."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from carrel.files.changing.states import State, examine_at, same
from carrel.files.versions import digest_of
from carrel.history.plan import NOT_KEPT, Plan
from carrel.history.timeline import Timeline, Whereabouts
from carrel.text.merging import merge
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

    @property
    def removal(self) -> int | None:
        """The change that took away what it found, as the timeline knows it."""
        return self.since + 1 if self.after is None else self.id if self.source else None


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
            now = self._timeline.trace(change.path, change.since)
            if change.source is not None and now.deleted and _made_by(changes, change):
                if change.before:  # it would only go again, so just what it replaced returns
                    self._bring_back(
                        change, self._timeline.follow_place(change.path, change.id), change.before
                    )
            elif change.source is not None:
                self._unmove(change, change.source, now)
            elif change.before and change.after and _is_folder(change.before) == _is_folder(change.after):
                self._unedit(change, now, change.before, change.after)
            else:
                if change.after and not now.deleted:
                    self._unmake(change, now.path, change.after)
                if change.before:
                    self._bring_back(change, now.path, change.before)
        # A new folder stays for the sake of others' files. That is a conflict only if it leaves nothing to do.
        if self._folders_in_use and not self.conflicts and not self._plan.differences():
            for change in self._folders_in_use:
                self._make_way(change, self._timeline.follow(change.path, change.since))

    def _joined(self, changes: list[Past]) -> list[Past]:
        """A run of changes to one file, with nobody else's between them, as one."""
        joined: dict[int, Past] = {}
        last: dict[str, Past] = {}
        for change in changes:
            earlier = last.pop(change.path, None)
            if change.source is not None:
                last.clear()
            elif not _is_folder(change.before) and not _is_folder(change.after):
                if earlier and self._follows_on(earlier, change):
                    del joined[earlier.id]
                    change = replace(
                        change, before=earlier.before, implied=change.implied and earlier.implied
                    )
                last[change.path] = change
            joined[change.id] = change
        return list(joined.values())

    def _follows_on(self, earlier: Past, later: Past) -> bool:
        if later.before is None or not same(earlier.after, later.before):
            return False
        now = self._timeline.trace(later.path, later.since)
        returned = later.after is None and not now.removed_by
        return not returned and now == self._timeline.trace(earlier.path, earlier.since)

    def _unmove(self, change: Past, source: str, now: Whereabouts) -> None:
        here, moved, there = now.path, change.after, self._plan.node(now.path)
        back = self._timeline.follow_place(source, change.id)
        vacated = self._timeline.follow_place(change.path, change.id)
        if now.deleted or there is None or (moved and _is_folder(moved) != (there.kind == "directory")):
            if self._conflict(change, here) or moved is None or _is_folder(moved):
                return
            if self._make_way(change, back, moved):
                self._put(back, moved, None)
        elif here != back:
            if is_within(back, here) or is_within(here, back):
                self.conflicts.setdefault(here, change.id)  # not even `force` can put one into itself
                return
            if (here != vacated and self._conflict(change, here)) or not self._make_way(change, back):
                return
            self._plan.move(here, back)
            self._timeline.plan_move(here, back)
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
        elif same(now, made) or not self._conflict(change, here):
            self._remove(here)

    def _bring_back(self, change: Past, here: str, wanted: State) -> None:
        now = self._plan.state(here)
        if wanted.kind == "other":  # a pipe or a device holds nothing
            return
        if _is_folder(now) and _is_folder(wanted):
            self._put(here, wanted, change.removal)  # its files return beside any new ones
        elif same(now, wanted):
            self._timeline.plan_return(here, change.removal)
        elif self._make_way(change, here, wanted):
            self._put(here, wanted, change.removal)

    def _unedit(self, change: Past, where: Whereabouts, before: State, after: State) -> None:
        here, now = where.path, self._plan.state(where.path)
        if same(now, before) or same(before, after):
            return
        if now and now.kind == after.kind and not where.deleted and self._edit_back(here, now, before, after):
            return
        if change.implied:  # the header that a move gave a note must not keep the move from being taken back
            return
        if (now or not self._conflict(change, here)) and self._make_way(change, here, before):
            self._put(here, before, None)

    def _edit_back(self, here: str, now: State, before: State, after: State) -> bool:
        """Whether that can be done with the later edits kept."""
        mode = before.mode if now.mode == after.mode else now.mode
        if now.digest == after.digest:
            self._plan.put(here, before._replace(mode=mode))
        elif before.digest in (after.digest, now.digest):  # only the mode is left to take back
            self._plan.put(here, now._replace(mode=mode), self._data_at(here))
        elif (data := self._merged(here, now, before, after)) is not None:
            self._plan.put(here, State("file", digest_of([data]), len(data), mode), data)
        else:
            return False
        return True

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

    def _make_way(self, change: Past, path: str, wanted: State | None = None) -> bool:
        """Whether the path is free now. A file is left for `wanted` to replace, which is atomic."""
        taken = self._plan.blocking(path) or (path if self._plan.node(path) else None)
        if taken is None:
            return True
        if (
            wanted and wanted.digest and not self._kept.has(wanted.digest)
        ):  # nothing goes for what cannot come
            self._plan.skipped[path] = NOT_KEPT
            return False
        if self._conflict(change, taken):
            return False
        if taken != path or wanted is None:
            self._remove(taken)
        return True

    def _conflict(self, change: Past, path: str) -> bool:
        """Note that later work is in the way. False if that is to be replaced."""
        if not self._force:
            self.conflicts.setdefault(path, change.id)
        return not self._force

    def _put(self, path: str, state: State, revives: int | None) -> None:
        self._plan.put(path, state, revives=revives)
        self._timeline.plan_return(path, revives)

    def _remove(self, path: str) -> None:
        self._plan.remove(path)
        self._timeline.plan_delete(path)


def _made_by(changes: list[Past], move: Past) -> bool:
    """Whether what was moved is new with these changes."""
    name = move.source
    for change in reversed(changes):
        if change.id < move.id and change.path == name:
            if change.source is None and change.before is None:
                return True
            name = change.source or name
    return False


def _is_folder(state: State | None) -> bool:
    return state is not None and state.kind == "directory"
