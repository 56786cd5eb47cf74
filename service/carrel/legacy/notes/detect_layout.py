"""Working out a notes table's layout, and asking the admin where it is in doubt."""

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace

from carrel.accounts.users import ADMIN, name_key, names_in_use
from carrel.errors import CarrelError, quoted
from carrel.legacy.notes.layout import Layout
from carrel.legacy.notes.ownerless import ask_about_ownerless
from carrel.legacy.sessions import is_any_live
from carrel.legacy.source import column_mapping, deletion_marks, relations
from carrel.legacy.source.archives import Archive
from carrel.legacy.source.column_mapping import NAMES, ColumnPath, Fields, first_named, listed, plain, unclear
from carrel.legacy.source.database import SourceDb, Table
from carrel.legacy.source.deletion_marks import Mark
from carrel.legacy.source.relations import SESSION, USER, Target
from carrel.legacy.source.values import canonical, id_of
from carrel.store import Store

_LIKE_AN_ID = re.compile(r"(?!\d+$)\S{8,200}")
_HEX_BUT_NO_UUID = re.compile("(?!.{12}[1-8].{3}[89ab])[0-9a-f]{32}", re.I)  # by the version and the variant
_ROWS_SAMPLED = 100
_NO_SESSIONS = "If these notes have no sessions, say --map session= and they go to `orphaned-notes`."


def find_layout(
    store: Store, source: SourceDb, table: Table, overrides: Mapping[str, str], *, has_owner: bool
) -> Layout:
    """`has_owner` is whether the admin has said who gets the notes that have no user."""
    fields = column_mapping.find_fields(source, table, overrides)
    if "session" not in overrides:
        _link(source, table, fields, "session")
    layout = Layout(table, fields, _marks(source, table, fields, overrides.get("deleted")))
    if "session" in fields:
        layout = _with_sessions(source, layout, overrides)
    elif overrides.get("session_table") or overrides.get("session_user"):
        raise unclear("No column of the notes is known to hold the session.", "Add --map session=COLUMN.")
    if "user" not in overrides:
        _link(source, table, fields, "user")
        _weigh_users(source, layout)
        _ask_about_author(source, layout)
    if "session" not in overrides:
        _ask_for_live_ids(store, source, layout)
    if "session" not in {*fields, *overrides}:
        _ask_for_session(source, layout)
    if not (has_owner or layout.session_user or {"user", "session_user"} & {*overrides}):
        _ask_for_user(source, layout)
    naming = {name: overrides[name] for name in ("user_name", "user_email") if name in overrides}
    layout = replace(layout, naming=naming, has_uuids=_has_uuids(source, layout))
    if not has_owner:
        ask_about_ownerless(source, layout, overrides)
    _ask_for_names(store, source, layout)
    return layout


def archived_layout(source: SourceDb, archive: Archive) -> Layout:
    layout = Layout(archive.table, archive.fields, [])
    return _with_sessions(source, layout, {"session_user": ""}) if "session" in layout.fields else layout


def all_orphans(layout: Layout, sessions: Target) -> CarrelError:
    return unclear(
        f"Every note would be an orphan: no value of {quoted(str(layout.fields['session']))} "
        f"is the {quoted(sessions.key)} of a row of {quoted(str(sessions.table))}.",
        "Name the right column with --map session=COLUMN, or the right table with --map session_table=TABLE "
        f"(empty if there is none). {_NO_SESSIONS}",
    )


def _link(source: SourceDb, table: Table, fields: Fields, name: str) -> None:
    role = SESSION if name == "session" else USER
    if column := relations.link_column(source, table, role, name, _taken(fields)):
        fields[name] = ColumnPath(column)
    elif role is SESSION and first_named(source.tables(), "folders"):
        # Joplin's notebook, unless it is another note.
        parent = first_named(source.columns(table), "parentid")
        if parent and parent not in source.references(table):
            fields[name] = ColumnPath(parent)


