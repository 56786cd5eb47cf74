"""Finding a name's stored spelling on a volume that ignores case, as macOS's does.

There the kernel opens `secret.txt` for `SECRET.TXT`. Scopes and history go by the stored name, so the resolver
must learn it.
"""

import os
import sys
import time
import unicodedata
from contextlib import suppress

from carrel.file_cache import FileCache

_MOST_ROOTS = 10_000
_NAME_BYTES = 100

_ignores_case_by_root: dict[str, bool] = {}
_names_by_folder = FileCache[frozenset[str]](8 << 20)


def ignores_case(root: str, fd: int) -> bool:
    """Whether names in this workspace need `stored_name`. In doubt they do, which is slower but never wrong."""
    verdict = _ignores_case_by_root.get(root)
    if verdict is None:
        # Even where a Mac's volume minds case, it ignores Unicode form.
        verdict = sys.platform == "darwin" or _probe(fd)
        if verdict is None:
            return True
        if len(_ignores_case_by_root) >= _MOST_ROOTS:
            _ignores_case_by_root.clear()
        _ignores_case_by_root[root] = verdict
    return verdict


def stored_name(folder: int, name: str) -> str | None:
    """The name in the folder's listing of what the kernel has just found as `name`."""
    status = os.fstat(folder)
    if name in (_names_by_folder.get(status) or ()):
        return name
    now = time.time_ns()
    names = frozenset(os.listdir(folder))
    _names_by_folder.put(status, now, names, _NAME_BYTES * len(names))
    if name in names:
        return name
    wanted = caseless(name)
    return min((other for other in names if caseless(other) == wanted), default=None)


def caseless(name: str) -> str:
    """The form in which such a volume compares names."""
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())


def _probe(fd: int) -> bool | None:
    """Ask for one of the folder's names in the other case. None if no name can tell."""
    with suppress(OSError):
        names = set(os.listdir(fd))
        for name in names:
            if name.isascii() and name.swapcase() not in names:
                if os.access(name.swapcase(), os.F_OK, dir_fd=fd, follow_symlinks=False):
                    return True
                os.lstat(name, dir_fd=fd)  # had it been deleted meanwhile, that would prove nothing
                return False
    return None
