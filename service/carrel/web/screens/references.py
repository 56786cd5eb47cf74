"""The screens that list, add and remove a workspace's references.

Adding has two steps at one URL. The first chooses what to read, and adds it as `from`. The second names it.
"""

import re
from typing import NamedTuple

from starlette.responses import Response

from carrel.accounts.users import name_of_user
from carrel.cases.directory import Label, find_labels, label_of
from carrel.web.case_or_session import case_url, place_of, reach, session_url, workspace_routes
from carrel.web.folder_pages import top_folders
from carrel.web.page_visit import PageVisit, url
from carrel.web.screen import screen
from carrel.workspaces import references
from carrel.workspaces.access import no_such, reach_workspace
from carrel.workspaces.case_folder import folded
from carrel.workspaces.loans import StoredReference, is_available, references_of


class _Row(NamedTuple):
    """A reference as the list shows it. One that has ended has only its name."""

    name: str
    is_available: bool = False
    lender: str = ""
    path: str = ""
    source: Label | None = None
    """None if the visitor has no access of their own to it."""
    address: str = ""


@screen(*workspace_routes("/references"))
def listing(visit: PageVisit) -> Response:
    place = place_of(visit)
    rows = [_row_of(visit, each) for each in references_of(visit.store, place.workspace.id)]
    return visit.render("references.html", place=place, references=rows)


@listing.action("remove")
def remove(visit: PageVisit) -> Response:
    name = visit.form.text("name")
    references.remove_reference(reach(visit), name)
    return visit.redirect(visit.here(), f"The reference {name} is removed. No file was deleted.")


@screen(*workspace_routes("/references/new"))
def new_reference(visit: PageVisit) -> Response:
    """`replace` names a reference that is being set again."""
    place = place_of(visit)
    source_id = visit.query.text("from")
    if not source_id:
        search = visit.query.line("q")
        found = find_labels(
            visit.store, visit.paging(25), search, reader=visit.user, other_than=place.workspace.id
        )
        return visit.render("reference_source.html", place=place, found=found, search=search)
    source = label_of(visit.store, source_id, reader=visit.user)
    if source is None:
        raise no_such("case")
    with reach_workspace(visit.store, visit.require_caller(), source_id).open() as jail:
        folders = top_folders(jail)
    name = visit.query.text("replace") or _suggested_name(source.title)
    return visit.render("reference_new.html", place=place, source=source, folders=folders, name=name)


@new_reference.action("add")
def add(visit: PageVisit) -> Response:
    place = place_of(visit)
    name = visit.form.line("name")
    path = visit.form.line("folder") or "."
    may_replace = name == visit.query.text("replace")
    references.set_reference(place.workspace, name, visit.query.text("from"), path, may_replace=may_replace)
    return visit.redirect(place.url("/references"), f"The agents here can now read {name}.")


def _row_of(visit: PageVisit, reference: StoredReference) -> _Row:
    loan = reference.loan
    if loan is None:
        return _Row(reference.name)
    source = label_of(visit.store, loan.workspace_id, reader=visit.user)
    address = ""
    if source:
        base = case_url(source.case_id) if source.case_id else session_url(source.session_id or "")
        address = url(base, path=loan.path)
    lender = name_of_user(visit.store, loan.user_id)
    return _Row(reference.name, is_available(visit.store, reference), lender, loan.path, source, address)


def _suggested_name(title: str) -> str:
    """The title's first words, as far as a reference's name can hold them."""
    words = re.findall("[a-z0-9]{1,13}", folded(title))
    return "-".join(words[:2])
