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
from typing import IO, Any, NamedTuple

from carrel import disk, file_locks, queues
from carrel.documents.cache_folders import folder_of, save
from carrel.documents.document_text import Text
from carrel.documents.limits import Limits
from carrel.documents.ocr_batches import INSTALMENT
from carrel.documents.pool import FOR_CALLER, RECOGNISING, Role, parse
from carrel.documents.refusals import UnreadableError
from carrel.file_cache import Memo
from carrel.jail import OpenFile

_FORMAT = 2  # in each name; raise it when the text that a parser gives changes
_RETRY_SECONDS = 600
_TOUCH_SECONDS = 3600
_LOCK_SECONDS = 3600

_digests = Memo[str](4 << 20)
_parsing: dict["_Job", Future[IO[bytes]]] = {}
_lock = threading.Lock()


class _Job(NamedTuple):
    digest: str
    kind: str
    limits: Limits
    role: Role

    @property
    def path(self) -> str:
        return f"{folder_of(self.limits.folder, self.limits.root)}/{self.digest}.{self.kind}.{_FORMAT}"


@contextmanager
def open_text(
    file: OpenFile, kind: str, limits: Limits, *, wait: float | None = None, role: Role = FOR_CALLER
) -> Iterator[Text]:
    """A document's text, or UnreadableError. After `wait` seconds TimeoutError, while the parser goes on.

    In the role `RECOGNISING`, the next instalment of its pictures is recognised first.
    """
    if file.stat.st_size > limits.max_bytes:
        raise UnreadableError("large")
    job = _Job(_digest(file), kind, limits, role)
    text = _open_cached(job)
    if text and role is RECOGNISING and text.awaits_recognition:
        os.close(text.fd)
        text = None
    text = text or _open_parsed(file, job, wait)
    try:
        if refusal := text.refusal:
            raise UnreadableError(refusal)
        yield text
    finally:
        os.close(text.fd)


def _digest(file: OpenFile) -> str:
    digest = _digests.get(file.stat)
    if digest is None:
        now, running = time.time_ns(), hashlib.sha256()
        for chunk in disk.read_chunks(file.fd):
            running.update(chunk)
        digest = running.hexdigest()
        _digests.put(file.stat, now, digest, 120)
    return digest


def _open_cached(job: _Job) -> Text | None:
    try:
        fd = os.open(job.path, os.O_RDONLY)
    except OSError:
        return None
    with suppress(OSError, ValueError, KeyError, TypeError):
        status = os.fstat(fd)
        record = _record(fd, status.st_size)
        if _still_holds(record, job.limits):
            if time.time() - status.st_mtime > _TOUCH_SECONDS:
                os.utime(fd)  # tells `prune_cache` that it is in use
            return Text(fd, record, job.limits.ocr)
    os.close(fd)
    return None


def _still_holds(record: dict[str, Any], limits: Limits) -> bool:
    """A busy machine can make a sound document slow, so that verdict is not for ever."""
    if (record["max_bytes"], record["encodings"]) != (limits.max_bytes, limits.encodings):
        return False
    if record.get("refusal") not in ("slow", "crashed"):
        return True
    return bool(record["seconds"] == limits.seconds and time.time() < record["retry_at"])


def _record(fd: int, size: int) -> dict[str, Any]:
    length = int.from_bytes(os.pread(fd, 8, size - 8))
    if not 0 < length <= size - 8:
        raise ValueError("not a cached text")
    record: dict[str, Any] = json.loads(os.pread(fd, length, size - 8 - length))
    if record["size"] != size - 8 - length:
        raise ValueError("not the whole text")
    return record


def _open_parsed(file: OpenFile, job: _Job, wait: float | None) -> Text:
    """Callers who want one document at once share one parse, which outlives those who stop waiting."""

    def run(source: int, future: Future[IO[bytes]]) -> None:
        try:
            try:
                work = _recognise if job.role is RECOGNISING else _parse
                text = work(source, job, call.owners if call else ())
            finally:
                os.close(source)
                with _lock:
                    del _parsing[job]
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(text)

    call = queues.current.get()
    with _lock:
        future = _parsing.get(job)
        if future is None:
            future = Future()
            threading.Thread(target=run, args=(os.dup(file.fd), future), daemon=True).start()
            _parsing[job] = future
    text = queues.wait_for(future, "its document to be parsed", None) if wait is None else future.result(wait)
    record = _record(text.fileno(), os.fstat(text.fileno()).st_size)
    return Text(os.dup(text.fileno()), record, job.limits.ocr)


def _parse(source: int, job: _Job, owners: Sequence[str]) -> IO[bytes]:
    """The file comes back open, and closes with its last reference, so deleting the cache harms no reader."""
    if cached := _open_cached(job):  # another parse ended after the caller had looked
        return open(cached.fd, "rb")
    text, record = _run_parser(source, job, owners, [], 0)
    if record.get("refusal") in ("slow", "crashed"):
        if job.role is not FOR_CALLER:  # it gave way to others, so a caller may fare better
            raise UnreadableError(record["refusal"])
        record["retry_at"] = time.time() + _RETRY_SECONDS
    if cached := _open_cached(job):  # which may hold recognised text by now
        return open(cached.fd, "rb")
    return _keep(job, text, record)


def _recognise(source: int, job: _Job, owners: Sequence[str]) -> IO[bytes]:
    """One instalment. The model takes a core and much memory, so all workers and replicas take turns."""
    os.makedirs(job.limits.folder, mode=0o700, exist_ok=True)
    with file_locks.lock(f"{job.limits.folder}.lock", _LOCK_SECONDS):
        known = []
        if cached := _open_cached(job):
            if not cached.awaits_recognition:
                return open(cached.fd, "rb")
            os.close(cached.fd)
            known = cached.record["recognised"]
        text, record = _run_parser(source, job, owners, known, INSTALMENT)
        if "refusal" in record:  # the rest of the document can still be read
            text, record = _run_parser(source, job._replace(role=FOR_CALLER), owners, known, 0)
            record["retry_at"] = time.time() + _RETRY_SECONDS
        return _keep(job, text, record)


def _run_parser(
    source: int, job: _Job, owners: Sequence[str], recognised: list[str], recognise: int
) -> tuple[IO[bytes], dict[str, Any]]:
    text = _new_file(job.limits.folder)
    task = {"kind": job.kind, "digest": job.digest, "recognised": recognised, "recognise": recognise}
    record = parse(source, text.fileno(), task, job.limits, job.role, owners)
    if record.get("refusal") == "changed":
        raise UnreadableError("changed")
    return text, record


def _keep(job: _Job, text: IO[bytes], record: dict[str, Any]) -> IO[bytes]:
    if "refusal" in record:
        text.truncate(0)
    record |= job.limits._asdict() | {"size": text.seek(0, os.SEEK_END), "folder": None, "root": None}
    encoded = json.dumps(record).encode()
    text.write(encoded + len(encoded).to_bytes(8))
    text.flush()
    with suppress(OSError):  # without a cache the document is still read
        save(job.path, job.limits.root, text.fileno())
    return text


def _new_file(folder: str) -> IO[bytes]:
    """It has no name, so neither a kill nor a purge meanwhile leaves it behind."""
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        return tempfile.TemporaryFile(dir=folder)
    except OSError:
        return tempfile.TemporaryFile()
