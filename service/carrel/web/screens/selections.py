"""The forms that move, copy, delete or download the ticked entries of a folder."""

from starlette.responses import Response

from carrel.errors import CarrelError
from carrel.history.whereabouts import require_same_files
from carrel.http.downloads import archive_response
from carrel.web.case_or_session import place_of, reach, workspace_routes
from carrel.web.folder_pages import folder_page
from carrel.web.human_text import folder_of, name_of, named
from carrel.web.page_visit import PageVisit
from carrel.web.screen import screen
from carrel.web.screens.files import browse
from carrel.workspaces.selections import delete_all, put_into, require_all


@screen(*workspace_routes("/folders"))
def folders(visit: PageVisit) -> Response:
    """The inside of the dialog that chooses a folder."""
    place = place_of(visit)
    with place.workspace.open() as jail:
        listing = folder_page(jail, visit.path, visit.paging(200))
    return visit.render("folders.html", place=place, path=visit.path, listing=listing)


@browse.change("move")
def move(visit: PageVisit) -> Response:
    place = place_of(visit)
    paths = _picked(visit)
    copy = "copy" in visit.form
    folder = next(iter(visit.form.paths("folder")), "")
    if not folder or folder == folder_of(paths[0]):
        raise CarrelError(
            "invalid_argument", "No other folder is chosen.", "Open the one that it is to go to."
        )
    require_same_files(place.workspace, paths, visit.as_of)
    put_into(place.workspace, paths, folder, copy=copy)
    verb = "Copied" if copy else "Moved"
    destination = "the top" if folder == "." else folder
    notice = f"{verb} {named(paths)} to {destination}."
    if visit.path in paths and not copy:
        new_path = f"{folder}/{name_of(visit.path)}".removeprefix("./")
        return visit.redirect(place.url("", new_path), notice)
    return visit.redirect(visit.here(), notice)


@browse.change("delete-picked")
def delete(visit: PageVisit) -> Response:
    workspace = place_of(visit).workspace
    paths = _picked(visit)
    require_same_files(workspace, paths, visit.as_of)
    delete_all(workspace, paths)
    return visit.redirect(visit.here(), f"Deleted {named(paths)}. You can take that back under History.")


@browse.action("zip")
def download(visit: PageVisit) -> Response:
    workspace = reach(visit)
    paths = _picked(visit)
    require_all(workspace, paths)
    return archive_response(workspace, visit.path, only=paths)


def _picked(visit: PageVisit) -> list[str]:
    if paths := visit.form.paths("picked"):
        return paths
    raise CarrelError("invalid_argument", "Nothing is ticked.", "Tick the files first.")
