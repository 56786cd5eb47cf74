"""Running a notes migration in the background, for `POST /v1/migrations/notes`, and reporting its state.

A run's state is in the database, so any replica reports it. Its thread holds a lock that dies with
the process: a run that says `running` while the lock is free was interrupted.
"""

import json
import logging
import threading
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import asdict
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, insert, select, update
from typing_extensions import TypedDict

from carrel import file_locks
from carrel.accounts.users import User
from carrel.clock import now_ms, rfc3339
from carrel.db.migration_tables import legacy_runs as runs
from carrel.db.paged_lists import Page, Paging
from carrel.db.rows import columns_for, first_row
from carrel.db.stored_values import check_label, new_id, to_json
from carrel.errors import CarrelError
from carrel.legacy.admin_answers import AdminAnswers
from carrel.legacy.migration_lock import already_running
from carrel.legacy.notes.migration import check_options, migrate_notes
from carrel.legacy.reports import NotesReport
from carrel.store import Store
from carrel.workspaces.access import no_such

log = logging.getLogger("carrel.legacy")

_MODES = ("dry_run", "verify", "decommission", "restore")
_PROGRESS_SECONDS = 0.5
_START_SECONDS = 1  # a status request holds the lock for a moment


# A run as the API answers it.
class MigrationRun(TypedDict):
    id: str
    status: Literal["running", "succeeded", "failed", "interrupted"]
    options: dict[str, Any]
    done: int
    total: int | None
    report: NotesReport | None
    error: dict[str, Any] | None
    user: str
    created_at: str
    updated_at: str


class _RunRow(NamedTuple):
    id: str
    status: Literal["running", "succeeded", "failed", "interrupted"]
    options: str
    done: int
    total: int | None
    report: str | None
    error: str | None
    user_name: str
    created_at: int
    updated_at: int


_RUNS = select(*columns_for(_RunRow, runs))


def start_run(store: Store, admin: User, options: Mapping[str, Any]) -> MigrationRun:
    """Start `migrate_notes` in a thread, with these arguments, on the source in the settings."""
    source = store.settings.legacy_url
    if not source:
        raise CarrelError(
            "source_unavailable",
            "The server has no database to migrate from.",
            "Ask the operator to set CARREL_LEGACY_URL and to restart it.",
        )
    check_options(options.get("map") or {}, *(options.get(mode, False) for mode in _MODES))
    check_label("table", options.get("table"))
    AdminAnswers(
        options.get("owner"), options.get("users") or {}
    )  # a bad one is refused before the run starts
    run_id = new_id("migration")
    now = now_ms()
    row = {
        "id": run_id,
        "options": to_json("map", options),
        "status": "running",
        "done": 0,
        "user_name": admin.name,
        "created_at": now,
        "updated_at": now,
    }
    with ExitStack() as held:
        try:
            held.enter_context(_lock(store, _START_SECONDS))
        except CarrelError:
            raise already_running() from None
        _update(store, runs.c.status == "running", status="interrupted")
        with store.db.write() as connection:
            connection.execute(insert(runs), row)
        started = _read_run(store, run_id)
        # A daemon, since a run may be cut off anywhere and must not hold up the server's exit.
        arguments = (store, run_id, source, options, held.pop_all())
        threading.Thread(target=_migrate_and_record, args=arguments, name=run_id, daemon=True).start()
    return started


def get_run(store: Store, run_id: str) -> MigrationRun:
    _mark_interrupted(store)
    return _read_run(store, run_id if run_id.isprintable() else "")


def list_runs(store: Store, paging: Paging) -> Page[MigrationRun]:
    _mark_interrupted(store)
    with store.db.read() as connection:
        newest_first = _RUNS.order_by(runs.c.created_at.desc(), runs.c.id.desc())
        return paging.fetch(connection, newest_first, lambda row: _as_answer(_RunRow._make(row)))


def _migrate_and_record(
    store: Store, run_id: str, source: str, options: Mapping[str, Any], held: ExitStack
) -> None:
    """The run's thread. It releases the lock in `held` once it has stored the outcome."""
    is_this_run = runs.c.id == run_id
    last_stored_at = 0.0

    def progress(done: int, total: int | None) -> None:
        nonlocal last_stored_at
        if done == total or time.monotonic() - last_stored_at > _PROGRESS_SECONDS:
            last_stored_at = time.monotonic()
            _update(store, is_this_run, done=done, total=total)

    with held:
        try:
            report = migrate_notes(source, **options, store=store, progress=progress)
            outcome = {
                "status": "failed" if report.failed else "succeeded",
                "report": json.dumps(asdict(report)),
            }
        except CarrelError as error:
            outcome = {"status": "failed", "error": json.dumps(error.problem())}
        except Exception:
            log.exception("%s failed", run_id)
            fault = CarrelError(
                "internal_error", "A fault in Carrel stopped the run.", "The log has the details."
            )
            outcome = {"status": "failed", "error": json.dumps(fault.problem())}
        with suppress(CarrelError):  # with the database gone, the run will read as interrupted
            _update(store, is_this_run, **outcome)


def _mark_interrupted(store: Store) -> None:
    """Mark a run as interrupted if it says `running` although nobody holds its lock."""
    with store.db.read() as connection:
        running = connection.scalar(select(runs.c.id).where(runs.c.status == "running"))
    if running:
        with suppress(CarrelError), _lock(store, 0):
            _update(store, runs.c.status == "running", status="interrupted")


def _lock(store: Store, seconds: float) -> AbstractContextManager[None]:
    return file_locks.lock(store.data.locks / "migration-run", seconds)


def _update(store: Store, which: ColumnElement[bool], **values: Any) -> None:
    with store.db.write() as connection:
        connection.execute(update(runs).where(which).values(**values, updated_at=now_ms()))


def _read_run(store: Store, run_id: str) -> MigrationRun:
    with store.db.read() as connection:
        row = first_row(_RunRow, connection.execute(_RUNS.where(runs.c.id == run_id)))
    if row is None:
        raise no_such("migration")
    return _as_answer(row)


def _as_answer(row: _RunRow) -> MigrationRun:
    return MigrationRun(
        id=row.id,
        status=row.status,
        options=json.loads(row.options),
        done=row.done,
        total=row.total,
        report=NotesReport(**json.loads(row.report)) if row.report else None,
        error=json.loads(row.error) if row.error else None,
        user=row.user_name,
        created_at=rfc3339(row.created_at),
        updated_at=rfc3339(row.updated_at),
    )
