"""Which Carrel user a legacy user is."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

from sqlalchemy import select, text

from carrel.accounts.users import ADMIN, User, ensure_user, name_key
from carrel.db.migration_tables import legacy_users
from carrel.db.schema import users
from carrel.errors import quoted
from carrel.legacy.admin_answers import Answers, unknown_user
from carrel.legacy.sessions import has_own_sessions
from carrel.legacy.source.column_mapping import unclear
from carrel.legacy.source.source_users import People, Person
from carrel.legacy.source.values import canonical, spellings
from carrel.store import Store

_NAME_CHARS = 200
_SETTLE = text(
    "INSERT INTO legacy_users (source, legacy_id, name) VALUES (:source, :legacy_id, :name) "
    "ON CONFLICT (source, legacy_id) DO UPDATE SET name = excluded.name"
)


class Owners:
    """A legacy user is the one whom the admin names, or who is named by their email or their UUID.

    Failing that, it is the one who has exactly their name. That is a guess, which `namesakes.py` questions.

    Two of one source who share a name are kept apart, in later runs too. So is one whose name could be
    confused with another's: to merge them might give work to the wrong person.

    A *twin* is a user whom an earlier run made for someone who was in Carrel already. Only a caller that
    can move what the twin was given asks to `replace_twins`.
    """

    def __init__(
        self,
        store: Store,
        source: str,
        groups: Sequence[People],
        answers: Answers,
        warn: Callable[[str, str], None],
        *,
        replace_twins: bool = False,
    ) -> None:
        self.source, self.answers = source, answers
        self._store, self._warn = store, warn
        self._replace_twins = replace_twins
        # A name can pass to someone else, so the ledger also keeps which user had it, under this source.
        self._source_of_user_ids = f"{source}#user ids"
        ledger = select(*legacy_users.c["legacy_id", "name"])
        with store.db.read() as connection:
            rows = connection.execute(ledger.filter_by(source=source)).all()
            user_ids = connection.execute(ledger.filter_by(source=self._source_of_user_ids)).all()
            in_carrel = connection.execute(select(users)).all()
        rows = sorted(rows, key=lambda row: len(row.legacy_id))  # with dashes wins
        self._created_at = {user.name: user.created_at for user in in_carrel}
        self._user_ids: dict[str, str] = {row.legacy_id: row.name for row in user_ids}
        self._names_passed_on = {
            user.name for user in in_carrel if self._user_ids.get(user.name, user.id) != user.id
        }
        self._settled_before = {(key.rpartition(":")[2], name) for key, name in rows}
        self._settled: dict[str, str] = {canonical(legacy_id): name for legacy_id, name in rows}
        self._by_key = {name_key(name): name for name in (ADMIN, *self._created_at)}
        self._given: dict[Person, str] = {}
        everyone = list(dict.fromkeys(one for people in groups for one in people.everyone))
        self._taken = self._of_the_departed({people.group for people in groups}, everyone)
        self._everyone = everyone
        self._by_name = defaultdict[str, list[Person]](list)
        for person in everyone:
            self._by_name[_printable(person.name)].append(person)
        self._answered = answers.names_by_key(everyone)
        self._taken |= set(self._answered.values())
        self._emails = Counter((name_key(one.email), one.is_deleted) for one in everyone)
        self._give_names(sorted(everyone, key=lambda one: one.is_deleted))

    def name(self, person: Person) -> str:
        """The name that the user has or would get. Nothing is stored."""
        if person not in self._given:
            known = self._answered.get(person.key) or self._earlier(person) or self._match(person)
            self._give(person, known or self._free_name(person))
        return self._given[person]

    def other_name(self, person: Person) -> str:
        """A name for someone who is not the user that they were taken for."""
        for name in self._identified_users(person):
            if name not in self._taken:
                return name
        return next(name for name in self._name_choices(person) if self.is_new(name) and self._is_free(name))

    def is_answered(self, person: Person) -> bool:
        """Whether the admin has said who they are."""
        return person.key in self._answered

    def is_by_name_only(self, person: Person) -> bool:
        """Whether they are taken for a user of Carrel with no email, UUID, answer or earlier run to say so."""
        name = self.name(person)
        if self.is_new(name) or self.is_answered(person) or name in self._identified_users(person):
            return False
        was_settled = name == self._earlier(person) or (person.id, name) in self._settled_before
        return not was_settled or name in self._names_passed_on

    def namesakes(self, person: Person) -> list[Person]:
        """The others of the source who have their name, and who are not known to be someone else."""
        alike = self._by_name.get(_printable(person.name), []) if person.name else []
        return [
            other
            for other in alike
            if other != person
            and not (other.is_deleted or self.is_answered(other) or self._identified_users(other))
        ]

    def check_answers(self, receivers: Collection[Person]) -> None:
        """Refuse an answer about nobody, and ask about one that would join two people unasked."""
        self.answers.refuse_twins({ADMIN, *self._created_at})
        known = {person.key for person in (*self._everyone, *receivers)}
        for key in self._answered:
            if key not in known and key not in self._settled:
                raise unknown_user(key)
        newly_given = {name for key, name in self._answered.items() if self._settled.get(key) != name}
        for person in receivers:
            if self.name(person) in newly_given and not self.is_answered(person):
                raise unclear(
                    f"An earlier run took the legacy user {quoted(person.key)} for {quoted(self.name(person))}, "
                    "whom --user names for someone else.",
                    f"Say who that one is too, with --user {person.key}=NAME.",
                )

    def was_removed(self, person: Person) -> bool:
        """Whether an earlier run gave them notes, which have since passed to an heir."""
        return self._earlier(person) == self.name(person) and self.name(person) not in self._created_at

    def user(self, person: Person) -> User:
        """Made, without credentials, if they are new."""
        user = ensure_user(self._store, self.name(person))  # first, so that a refused name is not settled
        if self._settled.get(person.key) != user.name or self._user_ids.get(user.name) != user.id:
            rows = [
                {"source": self.source, "legacy_id": person.key, "name": user.name},
                {"source": self._source_of_user_ids, "legacy_id": user.name, "name": user.id},
            ]
            self._store.db.direct((_SETTLE, rows))
            self._settled[person.key] = user.name
            self._user_ids[user.name] = user.id
        return user

    def is_new(self, name: str) -> bool:
        """Whether Carrel had no such user when the run began."""
        return name not in self._created_at

    def _give_names(self, everyone: list[Person]) -> None:
        """The surest claims first, so that nobody's name takes another's email."""
        for person in filter(self.is_answered, everyone):
            self._give(person, self._answered[person.key])
        everyone = [person for person in everyone if not self.is_answered(person)]
        earlier = {one: name for one in everyone if (name := self._earlier(one))}
        self._taken |= set(earlier.values())
        for person in everyone:
            if name := self._choose(person, earlier.get(person), self._match(person)):
                self._give(person, name)
        for person in everyone:
            if person not in self._given and _printable(person.name) in self._created_at:
                self._give(person, self._free_name(person))

    def _choose(self, person: Person, earlier: str | None, match: str | None) -> str | None:
        """Between the user who has their email or UUID, and the one who has their name or had their notes."""
        rival = earlier or _printable(person.name)
        if match is None or rival == match or self.is_new(rival):
            return match or earlier
        is_rival_in_use = has_own_sessions(self._store, rival)
        if earlier:
            is_twin = not is_rival_in_use and self._created_at[match] < self._created_at[earlier]
            if is_twin and self._replace_twins:
                return match
            chosen = earlier
        elif is_rival_in_use and rival not in self._taken and not has_own_sessions(self._store, match):
            chosen = rival
        else:
            chosen = match
        self._warn(
            f"user {person.id}",
            f"This user could be {quoted(match)} or {quoted(rival)}, and is taken for {quoted(chosen)}. "
            "If they are one person, join them with `carrel users remove NAME --to HEIR`.",
        )
        return chosen

    def _match(self, person: Person) -> str | None:
        earlier = self._earlier(person)
        found = self._identified_users(person)
        return next((name for name in found if name == earlier or name not in self._taken), None)

    def _identified_users(self, person: Person) -> list[str]:
        """The users whose name is this person's email or UUID."""
        is_shared = self._emails[name_key(person.email), person.is_deleted] > 1
        labels = ("" if is_shared else person.email, person.name or person.id)
        names = [label for label in labels if "@" in label]
        if len(written := spellings(person.id)) > 1:
            names += written
        found = (self._by_key.get(name_key(name)) for name in names)
        return [name for name in found if name]

    def _earlier(self, person: Person) -> str | None:
        """The name from an earlier run, unless that knew only their id, or took it for another table's."""
        name = self._settled.get(person.key)
        if name is None and (name := self._settled.get(person.id)):  # earlier releases stored no group
            return name if name.startswith(_printable(person.name) or person.id) else None
        was_named_by_id = name and person.name and canonical(name) == person.id != person.name
        return None if was_named_by_id else name

    def _of_the_departed(self, groups: set[str], everyone: list[Person]) -> set[str]:
        """The names of those who are in the source no more. A newcomer does not inherit their notes."""
        present = {key for one in everyone for key in (one.id, one.key)}
        return {
            name
            for key, name in self._settled.items()
            if key not in present and canonical(name) != key and "".join(key.rpartition(":")[:2]) in groups
        }

    def _free_name(self, person: Person) -> str:
        return next(filter(self._is_free, self._name_choices(person)))

    def _name_choices(self, person: Person) -> Iterator[str]:
        name, suffix = _printable(person.name), _printable(person.id) or "user"
        numbered = (f"{name or suffix}-{suffix}-{number}" for number in itertools.count(2))
        return itertools.chain([name, f"{name}-{suffix}"] if name else [suffix], numbered)

    def _is_free(self, name: str) -> bool:
        is_confusable = name not in self._created_at and self._by_key.get(name_key(name), name) != name
        return name not in self._taken and not is_confusable

    def _give(self, person: Person, name: str) -> None:
        self._given[person] = name
        self._taken.add(name)
        self._by_key.setdefault(name_key(name), name)


def _printable(name: str) -> str:
    words = "".join(letter if letter.isprintable() else " " for letter in name).split()
    return " ".join(words)[:_NAME_CHARS].strip()
