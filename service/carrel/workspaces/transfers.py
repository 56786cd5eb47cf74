"""Exact bytes into a workspace, for uploads that arrive in pieces."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from carrel import disk
from carrel.change.contents import Contents
from carrel.change.recorder import Recorder
from carrel.change.spare_copies import spare_copy_of_file
from carrel.operations.write import (
    FolderResult,
    Precondition,
    WriteResult,
    check_put,
    create_directory,
    put_draft,
    put_file,
)
from carrel.workspaces.access import Workspace
from carrel.workspaces.incoming import Incoming, check_upload_size


def anything(current: object) -> None:
    """The precondition of a write that has none."""


def begin_put(
    workspace: Workspace, path: str, size: int | None, precondition: Precondition = anything
) -> Incoming:
    """A draft to stream into, with no lock held. What can be refused already is refused now."""
    workspace.caller.require_writable()

    def admit(under_way: int) -> None:
        with workspace.open() as jail:
            totals = Recorder(workspace.store, workspace.id, jail, "write")
            totals.admit(under_way - (replaced or 0), int(replaced is None), staged=size or 0)

    with workspace.open() as jail:
        replaced = check_put(jail, path, precondition)
        return Incoming(workspace.store, jail.fd, workspace.id, size, admit)


def finish_put(
    workspace: Workspace, path: str, incoming: Incoming, precondition: Precondition = anything
) -> WriteResult:
    with ExitStack() as stack:
        spare = _sync_and_copy(workspace, incoming, stack)  # the slow part, before the lock
        with workspace.change("write") as (jail, journal):
            if spare and journal.keeper.lacks(incoming.digest):
                journal.keeper.add_spare(incoming.digest, spare)
            return put_draft(jail, journal, path, incoming.draft, incoming.digest, precondition)


def _sync_and_copy(workspace: Workspace, incoming: Incoming, stack: ExitStack) -> disk.Draft | None:
    """The spare copy is made while the sync waits for the disk. `stack` closes it."""
    contents = Contents(workspace.store, workspace.id)
    with ThreadPoolExecutor(1, "syncing") as beside:
        syncing = beside.submit(incoming.sync)
        spare = spare_copy_of_file(contents, incoming.draft.fd, incoming.draft.size)
        if spare:
            stack.enter_context(spare)
        syncing.result()
    return spare


def put_folder(workspace: Workspace, path: str) -> FolderResult:
    """An uploaded folder that holds nothing."""
    with workspace.change("mkdir") as (jail, journal):
        return create_directory(jail.verbatim(), journal, path)


def put_bytes(
    workspace: Workspace, path: str, data: bytes, precondition: Precondition = anything
) -> WriteResult:
    workspace.caller.require_writable()
    check_upload_size(workspace.store.settings, len(data))
    with workspace.change("write") as (jail, journal):
        return put_file(jail, journal, path, data, precondition)
