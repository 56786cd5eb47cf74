"""Uploads that are still arriving. Each counts against its limit from the start, on every worker and replica.

An upload *claims* room by making its draft that long, before anything is written there. So the folder itself says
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

_LOCK_COUNT = 64  # owners share this many lock files

Admit = Callable[[int], None]
"""Is given the bytes of all the owner's uploads under way, and raises to refuse."""


class PendingUpload:
    """One upload that is arriving in a draft. Use it in a `with`, which removes the draft unless it was published."""

    def __init__(
        self, store: Store, folder: int, owner_id: str, size: int | None, admit: Admit, mode: int = 0o666
    ) -> None:
        """The owner is the workspace or the user whose limit applies. `size` is None if it was not declared."""
        check_upload_size(store.settings, size or 0)
        owner_hash = zlib.crc32(owner_id.encode())
        self._store = store
        self._admit = admit
        self._prefix = f"{disk.TEMPORARY_PREFIX}{owner_hash:08x}"  # of all this owner's drafts
        self._lock_name = f"uploads-{owner_hash % _LOCK_COUNT}"
        self._hash = hashlib.sha256()
        self._claimed = 0
        self.is_synced = False
        self.spare_copy: disk.Draft | None = None
        """A second copy for history, which is closed with the upload."""
        self.draft = disk.Draft(folder, mode, self._prefix + os.urandom(4).hex())
        try:
            self._claim(size or 0)
        except BaseException:
            self.draft.close()
            raise

    @property
    def digest(self) -> str:
        """The digest of what has been written so far."""
        return as_digest(self._hash)

    def write(self, data: bytes) -> None:
        """Add the next piece, or refuse it if that would pass a limit."""
        size = self.draft.size + len(data)
        check_upload_size(self._store.settings, size)
        if size > self._claimed:
            # Its length was not declared. Claim an eighth ahead, since each claim reads the folder.
            try:
                self._claim(size + size // 8)
            except CarrelError:
                self._claim(size)
        disk_reserve.require_room(self.draft.fd, len(data))
        self.draft.write(data)
        self._hash.update(data)

    def sync(self) -> None:
        """Give up any room that was claimed and not used, and make the draft durable."""
        os.ftruncate(self.draft.fd, self.draft.size)
        self.draft.sync()
        self.is_synced = True

    def __enter__(self) -> "PendingUpload":
        return self

    def __exit__(self, *exception: object) -> None:
        if self.spare_copy:
            self.spare_copy.close()
        self.draft.close()

    def _claim(self, size: int) -> None:
        """Claim `size` bytes in all, if `admit` allows that beside the owner's other uploads."""
        with self._store.lock(self._lock_name):
            others = max(self._claimed_by_owner() - self._claimed, 0)
            os.ftruncate(self.draft.fd, size)
        try:
            self._admit(others + size)  # which may count a workspace's files, so it is outside the lock
        except BaseException:
            os.ftruncate(self.draft.fd, self._claimed)
            raise
        self._claimed = size

    def _claimed_by_owner(self) -> int:
        """The bytes that all of the owner's uploads claim. A draft that nobody has locked was left by a crash."""
        total = 0
        folder = os.open(".", os.O_RDONLY | os.O_DIRECTORY, dir_fd=self.draft.folder)
        try:
            for name in os.listdir(folder):
                if name.startswith(self._prefix):
                    with suppress(FileNotFoundError):
                        status = os.lstat(name, dir_fd=folder)
                        if stat.S_ISREG(status.st_mode) and is_locked(name, folder):
                            total += status.st_size
        finally:
            os.close(folder)
        return total


def check_upload_size(settings: Settings, size: int) -> None:
    """Refuse a size that is past the limit for one upload."""
    if size > settings.max_upload_bytes:
        raise CarrelError(
            "too_large",
            f"The upload is larger than the limit of {settings.max_upload_bytes:d} bytes.",
            "Split the file, or ask the operator to raise CARREL_MAX_UPLOAD_BYTES.",
            limit=int(settings.max_upload_bytes),
            limit_of="upload_bytes",
        )
