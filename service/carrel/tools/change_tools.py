"""The tools that make one change: write, edit, delete, move, copy, and make a folder.

This module has their arguments, then the text that a model reads of each result, and last the `Tool`s. The work
itself is in `carrel/operations/`.
"""

from pydantic import Field

from carrel.operations.delete import delete_file
from carrel.operations.edit import edit_file
from carrel.operations.move import copy_file, move_file
from carrel.operations.write import WriteMode, create_directory, write_file
from carrel.results.changes import DeleteResult, EditResult, FolderResult, MoveResult, Remarks, WriteResult
from carrel.tools.arguments import Arguments, ExpectedVersion, Path
from carrel.tools.model_text import counted, skipped_lines
from carrel.tools.name_escapes import escape
from carrel.tools.tool import Changes, Tool

_MOST_LINES_NAMED = 100


class WriteFile(Arguments):
    path: Path
    content: str
    description: str | None = Field(None, description="For a note: one line that listings show.")
    mode: WriteMode = "overwrite"
    expected_version: ExpectedVersion = None
    encoding: str | None = None


class EditFile(Arguments):
    path: Path
    old_text: str = Field(description="Exactly as in the file, without line numbers.")
    new_text: str
    replace_all: bool = False
    track_changes: bool = Field(True, description="In a .docx.")
    comment: str | None = Field(None, description="In a .docx.")
    expected_version: ExpectedVersion = None
    encoding: str | None = None


class DeleteFile(Arguments):
    path: Path
    recursive: bool = Field(False, description="Needed for a folder with content.")


class MoveFile(Arguments):
    source: Path
    destination: Path = Field(description="The whole new path.")
    overwrite: bool = False


class CreateDirectory(Arguments):
    path: Path


def _render_write(result: WriteResult) -> str:
    verb = "Created" if result["created"] else "Updated"
    size = counted(result["size"], "byte")
    summary = f"{verb} {escape(result['path'])} ({size}, version {result['version']}).{_remarks(result)}"
    return summary + _description_remark(result) + _warnings(result)


def _render_edit(result: EditResult) -> str:
    if not result["replacements"] and "detail" in result:
        return f"{escape(result['path'])} (version {result['version']}): {result['detail']}"
    count = counted(result["replacements"], "replacement")
    summary = f"Edited {escape(result['path'])} ({count}, version {result['version']}).{_remarks(result)}"
    if "header_added" in result:
        summary += _description_remark(result)
    if "detail" in result:
        summary += f" {result['detail']}"
    lines = [summary]
    if result["short_diff"]:
        lines.append(result["short_diff"])
    if other_lines := result["lines"][1:]:
        noun = "lines" if len(other_lines) > 1 else "line"
        more = " and more" if len(other_lines) > _MOST_LINES_NAMED else ""
        lines.append(f"[The same at {noun} {_as_ranges(other_lines[:_MOST_LINES_NAMED])}{more}.]")
    return "\n".join(lines)


def _as_ranges(numbers: list[int]) -> str:
    """Ascending numbers as text such as `3, 7-9`."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and number == runs[-1][-1] + 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _remarks(result: Remarks) -> str:
    """What the caller could not know of a saved text. It goes on the first line, which `change_files` shows too."""
    remarks = ""
    if "encoding_guessed" in result:
        remarks += (
            f" Written as {result['encoding']}, which is a guess. If it is wrong, take this back with "
            "restore_file and repeat it with the right `encoding`."
        )
    if "header_added" in result:
        remarks += " A header was added as lines 1-2."
    return remarks


def _description_remark(result: Remarks) -> str:
    return f" Listings describe it as: {result['description']}" if "description" in result else ""


def _render_delete(result: DeleteResult) -> str:
    return f"Deleted {escape(result['path'])}. restore_file brings it back."


def _render_move(result: MoveResult) -> str:
    return f"Moved {escape(result['source'])} to {escape(result['destination'])}.{_header_remark(result)}"


def _render_copy(result: MoveResult) -> str:
    verb = "Converted" if "converted" in result else "Copied"
    summary = f"{verb} {escape(result['source'])} to {escape(result['destination'])}."
    return "\n".join([summary + _header_remark(result) + _warnings(result), *skipped_lines(result)])


def _warnings(result: WriteResult | MoveResult) -> str:
    return "".join(f"\n[{warning}]" for warning in result.get("warnings", []))


def _header_remark(result: MoveResult) -> str:
    return " Each note without a header got one as lines 1-2." if "header_added" in result else ""


def _render_folder(result: FolderResult) -> str:
    path = escape(result["path"])
    return f"Created {path}/." if result["created"] else f"{path}/ exists already."


WRITE_FILE = Tool(
    name="write_file",
    description=(
        "Write a text file, making its folders. Markdown becomes a real .docx or .pdf, and CSV or Markdown tables "
        "an .xlsx. Appending works on a .docx too. Keep notes for later as Notes/<topic>.md, with a description."
    ),
    arguments=WriteFile,
    result=WriteResult,
    run=Changes("write", write_file),
    render=_render_write,
    destructive=True,
    idempotent=False,
)


EDIT_FILE = Tool(
    name="edit_file",
    description="Replace exact text in a text or Word file. old_text must be unique unless replace_all is set.",
    arguments=EditFile,
    result=EditResult,
    run=Changes("edit", edit_file),
    render=_render_edit,
    destructive=True,
    idempotent=False,
)


DELETE_FILE = Tool(
    name="delete_file",
    description="Delete a file or folder. restore_file can bring it back.",
    arguments=DeleteFile,
    result=DeleteResult,
    run=Changes("delete", delete_file),
    render=_render_delete,
    destructive=True,
)


MOVE_FILE = Tool(
    name="move_file",
    description="Move or rename a file or folder.",
    arguments=MoveFile,
    result=MoveResult,
    run=Changes("move", move_file),
    render=_render_move,
    destructive=True,
    idempotent=False,
)


COPY_FILE = Tool(
    name="copy_file",
    description="Copy a file or folder. Copying a.zip/ unpacks it. "
    "A new suffix converts: docx to pdf, pdf to jpg, xlsx to csv.",
    arguments=MoveFile,
    result=MoveResult,
    run=Changes("copy", copy_file),
    render=_render_copy,
    destructive=True,
)


CREATE_DIRECTORY = Tool(
    name="create_directory",
    description="Make a folder and its parents.",
    arguments=CreateDirectory,
    result=FolderResult,
    run=Changes("mkdir", create_directory),
    render=_render_folder,
)
