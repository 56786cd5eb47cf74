"""The routes under `/v1/migrations`, by which an admin starts a migration of legacy notes and follows it."""

from fastapi import Response

from carrel.db.paged_lists import Page
from carrel.http import routing
from carrel.http.routing import AnAdmin, Body, Paged, TheStore
from carrel.legacy import runs
from carrel.legacy.runs import MigrationRun

router = routing.router("Migrations", "/migrations")


class NewMigration(Body):
    """The flags of `carrel migrate notes`. Notes that have no user go to `owner`, by default `admin`.

    `users` gives the name in Carrel for a legacy user's id, as `--user` does.
    """

    table: str | None = None
    map: dict[str, str] | None = None
    owner: str | None = None
    users: dict[str, str] | None = None
    trust_names: bool = False
    dry_run: bool = False
    verify: bool = False
    decommission: bool = False
    restore: bool = False


@router.post("/notes", status_code=202)
def start_notes_migration(
    store: TheStore, admin: AnAdmin, response: Response, body: NewMigration | None = None
) -> MigrationRun:
    """Start a run on the database in `CARREL_LEGACY_URL`. Poll `Location` until it is no longer `running`."""
    run = runs.start_run(store, admin, body.model_dump(exclude_unset=True) if body else {})
    response.headers["Location"] = f"{router.prefix}/notes/{run['id']}"
    return run


@router.get("/notes")
def list_notes_migrations(store: TheStore, admin: AnAdmin, paging: Paged) -> Page[MigrationRun]:
    return runs.list_runs(store, paging)


@router.get("/notes/{run_id}")
def get_notes_migration(store: TheStore, admin: AnAdmin, run_id: str) -> MigrationRun:
    """A run's progress and, once it has ended, its report or its error."""
    return runs.get_run(store, run_id)
