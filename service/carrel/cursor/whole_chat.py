"""Reading one whole chat, with its messages, subagents, artifacts and images. Export and import build on this."""

import base64
from collections.abc import Iterator
from pathlib import Path

from carrel.cursor.artifacts import ArtifactFinder
from carrel.cursor.catalog import Catalog
from carrel.cursor.catalog_builder import open_catalog
from carrel.cursor.chat_checks import unknown_row_problems
from carrel.cursor.chats import Chat
from carrel.cursor.json_values import format_time
from carrel.cursor.lookup import IdOrIndex, deleted_chat_error, find_chat
from carrel.cursor.problems import ReportProblem, problem_from, unreadable
from carrel.cursor.results import CursorChat, CursorMessage, CursorProblem, Image, Subagent
from carrel.cursor.storage.store import CursorStore, has_agent_host_database
from carrel.errors import CarrelError


def read_session(
    store: CursorStore, session: IdOrIndex, *, artifacts: bool = True, data_dir: Path | None = None
) -> CursorChat:
    """One chat, by id or index, with its messages, its subagents, and its artifacts and images."""
    with open_catalog(store) as catalog:
        finder = ArtifactFinder(catalog, data_dir) if artifacts else None
        chat = read_whole_chat(catalog, find_chat(catalog, session), finder)
        chat["problems"] += [problem for problem in catalog.problems() if problem not in chat["problems"]]
        return chat


def read_whole_chat(catalog: Catalog, chat: Chat, finder: ArtifactFinder | None = None) -> CursorChat:
    """The chat, with its own problems. Its `artifacts` and `images` are filled in only if a `finder` is given."""
    problems: list[CursorProblem] = []

    def report(error: CarrelError) -> None:
        problem = problem_from(error)
        if problem not in problems:
            problems.append(problem)

    if chat.is_deleted:
        report(deleted_chat_error(chat.id, "This is what its transcript holds."))
    family = catalog.family(chat)
    subagents: list[Subagent] = [
        {"id": member.id, "name": member.name, "messages": _read_messages(catalog, member, report)}
        for member in family
        if member is not chat
    ]
    whole: CursorChat = {
        "id": chat.id,
        "name": chat.name,
        "workspace": chat.workspace_path,
        "created_at": format_time(chat.created_ms),
        "updated_at": format_time(chat.updated_ms),
        "messages": _read_messages(catalog, chat, report),
        "subagents": subagents,
        "artifacts": [],
        "images": [],
        "problems": problems,
    }
    problems += unknown_row_problems(catalog, family)
    if has_agent_host_database(catalog.store, chat.id):
        detail = f"Cursor's agent host has a database for the chat {chat.id}, which Carrel does not read."
        report(CarrelError("unsupported_layout", detail, "Any messages that are only there are missing."))
    if finder:
        snapshots = finder.snapshots(chat, whole["messages"], report)
        whole["artifacts"] = [snapshot.as_artifact() for snapshot in snapshots]
        whole["images"] = [
            Image(name=name, content=base64.b64encode(content).decode())
            for name, content in read_pasted_images(catalog, whole, report)
        ]
    return whole


def _read_messages(catalog: Catalog, chat: Chat, report: ReportProblem) -> list[CursorMessage]:
    messages = []
    for message in catalog.content.messages(chat, report):
        if "images" in message["metadata"]:
            _name_image_files(catalog, message, report)
        messages.append(message)
    return messages


def _name_image_files(catalog: Catalog, message: CursorMessage, report: ReportProblem) -> None:
    """Replace the references in a message's `image_files` by the names of the files that are there."""
    metadata = message["metadata"]
    file_names = []
    for reference in metadata.pop("image_files", ()):
        if files := catalog.images.find(reference):
            file_names.append(files[0].name)
    if file_names:
        metadata["image_files"] = file_names
    if len(file_names) < metadata["images"]:
        report(unreadable(f"An image of the message {message['id']} is not among Cursor's image files."))


def read_pasted_images(
    catalog: Catalog, chat: CursorChat, report: ReportProblem
) -> Iterator[tuple[str, bytes]]:
    """The file name and the content of each image in the chat and its subagents."""
    messages = list(chat["messages"])
    for subagent in chat["subagents"]:
        messages += subagent["messages"]
    names = [name for message in messages for name in message["metadata"].get("image_files", ())]
    for name in dict.fromkeys(names):
        try:
            yield name, catalog.images.path_of(name).read_bytes()
        except OSError as error:
            report(unreadable(f"The image {name} cannot be read: {error.strerror}."))
