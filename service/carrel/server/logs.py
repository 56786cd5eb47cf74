"""The service's log: one JSON object a line, on stderr. It holds no token, query string, body or file content."""

import logging
import os
import re
import select
import threading
import traceback
from collections import deque
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from carrel.clock import now_ms, rfc3339
from carrel.errors import CarrelError
from carrel.http.json import dump_json

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_TOKEN = re.compile(rb"carrel_[A-Za-z0-9_-]{43,}")
_TRUSTED_LOGGERS = ("carrel", "uvicorn")
"""Only their messages are logged as they are."""
_MOST_WAITING = 20_000
_FLUSH_SECONDS = 0.1
_PATH_BYTES_IN_A_LINE = 3000  # so that the whole line goes through a pipe in one piece


class Log(logging.Handler):
    """A logging handler whose lines wait for a thread to write them, so that a stalled reader stalls no request."""

    def __init__(self, level: str, fd: int = 2) -> None:
        super().__init__(level.upper())
        self._fd = fd
        self._waiting: deque[dict[str, Any]] = deque()
        self._dropped = 0
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._write_until_closed, name="log", daemon=True)
        self._writer.start()

    def install(self) -> None:
        """Take all of this process's logging. Libraries are heard from `warning` up."""
        logging.basicConfig(handlers=[self], level=max(self.level, logging.WARNING), force=True)
        logging.getLogger("carrel").setLevel(self.level)

    def put(self, level: int, message: str, fields: dict[str, Any]) -> None:
        """Queue one line. If too many are waiting already, it is dropped and counted."""
        if level >= self.level:
            self._queue(level, message, fields)

    def put_reads(self, fields: dict[str, Any], paths: list[str]) -> None:
        """Queue the paths that a request has read, whatever the level. Many take several lines."""
        line: list[str] = []
        size = 0
        for path in paths:
            path_size = len(dump_json(path)) + 1
            if line and size + path_size > _PATH_BYTES_IN_A_LINE:
                self._queue(logging.INFO, "read", {**fields, "paths": line})
                line = []
                size = 0
            line.append(path)
            size += path_size
        self._queue(logging.INFO, "read", {**fields, "paths": line})

    def _queue(self, level: int, message: str, fields: dict[str, Any]) -> None:
        if len(self._waiting) >= _MOST_WAITING:
            self._dropped += 1
            return
        name = logging.getLevelName(level).lower()
        self._waiting.append({"time": rfc3339(now_ms()), "level": name, "message": message, **fields})

    def emit(self, record: logging.LogRecord) -> None:
        fields = {"logger": record.name, **getattr(record, "fields", {})}
        if current := request_id.get():
            fields["request_id"] = current
        if record.exc_info and record.exc_info[1]:
            fields["traceback"] = _traceback_lines(record.exc_info[1])
        package, _, _ = record.name.partition(".")
        if package in _TRUSTED_LOGGERS:
            message = record.getMessage().strip()
        else:  # a library may quote what it could not parse
            message = f"A library reported this at {record.filename}:{record.lineno}."
        self.put(record.levelno, message, fields)

    def close(self) -> None:
        self._closing.set()
        self._writer.join(2)
        super().close()

    def _write_until_closed(self) -> None:
        while not self._closing.wait(_FLUSH_SECONDS):
            self._write_waiting()
        self._write_waiting()

    def _write_waiting(self) -> None:
        batch = b""
        for _ in range(len(self._waiting)):
            line = dump_json(self._waiting.popleft()) + b"\n"
            if len(batch) + len(line) > select.PIPE_BUF:  # up to this, workers' lines never mix in a pipe
                self._write(batch)
                batch = b""
            batch += line
        self._write(batch)
        if dropped := self._dropped:
            self._dropped -= dropped
            self.put(logging.WARNING, "Lines were dropped: nothing read the log.", {"lines": dropped})

    def _write(self, lines: bytes) -> None:
        lines = _TOKEN.sub(b"carrel_[hidden]", lines)
        with suppress(OSError):  # a full disk or a closed pipe
            while lines:
                written = os.write(self._fd, lines)
                lines = lines[written:]


def _traceback_lines(error: BaseException) -> list[str]:
    """Where an error happened and of what kind it is, causes first. Its text is left out: it may quote a file."""
    lines = []
    for cause in reversed(_chain_of_causes(error)):
        for frame, number in traceback.walk_tb(cause.__traceback__):
            lines.append(f"{frame.f_globals.get('__name__')}:{number} in {frame.f_code.co_name}")
        kind = type(cause).__name__
        safe_detail = cause.code if isinstance(cause, CarrelError) else getattr(cause, "strerror", None)
        lines.append(f"{kind}: {safe_detail}" if safe_detail else kind)
    return lines


def _chain_of_causes(error: BaseException) -> list[BaseException]:
    """The error, its cause, and so on. Of a group, the first exception is followed."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in chain:
        chain.append(link)
        link = _cause_of(link)
    return chain


def _cause_of(error: BaseException) -> BaseException | None:
    if isinstance(error, BaseExceptionGroup):
        return error.exceptions[0]
    return error.__cause__ or error.__context__
