"""`AsyncWorkspace`: the client's methods that need no session. They transfer files, and read and undo the history."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Literal, cast

from carrel.client import errors
from carrel.client.api_request import ApiRequest, escaped, route
from carrel.client.events import follow
from carrel.client.local_files import Download, LocalPath, Progress, UploadSource, open_upload
from carrel.client.requester import Requester
from carrel.client.types import (
    Change,
    Checkpoint,
    Difference,
    Entry,
    Event,
    Link,
    Reference,
    RestoredCheckpoint,
    Undone,
    Usage,
    WriteResult,
)
from carrel.errors import quoted

_FILE_TYPE = "application/octet-stream"
_LISTING_TYPE = "application/json"
_ZIP_TYPE = "application/zip"
TAR_TYPE = "application/x-tar"
# A range counts the bytes as they are stored, so no proxy may compress them.
_AS_STORED = {"Accept-Encoding": "identity"}


class AsyncWorkspace:
    """The folder of a case or session. Get one from `client.workspace(id)`; a session is one too."""

    def __init__(self, requester: Requester, workspace_id: str) -> None:
        self._requester = requester
        self.workspace_id = workspace_id

    async def upload(
        self,
        path: str,
        source: UploadSource,
        *,
        overwrite: bool = True,
        expected_version: str | None = None,
        progress: Progress | None = None,
    ) -> WriteResult:
        """Store `source` at `path`, whole or not at all: bytes, a local file's path, or an open file."""
        headers = _if_match(expected_version)
        if not overwrite:
            headers["If-None-Match"] = "*"
        with open_upload(source, progress) as body:
            request = ApiRequest("PUT", self._file_route(path), body, headers=headers, takes_key=True)
            return cast(WriteResult, await self._requester.json(request))

    async def download(
        self,
        path: str,
        destination: LocalPath,
        *,
        progress: Progress | None = None,
        version: str | None = None,
        checkpoint: str | None = None,
    ) -> int:
        """Save a file as `destination`, which changes only once all of it has come. Returns its size."""
        chunks = self.iter_bytes(path, version=version, checkpoint=checkpoint)
        return await self._save(chunks, destination, progress)

    async def read_bytes(
        self, path: str, *, version: str | None = None, checkpoint: str | None = None
    ) -> bytes:
        """All of a file's bytes, as `iter_bytes` gives them."""
        return await _join(self.iter_bytes(path, version=version, checkpoint=checkpoint))

    def iter_bytes(
        self, path: str, *, version: str | None = None, checkpoint: str | None = None
    ) -> AsyncGenerator[bytes, None]:
        """A file's bytes as they arrive: its present ones, an earlier version's, or those at a checkpoint."""
        query = {"version": version, "checkpoint": checkpoint}
        return self._stream(
            ApiRequest("GET", self._file_route(path), query=query, headers=_AS_STORED), path, _FILE_TYPE
        )

    async def list_folder(
        self, path: str = ".", *, checkpoint: str | None = None
    ) -> AsyncGenerator[Entry, None]:
        """What is directly in a folder. This needs no session, unlike `list_files`."""
        page_token = None
        while True:
            request = ApiRequest(
                "GET", self._file_route(path), query={"cursor": page_token, "checkpoint": checkpoint}
            )
            page = json.loads(await _join(self._stream(request, path, _LISTING_TYPE)))
            for entry in page["entries"]:
                yield entry
            page_token = page["next_cursor"]
            if not page_token:
                return

    async def remove(
        self, path: str, *, recursive: bool = False, expected_version: str | None = None
    ) -> None:
        """Delete a file or folder. This needs no session, unlike `delete_file`."""
        headers = _if_match(expected_version)
        query = {"recursive": recursive}
        request = ApiRequest("DELETE", self._file_route(path), query=query, headers=headers, takes_key=True)
        await self._requester.send(request)

    async def create_link(
        self, path: str, method: Literal["GET", "PUT"] = "GET", *, expires_in: float | None = None
    ) -> Link:
        """A URL that downloads or uploads one file with no header. `expires_in` is in seconds."""
        body = {"path": path, "method": method, "expires_in": expires_in}
        request = ApiRequest("POST", self._in_workspace("links"), body, idempotent=True)
        return cast(Link, await self._requester.json(request))

    async def set_reference(self, name: str, workspace_id: str, *, path: str | None = None) -> Reference:
        """Lend your read access to another workspace, or to its folder `path`, under paths that start with `name:`."""
        body = {"workspace_id": workspace_id, "path": path}
        request = ApiRequest("PUT", self._in_workspace("references", name), body, idempotent=True)
        return cast(Reference, await self._requester.json(request))

    def list_references(self) -> AsyncGenerator[Reference, None]:
        """The workspace's references, by name."""
        return self._requester.items(self._in_workspace("references"), key="name")

    async def remove_reference(self, name: str) -> None:
        await self._requester.send(ApiRequest("DELETE", self._in_workspace("references", name)))

    async def usage(self) -> Usage:
        """What the files and their history take up, and the limits."""
        return cast(Usage, await self._requester.json(ApiRequest("GET", self._in_workspace())))

    def events(self, after: int | None = None) -> AsyncGenerator[Event, None]:
        """Each change as it happens: those after the event or change with that id, or from the first wait on.

        A broken connection is made again, and nothing is missed or told twice.
        """
        return follow(self._requester, self._in_workspace("events"), after)

    def history(
        self, path: str | None = None, *, since: int | None = None, after: int | None = None
    ) -> AsyncGenerator[Change, None]:
        """Who changed what, newest first. With `since`, only what came after that change.

        `after` is for polling: the later changes come oldest first, and if some are gone it raises `changes_missed`.
        """
        return self._requester.items(self._in_workspace("history"), path=path, since=since, after=after)

    async def get_script(self, change_id: int) -> str | None:
        """The code of the script that made a change, or None if no script did."""
        url = self._in_workspace("history", str(change_id), "script")
        kept = await self._requester.json(ApiRequest("GET", url))
        return cast(str | None, kept["code"])

    async def undo(
        self, change_id: int, *, force: bool = False, skip_conflicts: bool = False, dry_run: bool = False
    ) -> Undone:
        """Take back the call that made a change, and nothing else. Later work in the way is a `ConflictError`."""
        url = self._in_workspace("history", str(change_id), "undo")
        body = {"force": force, "skip_conflicts": skip_conflicts, "dry_run": dry_run}
        request = ApiRequest("POST", url, body, takes_key=True, takes_long=True)
        return cast(Undone, await self._requester.json(request))

    async def download_archive(
        self,
        destination: LocalPath,
        path: str = ".",
        *,
        progress: Progress | None = None,
        checkpoint: str | None = None,
    ) -> int:
        """Save the workspace, or a folder, as a zip file, which appears only once it is whole. Returns its size."""
        request = ApiRequest(
            "GET", self._in_workspace("archive"), query={"path": path, "checkpoint": checkpoint}
        )
        return await self._save(self._stream(request, path, _ZIP_TYPE), destination, progress)

    async def export(self, destination: LocalPath, *, progress: Progress | None = None) -> int:
        """Save the whole case or lone session for `import_workspace`, as a file that appears only once it is whole.

        Returns its size.
        """
        request = ApiRequest("GET", self._in_workspace("export"), takes_long=True)
        return await self._save(self._stream(request, ".", TAR_TYPE), destination, progress)

    async def create_checkpoint(self, name: str | None = None) -> Checkpoint:
        """Remember the whole workspace as it is now."""
        request = ApiRequest(
            "POST", self._in_workspace("checkpoints"), {"name": name}, takes_key=True, takes_long=True
        )
        return cast(Checkpoint, await self._requester.json(request))

    def list_checkpoints(self) -> AsyncGenerator[Checkpoint, None]:
        """The workspace's checkpoints, newest first."""
        return self._requester.items(self._in_workspace("checkpoints"))

    def diff_checkpoint(self, checkpoint_id: str) -> AsyncGenerator[Difference, None]:
        """What was added, changed or deleted since the checkpoint, by path."""
        return self._requester.items(self._in_workspace("checkpoints", checkpoint_id, "diff"), key="path")

    async def restore_checkpoint(
        self,
        checkpoint_id: str,
        *,
        session_id: str | None = None,
        force: bool = False,
        skip_conflicts: bool = False,
        dry_run: bool = False,
    ) -> RestoredCheckpoint:
        """Roll the workspace back, or one session's work. Restoring `undo_checkpoint_id` takes that back."""
        body = {
            "session_id": session_id,
            "force": force,
            "skip_conflicts": skip_conflicts,
            "dry_run": dry_run,
        }
        request = ApiRequest(
            "POST",
            self._in_workspace("checkpoints", checkpoint_id, "restore"),
            body,
            takes_key=True,
            takes_long=True,
        )
        return cast(RestoredCheckpoint, await self._requester.json(request))

    async def _stream(self, request: ApiRequest, path: str, wanted_type: str) -> AsyncGenerator[bytes, None]:
        """The body of an answer, which must have that media type."""
        response = await self._requester.send(request, stream=True)
        found_type = response.headers.get("content-type")
        if found_type == wanted_type:
            async with aclosing(self._requester.chunks(request, response)) as chunks:
                async for chunk in chunks:
                    yield chunk
            return
        await self._requester.io.release(response)
        if (wanted_type, found_type) == (_FILE_TYPE, _LISTING_TYPE):
            raise errors.ConflictError("is_directory", f"{quoted(path)} is a folder.", "Name a file in it.")
        if (wanted_type, found_type) == (_LISTING_TYPE, _FILE_TYPE):
            raise errors.ConflictError("not_a_directory", f"{quoted(path)} is a file.", "Name a folder.")
        raise errors.not_from_carrel(response)

    async def _save(
        self, chunks: AsyncGenerator[bytes, None], destination: LocalPath, progress: Progress | None
    ) -> int:
        with Download(destination, progress) as download:
            async with aclosing(chunks):
                async for chunk in chunks:
                    await self._requester.io.on_disk(download.write, chunk)
            await self._requester.io.on_disk(download.keep)
            return download.size

    def _in_workspace(self, *names: str) -> str:
        return route("workspaces", self.workspace_id, *names)

    def _file_route(self, path: str) -> str:
        return f"{self._in_workspace('files')}/{escaped(path)}"


async def _join(chunks: AsyncGenerator[bytes, None]) -> bytes:
    return b"".join([chunk async for chunk in chunks])


def _if_match(version: str | None) -> dict[str, str]:
    return {"If-Match": f'"{escaped(version)}"'} if version else {}
