"""Taking changes back: one call, one path's part of a call, or all that a session did. `reverting` has the rules."""

from typing import Any, NotRequired

from sqlalchemy import and_, or_
from typing_extensions import TypedDict

from carrel.change.change_log import ChangeLog, at_path
from carrel.change.placing import Piece, place
from carrel.change.plan import Difference, Plan
from carrel.change.recorder import OUTSIDE, Recorder
from carrel.db.schema import changes
from carrel.errors import CarrelError, bad_argument, quoted
from carrel.files.listing import Skipped
from carrel.files.states import check_version, examine_at, same, state_at
from carrel.history import applying
from carrel.history.conflicts import changed_since_review
from carrel.history.inventory import reconcile
from carrel.history.lineage import Lineage
from carrel.history.log import canonical, change_row, lineage_of
from carrel.history.past import find_version, read_content
from carrel.history.timeline import RESTORE
from carrel.history.undo_plans import OnConflict, Undo
from carrel.jail import Jail
from carrel.workspaces.access import Workspace

NOTHING_TO_DO = "There was nothing to take back: the files are already as they would be without it."
ALL_SKIPPED = "Nothing was changed: all that differs is named in `skipped`."
_MOST_LISTED = 100


class Undone(TypedDict):
    changes: list[Difference]
    skipped: list[Skipped]
    """Paths that stay as they are: their earlier content is not kept, or later work is in the way."""
    detail: NotRequired[str]


class RestoreResult(Undone):
    path: str
    version: str | None
    exists: bool
    moved_to: NotRequired[str]
    truncated: bool
    """`changes` and `skipped` are cut at 100."""


def conflict_rule(*, force: bool, skip_conflicts: bool = False) -> OnConflict:
    if force and skip_conflicts:
        raise bad_argument(
            "skip_conflicts",
            "and `force` were both given.",
            "Give `force` to replace later work, or `skip_conflicts` to leave it alone.",
            for_programs=True,
        )
    if skip_conflicts:
        return "skip"
    return "replace" if force else "refuse"


def undo_change(
    workspace: Workspace,
    change_id: int,
    *,
    force: bool = False,
    skip_conflicts: bool = False,
    dry_run: bool = False,
) -> Undone:
    """Take back everything that one call changed: both ends of a move, all of a deleted folder."""
    on_conflict = conflict_rule(force=force, skip_conflicts=skip_conflicts)
    with workspace.change(RESTORE) as (jail, journal):
        return carry_out(_undo_of_call(jail, journal, change_id).plan(on_conflict), journal, dry_run=dry_run)


def restore_file(
    workspace: Workspace,
    path: str,
    version: str | None = None,
    *,
    change_id: int | None = None,
    expected_version: str | None = None,
    expect_absent: bool = False,
    force: bool = False,
) -> RestoreResult:
    if version and change_id is not None:
        raise bad_argument(
            "change_id", "and `version` were both given.", "Give one of them.", for_programs=True
        )
    if not version and change_id is None:
        _record_outside_change(workspace, path)
    with workspace.change(RESTORE) as (jail, journal):
        path = canonical(workspace, jail, path)
        if path == "." and change_id is None:
            hint = "Name a file or folder in it, or give a `change_id` to take back all of that change."
            raise CarrelError("invalid_path", "The root cannot be restored.", hint, for_programs=True)
        if path != "." and path not in jail.scope.writable:
            raise jail.scope.forbidden(path)
        with examine_at(jail, path) as found:
            check_version(path, found.version if found else None, expected_version or None)
            if found and expect_absent:
                raise changed_since_review()
        if version:
            undone, now_at = _restore_version(workspace, jail, journal, path, version.strip('"')), path
        elif path == "." and change_id is not None:
            plan = _undo_of_call(jail, journal, change_id).plan(conflict_rule(force=force))
            undone, now_at = carry_out(plan, journal), path
        else:
            undone, now_at = _take_back(jail, journal, path, change_id, force)
        with examine_at(jail, path) as found:
            result = RestoreResult(
                path=path,
                version=(found.version or None) if found else None,
                exists=found is not None,
                changes=undone["changes"][:_MOST_LISTED],
                skipped=undone["skipped"][:_MOST_LISTED],
                truncated=max(len(undone["changes"]), len(undone["skipped"])) > _MOST_LISTED,
            )
        if "detail" in undone:
            result["detail"] = undone["detail"]
        if now_at != path:
            result["moved_to"] = now_at
        return result


