"""Which Carrel user a legacy user is."""

import itertools
from collections.abc import Mapping

from sqlalchemy import insert, select

from carrel.accounts.users import User, ensure_user, name_key, names_in_use
from carrel.db.ledger import legacy_users
from carrel.store import Store

_NAME_CHARS = 200


class Owners:
    """Users match by their exact name. Two of one source who share a name are kept apart, in later runs too.

    So is one whose name could be confused with another's: to merge them might give work to the wrong person.
    """

    def __init__(self, store: Store, source: str, names: Mapping[str, str]) -> None:
        self._store, self._source, self._names = store, source, names
        mine = select(legacy_users.c.legacy_id, legacy_users.c.name).where(legacy_users.c.source == source)
        with store.db.read() as connection:
            self._settled: dict[str, str] = {row.legacy_id: row.name for row in connection.execute(mine)}
        self._given = dict(self._settled)
        self._taken = set(self._given.values())
        self._existing = set(names_in_use(store))
        self._keys = set(map(name_key, self._existing | self._taken))
        self._users: dict[str, User] = {}

    def name(self, legacy_id: str) -> str:
        """The name that the user has or would get. Nothing is stored."""
        if legacy_id not in self._given:
            name, suffix = _printable(self._names.get(legacy_id, "")), _printable(legacy_id) or "user"
            numbered = (f"{name or suffix}-{suffix}-{number}" for number in itertools.count(2))
            choices = itertools.chain([name, f"{name}-{suffix}"] if name else [suffix], numbered)
            self._given[legacy_id] = next(filter(self._is_free, choices))
            self._taken.add(self._given[legacy_id])
            self._keys.add(name_key(self._given[legacy_id]))
        return self._given[legacy_id]

    def user(self, legacy_id: str) -> User:
        """Made, without credentials, if they are new."""
        if legacy_id not in self._users:
            row = {"source": self._source, "legacy_id": legacy_id, "name": self.name(legacy_id)}
            user = ensure_user(self._store, row["name"])  # first, so that a refused name is not settled
            if legacy_id not in self._settled:
                with self._store.db.write() as connection:
                    connection.execute(insert(legacy_users), row)
                self._settled[legacy_id] = row["name"]
            self._users[legacy_id] = user
        return self._users[legacy_id]

    def _is_free(self, name: str) -> bool:
        return name not in self._taken and (name in self._existing or name_key(name) not in self._keys)


def _printable(name: str) -> str:
    words = "".join(letter if letter.isprintable() else " " for letter in name).split()
    return " ".join(words)[:_NAME_CHARS].strip()
