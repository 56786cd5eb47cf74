"""The types of the answers about scripts."""

from typing import NotRequired

from typing_extensions import TypedDict

from carrel.results.history import Difference


# What a script printed, and what it changed.
class ScriptResult(TypedDict):
    output: str
    """What it printed, and then the value of its last expression."""
    changes: list[Difference]
    """The first 200."""
    total_changes: int
    change_id: int | None
    """Its entry in the history. None if it changed nothing, and after a dry run."""
    remarks: NotRequired[list[str]]
    """What its calls did not read, guessed or left out."""
    dry_run: NotRequired[bool]


class KeptScript(TypedDict):
    code: str | None
    """The code of the script that made the change. None if no script did."""
