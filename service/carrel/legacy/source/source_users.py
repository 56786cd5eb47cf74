"""The users of another application."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from carrel.accounts.users import name_key
from carrel.errors import quoted
from carrel.legacy.source import deletion_marks
from carrel.legacy.source.column_mapping import ColumnPath, first_named, listed, plain, unclear
from carrel.legacy.source.database import SourceDb, Table
from carrel.legacy.source.relations import USER, Target, link_column, target_of
from carrel.legacy.source.values import canonical, id_of, label_of

_LOGINS = ("username", "login")
_SHOWN_NAMES = ("name", "displayname", "identifier")
_EMAIL = "email emailaddress useremail primaryemail contactemail workemail mail"


class Person(NamedTuple):
    group: str
    """Keeps the ids of two tables apart. It is empty for the application's own table of users."""
    id: str
    name: str = ""
    email: str = ""
    is_deleted: bool = False

    @property
    def key(self) -> str:
        return self.group + self.id


class People:
    """Those whom one column can point to. `asked` has the admin's `user_name` and `user_email`, if any."""

    def __init__(
        self, source: SourceDb, table: Table, field: ColumnPath | None, asked: Mapping[str, str] | None = None
    ) -> None:
        self._source, self._asked = source, asked or {}
        self._target: Target | None = None
        self.group = ""
        self.columns: dict[str, str | None] = {}
        """Which of their table's columns is the `user_name`, and which the `user_email`."""
        self._known: dict[str, Person] = {}
        self._labelled: dict[str, Person] = {}
        if target := field and target_of(source, table, field, USER):
            self._read(target, may_go_on=True)
        self.everyone = list(dict.fromkeys(self._known.values()))
        # A column may hold a name or an email in place of an id.
        labels = [(label, one) for one in self.everyone for label in {one.name, one.email}]
        uses = Counter(label for label, _ in labels)
        self._labelled = {label: one for label, one in labels if uses[label] == 1 and not label.isdecimal()}

    def __getitem__(self, legacy_id: str) -> Person:
        key = canonical(legacy_id)
        return self._known.get(key) or self._labelled.get(key) or Person(self.group, key)

    def ask_for_names(self, in_carrel: Collection[str]) -> None:
        """Raise a question if a column that was passed over might say who someone is.

        `in_carrel` has the `name_key` of each user.
        """
        if self._target is None:
            return
        (table, key), chosen = self._target, self.columns
        kinds = self._source.columns(table)
        others = [name for name in kinds if kinds[name] == "other" and name not in (key, *chosen.values())]
        is_settled = {
            "user_name": "user_name" in self._asked or plain(chosen["user_name"] or "") in _LOGINS,
            "user_email": "user_email" in self._asked or chosen["user_email"],
        }
        for row in self._source.records(table, [key, *chosen.values(), *others]):
            labels = (
                canonical(id_of(row[key])),
                *(label_of(row.get(name)) or "" for name in chosen.values()),
            )
            if any(name_key(label) in in_carrel for label in labels):
                continue
            for column in others:
                field = "user_email" if "@" in (label := label_of(row[column]) or "") else "user_name"
                if name_key(label) in in_carrel and not is_settled[field]:
                    raise unclear(
                        f"The {field.replace('_', ' ')} might be in {quoted(column)} of {quoted(str(table))}, "
                        f"which holds {quoted(label)}, a user that Carrel has.",
                        f"If so, say --map {field}={column}. If not, say --map {field}={chosen[field] or ''}.",
                    )
        is_nameless = not (any(chosen.values()) or self._asked)
        if others and is_nameless and any(name_key(one.id) not in in_carrel for one in self.everyone):
            raise unclear(
                f"No column of {quoted(str(table))} is known to hold a user's name. It has {listed(others)}.",
                "Name one with --map user_name=COLUMN, or say --map user_name= to name users by their ids.",
            )

    def _read(self, target: Target, *, may_go_on: bool) -> None:
        source, table = self._source, target.table
        columns, is_usual = source.columns(table), USER.rank(table.name) == 2
        asked = {field: first_named(columns, plain(column)) for field, column in self._asked.items()}
        asked = {field: column for field, column in asked.items() if column or not self._asked[field]}
        usual = [first_named(columns, name) for name in (*_LOGINS, *_SHOWN_NAMES)]
        names = [asked["user_name"]] if "user_name" in asked else usual
        usual_email, marks = first_named(columns, _EMAIL), deletion_marks.deletion_marks(columns)
        email = asked.get("user_email", usual_email)
        says_who = is_usual or email or any(usual[: len(_LOGINS)]) or any(asked.values())
        if may_go_on and not says_who:  # a profile, or a project
            link = link_column(source, table, USER, "user")
            if link and (further := target_of(source, table, ColumnPath(link), USER)):
                self._read(further, may_go_on=False)
                self._known = {
                    canonical(id_of(row[target.key])): self[id_of(row[link])]
                    for row in source.records(table, [target.key, link])
                }
                return
        self._target = target
        self.columns = {"user_name": next(filter(None, names), None), "user_email": email}
        # By other columns they are other people, whom the names that an earlier run gave do not bind.
        is_detected = list(self.columns.values()) == [next(filter(None, usual), None), usual_email]
        by = "" if is_detected else "".join(f".{name or ''}" for name in self.columns.values())
        self.group = "" if is_usual and is_detected else f"{table}{by}:"
        for row in source.records(table, [target.key, *names, email, *(mark.column for mark in marks)]):
            key, address = canonical(id_of(row[target.key])), (label_of(row.get(email)) or "").strip()
            name = next(filter(None, (label_of(row.get(column)) for column in names)), address)
            self._known[key] = Person(self.group, key, name, address, deletion_marks.is_hidden(marks, row))
