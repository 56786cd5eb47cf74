"""Taking changes back: one call, one path's part of a call, or all that a session did. `reverting` has the rules."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NotRequired

from sqlalchemy import and_, or_
from typing_extensions import TypedDict

from carrel.db.schema import changes
from carrel.errors import CarrelError, bad_argument, quoted
from carrel.files.changing.placing import Piece, place
from carrel.files.changing.states import check_version, examine_at, same, state_at
from carrel.files.listing import Skipped
from carrel.history import applying
from carrel.history.conflicts import changed_since_review, is_taken_back, later_changes
from carrel.history.inventory import reconcile
from carrel.history.lineage import Lineage
from carrel.history.log import canonical, change_row, lineage_of
from carrel.history.past import find_version, read_content
from carrel.history.plan import Difference, Plan
from carrel.history.reverting import Past, Reverter, past_changes
from carrel.history.timeline import RESTORE, Timeline
from carrel.jail import Jail, Scope
from carrel.workspaces.access import Workspace
from carrel.workspaces.change_log import ChangeLog, at_path, is_within, renamed
from carrel.workspaces.recorder import OUTSIDE, Recorder

NOTHING_TO_DO = "There was nothing to take back: the files are already as they would be without it."
_MOST_LISTED = 100


class Undone(TypedDict):
    changes: list[Difference]
    skipped: list[Skipped]
    """Paths that stay as they are, since their earlier content is not kept."""
    detail: NotRequired[str]


class RestoreResult(Undone):
    path: str
    version: str | None
    exists: bool
    moved_to: NotRequired[str]
    truncated: bool
    """`changes` and `skipped` are cut at 100."""


def undo_change(
    workspace: Workspace, change_id: int, *, force: bool = False, dry_run: bool = False
) -> Undone:
    """Take back everything that one call changed: both ends of a move, all of a deleted folder."""
    with workspace.change(RESTORE) as (jail, journal):
        return carry_out(_plan_for_call(jail, journal, change_id, force), journal, dry_run=dry_run)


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
            undone, now_at = carry_out(_plan_for_call(jail, journal, change_id, force), journal), path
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


def plan_undo(jail: Jail, journal: Recorder, past: list[Past], *, force: bool) -> Plan:
    """Or refuse, with `later_changes` or `forbidden`."""
    plan = Plan(jail)
    past = list(_within(jail.scope, past))
    if not past:
        return plan
    since = min(change.since for change in past)
    reverter = Reverter(plan, Timeline(journal.log, since), journal.contents, force=force)
    reverter.revert(past)
    if not reverter.conflicts:
        return plan
    for path in reverter.conflicts:
        jail.scope.require_writable(path)
    if is_taken_back(jail, Timeline(journal.log, since), past):
        return Plan(jail)
    raise later_changes(plan, journal.log, reverter.conflicts, {change.id for change in past})


def _within(scope: Scope, past: list[Past]) -> Iterator[Past]:
    """A hidden change does not exist, and a folder that was made on the way to a writable path stays."""
    for change in past:
        state = change.after or change.before
        shown = [scope.shows(end, state and state.kind) for end in (change.path, change.source) if end]
        if any(shown) and not all(shown):
            # Wherever its ends lie by now: taking it back may bring back a hidden file that it replaced.
            raise scope.forbidden(None)
        is_on_the_way = change.implied and change.before is None and change.path in scope.writable.ways
        if all(shown) and not is_on_the_way:
            yield change


def carry_out(plan: Plan, journal: Recorder, *, dry_run: bool = False) -> Undone:
    differences, skipped = applying.complete(plan, journal.contents)
    if not differences:
        return Undone(changes=[], skipped=skipped, detail=NOTHING_TO_DO)
    if not dry_run:
        applying.apply(plan, journal)
    return Undone(changes=differences, skipped=skipped)


def _plan_for_call(jail: Jail, journal: Recorder, change_id: int, force: bool) -> Plan:
    rows = rows_of_call(journal.log, change_row(journal.log.within(jail.scope), change_id))
    return plan_undo(jail, journal, past_changes(rows), force=force)


def _take_back(
    jail: Jail, journal: Recorder, path: str, change_id: int | None, force: bool
) -> tuple[Undone, str]:
    """Also returns where what was at the path is afterwards."""
    log = journal.log.within(jail.scope)
    lineage = lineage_of(log, jail, path)
    row = _last_change(log, lineage, path) if change_id is None else _change_to(log, lineage, path, change_id)
    name, rows = lineage.name_in(row), rows_of_call(journal.log, row)
    if (
        row.action == OUTSIDE and row.kind is None
    ):  # each file of a folder that it deleted is a change of its own
        rows = list(log.after(0, log.at_or_below(name), changes.c.at == row.at, changes.c.kind.is_(None)))
    plan = plan_undo(jail, journal, _parts_for(past_changes(rows), name, row.id), force=force)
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


def _parts_for(call: list[Past], name: str, last: int) -> list[Past]:
    """What a call did to a file or folder, also under the names that it had earlier in that call."""
    names, parts = [name], []
    for change in reversed(call):
        if part := next(filter(None, (part_for(change, each) for each in names)), None):
            parts.append(part)
        if change.source is not None and change.id <= last and is_within(names[-1], change.path):
            names.append(renamed(names[-1], change.path, change.source))
    return parts[::-1]


def part_for(change: Past, name: str) -> Past | None:
    """As much of a change as concerns one file or folder."""
    ends = [change.path] if change.source is None else [change.path, change.source]
    if any(is_within(end, name) for end in ends):
        return change
    for end in ends:
        if change.source is not None and is_within(name, end):  # it went along with its folder
            path, source = renamed(name, end, change.path), renamed(name, end, change.source)
            return replace(change, path=path, source=source, before=None, after=None)
    return None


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
