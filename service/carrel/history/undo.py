"""The calls that take changes back: `undo_change` for all of one call, and `restore_file` for one path.

`restore_file` either reverses a path's part of a change, or gives the path an earlier version. Taking back a
session's work is in `checkpoint_restore.py`.

This module finds the rows that the caller means and shapes the result. `undo_plans.py` turns the rows into a plan,
by the rules in `revert_rules.py`. An undo is a change like any other, so it can be undone in turn.
"""

from sqlalchemy import and_, or_

from carrel.change.change_log import NEWEST, ChangeLog, at_path
from carrel.change.change_rows import ChangeRow
from carrel.change.plan import Plan
from carrel.change.plan_nodes import NewContent
from carrel.change.quota import Usage
from carrel.change.recorder import OUTSIDE
from carrel.db.schema import changes
from carrel.errors import CarrelError, bad_argument, quoted
from carrel.files.states import check_version, examine_at, same, state_at
from carrel.files.versions import unquoted_version
from carrel.history.conflicts import changed_since_review
from carrel.history.earlier_versions import find_version, read_content
from carrel.history.finish_plan import complete_plan, prepare_to_publish
from carrel.history.lineage import Lineage
from carrel.history.log import change_row, lineage_of, path_in_history
from carrel.history.outside_changes import reconcile
from carrel.history.replayed_rows import RESTORE
from carrel.history.undo_plans import OnConflict, Undo
from carrel.history.whereabouts import whereabouts
from carrel.jail import Jail
from carrel.results.files import Skipped
from carrel.results.history import Difference, RestoreResult, Undone
from carrel.workspaces.access import Workspace

NOTHING_TO_DO = "There was nothing to take back: it is undone already, or the files are as without it."
ALL_SKIPPED = "Nothing was changed: all that differs is named in `skipped`."
_MOST_LISTED = 100


def conflict_rule(*, force: bool, skip_conflicts: bool = False) -> OnConflict:
    """What to do about later work that is in the way, from the caller's two flags."""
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

    def work(plan: Plan) -> Undone:
        _undo_of_call(plan, change_id).fill_plan(on_conflict)
        return _carry_out(plan, replacing=force, dry_run=dry_run)

    return workspace.change(RESTORE, work)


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
    """Give a path an earlier `version`, or take back its part of the change `change_id`, or of its last change.

    With `expected_version` or `expect_absent`, the call is refused unless the path is in that state now.
    """
    if version and change_id is not None:
        raise bad_argument(
            "change_id", "and `version` were both given.", "Give one of them.", for_programs=True
        )
    if not version and change_id is None:
        _record_outside_change(workspace, path)

    def work(plan: Plan) -> RestoreResult:
        real_path = path_in_history(workspace, plan.jail, path)
        _check_restorable(plan.jail, real_path, change_id, expected_version, expect_absent=expect_absent)
        if version:
            is_guarded = bool(expected_version) or expect_absent
            undone = _restore_version(
                workspace, plan, real_path, unquoted_version(version), is_guarded=is_guarded
            )
            return _result_of(plan, real_path, undone, real_path)
        if real_path == "." and change_id is not None:
            _undo_of_call(plan, change_id).fill_plan(conflict_rule(force=force))
        else:
            _undo_at_path(plan, real_path, change_id).fill_plan(conflict_rule(force=force))
        now_at = next((new_path for new_path, node in plan.walk() if node.origin == real_path), real_path)
        return _result_of(plan, real_path, _carry_out(plan, replacing=force), now_at)

    return workspace.change(RESTORE, work)


def _carry_out(plan: Plan, *, replacing: bool, dry_run: bool = False) -> Undone:
    """Report what a plan changes. It is left to be published, unless that is nothing or this is a dry run."""
    differences, skipped = complete_plan(plan)
    undone = Undone(changes=differences, skipped=skipped)
    if not differences:
        undone["detail"] = why_nothing(skipped)
    if differences and not dry_run:
        prepare_to_publish(plan, replacing=replacing)
    else:
        plan.clear()
    return undone


def why_nothing(skipped: list[Skipped]) -> str:
    """The `detail` for an undo that changed nothing."""
    return ALL_SKIPPED if skipped else NOTHING_TO_DO


def _check_restorable(
    jail: Jail, path: str, change_id: int | None, expected_version: str | None, *, expect_absent: bool
) -> None:
    if path == "." and change_id is None:
        hint = "Name a file or folder in it, or give a `change_id` to take back all of that change."
        raise CarrelError("invalid_path", "The root cannot be restored.", hint, for_programs=True)
    if path != "." and path not in jail.scope.writable:
        raise jail.scope.forbidden(path)
    with examine_at(jail, path) as found:
        if expected_version:
            check_version(path, found.version if found else None, expected_version)
        if found and expect_absent:
            raise changed_since_review()


def _result_of(plan: Plan, path: str, undone: Undone, now_at: str) -> RestoreResult:
    """The result of `restore_file`. `now_at` is where the plan moves the file that is at `path`."""
    result = RestoreResult(
        path=path,
        version=None,
        exists=plan.node(path) is not None,
        changes=undone["changes"][:_MOST_LISTED],
        skipped=undone["skipped"][:_MOST_LISTED],
        truncated=max(len(undone["changes"]), len(undone["skipped"])) > _MOST_LISTED,
    )
    if "detail" in undone:
        result["detail"] = undone["detail"]
    if now_at != path:
        result["moved_to"] = now_at

    def add_version() -> None:
        with examine_at(plan.jail, path) as found:
            result["version"] = (found.version or None) if found else None

    plan.afterwards.append(add_version)
    return result


