"""The screens for checkpoints: taking one, seeing what has changed since, going back to it, and forking from it."""

from starlette.responses import Response

from carrel.cases.forks import fork_checkpoint
from carrel.cases.sessions import list_sessions
from carrel.db.paged_lists import Paging
from carrel.history import checkpoint_restore, checkpoints
from carrel.history.checkpoint_snapshot import Snapshot
from carrel.history.review.comparisons import since_checkpoint
from carrel.web.case_or_session import place_of, reach, session_url, workspace_routes
from carrel.web.diffs import compare_effects
from carrel.web.human_text import counted, not_restored
from carrel.web.page_visit import PageVisit
from carrel.web.screen import screen
from carrel.workspaces.access import no_such, reach_session

_RECENT_SESSIONS = Paging(1, 100)


@screen(*workspace_routes("/checkpoints"))
def listing(visit: PageVisit) -> Response:
    place = place_of(visit)
    page = checkpoints.list_checkpoints(place.workspace, visit.paging(50))
    return visit.render("checkpoints.html", place=place, checkpoints=page)


def _read_ahead(visit: PageVisit) -> Snapshot:
    return checkpoints.read_ahead(reach(visit))


@listing.change("create", prepare=_read_ahead)
def create(visit: PageVisit, ahead: Snapshot) -> Response:
    checkpoints.create_checkpoint(place_of(visit).workspace, visit.form.line("name") or None, ahead)
    return visit.redirect(visit.here(page=None), "The checkpoint is saved.")


@screen(*workspace_routes("/checkpoint"), thread_pool="search")
def one_checkpoint(visit: PageVisit) -> Response:
    place = place_of(visit)
    checkpoint_id = visit.query.text("id")
    differences, plan_digest = since_checkpoint(place.workspace, checkpoint_id, visit.paging(25))
    case_sessions = []
    if place.case:
        case_sessions = list_sessions(visit.store, visit.user, _RECENT_SESSIONS, case_id=place.case["id"])[
            "items"
        ]
    return visit.render(
        "checkpoint.html",
        place=place,
        checkpoint=checkpoints.get_checkpoint(place.workspace, checkpoint_id),
        differences=differences,
        compared=compare_effects(place.workspace, differences["items"]),
        plan_digest=plan_digest,
        case_sessions=case_sessions,
    )


@one_checkpoint.change("restore", prepare=_read_ahead)
def restore(visit: PageVisit, ahead: Snapshot) -> Response:
    place = place_of(visit)
    done = checkpoint_restore.restore_checkpoint(
        place.workspace, visit.query.text("id"), plan_digest=visit.form.get("seal"), ahead=ahead
    )
    notice = f"Restored {counted(len(done['differences']), 'path')}. The newest checkpoint takes this back."
    return visit.redirect(place.url("/checkpoints"), notice + not_restored(done["skipped"]))


@one_checkpoint.change("fork")
def fork(visit: PageVisit) -> Response:
    """Make a new session from the checkpoint. In a case, the form may name the session whose messages go along."""
    source = reach(visit)
    if session_id := visit.form.text("session"):
        session = reach_session(visit.store, source.caller, session_id)
        if session.id != source.id:
            raise no_such("session")
        source = session
    new_session = fork_checkpoint(source, visit.query.text("id"), visit.form.line("name") or None)
    notice = "This is the fork. It shares nothing with its source."
    if new_session["skipped"]:
        notice += f" Not copied: {counted(len(new_session['skipped']), 'path')} that Carrel cannot read."
    return visit.redirect(session_url(new_session["id"]), notice)
