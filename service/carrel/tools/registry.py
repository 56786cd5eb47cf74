"""Every tool, in the order that a model is shown them."""

import difflib

from carrel.errors import CarrelError, quoted
from carrel.tools import batch, change_tools, history, list_tool, passages, read_tool, search_tool
from carrel.tools.tool import Tool

_ALL = (
    list_tool.LIST_FILES,
    read_tool.READ_FILE,
    change_tools.WRITE_FILE,
    change_tools.EDIT_FILE,
    change_tools.DELETE_FILE,
    change_tools.MOVE_FILE,
    change_tools.COPY_FILE,
    change_tools.CREATE_DIRECTORY,
    batch.CHANGE_FILES,
    search_tool.SEARCH_FILES,
    passages.FIND_PASSAGES,
    history.FILE_HISTORY,
    history.RESTORE_FILE,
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
