"""The tools that make one change."""

from itertools import groupby

from pydantic import Field

from carrel.operations.delete import delete_file
from carrel.operations.edit import edit_file
from carrel.operations.move import copy_file, move_file
from carrel.operations.write import WriteMode, create_directory, write_file
from carrel.results.changes import DeleteResult, EditResult, FolderResult, MoveResult, Remarks, WriteResult
from carrel.tools.arguments import Arguments, ExpectedVersion, Path
from carrel.tools.model_text import counted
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


def _written(result: WriteResult) -> str:
    verb = "Created" if result["created"] else "Updated"
    size = counted(result["size"], "byte")
    said = f"{verb} {escape(result['path'])} ({size}, version {result['version']}).{_remarks(result)}"
    return said + _description(result)


def _edited(result: EditResult) -> str:
    count = counted(result["replacements"], "replacement")
    said = f"Edited {escape(result['path'])} ({count}, version {result['version']}).{_remarks(result)}"
    lines = [said + _description(result) if "header_added" in result else said, result["short_diff"]]
    if others := result["lines"][1:]:
        noun = "lines" if others[1:] else "line"
        more = " and more" if len(others) > _MOST_LINES_NAMED else ""
        lines.append(f"[The same at {noun} {_ranges(others[:_MOST_LINES_NAMED])}{more}.]")
    return "\n".join(filter(None, lines))


def _ranges(numbers: list[int]) -> str:
    """Such as `3, 7-9`."""
    neighbours = groupby(enumerate(numbers), key=lambda each: each[1] - each[0])
    runs = ([number for _, number in run] for _, run in neighbours)
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def _remarks(result: Remarks) -> str:
    """They go on a reply's first line, which is all that `change_files` shows of it."""
    said = ""
    if "encoding_guessed" in result:
        said += (
            f" Written as {result['encoding']}, which is a guess. If it is wrong, take this back with "
            "restore_file and repeat it with the right `encoding`."
        )
    if "header_added" in result:
        said += " A header was added as lines 1-2."
    return said


def _description(result: Remarks) -> str:
    return f" Listings describe it as: {result['description']}" if "description" in result else ""


def _deleted(result: DeleteResult) -> str:
    return f"Deleted {escape(result['path'])}. restore_file brings it back."


def _moved(result: MoveResult) -> str:
    return f"Moved {escape(result['source'])} to {escape(result['destination'])}.{_headers(result)}"


def _copied(result: MoveResult) -> str:
    return f"Copied {escape(result['source'])} to {escape(result['destination'])}.{_headers(result)}"


def _headers(result: MoveResult) -> str:
    return " Each note without a header got one as lines 1-2." if "header_added" in result else ""


def _folder_made(result: FolderResult) -> str:
    path = escape(result["path"])
    return f"Created {path}/." if result["created"] else f"{path}/ exists already."


WRITE_FILE = Tool(
    "write_file",
    "Write a text file, making its folders. Keep notes for later as Notes/<topic>.md, with a description.",
    WriteFile,
    WriteResult,
    Changes("write", write_file),
    _written,
    destructive=True,
    idempotent=False,
)


EDIT_FILE = Tool(
    "edit_file",
    "Replace exact text in a file. old_text must be unique unless replace_all is set.",
    EditFile,
    EditResult,
    Changes("edit", edit_file),
    _edited,
    destructive=True,
    idempotent=False,
)


DELETE_FILE = Tool(
    "delete_file",
    "Delete a file or folder. restore_file can bring it back.",
    DeleteFile,
    DeleteResult,
    Changes("delete", delete_file),
    _deleted,
    destructive=True,
)


MOVE_FILE = Tool(
    "move_file",
    "Move or rename a file or folder.",
    MoveFile,
    MoveResult,
    Changes("move", move_file),
    _moved,
    destructive=True,
    idempotent=False,
)


COPY_FILE = Tool(
    "copy_file",
    "Copy a file or folder.",
    MoveFile,
    MoveResult,
    Changes("copy", copy_file),
    _copied,
    destructive=True,
)


CREATE_DIRECTORY = Tool(
    "create_directory",
    "Make a folder and its parents.",
    CreateDirectory,
    FolderResult,
    Changes("mkdir", create_directory),
    _folder_made,
)
