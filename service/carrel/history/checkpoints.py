"""Checkpoints: the whole of a workspace at one moment. A file that has not changed is stored once."""

import os
from contextlib import suppress
from typing import Any, NotRequired

from sqlalchemy import insert, select
from typing_extensions import TypedDict

from carrel.change.change_log import with_ancestors
from carrel.change.contents import Contents, DamagedContentError
from carrel.change.plan import Difference, Plan, named
from carrel.change.recorder import Recorder
from carrel.clock import now_ms, rfc3339
from carrel.db.paging import Page, Paging
from carrel.db.schema import changes, checkpoints, sessions
from carrel.db.values import check_label, new_id
from carrel.errors import bad_argument
from carrel.files import manifests
from carrel.files.listing import Skipped
from carrel.files.manifests import Manifest
from carrel.files.states import State, usage
from carrel.files.versions import digest_of
from carrel.history import applying
from carrel.history.conflicts import changed_since_review
from carrel.history.inventory import reconcile
from carrel.history.timeline import RESTORE
from carrel.history.undo import carry_out, conflict_rule
from carrel.history.undo_plans import Undo
from carrel.jail import Jail, Scope
from carrel.workspaces.access import Workspace, no_such

_INSERT = insert(checkpoints)
_UNREAD = State("other")


class Checkpoint(TypedDict):
    id: str
    name: str | None
    files: int
    size: int
    user: str | None
    session_id: str | None
    created_at: str


class RestoredCheckpoint(TypedDict):
    id: str
    changes: int
    differences: list[Difference]
    skipped: list[Skipped]
    undo_checkpoint_id: str | None
    """None after a dry run."""
    detail: NotRequired[str]


def create_checkpoint(workspace: Workspace, name: str | None = None) -> Checkpoint:
    check_label("name", name)
    with workspace.change("checkpoint") as (jail, journal):
        checkpoint_id = _take(workspace, jail, journal, name)
    return get_checkpoint(workspace, checkpoint_id)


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
    return digest_of(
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
    if not dry_run and session_id is None:
        reconcile(workspace, save=False)  # other programs' changes are about to be replaced
    with workspace.change(RESTORE) as (jail, journal):
        target = _find(workspace, checkpoint_id)
        if session_id is None:
            plan = _plan_roll_back(jail, _read_manifest(workspace, target), seal)
            journal.back_to = target.change_id
        else:
            plan = undo_of_session(workspace, jail, journal, session_id, checkpoint_id).plan(on_conflict)
        undone = carry_out(plan, journal, dry_run=True)
        result = RestoredCheckpoint(
            id=target.id,
            changes=plan.count_changed(),
            differences=undone["changes"],
            skipped=undone["skipped"],
            undo_checkpoint_id=None,
        )
        if "detail" in undone:
            result["detail"] = undone["detail"]
        if not dry_run:
            deed = (
                "taking a restore back" if target.automatic else f"restoring {target.name or 'a checkpoint'}"
            )
            name = f"Before {deed}"[:200]
            result["undo_checkpoint_id"] = _take(workspace, jail, journal, name, automatic=True)
            if undone["changes"]:
                applying.apply(plan, journal)
        return result


def undo_of_session(
    workspace: Workspace, jail: Jail, journal: Recorder, session_id: str, checkpoint_id: str | None
) -> Undo:
    """A session's work since a checkpoint, or all that history holds of it."""
    since = _find(workspace, checkpoint_id).change_id if checkpoint_id else 0
    return Undo.of_session(jail, journal, _known(workspace, session_id), since)


def _plan_roll_back(jail: Jail, then: Manifest, seal: str | None) -> Plan:
    plan, paths = Plan(jail), differing(jail, then)
    if seal is not None and seal != seal_of(paths):
        raise changed_since_review()
    for path, exists in list(paths.items()):
        if _only_leads_on(jail.scope, path, then):
            del paths[path]
        elif any(each in then and then[each].state == _UNREAD for each in with_ancestors(path)):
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
    return plan


def _only_leads_on(scope: Scope, path: str, then: Manifest) -> bool:
    """Such a folder stays, as it may hold what is not the caller's. If it is gone, it comes back with what it held."""
    return path in scope.readable.ways or (path in scope.writable.ways and path not in then)


def _unreadable(jail: Jail, marks: dict[str, manifests.Mark], manifest: Manifest) -> Manifest:
    """What is there but may not be read is listed too, so that a roll-back does not take it for new."""
    paths = marks.keys() - manifest.keys()
    for path, item in manifest.items():
        if item.state.kind == "directory":
            with suppress(FileNotFoundError), jail.parent_of(path) as at:
                if not os.access(at.name, os.R_OK | os.X_OK, dir_fd=at.folder):
                    paths.add(path)
    return {path: manifests.Item(_UNREAD, marks[path]) for path in paths}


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
    workspace: Workspace, jail: Jail, journal: Recorder, name: str | None, *, automatic: bool = False
) -> str:
    """Returns its id. It is committed with the rest of the call."""
    # Whoever takes it, someone with a wider scope may restore it.
    workspace, jail = workspace.whole(), jail.whole()
    with workspace.store.db.read() as connection:
        last = connection.execute(_newest_first(workspace).limit(1)).first()
    marks = manifests.survey(jail)
    signature: str | None = manifests.signature(marks)
    if last and signature == last.signature:
        digest, size, files = last.manifest, last.size, last.files
    else:
        manifest = manifests.take_stock(jail, marks, _still_kept(workspace, last), journal.keep)
        size, files = usage(item.state for item in manifest.values())
        manifest |= _unreadable(jail, marks, manifest)
        packed = manifests.pack(manifest)
        digest = journal.keeper.add([packed], len(packed))
        signature = signature if manifests.is_settled(manifest) else None
    now = max(now_ms(), last.created_at + 1 if last else 0)  # their order is never in doubt
    row = {"id": new_id("checkpoint", now), "workspace_id": workspace.id, "name": name, "created_at": now}
    row |= {"manifest": digest, "signature": signature, "files": files, "size": size}
    row |= {"user_name": workspace.caller.user.name, "session_id": workspace.session_id}
    journal.also_commit((_INSERT, [{**row, "change_id": journal.last_change, "automatic": automatic}]))
    return str(row["id"])


def _still_kept(workspace: Workspace, checkpoint: Any) -> Manifest:
    """The files of a checkpoint that need not be read again, if they have not changed."""
    with suppress(DamagedContentError):
        if checkpoint:
            manifest = _read_manifest(workspace, checkpoint)
            digests = {item.state.digest for item in manifest.values() if item.state.digest}
            missing = Contents(workspace.store, workspace.id).missing(digests, counting_spares=False)
            return {
                path: item
                for path, item in manifest.items()
                if item.state.digest not in missing and item.state != _UNREAD
            }
    return {}


def _read_manifest(workspace: Workspace, checkpoint: Any) -> Manifest:
    """As much of it as the caller's scope shows."""
    scope = workspace.caller.scope
    manifest = manifests.unpack(b"".join(Contents(workspace.store, workspace.id).read(checkpoint.manifest)))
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


def _checkpoint(workspace: Workspace, row: Any) -> Checkpoint:
    size, files = row.size, row.files
    if workspace.caller.scope.hides:
        states = manifests.states(_read_manifest(workspace, row)).values()
        size, files = usage(state for state in states if state != _UNREAD)
    return Checkpoint(
        id=row.id,
        name=row.name,
        files=files,
        size=size,
        user=row.user_name,
        session_id=row.session_id,
        created_at=rfc3339(row.created_at),
    )
