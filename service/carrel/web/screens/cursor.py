"""The web page's Cursor screens: its workspaces, their chats, one chat, and earlier moves and copies.

They are for admins. Only the folders that the settings name are ever opened.
"""

from starlette.responses import Response

from carrel import cursor
from carrel.cursor.listings import list_sessions_with_overview, read_overview
from carrel.cursor.problems import abridge_problems
from carrel.cursor.results import MigrationReport, Mode, PastMigration
from carrel.errors import CarrelError
from carrel.http.request_state import cursor_store_of
from carrel.web.conversation import turn_of
from carrel.web.cursor_names import CursorNames, naming_refusals
from carrel.web.page_visit import PageVisit
from carrel.web.screen import screen
from carrel.web.screens import cursor_packs  # noqa: F401 (it adds its routes)
from carrel.web.screens.cursor_packs import download_or_warn

_WORKSPACES_A_PAGE = 100
_CHATS_A_PAGE = 200
_MESSAGES_A_PAGE = 50
_MIGRATIONS_A_PAGE = 50


@screen("/cursor", audience="admins", thread_pool="search")
def workspaces(visit: PageVisit) -> Response:
    if not (visit.store.settings.cursor_dir or visit.store.settings.cursor_home):
        return visit.render("cursor.html", workspaces=None)
    overview = read_overview(cursor_store_of(visit.store))
    return visit.render(
        "cursor.html",
        overview=overview,
        workspaces=visit.paging(_WORKSPACES_A_PAGE).cut(overview.workspaces["items"]),
        problems=CursorNames.of(overview).problems(abridge_problems(overview.workspaces["problems"])),
        migrations=_migrations(visit),
    )


@screen("/cursor/migrations", audience="admins", thread_pool="search")
def past_migrations(visit: PageVisit) -> Response:
    overview = read_overview(cursor_store_of(visit.store))
    migrations = visit.paging(_MIGRATIONS_A_PAGE).cut(_migrations(visit))
    return visit.render("cursor_migrations.html", overview=overview, migrations=migrations)


@workspaces.action("undo")
@naming_refusals
def undo(visit: PageVisit) -> Response:
    migration_id = visit.form.text("migration")
    report = cursor.undo(cursor_store_of(visit.store), migration_id, data_dir=visit.store.data.root)
    return _render_report(visit, report, "undone")


@screen("/cursor/chats", audience="admins", thread_pool="search")
@naming_refusals
def chats(visit: PageVisit) -> Response:
    """The chats of one workspace, or all of them, in a form that moves or copies those that are ticked."""
    chosen = visit.query.get("workspace")
    listing, overview = list_sessions_with_overview(cursor_store_of(visit.store), chosen)
    destinations = [
        workspace
        for workspace in overview.workspaces["items"]
        if workspace["id"] != chosen and workspace["id"] in overview.destination_ids
    ]
    return visit.render(
        "cursor_chats.html",
        overview=overview,
        workspace=chosen and overview.labels.get(chosen, chosen),
        destinations=destinations,
        chats=visit.paging(_CHATS_A_PAGE).cut(listing["items"]),
        problems=CursorNames.of(overview).problems(abridge_problems(listing["problems"])),
    )


@chats.action("preview")
@naming_refusals
def preview(visit: PageVisit) -> Response:
    return _render_report(visit, _migrate(visit, dry_run=True), "preview")


@chats.action("run")
@naming_refusals
def run(visit: PageVisit) -> Response:
    """Move or copy the chats. The preview's form names them, so what runs is what was shown."""
    return _render_report(visit, _migrate(visit, dry_run=False), "done")


@chats.action("pack")
@naming_refusals
def pack(visit: PageVisit) -> Response:
    if not visit.form.getlist("chat"):
        raise CarrelError("invalid_argument", "Nothing is chosen.", "Tick the chats to pack.")
    return download_or_warn(visit, visit.form.getlist("chat"))


@screen("/cursor/chat", audience="admins", thread_pool="search")
@naming_refusals
def one_chat(visit: PageVisit) -> Response:
    store = cursor_store_of(visit.store)
    chat = cursor.read_session(store, visit.query.text("id"), artifacts=False)
    page = visit.paging(_MESSAGES_A_PAGE).cut(chat["messages"])
    problems = chat["problems"] and CursorNames.of(read_overview(store)).problems(chat["problems"])
    turns = list(map(turn_of, page["items"]))
    return visit.render("cursor_chat.html", chat=chat, messages=page, turns=turns, problems=problems)


def _migrate(visit: PageVisit, *, dry_run: bool) -> MigrationReport:
    form = visit.form
    mode: Mode = "move" if form.text("mode") == "move" else "copy"
    if not form.getlist("chat") or not form.text("destination"):
        raise CarrelError("invalid_argument", "Nothing is chosen.", "Tick some chats, and choose where to.")
    return cursor.migrate(
        cursor_store_of(visit.store),
        mode,
        form.text("destination"),
        sessions=form.getlist("chat"),
        dry_run=dry_run,
        data_dir=visit.store.data.root,
    )


def _migrations(visit: PageVisit) -> list[PastMigration]:
    return cursor.list_migrations(cursor_store_of(visit.store), data_dir=visit.store.data.root)["items"]


def _render_report(visit: PageVisit, report: MigrationReport, stage: str) -> Response:
    """The page with each chat's result. `stage` is `preview`, `done` or `undone`."""
    overview = read_overview(cursor_store_of(visit.store))
    destination = visit.form.text("destination")
    label = overview.labels.get(destination, destination)
    errors = [result["error"] for result in report["results"]]
    problems = abridge_problems([problem for problem in report["problems"] if problem not in errors])
    former_names = {
        chat["id"]: chat["name"]
        for migration in _migrations(visit)
        if migration["id"] == report["migration_id"]
        for chat in migration["chats"]
        if chat["name"] != chat["id"]
    }
    return visit.render(
        "cursor_report.html",
        report=report,
        stage=stage,
        overview=overview,
        destination=label,
        names=CursorNames.of(overview, former_names),
        problems=problems,
    )
