"""Times. Carrel keeps them as milliseconds since 1970, and shows them as RFC 3339 text in UTC."""

import time
from functools import lru_cache

_FIRST_SECOND = -30_610_224_000  # of the year 1000
_LAST_SECOND = 253_402_300_799  # of the year 9999


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def rfc3339(ms: int) -> str:
    """A time as text, such as `2025-01-31T09:30:00.000Z`. It is clamped to the years 1000 to 9999."""
    return f"{_whole_second(ms // 1000)}.{ms % 1000:03d}Z"


@lru_cache(maxsize=1024)  # the files of one folder tend to share their seconds
def _whole_second(second: int) -> str:
    clamped = min(max(second, _FIRST_SECOND), _LAST_SECOND)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(clamped))
