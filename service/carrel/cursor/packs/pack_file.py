"""A pack in memory (`Pack`) and as a file (`pack_bytes`, `read_pack`).

The file is a container (`carrel.container`) with these members:

    chats/<n>.json       a chat and its subagents, as `PackedChat`
    rows/<n>.json        some rows of Cursor's content table, each as [key, value]. A BLOB is [base64]
    images/<name>        a pasted image
    history/<SHA-256>    a snapshot from the local history
    problems.json        what was left out

Nothing in a file is trusted. No name in it is used as a path without a check here, and `plan.py` takes only those
rows that belong to its chats.
"""

import base64
import hashlib
import json
import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from carrel.container import ContainerReader, Kind, Member, bytes_member, container_bytes, json_member
from carrel.container.reader import Source
from carrel.cursor.json_values import Object, as_id, as_ms, as_text
from carrel.cursor.layouts.chat_tabs import CarriedTab
from carrel.cursor.results import CursorProblem
from carrel.cursor.storage.database import CONTENT, ITEMS, ScratchDb
from carrel.cursor.storage.images import is_image_name
from carrel.cursor.storage.workspaces import StoredWorkspace, parse_identifier
from carrel.errors import CarrelError, quoted

PACK = Kind("pack", format=1)
IMAGES = "images/"
HISTORY = "history/"
MOST_ITEM_BYTES = 64 << 20  # of one row or file

_MOST_JSON_BYTES = 8 * MOST_ITEM_BYTES  # JSON may spell a byte with six
_BATCH_BYTES = 4 << 20
_MOST_ID_CHARS = 256
_PROBLEMS = "problems.json"


class PackedMember(NamedTuple):
    """A chat or one of its subagents."""

    id: str
    header: Object | None  # None for a subagent that no list names


class PackedSnapshot(NamedTuple):
    path: str  # of the project's file, relative to the workspace
    saved_ms: int
    member: str  # the name under which the pack has its content


class PackedChat(NamedTuple):
    name: str
    workspace: StoredWorkspace | None
    members: list[PackedMember]  # the chat, and then its subagents
    tab: CarriedTab | None  # set for a chat of the oldest panel, which has no rows
    images: list[str]  # their file names
    snapshots: list[PackedSnapshot]

    @property
    def id(self) -> str:
        return self.members[0].id

    @property
    def header(self) -> Object:
        return self.members[0].header or {}


@dataclass
class Pack:
    """A pack's content. What is large lies in `database`: rows in the content table, and files in the other."""

    database: ScratchDb
    chats: list[PackedChat] = field(default_factory=list)
    problems: list[CursorProblem] = field(default_factory=list)
    digest: str = ""  # of the file that it was read from

    def add_file(self, member: str, content: bytes) -> None:
        self.database.add(ITEMS, member, content)

    def file(self, member: str) -> bytes:
        content = self.database.raw(member)
        if content is None:
            raise PACK.damaged(f"it lacks {quoted(member)}")
        return content


def is_packable_id(chat_id: str) -> bool:
    """Whether an id can own rows. With a colon in it, its keys could be those of another chat."""
    return bool(as_id(chat_id)) and ":" not in chat_id and len(chat_id) <= _MOST_ID_CHARS


def is_relative_path(path: str) -> bool:
    """Whether a path stays in the folder that it is joined to, on every system."""
    return as_text(path) == path and {"", ".", ".."}.isdisjoint(re.split(r"[/\\]", path))


def is_pack(file: Path) -> bool:
    """Whether a file starts as a pack does."""
    with file.open("rb") as opened, suppress(CarrelError):
        ContainerReader(opened, PACK)
        return True
    return False


def pack_bytes(pack: Pack) -> Generator[bytes, None, None]:
    return container_bytes(PACK, _members(pack))


def _members(pack: Pack) -> Iterator[Member]:
    for number, chat in enumerate(pack.chats):
        yield json_member(f"chats/{number}.json", _describe(chat))
    for number, batch in enumerate(_row_batches(pack.database)):
        yield bytes_member(f"rows/{number}.json", json.dumps(batch).encode())
    for row in pack.database.all_rows(ITEMS):
        yield bytes_member(row["key"], row["value"])
    yield json_member(_PROBLEMS, pack.problems)


