"""Finding the case or the lone session that a screen's URL names.

Each has a workspace, and most screens serve both alike. Screens and templates call it the `place`.
"""

from dataclasses import dataclass, replace
from urllib.parse import quote

from carrel.cases.cases import get_case
from carrel.cases.sessions import get_session, title_of
from carrel.db.own_limits import limits_of
from carrel.results.cases import Case, Session
from carrel.web.human_text import numbered
from carrel.web.page_visit import PageVisit, url
from carrel.workspaces.access import Workspace, reach_case, reach_session


@dataclass(frozen=True)
class CaseOrSession:
    """The case or lone session that a screen is about."""

    workspace: Workspace
    """It acts in no session, so that history tells what a person did here from what an agent did."""
    base: str
    """The URL of its first screen."""
    title: str
    case: Case | None = None
    session: Session | None = None
    """Set for a lone session."""

    @property
    def label(self) -> str:
        """Its title, with its case number."""
        return numbered(self.title, self.case["case_number"] if self.case else None)

    @property
    def is_on_hold(self) -> bool:
        return limits_of(self.workspace.store.db, self.workspace.id).hold

    @property
    def history_days(self) -> float:
        """How long its history is kept."""
        store = self.workspace.store
        return limits_of(store.db, self.workspace.id).applied_to(store.settings).history_days

    @property
    def is_own(self) -> bool:
        """Whether the visitor is its owner."""
        return self.workspace.caller.user.id == self.workspace.owner_id

    def url(self, screen: str = "", path: str = ".", **query: object) -> str:
        """The URL of one of its screens, for one of its paths."""
        return url(self.base + screen, path=None if path == "." else path, **query)


def workspace_routes(screen: str = "") -> tuple[str, str]:
    """The routes of a screen that both kinds of workspace have."""
    return "/cases/{case_id}" + screen, "/sessions/{session_id}" + screen


def names_workspace(visit: PageVisit) -> bool:
    """Whether the URL names a case or a session."""
    ids = visit.request.path_params
    return "case_id" in ids or "session_id" in ids


def reach(visit: PageVisit) -> Workspace:
    """The workspace that the URL names, if the visitor may have it."""
    ids = visit.request.path_params
    caller = visit.require_caller()
    if "case_id" in ids:
        return reach_case(visit.store, caller, ids["case_id"])
    return reach_session(visit.store, caller, ids["session_id"])


def place_of(visit: PageVisit) -> CaseOrSession:
    """The case or lone session that the URL names. For a session in a case, that is the case."""
    workspace = reach(visit)
    if workspace.session_id is not None:
        session = get_session(workspace)
        if session["case_id"] is None:
            by_hand = replace(workspace, session_id=None)
            return CaseOrSession(by_hand, session_url(session["id"]), title_of(session), session=session)
        workspace = reach_case(visit.store, workspace.caller, session["case_id"])
    case = get_case(workspace)
    return CaseOrSession(workspace, case_url(case["id"]), case["title"], case=case)


def case_url(case_id: str) -> str:
    return "/cases/" + quote(case_id, safe="")  # a migrated case keeps the id that it had


def session_url(session_id: str) -> str:
    return "/sessions/" + quote(session_id, safe="")
