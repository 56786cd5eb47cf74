"""The folders that moved and copied chats have been in, noted in `carrel-moves.json` in the `User` folder.

Cursor files its local history under each file's path, so a chat's artifacts stay where the chat was. The
notes lie with the store and not in a journal: they must outlast it, and serve any data directory.
"""

import json
from typing import NamedTuple

from carrel import durable
from carrel.cursor.json_values import as_object, parse
from carrel.cursor.storage.records import broken
from carrel.cursor.storage.store import CursorStore
from carrel.errors import CarrelError

FILE = "carrel-moves.json"
_FORMAT = 1


class Stay(NamedTuple):
    """A chat's time in a folder that it has left."""

    folder: str  # a URI; empty for a window without a folder
    last_active: int
    left: int
    snapshots: int  # how many it had there when it left
    untraced: str = ""  # the id of the migration that took it away, if its journal does not tell the folder


Stays = dict[str, list[Stay]]  # by the chat's id, oldest first


def load(store: CursorStore) -> Stays:
    try:
        document = as_object(parse((store.root / FILE).read_bytes()))
        if document.get("format") != _FORMAT:
            raise ValueError(document.get("format"))
        return {chat_id: list(map(_stay, noted)) for chat_id, noted in document["chats"].items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        detail = f"{FILE} in Cursor's User folder cannot be read, so moved chats may lack their artifacts."
        hint = "Check its permissions, or upgrade Carrel if a newer one wrote it. If it is damaged, move it away."
        raise broken(detail, hint) from error


def save(store: CursorStore, stays: Stays) -> None:
    file = store.root / FILE
    chats = {chat_id: [stay._asdict() for stay in noted] for chat_id, noted in stays.items()}
    try:
        if not chats:
            file.unlink(missing_ok=True)
            return
        with durable.drafting(file.with_name(f"{FILE}.partial"), 0o666) as draft:
            draft.write_text(json.dumps({"format": _FORMAT, "chats": chats}))
            durable.publish(draft, file)
    except OSError as error:
        detail = f"{FILE} cannot be written in Cursor's User folder: {error.strerror}."
        hint = "Check the free space and the permissions, and run the command again."
        raise CarrelError("migration_failed", detail, hint) from error


def _stay(fields: dict[str, str | int]) -> Stay:
    return Stay(
        folder=str(fields["folder"]),
        last_active=int(fields["last_active"]),
        left=int(fields["left"]),
        snapshots=int(fields["snapshots"]),
        untraced=str(fields["untraced"]),
    )
