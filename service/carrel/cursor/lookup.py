"""Finding the chats and workspaces that a user has named, by an id, an index, a path or a URI."""

from collections.abc import Sequence

from carrel.cursor.catalog import Catalog
from carrel.cursor.chats import Chat
from carrel.cursor.json_values import as_text
from carrel.cursor.storage.project_locations import ProjectLocation, is_uri, locations_meant_by
from carrel.cursor.storage.workspaces import StoredWorkspace
from carrel.errors import CarrelError, quoted

IdOrIndex = str | int  # a chat's id, or its position in the list of all chats, from 1

_MOST_INDEX_DIGITS = 9
_OPEN_IT_HINT = (
    "Open the folder in Cursor once, then quit Cursor. `carrel cursor workspaces` lists the known ones."
)


def find_chat(catalog: Catalog, session: IdOrIndex) -> Chat:
    """The chat with this id, or else this index. Raises `session_not_found`."""
    typed = str(session).strip()
    if isinstance(session, str) and typed in catalog.chats:
        return catalog.chats[typed]
    count = len(catalog.sessions)
    is_number = typed.isascii() and typed.isdigit() and len(typed) <= _MOST_INDEX_DIGITS
    if is_number and 1 <= int(typed) <= count:
        return catalog.sessions[int(typed) - 1]
    raise CarrelError(
        "session_not_found",
        f"No Cursor chat has the id or index {quoted(typed)}.",
        f"`carrel cursor sessions` lists the {count} that there are.",
        for_programs=True,
    )


def deleted_chat_error(chat_id: str, hint: str) -> CarrelError:
    return CarrelError("session_not_found", f"The chat {chat_id} was deleted in Cursor.", hint)


def find_workspaces(catalog: Catalog, typed: str) -> list[StoredWorkspace]:
    """The workspace with this id, or all those of this folder. Raises `workspace_not_found`."""
    if typed in catalog.workspaces:
        return [catalog.workspaces[typed]]
    known = list(catalog.workspaces.values())
    can_be_path = typed.strip() and "\0" not in typed and as_text(typed) == typed
    locations = locations_meant_by(typed) if can_be_path else []
    if not locations:
        raise _not_found(typed)
    for location in locations:
        if matching := [workspace for workspace in known if workspace.location == location]:
            return matching

    # A remote folder is listed by its path, so its path finds it, unless several hosts have that path.
    literal = locations[0]
    remote = [workspace for workspace in known if _is_remote_with_path(workspace, literal)]
    if len({workspace.location for workspace in remote}) == 1 and not is_uri(typed):
        return remote
    if remote:
        uris = sorted({workspace.location.uri for workspace in remote if workspace.location})
        raise _not_found(typed, f"Name it by its URI: {', '.join(uris)}")
    if similar := _path_with_same_name(known, literal):
        raise _not_found(typed, f"{_OPEN_IT_HINT} Did you mean {quoted(similar)}?")
    raise _not_found(typed)


def _is_remote_with_path(workspace: StoredWorkspace, wanted: ProjectLocation) -> bool:
    location = workspace.location
    return location is not None and location.scheme != "file" and location.parts == wanted.parts


def _path_with_same_name(workspaces: Sequence[StoredWorkspace], wanted: ProjectLocation) -> str | None:
    """The path of a workspace whose folder has the same name as the wanted one, in any case."""
    for workspace in workspaces:
        if workspace.location and _folded_name(workspace.location) == _folded_name(wanted):
            return workspace.path
    return None


def _folded_name(location: ProjectLocation) -> str:
    return location.parts[-1].casefold() if location.parts else ""


def _not_found(typed: str, hint: str = _OPEN_IT_HINT) -> CarrelError:
    detail = f"Cursor has no workspace for {quoted(typed)}."
    return CarrelError("workspace_not_found", detail, hint, for_programs=True)


def chats_in(catalog: Catalog, workspaces: Sequence[StoredWorkspace]) -> list[Chat]:
    """The chats that belong to any of these workspaces, newest first."""
    wanted_ids = {workspace.id for workspace in workspaces}
    return [chat for chat in catalog.sessions if any(own.id in wanted_ids for own in chat.workspaces)]


def find_chats_of_workspace(catalog: Catalog, typed: str) -> list[Chat]:
    """The chats of a named workspace, each with that as its `workspace`. Raises if there are none."""
    workspaces = find_workspaces(catalog, typed)
    if chats := chats_in(catalog, workspaces):
        for chat in chats:
            chat.prefer_workspaces(workspaces)
        return chats
    require_readable(catalog, workspaces)
    detail = f"The Cursor workspace {quoted(typed)} has no chats."
    hint = "`carrel cursor workspaces` shows how many each has."
    raise CarrelError("no_sessions", detail, hint, for_programs=True)


def require_readable(catalog: Catalog, workspaces: Sequence[StoredWorkspace]) -> None:
    """Raise the error of the first of these workspaces whose database could not be read or understood."""
    for workspace in workspaces:
        if error := catalog.database_errors.get(workspace.id):
            raise error


def require_chats_or_workspace(sessions: Sequence[IdOrIndex], workspace: str | None) -> None:
    """Raise unless the caller has named either a list of chats or a workspace, and not both."""
    if isinstance(sessions, str) or bool(sessions) == (workspace is not None):
        detail = "Name either a list of chats or one workspace."
        hint = "A chat is named by its id or index, a workspace by its path."
        raise CarrelError("invalid_argument", detail, hint)
