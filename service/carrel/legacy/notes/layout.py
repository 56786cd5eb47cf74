"""All that is known of a notes table before its rows are read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from carrel.legacy.source import column_mapping, deletion_marks
from carrel.legacy.source.column_mapping import NAMES, ColumnPath, Fields, first_named
from carrel.legacy.source.database import SourceDb, Table
from carrel.legacy.source.deletion_marks import Mark
from carrel.legacy.source.relations import Target
from carrel.legacy.source.source_users import People
from carrel.legacy.source.values import canonical, id_of, label_of, nanoseconds_of

_OTHER_IDS = "carrelsessionid carrelid externalid publicid uuid uid sessionid id"


class LegacySession(NamedTuple):
    id: str
    name: str | None = None
    user: str = ""
    created_ns: int | None = None
    other_id: str = ""
    """A second id in its row, by which the application may have named it to Carrel."""
    is_deleted: bool = False
    written: str = ""
    """Its id as the source has it. `id` is the canonical one."""


@dataclass(frozen=True)
class Layout:
    table: Table
    fields: Fields
    marks: list[Mark]
    sessions: Target | None = None
    session_user: ColumnPath | None = None
    naming: Mapping[str, str] = field(default_factory=dict)
    """The admin's `user_name` and `user_email`."""
    has_uuids: bool = True
    """Whether a session's id of 32 hex digits is a UUID that has lost its dashes."""

    def people(self, source: SourceDb) -> tuple[People, People]:
        """The users of notes, and those of sessions."""
        of_sessions = self.sessions.table if self.sessions else self.table
        return (
            People(source, self.table, self.fields.get("user"), self.naming),
            People(source, of_sessions, self.session_user, self.naming),
        )

    def external_id(self, session: LegacySession) -> str:
        """For a new session: the id by which its application will ask for it."""
        return session.id if self.has_uuids and "-" not in session.written else session.written or session.id

    def described(self) -> dict[str, str | None]:
        deleted = ", ".join(str(mark.field) for mark in self.marks)
        extra = {"deleted": deleted, "session_user": str(self.session_user or ""), **self.naming}
        return column_mapping.described(self.fields) | {
            name: column for name, column in extra.items() if column
        }

    def read_sessions(self, source: SourceDb) -> Iterator[LegacySession]:
        if self.sessions is None:
            return
        table, key = self.sessions
        columns, user = source.columns(table), self.session_user and self.session_user.column
        name, created = (first_named(columns, NAMES[field]) for field in ("title", "created"))
        other, marks = first_named(set(columns) - {key}, _OTHER_IDS), deletion_marks.deletion_marks(columns)
        for row in source.records(table, [key, name, user, created, other, *(mark.column for mark in marks)]):
            other_id = canonical(id_of(row.get(other)))
            yield LegacySession(
                canonical(id_of(row[key])),
                label_of(row.get(name)),
                id_of(self.session_user.value_in(row) if self.session_user else None),
                nanoseconds_of(row.get(created)),
                "" if other_id.isdecimal() else other_id,
                deletion_marks.is_hidden(marks, row),
                id_of(row[key]),
            )
