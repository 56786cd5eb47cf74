"""Reading a chat's messages from whichever of Cursor's sources has them.

There are four: the editor's global database, an older chat panel's list, the command-line agent's database, and a
transcript. `ChatContent.messages` chooses among them. The readers of each are in `storage/` and `layouts/`.
"""

from collections.abc import Iterator
from contextlib import closing

from carrel.cursor.chat_lists import FoundList
from carrel.cursor.chats import Chat
from carrel.cursor.json_values import Object
from carrel.cursor.problems import ChatNotUnderstood, ReportProblem, broken_row
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage import agent_chats, records, transcripts
from carrel.cursor.storage.conversations import Conversations
from carrel.cursor.storage.database import StateDb
from carrel.cursor.storage.store import CursorStore
from carrel.errors import CarrelError


class ChatContent:
    """Knows which chats each source has, and reads their records and messages when asked."""

    def __init__(self, store: CursorStore, global_db: StateDb, report: ReportProblem) -> None:
        self._store = store
        self._global_db = global_db
        self.recorded_ids = records.recorded_ids(global_db)
        self.conversations = Conversations(global_db)
        self.transcripts = transcripts.find_transcripts(store, report)
        self.agent_chats = {
            chat_id: agent_chat
            for chat_id, agent_chat in agent_chats.find_agent_chats(store, report).items()
            if chat_id not in self.recorded_ids
        }
        # A list that holds messages is read whole, so the last one is kept for its other chats.
        self._last_list: FoundList | None = None
        self._messages_in_last_list: dict[str, list[CursorMessage]] = {}

    def has_record_or_transcript(self, chat_id: str) -> bool:
        return chat_id in self.recorded_ids or chat_id in self.transcripts

    def record(self, chat_id: str, report: ReportProblem) -> Object | None:
        """A chat's record, or None if it has none or that is broken."""
        try:
            return records.read_record(self._global_db, chat_id)
        except CarrelError as error:
            report(error)
            return None

    def messages(self, chat: Chat, report: ReportProblem, needle: bytes = b"") -> Iterator[CursorMessage]:
        """The chat's messages, from the best source that gives any.

        If the chat turns out not to be understood, this sets its `not_understood`. A search can give a `needle`
        in lower case: messages that lack it may then be left out.
        """

        def note_and_report(error: CarrelError) -> None:
            if isinstance(error, ChatNotUnderstood) and chat.not_understood is None:
                chat.not_understood = error
            report(error)

        for source in self._sources(chat, note_and_report, needle):
            if first := next(source, None):
                yield first
                yield from source
                return

    def _sources(self, chat: Chat, report: ReportProblem, needle: bytes) -> Iterator[Iterator[CursorMessage]]:
        """The messages of each source in turn, the best first. A source is opened only when it is reached."""
        if chat.held_in:
            yield iter(self._messages_in_list(chat.held_in).get(chat.stored_id, []))
            return
        agent_chat = self.agent_chats.get(chat.id)
        is_recorded = chat.id in self.recorded_ids
        if agent_chat:
            yield iter(agent_chats.read_messages(agent_chat, report))
        else:
            record = self.record(chat.id, report)
            if record is not None or not is_recorded:
                yield self.conversations.messages(chat.id, record, report, needle)
        if transcript := self.transcripts.get(chat.id):
            yield transcripts.read_messages(transcript, report)
        elif not agent_chat and not is_recorded:
            report(broken_row(records.RECORD + chat.id, "is missing"))
        yield iter(self.conversations.salvage(chat.id))

    def _messages_in_list(self, found: FoundList) -> dict[str, list[CursorMessage]]:
        if self._last_list is not found:
            assert found.layout.read_messages
            with closing(StateDb(self._store, found.workspace_id).open_to_read()) as database:
                self._messages_in_last_list = found.layout.read_messages(database)
            self._last_list = found
        return self._messages_in_last_list
