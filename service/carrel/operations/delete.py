"""Deleting files and folders. A link is removed itself, and never followed."""

from carrel.change.plan import Plan
from carrel.change.plan_nodes import Node
from carrel.errors import CarrelError, quoted
from carrel.jail import NOTES, Jail, Location
from carrel.operations.raw_write import Precondition
from carrel.results.changes import DeleteResult


def delete_file(
    jail: Jail, plan: Plan, path: str, *, recursive: bool = False, precondition: Precondition | None = None
) -> DeleteResult:
    """Plan to delete a file, a link or a folder. A folder with content needs `recursive`."""
    with jail.locate_to_change(path, follow=False) as location:
        refuse_root(location, "deleted")
        if location.kind and location.is_typed_apart():
            raise location.other_spelling("not_found")
        if precondition:
            _check_precondition(plan, location, precondition)
        if location.require() == "directory" and not recursive and plan.holds_anything(location.path):
            raise CarrelError(
                "directory_not_empty",
                f"{quoted(location.path)} is not empty. Nothing was deleted.",
                "Pass recursive=true to delete it with all that it holds.",
                for_programs=True,
            )
    plan.delete(location.path)
    keep_notes_folder(plan, location.path)
    return DeleteResult(path=location.path)


def keep_notes_folder(plan: Plan, gone: str) -> None:
    """Plan an empty `Notes/` if that is the path which was deleted or moved away. Every workspace has one."""
    if gone == NOTES:
        plan.attach(NOTES, Node("directory", is_implied=True))


def refuse_root(location: Location, verb: str) -> None:
    """Refuse to delete, move or copy the workspace's root. `verb` says which, for the message."""
    if location.path == ".":
        raise CarrelError(
            "invalid_path", f"The workspace's root cannot be {verb}.", "Name a file or a folder inside it."
        )


def _check_precondition(plan: Plan, location: Location, precondition: Precondition) -> None:
    if location.kind is None:
        precondition(None)
        return
    with plan.examine(location) as found:
        precondition(found)
        plan.rely_on(found)
