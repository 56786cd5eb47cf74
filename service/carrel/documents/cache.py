"""The text of documents on disk, named by the hash of their bytes. Any of it may be deleted at any time.

A cached file is the text in UTF-8, a record in JSON, and that record's length in 8 bytes.
"""

import hashlib
import json
import os
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from carrel import disk, waiting
from carrel.documents.kinds import DocumentKind, Limits, UnreadableError
from carrel.documents.pool import parse
from carrel.jail import OpenFile
from carrel.memo import Memo

if TYPE_CHECKING:
    from carrel.settings import Settings

_FORMAT = 1  # in each name; raise it when the text that a parser gives changes
_RETRY_SECONDS = 600
_TOUCH_SECONDS = 3600

_digests = Memo[str](4 << 20)
_parsing: dict[tuple[str, Limits], Future[IO[bytes]]] = {}
_lock = threading.Lock()


class Text(NamedTuple):
    """A document's text: the first `size` bytes of an open file, in UTF-8."""

    fd: int
    size: int
    pages: list[int]
    """The line on which each page starts, if it has pages."""


@contextmanager
def open_text(
    file: OpenFile, kind: DocumentKind, limits: Limits, *, wait: float | None = None
) -> Iterator[Text]:
    """A document's text, or UnreadableError. After `wait` seconds TimeoutError, while the parser goes on."""
    if file.stat.st_size > limits.max_bytes:
        raise UnreadableError("large")
    digest = _digest(file)
    path = f"{limits.folder}/{digest}.{kind}.{_FORMAT}"
    fd, record = _open_cached(path, limits) or _open_parsed(file, kind, limits, digest, path, wait)
    try:
        if "refusal" in record:
            raise UnreadableError(record["refusal"])
        yield Text(fd, record["size"], record["pages"])
    finally:
        os.close(fd)


def prune_cache(settings: "Settings") -> int:
    """Delete the least recently used texts until the rest fit `cache_bytes`. Returns the bytes freed."""
    found = []
    with suppress(FileNotFoundError), os.scandir(Limits.of(settings).folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                found.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    excess, freed = sum(size for _, size, _ in found) - settings.cache_bytes, 0
    for _, size, path in sorted(found):
        if freed >= excess:
            break
        Path(path).unlink(missing_ok=True)
        freed += size
    return freed


def _digest(file: OpenFile) -> str:
    digest = _digests.get(file.stat)
    if digest is None:
        now, running = time.time_ns(), hashlib.sha256()
        for chunk in disk.read_chunks(file.fd):
            running.update(chunk)
        digest = running.hexdigest()
        _digests.put(file.stat, now, digest, 120)
    return digest


def _open_cached(path: str, limits: Limits) -> tuple[int, dict[str, Any]] | None:
    try:
        fd = os.open(path, os.O_RDONLY)
    except OSError:
        return None
    with suppress(OSError, ValueError, KeyError, TypeError):
        status = os.fstat(fd)
        record = _record(fd, status.st_size)
        if record["max_bytes"] == limits.max_bytes and _still_holds(record, limits):
            if time.time() - status.st_mtime > _TOUCH_SECONDS:
                os.utime(fd)  # tells `prune_cache` that it is in use
            return fd, record
    os.close(fd)
    return None


def _still_holds(record: dict[str, Any], limits: Limits) -> bool:
    """A busy machine can make a sound document slow, so that verdict is not for ever."""
    if record.get("refusal") not in ("slow", "crashed"):
        return True
    return bool(record["seconds"] == limits.seconds and time.time() - record["at"] < _RETRY_SECONDS)


def _record(fd: int, size: int) -> dict[str, Any]:
    length = int.from_bytes(os.pread(fd, 8, size - 8))
    if not 0 < length <= size - 8:
        raise ValueError("not a cached text")
    record: dict[str, Any] = json.loads(os.pread(fd, length, size - 8 - length))
    if record["size"] != size - 8 - length:
        raise ValueError("not the whole text")
    return record


def _open_parsed(
    file: OpenFile, kind: DocumentKind, limits: Limits, digest: str, path: str, wait: float | None
) -> tuple[int, dict[str, Any]]:
    """Callers who want one document at once share one parse, which outlives those who stop waiting."""

    def run(source: int, future: Future[IO[bytes]]) -> None:
        try:
            try:
                text = _parse_into_cache(source, kind, limits, digest, path, call.owners if call else ())
            finally:
                os.close(source)
                with _lock:
                    del _parsing[path, limits]
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(text)

    call = waiting.current.get()
    with _lock:
        future = (call and call.results.get(path)) or _parsing.get((path, limits))
        if future is None:
            future = Future()
            threading.Thread(target=run, args=(os.dup(file.fd), future), daemon=True).start()
            _parsing[path, limits] = future
    if call and wait is None:
        call.results[path] = future
    text = (
        waiting.wait_for(future, "its document to be parsed", None) if wait is None else future.result(wait)
    )
    record = _record(text.fileno(), os.fstat(text.fileno()).st_size)
    return os.dup(text.fileno()), record


def _parse_into_cache(
    source: int, kind: DocumentKind, limits: Limits, digest: str, path: str, owners: Sequence[str]
) -> IO[bytes]:
    """The file comes back open, and closes with its last reference, so deleting the cache harms no reader."""
    if cached := _open_cached(path, limits):  # another parse ended after the caller had looked
        return open(cached[0], "rb")
    text = _new_file(limits.folder)
    record = parse(source, text.fileno(), kind, limits, digest, owners)
    if record.get("refusal") == "changed":
        raise UnreadableError("changed")
    if "refusal" in record:
        text.truncate(0)
    record |= {"size": text.seek(0, os.SEEK_END), "at": time.time()}
    encoded = json.dumps(record | {"max_bytes": limits.max_bytes, "seconds": limits.seconds}).encode()
    text.write(encoded + len(encoded).to_bytes(8))
    text.flush()
    with suppress(OSError):  # without a cache the document is still read
        os.fsync(text.fileno())
        Path(path).unlink(missing_ok=True)
        os.link(text.name, path)
    return text


def _new_file(folder: str) -> IO[bytes]:
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        return tempfile.NamedTemporaryFile(dir=folder, prefix="parsing-")
    except OSError:
        return tempfile.NamedTemporaryFile(prefix="carrel-")
