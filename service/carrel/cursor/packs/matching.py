"""Finding out whether a store has a packed chat already, and which side has gone further. See `match_chats`.

No record of earlier unpacks is needed: the messages tell. A chat that was continued on both machines is kept a
second time, as a *branch*. A branch's id starts as the chat's does, and that is how a later pack finds it.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from uuid import NAMESPACE_OID, uuid5

from carrel.cursor.catalog import Catalog
from carrel.cursor.chats import Chat
from carrel.cursor.json_values import UUID, as_ms, as_object, as_text
from carrel.cursor.packs.pack_file import Pack, PackedChat
from carrel.cursor.problems import ChatNotUnderstood, ignore_problem
from carrel.cursor.results import CursorMessage, UnpackAction
from carrel.cursor.storage import records
from carrel.cursor.storage.conversations import Conversations
from carrel.cursor.storage.database import CONTENT
from carrel.cursor.storage.store import has_agent_host_database
from carrel.errors import CarrelError

_STEM_LENGTH = 24  # a UUID without its last group
_SUBAGENT_PREFIX = "task-"  # Cursor knows some subagents by it


class Match(NamedTuple):
    action: UnpackAction
    local: Chat | None = None  # the chat that is the packed one, unless that is added or kept twice
    beside: Chat | None = None  # the chat of the same id, if the packed one is kept twice


class _MessageKey(NamedTuple):
    subagent: str  # the stem of its id; empty for the chat itself
    message_id: str


# What was said in each message. It has no paths of tool calls, since those differ between machines.
_Said = dict[_MessageKey, str]


def stem_of(chat_id: str) -> str:
    """The part of an id that a chat shares with its branches."""
    bare = chat_id.removeprefix(_SUBAGENT_PREFIX)
    if not UUID.fullmatch(bare):
        bare = str(uuid5(NAMESPACE_OID, bare))
    return bare[:_STEM_LENGTH]


def branch_id(chat_id: str) -> str:
    prefix = _SUBAGENT_PREFIX if chat_id.startswith(_SUBAGENT_PREFIX) else ""
    return prefix + stem_of(chat_id) + secrets.token_hex(6)


def match_chats(catalog: Catalog, pack: Pack) -> list[Match | CarrelError]:
    """For each packed chat, what to do with it, or why nothing can be done. No local chat is matched twice."""
    matcher = _Matcher(catalog, pack)
    # A chat's own id comes first, so that no branch in the pack takes its place.
    by_id = [matcher.match(chat, by_id=True) for chat in pack.chats]
    return [
        matcher.match(chat, by_id=False) if isinstance(match, Match) and not match.local else match
        for chat, match in zip(pack.chats, by_id, strict=True)
    ]


class _Matcher:
    def __init__(self, catalog: Catalog, pack: Pack) -> None:
        self._catalog = catalog
        self._packed = Conversations(pack.database)
        self._pack = pack
        self._matched: set[Chat] = set()
        self._by_stem: dict[str, list[Chat]] = defaultdict(list)
        for chat in catalog.sessions:
            if _can_travel(catalog, chat):
                self._by_stem[stem_of(chat.stored_id)].append(chat)

    def match(self, packed: PackedChat, by_id: bool) -> Match | CarrelError:
        """Compare a packed chat with the local one of its id, or else with the branches of that."""
        relatives = self._by_stem[stem_of(packed.id)]
        candidates = [
            chat
            for chat in relatives
            if (chat.stored_id == packed.id) == by_id
            and bool(chat.held_in) == bool(packed.tab)
            and chat not in self._matched
        ]
        try:
            said = self._said_in_pack(packed) if by_id or candidates else {}
            for local in candidates:
                if action := self._compare(packed, said, local):
                    self._matched.add(local)
                    return Match(action, local)
        except CarrelError as error:
            return error
        namesake = next((chat for chat in relatives if chat.stored_id == packed.id), None)
        return Match("kept_twice", beside=namesake) if namesake else Match("added")

    def _compare(self, packed: PackedChat, said_there: _Said, local: Chat) -> UnpackAction | None:
        """What makes `local` hold all of the packed chat. None if each has something that the other lacks."""
        # No pack has a subagent that is only a transcript, so that one says nothing of who has gone further.
        family = [member for member in self._catalog.family(local) if _can_travel(self._catalog, member)]
        said_here = self._said_here(family)
        if not said_here and local.stored_id != packed.id:
            return None
        # A side that has discarded a message, by editing an earlier one, has seen it all the same.
        packed_ids = [member.id for member in packed.members]
        local_ids = [member.id for member in family]
        pack_has_all = _has_all(said_there, said_here) or _has_all(
            _ever_said(self._packed, packed_ids) | said_there, said_here
        )
        local_has_all = _has_all(said_here, said_there) or _has_all(
            _ever_said(self._catalog.content.conversations, local_ids) | said_here, said_there
        )
        if pack_has_all and local_has_all:
            if (as_ms(packed.header.get("lastUpdatedAt")) or 0) > (local.updated_ms or 0):
                return "updated"
            return "unchanged" if said_here == said_there else "newer_here"
        if pack_has_all:
            return "updated"
        return "newer_here" if local_has_all else None

    def _said_here(self, family: list[Chat]) -> _Said:
        content = self._catalog.content
        said = _said({member.id: content.messages(member, ignore_problem) for member in family})
        for member in family:
            if member.not_understood:
                raise member.not_understood
            if has_agent_host_database(self._catalog.store, member.id):
                detail = (
                    f"Cursor's agent host has a database for the chat {member.id}, which may hold more of it."
                )
                raise CarrelError("unsupported_layout", detail, "The chat was left as it is here.")
        return said

    def _said_in_pack(self, packed: PackedChat) -> _Said:
        if packed.tab:
            return _said({packed.id: packed.tab.messages()})
        if not records.read_record(self._pack.database, packed.id):
            raise ChatNotUnderstood(packed.id, "the pack has no record of it")
        return _said({member.id: self._packed_messages(member.id) for member in packed.members})

    def _packed_messages(self, chat_id: str) -> Iterable[CursorMessage]:
        record = as_object(self._pack.database.json_or_none(records.RECORD + chat_id, CONTENT))
        return self._packed.messages(chat_id, record, _raise_if_not_understood)


def is_stored(catalog: Catalog, chat: Chat) -> bool:
    """Whether the store has the chat itself, and not only what a deletion leaves, or a transcript."""
    is_elsewhere = chat.held_in or chat.id in catalog.content.agent_chats
    return bool(is_elsewhere) or records.has_record(catalog.global_db, chat.id)


def _can_travel(catalog: Catalog, chat: Chat) -> bool:
    return is_stored(catalog, chat) and not chat.why_immovable


def _raise_if_not_understood(error: CarrelError) -> None:
    if isinstance(error, ChatNotUnderstood):
        raise error


def _ever_said(conversations: Conversations, family_ids: list[str]) -> _Said:
    """What was said in all the messages that have a row, also those that were discarded."""
    return _said({chat_id: conversations.salvage(chat_id) for chat_id in family_ids})


def _said(messages_by_id: Mapping[str, Iterable[CursorMessage]]) -> _Said:
    """What was said in a family. The chat comes first, and then its subagents."""
    said = {}
    for position, (chat_id, messages) in enumerate(messages_by_id.items()):
        subagent = stem_of(chat_id) if position else ""
        for message in messages:
            metadata = message["metadata"]
            is_from_prompt_log = metadata.get("inferred") not in (None, "order")
            if not is_from_prompt_log:
                tools = [as_text(call.get("name")) for call in metadata.get("tool_calls", ())]
                words = [as_text(metadata.get("thinking")), message["content"], *tools]
                said[_MessageKey(subagent, message["id"])] = "".join(words)
    return said


def _has_all(whole: _Said, part: _Said) -> bool:
    """Whether `whole` has each message of `part`. One that was packed while it was written is only the start."""
    return all(key in whole and whole[key].startswith(words) for key, words in part.items())
