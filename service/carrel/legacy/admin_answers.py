"""The flags with which an admin says who owns what is migrated: `--owner`, `--user` and `--trust-names`.

A migration that is in doubt about an owner stops with a question, and these flags answer it in the next run.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from carrel.accounts.users import name_key
from carrel.db.stored_values import check_label
from carrel.errors import CarrelError, quoted
from carrel.legacy.source.source_users import LegacyUser
from carrel.legacy.source.values import canonical_id


@dataclass(frozen=True)
class AdminAnswers:
    """The values of those flags. Making one refuses a name that no user could have."""

    owner: str | None = None
    """Who gets what has no user."""
    users: Mapping[str, str] = field(default_factory=dict)
    """The name in Carrel, by a legacy user's key or id."""
    trust_names: bool = False
    """Whether a name alone shows that a legacy user is a user of Carrel."""

    def __post_init__(self) -> None:
        check_label("owner", self.owner, required=self.owner is not None)
        for legacy_id, name in self.users.items():
            check_label("users", legacy_id, required=True)
            check_label("users", name, required=True)
            if name != name.strip() or not name.isprintable():
                raise _refused(f"The name {quoted(name)} has a control character, or a space at one end.")

    def names_by_key(self, everyone: Iterable[LegacyUser]) -> dict[str, str]:
        """`users`, with a legacy user's key in place of an id that only they have."""
        keys_by_id = defaultdict[str, list[str]](list)
        for person in everyone:
            keys_by_id[person.id].append(person.key)
        names = {}
        for given_id, name in self.users.items():
            legacy_id = canonical_id(given_id)
            keys = keys_by_id[legacy_id]
            key = keys[0] if len(keys) == 1 else legacy_id
            names[key] = name
        return names

    def refuse_lookalike_names(self, in_carrel: Collection[str]) -> None:
        """Refuse a new name that differs from another user's only in case or Unicode form."""
        by_name_key = {name_key(name): name for name in in_carrel}
        for name in self.users.values():
            other = by_name_key.setdefault(name_key(name), name)
            if other != name and name not in in_carrel:
                raise _refused(f"{quoted(name)} differs from {quoted(other)} only in case or Unicode form.")


def unknown_user(key: str) -> CarrelError:
    """The error for a `--user` whose id is nobody's."""
    return _refused(f"The source has no user with the id {quoted(key)}.")


def _refused(detail: str) -> CarrelError:
    return CarrelError("invalid_argument", detail, "Correct --user ID=NAME.")
