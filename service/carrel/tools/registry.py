"""The list of all tools, in the order in which a model is shown them.

To add one, copy an example from the top of `tool.py`, and list it in `_ALL` below. It then works over REST and MCP,
and is in the OpenAPI document and every provider's format. A test fails for each of these steps that is left:

1. Give the Python client its method: in `client/tools.py`, with one line in `client/sync_client.py`, and name it in
   `docs/client.md`. If the tool only reads, add it to the client's `READING_TOOLS`.
2. Run `python -m checks.reference`, which rewrites the reference.
3. Add a sample call to each test that tries every tool:
   - `tests/api/test_access.py` and `tests/jail/test_random_scopes.py`, for who may reach what;
   - `tests/mcp/calls.py`, for the same result from every interface;
   - `tests/tools/test_model_answers.py`, for the size of an answer;
   - `tests/node/typed-tools.ts`, with the value that it gives in `tests/api/test_openapi.py`, for generated types.

All descriptions and schemas together must stay under the 3,200 tokens that `test_provider_formats.py` allows.
"""

import difflib

from carrel.errors import CarrelError, quoted
from carrel.tools import (
    batch,
    change_tools,
    compare_tool,
    history,
    list_tool,
    passages,
    read_tool,
    script_tool,
    search_tool,
)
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
    compare_tool.COMPARE_FILES,
    history.FILE_HISTORY,
    history.RESTORE_FILE,
)
_WITHOUT_SCRIPTS = {tool.name: tool for tool in _ALL}
TOOLS = {**_WITHOUT_SCRIPTS, script_tool.NAME: script_tool.script_tool(_ALL)}

# Models ask for these, which Carrel does not have.
_HINTS_FOR_NOTE_TOOLS = {
    "save_note": 'Notes are files. Use write_file with path="Notes/<topic>.md" and a description.',
    "fetch_note": 'Notes are files. Use read_file with path="Notes/<topic>.md".',
    "list_notes": 'Notes are files. Use list_files with path="Notes"; it shows their descriptions.',
}


def offered_tools(*, scripts: bool) -> dict[str, Tool]:
    """The tools of an installation, by name. `scripts` is the setting of that name."""
    return TOOLS if scripts else _WITHOUT_SCRIPTS


def find_tool(name: str, *, scripts: bool = True) -> Tool:
    """The tool of this name. An unknown name is refused, with a hint at what may have been meant."""
    tools = offered_tools(scripts=scripts)
    if tool := tools.get(name):
        return tool
    hint = f"The tools are: {', '.join(tools)}."
    if name in _HINTS_FOR_NOTE_TOOLS:
        hint = _HINTS_FOR_NOTE_TOOLS[name]
    elif close_names := difflib.get_close_matches(name[:50], tools, n=1):
        hint = f"Did you mean {close_names[0]}? {hint}"
    raise CarrelError("unknown_tool", f"There is no tool {quoted(name, 80)}.", hint)
