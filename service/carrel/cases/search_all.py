"""One search for a phrase through all the cases that are open to a user, the newest case first.

A call ends when its page is full or `search_seconds` are up, and its page token says where to go on. Each case is
reached as for any other call, so the token only ever chooses among the caller's own cases.
"""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import select

from carrel import audit
from carrel.accounts.tokens import Caller
from carrel.db.rows import columns_for, each_row
from carrel.db.schema import cases, workspaces
from carrel.errors import CarrelError
from carrel.files.page_tokens import pack_page_token, unpack_page_token
from carrel.search import SearchResult, search_files
from carrel.store import Store
from carrel.workspaces.access import Workspace, open_to, reach_case, without_access

_MATCHES_IN_A_CASE = 5
_CASES_ON_A_PAGE = 20
_TOKEN = "cases"


class ListedCase(NamedTuple):
    created_at: int
    id: str
    title: str
    case_number: str | None


class SearchedCase(NamedTuple):
    """A case of which there is something to say: its first matches, what was not searched, or why nothing was."""

    case: ListedCase
    workspace: Workspace
    result: SearchResult | CarrelError


@dataclass
class CasesSearch:
    """One page of the search."""

    total: int
    done: int
    """How many cases have been searched, on this page and those before it."""
    cases: list[SearchedCase] = field(default_factory=list)
    next_cursor: str | None = None
    ran_out_of_time: bool = False


def search_cases(store: Store, caller: Caller, phrase: str, cursor: str | None = None) -> CasesSearch:
    """Search from the start, or from where `cursor` left off. Every call gets further."""
    deadline = time.monotonic() + store.settings.search_seconds
    remaining = _cases_of(store, caller.require_user().id)
    total = len(remaining)
    inner_cursors = {}
    if cursor:
        created_at, case_id, inner_cursor = unpack_page_token(_TOKEN, cursor, int, str, str)
        remaining = [case for case in remaining if (case.created_at, case.id) <= (created_at, case_id)]
        inner_cursors[case_id] = inner_cursor
    search = CasesSearch(total, done=total - len(remaining))

    for index, case in enumerate(remaining):
        is_late = index > 0 and time.monotonic() > deadline
        if is_late or len(search.cases) == _CASES_ON_A_PAGE:
            search.next_cursor = pack_page_token(_TOKEN, case.created_at, case.id, "")
            search.ran_out_of_time = is_late
            break
        searched = _search_case(store, caller, case, phrase, inner_cursors.get(case.id), deadline)
        if searched and _is_worth_telling(searched.result):
            search.cases.append(searched)
        if searched and isinstance(searched.result, dict) and "files_left" in searched.result:
            within = searched.result["next_cursor"] or ""
            search.next_cursor = pack_page_token(_TOKEN, case.created_at, case.id, within)
            search.ran_out_of_time = True
            break
        search.done += 1

    lost = without_access(store, [searched.workspace for searched in search.cases])
    search.cases = [searched for searched in search.cases if searched.workspace not in lost]
    return search


def _cases_of(store: Store, user_id: str) -> list[ListedCase]:
    query = (
        select(*columns_for(ListedCase, cases)).select_from(cases.join(workspaces)).where(open_to(user_id))
    )
    with store.db.read() as connection:
        return sorted(each_row(ListedCase, connection.execute(query)), reverse=True)


def _search_case(
    store: Store, caller: Caller, case: ListedCase, phrase: str, cursor: str | None, deadline: float
) -> SearchedCase | None:
    """None if the case is no longer open to the caller."""
    try:
        workspace = reach_case(store, caller, case.id)
    except CarrelError as error:
        if error.code != "not_found":
            raise
        return None
    try:
        with audit.reading_in(workspace.id), workspace.open() as jail:
            result = search_files(
                jail, phrase, phrase=True, limit=_MATCHES_IN_A_CASE, cursor=cursor, deadline=deadline
            )
    except CarrelError as error:
        if error.code not in ("unavailable", "not_found", "forbidden"):  # then it is the same in every case
            raise
        return SearchedCase(case, workspace, error)
    return SearchedCase(case, workspace, result)


def _is_worth_telling(result: SearchResult | CarrelError) -> bool:
    if isinstance(result, CarrelError):
        return True
    return bool(result["matches"]) or any(file["cause"] != "binary" for file in result["skipped"])