def _describe(chat: PackedChat) -> Object:
    return {
        "name": chat.name,
        "workspace": chat.workspace.identifier() if chat.workspace else None,
        "members": [member._asdict() for member in chat.members],
        "tab": chat.tab._asdict() if chat.tab else None,
        "images": chat.images,
        "snapshots": [snapshot._asdict() for snapshot in chat.snapshots],
    }


def _row_batches(database: ScratchDb) -> Iterator[list[Any]]:
    batch: list[Any] = []
    size = 0
    for row in database.all_rows(CONTENT):
        value = row["value"]
        size += len(row["key"])
        if isinstance(value, str | bytes):
            size += len(value)
        if isinstance(value, bytes):
            value = [base64.b64encode(value).decode()]
        batch.append([row["key"], value])
        if size >= _BATCH_BYTES:
            yield batch
            batch = []
            size = 0
    yield batch


class _HashedSource:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.hash = hashlib.sha256()

    def read(self, size: int, /) -> bytes:
        data = self._source.read(size)
        self.hash.update(data)
        return data


@contextmanager
def read_pack(source: Source) -> Iterator[Pack]:
    """Read and check a whole pack. Raises `invalid_argument` if it is cut off, altered or too new."""
    hashed = _HashedSource(source)
    reader = ContainerReader(hashed, PACK)
    with closing(ScratchDb()) as database:
        pack = Pack(database)
        with database.all_or_nothing():
            for member in reader:
                try:
                    _read_member(reader, member, pack)
                except (ValueError, OverflowError) as error:
                    raise PACK.damaged(f"{quoted(member.name)} is not as Carrel writes it") from error
        if not pack.chats:
            raise PACK.damaged("it has no chats")
        pack.digest = hashed.hash.hexdigest()
        yield pack


def _read_member(reader: ContainerReader, member: Member, pack: Pack) -> None:
    if member.name.startswith((IMAGES, HISTORY)):
        pack.add_file(member.name, reader.read_bytes(member, MOST_ITEM_BYTES))
        return
    match reader.read_json(member, _MOST_JSON_BYTES):
        case dict(chat) if member.name.startswith("chats/"):
            pack.chats.append(_parse_chat(chat))
        case list(rows) if member.name.startswith("rows/"):
            for row in rows:
                pack.database.add(CONTENT, *_parse_row(row))
        case list(problems) if member.name == _PROBLEMS:
            pack.problems += map(_parse_problem, problems)
        case _:
            raise ValueError("unknown member")


def _parse_row(row: object) -> tuple[str, Any]:
    match row:
        case [str(key), [str(encoded)]]:
            return key, base64.b64decode(encoded, validate=True)
        case [str(key), None | str() | int() | float() as value]:
            return key, value
    raise ValueError("not a row")


def _parse_problem(problem: object) -> CursorProblem:
    match problem:
        case {"code": str(code), "detail": str(detail), "hint": str(hint)}:
            return {
                "code": as_text(code),
                "detail": f"When it was packed: {as_text(detail)}",
                "hint": as_text(hint),
            }
    raise ValueError("not a problem")


def _parse_chat(chat: Object) -> PackedChat:
    match chat:
        case {"members": [{"header": dict()}, *_], "images": list(images), "snapshots": list(snapshots)}:
            members = list(map(_parse_member, chat["members"]))
            if len({member.id for member in members}) < len(members):
                raise ValueError("an id occurs twice")
            if not all(is_image_name(as_text(name)) for name in images):
                raise ValueError("not an image's name")
            return PackedChat(
                name=as_text(chat.get("name")),
                workspace=parse_identifier(chat.get("workspace")),
                members=members,
                tab=CarriedTab.parse(chat["tab"], members[0].id) if chat.get("tab") else None,
                images=images,
                snapshots=list(map(_parse_snapshot, snapshots)),
            )
    raise ValueError("not a chat")


def _parse_member(member: object) -> PackedMember:
    match member:
        case {"id": str(chat_id), "header": None | dict() as header} if is_packable_id(chat_id):
            return PackedMember(chat_id, header)
    raise ValueError("not a chat's id and header")


def _parse_snapshot(snapshot: object) -> PackedSnapshot:
    match snapshot:
        case {"path": str(path), "saved_ms": int(saved_ms), "member": str(member)}:
            if is_relative_path(path) and as_ms(saved_ms) and as_id(member):
                return PackedSnapshot(path, saved_ms, member)
    raise ValueError("not a snapshot")
