"""Finding and mending faults, also while the service runs. No user's file is ever deleted."""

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
from carrel.maintenance.data_folders import unowned_among, visible_in
from carrel.maintenance.doctor.findings import Fault, Finding, cause_of, settle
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
    findings: list[Finding]
    warnings: list[str]


def run_doctor(
    store: Store, *, fix: bool = False, progress: Callable[[int, int | None], None] = lambda done, total: None
) -> DoctorReport:
    warnings, findings = check_volume(store), [settle(fault, fix) for fault in _of_database(store)]
    fix = fix and not findings  # what a damaged database says is no ground for changing files
    # Listed now and judged last. A move to or from the trash holds its workspace's lock, so it is over by then.
    homes = (store.data.workspaces, store.data.trash)
    drafts = {home: list(filter(DRAFT_NAME.fullmatch, os.listdir(home))) for home in homes}
    strays = _unowned(store, visible_in(*homes))
    settled_at = time.monotonic() + (_MAKING_SECONDS if strays or any(drafts.values()) else 0)
    with store.db.read() as connection:
        listed = connection.execute(
            select(workspaces.c.id, workspaces.c.folder).order_by(workspaces.c.id)
        ).all()
    for done, row in enumerate(listed, 1):
        findings += _check_workspace(store, row.id, row.folder, fix)
        progress(done, len(listed))
    time.sleep(max(0, settled_at - time.monotonic()))
    findings += (settle(fault, fix) for fault in _of_own_folders(store, drafts))
    for path in _unowned(store, strays):
        findings += _check_unowned(store, path, fix)
    if fix:
        scrub(store)
    if unscrubbed(store.db):
        warnings.append(_UNSCRUBBED)
    warnings += unchosen_warnings(store)
    ok = all(finding["fixed"] for finding in findings)
    return DoctorReport(ok=ok, workspaces=len(listed), findings=findings, warnings=warnings)


def _check_workspace(store: Store, workspace_id: str, folder: str, fix: bool) -> Iterator[Finding]:
    try:
        yield from (settle(fault, fix) for fault in faults_of(store, workspace_id))
    except (CarrelError, OSError) as error:
        alive = select(workspaces.c.id).where(
            workspaces.c.id == workspace_id, workspaces.c.deleted_at.is_(None)
        )
        with store.db.read() as connection:
            if connection.scalar(alive) is None:  # it was deleted meanwhile
                return
        detail, remedy = f"It could not be checked: {cause_of(error)}", "Mend that, and run this again."
        yield settle(Fault("unreadable", Path(store.root_of(folder)), detail, remedy), fix)


def _of_database(store: Store) -> Iterator[Fault]:
    if store.db.is_sqlite:
        with store.db.read() as connection:
            verdict = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()
        if verdict != "ok":
            path, remedy = (
                Path(str(store.db.engine.url.database)),
                "Restore a backup. Keep the workspaces' folders.",
            )
            yield Fault("damaged_database", path, f"SQLite reports: {verdict}", remedy)


def _of_own_folders(store: Store, drafts: dict[Path, list[str]]) -> Iterator[Fault]:
    data = store.data
    for home, names in {**drafts, data.root: None, data.locks: None}.items():
        with disk.open_folder(home) as fd:
            yield from leftovers_in(fd, home, names)
    for folder in new_workspace.abandoned(store):
        detail = "A fork or a new session that was cut off left this."
        mend = partial(new_workspace.discard, store, folder)
        yield Fault("leftover", new_workspace.site_of(store, folder), detail, "Delete it.", mend)
    for part in filter(Path.is_dir, (data.uploads, data.archives, data.cursor)):
        yield from leftovers_below(part)


def _unowned(store: Store, paths: list[Path]) -> list[Path]:
    with store.db.read() as connection:
        rows = connection.execute(select(workspaces.c.id, workspaces.c.folder)).all()
    return [path for path in unowned_among(store, paths, rows) if path.is_dir() and not path.is_symlink()]


def _check_unowned(store: Store, path: Path, fix: bool) -> Iterator[Finding]:
    detail, remedy = (
        "No case or session owns this folder.",
        f"Make it a case of `{ADMIN}`, with all that it holds.",
    )
    finding = settle(Fault("unowned_folder", path, detail, remedy, partial(_adopt, store, path)), fix)
    yield finding
    with store.db.read() as connection:
        adopted = connection.scalar(select(workspaces.c.id).where(workspaces.c.folder == path.name))
    if finding["fixed"] and adopted:
        yield from _check_workspace(store, adopted, path.name, fix)


def _adopt(store: Store, path: Path) -> None:
    """One that was found in the trash goes back there, where `carrel trash` now lists it."""
    if not path.name.isprintable():
        raise CarrelError("invalid_path", "Its name is not plain text. Rename it.", "Rename it.")
    admin, home = ensure_user(store, ADMIN), store.data.workspaces / path.name
    if path != home:
        with disk.open_folder(path.parent) as trash, disk.open_folder(home.parent) as live:
            disk.rename_new(trash, path.name, live, path.name)
    case = create_case(store, admin, f"Recovered: {path.name}", adopt=home)
    if path != home:
        delete_case(reach_case(store, Caller(admin), case["id"]))
