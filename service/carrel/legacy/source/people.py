"""The users of another application."""

from collections import Counter
from typing import NamedTuple

from carrel.legacy.source import hiding
from carrel.legacy.source.database import SourceDb, Table
from carrel.legacy.source.mapping import ColumnPath, first_named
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
    """Those whom one column can point to."""

    def __init__(self, source: SourceDb, table: Table, field: ColumnPath | None) -> None:
        self.group = ""
        self._known: dict[str, Person] = {}
        self._labelled: dict[str, Person] = {}
        if target := field and target_of(source, table, field, USER):
            self._read(source, target, may_go_on=True)
        self.everyone = list(dict.fromkeys(self._known.values()))
        # A column may hold a name or an email in place of an id.
        labels = [(label, one) for one in self.everyone for label in {one.name, one.email}]
        uses = Counter(label for label, _ in labels)
        self._labelled = {label: one for label, one in labels if uses[label] == 1 and not label.isdecimal()}

    def __getitem__(self, legacy_id: str) -> Person:
        key = canonical(legacy_id)
        return self._known.get(key) or self._labelled.get(key) or Person(self.group, key)

    def _read(self, source: SourceDb, target: Target, *, may_go_on: bool) -> None:
        table, columns = target.table, source.columns(target.table)
        is_usual = USER.rank(table.name) == 2
        self.group = "" if is_usual else f"{table}:"
        names = [first_named(columns, name) for name in (*_LOGINS, *_SHOWN_NAMES)]
        email, marks = first_named(columns, _EMAIL), hiding.deletion_marks(columns)
        if may_go_on and not (is_usual or email or any(names[: len(_LOGINS)])):  # a profile, or a project
            link = link_column(source, table, USER, "user")
            if link and (further := target_of(source, table, ColumnPath(link), USER)):
                self._read(source, further, may_go_on=False)
                self._known = {
                    canonical(id_of(row[target.key])): self[id_of(row[link])]
                    for row in source.records(table, [target.key, link])
                }
                return
        for row in source.records(table, [target.key, *names, email, *(mark.column for mark in marks)]):
            key, address = canonical(id_of(row[target.key])), (label_of(row.get(email)) or "").strip()
            name = next(filter(None, (label_of(row.get(column)) for column in names)), address)
            self._known[key] = Person(self.group, key, name, address, hiding.is_hidden(marks, row))
