"""The history screens: who changed what, the difference that it made, and a file's earlier versions."""

from collections.abc import Iterable
from contextlib import suppress

from starlette.responses import Response

from carrel.cases.sessions import SessionTitle, titles_of
from carrel.errors import CarrelError
from carrel.files.states import examine_at
from carrel.history.earlier_versions import open_file
from carrel.history.log import path_now
from carrel.history.review.comparisons import effect_of, effect_of_restoring
from carrel.history.review.entries import HistoryEntry, entries_page, entry_of, entry_of_one, lines_page
from carrel.history.undo import restore_file
from carrel.jail import Jail
from carrel.web.case_or_session import CaseOrSession, place_of, workspace_routes
from carrel.web.diffs import compare_effects
from carrel.web.page_visit import PageVisit
from carrel.web.previews import preview
from carrel.web.screen import screen


@screen(*workspace_routes("/history"))
def history(visit: PageVisit) -> Response:
    """The history of a workspace, a folder or a file."""
    place = place_of(visit)
    path = visit.path
    page = entries_page(place.workspace, visit.paging(50), path)
    with place.workspace.open() as jail:
        current = _version_now(jail, path)
    listed = [entry.lines[0].change for entry in page["items"]]
    lists_only_files = all(change["type"] == "file" for change in listed)
    was_file = lists_only_files and any(change["path"] == path for change in listed)
    return visit.render(
        "history.html",
        place=place,
        path=path,
        entries=page,
        current=current,
        of_file=bool(current) or was_file,
        sessions=_session_titles(place, page["items"]),
    )


@screen(*workspace_routes("/entry"))
def one_entry(visit: PageVisit) -> Response:
    """All the paths that one call changed."""
    place = place_of(visit)
    change_id = visit.query.id("id")
    entry = entry_of(place.workspace, change_id)
    lines = lines_page(place.workspace, change_id, visit.paging(100))
    return visit.render(
        "entry.html", place=place, entry=entry, lines=lines, sessions=_session_titles(place, [entry])
    )


@screen(*workspace_routes("/change"), thread_pool="search")
def one_change(visit: PageVisit) -> Response:
    """What one change did to one path."""
    place = place_of(visit)
    change_id = visit.query.id("id")
    alone = entry_of_one(place.workspace, change_id)
    line = alone.lines[0]
    now_at = path_now(place.workspace, line.change)
    with place.workspace.open() as jail:
        current = _version_now(jail, now_at)
    effects = [] if line.deed == "moved" and not line.replaced else [effect_of(place.workspace, change_id)]
    return visit.render(
        "change.html",
        place=place,
        line=line,
        alone=alone,
        entry=entry_of(place.workspace, change_id),
        now_at=now_at,
        current=current,
        compared=compare_effects(place.workspace, effects),
        sessions=_session_titles(place, [alone]),
    )


@screen(*workspace_routes("/version"), thread_pool="search")
def one_version(visit: PageVisit) -> Response:
    """An earlier version of a file, and what restoring it would change."""
    place = place_of(visit)
    version = _version_in_query(visit)
    with place.workspace.open() as jail, open_file(place.workspace, visit.path, version) as (path, file):
        current = _version_now(jail, path)  # before the comparison, so that it never vouches for more
        effects = [effect_of_restoring(place.workspace, jail, path, version)] if current else []
        return visit.render(
            "version.html",
            place=place,
            path=path,
            version=version,
            size=file.stat.st_size,
            current=current,
            compared=compare_effects(place.workspace, effects),
            preview=preview(place, jail, path, file, visit.query, version),
        )


@one_version.change("restore")
def restore(visit: PageVisit) -> Response:
    place = place_of(visit)
    version_seen = visit.form.text("current")
    done = restore_file(
        place.workspace,
        visit.path,
        _version_in_query(visit),
        expected_version=version_seen,
        expect_absent=not version_seen,
    )
    notice = "Restored. What it replaced is in the history." if version_seen else "Restored."
    return visit.redirect(place.url("", done["path"]), done.get("detail") or notice)


def _version_in_query(visit: PageVisit) -> str:
    if version := visit.query.text("version"):
        return version
    raise CarrelError("not_found", "No version is named.", "Choose one under a file's Versions.")


def _session_titles(place: CaseOrSession, entries: Iterable[HistoryEntry]) -> dict[str, SessionTitle]:
    named = (entry.lines[0].change["session_id"] for entry in entries)
    return titles_of(place.workspace, set(filter(None, named)))


def _version_now(jail: Jail, path: str) -> str | None:
    with suppress(CarrelError), examine_at(jail, path) as found:
        if found and found.version:
            return found.version
    return None
