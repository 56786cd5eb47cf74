"""Cursor's files, and the rows in them. Which workspace lists which chat is in `layouts/`."""
