"""Whose the cases and conversations of a source are, for the questions that come before any change."""

from collections import defaultdict

from sqlalchemy import select

from carrel.accounts.users import User
from carrel.db.schema import cases, sessions, workspaces
from carrel.errors import quoted
from carrel.legacy.cases.conversations import CONVERSATIONS, Record, records
from carrel.legacy.cases.schema import CASES
from carrel.legacy.sessions import works_in_one_of
from carrel.legacy.source import ownership
from carrel.legacy.source.column_mapping import unclear
from carrel.legacy.source.database import SourceDb, Table
from carrel.legacy.source.ownership import Ownerless
from carrel.legacy.source.source_users import People, Person
from carrel.legacy.source.values import canonical, id_of, milliseconds_of
from carrel.store import Store

_CREATED = {
    CASES: select(cases.c.id, cases.c.created_at).join(workspaces),
    CONVERSATIONS: select(sessions.c.external_id, sessions.c.created_at).join(workspaces),
}


class Holdings:
    """Whose each case and conversation of the source is. One in a case belongs to that case's user."""

    def __init__(self, store: Store, source: SourceDb, people: People, case_column: str) -> None:
        self._store, self._source = store, source
        self._rows = defaultdict[tuple[Person, Table], set[tuple[str, int | None]]](set)
        self._lone_ids = defaultdict[Person, set[str]](set)
        self._ownerless = {
            CASES: Ownerless(CASES, ["case", "casefile"]),
            CONVERSATIONS: Ownerless(CONVERSATIONS, ["conversation"]),
        }
        self._columns_that_lead_on: list[tuple[Table, str]] = []
        case_users = {}
        leading_on = ownership.columns_that_lead_on(source, CASES, {"user_id"})
        for row in records(source, CASES):
            case_user = people[id_of(row["user_id"])]
            case_users[id_of(row["id"])] = case_user
            self._add(case_user, CASES, row, leading_on)
        if not case_column:
            return
        leading_on = ownership.columns_that_lead_on(source, CONVERSATIONS, {"user_id", case_column})
        for row in records(source, CONVERSATIONS):
            person = case_users.get(id_of(row[case_column]))
            if person is None:
                person = people[id_of(row.get("user_id"))]
                self._lone_ids[person].add(canonical(id_of(row["id"])))
                self._add(person, CONVERSATIONS, row, leading_on)
            elif person.id:
                self._add(person, CONVERSATIONS, row, leading_on)

    @property
    def receivers(self) -> list[Person]:
        """Those who get a case or a session."""
        return list(dict.fromkeys(person for person, _ in self._rows))

    def is_shown_to_be(self, person: Person, user: User) -> bool:
        """Whether the user has one of this person's cases or conversations already."""
        for table, query in _CREATED.items():
            with self._store.db.read() as connection:
                rows = connection.execute(query.where(workspaces.c.owner_id == user.id))
                theirs = {tuple(row) for row in rows}
            if theirs & self._rows.get((person, table), set()):
                return True
        return works_in_one_of(self._store, user, self._lone_ids.get(person, set()))

    def ask_about_ownerless(self) -> None:
        """Raise a question if a row has no user, and something that is not understood might lead to one."""
        for table, rows in self._ownerless.items():
            columns = [column for of, column in self._columns_that_lead_on if of == table]
            other = ownership.table_that_points_to(self._source, rows, {table, CASES})
            if lead := other or next(iter(columns), None):
                raise unclear(
                    f"Rows of {table} with no user would go to 'admin', "
                    f"but their owner might be found through {quoted(str(lead))}.",
                    "If so, fill in their user_id. If not, say who gets them with --owner NAME.",
                )

    def _add(self, person: Person, table: Table, row: Record, leading_on: list[str]) -> None:
        if person.id:
            self._rows[person, table].add((id_of(row["id"]), milliseconds_of(row.get("created_at"))))
        else:
            self._ownerless[table].ids.add(canonical(id_of(row["id"])))
            self._columns_that_lead_on += [(table, column) for column in leading_on if id_of(row[column])]
