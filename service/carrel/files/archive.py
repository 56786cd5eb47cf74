"""A folder as a zip, made while it is sent."""

import errno
import os
import posixpath
import stat
import time
import zipfile
import zlib
from collections.abc import Iterator

from carrel import disk
from carrel.errors import CarrelError
from carrel.files.text.encodings import shown
from carrel.jail import Entry, walk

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


def zip_folder(top: Entry) -> Iterator[bytes]:
    """A link is stored as a link if it points inside the zip, and else left out, as pipes and devices are."""
    spool, skip = _Spool(), 0 if top.path == "." else len(top.path) + 1
    with zipfile.ZipFile(spool, "w") as archive:
        for entry in walk(top, on_error=lambda path, error: _unless_gone(error)):
            try:
                for _ in _add(archive, entry, shown(entry.path[skip:])):
                    if len(spool.buffer) >= disk.CHUNK:
                        yield spool.take()
            except CarrelError:  # no longer a file
                continue
            except OSError as error:
                _unless_gone(error)
    yield spool.take()


def _add(archive: zipfile.ZipFile, entry: Entry, name: str) -> Iterator[None]:
    """Write one entry, pausing after each piece."""
    if entry.kind == "directory":
        archive.writestr(_info(name + "/", entry.lstat()), b"")
    elif entry.kind == "symlink":
        target = entry.read_link()
        if posixpath.normpath(posixpath.join(posixpath.dirname(name), target)).split("/")[0] not in (
            "",
            "..",
        ):
            archive.writestr(_info(name, entry.lstat()), os.fsencode(target))
    elif entry.kind == "file":
        with entry.open_file() as file:
            info = _info(name, file.stat)
            info.file_size, info.compress_type = file.stat.st_size, zipfile.ZIP_DEFLATED
            # Level 0 for what is compressed already. The attribute is public only from Python 3.13.
            info._compresslevel = int(_compresses(os.pread(file.fd, _SAMPLE, 0)))  # type: ignore[attr-defined]
            with archive.open(info, "w") as member:
                for chunk in disk.read_chunks(file.fd, 0, file.stat.st_size):
                    member.write(chunk)
                    yield
    yield


def _info(name: str, status: os.stat_result) -> zipfile.ZipInfo:
    info = zipfile.ZipInfo(name, time.localtime(min(max(status.st_mtime, _FIRST_DAY), _LAST_DAY))[:6])
    info.external_attr = (stat.S_IFMT(status.st_mode) | status.st_mode & 0o777) << 16
    return info


def _compresses(sample: bytes) -> bool:
    return len(sample) < _SAMPLE or len(zlib.compress(sample, 1)) < 0.9 * len(sample)


def _unless_gone(error: OSError) -> None:
    """A file that was deleted meanwhile is left out. One that cannot be read breaks the download off."""
    if error.errno not in _GONE:
        raise error
