"""Checkpoints: the whole of a workspace at one moment. A file that has not changed is stored once."""

from types import SimpleNamespace
from typing import Any

from sqlalchemy import insert, select

from carrel.change.change_log import with_ancestors
from carrel.change.content_reader import ContentReader
from carrel.change.differences import Differing, named
from carrel.change.plan import Plan
from carrel.clock import now_ms, rfc3339
from carrel.db.paged_lists import Page, Paging
from carrel.db.schema import changes, checkpoints, sessions
from carrel.db.stored_values import check_label, new_id
from carrel.errors import bad_argument
from carrel.files import manifests
from carrel.files.manifests import Manifest
from carrel.files.states import State, usage
from carrel.files.versions import content_digest
from carrel.history import checkpoint_snapshot
from carrel.history.checkpoint_snapshot import UNREAD, Stock
from carrel.history.conflicts import changed_since_review
from carrel.history.finish_plan import complete, go_ahead
from carrel.history.outside_changes import reconcile
from carrel.history.timeline import RESTORE
from carrel.history.undo import conflict_rule, why_nothing
from carrel.history.undo_plans import Undo
from carrel.jail import Jail, Scope
from carrel.results.history import Checkpoint, Difference, RestoredCheckpoint
from carrel.workspaces.access import Workspace, no_such

_INSERT = insert(checkpoints)


def read_ahead(workspace: Workspace) -> Stock:
    """The slow part of a checkpoint or a restore, for which the workspace need not be locked."""
    workspace.caller.require_writable()
    return checkpoint_snapshot.read_ahead(workspace, _newest(workspace))


def create_checkpoint(
    workspace: Workspace, name: str | None = None, ahead: Stock | None = None
) -> Checkpoint:
    check_label("name", name)
    stock = ahead or read_ahead(workspace)
    return workspace.change("checkpoint", lambda plan: _take(workspace, plan, name, stock))


def get_checkpoint(workspace: Workspace, checkpoint_id: str) -> Checkpoint:
    return _checkpoint(workspace, _find(workspace, checkpoint_id))


def list_checkpoints(workspace: Workspace, paging: Paging) -> Page[Checkpoint]:
    with workspace.store.db.read() as connection:
        page = paging.fetch(connection, _newest_first(workspace), lambda row: row)
    return paging.of([_checkpoint(workspace, row) for row in page["items"]], page["total"])


def manifest_of(workspace: Workspace, checkpoint_id: str) -> tuple[Manifest, int]:
    """What a checkpoint holds, and when it was taken."""
    row = _find(workspace, checkpoint_id)
    return _read_manifest(workspace, row), row.created_at


def diff_checkpoint(workspace: Workspace, checkpoint_id: str, paging: Paging) -> Page[Difference]:
    """What has changed since, by path."""
    then = _read_manifest(workspace, _find(workspace, checkpoint_id))
    with workspace.open() as jail:
        return page_of_differences(then, differing(jail, then), paging)


def differing(jail: Jail, then: Manifest) -> dict[str, State | None]:
    """The paths that differ, in order, and what is at each now."""
    now = manifests.states(manifests.take_stock(jail, manifests.survey(jail), then))
    return {path: now.get(path) for path in manifests.differing(manifests.states(then), now)}


def page_of_differences(then: Manifest, paths: dict[str, State | None], paging: Paging) -> Page[Difference]:
    found = named(
        deleted=[path for path, now in paths.items() if not now],
        changed=[path for path, now in paths.items() if now and path in then],
        added=[path for path in paths if path not in then],
    )
    return paging.cut(found)


def seal_of(paths: dict[str, State | None]) -> str:
    """Differs if a roll-back would replace other work."""
    return content_digest(
        [ascii([(path, now and (now.kind, now.digest)) for path, now in paths.items()]).encode()]
    )


def restore_checkpoint(
    workspace: Workspace,
    checkpoint_id: str,
    *,
    session_id: str | None = None,
    force: bool = False,
    skip_conflicts: bool = False,
    dry_run: bool = False,
    seal: str | None = None,
    ahead: Stock | None = None,
) -> RestoredCheckpoint:
    """Roll the workspace back, or take back only what one session did since.

    A checkpoint is taken first, and restoring that one takes this back. With the `seal_of` the differences
    that the caller saw, a roll-back replaces those and no others.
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
    stock = None if dry_run else ahead or read_ahead(workspace)
    if not dry_run and session_id is None:
        reconcile(workspace, save=False)  # other programs' changes are about to be replaced

    def work(plan: Plan) -> RestoredCheckpoint:
        target = _find(workspace, checkpoint_id)
        if session_id is None:
            _plan_roll_back(plan, _read_manifest(workspace, target), seal)
            plan.journal.back_to = target.change_id
        else:
            undo_of_session(workspace, plan, session_id, checkpoint_id).draw_up(on_conflict)
        differences, skipped = complete(plan)
        result = RestoredCheckpoint(
            id=target.id,
            changes=Differing.in_plan(plan).total,
            differences=differences,
            skipped=skipped,
            undo_checkpoint_id=None,
        )
        if not differences:
            result["detail"] = why_nothing(skipped)
        if stock:
            deed = (
                "taking a restore back" if target.automatic else f"restoring {target.name or 'a checkpoint'}"
            )
            result["undo_checkpoint_id"] = _take(
                workspace, plan, f"Before {deed}"[:200], stock, automatic=True
            )["id"]
        if differences and not dry_run:
            go_ahead(plan, replacing=force or session_id is None)
        else:
            plan.clear()
        return result

    return workspace.change(RESTORE, work)


def undo_of_session(workspace: Workspace, plan: Plan, session_id: str, checkpoint_id: str | None) -> Undo:
    """A session's work since a checkpoint, or all that history holds of it."""
    since = _find(workspace, checkpoint_id).change_id if checkpoint_id else 0
    return Undo.of_session(plan, _known(workspace, session_id), since)


