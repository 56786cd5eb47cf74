"""Working out which column of a table points to its session or its user, and to which table.

The evidence is a declared foreign key or, failing that, the names of the columns and tables. `link_column`
chooses the column, and `target_of` finds the table that it points to.
"""

import re
from collections.abc import Collection, Mapping
from enum import IntEnum
from typing import NamedTuple

from carrel.errors import quoted
from carrel.legacy.source.column_mapping import (
    USUAL_NAMES,
    ColumnPath,
    first_named,
    normalize_name,
    not_understood,
    quote_names,
)
from carrel.legacy.source.database import SourceDb, SourceTable


class ReferredColumn(NamedTuple):
    """A table, and its column that another table points to."""

    table: SourceTable
    key: str


class Likelihood(IntEnum):
    """How strongly a name suggests a role. `NO` is false, and the others are true."""

    NO = 0
    PERHAPS = 1
    SURELY = 2


class TableRole(NamedTuple):
    """What a table can hold, sessions or users, given as the words that its name may end in."""

    surely: str
    perhaps: str

    def rank(self, name: str) -> Likelihood:
        if re.search(f"({self.surely})s?$", normalize_name(name)):
            return Likelihood.SURELY
        if re.search(f"({self.perhaps})s?$", normalize_name(name)):
            return Likelihood.PERHAPS
        return Likelihood.NO

    def is_sure(self, name: str) -> bool:
        return self.rank(name) is Likelihood.SURELY


SESSION = TableRole("session|conversation|chat|thread", "notebook|folder")
USER = TableRole("user", "account|customer|client|member|person|people|author|owner|creator|profile")

_KEY_ENDING = re.compile("(uuid|guid|id|key|ref|fk|pk|email)$")
_LIKE_A_SESSION = {"sid", "sess", "conv", "convo", "dialog", "dialogue", "room", "channel", "workspace"}
_NOT_THE_OWNER = re.compile(
    "(updat|modif|edit|chang|delet|remov|archiv|trash|review|approv|assign|lock|shar|pinn|resolv|clos)"
    "[a-z]*(by|to|with|er|or|ee|user)$"
)
_OF_A_GROUP = re.compile("tenant|org|organi[sz]ation|team|company")
_NOT_PEOPLE = re.compile(
    "(categor(y|ies)|status(es)?|(tag|label|type|kind|colou?r|model|template|language)s?)$"
)
_OF_A_LOGIN = re.compile("expir|token$")


def link_column(
    source: SourceDb, table: SourceTable, role: TableRole, field: str, taken: Collection[str] = ()
) -> str | None:
    """The column that points to a session or a user, by its foreign key or its name.

    Raises a question if several are equally likely. `field` is the name for it in `--map`, and `taken` are the
    columns that hold other fields.
    """
    declared = {name: key.table for name, key in source.references(table).items() if name not in taken}
    ruled_out = {name for name, referred in declared.items() if _rules_out(referred, table, role)}
    usable = [name for name in source.columns(table) if name not in taken and name not in ruled_out]
    named = first_named(usable, USUAL_NAMES["session" if role is SESSION else "user"])
    ranks = _rank_columns(table, role, declared, named)
    top = max(ranks.values(), default=Likelihood.NO)
    best = [name for name in source.columns(table) if ranks.get(name) == top]
    if top is Likelihood.NO or not best:
        return None
    if role is SESSION and _is_weak_session(source, table, best[0], top):
        best += possible_sessions(source, table, {*taken, *best})
    elif named in best:
        all_lead_to_one_table = len({declared.get(name) for name in best}) == 1
        if all_lead_to_one_table or (role is USER and named in declared):
            return named
    if len(best) > 1:
        raise not_understood(
            f"The {field.replace('_', ' ')} could be in {quote_names(best, ' or ')} of {quoted(str(table))}.",
            f"Choose one, as in --map {field}={best[0]}.",
        )
    return best[0]


def _rank_columns(
    table: SourceTable, role: TableRole, declared: Mapping[str, SourceTable], named: str | None
) -> dict[str, Likelihood]:
    """Rank the columns that have a foreign key, and the one that has a usual name for the role."""
    ranks = {}
    for name, referred in declared.items():
        if referred != table and not names_a_non_owner(name):
            ranks[name] = role.rank(referred.name)
    if not named:
        return ranks
    if role is SESSION:
        ranks[named] = max(role.rank(stem_of(named)), ranks.get(named, Likelihood.NO))
    elif named in declared or normalize_name(named).endswith("id"):
        ranks[named] = Likelihood.SURELY
    else:  # a bare `created_by` does not outrank a foreign key
        ranks[named] = max([Likelihood.PERHAPS, *ranks.values()])
    return ranks


def _is_weak_session(source: SourceDb, table: SourceTable, column: str, rank: Likelihood) -> bool:
    """Whether the column points only to a folder or a login, so that another might be the real session."""
    return rank is Likelihood.PERHAPS or _is_of_logins(source, leads_to(source, table, column))


def possible_sessions(source: SourceDb, table: SourceTable, taken: Collection[str]) -> list[str]:
    """The columns that might hold a session, although `link_column` chose none."""
    found = []
    for name in source.columns(table):
        referred = leads_to(source, table, name)
        if name in taken or referred == table:
            continue
        leads_elsewhere = referred is not None and not USER.rank(referred.name)
        if leads_elsewhere or _sounds_like_a_session(name):
            found.append(name)
    return found


