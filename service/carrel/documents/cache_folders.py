"""The folders of the document cache: saving a text, sharing texts with a fork, erasing and pruning.

Each workspace has a folder of its own, so that a purge finds all of its texts, also those of files long gone.
"""

import hashlib
import os
import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from carrel import disk
from carrel.documents.limits import cache_folder

if TYPE_CHECKING:
    from carrel.settings import Settings

_DIGEST_CHARS = 32  # history names content by so much of the hash that names a text
_SCRATCH = "scratch-"
_SCRATCH_SECONDS = 24 * 3600


def folder_of(cache: str | Path, root: str) -> str:
    """Return the cache folder of the workspace at `root`.

    It is named by the last name of that path, which all replicas agree on. That is hashed, since it may be a title.
    """
    name_hash = hashlib.sha256(os.fsencode(os.path.basename(root))).hexdigest()
    return f"{cache}/{name_hash[:32]}"


def save(path: str, root: str, text_fd: int) -> None:
    """Copy an open text into the cache at `path`, unless the workspace at `root` has gone.

    That is checked once the draft exists, so a purge either finds the draft or came before it.
    """
    folder, name = os.path.split(path)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    with disk.Draft.within(folder, 0o600) as draft:
        if os.path.isdir(root):
            for chunk in disk.read_chunks(text_fd):
                draft.write(chunk)
            draft.sync()
            draft.rename(name)


@contextmanager
def scratch_folder(settings: "Settings", root: str) -> Iterator[Path]:
    """A folder for copies of a workspace's content. If a kill leaves it behind, a purge or a pruning finds it."""
    folder = Path(folder_of(cache_folder(settings), root), _SCRATCH + secrets.token_hex(8))
    os.makedirs(folder.parent, mode=0o700, exist_ok=True)
    os.makedirs(folder, mode=0o700)
    try:
        yield folder
    finally:
        disk.remove_path(folder)


def share_cache(settings: "Settings", source: str, root: str, digests: Collection[str | None]) -> None:
    """Give the fork at `root` the texts that the workspace at `source` has for these digests.

    That spares the fork their parsing. A text is replaced and never altered, so hard links will do.
    """
    source_folder = folder_of(cache_folder(settings), source)
    fork_folder = folder_of(cache_folder(settings), root)
    with suppress(OSError):
        for name in os.listdir(source_folder):
            if name[:_DIGEST_CHARS] in digests:
                os.makedirs(fork_folder, mode=0o700, exist_ok=True)
                os.link(f"{source_folder}/{name}", f"{fork_folder}/{name}")
    if not os.path.isdir(root):  # the fork was purged meanwhile
        disk.remove_path(Path(fork_folder))


def erase_cache(settings: "Settings", root: str) -> None:
    """Delete a workspace's texts. Call it once the workspace's folder has gone.

    Texts that an older release kept for all workspaces together go too.
    """
    cache = cache_folder(settings)
    disk.remove_path(Path(folder_of(cache, root)))
    for entry in _entries(cache):
        if not entry.is_dir():
            Path(entry).unlink(missing_ok=True)


def prune_cache(settings: "Settings") -> int:
    """Delete the least recently used texts until the rest fit `cache_bytes`. Returns the bytes freed."""
    for folder in _entries(cache_folder(settings)):
        _remove_old_scratch(folder)
        with suppress(OSError):
            os.rmdir(folder)  # if it is empty
    texts = _cached_texts(cache_folder(settings))
    excess = sum(text.size for text in texts) - settings.cache_bytes
    freed = 0
    for text in sorted(texts):
        if freed >= excess:
            break
        Path(text.path).unlink(missing_ok=True)
        freed += text.size
    return freed


def _remove_old_scratch(folder: os.PathLike[str]) -> None:
    for scratch in Path(folder).glob(_SCRATCH + "*"):
        with suppress(FileNotFoundError):
            if scratch.stat().st_mtime < time.time() - _SCRATCH_SECONDS:
                disk.remove_path(scratch)


class _CachedText(NamedTuple):
    last_used: float
    size: int
    path: str


def _cached_texts(cache: Path) -> list[_CachedText]:
    texts = []
    for top in _entries(cache):
        for entry in _entries(top) if top.is_dir() else [top]:
            if entry.name.startswith(_SCRATCH):
                continue
            with suppress(FileNotFoundError):
                status = entry.stat()
                texts.append(_CachedText(status.st_mtime, status.st_size, entry.path))
    return texts


def _entries(folder: os.PathLike[str]) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
