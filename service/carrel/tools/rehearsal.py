"""Makes a change's documents before it queues for its workspace, so that nobody waits while that is done.

The change is planned once without the lock, and that plan is given up. What the authoring process made is remembered
for the call, and an archive that was opened is in the cache, so planning it again under the lock is quick.
"""

from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from carrel import documents, queues
from carrel.authoring.remembered import remember_answers
from carrel.change.plan import Plan
from carrel.change.recorder import BATCH, Recorder
from carrel.errors import CarrelError
from carrel.operations.convert import changes_format
from carrel.operations.write_document import is_made_from_text
from carrel.tools.batch import ACTIONS, CHANGE_FILES, plan_changes
from carrel.tools.tool import Tool
from carrel.workspaces.access import Workspace


def check_and_rehearse(tool: Tool, workspace: Workspace, given: Any) -> None:
    """Check a change's arguments, and make its documents if it has any. Call this before the change queues."""
    changes = _as_changes(tool, tool.parse_for(workspace, given))
    call = queues.current.get()
    if call and any(map(_needs_a_child, changes)):
        remember_answers(call)
        with suppress(CarrelError, OSError):  # only what happens under the lock counts
            _plan_and_give_up(workspace, lambda plan: plan_changes(plan, changes))


def _as_changes(tool: Tool, values: dict[str, Any]) -> list[Any]:
    """A call in the form of a batch. It is empty for a tool that makes no documents."""
    if tool is CHANGE_FILES:
        return list(values["changes"])
    return [{"action": action, **values} for action in ("write", "edit", "copy") if tool is ACTIONS[action]]


def _needs_a_child(change: Any) -> bool:
    """Whether, by its names, a change makes, edits or unpacks a document."""
    match change:
        case {"action": "write", "path": str(path)}:
            return is_made_from_text(path)
        case {"action": "edit", "path": str(path)}:
            return documents.kind_of_binary(b"", path) == "docx"
        case {"action": "copy", "source": str(source), "destination": str(destination)}:
            if any(map(documents.has_suffix, source.split("/")[:-1])):
                return True
            return is_made_from_text(destination) and changes_format(source, destination)
    return False


def _plan_and_give_up(workspace: Workspace, work: Callable[[Plan], object]) -> None:
    with workspace.open() as jail:
        recorder = Recorder(workspace.store, workspace.id, jail, BATCH, workspace.author)
        plan = Plan(jail, recorder)
        with closing(recorder), plan.resources:
            work(plan)