def possible_users(source: SourceDb, table: SourceTable, taken: Collection[str]) -> list[str]:
    """The columns that might lead to an owner, although `link_column` chose none."""
    found = []
    for name in source.columns(table):
        if name in taken or names_a_non_owner(name):
            continue
        referred = leads_to(source, table, name)
        if referred == table:
            continue
        is_declared = name in source.references(table)
        if _sounds_like_an_owners_key(name) or (referred and _leads_to_people(source, referred, is_declared)):
            found.append(name)
    return found


def _sounds_like_an_owners_key(column: str) -> bool:
    stem = stem_of(column)
    is_owner = USER.rank(stem) or _OF_A_GROUP.fullmatch(stem)
    return bool(is_owner and _KEY_ENDING.search(normalize_name(column)))


def _leads_to_people(source: SourceDb, referred: SourceTable, is_declared: bool) -> bool:
    """Whether a table that a column points to might hold people, or point on to some."""
    if is_declared and may_hold_people(referred):
        return True
    if first_named(source.columns(referred), f"email login {USUAL_NAMES['user']}"):
        return True
    return any(USER.rank(key.table.name) for key in source.references(referred).values())


def names_a_person(column: str) -> bool:
    """Whether a column is called as one that holds a person's name is: `author`, say, or `customer_name`."""
    return re.fullmatch(f"({USER.surely}|{USER.perhaps})(name)?", normalize_name(column)) is not None


def conversation_tables(source: SourceDb, schema: str | None) -> list[str]:
    """The tables of sessions, but for those that keep someone signed in."""
    found = [name for name in source.tables(schema) if SESSION.is_sure(name)]
    return [name for name in found if not _is_of_logins(source, SourceTable(name, schema))]


def target_of(
    source: SourceDb, table: SourceTable, field: ColumnPath, role: TableRole
) -> ReferredColumn | None:
    """Where the field's foreign key leads or, if it declares none, the likeliest table."""
    declared = None if field.path else source.references(table).get(field.column)
    if declared:
        schema = declared.table.schema
        key = declared.column
        name = first_named(source.tables(schema), normalize_name(declared.table.name))
    else:
        schema = table.schema
        key = None
        innermost_name = field.path[-1] if field.path else field.column
        name = _likeliest_table(source, schema, stem_of(innermost_name), role)
    if name is None:
        return None
    return target_in(source, SourceTable(name, schema), field, key)


def target_in(
    source: SourceDb, table: SourceTable, field: ColumnPath, key: str | None = None
) -> ReferredColumn | None:
    """The column of this table that the field points to."""
    likely_keys = normalize_name(key) if key else f"id {normalize_name(field.column)} uuid"
    column = first_named(source.columns(table), likely_keys)
    if not column:
        column = next(iter(source.primary_key(table)), None)
    return ReferredColumn(table, column) if column else None


def _likeliest_table(source: SourceDb, schema: str | None, stem: str, role: TableRole) -> str | None:
    """The table that a column with no foreign key points to, going by the stem of its name."""
    tables = source.tables(schema)
    if role is USER:
        return first_named(tables, f"{stem}s {stem} users user authuser accounts account")
    if stem == "parent":
        stem = "folder"
    session_words = f"{role.surely}|{role.perhaps}".split("|")
    word = next(filter(stem.startswith, session_words), "session")
    likely = f"{stem}s {stem} {word}s {word} chat{word}s chat{word}"
    logins = set(filter(SESSION.is_sure, tables)) - set(conversation_tables(source, schema))
    others = set(tables) - logins
    if name := first_named(others, likely):
        return name
    prefixed = [name for name in others if stem and normalize_name(name).endswith((stem, f"{stem}s"))]
    if len(prefixed) == 1:
        return prefixed[0]
    return first_named(logins, likely if word in stem else f"{stem}s {stem}")


def leads_to(source: SourceDb, table: SourceTable, column: str) -> SourceTable | None:
    """The table that a column points to: by its foreign key, or as `room_id` does to `rooms`."""
    stem = stem_of(column)
    if declared := source.references(table).get(column):
        schema = declared.table.schema
        wanted = normalize_name(declared.table.name)
    elif stem and stem != normalize_name(column):
        schema = table.schema
        wanted = f"{stem}s {stem}"
    else:
        return None
    name = first_named(source.tables(schema), wanted)
    return SourceTable(name, schema) if name else None


def _rules_out(referred: SourceTable, table: SourceTable, role: TableRole) -> bool:
    """Whether a foreign key shows that a column is not what it is called: a `thread_id` of another note."""
    return role is SESSION and (referred == table or bool(USER.rank(referred.name)))


def may_hold_people(table: SourceTable) -> bool:
    """Whether the table's name allows that it holds people. An unknown word may be in another language."""
    return not (SESSION.rank(table.name) or _NOT_PEOPLE.search(normalize_name(table.name)))


def _sounds_like_a_session(column: str) -> bool:
    stem = stem_of(column)
    if stem in _LIKE_A_SESSION or normalize_name(column) in _LIKE_A_SESSION:
        return True
    is_flag = stem == normalize_name(column) and stem.startswith(("is", "has"))
    return SESSION.is_sure(stem) and not is_flag


def names_a_non_owner(column: str) -> bool:
    """Whether a column names someone other than the owner, such as `deleted_by` or `reviewer_id`."""
    return bool(_NOT_THE_OWNER.search(stem_of(column)))


def _is_of_logins(source: SourceDb, table: SourceTable | None) -> bool:
    return table is not None and any(
        _OF_A_LOGIN.search(normalize_name(name)) for name in source.columns(table)
    )


def stem_of(column: str) -> str:
    """A column's name without an ending such as `_id`."""
    return _KEY_ENDING.sub("", normalize_name(column))
