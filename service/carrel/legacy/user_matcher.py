"""Deciding which user of Carrel each legacy user is, and creating those who are new.

The evidence is tried in this order: the admin's `--user`, what an earlier run decided, a user whose name is the
legacy user's email or UUID, and last a user with exactly their name. That last one is a guess, which
`namesakes.py` questions. Decisions are stored in the table `legacy_users`.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import select, text

from carrel.accounts.users import ADMIN, User, ensure_user, name_key
from carrel.db.migration_tables import legacy_users
from carrel.db.rows import all_rows, columns_for
from carrel.db.schema import users
from carrel.errors import quoted
from carrel.legacy.admin_answers import AdminAnswers, unknown_user
from carrel.legacy.sessions import has_own_sessions
from carrel.legacy.source.column_mapping import not_understood
from carrel.legacy.source.source_users import LegacyUser, LegacyUsers
from carrel.legacy.source.values import canonical_id, id_spellings, is_uuid
from carrel.store import Store

_NAME_CHARS = 200
_REMEMBER = text(
    "INSERT INTO legacy_users (source, legacy_id, name) VALUES (:source, :legacy_id, :name) "
    "ON CONFLICT (source, legacy_id) DO UPDATE SET name = excluded.name"
)


class _StoredMatch(NamedTuple):
    legacy_id: str
    """A `LegacyUser.key`: the id, after its group and a colon if it has a group."""
    name: str


class _CarrelUser(NamedTuple):
    id: str
    name: str
    created_at: int


class UserMatcher:
    """Gives each legacy user of one source a name in Carrel. `name` only asks, and `user` also stores.

    Two legacy users who share a name are kept apart, in later runs too. So is one whose name could be
    confused with another's: to merge them might give work to the wrong person.

    A duplicate is a user whom an earlier run made for someone who was in Carrel already. Only a caller that
    can move what the duplicate was given asks to `replace_duplicates`.
    """

    def __init__(
        self,
        store: Store,
        source: str,
        groups: Sequence[LegacyUsers],
        answers: AdminAnswers,
        warn: Callable[[str, str], None],
        *,
        replace_duplicates: bool = False,
    ) -> None:
        self.source = source
        self.answers = answers
        self._store = store
        self._warn = warn
        self._replace_duplicates = replace_duplicates
        self._load_stored_matches()
        self._load_carrel_users()

        self._everyone = list(dict.fromkeys(person for people in groups for person in people.everyone))
        self._by_name = defaultdict[str, list[LegacyUser]](list)
        for person in self._everyone:
            self._by_name[_clean_name(person.name)].append(person)
        self._email_uses = Counter((name_key(person.email), person.is_deleted) for person in self._everyone)
        self._answered = answers.names_by_key(self._everyone)

        self._assigned: dict[LegacyUser, str] = {}
        self._taken = self._names_of_departed({people.group for people in groups})
        self._taken.update(self._answered.values())
        self._assign_names(sorted(self._everyone, key=lambda person: person.is_deleted))

    def name(self, person: LegacyUser) -> str:
        """The name that the user has or would get. Nothing is stored."""
        if person not in self._assigned:
            known = self._answered.get(person.key) or self._earlier_name(person) or self._sure_match(person)
            self._assign(person, known or self._free_name(person))
        return self._assigned[person]

    def other_name(self, person: LegacyUser) -> str:
        """A name to suggest for someone who is not the user that they were taken for."""
        for name in self._identified_users(person):
            if name not in self._taken:
                return name
        return next(name for name in self._name_choices(person) if self.is_new(name) and self._is_free(name))

    def is_answered(self, person: LegacyUser) -> bool:
        """Whether the admin has said who they are."""
        return person.key in self._answered

    def is_by_name_only(self, person: LegacyUser) -> bool:
        """Whether they are taken for a user of Carrel with no email, UUID, answer or earlier run to say so."""
        name = self.name(person)
        if self.is_new(name) or self.is_answered(person) or name in self._identified_users(person):
            return False
        was_stored = name == self._earlier_name(person) or (person.id, name) in self._stored_in_any_group
        return not was_stored or name in self._names_passed_on

    def namesakes(self, person: LegacyUser) -> list[LegacyUser]:
        """The others of the source who have their name, and who are not known to be someone else."""
        if not person.name:
            return []
        found = []
        for other in self._by_name.get(_clean_name(person.name), []):
            if other == person or other.is_deleted:
                continue
            if not self.is_answered(other) and not self._identified_users(other):
                found.append(other)
        return found

    def check_answers(self, receivers: Collection[LegacyUser]) -> None:
        """Refuse a `--user` that is about nobody, and ask about one that would join two people unasked."""
        self.answers.refuse_lookalike_names({ADMIN, *self._created_at})
        known = {person.key for person in (*self._everyone, *receivers)}
        for key in self._answered:
            if key not in known and key not in self._stored:
                raise unknown_user(key)
        newly_given = {name for key, name in self._answered.items() if self._stored.get(key) != name}
        for person in receivers:
            if self.name(person) in newly_given and not self.is_answered(person):
                raise not_understood(
                    f"An earlier run took the legacy user {quoted(person.key)} for {quoted(self.name(person))}, "
                    "whom --user names for someone else.",
                    f"Say who that one is too, with --user {person.key}=NAME.",
                )

    def was_removed(self, person: LegacyUser) -> bool:
        """Whether an earlier run gave them notes, which have since passed to an heir."""
        name = self.name(person)
        return self._earlier_name(person) == name and name not in self._created_at

    def user(self, person: LegacyUser) -> User:
        """Get their user, who is made without credentials if new, and store the match for later runs."""
        user = ensure_user(self._store, self.name(person))  # first, so that a refused name is not stored
        if self._stored.get(person.key) != user.name or self._user_ids.get(user.name) != user.id:
            rows = [
                {"source": self.source, "legacy_id": person.key, "name": user.name},
                {"source": self._source_of_user_ids, "legacy_id": user.name, "name": user.id},
            ]
            self._store.db.direct((_REMEMBER, rows))
            self._stored[person.key] = user.name
            self._user_ids[user.name] = user.id
        return user

    def is_new(self, name: str) -> bool:
        """Whether Carrel had no such user when the run began."""
        return name not in self._created_at

    def _load_stored_matches(self) -> None:
        # A name can pass to someone else, so the table also keeps which user had it. Those rows have this
        # source, with the name in `legacy_id` and the user's id in `name`.
        self._source_of_user_ids = f"{self.source}#user ids"
        query = select(*columns_for(_StoredMatch, legacy_users))
        with self._store.db.read() as connection:
            matches = all_rows(_StoredMatch, connection.execute(query.filter_by(source=self.source)))
            user_ids = all_rows(
                _StoredMatch, connection.execute(query.filter_by(source=self._source_of_user_ids))
            )
        matches.sort(key=lambda row: len(row.legacy_id))  # of two spellings of a UUID, that with dashes wins
        self._stored = {canonical_id(row.legacy_id): row.name for row in matches}
        self._stored_in_any_group = {(_split_key(row.legacy_id).id, row.name) for row in matches}
        self._user_ids = {row.legacy_id: row.name for row in user_ids}

    def _load_carrel_users(self) -> None:
        with self._store.db.read() as connection:
            in_carrel = all_rows(_CarrelUser, connection.execute(select(*columns_for(_CarrelUser, users))))
        self._created_at = {user.name: user.created_at for user in in_carrel}
        self._by_name_key = {name_key(name): name for name in (ADMIN, *self._created_at)}
        self._names_passed_on = {
            user.name for user in in_carrel if self._user_ids.get(user.name, user.id) != user.id
        }

    def _assign_names(self, everyone: list[LegacyUser]) -> None:
        """Settle the surest claims first, so that nobody's name takes another's email."""
        unanswered = []
        for person in everyone:
            if self.is_answered(person):
                self._assign(person, self._answered[person.key])
            else:
                unanswered.append(person)
        self._taken.update(filter(None, map(self._earlier_name, unanswered)))
        for person in unanswered:
            if name := self._choose(person, self._earlier_name(person), self._sure_match(person)):
                self._assign(person, name)
        for person in unanswered:
            if person not in self._assigned and _clean_name(person.name) in self._created_at:
                self._assign(person, self._free_name(person))

    def _choose(self, person: LegacyUser, earlier: str | None, match: str | None) -> str | None:
        """Choose between the user who has their email or UUID, and one who has their name or had their notes."""
        rival = earlier or _clean_name(person.name)
        if match is None or rival == match or self.is_new(rival):
            return match or earlier
        is_rival_in_use = has_own_sessions(self._store, rival)
        if earlier:
            is_duplicate = not is_rival_in_use and self._created_at[match] < self._created_at[earlier]
            if is_duplicate and self._replace_duplicates:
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

    def _sure_match(self, person: LegacyUser) -> str | None:
        """The user whose name is their email or UUID, unless another legacy user has been matched to that one."""
        earlier = self._earlier_name(person)
        for name in self._identified_users(person):
            if name == earlier or name not in self._taken:
                return name
        return None

    def _identified_users(self, person: LegacyUser) -> list[str]:
        """The users whose name is this person's email or UUID."""
        labels = []
        is_email_shared = self._email_uses[name_key(person.email), person.is_deleted] > 1
        if "@" in person.email and not is_email_shared:
            labels.append(person.email)
        name_or_id = person.name or person.id
        if "@" in name_or_id:
            labels.append(name_or_id)
        if is_uuid(person.id):
            labels += id_spellings(person.id)
        found = (self._by_name_key.get(name_key(label)) for label in labels)
        return [name for name in found if name]

    def _earlier_name(self, person: LegacyUser) -> str | None:
        """The name from an earlier run, unless that knew only their id, or took it for another table's."""
        name = self._stored.get(person.key)
        if name is None:
            name = self._stored.get(person.id)  # earlier releases stored no group
            is_theirs = name and name.startswith(_clean_name(person.name) or person.id)
            return name if is_theirs else None
        has_real_name = person.name and person.name != person.id
        was_named_by_id = canonical_id(name) == person.id
        return None if has_real_name and was_named_by_id else name

    def _names_of_departed(self, groups: set[str]) -> set[str]:
        """The names of those who are no longer in the source. A newcomer does not inherit their notes."""
        present = {key for person in self._everyone for key in (person.id, person.key)}
        names = set()
        for key, name in self._stored.items():
            was_named_by_id = canonical_id(name) == key
            if key not in present and not was_named_by_id and _split_key(key).group in groups:
                names.add(name)
        return names

    def _free_name(self, person: LegacyUser) -> str:
        return next(filter(self._is_free, self._name_choices(person)))

    def _name_choices(self, person: LegacyUser) -> Iterator[str]:
        """`john`, `john-7`, `john-7-2` and so on. Someone with no name starts with their id."""
        name = _clean_name(person.name)
        suffix = _clean_name(person.id) or "user"
        if name:
            yield name
            yield f"{name}-{suffix}"
        else:
            yield suffix
        for number in itertools.count(2):
            yield f"{name or suffix}-{suffix}-{number}"

    def _is_free(self, name: str) -> bool:
        is_confusable = name not in self._created_at and self._by_name_key.get(name_key(name), name) != name
        return name not in self._taken and not is_confusable

    def _assign(self, person: LegacyUser, name: str) -> None:
        self._assigned[person] = name
        self._taken.add(name)
        self._by_name_key.setdefault(name_key(name), name)


def _split_key(key: str) -> LegacyUser:
    """The group and the id in a stored `LegacyUser.key`."""
    table, colon, legacy_id = key.rpartition(":")
    return LegacyUser(group=table + colon, id=legacy_id)


def _clean_name(name: str) -> str:
    """A name that Carrel accepts: printable, with single spaces, and not too long."""
    words = "".join(letter if letter.isprintable() else " " for letter in name).split()
    return " ".join(words)[:_NAME_CHARS].strip()
