"""A checkpoint's files, read in place."""

import os
import stat
from collections.abc import Iterable, Iterator

from carrel.change.change_log import is_within
from carrel.change.content_reader import ContentReader, DamagedContentError
from carrel.clock import rfc3339
from carrel.errors import CarrelError, quoted
from carrel.files import manifests
from carrel.files.folder_zip import Member, is_zipped
from carrel.files.page_tokens import pack_page_token, unpack_page_token
from carrel.files.states import FOLDER, State
from carrel.history.checkpoints import manifest_of
from carrel.history.earlier_versions import require_file
from carrel.jail import path_syntax
from carrel.results.files import ListEntry, ListResult
from carrel.text.lookalikes import plain_spelling
from carrel.workspaces.access import Workspace

_TYPES = {"file": stat.S_IFREG | 0o644, "directory": stat.S_IFDIR | 0o755, "symlink": stat.S_IFLNK | 0o777}


class AtCheckpoint:
    """What was at one path. The path is looked up in the checkpoint, so no link is followed."""

    def __init__(self, workspace: Workspace, checkpoint_id: str, path: str) -> None:
        self._manifest, self._taken_at = manifest_of(workspace, checkpoint_id)
        self._kept = ContentReader(workspace.store, workspace.id)
        self._scope = workspace.caller.scope
        path_syntax.check_text(path, workspace.store.settings)
        self.path = "/".join(path_syntax.split(path, workspace.root, self._manifest.__contains__)) or "."
        if self.path != "." and self.path not in self._manifest:
            alike = [each for each in self._manifest if plain_spelling(each) == plain_spelling(self.path)]
            if len(alike) != 1:
                raise CarrelError(
                    "not_found", f"{quoted(self.path)} is not in that checkpoint.", "List its folder there."
                )
            self.path = alike[0]
        self.state: State = FOLDER if self.path == "." else self._manifest[self.path].state

    def modified_ms(self, path: str) -> int:
        ns = manifests.modified_ns(self._manifest[path])
        return self._taken_at if ns is None else ns // 1_000_000

    def content(self) -> Iterable[bytes]:
        require_file(self.path, self.state)
        if not self._kept.has(self.state.digest or ""):
            raise DamagedContentError
        return self._kept.read(self.state.digest or "")

    def listing(self, limit: int, page_token: str | None) -> ListResult:
        after = unpack_page_token("list", page_token, str)[0] if page_token else ""
        paths = [
            path for path in self._below() if (os.path.dirname(path) or ".") == self.path and path > after
        ]
        entries = [self._entry(path) for path in paths[:limit]]
        cut = len(paths) > limit
        token = pack_page_token("list", entries[-1]["path"]) if cut else None
        return ListResult(path=self.path, entries=entries, truncated=cut, next_cursor=token)

    def members(self) -> Iterator[Member]:
        """For a zip. What can be refused is refused before the first is taken."""
        paths = [path for path in self._below() if is_zipped(self._manifest[path].state.kind, self._scope)]
        if self._kept.missing({digest for path in paths if (digest := self._manifest[path].state.digest)}):
            raise DamagedContentError
        return map(self._member, paths)

    def _member(self, path: str) -> Member:
        kind, digest, size, mode, _ = self._manifest[path].state
        full_mode = _TYPES[kind] if mode is None else stat.S_IFMT(_TYPES[kind]) | mode
        return Member(
            path, full_mode, self.modified_ms(path) / 1000, size, self._kept.read(digest) if digest else ()
        )

    def _below(self) -> list[str]:
        if self.state.kind != "directory":
            raise CarrelError("not_a_directory", f"{quoted(self.path)} was not a folder.", "Name a folder.")
        inside = (path for path in self._manifest if self.path == "." or is_within(path, self.path))
        return sorted(path for path in inside if path != self.path)

    def _entry(self, path: str) -> ListEntry:
        state = self._manifest[path].state
        return ListEntry(
            path=path, type=state.kind, size=state.size, modified_at=rfc3339(self.modified_ms(path))
        )
