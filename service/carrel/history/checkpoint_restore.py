"""Restoring a checkpoint, in one of two ways.

- A *roll-back* makes the whole workspace as it was, whoever has changed it since.
- With a session's id, only that session's work since the checkpoint is taken back. That is an undo
  (`undo_plans.py`), and others' work stays.

Either first takes an automatic checkpoint, and restoring that one takes the restore back.
"""

from sqlalchemy import select

from carrel.change.differences import DifferingPaths
from carrel.change.paths import with_ancestors
from carrel.change.plan import Plan
from carrel.db.schema import changes, sessions
from carrel.errors import bad_argument
from carrel.files.manifests import WHY_UNREAD, Manifest
from carrel.files.states import State
from carrel.history import checkpoint_snapshot
from carrel.history.checkpoint_diff import changed_paths, plan_digest_of
from carrel.history.checkpoint_rows import UNREAD, CheckpointRow, find_checkpoint, read_manifest
from carrel.history.checkpoint_snapshot import Snapshot
from carrel.history.conflicts import changed_since_review
from carrel.history.finish_plan import complete_plan, prepare_to_publish
from carrel.history.outside_changes import reconcile
from carrel.history.replayed_rows import RESTORE
from carrel.history.undo import conflict_rule, why_nothing
from carrel.history.undo_plans import Undo
from carrel.jail import Scope
from carrel.results.history import RestoredCheckpoint
from carrel.workspaces.access import Workspace, no_such

_MOST_NAME_CHARS = 200


def restore_checkpoint(
    workspace: Workspace,
    checkpoint_id: str,
    *,
    session_id: str | None = None,
    force: bool = False,
    skip_conflicts: bool = False,
    dry_run: bool = False,
    plan_digest: str | None = None,
    ahead: Snapshot | None = None,
) -> RestoredCheckpoint:
    """Roll the workspace back, or take back only what one session did since.

    `plan_digest` is the `plan_digest_of` the differences that the caller saw. With it, a roll-back replaces those
    and no others. `ahead` is the result of `checkpoints.read_ahead`, if the caller has run that already.
    """
    workspace.caller.require_writable()
    on_conflict = conflict_rule(force=force, skip_conflicts=skip_conflicts)
    if skip_conflicts and session_id is None:
        raise bad_argument(
            "skip_conflicts",
            "needs a `session_id`: a roll-back of the whole workspace replaces all later work.",
            "Name the session whose work is to be taken back.",
            for_programs=True,
        )
    snapshot = None
    if not dry_run:
        snapshot = ahead or checkpoint_snapshot.read_ahead(workspace)
        if session_id is None:
            reconcile(workspace, save=False)  # other programs' changes are about to be replaced

    def work(plan: Plan) -> RestoredCheckpoint:
        target = find_checkpoint(workspace, checkpoint_id)
        if session_id is None:
            _plan_roll_back(plan, read_manifest(workspace, target), plan_digest)
            plan.recorder.back_to = target.change_id
        else:
            undo_of_session(workspace, plan, session_id, checkpoint_id).fill_plan(on_conflict)
        differences, skipped = complete_plan(plan)
        result = RestoredCheckpoint(
            id=target.id,
            changes=DifferingPaths.in_plan(plan).total,
            differences=differences,
            skipped=skipped,
            undo_checkpoint_id=None,
        )
        if not differences:
            result["detail"] = why_nothing(skipped)
        if snapshot:
            name = _name_before_restoring(target)
            automatic = checkpoint_snapshot.add_checkpoint(workspace, plan, name, snapshot, automatic=True)
            result["undo_checkpoint_id"] = automatic["id"]
        if differences and not dry_run:
            prepare_to_publish(plan, replacing=force or session_id is None)
        else:
            plan.clear()
        return result

    return workspace.change(RESTORE, work)


def undo_of_session(workspace: Workspace, plan: Plan, session_id: str, checkpoint_id: str | None) -> Undo:
    """The undo of a session's work since a checkpoint or, without one, of all that history holds of it."""
    since = find_checkpoint(workspace, checkpoint_id).change_id if checkpoint_id else 0
    _require_session(workspace, session_id)
    return Undo.of_session(plan, session_id, since)


def _name_before_restoring(target: CheckpointRow) -> str:
    """The name of the automatic checkpoint."""
    if target.automatic:
        return "Before taking a restore back"
    return f"Before restoring {target.name or 'a checkpoint'}"[:_MOST_NAME_CHARS]


def _plan_roll_back(plan: Plan, then: Manifest, plan_digest: str | None) -> None:
    """Plan to make every path as it is in the manifest `then`."""
    paths = changed_paths(plan.jail, then)
    if plan_digest is not None and plan_digest != plan_digest_of(paths):
        raise changed_since_review()
    for path, now in list(paths.items()):
        if _is_only_on_the_way(plan.jail.scope, path, then):
            del paths[path]
        elif reason := _reason_to_skip(plan, path, now, then):
            plan.skipped[path] = reason
            del paths[path]
    for path in reversed(paths):
        # A folder stays if it holds what no checkpoint does: a pipe, or a file that Carrel may not read.
        if path not in then and plan.node(path) and not plan.holds_anything(path):
            plan.remove(path)
    for path in paths:
        if path in then:
            plan.put(path, then[path].state)


def _reason_to_skip(plan: Plan, path: str, now: State | None, then: Manifest) -> str | None:
    if any(ancestor in then and then[ancestor].state == UNREAD for ancestor in with_ancestors(path)):
        return WHY_UNREAD
    if now is None:
        node = plan.node(path)
        if node and node.kind != "other":  # it is there, though the survey could not read it
            return "Carrel may not read it now, and so could not keep it."
    return None


def _is_only_on_the_way(scope: Scope, path: str, then: Manifest) -> bool:
    """Whether a path is a folder that merely leads to the paths of the caller's scope.

    Such a folder stays, as it may hold what is not the caller's. If it is gone, it comes back with what it held.
    """
    return path in scope.readable.ways or (path in scope.writable.ways and path not in then)


def _require_session(workspace: Workspace, session_id: str) -> None:
    """Refuse unless this is a session of the workspace. One that has been deleted is known by its changes."""
    if session_id.isprintable():
        query = select(sessions.c.id).where(
            sessions.c.id == session_id, sessions.c.workspace_id == workspace.id
        )
        with workspace.store.db.read() as connection:
            exists = connection.scalar(query)
        if exists or workspace.log().last(changes.c.session_id == session_id):
            return
    raise no_such("session")
