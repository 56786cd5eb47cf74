"""Telling a volume that other machines may share, such as NFS, GlusterFS or JuiceFS, from this machine's own disks.

On a shared one each system call is a round trip, times come from several clocks, and `syncfs` may do nothing.
"""

import fcntl
import os
import threading
from contextlib import nullcontext, suppress
from functools import cache

MOUNT_TABLE = "/proc/self/mountinfo"

_SHARED_KINDS = {"nfs", "nfs4", "cifs", "smb3", "ceph", "lustre", "gpfs", "beegfs", "9p", "virtiofs", "fuse"}
_one_flock_at_a_time = threading.Lock()


@cache
def is_shared(device: int) -> bool:
    """Whether the volume with this `st_dev` may be shared. Every FUSE mount counts. Only Linux tells."""
    wanted = f"{os.major(device)}:{os.minor(device)}"
    with suppress(OSError), open(MOUNT_TABLE, errors="replace") as table:
        for line in table:
            mount, _, filesystem = line.partition(" - ")
            _id, _parent, number, *_ = mount.split()
            if number == wanted:
                kind, *_ = filesystem.split()
                return kind.partition(".")[0] in _SHARED_KINDS  # as in `fuse.glusterfs`
    return False


def try_flock(fd: int, kind: int = fcntl.LOCK_EX) -> bool:
    """Lock an open file unless somebody else has, and return whether that worked.

    On a shared volume one thread asks at a time. A kill interrupts every request that is under way, and each
    interrupted `flock` holds up one of the few threads of GlusterFS's client. With none left, the mount hangs.
    """
    with _one_flock_at_a_time if is_shared(os.fstat(fd).st_dev) else nullcontext():
        try:
            fcntl.flock(fd, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True
