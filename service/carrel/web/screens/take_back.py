"""The screens that show what a session has done, and take work back: first what that would do, and then doing it."""

from typing import Any

from starlette.responses import Response

from carrel.cases.sessions import titles_of
from carrel.db.paged_lists import Paging
from carrel.history.checkpoints import get_checkpoint, list_checkpoints
from carrel.history.review.entries import entry_of
from carrel.history.review.undo_review import UndoPreview, WorkToUndo, review, take_back, work_done
from carrel.web.case_or_session import CaseOrSession, place_of, session_url, workspace_routes
from carrel.web.diffs import compare_effects
from carrel.web.human_text import named, not_restored
from carrel.web.page_visit import PageVisit, url
from carrel.web.screen import screen
from carrel.web.screens.sessions import about_session

_RECENT_CHECKPOINTS = Paging(1, 50)


@screen("/sessions/{session_id}/work", thread_pool="search")
def session_work(visit: PageVisit) -> Response:
    """What still stands of a session's changes, without what others did to the same files."""
    about = about_session(visit)
    since = visit.query.text("since")
    place = about["place"]
    found = work_done(place.workspace, WorkToUndo(session_id=about["session"]["id"], checkpoint_id=since))
    checkpoints = list_checkpoints(place.workspace, _RECENT_CHECKPOINTS)["items"]
    if since and all(checkpoint["id"] != since for checkpoint in checkpoints):
        checkpoints.append(get_checkpoint(place.workspace, since))
    listed = _review_values(visit, place, found)
    return visit.render("work.html", since=since, checkpoints=checkpoints, **listed, **about)


@screen(*workspace_routes("/take-back"), thread_pool="search")
def question(visit: PageVisit) -> Response:
    """Show what taking back a change or a session's work would do, and ask whether to do it."""
    place = place_of(visit)
    work = _work_in_query(visit)
    found = review(place.workspace, work)
    entry = None if work.session_id else entry_of(place.workspace, work.change_id)
    author = entry.lines[0].change["session_id"] if entry else work.session_id
    return visit.render(
        "take_back.html",
        place=place,
        work=work,
        entry=entry,
        checkpoint=get_checkpoint(place.workspace, work.checkpoint_id) if work.checkpoint_id else None,
        back=_way_back(place, work),
        **_review_values(visit, place, found, author),
    )


@question.change("take-back")
def confirm(visit: PageVisit) -> Response:
    place = place_of(visit)
    work = _work_in_query(visit)
    done = take_back(place.workspace, work, visit.form.text("seal"), force="force" in visit.form)
    paths = [effect.path for effect in done.effects]
    notice = f"Taken back: {named(paths)}." if paths else "There was nothing to take back."
    return visit.redirect(_way_back(place, work), notice + not_restored(done.skipped))


def _work_in_query(visit: PageVisit) -> WorkToUndo:
    query = visit.query
    return WorkToUndo(
        query.id("change"), query.get("session") or None, query.get("since") or None, visit.path
    )


def _way_back(place: CaseOrSession, work: WorkToUndo) -> str:
    """The URL to return to afterwards: the session's work if it is still there, and else the history."""
    if work.session_id:
        title = titles_of(place.workspace, [work.session_id]).get(work.session_id)
        if title and not title.is_deleted:
            return url(session_url(work.session_id) + "/work", since=work.checkpoint_id)
    return place.url("/history", work.path)


def _review_values(
    visit: PageVisit, place: CaseOrSession, found: UndoPreview, author: str | None = None
) -> dict[str, Any]:
    """The values with which a template lists one page of a review's paths."""
    page = visit.paging(25).cut(found.effects)
    session_ids = set(filter(None, [author, *(conflict["session_id"] for conflict in found.conflicts)]))
    return {
        "review": found,
        "effects": page,
        "compared": compare_effects(place.workspace, page["items"]),
        "sessions": titles_of(place.workspace, session_ids),
    }
