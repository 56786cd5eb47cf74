"""Chats written out as Markdown or JSON, one at a time, so that any number fit in memory."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

from carrel import durable
from carrel.cursor.artifacts import Artifacts
from carrel.cursor.browse import pasted_images, read_chat
from carrel.cursor.catalog import Catalog, reading
from carrel.cursor.lookup import Session, find_chat
from carrel.cursor.markdown import page
from carrel.cursor.results import CursorChat, CursorProblem, Listing
from carrel.cursor.storage.store import CursorStore
from carrel.errors import CarrelError

Format = Literal["md", "json"]

_PORTABLE = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,79}")


class Exported(TypedDict):
    id: str
    path: str


def file_stem(chat_id: str) -> str:
    """A name from the id alone, which no other id shares, even on a filesystem that ignores case."""
    if _PORTABLE.fullmatch(chat_id):
        return chat_id
    readable = re.sub(r"[^A-Za-z0-9_-]+", "-", chat_id).strip("-")[:60]
    return f"{readable or 'chat'}~{hashlib.sha256(chat_id.encode()).hexdigest()[:12]}"


def export(
    store: CursorStore,
    out: str | Path,
    sessions: Sequence[Session] | None = None,
    *,
    format: Format = "md",
    data_dir: Path | None = None,
) -> Listing[Exported]:
    """Write each chat, or with None all of them, to `<out>/<id>.<format>`. Markdown has its images beside it."""
    items: list[Exported] = []
    problems: list[CursorProblem] = []
    with reading(store) as catalog:
        chats = _chats(catalog, sessions, format, problems, data_dir)
        Path(out).mkdir(parents=True, exist_ok=True)
        for chat in chats:
            stem = file_stem(chat["id"])
            file, folder = Path(out, f"{stem}.{format}"), f"{stem}.images"
            for name, content in pasted_images(catalog, chat, catalog.report) if format == "md" else ():
                Path(out, folder).mkdir(exist_ok=True)
                _save(Path(out, folder, name), content)
            _save(file, _render(chat, format, folder).encode())
            items.append({"id": chat["id"], "path": str(file)})
    return {"items": items, "problems": problems}


def _save(file: Path, content: bytes) -> None:
    with durable.drafting(file.with_name(f".{file.name}.{os.getpid()}"), 0o666) as draft:
        draft.write_bytes(content)
        draft.replace(file)  # with no sync: an export can be made again


def export_text(
    store: CursorStore,
    write: Callable[[str], object],
    sessions: Sequence[Session] | None,
    format: Format,
    data_dir: Path | None = None,
) -> list[CursorProblem]:
    """The chats as one text. In JSON, one chat that was named alone is an object, and more are `items`."""
    problems: list[CursorProblem] = []
    wrapped = format == "json" and (sessions is None or len(sessions) != 1)
    with reading(store) as catalog:
        chats = _chats(catalog, sessions, format, problems, data_dir)
        write('{"items": [\n' if wrapped else "")
        for position, chat in enumerate(chats):
            write(("," if wrapped else "\n---\n\n") * bool(position) + _render(chat, format))
        write("]}\n" if wrapped else "")
    return problems


def _chats(
    catalog: Catalog,
    sessions: Sequence[Session] | None,
    format: Format,
    problems: list[CursorProblem],
    data_dir: Path | None,
) -> Iterator[CursorChat]:
    """Every name is checked before the first chat is read."""
    if format not in ("md", "json") or isinstance(sessions, str):
        raise CarrelError(
            "invalid_argument", "An export takes a list of chats and a format.", "Use md or json."
        )
    chosen = catalog.sessions if sessions is None else [find_chat(catalog, session) for session in sessions]
    artifacts = Artifacts(catalog, data_dir) if format == "json" else None

    def read() -> Iterator[CursorChat]:
        for chat in dict.fromkeys(chosen):
            found = read_chat(catalog, chat, artifacts)
            problems.extend(found["problems"])
            yield found
        problems.extend([found for found in catalog.problems() if found not in problems])

    return read()


def _render(chat: CursorChat, format: Format, images_at: str | None = None) -> str:
    return page(chat, images_at) if format == "md" else json.dumps(chat, ensure_ascii=False, indent=2) + "\n"
