"""What each workspace adds to the clean-up, the doctor, a backup and the disk. Times are the processor's."""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sqlalchemy import Table, insert, select, update

from benchmarks import corpus
from benchmarks.bench import Bench
from benchmarks.rows import Row, number, seconds, under, within
from benchmarks.servers import Session, carrel
from benchmarks.timing import Work, agree
from carrel.db import counters
from carrel.db.schema import changes, inventories, sessions, workspaces
from carrel.maintenance.backups.create_backup import take_backup
from carrel.maintenance.cleanup import clean_up
from carrel.maintenance.doctor import run_doctor
from carrel.server.metrics import Metrics
from carrel.settings import Settings
from carrel.store import Store

_HOUR_MS = 3_600_000
_BLOCK_BYTES = 512


def rows(bench: Bench) -> Iterator[Row]:
    with Store(Settings(data_dir=bench.scratch / "data", database_url=None)) as store:
        counters.count(store.db, "clean-up", seconds=3600)  # so that the server does no round of its own
        yield from _sessions_in_use(store, bench.size(500, quick=20), bench.scratch / "backup")
        yield from _idle_sessions(store, bench.size(100_000, quick=2000))


def _sessions_in_use(store: Store, count: int, backup: Path) -> Iterator[Row]:
    with carrel(store.data.root) as server:
        server.connect().json("GET", "/v1/me")
        inodes_before, bytes_before = _on_disk(store)
        rows_before = _database_bytes(store)
        for _ in range(count):
            Session(server).call("write_file", path="a.md", content=corpus.prose(4096))
    with store.db.write() as connection:
        connection.execute(update(changes).values(at=changes.c.at - _HOUR_MS))
    scan = _processor_time(partial(clean_up, store))
    inodes, disk_bytes = _on_disk(store)
    yield under("A session with one 4 KB file: inodes", (inodes - inodes_before) / count, number)
    yield under("The same: disk", (disk_bytes - bytes_before) / count, _kilobytes)
    yield under("The same: database", (_database_bytes(store) - rows_before) / count, _kilobytes)
    yield under("The same: clean-up after a write", scan / count, seconds)
    yield under("The same: doctor", _processor_time(partial(run_doctor, store)) / count, seconds)
    yield under("The same: backup", _processor_time(partial(take_backup, store, backup)) / count, seconds)


def _idle_sessions(store: Store, count: int) -> Iterator[Row]:
    _fill_with_copies(store, count)
    label = f"{count:,} idle sessions"
    first = _processor_time(partial(clean_up, store))
    yield under(f"{label}: first clean-up after an upgrade", first, seconds)
    agree("sessions", made=count, folders=len(os.listdir(store.data.workspaces)))
    rounds = [_processor_time(partial(clean_up, store)) for _ in range(3)]
    listings = [_processor_time(partial(os.listdir, store.data.workspaces)) for _ in range(3)]
    target = 3 if count >= 100_000 else None  # with fewer, a round's fixed costs decide
    yield within(f"{label}: clean-up", rounds, "listing their folders", listings, target)
    yield under(f"{label}: `/metrics`", _processor_time(Metrics(store).render), seconds)
    yield under(
        f"{label}: opening the store", _processor_time(lambda: Store(store.settings).close()), seconds
    )


def _fill_with_copies(store: Store, total: int) -> None:
    """Copy one session's rows, each with an empty folder. Making them all through the server would take minutes."""
    with store.db.write() as connection:
        ids = connection.scalars(select(workspaces.c.id)).all()
        names = [f"session-{number:026}" for number in range(total - len(ids))]

        def copy(table: Table, key: str, *other_unique: str, **values: object) -> None:
            row = connection.execute(select(table).where(table.c[key] == ids[0])).one()._asdict() | values
            copies = [row | dict.fromkeys((key, *other_unique), name) for name in names]
            connection.execute(insert(table), copies)

        copy(workspaces, "id", "folder", clean_at=0)
        copy(sessions, "workspace_id", "id")
        copy(changes, "workspace_id")
        copy(inventories, "workspace_id")
    for name in names:
        os.mkdir(store.root_of(name))


def _on_disk(store: Store) -> tuple[int, int]:
    """The inodes and the bytes that the workspaces, their history and their locks take."""
    folders = (store.data.workspaces, store.data.history, store.data.locks)
    blocks = [path.lstat().st_blocks for folder in folders for path in (folder, *folder.rglob("*"))]
    return len(blocks), sum(blocks) * _BLOCK_BYTES


def _database_bytes(store: Store) -> int:
    query = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
    with store.db.read() as connection:
        return int(connection.exec_driver_sql(query).scalar_one())


def _processor_time(work: Work) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def _kilobytes(value: float) -> str:
    return f"{number(value / 1e3)} KB"
