"""The workspace as a running script sees it: the files, with its own changes laid over them.

A `Draft` holds a plan that is made without the workspace's lock. Its `workspace` lets the reading tools work on that
plan unchanged, since the files that its jail opens have their planned content.
"""

import copy
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from carrel import documents
from carrel.change.differences import DifferingPaths
from carrel.change.plan import Plan
from carrel.change.plan_view import PlanView
from carrel.change.recorder import BATCH, Recorder
from carrel.documents.cache import unnamed_file
from carrel.errors import bad_argument
from carrel.jail import Jail, Location, OpenFile
from carrel.scripts.budget import Budget
from carrel.scripts.conflicts import FilesRead
from carrel.scripts.remarks import Remarks
from carrel.workspaces.access import Workspace

WORKING_DIRECTORY = "/workspace"
"""What a script takes for the workspace's absolute path."""


class Draft:
    """One script's view of a workspace. Nothing is opened until the script needs it. Close it afterwards."""

    def __init__(self, workspace: Workspace, budget: Budget) -> None:
        self._reached = workspace
        self.budget = budget
        self.remarks = Remarks()
        self.files_read = FilesRead()
        self._resources = ExitStack()

    @cached_property
    def on_disk(self) -> Workspace:
        """The workspace without the script's changes, and with room for whole results."""
        store = copy.copy(self._reached.store)
        room = store.settings.script_memory_bytes // 4
        store.settings = store.settings.model_copy(update={"max_result_chars": room})
        return replace(self._reached, store=store, request_key=None)

    @cached_property
    def workspace(self) -> Workspace:
        """The workspace with the script's changes, for reading files."""
        values = {field.name: getattr(self.on_disk, field.name) for field in fields(Workspace)}
        return _DraftWorkspace(**values, view=self.view)

    @cached_property
    def plan(self) -> Plan:
        workspace = self.on_disk
        jail = self._resources.enter_context(workspace.open())
        recorder = Recorder(workspace.store, workspace.id, jail, BATCH, workspace.author)
        plan = Plan(jail, self._resources.enter_context(closing(recorder)))
        self._resources.enter_context(plan.resources)
        return plan

    @cached_property
    def view(self) -> Jail:
        """Resolves paths in the plan. Unlike the plan's own view, it can open files."""
        return _ReadingView(self)

    @property
    def edits(self) -> int:
        """A number that grows whenever the plan changes."""
        return self.plan.edits if "plan" in vars(self) else 0

    def is_lent(self, path: str) -> bool:
        """Whether a path lies in a reference, of which the plan knows nothing."""
        return self.view.route(path) is not self.view

    def locate(self, path: str, *, follow: bool = True) -> Location:
        """Resolve a path that is only to be read: in the plan, or in the reference that it names."""
        return self.view.route(path).locate(path, follow=follow)

    def to_change(self) -> Plan:
        """The plan, for a caller who may write."""
        self._reached.caller.require_writable()
        return self.plan

    def differing_paths(self) -> DifferingPaths:
        return DifferingPaths.in_plan(self.plan) if self.edits else DifferingPaths(set(), set(), set())

    def open_file(self, path: str) -> OpenFile:
        """Open the file that the plan has at a real path. New content is copied to a nameless file."""
        self.budget.count_read(path)
        node = self.plan.node(path)
        assert node is not None
        if node.origin and (node.wanted is None or node.addition):
            file = self._open_on_disk(node.origin)
            if node.wanted is None:
                return file
            file.close()
        with unnamed_file(documents.Limits.of(self.view).folder) as planned:
            planned.writelines(self.plan.pieces_of(node))
            planned.flush()
            return OpenFile(os.dup(planned.fileno()))

    def close(self) -> None:
        self._resources.close()

    def _open_on_disk(self, origin: str) -> OpenFile:
        with self.plan.jail.locate_exactly(origin) as location:
            file = location.open_file()
        self.files_read.note(origin, file)
        return file


def as_path(given: Any, name: str = "path") -> str:
    """A path that a script has given, as the tools take it."""
    if not isinstance(given, str | PurePosixPath):
        raise bad_argument(name, f"is of the type {type(given).__name__}.", "Give a string or a Path.")
    path = str(given)
    if path == WORKING_DIRECTORY or path.startswith(WORKING_DIRECTORY + "/"):
        return path.removeprefix(WORKING_DIRECTORY).lstrip("/") or "."
    return path


@dataclass(frozen=True, slots=True, kw_only=True)
class _DraftWorkspace(Workspace):
    view: Jail

    @contextmanager
    def open(self) -> Iterator[Jail]:
        yield self.view


class _ReadingView(PlanView):
    def __init__(self, draft: Draft) -> None:
        vars(self).update(vars(draft.plan.view))
        self._draft = draft

    def _descend(self, names: list[str], *, follow: bool, exact: bool) -> Location:
        return _PlannedLocation(super()._descend(names, follow=follow, exact=exact), self._draft)


class _PlannedLocation(Location):
    """A location in the plan, which takes over the one that the plan's view gave."""

    __slots__ = ("_draft",)

    def __init__(self, location: Location, draft: Draft) -> None:
        for owner in Location.__mro__[:-1]:
            for name in vars(owner)["__slots__"]:
                setattr(self, name, getattr(location, name))
        self._draft = draft

    def open_file(self) -> OpenFile:
        if self.require() != "file":
            raise self.not_a_file(self.kind)
        return self._draft.open_file(self.path)
