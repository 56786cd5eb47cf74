"""`carrel doctor`: finding faults in the data directory, and mending them, also while the service runs.

Start at `run_doctor`. Each check yields `Fault`s, which carry their own fix (`findings.py`). The checks of one
workspace are in `workspace.py`, and those for drafts in `leftovers.py`. No user's file is ever deleted.
"""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from sqlalchemy import select
from typing_extensions import TypedDict

from carrel import disk
from carrel.accounts.tokens import Caller
from carrel.accounts.users import ADMIN, ensure_user
from carrel.cases.cases import create_case, delete_case
from carrel.db.schema import workspaces
from carrel.db.sqlite_scrub import unscrubbed
from carrel.errors import CarrelError
from carrel.maintenance.data_folders import all_workspaces, is_live, unowned_among, visible_in
from carrel.maintenance.doctor.findings import DoctorFinding, Fault, cause_of, mend_and_report
from carrel.maintenance.doctor.leftovers import DRAFT_NAME, leftovers_below, leftovers_in
from carrel.maintenance.doctor.workspace import faults_of
from carrel.maintenance.settings_upgrade import unchosen_warnings
from carrel.maintenance.volume import check_volume
from carrel.store import Store
from carrel.workspaces import new_workspace
from carrel.workspaces.access import reach_case
from carrel.workspaces.erasure import scrub

_MAKING_SECONDS = 2  # a new workspace's folder is a draft, and then has no row, for far less than this
_UNSCRUBBED = (
    "The database may still hold copies of erased rows. A running server removes them, and so does "
    "`carrel doctor --fix`, once no other program is in the middle of reading it."
)


class DoctorReport(TypedDict):
    ok: bool
    """Nothing is left to mend."""
    workspaces: int
    findings: list[DoctorFinding]
    warnings: list[str]


def run_doctor(
    store: Store, *, fix: bool = False, progress: Callable[[int, int | None], None] = lambda done, total: None
) -> DoctorReport:
    """Check the volume, the database, every workspace and the data directory. With `fix`, mend what can be."""
    warnings = check_volume(store)
    findings = [mend_and_report(fault, fix) for fault in _database_faults(store)]
    if findings:
        fix = False  # what a damaged database says is no ground for changing files

    # These are listed now and judged last, when a workspace that was only being made has its row. A move to
    # or from the trash holds its workspace's lock, so it is over by then too.
    parents = (store.data.workspaces, store.data.trash)
    drafts = {parent: list(filter(DRAFT_NAME.fullmatch, os.listdir(parent))) for parent in parents}
    unowned = _unowned_folders(store, visible_in(*parents))
    judge_at = time.monotonic()
    if unowned or any(drafts.values()):
        judge_at += _MAKING_SECONDS

    with store.db.read() as connection:
        rows = all_workspaces(connection)
    for done, row in enumerate(rows, 1):
        findings += _check_workspace(store, row.id, row.folder, fix)
        progress(done, len(rows))

    time.sleep(max(0, judge_at - time.monotonic()))
    findings += (mend_and_report(fault, fix) for fault in _data_directory_faults(store, drafts))
    for path in _unowned_folders(store, unowned):
        findings += _check_unowned(store, path, fix)

    if fix:
        scrub(store)
    if unscrubbed(store.db):
        warnings.append(_UNSCRUBBED)
    warnings += unchosen_warnings(store)
    ok = all(finding["fixed"] for finding in findings)
    return DoctorReport(ok=ok, workspaces=len(rows), findings=findings, warnings=warnings)


def _check_workspace(store: Store, workspace_id: str, folder: str, fix: bool) -> Iterator[DoctorFinding]:
    try:
        yield from (mend_and_report(fault, fix) for fault in faults_of(store, workspace_id))
    except (CarrelError, OSError) as error:
        if not is_live(store, workspace_id):  # it was deleted meanwhile
            return
        detail = f"It could not be checked: {cause_of(error)}"
        fault = Fault("unreadable", Path(store.root_of(folder)), detail, "Mend that, and run this again.")
        yield mend_and_report(fault, fix)


def _database_faults(store: Store) -> Iterator[Fault]:
    if not store.db.is_sqlite:
        return
    with store.db.read() as connection:
        verdict = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()
    if verdict != "ok":
        path = Path(str(store.db.engine.url.database))
        remedy = "Restore a backup. Keep the workspaces' folders."
        yield Fault("damaged_database", path, f"SQLite reports: {verdict}", remedy)


def _data_directory_faults(store: Store, drafts: dict[Path, list[str]]) -> Iterator[Fault]:
    """The leftovers outside any workspace. In the folders that `drafts` has, only the names listed there count."""
    data = store.data
    for parent in (*drafts, data.root, data.locks):
        with disk.open_folder(parent) as fd:
            yield from leftovers_in(fd, parent, drafts.get(parent))
    for folder in new_workspace.abandoned_drafts(store):
        detail = "A fork or a new session that was cut off left this."
        mend = partial(new_workspace.discard, store, folder)
        yield Fault("leftover", new_workspace.site_of(store, folder), detail, "Delete it.", mend)
    for part in filter(Path.is_dir, (data.uploads, data.archives, data.cursor)):
        yield from leftovers_below(part)


def _unowned_folders(store: Store, paths: list[Path]) -> list[Path]:
    with store.db.read() as connection:
        rows = all_workspaces(connection)
    return [path for path in unowned_among(store, paths, rows) if path.is_dir() and not path.is_symlink()]


def _check_unowned(store: Store, path: Path, fix: bool) -> Iterator[DoctorFinding]:
    """Report a folder that nobody owns. If the fix makes it a case, check that like any other."""
    detail = "No case or session owns this folder."
    remedy = f"Make it a case of `{ADMIN}`, with all that it holds."
    finding = mend_and_report(
        Fault("unowned_folder", path, detail, remedy, partial(_adopt, store, path)), fix
    )
    yield finding
    with store.db.read() as connection:
        workspace_id = connection.scalar(select(workspaces.c.id).where(workspaces.c.folder == path.name))
    if finding["fixed"] and workspace_id:
        yield from _check_workspace(store, workspace_id, path.name, fix)


def _adopt(store: Store, path: Path) -> None:
    """Make a folder a case of the admin. One from the trash goes back there, where `carrel trash` now lists it."""
    if not path.name.isprintable():
        raise CarrelError("invalid_path", "Its name is not plain text. Rename it.", "Rename it.")
    admin = ensure_user(store, ADMIN)
    live_path = store.data.workspaces / path.name
    was_in_trash = path != live_path
    if was_in_trash:
        with disk.open_folder(path.parent) as trash, disk.open_folder(live_path.parent) as live:
            disk.rename_new(trash, path.name, live, path.name)
    case = create_case(store, admin, f"Recovered: {path.name}", adopt=live_path)
    if was_in_trash:
        delete_case(reach_case(store, Caller(admin), case["id"]))
