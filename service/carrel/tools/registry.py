"""Each tool, defined once, and the one way to call it."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ValidationError

from carrel import search
from carrel.errors import CarrelError, quoted
from carrel.files import listing, reading
from carrel.files.changing import deleting, editing, moving, writing
from carrel.history import log, past, undo
from carrel.tools import arguments, rendering
from carrel.workspaces.access import Workspace

Result = Mapping[str, Any]
Lane = Literal["read", "write", "search"]
"""Doors give each lane its own threads, so that slow searches and waiting writes never starve reads."""

_LARGEST_COUNT = 1 << 53


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[arguments.Arguments]
    result: type
    run: Callable[..., Result]
    """Takes the workspace, and the arguments by name."""
    render: Callable[[Any], str]
    """The result as the text that a model reads."""
    lane: Lane = "write"
    destructive: bool = False
    idempotent: bool = True

    @property
    def read_only(self) -> bool:
        return self.lane != "write"

    def call(self, workspace: Workspace, given: Any) -> Result:
        if not self.read_only:
            workspace.caller.require_writable()
        try:
            parsed = self.arguments.model_validate(given)
        except ValidationError as error:
            raise self._invalid(error) from None
        values = {
            name: min(value, _LARGEST_COUNT) if type(value) is int else value
            for name, value in vars(parsed).items()
        }
        return self.run(workspace, **values)

    def _invalid(self, error: ValidationError) -> CarrelError:
        fields = self.arguments.model_fields
        takes = ", ".join(
            name if field.is_required() else f"{name} (optional)" for name, field in fields.items()
        )
        return CarrelError("invalid_argument", explain(error.errors()), f"{self.name} takes: {takes}.")


def explain(faults: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's faults in a sentence or a few. The values are left out: they may be huge."""
    sentences = []
    for fault in faults[:5]:
        name = quoted(".".join(map(str, fault["loc"])), 80) if fault["loc"] else "The arguments"
        known = {
            "missing": f"{name} is required.",
            "extra_forbidden": f"{name} is not an argument.",
            "model_type": f"{name} must be a JSON object.",
        }
        sentences.append(known.get(fault["type"], f"{name}: {fault['msg']}."))
    return " ".join(sentences)


def _reads(function: Callable[..., Result]) -> Callable[..., Result]:
    def run(workspace: Workspace, **values: Any) -> Result:
        with workspace.open() as jail:
            return function(jail, **values)

    return run


def _changes(action: str, function: Callable[..., Result]) -> Callable[..., Result]:
    def run(workspace: Workspace, **values: Any) -> Result:
        with workspace.change(action) as (jail, journal):
            return function(jail, journal, **values)

    return run


def _read_file(workspace: Workspace, path: str, version: str | None, **page: Any) -> Result:
    if not version:
        with workspace.open() as jail:
            return reading.read_file(jail, path, **page)
    with past.open_file(workspace, path, version) as (path, file):
        return reading.read_open_file(workspace.store.settings, path, file, version.strip('"'), **page)


_ALL = (
    Tool(
        "list_files",
        "List a folder, or find files by name. Shows the description of each note in Notes/.",
        arguments.ListFiles,
        listing.ListResult,
        _reads(listing.list_files),
        rendering.listing,
        lane="read",
    ),
    Tool(
        "read_file",
        "Read a text, PDF or DOCX file. Paths are relative to the workspace.",
        arguments.ReadFile,
        reading.ReadResult,
        _read_file,
        rendering.numbered,
        lane="read",
    ),
    Tool(
        "write_file",
        "Write a text file, making its folders. Keep notes for later as Notes/<topic>.md, with a description.",
        arguments.WriteFile,
        writing.WriteResult,
        _changes("write", writing.write_file),
        rendering.written,
        destructive=True,
        idempotent=False,
    ),
    Tool(
        "edit_file",
        "Replace exact text in a file. old_text must be unique unless replace_all is set.",
        arguments.EditFile,
        editing.EditResult,
        _changes("edit", editing.edit_file),
        rendering.edited,
        destructive=True,
        idempotent=False,
    ),
    Tool(
        "delete_file",
        "Delete a file or folder. restore_file can bring it back.",
        arguments.DeleteFile,
        deleting.DeleteResult,
        _changes("delete", deleting.delete_file),
        rendering.deleted,
        destructive=True,
    ),
    Tool(
        "move_file",
        "Move or rename a file or folder.",
        arguments.MoveFile,
        moving.MoveResult,
        _changes("move", moving.move_file),
        rendering.moved,
        destructive=True,
        idempotent=False,
    ),
    Tool(
        "copy_file",
        "Copy a file or folder.",
        arguments.MoveFile,
        moving.MoveResult,
        _changes("copy", moving.copy_file),
        rendering.copied,
        destructive=True,
    ),
    Tool(
        "create_directory",
        "Make a folder and its parents.",
        arguments.CreateDirectory,
        writing.FolderResult,
        _changes("mkdir", writing.create_directory),
        rendering.folder_made,
    ),
    Tool(
        "search_files",
        "Search the content of files line by line, like grep. Covers PDF and DOCX.",
        arguments.SearchFiles,
        search.SearchResult,
        _reads(search.search_files),
        rendering.matches,
        lane="search",
    ),
    Tool(
        "file_history",
        "List the changes to a path, through its renames, or to the whole workspace, newest first.",
        arguments.FileHistory,
        log.HistoryResult,
        log.file_history,
        rendering.history,
        lane="read",
    ),
    Tool(
        "restore_file",
        "Take back a change to a file or folder, by default its last, keeping later edits. Or bring back a version.",
        arguments.RestoreFile,
        undo.RestoreResult,
        undo.restore_file,
        rendering.restored,
        destructive=True,
        idempotent=False,
    ),
)
TOOLS = {tool.name: tool for tool in _ALL}

_NOTE_TOOLS = {
    "save_note": 'Notes are files. Use write_file with path="Notes/<topic>.md" and a description.',
    "fetch_note": 'Notes are files. Use read_file with path="Notes/<topic>.md".',
    "list_notes": 'Notes are files. Use list_files with path="Notes"; it shows their descriptions.',
}


def find_tool(name: str) -> Tool:
    if tool := TOOLS.get(name):
        return tool
    near = "".join(f"Did you mean {match}? " for match in difflib.get_close_matches(name[:50], TOOLS, n=1))
    hint = _NOTE_TOOLS.get(name, f"{near}The tools are: {', '.join(TOOLS)}.")
    raise CarrelError("unknown_tool", f"There is no tool {quoted(name, 80)}.", hint)