def _with_sessions(source: SourceDb, layout: Layout, overrides: Mapping[str, str]) -> Layout:
    sessions = _sessions_table(source, layout, overrides.get("session_table"))
    asked = overrides.get("session_user")
    if sessions is None:
        if asked:
            raise unclear("--map session_user needs a table of sessions.", "Add --map session_table=TABLE.")
        return layout
    if asked is None:
        column = relations.link_column(source, sessions.table, USER, "session_user")
        user = ColumnPath(column) if column else None
    else:
        user = column_mapping.asked_for(source, sessions.table, "session_user", asked) if asked else None
    return replace(layout, sessions=sessions, session_user=user)


def _sessions_table(source: SourceDb, layout: Layout, asked: str | None) -> Target | None:
    field = layout.fields["session"]
    if not asked:
        return relations.target_of(source, layout.table, field, SESSION) if asked is None else None
    table = column_mapping.find_table(source, asked)
    if target := table and relations.target_in(source, table, field):
        return target
    raise unclear(f"There is no table {quoted(asked)} with a key.", "Correct --map session_table=TABLE.")


def _marks(source: SourceDb, table: Table, fields: Fields, asked: str | None) -> list[Mark]:
    found = deletion_marks.hiding_marks(name for name in source.columns(table) if name not in _taken(fields))
    if not asked:
        return found if asked is None else []
    column, _, values = asked.partition("=")
    mark = deletion_marks.asked_mark(column_mapping.asked_for(source, table, "deleted", column), values)
    return [mark, *(other for other in found if values and other.field != mark.field)]


def _has_uuids(source: SourceDb, layout: Layout) -> bool:
    """Joplin never writes its ids with dashes, and an MD5 or a random token is no UUID."""
    field = layout.fields.get("session")
    if field is None:
        return True
    table, column = layout.sessions or (layout.table, field.column)
    if source.columns(table)[column] in ("uuid", "binary"):
        return True
    if (field.column, table.name) == ("parent_id", "folders"):
        return False
    with closing(source.rows(table, [column])) as rows:
        return not any(_HEX_BUT_NO_UUID.fullmatch(id_of(value)) for (value,) in rows)


def _weigh_users(source: SourceDb, layout: Layout) -> None:
    """A note's own user comes before its session's, unless they are two kinds of people."""
    field = layout.fields.get("user")
    if not (field and layout.sessions and layout.session_user):
        return
    own = relations.target_of(source, layout.table, field, USER)
    of_session = relations.target_of(source, layout.sessions.table, layout.session_user, USER)
    if own is None or (of_session and _are_one_people(source, own.table, of_session.table)):
        return
    if not first_named([field.column], NAMES["user"]) and USER.rank(own.table.name) < 2:
        del layout.fields["user"]  # such as a `client_id`, whom the note is about
    elif of_session:
        raise unclear(
            f"The owner could be the note's {quoted(str(field))}, in {quoted(str(own.table))}, or its session's "
            f"{quoted(str(layout.session_user))}, in {quoted(str(of_session.table))}.",
            f"Say --map user={field} for the first, or --map user= for the second.",
        )


def _ask_about_author(source: SourceDb, layout: Layout) -> None:
    """A `created_by` can hold `agent` or `import`, which is no reason to take a note from its session's user."""
    field = layout.fields.get("user")
    if not (field and layout.session_user) or plain(field.column).endswith("id"):
        return
    people, owners = layout.people(source)[0], {session.user for session in layout.read_sessions(source)}
    authors = {id_of(value) for (value,) in source.rows(layout.table, [field.column])} - {""}
    if authors and not authors & owners and not {people[one] for one in authors} & {*people.everyone}:
        raise unclear(
            f"The owner could be the note's {quoted(str(field))}, which holds {quoted(min(authors))} and no "
            f"known user, or its session's {quoted(str(layout.session_user))}.",
            f"Say --map user={field} for the first, or --map user= for the second.",
        )


