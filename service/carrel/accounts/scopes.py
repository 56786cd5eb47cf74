"""What a narrow token may do: how that is asked for, stored and shown."""

import json
from collections.abc import Sequence
from functools import lru_cache

from carrel.errors import CarrelError, bad_argument, quoted
from carrel.jail import WHOLE, Jail, Scope
from carrel.results.accounts import Rights
from carrel.text.encodings import replace_surrogates

_MOST_PATHS, _MOST_CHARS = 100, 16_000  # each call fetches them with its token


def rights_of(scope: Scope, messages: bool) -> Rights:
    return Rights(read=scope.read, write=scope.write, messages=messages)


def pack_rights(scope: Scope, messages: bool) -> str | None:
    """For `tokens.scope`. None for a plain token."""
    return None if scope is WHOLE and messages else json.dumps(rights_of(scope, messages))


@lru_cache(maxsize=1024)
def unpack_rights(packed: str | None) -> tuple[Scope, bool]:
    if packed is None:
        return WHOLE, True
    rights = json.loads(packed)
    return Scope(rights["read"], rights["write"]), rights["messages"]


def scope_in(
    jail: Jail, read: Sequence[str] | None, write: Sequence[str] | None, *, read_only: bool = False
) -> Scope:
    """The scope that was asked for, with each path as the workspace spells it. None of them need exist yet."""
    if read_only and write:
        raise bad_argument(
            "write", "names paths, but the access is to be read-only.", "Leave one of them out."
        )
    return Scope(_real_paths(jail, "read", read), _real_paths(jail, "write", write))


def _real_paths(jail: Jail, argument: str, paths: Sequence[str] | None) -> list[str] | None:
    if paths is None:
        return None
    size = sum(map(len, paths))
    if len(paths) > _MOST_PATHS or size > _MOST_CHARS:
        fault = f"has {len(paths)} paths of {size} characters in all. The limits are {_MOST_PATHS} and {_MOST_CHARS}."
        raise bad_argument(argument, fault, "Name their folders: a folder stands for all below it.")
    return list(dict.fromkeys(_real_path(jail, argument, path) for path in paths))


def _real_path(jail: Jail, argument: str, path: str) -> str:
    if not path.strip():  # more likely a variable that was not set than a wish for everything
        raise bad_argument(argument, "holds an empty path.", 'Name a file or folder, or "." for everything.')
    if replace_surrogates(path) != path:
        raise bad_argument(argument, f"holds {quoted(path)}, which is not valid Unicode.", "Name its folder.")
    try:
        with jail.locate(path) as location:
            if location.kind is None and "*" in location.path:
                raise CarrelError(
                    "invalid_path", "It is a glob.", "Name a folder: it stands for all below it."
                )
            location.check_new_names()
            if location.linked:
                # Whoever planted the link would otherwise choose what the next token reaches.
                hint = f"Give the real path, {quoted(location.path)}, if that is what you mean."
                raise CarrelError("invalid_path", "It is a link, or lies behind one.", hint)
            return location.path
    except CarrelError as error:
        detail = f"`{argument}` cannot hold {quoted(path)}. {error.detail}"
        raise CarrelError(error.code, detail, error.hint, argument=argument) from None
