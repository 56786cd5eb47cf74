"""The caller's own end of a transfer: what is sent, and where a download lands."""

import errno
import io
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from carrel.client.errors import ConflictError

CHUNK = 1 << 20
LocalPath = str | os.PathLike[str]
Content = bytes | LocalPath | BinaryIO
Progress = Callable[[int], None]
"""Is told how many bytes have been transferred so far."""


class Source:
    """The rest of an open file, as a request's body. It can be sent again if the file can seek."""

    def __init__(self, file: BinaryIO, progress: Progress | None = None) -> None:
        self._file, self._progress = file, progress
        self.size: int | None = None
        self.spent = False
        if file.seekable():
            self._start = file.tell()
            self.size = max(file.seek(0, os.SEEK_END) - self._start, 0)

    def chunks(self) -> Iterator[bytes]:
        sent = 0
        if self.size is None:
            self.spent = True
        else:
            self._file.seek(self._start)
        while chunk := self._file.read(CHUNK if self.size is None else min(CHUNK, self.size - sent)):
            yield chunk
            sent += len(chunk)
            if self._progress:
                self._progress(sent)
        if self.size not in (None, sent):
            raise ConflictError(
                "version_conflict",
                "The local file shrank while it was sent, so nothing was stored.",
                "Send it again once it is complete.",
            )


@contextmanager
def source_of(content: Content, progress: Progress | None) -> Iterator[Source]:
    if isinstance(content, str | os.PathLike):
        with open(content, "rb") as file:
            yield Source(file, progress)
    else:
        yield Source(io.BytesIO(content) if isinstance(content, bytes | bytearray) else content, progress)


class Download:
    """A file that takes its name only in `keep`. Leaving the `with` before that leaves nothing."""

    def __init__(self, destination: LocalPath, progress: Progress | None = None) -> None:
        self._destination, self._progress, self.size = Path(destination), progress, 0
        if self._destination.is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(destination))
        if self._destination.exists() and not self._destination.is_file():  # renaming would replace a device
            raise FileExistsError(errno.EEXIST, "Not a regular file", str(destination))
        # The jail hides this prefix, so a download into a workspace's own folder does not show either.
        self._draft = self._destination.with_name(f".carrel-tmp-{secrets.token_hex(8)}")
        try:
            self._file = open(self._draft, "xb")  # noqa: SIM115
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(destination)) from None
        with suppress(OSError):  # a private file stays private
            shutil.copymode(self._destination, self._draft)

    def write(self, chunk: bytes) -> None:
        self.size += self._file.write(chunk)
        if self._progress:
            self._progress(self.size)

    def keep(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())
        self._file.close()  # Windows renames no open file
        os.replace(self._draft, self._destination)

    def __enter__(self) -> "Download":
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(OSError):  # on a full disk, closing fails as the write did
            self._file.close()
        with suppress(OSError):
            self._draft.unlink()
