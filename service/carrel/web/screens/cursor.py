"""Cursor's workspaces and chats, for admins. Only the folder that the settings name is ever opened."""

from starlette.responses import Response

from carrel import cursor
from carrel.cursor import browse
from carrel.cursor.results import MigrationReport, Mode, PastMigration, abridged
from carrel.errors import CarrelError
from carrel.http.request_state import cursor_store_of
from carrel.web.conversation import turn_of
from carrel.web.page_request import PageRequest
from carrel.web.screen import screen

_MIGRATIONS_A_PAGE = 50


@screen("/cursor", audience="admins", lane="search")
def overview(visit: PageRequest) -> Response:
    if not (visit.store.settings.cursor_dir or visit.store.settings.cursor_home):
        return visit.render("cursor.html", workspaces=None)
    known = browse.overview(cursor_store_of(visit.store))
    return visit.render(
        "cursor.html",
        known=known,
        workspaces=visit.paging(100).cut(known.workspaces["items"]),
        problems=abridged(known.workspaces["problems"]),
        migrations=_migrations(visit),
    )


@screen("/cursor/migrations", audience="admins", lane="search")
def earlier(visit: PageRequest) -> Response:
    known = browse.overview(cursor_store_of(visit.store))
    migrations = visit.paging(_MIGRATIONS_A_PAGE).cut(_migrations(visit))
    return visit.render("cursor_migrations.html", known=known, migrations=migrations)


@overview.action("undo")
def undo(visit: PageRequest) -> Response:
    source, migration_id = cursor_store_of(visit.store), visit.form.text("migration")
    report = cursor.undo(source, migration_id, data_dir=visit.store.data.root)
    return _report(visit, report, "undone")


@screen("/cursor/chats", audience="admins", lane="search")
def chats(visit: PageRequest) -> Response:
    source, chosen = cursor_store_of(visit.store), visit.query.get("workspace")
    listing, known = cursor.list_sessions(source, chosen), browse.overview(source)
    others = (each for each in known.workspaces["items"] if each["id"] != chosen)
    return visit.render(
        "cursor_chats.html",
        known=known,
        workspace=chosen and known.labels.get(chosen, chosen),
        destinations=[each for each in others if each["id"] in known.destinations],
        chats=visit.paging(200).cut(listing["items"]),
        problems=abridged(listing["problems"]),
    )


@chats.action("preview")
def preview(visit: PageRequest) -> Response:
    return _report(visit, _migrate(visit, dry_run=True), "preview")


@chats.action("run")
def run(visit: PageRequest) -> Response:
    """The preview's form names the chats, so what runs is what was shown."""
    return _report(visit, _migrate(visit, dry_run=False), "done")


@screen("/cursor/chat", audience="admins", lane="search")
def one_chat(visit: PageRequest) -> Response:
    chat = cursor.read_session(cursor_store_of(visit.store), visit.query.text("id"), artifacts=False)
    page = visit.paging(50).cut(chat["messages"])
    return visit.render("cursor_chat.html", chat=chat, messages=page, turns=list(map(turn_of, page["items"])))


def _migrate(visit: PageRequest, *, dry_run: bool) -> MigrationReport:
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


def _migrations(visit: PageRequest) -> list[PastMigration]:
    return cursor.list_migrations(cursor_store_of(visit.store), data_dir=visit.store.data.root)["items"]


def _report(visit: PageRequest, report: MigrationReport, stage: str) -> Response:
    known, destination = browse.overview(cursor_store_of(visit.store)), visit.form.text("destination")
    label = known.labels.get(destination, destination)
    errors = [result["error"] for result in report["results"]]
    problems = abridged([found for found in report["problems"] if found not in errors])
    return visit.render(
        "cursor_report.html", report=report, stage=stage, known=known, destination=label, problems=problems
    )
