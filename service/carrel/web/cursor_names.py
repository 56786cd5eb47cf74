"""Rewording what `carrel.cursor` reports for people, who know a chat or a workspace by its name and not by its id."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import wraps
from typing import NamedTuple, Self

from starlette.responses import Response

from carrel.cursor.json_values import UUID
from carrel.cursor.listings import StoreOverview, read_overview
from carrel.cursor.results import CursorProblem
from carrel.errors import CarrelError, quoted
from carrel.http.request_state import cursor_store_of
from carrel.web.page_visit import PageVisit
from carrel.web.plain_words import QUOTED
from carrel.web.screen import Handler

_ID = r"[\w@-]+"
_WORKSPACE_ID = r"[0-9a-f]{32}|\d{13}"  # that of a window without a folder is a time
_MENTION = re.compile(
    rf"(?P<row>[Tt]he row) \w+:(?P<owner>{_ID})(?::[^ ]*)?"
    rf"|(?P<noun>[Tt]he (?:command-line )?(?:chat|copy)|its parent,|(?<=transcript )of) (?P<chat>{_ID})"
    rf"|workspace (?P<workspace>{_WORKSPACE_ID})\b"
    rf"|for '(?P<folder>{_WORKSPACE_ID})'"
    rf"|{QUOTED}"
)
# What has no name that a person would know.
_NAMELESS = {
    r"^No Cursor chat has the id or index .*": "That chat is no longer in Cursor.",
    r"^An image of the message .* is not among": "An image of a message is not among",
    r"^The message \S+ in": "A message in",
    rf"\bThe image \S*{UUID.pattern}\S*": "An image",
    r"\bHistory/\S+/entries\.json is not a JSON object": "A file of Cursor's local history is damaged",
    r"\bA snapshot in History/\S+": "A snapshot in Cursor's local history",
    r"^The journal migration_\S+": "The record of an earlier move or copy",
}


class CursorNames(NamedTuple):
    """The names of chats and the labels of workspaces, each by its id."""

    chats: Mapping[str, str]
    workspaces: Mapping[str, str]

    @classmethod
    def of(cls, overview: StoreOverview, other_chats: Mapping[str, str] | None = None) -> Self:
        """`other_chats` has the names of chats that the store may not have."""
        return cls({**(other_chats or {}), **overview.chat_names}, overview.labels)

    def problems(self, problems: Iterable[CursorProblem]) -> list[CursorProblem]:
        return list(map(self.problem, problems))

    def problem(self, problem: CursorProblem) -> CursorProblem:
        return {**problem, "detail": self.reword(problem["detail"]), "hint": self.reword(problem["hint"])}

    def reword(self, text: str) -> str:
        for pattern, words in _NAMELESS.items():
            text = re.sub(pattern, words, text)
        return _MENTION.sub(self._named, text)

    def _named(self, mention: re.Match[str]) -> str:
        if mention["row"]:
            part = "A part" if mention["row"].startswith("The") else "a part"
            return f"{part} of {self._chat('the chat', mention['owner'])}"
        if (chat_id := mention["chat"]) and (chat_id in self.chats or UUID.search(chat_id)):
            return self._chat(mention["noun"], chat_id)
        if mention["workspace"]:
            label = self.workspaces.get(mention["workspace"])
            return f"workspace {quoted(label)}" if label else "a workspace"
        if mention["folder"]:
            label = self.workspaces.get(mention["folder"])
            return f"for {quoted(label)}" if label else "for that folder"
        return mention[0]  # the user's own text, or a word that is no id

    def _chat(self, noun: str, chat_id: str) -> str:
        """`noun` is the words before the id, such as "The copy"."""
        name = self.chats.get(chat_id)
        if name and name != chat_id:
            return f"{noun} {quoted(name)}"
        article, _, kind = noun.partition(" ")
        if article.lower() == "the":
            return f"{'A' if article == 'The' else 'a'} {kind}"
        return f"{noun} a chat"


def naming_refusals(handler: Handler) -> Handler:
    """Make a handler's refusals name chats and workspaces."""

    @wraps(handler)
    def handle(visit: PageVisit) -> Response:
        try:
            return handler(visit)
        except CarrelError as error:
            names = CursorNames({}, {})
            with suppress(CarrelError):  # the store may be what fails
                names = CursorNames.of(read_overview(cursor_store_of(visit.store)))
            error.detail = names.reword(error.detail)
            error.hint = names.reword(error.hint)
            raise

    return handle
