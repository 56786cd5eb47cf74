"""The files of a fork: a copy of a workspace as it is now, or as it was at a checkpoint.

`cases/forks.py` and `cases/case_copy.py` call this. It decides what is copied, checks the quota, and describes the
result in a manifest. The writing and syncing are done by `tree_copy.py`.
"""

import os
import stat
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import NamedTuple

from carrel import disk, disk_reserve
from carrel.change.content_reader import ContentReader, DamagedContentError
from carrel.change.quota import Usage, count_usage
from carrel.db.own_limits import limits_of
from carrel.errors import CarrelError, quoted
from carrel.file_cache import fingerprint, settled
from carrel.files import manifests
from carrel.files.folder_cache import fresh_folder
from carrel.files.manifests import WHY_UNREAD, Manifest, ManifestItem
from carrel.files.states import ExaminedEntry, State, examine_at, file_state, folder_state
from carrel.files.versions import HASHED_UP_TO, content_digest, large_version
from carrel.jail import NOTES, Entry, Jail, OpenFile, path_syntax, walk
from carrel.results.files import Skipped
from carrel.workspaces.access import Workspace
from carrel.workspaces.tree_copy import ROOT, TreeWriter

_MAX_ROUNDS = 5  # of copying again what other programs have changed
_MAX_PATHS_IN_ERROR = 100
_MAX_PATHS_IN_DETAIL = 3
_DEFAULT_FILE_MODE = 0o644  # where a checkpoint has none
_DEFAULT_FOLDER_MODE = 0o755
_UNREADABLE = "Carrel may not read it."
_SPECIAL = "It is a pipe, socket or device."


class _Written(NamedTuple):
    """A file, link or folder of the copy."""

    state: State
    status: os.stat_result


