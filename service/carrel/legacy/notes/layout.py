"""`NotesLayout`, which describes a notes table: its fields, its deletion marks, and its tables of sessions and users.

`detect_layout.py` makes one. The rest of the migration reads the source through it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from carrel.legacy.source import column_mapping, deletion_marks
from carrel.legacy.source.column_mapping import USUAL_NAMES, ColumnPath, Fields, first_named
from carrel.legacy.source.database import SourceDb, SourceTable
from carrel.legacy.source.deletion_marks import DeletionMark
from carrel.legacy.source.relations import ReferredColumn
from carrel.legacy.source.source_users import LegacyUsers
from carrel.legacy.source.values import canonical_id, id_of, label_of, nanoseconds_of

_OTHER_IDS = "carrelsessionid carrelid externalid publicid uuid uid sessionid id"


class LegacySession(NamedTuple):
    """A session of the source: a chat, a conversation or a notebook."""

    id: str
    name: str | None = None
    user: str = ""
    created_ns: int | None = None
    other_id: str = ""
    """A second id in its row, by which the application may have named it to Carrel."""
    is_deleted: bool = False
    stored_id: str = ""
    """Its id as the source has it. `id` is the canonical one."""


@dataclass(frozen=True)
class NotesLayout:
    """All that is known of a notes table before its rows are read."""

    table: SourceTable
    fields: Fields
    marks: list[DeletionMark]
    sessions: ReferredColumn | None = None
    """The table of sessions and its key. With none, every id is a session."""
    session_user: ColumnPath | None = None
    """That table's column for a session's user."""
    user_columns: Mapping[str, str] = field(default_factory=dict)
    """The admin's `user_name` and `user_email`."""
    has_uuids: bool = True
    """Whether a session's id of 32 hex digits is a UUID that has lost its dashes."""

    def people(self, source: SourceDb) -> tuple[LegacyUsers, LegacyUsers]:
        """Read the users that notes point to, and those that sessions point to."""
        of_sessions = self.sessions.table if self.sessions else self.table
        return (
            LegacyUsers(source, self.table, self.fields.get("user"), self.user_columns),
            LegacyUsers(source, of_sessions, self.session_user, self.user_columns),
        )

    def external_id(self, session: LegacySession) -> str:
        """The `external_id` for a new session: the id by which its application will ask for it."""
        if self.has_uuids and "-" not in session.stored_id:
            return session.id
        return session.stored_id or session.id

    def described(self) -> dict[str, str | None]:
        """The mapping as the report prints it."""
        mapping = column_mapping.described(self.fields)
        optional = {
            "deleted": ", ".join(str(mark.field) for mark in self.marks),
            "session_user": str(self.session_user or ""),
            **self.user_columns,
        }
        return mapping | {name: column for name, column in optional.items() if column}

    def read_sessions(self, source: SourceDb) -> Iterator[LegacySession]:
        """Stream the rows of the table of sessions, if there is one."""
        if self.sessions is None:
            return
        table, key = self.sessions
        columns = source.columns(table)
        name_column = first_named(columns, USUAL_NAMES["title"])
        user_column = self.session_user.column if self.session_user else None
        created_column = first_named(columns, USUAL_NAMES["created"])
        other_id_column = first_named(set(columns) - {key}, _OTHER_IDS)
        marks = deletion_marks.deletion_marks(columns)
        needed = [key, name_column, user_column, created_column, other_id_column]
        needed += [mark.column for mark in marks]
        for row in source.records(table, needed):
            other_id = canonical_id(id_of(row.get(other_id_column)))
            yield LegacySession(
                id=canonical_id(id_of(row[key])),
                name=label_of(row.get(name_column)),
                user=id_of(self.session_user.value_in(row)) if self.session_user else "",
                created_ns=nanoseconds_of(row.get(created_column)),
                other_id="" if other_id.isdecimal() else other_id,
                is_deleted=deletion_marks.is_hidden(marks, row),
                stored_id=id_of(row[key]),
            )
