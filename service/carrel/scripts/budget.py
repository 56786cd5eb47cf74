"""A script's limits, and the pauses that keep its calls from slowing the server's other work."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from carrel.errors import quoted
from carrel.settings import Settings

MOST_VALUES = 5_000_000
"""In the arguments of one call."""
_UNHURRIED_SECONDS = 0.25
"""The server's processor time that a script gets without a pause."""
_SHORTEST_PAUSE_SECONDS = 0.002

_paced_scripts: set["Budget"] = set()
_paced_lock = threading.Lock()


class ScriptEndedError(Exception):
    """The script must end here. It cannot catch this."""

    def __init__(self, detail: str, hint: str) -> None:
        super().__init__(detail)
        self.detail = detail
        self.hint = hint


class Budget:
    """What one script has used so far. Each method raises `ScriptEndedError` past its limit."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._started = time.monotonic()
        self._paid_up_to = time.thread_time() + _UNHURRIED_SECONDS
        self._files_read: set[str] = set()
        self._bytes_written = 0
        self._is_over = threading.Event()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def seconds_left(self) -> float:
        return self.settings.script_seconds - self.elapsed

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        finally:
            with _paced_lock:
                _paced_scripts.discard(self)

    def pace(self) -> None:
        """Check the time, and pause a script that keeps the server busy. Such scripts share half of a core."""
        unpaid = time.thread_time() - self._paid_up_to
        if unpaid > _SHORTEST_PAUSE_SECONDS:
            with _paced_lock:
                _paced_scripts.add(self)
                turns_of_others = 2 * len(_paced_scripts) - 1
            self.sleep(unpaid * turns_of_others)
            self._paid_up_to = time.thread_time()
        if self.seconds_left <= 0:
            raise self.out_of_time()

    def sleep(self, seconds: float) -> None:
        self._is_over.wait(max(min(seconds, self.seconds_left), 0))

    def wake(self) -> None:
        """Cut its sleeps short, since the script is being ended."""
        self._is_over.set()

    def out_of_time(self) -> ScriptEndedError:
        return ScriptEndedError(
            f"It ran past the limit of {self.settings.script_seconds:g} seconds.",
            "Look for a loop that never ends, or do the work in several scripts.",
        )

    def out_of_memory(self) -> ScriptEndedError:
        return ScriptEndedError(
            f"It needed more than the limit of {self.settings.script_memory_bytes:d} bytes of memory.",
            "Keep only totals or the rows that matter, and take one file at a time.",
        )

    def too_much_output(self) -> ScriptEndedError:
        return ScriptEndedError(
            f"It printed more than the limit of {self.settings.script_output_chars} characters.",
            "Print a summary or the first rows, and write the rest to a file.",
        )

    def count_read(self, path: str) -> None:
        self._files_read.add(path)
        if len(self._files_read) > self.settings.script_read_files:
            raise ScriptEndedError(
                f"It read more than the limit of {self.settings.script_read_files} files.",
                "Use search_files to find those that matter, or take a folder at a time.",
            )

    def check_size(self, path: str, size: int) -> None:
        """Refuse to bring a file into a script that could hardly hold it."""
        most = self.settings.script_memory_bytes // 4
        if size > most:
            raise ScriptEndedError(
                f"{quoted(path)} is larger than {most} bytes, the limit for reading a whole file.",
                "Use search_files, or read_file with offset and limit.",
            )

    def count_written(self, size: int) -> None:
        self._bytes_written += size
        if self._bytes_written > self.settings.script_write_bytes:
            raise ScriptEndedError(
                f"It wrote more than the limit of {self.settings.script_write_bytes:d} bytes.",
                "Write each file once, and do the work in several scripts.",
            )


def is_larger(value: Any, most_values: int, most_chars: int) -> bool:
    """Whether a value from a script is past either limit. A list that is in it many times counts each time."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str | bytes):
            most_chars -= len(value)
        elif isinstance(value, list | tuple | set | frozenset):
            most_values -= len(value)
            waiting += value
        elif isinstance(value, dict):
            most_values -= len(value)
            waiting += value.keys()
            waiting += value.values()
        elif hasattr(value, "attributes"):  # an instance of the script's own class
            waiting.append(value.attributes)
        if most_values < 0 or most_chars < 0:
            return True
    return False
