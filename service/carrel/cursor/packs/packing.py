"""Making a pack: choosing its chats and writing its file. `packer.py` gathers each chat.

Cursor's files are only read, so this works while Cursor runs.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from carrel import durable
from carrel.cursor.catalog import Catalog
from carrel.cursor.catalog_builder import open_catalog
from carrel.cursor.chats import Chat
from carrel.cursor.lookup import IdOrIndex, find_chat, find_chats_of_workspace
from carrel.cursor.packs import pack_file
from carrel.cursor.packs.pack_file import Pack
from carrel.cursor.packs.packer import Packer
from carrel.cursor.results import PackReport
from carrel.cursor.storage.database import ScratchDb
from carrel.cursor.storage.store import CursorStore
from carrel.errors import CarrelError, quoted


def pack(
    store: CursorStore,
    out: str | Path,
    *,
    sessions: Sequence[IdOrIndex] = (),
    workspace: str | None = None,
    everything: bool = False,
    data_dir: Path | None = None,
) -> PackReport:
    """Write the given chats, those of a `workspace` or `everything` into the file `out`, for `unpack`.

    A chat that cannot go does not stop the rest. If none can, this raises. An earlier pack at `out` is replaced.
    """
    file = Path(out).expanduser()
    try:
        _require_replaceable(file)
        with (
            gather(store, sessions, workspace, everything, data_dir) as (content, report),
            durable.drafting(file.with_name(f"{file.name}.partial")) as draft,
        ):
            with draft.open("wb") as opened:
                opened.writelines(pack_file.pack_bytes(content))
            durable.publish(draft, file)
    except OSError as error:
        detail = f"The pack {quoted(file.name)} cannot be written: {error.strerror}."
        hint = "Name a file in a folder that exists, and check the free space and the permissions."
        raise CarrelError("invalid_argument", detail, hint) from error
    return report


def _require_replaceable(file: Path) -> None:
    if not file.exists():
        return
    if file.is_file() and (file.stat().st_size == 0 or pack_file.is_pack(file)):
        return
    raise CarrelError("already_exists", f"{quoted(file.name)} exists, and is no pack.", "Name another file.")


@contextmanager
def gather(
    store: CursorStore,
    sessions: Sequence[IdOrIndex],
    workspace: str | None,
    everything: bool,
    data_dir: Path | None,
) -> Iterator[tuple[Pack, PackReport]]:
    """The content of a pack of these chats, and what became of each."""
    if isinstance(sessions, str) or [bool(sessions), workspace is not None, everything].count(True) != 1:
        detail = "Name a list of chats, or one workspace, or ask for all chats."
        raise CarrelError("invalid_argument", detail, "Give exactly one of the three.")
    with closing(ScratchDb()) as database:
        content = Pack(database)
        with open_catalog(store) as catalog:
            chats = _select(catalog, sessions, workspace)
            results = Packer(catalog, content, data_dir).add_all(chats)
            if error := catalog.global_db.incomplete_read():
                raise error
            content.problems += [problem for problem in catalog.problems() if problem not in content.problems]
        yield content, {"results": results, "problems": content.problems}


def _select(catalog: Catalog, sessions: Sequence[IdOrIndex], workspace: str | None) -> list[Chat]:
    if sessions:
        return list(dict.fromkeys(find_chat(catalog, session) for session in sessions))
    if workspace is not None:
        return find_chats_of_workspace(catalog, workspace)
    if not catalog.sessions:
        raise CarrelError("no_sessions", "Cursor has no chats here.", "Check which User folder is named.")
    return catalog.sessions