def _plan_roll_back(plan: Plan, then: Manifest, seal: str | None) -> None:
    jail = plan.jail
    paths = differing(jail, then)
    if seal is not None and seal != seal_of(paths):
        raise changed_since_review()
    for path, exists in list(paths.items()):
        if _only_leads_on(jail.scope, path, then):
            del paths[path]
        elif any(each in then and then[each].state == UNREAD for each in with_ancestors(path)):
            plan.skipped[path] = "Carrel could not read it when the checkpoint was taken."
        elif not exists and (node := plan.node(path)) and node.kind != "other":
            plan.skipped[path] = "Carrel may not read it now, and so could not keep it."
        if path in plan.skipped:
            del paths[path]
    for path in reversed(paths):
        # A folder stays if it holds what no checkpoint does: a pipe, or a file that Carrel may not read.
        if path not in then and plan.node(path) and not plan.holds_anything(path):
            plan.remove(path)
    for path in paths:
        if path in then:
            plan.put(path, then[path].state)


def _only_leads_on(scope: Scope, path: str, then: Manifest) -> bool:
    """Such a folder stays, as it may hold what is not the caller's. If it is gone, it comes back with what it held."""
    return path in scope.readable.ways or (path in scope.writable.ways and path not in then)


def _known(workspace: Workspace, session_id: str) -> str:
    """A session of this workspace. One that has been deleted is known by its changes."""
    if session_id.isprintable():
        query = select(sessions.c.id).where(
            sessions.c.id == session_id, sessions.c.workspace_id == workspace.id
        )
        with workspace.store.db.read() as connection:
            exists = connection.scalar(query)
        if exists or workspace.log().last(changes.c.session_id == session_id):
            return session_id
    raise no_such("session")


def _take(
    workspace: Workspace, plan: Plan, name: str | None, ahead: Stock, *, automatic: bool = False
) -> Checkpoint:
    """It is committed with the rest of the call."""
    journal = plan.journal
    jail = plan.jail.whole()  # whoever takes it, someone with a wider scope may restore it
    last = _newest(workspace)
    # All that a restore is about to replace must be in its checkpoint, also what other programs have just done.
    marks = manifests.survey(jail) if automatic else checkpoint_snapshot.marks_now(jail, journal, ahead)
    signature = manifests.signature(marks)
    now = max(now_ms(), last.created_at + 1 if last else 0)  # their order is never in doubt
    row: dict[str, Any] = {
        "id": new_id("checkpoint", now),
        "workspace_id": workspace.id,
        "name": name,
        "created_at": now,
        "user_name": workspace.caller.user.name,
        "session_id": workspace.session_id,
        "change_id": journal.last_change,
        "automatic": automatic,
    }
    manifest = None
    if last and signature == last.signature:
        row |= {"manifest": last.manifest, "signature": signature, "size": last.size, "files": last.files}
    else:
        manifest = checkpoint_snapshot.take_stock(jail, journal, marks, ahead, last)
        row["size"], row["files"] = usage(item.state for item in manifest.values())
        manifest |= checkpoint_snapshot.unreadable(jail, marks, manifest)
        packed = manifests.pack(manifest)
        row["manifest"] = journal.keeper.add([packed], len(packed))
        row["signature"] = signature if manifests.is_settled(manifest) else None
    journal.also_commit((_INSERT, [row]))
    return _checkpoint(workspace, SimpleNamespace(**row), manifest)


def _newest(workspace: Workspace) -> Any:
    with workspace.store.db.read() as connection:
        return connection.execute(_newest_first(workspace).limit(1)).first()


def _read_manifest(workspace: Workspace, checkpoint: Any) -> Manifest:
    """As much of it as the caller's scope shows."""
    packed = b"".join(ContentReader(workspace.store, workspace.id).read(checkpoint.manifest))
    return _shown_of(manifests.unpack(packed), workspace.caller.scope)


def _shown_of(manifest: Manifest, scope: Scope) -> Manifest:
    if not scope.hides:
        return manifest
    return {path: item for path, item in manifest.items() if scope.shows(path, item.state.kind)}


def _newest_first(workspace: Workspace) -> Any:
    return (
        select(checkpoints)
        .where(checkpoints.c.workspace_id == workspace.id)
        .order_by(checkpoints.c.created_at.desc())
    )


def _find(workspace: Workspace, checkpoint_id: str) -> Any:
    if checkpoint_id.isprintable():
        with workspace.store.db.read() as connection:
            if row := connection.execute(
                _newest_first(workspace).where(checkpoints.c.id == checkpoint_id)
            ).first():
                return row
    raise no_such("checkpoint")


def _checkpoint(workspace: Workspace, row: Any, manifest: Manifest | None = None) -> Checkpoint:
    """`manifest` is its own, if that is not committed yet."""
    size, files = row.size, row.files
    if workspace.caller.scope.hides:
        shown = _shown_of(manifest, workspace.caller.scope) if manifest else _read_manifest(workspace, row)
        states = manifests.states(shown).values()
        size, files = usage(state for state in states if state != UNREAD)
    return Checkpoint(
        id=row.id,
        name=row.name,
        files=files,
        size=size,
        user=row.user_name,
        session_id=row.session_id,
        created_at=rfc3339(row.created_at),
    )
