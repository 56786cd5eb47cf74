"""Keeping indexes up to date in the background, so that a call of `find_passages` seldom has much to index.

Each change reports its files here, and so does a call that ran out of time.
"""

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

_LONGEST_WAIT_SECONDS = 60
_SLICE_SECONDS = 3
_SLICE_FILES = 5000
_WORTH_STARTING_BYTES = 512 << 10
_WORTH_STARTING_FILES = 500

backlog = Backlog("carrel-indexing", rest_seconds=0)


@dataclass
class _WaitingWork:
    """What is waiting to be indexed in one workspace."""

    paths: set[str] = field(default_factory=set)
    is_wanted: bool = False
    """It has begun, or a call waits for it, so it does not wait for the writes to pause."""
    queued_at: float = field(default_factory=time.monotonic)
    changed_at: float = 0
    tidy: bool = False


_waiting: dict[str, _WaitingWork] = {}
_lock = threading.Lock()


def index_later(jail: Jail, workspace_id: str, paths: Iterable[str]) -> None:
    """Have these changed files indexed once the workspace's writes pause. Returns at once."""
    paths = [path for path in paths if "/.git/" not in "/" + path]
    if paths:
        with _waiting_work(jail, workspace_id) as work:
            work.paths.update(paths)
            work.changed_at = time.monotonic()


def finish_later(jail: Jail, workspace_id: str, paths: Iterable[str], *, tidy: bool) -> None:
    """Have these files indexed, and with `tidy` the segments merged, as soon as may be. Returns at once."""
    with _waiting_work(jail, workspace_id) as work:
        work.paths.update(paths)
        work.is_wanted = True
        work.tidy |= tidy


@contextmanager
def _waiting_work(jail: Jail, workspace_id: str) -> Iterator[_WaitingWork]:
    """The workspace's waiting work, to add to. After the block it is in the backlog."""
    with _lock:
        yield _waiting.setdefault(jail.root, _WaitingWork())
    backlog.add(jail.root, "index", partial(_run_slice, jail.root, jail.settings, workspace_id))


def _run_slice(root: str, settings: "Settings", workspace_id: str) -> bool:
    """Do a few seconds of a workspace's work, if it is due. Returns whether to be called again."""
    with _lock:
        if (work := _waiting.get(root)) is None:
            return False
        due = min(work.changed_at + QUIET_SECONDS, work.queued_at + _LONGEST_WAIT_SECONDS)
        is_due = work.is_wanted or time.monotonic() >= due
        if is_due:
            del _waiting[root]
    if not is_due:
        time.sleep(0.1 / max(len(_waiting), 1))  # so each waiting workspace is asked ten times a second
        return True
    with Jail(root, settings) as jail:
        count = min(len(work.paths), _SLICE_FILES)
        files = _fingerprints(jail, [work.paths.pop() for _ in range(count)])
        if work.is_wanted or _is_worth_indexing(settings, workspace_id, files):
            _index(jail, workspace_id, files, work)
    return False


def _is_worth_indexing(settings: "Settings", workspace_id: str, files: dict[str, tuple[int, ...]]) -> bool:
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


def _index(jail: Jail, workspace_id: str, files: dict[str, tuple[int, ...]], work: _WaitingWork) -> None:
    # Here, since they load numpy, which a worker that has no index can do without.
    from carrel.search.passages.index import Index
    from carrel.search.passages.index_update import IndexUpdate, survey
    from carrel.search.passages.semantic.background_vectors import embed_later

    with Index(jail, workspace_id, in_background=True) as index:
        update = IndexUpdate(index, files, time.monotonic() + _SLICE_SECONDS)
        update.run()
        if work.tidy or index.is_untidy():
            with jail.locate(".") as top:
                index.tidy(survey(top).present)
        remaining = [*update.pending, *work.paths]
        if remaining and not index.save_error:
            finish_later(jail, workspace_id, remaining, tidy=False)
        elif jail.settings.semantic_model:
            embed_later(jail, workspace_id)
