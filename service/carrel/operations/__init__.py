"""Writing, editing, moving, copying and deleting. Each adds to a plan, and touches no file itself."""