def carry_out(plan: Plan, journal: Recorder, *, dry_run: bool = False) -> Undone:
    differences, skipped = applying.complete(plan, journal.contents)
    if skipped and not differences:
        return Undone(changes=[], skipped=skipped, detail=ALL_SKIPPED)
    if not differences:
        return Undone(changes=[], skipped=skipped, detail=NOTHING_TO_DO)
    if not dry_run:
        applying.apply(plan, journal)
    return Undone(changes=differences, skipped=skipped)


def _undo_of_call(jail: Jail, journal: Recorder, change_id: int) -> Undo:
    row = change_row(journal.log.within(jail.scope), change_id)
    return Undo.of_rows(jail, journal, rows_of_call(journal.log, row))


def _take_back(
    jail: Jail, journal: Recorder, path: str, change_id: int | None, force: bool
) -> tuple[Undone, str]:
    """Also returns where what was at the path is afterwards."""
    log = journal.log.within(jail.scope)
    lineage = lineage_of(log, jail, path)
    row = _last_change(log, lineage, path) if change_id is None else _change_to(log, lineage, path, change_id)
    name, rows = lineage.name_in(row), rows_of_call(journal.log, row)
    if row.action == OUTSIDE and row.kind is None:  # each file of a deleted folder is a change of its own
        rows = list(log.after(0, log.at_or_below(name), changes.c.at == row.at, changes.c.kind.is_(None)))
    plan = Undo.of_rows(jail, journal, rows).only(path, old_name=name).plan(conflict_rule(force=force))
    now_at = next((at for at, node in plan.walk() if node.origin == path), path)
    return carry_out(plan, journal), now_at


def _last_change(log: ChangeLog, lineage: Lineage, path: str) -> Any:
    """For a deleted folder that is its delete, whatever was written below that name since."""
    deleted = and_(changes.c.old_kind == "directory", changes.c.kind.is_(None), changes.c.move.is_(None))
    # Not a folder that was made only on the way to a restored file.
    restored = and_(changes.c.action == RESTORE, or_(~changes.c.implied, changes.c.revives.is_not(None)))
    row = log.last(at_path(path), or_(deleted, restored, changes.c.move.is_not(None)))
    if not (row and row.kind is None and row.old_kind == "directory" and row.move is None):
        row = log.last(lineage.rows())
    elif (later := log.last(at_path(path))).kind not in (None, "directory"):  # a file has the name now
        row = later
    if row is None:
        raise CarrelError(
            "not_found",
            f"{quoted(path)} has no recorded change.",
            "file_history shows what can be restored.",
            for_programs=True,
        )
    return row


def _change_to(log: ChangeLog, lineage: Lineage, path: str, change_id: int) -> Any:
    batch = change_row(log, change_id).batch
    if row := log.last(lineage.rows(), changes.c.id >= batch, changes.c.batch == batch):
        return row
    raise CarrelError(
        "not_found",
        f"Change {change_id} is not one of the changes to {quoted(path)}.",
        "file_history with that path lists them.",
        for_programs=True,
    )


def rows_of_call(log: ChangeLog, row: Any) -> list[Any]:
    rows = list(log.after(row.batch - 1, changes.c.batch == row.batch))
    change_row(log, row.batch)  # pruning may have begun on it
    return rows


def _restore_version(workspace: Workspace, jail: Jail, journal: Recorder, path: str, version: str) -> Undone:
    """A version of this path or of any other."""
    with jail.locate_exactly(path) as location:
        if location.kind == "directory":
            raise location.not_a_file(location.kind)
        if not journal.log.last(at_path(path)):
            location.check_new_names()
    with examine_at(jail, path) as found:
        state = (
            found.state
            if found and found.version == version
            else find_version(workspace, jail, path, version, anywhere=True)
        )
        if found and same(found.state, state):
            return Undone(changes=[], skipped=[], detail="It has that content already.")
        with read_content(workspace, jail, state) as content:
            journal.admit(state.size - (found.size if found else 0), 0 if found else 1, staged=state.size)
            before = journal.keep(found) if found else None
            place(jail, journal, Piece(path, state, content), before)
    return Undone(changes=[Difference(path=path, change="changed" if before else "added")], skipped=[])


def _record_outside_change(workspace: Workspace, path: str) -> None:
    """The path's last change may be another program's that no scan has seen yet."""
    workspace.caller.require_writable()
    with workspace.open() as jail:
        path = canonical(workspace, jail, path)
        found = state_at(jail, path)
    believed = workspace.whole().log().believed(path, found) if path != "." else None
    if believed and not same(believed, found):
        reconcile(workspace, save=False)
