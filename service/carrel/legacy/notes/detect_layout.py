"""Working out a notes table's `NotesLayout`: which column holds each field, and where its sessions and users are.

Start at `find_layout`. The admin's `--map` pairs, called overrides, always win. Where a guess is in doubt, the
checks in `layout_questions.py` stop the run and ask.
"""

import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace

from carrel.errors import quoted
from carrel.legacy.notes import layout_questions
from carrel.legacy.notes.layout import NotesLayout
from carrel.legacy.notes.ownerless import ask_about_ownerless
from carrel.legacy.source import column_mapping, deletion_marks, relations
from carrel.legacy.source.archives import TableArchive
from carrel.legacy.source.column_mapping import (
    USUAL_NAMES,
    ColumnPath,
    Fields,
    first_named,
    not_understood,
    whole_columns,
)
from carrel.legacy.source.database import SourceDb, SourceTable
from carrel.legacy.source.deletion_marks import DeletionMark
from carrel.legacy.source.relations import SESSION, USER, ReferredColumn
from carrel.legacy.source.values import id_of
from carrel.store import Store

_HEX_BUT_NO_UUID = re.compile("(?!.{12}[1-8].{3}[89ab])[0-9a-f]{32}", re.I)  # by the version and the variant


def find_layout(
    store: Store, source: SourceDb, table: SourceTable, overrides: Mapping[str, str], *, has_owner: bool
) -> NotesLayout:
    """Detect the layout, or raise a question about it.

    `has_owner` is whether the admin has said who gets the notes that have no user.
    """
    fields = column_mapping.find_fields(source, table, overrides)
    if "session" not in overrides and (column := _session_column(source, table, fields)):
        fields["session"] = ColumnPath(column)
    layout = NotesLayout(table, fields, _find_marks(source, table, fields, overrides.get("deleted")))
    if "session" in fields:
        layout = _with_sessions(source, layout, overrides)
    elif overrides.get("session_table") or overrides.get("session_user"):
        raise not_understood(
            "No column of the notes is known to hold the session.", "Add --map session=COLUMN."
        )
    if "user" not in overrides:
        layout = _with_user(source, layout)
        layout_questions.ask_about_author(source, layout)
    if "session" not in overrides:
        layout_questions.ask_about_live_ids(store, source, layout)
        if "session" not in fields:
            layout_questions.ask_for_session(source, layout)
    is_user_mapped = "user" in overrides or "session_user" in overrides
    if not (has_owner or is_user_mapped or layout.session_user):
        layout_questions.ask_for_user(source, layout)
    user_columns = {name: overrides[name] for name in ("user_name", "user_email") if name in overrides}
    layout = replace(layout, user_columns=user_columns, has_uuids=_has_uuids(source, layout))
    if not has_owner:
        ask_about_ownerless(source, layout, overrides)
    layout_questions.ask_for_names(store, source, layout)
    return layout


def archived_layout(source: SourceDb, archive: TableArchive) -> NotesLayout:
    """The layout of a table that has been dropped, from its archive."""
    layout = NotesLayout(archive.table, archive.fields, marks=[])
    if "session" not in layout.fields:
        return layout
    return _with_sessions(source, layout, {"session_user": ""})


def _session_column(source: SourceDb, table: SourceTable, fields: Fields) -> str | None:
    if column := relations.link_column(source, table, SESSION, "session", whole_columns(fields)):
        return column
    if first_named(source.tables(), "folders"):
        # In Joplin, `parent_id` is the notebook. With a foreign key, it is another note.
        parent = first_named(source.columns(table), "parentid")
        if parent and parent not in source.references(table):
            return parent
    return None


