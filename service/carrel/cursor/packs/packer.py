"""Putting chats into a pack: all that each needs to be continued, and nothing else. What it lacks is recorded."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from carrel.cursor.artifacts import ArtifactFinder
from carrel.cursor.catalog import Catalog
from carrel.cursor.chat_checks import report_unknown_rows
from carrel.cursor.chats import Chat
from carrel.cursor.layouts import chat_tabs
from carrel.cursor.lookup import deleted_chat_error
from carrel.cursor.packs import pack_file
from carrel.cursor.packs.left_behind import files_left_behind, files_named_in, not_packed
from carrel.cursor.packs.pack_file import MOST_ITEM_BYTES, Pack, PackedChat, PackedMember, PackedSnapshot
from carrel.cursor.packs.secret_files import is_named_like_secrets
from carrel.cursor.packs.sign_in_tokens import SignInTokens
from carrel.cursor.problems import ignore_problem, problem_from
from carrel.cursor.results import CursorMessage, CursorProblem, Packed
from carrel.cursor.storage import records
from carrel.cursor.storage.database import CONTENT, StateDb, content_address
from carrel.cursor.storage.images import is_image_name
from carrel.cursor.storage.shared_rows import SharedRowFinder, count_missing_blobs
from carrel.cursor.storage.store import agent_host_chat_ids, has_agent_host_database
from carrel.errors import CarrelError, quoted

_ORDER_KINDS = (records.RECORD, records.ORDER_CHUNK)
_EXPORT_INSTEAD = "Export or import it instead."


class Packer:
    def __init__(self, catalog: Catalog, content: Pack, data_dir: Path | None) -> None:
        self._catalog = catalog
        self._pack = content
        self._artifacts = ArtifactFinder(catalog, data_dir)
        self._tokens = SignInTokens(catalog.global_db)
        self._agent_host_ids = agent_host_chat_ids(catalog.store)
        self._taken: set[Chat] = set()
        self._named_files: set[tuple[str, str]] = set()

    def add_all(self, chats: list[Chat]) -> list[Packed]:
        """Add each chat that can go. A subagent that was named too goes with its parent."""
        errors: dict[Chat, CarrelError] = {}
        for chat in sorted(chats, key=lambda chat: bool(chat.parent_id)):
            try:
                if chat not in self._taken:
                    self._add_family(chat)
            except CarrelError as error:
                if error.code in ("database_locked", "disk_full"):
                    raise
                errors[chat] = error
        if not self._pack.chats:
            raise next(iter(errors.values()))
        for refusal in errors.values():
            self._note_error(refusal)
        packed_ids = {chat.id for chat in self._taken}
        self._pack.problems += files_left_behind(self._catalog, packed_ids, self._named_files)
        return [
            {
                "session_id": chat.id,
                "name": chat.name,
                "workspace": chat.workspace_path,
                "ok": chat not in errors,
                "error": problem_from(errors[chat]) if chat in errors else None,
            }
            for chat in chats
        ]

    def _add_family(self, chat: Chat) -> None:
        self._require_packable(chat)
        subagents = [sub for sub in self._catalog.family(chat)[1:] if sub not in self._taken]
        outside = [sub for sub in subagents if sub.why_immovable or self._is_only_in_transcript(sub)]
        family = [chat, *(sub for sub in subagents if sub not in outside)]
        messages = {member: self._read(member) for member in family}
        packed = PackedChat(
            name=chat.name,
            workspace=chat.workspace,
            members=[_as_member(member, member is chat) for member in family],
            tab=self._tab_of(chat),
            images=[],
            snapshots=[],
        )
        self._require_fit(chat, json.dumps([packed.name, packed.members, packed.tab]).encode())
        with self._pack.database.all_or_nothing():
            if not chat.held_in:
                self._add_rows(chat, family)
            for member in family:
                packed.images.extend(self._add_images(member, messages[member]))
                packed.snapshots.extend(self._add_snapshots(member, messages[member]))
        if outside:
            self._note(f"Subagents of the chat {chat.id} are not in Cursor's database ({len(outside)}).")
        report_unknown_rows(self._catalog, family)
        self._taken.update(family)
        self._pack.chats.append(packed)

    def _require_packable(self, chat: Chat) -> None:
        if chat.is_deleted:
            raise deleted_chat_error(chat.id, "Its transcript can be exported by its id.")
        if chat.why_immovable:
            raise _refusal(chat, chat.why_immovable)
        if parent := self._catalog.parent_of(chat):
            detail = f"Carrel cannot pack the chat {chat.id} alone: it is a subagent."
            raise CarrelError("invalid_argument", detail, f"It travels with its parent, {parent.id}.")
        if not chat.held_in and records.read_record(self._catalog.global_db, chat.id) is None:
            raise _refusal(chat, "Cursor's database has no record of it")
        if self._is_only_in_transcript(chat):
            raise _refusal(chat, "only its transcript has its messages")

    def _is_only_in_transcript(self, chat: Chat) -> bool:
        content = self._catalog.content
        if chat.held_in or chat.id not in content.transcripts:
            return False
        record = content.record(chat.id, ignore_problem)
        return not any(content.conversations.messages(chat.id, record, ignore_problem))

    def _read(self, member: Chat) -> list[CursorMessage]:
        """The outline of a chat or subagent. Raises unless Cursor's database has all of it, in a known form."""
        if not pack_file.is_packable_id(member.stored_id):
            raise _refusal(member, "its id has a form that Carrel does not know")
        if has_agent_host_database(self._catalog.store, member.id):
            raise _refusal(member, "Cursor's agent host has a database for it, which may hold more of it")
        if member.id in self._agent_host_ids:
            self._note(f"Cursor's agent host has a folder for the chat {member.id}, which was not packed.")
        messages = list(map(_outline, self._catalog.content.messages(member, self._note_error)))
        if member.not_understood:
            raise member.not_understood
        return messages

    def _tab_of(self, chat: Chat) -> chat_tabs.CarriedTab | None:
        if chat.held_in is None:
            return None
        with closing(StateDb(self._catalog.store, chat.held_in.workspace_id).open_to_read()) as database:
            return chat_tabs.carried_tab(database, chat.stored_id)

    def _add_rows(self, chat: Chat, family: list[Chat]) -> None:
        database = self._catalog.global_db
        kinds = self._catalog.content.conversations.kinds
        # Cursor may be writing. A message is stored before the order that names it, so the order is read first.
        order_first = [*_ORDER_KINDS, *(kind for kind in kinds if kind not in _ORDER_KINDS)]
        shared = SharedRowFinder(database)
        named_files: set[tuple[str, str]] = set()
        for member in family:
            for own_key in records.own_keys(database, order_first, member.id):
                if records.is_chat_kind(own_key.kind):
                    value = self._add_row(chat, own_key.of(member.id))
                    shared.follow_row(own_key.kind, value)
                    named_files.update(files_named_in(value or b""))
            record = self._catalog.content.record(member.id, self._note_error)
            if missing := count_missing_blobs(database, record or {}):
                self._note(f"Cursor had lost parts of the agent's state of the chat {member.id} ({missing}).")
        for key in shared.found:
            self._add_row(chat, key)
        self._named_files |= named_files
        if shared.unreadable_count:
            detail = (
                f"Parts of the agent's state of the chat {chat.id} seem encrypted ({shared.unreadable_count}). "
                "They were packed, but any part that only they name was not."
            )
            self._record(not_packed(detail, "Try to continue this chat before you give up the old machine."))

    def _add_row(self, chat: Chat, key: str) -> bytes | None:
        """Copy a row into the pack, and return its value."""
        row = self._catalog.global_db.row(content_address(key))
        if row is None:
            return None
        self._pack.database.add(CONTENT, key, row["value"])
        value = self._pack.database.raw(key, CONTENT)
        self._require_fit(chat, key.encode(errors="replace") + (value or b""))
        return value

    def _add_images(self, member: Chat, messages: list[CursorMessage]) -> Iterator[str]:
        references = [name for message in messages for name in message["metadata"].get("image_files", ())]
        for reference in dict.fromkeys(references):
            files = [file for file in self._catalog.images.find(reference) if is_image_name(file.name)]
            if not files:
                self._note(f"An image of the chat {member.id} was no longer among Cursor's image files.")
            for file in files:
                try:
                    content = file.read_bytes()
                except OSError as error:
                    self._note(f"The image {file.name} could not be read: {error.strerror}.")
                    continue
                if self._add_file(pack_file.IMAGES + file.name, content, f"The image {file.name}"):
                    yield file.name

    def _add_snapshots(self, member: Chat, messages: list[CursorMessage]) -> Iterator[PackedSnapshot]:
        for snapshot in self._artifacts.snapshots(member, messages, self._note_error):
            name = pack_file.HISTORY + hashlib.sha256(snapshot.content).hexdigest()
            what = f"A snapshot of {quoted(snapshot.path)}"
            if not pack_file.is_relative_path(snapshot.path):
                self._note(f"{what} was left out: on Windows its name would lead out of the folder.")
            elif is_named_like_secrets(snapshot.path):
                self._note(f"{what} was left out: a file of that name usually holds secrets.")
            elif self._add_file(name, snapshot.content, what):
                yield PackedSnapshot(snapshot.path, snapshot.saved_ms, name)

    def _add_file(self, name: str, content: bytes, what: str) -> bool:
        """Add a file unless it is unfit, and say whether it was added. A chat can do without it."""
        if fault := self._fault_of(content):
            self._note(f"{what} was left out: it {fault}.")
            return False
        self._pack.add_file(name, content)
        return True

    def _require_fit(self, chat: Chat, content: bytes) -> None:
        if fault := self._fault_of(content):
            raise _refusal(chat, f"a part of it {fault}")

    def _fault_of(self, content: bytes) -> str:
        if self._tokens.occur_in(content):
            return "holds a Cursor sign-in token"
        if len(content) > MOST_ITEM_BYTES:
            return f"has over {MOST_ITEM_BYTES >> 20} MiB"
        return ""

    def _note(self, detail: str) -> None:
        self._record(not_packed(detail))

    def _note_error(self, error: CarrelError) -> None:
        self._record(problem_from(error))

    def _record(self, problem: CursorProblem) -> None:
        """Record what the pack lacks. That is said now, and again when it is unpacked."""
        if problem not in self._pack.problems:
            self._pack.problems.append(problem)


def _outline(message: CursorMessage) -> CursorMessage:
    """A message with only what finds its images and snapshots. A whole chat may not fit into memory."""
    images = message["metadata"].get("image_files", [])
    return {**message, "content": "", "metadata": {"image_files": images}}


def _as_member(chat: Chat, is_top: bool) -> PackedMember:
    return PackedMember(chat.stored_id, chat.header if is_top or chat.is_listed else None)


def _refusal(chat: Chat, why: str) -> CarrelError:
    return CarrelError(
        "unsupported_layout", f"Carrel cannot pack the chat {chat.id}: {why}.", _EXPORT_INSTEAD
    )