class ForkCopy(ExitStack):
    """The copy of one workspace's files, in a folder that nobody else sees yet. Use it in a `with`.

    Call `copy_present_files` or `copy_checkpoint` under the source's lock, and then `finish`, which needs no lock.
    """

    def __init__(self, source: Workspace, draft: str, final_root: str | None) -> None:
        """The copy is made in the folder `draft`, which the caller will rename to `final_root`, if that is known."""
        super().__init__()
        self._source = source
        self._final_root = final_root
        self._jail = self.enter_context(Jail(source.root, source.store.settings))
        self._writer = self.enter_context(TreeWriter(draft, sync_each=False))
        self._log = source.log()
        self._written: dict[str, _Written] = {}
        self._originals: Manifest = {}
        """Each path of the source, as it was when it was copied."""
        self._skip_reasons: dict[str, str] = {}

    @property
    def skipped(self) -> list[Skipped]:
        """What the source has and the copy has not."""
        return [Skipped(path=path, reason=reason) for path, reason in sorted(self._skip_reasons.items())]

    def copy_present_files(self) -> None:
        """Copy the workspace as it is.

        The lock does not stop other programs. So what they change is copied again, until a scan finds no change.
        The copy and the scans must go by the same listings, or they would differ in every round.
        """
        self._require_room(count_usage(self._jail))
        with self._jail.locate_exactly(".") as top:
            for entry in walk(top, on_error=self._skip, read=fresh_folder):
                self._copy_entry(entry)
        for _ in range(_MAX_ROUNDS):
            changed = self._changed_since_copied()
            if not changed:
                return
            self._copy_again(changed)
        # A log that is being written never comes to rest, and any start of it is a version that it had.
        still_changing = [path for path in self._changed_since_copied() if not self._has_only_grown(path)]
        if still_changing:
            raise CarrelError(
                "version_conflict",
                f"Another program keeps changing {_name_a_few(still_changing)}. No copy was made.",
                "Try again when it has finished. A fork can also start from a checkpoint.",
                paths=still_changing[:_MAX_PATHS_IN_ERROR],
            )

    def copy_checkpoint(self, checkpoint: Manifest) -> None:
        """Copy the workspace as it was at a checkpoint.

        A file that has not changed since is copied from disk, which is cheaper than putting it together from history.
        """
        self._require_room(
            Usage.of([item.state for item in checkpoint.values() if item.state.kind != "other"])
        )
        history = ContentReader(self._source.store, self._source.id)
        lost = []
        for path, item in sorted(checkpoint.items()):
            digest = item.state.digest or ""
            try:
                if item.state.kind == "other":
                    self._skip_reasons[path] = WHY_UNREAD
                elif item.state.kind == "directory":
                    self._make_folder(path, item.state)
                elif item.state.kind == "symlink":
                    target = b"".join(history.read(digest))
                    self._make_link(path, os.fsdecode(target))
                else:
                    is_copied = self._copy_if_unchanged(path, item)
                    if not is_copied:
                        self._write_file(path, item, history.read(digest))
            except DamagedContentError:
                lost.append(path)
        if lost:
            raise CarrelError(
                "not_found",
                f"History no longer holds {_name_a_few(lost)} as at that checkpoint. No fork was made.",
                "Fork from another checkpoint, or from the files as they are.",
                paths=lost[:_MAX_PATHS_IN_ERROR],
            )

    def finish(self) -> Manifest:
        """Make the copy durable, and return the manifest of what it holds."""
        if NOTES not in self._written:
            root_mode = stat.S_IMODE(os.stat(self._writer.root_fd).st_mode)
            with suppress(FileExistsError):
                self._make_folder(NOTES, State("directory", mode=root_mode))
        self._require_room(Usage.of([written.state for written in self._written.values()]), is_written=True)
        self._writer.finish(self._finish_folder)
        now = time.time_ns()
        return {path: _item_of(state, status, now) for path, (state, status) in self._written.items()}

    def _require_room(self, usage: Usage, *, is_written: bool = False) -> None:
        """Refuse a copy that would be past the quota, or would leave the disk without its reserve."""
        store = self._source.store
        settings = limits_of(store.db, self._source.id).applied_to(store.settings)  # the copy inherits them
        if refusal := Usage().refusal(settings, usage):
            raise refusal
        disk_reserve.require_room(self._writer.root_fd, 0 if is_written else usage.size)

    def _copy_entry(self, entry: Entry) -> None:
        """Copy one entry of the source, and note what it was. A folder is made empty."""
        now = time.time_ns()
        try:
            if entry.kind == "file":
                with entry.open_file() as file:
                    digest = self._copy_file(entry.path, file, self._recorded_digest(entry.path, file))
                original = _item_of(file_state(file.stat, digest), file.stat, now)
            else:
                found = ExaminedEntry(entry, None)
                if found.state.kind == "directory":
                    self._make_folder(entry.path, found.state)
                elif found.state.kind == "symlink":
                    self._make_link(entry.path, os.fsdecode(found.read()))
                else:
                    self._skip_reasons[entry.path] = _SPECIAL
                    return
                original = _item_of(found.state, found.status, now)
        except CarrelError:  # it has just changed its kind, which the next scan shows
            return
        except OSError as error:
            self._skip(entry.path, error)
        else:
            self._originals[entry.path] = original

    def _skip(self, path: str, error: OSError) -> None:
        """Leave out a path that has gone or may not be read. Any other error is raised."""
        manifests.raise_unless_out_of_reach(error)
        if isinstance(error, PermissionError):
            self._skip_reasons[path] = _UNREADABLE

    def _changed_since_copied(self) -> list[str]:
        """Scan the source for the paths that are no longer as they were copied."""
        present = manifests.manifest_from_survey(self._jail, manifests.survey(self._jail), self._originals)
        return manifests.differing(manifests.states(self._originals), manifests.states(present))

    def _copy_again(self, paths: list[str]) -> None:
        """Replace the copies of these paths.

        What a folder held goes with it. If that is still in the source, the next scan finds it missing.
        """
        for path in reversed(paths):
            self._remove(path)
        for path in paths:
            with self._jail.locate_if_possible(path) as location:
                if location and location.kind:
                    self._copy_entry(location)

    def _remove(self, path: str) -> None:
        """Delete a path of the copy, and forget it and all that it held."""
        self._writer.remove(path)
        removed = [path]
        if path in self._written and self._written[path].state.kind == "directory":
            removed += [inner for inner in self._written if inner.startswith(path + "/")]
        for removed_path in removed:
            self._written.pop(removed_path, None)
            self._originals.pop(removed_path, None)
            self._skip_reasons.pop(removed_path, None)

    def _has_only_grown(self, path: str) -> bool:
        """Whether the source's file is longer than its copy, and still starts with it."""
        copied = self._originals.get(path)
        with examine_at(self._jail, path) as found:
            if not (copied and found and found.file and found.size > copied.state.size):
                return False
            start = disk.read_chunks(found.file.fd, 0, copied.state.size)
            return content_digest(start) == copied.state.digest

    def _recorded_digest(self, path: str, file: OpenFile) -> str | None:
        """A large file's digest, if history has it. Reading the file would cost what a cheap copy saves."""
        if file.stat.st_size <= HASHED_UP_TO:
            return None
        known = self._log.believed(path, None)
        if known and known.version == large_version(file.stat):
            return known.digest
        return None

    def _copy_if_unchanged(self, path: str, item: ManifestItem) -> bool:
        """Copy the source's file if it is still as the checkpoint has it. Returns whether it was copied."""
        with ExitStack() as stack:
            try:
                parent = stack.enter_context(self._jail.parent_of(path))
                if not item.settled or fingerprint(os.lstat(parent.name, dir_fd=parent.folder)) != item.mark:
                    return False
                file = stack.enter_context(Entry(parent.folder, parent.name, path, "file").open_file())
            except (CarrelError, OSError):
                return False
            self._copy_file(path, file, item.state.digest)
            if fingerprint(os.fstat(file.fd)) == item.mark:
                return True
        self._remove(path)  # it changed during the copy
        return False

    def _copy_file(self, path: str, file: OpenFile, digest: str | None) -> str:
        """Copy a file and return its digest, which is read from the copy unless it is given."""
        size = file.stat.st_size
        with self._writer.copy_file(path, file.fd, size) as fd:
            digest = digest or content_digest(disk.read_chunks(fd, 0, size))
            self._finish_file(path, fd, digest, file.stat.st_mode, file.stat.st_mtime_ns)
        return digest

    def _write_file(self, path: str, item: ManifestItem, content: Iterable[bytes]) -> None:
        """Write a checkpoint's file from the content that history has kept."""
        mode = _DEFAULT_FILE_MODE if item.state.mode is None else item.state.mode
        with self._writer.new_file(path) as fd:
            for piece in content:
                disk.write_all(fd, piece)
            self._finish_file(path, fd, item.state.digest or "", mode, manifests.modified_ns(item))

    def _finish_file(self, path: str, fd: int, digest: str, mode: int, modified_ns: int | None) -> None:
        os.fchmod(fd, mode & 0o777)
        if modified_ns is not None:
            os.utime(fd, ns=(modified_ns, modified_ns))
        status = os.fstat(fd)
        self._written[path] = _Written(file_state(status, digest), status)

    def _make_folder(self, path: str, state: State) -> None:
        self._writer.make_folder(path, 0o700)
        if state.mode is None:
            state = state._replace(mode=_DEFAULT_FOLDER_MODE)
        folder, name = self._writer.locate(path)
        self._written[path] = _Written(state, os.lstat(name, dir_fd=folder))

    def _finish_folder(self, path: str, fd: int) -> None:
        if path != ROOT:
            os.fchmod(fd, self._written[path].state.mode or 0)
            status = os.fstat(fd)
            self._written[path] = _Written(folder_state(status), status)

    def _make_link(self, path: str, target: str) -> None:
        self._writer.make_link(path, self._target_in_fork(path, target))
        folder, name = self._writer.locate(path)
        link = ExaminedEntry(Entry(folder, name, path, "symlink"), None)
        self._written[path] = _Written(link.state, link.status)

    def _target_in_fork(self, path: str, target: str) -> str:
        """Point a link that names the source by its absolute path at the fork instead.

        Otherwise a program in the fork could write through it to the source.
        """
        if target.startswith("/"):
            for root in (self._source.root, os.path.realpath(self._source.root)):
                inside = path_syntax.below(root, target)
                if inside is None:
                    continue
                if self._final_root is None:
                    return os.path.relpath(inside or "/", os.path.dirname("/" + path))
                return os.path.join(self._final_root, inside.lstrip("/"))
        return target


def _item_of(state: State, status: os.stat_result, now_ns: int) -> ManifestItem:
    """What a manifest holds for a file, link or folder."""
    if state.kind == "directory":
        return ManifestItem(state, (status.st_mode,))
    return ManifestItem(state, fingerprint(status), settled(status, now_ns))


def _name_a_few(paths: list[str]) -> str:
    named = ", ".join(map(quoted, paths[:_MAX_PATHS_IN_DETAIL]))
    others = len(paths) - _MAX_PATHS_IN_DETAIL
    return f"{named} and {others} more" if others > 0 else named
