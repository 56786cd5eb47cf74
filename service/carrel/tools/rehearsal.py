"""Makes a change's documents before it queues for its workspace, so that nobody waits while they are typeset.

The change is planned once without the lock, and that plan is given up. What the authoring process made is remembered
for the call, so planning it again under the lock is quick.
"""

from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from carrel import queues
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
    if call and any(map(_makes_a_document, changes)):
        remember_answers(call)
        with suppress(CarrelError, OSError):  # only what happens under the lock counts
            _plan_and_give_up(workspace, lambda plan: plan_changes(plan, changes))


def _as_changes(tool: Tool, values: dict[str, Any]) -> list[Any]:
    """A call in the form of a batch. It is empty for a tool that makes no documents."""
    if tool is CHANGE_FILES:
        return list(values["changes"])
    return [{"action": action, **values} for action in ("write", "copy") if tool is ACTIONS[action]]


def _makes_a_document(change: Any) -> bool:
    match change:
        case {"action": "write", "path": str(path)}:
            return is_made_from_text(path)
        case {"action": "copy", "source": str(source), "destination": str(destination)}:
            return is_made_from_text(destination) and changes_format(source, destination)
    return False


def _plan_and_give_up(workspace: Workspace, work: Callable[[Plan], object]) -> None:
    with workspace.open() as jail:
        recorder = Recorder(workspace.store, workspace.id, jail, BATCH, workspace.author)
        plan = Plan(jail, recorder)
        with closing(recorder), plan.resources:
            work(plan)
