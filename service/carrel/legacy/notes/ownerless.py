"""The question about notes that would go to `admin`, although the source might know their owner."""

from collections.abc import Mapping

from carrel.errors import CarrelError, quoted
from carrel.legacy.notes.layout import Layout
from carrel.legacy.source import ownership, relations
from carrel.legacy.source.column_mapping import plain, unclear
from carrel.legacy.source.database import SourceDb, Table
from carrel.legacy.source.ownership import Ownerless
from carrel.legacy.source.source_users import People
from carrel.legacy.source.values import canonical, id_of

_ONLY_IN_JOPLIN = "encryption_applied"
_OR_ONE_OWNER = "If not, say who gets them with --owner NAME."
_FOR_NOTES = "If so, add a column with each note's owner, and name it with --map user=COLUMN."
_FOR_SESSIONS = (
    "If so, make a view with each session's `id` and owner, "
    "and say --map session_table=VIEW --map session_user=COLUMN."
)


def ask_about_ownerless(source: SourceDb, layout: Layout, overrides: Mapping[str, str]) -> None:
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
    source: SourceDb, layout: Layout, overrides: Mapping[str, str]
) -> tuple[Ownerless, Ownerless]:
    """The notes that have no user, and their sessions. A note whose own column leads on raises the question."""
    people, session_people = layout.people(source)
    owned = {session.id for session in layout.read_sessions(source) if session_people[session.user].id}
    notes = Ownerless(layout.table, ["note", "memo", plain(layout.table.name).removesuffix("s")])
    sessions = Ownerless(layout.sessions.table if layout.sessions else None, _words_for_a_session(layout))
    fields = {name: layout.fields[name] for name in ("id", "session", "user") if name in layout.fields}
    keys = ownership.key_columns(source, layout.table)
    leading_on = []
    if overrides.get("user") != "":
        taken = {field.column for field in layout.fields.values()}
        leading_on = ownership.columns_that_lead_on(source, layout.table, taken)
    mapped = [field.column for field in fields.values()]
    if not (columns := [*mapped, *keys, *leading_on]):
        return notes, sessions
    for row in source.records(layout.table, columns):
        values = {name: id_of(field.value_in(row)) for name, field in fields.items()}
        session_id = canonical(values.get("session", ""))
        if _has_owner(people, values.get("user", ""), session_id in owned):
            continue
        for column in leading_on:
            if id_of(row[column]):
                raise _question_about_column(source, layout.table, column, "user")
        notes.ids.add(canonical(values.get("id", "")))
        notes.ids.update(canonical(id_of(row[key])) for key in keys)
        sessions.ids.add(session_id)
    notes.ids.discard("")
    sessions.ids.discard("")
    return notes, sessions


def _has_owner(people: People, user_id: str, has_owned_session: bool) -> bool:
    return bool(people[user_id].id) if user_id else has_owned_session


def _words_for_a_session(layout: Layout) -> list[str]:
    words = relations.SESSION.surely.split("|")
    if session := layout.fields.get("session"):
        words.append(relations.stem_of(session.column))
    if layout.sessions:
        words.append(plain(layout.sessions.table.name).removesuffix("s"))
    return [word for word in words if word]


def _ask_about_columns_of_sessions(source: SourceDb, layout: Layout, sessions: Ownerless) -> None:
    if layout.sessions is None or not sessions.ids:
        return
    table, key = layout.sessions
    leading_on = ownership.columns_that_lead_on(source, table, {key})
    for row in source.records(table, [key, *leading_on]):
        if canonical(id_of(row[key])) not in sessions.ids:
            continue
        for column in leading_on:
            if id_of(row[column]):
                raise _question_about_column(source, table, column, "session_user")


def _question_about_column(source: SourceDb, table: Table, column: str, field: str) -> CarrelError:
    """`field` is the name by which --map would take the column."""
    words = f"{quoted(column)} of {quoted(str(table))}"
    if to := relations.leads_to(source, table, column):
        words += f", which leads to {quoted(str(to))}"
    elif relations.names_a_person(column):
        return _question(words, f"If so, say --map {field}={column}.")
    return _question(words, _FOR_NOTES if field == "user" else _FOR_SESSIONS)


def _question(lead: str, way_out: str) -> CarrelError:
    return unclear(
        f"Notes with no user would go to 'admin', but their owner might be found through {lead}.",
        f"{way_out} {_OR_ONE_OWNER}",
    )
