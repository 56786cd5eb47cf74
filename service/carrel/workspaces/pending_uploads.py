"""An upload under way. It counts against its limit from the start, on every worker and replica.

Its draft is as long as the room that it claims, though nothing is written there yet. So the folder itself says
what is under way, and a claim ends with its process.
"""

import hashlib
import os
import stat
import zlib
from collections.abc import Callable
from contextlib import suppress

from carrel import disk, disk_reserve
from carrel.errors import CarrelError
from carrel.file_locks import is_locked
from carrel.files.versions import as_digest
from carrel.settings import Settings
from carrel.store import Store

_LOCKS = 64

Admit = Callable[[int], None]
"""Is given the bytes of all the owner's uploads under way, and raises to refuse."""


class Incoming:
    """Close it, or use it in a `with`."""

    def __init__(
        self, store: Store, folder: int, owner_id: str, size: int | None, admit: Admit, mode: int = 0o666
    ) -> None:
        """The owner is the workspace or the user whose limit it is."""
        check_upload_size(store.settings, size or 0)
        owner = zlib.crc32(owner_id.encode())
        self._store, self._admit = store, admit
        self._prefix = f"{disk.TEMPORARY_PREFIX}{owner:08x}"
        self._lock = f"uploads-{owner % _LOCKS}"
        self._running = hashlib.sha256()
        self._claimed = 0
        self.is_synced = False
        self.spare_copy: disk.Draft | None = None
        self.draft = disk.Draft(folder, mode, self._prefix + os.urandom(4).hex())
        try:
            self._claim(size or 0)
        except BaseException:
            self.draft.close()
            raise

    @property
    def digest(self) -> str:
        return as_digest(self._running)

    def write(self, data: bytes) -> None:
        size = self.draft.size + len(data)
        check_upload_size(self._store.settings, size)
        if (
            size > self._claimed
        ):  # its length was not declared. Claim ahead, since each claim reads the folder
            try:
                self._claim(size + size // 8)
            except CarrelError:
                self._claim(size)
        disk_reserve.require_room(self.draft.fd, len(data))
        self.draft.write(data)
        self._running.update(data)

    def sync(self) -> None:
        os.ftruncate(self.draft.fd, self.draft.size)
        self.draft.sync()
        self.is_synced = True

    def __enter__(self) -> "Incoming":
        return self

    def __exit__(self, *exception: object) -> None:
        if self.spare_copy:
            self.spare_copy.close()
        self.draft.close()

    def _claim(self, size: int) -> None:
        with self._store.lock(self._lock):
            others = max(self._under_way() - self._claimed, 0)
            os.ftruncate(self.draft.fd, size)
        try:
            self._admit(others + size)  # which may count a workspace's files, so it is outside the lock
        except BaseException:
            os.ftruncate(self.draft.fd, self._claimed)
            raise
        self._claimed = size

    def _under_way(self) -> int:
        size, folder = 0, os.open(".", os.O_RDONLY | os.O_DIRECTORY, dir_fd=self.draft.folder)
        try:
            for name in os.listdir(folder):
                if name.startswith(self._prefix):
                    with suppress(FileNotFoundError):
                        status = os.lstat(name, dir_fd=folder)
                        size += (
                            status.st_size if stat.S_ISREG(status.st_mode) and is_locked(name, folder) else 0
                        )
        finally:
            os.close(folder)
        return size


def check_upload_size(settings: Settings, size: int) -> None:
    if size > settings.max_upload_bytes:
        raise CarrelError(
            "too_large",
            f"The upload is larger than the limit of {settings.max_upload_bytes:d} bytes.",
            "Split the file, or ask the operator to raise CARREL_MAX_UPLOAD_BYTES.",
        )
