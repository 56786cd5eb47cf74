"""Recognising injected turns: messages that Cursor's agent wrote in the user's place.

An example is the news that a background command has ended. Cursor stores such a turn as the user's. Carrel gives
it the role `system`, and marks it as `injected`.
"""

import re

from carrel.cursor.json_values import Object, as_object
from carrel.cursor.results import CursorMessage

_TIME_TAG = re.compile(r"\s*<timestamp>[^<]*</timestamp>")
# A transcript may keep only the request that follows a notification.
_STOCK_REQUESTS = (
    "Briefly inform the user about the task result",
    "Perform any necessary follow-up actions in response to the",
)


def mark_as_injected(message: CursorMessage) -> None:
    message["role"] = "system"
    message["metadata"]["injected"] = True


def is_agents_wording(text: str) -> bool:
    """Whether a turn's whole text, with its tags, is one that the agent writes."""
    if time_tag := _TIME_TAG.match(text):
        text = text[time_tag.end() :]
    text = text.lstrip()
    if text.startswith("<system_notification>"):
        return True
    if text.startswith("<system_reminder>"):
        return "<user_query>" not in text and text.rstrip().endswith("</system_reminder>")
    return text.removeprefix("<user_query>").lstrip().startswith(_STOCK_REQUESTS)


class UserTurns:
    """Tells injected turns from typed ones in one editor chat. It must be given the user's bubbles in order.

    A typed turn names its model and mode, and an injected one names neither. Older builds name neither on
    any turn, so their absence counts only where the build is seen to write them.
    """

    def __init__(self) -> None:
        self._build_names_model = False
        self._build_names_mode = False

    def can_learn_from(self, raw: bytes) -> bool:
        """Whether this row must be read, even by a search that has no use for its text."""
        return not self._build_names_mode and b'"modelInfo"' in raw

    def mark_if_injected(self, message: CursorMessage, bubble: Object) -> None:
        """Judge the next user message, and learn from its bubble what this build writes."""
        if self._is_injected(bubble, message["content"]):
            mark_as_injected(message)
        if bubble.get("modelInfo"):
            self._build_names_model = True
            self._build_names_mode = self._build_names_mode or "agentMode" in bubble

    def _is_injected(self, bubble: Object, text: str) -> bool:
        if bubble.get("isSimulatedMsg") or as_object(bubble.get("grouping")).get("isSimulatedMsg"):
            return True
        if bubble.get("modelInfo") and "agentMode" in bubble:
            return False
        if is_agents_wording(text):
            return True
        if bubble.get("modelInfo") or "agentMode" in bubble:
            return False
        is_recent_build = self._build_names_mode or "startedAtMs" in bubble
        came_from_input_box = bool(bubble.get("richText"))
        return is_recent_build or (self._build_names_model and not came_from_input_box)
