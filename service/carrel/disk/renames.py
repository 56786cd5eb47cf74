"""Two atomic renames that Python lacks: one that never replaces its target, and one that swaps two names."""

import ctypes
import errno
import os
import stat
import sys
from contextlib import suppress

_libc = ctypes.CDLL(None, use_errno=True)
if sys.platform == "darwin":
    _rename_with_flags = getattr(_libc, "renameatx_np", None)
    _EXCLUSIVE = 4  # RENAME_EXCL
else:
    _rename_with_flags = getattr(_libc, "renameat2", None)
    _EXCLUSIVE = 1  # RENAME_NOREPLACE
_EXCHANGE = 2  # RENAME_SWAP on macOS, and RENAME_EXCHANGE on Linux
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)


def rename_new(source_folder: int, source: str, target_folder: int, target: str) -> None:
    """Rename, or raise FileExistsError if the target exists, however late it appeared."""
    if not _rename(source_folder, source, target_folder, target, _EXCLUSIVE):
        _rename_new_portably(source_folder, source, target_folder, target)


def exchange(first_folder: int, first: str, second_folder: int, second: str) -> bool:
    """Swap what two names stand for, atomically. Returns False where the filesystem cannot, as on NFS."""
    return _rename(first_folder, first, second_folder, second, _EXCHANGE)


def _rename(source_folder: int, source: str, target_folder: int, target: str, flags: int) -> bool:
    """Rename with these flags. Returns False, having done nothing, if the system or filesystem lacks them."""
    if _rename_with_flags is None:
        return False
    if _rename_with_flags(source_folder, os.fsencode(source), target_folder, os.fsencode(target), flags) == 0:
        return True
    code = ctypes.get_errno()
    if code not in _UNSUPPORTED:
        raise OSError(code, os.strerror(code))
    return False


def _rename_new_portably(source_folder: int, source: str, target_folder: int, target: str) -> None:
    """Do what `rename_new` does, where there is no exclusive rename, as on NFS.

    There, link, mkdir and O_EXCL still fail on a name that is taken. So a file is linked to its new name. For a
    folder, or where there are no hard links, an empty placeholder claims the name, and is then replaced.
    """
    try:
        os.link(source, target, src_dir_fd=source_folder, dst_dir_fd=target_folder, follow_symlinks=False)
    except OSError as error:
        if error.errno not in (errno.EPERM, *_UNSUPPORTED):  # a folder gives EPERM
            raise
    else:
        _unlink_old_name(source_folder, source, target_folder, target)
        return
    is_folder = stat.S_ISDIR(os.lstat(source, dir_fd=source_folder).st_mode)
    if is_folder:
        os.mkdir(target, dir_fd=target_folder)
    else:
        os.close(os.open(target, os.O_CREAT | os.O_EXCL | os.O_WRONLY, dir_fd=target_folder))
    try:
        os.rename(source, target, src_dir_fd=source_folder, dst_dir_fd=target_folder)
    except OSError:
        with suppress(OSError):
            if is_folder:
                os.rmdir(target, dir_fd=target_folder)
            else:
                os.unlink(target, dir_fd=target_folder)
        raise


def _unlink_old_name(source_folder: int, source: str, target_folder: int, target: str) -> None:
    """Remove the old name of a file that has both. If that fails, remove the new one, unless it is the last."""
    try:
        os.unlink(source, dir_fd=source_folder)
    except OSError:
        with suppress(OSError):
            if os.lstat(target, dir_fd=target_folder).st_nlink > 1:
                os.unlink(target, dir_fd=target_folder)
        raise
