"""Cursor's files, and the rows in them.

`store.py` finds the files, `database.py` opens them, and `conversations.py` reads an editor chat's messages.
Which workspace lists which chat is the subject of `layouts/`.
"""
