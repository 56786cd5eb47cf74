"""Reading the fields that the forms for tokens share: how long one lasts, and the folders that it is for."""

import re
from contextlib import suppress

from carrel.errors import CarrelError
from carrel.jail import Jail
from carrel.web.page_visit import Fields
from carrel.workspaces.access import Workspace

_DAY = 86_400
_MOST_PIECES = 100
LIFETIMES = {"1 day": _DAY, "30 days": 30 * _DAY, "1 year": 365 * _DAY, "Never": None}


def chosen_lifetime(form: Fields) -> int | None:
    """In seconds, or None for a token that never expires."""
    lifetime = form.get("expires", "Never")
    if lifetime not in LIFETIMES:
        raise CarrelError("invalid_argument", "That is not one of the lifetimes.", "Choose from the list.")
    return LIFETIMES[lifetime]


def typed_folders(workspace: Workspace, text: str) -> list[str]:
    """The folders in a list such as `drafts, Notes`. A comma in the name of an existing folder parts nothing."""
    pieces = re.findall("[^,;]+[,;]*", text)
    if len(pieces) > _MOST_PIECES:
        raise CarrelError("too_large", f"That is more than {_MOST_PIECES} folders.", "Name fewer.")
    folders = []
    with workspace.open() as jail:
        while pieces:
            lengths = range(len(pieces), 1, -1)
            length = next((each for each in lengths if _exists(jail, _joined(pieces[:each]))), 1)
            folders.append(_joined(pieces[:length]))
            del pieces[:length]
    folders = [folder for folder in folders if folder]
    if text and not folders:  # none at all would mean everywhere
        raise CarrelError("invalid_argument", "That names no folder.", "Type a name, or empty the field.")
    return folders


def _joined(pieces: list[str]) -> str:
    return "".join(pieces).strip(" ,;")


def _exists(jail: Jail, path: str) -> bool:
    """Whether the path exists as far as its last comma. What comes below that may be new."""
    last_comma = max(path.rfind(","), path.rfind(";"))
    end = path.find("/", last_comma)
    with suppress(CarrelError), jail.locate(path if end < 0 else path[:end]) as location:
        return location.kind is not None
    return False
