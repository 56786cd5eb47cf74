"""Exporting chats as Markdown or JSON, into a folder or as one text.

Chats are read and written one at a time, so that any number fit in memory.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

from carrel import durable
from carrel.cursor.artifacts import ArtifactFinder
from carrel.cursor.catalog import Catalog
from carrel.cursor.catalog_builder import open_catalog
from carrel.cursor.chats import Chat
from carrel.cursor.lookup import IdOrIndex, find_chat
from carrel.cursor.markdown import to_markdown
from carrel.cursor.results import CursorChat, CursorProblem, Listing
from carrel.cursor.storage.store import CursorStore
from carrel.cursor.whole_chat import read_pasted_images, read_whole_chat
from carrel.errors import CarrelError

ExportFormat = Literal["md", "json"]

# A name that every filesystem takes as it is. Windows reserves those in the first group.
_PORTABLE_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,79}")
_MOST_READABLE_CHARS = 60
_DIGEST_CHARS = 12


class ExportedFile(TypedDict):
    id: str
    path: str


def export(
    store: CursorStore,
    out: str | Path,
    sessions: Sequence[IdOrIndex] | None = None,
    *,
    format: ExportFormat = "md",
    data_dir: Path | None = None,
) -> Listing[ExportedFile]:
    """Write each chat, or with None all of them, to `<out>/<id>.<format>`. Markdown has its images beside it."""
    items: list[ExportedFile] = []
    problems: list[CursorProblem] = []
    with open_catalog(store) as catalog:
        chosen = _choose_chats(catalog, sessions, format)
        Path(out).mkdir(parents=True, exist_ok=True)
        for chat in _read_chats(catalog, chosen, format, data_dir, problems):
            stem = file_stem(chat["id"])
            image_folder = f"{stem}.images"
            if format == "md":
                for name, content in read_pasted_images(catalog, chat, catalog.report):
                    Path(out, image_folder).mkdir(exist_ok=True)
                    _save(Path(out, image_folder, name), content)
            file = Path(out, f"{stem}.{format}")
            _save(file, _render(chat, format, image_folder).encode())
            items.append({"id": chat["id"], "path": str(file)})
    return {"items": items, "problems": problems}


def export_text(
    store: CursorStore,
    write: Callable[[str], object],
    sessions: Sequence[IdOrIndex] | None,
    format: ExportFormat,
    data_dir: Path | None = None,
) -> list[CursorProblem]:
    """Pass the chats to `write` as one text, and return the problems.

    In JSON, one chat that was named alone is an object, and any other number are `{"items": […]}`.
    """
    problems: list[CursorProblem] = []
    is_json_list = format == "json" and (sessions is None or len(sessions) != 1)
    separator = "," if is_json_list else "\n---\n\n"
    with open_catalog(store) as catalog:
        chosen = _choose_chats(catalog, sessions, format)
        if is_json_list:
            write('{"items": [\n')
        for position, chat in enumerate(_read_chats(catalog, chosen, format, data_dir, problems)):
            if position > 0:
                write(separator)
            write(_render(chat, format))
        if is_json_list:
            write("]}\n")
    return problems


def file_stem(chat_id: str) -> str:
    """A file name made from an id. No other id gives the same, even on a filesystem that ignores case."""
    if _PORTABLE_NAME.fullmatch(chat_id):
        return chat_id
    readable = re.sub(r"[^A-Za-z0-9_-]+", "-", chat_id).strip("-")[:_MOST_READABLE_CHARS]
    digest = hashlib.sha256(chat_id.encode()).hexdigest()[:_DIGEST_CHARS]
    return f"{readable or 'chat'}~{digest}"


def _choose_chats(catalog: Catalog, sessions: Sequence[IdOrIndex] | None, format: ExportFormat) -> list[Chat]:
    """The chats to export, each once. This checks every argument before anything is written."""
    if format not in ("md", "json") or isinstance(sessions, str):
        detail = "An export takes a list of chats and a format."
        raise CarrelError("invalid_argument", detail, "Use md or json.")
    if sessions is None:
        return catalog.sessions
    return list(dict.fromkeys(find_chat(catalog, session) for session in sessions))


def _read_chats(
    catalog: Catalog,
    chats: list[Chat],
    format: ExportFormat,
    data_dir: Path | None,
    problems: list[CursorProblem],
) -> Iterator[CursorChat]:
    """Read the chats one at a time. Their problems, and at the end the store's, are added to `problems`."""
    finder = ArtifactFinder(catalog, data_dir) if format == "json" else None
    for chat in chats:
        whole = read_whole_chat(catalog, chat, finder)
        problems += whole["problems"]
        yield whole
    problems += [problem for problem in catalog.problems() if problem not in problems]


def _render(chat: CursorChat, format: ExportFormat, image_folder: str | None = None) -> str:
    if format == "md":
        return to_markdown(chat, image_folder)
    return json.dumps(chat, ensure_ascii=False, indent=2) + "\n"


def _save(file: Path, content: bytes) -> None:
    with durable.drafting(file.with_name(f".{file.name}.{os.getpid()}"), 0o666) as draft:
        draft.write_bytes(content)
        draft.replace(file)  # with no sync: an export can be made again
