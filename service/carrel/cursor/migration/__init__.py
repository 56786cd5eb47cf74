"""Moving and copying chats between Cursor's workspaces, and taking that back. Start at `commands.py`.

SQLite cannot commit across Cursor's files at once. So `plan.py` works out every row that will change,
`journal.py` stores each one before and after, and `replay.py` applies them one database at a time, forwards
or backwards. Replaying twice does no harm, which is how the next run finishes one that was killed.
"""
