"""Making an export. `Export` first copies the workspace as of one moment, and then gives that copy as a tar stream.

The workspace is locked only while the copy of its files catches up, and a snapshot of the database begins. However
slowly the stream is read after that, nobody waits for it.
"""

import logging
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import chain
from typing import Self

from carrel import __version__, audit
from carrel.change.change_log import StoredInventory, stored_inventory
from carrel.change.content_reader import ContentReader
from carrel.clock import now_ms, rfc3339
from carrel.container import Member, bytes_member, container_bytes
from carrel.errors import CarrelError, from_os_error
from carrel.maintenance.backups.rows import snapshot
from carrel.maintenance.exports import records
from carrel.maintenance.exports.content_index import ContentIndex
from carrel.maintenance.exports.copied_files import CopiedFiles
from carrel.maintenance.exports.read_rows import PrunedMeanwhileError, WorkspaceRows
from carrel.maintenance.exports.records import (
    CheckpointRecord,
    ContentRecord,
    PathRecord,
    Sizes,
    SkippedRecord,
    StateRecord,
    Summary,
)
from carrel.maintenance.exports.spool import Extent, Spool
from carrel.results.exports import NOT_CARRIED
from carrel.results.files import Skipped
from carrel.workspaces.access import Workspace

log = logging.getLogger("carrel.exports")

_TRIES = 3  # at a workspace that is being pruned


