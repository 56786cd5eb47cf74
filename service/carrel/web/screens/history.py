"""The history screens: who changed what, the difference that it made, and a file's earlier versions."""

from collections.abc import Iterable

from starlette.responses import Response

from carrel.cases.sessions import SessionTitle, titles_of
from carrel.errors import CarrelError
from carrel.history.earlier_versions import open_file
from carrel.history.log import change_row
from carrel.history.review.comparisons import effect_of, effect_of_restoring
from carrel.history.review.entries import HistoryEntry, entries_page, entry_of, entry_of_one, lines_page
from carrel.history.review.versions import VersionHome, find_home, restore_beside, restore_version, version_at
from carrel.history.whereabouts import whereabouts
from carrel.scripts.kept_code import code_of_change, made_by_scripts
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
        current = version_at(jail, path)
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
        scripted=made_by_scripts(place.workspace, [change["id"] for change in listed]),
        sessions=_session_titles(place, page["items"]),
    )


@screen(*workspace_routes("/entry"))
def one_entry(visit: PageVisit) -> Response:
    """All the paths that one call changed."""
    place = place_of(visit)
    change_id = visit.query.change_id("id")
    entry = entry_of(place.workspace, change_id)
    lines = lines_page(place.workspace, change_id, visit.paging(100))
    return visit.render(
        "entry.html", place=place, entry=entry, lines=lines, sessions=_session_titles(place, [entry])
    )


@screen(*workspace_routes("/script"), thread_pool="search")
def one_script(visit: PageVisit) -> Response:
    """The code of a script, and what it changed."""
    place = place_of(visit)
    change_id = visit.query.change_id("id")
    code = code_of_change(place.workspace, change_id)
    if code is None:
        raise CarrelError("not_found", "No script made this change.", "Choose one under History.")
    entry = entry_of(place.workspace, change_id)
    lines = lines_page(place.workspace, change_id, visit.paging(25))
    effects = [effect_of(place.workspace, line.change["id"]) for line in lines["items"]]
    return visit.render(
        "script.html",
        place=place,
        code=code,
        entry=entry,
        lines=lines,
        compared=compare_effects(place.workspace, effects),
        sessions=_session_titles(place, [entry]),
    )


@screen(*workspace_routes("/change"), thread_pool="search")
def one_change(visit: PageVisit) -> Response:
    """What one change did to one path."""
    place = place_of(visit)
    change_id = visit.query.change_id("id")
    alone = entry_of_one(place.workspace, change_id)
    line = alone.lines[0]
    log = place.workspace.log()
    now = whereabouts(log, change_row(log, change_id))
    with place.workspace.open() as jail:
        current = version_at(jail, now.path)
    effects = [] if line.deed == "moved" and not line.replaced else [effect_of(place.workspace, change_id)]
    return visit.render(
        "change.html",
        place=place,
        line=line,
        alone=alone,
        entry=entry_of(place.workspace, change_id),
        now=now,
        scripted=made_by_scripts(place.workspace, [change_id]),
        current=current,
        compared=compare_effects(place.workspace, effects),
        sessions=_session_titles(place, [alone]),
    )


@screen(*workspace_routes("/version"), thread_pool="search")
def one_version(visit: PageVisit) -> Response:
    """An earlier version of a file, and what restoring it would change."""
    place = place_of(visit)
    version = _version_in_query(visit)
    home = _home_of_version(visit, place)  # before the comparison, so that it never vouches for more
    with place.workspace.open() as jail, open_file(place.workspace, visit.path, version) as (path, file):
        effects = [effect_of_restoring(place.workspace, jail, home.path, version)] if home.current else []
        return visit.render(
            "version.html",
            place=place,
            path=path,
            version=version,
            size=file.stat.st_size,
            home=home,
            compared=compare_effects(place.workspace, effects),
            preview=preview(place, jail, path, file, visit.query, version),
        )


@one_version.change("restore")
def restore(visit: PageVisit) -> Response:
    place = place_of(visit)
    seen = visit.form.text("current")
    home = _home_of_version(visit, place)
    replacing = "replacing" in visit.form
    done = restore_version(place.workspace, home, _version_in_query(visit), seen, replacing=replacing)
    notice = f"Restored {done['path']}."
    if seen:
        notice += " What it replaced is in the history."
    return visit.redirect(place.url("", done["path"]), done.get("detail") or notice)


@one_version.change("restore-beside")
def restore_under_a_free_name(visit: PageVisit) -> Response:
    place = place_of(visit)
    done = restore_beside(place.workspace, _home_of_version(visit, place), _version_in_query(visit))
    return visit.redirect(place.url("", done["path"]), f"Restored as {done['path']}.")


def _home_of_version(visit: PageVisit, place: CaseOrSession) -> VersionHome:
    return find_home(place.workspace, visit.path, _version_in_query(visit), visit.query.change_id("change"))


def _version_in_query(visit: PageVisit) -> str:
    if version := visit.query.text("version"):
        return version
    raise CarrelError("not_found", "No version is named.", "Choose one under a file's Versions.")


def _session_titles(place: CaseOrSession, entries: Iterable[HistoryEntry]) -> dict[str, SessionTitle]:
    named = (entry.lines[0].change["session_id"] for entry in entries)
    return titles_of(place.workspace, set(filter(None, named)))
