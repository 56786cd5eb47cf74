"""Which column of a table points to its session or its user, and to which table."""

import re
from collections.abc import Collection
from typing import NamedTuple

from carrel.errors import quoted
from carrel.legacy.source.column_mapping import NAMES, ColumnPath, first_named, listed, plain, unclear
from carrel.legacy.source.database import SourceDb, Table


class Target(NamedTuple):
    table: Table
    key: str


class Role(NamedTuple):
    """The words that a table's name ends in, if it surely or only perhaps has this role."""

    surely: str
    perhaps: str

    def rank(self, name: str) -> int:
        """2 for surely, 1 for perhaps, and else 0."""
        ends_in = [re.search(f"({words})s?$", plain(name)) for words in (self.surely, self.perhaps)]
        return 2 if ends_in[0] else 1 if ends_in[1] else 0


SESSION = Role("session|conversation|chat|thread", "notebook|folder")
USER = Role("user", "account|customer|client|member|person|people|author|owner|creator|profile")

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
    source: SourceDb, table: Table, role: Role, field: str, taken: Collection[str] = ()
) -> str | None:
    """The column that a foreign key or its name shows to have the role. `field` is its name for --map."""
    declared = {name: to for name, (to, _) in source.references(table).items() if name not in taken}
    ranks = {
        name: role.rank(to.name) for name, to in declared.items() if to != table and not is_bystander(name)
    }
    usable = [
        name
        for name in source.columns(table)
        if name not in taken and not (name in declared and _rules_out(declared[name], table, role))
    ]
    named = first_named(usable, NAMES["session" if role is SESSION else "user"])
    if named and role is SESSION:
        ranks[named] = max(role.rank(stem_of(named)), ranks.get(named, 0))
    elif named:  # a bare `created_by` does not outrank a foreign key
        ranks[named] = 2 if named in declared or plain(named).endswith("id") else max([1, *ranks.values()])
    top = max(ranks.values(), default=0)
    best = [name for name in source.columns(table) if top and ranks.get(name) == top]
    if role is SESSION and best and (top == 1 or _is_of_logins(source, leads_to(source, table, best[0]))):
        best += possible_sessions(source, table, {*taken, *best})  # a folder or a login is a weak claim
    elif named in best and (
        len({declared.get(name) for name in best}) == 1 or (role is USER and named in declared)
    ):
        return named
    if len(best) > 1:
        raise unclear(
            f"The {field.replace('_', ' ')} could be in {listed(best, ' or ')} of {quoted(str(table))}.",
            f"Choose one, as in --map {field}={best[0]}.",
        )
    return next(iter(best), None)


def possible_sessions(source: SourceDb, table: Table, taken: Collection[str]) -> list[str]:
    """The columns that might hold a session, although `link_column` chose none."""
    found = []
    for name in source.columns(table):
        to = leads_to(source, table, name)
        elsewhere = to is not None and to != table and not USER.rank(to.name)
        if name not in taken and to != table and (elsewhere or _sounds_like_a_session(name)):
            found.append(name)
    return found


def possible_users(source: SourceDb, table: Table, taken: Collection[str]) -> list[str]:
    """The columns that might lead to an owner, although `link_column` chose none."""
    found = []
    for name in source.columns(table):
        if name in taken or is_bystander(name) or (to := leads_to(source, table, name)) == table:
            continue
        leads_to_people = to and (
            (name in source.references(table) and may_hold_people(to))
            or first_named(source.columns(to), f"email login {NAMES['user']}")
            or any(USER.rank(further.name) for further, _ in source.references(to).values())
        )
        sounds_like_an_owner = USER.rank(stem_of(name)) or _OF_A_GROUP.fullmatch(stem_of(name))
        if leads_to_people or (sounds_like_an_owner and _KEY_ENDING.search(plain(name))):
            found.append(name)
    return found


def names_a_person(column: str) -> bool:
    """Whether a column is called as one that holds a person's name is: `author`, say, or `customer_name`."""
    return re.fullmatch(f"({USER.surely}|{USER.perhaps})(name)?", plain(column)) is not None


