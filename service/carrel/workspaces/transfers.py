"""Uploading exact bytes to a path, and deleting one, for the `files` routes and the web page.

Unlike the tools, these take each name exactly as it is spelled. A small upload is one call of `put_bytes`. A large
one is streamed with no lock held: `begin_put`, then its `write` for each piece, `sync_put`, and `finish_put`.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from carrel import disk
from carrel.change.content_reader import ContentReader
from carrel.change.plan import Plan
from carrel.change.plan_nodes import NewContent
from carrel.change.quota import Usage
from carrel.change.recorder import Recorder
from carrel.change.spare_copies import spare_copy_of
from carrel.files.states import State
from carrel.files.versions import content_digest
from carrel.operations.delete import delete_file
from carrel.operations.raw_write import Precondition, check_put, put_file
from carrel.operations.write import create_directory
from carrel.results.changes import FolderResult, WriteResult
from carrel.workspaces.access import Workspace
from carrel.workspaces.pending_uploads import PendingUpload, check_upload_size


def begin_put(
    workspace: Workspace, path: str, size: int | None, precondition: Precondition | None = None
) -> PendingUpload:
    """Start an upload to stream into. What can be refused already is refused now."""
    workspace.caller.require_writable()

    def admit(bytes_under_way: int) -> None:
        if replaced_size is None:
            growth = Usage(size=bytes_under_way, files=1)
        else:
            growth = Usage(size=bytes_under_way - replaced_size)
        with workspace.open() as jail:
            recorder = Recorder(workspace.store, workspace.id, jail, "write", workspace.author)
            recorder.admit(growth, size or 0)

    with workspace.open() as jail:
        replaced_size = check_put(jail, path, precondition)
        return PendingUpload(workspace.store, jail.fd, workspace.id, size, admit)


def sync_put(workspace: Workspace, incoming: PendingUpload) -> None:
    """Make an upload durable. This is the slow part, so it comes before the lock.

    The spare copy for history is made while the sync waits for the disk.
    """
    contents = ContentReader(workspace.store, workspace.id)
    with ThreadPoolExecutor(1, "syncing") as thread:
        syncing = thread.submit(incoming.sync)
        incoming.spare_copy = spare_copy_of(contents, incoming.draft.fd, incoming.draft.size)
        syncing.result()


def finish_put(
    workspace: Workspace, path: str, incoming: PendingUpload, precondition: Precondition | None = None
) -> WriteResult:
    """Put an upload that has arrived in its place, as one change."""
    if not incoming.is_synced:
        sync_put(workspace, incoming)
    draft = incoming.draft
    content = NewContent(partial(disk.read_chunks, draft.fd), draft=draft)
    state = State("file", incoming.digest, draft.size)

    def work(plan: Plan) -> WriteResult:
        result = put_file(plan.view, plan, path, content, state, precondition)
        if incoming.spare_copy and plan.recorder.content_writer.lacks(incoming.digest):
            plan.recorder.content_writer.add_spare(incoming.digest, incoming.spare_copy)
        return result

    return workspace.change("write", work)


def put_bytes(
    workspace: Workspace, path: str, data: bytes, precondition: Precondition | None = None
) -> WriteResult:
    """Write an upload that is in memory."""
    workspace.caller.require_writable()
    check_upload_size(workspace.store.settings, len(data))
    state = State("file", content_digest([data]), len(data))

    def work(plan: Plan) -> WriteResult:
        return put_file(plan.view, plan, path, NewContent.of(data), state, precondition)

    return workspace.change("write", work)


def put_folder(workspace: Workspace, path: str) -> FolderResult:
    """Make a folder, for one in an upload that holds nothing."""
    return workspace.change("mkdir", lambda plan: create_directory(plan.view.verbatim(), plan, path))


def delete_exactly(
    workspace: Workspace, path: str, *, recursive: bool, precondition: Precondition | None
) -> None:
    """Delete the file or folder with exactly this spelling, and never a look-alike."""

    def work(plan: Plan) -> None:
        delete_file(plan.view.verbatim(), plan, path, recursive=recursive, precondition=precondition)

    workspace.change("delete", work)
