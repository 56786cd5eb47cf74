"""Keeps in the database the settings by which users' data is deleted, such as `history_days`.

Every process then goes by the same values, whatever its own environment says. `Store` calls `store_given` and
`in_force` when it opens. A setting that is not stored is *unchosen*, as after an upgrade from a release that stored
none.
"""

import logging
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pydantic import ByteSize
from sqlalchemy import select

from carrel.db.database import Database
from carrel.db.rows import all_rows
from carrel.db.schema import stored_settings, workspaces
from carrel.settings import STORED, Settings

log = logging.getLogger("carrel.settings")

KEEP_EVERYTHING = {"history_days": 36_500, "history_bytes": ByteSize(1 << 50)}
"""In force while unchosen, since the installation may have been run with more than the default."""
_MAXIMUM: dict[str, float] = {**KEEP_EVERYTHING, "upload_hours": 36_500 * 24}
"""A larger value, such as `inf`, means the same, and would not fit in a date or a column."""


class _SettingRow(NamedTuple):
    name: str
    value: str


def read(db: Database) -> dict[str, float]:
    """The stored settings, by name."""
    query = select(stored_settings).where(stored_settings.c.name.in_(STORED))
    with db.read() as connection:
        rows = all_rows(_SettingRow, connection.execute(query))
    return {row.name: _parse(row.name, row.value) for row in rows}


def store_given(db: Database, settings: Settings) -> None:
    """Store the settings that were set explicitly.

    An installation with no workspaces has nothing to lose, so it also stores the defaults of the others.
    """
    stored = read(db)
    for name in STORED:
        value = getattr(settings, name)
        if name in settings.model_fields_set and value != stored.get(name):
            _replace(db, name, value)
            if name in stored:
                log.warning("CARREL_%s was %.15g, and is now %.15g.", name.upper(), stored[name], value)
    unchosen = [name for name in STORED if name not in stored]
    if unchosen and not _has_workspaces(db):
        store_defaults(db, unchosen)


def store_defaults(db: Database, names: Iterable[str]) -> None:
    """Store the defaults of these settings. A value that another process has stored meanwhile stays."""
    with db.write() as connection:
        for name in names:
            row = db.insert(stored_settings).values(name=name, value=_as_text(default_of(name)))
            connection.execute(row.on_conflict_do_nothing())


def in_force(stored: Mapping[str, float]) -> dict[str, float]:
    """The value to go by for each of the settings, given those that are stored."""
    defaults = {name: default_of(name) for name in STORED}
    values = {**defaults, **KEEP_EVERYTHING, **stored}
    return {name: min(value, _MAXIMUM[name]) for name, value in values.items()}


def default_of(name: str) -> float:
    default: float = Settings.model_fields[name].default
    return default


def _replace(db: Database, name: str, value: float) -> None:
    row = db.insert(stored_settings).values(name=name, value=_as_text(value))
    with db.write() as connection:
        connection.execute(
            row.on_conflict_do_update(index_elements=["name"], set_={"value": _as_text(value)})
        )


def _has_workspaces(db: Database) -> bool:
    with db.read() as connection:
        return connection.scalar(select(workspaces.c.id).limit(1)) is not None


def _as_text(value: float) -> str:
    return str(int(value)) if isinstance(value, ByteSize) else str(value)


def _parse(name: str, text: str) -> float:
    return ByteSize(text) if isinstance(default_of(name), ByteSize) else float(text)
