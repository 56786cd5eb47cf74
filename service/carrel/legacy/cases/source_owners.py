"""Working out which legacy user owns each case and conversation, before anything is imported.

The importer needs this to ask its questions first: whether a legacy user is really the user of Carrel with their
name, and whether rows with no user should really go to `admin`.
"""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import select

from carrel.accounts.users import User
from carrel.db.rows import each_row
from carrel.db.schema import cases, sessions, workspaces
from carrel.errors import quoted
from carrel.legacy.cases.conversations import CONVERSATIONS, records
from carrel.legacy.cases.schema import CASES
from carrel.legacy.sessions import works_in_one_of
from carrel.legacy.source import ownership
from carrel.legacy.source.column_mapping import not_understood
from carrel.legacy.source.database import SourceDb, SourceRecord, SourceTable
from carrel.legacy.source.ownership import OwnerlessRows
from carrel.legacy.source.source_users import LegacyUser, LegacyUsers
from carrel.legacy.source.values import canonical_id, id_of, milliseconds_of
from carrel.store import Store


class _RowIdentity(NamedTuple):
    """What a case or a conversation has in common with its copy in Carrel."""

    id: str
    created_at: int | None


_IN_CARREL = {
    CASES: select(cases.c.id, cases.c.created_at).join(workspaces),
    CONVERSATIONS: select(sessions.c.external_id.label("id"), sessions.c.created_at).join(workspaces),
}


class SourceOwners:
    """The cases and conversations of each legacy user. A conversation in a case belongs to that case's user."""

    def __init__(self, store: Store, source: SourceDb, people: LegacyUsers, case_column: str) -> None:
        self._store = store
        self._source = source
        self._rows = defaultdict[tuple[LegacyUser, SourceTable], set[_RowIdentity]](set)
        self._caseless_conversations = defaultdict[LegacyUser, set[str]](set)
        self._ownerless = {
            CASES: OwnerlessRows(CASES, ["case", "casefile"]),
            CONVERSATIONS: OwnerlessRows(CONVERSATIONS, ["conversation"]),
        }
        self._possible_owner_columns = defaultdict[SourceTable, list[str]](list)
        """The columns that might lead to an owner, and have a value in a row that has no user."""
        case_users = self._read_cases(people)
        if case_column:
            self._read_conversations(people, case_column, case_users)

    def _read_cases(self, people: LegacyUsers) -> dict[str, LegacyUser]:
        """Note each case under its user, and return the users by the case's id."""
        case_users = {}
        owner_candidates = ownership.possible_owner_columns(self._source, CASES, {"user_id"})
        for row in records(self._source, CASES):
            person = people[id_of(row["user_id"])]
            case_users[id_of(row["id"])] = person
            self._add(person, CASES, row, owner_candidates)
        return case_users

    def _read_conversations(
        self, people: LegacyUsers, case_column: str, case_users: dict[str, LegacyUser]
    ) -> None:
        owner_candidates = ownership.possible_owner_columns(
            self._source, CONVERSATIONS, {"user_id", case_column}
        )
        for row in records(self._source, CONVERSATIONS):
            person = case_users.get(id_of(row[case_column]))
            if person is None:
                person = people[id_of(row.get("user_id"))]
                self._caseless_conversations[person].add(canonical_id(id_of(row["id"])))
                self._add(person, CONVERSATIONS, row, owner_candidates)
            elif person.id:
                self._add(person, CONVERSATIONS, row, owner_candidates)

    @property
    def receivers(self) -> list[LegacyUser]:
        """The legacy users who get a case or a session."""
        return list(dict.fromkeys(person for person, _ in self._rows))

    def is_shown_to_be(self, person: LegacyUser, user: User) -> bool:
        """Whether the user has one of this person's cases or conversations already."""
        for table, query in _IN_CARREL.items():
            with self._store.db.read() as connection:
                rows = connection.execute(query.where(workspaces.c.owner_id == user.id))
                theirs = set(each_row(_RowIdentity, rows))
            if theirs & self._rows.get((person, table), set()):
                return True
        return works_in_one_of(self._store, user, self._caseless_conversations.get(person, set()))

    def ask_about_ownerless(self) -> None:
        """Raise a question if a row has no user, and something that is not understood might lead to one."""
        for table, rows in self._ownerless.items():
            columns = self._possible_owner_columns[table]
            other = ownership.table_that_points_to(self._source, rows, {table, CASES})
            if lead := other or next(iter(columns), None):
                raise not_understood(
                    f"Rows of {table} with no user would go to 'admin', "
                    f"but their owner might be found through {quoted(str(lead))}.",
                    "If so, fill in their user_id. If not, say who gets them with --owner NAME.",
                )

    def _add(
        self, person: LegacyUser, table: SourceTable, row: SourceRecord, owner_candidates: list[str]
    ) -> None:
        if person.id:
            self._rows[person, table].add(
                _RowIdentity(id_of(row["id"]), milliseconds_of(row.get("created_at")))
            )
        else:
            self._ownerless[table].ids.add(canonical_id(id_of(row["id"])))
            self._possible_owner_columns[table] += [
                column for column in owner_candidates if id_of(row[column])
            ]
