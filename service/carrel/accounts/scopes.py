"""The rights of a narrow token, one that may read or write only some paths.

`scope_in` checks the paths that are asked for. `pack_rights` and `unpack_rights` store the result with the token.
The jail is what holds a caller to it (`jail/scope.py`).
"""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from carrel.errors import CarrelError, bad_argument, quoted
from carrel.jail import WHOLE, Jail, Scope
from carrel.results.accounts import Rights
from carrel.text.encodings import replace_surrogates

# A scope must be small, since each call fetches it with its token.
_MAX_PATHS = 100
_MAX_CHARS = 16_000


class _RealPath(NamedTuple):
    path: str
    is_in_reference: bool


def rights_of(scope: Scope, messages: bool) -> Rights:
    """A token's rights, as callers are shown them."""
    read = None if scope.read is None else [*scope.read, *scope.references]
    return Rights(read=read, write=scope.write, messages=messages)


def pack_rights(scope: Scope, messages: bool) -> str | None:
    """A token's rights as JSON, for the column `tokens.scope`. None for a token that has them all."""
    if scope is WHOLE and messages:
        return None
    # References are kept apart, since a file of the workspace may have a name like `firm:a`.
    rights = {"read": scope.read, "write": scope.write, "messages": messages, "references": scope.references}
    return json.dumps(rights)


@lru_cache(maxsize=1024)
def unpack_rights(packed: str | None) -> tuple[Scope, bool]:
    """Read `tokens.scope` back into the scope, and whether the token may use messages."""
    if packed is None:
        return WHOLE, True
    rights = json.loads(packed)
    return Scope(rights["read"], rights["write"], rights.get("references", ())), rights["messages"]


def scope_in(
    jail: Jail, read: Sequence[str] | None, write: Sequence[str] | None, *, read_only: bool = False
) -> Scope:
    """The scope that was asked for, with each path as the workspace spells it. None of them need exist yet."""
    if read_only and write:
        raise bad_argument(
            "write", "names paths, but the access is to be read-only.", "Leave one of them out."
        )
    readable = _real_paths(jail, "read", read or ())
    writable = _real_paths(jail, "write", write or ())
    return Scope(
        None if read is None else [real.path for real in readable if not real.is_in_reference],
        None if write is None else [real.path for real in writable],
        [real.path for real in readable if real.is_in_reference],
    )


def _real_paths(jail: Jail, argument: str, paths: Sequence[str]) -> list[_RealPath]:
    size = sum(map(len, paths))
    if len(paths) > _MAX_PATHS or size > _MAX_CHARS:
        fault = f"has {len(paths)} paths of {size} characters in all. The limits are {_MAX_PATHS} and {_MAX_CHARS}."
        raise bad_argument(argument, fault, "Name their folders: a folder stands for all below it.")
    real_paths = [_real_path(jail, argument, path) for path in paths]
    return list(dict.fromkeys(real_paths))  # each once, in order


def _real_path(jail: Jail, argument: str, path: str) -> _RealPath:
    if not path.strip():  # more likely a variable that was not set than a wish for everything
        raise bad_argument(argument, "holds an empty path.", 'Name a file or folder, or "." for everything.')
    if replace_surrogates(path) != path:
        raise bad_argument(argument, f"holds {quoted(path)}, which is not valid Unicode.", "Name its folder.")
    try:
        holder = jail.route(path) if argument == "read" else jail
        with holder.locate(path) as location:
            if location.kind is None and "*" in location.path:
                raise CarrelError(
                    "invalid_path", "It is a glob.", "Name a folder: it stands for all below it."
                )
            location.check_new_names()
            if location.linked:
                # Whoever planted the link would otherwise choose what the next token reaches.
                hint = f"Give the real path, {quoted(location.path)}, if that is what you mean."
                raise CarrelError("invalid_path", "It is a link, or lies behind one.", hint)
            return _RealPath(location.path, is_in_reference=holder is not jail)
    except CarrelError as error:
        detail = f"`{argument}` cannot hold {quoted(path)}. {error.detail}"
        raise CarrelError(error.code, detail, error.hint, argument=argument) from None