def conversation_tables(source: SourceDb, schema: str | None) -> list[str]:
    """The tables of sessions, but for those that keep someone signed in."""
    found = [name for name in source.tables(schema) if SESSION.rank(name) == 2]
    return [name for name in found if not _is_of_logins(source, Table(name, schema))]


def target_of(source: SourceDb, table: Table, field: ColumnPath, role: Role) -> Target | None:
    """Where the field's foreign key leads or, if it declares none, the likeliest table."""
    declared = None if field.path else source.references(table).get(field.column)
    found, key = declared or (Table("", table.schema), None)
    if declared:
        name = first_named(source.tables(found.schema), plain(found.name))
    else:
        name = _likeliest(source, found.schema, stem_of((field.column, *field.path)[-1]), role)
    if name is None:
        return None
    return target_in(source, Table(name, found.schema), field, key)


def target_in(source: SourceDb, table: Table, field: ColumnPath, key: str | None = None) -> Target | None:
    """The column of this table that the field points to."""
    likely_keys = plain(key) if key else f"id {plain(field.column)} uuid"
    key = first_named(source.columns(table), likely_keys) or next(iter(source.primary_key(table)), None)
    return Target(table, key) if key else None


def _likeliest(source: SourceDb, schema: str | None, stem: str, role: Role) -> str | None:
    tables = source.tables(schema)
    if role is USER:
        return first_named(tables, f"{stem}s {stem} users user authuser accounts account")
    stem = "folder" if stem == "parent" else stem
    word = next(filter(stem.startswith, f"{role.surely}|{role.perhaps}".split("|")), "session")
    likely = f"{stem}s {stem} {word}s {word} chat{word}s chat{word}"
    logins = {name for name in tables if SESSION.rank(name) == 2} - set(conversation_tables(source, schema))
    others = set(tables) - logins
    prefixed = [name for name in others if stem and plain(name).endswith((stem, f"{stem}s"))]
    return (
        first_named(others, likely)
        or (prefixed[0] if len(prefixed) == 1 else None)
        or first_named(logins, likely if word in stem else f"{stem}s {stem}")
    )


def leads_to(source: SourceDb, table: Table, column: str) -> Table | None:
    """The table that a column points to: by its foreign key, or as `room_id` does to `rooms`."""
    declared, stem = source.references(table).get(column), stem_of(column)
    if declared is None and (not stem or stem == plain(column)):
        return None
    to = declared[0] if declared else table
    name = first_named(source.tables(to.schema), plain(to.name) if declared else f"{stem}s {stem}")
    return Table(name, to.schema) if name else None


def _rules_out(to: Table, table: Table, role: Role) -> bool:
    """Whether a foreign key shows that a column is not what it is called: a `thread_id` of another note."""
    return role is SESSION and (to == table or USER.rank(to.name) > 0)


def may_hold_people(table: Table) -> bool:
    """Whether its name allows that. One that says nothing may be in another language."""
    return not (SESSION.rank(table.name) or _NOT_PEOPLE.search(plain(table.name)))


def _sounds_like_a_session(column: str) -> bool:
    stem = stem_of(column)
    is_flag = stem == plain(column) and stem.startswith(("is", "has"))
    return (SESSION.rank(stem) == 2 and not is_flag) or bool(_LIKE_A_SESSION & {stem, plain(column)})


def is_bystander(column: str) -> bool:
    """Whether a column names someone other than the owner, such as `deleted_by` or `reviewer_id`."""
    return bool(_NOT_THE_OWNER.search(stem_of(column)))


def _is_of_logins(source: SourceDb, table: Table | None) -> bool:
    return table is not None and any(_OF_A_LOGIN.search(plain(name)) for name in source.columns(table))


def stem_of(column: str) -> str:
    """A column's name without an ending such as `_id`."""
    return _KEY_ENDING.sub("", plain(column))
