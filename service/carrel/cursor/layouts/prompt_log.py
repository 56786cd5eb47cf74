"""The prompt log of older builds: one list of what the user asked, and one of what was generated.

It has replies that the chats themselves have lost. `chat_tabs.py` uses it to put those back.
"""

from collections import defaultdict
from dataclasses import dataclass

from carrel.cursor.json_values import Object, as_id, as_ms, as_object, as_text, first_text, objects
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage.bubbles import make_message
from carrel.cursor.storage.database import StateDb

PROMPTS_KEY = "aiService.prompts"
GENERATIONS_KEY = "aiService.generations"
_CHAT_COMMAND = 4  # the `commandType` of a prompt in the chat panel
_ID_FIELDS = ("promptUuid", "uuid", "id", "generationUUID")


@dataclass(eq=False)
class LoggedExchange:
    """A prompt and what was generated for it. Either may be empty, since Cursor cuts both lists short."""

    prompt: Object
    generation: Object

    @property
    def question(self) -> str:
        return as_text(self.prompt.get("text")) or as_text(self.generation.get("textDescription"))

    @property
    def reply(self) -> str:
        """The generated text. `textDescription` repeats the prompt, so it is never taken for a reply."""
        raw_message = as_object(self.generation.get("rawMessage"))
        return first_text(self.generation, "content") or first_text(raw_message, "content")

    @property
    def ids(self) -> set[str]:
        """Every id that the prompt or the generation has."""
        values = [entry.get(field) for entry in (self.prompt, self.generation) for field in _ID_FIELDS]
        return set(filter(None, map(as_id, values)))

    @property
    def is_of_newer_chat(self) -> bool:
        """Whether it belongs to a chat in the global database, and not to the old panel."""
        return self.generation.get("type") == "composer"

    def reply_message(self, fallback_id: str) -> CursorMessage:
        message_id = as_id(self.generation.get("generationUUID")) or fallback_id
        time_ms = as_ms(self.generation.get("unixMs"))
        return make_message(message_id, "assistant", self.reply, time_ms, inferred=GENERATIONS_KEY)


def read_exchanges(database: StateDb) -> list[LoggedExchange]:
    """The chat panel's prompts, paired with their generations, oldest first.

    Inline edits and terminal prompts are left out. Generations without a prompt come last.
    """
    exchanges = [LoggedExchange(prompt, {}) for prompt in objects(database.json_or_none(PROMPTS_KEY))]
    by_id = _by_id(exchanges)
    by_question = _by_question(exchanges)
    without_prompt: list[LoggedExchange] = []
    # From the newest, because the generations are the shorter list and lose their oldest first.
    for generation in reversed(objects(database.json_or_none(GENERATIONS_KEY))):
        unpaired = LoggedExchange({}, generation)
        candidates = [by_id[key] for key in sorted(unpaired.ids) if key in by_id]
        candidates += reversed(by_question[unpaired.question.strip()])
        partner = next((exchange for exchange in candidates if not exchange.generation), None)
        if partner:
            partner.generation = generation
        elif unpaired.reply or unpaired.is_of_newer_chat:
            without_prompt.append(unpaired)
    without_prompt.reverse()
    return [exchange for exchange in exchanges if _is_of_chat_panel(exchange.prompt)] + without_prompt


def _is_of_chat_panel(prompt: Object) -> bool:
    return bool(prompt.get("commandType", _CHAT_COMMAND) == _CHAT_COMMAND)


def match_to_questions(
    log: list[LoggedExchange], questions: list[CursorMessage]
) -> dict[int, LoggedExchange]:
    """The exchange of each user message that has one, by the message's position in `questions`.

    An id decides. Failing that the text does, but only where it occurs equally often on both
    sides: a reply to one "continue" must not be given to another.
    """
    by_id = _by_id(log)
    matches: dict[int, LoggedExchange] = {}
    unmatched_positions = defaultdict(list)  # by the question's text
    for position, question in enumerate(questions):
        if exchange := by_id.get(question["id"]) or by_id.get(question["metadata"].get("request_id", "")):
            matches[position] = exchange
        else:
            unmatched_positions[question["content"].strip()].append(position)
    matched = set(matches.values())
    unmatched_exchanges = _by_question([exchange for exchange in log if exchange not in matched])
    for text, positions in unmatched_positions.items():
        if len(positions) == len(unmatched_exchanges[text]):
            matches.update(zip(positions, unmatched_exchanges[text], strict=True))
    return matches


def _by_id(exchanges: list[LoggedExchange]) -> dict[str, LoggedExchange]:
    return {key: exchange for exchange in exchanges for key in exchange.ids}


def _by_question(exchanges: list[LoggedExchange]) -> defaultdict[str, list[LoggedExchange]]:
    by_question = defaultdict(list)
    for exchange in exchanges:
        by_question[exchange.question.strip()].append(exchange)
    return by_question


def as_conversation(exchanges: list[LoggedExchange]) -> list[CursorMessage]:
    """Exchanges that belong to no chat, as the messages of one."""
    messages = []
    for position, exchange in enumerate(exchanges):
        if exchange.question:
            messages.append(
                make_message(f"prompt-{position}", "user", exchange.question, inferred=PROMPTS_KEY)
            )
        if exchange.reply:
            messages.append(exchange.reply_message(f"reply-{position}"))
    return messages
