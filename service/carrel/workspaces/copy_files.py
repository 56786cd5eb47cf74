"""Copying a workspace's files into a new folder that nobody else sees yet."""

import os
import stat
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress

from carrel import disk, disk_reserve
from carrel.change.content_reader import ContentReader, DamagedContentError
from carrel.change.quota import Usage, count_usage
from carrel.errors import CarrelError, quoted
from carrel.file_cache import fingerprint, settled
from carrel.files import manifests
from carrel.files.manifests import Item, Manifest
from carrel.files.states import Found, State, examine_at, file_state, folder_state
from carrel.files.versions import HASHED_UP_TO, content_digest, large_version
from carrel.jail import NOTES, Entry, Jail, OpenFile, path_syntax, walk
from carrel.results.files import Skipped
from carrel.workspaces.access import Workspace

_ROUNDS = 5
_MOST_NAMED = 100
_UNREADABLE = "Carrel may not read it."
_SPECIAL = "It is a pipe, socket or device."


class Copy(ExitStack):
    """Use it in a `with`: `as_it_is` or `as_it_was`, under the source's lock, and then `finish`."""

    def __init__(self, source: Workspace, draft: str, root: str) -> None:
        """It is made in `draft`, and will lie at `root`."""
        super().__init__()
        self._source, self._root = source, root
        self._jail = self.enter_context(Jail(source.root, source.store.settings))
        self._target = self.enter_context(Jail(draft, source.store.settings))
        self._log = source.log()
        self._last_folder = self.enter_context(ExitStack())
        self._parent: tuple[str, int] | None = None
        self._made: dict[str, tuple[State, os.stat_result]] = {}
        self._seen: Manifest = {}
        self._skipped: dict[str, str] = {}

    @property
    def skipped(self) -> list[Skipped]:
        return [Skipped(path=path, reason=reason) for path, reason in sorted(self._skipped.items())]

    def as_it_is(self) -> None:
        """The lock does not stop other programs. So copy what they changed again, until a look finds no change."""
        self._admit(count_usage(self._jail))
        with self._jail.locate_exactly(".") as top:
            for entry in walk(top, on_error=self._skip):
                self._copy(entry)
        for _ in range(_ROUNDS):
            now = manifests.take_stock(self._jail, manifests.survey(self._jail), self._seen)
            changed = manifests.differing(manifests.states(self._seen), manifests.states(now))
            if not changed:
                return
            self._copy_again(changed)
        # A log that is being written never comes to rest, and any start of it is a version that it had.
        now = manifests.take_stock(self._jail, manifests.survey(self._jail), self._seen)
        changed = manifests.differing(manifests.states(self._seen), manifests.states(now))
        if restless := [path for path in changed if not self._has_only_grown(path)]:
            raise CarrelError(
                "version_conflict",
                f"Another program keeps changing {_some(restless)}. No fork was made.",
                "Try again when it has finished, or fork from a checkpoint.",
                paths=restless[:_MOST_NAMED],
            )

    def as_it_was(self, then: Manifest) -> None:
        """A file that has not changed since is copied, which is cheaper than putting it together from history."""
        self._admit(Usage.of([item.state for item in then.values() if item.state.kind != "other"]))
        kept, lost = ContentReader(self._source.store, self._source.id), []
        for path, item in sorted(then.items()):
            try:
                if item.state.kind == "other":
                    self._skipped[path] = "Carrel could not read it when the checkpoint was taken."
                elif item.state.kind == "directory":
                    self._make_folder(path, item.state)
                elif item.state.kind == "symlink":
                    self._make_link(path, os.fsdecode(b"".join(kept.read(item.state.digest or ""))))
                elif not self._copy_if_unchanged(path, item):
                    self._write(path, item, kept.read(item.state.digest or ""))
            except DamagedContentError:
                lost.append(path)
        if lost:
            raise CarrelError(
                "not_found",
                f"History no longer holds {_some(lost)} as at that checkpoint. No fork was made.",
                "Fork from another checkpoint, or from the files as they are.",
                paths=lost[:_MOST_NAMED],
            )

    def finish(self) -> Manifest:
        """Make it durable. Returns what it holds."""
        if NOTES not in self._made:
            with suppress(FileExistsError):
                self._make_folder(
                    NOTES, State("directory", mode=stat.S_IMODE(os.stat(self._target.fd).st_mode))
                )
        self._admit(Usage.of([state for state, _ in self._made.values()]), is_written=True)
        folders: Manifest = {}
        for path in sorted(
            (path for path in self._made if self._made[path][0].kind == "directory"), reverse=True
        ):
            with self._target.folder_at(path) as at:  # last, since a folder's mode may forbid filling it
                os.fchmod(at.folder, self._made[path][0].mode or 0)
                status = os.fstat(at.folder)
                disk.sync_later(at.folder)
            folders[path] = Item(folder_state(status), (status.st_mode,))
        disk.sync_all(self._target.fd)
        now = time.time_ns()
        return {
            path: folders.get(path) or Item(state, fingerprint(status), settled(status, now))
            for path, (state, status) in self._made.items()
        }

    def _admit(self, usage: Usage, *, is_written: bool = False) -> None:
        if refusal := Usage().refusal(self._source.store.settings, usage):
            raise refusal
        disk_reserve.require_room(self._target.fd, 0 if is_written else usage.size)

    def _copy(self, entry: Entry) -> None:
        now = time.time_ns()
        try:
            if entry.kind == "file":
                with entry.open_file() as file:
                    digest = self._copy_file(entry.path, file, self._recorded_digest(entry.path, file))
                item = Item(file_state(file.stat, digest), fingerprint(file.stat), settled(file.stat, now))
            else:
                found = Found(entry, None)
                if found.state.kind == "directory":
                    self._make_folder(entry.path, found.state)
                    item = Item(found.state, (found.status.st_mode,))
                elif found.state.kind == "symlink":
                    self._make_link(entry.path, os.fsdecode(found.read()))
                    item = Item(found.state, fingerprint(found.status), settled(found.status, now))
                else:
                    self._skipped[entry.path] = _SPECIAL
                    return
        except CarrelError:  # it has just changed its kind, which the next look shows
            return
        except OSError as error:
            self._skip(entry.path, error)
        else:
            self._seen[entry.path] = item

    def _skip(self, path: str, error: OSError) -> None:
        manifests.unless_out_of_reach(error)
        if isinstance(error, PermissionError):
            self._skipped[path] = _UNREADABLE

    def _copy_again(self, paths: list[str]) -> None:
        """What a folder held goes with it. If that is still in the source, the next look finds it missing."""
        for path in reversed(paths):
            self._remove(path)
        for path in paths:
            with self._jail.locate_if_possible(path) as location:
                if location and location.kind:
                    self._copy(location)

    def _remove(self, path: str) -> None:
        self._parent = None
        with suppress(FileNotFoundError), self._target.parent_of(path) as at:
            disk.remove_tree(at.folder, at.name)
        is_folder = path in self._made and self._made[path][0].kind == "directory"
        inside = [each for each in self._made if each.startswith(path + "/")] if is_folder else []
        for each in (path, *inside):
            for known in (self._made, self._seen, self._skipped):
                known.pop(each, None)

    def _has_only_grown(self, path: str) -> bool:
        copied = self._seen.get(path)
        with examine_at(self._jail, path) as found:
            if not (copied and found and found.file and found.size > copied.state.size):
                return False
            return (
                content_digest(disk.read_chunks(found.file.fd, 0, copied.state.size)) == copied.state.digest
            )

    def _recorded_digest(self, path: str, file: OpenFile) -> str | None:
        """Reading a large file would cost what the filesystem's cheap copy saves."""
        if file.stat.st_size <= HASHED_UP_TO:
            return None
        known = self._log.believed(path, None)
        return known.digest if known and known.version == large_version(file.stat) else None

    def _copy_if_unchanged(self, path: str, item: Item) -> bool:
        with ExitStack() as stack:
            try:
                at = stack.enter_context(self._jail.parent_of(path))
                if not item.settled or fingerprint(os.lstat(at.name, dir_fd=at.folder)) != item.mark:
                    return False
                file = stack.enter_context(Entry(at.folder, at.name, path, "file").open_file())
            except (CarrelError, OSError):
                return False
            self._copy_file(path, file, item.state.digest)
            if fingerprint(os.fstat(file.fd)) == item.mark:
                return True
        self._remove(path)
        return False

    def _copy_file(self, path: str, file: OpenFile, digest: str | None) -> str:
        fd = disk.copy_file(file.fd, file.stat.st_size, *self._place_of(path))
        try:
            digest = digest or content_digest(disk.read_chunks(fd, 0, file.stat.st_size))
            self._end_file(path, fd, digest, file.stat.st_mode, file.stat.st_mtime_ns)
        finally:
            os.close(fd)
        return digest

    def _write(self, path: str, item: Item, content: Iterable[bytes]) -> None:
        fd = disk.new_file(*self._place_of(path))
        try:
            for piece in content:
                disk.write_all(fd, piece)
            mode = 0o644 if item.state.mode is None else item.state.mode
            self._end_file(path, fd, item.state.digest or "", mode, manifests.modified_ns(item))
        finally:
            os.close(fd)

    def _end_file(self, path: str, fd: int, digest: str, mode: int, modified_ns: int | None) -> None:
        os.fchmod(fd, mode & 0o777)
        if modified_ns is not None:
            os.utime(fd, ns=(modified_ns, modified_ns))
        disk.sync_later(fd)
        status = os.fstat(fd)
        self._made[path] = file_state(status, digest), status

    def _make_folder(self, path: str, state: State) -> None:
        folder, name = self._place_of(path)
        os.mkdir(name, 0o700, dir_fd=folder)
        state = state._replace(mode=0o755) if state.mode is None else state
        self._made[path] = state, os.lstat(name, dir_fd=folder)

    def _make_link(self, path: str, target: str) -> None:
        """One that names the source by its absolute path would let a program write through to it."""
        for root in (self._source.root, os.path.realpath(self._source.root)):
            if target.startswith("/") and (inside := path_syntax.below(root, target)) is not None:
                target = os.path.join(self._root, inside.lstrip("/"))
                break
        folder, name = self._place_of(path)
        os.symlink(target, name, dir_fd=folder)
        link = Found(Entry(folder, name, path, "symlink"), None)
        self._made[path] = link.state, link.status

    def _place_of(self, path: str) -> tuple[int, str]:
        """The last folder stays open, since most paths follow a neighbour."""
        parent, _, name = path.rpartition("/")
        if self._parent is None or self._parent[0] != parent:
            self._parent = None
            self._last_folder.close()
            self._parent = parent, self._last_folder.enter_context(self._target.folder_at(parent)).folder
        return self._parent[1], name


def _some(paths: list[str]) -> str:
    named = ", ".join(map(quoted, paths[:3]))
    return f"{named} and {len(paths) - 3} more" if len(paths) > 3 else named
