"""Every tool, in the order that a model is shown them."""

import difflib

from carrel.errors import CarrelError, quoted
from carrel.tools import batch, changing, history, listing, passages, reading, searching
from carrel.tools.tool import Tool

_ALL = (
    listing.LIST_FILES,
    reading.READ_FILE,
    changing.WRITE_FILE,
    changing.EDIT_FILE,
    changing.DELETE_FILE,
    changing.MOVE_FILE,
    changing.COPY_FILE,
    changing.CREATE_DIRECTORY,
    batch.CHANGE_FILES,
    searching.SEARCH_FILES,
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
