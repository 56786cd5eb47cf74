"""The screen that shows a workspace's folders and files, with its forms to make, rename and delete them."""

import posixpath
from contextlib import suppress
from typing import Any

from starlette.responses import Response

from carrel import documents
from carrel.db.paged_lists import Paging
from carrel.documents.parts import kind_of_file
from carrel.errors import CarrelError, from_os_error
from carrel.history.review.editor import convert_to_utf8, editing_limit, with_extension
from carrel.history.whereabouts import latest_change, require_same_files
from carrel.jail import NOTES, Jail, Location, OpenFile, WithinFileError, check_new_name
from carrel.text.encodings import replace_surrogates
from carrel.tools.registry import TOOLS
from carrel.web.case_or_session import CaseOrSession, place_of, workspace_routes
from carrel.web.file_tree import tree_of
from carrel.web.folder_pages import describe_entry, folder_page
from carrel.web.human_text import folder_of, name_of, named
from carrel.web.page_visit import PageVisit
from carrel.web.parts import contents_of, place_in_part
from carrel.web.previews import preview
from carrel.web.screen import screen
from carrel.workspaces.take_out import save_part

_FIRST_NOTES = Paging(1, 8)
_ENTRIES_ON_A_PAGE = 100


@screen(*workspace_routes())
def browse(visit: PageVisit) -> Response:
    place = place_of(visit)
    if place.case and "session_id" in visit.request.path_params:
        return visit.redirect(visit.request.url.path + "/messages")
    as_of = latest_change(place.workspace)
    with place.workspace.open() as jail:
        path = visit.path
        status = 200
        try:
            if target := _hit_in_a_part(visit, place, jail):
                return visit.redirect(target)
            template, path, values = _what_is_at(visit, place, jail)
        except (CarrelError, OSError) as failure:
            error = from_os_error(failure) if isinstance(failure, OSError) else failure
            template = "missing.html"
            values = {"error": error}
            status = error.status
        branch = tree_of(jail, path)
        return visit.render(template, status, place=place, path=path, tree=branch, as_of=as_of, **values)


def _hit_in_a_part(visit: PageVisit, place: CaseOrSession, jail: Jail) -> str | None:
    """The URL to lead on to, if the line that is asked for comes from an attachment or from a file in a ZIP."""
    line = visit.query.id("line")
    if not line or "source" in visit.query:
        return None
    with documents.open_file_or_part(jail, visit.path) as (path, file):
        found = place_in_part(jail, path, file, line)
    if found is None:
        return None
    if found.line is None:
        return place.url("", found.path)
    last = found.line + max(visit.query.id("last") - line, 0)
    return place.url("", found.path, line=found.line, last=last, view="text") + "#line"


def _what_is_at(visit: PageVisit, place: CaseOrSession, jail: Jail) -> tuple[str, str, dict[str, Any]]:
    """The template for the screen's path, that path as it is really spelled, and the template's values."""
    with suppress(WithinFileError), _locate(jail, visit.path) as location:
        if location.require() == "directory":
            return "folder.html", location.path, _folder_values(visit, jail, location)
        return "file.html", location.path, _file_values(visit, place, jail, location)
    try:
        with documents.open_file_or_part(jail, visit.path) as (path, file):
            values = _content_values(visit, place, jail, path, file)
            return "part.html", path, {"size": file.stat.st_size, **values}
    except CarrelError as error:
        if error.code != "is_directory":
            raise
    return "part.html", visit.path.rstrip("/"), {"size": None, **_archive_values(visit, jail, visit.path)}


def _locate(jail: Jail, path: str) -> Location:
    """What to show for a path. A link that leads nowhere, or out, is shown itself, so it can be renamed or deleted."""
    with suppress(CarrelError):
        location = jail.locate(path)
        if location.kind:
            return location
        location.close()
    return jail.locate(path, follow=False)


def _folder_values(visit: PageVisit, jail: Jail, folder: Location) -> dict[str, Any]:
    listing = folder_page(jail, folder.path, visit.paging(_ENTRIES_ON_A_PAGE))
    notes = None
    if folder.path == "." and listing["page"] == 1:
        with suppress(CarrelError, OSError):
            notes = folder_page(jail, NOTES, _FIRST_NOTES)
    return {"listing": listing, "notes": notes}


def _file_values(visit: PageVisit, place: CaseOrSession, jail: Jail, location: Location) -> dict[str, Any]:
    entry = describe_entry(jail, location)
    if entry["type"] != "file":
        return {"entry": entry, "preview": None, "contents": None, "editable": False}
    with location.open_file() as file:
        values = _content_values(visit, place, jail, location.path, file)
    shown = values["preview"]
    is_plain_text = shown and shown.is_text and shown.kind not in ("document", "none")
    editable = is_plain_text and entry["size"] <= editing_limit(jail.settings)
    return {"entry": entry, "editable": editable, **values}


