"""The screens that show what a session has done, and take work back: first what that would do, and then doing it."""

from starlette.responses import Response

from carrel.cases.sessions import titles_of
from carrel.db.paged_lists import Paging
from carrel.history.checkpoints import get_checkpoint, list_checkpoints
from carrel.history.log import change_row, describe_change
from carrel.history.review.entries import entry_of
from carrel.history.review.undo_review import WorkToUndo, review, take_back
from carrel.history.review.work_review import session_work
from carrel.web.case_or_session import CaseOrSession, place_of, session_url, workspace_routes
from carrel.web.diffs import compare_effects
from carrel.web.human_text import counted, named, not_restored
from carrel.web.page_visit import PageVisit, url
from carrel.web.screen import screen
from carrel.web.screens.sessions import about_session

_RECENT_CHECKPOINTS = Paging(1, 50)


@screen("/sessions/{session_id}/work", thread_pool="search")
def work_of_session(visit: PageVisit) -> Response:
    """What a session did and what still stands of it, without what others did to the same files."""
    about = about_session(visit)
    since = visit.query.text("since")
    place = about["place"]
    work = session_work(place.workspace, about["session"]["id"], since or None)
    checkpoints = list_checkpoints(place.workspace, _RECENT_CHECKPOINTS)["items"]
    if since and all(checkpoint["id"] != since for checkpoint in checkpoints):
        checkpoints.append(get_checkpoint(place.workspace, since))
    page = visit.paging(25).cut(work.items)
    log = place.workspace.log()
    delete_ids = {item.deleted_in for item in page["items"] if item.deleted_in}
    deletes = {change_id: describe_change(change_row(log, change_id), log.scope) for change_id in delete_ids}
    authors = [change["session_id"] for change in deletes.values()]
    authors += [conflict["session_id"] for conflict in work.conflicts]
    present = {item.effect.path for item in work.items if not item.is_past}
    in_the_way = {item.effect.path for item in work.items if item.standing == "in the way"}
    return visit.render(
        "work.html",
        since=since,
        checkpoints=checkpoints,
        page=page,
        compared=compare_effects(place.workspace, [item.effect for item in page["items"]]),
        standing_paths=len(present - in_the_way),
        paths_in_the_way=len(in_the_way),
        can_take_back=any(item.can_be_taken_back for item in work.items),
        conflicts=work.conflicts,
        deletes=deletes,
        sessions=titles_of(place.workspace, set(filter(None, authors))),
        **about,
    )


@screen(*workspace_routes("/take-back"), thread_pool="search")
def question(visit: PageVisit) -> Response:
    """Show what taking back a change or a session's work would do, and ask whether to do it."""
    place = place_of(visit)
    work = _work_in_query(visit)
    found = review(place.workspace, work)
    entry = None if work.session_id else entry_of(place.workspace, work.change_id)
    author = entry.lines[0].change["session_id"] if entry else work.session_id
    authors = [author, *(conflict["session_id"] for conflict in found.conflicts)]
    page = visit.paging(25).cut(found.effects)
    return visit.render(
        "take_back.html",
        place=place,
        work=work,
        entry=entry,
        checkpoint=get_checkpoint(place.workspace, work.checkpoint_id) if work.checkpoint_id else None,
        back=_way_back(place, work),
        review=found,
        effects=page,
        compared=compare_effects(place.workspace, page["items"]),
        sessions=titles_of(place.workspace, set(filter(None, authors))),
    )


@question.change("take-back")
def confirm(visit: PageVisit) -> Response:
    place = place_of(visit)
    work = _work_in_query(visit)
    done = take_back(place.workspace, work, visit.form.text("seal"), force="force" in visit.form)
    paths = [effect.path for effect in done.effects]
    notice = f"Taken back: {named(paths)}." if paths else "There was nothing to take back."
    if done.left_alone:
        notice += f" Left alone, as later work is in the way: {counted(done.left_alone, 'path')}."
    return visit.redirect(_way_back(place, work), notice + not_restored(done.skipped))


def _work_in_query(visit: PageVisit) -> WorkToUndo:
    query = visit.query
    return WorkToUndo(
        change_id=query.change_id("change"),
        session_id=query.get("session") or None,
        checkpoint_id=query.get("since") or None,
        path=visit.path,
        skip_conflicts="replace" not in query,
    )


def _way_back(place: CaseOrSession, work: WorkToUndo) -> str:
    """The URL to return to afterwards: the session's work if it is still there, and else the history."""
    if work.session_id:
        title = titles_of(place.workspace, [work.session_id]).get(work.session_id)
        if title and not title.is_deleted:
            return url(session_url(work.session_id) + "/work", since=work.checkpoint_id)
    return place.url("/history", work.path)
