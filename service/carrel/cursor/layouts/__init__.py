"""The layouts: each way in which Cursor has listed a workspace's chats, one to a file.

To support another, write a module with a `LAYOUT` (see `interface.py`) and name it here. Listing,
moving, copying, the journal and `undo` need no change.
"""

from carrel.cursor.layouts import (
    agent_projects,
    chat_tabs,
    global_list,
    header_table,
    open_tabs,
    workspace_list,
)

# Among lists of the same standing, the earlier one decides where a chat belongs.
LAYOUTS = (
    header_table.LAYOUT,
    global_list.LAYOUT,
    workspace_list.LAYOUT,
    agent_projects.LAYOUT,
    open_tabs.LAYOUT,
    chat_tabs.LAYOUT,
)
