"""Move, copy and undo, from the first check to the last write."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from carrel.clock import rfc3339
from carrel.cursor.catalog import Catalog
from carrel.cursor.lookup import Session, find_chat, require_one
from carrel.cursor.migration import record_moves, replay
from carrel.cursor.migration.backup import back_up
from carrel.cursor.migration.database_locks import Databases, access
from carrel.cursor.migration.journal import RowJournals, Summary, journals_of, scratch_journal
from carrel.cursor.migration.plan import Planner
from carrel.cursor.migration.selection import select
from carrel.cursor.results import CursorProblem, Listing, MigrationReport, Mode, Outcome, PastMigration
from carrel.cursor.storage import images, move_log
from carrel.cursor.storage.store import CursorStore
from carrel.errors import CarrelError


def migrate(
    store: CursorStore,
    mode: Mode,
    destination: str,
    *,
    sessions: Sequence[Session] = (),
    source: str | None = None,
    dry_run: bool = False,
    force: bool = False,
    data_dir: Path | None = None,
) -> MigrationReport:
    """Move or copy the given chats, or all those of the workspace `source`, to the workspace `destination`.

    A migration that was interrupted is finished first. If it was this very one, that is all there is to do.
    """
    if mode not in ("move", "copy"):
        raise CarrelError("invalid_argument", "The mode is neither move nor copy.", "Use one of the two.")
    require_one(sessions, source)
    journals, request = journals_of(store, data_dir), [mode, [str(s) for s in sessions], source, destination]
    with access(store, writing=not dry_run) as databases:
        catalog, unfinished = Catalog(store, databases[None]), _unfinished(journals)
        notes = [_interrupted(summary, finished=not dry_run) for summary in unfinished]
        if unfinished and not dry_run:
            sessions = [_pinned(catalog, session) for session in sessions]
            for summary in [_resume(journals, databases, summary, data_dir) for summary in unfinished]:
                if summary.request == request and summary.state == "done":
                    return _report(summary, summary.results, notes)
            catalog = Catalog(store, databases[None])
        selection = select(catalog, sessions, source, destination, force)
        move_log.load(store)  # so that a dry run refuses damaged notes too
        target = selection.destination
        summary = Summary(journals.store_name, mode, request, target.path or target.id, target.id)
        with scratch_journal(summary) if dry_run else journals.create(summary) as journal:
            Planner(catalog, databases, journal, target).plan(selection.chats)
            for workspace_id in (target.id, *summary.source_ids) if summary.families and not dry_run else ():
                back_up(databases[workspace_id], summary.id)
            if summary.families and not dry_run:
                record_moves.note_departures(catalog, summary, data_dir)
            if not dry_run:
                databases.require_undisturbed()
        report = _report(summary, summary.results, notes + catalog.problems())
        if dry_run or not summary.families:
            report["migration_id"], report["dry_run"] = None, dry_run
            for result in report["results"]:
                result["new_session_id"] = None
        else:
            _finish(journals, databases, summary)
        return report


def undo(store: CursorStore, migration_id: str, *, data_dir: Path | None = None) -> MigrationReport:
    """Put back what a migration changed, and keep what Cursor wrote since. Undoing twice does nothing."""
    journals = journals_of(store, data_dir)
    with journals.open(migration_id):
        pass  # a wrong id is refused even while Cursor runs
    with access(store, writing=True) as databases:
        others = [summary for summary in _unfinished(journals) if summary.id != migration_id]
        for other in others:
            _resume(journals, databases, other, data_dir)
        with journals.open(migration_id) as journal:
            summary = journal.summary
            if summary.state == "done":
                _require_latest(journals, summary)
            if summary.state != "undone":
                record_moves.note_returns(Catalog(store, databases[None]), summary, data_dir)
                replay.backwards(journal, databases)
                _remove_images(store, journals, summary)
                record_moves.settle_after_undo(Catalog(store, databases[None]), summary, data_dir)
    return _report(summary, summary.undo_results, [_interrupted(other, finished=True) for other in others])


def list_migrations(store: CursorStore, *, data_dir: Path | None = None) -> Listing[PastMigration]:
    """The migrations of this store, newest first."""
    items: list[PastMigration] = [
        {
            "id": summary.id,
            "mode": summary.mode,
            "state": _state(summary),
            "created_at": rfc3339(summary.created),
            "destination": summary.destination,
            "sessions": len(summary.families),
            "sources": [{"id": key, "name": name} for key, name in summary.named_origins.items()],
            "target": {"id": summary.destination_id, "name": summary.target_label or summary.destination},
            "chats": [{"id": key, "name": summary.names.get(key, key)} for key in summary.families],
        }
        for summary in reversed(journals_of(store, data_dir).summaries())
    ]
    return {"items": items, "problems": []}


def _state(summary: Summary) -> str:
    """The journal says `undone` once an undo has run, whatever it had to leave."""
    put_back = [result["ok"] for result in summary.undo_results]
    if summary.state != "undone" or all(put_back):
        return summary.state
    return "partly_undone" if any(put_back) else "undo_refused"


def _remove_images(store: CursorStore, journals: RowJournals, summary: Summary) -> None:
    """Unless a chat that stays, or one that came later, may show them."""
    if summary.images and _state(summary) == "undone":
        arrivals = (other for other in journals.summaries() if other.destination_id == summary.destination_id)
        if all(_state(other) == "undone" for other in arrivals if other.created >= summary.created):
            images.remove_copies(store, summary.images, summary.destination_id)


def _unfinished(journals: RowJournals) -> list[Summary]:
    return [summary for summary in journals.summaries() if summary.state in ("running", "undoing")]


def _resume(journals: RowJournals, databases: Databases, summary: Summary, data_dir: Path | None) -> Summary:
    """Finish an interrupted migration or undo. Its chats may have been continued meanwhile."""
    note = record_moves.note_departures if summary.state == "running" else record_moves.note_returns
    note(Catalog(databases.store, databases[None]), summary, data_dir)
    return _finish(journals, databases, summary)


def _finish(journals: RowJournals, databases: Databases, summary: Summary) -> Summary:
    with journals.open(summary.id) as journal:
        (replay.forwards if summary.state == "running" else replay.backwards)(journal, databases)
    return journal.summary


def _pinned(catalog: Catalog, session: Session) -> Session:
    """An index as the user saw it, before finishing an earlier migration shifts the list."""
    with suppress(CarrelError):
        return find_chat(catalog, session).id
    return session


def _require_latest(journals: RowJournals, summary: Summary) -> None:
    for later in reversed(journals.summaries()):
        if later.id == summary.id:
            return
        if later.state == "done" and later.mode == "move" and later.arriving & summary.arriving:
            detail = f"{later.id} has moved some of these chats on."
            raise CarrelError("migration_failed", detail, f"Nothing was changed. Undo {later.id} first.")


def _interrupted(summary: Summary, finished: bool) -> CursorProblem:
    hint = "It has now been finished." if finished else "The next move, copy or undo finishes it first."
    return {"code": "migration_failed", "detail": f"{summary.id} had been interrupted.", "hint": hint}


def _report(summary: Summary, results: list[Outcome], problems: list[CursorProblem]) -> MigrationReport:
    return {
        "migration_id": summary.id,
        "mode": summary.mode,
        "dry_run": False,
        "results": results,
        "problems": problems,
    }