def _with_sessions(source: SourceDb, layout: NotesLayout, overrides: Mapping[str, str]) -> NotesLayout:
    """Add the table of sessions to a layout, and that table's column for a session's user."""
    sessions = _sessions_table(source, layout, overrides.get("session_table"))
    asked = overrides.get("session_user")
    if sessions is None:
        if asked:
            raise not_understood(
                "--map session_user needs a table of sessions.", "Add --map session_table=TABLE."
            )
        return layout
    user = None
    if asked:
        user = column_mapping.resolve_override(source, sessions.table, "session_user", asked)
    elif asked is None and (column := relations.link_column(source, sessions.table, USER, "session_user")):
        user = ColumnPath(column)
    return replace(layout, sessions=sessions, session_user=user)


def _sessions_table(source: SourceDb, layout: NotesLayout, asked: str | None) -> ReferredColumn | None:
    field = layout.fields["session"]
    if asked is None:
        return relations.target_of(source, layout.table, field, SESSION)
    if asked == "":
        return None
    table = column_mapping.find_table(source, asked)
    if table and (target := relations.target_in(source, table, field)):
        return target
    raise not_understood(
        f"There is no table {quoted(asked)} with a key.", "Correct --map session_table=TABLE."
    )


def _find_marks(
    source: SourceDb, table: SourceTable, fields: Fields, asked: str | None
) -> list[DeletionMark]:
    """The columns that hide a note. `asked` is the value of `--map deleted`."""
    taken = whole_columns(fields)
    detected = deletion_marks.hiding_marks(name for name in source.columns(table) if name not in taken)
    if asked is None:
        return detected
    if asked == "":
        return []
    column, _, values = asked.partition("=")
    mark = deletion_marks.asked_mark(
        column_mapping.resolve_override(source, table, "deleted", column), values
    )
    if not values:
        return [mark]
    return [mark, *(other for other in detected if other.field != mark.field)]


def _has_uuids(source: SourceDb, layout: NotesLayout) -> bool:
    """Whether session ids of 32 hex digits are UUIDs. Joplin's ids are not, nor is an MD5 or a random token."""
    field = layout.fields.get("session")
    if field is None:
        return True
    table, column = layout.sessions or ReferredColumn(layout.table, field.column)
    if source.columns(table)[column] in ("uuid", "binary"):
        return True
    is_joplin = field.column == "parent_id" and table.name == "folders"
    if is_joplin:
        return False
    with closing(source.rows(table, [column])) as rows:
        return not any(_HEX_BUT_NO_UUID.fullmatch(id_of(value)) for (value,) in rows)


def _with_user(source: SourceDb, layout: NotesLayout) -> NotesLayout:
    """Add the column of a note's own user to a layout, if there is one."""
    column = relations.link_column(source, layout.table, USER, "user", whole_columns(layout.fields))
    if not column or not _is_owner_column(source, layout, ColumnPath(column)):
        return layout
    return replace(layout, fields=layout.fields | {"user": ColumnPath(column)})


def _is_owner_column(source: SourceDb, layout: NotesLayout, field: ColumnPath) -> bool:
    """Whether a note's own user comes before its session's. That is so unless they are two kinds of people."""
    if not (layout.sessions and layout.session_user):
        return True
    of_note = relations.target_of(source, layout.table, field, USER)
    of_session = relations.target_of(source, layout.sessions.table, layout.session_user, USER)
    if of_note is None or (of_session and _hold_same_people(source, of_note.table, of_session.table)):
        return True
    if not first_named([field.column], USUAL_NAMES["user"]) and not USER.is_sure(of_note.table.name):
        return False  # such as a `client_id`, whom the note is about
    if of_session:
        raise not_understood(
            f"The owner could be the note's {quoted(str(field))}, in {quoted(str(of_note.table))}, or its "
            f"session's {quoted(str(layout.session_user))}, in {quoted(str(of_session.table))}.",
            f"Say --map user={field} for the first, or --map user= for the second.",
        )
    return True


def _hold_same_people(source: SourceDb, first: SourceTable, second: SourceTable) -> bool:
    """Whether they are one table, or one points to the other, as a table of profiles does to its users."""
    referred_by_first = {key.table for key in source.references(first).values()}
    referred_by_second = {key.table for key in source.references(second).values()}
    return first == second or second in referred_by_first or first in referred_by_second
