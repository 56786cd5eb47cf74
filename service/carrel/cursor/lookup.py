"""From what the user typed to the chats and workspaces that it means."""

from collections.abc import Sequence

from carrel.cursor.catalog import Catalog
from carrel.cursor.chats import Chat
from carrel.cursor.json_values import as_text
from carrel.cursor.storage.project_locations import is_uri, spellings
from carrel.cursor.storage.store import StoredWorkspace
from carrel.errors import CarrelError, quoted

Session = str | int


def find_chat(catalog: Catalog, session: Session) -> Chat:
    typed = str(session).strip()
    if isinstance(session, str) and (chat := catalog.chats.get(typed)):
        return chat
    count = len(catalog.sessions)
    if typed.isascii() and typed.isdigit() and len(typed) < 10 and 1 <= int(typed) <= count:
        return catalog.sessions[int(typed) - 1]
    raise CarrelError(
        "session_not_found",
        f"No Cursor chat has the id or index {quoted(typed)}.",
        f"`carrel cursor sessions` lists the {count} that there are.",
        for_programs=True,
    )


def deleted(chat: Chat, hint: str) -> CarrelError:
    return CarrelError("session_not_found", f"The chat {chat.id} was deleted in Cursor.", hint)


def find_workspaces(catalog: Catalog, typed: str) -> list[StoredWorkspace]:
    """The workspace with that id, or all those of that folder: one folder can have several."""
    if typed in catalog.workspaces:
        return [catalog.workspaces[typed]]
    known = list(catalog.workspaces.values())
    meant = spellings(typed) if typed.strip() and "\0" not in typed and as_text(typed) == typed else []
    for place in meant:
        if found := [workspace for workspace in known if workspace.place == place]:
            return found
    # A remote folder is listed by its path, so its path finds it, unless several hosts have that path.
    remote = [
        w for w in known if meant and w.place and w.place.scheme != "file" and w.place.parts == meant[0].parts
    ]
    uris = sorted({w.place.uri for w in remote if w.place})
    if len({workspace.place for workspace in remote}) == 1 and not is_uri(typed):
        return remote
    hint = (
        "Open the folder in Cursor once, then quit Cursor. `carrel cursor workspaces` lists the known ones."
    )
    if uris:
        hint = f"Name it by its URI: {', '.join(uris)}"
    elif meant and (near := _near(known, meant[0].parts)):
        hint += f" Did you mean {quoted(near)}?"
    raise CarrelError(
        "workspace_not_found", f"Cursor has no workspace for {quoted(typed)}.", hint, for_programs=True
    )


def _near(known: Sequence[StoredWorkspace], parts: tuple[str, ...]) -> str | None:
    name = "".join(parts[-1:]).casefold()
    return next((w.path for w in known if w.place and "".join(w.place.parts[-1:]).casefold() == name), None)


def chats_in(catalog: Catalog, workspaces: Sequence[StoredWorkspace]) -> list[Chat]:
    ids = {workspace.id for workspace in workspaces}
    return [chat for chat in catalog.sessions if any(home.id in ids for home in chat.homes)]


def seen_from(chat: Chat, workspaces: Sequence[StoredWorkspace]) -> Chat:
    """Where several workspaces list the chat, make one of these its `workspace`."""
    chat.homes.sort(key=lambda home: all(home.id != workspace.id for workspace in workspaces))
    return chat


def all_chats_in(catalog: Catalog, typed: str) -> list[Chat]:
    """The chats of a workspace that must have some."""
    workspaces = find_workspaces(catalog, typed)
    if chats := chats_in(catalog, workspaces):
        return [seen_from(chat, workspaces) for chat in chats]
    for workspace in workspaces:
        if fault := catalog.faults.get(workspace.id):
            raise fault
    hint = "`carrel cursor workspaces` shows how many each has."
    raise CarrelError(
        "no_sessions", f"The Cursor workspace {quoted(typed)} has no chats.", hint, for_programs=True
    )


def require_one(sessions: Sequence[Session], workspace: str | None) -> None:
    if isinstance(sessions, str) or bool(sessions) == (workspace is not None):
        detail = "Name either a list of chats or one workspace."
        raise CarrelError(
            "invalid_argument", detail, "A chat is named by its id or index, a workspace by its path."
        )
