"""Writing, editing, moving, copying and deleting. Each adds to a plan, and touches no file itself.

`write.py`, `edit.py`, `move.py` and `delete.py` hold the functions behind the tools of those names. `edit_file` is
the one to read first. The other modules are what they share.
"""
