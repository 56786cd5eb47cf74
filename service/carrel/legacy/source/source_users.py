"""Reading the source's users, with the name and the email of each.

`LegacyUsers` follows a column such as `user_id` to its table of users. `legacy/user_matcher.py` then decides
which user of Carrel each of them is.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from carrel.accounts.users import name_key
from carrel.errors import quoted
from carrel.legacy.source import deletion_marks
from carrel.legacy.source.column_mapping import (
    ColumnPath,
    first_named,
    normalize_name,
    not_understood,
    quote_names,
)
from carrel.legacy.source.database import SourceDb, SourceRecord, SourceTable
from carrel.legacy.source.relations import USER, ReferredColumn, link_column, target_of
from carrel.legacy.source.values import canonical_id, id_of, label_of

_LOGINS = ("username", "login")
_SHOWN_NAMES = ("name", "displayname", "identifier")
_EMAIL = "email emailaddress useremail primaryemail contactemail workemail mail"


class LegacyUser(NamedTuple):
    """A user of the source. With an empty `id` it stands for nobody."""

    group: str
    """Keeps the ids of two tables apart. It is empty for the application's own table of users."""
    id: str
    name: str = ""
    email: str = ""
    is_deleted: bool = False

    @property
    def key(self) -> str:
        """What identifies them in the ledger and in `--user`."""
        return self.group + self.id


class _NameColumns(NamedTuple):
    """The columns of a table that may say who a user is."""

    names: list[str | None]
    """In order of preference. None stands for a usual column that the table lacks."""
    email: str | None
    are_detected: bool
    """Whether these are the columns that would be chosen with no `--map`."""
    identify_people: bool
    """Whether they, or the table's name, show that it holds users, and not profiles or projects."""