def _content_values(
    visit: PageVisit, place: CaseOrSession, jail: Jail, path: str, file: OpenFile
) -> dict[str, Any]:
    """How a file or a part is shown. A ZIP is only listed, and a mail's attachments are listed above its text."""
    kind = kind_of_file(file, path)
    if kind == "zip" and documents.has_suffix(path):
        return _archive_values(visit, jail, path + "/")
    shown = preview(place, jail, path, file, visit.query)
    if kind and documents.FORMATS[kind].folder == "mail" and shown.kind == "document":
        return {"preview": shown, "contents": contents_of(jail, path + "/")}
    return {"preview": shown, "contents": None}


def _archive_values(visit: PageVisit, jail: Jail, path: str) -> dict[str, Any]:
    contents = contents_of(jail, path)
    paging = visit.paging(_ENTRIES_ON_A_PAGE)
    page = paging.of(contents.entries[paging.offset :][: paging.page_size], len(contents.entries))
    return {"preview": None, "contents": contents._replace(entries=page["items"]), "contents_page": page}


@screen(*workspace_routes("/tree"))
def tree(visit: PageVisit) -> Response:
    """The tree alone, with the folders that the visitor has opened."""
    place = place_of(visit)
    with place.workspace.open() as jail:
        branch = tree_of(jail, visit.path, visit.query.getlist("open"))
    return visit.render("tree.html", place=place, path=visit.path, tree=branch)


@browse.change("new-folder")
def new_folder(visit: PageVisit) -> Response:
    place = place_of(visit)
    path = f"{visit.path}/{_typed_name(visit)}"
    made = TOOLS["create_directory"].call(place.workspace, {"path": path})
    if not made["created"]:
        raise CarrelError("already_exists", "There is a folder of that name.", "Choose another name.")
    return visit.redirect(place.url("", made["path"]))


@browse.action("new-file")
def new_file(visit: PageVisit) -> Response:
    """Open the editor on a new name. Nothing is written until it saves."""
    place = place_of(visit)
    name = with_extension(_typed_name(visit), visit.path)
    check_new_name(name)
    with place.workspace.open() as jail, jail.locate(f"{visit.path}/{name}") as location:
        if location.kind:
            raise CarrelError("already_exists", "There is a file of that name.", "Choose another name.")
        return visit.redirect(place.url("/edit", location.path, new=1))


@browse.change("rename")
def rename(visit: PageVisit) -> Response:
    place = place_of(visit)
    name = name_of(visit.path)
    if visit.form.text("name") != replace_surrogates(name):  # a form cannot carry bytes that are not UTF-8
        name = _typed_name(visit)
    destination = f"{folder_of(visit.path)}/{name}"
    if posixpath.normpath(destination) == visit.path:
        return visit.redirect(visit.here())
    require_same_files(place.workspace, [visit.path], visit.as_of)
    moved = TOOLS["move_file"].call(place.workspace, {"source": visit.path, "destination": destination})
    return visit.redirect(place.url("", moved["destination"]), f"It is now {moved['destination']}.")


@browse.change("save-part")
def save(visit: PageVisit) -> Response:
    place = place_of(visit)
    saved = save_part(place.workspace, next(iter(visit.form.paths("part")), visit.path))
    notice = f"Saved as {saved['destination']}."
    if skipped := saved.get("skipped"):
        notice += f" Left out or incomplete: {named([file['path'] for file in skipped])}."
    return visit.redirect(visit.here(), notice)


@browse.change("to-utf8")
def to_utf8(visit: PageVisit) -> Response:
    place = place_of(visit)
    convert_to_utf8(place.workspace, visit.path, visit.form.text("version"), visit.query.text("encoding"))
    return visit.redirect(place.url("", visit.path), "It is UTF-8 now. History keeps it as it was.")


@browse.change("delete")
def delete(visit: PageVisit) -> Response:
    place = place_of(visit)
    require_same_files(place.workspace, [visit.path], visit.as_of)
    path = TOOLS["delete_file"].call(place.workspace, {"path": visit.path, "recursive": True})["path"]
    return visit.redirect(
        place.url("", folder_of(path)), f"Deleted {name_of(path)}. History can bring it back."
    )


def _typed_name(visit: PageVisit) -> str:
    name = visit.form.line("name")
    if name in ("", ".", ".."):
        raise CarrelError("invalid_argument", "That is not a name.", "Type a name.")
    if "/" in name or "\\" in name:
        raise CarrelError("invalid_path", "A name cannot hold a slash.", "Use a hyphen in its place.")
    return name
