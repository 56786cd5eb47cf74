"""Where cached texts lie: a folder for each workspace, so that a purge finds every one, however old its file."""

import hashlib
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from carrel import disk
from carrel.documents.limits import cache_folder

if TYPE_CHECKING:
    from carrel.settings import Settings

_DIGEST_CHARS = 32  # history names content by so much of the hash that names a text


def folder_of(cache: str | Path, root: str) -> str:
    """By the last name of the workspace's path, which all replicas agree on. Hashed, since it may be a title."""
    return f"{cache}/{hashlib.sha256(os.fsencode(os.path.basename(root))).hexdigest()[:32]}"


def save(path: str, root: str, text: int) -> None:
    """Unless the workspace has gone. That is asked once the draft exists, so a purge finds it or came before."""
    folder, name = os.path.split(path)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    with disk.Draft.within(folder, 0o600) as draft:
        if os.path.isdir(root):
            for chunk in disk.read_chunks(text):
                draft.write(chunk)
            draft.sync()
            draft.rename(name)


def share_cache(settings: "Settings", source: str, root: str, digests: Collection[str | None]) -> None:
    """Spare a fork the parsing of the documents that it has. A text is replaced and never altered, so links do."""
    theirs, own = (folder_of(cache_folder(settings), each) for each in (source, root))
    with suppress(OSError):
        for name in os.listdir(theirs):
            if name[:_DIGEST_CHARS] in digests:
                os.makedirs(own, mode=0o700, exist_ok=True)
                os.link(f"{theirs}/{name}", f"{own}/{name}")
    if not os.path.isdir(root):
        disk.remove_path(Path(own))


def erase_cache(settings: "Settings", root: str) -> None:
    """Once the workspace's folder has gone. Texts that an older release kept for all workspaces together go too."""
    cache = cache_folder(settings)
    disk.remove_path(Path(folder_of(cache, root)))
    for entry in _entries(cache):
        if not entry.is_dir():
            Path(entry).unlink(missing_ok=True)


def prune_cache(settings: "Settings") -> int:
    """Delete the least recently used texts until the rest fit `cache_bytes`. Returns the bytes freed."""
    found = []
    for top in _entries(cache_folder(settings)):
        with suppress(OSError):
            os.rmdir(top)  # if it is empty
        for entry in _entries(top) if top.is_dir() else [top]:
            with suppress(FileNotFoundError):
                found.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    excess, freed = sum(size for _, size, _ in found) - settings.cache_bytes, 0
    for _, size, path in sorted(found):
        if freed >= excess:
            break
        Path(path).unlink(missing_ok=True)
        freed += size
    return freed


def _entries(folder: os.PathLike[str]) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
