"""`Entry`, which is one name in one open folder, and the only ways to open it. None of them follows a link."""

import errno
import os
import stat

from carrel import disk
from carrel.errors import CarrelError, quoted
from carrel.jail.scope import WHOLE, Scope
from carrel.results.files import Kind

FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# O_NONBLOCK: should a FIFO take a file's place after it was looked at, opening it must not hang.
FILE_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "symlink"}


def kind_of(status: os.stat_result) -> Kind:
    return _KINDS.get(stat.S_IFMT(status.st_mode), "other")


class OpenFile:
    """A regular file, open for reading, with its status at that moment."""

    __slots__ = ("fd", "stat")

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.stat = os.fstat(fd)

    def read(self) -> bytes:
        """All of it, as far as it reached when it was opened."""
        data = os.pread(self.fd, self.stat.st_size, 0)
        while len(data) < self.stat.st_size:
            more = os.pread(self.fd, self.stat.st_size - len(data), len(data))
            if not more:  # it was cut short meanwhile
                break
            data += more
        return data

    def close(self) -> None:
        os.close(self.fd)

    def __enter__(self) -> "OpenFile":
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self.fd)


class PartFile(OpenFile):
    """A nameless copy of a file that lies within a `document`, such as an attachment."""

    __slots__ = ("caveat", "kind", "level", "outermost")

    def __init__(self, fd: int, document: OpenFile, kind: str | None, caveat: str | None) -> None:
        super().__init__(fd)
        self.kind = kind
        """Its format, if it is a document itself."""
        self.caveat = caveat
        """Why it may be incomplete."""
        self.level: int = document.level + 1 if isinstance(document, PartFile) else 1
        self.outermost: OpenFile = document.outermost if isinstance(document, PartFile) else document
        """The workspace's file that holds it."""


class Entry:
    """A name in a folder. The folder's descriptor belongs to whoever made the entry."""

    __slots__ = ("folder", "kind", "name", "path", "scope")

    def __init__(self, folder: int, name: str, path: str, kind: Kind | None, scope: Scope = WHOLE) -> None:
        self.folder = folder
        self.name = name
        self.path = path
        """Relative to the workspace, with `/`, and free of links. The root is `.`."""
        self.kind = kind
        """None when nothing has this name."""
        self.scope = scope
        """What the caller may see. A walk from here keeps to it."""

    @property
    def prefix(self) -> str:
        """What the paths below it start with."""
        return self.scope.prefix_of(self.path)

    def lstat(self) -> os.stat_result:
        return os.lstat(self.name, dir_fd=self.folder)

    def read_link(self) -> str:
        try:
            return os.readlink(self.name, dir_fd=self.folder)
        except OSError as error:
            if error.errno == errno.EINVAL:  # something else has taken its place
                raise disk.file_not_found() from None
            raise

    def open_folder(self) -> int:
        return os.open(self.name, FOLDER_FLAGS, dir_fd=self.folder)

    def open_file(self) -> OpenFile:
        if self.kind != "file":
            raise self.not_a_file(self.kind)
        file = OpenFile(os.open(self.name, FILE_FLAGS, dir_fd=self.folder))
        if not stat.S_ISREG(file.stat.st_mode):
            file.close()
            raise self.not_a_file(kind_of(file.stat))
        return file

    def open_to_append(self) -> OpenFile:
        """Open it for appending, if it is a regular file with no second name, since that could lie outside the jail."""
        file = OpenFile(os.open(self.name, FILE_FLAGS | os.O_RDWR | os.O_APPEND, dir_fd=self.folder))
        if not stat.S_ISREG(file.stat.st_mode) or file.stat.st_nlink > 1:
            file.close()
            raise disk.file_not_found()
        return file

    def not_a_file(self, kind: Kind | None) -> CarrelError:
        """The refusal to open something of another kind as a file."""
        if kind == "directory":
            return CarrelError(
                "is_directory",
                f"{quoted(self.path)} is a folder, not a file.",
                "Name a file in it. list_files shows what it holds.",
                for_programs=True,
            )
        return CarrelError(
            "binary_file",
            f"{quoted(self.path)} is a pipe, socket or device, and those are never opened.",
            "Use a regular file.",
        )
