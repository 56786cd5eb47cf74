"""The settings by which users' data is deleted, as the installation has stored them.

One that is not stored is *unchosen*. That is so after an upgrade from a release that stored none.
"""

import logging
from collections.abc import Iterable, Mapping

from pydantic import ByteSize
from sqlalchemy import select

from carrel.db.database import Database
from carrel.db.schema import stored_settings, workspaces
from carrel.settings import STORED, Settings

log = logging.getLogger("carrel.settings")

KEEP_EVERYTHING = {"history_days": 36_500, "history_bytes": ByteSize(1 << 50)}
"""In force while unchosen, since the installation may have been run with more than the default."""
_MOST: dict[str, float] = {**KEEP_EVERYTHING, "upload_hours": 36_500 * 24}
"""A larger value, such as `inf`, means the same, and would not fit in a date or a column."""


def read(db: Database) -> dict[str, float]:
    with db.read() as connection:
        rows = connection.execute(select(stored_settings).where(stored_settings.c.name.in_(STORED))).all()
    return {name: _parse(name, text) for name, text in rows}


def store_given(db: Database, settings: Settings) -> None:
    """Store those that were set. An installation with nothing to lose takes the defaults of the others."""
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
    """A value that another process has stored meanwhile stays."""
    with db.write() as connection:
        for name in names:
            row = db.insert(stored_settings).values(name=name, value=_text(default_of(name)))
            connection.execute(row.on_conflict_do_nothing())


def in_force(stored: Mapping[str, float]) -> dict[str, float]:
    defaults = {name: default_of(name) for name in STORED}
    values = {**defaults, **KEEP_EVERYTHING, **stored}
    return {name: min(value, _MOST[name]) for name, value in values.items()}


def default_of(name: str) -> float:
    default: float = Settings.model_fields[name].default
    return default


def _replace(db: Database, name: str, value: float) -> None:
    row = db.insert(stored_settings).values(name=name, value=_text(value))
    with db.write() as connection:
        connection.execute(row.on_conflict_do_update(index_elements=["name"], set_={"value": _text(value)}))


def _has_workspaces(db: Database) -> bool:
    with db.read() as connection:
        return connection.scalar(select(workspaces.c.id).limit(1)) is not None


def _text(value: float) -> str:
    return str(int(value)) if isinstance(value, ByteSize) else str(value)


def _parse(name: str, text: str) -> float:
    return ByteSize(text) if isinstance(default_of(name), ByteSize) else float(text)
