"""Keeping indexes up in the background, so that a call seldom has much to index."""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from carrel.background_jobs import Backlog
from carrel.file_cache import fingerprint
from carrel.jail import Jail
from carrel.search.passages import index_folders

if TYPE_CHECKING:
    from carrel.settings import Settings

QUIET_SECONDS = 1.0
"""Indexing waits until a workspace's writes pause for this long, so that it does not slow them."""

_LONGEST_WAIT, _STEP_SECONDS, _STEP_FILES = 60, 3, 5000
_WORTH_STARTING_BYTES, _WORTH_STARTING_FILES = 512 << 10, 500

backlog = Backlog("carrel-indexing", rest_seconds=0)


@dataclass
class _Work:
    paths: set[str] = field(default_factory=set)
    is_wanted: bool = False
    """It has begun, or a call waits for it."""
    queued_at: float = field(default_factory=time.monotonic)
    changed_at: float = 0
    tidy: bool = False


_waiting: dict[str, _Work] = {}
_lock = threading.Lock()


def keep_up(jail: Jail, workspace_id: str, paths: Iterable[str]) -> None:
    """After a change to these files. Returns at once."""
    if paths := [path for path in paths if "/.git/" not in "/" + path]:
        with _queued(jail, workspace_id) as work:
            work.paths.update(paths)
            work.changed_at = time.monotonic()


def finish(jail: Jail, workspace_id: str, paths: Iterable[str], *, tidy: bool) -> None:
    """What is left to do after a call or a step. Returns at once."""
    with _queued(jail, workspace_id) as work:
        work.paths.update(paths)
        work.is_wanted = True
        work.tidy |= tidy


@contextmanager
def _queued(jail: Jail, workspace_id: str) -> Iterator[_Work]:
    with _lock:
        yield _waiting.setdefault(jail.root, _Work())
    backlog.add(jail.root, "index", partial(_step, jail.root, jail.settings, workspace_id))


def _step(root: str, settings: "Settings", workspace_id: str) -> bool:
    with _lock:
        if (work := _waiting.get(root)) is None:
            return False
        due = min(work.changed_at + QUIET_SECONDS, work.queued_at + _LONGEST_WAIT)
        if is_due := work.is_wanted or time.monotonic() >= due:
            del _waiting[root]
    if not is_due:
        time.sleep(0.1 / max(len(_waiting), 1))
        return True
    with Jail(root, settings) as jail:
        files = _fingerprints(jail, [work.paths.pop() for _ in range(min(len(work.paths), _STEP_FILES))])
        if work.is_wanted or _is_worth_it(settings, workspace_id, files):
            _index(jail, workspace_id, files, work)
    return False


def _is_worth_it(settings: "Settings", workspace_id: str, files: dict[str, tuple[int, ...]]) -> bool:
    """A workspace that nobody has asked gets no index for a few small files: a first call does those at once."""
    return (
        bool(settings.semantic_model)
        or len(files) >= _WORTH_STARTING_FILES
        or sum(size for _, size, *_ in files.values()) >= _WORTH_STARTING_BYTES
        or os.path.isdir(index_folders.folder_of(settings, workspace_id))
    )


def _fingerprints(jail: Jail, paths: list[str]) -> dict[str, tuple[int, ...]]:
    found: dict[str, tuple[int, ...]] = {}
    for path in paths:
        with suppress(OSError), jail.parent_of(path) as parent:
            found[path] = fingerprint(os.lstat(parent.name, dir_fd=parent.folder))
    return found


def _index(jail: Jail, workspace_id: str, files: dict[str, tuple[int, ...]], work: _Work) -> None:
    # Here, since they load numpy, which a worker that has no index can do without.
    from carrel.search.passages.index import AHEAD, Index
    from carrel.search.passages.index_update import Indexing, survey
    from carrel.search.passages.semantic.background_vectors import embed_later

    with Index(jail, workspace_id, AHEAD) as index:
        indexing = Indexing(index, files, time.monotonic() + _STEP_SECONDS)
        indexing.run()
        if work.tidy or index.is_untidy():
            with jail.locate(".") as top:
                index.tidy(survey(top)[0])
        if (left := [*indexing.pending, *work.paths]) and not index.unsaved:
            finish(jail, workspace_id, left, tidy=False)
        elif jail.settings.semantic_model:
            embed_later(jail, workspace_id)
