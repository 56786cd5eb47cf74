"""Writing, editing, moving and deleting. The caller holds the workspace's lock, and gives a journal."""
