"""Gives a document's text (`open_text`): from the cache on disk, or else by having it parsed and caching that.

A cached file is named by the hash of the document's bytes, and may be deleted at any time. It holds the text
in UTF-8, then a *record* in JSON (pages, headings, gaps, or a refusal), then that record's length in 8 bytes.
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
from typing import IO, Any, Literal, NamedTuple

from carrel import disk, file_locks, queues
from carrel.documents.cache_folders import folder_of, save
from carrel.documents.document_text import DocumentText
from carrel.documents.limits import Limits
from carrel.documents.ocr_batches import BATCH_PICTURES
from carrel.documents.pool import FOR_CALLER, RECOGNISING, ParserRole, current_owners, parse
from carrel.documents.refusals import UnreadableError
from carrel.file_cache import FileCache
from carrel.jail import OpenFile

_FORMAT = 7  # in each name; raise it when the text that a parser gives changes
_RETRY_SECONDS = 600
_TOUCH_SECONDS = 3600
_LOCK_SECONDS = 3600
_LENGTH_BYTES = 8
_DIGEST_ENTRY_BYTES = 120
_TEMPORARY_REFUSALS = ("slow", "crashed")
"""A busy machine can make a sound document slow, so these are tried again after `_RETRY_SECONDS`."""

ParsedView = Literal["text", "formulas", "parts"]
"""What is made of a document. For `parts`, the bytes of the files within it take the place of its text."""

_digest_cache = FileCache[str](4 << 20)
_running_parses: dict["_ParseJob", Future[IO[bytes]]] = {}
_running_parses_lock = threading.Lock()


class _ParseJob(NamedTuple):
    """One parse of one document. Callers whose jobs are equal share it."""

    digest: str
    kind: str
    limits: Limits
    role: ParserRole
    view: ParsedView

    @property
    def path(self) -> str:
        """Where its text is cached."""
        kind = self.kind if self.view == "text" else f"{self.kind}-{self.view}"
        return f"{folder_of(self.limits.folder, self.limits.root)}/{self.digest}.{kind}.{_FORMAT}"


@contextmanager
def open_text(
    file: OpenFile,
    kind: str,
    limits: Limits,
    *,
    wait: float | None = None,
    role: ParserRole = FOR_CALLER,
    view: ParsedView = "text",
) -> Iterator[DocumentText]:
    """Open the text of a document in the format `kind`, or raise UnreadableError.

    After `wait` seconds it raises TimeoutError, while the parser goes on. In the role `RECOGNISING`, the
    next batch of the document's pictures is recognised first.
    """
    if file.stat.st_size > limits.max_bytes:
        raise UnreadableError("large")
    job = _ParseJob(_digest_of_file(file), kind, limits, role if view == "text" else FOR_CALLER, view)
    text = _open_cached(job)
    if text and job.role is RECOGNISING and text.awaits_recognition:
        os.close(text.fd)
        text = None
    text = text or _open_parsed(file, job, wait)
    try:
        if refusal := text.refusal:
            raise UnreadableError(refusal)
        yield text
    finally:
        os.close(text.fd)


def _digest_of_file(file: OpenFile) -> str:
    digest = _digest_cache.get(file.stat)
    if digest is None:
        now = time.time_ns()
        hasher = hashlib.sha256()
        for chunk in disk.read_chunks(file.fd):
            hasher.update(chunk)
        digest = hasher.hexdigest()
        _digest_cache.put(file.stat, now, digest, _DIGEST_ENTRY_BYTES)
    return digest


def _open_cached(job: _ParseJob) -> DocumentText | None:
    """Open the cached text. None if it is missing, damaged or out of date."""
    try:
        fd = os.open(job.path, os.O_RDONLY)
    except OSError:
        return None
    with suppress(OSError, ValueError, KeyError, TypeError):
        status = os.fstat(fd)
        record = _read_record(fd, status.st_size)
        if _is_still_valid(record, job.limits):
            if time.time() - status.st_mtime > _TOUCH_SECONDS:
                os.utime(fd)  # tells `prune_cache` that it is in use
            return DocumentText(fd, record, job.limits.ocr)
    os.close(fd)
    return None


def _is_still_valid(record: dict[str, Any], limits: Limits) -> bool:
    """Whether parsing the document again, under these limits, would give the same."""
    if (record["max_bytes"], record["encodings"]) != (limits.max_bytes, limits.encodings):
        return False
    if record.get("out_of_time") and record["seconds"] != limits.seconds:
        return False
    if record.get("refusal") not in _TEMPORARY_REFUSALS:
        return True
    return bool(record["seconds"] == limits.seconds and time.time() < record["retry_at"])


def _read_record(fd: int, file_size: int) -> dict[str, Any]:
    record_end = file_size - _LENGTH_BYTES
    length = int.from_bytes(os.pread(fd, _LENGTH_BYTES, record_end))
    if not 0 < length <= record_end:
        raise ValueError("not a cached text")
    text_size = record_end - length
    record: dict[str, Any] = json.loads(os.pread(fd, length, text_size))
    if record["size"] != text_size:
        raise ValueError("not the whole text")
    return record


def _open_parsed(file: OpenFile, job: _ParseJob, wait: float | None) -> DocumentText:
    """Start the parse in a thread, or join the one that is running, and wait for its text.

    The parse outlives callers who stop waiting.
    """
    with _running_parses_lock:
        future = _running_parses.get(job)
        if future is None:
            future = Future()
            arguments = (os.dup(file.fd), job, current_owners(), future)
            threading.Thread(target=_run_job, args=arguments, daemon=True).start()
            _running_parses[job] = future
    text = queues.wait_for(future, "its document to be parsed", None) if wait is None else future.result(wait)
    record = _read_record(text.fileno(), os.fstat(text.fileno()).st_size)
    return DocumentText(os.dup(text.fileno()), record, job.limits.ocr)


def _run_job(source: int, job: _ParseJob, owners: Sequence[str], future: Future[IO[bytes]]) -> None:
    """Do the job, close `source`, and only then give the result to those who wait for it."""
    work = _recognise_batch if job.role is RECOGNISING else _parse
    try:
        try:
            text = work(source, job, owners)
        finally:
            os.close(source)
            with _running_parses_lock:
                del _running_parses[job]
    except Exception as error:
        future.set_exception(error)
    else:
        future.set_result(text)


def _parse(source: int, job: _ParseJob, owners: Sequence[str]) -> IO[bytes]:
    """Parse a document without recognising pictures, and cache its text.

    The file comes back open, and closes with its last reference, so deleting the cache harms no reader.
    """
    if cached := _open_cached(job):  # another parse ended after the caller had looked
        return open(cached.fd, "rb")
    text, record = _run_parser(source, job, owners, recognised=[], recognise=0)
    if record.get("refusal") in _TEMPORARY_REFUSALS:
        if job.role is not FOR_CALLER:  # it gave way to others, so a caller may fare better
            raise UnreadableError(record["refusal"])
        record["retry_at"] = time.time() + _RETRY_SECONDS
    if cached := _open_cached(job):  # which may hold recognised text by now
        return open(cached.fd, "rb")
    return _store(job, text, record)


def _recognise_batch(source: int, job: _ParseJob, owners: Sequence[str]) -> IO[bytes]:
    """Parse a document again, recognise its next few pictures, and cache the longer text.

    The model takes a core and much memory, so all workers and replicas take turns.
    """
    os.makedirs(job.limits.folder, mode=0o700, exist_ok=True)
    with file_locks.lock(f"{job.limits.folder}.lock", _LOCK_SECONDS):
        known = []
        if cached := _open_cached(job):
            if not cached.awaits_recognition:
                return open(cached.fd, "rb")
            os.close(cached.fd)
            known = cached.record["recognised"]
        text, record = _run_parser(source, job, owners, known, recognise=BATCH_PICTURES)
        if "refusal" in record:  # the rest of the document can still be read
            text, record = _run_parser(source, job._replace(role=FOR_CALLER), owners, known, recognise=0)
            record["retry_at"] = time.time() + _RETRY_SECONDS
        return _store(job, text, record)


def _run_parser(
    source: int, job: _ParseJob, owners: Sequence[str], recognised: list[str], recognise: int
) -> tuple[IO[bytes], dict[str, Any]]:
    """Have a parser process write the text to a new file. Returns that file and the record.

    `recognised` are the texts of the document's first pictures, and `recognise` is how many more to do.
    """
    text = unnamed_file(job.limits.folder)
    task = {
        "kind": job.kind,
        "view": job.view,
        "digest": job.digest,
        "recognised": recognised,
        "recognise": recognise,
    }
    record = parse(source, text.fileno(), task, job.limits, job.role, owners)
    if record.get("refusal") == "changed":
        raise UnreadableError("changed")
    return text, record


def _store(job: _ParseJob, text: IO[bytes], record: dict[str, Any]) -> IO[bytes]:
    """Append the record to the text, with the limits that it was made under, and save both in the cache."""
    if "refusal" in record:
        text.truncate(0)
    record |= job.limits._asdict()
    record |= {"folder": None, "root": None}  # no server path is stored
    record["size"] = text.seek(0, os.SEEK_END)
    encoded = json.dumps(record).encode()
    text.write(encoded + len(encoded).to_bytes(_LENGTH_BYTES))
    text.flush()
    with suppress(OSError):  # without a cache the document is still read
        save(job.path, job.limits.root, text.fileno())
    return text


def unnamed_file(folder: str) -> IO[bytes]:
    """Open a temporary file. It has no name, so neither a kill nor a purge meanwhile leaves it behind."""
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        return tempfile.TemporaryFile(dir=folder)
    except OSError:
        return tempfile.TemporaryFile()
