"""The home screen, which lists a user's cases, and a case's settings: its title, members, copy and deletion."""

from starlette.responses import Response

from carrel.accounts.sign_in import has_password
from carrel.accounts.users import name_of_user, stored_name
from carrel.cases import cases, members
from carrel.cases.sessions import list_sessions
from carrel.db.paged_lists import Paging
from carrel.web.case_or_session import case_url, place_of, reach, session_url
from carrel.web.page_visit import PageVisit
from carrel.web.screen import screen

_RECENT_SESSIONS = Paging(1, 5)


@screen("/", "/cases")
def home(visit: PageVisit) -> Response:
    store = visit.store
    user = visit.user
    search = visit.query.line("q")
    paging = visit.paging(25)
    at_start = not search and paging.page == 1
    return visit.render(
        "cases.html",
        search=search,
        cases=cases.list_cases(store, user, paging, search),
        sessions=list_sessions(store, user, _RECENT_SESSIONS, lone=True) if at_start else None,
        has_password=has_password(store, user),
        case_url=case_url,
        session_url=session_url,
    )


@home.action("create")
def create(visit: PageVisit) -> Response:
    form = visit.form
    case = cases.create_case(visit.store, visit.user, form.line("title"), form.line("case_number") or None)
    return visit.redirect(case_url(case["id"]))


@screen("/cases/{case_id}/settings")
def settings(visit: PageVisit) -> Response:
    place = place_of(visit)
    return visit.render(
        "case_settings.html",
        place=place,
        owner=name_of_user(visit.store, place.workspace.owner_id),
        members=members.list_members(place.workspace, visit.paging(100)),
    )


@settings.action("rename")
def rename(visit: PageVisit) -> Response:
    typed, seen = visit.form.labels("title", "case_number")
    cases.update_case(reach(visit), typed, seen)
    return visit.redirect(visit.here(), "Saved.")


@settings.action("add-member")
def add_member(visit: PageVisit) -> Response:
    member = members.add_member(reach(visit), stored_name(visit.store, visit.form.line("name")))
    return visit.redirect(visit.here(), f"{member['name']} is now a member.")


@settings.action("remove-member")
def remove_member(visit: PageVisit) -> Response:
    name = visit.form.text("name")
    members.remove_member(reach(visit), name)
    return visit.redirect(visit.here(), f"{name} is no longer a member.")


@settings.action("copy")
def copy(visit: PageVisit) -> Response:
    title = visit.form.line("title")
    number = visit.form.line("case_number") or None
    case = cases.create_case(visit.store, visit.user, title, number, copy_of=reach(visit))
    address = case_url(case["id"])
    if not case["skipped"]:
        return visit.redirect(address, "This is the new case. The one that it came from is unchanged.")
    return visit.render("copied.html", title=title, address=address, skipped=case["skipped"])


@settings.action("leave")
def leave(visit: PageVisit) -> Response:
    members.leave_case(reach(visit))
    return visit.redirect("/", "You have left the case.")


@settings.change("delete")
def delete(visit: PageVisit) -> Response:
    cases.delete_case(reach(visit))
    return visit.redirect("/", "The case is in the trash.")
