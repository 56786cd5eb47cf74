"""Turns that Cursor's agent wrote in the user's place, such as the news that a background command has ended."""

import re

from carrel.cursor.json_values import Object, as_object
from carrel.cursor.results import CursorMessage

_TIME = re.compile(r"\s*<timestamp>[^<]*</timestamp>")
# A transcript may keep only the request that follows a notification.
_STOCK_REQUESTS = (
    "Briefly inform the user about the task result",
    "Perform any necessary follow-up actions in response to the",
)


def mark(message: CursorMessage) -> None:
    message["role"] = "system"
    message["metadata"]["injected"] = True


def is_agents_wording(text: str) -> bool:
    """Whether a turn's whole text, with its tags, is one that the agent writes."""
    if time := _TIME.match(text):
        text = text[time.end() :]
    text = text.lstrip()
    if text.startswith("<system_notification>"):
        return True
    if text.startswith("<system_reminder>"):
        return "<user_query>" not in text and text.rstrip().endswith("</system_reminder>")
    return text.removeprefix("<user_query>").lstrip().startswith(_STOCK_REQUESTS)


class UserTurns:
    """The user bubbles of one chat, met in their order.

    A typed turn names its model and mode, and an injected one names neither. Older builds name neither on
    any turn, so their absence counts only where the build is seen to write them.
    """

    def __init__(self) -> None:
        self._names_model = False
        self._names_mode = False

    def can_learn_from(self, raw: bytes) -> bool:
        """Whether this row must be read, even by a search that has no use for its text."""
        return not self._names_mode and b'"modelInfo"' in raw

    def learn_from(self, bubble: Object) -> None:
        if bubble.get("modelInfo"):
            self._names_model = True
            self._names_mode = self._names_mode or "agentMode" in bubble

    def is_injected(self, bubble: Object, text: str) -> bool:
        if bubble.get("isSimulatedMsg") or as_object(bubble.get("grouping")).get("isSimulatedMsg"):
            return True
        if bubble.get("modelInfo") and "agentMode" in bubble:
            return False
        if is_agents_wording(text):
            return True
        if bubble.get("modelInfo") or "agentMode" in bubble:
            return False
        is_recent_build = self._names_mode or "startedAtMs" in bubble
        came_from_input_box = bool(bubble.get("richText"))
        return is_recent_build or (self._names_model and not came_from_input_box)
