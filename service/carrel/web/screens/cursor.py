"""Cursor's workspaces and chats, for admins. Only the folder that the settings name is ever opened."""

from collections.abc import Sequence
from typing import Any, TypeVar

from starlette.responses import Response

from carrel import cursor
from carrel.cursor.results import MigrationReport, Mode
from carrel.db.paging import Page
from carrel.errors import CarrelError
from carrel.http.state import cursor_store_of
from carrel.web.conversation import turn_of
from carrel.web.screen import screen
from carrel.web.visit import Visit

Item = TypeVar("Item")


@screen("/cursor", audience="admins", lane="search")
def overview(visit: Visit) -> Response:
    if visit.store.settings.cursor_dir is None:
        return visit.render("cursor.html", workspaces=None)
    source = cursor_store_of(visit.store)
    listing = cursor.list_workspaces(source)
    return visit.render(
        "cursor.html",
        workspaces=_page(visit, listing["items"], 100),
        problems=listing["problems"],
        migrations=cursor.list_migrations(source, data_dir=visit.store.data.root)["items"][:20],
    )


@overview.action("undo")
def undo(visit: Visit) -> Response:
    source, migration_id = cursor_store_of(visit.store), visit.form.text("migration")
    report = cursor.undo(source, migration_id, data_dir=visit.store.data.root)
    return _report(visit, report, "undone")


@screen("/cursor/chats", audience="admins", lane="search")
def chats(visit: Visit) -> Response:
    source, chosen = cursor_store_of(visit.store), visit.query.get("workspace")
    listing, workspaces = cursor.list_sessions(source, chosen), cursor.list_workspaces(source)["items"]
    return visit.render(
        "cursor_chats.html",
        workspace=next((each for each in workspaces if each["id"] == chosen), None),
        destinations=[each for each in workspaces if each["id"] != chosen and each["path"]],
        chats=_page(visit, listing["items"], 200),
        problems=listing["problems"],
    )


@chats.action("preview")
def preview(visit: Visit) -> Response:
    return _report(visit, _migrate(visit, dry_run=True), "preview")


@chats.action("run")
def run(visit: Visit) -> Response:
    """The preview's form names the chats, so what runs is what was shown."""
    return _report(visit, _migrate(visit, dry_run=False), "done")


@screen("/cursor/chat", audience="admins", lane="search")
def one_chat(visit: Visit) -> Response:
    chat = cursor.read_session(cursor_store_of(visit.store), visit.query.text("id"), artifacts=False)
    page = _page(visit, chat["messages"], 50)
    return visit.render("cursor_chat.html", chat=chat, messages=page, turns=list(map(turn_of, page["items"])))


def _migrate(visit: Visit, *, dry_run: bool) -> MigrationReport:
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


def _report(visit: Visit, report: MigrationReport, stage: str) -> Response:
    source, destination = cursor_store_of(visit.store), visit.form.text("destination")
    paths: dict[str, Any] = {each["id"]: each["path"] for each in cursor.list_workspaces(source)["items"]}
    return visit.render(
        "cursor_report.html",
        report=report,
        stage=stage,
        names={chat["id"]: chat["name"] for chat in cursor.list_sessions(source)["items"]},
        destination=paths.get(destination) or destination,
    )


def _page(visit: Visit, items: Sequence[Item], size: int) -> Page[Item]:
    paging = visit.paging(size)
    return paging.of(list(items[paging.offset : paging.offset + size]), len(items))