class LegacyUsers:
    """The users that one column can point to. Index it with a value of that column.

    `overrides` has the admin's `user_name` and `user_email`, if any.
    """

    def __init__(
        self,
        source: SourceDb,
        table: SourceTable,
        field: ColumnPath | None,
        overrides: Mapping[str, str] | None = None,
    ) -> None:
        self._source = source
        self._overrides = overrides or {}
        self._target: ReferredColumn | None = None
        self.group = ""
        self.columns: dict[str, str | None] = {}
        """Which of their table's columns is the `user_name`, and which the `user_email`."""
        self._by_id: dict[str, LegacyUser] = {}
        self._by_label: dict[str, LegacyUser] = {}
        if field and (target := target_of(source, table, field, USER)):
            self._read(target)
        self.everyone = list(dict.fromkeys(self._by_id.values()))
        self._by_label = _by_unique_label(self.everyone)

    def __getitem__(self, legacy_id: str) -> LegacyUser:
        key = canonical_id(legacy_id)
        return self._by_id.get(key) or self._by_label.get(key) or LegacyUser(self.group, key)

    def ask_for_names(self, in_carrel: Collection[str]) -> None:
        """Raise a question if a column that was passed over might say who someone is.

        `in_carrel` has the `name_key` of each user.
        """
        if self._target is None:
            return
        table, key = self._target
        chosen = list(self.columns.values())
        kinds = self._source.columns(table)
        passed_over = [name for name in kinds if kinds[name] == "other" and name not in (key, *chosen)]
        for row in self._source.records(table, [key, *chosen, *passed_over]):
            labels = [label_of(row.get(name)) or "" for name in chosen]
            labels.append(canonical_id(id_of(row[key])))
            if not any(name_key(label) in in_carrel for label in labels):
                self._ask_about_columns(table, row, passed_over, in_carrel)
        if not passed_over or any(chosen) or self._overrides:
            return
        if any(name_key(person.id) not in in_carrel for person in self.everyone):
            raise not_understood(
                f"No column of {quoted(str(table))} is known to hold a user's name. "
                f"It has {quote_names(passed_over)}.",
                "Name one with --map user_name=COLUMN, or say --map user_name= to name users by their ids.",
            )

    def _ask_about_columns(
        self, table: SourceTable, row: SourceRecord, columns: list[str], in_carrel: Collection[str]
    ) -> None:
        """Raise a question if one of these columns holds the name of a user of Carrel."""
        for column in columns:
            label = label_of(row[column]) or ""
            field = "user_email" if "@" in label else "user_name"
            if name_key(label) in in_carrel and not self._is_settled(field):
                raise not_understood(
                    f"The {field.replace('_', ' ')} might be in {quoted(column)} of {quoted(str(table))}, "
                    f"which holds {quoted(label)}, a user that Carrel has.",
                    f"If so, say --map {field}={column}. If not, say --map {field}={self.columns[field] or ''}.",
                )

    def _is_settled(self, field: str) -> bool:
        """Whether there is no doubt about the column of `user_name` or `user_email`."""
        if field in self._overrides:
            return True
        if field == "user_name":
            return normalize_name(self.columns[field] or "") in _LOGINS
        return bool(self.columns[field])

    def _read(self, target: ReferredColumn) -> None:
        """Read the users from this table or, if it holds only profiles or projects, from the one it points to."""
        source = self._source
        if not self._name_columns(target.table).identify_people:
            link = link_column(source, target.table, USER, "user")
            if link and (further := target_of(source, target.table, ColumnPath(link), USER)):
                self._read_users(further)
                self._by_id = {
                    canonical_id(id_of(row[target.key])): self[id_of(row[link])]
                    for row in source.records(target.table, [target.key, link])
                }
                return
        self._read_users(target)

    def _read_users(self, target: ReferredColumn) -> None:
        table = target.table
        columns = self._name_columns(table)
        self._target = target
        self.columns = {"user_name": _first_present(columns.names), "user_email": columns.email}
        if not columns.are_detected:
            # By other columns they are other people, whom the names that an earlier run gave do not bind.
            chosen = ".".join(name or "" for name in self.columns.values())
            self.group = f"{table}.{chosen}:"
        elif not USER.is_sure(table.name):
            self.group = f"{table}:"
        marks = deletion_marks.deletion_marks(self._source.columns(table))
        needed = [target.key, *columns.names, columns.email, *(mark.column for mark in marks)]
        for row in self._source.records(table, needed):
            key = canonical_id(id_of(row[target.key]))
            email = (label_of(row.get(columns.email)) or "").strip()
            name = _first_present(label_of(row.get(column)) for column in columns.names) or email
            self._by_id[key] = LegacyUser(self.group, key, name, email, deletion_marks.is_hidden(marks, row))

    def _name_columns(self, table: SourceTable) -> _NameColumns:
        columns = self._source.columns(table)
        asked = {}
        for field, override in self._overrides.items():
            column = first_named(columns, normalize_name(override))
            if column or not override:  # otherwise it is meant for another table of users
                asked[field] = column
        logins = [first_named(columns, name) for name in _LOGINS]
        usual_names = logins + [first_named(columns, name) for name in _SHOWN_NAMES]
        usual_email = first_named(columns, _EMAIL)
        names = [asked["user_name"]] if "user_name" in asked else usual_names
        email = asked.get("user_email", usual_email)
        return _NameColumns(
            names,
            email,
            are_detected=_first_present(names) == _first_present(usual_names) and email == usual_email,
            identify_people=USER.is_sure(table.name) or any([email, *logins, *asked.values()]),
        )


def _by_unique_label(everyone: list[LegacyUser]) -> dict[str, LegacyUser]:
    """The users by each name or email that only one has, since a column may hold that in place of an id."""
    labelled = [(label, person) for person in everyone for label in {person.name, person.email}]
    uses = Counter(label for label, _ in labelled)
    return {label: person for label, person in labelled if uses[label] == 1 and not label.isdecimal()}


def _first_present(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)
