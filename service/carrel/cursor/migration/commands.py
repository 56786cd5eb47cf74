"""The public functions that move, copy and undo, from the first check to the last write.

An unpack (`packs/unpacking.py`) takes the same steps, with another plan.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from carrel.clock import rfc3339
from carrel.cursor.catalog import Catalog
from carrel.cursor.catalog_builder import build_catalog
from carrel.cursor.lookup import IdOrIndex, find_chat, require_chats_or_workspace
from carrel.cursor.migration import record_moves, replay, unpacked_files
from carrel.cursor.migration.backup import back_up
from carrel.cursor.migration.database_locks import MigrationDatabases, open_databases
from carrel.cursor.migration.journal import MigrationSummary, RowJournals, journals_of, scratch_journal
from carrel.cursor.migration.overtaken_updates import give_up_overtaken_updates
from carrel.cursor.migration.plan import MigrationPlanner
from carrel.cursor.migration.selection import select_chats
from carrel.cursor.results import CursorProblem, Listing, MigrationReport, Mode, Outcome, PastMigration
from carrel.cursor.storage import images, move_log
from carrel.cursor.storage.store import CursorStore
from carrel.errors import CarrelError


def migrate(
    store: CursorStore,
    mode: Mode,
    destination: str,
    *,
    sessions: Sequence[IdOrIndex] = (),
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
    require_chats_or_workspace(sessions, source)
    journals = journals_of(store, data_dir)
    request = [mode, [str(session) for session in sessions], source, destination]
    with open_databases(store, writing=not dry_run) as databases:
        catalog = catalog_now(databases)
        unfinished = interrupted(journals)
        notices = [interruption_notice(earlier, is_finished=not dry_run) for earlier in unfinished]
        if unfinished and not dry_run:
            # Finishing a copy shifts the list, so indexes are resolved as the user saw them.
            sessions = [_id_if_found(catalog, session) for session in sessions]
            finished = [resume(journals, databases, earlier, data_dir) for earlier in unfinished]
            for earlier in finished:
                if earlier.request == request and earlier.state == "done":
                    return _report(earlier, earlier.results, notices)
            catalog = catalog_now(databases)

        selection = select_chats(catalog, sessions, source, destination, force)
        move_log.load(store)  # so that a dry run refuses a damaged log too
        target = selection.destination
        summary = MigrationSummary(journals.store_name, mode, request, target.path or target.id, target.id)
        with scratch_journal(summary) if dry_run else journals.create(summary) as journal:
            MigrationPlanner(catalog, databases, journal, target).plan(selection.chats)
            if not dry_run:
                prepare_to_write(catalog, databases, summary, data_dir)

        report = _report(summary, summary.results, notices + catalog.problems())
        if summary.families and not dry_run:
            carry_out(journals, databases, summary)
        else:  # no journal was kept, so the ids that were planned name nothing
            report["migration_id"] = None
            report["dry_run"] = dry_run
            for result in report["results"]:
                result["new_session_id"] = None
        return report


def undo(store: CursorStore, migration_id: str, *, data_dir: Path | None = None) -> MigrationReport:
    """Put back what a migration changed, and keep what Cursor wrote since. Undoing twice does nothing."""
    journals = journals_of(store, data_dir)
    with journals.open(migration_id):
        pass  # a wrong id is refused even while Cursor runs
    with open_databases(store, writing=True) as databases:
        others = [summary for summary in interrupted(journals) if summary.id != migration_id]
        for other in others:
            resume(journals, databases, other, data_dir)
        with journals.open(migration_id) as journal:
            summary = journal.summary
            if summary.state == "done":
                _require_not_moved_on(journals, summary)
            if summary.state != "undone":
                record_moves.record_returns(catalog_now(databases), summary, data_dir)
                replay.backwards(journal, databases)
                _remove_copied_images(store, journals, summary)
                record_moves.tidy_after_undo(catalog_now(databases), summary, data_dir)
            if _reported_state(summary) == "undone" and not _has_standing_successor(journals, summary):
                unpacked_files.remove_files(journal, store)
    notices = [interruption_notice(other, is_finished=True) for other in others]
    return _report(summary, summary.undo_results, notices)


def list_migrations(store: CursorStore, *, data_dir: Path | None = None) -> Listing[PastMigration]:
    """The migrations of this store, newest first."""
    summaries = journals_of(store, data_dir).summaries()
    return {"items": [_describe(summary) for summary in reversed(summaries)], "problems": []}


def _describe(summary: MigrationSummary) -> PastMigration:
    return {
        "id": summary.id,
        "mode": summary.mode,
        "state": _reported_state(summary),
        "created_at": rfc3339(summary.created),
        "sources": [{"id": source_id, "name": label} for source_id, label in summary.source_labels.items()],
        "target": {"id": summary.destination_id, "name": summary.target_label or summary.destination},
        "chats": [
            {"id": chat_id, "name": summary.names.get(chat_id, chat_id)} for chat_id in summary.families
        ],
    }


def _reported_state(summary: MigrationSummary) -> str:
    """The state as users see it. The journal says `undone` once an undo has run, whatever it had to leave."""
    put_back = [result["ok"] for result in summary.undo_results]
    if summary.state != "undone" or all(put_back):
        return summary.state
    return "partly_undone" if any(put_back) else "undo_refused"


def catalog_now(databases: MigrationDatabases) -> Catalog:
    return build_catalog(databases.store, databases.global_db)


def prepare_to_write(
    catalog: Catalog, databases: MigrationDatabases, summary: MigrationSummary, data_dir: Path | None
) -> None:
    """The last steps before a journal is published: the backups, the move log, and a check for other programs."""
    if summary.families:
        for workspace_id in (*summary.destination_ids, *summary.source_ids):
            back_up(databases.get(workspace_id), summary.id)
        record_moves.record_departures(catalog, summary, data_dir)
    databases.require_undisturbed()


def carry_out(
    journals: RowJournals, databases: MigrationDatabases, summary: MigrationSummary
) -> MigrationSummary:
    """Apply a journal in the direction that its state asks for, and return its summary afterwards."""
    with journals.open(summary.id) as journal:
        if summary.state == "running":
            replay.forwards(journal, databases)
        else:
            replay.backwards(journal, databases)
    return journal.summary


def interrupted(journals: RowJournals) -> list[MigrationSummary]:
    return [summary for summary in journals.summaries() if summary.state in ("running", "undoing")]


def resume(
    journals: RowJournals, databases: MigrationDatabases, summary: MigrationSummary, data_dir: Path | None
) -> MigrationSummary:
    """Finish an interrupted migration or undo. Its chats may have been continued, so the move log is updated."""
    if summary.state == "running" and summary.mode == "unpack":
        with journals.open(summary.id) as journal:
            give_up_overtaken_updates(journal, databases)
    elif summary.state == "running":
        record_moves.record_departures(catalog_now(databases), summary, data_dir)
    else:
        record_moves.record_returns(catalog_now(databases), summary, data_dir)
    return carry_out(journals, databases, summary)


def _id_if_found(catalog: Catalog, session: IdOrIndex) -> IdOrIndex:
    with suppress(CarrelError):
        return find_chat(catalog, session).id
    return session


def _require_not_moved_on(journals: RowJournals, summary: MigrationSummary) -> None:
    """Refuse to undo a migration whose chats a later move has taken elsewhere, or a later unpack has updated."""
    for later in reversed(journals.summaries()):
        if later.id == summary.id:
            return
        if later.state == "done" and later.mode != "copy" and later.arriving_ids & summary.arriving_ids:
            deed = "moved some of these chats on" if later.mode == "move" else "updated some of these chats"
            detail = f"A later {later.mode} ({later.id}) has {deed}."
            hint = f"Nothing was changed. Undo that {later.mode} ({later.id}) first."
            raise CarrelError("migration_failed", detail, hint)


def _remove_copied_images(store: CursorStore, journals: RowJournals, summary: MigrationSummary) -> None:
    """Remove the images of an undone migration, unless a chat that stays, or came later, may show them."""
    if not summary.images or _reported_state(summary) != "undone":
        return
    later_arrivals = [
        other
        for other in journals.summaries()
        if summary.destination_id in other.destination_ids and other.created >= summary.created
    ]
    if all(_reported_state(other) == "undone" for other in later_arrivals):
        images.remove_copies(store, summary.images, summary.destination_id)


def _has_standing_successor(journals: RowJournals, summary: MigrationSummary) -> bool:
    """Whether a later migration that was not undone may rely on the files that this one added."""
    later = [other for other in journals.summaries() if other.created > summary.created]
    return any(_reported_state(other) != "undone" for other in later)


def interruption_notice(summary: MigrationSummary, is_finished: bool) -> CursorProblem:
    hint = "It has now been finished." if is_finished else "The next move, copy or undo finishes it first."
    detail = f"An earlier {summary.mode} ({summary.id}) had been interrupted."
    return {"code": "migration_failed", "detail": detail, "hint": hint}


def _report(
    summary: MigrationSummary, results: list[Outcome], problems: list[CursorProblem]
) -> MigrationReport:
    return {
        "migration_id": summary.id,
        "mode": summary.mode,
        "dry_run": False,
        "results": results,
        "problems": problems,
    }
