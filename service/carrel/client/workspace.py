"""A workspace's exact bytes, and its past."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Literal, cast

from carrel.client import errors
from carrel.client.events import follow
from carrel.client.local_files import Content, Download, LocalPath, Progress, source_of
from carrel.client.requester import Request, Wire, escaped, only_given, route
from carrel.client.types import (
    Change,
    Checkpoint,
    Difference,
    Entry,
    Event,
    Link,
    RestoredCheckpoint,
    Undone,
    Usage,
    WriteResult,
)
from carrel.errors import quoted

_FILE, _FOLDER, _ZIP = "application/octet-stream", "application/json", "application/zip"
# A range counts the bytes as they are stored, so no proxy may compress them.
_AS_STORED = {"Accept-Encoding": "identity"}


class AsyncWorkspace:
    """The folder of a case or session. Get one from `client.workspace(id)`; a session is one too."""

    def __init__(self, wire: Wire, workspace_id: str) -> None:
        self._wire, self.workspace_id = wire, workspace_id

    async def upload(
        self,
        path: str,
        source: Content,
        *,
        overwrite: bool = True,
        expected_version: str | None = None,
        progress: Progress | None = None,
    ) -> WriteResult:
        """Store `source` at `path`, whole or not at all: bytes, a local file's path, or an open file."""
        headers = _if_match(expected_version) | ({} if overwrite else {"If-None-Match": "*"})
        with source_of(source, progress) as body:
            request = Request("PUT", self._file(path), body, headers=headers, keyed=True)
            return cast(WriteResult, await self._wire.json(request))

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
        return await self._save(
            self.iter_bytes(path, version=version, checkpoint=checkpoint), destination, progress
        )

    async def read_bytes(
        self, path: str, *, version: str | None = None, checkpoint: str | None = None
    ) -> bytes:
        return b"".join(
            [chunk async for chunk in self.iter_bytes(path, version=version, checkpoint=checkpoint)]
        )

    def iter_bytes(
        self, path: str, *, version: str | None = None, checkpoint: str | None = None
    ) -> AsyncGenerator[bytes, None]:
        """A file's bytes as they arrive: its present ones, an earlier version's, or those at a checkpoint."""
        query = {"version": version, "checkpoint": checkpoint}
        return self._stream(Request("GET", self._file(path), query=query, headers=_AS_STORED), path, _FILE)

    async def list_folder(
        self, path: str = ".", *, checkpoint: str | None = None
    ) -> AsyncGenerator[Entry, None]:
        """What is directly in a folder. This needs no session, unlike `list_files`."""
        page_token = None
        while True:
            request = Request("GET", self._file(path), query={"cursor": page_token, "checkpoint": checkpoint})
            page = json.loads(b"".join([chunk async for chunk in self._stream(request, path, _FOLDER)]))
            for entry in page["entries"]:
                yield entry
            if not (page_token := page["next_cursor"]):
                return

    async def remove(
        self, path: str, *, recursive: bool = False, expected_version: str | None = None
    ) -> None:
        """Delete a file or folder. This needs no session, unlike `delete_file`."""
        headers = _if_match(expected_version)
        await self._wire.send(
            Request("DELETE", self._file(path), None, {"recursive": recursive}, headers, keyed=True)
        )

    async def create_link(
        self, path: str, method: Literal["GET", "PUT"] = "GET", *, expires_in: float | None = None
    ) -> Link:
        """A URL that downloads or uploads one file with no header. `expires_in` is in seconds."""
        body = {"path": path, "method": method, "expires_in": expires_in}
        request = Request("POST", self._in_workspace("links"), body, idempotent=True)
        return cast(Link, await self._wire.json(request))

    async def usage(self) -> Usage:
        """What the files and their history take up, and the limits."""
        return cast(Usage, await self._wire.json(Request("GET", self._in_workspace())))

    def events(self, after: int | None = None) -> AsyncGenerator[Event, None]:
        """Each change as it happens: those after the event or change with that id, or from the first wait on.

        A broken connection is made again, and nothing is missed or told twice.
        """
        return follow(self._wire, self._in_workspace("events"), after)

    def history(self, path: str | None = None) -> AsyncGenerator[Change, None]:
        """Who changed what, newest first."""
        return self._wire.items(self._in_workspace("history"), path=path)

    async def undo(
        self, change_id: int, *, force: bool = False, skip_conflicts: bool = False, dry_run: bool = False
    ) -> Undone:
        """Take back the call that made a change, and nothing else. Later work in the way is a `ConflictError`."""
        url = self._in_workspace("history", str(change_id), "undo")
        body = {"force": force, "skip_conflicts": skip_conflicts, "dry_run": dry_run}
        return cast(Undone, await self._wire.json(Request("POST", url, body, keyed=True)))

    async def download_archive(
        self,
        destination: LocalPath,
        path: str = ".",
        *,
        progress: Progress | None = None,
        checkpoint: str | None = None,
    ) -> int:
        """Save the workspace, or a folder, as a zip file, which appears only once it is whole. Returns its size."""
        request = Request(
            "GET", self._in_workspace("archive"), query={"path": path, "checkpoint": checkpoint}
        )
        return await self._save(self._stream(request, path, _ZIP), destination, progress)

    async def create_checkpoint(self, name: str | None = None) -> Checkpoint:
        """Remember the whole workspace as it is now."""
        request = Request("POST", self._in_workspace("checkpoints"), {"name": name}, keyed=True)
        return cast(Checkpoint, await self._wire.json(request))

    def list_checkpoints(self) -> AsyncGenerator[Checkpoint, None]:
        """Newest first."""
        return self._wire.items(self._in_workspace("checkpoints"))

    def diff_checkpoint(self, checkpoint_id: str) -> AsyncGenerator[Difference, None]:
        """What was added, changed or deleted since the checkpoint, by path."""
        return self._wire.items(self._in_workspace("checkpoints", checkpoint_id, "diff"), key="path")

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
        body = only_given(
            {"session_id": session_id, "force": force, "skip_conflicts": skip_conflicts, "dry_run": dry_run}
        )
        request = Request(
            "POST", self._in_workspace("checkpoints", checkpoint_id, "restore"), body, keyed=True
        )
        return cast(RestoredCheckpoint, await self._wire.json(request))

    async def _stream(self, request: Request, path: str, wanted: str) -> AsyncGenerator[bytes, None]:
        """The body of an answer, which must have that media type."""
        response = await self._wire.send(request, stream=True)
        if (found := response.headers.get("content-type")) == wanted:
            async with aclosing(self._wire.chunks(request, response)) as chunks:
                async for chunk in chunks:
                    yield chunk
            return
        await self._wire.io.release(response)
        if (wanted, found) == (_FILE, _FOLDER):
            raise errors.ConflictError("is_directory", f"{quoted(path)} is a folder.", "Name a file in it.")
        if (wanted, found) == (_FOLDER, _FILE):
            raise errors.ConflictError("not_a_directory", f"{quoted(path)} is a file.", "Name a folder.")
        raise errors.not_from_carrel(response)

    async def _save(
        self, chunks: AsyncGenerator[bytes, None], destination: LocalPath, progress: Progress | None
    ) -> int:
        with Download(destination, progress) as download:
            async with aclosing(chunks):
                async for chunk in chunks:
                    await self._wire.io.on_disk(download.write, chunk)
            await self._wire.io.on_disk(download.keep)
            return download.size

    def _in_workspace(self, *names: str) -> str:
        return route("workspaces", self.workspace_id, *names)

    def _file(self, path: str) -> str:
        return f"{self._in_workspace('files')}/{escaped(path)}"


def _if_match(version: str | None) -> dict[str, str]:
    return {"If-Match": f'"{escaped(version)}"'} if version else {}
