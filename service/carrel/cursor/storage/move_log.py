"""The move log, `carrel-moves.json` in the `User` folder: the folders that moved and copied chats have been in.

Cursor files its local history under each file's path, so a chat's artifacts stay where the chat was, and this log
is how they are found. It lies with the store and not in a journal, because it must outlast the journal and serve
any data directory.
"""

import json
from typing import NamedTuple

from carrel import durable
from carrel.cursor.json_values import as_object, parse_json
from carrel.cursor.problems import unreadable
from carrel.cursor.storage.store import CursorStore
from carrel.errors import CarrelError

_FILE_NAME = "carrel-moves.json"
_FORMAT = 1


class Stay(NamedTuple):
    """A chat's time in a folder that it has left."""

    folder: str  # a URI; empty for a window without a folder
    last_active: int  # when it was last used there, in milliseconds
    left: int  # when it left, in milliseconds
    snapshots: int  # how many it had there when it left
    untraced: str = ""  # the id of the migration that took it away, if its journal does not tell the folder


StaysByChat = dict[str, list[Stay]]  # by the chat's id, oldest first


def load(store: CursorStore) -> StaysByChat:
    """Read the log, which is empty if there is no file. Raises `broken_row` if the file is damaged."""
    try:
        document = as_object(parse_json((store.root / _FILE_NAME).read_bytes()))
        if document.get("format") != _FORMAT:
            raise ValueError(document.get("format"))
        return {chat_id: list(map(_parse_stay, stays)) for chat_id, stays in document["chats"].items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        detail = (
            f"{_FILE_NAME} in Cursor's User folder cannot be read, so moved chats may lack their artifacts."
        )
        hint = "Check its permissions, or upgrade Carrel if a newer one wrote it. If it is damaged, move it away."
        raise unreadable(detail, hint) from error


def save(store: CursorStore, stays_by_chat: StaysByChat) -> None:
    """Replace the log atomically. With nothing in it, the file is removed."""
    file = store.root / _FILE_NAME
    chats = {chat_id: [stay._asdict() for stay in stays] for chat_id, stays in stays_by_chat.items()}
    try:
        if not chats:
            file.unlink(missing_ok=True)
            return
        with durable.drafting(file.with_name(f"{_FILE_NAME}.partial"), 0o666) as draft:
            draft.write_text(json.dumps({"format": _FORMAT, "chats": chats}))
            durable.publish(draft, file)
    except OSError as error:
        detail = f"{_FILE_NAME} cannot be written in Cursor's User folder: {error.strerror}."
        hint = "Check the free space and the permissions, and run the command again."
        raise CarrelError("migration_failed", detail, hint) from error


def _parse_stay(fields: dict[str, str | int]) -> Stay:
    return Stay(
        folder=str(fields["folder"]),
        last_active=int(fields["last_active"]),
        left=int(fields["left"]),
        snapshots=int(fields["snapshots"]),
        untraced=str(fields["untraced"]),
    )
