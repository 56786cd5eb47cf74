"""Turning folders that others are changing into a backup's members, for `backup_members.py`.

A `TreeCopy` goes over its folders more than once, and each pass sends what differs from the one before. `stream`
is a pass at the pace of whoever reads the backup. `freeze` is one that waits for nobody, so it can run under a
lock: it only opens the files that differ. Carrel replaces a file or appends to it, and neither alters the bytes
that an open file had.

No link is followed, and only regular files are opened.
"""

import errno
import os
import stat
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Set
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import xxhash

from carrel import disk
from carrel.container import Member, json_member
from carrel.container.members import CHUNK, MemberType
from carrel.errors import CarrelError
from carrel.file_cache import fingerprint, settled
from carrel.jail import Entry, OpenFile, kind_of, walk
from carrel.maintenance.backups.layout import DATA, WITHDRAWN, Fault, SkippedPath

MOST_OPEN_FILES = 128  # macOS allows a process 256
_TORN = "Another program kept writing it, so its copy may be torn."
_REPLACED = (
    errno.ELOOP,
    errno.ENOTDIR,
    errno.ENXIO,
    errno.ESTALE,
)  # from opening what was listed as another thing


class Place(NamedTuple):
    """A folder or a file on this machine, and the path that it gets in the data directory."""

    source: Path
    path: str
    follows_link: bool = True
    """Whether `source` itself may be a link to a folder, as on another disk."""


@dataclass(slots=True)
class _Sent:
    """What the backup holds under one path."""

    is_folder: bool
    size: int
    fingerprint: tuple[int, ...] | None
    """None if the copy may differ from the file in a way that its status would not show."""


class _File(NamedTuple):
    """A file that is to be sent. Whoever is given it closes it."""

    path: str
    opened: OpenFile
    sent: _Sent

    def member(self, chunks: Iterable[bytes]) -> Member:
        status = self.opened.stat
        mode = stat.S_IMODE(status.st_mode)
        return Member(DATA + self.path, "file", status.st_size, chunks, mode, status.st_mtime_ns)


