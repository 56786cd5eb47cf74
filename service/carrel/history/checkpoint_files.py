"""Reading a checkpoint's files without restoring it: one file's bytes, a folder's listing, or a folder as a zip.

The checkpoint's manifest says what was at each path, and the bytes come from kept content.
"""

import os
import stat
from collections.abc import Iterable, Iterator

from carrel import audit
from carrel.change.content_reader import ContentReader, DamagedContentError
from carrel.change.paths import is_within
from carrel.clock import rfc3339
from carrel.errors import CarrelError, quoted
from carrel.files import manifests
from carrel.files.folder_zip import ZipMember, is_zipped
from carrel.files.page_tokens import pack_page_token, unpack_page_token
from carrel.files.states import FOLDER, State
from carrel.history.checkpoint_rows import find_checkpoint, read_manifest
from carrel.history.earlier_versions import require_file
from carrel.jail import path_syntax
from carrel.results.files import ListEntry, ListResult
from carrel.text.lookalikes import plain_spelling
from carrel.workspaces.access import Workspace

_DEFAULT_MODES = {
    "file": stat.S_IFREG | 0o644,
    "directory": stat.S_IFDIR | 0o755,
    "symlink": stat.S_IFLNK | 0o777,
}


class PathAtCheckpoint:
    """What was at one path when a checkpoint was taken. The path is looked up there, so no link is followed."""

    def __init__(self, workspace: Workspace, checkpoint_id: str, path: str) -> None:
        checkpoint = find_checkpoint(workspace, checkpoint_id)
        self._manifest = read_manifest(workspace, checkpoint)
        self._taken_at = checkpoint.created_at
        self._reader = ContentReader(workspace.store, workspace.id)
        self._scope = workspace.caller.scope
        path_syntax.check_text(path, workspace.store.settings)
        self.path = "/".join(path_syntax.split(path, workspace.root, self._manifest.__contains__)) or "."
        if self.path != "." and self.path not in self._manifest:
            wanted = plain_spelling(self.path)
            alike = [other for other in self._manifest if plain_spelling(other) == wanted]
            if len(alike) != 1:
                raise CarrelError(
                    "not_found", f"{quoted(self.path)} is not in that checkpoint.", "List its folder there."
                )
            self.path = alike[0]
        self.state: State = FOLDER if self.path == "." else self._manifest[self.path].state

    def modified_ms(self, path: str) -> int:
        """When a path had last been modified or, if the manifest does not say, when the checkpoint was taken."""
        ns = manifests.modified_ns(self._manifest[path])
        return self._taken_at if ns is None else ns // 1_000_000

    def content(self) -> Iterable[bytes]:
        """The file's bytes, in pieces."""
        require_file(self.path, self.state)
        if not self._reader.has(self.state.digest or ""):
            raise DamagedContentError
        audit.note_read(self.path)
        return self._reader.read(self.state.digest or "")

    def listing(self, limit: int, page_token: str | None) -> ListResult:
        """One page of the folder's entries."""
        after = ""
        if page_token:
            (after,) = unpack_page_token("list", page_token, str)
        children = [path for path in self._paths_inside() if (os.path.dirname(path) or ".") == self.path]
        remaining = [path for path in children if path > after]
        entries = [self._entry(path) for path in remaining[:limit]]
        truncated = len(remaining) > limit
        token = pack_page_token("list", entries[-1]["path"]) if truncated else None
        return ListResult(path=self.path, entries=entries, truncated=truncated, next_cursor=token)

    def members(self) -> Iterator[ZipMember]:
        """All that the folder held, for a zip. Missing content is refused before the first member is given."""
        states = {path: self._manifest[path].state for path in self._paths_inside()}
        zipped = {path: state for path, state in states.items() if is_zipped(state.kind, self._scope)}
        if self._reader.missing({state.digest for state in zipped.values() if state.digest}):
            raise DamagedContentError
        return (self._member(path) if path in zipped else ZipMember.left_out(path) for path in states)

    def _member(self, path: str) -> ZipMember:
        state = self._manifest[path].state
        mode = _DEFAULT_MODES[state.kind]
        if state.mode is not None:
            mode = stat.S_IFMT(mode) | state.mode
        pieces = self._reader.read(state.digest) if state.digest else ()
        return ZipMember(path, mode, self.modified_ms(path) / 1000, state.size, pieces)

    def _paths_inside(self) -> list[str]:
        if self.state.kind != "directory":
            raise CarrelError("not_a_directory", f"{quoted(self.path)} was not a folder.", "Name a folder.")
        inside = (path for path in self._manifest if self.path == "." or is_within(path, self.path))
        return sorted(path for path in inside if path != self.path)

    def _entry(self, path: str) -> ListEntry:
        state = self._manifest[path].state
        return ListEntry(
            path=path, type=state.kind, size=state.size, modified_at=rfc3339(self.modified_ms(path))
        )
