"""Stopping a notes migration when notes would go to `admin`, although the source might know their owner.

Carrel does not follow join tables or teams. So if a note has no user, and such a table or column might lead to
one, `ask_about_ownerless` names it and tells the admin how to map it. `source/ownership.py` does the looking.
"""

from collections.abc import Mapping

from carrel.errors import CarrelError, quoted
from carrel.legacy.notes.layout import NotesLayout
from carrel.legacy.source import ownership, relations
from carrel.legacy.source.column_mapping import normalize_name, not_understood
from carrel.legacy.source.database import SourceDb, SourceTable
from carrel.legacy.source.ownership import OwnerlessRows
from carrel.legacy.source.values import canonical_id, id_of

_ONLY_IN_JOPLIN = "encryption_applied"
_OR_ONE_OWNER = "If not, say who gets them with --owner NAME."
_FOR_NOTES = "If so, add a column with each note's owner, and name it with --map user=COLUMN."
_FOR_SESSIONS = (
    "If so, make a view with each session's `id` and owner, "
    "and say --map session_table=VIEW --map session_user=COLUMN."
)


def ask_about_ownerless(source: SourceDb, layout: NotesLayout, overrides: Mapping[str, str]) -> None:
    """Raise a question if a note has no user, and a table that is not understood might lead to one."""
    if _ONLY_IN_JOPLIN in source.columns(layout.table):  # its database is one person's
        return
    notes, sessions = _find_ownerless(source, layout, overrides)
    understood = [layout.table]
    if layout.sessions:
        understood.append(layout.sessions.table)
    if table := ownership.table_that_points_to(source, notes, understood):
        raise _question(f"{quoted(str(table))}, which has a row for one of them", _FOR_NOTES)
    if table := ownership.table_that_points_to(source, sessions, understood):
        raise _question(f"{quoted(str(table))}, which has a row for their session", _FOR_SESSIONS)
    if overrides.get("session_user") != "":
        _ask_about_columns_of_sessions(source, layout, sessions)


def _find_ownerless(
    source: SourceDb, layout: NotesLayout, overrides: Mapping[str, str]
) -> tuple[OwnerlessRows, OwnerlessRows]:
    """The notes that have no user, and their sessions.

    Raises the question at once if such a note has a value in a column that might lead to its owner.
    """
    note_users, session_users = layout.people(source)
    owned_sessions = {
        session.id for session in layout.read_sessions(source) if session_users[session.user].id
    }
    notes = OwnerlessRows(layout.table, ["note", "memo", normalize_name(layout.table.name).removesuffix("s")])
    sessions = OwnerlessRows(layout.sessions.table if layout.sessions else None, _words_for_a_session(layout))
    fields = {name: layout.fields[name] for name in ("id", "session", "user") if name in layout.fields}
    keys = ownership.key_columns(source, layout.table)
    owner_candidates = []
    if overrides.get("user") != "":
        taken = {field.column for field in layout.fields.values()}
        owner_candidates = ownership.possible_owner_columns(source, layout.table, taken)
    columns = [field.column for field in fields.values()] + keys + owner_candidates
    if not columns:
        return notes, sessions
    for row in source.records(layout.table, columns):
        values = {name: id_of(field.value_in(row)) for name, field in fields.items()}
        session_id = canonical_id(values.get("session", ""))
        user_id = values.get("user")
        has_owner = note_users[user_id].id if user_id else session_id in owned_sessions
        if has_owner:
            continue
        for column in owner_candidates:
            if id_of(row[column]):
                raise _question_about_column(source, layout.table, column, "user")
        notes.ids.add(canonical_id(values.get("id", "")))
        notes.ids.update(canonical_id(id_of(row[key])) for key in keys)
        sessions.ids.add(session_id)
    notes.ids.discard("")
    sessions.ids.discard("")
    return notes, sessions


def _words_for_a_session(layout: NotesLayout) -> list[str]:
    words = relations.SESSION.surely.split("|")
    if session := layout.fields.get("session"):
        words.append(relations.stem_of(session.column))
    if layout.sessions:
        words.append(normalize_name(layout.sessions.table.name).removesuffix("s"))
    return [word for word in words if word]


def _ask_about_columns_of_sessions(source: SourceDb, layout: NotesLayout, sessions: OwnerlessRows) -> None:
    if layout.sessions is None or not sessions.ids:
        return
    table, key = layout.sessions
    owner_candidates = ownership.possible_owner_columns(source, table, {key})
    for row in source.records(table, [key, *owner_candidates]):
        if canonical_id(id_of(row[key])) not in sessions.ids:
            continue
        for column in owner_candidates:
            if id_of(row[column]):
                raise _question_about_column(source, table, column, "session_user")


def _question_about_column(source: SourceDb, table: SourceTable, column: str, field: str) -> CarrelError:
    """The question about a column that might lead to an owner. `field` is its name for `--map`."""
    words = f"{quoted(column)} of {quoted(str(table))}"
    if referred := relations.leads_to(source, table, column):
        words += f", which leads to {quoted(str(referred))}"
    elif relations.names_a_person(column):
        return _question(words, f"If so, say --map {field}={column}.")
    return _question(words, _FOR_NOTES if field == "user" else _FOR_SESSIONS)


def _question(lead: str, way_out: str) -> CarrelError:
    return not_understood(
        f"Notes with no user would go to 'admin', but their owner might be found through {lead}.",
        f"{way_out} {_OR_ONE_OWNER}",
    )