def _are_one_people(source: SourceDb, first: Table, second: Table) -> bool:
    """As are a table of users and one of their profiles."""
    links = {(table, to) for table in (first, second) for to, _ in source.references(table).values()}
    return first == second or (first, second) in links or (second, first) in links


def _ask_for_live_ids(store: Store, source: SourceDb, layout: Layout) -> None:
    """Whatever a column is called, it might be the session if it names sessions that Carrel has."""
    session = layout.fields.get("session")
    others = [name for name in source.columns(layout.table) if name not in _taken(layout.fields)]
    if not others:
        return
    columns = [session.column, *others] if session else others
    ids = defaultdict[str, set[str]](set)
    with closing(source.rows(layout.table, columns)) as rows:
        for row in itertools.islice(rows, _ROWS_SAMPLED):
            for column, value in zip(columns, map(id_of, row), strict=True):
                ids[column] |= {value, canonical(value)} if _LIKE_AN_ID.fullmatch(value) else set()
    live = next((column for column in columns if ids[column] and is_any_live(store, ids[column])), None)
    if live and live in others:
        raise unclear(
            f"The session might be in {quoted(live)}, which holds ids of sessions that Carrel has.",
            f"If so, say --map session={live}. If not, say --map session={session or ''}.",
        )


def _ask_for_session(source: SourceDb, layout: Layout) -> None:
    if columns := relations.possible_sessions(source, layout.table, _taken(layout.fields)):
        raise unclear(
            f"The session might be in {listed(columns, ' or ')}.",
            f"If so, say --map session={columns[0]}. {_NO_SESSIONS}",
        )
    is_open_webui = layout.fields["content"] == ("data", ("content", "md"))  # its notes belong to no chat
    if not is_open_webui and (tables := relations.conversation_tables(source, layout.table.schema)):
        raise unclear(
            f"Every note would be an orphan: no column of {quoted(str(layout.table))} "
            f"leads to {listed(tables, ' or ')}.",
            f"Name one with --map session=COLUMN, or give --table a view that has one. {_NO_SESSIONS}",
        )


def _ask_for_user(source: SourceDb, layout: Layout) -> None:
    has_user = {False}
    if user := layout.fields.get("user"):
        has_user = {bool(id_of(value)) for (value,) in source.rows(layout.table, [user.column])}
    if False not in has_user:
        return
    places = {} if True in has_user else {"user": (layout.table, _taken(layout.fields))}
    if layout.sessions:
        places["session_user"] = (layout.sessions.table, {layout.sessions.key})
    for field, (table, taken) in places.items():
        if columns := relations.possible_users(source, table, taken):
            raise unclear(
                f"The owner might be in {listed(columns, ' or ')} of {quoted(str(table))}.",
                f"If so, say --map {field}={columns[0]}. If not, say who gets the notes with --owner NAME.",
            )
    if not user and (tables := [name for name in source.tables(layout.table.schema) if USER.rank(name) == 2]):
        raise unclear(
            f"No note would have an owner: no column of a note or its session leads to {listed(tables, ' or ')}.",
            "Name one with --map user=COLUMN, session_table=TABLE or session_user=COLUMN, "
            "or say who gets the notes with --owner NAME.",
        )


def _ask_for_names(store: Store, source: SourceDb, layout: Layout) -> None:
    groups = layout.people(source)
    for field, column in layout.naming.items():
        if column and not any(plain(people.columns.get(field) or "") == plain(column) for people in groups):
            raise unclear(
                f"No table of users that the notes lead to has a column {quoted(column)}.",
                f"Correct --map {field}=COLUMN, or say where a note's user is with --map user=COLUMN.",
            )
    in_carrel = {name_key(name) for name in names_in_use(store) if name != ADMIN}  # `admin` is also a role
    for people in groups:
        people.ask_for_names(in_carrel)


def _taken(fields: Fields) -> set[str]:
    return {field.column for field in fields.values() if not field.path}