class Export:
    """A copy of a case or lone session, which is made at once. Close it, or use it in a `with`."""

    def __init__(self, workspace: Workspace) -> None:
        _require_whole_access(workspace)
        self._workspace = workspace
        self._parts: dict[str, list[Extent]] = {}
        self._lost_contents = 0
        self._lost_checkpoints = 0
        try:
            self._files, self._summary = self._copy_unpruned()
        except OSError as error:
            raise from_os_error(error) from error
        audit.note_reads(entry.path for entry in self._files.entries if entry.kind == "file")
        log.info(
            "exported", extra={"fields": {"user": workspace.caller.user.name, "workspace": workspace.id}}
        )

    @property
    def skipped(self) -> list[Skipped]:
        """What the workspace has and the export has not."""
        return [
            Skipped(path=path, reason=reason) for path, reason in sorted(self._files.skip_reasons.items())
        ]

    @property
    def notes(self) -> list[str]:
        return self._summary.notes

    @property
    def sizes(self) -> Sizes:
        entries = self._files.entries
        folders = sum(1 for entry in entries if entry.kind == "directory")
        return Sizes(
            files=len(entries) - folders,
            folders=folders,
            bytes=sum(entry.extent.size for entry in entries),
            parts={name: sum(extent.size for extent in self._parts[name]) for name in records.PARTS},
        )

    def chunks(self) -> Generator[bytes, None, None]:
        """The tar stream."""
        sizes = self.sizes
        about = {
            "release": __version__,
            "created_at": rfc3339(now_ms()),
            "not_carried": NOT_CARRIED,
            "sizes": sizes.model_dump(),
        }
        return container_bytes(records.KIND, self._members(sizes), about)

    def close(self) -> None:
        self._spool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _copy_unpruned(self) -> tuple[CopiedFiles, Summary]:
        """Copy the workspace, again if pruning takes content away that its versions or checkpoints need."""
        for _ in range(_TRIES):
            with suppress(PrunedMeanwhileError), ExitStack() as on_failure:
                self._spool = on_failure.enter_context(Spool(self._workspace.store))
                copy = self._copy()
                self._workspace.require_access()  # it may have been deleted or erased meanwhile
                on_failure.pop_all()
                return copy
        raise CarrelError(
            "version_conflict",
            "The workspace's history is being pruned. No export was made.",
            "Try again in a few minutes.",
        )

    def _copy(self) -> tuple[CopiedFiles, Summary]:
        workspace = self._workspace
        store = workspace.store
        workspace.require_access()
        with workspace.open() as jail, ExitStack() as stack:
            files = CopiedFiles(jail, self._spool)
            files.read_ahead()
            with workspace.locked():
                workspace.require_access()  # it may have gone to the trash just now
                files.catch_up()
                inventory = stored_inventory(store.db, workspace.id)
                rows = WorkspaceRows(stack.enter_context(snapshot(store.db)), workspace.id)
                last_change = rows.last_change()  # the first query sets the snapshot's moment
            self._copy_rows(rows, inventory)
            case = rows.case()
        skipped = (SkippedRecord(path=path, reason=why) for path, why in sorted(files.skip_reasons.items()))
        self._parts[records.SKIPPED] = [self._spool.add_records(skipped)]
        summary = Summary(
            case=case,
            last_change=last_change,
            inventory_change=inventory.change_id,
            lost_contents=self._lost_contents,
            lost_checkpoints=self._lost_checkpoints,
        )
        return files, summary

    def _copy_rows(self, rows: WorkspaceRows, inventory: StoredInventory) -> None:
        with closing(ContentIndex(self._spool)) as index:
            # First, since pruning may delete packs from now on.
            self._lost_contents = rows.copy_contents(
                ContentReader(self._workspace.store, self._workspace.id), index
            )
            for record in list(index.unsound()):
                index.remove(record.digest)
                if not record.spare:
                    self._lost_contents += 1
            listed = {
                records.CONTENT: self._content_records(index),
                records.CHECKPOINTS: self._whole_checkpoints(rows, index),
                records.CHANGES: rows.changes(),
                records.INVENTORY: _path_records(inventory),
                records.SESSIONS: rows.sessions(),
                records.MESSAGES: rows.messages(),
            }
            for name, part in listed.items():
                with closing(part):  # so that a failure leaves no query open
                    self._parts[name] = [self._spool.add_records(part)]

    def _content_records(self, index: ContentIndex) -> Generator[ContentRecord, None, None]:
        """The records, with their places in the export. This also notes the spool's extents that fill those."""
        runs: list[Extent] = []
        self._parts[records.CONTENT_BYTES] = runs
        start = 0
        for record in index.records():
            if runs and runs[-1].start + runs[-1].size == record.start:
                runs[-1] = Extent(runs[-1].start, runs[-1].size + record.size)
            else:
                runs.append(Extent(record.start, record.size))
            yield record.model_copy(update={"start": start})
            start += record.size

    def _whole_checkpoints(
        self, rows: WorkspaceRows, index: ContentIndex
    ) -> Generator[CheckpointRecord, None, None]:
        for record in rows.checkpoints():
            if index.has(record.manifest):
                yield record
            else:
                self._lost_checkpoints += 1

    def _members(self, sizes: Sizes) -> Iterator[Member]:
        now_ns = now_ms() // 1000 * 10**9
        yield bytes_member(records.SUMMARY, self._summary.line())._replace(mtime_ns=now_ns)
        for name in records.PARTS:
            chunks = chain.from_iterable(map(self._spool.read, self._parts[name]))
            yield Member(name, size=sizes.parts[name], chunks=chunks, mtime_ns=now_ns)
        for entry in self._files.entries:
            yield Member(
                f"{records.FILES}/{entry.path}",
                entry.kind,
                entry.extent.size,
                self._spool.read(entry.extent),
                entry.mode,
                entry.modified_ns,
                entry.target,
            )


def _path_records(inventory: StoredInventory) -> Generator[PathRecord, None, None]:
    for path, item in inventory.manifest.items():
        yield PathRecord(path=path, state=StateRecord.of(item.state))


def _require_whole_access(workspace: Workspace) -> None:
    """An export holds every file's past and every session's messages, which only a user's own token may read."""
    if workspace.caller.session_id is not None:
        raise CarrelError(
            "forbidden",
            "An export holds all of a workspace, with every session's messages, so an agent's token cannot make one.",
            "Use a user's token, or download the workspace's `archive`.",
            for_programs=True,
        )
