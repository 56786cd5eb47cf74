"""Checking whether Carrel understands chats, without reading them whole.

Cursor changes its storage without notice. Reading a chat's first messages is enough to show that, since the reader
(`storage/conversations.py`) examines the order and the last messages before it gives the first.
"""

from collections.abc import Iterator
from itertools import islice

from carrel.cursor.catalog import Catalog
from carrel.cursor.chats import Chat
from carrel.cursor.problems import BUG_REPORT_HINT, ChatNotUnderstood
from carrel.cursor.results import CursorMessage, CursorProblem
from carrel.errors import CarrelError

_MESSAGES_EXAMINED = 4  # as a rule a question, a thought, a reply and a tool call
_CHATS_SPOT_CHECKED = 10


def check_chats(catalog: Catalog, chats: list[Chat]) -> None:
    """Examine each chat, and report those that are not understood or have unknown rows."""
    for chat in chats:
        _examine(catalog, chat)
        if chat.not_understood and not chat.is_deleted:
            catalog.report(chat.not_understood)
    report_unknown_rows(catalog, chats)


def spot_check_chats(catalog: Catalog, chats: list[Chat]) -> None:
    """A cheaper `check_chats`, for a list of chats that is sorted newest first.

    A change in Cursor shows first in the newest chats, or in those with unknown keys. So only those are examined,
    and all the others only if one of them is not understood.
    """
    unknown_keys = catalog.content.conversations.unknown_keys
    suspects = [chat for chat in chats if chat.id in unknown_keys]
    for chat in dict.fromkeys(chats[:_CHATS_SPOT_CHECKED] + suspects[:_CHATS_SPOT_CHECKED]):
        _examine(catalog, chat)
    if any(chat.not_understood for chat in chats):
        check_chats(catalog, chats)
    else:
        report_unknown_rows(catalog, chats)


def _examine(catalog: Catalog, chat: Chat) -> None:
    """Read the start of a chat, which sets its `not_understood` if it is not."""
    if not (chat.held_in or chat.not_understood or chat.is_deleted):
        list(islice(spoken_messages(catalog, chat), _MESSAGES_EXAMINED))


def spoken_messages(catalog: Catalog, chat: Chat) -> Iterator[CursorMessage]:
    """The chat's messages without Cursor's own notices, for a caller that reads only the first few.

    Broken rows are reported. That the chat is not understood is only noted in the chat.
    """

    def report(error: CarrelError) -> None:
        is_stored = catalog.content.has_record_or_transcript(chat.id)  # a draft need not be
        if is_stored and not isinstance(error, ChatNotUnderstood):
            catalog.report(error)

    for message in catalog.content.messages(chat, report):
        if message["role"] != "system" or message["metadata"].get("injected"):
            yield message


def report_unknown_rows(catalog: Catalog, chats: list[Chat]) -> None:
    for problem in unknown_row_problems(catalog, chats):
        catalog.add_problem(problem)


def unknown_row_problems(catalog: Catalog, chats: list[Chat]) -> list[CursorProblem]:
    """A problem for each chat that has rows under unknown keys. Only the index is read.

    A chat that is not understood gets none, since its own error names such rows.
    """
    conversations = catalog.content.conversations
    problems: list[CursorProblem] = []
    for chat in chats:
        if chat.id in conversations.unknown_keys and not (chat.not_understood or chat.is_deleted):
            kinds = conversations.describe_unknown_keys(chat.id)
            problems.append(
                {
                    "code": "unknown_rows",
                    "detail": f"The chat {chat.id} has rows under keys that Carrel does not know ({kinds}).",
                    "hint": f"What they hold is in no search, export or import. {BUG_REPORT_HINT}",
                    "session_id": chat.id,
                }
            )
    return problems