def _undo_of_call(plan: Plan, change_id: int) -> Undo:
    log = plan.recorder.log
    row = change_row(log.within(plan.jail.scope), change_id)
    return Undo.of_rows(plan, rows_of_call(log, row))


def _undo_at_path(plan: Plan, path: str, change_id: int | None) -> Undo:
    """The undo of a path's part of a change, or of its last change."""
    jail = plan.jail
    recorder = plan.recorder
    log = recorder.log.within(jail.scope)
    lineage = lineage_of(log, jail, path)
    row = _last_change(log, lineage, path) if change_id is None else _change_to(log, lineage, path, change_id)
    name = lineage.name_in(row)
    rows = rows_of_call(recorder.log, row)
    if row.action == OUTSIDE and row.kind is None:  # each file of a deleted folder is a change of its own
        rows = list(log.after(0, log.at_or_below(name), changes.c.at == row.at, changes.c.kind.is_(None)))
    return Undo.of_rows(plan, rows).only(path, old_name=name)


def _last_change(log: ChangeLog, lineage: Lineage, path: str) -> ChangeRow:
    """A path's last change. For a deleted folder that is its delete, whatever was written below that name since."""
    deleted = and_(changes.c.old_kind == "directory", changes.c.kind.is_(None), changes.c.move.is_(None))
    # Not a folder that was made only on the way to a restored file.
    restored = and_(changes.c.action == RESTORE, or_(~changes.c.implied, changes.c.revives.is_not(None)))
    row = log.last(at_path(path), or_(deleted, restored, changes.c.move.is_not(None)))
    is_deleted_folder = row and row.kind is None and row.old_kind == "directory" and row.move is None
    if is_deleted_folder:
        latest = log.last(at_path(path))
        if latest and latest.kind not in (None, "directory"):  # a file has the name now
            row = latest
    else:
        row = log.last(lineage.rows())
    if row is None:
        raise CarrelError(
            "not_found",
            f"{quoted(path)} has no recorded change.",
            "file_history shows what can be restored.",
            for_programs=True,
        )
    return row


def _change_to(log: ChangeLog, lineage: Lineage, path: str, change_id: int) -> ChangeRow:
    """The path's own row in the call that a change is part of."""
    batch = change_row(log, change_id).batch
    if row := log.last(lineage.rows(), changes.c.id >= batch, changes.c.batch == batch):
        return row
    raise CarrelError(
        "not_found",
        f"Change {change_id} is not one of the changes to {quoted(path)}.",
        "file_history with that path lists them.",
        for_programs=True,
    )


def rows_of_call(log: ChangeLog, row: ChangeRow) -> list[ChangeRow]:
    """All the rows of the call that a row is part of. Refuses if pruning has deleted the first of them."""
    rows = list(log.after(row.batch - 1, changes.c.batch == row.batch))
    change_row(log, row.batch)  # afterwards, since pruning may be under way
    return rows


def _restore_version(
    workspace: Workspace, plan: Plan, path: str, version: str, *, is_guarded: bool
) -> Undone:
    """Plan to give a path a version that it, or any other path, has had.

    `is_guarded` says that the caller expects a certain state there, so another program's write refuses the call.
    """
    jail = plan.jail
    with jail.locate_exactly(path) as location:
        if location.kind == "directory":
            raise location.not_a_file(location.kind)
        if not plan.recorder.log.last(at_path(path)):
            location.check_new_names()
    with examine_at(jail, path) as found:
        if found and found.version == version:
            state = found.state
        else:
            state = find_version(workspace, jail, path, version, anywhere=True)
        if found and same(found.state, state):
            return Undone(changes=[], skipped=[], detail="It has that content already.")
        if found and is_guarded:
            plan.rely_on(found)
        growth = Usage.of([state]).minus(Usage.of([found.state if found else None]))
    plan.admit(growth.size, growth.files, plan.count_missing_folders(path), staged=state.size)
    pieces = plan.resources.enter_context(read_content(workspace, jail, state))
    node = plan.put(path, state, NewContent(lambda: pieces))
    node.may_replace = not is_guarded
    undone = Undone(changes=[Difference(path=path, change="changed" if found else "added")], skipped=[])
    if not is_guarded and (moved_to := _moved_away_with(workspace.log(), path, version)):
        undone["detail"] = (
            f"The file that had this version here has been moved to {quoted(moved_to)}, and was not changed. "
            "If that one was meant, take this restore back, and restore the version there."
        )
    return undone


def _moved_away_with(log: ChangeLog, path: str, version: str) -> str | None:
    """Where the file is that last had a version at a path, if it has left that path."""
    row = log.last(at_path(path), log.has_version(version))
    move = log.last_move(path, NEWEST)
    if row is None or move is None or move.id < row.id:
        return None
    now = whereabouts(log, row, before=row.version != version)
    return now.path if now.fate == "there" and now.path != path else None


def _record_outside_change(workspace: Workspace, path: str) -> None:
    """Scan the workspace if a path differs from history, since its last change is then another program's."""
    workspace.caller.require_writable()
    with workspace.open() as jail:
        path = path_in_history(workspace, jail, path)
        found = state_at(jail, path)
    believed = workspace.whole().log().believed(path, found) if path != "." else None
    if believed and not same(believed, found):
        reconcile(workspace, save=False)
