"""The trash screen, which restores or erases a user's deleted cases and lone sessions."""

from starlette.responses import Response

from carrel.web.case_or_session import case_url, session_url
from carrel.web.page_visit import PageVisit
from carrel.web.screen import screen
from carrel.workspaces import trash
from carrel.workspaces.erasure import STILL_ERASING


@screen("/trash")
def listing(visit: PageVisit) -> Response:
    return visit.render("trash.html", trashed=trash.page_of_trash(visit.store, visit.user, visit.paging(25)))


@listing.action("restore")
def restore(visit: PageVisit) -> Response:
    item = trash.restore(visit.store, visit.form.text("id"), visit.user)
    address = case_url(item["id"]) if item["type"] == "case" else session_url(item["id"])
    return visit.redirect(address, "It is back, with its history. Its agents need new tokens.")


@listing.action("purge")
def purge(visit: PageVisit) -> Response:
    is_scrubbed = trash.purge(visit.store, visit.form.text("id"), visit.user)
    return visit.redirect(visit.here(), "It is erased." if is_scrubbed else STILL_ERASING)