class TreeCopy:
    """The copy of one workspace, or of the rest of the data directory. Its attributes tell of the last pass."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self.links: list[Member] = []
        """No pass sends these. They come after all else, so that no path in the backup ever leads through one."""
        self.skipped: list[SkippedPath] = []
        self.failed: list[Fault] = []
        self.is_torn = False
        self._sent: dict[str, _Sent] = {}

    def file_sizes(self) -> list[int]:
        return [sent.size for sent in self._sent.values() if not sent.is_folder]

    def stream(self, places: list[Place]) -> Iterator[Member]:
        """Send what differs. A file that changes meanwhile is sent as it comes, and the next pass sees to it."""
        listed = None
        if self._sent:
            listed = {path for place in places for path, _ in self._entries(place, lambda path: True)}
            yield from self._withdraw_all_but(listed)
        seen: dict[str, _Sent] = {}
        for item in self._differences(places, seen, listed):
            if isinstance(item, _File):
                with item.opened:
                    yield item.member(_content(item))
            else:
                yield item
        yield from self._withdraw_all_but(seen.keys())
        self._sent = seen

    def freeze(self, places: list[Place], held: ExitStack, *, may_give_up: bool) -> list[Member] | None:
        """What differs now, in a form that can be sent later, until `held` is closed.

        If too many files differ to keep them open, it gives up and returns None. If it may not, it copies the rest.
        """
        members = []
        open_files = 0
        overflow = None
        seen: dict[str, _Sent] = {}
        for item in held.enter_context(closing(self._differences(places, seen))):
            if not isinstance(item, _File):
                members.append(item)
            elif open_files < MOST_OPEN_FILES:
                open_files += 1
                held.enter_context(item.opened)
                members.append(item.member(self._checked_content(item)))
            elif may_give_up:
                item.opened.close()
                return None
            else:
                overflow = overflow or held.enter_context(tempfile.TemporaryFile(dir=self._scratch))  # noqa: SIM115
                start = overflow.tell()
                with item.opened:
                    overflow.writelines(self._checked_content(item))
                overflow.flush()
                members.append(item.member(disk.read_chunks(overflow.fileno(), start, overflow.tell())))
        withdrawals = self._withdraw_all_but(seen.keys())
        self._sent = seen
        return withdrawals + members

    def _withdraw_all_but(self, paths: Set[str]) -> list[Member]:
        """Send this before any new path: where the backup is restored, `a.txt` may be the same name as `A.txt`."""
        gone = sorted(self._sent.keys() - paths)
        for path in gone:
            del self._sent[path]
        return [_withdrawal(gone)] if gone else []

    def _checked_content(self, file: _File) -> Iterator[bytes]:
        """A file's content. It counts as torn if another program altered those bytes while they were read."""
        before = file.opened.stat
        digest = xxhash.xxh3_128()
        reason = None
        errors: list[OSError] = []
        for chunk in _content(file, errors):
            digest.update(chunk)
            yield chunk
        after = os.fstat(file.opened.fd)
        if errors:
            reason = f"{errors[0].strerror}. Its copy has zeros in place of what could not be read."
        elif after.st_size < before.st_size:
            reason = _TORN
        elif after.st_mtime_ns != before.st_mtime_ns:
            only_grew = after.st_size > before.st_size and _digest_of(file) == digest.digest()
            reason = None if only_grew else _TORN
        if reason:
            file.sent.fingerprint = None
            self.is_torn = True
            self.failed.append(Fault(path=file.path, reason=reason, lacks_data=bool(errors)))

    def _differences(
        self, places: list[Place], seen: dict[str, _Sent], only: Set[str] | None = None
    ) -> Generator[Member | _File, None, None]:
        """What is new or has changed. All that it comes across goes into `seen`."""
        self.links = []
        self.skipped = []
        self.failed = []
        self.is_torn = False
        for place in places:
            for path, entry in self._entries(place, lambda path: path in seen and seen[path].is_folder):
                if only is not None and path not in only:
                    continue
                try:
                    item = self._look_at(path, entry, seen)
                except (OSError, CarrelError) as error:
                    self._fail(path, error)
                    continue
                if item is None:
                    continue
                earlier = self._sent.get(path)
                if earlier and not (earlier.is_folder and seen[path].is_folder):
                    yield _withdrawal([path])
                yield item

    def _look_at(self, path: str, entry: Entry, seen: dict[str, _Sent]) -> Member | _File | None:
        """Note an entry, and return it if it has to be sent now."""
        if entry.kind == "other":
            self.skipped.append(SkippedPath(path=path, reason="It is a pipe, socket or device."))
            return None
        if entry.kind == "symlink":
            self.links.append(_without_content(path, "symlink", entry.lstat(), entry.read_link()))
            return None
        earlier = self._sent.get(path)
        if earlier and earlier.fingerprint == fingerprint(entry.lstat()):
            seen[path] = earlier
            return None
        if entry.kind == "directory":
            status = entry.lstat()
            if kind_of(status) != "directory":  # or the next pass would take this file for sent
                raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
            seen[path] = _as_sent(status, is_folder=True)
            return _without_content(path, "directory", status)
        opened = entry.open_file()
        sent = seen[path] = _as_sent(opened.stat, is_folder=False)
        return _File(path, opened, sent)

    def _entries(self, place: Place, may_enter: Callable[[str], bool]) -> Iterator[tuple[str, Entry]]:
        """Walk a place, starting with itself."""
        prefix = f"{place.path}/"

        def enter(inner: str) -> bool:
            return may_enter(prefix + inner)

        def on_error(inner: str, error: OSError) -> None:
            self._fail(prefix + inner, error)

        source = place.source
        try:
            if not place.follows_link and (kind := kind_of(source.lstat())) != "directory":
                with disk.open_folder(source.parent) as parent:
                    yield place.path, Entry(parent, source.name, source.name, kind)
                return
            with disk.open_folder(source) as fd:
                top = Entry(fd, ".", ".", "directory")
                yield place.path, top
                if may_enter(place.path):
                    for entry in walk(top, enter=enter, on_error=on_error):
                        yield prefix + entry.path, entry
        except OSError as error:
            self._fail(place.path, error)

    def _fail(self, path: str, error: OSError | CarrelError) -> None:
        if isinstance(error, FileNotFoundError):  # another program deleted it meanwhile
            return
        if isinstance(error, OSError) and error.errno not in _REPLACED:
            self.failed.append(Fault(path=path, reason=f"{error.strerror}.", lacks_data=True))
            return
        self.is_torn = True
        self.failed.append(
            Fault(path=path, reason="It was replaced whenever it was opened.", lacks_data=True)
        )


def _as_sent(status: os.stat_result, *, is_folder: bool) -> _Sent:
    return _Sent(is_folder, status.st_size, fingerprint(status) if settled(status) else None)


def _without_content(path: str, member_type: MemberType, status: os.stat_result, target: str = "") -> Member:
    mode = stat.S_IMODE(status.st_mode)
    return Member(DATA + path, member_type, mode=mode, mtime_ns=status.st_mtime_ns, target=target)


def _withdrawal(paths: list[str]) -> Member:
    name = xxhash.xxh3_64_hexdigest(os.fsencode("\0".join(paths)))
    return json_member(f"{WITHDRAWN}{name}.json", paths)


def _content(file: _File, errors: list[OSError] | None = None) -> Iterator[bytes]:
    """As many bytes as the file had when it was opened, since its header says so. Zeros stand for missing ones."""
    size = file.opened.stat.st_size
    done = 0
    try:
        while done < size and (chunk := os.pread(file.opened.fd, min(CHUNK, size - done), done)):
            done += len(chunk)
            yield chunk
    except OSError as error:
        if errors is not None:
            errors.append(error)
    for start in range(done, size, CHUNK):
        file.sent.fingerprint = None
        yield bytes(min(CHUNK, size - start))


def _digest_of(file: _File) -> bytes:
    digest = xxhash.xxh3_128()
    for chunk in _content(file):
        digest.update(chunk)
    return digest.digest()
