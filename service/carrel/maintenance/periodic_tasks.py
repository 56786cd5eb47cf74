"""What a server sees to every few seconds: the stored settings, the disk's reserve and unfinished erasures."""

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


def keep_up(store: Store, stopping: threading.Event) -> None:
    """Every worker runs this until it stops."""
    next_scrub_at = 0.0
    while not stopping.wait(_ROUND_SECONDS):
        try:
            disk_reserve.hold(store.data)
            store.refresh_settings()
            if time.monotonic() >= next_scrub_at and not scrub(store, seconds=0):
                next_scrub_at = time.monotonic() + _SCRUB_AGAIN_SECONDS
        except CarrelError:
            pass  # the database is out of reach, which it has logged
        except Exception:
            log.exception("The upkeep failed. The next round tries again.")
