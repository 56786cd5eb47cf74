"""Reading and keeping all of a workspace for a checkpoint, most of it before the workspace is locked."""

import os
from contextlib import closing, suppress
from typing import Any, NamedTuple

from carrel import disk_reserve
from carrel.change.change_log import with_ancestors
from carrel.change.content_reader import ContentReader, DamagedContentError
from carrel.change.content_writer import ContentWriter
from carrel.change.plan import Plan
from carrel.change.recorder import Recorder, totals_of
from carrel.files import manifests
from carrel.files.manifests import Manifest, Mark
from carrel.files.states import Found, State
from carrel.jail import Jail
from carrel.workspaces.access import Workspace

UNREAD = State("other")

_ROWS_AT_ONCE = 2000
_BYTES_AT_ONCE = 256 << 20
_MOST_CHANGES_FOLLOWED = 1000
_ROWS_LEFT_TO_THE_LOCK = 100


class Stock(NamedTuple):
    """What a workspace held when it was read, with no lock held."""

    last_change: int
    marks: dict[str, Mark]
    manifest: Manifest | None
    """None if nothing had changed since the last checkpoint."""


def read_ahead(workspace: Workspace, last: Any) -> Stock:
    """Keep what the `last` checkpoint lacks. The workspace is locked only to commit each batch of that."""
    workspace = workspace.whole()
    _, last_change = totals_of(workspace.store, workspace.id)
    with workspace.open() as jail, closing(_KeeperAhead(workspace)) as ahead:
        marks = manifests.survey(jail)
        if last and manifests.signature(marks) == last.signature:
            return Stock(last_change, marks, None)
        manifest = manifests.take_stock(
            jail, marks, _still_kept(ahead.contents, _held_by(ahead.contents, last)), ahead.keep
        )
        ahead.finish()
    return Stock(last_change, marks, manifest)


def marks_now(jail: Jail, journal: Recorder, ahead: Stock) -> dict[str, Mark]:
    """Under the lock: those that were read ahead, with Carrel's own changes since. Many of those take a new survey."""
    if journal.last_change - ahead.last_change > _MOST_CHANGES_FOLLOWED:
        return manifests.survey(jail)
    rows = list(journal.log.after(ahead.last_change))
    if any(row.old_kind == "directory" for row in rows):  # all that the folder held has changed too
        return manifests.survey(jail)
    marks = dict(ahead.marks)
    for path in {each for row in rows for each in with_ancestors(os.fsdecode(row.path))}:
        if item := manifests.look(jail, path, (ahead.manifest or {}).get(path)):
            marks[path] = item.mark
        else:
            marks.pop(path, None)
    return marks if marks.keys() <= ahead.marks.keys() else dict(sorted(marks.items()))


def take_stock(jail: Jail, journal: Recorder, marks: dict[str, Mark], ahead: Stock, last: Any) -> Manifest:
    """Under the lock. Only what has changed since it was read ahead is read and kept now."""
    earlier = _held_by(journal.contents, last) if ahead.manifest is None else ahead.manifest
    return manifests.take_stock(jail, marks, _still_kept(journal.contents, earlier), journal.keep)


def unreadable(jail: Jail, marks: dict[str, Mark], manifest: Manifest) -> Manifest:
    """What is there but may not be read is listed too, so that a roll-back does not take it for new."""
    paths = marks.keys() - manifest.keys()
    for path, item in manifest.items():
        if item.state.kind == "directory":
            with suppress(FileNotFoundError), jail.parent_of(path) as at:
                if not os.access(at.name, os.R_OK | os.X_OK, dir_fd=at.folder):
                    paths.add(path)
    return {path: manifests.Item(UNREAD, marks[path]) for path in paths}


class _KeeperAhead:
    def __init__(self, workspace: Workspace) -> None:
        self.contents = ContentReader(workspace.store, workspace.id)
        self._workspace = workspace
        self._keeper = self._new_keeper()
        self._bytes = 0

    def keep(self, found: Found) -> State:
        state = found.state
        if state.digest is None or self._keeper.has(state.digest):
            return state
        digest = self._keeper.add(found.pieces(), state.size)
        self._bytes += state.size
        if len(self._keeper.rows) >= _ROWS_AT_ONCE or self._bytes >= _BYTES_AT_ONCE:
            self._commit()
        return state._replace(digest=digest)

    def finish(self) -> None:
        """A few small files are quicker to read again than to lock the workspace for."""
        if len(self._keeper.rows) > _ROWS_LEFT_TO_THE_LOCK or self._keeper.made_packs:
            self._commit()

    def close(self) -> None:
        self._keeper.close()

    def _commit(self) -> None:
        def adopt(plan: Plan) -> None:
            plan.journal.keeper.adopt(self._keeper)

        self._keeper.end_pack()
        self._workspace.record("checkpoint", adopt)
        self._keeper.close()
        self._keeper = self._new_keeper()
        self._bytes = 0

    def _new_keeper(self) -> ContentWriter:
        return ContentWriter(self.contents, self._require_room, is_ahead=True)

    def _require_room(self, size: int) -> None:
        disk_reserve.require_room(os.fspath(self._workspace.store.data.history), size)


def _held_by(contents: ContentReader, checkpoint: Any) -> Manifest:
    with suppress(DamagedContentError):
        if checkpoint:
            return manifests.unpack(b"".join(contents.read(checkpoint.manifest)))
    return {}


def _still_kept(contents: ContentReader, manifest: Manifest) -> Manifest:
    """The files that need not be read again, if they have not changed."""
    digests = {item.state.digest for item in manifest.values() if item.state.digest}
    missing = contents.missing(digests, counting_spares=False)
    return {
        path: item
        for path, item in manifest.items()
        if item.state.digest not in missing and item.state != UNREAD
    }
