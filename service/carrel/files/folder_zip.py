"""Downloading a folder as a zip, which is made while it is sent and so takes no room on the server.

`members_of` lists a folder's content, and `zip_of` turns such a list into the zip's bytes.
"""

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

from carrel import audit, disk
from carrel.errors import CarrelError
from carrel.jail import Entry, Kind, Scope, walk
from carrel.text.encodings import replace_surrogates

_EARLIEST_TIME = 315_619_200  # 2 January 1980: a zip has no earlier dates
_LATEST_TIME = 4_102_444_800  # the year 2100
_SAMPLE_BYTES = 16 << 10
_MOST_NAMED_BYTES = 60_000  # a zip's comment ends at 64 KiB
_LEFT_OUT = "These links, pipes or devices were left out of this zip:"
_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


class _Spool:
    """Where the zip is written. It cannot seek, so zipfile puts each size after its data."""

    def __init__(self) -> None:
        self.buffer = bytearray()

    def write(self, data: bytes) -> int:
        self.buffer += data
        return len(data)

    def take(self) -> bytes:
        data = bytes(self.buffer)
        self.buffer = bytearray()
        return data

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass


class ZipMember(NamedTuple):
    """A file, folder or link that is to go into a zip."""

    path: str
    mode: int
    """With the bits for its type."""
    modified: float
    size: int = 0
    content: Iterable[bytes] = ()
    is_left_out: bool = False

    @classmethod
    def left_out(cls, path: str) -> "ZipMember":
        """One that the zip is only to name."""
        return cls(path, mode=0, modified=0, is_left_out=True)


def zip_of(members: Iterable[ZipMember], prefix: str) -> Iterator[bytes]:
    """The bytes of a zip of what lies in the folder whose paths start with `prefix`.

    A link is stored as a link if it points inside the zip, and is left out otherwise. The zip's comment names all
    that was left out.
    """
    spool = _Spool()
    left_out: list[str] = []
    with zipfile.ZipFile(spool, "w") as archive:
        for member in members:
            name = replace_surrogates(member.path.removeprefix(prefix))
            for _ in _add(archive, member, name, left_out):
                if len(spool.buffer) >= disk.CHUNK:
                    yield spool.take()
        if left_out:
            archive.comment = _comment_on(left_out)
    yield spool.take()


def is_zipped(kind: Kind | None, scope: Scope) -> bool:
    """Whether such an entry goes into a zip. A link does not if anything is hidden, since its text may name that."""
    return kind != "other" and not (kind == "symlink" and scope.hides)


def members_of(top: Entry) -> Iterator[ZipMember]:
    """All that is in a folder now. A file's content can be read until the next member is taken."""
    for entry in walk(top, on_error=lambda path, error: _raise_unless_gone(error)):
        try:
            if entry.kind == "file":
                with entry.open_file() as file:
                    size = file.stat.st_size
                    yield ZipMember(
                        entry.path,
                        file.stat.st_mode,
                        file.stat.st_mtime,
                        size,
                        disk.read_chunks(file.fd, 0, size),
                    )
            elif is_zipped(entry.kind, top.scope):
                status = entry.lstat()
                target = [os.fsencode(entry.read_link())] if entry.kind == "symlink" else []
                yield ZipMember(entry.path, status.st_mode, status.st_mtime, content=target)
            else:
                yield ZipMember.left_out(entry.path)
        except CarrelError:  # no longer a file
            continue
        except OSError as error:
            _raise_unless_gone(error)


def _add(archive: zipfile.ZipFile, member: ZipMember, name: str, left_out: list[str]) -> Iterator[None]:
    """Write one member, pausing after each piece, or else add its name to `left_out`."""
    if member.is_left_out:
        left_out.append(name)
        return
    is_folder = stat.S_ISDIR(member.mode)
    modified = min(max(member.modified, _EARLIEST_TIME), _LATEST_TIME)
    info = zipfile.ZipInfo(name + "/" if is_folder else name, time.localtime(modified)[:6])
    info.external_attr = (stat.S_IFMT(member.mode) | member.mode & 0o777) << 16
    pieces = iter(member.content)
    first = next(pieces, b"")
    if stat.S_ISREG(member.mode):
        audit.note_read(member.path)
        info.file_size = member.size
        info.compress_type = zipfile.ZIP_DEFLATED
        # Level 0 for what is compressed already. The attribute is public only from Python 3.13.
        info._compresslevel = 1 if _compresses(first[:_SAMPLE_BYTES]) else 0  # type: ignore[attr-defined]
        with archive.open(info, "w") as file:
            for piece in itertools.chain([first], pieces):
                file.write(piece)
                yield
    elif is_folder or _stays_inside(name, os.fsdecode(first)):
        archive.writestr(info, first)
    else:
        left_out.append(name)
    yield


def _comment_on(left_out: list[str]) -> bytes:
    """Names are escaped, since `unzip` prints them, and a raw one could pass for the record that ends a zip."""
    comment = bytearray(f"{_LEFT_OUT}\n".encode())
    for named, name in enumerate(left_out):
        line = f"{name!r}\n".encode()
        if len(comment) + len(line) > _MOST_NAMED_BYTES:
            comment += f"and {len(left_out) - named} more\n".encode()
            break
        comment += line
    return bytes(comment)


def _stays_inside(link: str, target: str) -> bool:
    destination = posixpath.normpath(posixpath.join(posixpath.dirname(link), target))
    first_name = destination.partition("/")[0]
    return first_name not in ("", "..")


def _compresses(sample: bytes) -> bool:
    return len(sample) < _SAMPLE_BYTES or len(zlib.compress(sample, 1)) < 0.9 * len(sample)


def _raise_unless_gone(error: OSError) -> None:
    """A file that was deleted meanwhile is left out. One that cannot be read breaks the download off."""
    if error.errno not in _GONE:
        raise error
