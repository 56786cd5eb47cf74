"""`unpack`: the public function that puts a pack's chats into this machine's Cursor."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from carrel.cursor.migration import commands
from carrel.cursor.migration.database_locks import open_databases
from carrel.cursor.migration.journal import MigrationSummary, journals_of, scratch_journal
from carrel.cursor.packs.destinations import Destinations
from carrel.cursor.packs.pack_file import Pack, read_pack
from carrel.cursor.packs.plan import UnpackPlanner
from carrel.cursor.results import CursorProblem, Unpacked, UnpackReport
from carrel.cursor.storage.store import CursorStore
from carrel.errors import CarrelError


def unpack(
    store: CursorStore,
    file: str | Path | IO[bytes],
    destination: str | None = None,
    *,
    folders: Mapping[str, str] | None = None,
    dry_run: bool = False,
    data_dir: Path | None = None,
) -> UnpackReport:
    """Put a pack's chats into the workspace `destination`, or where `folders` maps the folder of each.

    A chat that is here already is brought up to date where it is, or kept twice if both sides have continued it.
    `undo` takes it all back. A migration that was interrupted is finished first.
    """
    with ExitStack() as stack:
        try:
            if isinstance(file, str | Path):
                file = stack.enter_context(Path(file).expanduser().open("rb"))
            pack = stack.enter_context(read_pack(file))
        except OSError as error:
            detail = f"The pack cannot be read: {error.strerror}."
            raise CarrelError("invalid_argument", detail, "Check its name and its permissions.") from error
        return _unpack(store, pack, destination, dict(folders or {}), dry_run, data_dir)


def _unpack(
    store: CursorStore,
    pack: Pack,
    destination: str | None,
    folders: dict[str, str],
    dry_run: bool,
    data_dir: Path | None,
) -> UnpackReport:
    journals = journals_of(store, data_dir)
    request = ["unpack", [pack.digest, folders], None, destination]
    with open_databases(store, writing=not dry_run) as databases:
        interrupted = commands.interrupted(journals)
        notices = [commands.interruption_notice(earlier, is_finished=not dry_run) for earlier in interrupted]
        if not dry_run:
            finished = [commands.resume(journals, databases, earlier, data_dir) for earlier in interrupted]
            for earlier in finished:
                is_whole = all(result["ok"] for result in earlier.results)
                if earlier.request == request and earlier.state == "done" and is_whole:
                    return _report(earlier.id, False, earlier.unpacked, notices + pack.problems)

        catalog = commands.catalog_now(databases)
        destinations = Destinations(catalog, pack, destination, folders)
        summary = MigrationSummary(journals.store_name, "unpack", request, destination="", destination_id="")
        with scratch_journal(summary) if dry_run else journals.create(summary) as journal:
            results = UnpackPlanner(catalog, databases, journal, pack).plan(destinations)
            if not dry_run:
                commands.prepare_to_write(catalog, databases, summary, data_dir)

        problems = notices + pack.problems + catalog.problems()
        if dry_run or not summary.families:
            return _report(None, dry_run, results, problems)
        commands.carry_out(journals, databases, summary)
        return _report(summary.id, False, results, problems)


def _report(
    migration_id: str | None, dry_run: bool, results: list[Unpacked], problems: list[CursorProblem]
) -> UnpackReport:
    for result in results:
        if dry_run and result["action"] in ("added", "kept_twice"):  # the real run draws another id
            result["new_session_id"] = None
    return {
        "migration_id": migration_id,
        "mode": "unpack",
        "dry_run": dry_run,
        "results": results,
        "problems": problems,
    }
