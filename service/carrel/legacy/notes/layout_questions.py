"""The checks that stop a notes migration when its guess at a table's layout may be wrong.

`detect_layout.py` calls them. Each raises `source_not_understood`, whose hint names the flag that settles the
doubt. To ask costs the admin one more run, while a wrong guess could give notes to the wrong user.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import closing

from carrel.accounts.users import ADMIN, name_key, names_in_use
from carrel.errors import CarrelError, quoted
from carrel.legacy.notes.layout import NotesLayout
from carrel.legacy.sessions import is_any_live
from carrel.legacy.source import relations
from carrel.legacy.source.column_mapping import (
    ColumnPath,
    normalize_name,
    not_understood,
    quote_names,
    whole_columns,
)
from carrel.legacy.source.database import SourceDb, SourceTable
from carrel.legacy.source.relations import USER, ReferredColumn
from carrel.legacy.source.values import canonical_id, id_of
from carrel.store import Store

_LIKE_AN_ID = re.compile(r"(?!\d+$)\S{8,200}")
_ROWS_SAMPLED = 100
_OPEN_WEBUI_CONTENT = ColumnPath("data", ("content", "md"))
_NO_SESSIONS = "If these notes have no sessions, say --map session= and they go to `orphaned-notes`."


def all_orphans(layout: NotesLayout, sessions: ReferredColumn) -> CarrelError:
    """The question for a session column of which no value is found in the table of sessions."""
    return not_understood(
        f"Every note would be an orphan: no value of {quoted(str(layout.fields['session']))} "
        f"is the {quoted(sessions.key)} of a row of {quoted(str(sessions.table))}.",
        "Name the right column with --map session=COLUMN, or the right table with --map session_table=TABLE "
        f"(empty if there is none). {_NO_SESSIONS}",
    )


def ask_about_author(source: SourceDb, layout: NotesLayout) -> None:
    """Ask if the note's user column names nobody, while its session has a user.

    A `created_by` can hold `agent` or `import`, which is no reason to take a note from its session's user.
    """
    field = layout.fields.get("user")
    if not (field and layout.session_user) or normalize_name(field.column).endswith("id"):
        return
    note_users, _ = layout.people(source)
    session_user_ids = {session.user for session in layout.read_sessions(source)}
    authors = {id_of(value) for (value,) in source.rows(layout.table, [field.column])} - {""}
    if not authors or authors & session_user_ids:
        return
    known_users = set(note_users.everyone)
    if any(note_users[author] in known_users for author in authors):
        return
    raise not_understood(
        f"The owner could be the note's {quoted(str(field))}, which holds {quoted(min(authors))} and no "
        f"known user, or its session's {quoted(str(layout.session_user))}.",
        f"Say --map user={field} for the first, or --map user= for the second.",
    )


def ask_about_live_ids(store: Store, source: SourceDb, layout: NotesLayout) -> None:
    """Ask if an unmapped column of any name holds ids of sessions that Carrel has, and the mapped one does not."""
    session = layout.fields.get("session")
    taken = whole_columns(layout.fields)
    unmapped = [name for name in source.columns(layout.table) if name not in taken]
    if not unmapped:
        return
    columns = [session.column, *unmapped] if session else unmapped
    ids = _sample_ids(source, layout.table, columns)
    live = next((column for column in columns if ids[column] and is_any_live(store, ids[column])), None)
    if live and live in unmapped:
        raise not_understood(
            f"The session might be in {quoted(live)}, which holds ids of sessions that Carrel has.",
            f"If so, say --map session={live}. If not, say --map session={session or ''}.",
        )


def _sample_ids(source: SourceDb, table: SourceTable, columns: list[str]) -> defaultdict[str, set[str]]:
    """The values in the table's first rows that could be ids, by column."""
    ids = defaultdict[str, set[str]](set)
    with closing(source.rows(table, columns)) as rows:
        for row in itertools.islice(rows, _ROWS_SAMPLED):
            for column, value in zip(columns, map(id_of, row), strict=True):
                if _LIKE_AN_ID.fullmatch(value):
                    ids[column] |= {value, canonical_id(value)}
    return ids


def ask_for_session(source: SourceDb, layout: NotesLayout) -> None:
    """For notes with no session column: ask if one might be it after all, or if the source has sessions."""
    if columns := relations.possible_sessions(source, layout.table, whole_columns(layout.fields)):
        raise not_understood(
            f"The session might be in {quote_names(columns, ' or ')}.",
            f"If so, say --map session={columns[0]}. {_NO_SESSIONS}",
        )
    if layout.fields["content"] == _OPEN_WEBUI_CONTENT:  # its notes belong to no chat
        return
    if tables := relations.conversation_tables(source, layout.table.schema):
        raise not_understood(
            f"Every note would be an orphan: no column of {quoted(str(layout.table))} "
            f"leads to {quote_names(tables, ' or ')}.",
            f"Name one with --map session=COLUMN, or give --table a view that has one. {_NO_SESSIONS}",
        )


def ask_for_user(source: SourceDb, layout: NotesLayout) -> None:
    """If some notes have no user: ask if another column might hold one, or if the source has users."""
    user = layout.fields.get("user")
    has_any_user = False
    if user:
        are_filled = {bool(id_of(value)) for (value,) in source.rows(layout.table, [user.column])}
        if all(are_filled):
            return
        has_any_user = any(are_filled)
    if not has_any_user:
        _ask_about_possible_users(source, layout.table, whole_columns(layout.fields), "user")
    if layout.sessions:
        _ask_about_possible_users(source, layout.sessions.table, {layout.sessions.key}, "session_user")
    if user:
        return
    if tables := list(filter(USER.is_sure, source.tables(layout.table.schema))):
        raise not_understood(
            f"No note would have an owner: no column of a note or its session leads to {quote_names(tables, ' or ')}.",
            "Name one with --map user=COLUMN, session_table=TABLE or session_user=COLUMN, "
            "or say who gets the notes with --owner NAME.",
        )


def _ask_about_possible_users(
    source: SourceDb, table: SourceTable, taken: Collection[str], field: str
) -> None:
    if columns := relations.possible_users(source, table, taken):
        raise not_understood(
            f"The owner might be in {quote_names(columns, ' or ')} of {quoted(str(table))}.",
            f"If so, say --map {field}={columns[0]}. If not, say who gets the notes with --owner NAME.",
        )


def ask_for_names(store: Store, source: SourceDb, layout: NotesLayout) -> None:
    """Ask if `--map user_name` or `user_email` names no column, or if another column might name the users."""
    groups = layout.people(source)
    for field, column in layout.user_columns.items():
        found = [normalize_name(people.columns.get(field) or "") for people in groups]
        if column and normalize_name(column) not in found:
            raise not_understood(
                f"No table of users that the notes lead to has a column {quoted(column)}.",
                f"Correct --map {field}=COLUMN, or say where a note's user is with --map user=COLUMN.",
            )
    in_carrel = {name_key(name) for name in names_in_use(store) if name != ADMIN}  # `admin` is also a role
    for people in groups:
        people.ask_for_names(in_carrel)
