"""The small tasks that each worker of a server repeats every few seconds, in a background thread.

It renews the disk's reserve, reloads the stored settings, and finishes scrubbing erased rows out of the database.
"""

import logging
import threading
import time

from carrel import disk_reserve
from carrel.errors import CarrelError
from carrel.store import Store
from carrel.workspaces.erasure import scrub

log = logging.getLogger("carrel.cleanup")

_ROUND_SECONDS = 5
_SCRUB_AGAIN_SECONDS = 15  # writers wait a little for each try, and what is in its way may be a long backup


def run_periodic_tasks(store: Store, stopping: threading.Event) -> None:
    """Repeat the tasks until `stopping` is set."""
    next_scrub_at = 0.0
    while not stopping.wait(_ROUND_SECONDS):
        try:
            disk_reserve.hold(store.data)
            store.refresh_settings()
            if time.monotonic() >= next_scrub_at:
                is_scrubbed = scrub(store, seconds=0)
                if not is_scrubbed:
                    next_scrub_at = time.monotonic() + _SCRUB_AGAIN_SECONDS
        except CarrelError:
            pass  # the database is out of reach, which it has logged
        except Exception:
            log.exception("The upkeep failed. The next round tries again.")
