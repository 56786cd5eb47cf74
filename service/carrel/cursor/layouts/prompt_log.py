"""The log of prompts and generations that older builds keep. It has replies that their chat data lacks."""

from collections import defaultdict
from dataclasses import dataclass

from carrel.cursor.json_values import Object, as_id, as_ms, as_object, as_text, first_text, objects, parse
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage.bubbles import message
from carrel.cursor.storage.database import StateDb

PROMPTS, GENERATIONS = "aiService.prompts", "aiService.generations"
_CHAT = 4
_ID_FIELDS = ("promptUuid", "uuid", "id", "generationUUID")


@dataclass(eq=False)
class Exchange:
    """A prompt and what was generated for it. Either may be missing, since both logs are cut short."""

    prompt: Object
    generation: Object

    @property
    def question(self) -> str:
        return as_text(self.prompt.get("text")) or as_text(self.generation.get("textDescription"))

    @property
    def reply(self) -> str:
        """`textDescription` repeats the prompt, so it is never taken for a reply."""
        raw = as_object(self.generation.get("rawMessage"))
        return first_text(self.generation, "content") or first_text(raw, "content")

    @property
    def ids(self) -> set[str]:
        return {as_id(part.get(f)) for part in (self.prompt, self.generation) for f in _ID_FIELDS} - {""}

    @property
    def at(self) -> int | None:
        return as_ms(self.generation.get("unixMs"))

    def reply_message(self, fallback_id: str) -> CursorMessage:
        message_id = as_id(self.generation.get("generationUUID")) or fallback_id
        return message(message_id, "assistant", self.reply, self.at, inferred=GENERATIONS)


def exchanges(database: StateDb) -> list[Exchange]:
    """Those of the chat panel, oldest first. Inline edits and terminal prompts are left out."""
    found = [Exchange(prompt, {}) for prompt in objects(parse(database.raw(PROMPTS)))]
    by_id = {key: exchange for exchange in found for key in exchange.ids}
    by_text: dict[str, list[Exchange]] = defaultdict(list)
    for exchange in found:
        by_text[exchange.question.strip()].append(exchange)
    unpaired: list[Exchange] = []
    # From the newest, because the generations are the shorter log and lose their oldest first.
    for generation in reversed(objects(parse(database.raw(GENERATIONS)))):
        alone = Exchange({}, generation)
        named = [by_id[key] for key in sorted(alone.ids) if key in by_id]
        candidates = (*named, *reversed(by_text[alone.question.strip()]))
        if partner := next((exchange for exchange in candidates if not exchange.generation), None):
            partner.generation = generation
        elif alone.reply or generation.get("type") == "composer":
            unpaired.append(alone)
    return [e for e in found if e.prompt.get("commandType", _CHAT) == _CHAT] + unpaired[::-1]


def assign(log: list[Exchange], asked: list[CursorMessage]) -> dict[int, Exchange]:
    """The exchange of each user message, by its position in `asked`.

    An id decides. Failing that the text does, but only where it occurs equally often on both
    sides: a reply to one "continue" must not be given to another.
    """
    by_id = {key: exchange for exchange in log for key in exchange.ids}
    assigned: dict[int, Exchange] = {}
    waiting = defaultdict(list)
    for position, question in enumerate(asked):
        keys = (question["id"], question["metadata"].get("request_id"))
        if exchange := next((by_id[key] for key in keys if key in by_id), None):
            assigned[position] = exchange
        else:
            waiting[question["content"].strip()].append(position)
    taken, free = set(assigned.values()), defaultdict(list)
    for exchange in log:
        if exchange not in taken:
            free[exchange.question.strip()].append(exchange)
    for text, positions in waiting.items():
        if len(positions) == len(free[text]):
            assigned.update(zip(positions, free[text], strict=True))
    return assigned


def conversation(log: list[Exchange]) -> list[CursorMessage]:
    """Exchanges that belong to no chat, as one."""
    messages = []
    for position, exchange in enumerate(log):
        if exchange.question:
            messages.append(message(f"prompt-{position}", "user", exchange.question, inferred=PROMPTS))
        if exchange.reply:
            messages.append(exchange.reply_message(f"reply-{position}"))
    return messages
