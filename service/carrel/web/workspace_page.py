"""A workspace as the page shows it: a case, or a lone session."""

from dataclasses import dataclass, replace
from urllib.parse import quote

from carrel.cases.cases import get_case
from carrel.cases.sessions import get_session, title_of
from carrel.results.cases import Case, Session
from carrel.web.page_request import PageRequest, url
from carrel.workspaces.access import Workspace, reach_case, reach_session


@dataclass(frozen=True)
class ShownWorkspace:
    workspace: Workspace
    """In no session, so that history tells what a person did here from what an agent did."""
    base: str
    title: str
    case: Case | None = None
    session: Session | None = None
    """Set for a lone session."""

    @property
    def is_own(self) -> bool:
        return self.workspace.caller.user.id == self.workspace.owner_id

    def url(self, screen: str = "", path: str = ".", **query: object) -> str:
        return url(self.base + screen, path=None if path == "." else path, **query)


def in_places(screen: str = "") -> tuple[str, str]:
    """The routes of a screen that both kinds of workspace have."""
    return "/cases/{case_id}" + screen, "/sessions/{session_id}" + screen


def names_workspace(visit: PageRequest) -> bool:
    ids = visit.request.path_params
    return "case_id" in ids or "session_id" in ids


def reach(visit: PageRequest) -> Workspace:
    """The workspace that the URL names, if the visitor may have it."""
    ids, caller = visit.request.path_params, visit.require_caller()
    if "case_id" in ids:
        return reach_case(visit.store, caller, ids["case_id"])
    return reach_session(visit.store, caller, ids["session_id"])


def place_of(visit: PageRequest) -> ShownWorkspace:
    """A session in a case has the case as its place."""
    workspace = reach(visit)
    if workspace.session_id is not None:
        session = get_session(workspace)
        if session["case_id"] is None:
            by_hand = replace(workspace, session_id=None)
            return ShownWorkspace(by_hand, session_url(session["id"]), title_of(session), session=session)
        workspace = reach_case(visit.store, workspace.caller, session["case_id"])
    case = get_case(workspace)
    return ShownWorkspace(workspace, case_url(case["id"]), case["title"], case=case)


def case_url(case_id: str) -> str:
    return "/cases/" + quote(case_id, safe="")  # a migrated case keeps the id that it had


def session_url(session_id: str) -> str:
    return "/sessions/" + quote(session_id, safe="")
