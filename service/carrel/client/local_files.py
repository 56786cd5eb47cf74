"""The local end of a transfer: `UploadBody` reads a file to send, and `Download` writes one that is received."""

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
UploadSource = bytes | LocalPath | BinaryIO
Progress = Callable[[int], None]
"""Is told how many bytes have been transferred so far."""


class UploadBody:
    """The rest of an open file, as a request's body. It can be sent again if the file can seek."""

    def __init__(self, file: BinaryIO, progress: Progress | None = None) -> None:
        self._file = file
        self._progress = progress
        self.size: int | None = None
        """None if the file cannot seek, as a pipe cannot."""
        self.spent = False
        """Whether reading has begun on a file that cannot be read again."""
        if file.seekable():
            self._start = file.tell()
            self.size = max(file.seek(0, os.SEEK_END) - self._start, 0)

    def chunks(self) -> Iterator[bytes]:
        """The body from its start. A file that has grown is sent as far as `size`, and one that shrank is an error."""
        sent = 0
        if self.size is None:
            self.spent = True
        else:
            self._file.seek(self._start)
        while chunk := self._file.read(self._next_chunk_size(sent)):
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

    def _next_chunk_size(self, sent: int) -> int:
        return CHUNK if self.size is None else min(CHUNK, self.size - sent)


@contextmanager
def open_upload(source: UploadSource, progress: Progress | None) -> Iterator[UploadBody]:
    """A request's body from a local path, from bytes, or from a file that the caller has opened and will close."""
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            yield UploadBody(file, progress)
    elif isinstance(source, bytes | bytearray):
        yield UploadBody(io.BytesIO(source), progress)
    else:
        yield UploadBody(source, progress)


class Download:
    """A local file that is written under a hidden name, and takes its own only in `keep`.

    Leaving the `with` before that leaves nothing.
    """

    def __init__(self, destination: LocalPath, progress: Progress | None = None) -> None:
        self._destination = Path(destination)
        self._progress = progress
        self.size = 0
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
        """Sync the finished file, and put it in place of the destination."""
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
