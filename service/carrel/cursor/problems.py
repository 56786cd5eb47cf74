"""Problems: things that fail without stopping a command, such as one broken row.

Code that meets one hands a `CarrelError` to a `report` callback and goes on. The command's result lists them
under `problems`.
"""

from collections.abc import Callable

from carrel.cursor.results import CursorProblem
from carrel.errors import CarrelError

ReportProblem = Callable[[CarrelError], None]

BUG_REPORT_HINT = (
    "Run `carrel cursor check` and send its output, which holds no chat text, with a bug report."
)
_MOST_NAMED_CHATS = 3
# The codes that `abridge_problems` counts, each with the words that describe its chats.
_COUNTED_CODES = {"unsupported_layout": "that Carrel does not understand", "unknown_rows": "with such rows"}


class ChatNotUnderstood(CarrelError):
    """Cursor stores some of this chat in a way that is new. Such a chat is never imported, moved or copied."""

    def __init__(self, chat_id: str, why: str) -> None:
        hint = f"An export has what could be read. A newer Carrel may read it all. {BUG_REPORT_HINT}"
        detail = f"Carrel does not understand the chat {chat_id}: {why}."
        super().__init__("unsupported_layout", detail, hint, for_programs=True)
        self.chat_id = chat_id


def ignore_problem(error: CarrelError) -> None:
    """A `report` callback for a caller that has no use for problems."""


def unreadable(detail: str, hint: str = "The rest was read.") -> CarrelError:
    """The error for a row or file that is broken or missing."""
    return CarrelError("broken_row", detail, hint)


def broken_row(key: str, why: str = "is not a JSON object") -> CarrelError:
    """The error for a row of a chat that Cursor could not use either."""
    return unreadable(f"The row {key} {why}.", "The rest was read. Cursor cannot show this row either.")


def problem_from(error: CarrelError) -> CursorProblem:
    """An error in the form in which a result lists it."""
    problem: CursorProblem = {"code": error.code, "detail": error.detail, "hint": error.hint}
    if isinstance(error, ChatNotUnderstood):
        problem["session_id"] = error.chat_id
    return problem


def is_not_understood(problem: CursorProblem) -> bool:
    """Whether the problem was made from a `ChatNotUnderstood`."""
    return problem["code"] == "unsupported_layout" and "session_id" in problem


def abridge_problems(problems: list[CursorProblem]) -> list[CursorProblem]:
    """Shorten a list for a person to read: of each kind, name a few chats and count the rest.

    One change in Cursor can make every chat a problem.
    """
    for code, description in _COUNTED_CODES.items():
        of_chats = [problem for problem in problems if problem["code"] == code and "session_id" in problem]
        chat_ids = list(dict.fromkeys(problem["session_id"] for problem in of_chats))
        counted_ids = set(chat_ids[_MOST_NAMED_CHATS:])
        if not counted_ids:
            continue
        problems = [
            problem
            for problem in problems
            if problem["code"] != code or problem.get("session_id") not in counted_ids
        ]
        detail = f"More chats {description}: {len(counted_ids)}."
        problems.append({"code": code, "detail": detail, "hint": "`carrel cursor check` lists them."})
    return problems
