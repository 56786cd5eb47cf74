"""Exact bytes into a workspace, for uploads that arrive in pieces."""

from carrel import disk, reserve
from carrel.errors import CarrelError
from carrel.files.changing.writing import Precondition, WriteResult, check_put, put_draft, put_file
from carrel.files.versions import digest_of
from carrel.settings import Settings
from carrel.workspaces.access import Workspace
from carrel.workspaces.quota import quota_exceeded
from carrel.workspaces.recorder import Recorder


def anything(current: object) -> None:
    """The precondition of a write that has none."""


def begin_put(
    workspace: Workspace, path: str, size: int | None, precondition: Precondition = anything
) -> disk.Draft:
    """A draft to stream into, with no lock held. What can be refused already is refused now."""
    workspace.caller.require_writable()
    with workspace.open() as jail:
        replaced = check_put(jail, path, precondition)
        check_size(workspace.store.settings, size or 0)
        totals = Recorder(workspace.store, workspace.id, jail, "write")
        totals.admit((size or 0) - (replaced or 0), int(replaced is None), staged=size)
        return disk.Draft(jail.fd)


def add_to(draft: disk.Draft, data: bytes) -> None:
    reserve.require_room(draft.fd, len(data))
    draft.write(data)


def finish_put(
    workspace: Workspace, path: str, draft: disk.Draft, precondition: Precondition = anything
) -> WriteResult:
    draft.sync()  # the slow parts, before the lock
    digest = digest_of(disk.read_chunks(draft.fd))
    with workspace.change("write") as (jail, journal):
        return put_draft(jail, journal, path, draft, digest, precondition)


def put_bytes(
    workspace: Workspace, path: str, data: bytes, precondition: Precondition = anything
) -> WriteResult:
    workspace.caller.require_writable()
    check_size(workspace.store.settings, len(data))
    with workspace.change("write") as (jail, journal):
        return put_file(jail, journal, path, data, precondition)


def check_size(settings: Settings, size: int) -> None:
    """Refuse an upload, of this many bytes so far, that no workspace could take."""
    if size > settings.max_upload_bytes:
        raise CarrelError(
            "too_large",
            f"The upload is larger than the limit of {settings.max_upload_bytes:d} bytes.",
            "Split the file, or ask the operator to raise CARREL_MAX_UPLOAD_BYTES.",
        )
    if size > settings.max_workspace_bytes:
        raise quota_exceeded(settings.max_workspace_bytes, "bytes")
