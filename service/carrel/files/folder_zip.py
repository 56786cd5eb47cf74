"""A folder as a zip, made while it is sent."""

import errno
import itertools
import os
import posixpath
import stat
import time
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from carrel import disk
from carrel.errors import CarrelError
from carrel.jail import Entry, Kind, Scope, walk
from carrel.text.encodings import replace_surrogates

_FIRST_DAY, _LAST_DAY = 315_619_200, 4_102_444_800  # a zip's dates run from 1980
_SAMPLE = 16 << 10
_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


class _Spool:
    """Where the zip is written. It cannot seek, so zipfile puts each size after its data."""

    def __init__(self) -> None:
        self.buffer = bytearray()

    def write(self, data: bytes) -> int:
        self.buffer += data
        return len(data)

    def take(self) -> bytes:
        data, self.buffer = bytes(self.buffer), bytearray()
        return data

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass


class Member(NamedTuple):
    path: str
    mode: int
    """With the bits for its type."""
    modified: float
    size: int = 0
    content: Iterable[bytes] = ()


def zip_of(members: Iterable[Member], top: str) -> Iterator[bytes]:
    """What lies in the folder `top`. A link is stored as a link if it points inside the zip, and else left out."""
    spool, skip = _Spool(), 0 if top == "." else len(top) + 1
    with zipfile.ZipFile(spool, "w") as archive:
        for member in members:
            for _ in _add(archive, member, replace_surrogates(member.path[skip:])):
                if len(spool.buffer) >= disk.CHUNK:
                    yield spool.take()
    yield spool.take()


def is_zipped(kind: Kind | None, scope: Scope) -> bool:
    """Pipes and devices are left out. So are links if anything is hidden, since their text may name it."""
    return kind != "other" and not (kind == "symlink" and scope.hides)


def members_of(top: Entry) -> Iterator[Member]:
    """A folder as it is now."""
    for entry in walk(top, on_error=lambda path, error: _unless_gone(error)):
        try:
            if entry.kind == "file":
                with entry.open_file() as file:
                    size = file.stat.st_size
                    yield Member(
                        entry.path,
                        file.stat.st_mode,
                        file.stat.st_mtime,
                        size,
                        disk.read_chunks(file.fd, 0, size),
                    )
            elif is_zipped(entry.kind, top.scope):
                status = entry.lstat()
                target = [os.fsencode(entry.read_link())] if entry.kind == "symlink" else []
                yield Member(entry.path, status.st_mode, status.st_mtime, content=target)
        except CarrelError:  # no longer a file
            continue
        except OSError as error:
            _unless_gone(error)


def _add(archive: zipfile.ZipFile, member: Member, name: str) -> Iterator[None]:
    """Write one member, pausing after each piece."""
    is_folder = stat.S_ISDIR(member.mode)
    info = zipfile.ZipInfo(
        name + "/" * is_folder, time.localtime(min(max(member.modified, _FIRST_DAY), _LAST_DAY))[:6]
    )
    info.external_attr = (stat.S_IFMT(member.mode) | member.mode & 0o777) << 16
    pieces = iter(member.content)
    first = next(pieces, b"")
    if stat.S_ISREG(member.mode):
        info.file_size, info.compress_type = member.size, zipfile.ZIP_DEFLATED
        # Level 0 for what is compressed already. The attribute is public only from Python 3.13.
        info._compresslevel = int(_compresses(first[:_SAMPLE]))  # type: ignore[attr-defined]
        with archive.open(info, "w") as file:
            for piece in itertools.chain([first], pieces):
                file.write(piece)
                yield
    elif is_folder or _stays_inside(name, os.fsdecode(first)):
        archive.writestr(info, first)
    yield


def _stays_inside(link: str, target: str) -> bool:
    return posixpath.normpath(posixpath.join(posixpath.dirname(link), target)).split("/")[0] not in ("", "..")


def _compresses(sample: bytes) -> bool:
    return len(sample) < _SAMPLE or len(zlib.compress(sample, 1)) < 0.9 * len(sample)


def _unless_gone(error: OSError) -> None:
    """A file that was deleted meanwhile is left out. One that cannot be read breaks the download off."""
    if error.errno not in _GONE:
        raise error
